//===- RadixSort.cpp - Sorting long lists a digit at a time ---------------===//
//
// This is Onesweep (Adinets and Merrill, 2022). One launch counts every digit
// of the keys. Each pass is then a stable sort by one digit, from the lowest
// up: a block sorts its tile in shared memory, and writes each digit's run
// after those of the earlier tiles, whose counts it finds by decoupled
// look-back.
//
//===----------------------------------------------------------------------===//

#include "Lists.h"

#include "opk/Dialect/Plan/IR/PlanOps.h"
#include "opk/Support/Builders.h"

using namespace mlir;
using namespace mlir::opk;
using State = Threads::State;

constexpr int64_t digitBits = kernel::RadixSelectOp::digitBits,
                  bins = kernel::RadixSelectOp::bins;
/// A count within a warp has its digit above these bits, so that one register
/// holds both.
constexpr int64_t tagShift = 16;
/// A tile's status for a digit is 0, and then a count with one of these flags:
/// the tile's own, or that of all the tiles through it.
constexpr int64_t isOwn = 1 << 30,
                  isThrough = std::numeric_limits<int32_t>::min();

namespace {
/// One pass. The first loads from the lists, and the last stores to them.
struct Pass {
  Expr number;
  bool isFirst, isLast;
};

/// Keys and their positions in memory. A narrow key shares a word with its
/// position, since the ends of each run that is written cost more than its
/// middle.
struct Records {
  std::pair<Expr, Expr> operator()(Expr i, Expr condition = {}) const {
    if (positions)
      return {keys(i, condition), (*positions)(i, condition)};
    Expr both = keys(i, condition);
    return {(both >> 32).to(i.getType()), both.to(i.getType())};
  }
  void set(Expr i, Expr key, Expr position, Expr condition = {}) const {
    Type i64 = keys.getElementType();
    keys.set(i,
             positions ? key
                       : (key.toUnsigned(i64) << 32) | position.toUnsigned(i64),
             condition);
    if (positions)
      positions->set(i, position, condition);
  }

  Array keys;
  std::optional<Array> positions;
};

class RadixSort {
public:
  RadixSort(KernelBuilder &k, const Lists &lists, int64_t perThread);
  void run();

private:
  /// A block's tile. Each warp has adjacent keys, which its lanes take in turn.
  struct Tile {
    Expr listNumber, number;
    Point list;
    /// Of the thread's keys.
    State positions, exist;
  };
  Tile getTile(Threads &t, Expr listNumber, Expr number);
  /// The half of the temporaries that `pass` writes, from a list on.
  Records getHalf(Expr pass, Expr listNumber);
  Expr getDigit(Expr pass, Expr key) {
    return shiftRightUnsigned(key, (pass * digitBits).to(key.getType()))
               .to(word) &
           (bins - 1);
  }
  Array getTotals(Expr pass, Expr listNumber) {
    return Array(b, totals).from((listNumber * passes + pass) * bins);
  }
  Array getStatus(Expr pass, Expr listNumber) {
    return Array(b, status).from((pass * listCount + listNumber) * tiles *
                                 bins);
  }

  void count();
  State rankInWarp(Threads &t, ArrayRef<Expr> digits, const Array &counters);
  Expr lookBack(Threads &t, const Array &ofDigit, Expr tile);
  void distribute(const Pass &pass);

  KernelBuilder &k;
  ImplicitLocOpBuilder &b;
  const Lists &lists;
  Type word;
  bool isWide;
  int64_t blockSize = tuning::radixBlock, perThread, tileSize;
  Expr listCount, tiles, passes;
  /// `totals` has each digit's count in each list, and then each pass's count
  /// of tiles.
  Value keys, positions, totals, status;
};
} // namespace

RadixSort::RadixSort(KernelBuilder &k, const Lists &lists, int64_t perThread)
    : k(k), b(k.getBuilder()), lists(lists), word(b.getI32Type()),
      isWide(lists.keyWidth > 32), perThread(perThread),
      tileSize(blockSize * perThread), listCount(k.product(lists.batch)),
      tiles(ceilDiv(lists.length, tileSize)),
      passes(ceilDiv(lists.usedWidth, digitBits)) {}

RadixSort::Tile RadixSort::getTile(Threads &t, Expr listNumber, Expr number) {
  Tile tile{listNumber, number, unflatten(listNumber, lists.batch), {}, {}};
  Expr first = number * tileSize + t.warp * (warpSize * perThread) + t.lane;
  for (int64_t i : llvm::seq(perThread)) {
    tile.positions.push_back(addExactly(first, t.word(i * warpSize)));
    tile.exist.push_back((lists.length % tileSize).is(0)
                             ? k.boolean(true)
                             : t.word(lists.length) - first > i * warpSize);
  }
  return tile;
}

Records RadixSort::getHalf(Expr pass, Expr listNumber) {
  Expr first = ((pass & 1) * listCount + listNumber) * lists.length;
  return {Array(b, keys).from(first),
          isWide ? std::optional(Array(b, positions).from(first))
                 : std::nullopt};
}

