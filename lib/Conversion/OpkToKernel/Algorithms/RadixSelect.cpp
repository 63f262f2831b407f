//===- RadixSelect.cpp - Selecting the first few of a long list -----------===//
//
// A block narrows a list down, and sorts what is left. It looks for a bound
// that the wanted items are within and that few others are, a digit at a time
// from the top, and copies those within it to shared memory. Items differ, so
// ties end.
//
// A sparse selection starts with a launch that finds the best item of each
// *segment*, which is a lane's share of a tile. The k best items are in the k
// segments whose own best are best, so the block reads no others.
//
//===----------------------------------------------------------------------===//

#include "Lists.h"

#include "Conversion/OpkToKernel/Decompositions.h"
#include "opk/Support/Builders.h"
#include "opk/Support/Words.h"

#include <numeric>

using namespace mlir;
using namespace mlir::opk;
using State = Threads::State;

/// A digit is found in two steps: among groups of bins, and in one group.
constexpr int64_t digitBits = 11, bins = 1 << digitBits,
                  groups = kernel::RadixSelectOp::bins,
                  groupBins = bins / groups;

/// The items that shared memory holds before they are narrowed to `capacity`.
static int64_t getRoom(int64_t capacity) {
  return std::min(tuning::selectionSlack * capacity, tuning::maxSelectionRoom);
}

int64_t mlir::opk::getSelectionBytes(KernelBuilder &k, const Lists &lists,
                                     int64_t capacity) {
  int64_t words = countWords(Items::inWords(k, lists).getType());
  return ((getRoom(capacity) + capacity) * words + bins + groups) * wordBytes;
}

namespace {
/// Items that a block reads together, `batch` at a time in each thread.
struct Source {
  Expr count;
  int64_t batch;
  /// Gives an item, and whether there is one, if the number is `inRange`.
  std::function<std::pair<Expr, Expr>(Expr number, Expr inRange)> get;
};

/// The items of a source that are within `bound`.
struct Selection {
  ItemArray items;
  Expr count, bound;
};

class Selector {
public:
  Selector(KernelBuilder &k, const Lists &lists, const Items &items,
           int64_t capacity, int64_t blockSize);

  Source getList();
  /// The best of the segments, whose own best items are in `bests`.
  Selection selectSegments(const ItemArray &bests, Expr segments);
  Source getMembers(const Selection &segments, Expr segmentLength);
  /// Stores the wanted items of `source`, which are within any `bound`.
  void finish(const Source &source, Expr bound = {});

  Threads t;

private:
  using Visitor =
      function_ref<void(ArrayRef<Expr> batch, ArrayRef<Expr> exist)>;
  void forEach(const Source &source, Visitor visit);
  Source getSource(const ItemArray &array, Expr count);
  State findDigit(const Source &source, ArrayRef<Expr> search, Expr shift,
                  Expr lastShift);
  Expr findBound(const Source &source, Expr room);
  Selection collect(const Source &source, Expr bound, const ItemArray &target,
                    Expr room);
  Selection narrow(const Source &source, const ItemArray &target, Expr room) {
    return collect(source, findBound(source, room), target, room);
  }
  void storeByCounting(const Selection &left);
  Expr storeByBuckets(Expr count);
  void storeByNetwork(const Selection &left);

  KernelBuilder &k;
  const Lists &lists;
  const Items &items;
  int64_t capacity;
  Point list;
  Expr wanted, few;
  Array counters, groupCounts;
  /// Has the room for a first selection, and then the capacity for a second.
  ItemArray memory;
};
} // namespace

Selector::Selector(KernelBuilder &k, const Lists &lists, const Items &items,
                   int64_t capacity, int64_t blockSize)
    : t(k, "select", k.product(lists.batch),
        Team{.blockSize = k.constant(blockSize),
             .occupancy = maxBlockThreads / blockSize}),
      k(k), lists(lists), items(items), capacity(capacity),
      list(unflatten(t.task, lists.batch)), wanted(t.word(lists.wanted)),
      few(min(2 * wanted + warpSize, capacity)),
      counters(t.share(t.lane.getType(), bins)),
      groupCounts(t.share(t.lane.getType(), groups)), memory(items, [&] {
        return t.share(t.lane.getType(), getRoom(capacity) + capacity);
      }) {}

