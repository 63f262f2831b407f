//===- Sample.cpp - Drawing a token from each row of logits ---------------===//
//
// The tokens that are kept are those whose logit reaches some threshold. A
// cluster reads a row twice, the second time from the cache, and never sorts
// it:
//
//   1. It counts the logits in narrow bins. A bin's weight is then known to 1%,
//      which puts the threshold in a *bracket* of a few bins.
//   2. Each warp adds up the weights, exp(logit - largest), of its adjacent
//      tokens that are above the bracket. Those in it are *candidates*, and go
//      to the first block.
//
// That block finds the threshold among the candidates by a radix select, picks
// a warp, and reads its tokens once more. Candidates arrive in any order, so
// their weights are added as integers.
//
//===----------------------------------------------------------------------===//

#include "Threads.h"

#include "Conversion/OpkToKernel/Decompositions.h"
#include "opk/Dialect/Plan/IR/PlanOps.h"
#include "opk/Support/Builders.h"

#include "mlir/Dialect/Math/IR/Math.h"

#include <cmath>
#include <numbers>
#include <numeric>

using namespace mlir;
using namespace mlir::opk;
using State = Threads::State;

/// The weight halves every `binsPerOctave` bins. They are laid around a guess
/// at the largest logit, which falls in `guessedBin`. The last bin takes all
/// that is 2^44 times lighter than that, which is far below the rounding of a
/// sum, and is never kept.
constexpr int64_t bins = 4096, binsPerOctave = 32,
                  guessedBin = bins - 44 * binsPerOctave;
/// A bin's width, and the share of it that covers any rounding.
constexpr double binWidth = std::numbers::ln2 / binsPerOctave, doubt = 0.01;
/// The bins from the largest logit on that are searched for the bracket.
constexpr int64_t searchedBins = 2048, binsPerLoad = maxAccessBytes / wordBytes;
/// An f32 this large has no fraction, so adding it rounds to a bin.
constexpr double firstBin = 0x1.8p23;
constexpr int64_t digitBits = 10, digits = 1 << digitBits;
/// What a sum of weights comes to at most, as an integer.
constexpr double units = 0x1p30;

static Expr addUp(ArrayRef<Expr> terms) {
  size_t half = terms.size() / 2;
  return half == 0
             ? terms.front()
             : addUp(terms.take_front(half)) + addUp(terms.drop_front(half));
}

namespace {
/// Which tokens a row keeps: how many, and what share of the weight.
struct Limits {
  Expr count, share;
};

/// The least and the greatest gap that the threshold may have.
struct Bracket {
  Expr first, last;
};

class Sampler {
public:
  Sampler(SampleOp op, KernelBuilder &k, int64_t blockSize, Expr blocks);
  void run();

private:
  using Visitor = function_ref<State(ArrayRef<Expr> state,
                                     ArrayRef<Expr> logits, Expr first)>;
  Expr load(Expr token, Expr exists);
  State load(Expr first, Expr end, int64_t count, int64_t step);
  State loadBatch(Expr first);
  /// Goes over the warp's tokens, which its lanes take in turn.
  State forEachBatch(ArrayRef<Expr> state, Visitor visit, Expr skipped);
  Array inBlock(const Array &array, Expr block) {
    return t.blocks.is(1) ? array : array.inBlock(min(block, t.blocks - 1));
  }
  Expr findLargestInWarp(Expr x);
  State findLeast(ArrayRef<Expr> values);

  /// How far a logit is below the largest, and its weight.
  Expr getGap(Expr logit) { return (largest - logit).to(f32); }
  static Expr weigh(Expr gap) { return approx::exp(-gap); }
  /// Counted from `firstBin`, and not yet brought into range.
  Expr getBin(Expr logit) {
    Expr gap = (guess - logit).to(f32);
    return gap.make<math::FmaOp>(gap, gap.like(1 / binWidth),
                                 gap.like(firstBin + guessedBin));
  }

  Limits loadLimits();
  void countInBins(ArrayRef<Expr> logits);
  void findLargest();
  Array sumBins(Expr start);
  Bracket findBracket();
  void sumAbove();
  State getFound();
  State forEachCandidate(
      ArrayRef<Expr> state,
      function_ref<State(ArrayRef<Expr>, Expr key, Expr token, Expr exists)>
          visit);
  State narrow(ArrayRef<Expr> search, Expr scale, Expr wanted);
  std::pair<Expr, Expr> findThreshold(Expr total, Expr above, Expr countAbove);
  State pick(ArrayRef<Expr> weights, function_ref<Expr(Expr)> getTarget);
  State loadForWarps(const Array &array);
  State pickWarp(Expr uniform);
  void draw(Expr uniform);