/// It also clears the status of its tiles.
void RadixSort::count() {
  Expr slots = k.host(plan::SMCountOp::create(b)) * tuning::countingBlocks;
  Expr parts = clamp(slots / max(listCount, 1), 1, tiles);
  Threads t(k, "count", listCount * parts,
            Team{.blockSize = k.constant(blockSize),
                 .occupancy = tuning::countingBlocks});
  int64_t maxPasses = llvm::divideCeil(lists.keyWidth, digitBits);
  Array counters = t.share(word, maxPasses * bins);
  t.clear(counters, maxPasses * bins);
  t.barrier();
  Expr listNumber = t.task / parts;
  t.loop(t.word(t.task % parts), t.word(tiles), t.word(parts),
         [&](Expr number) {
           Tile tile = getTile(t, listNumber, number);
           // A key that does not exist is all ones, and so stays after all
           // those that do.
           State own;
           for (auto [position, exists] :
                llvm::zip_equal(tile.positions, tile.exist))
             own.push_back(
                 select(exists, lists.load(tile.list, position, exists), -1));
           for (int64_t pass : llvm::seq(maxPasses)) {
             buildWhen(passes > pass, [&] {
               for (Expr key : own)
                 counters.increment(
                     getDigit(k.constant(pass), key) + pass * bins, t.word(1));
               getStatus(k.constant(pass), listNumber)
                   .set(number * bins + t.thread, t.word(0), t.thread < bins);
             });
           }
         });
  t.barrier();
  t.forEach(t.word(passes * bins), [&](Expr i) {
    getTotals(k.constant(0), listNumber)
        .increment(i, counters(i), counters(i) > 0);
  });
}

/// For each digit, how many equal ones come before it in the warp, with its
/// tag. `counters` are the warp's own, and end up with its counts.
State RadixSort::rankInWarp(Threads &t, ArrayRef<Expr> digits,
                            const Array &counters) {
  for (int64_t i = 0; i < bins; i += warpSize)
    counters.set(t.lane + i, (t.lane + i) << tagShift);
  Expr earlierLanes = (1 << t.lane) - 1, laterLanes = -2 << t.lane;
  State ranks;
  for (Expr digit : digits) {
    // A vote for each bit is quicker than the `match` instruction.
    Expr equal = t.word(-1);
    for (int64_t bit : llvm::seq(digitBits))
      equal = equal & t.findAgreeing(digit & (1 << bit));
    t.warpBarrier();
    Expr rank =
        ranks.emplace_back(counters(digit) + countOnes(equal & earlierLanes));
    t.warpBarrier();
    counters.set(digit, rank + 1, eq(equal & laterLanes, 0));
  }
  return ranks;
}

/// The count of a digit in the tiles before `tile`. It asks several at a time,
/// and takes those up to the first that has no status yet.
Expr RadixSort::lookBack(Threads &t, const Array &ofDigit, Expr tile) {
  State state = t.loopWhile(
      {tile, t.word(0)}, [](ArrayRef<Expr> s) { return s[0] > 0; },
      [&](ArrayRef<Expr> before) {
        State s(before);
        Expr goesOn = k.boolean(true);
        for (Expr next : llvm::map_to_vector(
                 llvm::seq<int64_t>(1, tuning::lookBackBatch + 1),
                 [&](int64_t i) {
                   return ofDigit.poll(max(before[0] - i, 0) * bins);
                 })) {
          goesOn = goesOn & (s[0] > 0) & ne(next, 0);
          s = {select(goesOn, select(next < 0, 0, s[0] - 1), s[0]),
               s[1] + select(goesOn, next & (isOwn - 1), 0)};
        }
        return s;
      });
  return state[1];
}

