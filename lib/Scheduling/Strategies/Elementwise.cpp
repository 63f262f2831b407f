//===- Elementwise.cpp - Kernels whose output is one flat row -------------===//
//
// With one row, any length of the tensor's own rows gets 16-byte stores.
//
//===----------------------------------------------------------------------===//

#include "Scheduling/Strategy.h"

namespace mlir::opk::kernel {

using enum Scope;

/// A narrower vector is better than one that crosses from segment to segment.
static void addNarrowVectors(const KernelInfo &k, const Rules &rules) {
  // Few vectors cross the ends of segments this long.
  constexpr int64_t longSegment = 1024;
  const Tuning &t = k.tuning;
  auto divides = [](int64_t width, Expr bits) {
    return eq(bits & (width - 1), 0);
  };
  Expr areLong = k.always();
  for (auto [length, isOneOfSeveral] : k.segments)
    areLong = areLong & (!isOneOfSeveral | (length >= longSegment));
  // Whole vectors suit a kernel that is mostly stores, if they cost little.
  // Known segments that are shorter than one fold away, and so does most of a
  // window.
  Expr isCostly = (2 * k.readElements >= k.columns) |
                  ((!k.hasTinySegments | k.hasDynamicSegments) & !k.hasWindows);
  Expr breaksStores = !divides(k.vector, k.storeBits);
  Expr isBroken =
      breaksStores | (!divides(k.vector, k.segmentBits) & isCostly & !areLong);

  for (int64_t width = k.vector / 2; width > 1; width /= 2) {
    Rules narrow = rules.with(vectors::aligned.of(width))
                       .where(isBroken & divides(width, k.segmentBits));
    if (!k.hasDynamicSegments && width * k.narrowestBytes >= wordBytes)
      narrow.add("narrow",
                 {.scope = Grid,
                  .unroll = std::min<int64_t>(2 * k.vector / width, 8),
                  .threads = t.streamingBlock});
    // Dynamic divisions take registers, so a thread has few vectors.
    if (k.hasDynamicSegments && width * k.elementBytes >= wordBytes &&
        width <= 4)
      narrow.add("narrow-dynamic",
                 {.scope = Grid,
                  .unroll = k.loads > 1 ? k.vector / width : 4,
                  .threads = t.smallBlock});
  }
  // Each lane of such a vector would have its own test and its own load.
  if (k.hasWindows && k.elementBytes > 1)
    rules.add("scalar-windows",
              isBroken & (2 * k.readElements >= k.columns) &
                  (k.columns > t.oneWaveVectors * 2),
              {.scope = Grid, .unroll = 8, .threads = t.smallBlock});
  rules.add("scalar",
            k.hasDynamicSegments && k.elementBytes >= wordBytes ? isBroken
                                                                : breaksStores,
            {.scope = Grid,
             .unroll = k.elementBytes > 1 ? 4 : 8,
             .threads = t.streamingBlock});
}

static void choose(const KernelInfo &k, const Rules &rules) {
  const Tuning &t = k.tuning;
  // Adjacent threads then write adjacent elements, which share sectors.
  if (k.scatters)
    return rules.add("strided-store",
                     {.scope = Grid, .unroll = 4, .threads = t.streamingBlock});

  // Or read nearly adjacent ones, where a vector's would spread over many
  // lines.
  if (k.stridedLoads > 2)
    return rules.add("strided-loads",
                     {.scope = Grid, .unroll = 4, .threads = t.smallBlock});

  auto unrolled = [&](int64_t unroll) {
    return Schedule{.scope = Grid, .unroll = unroll, .threads = t.smallBlock};
  };
  Rules aligned = rules.with(vectors::aligned.of(k.vector)),
        straddled = rules.with(vectors::straddled.of(k.vector)),
        gathered = rules.with(vectors::gathered.of(k.vector));
  // Only peeling lets such a store have whole vectors.
  if (k.knownStoreStart % k.vector != 0)
    return gathered.add("unaligned-store", unrolled(2));
  if (k.hasDynamicSegments && k.vector > 2)
    rules.with(vectors::periodic.of(k.vector))
        .add("periodic", k.hasTinySegments, unrolled(k.loads > 2 ? 1 : 2));
  addNarrowVectors(k, rules);

  // What fits on the GPU at once is quickest with the most threads. And memory
  // is quickest when the blocks that run together span little of it.
  Expr readsMost = 2 * k.readElements >= 3 * k.columns;
  aligned.add("one-vector",
              (k.columns <= t.oneWaveVectors * k.vector) | readsMost |
                  (k.hasTinySegments & (k.loads > 2)),
              unrolled(1));
  // A thread that only looks a value up has little to cover the wait with.
  bool looksUp = k.loads == 1 && !k.hasWindows &&
                 (k.hasDynamicSegments || k.elementBytes >= wordBytes);
  aligned.add("look-up", (2 * k.readElements < k.columns) & looksUp,
              unrolled(4));
  aligned.add("aligned", unrolled(2));

  // Following dynamic segments pays only by the loads that it saves.
  straddled = straddled.where(k.hasDynamicSegments || k.hasDynamicLayout
                                  ? k.always() & (k.loads > 0)
                                  : ne(k.columns % k.vector, 0));
  straddled.add("straddled-one-vector", readsMost & (k.loads > 1), unrolled(1));
  straddled.add("straddled",
                unrolled(looksUp && k.elementBytes < wordBytes ? 4 : 2));
  gathered.add("gathered", unrolled(2));
  aligned.add(
      "huge", k.columns > maxNarrowIndex,
      {.scope = Grid, .unroll = 2, .threads = t.smallBlock, .index = 64});
}

/// Only trillions of elements make more tiles than a grid has blocks.
static void adjustFallback(const KernelInfo &k, Schedule &s) {
  int64_t threads = k.tuning.streamingBlock;
  if (!(k.columns > maxGridX * threads * s.unroll).isTrue())
    s = {.scope = Grid, .unroll = s.unroll, .threads = threads, .index = 64};
}

Strategy elementwise() {
  using namespace vectors;
  return {.name = "elementwise",
          .applies = [](const KernelInfo &k) { return k.isFlat; },
          .space = {.scopes = {Grid},
                    .vectors = {aligned, periodic, straddled, gathered}},
          .choose = choose,
          .adjustFallback = adjustFallback};
}

} // namespace mlir::opk::kernel