//===----------------------------------------------------------------------===//
// Sources
//===----------------------------------------------------------------------===//

void Selector::forEach(const Source &source, Visitor visit) {
  Expr step = t.count * source.batch;
  t.loop(t.thread, source.count, step, [&](Expr first) {
    State batch, exist;
    for (int64_t i : llvm::seq(source.batch)) {
      Expr number = addExactly(first, t.count * i);
      bool isInRange = i == 0 || (source.count % step).is(0);
      auto [item, exists] = source.get(
          number, isInRange ? k.boolean(true) : number < source.count);
      batch.push_back(item);
      exist.push_back(exists);
    }
    visit(batch, exist);
  });
}

Source Selector::getList() {
  int64_t batch = std::min(ceilDiv(t.word(lists.length), t.count)
                               .getConstant()
                               .value_or(tuning::selectionBatch / 2),
                           tuning::selectionBatch);
  return {t.word(lists.length), batch, [this](Expr position, Expr exists) {
            return std::pair(
                items.make(lists.load(list, position, exists), position),
                exists);
          }};
}

Source Selector::getSource(const ItemArray &array, Expr count) {
  return {count, tuning::fewItems, [array](Expr i, Expr exists) {
            return std::pair(array(i, exists), exists);
          }};
}

Selection Selector::selectSegments(const ItemArray &bests, Expr segments) {
  return narrow(getSource(bests.from(t.task * segments), t.word(segments)),
                memory.from(t.word(getRoom(capacity))), few);
}

/// A segment that is empty has the last item as its best, and is not selected.
Source Selector::getMembers(const Selection &segments, Expr segmentLength) {
  Expr length = t.word(segmentLength), shift = t.word(ceilLog2(segmentLength));
  return {segments.count * length, tuning::fewItems,
          [=, this](Expr i, Expr inRange) {
            Expr best = items.getPosition(segments.items(i >> shift, inRange));
            Expr position = (best & (-1 - (length - 1) * warpSize)) |
                            (i & (length - 1)) * warpSize;
            Expr exists = inRange & isBelow(position, t.word(lists.length));
            return std::pair(
                items.make(lists.load(list, position, exists), position),
                exists);
          }};
}

//===----------------------------------------------------------------------===//
// Narrowing
//===----------------------------------------------------------------------===//

/// Takes the next digit of the last wanted item. A `search` has the digits so
/// far, which end at any `lastShift`, that item's rank among those that share
/// them, and how many items have those digits or earlier ones.
State Selector::findDigit(const Source &source, ArrayRef<Expr> search,
                          Expr shift, Expr lastShift) {
  Expr prefix = search[0], one = t.word(1);
  auto cut = [](Expr item, Expr bits) {
    return shiftRightUnsigned(item, bits.toUnsigned(item.getType()));
  };
  t.barrier();
  t.clear(counters, bins);
  t.barrier();
  forEach(source, [&](ArrayRef<Expr> batch, ArrayRef<Expr> exist) {
    for (auto [item, exists] : llvm::zip_equal(batch, exist))
      counters.increment(t.word(cut(item, shift)) & (bins - 1), one,
                         lastShift.isNull()
                             ? exists
                             : exists & eq(cut(item ^ prefix, lastShift), 0));
  });
  t.barrier();
  t.forEach(t.word(groups), [&](Expr group) {
    State counts = counters.getSeveral(group * groupBins, groupBins);
    groupCounts.set(group,
                    std::accumulate(counts.begin(), counts.end(), t.word(0)));
  });
  t.barrier();

  auto [group, rank] = groupCounts.findDigit(search[1]);
  Expr digit = group * groupBins, count = t.word(0), isFound = k.boolean(false);
  for (Expr next : counters.getSeveral(digit, groupBins)) {
    count = select(isFound, count, next);
    isFound = rank < count;
    rank = select(isFound, rank, rank - count);
    digit = select(isFound, digit, digit + 1);
  }
  Type type = prefix.getType();
  return {prefix | (digit.toUnsigned(type) << shift.toUnsigned(type)), rank,
          wanted - 1 - rank + count, shift};
}

