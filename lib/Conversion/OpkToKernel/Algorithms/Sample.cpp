//===- Sample.cpp - Drawing a token from each row of logits ---------------===//
//
// The tokens that are kept are those whose logit reaches some threshold. A
// cluster reads a row twice, the second time from the cache, and never sorts
// it:
//
//   1. It counts the logits in narrow bins. A bin's weight is then known to 1%,
//   which
//      puts the threshold in a *bracket* of a few bins.
//   2. Each warp adds up the weights, exp(logit - largest), of its adjacent
//   tokens that
//      are above the bracket. Those in it are *candidates*, and go to the first
//      block.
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
/// The bins from the largest logit on that are searched for the bracket.
constexpr int64_t searchedBins = 2048;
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

/// The first and the last bin that may hold the threshold, and the tokens
/// before them.
struct Bracket {
  Expr first, last, countAbove;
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
  /// Goes over the warp's tokens, which its lanes take in turn.
  State forEachBatch(ArrayRef<Expr> state, Visitor visit, Expr skipped);
  Array inBlock(const Array &array, Expr block) {
    return t.blocks.is(1) ? array : array.inBlock(min(block, t.blocks - 1));
  }
  Expr mergeInBlock(Expr x, Expr identity, Expr (*combine)(Expr, Expr)) {
    return t
        .merge(x, identity, /*inWarp=*/false,
               [&](ArrayRef<Expr> v) { return State{combine(v[0], v[1])}; })
        .front();
  }
  State findLeast(ArrayRef<Expr> values);

  /// How far a logit is below the largest, and its weight.
  Expr getGap(Expr logit) { return (largest - logit).to(f32); }
  static Expr weigh(Expr gap) { return approx::exp(-gap); }
  /// Counted from `firstBin`, and not yet brought into range.
  Expr getBin(Expr logit) {
    Expr gap = (guess - logit).to(f32);
    return gap.make<math::FmaOp>(gap,
                                 gap.like(binsPerOctave * std::numbers::log2e),
                                 gap.like(firstBin + guessedBin));
  }

  Limits loadLimits();
  void countInBins(ArrayRef<Expr> logits);
  void findLargest();
  Bracket findBracket();
  void sumAbove();
  State getFound();
  State forEachCandidate(
      ArrayRef<Expr> state,
      function_ref<State(ArrayRef<Expr>, Expr key, Expr token, Expr exists)>
          visit);
  State narrow(ArrayRef<Expr> search, Expr scale, Expr wanted);
  std::pair<Expr, Expr> findThreshold(Expr above, Expr total);
  State pick(Expr weight, function_ref<Expr(Expr)> getTarget);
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
  Array counters;
  /// What the first block is told: each warp's sums, each block's number of
  /// candidates, and their gaps and tokens, which the blocks' slots hold in
  /// turn.
  Array warpTotals, warpsAbove, found, gaps, candidates;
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
  room = std::min(most, tuning::samplingCandidates);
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
  auto loadAll = [&](bool areWhole) {
    return llvm::map_to_vector<6>(llvm::seq(count), [&](int64_t i) {
      return load(addExactly(first, t.word(i * step)),
                  areWhole ? k.boolean(true) : left > i * step)
          .get();
    });
  };
  if (tuning::get("WHOLE", 0))
    return toExprs(b,
                   buildIf(
                       left > (count - 1) * step, [&] { return loadAll(true); },
                       [&] { return loadAll(false); }));
  return toExprs(b, loadAll(false));
}