  SampleOp op;
  KernelBuilder &k;
  ImplicitLocOpBuilder &b;
  Shape batch;
  Threads t;
  int64_t blockSize, maxBlocks, maxWarps, perThread, room;
  bool hasLimits = op.getTopK() || op.getTopP();
  Type i32 = b.getI32Type(), f32 = b.getF32Type(), f64 = b.getF64Type();
  Point row;
  /// The row's tokens and warps, a warp's tokens, and that warp's number.
  Expr tokens, warps, span, warp;
  Limits limits;
  Expr guess, largest;
  Bracket bracket;
  /// The greatest gap that is kept.
  Expr threshold;
  Array counters;
  /// What the first block is told: each warp's sums, each block's number of
  /// candidates, and their gaps and tokens, which the blocks' slots hold in
  /// turn.
  Array warpTotals, warpsAbove, warpCounts, found, gaps, candidates;
  Expr slotBits;
  bool isFirstVisit = true;
};
} // namespace

Sampler::Sampler(SampleOp op, KernelBuilder &k, int64_t blockSize, Expr blocks)
    : op(op), k(k), b(k.getBuilder()), batch(k.shapeOf(op.getUniform())),
      t(k, "draw", k.product(batch),
        {k.constant(blockSize), blockSize, tuning::samplingThreads / blockSize,
         blocks}),
      blockSize(blockSize),
      maxBlocks(blocks.getConstant().value_or(maxClusterBlocks)),
      maxWarps(maxBlocks * blockSize / warpSize), row(unflatten(t.task, batch)),
      tokens(t.word(k.shapeOf(op.getLogits()).back())),
      warps(t.blocks * t.warps), warp(t.block * t.warps + t.warp),
      slotBits(t.word(ceilLog2(blocks))) {
  Expr length = k.shapeOf(op.getLogits()).back();
  int64_t most =
      powerOfTwoCeil(length).getConstant().value_or(maxOrderedElements);
  perThread =
      std::clamp<int64_t>(most / blockSize, 1,
                          tuning::samplingBatch * wordBytes /
                              plan::getElementBytes(getComputeType(
                                  getElementTypeOrSelf(op.getLogits()))));
  room = std::min(most, tuning::samplingCandidates * (blocks.is(1) ? 1 : 2));
  span = t.word(roundUp(
      ceilDiv(max(length, 1), blocks * (blockSize / warpSize)), warpSize));
}

//===----------------------------------------------------------------------===//
// The row
//===----------------------------------------------------------------------===//

Expr Sampler::load(Expr token, Expr exists) {
  Point at = row;
  at.push_back(token.to(b.getIndexType()));
  return select(exists, k.load(op.getLogits(), at, exists), -INFINITY);
}

State Sampler::load(Expr first, Expr end, int64_t count, int64_t step) {
  Expr left = min(end, tokens) - first;
  return llvm::map_to_vector<6>(llvm::seq(count), [&](int64_t i) {
    return load(addExactly(first, t.word(i * step)), left > i * step);
  });
}

/// Most batches are whole, and need no test for each token.
State Sampler::loadBatch(Expr first) {
  Expr end = min((warp + 1) * span, tokens);
  auto loadWhole = [&] {
    return llvm::map_to_vector<6>(llvm::seq(perThread), [&](int64_t i) {
      return load(addExactly(first, t.word(i * warpSize)), k.boolean(true))
          .get();
    });
  };
  return toExprs(
      b, buildIf(first - t.lane + perThread * warpSize <= end, loadWhole, [&] {
        return toValues(load(first, end, perThread, warpSize));
      }));
}

State Sampler::forEachBatch(ArrayRef<Expr> state, Visitor visit, Expr skipped) {
  return t.loop(skipped, span, t.word(perThread * warpSize), state,
                [&](Expr done, ArrayRef<Expr> before) {
                  Expr first = warp * span + done + t.lane;
                  return visit(before, loadBatch(first), first);
                });
}

