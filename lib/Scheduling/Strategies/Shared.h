//===- Shared.h - What several strategies have in common ------------------===//

#ifndef OPK_LIB_SCHEDULING_STRATEGIES_SHARED_H
#define OPK_LIB_SCHEDULING_STRATEGIES_SHARED_H

#include "Scheduling/Strategy.h"

namespace mlir::opk::kernel {

/// Whether a kernel has rows, and no collective but plain reductions.
inline bool isReduction(const KernelInfo &k) {
  return !k.isFlat && !k.isTranspose &&
         !hasCollectivesBut<ReduceOp, GroupReduceOp>(k.run);
}

inline bool isScan(const KernelInfo &k) { return k.scanBytes != 0; }

/// The loads of a looped row that a thread has in flight, if it loads one
/// tensor. Narrow ones must be many to keep memory busy.
inline int64_t getLoopedUnroll(const KernelInfo &k, int64_t width) {
  return width == 1 || width * k.elementBytes < maxAccessBytes ? 8 : 4;
}

/// In column orientation, pairs of rows give twice the threads that wider
/// vectors would, or more. Each thread may then still have its rows to itself.
inline void addRowPairs(const KernelInfo &k, const Rules &rules) {
  const Tuning &t = k.tuning;
  Rules pairs = rules.with(vectors::aligned.of(2))
                    .where(eq(k.adjacentRows % 2, 0) & (k.vector > 2) &
                           (k.adjacentRows >= 2 * warpSize) &
                           k.hasRowsPerSM(t.largeBlock));
  if (!isScan(k))
    pairs.add(
        "resident-pairs",
        {.scope = Scope::Thread, .unroll = 4, .maxThreads = t.largeBlock});
  pairs.add("pairs",
            {.scope = Scope::Thread,
             .looped = true,
             .unroll = k.loads > 1 || !k.columns.getConstant() ? 8 : 16,
             .rows = t.smallBlock});
}

} // namespace mlir::opk::kernel

#endif // OPK_LIB_SCHEDULING_STRATEGIES_SHARED_H
