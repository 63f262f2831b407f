//===- Unroll.cpp - Short dimensions, written out -------------------------===//

#include "Rewrites.h"

#include "opk/Analysis/Dependences.h"
#include "opk/Conversion/OpkToKernel/KernelBuilder.h"
#include "opk/Dialect/Kernel/IR/Reducer.h"
#include "opk/Dialect/Plan/IR/PlanOps.h"
#include "opk/Support/Builders.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/IR/IRMapping.h"

namespace mlir::opk {

using namespace kernel;

/// Past these, the loads would not fit in registers, or take long to compile.
constexpr int64_t maxWindowElements = 49, maxShortDimension = 8,
                  maxUnrolledOps = 2000;

bool unroll(RunOp run, ArrayRef<int64_t> dimensions, int64_t most) {
  if (run.getScheduleAttr() || hasCollectivesBut<ReduceOp, ColumnSumOp>(run))
    return false;
  ImplicitLocOpBuilder b(run.getLoc(), run);
  Shape window;
  SmallVector<Value> inWindow, extents;
  SmallVector<int64_t> reduced;
  llvm::BitVector unrolled(run.getExtents().size());
  for (auto [d, extent, coordinate] :
       llvm::enumerate(run.getExtents(), run.getCoordinates())) {
    if (!llvm::is_contained(dimensions, int64_t(d))) {
      if (run.isReduced(int64_t(d)))
        reduced.push_back(std::ssize(extents));
      extents.push_back(extent);
      continue;
    }
    unrolled.set(d);
    window.emplace_back(b, extent);
    inWindow.push_back(coordinate);
  }
  DenseSet<Operation *> perElement = getDependents(inWindow);
  int64_t size = product(b, window).getConstant().value_or(0);
  if (size == 0 || size > most ||
      size * std::ssize(perElement) > maxUnrolledOps ||
      (reduced.empty() && has<ColumnSumOp>(run)))
    return false;

  SmallVector<IRMapping> elements(size);
  for (auto [i, element] : llvm::enumerate(elements))
    element.map(inWindow,
                toValues(unflatten(Expr::index(b, int64_t(i)), window)));
  SmallVector<Operation *> replaced;
  for (Operation *op :
       llvm::to_vector(llvm::make_pointer_range(run.getOps()))) {
    b.setInsertionPoint(op);
    if (auto reduce = dyn_cast<ReduceOp>(op)) {
      auto states = llvm::map_to_vector(elements, [&](IRMapping &element) {
        return llvm::map_to_vector<2>(reduce.getValues(), [&](Value v) {
          return element.lookupOrDefault(v);
        });
      });
      Reducer::State merged = Reducer(b, reduce).merge(states);
      if (!reduced.empty()) {
        reduce.getValuesMutable().assign(merged);
        continue;
      }
      op->replaceAllUsesWith(merged);
    } else if (perElement.contains(op)) {
      for (IRMapping &element : elements)
        b.clone(*op, element);
    } else {
      continue;
    }
    replaced.push_back(op);
  }
  for (Operation *op : llvm::reverse(replaced))
    op->erase();
  run.getBody()->eraseArguments(unrolled);
  run.getExtentsMutable().assign(extents);
  run.setReduced(reduced);
  foldArithmetic(*run.getBody());
  tidy(run);
  return true;
}

/// Whether some index moves with both the row and the element in it.
static bool readsWindows(RunOp run) {
  auto isReduced = [&](BlockArgument coordinate) {
    return run.isReduced(coordinate.getArgNumber());
  };
  DenseSet<Operation *> byRow = getDependents(llvm::to_vector_of<Value>(
      llvm::make_filter_range(run.getCoordinates(), std::not_fn(isReduced))));
  for (LoadOp load : run.getOps<LoadOp>())
    for (Value index : load.getIndices())
      if (llvm::any_of(getCoordinatesIn(index), isReduced) &&
          byRow.contains(index.getDefiningOp()))
        return true;
  return false;
}

static bool isRead(StoreOp store) { return !getReaders(store).empty(); }

/// The elements of a window are too few to share among threads, and are not
/// adjacent. A short sum over an outer axis may then fuse with its reader.
static bool unrollReduction(RunOp run) {
  if (llvm::any_of(getPerElementOps(run), isWrite))
    return false;
  if (readsWindows(run))
    return unroll(run, run.getReduced(), maxWindowElements);
  return !run.isReduced(std::ssize(run.getExtents()) - 1) &&
         llvm::any_of(run.getOps<StoreOp>(), isRead) &&
         unroll(run, run.getReduced(), maxShortDimension);
}

/// A few copies of a temporary may be written by the kernel that computes it,
/// as those of a key are for the heads that share it.
static bool unrollCopies(RunOp run) {
  auto loads = run.getOps<LoadOp>();
  if (!llvm::hasSingleElement(loads) || !getSource(*loads.begin()) ||
      llvm::any_of(run.getOps<StoreOp>(), isRead) || run.getExtents().empty())
    return false;
  DenseSet<Operation *> needs(llvm::from_range,
                              getSlice(*run.getBody(), {*loads.begin()}));
  auto copies = llvm::filter_to_vector(
      llvm::seq<int64_t>(std::ssize(run.getExtents()) - 1), [&](int64_t d) {
        return llvm::none_of(run.getCoordinates()[d].getUsers(),
                             [&](Operation *op) { return needs.contains(op); });
      });
  return !copies.empty() && unroll(run, copies, maxShortDimension);
}

void unrollHalves(RunOp run) {
  int64_t halves = std::ssize(run.getExtents()) - 2;
  if (halves < 0 || getConstantIntValue(run.getExtents()[halves]) != 2 ||
      !(isElementwise(run) ||
        (run.isReduced(halves) && run.isReduced(halves + 1))))
    return;
  DenseSet<Operation *> byHalf = getDependents(run.getCoordinates()[halves]);
  DenseSet<Value> masked;
  for (LoadOp load : run.getOps<LoadOp>())
    if (Value condition = load.getCondition();
        condition && byHalf.contains(condition.getDefiningOp()) &&
        !masked.insert(plan::getRoot(load.getBuffer())).second)
      return void(unroll(run, halves, 2));
}

bool unrollShortDimensions(RunOp run) {
  return isElementwise(run) ? unrollCopies(run) : unrollReduction(run);
}

} // namespace mlir::opk