/// NaN wins. Integers in the same order take one instruction.
Expr Sampler::findLargestInWarp(Expr x) {
  auto flip = [](Expr bits) {
    return bits ^
           ((bits >> (getBitWidth(bits.getType()) - 1)) & getHighest(bits));
  };
  Expr key = flip(getBits(x));
  key = t.merge(select(isNan(x), getHighest(key), key), getLowest(key),
                /*inWarp=*/true,
                [](ArrayRef<Expr> v) { return State{max(v[0], v[1])}; })
            .front();
  return flip(key).as(x.getType());
}

/// The least of each of some i32 in the block.
State Sampler::findLeast(ArrayRef<Expr> values) {
  return t.merge(values, State(values.size(), getHighest(tokens)),
                 /*inWarp=*/false, [&](ArrayRef<Expr> v) {
                   return llvm::map_to_vector<6>(
                       llvm::seq(values.size()), [&](size_t i) {
                         return min(v[i], v[values.size() + i]);
                       });
                 });
}

//===----------------------------------------------------------------------===//
// The first reading
//===----------------------------------------------------------------------===//

/// No count reaches the highest i32, and no weight an infinite share.
Limits Sampler::loadLimits() {
  Limits given{getHighest(tokens), Expr::floatConstant(b, f32, INFINITY)};
  if (op.getTopK()) {
    Expr count = k.loadBroadcast(op.getTopK(), row);
    given.count = select((count > 0) & (count < tokens.to(count.getType())),
                         t.word(count), given.count);
  }
  if (op.getTopP()) {
    Expr share = maxNum(k.loadBroadcast(op.getTopP(), row), 0);
    given.share = select(share < 1, share, given.share);
  }
  return given;
}

void Sampler::countInBins(ArrayRef<Expr> logits) {
  for (Expr logit : logits)
    counters.increment(
        getBits(minNum(maxNum(getBin(logit), firstBin), firstBin + bins - 1)) &
            (bins - 1),
        t.word(1));
}

/// Sets `largest`, where NaN wins, and fills the bins.
void Sampler::findLargest() {
  if (hasLimits)
    guess = load(t.lane * (tokens / warpSize), tokens > 0);
  State first = loadBatch(warp * span + t.lane);
  Expr lowest = getLowest(first.front());
  if (hasLimits) {
    t.clear(counters, guessedBin + searchedBins);
    found.set(t.word(maxClusterBlocks), t.word(0), eq(t.thread, 0));
    t.barrier();
    guess = findLargestInWarp(guess);
  }
  auto take = [&](ArrayRef<Expr> before, ArrayRef<Expr> logits, Expr) {
    if (hasLimits)
      countInBins(logits);
    return State{
        std::accumulate(logits.begin(), logits.end(), before[0], greater)};
  };
  Expr own = findLargestInWarp(
      forEachBatch(take(lowest, first, {}), take, t.word(perThread * warpSize))
          .front());

  // No block may write to another until that has started.
  t.waitForCluster();
  Array tops = t.share(own.getType(), maxWarps);
  inBlock(tops, t.lane).set(warp, own, t.lane < t.blocks);
  t.teamBarrier();
  own = lowest;
  for (int64_t i = 0; i < maxWarps; i += warpSize)
    own = max(own, tops(min(t.lane + i, warps - 1)));
  largest = findLargestInWarp(own);
}

/// The whole row's counts, from the bin `start` on. Each block adds up some of
/// the bins, and tells the others.
Array Sampler::sumBins(Expr start) {
  if (t.blocks.is(1))
    return counters.from(start);
  Array ofRow = t.share(i32, searchedBins);
  Expr share = ceilDiv(t.word(searchedBins / binsPerLoad), t.blocks),
       first = (t.block * share + t.thread) * binsPerLoad;
  buildWhen((t.thread < share) & (first < searchedBins), [&] {
    State sums(binsPerLoad, t.word(0));
    for (int64_t block : llvm::seq(maxBlocks))
      for (auto [count, sum] : llvm::zip_equal(
               inBlock(counters, t.word(block))
                   .getSeveral(start + first, binsPerLoad, t.blocks > block),
               sums))
        sum = sum + count;
    for (int64_t block : llvm::seq(maxBlocks))
      inBlock(ofRow, t.word(block)).setSeveral(first, sums, t.blocks > block);
  });
  t.teamBarrier();
  return ofRow;
}

