//===- TwoSteps.cpp - A reduction of outer and short inner dimensions -----===//
//
// A channels-last group norm reduces over the pixels and over a group's few
// channels. A row then has segments too short for a vector. So the first step
// keeps each channel apart, and the second merges the channels of a group:
//
//   x[n, pixel, group, channel] -> t[n, group, channel] -> y[n, group]
//
//===----------------------------------------------------------------------===//

#include "Rewrites.h"

#include "opk/Analysis/Cost.h"
#include "opk/Analysis/Dependences.h"
#include "opk/Dialect/Kernel/IR/Reducer.h"
#include "opk/Dialect/Plan/IR/PlanOps.h"
#include "opk/Support/Builders.h"

#include "mlir/IR/IRMapping.h"
#include "mlir/Transforms/RegionUtils.h"

namespace mlir::opk {

using namespace kernel;

/// Whether all that `run` does is one round of reductions, and work on those.
static bool onlyReduces(RunOp run) {
  DenseMap<Operation *, unsigned> levels = getLevels(run);
  return has<ReduceOp>(run) && !hasCollectivesBut<ReduceOp>(run) &&
         llvm::none_of(getPerElementOps(run), isOutput) &&
         llvm::all_of(run.getOps<ReduceOp>(), [&](Operation *op) {
           bool capturesValues = false;
           visitUsedValuesDefinedAbove(op->getRegions(), [&](OpOperand *use) {
             capturesValues |= use->get().getParentBlock() == run.getBody();
           });
           return levels[op] == 1 && !capturesValues;
         });
}

void reduceInTwoSteps(RunOp run) {
  int64_t last = std::ssize(run.getExtents()) - 1;
  if (run.getScheduleAttr() || !run.isReduced(last) ||
      run.getReduced().size() < 2 || run.isReduced(last - 1) ||
      !onlyReduces(run) || !isWorthTwoSteps(run))
    return;
  run.setReduced(SmallVector<int64_t>(run.getReduced().drop_back()));
  SmallVector<Value> extents, point;
  for (auto [d, extent] : llvm::enumerate(run.getExtents())) {
    if (run.isReduced(int64_t(d)))
      continue;
    extents.push_back(extent);
    point.push_back(run.getCoordinates()[d]);
  }
  ImplicitLocOpBuilder b(run.getLoc(), run->getNextNode());
  auto second = RunOp::create(b, run.getLabel(), extents,
                              ArrayRef<int64_t>(std::ssize(extents) - 1));
  IRMapping mapping;
  mapping.map(point, second.getCoordinates());

  auto outputs = getOpsIf(run, isOutput);
  for (ReduceOp reduce : run.getOps<ReduceOp>()) {
    SmallVector<Value> states;
    for (Value result : reduce.getResults()) {
      b.setInsertionPoint(run);
      Value buffer =
          plan::createBuffer(b, result.getType(), toExprs(b, extents));
      b.setInsertionPointToEnd(run.getBody());
      StoreOp::create(b, result, buffer, point);
      b.setInsertionPointToEnd(second.getBody());
      states.push_back(LoadOp::create(b, buffer, second.getCoordinates()));
    }
    auto merge = ReduceOp::create(b, reduce.getResultTypes(), states,
                                  reduce.getIdentities());
    copyRegions(reduce, merge, mapping);
    mapping.map(reduce.getResults(), merge.getResults());
  }
  for (Operation *op : getSlice(*run.getBody(), outputs, reducesRow))
    b.clone(*op, mapping);
  for (Operation *output : outputs)
    output->erase();
  eraseDeadOps(*run.getBody());
}

} // namespace mlir::opk
