//===- Sample.cpp - Drawing a token from each row of logits ---------------===//
//
// A cluster holds a row in registers, as the weights exp(logit - largest). The
// tokens that are kept are those whose weight is at least some threshold, which
// a radix select over the weights' bits finds. Its bins count tokens, and add
// up their weights as integers, so that the order of the additions does not
// matter.
//
//===----------------------------------------------------------------------===//

#include "Threads.h"

#include "Conversion/OpkToKernel/Decompositions.h"
#include "opk/Support/Builders.h"

#include "mlir/Dialect/Math/IR/Math.h"

#include <cmath>
#include <numeric>

using namespace mlir;
using namespace mlir::opk;
using State = Threads::State;

/// A warp finds a digit in two steps: among groups of bins, and in one group.
constexpr int64_t digitBits = 10, bins = 1 << digitBits, digits = 3;
/// The bits of a weight that are below the first digit, and those of an f32's
/// fraction.
constexpr int64_t lowBits = 19, fractionBits = 23;
/// A weight's key is this less its bits, so that the first bin has the
/// weight 1.
constexpr int64_t firstKey = 0x3F800000 + (1 << lowBits) - 1;
/// The bins reach down to this weight. All lighter tokens together are far
/// below the rounding of a sum, so a limit that reaches so far drops them.
constexpr double leastWeight = 0x1p-63;

static Expr addUp(ArrayRef<Expr> terms) {
  size_t half = terms.size() / 2;
  return half == 0
             ? terms.front()
             : addUp(terms.take_front(half)) + addUp(terms.drop_front(half));
}

namespace {
/// Which tokens a row keeps.
struct Limits {
  /// How many, as an i32, and what share of the weight. The highest values are
  /// no limit.
  Expr count, share;
  Expr limitsCount, limitsShare;
};

class Sampler {
public:
  /// Each thread holds `perThread` tokens, or else reads its tokens again each
  /// time.
  Sampler(SampleOp op, KernelBuilder &k, const Team &team, int64_t perThread,
          bool holds);
  void run();

private:
  using Visitor = function_ref<State(ArrayRef<Expr> state, ArrayRef<Expr> batch,
                                     Expr first)>;
  State load(Expr first);
  State weigh(State logits);
  /// Goes over the thread's logits, or once the largest is known, its weights.
  /// Each warp has adjacent tokens, which its lanes take in turn.
  State forEachBatch(ArrayRef<Expr> state, Visitor visit);
  Array inBlock(const Array &array, Expr block) {
    return t.blocks.is(1) ? array : array.inBlock(min(block, t.blocks - 1));
  }
  SmallVector<State> exchange(ArrayRef<Expr> own, ArrayRef<Expr> missing);
  State sumEachWarp(Expr threshold);

  Limits loadLimits();
  Expr findLargest(const Limits &limits);
  Expr getBinWeight(Expr count, Expr sum, Expr key);
  void fillBins(Expr digit, Expr low, Expr shift, Expr lastKey);
  State findBin(Expr digit, ArrayRef<Expr> search, Expr shift, Expr count,
                Expr weight);
  Expr findThreshold(const Limits &limits, Expr floor);
  std::pair<Expr, Expr> pick(ArrayRef<Expr> weights,
                             function_ref<Expr(Expr)> getTarget);
  void draw(Expr threshold, Expr uniform);

  SampleOp op;
  KernelBuilder &k;
  ImplicitLocOpBuilder &b;
  Shape batch;
  Threads t;
  int64_t perThread, maxBlocks, maxWarps;
  bool holds;
  Type f32 = b.getF32Type();
  /// A thread that streams a long row needs more bits for its sums.
  Type sumType = holds ? f32 : b.getF64Type(),
       binType = b.getIntegerType(holds ? 32 : 64);
  /// The low bits that a bin's sum leaves out, so that a block's tokens fit in
  /// it.
  int64_t droppedBits = holds ? 3 : 0;
  Point row;
  /// The row's tokens, a warp's, and that warp's number in the row.
  Expr tokens, span, warp;
  State held;
  Expr largest;
  /// For each digit: the block's bins, each block's groups of them, and the
  /// search.
  Array binCounts, binSums, groupCounts, groupWeights, outcomes;
};
} // namespace