State Sampler::forEachBatch(ArrayRef<Expr> state, Visitor visit, Expr skipped) {
  Expr start = warp * span;
  return t.loop(skipped, span, t.word(perThread * warpSize), state,
                [&](Expr done, ArrayRef<Expr> before) {
                  Expr first = start + done + t.lane;
                  return visit(before,
                               load(first, start + span, perThread, warpSize),
                               first);
                });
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
  Expr spot = t.word(t.thread.to(b.getIndexType()) *
                     tokens.to(b.getIndexType()) / blockSize);
  if (hasLimits)
    guess = load(spot, tokens > 0);
  State first =
      load(warp * span + t.lane, (warp + 1) * span, perThread, warpSize);
  Expr lowest = getLowest(first.front());
  if (hasLimits) {
    t.clear(counters, guessedBin + searchedBins);
    found.set(t.word(maxClusterBlocks), t.word(0), eq(t.thread, 0));
    guess = mergeInBlock(guess, lowest, greater);
    t.barrier();
  }
  auto take = [&](ArrayRef<Expr> before, ArrayRef<Expr> logits, Expr) {
    if (hasLimits)
      countInBins(logits);
    return State{
        std::accumulate(logits.begin(), logits.end(), before[0], greater)};
  };
  auto mergeInWarp = [&](Expr x) {
    return t
        .merge(x, lowest, /*inWarp=*/true,
               [](ArrayRef<Expr> v) { return State{max(v[0], v[1])}; })
        .front();
  };
  Expr own = mergeInWarp(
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
  largest = mergeInWarp(own);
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

  constexpr int64_t vector = maxAccessBytes / wordBytes;
  int64_t share = searchedBins / blockSize;
  Expr start = getBits(getBin(largest)) & (bins - vector),
       own = start + t.thread * share;
  State counts(share, t.word(0));
  for (int64_t block : llvm::seq(maxBlocks))
    for (int64_t i = 0; i < share; i += vector)
      for (auto [count, more] :
           llvm::zip_first(inBlock(counters, t.word(block))
                               .getSeveral(own + i, vector, t.blocks > block),
                           MutableArrayRef(counts).drop_front(i)))
        more = more + count;
  State weights;
  for (auto [i, count] : llvm::enumerate(counts)) {
    count = select(own + i < bins - 1, count, 0);
    weights.push_back(count.to(f32) *
                      weigh((t.thread * share + i).to(f32) *
                            (std::numbers::ln2 / binsPerOctave)));
  }

  // The odds of the tokens so far, against the rest, are known to a bin's
  // width.
  auto [sums, totals] =
      t.sumBefore({addUp(counts), addUp(weights)}, /*inWarp=*/false);
  double doubt = std::exp2(1.01 / binsPerOctave);
  Expr none = getHighest(own), last = min(start + searchedBins, bins - 1) - 1;
  State least{none, none, totals[0]};
  for (auto [i, count, weight] : llvm::enumerate(counts, weights)) {
    Expr before = sums[0];
    sums = {sums[0] + count, sums[1] + weight};
    auto reaches = [&](double factor) {
      Expr isHeavy = sums[1] * (1 - limits.share) * factor >=
                     max(totals[1] - sums[1], 0) * limits.share;
      return (count > 0) & ((sums[0] >= limits.count) | isHeavy);
    };
    least = {min(least[0], select(reaches(doubt), own + i, none)),
             min(least[1], select(reaches(1 / doubt), own + i, none)),
             min(least[2], select(reaches(doubt), before, none))};
  }
  least = findLeast(least);
  return {min(least[0], last + 1).to(f32) + firstBin,
          min(least[1], last).to(f32) + firstBin, least[2]};
}

//===----------------------------------------------------------------------===//
// The second reading
//===----------------------------------------------------------------------===//

void Sampler::sumAbove() {
  Expr zero = Expr::constant(b, f64, 0), leader = t.word(0),
       next = t.word(maxClusterBlocks);
  State sums = forEachBatch(
      {zero, zero},
      [&](ArrayRef<Expr> before, ArrayRef<Expr> logits, Expr first) {
        Expr total = Expr::constant(b, f32, 0), above = total,
             flags = t.word(0);
        for (auto [i, logit] : llvm::enumerate(logits)) {
          Expr weight = weigh(getGap(logit));
          total = total + weight;
          if (!hasLimits)
            continue;
          Expr bin = getBin(logit), isAbove = bin < bracket.first;
          above = select(isAbove, above + weight, above);
          flags =
              select(!isAbove & (bin <= bracket.last), flags | (1 << i), flags);
        }
        // Candidates are few, so loading one again is cheaper than a test for
        // each register.
        if (hasLimits) {
          buildWhen(ne(flags, 0), [&] {
            Expr count = countOnes(flags), slot = found.fetchAdd(next, count);
            t.fold(slot,
                   select(slot + count <= room >> slotBits, slot + count, 0),
                   t.word(1), flags, [&](Expr i, Expr left) {
                     inBlock(candidates, leader)
                         .set((i << slotBits) + t.block,
                              first + findFirstOne(left) * warpSize);
                     return left & (left - 1);
                   });
          });
        }
        return State{before[0] + total.to(f64),
                     before[1] + (hasLimits ? above : total).to(f64)};
      },
      t.word(0));
  sums = t.sumEachInWarp({sums[0].to(f32), sums[1].to(f32)});
  inBlock(warpTotals, leader).set(warp, sums[0], eq(t.lane, 0));
  inBlock(warpsAbove, leader).set(warp, sums[1], eq(t.lane, 0));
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
                    Expr bin = getBin(logit);
                    next = visit(
                        next, getBits(getGap(logit)), first + i * blockSize,
                        (bin >= bracket.first) & (bin <= bracket.last));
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
/// candidates that are. `above` and `total` are the whole row's.
std::pair<Expr, Expr> Sampler::findThreshold(Expr above, Expr total) {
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
  search.append({bracket.countAbove, zero, addUp(getFound())});
  search =
      t.loop(zero, t.word(llvm::divideCeil(32, digitBits)), t.word(1), search,
             [&](Expr, ArrayRef<Expr> known) {
               return t.updateIf((known[0] < known[1]) & (known[4] > 1), known,
                                 [&] { return narrow(known, scale, wanted); });
             });
  return {search[1], minNum(total, (search[2] + search[4]).to(f32))};
}

/// Of the threads' weights, the last that is not 0 and starts by the target.
/// Gives the thread, and how far into its weight the target is.
State Sampler::pick(Expr weight, function_ref<Expr(Expr)> getTarget) {
  auto [before, total] = t.sumBefore(weight, /*inWarp=*/false);
  Expr rest = getTarget(total[0]) - before[0], none = t.word(-1);
  return t.merge({select((weight > 0) & (rest >= 0), t.thread, none), rest},
                 {none, rest.like(0)}, /*inWarp=*/false, [](ArrayRef<Expr> v) {
                   return State{max(v[0], v[2]),
                                select(v[0] > v[2], v[1], v[3])};
                 });
}

/// Picks a warp of the second reading, a thread's adjacent tokens among that
/// one's, and one of those.
void Sampler::draw(Expr uniform) {
  Expr hasWarp = t.thread < warps, weight = warpsAbove(t.thread, hasWarp),
       lastKey;
  if (hasLimits) {
    State sums{weight.like(0), weight.like(0)};
    for (int64_t i = 0; i < maxWarps; i += warpSize)
      sums = {sums[0] + warpsAbove(t.lane + i, t.lane + i < warps),
              sums[1] + warpTotals(t.lane + i, t.lane + i < warps)};
    sums = t.sumEachInWarp(sums);
    Array kept = t.share(i32, maxWarps);
    kept.set(t.thread, t.word(0), hasWarp);
    Expr most;
    std::tie(lastKey, most) = findThreshold(sums[0], sums[1]);
    Expr scale = units * approx::reciprocal(most);
    forEachCandidate({},
                     [&](ArrayRef<Expr>, Expr key, Expr token, Expr exists) {
                       kept.increment(token / span, quantize(key, token, scale),
                                      exists & (key <= lastKey));
                       return State();
                     });
    t.barrier();
    weight = kept(t.thread, hasWarp).to(f32) * (most * (1 / units)) + weight;
  }
  State chosen =
      pick(weight, [&](Expr total) { return maxNum(uniform, 0) * total; });

  Expr share = ceilDiv(span, blockSize),
       start = chosen[0] * span + t.thread * share,
       end = min(start + share, (chosen[0] + 1) * span);
  int64_t batch = std::min(perThread, tuning::samplingBatch / 2);
  auto forEachOwn = [&](ArrayRef<Expr> state, Visitor visit) {
    return t.loop(start, end, t.word(batch), state,
                  [&](Expr first, ArrayRef<Expr> before) {
                    return visit(before,
                                 llvm::map_to_vector(
                                     load(first, end, batch, 1),
                                     [&](Expr logit) {
                                       Expr gap = getGap(logit);
                                       if (!hasLimits)
                                         return weigh(gap);
                                       Expr bin = getBin(logit);
                                       return select(
                                           (bin < bracket.first) |
                                               ((bin <= bracket.last) &
                                                (getBits(gap) <= lastKey)),
                                           weigh(gap), 0);
                                     }),
                                 first);
                  });
  };
  Expr own =
      forEachOwn(Expr::constant(b, f64, 0), [&](ArrayRef<Expr> sum,
                                                ArrayRef<Expr> weights, Expr) {
        return State{sum[0] + addUp(weights).to(f64)};
      }).front();
  State thread = pick(own.to(f32), [&](Expr) { return chosen[1]; });
  buildWhen(eq(t.thread, thread[0]), [&] {
    State last = forEachOwn(
        {thread[1].to(f64), start},
        [&](ArrayRef<Expr> before, ArrayRef<Expr> weights, Expr first) {
          State s(before);
          for (auto [i, next] : llvm::enumerate(weights))
            s = {s[0] - next.to(f64),
                 select((next > 0) & (s[0] >= 0), first + i, s[1])};
          return s;
        });
    k.store(op.getTokens(), row, last[1]);
  });
}

void Sampler::run() {
  t.arriveAtCluster();
  limits = loadLimits();
  Expr uniform = k.load(op.getUniform(), row);
  warpTotals = t.share(f32, maxWarps);
  warpsAbove = t.share(f32, maxWarps);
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
  // All rows are to run at once. Large clusters leave some SMs of each GPC
  // unused.
  Expr slots = k.host(plan::SMCountOp::create(b)) *
               (samplingThreads / samplingBlock),
       share = slots / max(rows, 1);
  share =
      select(share > maxClusterBlocks / 2, slots * 7 / 8 / max(rows, 1), share);
  Expr blocks = clamp(min(share, tokens / minSamplingShare), 1,
                      get("MAXC", maxClusterBlocks));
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
