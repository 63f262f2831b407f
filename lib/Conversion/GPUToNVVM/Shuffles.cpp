//===- Shuffles.cpp - What a warp does with shuffles alone ----------------===//

#include "Shuffles.h"

#include "opk/Dialect/Kernel/IR/Schedule.h"
#include "opk/Support/Builders.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

#include <numeric>

namespace mlir::opk::kernel {

using gpu::ShuffleMode;
using State = Reducer::State;

static State choose(Expr condition, const State &x, const State &y) {
  State chosen;
  for (auto [a, b] : llvm::zip_equal(x, y))
    chosen.push_back(condition.make<arith::SelectOp>(condition, a, b));
  return chosen;
}

/// Applies `step` at each distance between `lanes`. Where only the launch knows
/// those, a few idle shuffles cost less than a branch around each.
static State forEachDistance(State state, LaneGroup lanes,
                             function_ref<State(const State &, Expr)> step) {
  ImplicitLocOpBuilder &b = lanes.low.getBuilder();
  bool isSmall = countWords(ValueRange(state).getTypes()) <=
                 tuning::maxUnguardedShuffleWords;
  for (int64_t distance = 1; distance < warpSize; distance *= 2) {
    Expr applies = (lanes.low <= distance) & (lanes.high > distance),
         by = Expr::constant(b, b.getI32Type(), distance);
    if (isSmall && !applies.isFalse())
      state = choose(applies, step(state, by), state);
    else
      state = buildIf(
          applies, [&]() -> SmallVector<Value> { return step(state, by); },
          [&] { return SmallVector<Value>(ValueRange(state)); });
  }
  return state;
}

State mergeLanes(Reducer &reducer, ArrayRef<State> states, LaneGroup lanes) {
  return reducer.merge(states, [&](ArrayRef<State> group,
                                   std::optional<size_t> only) {
    return forEachDistance(
        reducer.combine(group), lanes, [&](const State &state, Expr distance) {
          State other = state;
          if (only)
            other[*only] =
                shuffle({state[*only]}, distance, ShuffleMode::XOR).front();
          else
            other = shuffle(state, distance, ShuffleMode::XOR);
          return reducer.combine(state, other);
        });
  });
}

std::optional<State> findExtremes(ImplicitLocOpBuilder &b, Reduction op,
                                  const State &state) {
  using NVVM::ReduxKind;
  Block &body = op.getCombiner().front();
  SmallVector<ReduxKind> kinds;
  for (auto [i, result] :
       llvm::enumerate(body.getTerminator()->getOperands())) {
    Operation *step = result.getDefiningOp();
    if (!isa_and_present<arith::MinSIOp, arith::MaxSIOp, arith::MinUIOp,
                         arith::MaxUIOp>(step) ||
        !state[i].getType().isInteger(32) || !op.getRescale().empty() ||
        !llvm::equal(step->getOperands(),
                     ValueRange{body.getArgument(i),
                                body.getArgument(state.size() + i)}))
      return std::nullopt;
    kinds.push_back(isa<arith::MinSIOp>(step)   ? ReduxKind::MIN
                    : isa<arith::MaxSIOp>(step) ? ReduxKind::MAX
                    : isa<arith::MinUIOp>(step) ? ReduxKind::UMIN
                                                : ReduxKind::UMAX);
  }
  State extremes;
  for (auto [value, kind] : llvm::zip_equal(state, kinds))
    extremes.push_back(
        NVVM::ReduxOp::create(b, value.getType(), value, kind,
                              Expr::constant(b, value.getType(), -1).get()));
  return extremes;
}

std::pair<State, State> scanLanes(Reducer &reducer, State state, Expr lane,
                                  LaneGroup lanes) {
  Expr low = lanes.low.to(lane.getType()), high = lanes.high.to(lane.getType()),
       inGroup = lane & (high - 1);
  state = forEachDistance(state, lanes, [&](const State &own, Expr distance) {
    return choose(inGroup >= distance,
                  reducer.combine(shuffle(own, distance, ShuffleMode::UP), own),
                  own);
  });
  if (low.isSameAs(high))
    return {reducer.getIdentity(ValueRange(state).getTypes()), state};
  State before =
      reducer.mask(shuffle(state, low, ShuffleMode::UP), inGroup >= low);
  return {before, shuffle(state, lane | (high - low), ShuffleMode::IDX)};
}

/// Each lane has some adjacent counts. The digit is the number of counts whose
/// running total is within the rank, and the largest such total is what
/// precedes it.
void lowerFindDigit(FindDigitOp op) {
  constexpr int64_t share = RadixSelectOp::bins / warpSize;
  ImplicitLocOpBuilder b(op.getLoc(), op);
  Type type = getElementTypeOrSelf(op.getBuffer());
  Expr lane = Expr(b, gpu::ThreadIdOp::create(b, gpu::Dimension::x)) &
              (warpSize - 1),
       word = lane.to(b.getI32Type());
  Value counts = LoadOp::create(b, VectorType::get(share, type), op.getBuffer(),
                                (Expr(b, op.getIndex()) + lane * share).get(),
                                Value(), b.getI64IntegerAttr(maxAccessBytes));
  SmallVector<Expr> totals =
      toExprs(b, vector::ToElementsOp::create(b, counts).getResults());
  std::partial_sum(totals.begin(), totals.end(), totals.begin());

  Expr own = totals.back(), through = own;
  for (int64_t distance = 1; distance < warpSize; distance *= 2)
    through =
        through +
        select(word >= distance,
               Expr(b, shuffle({through}, word.like(distance), ShuffleMode::UP)
                           .front()),
               0);
  Expr rank = Expr(b, op.getRank()).to(type), before = through - own,
       preceding = before, digit = word * share;
  for (Expr total : totals) {
    Expr isWithin = before + total <= rank;
    preceding = select(isWithin, before + total, preceding);
    digit = digit + isWithin.to(digit.getType());
  }
  Expr ballot(b, NVVM::VoteSyncOp::create(b, b.getI32Type(), word.like(-1),
                                          through <= rank,
                                          NVVM::VoteSyncKind::ballot));
  State found = shuffle({digit, rank - preceding},
                        ballot.make<math::CtPopOp>(ballot) & (warpSize - 1),
                        ShuffleMode::IDX);
  op->replaceAllUsesWith(
      ValueRange{found[0], Expr(b, found[1]).to(b.getIndexType()).get()});
  op.erase();
}

void lowerGroupReduce(GroupReduceOp op) {
  ImplicitLocOpBuilder b(op.getLoc(), op);
  Reducer reducer(b, op);
  op->replaceAllUsesWith(
      mergeLanes(reducer, Reducer::State(op.getValues()),
                 {Expr::index(b, 1), Expr::index(b, int64_t(op.getSize()))}));
  op.erase();
}

} // namespace mlir::opk::kernel