Sampler::Sampler(SampleOp op, KernelBuilder &k, const Team &team,
                 int64_t perThread, bool holds)
    : op(op), k(k), b(k.getBuilder()), batch(k.shapeOf(op.getUniform())),
      t(k, holds ? "held" : "streamed", k.product(batch), team),
      perThread(perThread),
      maxBlocks(t.blocks.getConstant().value_or(maxClusterBlocks)),
      maxWarps(maxBlocks *
               t.warps.getConstant().value_or(team.maxBlockSize / warpSize)),
      holds(holds), row(unflatten(t.task, batch)),
      tokens(t.word(k.shapeOf(op.getLogits()).back())),
      span(holds ? t.word(perThread * warpSize)
                 : roundUp(ceilDiv(max(tokens, 1), t.warps),
                           perThread * warpSize)),
      warp(t.block * t.warps + t.warp) {}

//===----------------------------------------------------------------------===//
// The row
//===----------------------------------------------------------------------===//

State Sampler::load(Expr first) {
  return llvm::map_to_vector<6>(llvm::seq(perThread), [&](int64_t i) {
    Expr token = addExactly(first, t.word(i * warpSize)),
         exists = tokens - first > i * warpSize;
    Point at = row;
    at.push_back(token.to(b.getIndexType()));
    return select(exists, k.load(op.getLogits(), at, exists), -INFINITY);
  });
}

State Sampler::weigh(State logits) {
  for (Expr &x : logits)
    x = approx::exp((x - largest).to(f32));
  return logits;
}

State Sampler::forEachBatch(ArrayRef<Expr> state, Visitor visit) {
  Expr start = warp * span + t.lane;
  if (holds)
    return visit(state, held, start);
  return t.loop(t.word(0), span, t.word(perThread * warpSize), state,
                [&](Expr done, ArrayRef<Expr> before) {
                  State logits = load(start + done);
                  return visit(before,
                               largest.isNull() ? logits : weigh(logits),
                               start + done);
                });
}

/// For each of a warp's `own` values, gives a lane those of some adjacent warps
/// of the row, and the `missing` one past the last.
SmallVector<State> Sampler::exchange(ArrayRef<Expr> own,
                                     ArrayRef<Expr> missing) {
  SmallVector<Array> arrays;
  for (Expr value : own)
    inBlock(arrays.emplace_back(t.share(value.getType(), maxWarps)), t.lane)
        .set(warp, value, t.lane < t.blocks);
  t.teamBarrier();
  int64_t share = llvm::divideCeilSigned(maxWarps, warpSize);
  SmallVector<State> all(own.size());
  for (auto [values, array, other] : llvm::zip_equal(all, arrays, missing)) {
    for (int64_t i : llvm::seq(share)) {
      Expr entry = t.lane * share + i, exists = entry < t.blocks * t.warps;
      values.push_back(select(exists, array(entry, exists), other));
    }
  }
  return all;
}

/// The weight that each warp keeps, as `exchange` gives it.
State Sampler::sumEachWarp(Expr threshold) {
  Expr zero = Expr::constant(b, sumType, 0);
  State own =
      forEachBatch(zero, [&](ArrayRef<Expr> sum, ArrayRef<Expr> weights, Expr) {
        auto kept = llvm::map_to_vector(weights, [&](Expr w) {
          return threshold.isNull() ? w : select(w >= threshold, w, 0);
        });
        return State{sum[0] + addUp(kept).to(sumType)};
      });
  return exchange(t.sumEachInWarp(own), zero).front();
}

//===----------------------------------------------------------------------===//
// Which tokens are kept
//===----------------------------------------------------------------------===//

Limits Sampler::loadLimits() {
  Limits limits{getHighest(tokens), Expr::floatConstant(b, f32, INFINITY),
                k.boolean(false), k.boolean(false)};
  if (op.getTopK()) {
    Expr count = k.loadBroadcast(op.getTopK(), row);
    limits.limitsCount = (count > 0) & (count < tokens.to(count.getType()));
    limits.count = select(limits.limitsCount, t.word(count), limits.count);
  }
  if (op.getTopP()) {
    Expr share = maxNum(k.loadBroadcast(op.getTopP(), row), 0);
    limits.limitsShare = share < 1;
    limits.share = select(limits.limitsShare, share, limits.share);
  }
  return limits;
}

