//===- ColumnScan.cpp - Scans along an outer axis -------------------------===//

#include "Shared.h"

#include <numeric>

namespace mlir::opk::kernel {

using enum Scope;

/// Several threads share each row: those of a block, if that fills the GPU.
static void addSharedRows(const KernelInfo &k, const Rules &rules,
                          int64_t width, int64_t unroll) {
  // Where strides are not known, a second state leaves no room for addresses.
  int64_t occupancy =
      k.loads == 1 && k.scanBytes > k.valueBytes && !k.rows.getConstant() ? 2
                                                                          : 3;
  auto shared = [&](Scope scope, int64_t lanes, int64_t each) {
    return Schedule{.scope = scope,
                    .looped = true,
                    .unroll = each,
                    .rows = lanes,
                    .maxThreads = k.tuning.streamingBlock,
                    .occupancy = occupancy};
  };
  constexpr int64_t fewLanes = 8;
  Rules block = rules.with(vectors::aligned.of(width));
  Expr fillsGPU = k.rows / (warpSize * width) >= k.sms * 2;
  block.add("wide-block",
            (k.adjacentRows >= warpSize * width) &
                ((k.columns <= 16 * unroll) | (fillsGPU & (k.loads == 1))),
            shared(Block, warpSize, unroll));
  block.add("tall-block",
            (k.columns <= 4 * warpSize * unroll) |
                k.hasRowsPerSM(fewLanes * width),
            shared(Block, fewLanes, unroll));

  // A few lanes of narrow vectors take fewer shuffles than one of a wide one,
  // and vectors over lanes of unknown number would take too many.
  while (width > 2 && (k.adjacentRows < 4 * width).isTrue())
    width /= 2;
  bool fixesLanes = width > 1 && !k.adjacentRows.getConstant();
  bool isHeavy = k.loads > 1 && width * k.elementBytes == maxAccessBytes;
  rules.with(vectors::aligned.of(width))
      .add("look-back",
           fixesLanes ? k.adjacentRows >= warpSize / 2 * width : k.always(),
           shared(Grid, fixesLanes ? warpSize : 0, isHeavy ? 2 : unroll));
}

/// A ring gives a thread so many loads in flight that fewer rows than the GPU
/// has threads keep memory busy, and none need be shared or read twice.
static void addPipelinedRows(const KernelInfo &k, const Rules &rules,
                             int64_t widest) {
  const Tuning &t = k.tuning;
  if (!k.target.hasAsyncCopy() || k.narrowestBytes == 1)
    return;
  auto add = [&](StringRef name, int64_t width, int64_t rowsPerSM,
                 int64_t unroll, int64_t stages) {
    if (width * k.narrowestBytes < wordBytes || width > widest)
      return;
    rules.with(vectors::aligned.of(width))
        .via(Route::Pipelined, 0, stages)
        .add(name,
             eq(k.adjacentRows % width, 0) & (k.adjacentRows >= warpSize) &
                 (k.columns >= warpSize) & k.hasRowsPerSM(rowsPerSM),
             {.scope = Thread,
              .looped = true,
              .unroll = unroll,
              .rows = warpSize});
  };
  int64_t wide = std::min<int64_t>(widest, 4),
          narrow = std::max<int64_t>(wordBytes / k.narrowestBytes, 1);
  if (wide > narrow)
    add("wide-ring", wide, t.streamingBlock * wide, 8, 2);
  if (k.loads == 1 && narrow == 1 && k.adjacentRows.getConstant())
    add("pair-ring", 2, t.smallBlock, 4, 6);
  add("ring", narrow, t.smallBlock + (narrow - 1) * t.smallBlock / 2, 8,
      k.loads > 1 ? 2 : 4);
}

static void choose(const KernelInfo &k, const Rules &all) {
  // A thread has rows this short to itself, however few they are.
  constexpr int64_t shortRow = 8;
  const Tuning &t = k.tuning;
  Rules rules = all.where(k.isColumnar);
  int64_t widest = std::min(k.vector, t.vectorValueBytes / k.scanBytes);
  // A thread keeps the state of each element that it has loaded.
  int64_t unroll = k.loads > 1 || k.scanBytes > k.valueBytes ? 4 : 8;
  auto alone = [](int64_t each, int64_t block) {
    return Schedule{
        .scope = Thread, .looped = true, .unroll = each, .maxThreads = block};
  };

  if (int64_t whole =
          std::gcd(widest, k.adjacentRows.getConstant().value_or(widest));
      whole < widest)
    rules.with(vectors::aligned.of(whole))
        .add("narrow", k.columns <= shortRow, alone(unroll, t.largeBlock));
  addPipelinedRows(k, rules, widest);
  for (int64_t width : {widest, int64_t(1)}) {
    Rules dense = rules.with(vectors::aligned.of(width))
                      .where(eq(k.adjacentRows % width, 0));
    // Most of a longer iteration would go on elements that do not exist.
    if (width > 1 && !k.columns.getConstant())
      dense.add("tiny-rows", k.columns <= 4, alone(2, t.smallBlock));
    Expr fillsGPU =
        k.hasRowsPerSM(t.largeBlock * width) & (k.adjacentRows >= warpSize);
    dense.add("thread", (k.columns <= shortRow) | fillsGPU,
              alone(unroll, t.smallBlock));
    if (width > 1)
      addRowPairs(k, rules);
    addSharedRows(k, dense, std::min<int64_t>(width, 4), unroll);
  }
}

Strategy columnScan() {
  return {.name = "column-scan",
          .applies = isScan,
          .space = {.orientation = Orientation::Column,
                    .scopes = {Thread, Block, Grid},
                    .vectors = {vectors::aligned},
                    .routes = {Route::Direct, Route::Pipelined}},
          .choose = choose};
}

} // namespace mlir::opk::kernel
