//===- BufferUses.cpp - Which steps write and read a buffer ---------------===//

#include "opk/Analysis/BufferUses.h"
#include "opk/Support/Builders.h"

#include "opk/Analysis/Dependences.h"
#include "opk/Dialect/Opk/IR/OpkOps.h"
#include "opk/Dialect/Plan/IR/PlanOps.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;
using namespace mlir::opk;
using namespace mlir::opk::kernel;

static bool isAtomicUpdate(Operation *op) {
  return isa<IncrementOp, FetchAddOp, RaiseOp>(op);
}

bool mlir::opk::reads(Operation *user, Value root) {
  auto carry = dyn_cast<plan::CarryOp>(user);
  return carry ? plan::getRoot(carry.getSource()) == root
               : isa<LoadOp, PollOp>(user) || isAtomicUpdate(user);
}

bool mlir::opk::writes(Operation *user, Value root) {
  // Where a buffer has many users, nearly all are loads.
  if (isa<LoadOp>(user))
    return false;
  auto carry = dyn_cast<plan::CarryOp>(user);
  return carry ? plan::getRoot(carry.getTarget()) == root
               : isWrite(user) || isa<PostOp>(user) || isAtomicUpdate(user);
}

/// The users of the buffer of `access` that `match`, and that may run in one
/// call with it.
static SmallVector<Operation *> getUsers(MemoryAccess access,
                                         bool (*match)(Operation *, Value)) {
  SmallVector<Operation *> found;
  if (Value root = plan::getRoot(access.getBuffer());
      root.getDefiningOp<plan::BufferOp>())
    plan::forEachUser(root, [&](Operation *user) {
      if (match(user, root) && !plan::areAlternatives(user, access))
        found.push_back(user);
    });
  return found;
}

SmallVector<Operation *> mlir::opk::getWriters(LoadOp load) {
  return getUsers(load, writes);
}

SmallVector<Operation *> mlir::opk::getReaders(MemoryAccess write) {
  return getUsers(write, reads);
}

StoreOp mlir::opk::getSource(LoadOp load) {
  SmallVector<Operation *> writers = getWriters(load);
  auto source =
      writers.size() == 1 ? dyn_cast<StoreOp>(writers.front()) : StoreOp();
  if (!source || source.getCondition() || !isa<RunOp>(source->getParentOp()))
    return {};
  RunOp producer = getKernel(source);
  Operation *step = producer->getBlock()->findAncestorOpInBlock(*load);
  return step && step != producer ? source : StoreOp();
}

Buffers mlir::opk::getBuffersRead(RunOp run) {
  Buffers buffers;
  for (LoadOp load : run.getOps<LoadOp>())
    buffers.insert(plan::getRoot(load.getBuffer()));
  return buffers;
}

void mlir::opk::eraseUnreadStores(SmallVector<Value> buffers) {
  while (!buffers.empty()) {
    Value root = plan::getRoot(buffers.pop_back_val());
    if (!root.getDefiningOp<plan::BufferOp>())
      continue;
    Operation *unread = nullptr;
    plan::forEachUser(root, [&](Operation *user) {
      if (writes(user, root) && isa<RunOp>(user->getParentOp()) &&
          getReaders(cast<MemoryAccess>(user)).empty())
        unread = user;
    });
    if (!unread || plan::isReturned(root))
      continue;
    RunOp run = getKernel(unread);
    unread->erase();
    Buffers dropped = getBuffersRead(run);
    eraseDeadOps(*run.getBody());
    if (llvm::any_of(llvm::make_pointer_range(run.getOps()), isOutput))
      dropped.set_subtract(getBuffersRead(run));
    else
      run.erase();
    llvm::append_range(buffers, dropped);
    buffers.push_back(root);
  }
}

bool mlir::opk::hasFreeStrides(func::FuncOp function, unsigned result) {
  return isStridedResult(function, result) &&
         cast<ShapedType>(function.getResultTypes()[result]).getRank() > 1;
}

Expr mlir::opk::getReach(ImplicitLocOpBuilder &b, Value buffer) {
  Value root = plan::getRoot(buffer);
  auto function = root.getParentRegion()->getParentOfType<func::FuncOp>();
  SmallVector<Expr> extents;
  if (auto argument = dyn_cast<BlockArgument>(root);
      argument && isStridedArgument(function, argument.getArgNumber())) {
    for (int64_t d : llvm::seq(cast<ShapedType>(root.getType()).getRank()))
      extents.emplace_back(b, b.createOrFold<memref::DimOp>(root, d));
  } else if (std::optional<unsigned> result = plan::findResult(root);
             result && hasFreeStrides(function, *result)) {
    extents = plan::getExtents(b, root);
  }
  if (extents.empty())
    return product(b, plan::getExtents(b, buffer));
  Expr reach = extents.back();
  for (auto [d, extent] : llvm::enumerate(llvm::drop_end(extents))) {
    Expr stride(b, plan::StrideOp::create(b, root, d));
    reach = reach + max((extent - 1) * stride, 0);
  }
  return reach;
}