Bracket Sampler::findBracket() {
  Expr top = getBin(largest);
  Expr isOff = !((top > firstBin) & (top <= firstBin + guessedBin));
  guess = select(isOff, largest, guess);
  buildWhen(isOff, [&] {
    t.clear(counters, bins);
    t.barrier();
    forEachBatch(
        {},
        [&](ArrayRef<Expr>, ArrayRef<Expr> logits, Expr) {
          countInBins(logits);
          return State();
        },
        t.word(0));
    t.teamBarrier();
  });

  int64_t share = searchedBins / blockSize;
  Expr start = getBits(getBin(largest)) & (bins - binsPerLoad),
       own = start + t.thread * share;
  Array ofRow = sumBins(start);
  State counts;
  for (int64_t i = 0; i < share; i += binsPerLoad)
    counts.append(ofRow.getSeveral(t.thread * share + i, binsPerLoad));
  State weights;
  Expr heaviest = weigh((t.thread * share).to(f32) * binWidth);
  for (auto [i, count] : llvm::enumerate(counts)) {
    count = select(own + i < bins - 1, count, 0);
    weights.push_back(count.to(f32) *
                      (heaviest * std::exp(-double(i) * binWidth)));
  }

  // The odds of the tokens so far, against the rest, are known to a bin's
  // width.
  auto [sums, totals] =
      t.sumBefore({addUp(counts), addUp(weights)}, /*inWarp=*/false);
  Expr last = min(start + searchedBins, bins - 1) - 1;
  State least{last, last};
  for (auto [i, count, weight] : llvm::enumerate(counts, weights)) {
    sums = {sums[0] + count, sums[1] + weight};
    for (auto [bin, sign] : llvm::zip_equal(least, std::array{1, -1})) {
      Expr odds = (1 - limits.share) * std::exp(sign * (1 + doubt) * binWidth);
      Expr isHeavy =
          sums[1] * odds >= max(totals[1] - sums[1], 0) * limits.share;
      bin = select((count > 0) & ((sums[0] >= limits.count) | isHeavy),
                   min(bin, own + i), bin);
    }
  }
  least = findLeast(least);
  auto getEdge = [&](Expr bin, int sign) {
    return ((bin - guessedBin).to(f32) + sign * (0.5 + doubt)) * binWidth +
           getGap(guess);
  };
  return {getEdge(least[0], -1), getEdge(least[1], 1)};
}

//===----------------------------------------------------------------------===//
// The second reading
//===----------------------------------------------------------------------===//

void Sampler::sumAbove() {
  Expr zero = Expr::constant(b, f64, 0), leader = t.word(0),
       next = t.word(maxClusterBlocks);
  State sums = forEachBatch(
      {zero, zero, t.word(0)},
      [&](ArrayRef<Expr> before, ArrayRef<Expr> logits, Expr first) {
        Expr total = Expr::constant(b, f32, 0), above = total,
             flags = t.word(0), count = before[2];
        for (auto [i, logit] : llvm::enumerate(logits)) {
          Expr gap = getGap(logit), weight = weigh(gap);
          total = total + weight;
          if (!hasLimits)
            continue;
          Expr isAbove = gap < bracket.first;
          count = select(isAbove, count + 1, count);
          above = select(isAbove, above + weight, above);
          flags =
              select(!isAbove & (gap <= bracket.last), flags | (1 << i), flags);
        }
        // Candidates are few, so loading one again is cheaper than a test for
        // each register.
        if (hasLimits) {
          buildWhen(ne(flags, 0), [&] {
            Expr slots = countOnes(flags), slot = found.fetchAdd(next, slots);
            t.fold(slot,
                   select(slot + slots <= room >> slotBits, slot + slots, 0),
                   t.word(1), flags, [&](Expr i, Expr left) {
                     inBlock(candidates, leader)
                         .set((i << slotBits) + t.block,
                              first + findFirstOne(left) * warpSize);
                     return left & (left - 1);
                   });
          });
        }
        return State{before[0] + total.to(f64),
                     before[1] + (hasLimits ? above : total).to(f64),
                     op.getTopK() ? count : before[2]};
      },
      t.word(0));
  sums = t.sumEachInWarp({sums[0].to(f32), sums[1].to(f32), sums[2]});
  for (auto [array, sum] :
       llvm::zip_equal(std::array{warpTotals, warpsAbove, warpCounts}, sums))
    inBlock(array, leader).set(warp, sum, eq(t.lane, 0));
  if (hasLimits) {
    t.barrier();
    inBlock(found, leader).set(t.block, found(next), eq(t.thread, 0));
  }
  t.teamBarrier();
}

