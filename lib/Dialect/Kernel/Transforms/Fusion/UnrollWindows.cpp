//===- UnrollWindows.cpp - Reductions over small windows, written out -----===//

#include "Rewrites.h"

#include "opk/Analysis/Dependences.h"
#include "opk/Conversion/OpkToKernel/KernelBuilder.h"
#include "opk/Dialect/Kernel/IR/Reducer.h"
#include "opk/Support/Builders.h"

#include "mlir/IR/IRMapping.h"

namespace mlir::opk {

using namespace kernel;

/// Past these, the loads would not fit in registers, or take long to compile.
constexpr int64_t maxWindowElements = 49, maxUnrolledOps = 2000;

/// Whether some index moves with both the row and the element in it.
static bool readsWindows(RunOp run) {
  auto isReduced = [&](BlockArgument coordinate) {
    return run.isReduced(coordinate.getArgNumber());
  };
  for (LoadOp load : run.getOps<LoadOp>())
    for (Value index : load.getIndices())
      if (auto coordinates = getCoordinatesIn(index);
          llvm::any_of(coordinates, isReduced) &&
          !llvm::all_of(coordinates, isReduced))
        return true;
  return false;
}

bool unrollWindow(RunOp run) {
  if (run.getScheduleAttr() || hasCollectivesBut<ReduceOp>(run) ||
      !readsWindows(run))
    return false;
  ImplicitLocOpBuilder b(run.getLoc(), run);
  Shape window;
  SmallVector<Value> inWindow, rows;
  llvm::BitVector reduced(run.getExtents().size());
  for (auto [d, extent, coordinate] :
       llvm::enumerate(run.getExtents(), run.getCoordinates())) {
    if (!run.isReduced(int64_t(d))) {
      rows.push_back(extent);
      continue;
    }
    reduced.set(d);
    window.emplace_back(b, extent);
    inWindow.push_back(coordinate);
  }
  DenseSet<Operation *> perElement = getDependents(inWindow);
  int64_t size = product(b, window).getConstant().value_or(0);
  if (size == 0 || size > maxWindowElements ||
      size * std::ssize(perElement) > maxUnrolledOps ||
      llvm::any_of(perElement, isWrite))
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
      Reducer reducer(b, reduce);
      auto states = llvm::map_to_vector(elements, [&](IRMapping &element) {
        return llvm::map_to_vector<2>(reduce.getValues(), [&](Value v) {
          return element.lookupOrDefault(v);
        });
      });
      op->replaceAllUsesWith(reducer.merge(states));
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
  run.getBody()->eraseArguments(reduced);
  run.getExtentsMutable().assign(rows);
  run.setReduced({});
  foldArithmetic(*run.getBody());
  return true;
}

} // namespace mlir::opk
