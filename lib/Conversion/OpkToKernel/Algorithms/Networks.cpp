//===- Networks.cpp - Sorting networks in registers -----------------------===//
//
// A thread sorts its own items. Sorted runs then merge in pairs, by Batcher's
// bitonic merge in the form where every comparison points the same way: the
// first step compares each item with its mirror image in the other run, and
// each later step halves the distance.
//
//===----------------------------------------------------------------------===//

#include "Lists.h"

#include "opk/Support/Builders.h"

using namespace mlir;
using namespace mlir::opk;
using State = Threads::State;

//===----------------------------------------------------------------------===//
// Within a thread, whose items are a power of two
//===----------------------------------------------------------------------===//

static void order(const Items &items, Expr &x, Expr &y) {
  Expr earlier = items.getEarlier(x, y);
  y = items.getLater(x, y, earlier);
  x = earlier;
}

/// By Batcher's odd-even merges, which take fewer comparisons than bitonic
/// ones.
static State sortOwn(const Items &items, ArrayRef<Expr> unsorted) {
  State own(unsorted);
  for (size_t run = 1; run < own.size(); run *= 2)
    for (size_t distance = run; distance > 0; distance /= 2)
      for (size_t first = distance % run; first + distance < own.size();
           first += 2 * distance)
        for (size_t i : llvm::seq(first, first + distance))
          if (i / (2 * run) == (i + distance) / (2 * run))
            order(items, own[i], own[i + distance]);
  return own;
}

/// Sorts a bitonic sequence.
static State mergeOwn(const Items &items, State own) {
  for (size_t distance = own.size() / 2; distance > 0; distance /= 2)
    for (size_t i : llvm::seq(own.size()))
      if ((i & distance) == 0)
        order(items, own[i], own[i + distance]);
  return own;
}

/// The first half of two sorted runs, in order.
static State keepFirst(const Items &items, State x, ArrayRef<Expr> y) {
  for (auto [own, other] : llvm::zip_equal(x, llvm::reverse(y)))
    own = items.getEarlier(own, other);
  return mergeOwn(items, std::move(x));
}

//===----------------------------------------------------------------------===//
// Across threads
//===----------------------------------------------------------------------===//

/// An odd pitch spreads the threads over the banks.
static Expr getPitch(Threads &t, ArrayRef<Expr> own) {
  return t.word(std::ssize(own) | 1);
}

static void share(Threads &t, ArrayRef<Expr> own, const ItemArray &scratch) {
  ItemArray place = scratch.from(t.thread * getPitch(t, own));
  for (auto [i, item] : llvm::enumerate(own))
    place.set(t.word(int64_t(i)), item);
}

State mlir::opk::sortAcross(Threads &t, const Items &items, ArrayRef<Expr> own,
                            Expr lanes, const ItemArray &scratch) {
  // Of each pair, the thread that has the bit `distance` keeps the later items.
  auto exchange = [&](ArrayRef<Expr> mine, Expr distance, bool mirrors) {
    Expr mask = mirrors ? 2 * distance - 1 : distance;
    auto viaShared = [&] {
      t.barrier();
      share(t, mine, scratch);
      t.barrier();
      ItemArray place = scratch.from((t.thread ^ mask) * getPitch(t, mine));
      return llvm::map_to_vector<6>(
          llvm::seq(std::ssize(mine)),
          [&](int64_t i) { return place(t.word(i)).get(); });
    };
    auto viaShuffles = [&] {
      return toValues(t.shuffle(mine, mask, gpu::ShuffleMode::XOR));
    };
    State others = toExprs(mask.getBuilder(),
                           buildIf((lanes > warpSize) & (distance >= warpSize),
                                   viaShared, viaShuffles));
    if (mirrors)
      std::ranges::reverse(others);
    Expr takesLater = ne(t.thread & distance, 0);
    for (auto [other, item] : llvm::zip_equal(others, mine))
      other = items.take(item, other, takesLater);
    return others;
  };
  Expr zero = t.word(0), one = t.word(1);
  return t.loop(
      zero, t.word(ceilLog2(lanes)), one, sortOwn(items, own),
      [&](Expr level, ArrayRef<Expr> runs) {
        State mirrored = exchange(runs, one << level, /*mirrors=*/true);
        return mergeOwn(items, t.loop(zero, level, one, mirrored,
                                      [&](Expr step, ArrayRef<Expr> halves) {
                                        return exchange(
                                            halves, one << (level - 1 - step),
                                            /*mirrors=*/false);
                                      }));
      });
}

namespace {
/// A launch in which each list has some adjacent threads, a power of two.
struct Groups {
  Groups(KernelBuilder &k, StringRef stage, const Lists &lists, Expr width,
         int64_t maxWidth)
      : blockSize(maxWidth > tuning::networkBlock
                      ? max(width, tuning::networkBlock)
                      : k.constant(tuning::networkBlock)),
        count(k.product(lists.batch)), perBlock(blockSize >> ceilLog2(width)),
        t(k, stage, ceilDiv(count, perBlock),
          Team{blockSize, std::max(maxWidth, tuning::networkBlock),
               std::max<int64_t>(
                   tuning::networkThreads /
                       std::max(blockSize.getConstant().value_or(maxWidth),
                                tuning::networkBlock),
                   1)}),
        lanes(t.word(width)), lane(t.thread & (lanes - 1)) {
    Expr number = t.task * perBlock +
                  (t.thread >> t.word(ceilLog2(width))).to(count.getType());
    hasList =
        eq(count % perBlock, 0).isTrue() ? k.boolean(true) : number < count;
    list = unflatten(number, lists.batch);
  }

