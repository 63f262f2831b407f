//===- RowResults.cpp - A kernel's row reductions, for other kernels ------===//

#include "Collectives.h"

#include "opk/Analysis/Dependences.h"

namespace mlir::opk::kernel {

RowResults::RowResults(RunOp run, ArrayRef<Operation *> users,
                       SmallVector<RunOp> &stages)
    : run(run) {
  auto reductions =
      llvm::filter_to_vector(getSlice(*run.getBody(), users), reducesRow);
  if (reductions.empty())
    return;
  ImplicitLocOpBuilder b(run.getLoc(), run);
  Expr rows(b, run.getExtents()[0]), one = rows.like(1);
  RunOp stage = openStage(b, run, " (rows)", rows, run.getExtents()[1]);
  stages.push_back(stage);
  IRMapping mapping;
  mapping.map(run.getCoordinates(), stage.getCoordinates());
  for (Operation *op : getSlice(*run.getBody(), reductions))
    b.clone(*op, mapping);
  Value offset = buildOffset(stage.getRow(), rows, one);
  for (Operation *op : reductions) {
    for (Value result : op->getResults()) {
      b.setInsertionPoint(stage);
      buffers[result] = plan::createBuffer(b, result.getType(), rows);
      b.setInsertionPointToEnd(stage.getBody());
      StoreOp::create(b, mapping.lookup(result), buffers[result], offset);
    }
  }
}

Value RowResults::build(ImplicitLocOpBuilder &b, Value value,
                        IRMapping &mapping, function_ref<Value()> row,
                        function_ref<void(Operation *)> clone) {
  if (value.getParentBlock() != run.getBody())
    return value;
  for (Operation *op : getOpsIf(run, reducesRow))
    for (Value result : op->getResults())
      if (Value buffer = buffers.lookup(result);
          buffer && !mapping.contains(result))
        mapping.map(result, LoadOp::create(b, buffer, row()));
  for (Operation *op :
       getSlice(*run.getBody(), {value.getDefiningOp()}, reducesRow))
    if (!mapping.contains(op->getResult(0)))
      clone(op);
  return mapping.lookup(value);
}

} // namespace mlir::opk::kernel
