//===- RaiseFormulas.cpp - Written-out formulas in fewer passes -----------===//
//
// By now broadcasts, reshapes and conversions are gone, so a formula looks the
// same however it was spelt. With `a` any value for the row, and n its length:
//
//   written                            becomes
//   max(x), sum(exp(x - a))            online softmax: s * exp(largest - a)
//   sum(x), sum((x - a)^2)             moments: squares + n * (mean - a)^2
//   sum(f(j == a))                     f(true) + (n - 1) * f(false)
//
// A formula that rounds in between, as one in f16 does, stays as it is written.
//
//===----------------------------------------------------------------------===//

#include "Rewrites.h"

#include "opk/Analysis/Cost.h"
#include "opk/Analysis/Dependences.h"
#include "opk/Conversion/OpkToKernel/OnePass.h"
#include "opk/Support/Builders.h"

#include "mlir/IR/IRMapping.h"

#include <cmath>

namespace mlir::opk {

using namespace kernel;

namespace {
/// Replaces the uses of one sum.
class Raiser {
public:
  explicit Raiser(ReduceOp sum)
      : run(getKernel(sum)), sum(sum), term(sum.getValues().front()),
        b(sum.getLoc(), sum), perElement(getPerElementOps(run)) {}

  bool raiseExponentials();
  bool raiseDeviations();
  bool raiseOneHot();

private:
  bool isPerElement(Value value) {
    return perElement.contains(value.getDefiningOp());
  }
  /// The op of `value`, if it is an element less a value for its row.
  arith::SubFOp matchShifted(Value value) {
    auto op = value.getDefiningOp<arith::SubFOp>();
    return op && isPerElement(op.getLhs()) && !isPerElement(op.getRhs())
               ? op
               : arith::SubFOp();
  }
  /// The reduction by `OpTy` of the elements that `shifted` subtracts from, if
  /// the shift waits for it.
  template <typename OpTy>
  ReduceOp findEarlier(arith::SubFOp shifted);
  /// Whether the row may be read once for each round of reductions.
  bool isLooped(bool ifUnknown) {
    std::optional<int64_t> length = getRowLength(run).getConstant();
    return !reducesInnermost(run) ||
           (length ? *length > maxResidentRow : ifUnknown);
  }
  void replaceSum(Expr total) { sum.getResult(0).replaceAllUsesWith(total); }

