//===- ColumnSums.cpp - Row reductions that also sum down the columns -----===//
//
// Persistent blocks loop over rows, and each thread keeps the sums of its own
// columns in registers. That leaves room for too few threads to keep memory
// busy, so their loads start ahead. A second launch merges the blocks' sums.
//
//===----------------------------------------------------------------------===//

#include "Scheduling/Strategy.h"

#include "opk/Analysis/AccessPattern.h"

#include <numeric>

namespace mlir::opk::kernel {

using enum Scope;

static int64_t countSums(const KernelInfo &k) {
  return int64_t(llvm::range_size(k.run.getOps<ColumnSumOp>()));
}

/// Offers `s` with pipelined loads, in as many stages as bring an SM's rings
/// nearest to `ringBytes`. Only rows of aligned vectors take a ring: peeled
/// ones were timed as faster without.
static void addPipelined(const KernelInfo &k, const Rules &rules,
                         StringRef name, const Schedule &s) {
  const Vectors &v = rules.getVectors();
  int64_t stage = s.persistent * warpSize * s.unroll * v.width *
                  std::max<int64_t>(k.streamedBytes, 1);
  if (!k.target.hasLargeSharedMemory() || v != vectors::aligned.of(v.width) ||
      v.width == 1 || stage > 2 * k.tuning.ringBytes)
    return rules.add(name, s);
  int64_t stages =
      std::clamp<int64_t>((k.tuning.ringBytes + stage / 2) / stage, 1, 3);
  rules.via(Route::Pipelined, 0, stages).add(name, s);
}

/// An iteration is a chain of latencies, so the best schedule for a row of a
/// known length is the one that lets an SM work on the most rows at once.
static void addKnownLength(const KernelInfo &k, const Rules &rules,
                           int64_t length, int64_t mostVectors) {
  const Vectors &v = rules.getVectors();
  const Tuning &t = k.tuning;
  // An SM's registers, and what a thread needs besides its elements and sums:
  // more in warp scope, where each row has a predicate and addresses.
  constexpr int64_t registers = 1 << 16, blockRegisters = 48,
                    warpRegisters = 64;
  int64_t each =
      v.width * (countSums(k) * k.valueBytes + k.residentBytes) / wordBytes;
  int64_t vectors = std::max<int64_t>(length / v.width, 1), mostRows = 0;
  Schedule best;
  for (int64_t unroll : llvm::seq_inclusive<int64_t>(1, mostVectors)) {
    int64_t needed = llvm::divideCeilSigned(vectors, unroll);
    bool isWarp = needed <= warpSize;
    int64_t fewest = v.peel == Peel::None ? std::min<int64_t>(vectors, 4)
                                          : tuning::minPeeledThreads;
    auto threads = int64_t(isWarp ? llvm::PowerOf2Ceil(std::max(needed, fewest))
                                  : llvm::alignTo(needed, warpSize));
    int64_t warps = registers / warpSize /
                    ((isWarp ? warpRegisters : blockRegisters) + unroll * each);
    if (threads <= t.smallBlock)
      warps = std::min(warps / 4 * 4, t.largeBlock / warpSize);
    if (threads <= t.largeBlock)
      warps = std::max(warps, threads / warpSize);
    if (int64_t rows = warps * warpSize / threads; rows > mostRows) {
      mostRows = rows;
      int64_t all = rows * threads;
      best = {.scope = isWarp ? Warp : Block,
              .unroll = unroll,
              .threads = threads,
              .maxThreads = isWarp ? (all == t.largeBlock ? all / 2 : all)
                                   : std::max(threads, t.largeBlock),
              .persistent = all / warpSize};
    }
  }
  if (mostRows > 0)
    addPipelined(k, rules, "most-rows", best);
}

/// Each column's sums take as many registers again as keeping its element does,
/// so half as many threads fit.
static void addSizes(const KernelInfo &k, const Rules &rules) {
  const Tuning &t = k.tuning;
  const Vectors &v = rules.getVectors();
  bool peels = v.peel != Peel::None;
  constexpr int64_t sumRegisters = 72;
  int64_t fitting =
      std::max<int64_t>(sumRegisters / (countSums(k) * v.width), 1);
  int64_t unroll = std::min<int64_t>({k.getResidentVectors(v.width), fitting,
                                      v.width < 4 ? 8
                                      : peels     ? 2
                                                  : 4}),
          warps = t.largeBlock / warpSize;

  // Fewer rows in a block leave it less to add up at its end.
  bool isWidest = v.width * k.elementBytes == maxAccessBytes;
  if (isWidest && !peels && (k.columns <= 8 * v.width).isTrue())
    rules.add("one-vector", {.scope = Warp,
                             .maxThreads = t.streamingBlock,
                             .occupancy = 3,
                             .persistent = 3 * t.streamingBlock / warpSize});
  if (std::optional<int64_t> length = k.columns.getConstant();
      length && *length > 8 * v.width && v.width >= 4 &&
      (v.aligned == Aligned::All || v.aligned == Aligned::Matching))
    addKnownLength(k, rules, *length,
                   std::min<int64_t>(fitting, v.width > 4 ? 3 : 4));
  addPipelined(k, rules, "warp",
               {.scope = Warp,
                .unroll = unroll,
                .maxThreads = t.streamingBlock,
                .occupancy = 2,
                .persistent = warps});
  addPipelined(k, rules, "block",
               {.scope = Block,
                .unroll = unroll,
                .maxThreads = t.largeBlock,
                .persistent = warps});
  if (k.target.hasClusters)
    rules.add("cluster", {.scope = Cluster,
                          .unroll = unroll,
                          .maxThreads = t.largeBlock,
                          .persistent = warps});
}

/// Many short rows that hold no vectors pass through shared memory, where a
/// thread can take many of a row's elements.
static void addBuffered(const KernelInfo &k, const Rules &rules) {
  const Tuning &t = k.tuning;
  if (k.period.isNull() || !k.target.hasAsyncCopy() || k.valueBytes > wordBytes)
    return;
  constexpr int64_t longest = 128, blocks = 4;
  // A thread takes fewer elements where dynamic sizes or more sums need its
  // registers.
  int64_t unroll = k.columns.getConstant() && countSums(k) <= 2 ? 17 : 9,
          bytes = t.ringBytes / (2 * blocks);
  Expr rowBytes = k.columns * k.elementBytes;
  rules.via(Route::Buffered, bytes, k.elementBytes < wordBytes ? 2 : 1)
      .add("buffered",
           eq(k.period, 1) & (k.columns > 0) & (k.columns < longest) &
               ne(rowBytes % (2 * wordBytes), 0) &
               (k.rows * rowBytes >= k.sms * (blocks * bytes)),
           {.scope = Warp,
            .unroll = unroll,
            .maxThreads = t.smallBlock,
            .occupancy = blocks,
            .persistent = blocks * t.smallBlock / warpSize});
}

static void choose(const KernelInfo &k, const Rules &rules) {
  addBuffered(k, rules);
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
  return {
      .name = "column-sums",
      .applies = applies,
      .space = {.scopes = {Warp, Block, Cluster},
                .vectors = {aligned, shifted, matched, peeled},
                .routes = {Route::Direct, Route::Pipelined, Route::Buffered},
                .warpsPerSM = {12, 16, 24, 32}},
      .choose = choose};
}

} // namespace mlir::opk::kernel