/// Sets `largest`, where NaN wins. Gives a logit that as many tokens reach as
/// may be kept: the least of the largest in so many groups of lanes.
Expr Sampler::findLargest(const Limits &limits) {
  Expr lowest = Expr::floatConstant(
      b, getComputeType(getElementTypeOrSelf(op.getLogits())), -INFINITY);
  Expr top = forEachBatch(lowest, [](ArrayRef<Expr> before,
                                     ArrayRef<Expr> logits, Expr) {
               return State{std::accumulate(logits.begin(), logits.end(),
                                            before[0], greater)};
             }).front();
  Expr floor = top, fullWarps = (tokens + span - warpSize) / span;
  for (int64_t distance = 1; distance < warpSize; distance *= 2) {
    auto getOther = [&](Expr x) {
      return t.shuffle(x, t.word(distance), gpu::ShuffleMode::XOR).front();
    };
    top = max(top, getOther(top));
    if (op.getTopK())
      floor = select(fullWarps * (warpSize / (2 * distance)) >= limits.count,
                     top, minNum(floor, getOther(floor)));
  }

  // No block may write to another until that has started.
  t.waitForCluster();
  State own{top}, missing{lowest};
  if (op.getTopK()) {
    own.push_back(select(warp < fullWarps, floor, INFINITY));
    missing.push_back(getHighest(top));
  }
  auto mergeAll = [&](ArrayRef<Expr> values, Expr identity,
                      Expr (*combine)(Expr, Expr)) {
    return t
        .merge(std::accumulate(values.begin(), values.end(), identity, combine),
               identity, /*inWarp=*/true,
               [&](ArrayRef<Expr> v) { return State{combine(v[0], v[1])}; })
        .front();
  };
  SmallVector<State> all = exchange(own, missing);
  largest = mergeAll(all[0], lowest, greater);
  return op.getTopK() ? select(fullWarps * warpSize >= limits.count,
                               mergeAll(all[1], missing[1], lesser), lowest)
                      : lowest;
}

/// The weight of `count` tokens in the bin that starts at `key`, whose
/// distances from that add up to `sum`. A bin's weights have one exponent.
Expr Sampler::getBinWeight(Expr count, Expr sum, Expr key) {
  Expr bits = firstKey - key;
  Expr unit = (bits & -(1 << fractionBits)).as(f32) *
              std::ldexp(1.0, int(droppedBits - fractionBits));
  return count.to(f32) * bits.as(f32) -
         sum.make<arith::UIToFPOp>(f32, sum) * unit;
}

/// Bins the keys from `low` up to `lastKey`, and tells each block the sums of
/// the groups.
void Sampler::fillBins(Expr digit, Expr low, Expr shift, Expr lastKey) {
  Array counts = binCounts.from(digit * bins),
        sums = binSums.from(digit * bins);
  forEachBatch({}, [&](ArrayRef<Expr>, ArrayRef<Expr> weights, Expr) {
    for (Expr weight : weights) {
      Expr distance = (firstKey - low) - getBits(weight);
      buildWhen(isBelow(distance, lastKey - low + 1), [&] {
        Expr bin = shiftRightUnsigned(distance, shift);
        counts.increment(bin, t.word(1));
        Expr inBin = (distance & ((1 << shift) - 1)) >> droppedBits;
        if (op.getTopP() && !tuning::get("NOSUM", 0))
          sums.increment(bin, inBin.to(binType));
      });
    }
    return State();
  });
  t.barrier();
  t.loop(t.warp, t.word(warpSize), t.warps, [&](Expr group) {
    Expr bin = group * warpSize + t.lane, count = counts(bin);
    State total = t.sumEachInWarp(
        {count, getBinWeight(count, sums(bin), low + (bin << shift))});
    Expr entry = (digit * maxBlocks + t.block) * warpSize + group;
    inBlock(groupCounts, t.lane).set(entry, total[0], t.lane < t.blocks);
    inBlock(groupWeights, t.lane).set(entry, total[1], t.lane < t.blocks);
  });
  t.teamBarrier();
}

