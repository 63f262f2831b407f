//===- OpkOps.h - The opk dialect -----------------------------------------===//

#ifndef OPK_DIALECT_OPK_IR_OPKOPS_H
#define OPK_DIALECT_OPK_IR_OPKOPS_H

#include "opk/Dialect/Opk/IR/ShapeBuilder.h"

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/Dialect.h"
#include "mlir/IR/OpDefinition.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

namespace mlir::opk {

/// Every `step`-th element of one dimension, `length` times from `start`.
struct Window {
  Expr start, step, length;
  /// The dimension is not sliced at all.
  bool isWhole = false;
  /// The dimension is one of `decrease_axes`.
  bool isDropped = false;
};

/// How a window of `size` elements slides along one dimension.
struct Slide {
  unsigned dimension;
  Expr size, stride, dilation, positions;
};

/// The most elements that an op puts in order, so that an i32 numbers them with
/// bits to spare.
constexpr int64_t maxOrderedElements = 1 << 30;

} // namespace mlir::opk

#include "opk/Dialect/Opk/IR/OpkDialect.h.inc"
#include "opk/Dialect/Opk/IR/OpkInterfaces.h.inc"

#define GET_OP_CLASSES
#include "opk/Dialect/Opk/IR/OpkOps.h.inc"

namespace mlir::opk {

/// The type that arithmetic on `element` is done in: f32 for f16 and bf16.
Type getComputeType(Type element);

/// Whether the elements of `to` are those of `from`, or their compute type.
bool isSameOrWidened(Type from, Type to);

// What shape rules and decompositions both need to know of some ops.

/// The dimension of an op's `x` that its valid `axis` names.
unsigned getDimension(auto op) {
  return normalizeAxis(op.getAxisAttr().getInt(),
                       op.getX().getType().getRank());
}
/// The shape of prelu's `alpha`, with ones added to line it up with `x`.
Shape alignSlopes(ShapeBuilder &shapes, Value x, Value alpha, IntegerAttr axis);
/// The shape of `x` and tile's repeats, with leading ones added to the shorter.
std::pair<Shape, Shape> alignRepeats(ShapeBuilder &shapes, Value x,
                                     ArrayAttr attribute, ValueRange operands);
/// A norm's `epsilon` and `p`, in f64.
Expr getEpsilon(ShapeBuilder &shapes, Attribute attribute, Value operand);
Expr getOrder(ShapeBuilder &shapes, Attribute attribute, Value operand);
/// The shape of what `windows` select.
Shape getShape(ArrayRef<Window> windows);

/// What a region of a conditional or a loop gives.
OperandRange getYielded(Region &region);

/// A list of types, with or without parentheses.
ParseResult parseResultTypes(OpAsmParser &parser, SmallVectorImpl<Type> &types);
void printResultTypes(OpAsmPrinter &printer, Operation *op, TypeRange types);

namespace detail {
SmallVector<Window> getWindows(ShapeBuilder &shapes, Value x, ArrayAttr axes,
                               ArrayAttr decreased, ArrayRef<Expr> starts,
                               ArrayRef<Expr> ends, ArrayRef<Expr> steps);
} // namespace detail

/// The argument that result `index` of `function` may share a buffer with.
std::optional<unsigned> getAliasedArgument(Operation *function, unsigned index);
/// Whether that argument or result of `function` takes any outer strides.
bool isStridedArgument(Operation *function, unsigned index);
bool isStridedResult(Operation *function, unsigned index);

} // namespace mlir::opk

#endif // OPK_DIALECT_OPK_IR_OPKOPS_H
