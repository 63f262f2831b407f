//===- ColumnReduction.cpp - Reductions over outer axes -------------------===//
//
// A *row* is still what one reduction goes over, but here it lies down a column
// of the tensor. So vectors and adjacent threads run across the rows.
//
//===----------------------------------------------------------------------===//

#include "Shared.h"

#include <numeric>

namespace mlir::opk::kernel {

using enum Scope;

/// Tall, narrow blocks spare short rows a second stage.
static void addTallBlocks(const KernelInfo &k, const Rules &rules,
                          int64_t unroll) {
  const Tuning &t = k.tuning;
  int64_t width = rules.getVectors().width, bytes = width * k.elementBytes;
  if (!k.fitsStates(width))
    return;
  if (width == 2 && k.elementBytes <= 2)
    unroll *= 2;
  auto addBlock = [&](StringRef name, int64_t lanes, Expr when) {
    int64_t threads = t.largeBlock / lanes;
    if (std::optional<int64_t> needed =
            powerOfTwoCeil(ceilDiv(k.columns, unroll)).getConstant())
      threads = std::clamp(*needed, t.smallBlock / lanes, threads);
    rules.add(name,
              when & (k.adjacentRows >= lanes * width) &
                  k.hasRowsPerSM(lanes * width) &
                  (k.columns <= 4 * threads * unroll),
              {.scope = Block,
               .looped = true,
               .unroll = unroll,
               .threads = threads,
               .rows = lanes,
               .occupancy = 2});
  };
  int64_t line = std::min(lineBytes / bytes, warpSize), half = line / 2;
  addBlock("line-wide-block", line, k.always());

  // The rest are rare, and not worth a kernel in every dynamic module.
  if (!k.rows.getConstant() || half * bytes < 2 * sectorBytes)
    return;
  // Short reads cost a large tensor more than a second stage does.
  addBlock("half-line-block", half,
           k.rows * k.columns * k.elementBytes <= t.cachedTensorBytes);
  // The largest blocks keep memory busy from most of the SMs.
  int64_t threads = maxBlockThreads / half, rows = half * width;
  rules.add("one-block-per-sm",
            (k.adjacentRows >= rows) & (4 * k.rows >= k.sms * (3 * rows)) &
                (k.rows <= k.sms * rows) & (k.columns <= 2 * threads * unroll),
            {.scope = Block,
             .looped = true,
             .unroll = unroll,
             .threads = threads,
             .rows = half,
             .occupancy = 1});
}

/// Rows that are looped over: by one block each, unless that leaves the GPU
/// idle. A block has `lanes` threads across them, if that is given.
static void addLongRows(const KernelInfo &k, const Rules &rules,
                        int64_t lanes = 0) {
  int64_t width = rules.getVectors().width, unroll = getLoopedUnroll(k, width);
  bool isCrowded =
      width >= 4 && unroll > 4 && (k.loads > 1 || !k.fitsStates(width));
  if (isCrowded || (width > 1 && k.loads > (k.hasDynamicLayout ? 1 : 3)))
    unroll /= 2;
  if (width == 1 && k.loads == 1)
    unroll *= 2;
  auto looped = [&](Scope scope) {
    return Schedule{.scope = scope,
                    .looped = true,
                    .unroll = unroll,
                    .rows = lanes,
                    .maxThreads = k.tuning.streamingBlock,
                    .occupancy = k.tuning.blocksPerSM};
  };
  Rules split =
      rules.where(complete(k, rules.extend(looped(Grid))).geometry.blocks > 1);
  addTallBlocks(k, split, unroll);
  split.add("split", looped(Grid));
  rules.add("looped", looped(Block));
}

/// A block keeps a few sectors' width of rows in registers, to read them once.
static void addResidentRows(const KernelInfo &k, const Rules &rules) {
  constexpr int64_t fewestLanes = 4;
  const Tuning &t = k.tuning;
  int64_t width = std::min<int64_t>(rules.getVectors().width, 4);
  int64_t unroll =
      std::clamp<int64_t>(2 * t.residentBytes / (width * k.residentBytes), 1,
                          k.elementBytes < wordBytes ? 16 : 8);
  int64_t block = unroll > 8 ? t.streamingBlock : t.largeBlock;
  Expr threads = clamp(ceilDiv(k.columns, unroll), 1, block / fewestLanes);
  Expr lanes =
      clamp(ceilDiv(k.adjacentRows, width), 1,
            max(powerOfTwoCeil(t.smallBlock / threads + 1) / 2, fewestLanes));
  unroll = std::clamp<int64_t>(
      ceilDiv(k.columns, threads).getConstant().value_or(unroll), 1, unroll);
  rules.with(vectors::aligned.of(width))
      .add("resident", {.scope = Block, .unroll = unroll, .maxThreads = block},
           {threads, lanes, k.index(1)});
}

/// Threads need not share a short row, nor any if there are enough rows.
static void addUnsharedRows(const KernelInfo &k, const Rules &rules,
                            bool canKeep) {
  constexpr int64_t shortRow = 8;
  const Tuning &t = k.tuning;
  int64_t width = rules.getVectors().width;
  // A loop would spend most of an iteration on elements that do not exist.
  if (!k.columns.getConstant()) {
    if (width > 1 && k.sweeps == 1)
      rules.add("two-elements",
                {.scope = Thread, .unroll = 2, .maxThreads = t.largeBlock});
    rules.add("four-elements",
              {.scope = Thread, .unroll = 4, .maxThreads = t.largeBlock});
  }
  int64_t unroll = k.loads > 1 && width > 1 ? 4 : 8,
          longest = canKeep ? 2 * shortRow : maxIterations * unroll;
  Expr fillsGPU = k.hasRowsPerSM(maxWarpsPerSM * warpSize * width) &
                  (k.adjacentRows >= warpSize);
  // A block of narrow vectors must be large to move enough.
  int64_t block =
      width * k.elementBytes < maxAccessBytes ? t.largeBlock : t.smallBlock;
  rules.add(
      "thread", (k.columns <= shortRow) | (fillsGPU & (k.columns <= longest)),
      {.scope = Thread, .looped = true, .unroll = unroll, .maxThreads = block});
}

static void choose(const KernelInfo &k, const Rules &all) {
  const Tuning &t = k.tuning;
  Rules rules = all.where(k.isColumnar);
  // What fits on the GPU at once is quickest with the most threads.
  rules.add("one-wave", k.rows <= k.sms * t.streamingBlock,
            {.scope = Thread, .unroll = 8, .rows = t.smallBlock});
  // A reduced inner axis that is shorter than a sector counts as an outer one,
  // since adjacent threads on adjacent rows then share their sectors.
  addLongRows(k, all.where(k.hasShortSegments & (k.rows >= warpSize)),
              2 * warpSize);

  // Each lane of a vector has states of its own.
  int64_t widest = k.vector;
  while (widest > 1 && !k.fitsStates(widest))
    widest /= 2;
  widest = std::gcd(widest, k.adjacentRows.getConstant().value_or(widest));

  for (int64_t width : {widest, int64_t(1)}) {
    Rules dense = rules.with(vectors::aligned.of(width))
                      .where(eq(k.adjacentRows % width, 0));
    bool canKeep = k.sweeps > 1 && width > 1;
    addUnsharedRows(k, dense, canKeep);
    if (width == widest && k.sweeps == 1)
      addRowPairs(k, rules.where(k.columns <= 2 * warpSize));
    if (canKeep)
      addResidentRows(k, dense);
    // A large tensor gains more from wider loads than it loses to their states.
    if (width == widest && 2 * width <= k.vector &&
        4 * width * k.stateBytes <= 3 * t.vectorValueBytes &&
        k.adjacentRows.getConstant())
      addLongRows(k, rules.with(vectors::aligned.of(2 * width))
                         .where(eq(k.adjacentRows % (2 * width), 0) &
                                (k.rows * k.columns * k.elementBytes >
                                 t.cachedTensorBytes)));
    addLongRows(k, dense);
  }
  Schedule endless{.scope = Thread,
                   .looped = true,
                   .unroll = 8,
                   .persistent = maxWarpsPerSM,
                   .index = 64};
  rules.add("endless-rows",
            (k.rows > maxNarrowIndex) &
                (k.columns <= maxIterations * endless.unroll),
            endless);
}

Strategy columnReduction() {
  return {.name = "column-reduction",
          .applies = isReduction,
          .space = {.orientation = Orientation::Column,
                    .scopes = {Thread, Block, Grid},
                    .vectors = {vectors::aligned},
                    .routes = {Route::Direct, Route::Pipelined}},
          .choose = choose};
}

} // namespace mlir::opk::kernel