/// A warp finds the first bin that reaches the limit `count` or `weight`. A
/// `search` has a bin's first key, the count and the weight before it, and the
/// bin's own count, which is 0 if no bin reaches a limit.
State Sampler::findBin(Expr digit, ArrayRef<Expr> search, Expr shift,
                       Expr count, Expr weight) {
  State found(search);
  Expr group;
  for (bool isGroup : {true, false}) {
    Expr step = t.word(isGroup ? warpSize : 1) << shift;
    State own{t.word(0), weight.like(0)};
    for (int64_t block : llvm::seq(maxBlocks)) {
      Expr exists = t.blocks > block;
      if (isGroup) {
        Expr entry = (digit * maxBlocks + block) * warpSize + t.lane;
        own = {own[0] + groupCounts(entry, exists),
               own[1] + groupWeights(entry, exists)};
        continue;
      }
      Expr bin = digit * bins + group * warpSize + t.lane,
           inBin = inBlock(binCounts, t.word(block))(bin, exists);
      own = {own[0] + inBin,
             own[1] + getBinWeight(inBin,
                                   inBlock(binSums, t.word(block))(bin, exists),
                                   found[0] + t.lane * step)};
    }
    State before = t.sumBefore(own, /*inWarp=*/true).first;
    before = {found[1] + before[0], found[2] + before[1]};
    Expr reaching = t.ballot((own[0] > 0) & ((before[0] + own[0] >= count) |
                                             (before[1] + own[1] >= weight)));
    // Where a group reaches a limit and, by rounding, none of its bins does,
    // the last is taken.
    Expr lane = findFirstOne(reaching | getLowest(reaching));
    State chosen =
        t.shuffle({before[0], before[1], select(eq(reaching, 0), 0, own[0])},
                  lane, gpu::ShuffleMode::IDX);
    found = {found[0] + lane * step, chosen[0], chosen[1], chosen[2]};
    group = lane;
  }
  return found;
}

/// The least weight that is kept. `floor` is a logit that none below is.
Expr Sampler::findThreshold(const Limits &limits, Expr floor) {
  Expr least = maxNum(weigh({floor}).front() * (1 - 0x1p-20), leastWeight),
       weight = limits.share;
  if (op.getTopP()) {
    Expr total = t.sumInWarp(addUp(sumEachWarp({}))).to(f32);
    weight = limits.share * total;
    // Tokens that are lighter than this weigh less than what is left out.
    least = maxNum(least, (1 - limits.share) * total * 0.99 *
                              approx::reciprocal(tokens.to(f32)));
  }
  Expr lastKey = firstKey - getBits(least), zero = t.word(0);
  // The last of the state is the last key that is kept, as far as is known.
  State search = t.loop(
      zero, t.word(digits), t.word(1),
      {zero, zero, weight.like(0), getHighest(zero), lastKey},
      [&](Expr digit, ArrayRef<Expr> known) {
        return t.updateIf(known[3] > 1, known, [&] {
          Expr shift = max(lowBits - digit * digitBits, 0);
          fillBins(digit, known[0], shift, known[4]);
          constexpr int64_t fields = 4;
          Array outcome = outcomes.from(digit * fields);
          buildWhen(eq(t.warp, 0), [&] {
            for (auto [i, value] : llvm::enumerate(
                     findBin(digit, known, shift, limits.count, weight)))
              outcome.set(t.word(int64_t(i)), getBits(value), eq(t.lane, 0));
          });
          t.barrier();
          State next = outcome.getSeveral(zero, fields);
          next[2] = next[2].as(f32);
          next.push_back(min(known[4], next[0] + (1 << shift) - 1));
          return next;
        });
      });
  return (firstKey - search.back()).as(f32);
}

//===----------------------------------------------------------------------===//
// Drawing
//===----------------------------------------------------------------------===//

/// Of a warp's `weights`, of which each lane has adjacent ones, the last that
/// is not 0 and starts by the target. Gives its number, and how far into it the
/// target is.
std::pair<Expr, Expr> Sampler::pick(ArrayRef<Expr> weights,
                                    function_ref<Expr(Expr)> getTarget) {
  auto [before, total] = t.sumBefore(addUp(weights), /*inWarp=*/true);
  Expr rest = getTarget(total[0]) - before[0], none = t.word(-1);
  State last{none, rest};
  for (auto [i, weight] : llvm::enumerate(weights)) {
    Expr isReached = (weight > 0) & (rest >= 0);
    last = {select(isReached, t.lane * weights.size() + i, last[0]),
            select(isReached, rest, last[1])};
    rest = rest - weight;
  }
  Expr lanes = t.ballot(last[0] >= 0);
  last = t.shuffle(last,
                   warpSize - 1 - lanes.make<math::CountLeadingZerosOp>(lanes),
                   gpu::ShuffleMode::IDX);
  return {last[0], last[1]};
}