/// A bound that the wanted items are within, and no more than `room` in all.
Expr Selector::findBound(const Source &source, Expr room) {
  Expr last = items.getLast(), zero = last.like(0);
  auto getShift = [&](Expr digit) {
    return max(items.getWidth() - (digit + 1) * digitBits, 0);
  };
  return t
      .updateIf(
          source.count > room, last,
          [&] {
            State search =
                findDigit(source, {zero, wanted - 1}, getShift(t.word(0)), {});
            search = t.loop(
                t.word(1),
                t.word(llvm::divideCeil(items.getWidth(), digitBits)),
                t.word(1), search, [&](Expr digit, ArrayRef<Expr> known) {
                  return t.updateIf(known[2] > room, known, [&] {
                    return findDigit(source, known, getShift(digit), known[3]);
                  });
                });
            return State{search[0] |
                         ((1 << search[3].toUnsigned(zero.getType())) - 1)};
          })
      .front();
}

/// The items come in any order. Those past `room` are counted, and lost.
Selection Selector::collect(const Source &source, Expr bound,
                            const ItemArray &target, Expr room) {
  Expr zero = t.word(0);
  Array counter = t.share(zero.getType(), 1);
  counter.set(zero, zero, eq(t.thread, 0));
  t.barrier();
  forEach(source, [&](ArrayRef<Expr> batch, ArrayRef<Expr> exist) {
    State areWithin;
    Expr count = zero;
    for (auto [item, exists] : llvm::zip_equal(batch, exist))
      count =
          count +
          t.word(areWithin.emplace_back(exists & !items.precedes(bound, item)));
    buildWhen(count > 0, [&] {
      Expr slot = counter.fetchAdd(zero, count);
      buildWhen(slot + count <= room, [&] {
        for (auto [item, isWithin] : llvm::zip_equal(batch, areWithin)) {
          target.set(slot, item, isWithin);
          slot = slot + t.word(isWithin);
        }
      });
    });
  });
  t.barrier();
  return {target, counter(zero), bound};
}

//===----------------------------------------------------------------------===//
// Sorting what is left
//===----------------------------------------------------------------------===//

/// An item's rank is the number of those that precede it. A few lanes count
/// those.
void Selector::storeByCounting(const Selection &left) {
  int64_t lanes = *t.count.getConstant() / capacity;
  Expr own = t.thread / lanes, lane = t.thread % lanes,
       exists = own < left.count;
  buildWhen(t.warp * (warpSize / lanes) < left.count, [&] {
    Expr item = left.items(own, exists);
    Expr rank = t.sum(t.word(0), (left.count - lane + (lanes - 1)) / lanes,
                      t.word(0), [&](Expr i) {
                        return t.word(
                            items.precedes(left.items(i * lanes + lane), item));
                      });
    for (int64_t distance = 1; distance < lanes; distance *= 2)
      rank = rank +
             t.shuffle(rank, t.word(distance), gpu::ShuffleMode::XOR).front();
    items.store(list, rank, item, exists & (rank < wanted) & eq(lane, 0));
  });
}