void RadixSort::distribute(const Pass &pass) {
  Threads t(k, "pass", listCount * tiles,
            Team{.blockSize = k.constant(blockSize),
                 .occupancy = tuning::radixOccupancy});
  int64_t warps = blockSize / warpSize;
  Array counters = t.share(word, warps * bins), shifts = t.share(word, bins);
  Records sorted{t.share(b.getI64Type(), tileSize),
                 isWide ? std::optional(t.share(word, tileSize))
                        : std::nullopt};

  // Blocks take their tiles in the order that they start, so that one waits
  // only for those that are running.
  Expr listNumber = listCount.is(1) ? k.constant(0) : t.task / tiles,
       zero = t.word(0);
  Expr start = t.word(t.task - listNumber * tiles) * tileSize;
  // Each pass starts with the lists that the one before it has left in the
  // cache.
  listNumber =
      select(eq(pass.number & 1, 0), listCount - 1 - listNumber, listNumber);
  Expr ticket = t.updateIf(eq(t.thread, 0), zero, [&] {
                   return State{getTotals(k.constant(0), listCount)
                                    .fetchAdd(listNumber * passes + pass.number,
                                              t.word(1))};
                 }).front();
  // Meanwhile it fetches a tile that some block is about to take.
  constexpr int64_t recordsPerLine = lineBytes / 8;
  for (int64_t i = 0; i < tileSize && !pass.isFirst;
       i += blockSize * recordsPerLine) {
    Expr offset = t.thread * recordsPerLine + i;
    getHalf(pass.number - 1, listNumber)
        .keys.prefetch(start + offset,
                       (offset < tileSize) &
                           (start + offset < t.word(lists.length)));
  }
  shifts.set(zero, ticket, eq(t.thread, 0));
  t.barrier();
  Expr number = shifts(zero);
  Tile tile = getTile(t, listNumber, number);
  State own, origins = tile.positions;
  for (auto [origin, exists] : llvm::zip_equal(origins, tile.exist)) {
    Expr key;
    if (pass.isFirst)
      key = lists.load(tile.list, origin, exists);
    else
      std::tie(key, origin) =
          getHalf(pass.number - 1, listNumber)(origin, exists);
    own.push_back(select(exists, key, -1));
  }
  Expr hasDigit = blockSize == bins ? k.boolean(true) : t.thread < bins;
  Expr total = getTotals(pass.number, listNumber)(t.thread, hasDigit);
  Array ofWarp = counters.from(t.warp * bins);
  State ranks =
      rankInWarp(t,
                 llvm::map_to_vector(
                     own, [&](Expr key) { return getDigit(pass.number, key); }),
                 ofWarp);
  t.barrier();

  // A thread for each digit finds where its keys start: for each warp in the
  // tile, and for the tile in the list.
  Array ofDigit = counters.from(t.thread),
        statuses = getStatus(pass.number, listNumber).from(t.thread);
  State inTile{zero};
  for (int64_t warp : llvm::seq(warps))
    inTile.push_back(inTile.back() + (ofDigit(t.word(warp * bins), hasDigit) &
                                      ((1 << tagShift) - 1)));
  buildWhen(hasDigit,
            [&] { statuses.post(tile.number * bins, inTile.back() | isOwn); });
  State starts = t.sumBefore({inTile.back(), total}, /*inWarp=*/false).first;
  for (int64_t warp : llvm::seq(warps))
    ofDigit.set(t.word(warp * bins),
                starts[0] + inTile[warp] - (t.thread << tagShift), hasDigit);
  t.barrier();

  for (Expr &rank : ranks)
    rank = rank + ofWarp(shiftRightUnsigned(rank, tagShift));
  for (auto [rank, key, origin] : llvm::zip_equal(ranks, own, origins))
    sorted.set(rank, key, origin);
  buildWhen(hasDigit, [&] {
    Expr earlier = lookBack(t, statuses, tile.number);
    statuses.post(tile.number * bins, (earlier + inTile.back()) | isThrough);
    shifts.set(t.thread, starts[1] + earlier - starts[0]);
  });
  t.barrier();

  for (int64_t i : llvm::seq(perThread)) {
    Expr slot = t.thread + i * blockSize,
         end = pass.isLast ? lists.wanted : lists.length;
    auto [key, origin] = sorted(slot);
    Expr rank = slot + shifts(getDigit(pass.number, key));
    Expr isWanted = end.isSameAs(lists.length) && tile.exist.front().isTrue()
                        ? k.boolean(true)
                        : rank < t.word(end);
    if (pass.isLast)
      lists.store(tile.list, rank, key, origin, isWanted);
    else
      getHalf(pass.number, listNumber).set(rank, key, origin, isWanted);
  }
}

void RadixSort::run() {
  Expr counters = listCount * passes * (bins + 1), zero = k.constant(0);
  totals = k.temporary(word, counters);
  status = k.temporary(word, passes * listCount * tiles * bins);
  {
    Threads t(k, "clear", ceilDiv(counters, blockSize), blockSize);
    Expr i = t.task * blockSize + t.thread.to(counters.getType());
    Array(b, totals).set(i, t.word(0), i < counters);
  }
  count();
  auto runSeveral = [&] {
    Expr size = min(passes - 1, 2) * listCount * lists.length;
    keys = k.temporary(b.getI64Type(), size);
    if (isWide)
      positions = k.temporary(word, size);
    distribute({zero, /*isFirst=*/true, /*isLast=*/false});
    if (!passes.is(2))
      k.repeat(passes - 2, [&](Expr done) {
        distribute({done + 1, /*isFirst=*/false, /*isLast=*/false});
      });
    distribute({passes - 1, /*isFirst=*/false, /*isLast=*/true});
  };
  k.choose({{passes <= 1,
             [&] { distribute({zero, /*isFirst=*/true, /*isLast=*/true}); }},
            {k.boolean(true), runSeveral}});
}

int64_t mlir::opk::getRadixSortBytes(const Lists &lists, int64_t perThread) {
  int64_t words = lists.keyWidth > 32 ? 3 : 2;
  return (tuning::radixBlock * perThread * words +
          (tuning::radixBlock / warpSize + 1) * bins) *
         wordBytes;
}

void mlir::opk::sortByRadix(KernelBuilder &k, const Lists &lists,
                            int64_t perThread) {
  RadixSort(k, lists, perThread).run();
}
