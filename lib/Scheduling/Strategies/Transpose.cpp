//===- Transpose.cpp - Kernels that read and write in different orders ----===//

#include "Scheduling/Strategy.h"

#include "opk/Analysis/Cost.h"

namespace mlir::opk::kernel {

using enum Scope;

/// A tile of short rows would leave its block too little to move. With a few
/// threads to a row, a block has rows enough to use all the sectors it reads.
static void addShortRows(const KernelInfo &k, const Rules &rules, Expr isTall) {
  int64_t block = k.tuning.streamingBlock;
  auto byVectors = [&](int64_t threads) {
    return Schedule{.scope = Grid,
                    .unroll = 2,
                    .threads = threads,
                    .rows = block / threads};
  };
  auto byElements = [&](int64_t threads) {
    return Schedule{.scope = Warp,
                    .looped = true,
                    .unroll = 4,
                    .threads = threads,
                    .rows = block / threads};
  };
  Rules aligned = rules.with(vectors::aligned.of(k.vector));
  aligned.add("two-vectors", k.columns <= 2 * k.vector, byVectors(2));
  aligned.add("eight-vectors", k.columns <= 8 * k.vector, byVectors(4));
  rules.add("tiny-rows", k.columns < shortTransposedRow,
            {.scope = Warp, .unroll = 4, .maxThreads = k.tuning.largeBlock});
  rules.add("one-line",
            k.columns <= std::min(lineBytes / k.elementBytes, warpSize),
            byElements(8));
  rules.add("two-lines",
            !isTall & (k.columns * k.elementBytes <= 2 * lineBytes),
            byElements(16));
}

/// A tile has a warp's worth of rows, or a cache line's. Fewer adjacent rows
/// than fill a sector share their sectors through the cache instead.
static void choose(const KernelInfo &k, const Rules &rules) {
  const Tuning &t = k.tuning;
  Expr isTall = k.adjacentRows * k.elementBytes >= sectorBytes;
  addShortRows(k, rules, isTall);

  int64_t height = k.elementBytes == 1 ? lineBytes : warpSize;
  auto tile = [&](int64_t block) {
    return Schedule{
        .scope = Grid, .unroll = 2, .threads = block / height, .rows = height};
  };
  Rules tiled = rules.via(Route::Transposed).where(isTall);
  tiled.with(vectors::aligned.of(k.vector)).add("tile", tile(t.streamingBlock));
  tiled.with(vectors::peeled.of(k.vector))
      .add("peeled-tile",
           tile(k.elementBytes == 2 ? t.streamingBlock : t.largeBlock));

  // A thread's vector of the result comes from one sector of interleaved rows.
  if (std::optional<int64_t> adjacent = k.adjacentRows.getConstant();
      adjacent > 1 && *adjacent * k.narrowestBytes * k.vector <= sectorBytes)
    rules.with(vectors::aligned.of(k.vector))
        .add("interleaved",
             {.scope = Grid,
              .unroll = 2,
              .threads = warpSize,
              .rows = *adjacent < 4 ? 2 * *adjacent : *adjacent});

  int64_t warps = t.streamingBlock / warpSize;
  warps = std::min<int64_t>(
      llvm::PowerOf2Ceil(k.rows.getConstant().value_or(warps)), warps);
  rules.add("through-cache", {.scope = Grid,
                              .looped = true,
                              .unroll = 8,
                              .threads = warpSize,
                              .rows = warps});
}

Strategy transpose() {
  return {
      .name = "transpose",
      .applies = [](const KernelInfo &k) { return !k.isFlat && k.isTranspose; },
      .space = {.scopes = {Warp, Grid},
                .vectors = {vectors::aligned, vectors::peeled},
                .routes = {Route::Direct, Route::Transposed}},
      .choose = choose};
}

} // namespace mlir::opk::kernel
