//===- HeuristicsReductions.cpp - Schedules for reductions ----------------===//

#include "Heuristics.h"

#include <numeric>

using namespace mlir;
using namespace mlir::opk;
using namespace mlir::opk::kernel;

/// The bytes of a row that one thread holds in registers.
constexpr int64_t threadBytes = 128;
/// What each multiprocessor has in flight when memory is busy.
constexpr int64_t flightBytes = 20480;

/// Rows that a warp, a block or a cluster holds in registers.
void Heuristics::addHeldRows(Schedule s, Expr when) {
  int64_t most = std::max<int64_t>(threadBytes / (s.vector * heldBytes), 1);
  int64_t usual = sweeps > 1 ? std::min<int64_t>(most, 4) : loads > 1 ? 2 : 4;
  // What all rows share is unaligned in most, and takes registers to shift.
  if (s.peels() && sweeps > 1 && loads > streamedLoads)
    usual = std::min<int64_t>(usual, 2);
  s.scope = Scope::Warp;
  s.maxThreads = largeBlock;
  s.unroll = 1;
  // With one input, a row's loads are a small part of its time.
  if (sweeps > 1 && streamedLoads == 1)
    s.ahead = flightBytes;
  if (sweeps > 1 && !s.peels())
    add(s, when & (columns <= 8 * s.vector), /*takesAll=*/false);
  s.unroll = std::min<int64_t>(usual, 2);
  add(s, when);
  s.unroll = usual;
  s.maxThreads = smallBlock;
  add(s, when);

  if (sweeps < 2) {
    // Streaming loses nothing here. A warp needs no barrier, if there are rows
    // enough, and one block no second stage, if there are few.
    Schedule looping = s;
    looping.streamed = true;
    Expr turns = select(rows >= getMultiprocessors() * warpSize, index(4), 1);
    add(looping, when & (columns <= turns * (warpSize * usual * s.vector)));
    s.scope = Scope::Block;
    s.maxThreads = maxBlockThreads;
    Expr isFew = rows * 2 <= getMultiprocessors();
    return add(s, when & ((columns <= largeBlock * usual * s.vector) | isFew),
               /*takesAll=*/false);
  }
  s.scope = Scope::Block;
  s.maxThreads = largeBlock;
  add(s, when);

  // One block beats a cluster, unless it leaves its threads too few registers.
  s.unroll = most;
  s.maxThreads = (most > 4 || streamedLoads > 1) && architecture >= 90
                     ? largeBlock
                     : maxBlockThreads;
  add(s, when);
  // Each thread of a cluster needs several vectors to pay for its exchanges.
  s.scope = Scope::Cluster;
  s.maxThreads = maxBlockThreads;
  if (most < 4) {
    s.unroll *= 2;
    s.maxThreads = largeBlock;
  }
  if (architecture >= 90)
    add(s, when);
}

/// Rows that stream: through one block each, unless that leaves the card idle.
void Heuristics::addLongRows(Schedule s, Expr when) {
  s.streamed = true;
  bool isNarrow = s.vector == 1 || s.vector * elementBytes < maxAccessBytes;
  s.unroll = isNarrow ? 8 : 4;
  if (s.isRowOriented() ? loads > 1
                        : s.vector > 1 && loads > (hasDynamicLayout ? 1 : 3))
    s.unroll /= 2;
  if (!s.isRowOriented() && s.vector == 1 && loads == 1)
    s.unroll = 16;
  s.maxThreads = streamingBlock;
  s.occupancy = splitOccupancy;
  s.scope = Scope::Grid;
  Expr isSplit = complete(s).geometry.blocks > 1;
  if (!s.isRowOriented()) {
    // Tall, narrow blocks spare short columns a second stage.
    Schedule tall = s;
    tall.scope = Scope::Block;
    tall.rows = std::min(lineBytes / (s.vector * elementBytes), warpSize);
    tall.threads = largeBlock / tall.rows;
    tall.occupancy = 2;
    Expr width = index(tall.rows * s.vector);
    bool fitsShared = s.vector * stateBytes <= 2 * maxAccessBytes;
    add(tall, when & isSplit & fitsShared & (adjacentRows >= width) &
                  (rows >= getMultiprocessors() * width) &
                  (columns <= 4 * tall.threads * tall.unroll));
  }
  add(s, when & isSplit);
  s.scope = Scope::Block;
  add(s, when);
}

