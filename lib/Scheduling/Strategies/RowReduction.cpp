//===- RowReduction.cpp - Reductions along the innermost axis -------------===//

#include "Shared.h"

namespace mlir::opk::kernel {

using enum Scope;

namespace {
/// The rules for rows that a warp, a block or a cluster keeps in registers,
/// from the shortest rows to the longest.
class ResidentRows {
public:
  ResidentRows(const KernelInfo &k, const Rules &group)
      : k(k), t(k.tuning), rules(group), v(group.getVectors()),
        most(k.getResidentVectors(v.width)),
        usual(k.sweeps > 1  ? std::min<int64_t>(most, 4)
              : k.loads > 1 ? 2
                            : 4),
        isAligned(v.aligned == Aligned::All),
        shifts(!isAligned && k.sweeps > 1 && k.loads > k.streamedLoads),
        isLadder(!k.columns.getConstant() && !k.hasDynamicSegments &&
                 usual == 4 && !shifts && v.aligned != Aligned::Stores) {}

  void addShort();
  void addAll();

private:
  void addOneSweep();
  void addSeveralSweeps();

  const KernelInfo &k;
  const Tuning &t;
  Rules rules;
  Vectors v;
  /// The vectors that a thread has room for, and those that it had best take.
  int64_t most, usual;
  bool isAligned;
  /// What all rows share is unaligned in most, and takes registers to shift.
  bool shifts;
  /// Rows of unknown length get the steps between powers of two as well.
  bool isLadder;
};
} // namespace

void ResidentRows::addShort() {
  // Two vectors each halve a short row's shuffles, and still fill sectors.
  if (k.sweeps > 1 && isAligned && k.columns.getConstant() &&
      (k.streamedLoads == 1 || v.width > 4))
    rules.with(v.of(k.streamedLoads == 1 ? v.width : v.width / 2))
        .add("few-shuffles",
             (k.columns >= 4 * v.width) & (k.columns <= 8 * v.width),
             {.scope = Warp, .unroll = 2});
  // With one input, a row's loads are a small part of its time.
  if (k.sweeps > 1 && k.streamedLoads == 1)
    rules = rules.via(Route::Prefetched, t.inFlightBytes);

  auto inWarp = [&](int64_t unroll) {
    return Schedule{
        .scope = Warp, .unroll = unroll, .maxThreads = t.largeBlock};
  };
  if (k.sweeps > 1 && isAligned)
    rules.add("one-vector", k.columns <= 8 * v.width, inWarp(1));
  if (isLadder) {
    Schedule three = rules.extend(inWarp(3));
    Expr count = ceilDiv(getTiledColumns(k.b, k.run, three), v.width);
    rules.add("three-vectors",
              (count > getFewestForThree(three)) &
                  (4 * count <= 3 * powerOfTwoCeil(count)),
              three);
  }
  rules.add("short-warp", inWarp(std::min<int64_t>(usual, 2)));
}

/// Looping loses nothing here. A warp needs no barrier, if there are rows
/// enough, and one block no second stage, if there are few.
void ResidentRows::addOneSweep() {
  Expr fillsGPU = k.hasRowsPerSM(maxWarpsPerSM), isFew = k.rows * 2 <= k.sms;
  bool isNarrow = k.valueBytes <= wordBytes;
  if (isLadder)
    rules.add("six-vectors", fillsGPU,
              {.scope = Warp, .unroll = 6, .maxThreads = t.smallBlock});
  Expr iterations = select(fillsGPU, k.index(4), 1);
  rules.add("looped-warp",
            k.columns <= iterations * (warpSize * usual * v.width),
            {.scope = Warp,
             .looped = true,
             .unroll = usual,
             .maxThreads = t.smallBlock});
  // Left to itself, ptxas gives such a block all the registers that it may.
  if (isLadder && isNarrow)
    rules.add("bounded-block", {.scope = Block,
                                .unroll = usual,
                                .maxThreads = t.largeBlock,
                                .occupancy = 3});
  rules.add("block",
            isFew | ((k.columns <= t.largeBlock * usual * v.width) &
                     !(isLadder && isNarrow)),
            {.scope = Block, .unroll = usual, .maxThreads = maxBlockThreads});
  if (k.columns.getConstant() && isNarrow)
    rules.add(
        "few-long-rows", isFew,
        {.scope = Block, .unroll = 2 * usual, .maxThreads = maxBlockThreads});
}

void ResidentRows::addSeveralSweeps() {
  rules.add("block", {.scope = Block,
                      .unroll = usual,
                      .maxThreads = t.largeBlock,
                      .occupancy = shifts && k.valueBytes <= wordBytes &&
                                           k.streamedLoads <= 2
                                       ? 2
                                       : 0});
  // One block beats a cluster, unless it leaves its threads too few registers.
  bool needsRegisters = (most > 4 && !shifts) || k.streamedLoads > 1;
  rules.add("full-block", {.scope = Block,
                           .unroll = most,
                           .maxThreads = needsRegisters && k.target.hasClusters
                                             ? t.largeBlock
                                             : maxBlockThreads});
  // Each thread of a cluster needs several vectors to pay for its all-reduces.
  if (k.target.hasClusters)
    rules.add("cluster",
              {.scope = Cluster,
               .unroll = most < 4 ? 2 * most : most,
               .maxThreads = most < 4 ? t.largeBlock : maxBlockThreads});
}

void ResidentRows::addAll() {
  addShort();
  if (!shifts) {
    rules.add("warp",
              {.scope = Warp, .unroll = usual, .maxThreads = t.smallBlock});
  } else {
    // A second warp would be half idle.
    if (usual > 1)
      rules.add("whole-warp", {.scope = Warp,
                               .unroll = 3,
                               .threads = warpSize,
                               .maxThreads = t.smallBlock});
    rules.add("small-block", {.scope = Block,
                              .unroll = std::min<int64_t>(usual, 2),
                              .maxThreads = t.smallBlock});
  }
  if (k.sweeps > 1)
    addSeveralSweeps();
  else
    addOneSweep();
}

/// Rows that are looped over: by one block each, unless that leaves the GPU
/// idle.
static void addLongRows(const KernelInfo &k, const Rules &rules) {
  int64_t width = rules.getVectors().width, unroll = getLoopedUnroll(k, width);
  if (k.loads > 1)
    unroll /= 2;
  if (width == 1 && k.elementBytes < wordBytes && k.sweeps == 1)
    unroll *= 2;
  auto looped = [&](Scope scope) {
    return Schedule{.scope = scope,
                    .looped = true,
                    .unroll = unroll,
                    .maxThreads = k.tuning.streamingBlock,
                    .occupancy = k.tuning.blocksPerSM};
  };
  rules.add("split",
            complete(k, rules.extend(looped(Grid))).geometry.blocks > 1,
            looped(Grid));
  // A few waves of smaller blocks would end at very different times.
  constexpr int64_t fewWaves = 4;
  if (k.sweeps == 1 && k.rows.getConstant())
    rules.add("looped-wide",
              k.hasPlentyOfRows() &
                  (k.rows < k.sms * (fewWaves * k.tuning.blocksPerSM)) &
                  (k.columns >= 2 * maxBlockThreads * unroll * width),
              {.scope = Block,
               .looped = true,
               .unroll = unroll,
               .threads = maxBlockThreads,
               .occupancy = 1});
  rules.add("looped", looped(Block));
}

/// Short rows that hold no whole vectors of the widest kind.
static void addNarrowVectors(const KernelInfo &k, const Rules &rules) {
  auto inWarp = [&](int64_t unroll) {
    return Schedule{
        .scope = Warp, .unroll = unroll, .maxThreads = k.tuning.largeBlock};
  };
  if (int64_t half = k.vector / 2; half > 1) {
    Rules halves = rules.with(vectors::aligned.of(half))
                       .where(eq(k.adjacentColumns % half, 0));
    // Several tensors keep memory busy with less of each, and more threads fit.
    if (k.streams > 2 && (k.sweeps == 1 || !k.columns.getConstant()))
      halves.add("two-half-vectors", inWarp(2));
    halves.add("half-vectors", inWarp(4));
    if (half > 2 && k.adjacentColumns.getConstant())
      rules.with(vectors::aligned.of(2))
          .add("pairs",
               eq(k.adjacentColumns % 2, 0) &
                   (k.adjacentColumns < 4 * warpSize),
               inWarp(4));
  }
  rules.add("scalar", inWarp(4));
}

/// Rows that are not one contiguous segment.
static void addStridedRows(const KernelInfo &k, const Rules &rules,
                           Expr isDense) {
  constexpr int64_t longestForWarp = 2048;
  rules.add("strided-warp", k.columns <= longestForWarp,
            {.scope = Warp, .looped = true, .unroll = 8});
  // Most vectors of a long segment are whole, wherever it ends. That saves a
  // dynamic offset's divisions, but takes the registers of a second tensor.
  if (k.vector > 1 && k.sweeps == 1 && k.streams == 1 && k.loads == 1 &&
      k.hasDynamicSegments)
    addLongRows(k, rules.with(vectors::gathered.of(k.vector))
                       .where(!isDense &
                              (k.adjacentColumns >= 2 * warpSize * k.vector)));
  addLongRows(k, rules);
}

static void choose(const KernelInfo &k, const Rules &all) {
  Rules rules = all.where(!k.isColumnar);
  // Vectors are for a main access that they can follow.
  Rules whole = rules.where(eq(k.adjacentColumns % k.vector, 0));
  Rules aligned = whole.with(vectors::aligned.of(k.vector));
  ResidentRows(k, aligned).addAll();
  addLongRows(k, aligned);

  // A short row would be mostly ends, if it were peeled.
  if (k.sweeps > 1 && k.streamedLoads == 1 && k.vector > 1)
    ResidentRows(k, whole.with(vectors::shifted.of(k.vector))).addShort();
  addNarrowVectors(k, rules);

  Expr isDense = eq(k.adjacentColumns, k.columns);
  Rules peeled = rules.where(isDense).with(vectors::peeled.of(k.vector));
  if (k.hasMatches && k.vector > 1 && k.sweeps > 1 && !k.hasDynamicSegments)
    ResidentRows(k, peeled.with(vectors::matched.of(k.vector))
                        .where(ne(k.columns % k.vector, 0)))
        .addAll();
  ResidentRows(k, peeled).addAll();
  addLongRows(k, peeled);
  if (k.hasDynamicLayout || !isDense.isTrue())
    addStridedRows(k, rules, isDense);

  rules.add("endless-rows",
            (k.rows > maxNarrowIndex) & (k.columns <= maxIterations * warpSize),
            getEndlessRows(k.tuning));
}

Strategy rowReduction() {
  using namespace vectors;
  return {
      .name = "row-reduction",
      .applies = isReduction,
      .space = {.scopes = {Warp, Block, Cluster, Grid},
                .vectors = {aligned, shifted, matched, peeled, gathered},
                .routes = {Route::Direct, Route::Prefetched, Route::Pipelined}},
      .choose = choose};
}

} // namespace mlir::opk::kernel
