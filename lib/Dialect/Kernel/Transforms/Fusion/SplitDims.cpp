//===- SplitDims.cpp - Gives two kernels one view of a buffer -------------===//

#include "SplitDims.h"

#include "opk/Dialect/Plan/IR/PlanOps.h"
#include "opk/Support/Builders.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"

#include <numeric>

using namespace mlir;
using namespace mlir::opk;
using namespace mlir::opk::kernel;

/// Fewer elements between two bounds would hold no vector of 16-bit numbers.
constexpr int64_t minBoundedElements = 8;

std::optional<unsigned> Axis::getDimension() const {
  auto coordinate = dyn_cast<BlockArgument>(index);
  auto run = coordinate ? dyn_cast<RunOp>(coordinate.getOwner()->getParentOp())
                        : RunOp();
  if (run &&
      Monomial::of(run.getExtents()[coordinate.getArgNumber()]) == extent)
    return coordinate.getArgNumber();
  return std::nullopt;
}

SmallVector<Axis> mlir::opk::getAxes(MemoryAccess access) {
  SmallVector<Axis> axes;
  for (auto [extent, index] : llvm::zip_equal(
           plan::getExtents(access.getBuffer()), access.getIndices()))
    if (!extent.isOne())
      axes.push_back({extent, index});
  return axes;
}

bool mlir::opk::haveSameShape(MemoryAccess x, MemoryAccess y) {
  return llvm::equal(getAxes(x), getAxes(y), [](const Axis &a, const Axis &b) {
    return a.extent == b.extent;
  });
}

bool mlir::opk::isOneToOne(MemoryAccess access) {
  SmallVector<Axis> axes = getAxes(access);
  return axes.size() == getKernel(access).getExtents().size() &&
         llvm::all_of(axes, std::mem_fn(&Axis::getDimension));
}

namespace {
/// A sum of a constant, and of a multiple of each coordinate of a kernel.
struct Linear {
  static std::optional<Linear> of(Value index);
  /// The one coordinate, if the rest is a constant.
  std::optional<unsigned> getShifted() const {
    auto first = factors.begin();
    return factors.size() == 1 && first->second == 1
               ? std::optional(first->first)
               : std::nullopt;
  }

  int64_t constant = 0;
  llvm::SmallMapVector<unsigned, int64_t, 4> factors;

private:
  bool add(Value term, int64_t scale);
};
} // namespace

bool Linear::add(Value term, int64_t scale) {
  int64_t product = 0;
  if (std::optional<int64_t> number = getConstantIntValue(term))
    return !llvm::MulOverflow(*number, scale, product) &&
           !llvm::AddOverflow(constant, product, constant);
  if (!isa<RunOp>(term.getParentBlock()->getParentOp()))
    return false;
  if (auto coordinate = dyn_cast<BlockArgument>(term)) {
    int64_t &factor = factors[coordinate.getArgNumber()];
    return !llvm::AddOverflow(factor, scale, factor);
  }
  Operation *op = term.getDefiningOp();
  if (isa<arith::AddIOp, arith::SubIOp>(op))
    return add(op->getOperand(0), scale) &&
           add(op->getOperand(1), isa<arith::AddIOp>(op) ? scale : -scale);
  std::optional<int64_t> factor = isa<arith::MulIOp>(op)
                                      ? getConstantIntValue(op->getOperand(1))
                                      : std::nullopt;
  return factor && !llvm::MulOverflow(*factor, scale, product) &&
         llvm::isInt<48>(product) && add(op->getOperand(0), product);
}

std::optional<Linear> Linear::of(Value index) {
  Linear sum;
  return index.getType().isIndex() && sum.add(index, 1) &&
                 llvm::isInt<48>(sum.constant)
             ? std::optional(sum)
             : std::nullopt;
}

/// Splits `inner` off the end of a dimension. The buffers that it runs over are
/// seen as split too, so that their indices are still plain coordinates.
static void splitDimension(RunOp run, unsigned dimension, const Monomial &outer,
                           const Monomial &inner) {
  ImplicitLocOpBuilder b(run.getLoc(), run);
  Expr outerExtent = outer.build(b), innerExtent = inner.build(b);
  Block &body = *run.getBody();
  Value whole = body.getArgument(dimension);
  Expr high = outer.isOne()
                  ? Expr::index(b, 0)
                  : Expr(b, body.insertArgument(dimension + 1, b.getIndexType(),
                                                run.getLoc()));
  Value low = body.insertArgument(dimension + 1 + !outer.isOne(),
                                  b.getIndexType(), run.getLoc());

  // The outer part of an index below `extent`, and of that extent.
  auto getOuter =
      [&](Operation *user, Value index,
          const Monomial &extent) -> std::optional<std::pair<Expr, Expr>> {
    std::optional<Linear> shifted = Linear::of(index);
    if (!shifted || shifted->getShifted() != dimension)
      return std::nullopt;
    std::optional<Monomial> steps = Monomial(shifted->constant).divide(inner),
                            count = extent.divide(inner);
    if (!count || (shifted->constant != 0 && !steps))
      return std::nullopt;
    Expr outerCount = count->build(b);
    OpBuilder::InsertionGuard guard(b);
    b.setInsertionPoint(user);
    return std::pair(steps ? high + steps->build(b) : high, outerCount);
  };
  for (MemoryAccess access : run.getOps<MemoryAccess>()) {
    SmallVector<Value> indices;
    SmallVector<Expr> shape,
        strides = toExprs(b, plan::getStrides(access.getBuffer()));
    for (auto [extent, index] : llvm::zip_equal(
             plan::getExtents(b, access.getBuffer()), access.getIndices())) {
      auto part = getOuter(access, index, Monomial::of(extent));
      if (part && !strides.empty())
        strides.insert(strides.begin() + shape.size(),
                       strides[shape.size()] * innerExtent);
      indices.append(part ? SmallVector{part->first.get(), low}
                          : SmallVector{index});
      shape.append(part ? SmallVector{part->second, innerExtent}
                        : SmallVector{extent});
    }
    if (indices.size() == access.getIndices().size())
      continue;
    access.getBufferMutable().set(
        plan::createView(b, access.getBuffer(), shape, strides));
    access.getIndicesMutable().assign(indices);
  }
  b.setInsertionPointToStart(&body);
  whole.replaceAllUsesWith(high * innerExtent + Expr(b, low));
  body.eraseArgument(dimension);
  if (outer.isOne())
    return;

  SmallVector<Value> extents(run.getExtents());
  extents[dimension] = outerExtent;
  extents.insert(extents.begin() + dimension + 1, innerExtent);
  SmallVector<int64_t> reduced;
  for (int64_t d : llvm::seq(std::ssize(extents)))
    if (run.isReduced(d > dimension ? d - 1 : d))
      reduced.push_back(d);
  run.getExtentsMutable().assign(extents);
  run.setReduced(reduced);
}