/// Deals the items into buckets, over the range of their keys, and ranks each
/// in its bucket by counting. Where ties crowd a bucket, it does nothing and
/// gives true.
Expr Selector::storeByBuckets(Expr count) {
  int64_t threads = *t.count.getConstant();
  Expr zero = t.word(0), none = items.getKey(items.getLast());
  State own, exist, ends{none, none.like(0)};
  for (int64_t slot = 0; slot < getRoom(capacity); slot += threads) {
    exist.push_back(t.thread + slot < count);
    Expr key = items.getKey(own.emplace_back(memory(t.thread + slot)));
    ends = {select(exist.back(), lesserUnsigned(ends[0], key), ends[0]),
            select(exist.back(), greaterUnsigned(ends[1], key), ends[1])};
  }
  t.clear(counters, bins);
  ends = t.merge(ends, {none.like(-1), none.like(0)}, /*inWarp=*/false,
                 [](ArrayRef<Expr> v) {
                   return State{lesserUnsigned(v[0], v[2]),
                                greaterUnsigned(v[1], v[3])};
                 });
  Expr shift = max(getBitWidth(none.getType()) - digitBits -
                       countLeadingZeros(ends[1] - ends[0]),
                   0);
  auto getBucket = [&](Expr item) {
    return t.word(shiftRightUnsigned(items.getKey(item) - ends[0], shift));
  };
  State slots;
  for (auto [item, exists] : llvm::zip_equal(own, exist))
    slots.push_back(t.updateIf(exists, zero, [&] {
                       return State{
                           counters.fetchAdd(getBucket(item), t.word(1))};
                     }).front());
  t.barrier();

  // Each count becomes where its bucket ends. Only those with a wanted item
  // matter.
  Array ofThread = counters.from(t.thread * (bins / threads));
  auto sizes = llvm::map_to_vector(llvm::seq(bins / threads), [&](int64_t i) {
    return ofThread(t.word(i));
  });
  Expr end = t.sumBefore(std::accumulate(sizes.begin(), sizes.end(), zero),
                         /*inWarp=*/false)
                 .first.front();
  State most{zero, zero};
  for (auto [i, size] : llvm::enumerate(sizes)) {
    most = {select(end < wanted, max(most[0], size), most[0]),
            select(end < wanted, end + size, most[1])};
    ofThread.set(t.word(int64_t(i)), end = end + size);
  }
  most = t.merge(most, {zero, zero}, /*inWarp=*/false, [](ArrayRef<Expr> v) {
    return State{max(v[0], v[2]), max(v[1], v[3])};
  });

  auto getStart = [&](Expr bucket, Expr exists) {
    return counters(bucket - 1, exists & (bucket > 0));
  };
  buildWhen(most[0] <= tuning::countedItems, [&] {
    for (auto [item, exists, slot] : llvm::zip_equal(own, exist, slots))
      memory.set(getStart(getBucket(item), exists) + slot, item, exists);
    t.barrier();
    t.forEach(most[1], [&](Expr slot) {
      Expr item = memory(slot), bucket = getBucket(item),
           start = getStart(bucket, k.boolean(true));
      Expr rank =
          t.fold(start, counters(bucket), t.word(1), start,
                 [&](Expr other, Expr before) {
                   return before + t.word(items.precedes(memory(other), item));
                 });
      items.store(list, rank, item, rank < wanted);
    });
  });
  return most[0] > tuning::countedItems;
}

void Selector::storeByNetwork(const Selection &left) {
  int64_t perThread = capacity / *t.count.getConstant();
  State own;
  for (int64_t i : llvm::seq(perThread)) {
    Expr slot = t.thread + t.count * i;
    own.push_back(select(slot < left.count, left.items(slot), items.getLast()));
  }
  for (auto [i, item] : llvm::enumerate(sortAcross(
           t, items, own, k.constant(capacity / perThread), memory))) {
    Expr rank = t.thread * perThread + i;
    items.store(list, rank, item, rank < wanted);
  }
}

void Selector::finish(const Source &source, Expr bound) {
  Expr room = t.word(getRoom(capacity));
  auto search = [&] { return State{narrow(source, memory, room).count}; };
  Expr count = bound.isNull() ? search().front()
                              : collect(source, bound, memory, room).count;
  if (!bound.isNull())
    count = t.updateIf(count > room, count, search).front();

  auto narrowTo = [&](Expr most) {
    State left = t.updateIf(count > most, {t.word(0), count}, [&] {
      return State{
          room,
          narrow(getSource(memory, count), memory.from(room), most).count};
    });
    return Selection{memory.from(left[0]), left[1], {}};
  };
  if (capacity == tuning::countedItems)
    return storeByCounting(narrowTo(few));
  buildWhen(storeByBuckets(count),
            [&] { storeByNetwork(narrowTo(t.word(capacity))); });
}