//===----------------------------------------------------------------------===//
// The first block alone
//===----------------------------------------------------------------------===//

/// How many candidates each block has.
State Sampler::getFound() {
  return llvm::map_to_vector<6>(llvm::seq(maxBlocks), [&](int64_t block) {
    return found(t.word(block), t.blocks > block);
  });
}

/// A candidate's key is the bits of its gap. If they are too many to have been
/// stored, this finds them in the row.
State Sampler::forEachCandidate(
    ArrayRef<Expr> state,
    function_ref<State(ArrayRef<Expr>, Expr, Expr, Expr)> visit) {
  State counts = getFound();
  Expr most = std::accumulate(counts.begin(), counts.end(), t.word(0), greater);
  Expr areStored = most <= room >> slotBits,
       block = t.thread & ((1 << slotBits) - 1);
  State after = t.loop(
      t.thread, found(block, areStored & (block < t.blocks)) << slotBits,
      t.count, state, [&](Expr i, ArrayRef<Expr> before) {
        if (isFirstVisit)
          gaps.set(i, getGap(load(candidates(i), k.boolean(true))));
        return visit(before, getBits(gaps(i)), candidates(i), k.boolean(true));
      });
  isFirstVisit = false;
  constexpr int64_t batch = tuning::fewItems;
  return t.loop(t.thread, select(areStored, 0, tokens), t.count * batch, after,
                [&](Expr first, ArrayRef<Expr> before) {
                  State next(before);
                  for (auto [i, logit] :
                       llvm::enumerate(load(first, tokens, batch, blockSize))) {
                    Expr gap = getGap(logit);
                    next =
                        visit(next, getBits(gap), first + i * blockSize,
                              (gap >= bracket.first) & (gap <= bracket.last));
                  }
                  return next;
                });
}

/// A weight in units of `1 / scale`. It rounds up or down by a hash of the
/// token, so that the errors of many equal weights do not add up.
static Expr quantize(Expr key, Expr token, Expr scale) {
  Type f32 = scale.getType();
  Expr dither =
      shiftRightUnsigned(token * int32_t(0x9E3779B9), 8).to(f32) * 0x1p-24;
  return (approx::exp(-key.as(f32)) * scale + dither).to(token.getType());
}

/// Takes one digit of the threshold's key. A `search` has the least and the
/// greatest that it may be, the count and the weight of the tokens before them,
/// and the count within.
State Sampler::narrow(ArrayRef<Expr> search, Expr scale, Expr wanted) {
  Expr low = search[0], high = search[1], range = high - low,
       shift = max(32 - digitBits - countLeadingZeros(range), 0);
  t.clear(counters, 2 * digits);
  t.barrier();
  forEachCandidate({}, [&](ArrayRef<Expr>, Expr key, Expr token, Expr exists) {
    buildWhen(exists & isBelow(key - low, range + 1), [&] {
      counters.increment((key - low) >> shift, t.word(1));
      counters.increment(((key - low) >> shift) + digits,
                         quantize(key, token, scale));
    });
    return State();
  });
  t.barrier();

  int64_t share = digits / blockSize;
  State counts, weights;
  for (int64_t i : llvm::seq(share)) {
    counts.push_back(counters(t.thread * share + i));
    weights.push_back(counters(t.thread * share + i + digits));
  }
  State sums =
      t.sumBefore({addUp(counts), addUp(weights)}, /*inWarp=*/false).first;
  sums = {sums[0] + search[2], sums[1] + search[3]};
  // One digit passes a limit, unless by rounding none does. Then the last is
  // taken.
  auto reaches = [&] {
    return (sums[0] >= limits.count) | (sums[1] >= wanted);
  };
  Array outcome = t.share(i32, 4);
  for (auto [i, count, weight] : llvm::enumerate(counts, weights)) {
    Expr digit = t.thread * share + i, isOpen = eq(digit, 0) | !reaches();
    State before = std::exchange(sums, {sums[0] + count, sums[1] + weight});
    outcome.setSeveral(t.word(0), {digit, before[0], before[1], count},
                       isOpen & (reaches() | eq(digit, range >> shift)) &
                           (digit <= range >> shift));
  }
  t.barrier();
  State chosen = outcome.getSeveral(t.word(0), 4);
  Expr first = low + (chosen[0] << shift);
  return {first, min(first + (1 << shift) - 1, high), chosen[1], chosen[2],
          chosen[3]};
}