  /// The thread's `i`-th of the numbers from `first` on, and whether that is
  /// below `end`. The numbers stop at `bound`.
  std::pair<Expr, Expr> getShare(Expr first, int64_t i, Expr end, Expr bound) {
    Expr number = addExactly(addExactly(first, lane), lanes * i);
    return {number, (bound <= end).isTrue() ? hasList
                                            : hasList & (number < t.word(end))};
  }

  Expr blockSize, count, perBlock;
  Threads t;
  Expr lanes, lane, hasList;
  Point list;
};
} // namespace

void mlir::opk::sortByNetwork(KernelBuilder &k, const Lists &lists,
                              int64_t perThread) {
  Items items(k, lists, tuning::maxNetworkList);
  Expr width = powerOfTwoCeil(ceilDiv(lists.length, perThread));
  Groups g(k, "network", lists, width,
           tuning::maxNetworkList / std::max(perThread, tuning::fewItems));
  Threads &t = g.t;
  ItemArray scratch(items, [&] {
    return t.share(t.lane.getType(), g.blockSize * (perThread | 1));
  });
  State own;
  for (int64_t i : llvm::seq(perThread)) {
    auto [position, exists] =
        g.getShare(t.word(0), i, lists.length, width * perThread);
    own.push_back(items.load(g.list, position, exists));
  }
  own = sortAcross(t, items, own, width, scratch);

  // Adjacent threads are to store adjacent ranks.
  auto barrier = [&] {
    (width <= warpSize).isTrue() ? t.warpBarrier() : t.barrier();
  };
  barrier();
  share(t, own, scratch);
  barrier();
  ItemArray sorted = scratch.from((t.thread - g.lane) * getPitch(t, own));
  for (int64_t i : llvm::seq(perThread)) {
    auto [rank, isWanted] =
        g.getShare(t.word(0), i, lists.wanted, width * perThread);
    Expr gaps = perThread == 1 ? t.word(0) : rank >> llvm::Log2_64(perThread);
    items.store(g.list, rank, sorted(rank + gaps), isWanted);
  }
}

void mlir::opk::selectByNetwork(KernelBuilder &k, const Lists &lists,
                                int64_t kept) {
  Items items(k, lists, tuning::maxKeptList);
  // Lanes repeat each other's work as they merge, so a list gets only as many
  // as it takes to fill the GPU.
  Expr n = lists.length, count = k.product(lists.batch);
  Expr width = powerOfTwoCeil(
      clamp(min(ceilDiv(n, kept), tuning::keepingThreads / max(count, 1)),
            tuning::minKeepingLanes, warpSize));
  int64_t batch = std::max(std::min(powerOfTwoCeil(ceilDiv(n, width))
                                        .getConstant()
                                        .value_or(tuning::keptBatch / 4),
                                    tuning::keptBatch),
                           kept);
  Groups g(k, "network", lists, width, warpSize);
  Threads &t = g.t;

  Expr step = width * batch;
  auto loadBatch = [&](Expr first) {
    return llvm::map_to_vector<6>(llvm::seq(batch), [&](int64_t i) {
      auto [position, exists] = g.getShare(first, i, n, roundUp(n, step));
      return items.load(g.list, position, exists);
    });
  };
  auto takeBatch = [&](State best, ArrayRef<Expr> next) {
    for (int64_t i = 0; i < batch; i += kept) {
      State run = sortOwn(items, next.slice(i, kept));
      best = best.empty() ? run : keepFirst(items, best, run);
    }
    return best;
  };
  State best = t.loop(t.word(step), t.word(n), t.word(step),
                      takeBatch({}, loadBatch(t.word(0))),
                      [&](Expr first, ArrayRef<Expr> before) {
                        return takeBatch(State(before), loadBatch(first));
                      });
  best = t.loop(t.word(0), t.word(ceilLog2(width)), t.word(1), best,
                [&](Expr level, ArrayRef<Expr> own) {
                  return keepFirst(
                      items, State(own),
                      t.shuffle(own, 1 << level, gpu::ShuffleMode::XOR));
                });

  // Each lane has them all, and stores those of every few ranks.
  int64_t turn =
      std::min(width.getConstant().value_or(tuning::minKeepingLanes), kept);
  for (int64_t first = 0; first < kept; first += turn) {
    Expr item = best[first], rank = g.lane + first;
    for (int64_t i : llvm::seq<int64_t>(1, turn))
      item = select(eq(g.lane, i), best[first + i], item);
    items.store(g.list, rank, item,
                g.hasList & (g.lane < turn) & (rank < t.word(lists.wanted)));
  }
}