/// Picks a warp, which picks one of its turns, and a lane in that.
void Sampler::draw(Expr threshold, Expr uniform) {
  auto [chosen, target] = pick(sumEachWarp(threshold), [&](Expr total) {
    return maxNum(uniform, 0).to(sumType) * total;
  });
  buildWhen(eq(chosen, warp), [&] {
    Expr zero = target.like(0);
    State turn = forEachBatch(
        {target, zero, zero, t.word(0)},
        [&](ArrayRef<Expr> before, ArrayRef<Expr> weights, Expr first) {
          State s(before);
          for (auto [i, weight] : llvm::enumerate(weights)) {
            Expr kept = threshold.isNull()
                            ? weight
                            : select(weight >= threshold, weight, 0);
            Expr total = t.sumInWarp(kept),
                 isReached = (total > 0) & (s[0] >= 0);
            s = {s[0] - total.to(sumType), select(isReached, s[0], s[1]),
                 select(isReached, kept.to(sumType), s[2]),
                 select(isReached, first + i * warpSize, s[3])};
          }
          return s;
        });
    Expr lane = pick(turn[2], [&](Expr) { return turn[1]; }).first;
    k.store(op.getTokens(), row, turn[3], eq(lane, t.lane));
  });
}

void Sampler::run() {
  t.arriveAtCluster();
  Limits limits = loadLimits();
  Expr uniform = k.load(op.getUniform(), row),
       isLimited = limits.limitsCount | limits.limitsShare;
  if (holds)
    held = load(warp * span + t.lane);
  if (!isLimited.isFalse()) {
    Type i32 = tokens.getType();
    t.clear(binCounts = t.share(i32, digits * bins), digits * bins);
    t.clear(binSums = t.share(binType, digits * bins), digits * bins);
    groupCounts = t.share(i32, digits * maxBlocks * warpSize);
    groupWeights = t.share(f32, digits * maxBlocks * warpSize);
    outcomes = t.share(i32, digits * 4);
  }

  Expr floor = findLargest(limits),
       isSound = abs(largest) < getHighest(largest);
  buildWhen(!isSound & eq(warp, 0) & eq(t.lane, 0), [&] {
    k.reportAt(k.boolean(true), t.task,
               "a row of logits has NaN or +inf, or nothing above -inf");
    k.store(op.getTokens(), row, t.word(0));
  });
  buildWhen(isSound, [&] {
    held = weigh(held);
    Expr threshold;
    if (!isLimited.isFalse())
      threshold = t.updateIf(isLimited, uniform.like(0), [&] {
                     return State{findThreshold(limits, floor)};
                   }).front();
    draw(threshold, uniform);
  });
}

static void sample(SampleOp op, KernelBuilder &k) {
  using namespace tuning;
  Expr tokens = k.shapeOf(op.getLogits()).back();
  // An f64 takes two registers.
  int64_t words = getElementTypeOrSelf(op.getLogits()).isF64() ? 2 : 1;
  int64_t usual = heldTokens / words,
          most = tokens.getConstant() ? maxHeldTokens / words : usual;
  auto hold = [&](Expr blocks) {
    Expr share = ceilDiv(tokens, blocks);
    Expr threads = clamp(roundUp(ceilDiv(share, usual), warpSize), networkBlock,
                         maxBlockThreads);
    threads = select(share <= samplingBlock * most, min(threads, samplingBlock),
                     threads);
    int64_t perThread = std::max<int64_t>(
        ceilDiv(share, threads).getConstant().value_or(usual), 1);
    int64_t occupancy =
        maxBlockThreads / threads.getConstant().value_or(maxBlockThreads);
    Sampler(op, k, {threads, maxBlockThreads, occupancy, blocks}, perThread,
            /*holds=*/true)
        .run();
  };
  Expr blocks = clamp(ceilDiv(tokens, samplingBlock * usual), 1,
                      get("MAXC", maxClusterBlocks));
  Expr fitsCluster = k.boolean(k.getTarget().hasClusters) & (blocks > 1) &
                     (tokens <= maxClusterBlocks * maxBlockThreads * most);
  k.choose({
      {eq(k.product(k.shapeOf(op.getUniform())), 0), [] {}},
      {fitsCluster, [&] { hold(blocks); }},
      {tokens <= maxBlockThreads * most, [&] { hold(k.constant(1)); }},
      {k.boolean(true),
       [&] {
         Sampler(op, k, {k.constant(maxBlockThreads)}, streamedTokens,
                 /*holds=*/false)
             .run();
       }},
  });
}

void mlir::opk::addSample(Decompositions &table) { table.add(sample); }