/// Splits `outer` off the front of `axis`, if that is possible.
static bool splitAxis(MemoryAccess access, const Axis &axis,
                      const Monomial &outer) {
  // An empty axis would split without end.
  std::optional<Monomial> inner = axis.extent.divide(outer);
  std::optional<Linear> shifted = Linear::of(axis.index);
  if (axis.extent.isZero() || !inner || !shifted || !shifted->getShifted() ||
      (shifted->constant != 0 && !Monomial(shifted->constant).divide(*inner)))
    return false;
  RunOp run = getKernel(access);
  unsigned dimension = *shifted->getShifted();
  std::optional<Monomial> count =
      Monomial::of(run.getExtents()[dimension]).divide(*inner);
  if (count)
    splitDimension(run, dimension, *count, *inner);
  return count.has_value();
}

LogicalResult mlir::opk::splitToCommonShape(MemoryAccess x, MemoryAccess y) {
  for (size_t i = 0;; ++i) {
    SmallVector<Axis> left = getAxes(x), right = getAxes(y);
    if (i == left.size() || i == right.size())
      return success(left.size() == right.size());
    if (left[i].extent != right[i].extent &&
        !splitAxis(x, left[i], right[i].extent) &&
        !splitAxis(y, right[i], left[i].extent))
      return failure();
  }
}

/// If `test` is of `0 <= index < bound`, as `concat` and `pad` make, and the
/// index counts the innermost coordinate: the longest aligned segments of that
/// in which its result stays the same. Otherwise 0.
static int64_t getUniformLength(arith::CmpIOp test) {
  unsigned last = getKernel(test).getExtents().size() - 1;
  std::optional<Linear> index = Linear::of(test.getLhs());
  std::optional<int64_t> bound = getConstantIntValue(test.getRhs());
  if (test.getPredicate() != arith::CmpIPredicate::ult || !index || !bound ||
      index->factors.lookup(last) != 1)
    return 0;
  int64_t length = std::gcd(*bound, index->constant);
  for (auto [dimension, factor] : index->factors)
    if (dimension != last)
      length = std::gcd(length, factor);
  return length;
}

void mlir::opk::splitAtBounds(RunOp run) {
  if (run.getExtents().empty())
    return;
  int64_t extent = getConstantIntValue(run.getExtents().back()).value_or(0),
          inner = extent;
  for (arith::CmpIOp test : run.getOps<arith::CmpIOp>())
    inner = std::gcd(inner, getUniformLength(test));
  if (extent == 0 || inner % minBoundedElements != 0)
    return;
  if (inner < extent)
    splitDimension(run, run.getExtents().size() - 1, Monomial(extent / inner),
                   Monomial(inner));
  // A segment's first element stands for it.
  for (arith::CmpIOp test : run.getOps<arith::CmpIOp>()) {
    if (getUniformLength(test) == 0)
      continue;
    ImplicitLocOpBuilder b(test.getLoc(), test);
    Linear index = Linear::of(test.getLhs()).value_or(Linear());
    Expr first = Expr::index(b, index.constant);
    for (auto [dimension, factor] : index.factors)
      if (dimension + 1 != run.getExtents().size())
        first = first + Expr(b, run.getCoordinates()[dimension]) * factor;
    test.getLhsMutable().set(first);
  }
  foldArithmetic(*run.getBody());
}

void mlir::opk::permuteDimensions(RunOp run, ArrayRef<unsigned> order) {
  Block &body = *run.getBody();
  SmallVector<Value> extents;
  SmallVector<int64_t> reduced;
  for (auto [position, dimension] : llvm::enumerate(order)) {
    body.getArgument(dimension).replaceAllUsesWith(
        body.addArgument(IndexType::get(run.getContext()), run.getLoc()));
    extents.push_back(run.getExtents()[dimension]);
    if (run.isReduced(dimension))
      reduced.push_back(int64_t(position));
  }
  body.eraseArguments(0, order.size());
  run.getExtentsMutable().assign(extents);
  run.setReduced(reduced);
}
