//===- ShapeBuilder.h - What shape rules are written with -----------------===//

#ifndef OPK_DIALECT_OPK_IR_SHAPEBUILDER_H
#define OPK_DIALECT_OPK_IR_SHAPEBUILDER_H

#include "opk/Support/Expr.h"

#include "llvm/ADT/SmallBitVector.h"

namespace mlir::opk {

constexpr int64_t maxRank = 8;
/// The most that the non-zero extents of a tensor may multiply to.
constexpr int64_t maxElements = int64_t(1) << 48;

/// A tensor's extents, as host `index` expressions.
using Shape = SmallVector<Expr, 4>;

/// Computes shapes and states requirements on behalf of one op at a time.
///
/// Extents fold to constants where they are static. A requirement that folds to
/// false is an error at the op; one that does not fold is left to the subclass.
class ShapeBuilder {
public:
  ShapeBuilder(ImplicitLocOpBuilder &builder) : b(builder) {}
  virtual ~ShapeBuilder() = default;

  /// Directs diagnostics to `op`.
  void setOp(Operation *op) { current = op; }
  bool failed() const { return hasFailed; }

  virtual Shape shapeOf(Value tensor) = 0;
  /// Whether `size` is known to be a product of tensors' extents.
  virtual bool isExtent(Value size) { return false; }
  /// Whether `extent` may be 1, and so be broadcast.
  virtual bool mayBeOne(Expr extent) {
    return extent.getConstant().value_or(1) == 1;
  }
  /// For a size that may be -1, the extent that it stood for in the last
  /// reshape that was given it.
  DenseMap<Value, Expr> reshapedTo;
  Expr constant(int64_t number) { return Expr::index(b, number); }
  Expr product(ArrayRef<Expr> extents) { return opk::product(b, extents); }

  /// The attribute `name`, or the host scalar given in its place, as an index
  /// or an f64. Without a fallback, one of the two is required.
  Expr number(StringRef name, Attribute attribute, Value operand,
              Expr fallback = {});
  /// The same, always as an f64.
  Expr real(StringRef name, Attribute attribute, Value operand,
            double fallback);
  /// The same for a list of indices.
  Shape integers(StringRef name, ArrayAttr attribute, ValueRange operands,
                 std::optional<Shape> fallback = {});

  /// Reports a fault that the types alone reveal. Returns no shapes, for a
  /// shape rule to pass on.
  SmallVector<Shape> fail(const Twine &message);
  /// `{0}`, `{1}` and so on in `message` stand for `values`.
  void require(Expr condition, const Twine &message, ArrayRef<Expr> values);
  /// Requires `x == y`, which `message` knows as `{0}` and `{1}`.
  Expr requireEqual(Expr x, Expr y, const Twine &message);
  /// Requires equal shapes, and returns the most that is known of them.
  Shape requireSame(ArrayRef<Expr> x, ArrayRef<Expr> y, const Twine &xName,
                    const Twine &yName);
  /// Requires that `shape` be one that `type` allows.
  Shape requireFits(ArrayRef<Expr> shape, Type type, const Twine &name);

  /// Requires that `shape` broadcast to `target`, which it leaves as it is.
  void requireStretches(ArrayRef<Expr> shape, ArrayRef<Expr> target,
                        const Twine &name, const Twine &targetName);
  /// Requires that none of `sizes` be negative.
  void requireSizes(ArrayRef<Expr> sizes, StringRef name);
  /// Requires that a new shape have no more than `maxElements`.
  void requireAddressable(ArrayRef<Expr> shape);

  /// The shape that `tensors` broadcast to.
  Shape broadcast(ValueRange tensors);
  Shape broadcast(ArrayRef<Shape> shapes);
  /// The shape of `tensor`, which must have `axis`.
  Shape shapeAlong(Value tensor, IntegerAttr axis);
  /// The shape of a reduction of `tensor`.
  Shape reduce(Value tensor, std::optional<ArrayAttr> axes, bool keepdim);
  /// The same along one axis, which must have an element.
  Shape reduceNonEmpty(Value tensor, IntegerAttr axis, bool keepdim);
  /// Requires that `axes` name different dimensions.
  LogicalResult checkAxes(ArrayAttr axes, int64_t rank, StringRef name);
  /// Requires that `axis` name one of `rank` dimensions, from either end.
  LogicalResult checkAxis(int64_t axis, int64_t rank, StringRef name);

protected:
  /// The value of one of the op's host scalars.
  virtual Expr scalar(Value operand) { return {b, operand}; }
  /// Takes a requirement that only the launch can decide.
  virtual void defer(Expr condition, const Twine &message,
                     ArrayRef<Expr> values) {}
  /// Learns that two extents are equal whenever the launch goes ahead.
  virtual void unify(Expr x, Expr y) {}
  /// The extent that two dynamic extents broadcast to.
  virtual Expr broadcastDynamic(Expr x, Expr y) {
    return select(eq(x, 1), y, x);
  }

  ImplicitLocOpBuilder &b;
  Operation *current = nullptr;

private:
  Expr broadcast(Expr x, Expr y, int64_t dimension);

  bool hasFailed = false;
};

/// Counts a valid axis from the start.
inline unsigned normalizeAxis(int64_t axis, int64_t rank) {
  return axis < 0 ? axis + rank : axis;
}

/// The dimensions that a valid `axes` attribute names: all, if it is absent.
llvm::SmallBitVector getAxisSet(std::optional<ArrayAttr> axes, int64_t rank);

namespace detail {
LogicalResult verifyShapeRule(Operation *op);
} // namespace detail

} // namespace mlir::opk

#endif // OPK_DIALECT_OPK_IR_SHAPEBUILDER_H
