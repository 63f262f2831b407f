//===- Recompute.cpp - Values that cost less to compute than to store -----===//
//
// What fusion leaves in memory has several readers, or is read at another point
// than where it is made. Its readers may instead evaluate its formula, which
// then takes from memory only what the producer's reductions give for each row:
//
//   y = log_softmax(x)              m, s = the row's maximum and sum
//   loss = y[i, label]      ->      loss = x[i, label] - m - log(s)
//
//===----------------------------------------------------------------------===//

#include "Rewrites.h"

#include "opk/Analysis/Cost.h"
#include "opk/Analysis/Dependences.h"
#include "opk/Dialect/Plan/IR/PlanOps.h"
#include "opk/Support/Builders.h"

namespace mlir::opk {

using namespace kernel;

/// The ops that `store` needs, but for those that make a value for each row of
/// a reduction. For a result of the function, it has that result's store. It is
/// empty if a row's value cannot be kept in memory.
static SmallVector<Operation *> getFormula(StoreOp store) {
  RunOp run = getKernel(store);
  DenseSet<Operation *> perElement = getPerElementOps(run);
  DenseMap<Operation *, unsigned> levels = getLevels(run);
  bool canKeep = true;
  SetVector<Operation *, SmallVector<Operation *>> formula;
  SmallVector<Operation *> computed =
      getSlice(*run.getBody(), {store}, [&](Operation *op) {
        if (levels.lookup(op) > 0 && !perElement.contains(op)) {
          canKeep &=
              llvm::none_of(op->getResultTypes(), llvm::IsaPred<IndexType>);
          return true;
        }
        StoreOp kept =
            findPlainStore(op->getResult(0), run.getExtents().size());
        if (!kept || !plan::isReturned(kept.getBuffer()) || isa<LoadOp>(op))
          return false;
        formula.insert(kept);
        return true;
      });
  formula.insert_range(computed);
  return canKeep ? formula.takeVector() : SmallVector<Operation *>();
}

static bool recompute(StoreOp store) {
  RunOp producer = getKernel(store);
  SmallVector<Operation *> readers = getReaders(store);
  auto isPlainLoad = [&](Operation *reader) {
    auto load = dyn_cast<LoadOp>(reader);
    return load && isa<RunOp>(load->getParentOp()) &&
           getKernel(load)->getBlock() == producer->getBlock() &&
           getSource(load) == store;
  };
  if (plan::isReturned(store.getBuffer()) || readers.empty() ||
      !isOneToOne(store) || !llvm::all_of(readers, isPlainLoad))
    return false;
  auto loads = llvm::map_to_vector(readers, llvm::CastTo<LoadOp>);
  // A reader that may broadcast is left as it is. In the version of the
  // function that assumes equal extents it can join the producer, which saves a
  // launch.
  if (llvm::any_of(loads, mayBeBroadcast))
    return false;
  // A later reader may split what an earlier one has matched.
  for (LoadOp load : llvm::concat<LoadOp>(loads, loads))
    (void)splitToCommonShape(store, load);
  SmallVector<Operation *> formula = getFormula(store);
  if (formula.empty() ||
      !llvm::all_of(loads,
                    [&](LoadOp load) { return canReindex(store, load); }) ||
      !isWorthRecomputing(store, formula, loads))
    return false;

  ImplicitLocOpBuilder b(store.getLoc(), producer->getNextNode());
  StoreOp own = outlineStore(b, store, formula);
  for (LoadOp load : loads)
    inlineProducer(own, load);
  getKernel(own).erase();
  eraseDeadOps(*producer.getBody());
  if (producer.getBody()->empty())
    producer.erase();
  return true;
}

bool recomputeOne(RunOp producer) {
  return !hasCollectivesBut<ReduceOp, ColumnSumOp>(producer) &&
         llvm::any_of(llvm::to_vector(producer.getOps<StoreOp>()), recompute);
}

void narrowTemporaries(RunOp run) {
  for (StoreOp store : run.getOps<StoreOp>()) {
    auto widened = store.getValue().getDefiningOp<arith::ExtFOp>();
    SmallVector<Operation *> accesses = getReaders(store);
    if (!widened || plan::isCallersBuffer(store.getBuffer()) ||
        !llvm::all_of(accesses, [&](Operation *reader) {
          auto load = dyn_cast<LoadOp>(reader);
          return load && getSource(load) == store;
        }))
      continue;
    ImplicitLocOpBuilder b(store.getLoc(), run);
    Type narrow = widened.getIn().getType();
    Value buffer =
        plan::createBuffer(b, narrow, plan::getExtents(b, store.getBuffer()));
    for (auto load : llvm::map_range(accesses, llvm::CastTo<LoadOp>)) {
      b.setInsertionPoint(getEnclosingKernel(load));
      Value view =
          plan::createView(b, buffer, plan::getExtents(b, load.getBuffer()));
      b.setInsertionPoint(load);
      Expr element(
          b, LoadOp::create(b, view, load.getIndices(), load.getCondition()));
      load.replaceAllUsesWith(element.to(load.getType()).get());
      load.erase();
    }
    store.getValueMutable().set(widened.getIn());
    store.getBufferMutable().set(buffer);
  }
  eraseDeadOps(*run.getBody());
}

} // namespace mlir::opk
