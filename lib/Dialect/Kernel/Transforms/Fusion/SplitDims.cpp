//===- SplitDims.cpp - Gives two kernels one view of a buffer -------------===//

#include "SplitDims.h"

#include "opk/Dialect/Opk/IR/ShapeBuilder.h"
#include "opk/Dialect/Plan/IR/PlanOps.h"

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

/// A coordinate plus a constant.
using Shifted = std::pair<BlockArgument, int64_t>;

static std::optional<Shifted> matchShifted(Value index) {
  if (auto coordinate = dyn_cast<BlockArgument>(index))
    return isa<RunOp>(coordinate.getOwner()->getParentOp())
               ? std::optional(Shifted(coordinate, 0))
               : std::nullopt;
  Operation *op = index.getDefiningOp();
  if (!isa<arith::AddIOp, arith::SubIOp>(op))
    return std::nullopt;
  std::optional<int64_t> step = getConstantIntValue(op->getOperand(1));
  std::optional<Shifted> found = matchShifted(op->getOperand(0));
  if (!step || !found || std::abs(*step) > maxElements)
    return std::nullopt;
  found->second += isa<arith::AddIOp>(op) ? *step : -*step;
  return found;
}

/// A test that `0 <= index < bound`, as `concat` and `pad` make.
static bool testsBounds(arith::CmpIOp op) {
  return op.getPredicate() == arith::CmpIPredicate::ult &&
         op.getLhs().getType().isIndex();
}

/// Splits `inner` off the end of a dimension. The buffers that it runs over are
/// seen as split too, so that their indices are still plain coordinates. So are
/// the bounds that it is tested against.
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
    std::optional<Shifted> shifted = matchShifted(index);
    if (!shifted || shifted->first != whole)
      return std::nullopt;
    std::optional<Monomial> steps = Monomial(shifted->second).divide(inner),
                            count = extent.divide(inner);
    if (!count || (shifted->second != 0 && !steps))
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
  for (arith::CmpIOp test : run.getOps<arith::CmpIOp>())
    if (testsBounds(test) && getConstantIntValue(test.getRhs()))
      if (auto part =
              getOuter(test, test.getLhs(), Monomial::of(test.getRhs())))
        test->setOperands({part->first.get(), part->second.get()});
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
  std::optional<Shifted> shifted = matchShifted(axis.index);
  if (axis.extent.isZero() || !inner || !shifted ||
      (shifted->second != 0 && !Monomial(shifted->second).divide(*inner)))
    return false;
  RunOp run = getKernel(access);
  unsigned dimension = shifted->first.getArgNumber();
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

void mlir::opk::splitAtBounds(RunOp run) {
  if (run.getExtents().empty())
    return;
  int64_t extent = getConstantIntValue(run.getExtents().back()).value_or(0),
          inner = extent;
  for (arith::CmpIOp test : run.getOps<arith::CmpIOp>())
    if (std::optional<Shifted> shifted = matchShifted(test.getLhs());
        testsBounds(test) && shifted &&
        shifted->first == run.getCoordinates().back())
      inner = std::gcd(std::gcd(inner, shifted->second),
                       getConstantIntValue(test.getRhs()).value_or(1));
  if (inner < extent && inner % minBoundedElements == 0)
    splitDimension(run, run.getExtents().size() - 1, Monomial(extent / inner),
                   Monomial(inner));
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
