//===- HeuristicsMaps.cpp - Schedules for maps and transposes -------------===//

#include "Heuristics.h"

#include "opk/Dialect/Kernel/Dependences.h"

using namespace mlir;
using namespace mlir::opk;
using namespace mlir::opk::kernel;

/// The vectors of as many small blocks as start at once.
constexpr int64_t smallMapVectors = 1 << 16;

void Heuristics::addMaps() {
  // Adjacent threads then write adjacent elements, which share sectors.
  Schedule scalar{.scope = Scope::Grid, .unroll = 8, .threads = streamingBlock};
  if (scatters) {
    scalar.unroll = 4;
    return add(scalar, always);
  }
  Schedule map{.scope = Scope::Grid,
               .vector = vector,
               .unroll = 2,
               .threads = smallBlock};
  Expr readsMuch = 2 * readElements >= columns;
  Schedule large = map, unaligned = map;
  large.index = 64;
  unaligned.access = Access::Gathered;
  // Only peeling lets such a store have whole vectors.
  if (knownStoreStart % vector != 0)
    return add(unaligned, always);

  // A narrower vector is better than one that crosses from run to run.
  auto divides = [](int64_t width, Expr bits) {
    return eq(bits & (width - 1), 0);
  };
  Expr isBroken = !divides(vector, storeBits) |
                  (!divides(vector, runBits) & readsMuch & !hasLongRuns);
  // Known runs that are shorter than a vector fold away by themselves.
  if (hasDynamicRuns && vector > 2) {
    Schedule periodic = map;
    periodic.access = Access::Periodic;
    add(periodic, hasRunsInVectors);
    // Their divisions take registers, so a thread has few vectors.
    if (2 * elementBytes >= wordBytes)
      add({.scope = Scope::Grid,
           .vector = 2,
           .unroll = loads > 1 ? vector / 2 : 4,
           .threads = smallBlock},
          isBroken & divides(2, runBits));
  }
  for (int64_t width = vector / 2;
       !hasDynamicRuns && width > 1 && width * narrowestBytes >= 4; width /= 2)
    add({.scope = Scope::Grid,
         .vector = width,
         .unroll = std::min<int64_t>(2 * vector / width, 8),
         .threads = streamingBlock},
        isBroken & divides(width, runBits));
  add(scalar, !divides(vector, storeBits));

  // What fits on the card at once is quickest with the most threads. And memory
  // is quickest when the blocks that run together span little of it.
  Schedule single = map, filling = map;
  single.unroll = 1;
  add(single, (columns <= smallMapVectors * vector) |
                  (2 * readElements >= 3 * columns) |
                  (hasRunsInVectors & (loads > 2)));
  // A thread that only looks a value up has little to cover the wait with.
  bool looksUp =
      loads == 1 && !hasWindows && (hasDynamicRuns || elementBytes >= 4);
  filling.unroll = 4;
  add(filling, !readsMuch & looksUp);
  add(map, always);
  Schedule straddled = looksUp && !readsMuch.isTrue() ? filling : map;
  straddled.access = Access::Straddled;
  // Following dynamic runs pays only by the loads that it saves.
  add(straddled,
      hasDynamicRuns ? always & (loads > 0) : ne(columns % vector, 0));
  add(unaligned, always);
  add(large, columns > maxNarrowIndex);
}

/// A tile of short rows would leave its block too little to move. With a few
/// threads to a row, a block has rows enough to use all the sectors it reads.
void Heuristics::addNarrowTransposes(Expr isTall) {
  Schedule s{.scope = Scope::Grid, .vector = vector, .unroll = 2};
  auto share = [&](int64_t threads) {
    s.threads = threads;
    s.rows = streamingBlock / threads;
    return s;
  };
  add(share(2), columns <= 2 * vector);
  add(share(4), columns <= 8 * vector);
  add({.scope = Scope::Warp, .unroll = 4, .maxThreads = largeBlock},
      columns < shortTransposedRow);
  s = {.scope = Scope::Warp, .streamed = true, .unroll = 4};
  add(share(8), columns <= std::min<int64_t>(lineBytes / elementBytes, 32));
  add(share(16), !isTall & (columns * elementBytes <= 2 * lineBytes));
}

/// A staged tile has a warp's worth of rows, or a cache line's. Fewer adjacent
/// rows than fill a sector share their sectors through the cache instead.
void Heuristics::addTransposes() {
  int64_t height = elementBytes == 1 ? lineBytes : warpSize;
  Schedule s{.scope = Scope::Grid,
             .staged = true,
             .vector = vector,
             .unroll = 2,
             .threads = streamingBlock / height,
             .rows = height};
  Expr isTall = adjacentRows * elementBytes >= sectorBytes;
  addNarrowTransposes(isTall);
  add(s, isTall);
  s.access = Access::Peeled;
  s.threads = (elementBytes == 2 ? streamingBlock : largeBlock) / height;
  add(s, isTall);
  int64_t few =
      std::min<int64_t>(llvm::PowerOf2Ceil(rows.getConstant().value_or(8)), 8);
  add({.scope = Scope::Grid,
       .streamed = true,
       .unroll = 8,
       .threads = warpSize,
       .rows = few},
      always);
}

/// A flat map is at the limit if its runs hold whole vectors, or if it has only
/// to move elements across the ends of known ones.
SmallVector<Candidate> Heuristics::getForRuns() {
  constexpr int64_t distantBytes = 1 << 20, shortest = 24, longRun = 96,
                    longest = 4096;
  // One multiprocessor's cache then serves all the look-ups in a row.
  if (looksUpInRow) {
    add({.scope = Scope::Block,
         .streamed = true,
         .unroll = 4,
         .threads = streamingBlock},
        (columns >= 4 * streamingBlock) & hasPlentyOfRows());
    return std::move(candidates);
  }
  bool isDynamic = !columns.getConstant();
  // What the rows share would leave the cache from one to the next.
  Expr isDistant = (rows > 1) & (columns * elementBytes >= distantBytes) &
                   readsAlongRows & !hasWindows;
  Expr vectors = columns / vector, isRagged = ne(columns % vector, 0);
  // Few warps of a flat map meet the end of a very long run that is known.
  Expr savesWork =
      worksOnRows ? (vectors >= shortest) & ((vectors < longest) | isDynamic)
                  : (vectors >= longRun) & readsAlongRows & isDynamic;
  Expr isWanted = isDistant | (isRagged & savesWork);

  Schedule s{.scope = Scope::Grid,
             .vector = vector,
             .unroll = 2,
             .threads = smallBlock};
  int64_t tile = s.unroll * s.threads;
  Expr fillsTiles = 4 * vectors >= 3 * roundUp(max(vectors, 1), tile);
  add(s, isDistant |
             ((rows > 1) & (vectors >= 4 * tile) & (isDynamic && !hasWindows)));
  s.access = Access::Peeled;
  add(s, isWanted & fillsTiles);
  if (worksOnRows)
    add({.scope = Scope::Warp,
         .access = Access::Peeled,
         .vector = vector,
         .unroll = 2,
         .maxThreads = streamingBlock},
        isWanted);
  s.unroll = 4;
  s.threads = warpSize;
  s.rows = smallBlock / warpSize;
  add(s, isWanted);
  return std::move(candidates);
}
