//===- RadixSort.cpp - Sorting long lists a digit at a time ---------------===//
//
// Each pass is a stable sort by one digit, from the lowest up. One launch
// counts the digits of each tile. Another sorts each tile in shared memory, and
// writes each digit's run to where the counts put it. No block waits for
// another.
//
//===----------------------------------------------------------------------===//

#include "Lists.h"

#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "opk/Support/Builders.h"

using namespace mlir;
using namespace mlir::opk;
using State = Threads::State;

constexpr int64_t digitBits = kernel::RadixSelectOp::digitBits,
                  bins = kernel::RadixSelectOp::bins;

/// A count within a warp has its digit above these bits, so that one register
/// holds both.
constexpr int64_t tagShift = 16;

namespace {
/// One pass. The first loads from the lists, and the last stores to them.
struct Pass {
  Expr number;
  bool isFirst, isLast;
};

class RadixSort {
public:
  RadixSort(KernelBuilder &k, const Lists &lists);
  void run();

private:
  /// A block's tile. Each warp has adjacent keys, which its lanes take in turn.
  struct Tile {
    Expr listNumber, number;
    Point list;
    /// Of the thread's keys.
    State positions, exist;
  };
  Tile getTile(Threads &t);
  /// The half of a temporary that `pass` writes, from the tile's list on.
  Array getHalf(Value buffer, Expr pass, const Tile &tile);
  State loadKeys(const Pass &pass, const Tile &tile);
  Expr getDigit(const Pass &pass, Expr key);
  /// Where the count of one digit in each of a list's tiles is, and how far
  /// apart.
  std::pair<Array, Expr> getCounts(Expr listNumber, Expr digit);

  void count(const Pass &pass);
  void scanCounts();
  std::pair<Expr, Expr> sumCounts(Threads &t, const Tile &tile);
  State rankInWarp(Threads &t, ArrayRef<Expr> digits, const Array &counters);
  void distribute(const Pass &pass);
  void runPass(const Pass &pass);

  KernelBuilder &k;
  ImplicitLocOpBuilder &b;
  const Lists &lists;
  Type word, keyType;
  int64_t blockSize = tuning::radixBlock, perThread, tileSize;
  Expr listCount, tiles, tasks;
  /// Whether a launch sums the counts, since they are too many for each block
  /// to.
  Expr isScanned;
  Value keys, positions, counts, totals;
};
} // namespace

RadixSort::RadixSort(KernelBuilder &k, const Lists &lists)
    : k(k), b(k.getBuilder()), lists(lists), word(b.getI32Type()),
      keyType(b.getIntegerType(lists.keyWidth > 32 ? 64 : 32)),
      listCount(k.product(lists.batch)) {
  perThread = (listCount * lists.length <= tuning::smallSort).isTrue()
                  ? tuning::fewItems
                  : tuning::radixItems;
  tileSize = blockSize * perThread;
  tiles = ceilDiv(lists.length, tileSize);
  tasks = listCount * tiles;
  isScanned = tiles > tuning::maxSummedTiles;
}

RadixSort::Tile RadixSort::getTile(Threads &t) {
  Tile tile;
  tile.listNumber = listCount.is(1) ? k.constant(0) : t.task / tiles;
  tile.number = t.word(t.task - tile.listNumber * tiles);
  tile.list = unflatten(tile.listNumber, lists.batch);
  Expr first =
      tile.number * tileSize + t.warp * (warpSize * perThread) + t.lane;
  for (int64_t i : llvm::seq(perThread)) {
    Expr position =
        tile.positions.emplace_back(addExactly(first, t.word(i * warpSize)));
    tile.exist.push_back((lists.length % tileSize).is(0)
                             ? k.boolean(true)
                             : position < t.word(lists.length));
  }
  return tile;
}

Array RadixSort::getHalf(Value buffer, Expr pass, const Tile &tile) {
  return Array(b, buffer).from(((pass & 1) * listCount + tile.listNumber) *
                               lists.length);
}

/// A key that does not exist is all ones, and so stays at the end of its tile.
State RadixSort::loadKeys(const Pass &pass, const Tile &tile) {
  State loaded;
  for (auto [position, exists] : llvm::zip_equal(tile.positions, tile.exist))
    loaded.push_back(select(
        exists,
        pass.isFirst ? lists.load(tile.list, position, exists)
                     : getHalf(keys, pass.number - 1, tile)(position, exists),
        -1));
  return loaded;
}

Expr RadixSort::getDigit(const Pass &pass, Expr key) {
  return shiftRightUnsigned(key, (pass.number * digitBits).to(keyType))
             .to(word) &
         (bins - 1);
}