void Heuristics::addRows(Expr when) {
  // Vectors are for a main access that they can follow.
  Schedule aligned{.vector = vector},
      peeled{.access = Access::Peeled, .vector = vector};
  Expr holdsVectors = when & eq(adjacentColumns % vector, 0);
  addHeldRows(aligned, holdsVectors);
  addLongRows(aligned, holdsVectors);

  // A short row would be mostly ends, if it were peeled.
  Schedule narrow{.scope = Scope::Warp,
                  .vector = std::max<int64_t>(vector / 2, 1),
                  .unroll = 4,
                  .maxThreads = largeBlock};
  if (narrow.vector > 1)
    add(narrow, when & eq(adjacentColumns % narrow.vector, 0));
  if (narrow.vector > 2 && adjacentColumns.getConstant()) {
    narrow.vector = 2;
    add(narrow, when & eq(adjacentColumns % 2, 0) & (adjacentColumns < 128),
        /*takesAll=*/false);
  }
  narrow.vector = 1;
  add(narrow, when);

  Expr isDense = eq(adjacentColumns, columns);
  addHeldRows(peeled, when & isDense);
  addLongRows(peeled, when & isDense);
  if (hasDynamicLayout || !isDense.isTrue()) {
    add({.scope = Scope::Warp, .streamed = true, .unroll = 8},
        when & (columns <= 2048));
    addLongRows({}, when);
  }
  add(endlessRows, when & (rows > maxNarrowIndex) & (columns <= 4096));
}

/// A block holds a few sectors' width of columns, to read them only once.
void Heuristics::addHeldColumns(Schedule s, Expr when) {
  s.scope = Scope::Block;
  s.streamed = false;
  s.vector = std::min<int64_t>(s.vector, 4);
  s.unroll = std::clamp<int64_t>(2 * threadBytes / (s.vector * heldBytes), 1,
                                 elementBytes < 4 ? 16 : 8);
  s.maxThreads = s.unroll > 8 ? streamingBlock : largeBlock;
  constexpr int64_t fewestLanes = 4;
  Expr threads =
      clamp(ceilDiv(columns, s.unroll), 1, s.maxThreads / fewestLanes);
  Expr lanes =
      clamp(ceilDiv(adjacentRows, s.vector), 1,
            max(powerOfTwoCeil(smallBlock / threads + 1) / 2, fewestLanes));
  s.unroll = std::clamp<int64_t>(
      ceilDiv(columns, threads).getConstant().value_or(s.unroll), 1, s.unroll);
  if (!when.isFalse())
    candidates.push_back({s, {threads, lanes, index(1)}, when});
}

void Heuristics::addColumns(Expr when) {
  // Each lane of a vector has states of its own, which take registers.
  int64_t widest = vector;
  while (widest > 1 && widest * stateBytes > 2 * maxAccessBytes)
    widest /= 2;
  widest = std::gcd(widest, adjacentRows.getConstant().value_or(widest));

  for (int64_t width : {widest, int64_t(1)}) {
    Schedule s{.scope = Scope::Thread,
               .orientation = Orientation::Column,
               .streamed = true,
               .vector = width,
               .unroll = loads > 1 && width > 1 ? 4 : 8,
               .maxThreads = width > 1 ? smallBlock : largeBlock};
    Expr isDense = when & eq(adjacentRows % width, 0);
    // Threads need not share a short column, nor any if there are enough
    // columns.
    Expr fillsCard =
        (rows >= getMultiprocessors() * (allWarps * warpSize * width)) &
        (adjacentRows >= warpSize);
    bool canHold = sweeps > 1 && width > 1;
    add(s, isDense & ((columns <= 8) |
                      (fillsCard &
                       (columns <= (canHold ? 16 : maxTurns * s.unroll)))));
    if (canHold)
      addHeldColumns(s, isDense);
    addLongRows(s, isDense);
  }
  add({.scope = Scope::Thread,
       .orientation = Orientation::Column,
       .streamed = true,
       .unroll = 8,
       .persistent = allWarps,
       .index = 64},
      when & (rows > maxNarrowIndex) & (columns <= maxTurns * 8));
}

/// Threads keep their columns from row to row, and each column's sums take as
/// many registers again as holding it does. So half as many threads fit.
void Heuristics::addColumnSums() {
  for (int64_t width :
       {std::gcd(vector, columns.getConstant().value_or(vector)), int64_t(1)}) {
    // Short rows of single elements take few registers, and need more threads.
    if (width == 1)
      add({.scope = Scope::Warp,
           .unroll = 2,
           .maxThreads = streamingBlock,
           .occupancy = valueBytes > 4 ? 3 : 6,
           .persistent = valueBytes > 4 ? 24 : 48},
          always);
    Schedule s{.scope = Scope::Warp,
               .vector = width,
               .unroll =
                   std::max<int64_t>(threadBytes / (width * heldBytes), 1),
               .maxThreads = streamingBlock,
               .occupancy = 2,
               .persistent = largeBlock / warpSize};
    s.unroll = std::min<int64_t>(s.unroll, width < 4 ? 8 : 4);
    add(s, always);
    s.scope = Scope::Block;
    s.maxThreads = largeBlock;
    s.occupancy = 0;
    add(s, always);
    s.scope = Scope::Cluster;
    if (architecture >= 90)
      add(s, always);
  }
}
