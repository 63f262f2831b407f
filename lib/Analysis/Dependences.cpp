//===- Dependences.cpp - What the ops of a kernel need of each other ------===//

#include "opk/Analysis/Dependences.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;
using namespace mlir::opk;
using namespace mlir::opk::kernel;

SmallVector<BlockArgument, 2> kernel::getCoordinatesIn(Value index) {
  index = stripBroadcasts(index);
  SmallVector<BlockArgument, 2> coordinates;
  if (!index.getType().isIndex() ||
      !isa<RunOp>(index.getParentBlock()->getParentOp()))
    return coordinates;
  if (auto coordinate = dyn_cast<BlockArgument>(index))
    return {coordinate};
  if (Operation *op = index.getDefiningOp();
      isa<arith::AddIOp, arith::SubIOp, arith::MulIOp>(op))
    for (Value operand : op->getOperands())
      coordinates.append(getCoordinatesIn(operand));
  return coordinates;
}

bool kernel::spansDomain(MemoryAccess access) {
  SmallPtrSet<Value, 8> coordinates;
  for (Value index : access.getIndices())
    coordinates.insert_range(getCoordinatesIn(index));
  return coordinates.size() == getKernel(access).getExtents().size();
}

SmallVector<unsigned> kernel::getWalkedDimensions(MemoryAccess access) {
  SmallVector<unsigned> dimensions;
  for (Value index : access.getIndices())
    for (BlockArgument coordinate : getCoordinatesIn(index))
      dimensions.push_back(coordinate.getArgNumber());
  return dimensions;
}

bool kernel::reducesInnermost(RunOp run) {
  ArrayRef<int64_t> reduced = run.getReduced();
  return !reduced.empty() &&
         reduced.front() + std::ssize(reduced) == std::ssize(run.getExtents());
}

Monomial kernel::getRowLength(RunOp run) {
  Monomial length;
  for (int64_t dimension : run.getReduced())
    length = length * Monomial::of(run.getExtents()[dimension]);
  return length;
}

DenseSet<Operation *> kernel::getPerElementOps(RunOp run) {
  DenseSet<Operation *> ops = getDependents(
      llvm::map_to_vector(run.getReduced(), [&](int64_t d) -> Value {
        return run.getCoordinates()[d];
      }));
  for (Operation *op : getOpsIf(run, reducesRow))
    ops.erase(op);
  return ops;
}

SmallVector<Operation *>
kernel::getSlice(Block &block, ArrayRef<Operation *> roots,
                 function_ref<bool(Operation *)> stop) {
  DenseSet<Operation *> needed(llvm::from_range, roots);
  SmallVector<Operation *> worklist(roots);
  while (!worklist.empty())
    worklist.pop_back_val()->walk([&](Operation *user) {
      for (Value operand : user->getOperands())
        if (Operation *op = operand.getDefiningOp();
            op && op->getBlock() == &block && !(stop && stop(op)) &&
            needed.insert(op).second)
          worklist.push_back(op);
    });
  SmallVector<Operation *> slice(needed.begin(), needed.end());
  llvm::sort(slice,
             [](Operation *x, Operation *y) { return x->isBeforeInBlock(y); });
  return slice;
}

DenseSet<Operation *> kernel::getDependents(ValueRange values) {
  DenseSet<Operation *> dependents;
  SmallVector<Value> worklist(values);
  while (!worklist.empty()) {
    Value value = worklist.pop_back_val();
    // A use inside a region is a use by each op that holds the region.
    for (Operation *user : value.getUsers())
      for (; user->getParentRegion() == value.getParentRegion() ||
             value.getParentRegion()->isProperAncestor(user->getParentRegion());
           user = user->getParentOp())
        if (dependents.insert(user).second && !reducesRow(user))
          llvm::append_range(worklist, user->getResults());
  }
  return dependents;
}

DenseMap<Operation *, unsigned> kernel::getLevels(RunOp run) {
  DenseMap<Operation *, unsigned> levels;
  for (Operation &op : run.getOps()) {
    unsigned level = 0;
    op.walk([&](Operation *user) {
      for (Value operand : user->getOperands())
        level = std::max(level, levels.lookup(operand.getDefiningOp()));
    });
    levels[&op] = level + reducesRow(&op);
  }
  return levels;
}

SmallVector<Operation *> kernel::getElementOutputs(RunOp run) {
  DenseSet<Operation *> perElement = getDependents(run.getColumn());
  return getOpsIf(run, [&](Operation *op) {
    return isOutput(op) && perElement.contains(op);
  });
}

SmallVector<SmallVector<Operation *>> kernel::getSweeps(RunOp run) {
  DenseMap<Operation *, unsigned> levels = getLevels(run);
  SmallVector<SmallVector<Operation *>> sweeps;
  for (Operation *op : getOpsIf(run, reducesRow)) {
    sweeps.resize(std::max<size_t>(sweeps.size(), levels[op]));
    sweeps[levels[op] - 1].push_back(op);
  }
  // No output comes sooner, since it may overwrite what a later pass reads.
  SmallVector<Operation *> outputs = getElementOutputs(run);
  if (sweeps.empty() || llvm::any_of(outputs, [&](Operation *op) {
        return levels[op] == sweeps.size();
      }))
    sweeps.emplace_back();
  sweeps.back().append(outputs);
  return sweeps;
}

bool kernel::hasNothingToDo(RunOp run) {
  auto outputs = getOpsIf(run, isOutput);
  // A sum of no rows is still written, and so is a histogram of no columns.
  if (isZeroInteger(run.getExtents()[0]))
    return !has<ColumnSumOp>(run);
  auto isForRow = [](Operation *op) {
    return isCollective(op) && !isa<ColumnSumOp>(op);
  };
  return outputs.empty() || (isZeroInteger(run.getExtents()[1]) &&
                             outputs.size() == getElementOutputs(run).size() &&
                             llvm::none_of(outputs, isForRow));
}
