//===- SharedMemory.cpp - The one allocator of shared memory --------------===//

#include "SharedMemory.h"

#include "opk/Analysis/Slots.h"
#include "opk/Dialect/Plan/IR/PlanOps.h"
#include "opk/Target/Info/TargetInfo.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

namespace mlir::opk::kernel {

static Expr getBytes(ImplicitLocOpBuilder &host, AllocSharedOp op) {
  Expr extent = op.getExtent()
                    ? Expr(host, op.getExtent())
                    : Expr::index(host, op.getType().getNumElements());
  return roundUp(max(extent, 1) * plan::getElementBytes(op.getType()),
                 maxAccessBytes);
}

/// Some thread may still use a buffer until the barrier after its last use, and
/// another block at any time.
static Lifetime getLifetime(Block &body, AllocSharedOp op, Expr bytes) {
  SmallVector<Operation *> users(op->getUsers());
  if (users.empty())
    users.push_back(op);
  if (llvm::any_of(users, llvm::IsaPred<PeerOp>))
    users = {&body.front(), &body.back()};
  Lifetime lifetime = Lifetime::of(op, bytes, body, users);
  while (!isa<gpu::BarrierOp>(lifetime.last) && lifetime.last != &body.back())
    lifetime.last = lifetime.last->getNextNode();
  return lifetime;
}

LogicalResult allocateSharedMemory(gpu::LaunchOp launch,
                                   DenseMap<Value, Value> &pointers) {
  Block &body = launch.getBody().front();
  ImplicitLocOpBuilder host(launch.getLoc(), launch);
  SmallVector<std::pair<Value, int64_t>> reserved;
  SmallVector<Lifetime> lifetimes;
  int64_t room = maxStaticSharedBytes;
  launch.walk([&](AllocSharedOp op) {
    Expr bytes = getBytes(host, op);
    if (op.getReserved())
      room -= reserved.emplace_back(op, *bytes.getConstant()).second;
    else
      lifetimes.push_back(getLifetime(body, op, bytes));
  });
  if (room < 0)
    return emitError(launch.getLoc(), "the schedule needs ")
           << maxStaticSharedBytes - room
           << " bytes of shared memory, and the limit is "
           << maxStaticSharedBytes;

  // The slots that are large, or of dynamic size, lie one after another in what
  // the launch asks for.
  auto b = ImplicitLocOpBuilder::atBlockBegin(launch.getLoc(), &body);
  room = std::min(room, tuning::maxStaticTileBytes);
  Expr asked = Expr::index(host, 0);
  for (const Slot &slot : assignSlots(lifetimes)) {
    Value pointer;
    if (std::optional<int64_t> size = slot.bytes.getConstant();
        size && *size <= room) {
      room -= *size;
      pointer = SharedMemoryOp::create(b, *size);
    } else {
      Value base = SharedMemoryOp::create(b, 0);
      pointer = LLVM::GEPOp::create(
          b, base.getType(), b.getI8Type(), base,
          ValueRange(Expr(b, asked).to(b.getI32Type()).get()));
      asked = asked + slot.bytes;
    }
    for (Value buffer : slot.buffers)
      pointers[buffer] = pointer;
  }
  for (auto [buffer, bytes] : reserved)
    pointers[buffer] = SharedMemoryOp::create(b, bytes);
  if (!asked.is(0))
    launch.getDynamicSharedMemorySizeMutable().assign(
        asked.to(b.getI32Type()).get());
  return success();
}

} // namespace mlir::opk::kernel