//===----------------------------------------------------------------------===//
// The launches
//===----------------------------------------------------------------------===//

static void findBests(KernelBuilder &k, const Lists &lists, const Items &items,
                      const ItemArray &bests, Expr segmentLength, Expr tiles) {
  constexpr int64_t warps = tuning::networkBlock / warpSize;
  Expr blocks = ceilDiv(tiles, warps);
  Threads t(k, "segments", k.product(lists.batch) * blocks,
            Team{.blockSize = k.constant(tuning::networkBlock),
                 .occupancy = tuning::segmentOccupancy});
  Expr listNumber = t.task / blocks,
       tile = t.word(t.task % blocks) * warps + t.warp,
       tileSize = t.word(segmentLength) * warpSize;
  Point list = unflatten(listNumber, lists.batch);
  buildWhen(tile < t.word(tiles), [&] {
    Expr start = tile * tileSize + t.lane;
    auto findBest = [&](bool isWhole) {
      auto load = [&](Expr position) {
        return lists.load(
            list, isWhole ? position : min(position, t.word(lists.length) - 1),
            k.boolean(true));
      };
      Expr none = items.getKey(items.getLast());
      return toValues(
          t.loop(start, start + tileSize, t.word(tuning::minSegment * warpSize),
                 {none, start}, [&](Expr first, ArrayRef<Expr> before) {
                   Expr key = before[0], turn = before[1] - first;
                   for (int64_t i : llvm::seq(tuning::minSegment)) {
                     Expr position = addExactly(first, t.word(i * warpSize)),
                          next = load(position);
                     Expr isBetter = isBelow(next, key);
                     if (!isWhole)
                       isBetter = isBetter & (position < t.word(lists.length));
                     key = select(isBetter, next, key);
                     turn = select(isBetter, i * warpSize, turn);
                   }
                   return State{key, first + turn};
                 }));
    };
    State found = toExprs(k.getBuilder(),
                          buildIf((tile + 1) * tileSize <= t.word(lists.length),
                                  [&] { return findBest(true); },
                                  [&] { return findBest(false); }));
    Expr best = select(start < t.word(lists.length),
                       items.make(found[0], found[1]), items.getLast());
    bests.from(listNumber * tiles * warpSize)
        .set(tile * warpSize + t.lane, best);
  });
}

void mlir::opk::selectByRadix(KernelBuilder &k, const Lists &lists,
                              int64_t capacity, bool bySegments) {
  Items items = Items::inWords(k, lists);
  Expr n = lists.length;
  int64_t blockSize = maxBlockThreads;
  if (capacity == tuning::countedItems &&
      !(n > tuning::maxSmallSelection).isTrue())
    blockSize = n.getConstant() ? capacity : 2 * capacity;
  if (!bySegments) {
    Selector selector(k, lists, items, capacity, blockSize);
    return selector.finish(selector.getList());
  }

  // With about half the root of n / k, the segments' bests and their members
  // cost the same to read.
  Expr segmentLength =
      max((1 << (ceilLog2(n / max(lists.wanted, 1)) >> 1)) >> 1,
          tuning::minSegment);
  Expr tiles = ceilDiv(n, segmentLength * warpSize),
       segments = tiles * warpSize;
  ItemArray bests(items, [&] {
    ImplicitLocOpBuilder &b = k.getBuilder();
    return Array(
        b, k.temporary(b.getI32Type(), k.product(lists.batch) * segments));
  });
  findBests(k, lists, items, bests, segmentLength, tiles);
  Selector selector(k, lists, items, capacity, blockSize);
  Selection chosen = selector.selectSegments(bests, segments);
  selector.finish(selector.getMembers(chosen, segmentLength), chosen.bound);
}