/// Adjacent threads of whichever launch sums them read adjacent counts.
std::pair<Array, Expr> RadixSort::getCounts(Expr listNumber, Expr digit) {
  Expr offset = listNumber * tiles * bins +
                digit.to(tiles.getType()) * select(isScanned, tiles, 1);
  return {Array(b, counts).from(offset),
          select(isScanned, 1, k.constant(bins)).to(word)};
}

void RadixSort::count(const Pass &pass) {
  Threads t(k, "count", tasks,
            Team{.blockSize = k.constant(blockSize),
                 .occupancy = tuning::radixOccupancy});
  Tile tile = getTile(t);
  Array counters = t.share(word, bins);
  State own = loadKeys(pass, tile);
  t.clear(counters, bins);
  t.barrier();
  // Keys that do not exist come last, and so move no other.
  for (Expr key : own)
    counters.increment(getDigit(pass, key), t.word(1));
  t.barrier();
  t.forEach(t.word(bins), [&](Expr digit) {
    auto [ofDigit, pitch] = getCounts(tile.listNumber, digit);
    ofDigit.set(tile.number * pitch, counters(digit));
  });
}

/// Replaces each count by the sum of those in earlier tiles.
void RadixSort::scanCounts() {
  constexpr int64_t share = tuning::fewItems;
  Expr threads = clamp(roundUp(ceilDiv(tiles, share), warpSize), warpSize,
                       maxBlockThreads);
  Threads t(k, "scan", listCount * bins, threads, maxBlockThreads);
  Array line = Array(b, counts).from(t.task * tiles);
  Expr total =
      t.fold(t.word(0), t.word(tiles), t.count * share, t.word(0),
             [&](Expr start, Expr carry) {
               Expr first = start + t.thread * share;
               State within{t.word(0)};
               for (int64_t i : llvm::seq(share))
                 within.push_back(within.back() +
                                  line(first + i, first + i < t.word(tiles)));
               auto [before, all] =
                   t.sumBefore(within.back(), /*inWarp=*/false);
               for (int64_t i : llvm::seq(share))
                 line.set(first + i, carry + before[0] + within[i],
                          first + i < t.word(tiles));
               return carry + all[0];
             });
  Array(b, totals).set(t.task, total, eq(t.thread, 0));
}

/// How often the thread's digit is in the list's earlier tiles, and in them
/// all.
std::pair<Expr, Expr> RadixSort::sumCounts(Threads &t, const Tile &tile) {
  Expr digit = t.thread & (bins - 1), zero = t.word(0);
  auto [ofDigit, pitch] = getCounts(tile.listNumber, digit);
  State sums = t.updateIf(isScanned, {zero, zero}, [&] {
    return State{ofDigit(tile.number),
                 Array(b, totals).from(tile.listNumber * bins)(digit)};
  });
  constexpr int64_t batch = tuning::summedTileBatch;
  sums =
      t.loop(zero, t.word(select(isScanned, 0, tiles)), t.word(batch), sums,
             [&](Expr first, ArrayRef<Expr> before) {
               State after(before);
               for (int64_t i : llvm::seq(batch)) {
                 Expr count = ofDigit.from(first * bins)(
                     t.word(i * bins), first + i < t.word(tiles));
                 after = {after[0] + select(first + i < tile.number, count, 0),
                          after[1] + count};
               }
               return after;
             });
  return {sums[0], sums[1]};
}

/// For each digit, how many equal ones come before it in the warp. `counters`
/// are the warp's own, and end up with its counts.
State RadixSort::rankInWarp(Threads &t, ArrayRef<Expr> digits,
                            const Array &counters) {
  for (int64_t i : llvm::seq(bins / warpSize))
    counters.set(t.lane + i * warpSize, (t.lane + i * warpSize) << tagShift);
  Expr earlierLanes = (1 << t.lane) - 1, laterLanes = -2 << t.lane;
  State ranks;
  for (Expr digit : digits) {
    // A vote for each bit is quicker than the `match` instruction.
    Expr equal = t.word(-1);
    if (tuning::get("MATCH", 0) != 3)
      for (int64_t bit : llvm::seq(digitBits))
        equal = equal & t.findAgreeing(digit & (1 << bit));
    if (tuning::get("MATCH", 0) == 3)
      equal = {b, NVVM::MatchSyncOp::create(b, word, t.word(-1), digit,
                                            NVVM::MatchSyncKind::any)};
    t.warpBarrier();
    Expr rank =
        ranks.emplace_back(counters(digit) + countOnes(equal & earlierLanes));
    t.warpBarrier();
    counters.set(digit, rank + 1, eq(equal & laterLanes, 0));
  }
  return ranks;
}

