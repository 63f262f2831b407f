//===- Candidate.cpp - A schedule for one kernel, with all its sizes ------===//

#include "Candidate.h"

#include "PlanAccesses.h"

#include "opk/Analysis/ArgReductions.h"
#include "opk/Dialect/Plan/IR/PlanOps.h"

namespace mlir::opk::kernel {

KernelInfo::KernelInfo(ImplicitLocOpBuilder &b, RunOp run,
                       const TargetInfo &target)
    : KernelTraits(b, run), b(b), run(run), target(target),
      tuning(target.tuning), sms(b, plan::SMCountOp::create(b)),
      vector(maxAccessBytes / elementBytes) {
  // A vector of the computed values must not fill the registers by itself. One
  // sweep keeps nothing for later, and so has room for twice as many.
  if (!isFlat)
    vector = std::min(vector, (sweeps > 1 ? 1 : 2) * tuning.vectorValueBytes /
                                  valueBytes);
}

void Candidate::applyTo(RunOp run) const {
  setSchedule(run, schedule, geometry);
  run->setDiscardableAttr(ruleName, StringAttr::get(run.getContext(), rule));
  if (schedule.index == 32)
    narrowArgReductions(run);
  planAccesses(run);
}

/// The threads of a block across its rows, in column orientation. They cover
/// all the adjacent rows, if those are few, so that what the block reads is
/// contiguous. Otherwise they are enough to waste little on the last rows.
static Expr getColumnLanes(const KernelInfo &k, const Schedule &s) {
  if (s.rows)
    return k.index(s.rows);
  Expr adjacent = max(ceilDiv(k.adjacentRows, s.vector), 1);
  if (k.scanBytes)
    return min(powerOfTwoCeil(adjacent), warpSize);
  int64_t usual = s.vector > 1 ? warpSize : k.tuning.smallBlock,
          wanted = k.tuning.minBlockBytes;
  Expr groupBytes =
      max(k.adjacentRows * min(k.columns, wanted) * k.elementBytes, 1);
  Expr groups = clamp(wanted / groupBytes, 1, max(warpSize / adjacent, 1));
  return min(select(adjacent <= 2 * usual, adjacent * groups, usual),
             s.getBlockBound() / std::max<int64_t>(s.threads, 1));
}

static Expr getColumnThreads(const KernelInfo &k, const Schedule &s) {
  Expr lanes = getColumnLanes(k, s), needed = ceilDiv(k.columns, s.unroll);
  Expr most =
      max((s.maxThreads ? s.maxThreads : k.tuning.streamingBlock) / lanes, 1);
  if (k.scanBytes && s.scope == Scope::Grid)
    return most;
  if (k.scanBytes)
    return min(max(powerOfTwoCeil(needed), max(k.tuning.smallBlock / lanes, 1)),
               most);
  // Lanes that divide a warp are merged by shuffles, which need whole warps.
  Expr unit = select(eq(warpSize % lanes, 0), warpSize / lanes, 1);
  return clamp(roundUp(needed, unit), unit, most);
}

static Expr getThreads(const KernelInfo &k, const Schedule &s, Expr vectors,
                       Expr blocks) {
  if (s.threads || s.scope == Scope::Thread)
    return k.index(std::max<int64_t>(s.threads, 1));
  if (!s.isRowOriented())
    return getColumnThreads(k, s);
  if (s.looped || s.scope == Scope::Grid)
    return k.index(s.scope == Scope::Warp ? warpSize : k.tuning.streamingBlock);

  Expr needed = ceilDiv(vectors, blocks * s.unroll);
  if (s.scope == Scope::Warp)
    return clamp(powerOfTwoCeil(needed),
                 s.peels() ? tuning::minPeeledThreads : 1, warpSize);
  return clamp(roundUp(needed, warpSize), warpSize, s.getBlockBound());
}

static Expr getRowsPerBlock(const KernelInfo &k, const Schedule &s,
                            Expr threads) {
  const Tuning &t = k.tuning;
  if (s.rows)
    return k.index(s.rows);
  // A team is the warps that share a row. Fewer blocks leave fewer partial sums
  // to merge, but a block's teams wait for each other at its barriers. So an
  // SM's small teams form two blocks, or one if their number is odd.
  if (s.scope == Scope::Block && has<ColumnSumOp>(k.run)) {
    Expr teams =
        max(std::min(s.persistent * warpSize, s.getBlockBound()) / threads, 1);
    return select(threads > t.smallBlock, 1,
                  select(eq(teams % 2, 0), teams / 2, teams));
  }
  if (s.scope > Scope::Warp)
    return s.isRowOriented() ? k.index(1) : getColumnLanes(k, s);
  // Short rows need a larger block, if there are blocks to spare.
  Expr size = k.index(s.maxThreads ? s.maxThreads : t.smallBlock);
  if (!s.persistent && s.maxThreads > t.smallBlock) {
    Expr rowBytes =
        max(min(k.columns, t.minBlockBytes), 1) *
        (k.elementBytes * std::max<int64_t>(k.streams, 1) * s.getRowVector());
    Expr wanted = min(t.minBlockBytes / rowBytes,
                      k.rows / (t.manyBlocks * s.getRowVector()));
    size =
        min(max(powerOfTwoCeil(max(wanted, 1)) * threads, t.smallBlock), size);
  }
  return size / threads;
}

/// Enough blocks for each row to fill the GPU, and to bound each thread's
/// iterations.
static Expr getGridBlocks(const KernelInfo &k, const Schedule &s, Expr threads,
                          Expr rowsPerBlock) {
  // What a scan's block goes over twice must still be in the cache.
  constexpr int64_t rowScanTiles = 4, columnScanElements = 64;
  // Adding a block's counter to the result costs as much as this many elements.
  constexpr int64_t elementsPerBin = 16;

  Expr tiles = ceilDiv(getTiledColumns(k.b, k.run, s),
                       threads * (s.unroll * s.getColumnVector()));
  if (!s.looped)
    return k.storesByRow ? max(tiles, 1) : tiles;
  if (k.isTranspose)
    return clamp(tiles, 1, maxGridY);
  if (k.scanBytes && s.isRowOriented())
    return max(ceilDiv(tiles, rowScanTiles), 1);
  Expr capacity = k.sms * (s.occupancy ? s.occupancy : k.tuning.blocksPerSM);
  if (k.sweeps == 1)
    for (BinCountOp count : k.run.getOps<BinCountOp>())
      capacity = select(Expr(k.b, count.getBins()) * capacity * elementsPerBin >
                            k.rows * k.columns,
                        k.sms, capacity);
  Expr filling =
      capacity / max(ceilDiv(k.rows, rowsPerBlock * s.getRowVector()), 1);
  if (k.scanBytes)
    return max(min(filling, tiles),
               ceilDiv(tiles, columnScanElements / s.unroll));
  return clamp(max(min(filling, tiles), ceilDiv(tiles, maxIterations)), 1,
               maxGridY);
}

/// A thread needs no more vectors than its row has, spread evenly over its
/// iterations.
static int64_t trimUnroll(const Schedule &s, Expr vectors, Geometry geometry) {
  Expr threads =
      s.looped ? geometry.threads : max(geometry.blocks, 1) * geometry.threads;
  std::optional<int64_t> needed = ceilDiv(vectors, threads).getConstant();
  if (!needed)
    return s.unroll;
  int64_t iterations = s.looped && s.scope != Scope::Grid
                           ? llvm::divideCeilSigned(*needed, s.unroll)
                           : 1;
  return std::clamp<int64_t>(
      llvm::divideCeilSigned(*needed, std::max<int64_t>(iterations, 1)), 1,
      s.unroll);
}

Candidate complete(const KernelInfo &k, Schedule s, std::string rule) {
  Expr vectors = ceilDiv(getTiledColumns(k.b, k.run, s), s.getColumnVector());
  Expr blocks = k.index(std::max<int64_t>(s.blocks, 1));
  if (s.scope == Scope::Cluster && !s.blocks) {
    int64_t tile = s.unroll * (s.threads ? s.threads : k.tuning.clusterBlock);
    blocks = clamp(powerOfTwoCeil(ceilDiv(vectors, tile)), 2, maxClusterBlocks);
  }
  Expr threads = getThreads(k, s, vectors, blocks);
  Expr rowsPerBlock = getRowsPerBlock(k, s, threads);
  if (s.scope == Scope::Grid && !s.blocks)
    blocks = getGridBlocks(k, s, threads, rowsPerBlock);

  // Persistent blocks all run at once only if each keeps within its share of
  // the registers.
  if (std::optional<int64_t> size = (threads * rowsPerBlock).getConstant();
      size > 0 && has<ColumnSumOp>(k.run) && !s.occupancy)
    s.occupancy =
        std::clamp<int64_t>(s.persistent * warpSize / *size, 1, maxBlocksPerSM);

  Geometry geometry{threads, rowsPerBlock, blocks};
  s.unroll = trimUnroll(s, vectors, geometry);
  return {std::move(rule), s, geometry};
}

} // namespace mlir::opk::kernel