/// Gives the last key that is kept, and no less than the weight of the
/// candidates that are. The arguments are the whole row's sums.
std::pair<Expr, Expr> Sampler::findThreshold(Expr total, Expr above,
                                             Expr countAbove) {
  Expr scale = units * approx::reciprocal(total), none = getHighest(tokens),
       zero = t.word(0);
  Expr wanted =
      minNum((limits.share * total - above) * scale, 1.5 * units).to(i32);
  auto findEnds = [&](Expr low, Expr high) {
    State ends = findLeast(forEachCandidate(
        {none, none}, [&](ArrayRef<Expr> before, Expr key, Expr, Expr exists) {
          Expr isWithin = exists & (key >= low) & (key <= high);
          return State{min(before[0], select(isWithin, key, none)),
                       min(before[1], select(isWithin, -key, none))};
        }));
    return State{ends[0], -ends[1]};
  };
  State search = findEnds(zero, none);
  search.append({countAbove, zero, addUp(getFound())});
  search =
      t.loop(zero, t.word(llvm::divideCeil(32, digitBits)), t.word(1), search,
             [&](Expr, ArrayRef<Expr> known) {
               return t.updateIf((known[0] < known[1]) & (known[4] > 1), known,
                                 [&] { return narrow(known, scale, wanted); });
             });
  return {search[1],
          minNum(total, (search[2] - countAbove + search[4]).to(f32))};
}

/// Of a warp's `weights`, of which each lane has adjacent ones, the last that
/// is not 0 and starts by the target. Gives its number, and how far into it the
/// target is.
State Sampler::pick(ArrayRef<Expr> weights,
                    function_ref<Expr(Expr)> getTarget) {
  auto [before, total] = t.sumBefore(addUp(weights), /*inWarp=*/true);
  Expr rest = getTarget(total[0]) - before[0];
  State last{t.word(-1), rest};
  for (auto [i, weight] : llvm::enumerate(weights)) {
    Expr isReached = (weight > 0) & (rest >= 0);
    last = {select(isReached, t.lane * weights.size() + i, last[0]),
            select(isReached, rest, last[1])};
    rest = rest - weight;
  }
  return t.shuffle(last,
                   warpSize - 1 - countLeadingZeros(t.ballot(last[0] >= 0)),
                   gpu::ShuffleMode::IDX);
}

/// Gives a lane the elements for some adjacent warps of the row.
State Sampler::loadForWarps(const Array &array) {
  int64_t share = llvm::divideCeilSigned(maxWarps, warpSize);
  return llvm::map_to_vector<6>(llvm::seq(share), [&](int64_t i) {
    return array(t.lane * share + i, t.lane * share + i < warps);
  });
}

/// Sets the threshold, and picks a warp of the second reading.
State Sampler::pickWarp(Expr uniform) {
  State weights = loadForWarps(warpsAbove);
  if (hasLimits) {
    State sums =
        t.sumEachInWarp({addUp(loadForWarps(warpTotals)), addUp(weights),
                         addUp(loadForWarps(warpCounts))});
    Array kept = t.share(i32, maxWarps);
    kept.set(t.thread, t.word(0), t.thread < warps);
    auto [lastKey, most] = findThreshold(sums[0], sums[1], sums[2]);
    // With no candidate, the key is negative.
    threshold = select(lastKey < 0, bracket.last, lastKey.as(f32));
    Expr scale = units * approx::reciprocal(most);
    forEachCandidate({},
                     [&](ArrayRef<Expr>, Expr key, Expr token, Expr exists) {
                       kept.increment(token / span, quantize(key, token, scale),
                                      exists & (key <= lastKey));
                       return State();
                     });
    t.barrier();
    for (auto [weight, more] : llvm::zip_equal(weights, loadForWarps(kept)))
      weight = more.to(f32) * (most * (1 / units)) + weight;
  }
  return pick(weights, [&](Expr total) { return maxNum(uniform, 0) * total; });
}

