//===- Nest.cpp - One kernel's reductions within another's rows -----------===//
//
// Two kernels that go over one domain, but reduce different dimensions, can
// still share a pass over memory in two cases:
//
//   domain      host reduces   guest reduces   and the guest's become
//   [i, j]      j              i               sums down the columns
//   [i, j, k]   j, k           k               reductions of groups
//
//===----------------------------------------------------------------------===//

#include "Rewrites.h"

#include "opk/Analysis/Cost.h"
#include "opk/Analysis/Dependences.h"
#include "opk/Dialect/Kernel/IR/Reducer.h"
#include "opk/Dialect/Plan/IR/PlanOps.h"
#include "opk/Support/Builders.h"

#include "mlir/IR/IRMapping.h"

namespace mlir::opk {

using namespace kernel;

/// The store of `sum`, rounded or not, if that is its only use.
static StoreOp getOnlyStore(ReduceOp sum) {
  Operation *op = sum;
  if (op->hasOneUse() && isa<arith::TruncFOp>(*op->user_begin()))
    op = *op->user_begin();
  auto store = dyn_cast_if_present<StoreOp>(op->hasOneUse() ? *op->user_begin()
                                                            : nullptr);
  return store && !store.getCondition() ? store : StoreOp();
}

static bool canSumColumns(RunOp guest, RunOp host) {
  size_t rank = host.getExtents().size(),
         rows = rank - host.getReduced().size();
  if (guest.getReduced().size() != rows ||
      guest.getReduced().back() != int64_t(rows) - 1 ||
      has<GroupReduceOp>(host))
    return false;
  DenseSet<Operation *> sums;
  for (ReduceOp sum : guest.getOps<ReduceOp>()) {
    StoreOp store = getOnlyStore(sum);
    // A block's partial sums lie as the result does.
    if (!store || !combinesBy<arith::AddFOp>(sum) ||
        !plan::getStrides(store.getBuffer()).empty() ||
        !llvm::equal(getWalkedDimensions(store), host.getReduced()) ||
        !llvm::all_of(getAxes(store), std::mem_fn(&Axis::getDimension)))
      return false;
    sums.insert(store);
  }
  // Any other output for a column would be lost if there were no rows.
  return llvm::all_of(getOpsIf(guest, isOutput),
                      [&](Operation *op) {
                        auto store = dyn_cast<StoreOp>(op);
                        return sums.contains(op) ||
                               (store && spansDomain(store));
                      }) &&
         isWorthSummingColumns(guest, host);
}

/// The elements of a group, or 0 if the rows of `guest` are none.
static int64_t getGroupSize(RunOp guest) {
  return reducesInnermost(guest) ? getRowLength(guest).getConstant().value_or(0)
                                 : 0;
}

static bool canReduceGroups(RunOp guest, RunOp host) {
  int64_t size = getGroupSize(guest);
  return guest.getReduced().size() < host.getReduced().size() &&
         llvm::isPowerOf2_64(size) && !has<ColumnSumOp>(host) &&

         isWorthGrouping(size);
}

std::optional<Nesting> findNesting(RunOp guest, RunOp host) {
  if (guest.getExtents().size() != host.getExtents().size() ||
      !has<ReduceOp>(guest) || hasCollectivesBut<ReduceOp>(guest) ||
      !has<ReduceOp>(host) || !reducesInnermost(host))
    return std::nullopt;
  if (canSumColumns(guest, host))
    return Nesting::ColumnSums;
  if (canReduceGroups(guest, host))
    return Nesting::Groups;
  return std::nullopt;
}

static void sumColumns(RunOp guest) {
  for (ReduceOp sum : llvm::to_vector(guest.getOps<ReduceOp>())) {
    StoreOp store = getOnlyStore(sum);
    ImplicitLocOpBuilder b(store.getLoc(), store);
    ColumnSumOp::create(b, sum.getValues().front(), store.getBuffer(),
                        store.getIndices());
    store.erase();
  }
  eraseDeadOps(*guest.getBody());
}

/// A group's first element writes what is made once for the group.
static void reduceGroups(RunOp guest) {
  DenseSet<Operation *> perElement = getPerElementOps(guest);
  auto b = ImplicitLocOpBuilder::atBlockBegin(guest.getLoc(), guest.getBody());
  Expr isFirst = Expr::boolean(b, true);
  for (int64_t dimension : guest.getReduced())
    isFirst = isFirst & eq(Expr(b, guest.getCoordinates()[dimension]), 0);
  for (Operation *output : getOpsIf(guest, isOutput))
    if (!perElement.contains(output))
      addCondition(cast<Effect>(output), isFirst);
  for (ReduceOp reduce : llvm::to_vector(guest.getOps<ReduceOp>())) {
    b.setInsertionPoint(reduce);
    auto group =
        GroupReduceOp::create(b, reduce.getResultTypes(), reduce.getValues(),
                              reduce.getIdentities(), getGroupSize(guest));
    IRMapping mapping;
    copyRegions(reduce, group, mapping);
    reduce->replaceAllUsesWith(group);
    reduce.erase();
  }
}

void nest(RunOp guest, Nesting nesting) {
  if (nesting == Nesting::ColumnSums)
    sumColumns(guest);
  else
    reduceGroups(guest);
}

} // namespace mlir::opk