  RunOp run;
  ReduceOp sum;
  Value term;
  ImplicitLocOpBuilder b;
  DenseSet<Operation *> perElement;
};
} // namespace

static Value stripWidening(Value value) {
  auto widened = value.getDefiningOp<arith::ExtFOp>();
  return widened ? widened.getIn() : value;
}

template <typename OpTy>
ReduceOp Raiser::findEarlier(arith::SubFOp shifted) {
  Operation *shift = shifted.getRhs().getDefiningOp();
  if (!shift || shift->getBlock() != run.getBody())
    return {};
  for (Operation *op : getSlice(*run.getBody(), {shift}))
    if (auto reduce = dyn_cast<ReduceOp>(op);
        reduce && combinesBy<OpTy>(reduce) &&
        stripWidening(reduce.getValues().front()) ==
            stripWidening(shifted.getLhs()))
      return reduce;
  return {};
}

bool Raiser::raiseExponentials() {
  auto power = term.getDefiningOp<math::ExpOp>();
  arith::SubFOp shifted = power ? matchShifted(power.getOperand()) : nullptr;
  ReduceOp maximum =
      shifted ? findEarlier<arith::MaximumFOp>(shifted) : nullptr;
  // A row in registers can keep its exponentials for their other uses.
  if (!maximum || (!term.hasOneUse() && !isLooped(/*ifUnknown=*/true)))
    return false;
  b.setInsertionPoint(maximum);
  auto [largest, total] = sumExponentials(
      Expr(b, stripWidening(maximum.getValues().front())).to(term.getType()));
  Value written = maximum.getResult(0);
  written.replaceAllUsesWith(
      select(isNan(total), NAN, largest).to(written.getType()));

  // An infinite shift makes NaN here just where it does in the terms.
  b.setInsertionPoint(sum);
  Expr gap = makeFinite(largest) - Expr(b, shifted.getRhs());
  replaceSum(select(getRowLength(run).build(b) > 0,
                    total * gap.make<math::ExpOp>(gap), 0));
  return true;
}

bool Raiser::raiseDeviations() {
  auto square = term.getDefiningOp<arith::MulFOp>();
  arith::SubFOp shifted = square && square.getLhs() == square.getRhs()
                              ? matchShifted(square.getLhs())
                              : nullptr;
  ReduceOp total = shifted ? findEarlier<arith::AddFOp>(shifted) : nullptr;
  if (!total || total.getResult(0).getType() != term.getType() ||
      !isLooped(/*ifUnknown=*/false))
    return false;
  b.setInsertionPoint(total);
  Moments all = sumMoments({b, total.getValues().front()});
  total.getResult(0).replaceAllUsesWith(all.sum);

  b.setInsertionPoint(sum);
  Expr length = getRowLength(run).build(b),
       count = length.to(b.getF64Type()).to(term.getType());
  Expr gap = all.sum / count - Expr(b, shifted.getRhs());
  replaceSum(select(length > 0, all.squares + gap * gap * count, 0));
  return true;
}

bool Raiser::raiseOneHot() {
  if (run.getReduced().size() != 1 || !isPerElement(term))
    return false;
  Value column = run.getCoordinates()[run.getReduced().front()];
  SmallVector<Operation *> formula =
      getSlice(*run.getBody(), {term.getDefiningOp()},
               [&](Operation *op) { return !perElement.contains(op); });
  // The column must reach the term through one comparison, and in no other way.
  auto number = dyn_cast<arith::IndexCastOp>(formula.front());
  auto test = dyn_cast_if_present<arith::CmpIOp>(formula.size() > 1 ? formula[1]
                                                                    : nullptr);
  if (!number || number.getIn() != column || !number.getType().isInteger(64) ||
      !test || test.getPredicate() != arith::CmpIPredicate::eq)
    return false;
  Value label = test.getLhs() == number ? test.getRhs() : test.getLhs();
  ArrayRef<Operation *> rest = ArrayRef(formula).drop_front(2);
  if (label == number || label.getType() != number.getType() ||
      llvm::any_of(rest, [&](Operation *op) {
        return !op->hasTrait<OpTrait::Elementwise>() ||
               llvm::is_contained(op->getOperands(), column) ||
               llvm::is_contained(op->getOperands(), number.getResult());
      }))
    return false;

  auto evaluate = [&](bool isHot) {
    IRMapping mapping;
    mapping.map(test.getResult(), Expr::boolean(b, isHot).get());
    for (Operation *op : rest)
      b.clone(*op, mapping);
    return Expr(b, mapping.lookup(term));
  };
  Expr length = getRowLength(run).build(b).to(label.getType());
  Expr isHit = isBelow(Expr(b, label), length),
       misses = select(isHit, length - 1, length);
  Expr hot = select(isHit, evaluate(true), 0);
  Expr cold =
      select(misses > 0, evaluate(false) * misses.to(term.getType()), 0);
  // A sum starts from +0.
  replaceSum(hot + 0.0 + cold);
  return true;
}

bool raiseFormulas(RunOp run) {
  if (run.getScheduleAttr() || hasCollectivesBut<ReduceOp, ColumnSumOp>(run))
    return false;
  auto raise = [](ReduceOp sum) {
    if (!combinesBy<arith::AddFOp>(sum))
      return false;
    Raiser raiser(sum);
    return raiser.raiseExponentials() || raiser.raiseDeviations() ||
           raiser.raiseOneHot();
  };
  bool hasChanged = false;
  while (llvm::any_of(run.getOps<ReduceOp>(), raise)) {
    eraseDeadOps(*run.getBody());
    hasChanged = true;
  }
  if (hasChanged)
    dropUnusedRows(run);
  return hasChanged;
}

} // namespace mlir::opk