/// The threads share out the tokens of the warp that is picked. One of their
/// warps is picked in turn, and then a lane, and one of its tokens.
void Sampler::draw(Expr uniform) {
  State chosen = pickWarp(uniform);
  Expr share = ceilDiv(span, blockSize),
       start = chosen[0] * span + t.thread * share,
       end = min(start + share, (chosen[0] + 1) * span);
  auto forEachOwn = [&](ArrayRef<Expr> state, Visitor visit) {
    return t.loop(start, end, t.word(tuning::fewItems), state,
                  [&](Expr first, ArrayRef<Expr> before) {
                    State weights = load(first, end, tuning::fewItems, 1);
                    for (Expr &weight : weights) {
                      Expr gap = getGap(weight);
                      weight = hasLimits
                                   ? select(gap <= threshold, weigh(gap), 0)
                                   : weigh(gap);
                    }
                    return visit(before, weights, first);
                  });
  };
  Expr own = forEachOwn(Expr::constant(b, f64, 0),
                        [&](ArrayRef<Expr> sum, ArrayRef<Expr> weights, Expr) {
                          return State{sum[0] + addUp(weights).to(f64)};
                        })
                 .front()
                 .to(f32);
  Array sums = t.share(f32, blockSize / warpSize);
  sums.set(t.warp, t.sumInWarp(own), eq(t.lane, 0));
  t.barrier();
  State ofWarps =
      pick(sums(t.lane, t.lane < t.warps), [&](Expr) { return chosen[1]; });
  buildWhen(eq(t.warp, ofWarps[0]), [&] {
    State ofLanes = pick(own, [&](Expr) { return ofWarps[1]; });
    State last = forEachOwn(
        {ofLanes[1].to(f64), start},
        [&](ArrayRef<Expr> before, ArrayRef<Expr> weights, Expr first) {
          State s(before);
          for (auto [i, next] : llvm::enumerate(weights))
            s = {s[0] - next.to(f64),
                 select((next > 0) & (s[0] >= 0), first + i, s[1])};
          return s;
        });
    k.store(op.getTokens(), row, last[1], eq(t.lane, ofLanes[0]));
  });
}

void Sampler::run() {
  t.arriveAtCluster();
  limits = loadLimits();
  Expr uniform = k.load(op.getUniform(), row);
  warpTotals = t.share(f32, maxWarps);
  warpsAbove = t.share(f32, maxWarps);
  warpCounts = t.share(i32, maxWarps);
  if (hasLimits) {
    counters = t.share(i32, guessedBin + searchedBins);
    found = t.share(i32, maxClusterBlocks + 1);
    gaps = t.share(f32, room);
    candidates = t.share(i32, room);
  }
  findLargest();
  Expr isSound = abs(largest) < getHighest(largest);
  buildWhen(!isSound & eq(warp, 0) & eq(t.lane, 0), [&] {
    k.reportAt(k.boolean(true), t.task,
               "a row of logits has NaN or +inf, or nothing above -inf");
    k.store(op.getTokens(), row, t.word(0));
  });
  buildWhen(isSound, [&] {
    if (hasLimits)
      bracket = findBracket();
    sumAbove();
    buildWhen(eq(t.block, 0), [&] { draw(uniform); });
  });
}

static void sample(SampleOp op, KernelBuilder &k) {
  using namespace tuning;
  ImplicitLocOpBuilder &b = k.getBuilder();
  Expr tokens = k.shapeOf(op.getLogits()).back(),
       rows = k.product(k.shapeOf(op.getUniform()));
  // Each block is to have an SM. Clusters of more than two leave some SMs of
  // each GPC unused.
  Expr sms = k.host(plan::SMCountOp::create(b)), share = sms / max(rows, 1);
  share = select(share > 2, max(sms * 7 / 8 / max(rows, 1), 2), share);
  Expr blocks =
      clamp(min(share, tokens / minSamplingShare), 1, maxClusterBlocks);
  Expr isShort = tokens < 2 * minSamplingShare;
  k.choose({
      {eq(rows, 0), [] {}},
      {isShort, [&] { Sampler(op, k, networkBlock, k.constant(1)).run(); }},
      {k.boolean(k.getTarget().hasClusters) & (blocks > 1),
       [&] { Sampler(op, k, samplingBlock, blocks).run(); }},
      {k.boolean(true),
       [&] { Sampler(op, k, samplingBlock, k.constant(1)).run(); }},
  });
}

void mlir::opk::addSample(Decompositions &table) { table.add(sample); }
