//===- Traffic.cpp - The bytes that a launch moves ------------------------===//

#include "opk/Analysis/Traffic.h"

#include "opk/Analysis/Dependences.h"
#include "opk/Analysis/IndexFacts.h"
#include "opk/Dialect/Plan/IR/PlanOps.h"

namespace mlir::opk {

using namespace kernel;
using Sizes = function_ref<Expr(Value)>;

/// How many elements `access` tells apart along one of its kernel's two
/// dimensions. `dependents` are the ops that vary along it.
static Expr countAlong(ImplicitLocOpBuilder &b, MemoryAccess access,
                       Value position, const DenseSet<Operation *> &dependents,
                       Sizes getSize) {
  OffsetOp offset = getOffsetAlong(access, position);
  auto isData = [&](Value term) {
    return term.getDefiningOp() != offset &&
           dependents.contains(term.getDefiningOp());
  };
  if (llvm::any_of(getOffsetTerms(access.getIndices().front()), isData))
    return getSize(
        getKernel(access)
            .getExtents()[cast<BlockArgument>(position).getArgNumber()]);
  Expr count = Expr::index(b, 1);
  if (offset)
    for (auto [extent, stride] :
         llvm::zip_equal(offset.getExtents(), offset.getStrides()))
      count = count * select(eq(getSize(stride), 0), 1, getSize(extent));
  return count;
}

static Expr countElements(ImplicitLocOpBuilder &b, Value buffer) {
  return product(b, plan::getExtents(b, buffer));
}

static Expr sumBytes(ImplicitLocOpBuilder &b,
                     const llvm::MapVector<Value, Expr> &elements) {
  Expr bytes = Expr::index(b, 0);
  for (auto [buffer, count] : elements)
    bytes = bytes + count * plan::getElementBytes(buffer.getType());
  return bytes;
}

/// Caches serve whatever one pass over the rows reads twice.
static Expr countBytes(ImplicitLocOpBuilder &b, RunOp run,
                       ArrayRef<Operation *> ops, Sizes getSize) {
  DenseSet<Operation *> byRow = getDependents(run.getRow()),
                        byColumn = getDependents(run.getColumn());
  llvm::MapVector<Value, Expr> elements;
  for (Operation *op : ops) {
    auto access = dyn_cast<MemoryAccess>(op);
    if (!access)
      continue;
    Expr &count =
        elements
            .try_emplace(plan::getRoot(access.getBuffer()), Expr::index(b, 0))
            .first->second;
    count = min(
        getSize(countElements(b, access.getBuffer())),
        count + countAlong(b, access, run.getRow(), byRow, getSize) *
                    countAlong(b, access, run.getColumn(), byColumn, getSize));
  }
  return sumBytes(b, elements);
}

Expr buildTraffic(ImplicitLocOpBuilder &b, RunOp run, Sizes getSize) {
  SmallVector<SmallVector<Operation *>> sweeps = getSweeps(run);
  if (!run.getScheduleAttr().getLooped() || sweeps.size() == 1)
    return countBytes(b, run,
                      llvm::to_vector(llvm::make_pointer_range(run.getOps())),
                      getSize);
  Expr bytes = Expr::index(b, 0),
       elements = product(b, llvm::map_to_vector(run.getExtents(), getSize));
  for (ArrayRef<Operation *> sweep : sweeps)
    bytes = bytes +
            max(elements,
                countBytes(b, run, getSlice(*run.getBody(), sweep, reducesRow),
                           getSize));
  return bytes;
}

Expr buildTraffic(ImplicitLocOpBuilder &b, gpu::LaunchOp launch) {
  llvm::MapVector<Value, Expr> elements;
  launch.walk([&](MemoryAccess access) {
    Value root = plan::getRoot(access.getBuffer());
    if (!launch.getBody().isAncestor(access.getBuffer().getParentRegion()) &&
        !elements.contains(root))
      elements[root] = countElements(b, access.getBuffer());
  });
  return sumBytes(b, elements);
}

} // namespace mlir::opk
