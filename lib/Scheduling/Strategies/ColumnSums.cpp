//===- ColumnSums.cpp - Row reductions that also sum down the columns -----===//
//
// Persistent blocks loop over rows, and each thread keeps the sums of its own
// columns in registers. A second launch merges the blocks' sums.
//
//===----------------------------------------------------------------------===//

#include "Scheduling/Strategy.h"

#include "opk/Analysis/AccessPattern.h"

#include <numeric>

namespace mlir::opk::kernel {

using enum Scope;

/// Each column's sums take as many registers again as keeping its element does,
/// so half as many threads fit.
static void addSizes(const KernelInfo &k, const Rules &rules) {
  const Tuning &t = k.tuning;
  const Vectors &v = rules.getVectors();
  bool peels = v.peel != Peel::None;
  int64_t most = v.width < 4 ? 8 : peels ? 2 : 4;
  constexpr int64_t sumRegisters = 72;
  auto sums = int64_t(llvm::range_size(k.run.getOps<ColumnSumOp>()));
  most = std::clamp<int64_t>(sumRegisters / (sums * v.width), 1, most);
  int64_t unroll = std::min(k.getResidentVectors(v.width), most),
          warps = t.largeBlock / warpSize;

  // Fewer rows in a block leave it less to add up at its end.
  if (v.width * k.elementBytes == maxAccessBytes && !peels &&
      (k.columns <= 8 * v.width).isTrue())
    rules.add("one-vector", {.scope = Warp,
                             .maxThreads = t.streamingBlock,
                             .occupancy = 3,
                             .persistent = 3 * t.streamingBlock / warpSize});
  rules.add("warp", {.scope = Warp,
                     .unroll = unroll,
                     .maxThreads = t.streamingBlock,
                     .occupancy = 2,
                     .persistent = warps});
  rules.add("block", {.scope = Block,
                      .unroll = unroll,
                      .maxThreads = t.largeBlock,
                      .persistent = warps});
  if (k.target.hasClusters)
    rules.add("cluster", {.scope = Cluster,
                          .unroll = unroll,
                          .maxThreads = t.largeBlock,
                          .persistent = warps});
}

static void choose(const KernelInfo &k, const Rules &rules) {
  int64_t whole =
      std::gcd(k.vector, k.columns.getConstant().value_or(k.vector));
  if (whole > 1) {
    addSizes(k, rules.with(vectors::aligned.of(whole)));
    addSizes(k, rules.with(vectors::shifted.of(whole)));
  }

  // Short rows of single elements take few registers, and need more threads.
  auto scalar = [&](int64_t unroll, int64_t blocks) {
    int64_t occupancy = k.valueBytes > wordBytes ? blocks / 2 : blocks,
            size = k.tuning.streamingBlock;
    return Schedule{.scope = Warp,
                    .unroll = unroll,
                    .maxThreads = size,
                    .occupancy = occupancy,
                    .persistent = occupancy * size / warpSize};
  };
  rules.add("short-rows", scalar(2, 6));
  if (!hasEvenRows(getMainAccess(k.run), k.run))
    return addSizes(k, rules);
  // A peeled row has more threads than one this short has use for.
  rules.add("too-short-to-peel",
            k.columns < tuning::minPeeledThreads * k.vector, scalar(4, 4));

  if (k.hasMatches)
    addSizes(k, rules.with(vectors::matched.of(k.vector)));
  Rules peeled = rules.with(vectors::peeled.of(k.vector));
  addSizes(k, peeled);
  peeled.coverAnyLayout();
}

static bool applies(const KernelInfo &k) {
  return has<ColumnSumOp>(k.run) && k.sweeps > 1 && k.isColumnar.isFalse();
}

Strategy columnSums() {
  using namespace vectors;
  return {.name = "column-sums",
          .applies = applies,
          .space = {.scopes = {Warp, Block, Cluster},
                    .vectors = {aligned, shifted, matched, peeled},
                    .warpsPerSM = {16, 32}},
          .choose = choose};
}

} // namespace mlir::opk::kernel
