//===- Barriers.cpp - Orders the accesses to shared memory ----------------===//

#include "Barriers.h"

#include "opk/Analysis/IndexFacts.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

namespace mlir::opk::kernel {

namespace {
/// How some ops use each shared buffer.
class Uses {
public:
  Uses() = default;
  explicit Uses(Operation *root) {
    root->walk([&](Operation *op) {
      // A copy writes its target at some time before the wait for it ends.
      if (isa<AsyncWaitOp>(op))
        op->getParentOfType<gpu::LaunchOp>().walk(
            [&](AsyncCopyOp copy) { kinds[copy.getTarget()] |= Write; });
      for (Value operand : op->getOperands())
        if (auto buffer = operand.getDefiningOp<AllocSharedOp>();
            buffer && !buffer.getReserved())
          kinds[operand] |= isa<StoreOp, AsyncCopyOp>(op) ? Write
                            : isa<IncrementOp>(op)        ? Update
                                                          : Read;
    });
  }

  bool empty() const { return kinds.empty(); }
  void add(const Uses &other) {
    for (auto [buffer, kind] : other.kinds)
      kinds[buffer] |= kind;
  }
  bool conflictsWith(const Uses &other) const {
    return llvm::any_of(other.kinds, [&](auto use) {
      unsigned own = kinds.lookup(use.first);
      return own != 0 && !llvm::has_single_bit(own | use.second);
    });
  }

private:
  enum Kind : uint8_t { Read = 1, Write = 2, Update = 4 };
  llvm::SmallDenseMap<Value, unsigned> kinds;
};
} // namespace

/// Whether all the block's threads have the same `value`.
static bool isUniform(Value value) {
  Operation *op = value.getDefiningOp();
  return !op || isHostValue(value) ||
         (!isa<TileOp>(op) && llvm::all_of(op->getOperands(), isUniform));
}

/// A barrier comes as early as it can. Every thread must reach it, so the only
/// op that may need one inside it is a loop that they go through together.
static void placeBarriers(Block &block) {
  OpBuilder b(block.getParentOp());
  // The uses since the last barrier, and those before the first.
  Uses pending, leading;
  Operation *first = nullptr, *last = nullptr;
  for (Operation &op : block) {
    Uses own(&op);
    if (own.empty())
      continue;
    if (pending.conflictsWith(own)) {
      b.setInsertionPointAfter(last);
      gpu::BarrierOp::create(b, op.getLoc());
      if (leading.empty())
        leading = pending;
      pending = {};
    }
    if (own.conflictsWith(own)) {
      auto loop = cast<scf::ForOp>(op);
      assert(isUniform(loop.getLowerBound()) &&
             isUniform(loop.getUpperBound()));
      placeBarriers(*loop.getBody());
    }
    pending.add(own);
    last = &op;
    first = first ? first : last;
  }
  // The next iteration must not overwrite what this one still reads.
  if (isa<scf::ForOp>(block.getParentOp()) &&
      pending.conflictsWith(leading.empty() ? pending : leading)) {
    b.setInsertionPoint(first);
    gpu::BarrierOp::create(b, first->getLoc());
  }
}

void placeBarriers(gpu::LaunchOp launch) {
  placeBarriers(launch.getBody().front());
}

} // namespace mlir::opk::kernel