void RadixSort::distribute(const Pass &pass) {
  Threads t(k, "distribute", tasks,
            Team{.blockSize = k.constant(blockSize),
                 .occupancy = tuning::radixOccupancy});
  int64_t warps = blockSize / warpSize;
  Array counters = t.share(word, warps * bins), shifts = t.share(word, bins),
        sortedKeys = t.share(keyType, tileSize),
        sortedPositions = t.share(word, tileSize);
  Tile tile = getTile(t);
  State own = loadKeys(pass, tile), origins = tile.positions;
  Expr hasDigit = blockSize == bins ? k.boolean(true) : t.thread < bins;
  State sums = t.updateIf(hasDigit, {t.word(0), t.word(0)}, [&] {
    auto [x, y] = sumCounts(t, tile);
    return State{x, y};
  });
  Expr earlier = sums[0], total = sums[1];
  if (int64_t ahead = tuning::get("AHEAD", 132); ahead && !pass.isFirst) {
    Expr start = tile.listNumber * lists.length +
                 (tile.number * tileSize + ahead * tileSize + t.thread * 32)
                     .to(tiles.getType());
    Expr wanted =
        (t.thread < tileSize / 32) & (start < listCount * lists.length);
    for (Value buffer : {keys, positions})
      Array(b, buffer)
          .from(((pass.number - 1) & 1) * listCount * lists.length)
          .prefetch(start, wanted);
  }
  auto digits =
      llvm::map_to_vector(own, [&](Expr key) { return getDigit(pass, key); });
  Array ofWarp = counters.from(t.warp * bins);
  State ranks = rankInWarp(t, digits, ofWarp);
  auto loadOrigins = [&] {
    if (!pass.isFirst)
      for (auto [origin, exists] : llvm::zip_equal(origins, tile.exist))
        origin = getHalf(positions, pass.number - 1, tile)(origin, exists);
  };
  if (!tuning::get("LATE", 1))
    loadOrigins();
  t.barrier();

  // A thread for each digit finds where its keys start: for each warp in the
  // tile, and for the tile in the list.
  Array ofDigit = counters.from(t.thread);
  State inTile{t.word(0)};
  for (int64_t warp : llvm::seq(warps))
    inTile.push_back(inTile.back() + (ofDigit(t.word(warp * bins), hasDigit) &
                                      ((1 << tagShift) - 1)));
  State starts = t.sumBefore({inTile.back(), total}, /*inWarp=*/false).first;
  for (int64_t warp : llvm::seq(warps))
    ofDigit.set(t.word(warp * bins),
                starts[0] + inTile[warp] - (t.thread << tagShift), hasDigit);
  shifts.set(t.thread, starts[1] + earlier - starts[0], hasDigit);
  t.barrier();

  for (Expr &rank : ranks)
    rank = rank + ofWarp(shiftRightUnsigned(rank, tagShift));
  for (auto [rank, key] : llvm::zip_equal(ranks, own))
    sortedKeys.set(rank, key);
  if (tuning::get("LATE", 1)) {
    t.warpBarrier();
    loadOrigins();
  }
  for (auto [rank, origin] : llvm::zip_equal(ranks, origins))
    sortedPositions.set(rank, origin);
  t.barrier();

  for (int64_t i : llvm::seq(perThread)) {
    Expr slot = t.thread + i * blockSize, key = sortedKeys(slot),
         origin = sortedPositions(slot);
    Expr rank = slot + shifts(getDigit(pass, key));
    Expr end = pass.isLast ? lists.wanted : lists.length;
    Expr isWanted = end.isSameAs(lists.length) && tile.exist.front().isTrue()
                        ? k.boolean(true)
                        : rank < t.word(end);
    if (pass.isLast) {
      lists.store(tile.list, rank, key, origin, isWanted);
    } else {
      getHalf(keys, pass.number, tile).set(rank, key, isWanted);
      getHalf(positions, pass.number, tile).set(rank, origin, isWanted);
    }
  }
}

void RadixSort::runPass(const Pass &pass) {
  count(pass);
  k.when(isScanned, [&] { scanCounts(); });
  distribute(pass);
}

void RadixSort::run() {
  counts = k.temporary(word, tasks * bins);
  totals = k.temporary(word, listCount * bins);
  Expr passes = ceilDiv(lists.usedWidth, digitBits), zero = k.constant(0);
  auto runOne = [&] { runPass({zero, /*isFirst=*/true, /*isLast=*/true}); };
  auto runSeveral = [&] {
    Expr size = min(passes - 1, 2) * listCount * lists.length;
    keys = k.temporary(keyType, size);
    positions = k.temporary(word, size);
    runPass({zero, /*isFirst=*/true, /*isLast=*/false});
    if (!passes.is(2))
      k.repeat(passes - 2, [&](Expr done) {
        runPass({done + 1, /*isFirst=*/false, /*isLast=*/false});
      });
    runPass({passes - 1, /*isFirst=*/false, /*isLast=*/true});
  };
  k.choose({{passes <= 1, runOne}, {k.boolean(true), runSeveral}});
}

void mlir::opk::sortByRadix(KernelBuilder &k, const Lists &lists) {
  RadixSort(k, lists).run();
}
