//===- Reductions.cpp - Reductions as kernels -----------------------------===//

#include "Accumulators.h"

#include "Conversion/OpkToKernel/Decompositions.h"

#include "opk/Conversion/OpkToKernel/OnePass.h"

#include <cmath>

using namespace mlir;
using namespace mlir::opk;

/// An op that is `Formula` of the elements of each row. One that only chooses
/// among them has no need to widen them.
template <typename OpTy, Expr (*Formula)(Expr, KernelBuilder &),
          bool Widens = true>
static void reduction(OpTy op, KernelBuilder &k) {
  Point at = k.overAxes(op.getX(), op.getAxes());
  Expr y =
      Formula(Widens ? k.load(op.getX(), at) : k.loadBits(op.getX(), at), k);
  k.store(op.getY(), k.rowOf(at, op.getKeepdim()), y);
}

static Expr sum(Expr x, KernelBuilder &k) { return k.sum(x); }

static Expr mean(Expr x, KernelBuilder &k) {
  return k.sum(x) * k.perElement(x.getType());
}

/// An integer that is not negative, and is 0 only where `x` is. A register
/// combines several narrow ones at once.
static Expr testNonZero(Expr x) {
  if (!x.isFloat())
    return x.make<arith::ExtUIOp>(x.getBuilder().getI8Type(), ne(x, 0));
  Expr bits = getBits(x);
  return bits & getHighest(bits);
}

static Expr anyOf(Expr x, KernelBuilder &k) {
  Expr isSet = testNonZero(x);
  return ne(k.fold(isSet, isSet.like(0), std::bit_or<>()), 0);
}

static Expr allOf(Expr x, KernelBuilder &k) {
  Expr isSet = testNonZero(x);
  return ne(x.isFloat() ? k.fold(isSet, getHighest(isSet), lesser)
                        : k.fold(isSet, isSet.like(1), std::bit_and<>()),
            0);
}

static Expr least(Expr x, KernelBuilder &k) {
  return x.getType().isInteger(1) ? allOf(x, k)
                                  : k.fold(x, getHighest(x), lesser);
}

static Expr greatest(Expr x, KernelBuilder &k) {
  return x.getType().isInteger(1) ? anyOf(x, k)
                                  : k.fold(x, getLowest(x), greater);
}

/// The lowest index among those whose element is the extreme.
template <typename OpTy, Expr (*Identity)(Expr), Expr (*Extreme)(Expr, Expr)>
static void findExtreme(OpTy op, KernelBuilder &k) {
  Point at = k.overAxes(op.getX(), op.getAxisAttr());
  Expr x = k.loadBits(op.getX(), at);
  Expr index = at[getDimension(op)].to(k.getBuilder().getI64Type());
  Expr none = index.like(-1);
  auto [extreme, lowest] =
      k.foldRelative({x, Identity(x), Extreme}, {index, none, lesserUnsigned},
                     [&](Expr term, Expr from, Expr to) {
                       return select(eq(from, to) | isNan(from), term, none);
                     });
  k.store(op.getIndices(), k.rowOf(at, op.getKeepdim()), lowest);
}

//===----------------------------------------------------------------------===//
// Sums of exponentials
//===----------------------------------------------------------------------===//

static Expr logSumExp(Expr x, KernelBuilder &k) {
  auto [largest, sum] = sumExponentials(x);
  return sum.getFloatConstant() ? largest : largest + approx::log(sum);
}

static void logSumExpGrad(LogSumExpGradOp op, KernelBuilder &k) {
  Point at = k.over(k.shapeOf(op.getX()));
  Expr x = k.load(op.getX(), at);
  Point row = k.rowOf(at, getAxisSet(op.getAxes(), at.size()), op.getKeepdim());
  Expr out = k.load(op.getOut(), row), dy = k.load(op.getDy(), row);
  Expr shifted = x - out;
  if (!getElementTypeOrSelf(op.getDy()).isF16())
    return k.store(op.getDx(), at, dy * x.make<math::ExpOp>(shifted));
  // An infinite dy would make NaN of a flushed denormal, whose root is normal.
  Expr root = approx::exp(shifted * 0.5);
  k.store(op.getDx(), at, dy * root * root);
}

static void softmax(SoftmaxOp op, KernelBuilder &k) {
  Point at = k.overAxes(op.getX(), op.getAxisAttr());
  Expr x = k.load(op.getX(), at);
  auto [largest, sum] = sumExponentials(x);
  Expr shifted = x - makeFinite(largest);
  Expr total =
      select(eq(largest, getHighest(x)), NAN, select(eq(sum, 0), 1, sum));
  if (op.getLog())
    return k.store(op.getY(), at, shifted - total.make<math::LogOp>(total));
  // Only f16 is too narrow to show a flushed denormal.
  Expr power = getElementTypeOrSelf(op.getY()).isF16()
                   ? approx::exp(shifted)
                   : shifted.make<math::ExpOp>(shifted);
  k.store(op.getY(), at, power * approx::reciprocal(total));
}

static void cumSum(CumSumOp op, KernelBuilder &k) {
  Point at = k.overRows(op.getX(), op.getAxisAttr());
  Expr x = k.load(op.getX(), at);
  Accumulator sum = Accumulator::ofSums(x);
  SmallVector<Expr> own = sum.start(x),
                    before =
                        k.scan(own, sum.identity, op.getReverse(), sum.combine);
  k.store(op.getY(), at,
          op.getExclusive() ? sum.round(before) : sum.roundBoth(before, own));
}

void mlir::opk::addReductions(Decompositions &table) {
  table.add(cumSum);
  table.add(reduction<ReduceSumOp, sum>);
  table.add(reduction<ReduceMeanOp, mean>);
  table.add(reduction<ReduceAnyOp, anyOf, /*Widens=*/false>);
  table.add(reduction<ReduceAllOp, allOf, /*Widens=*/false>);
  table.add(reduction<ReduceMinOp, least, /*Widens=*/false>);
  table.add(reduction<ReduceMaxOp, greatest, /*Widens=*/false>);
  table.add(findExtreme<ArgMinOp, getHighest, lesser>);
  table.add(findExtreme<ArgMaxOp, getLowest, greater>);
  table.add(reduction<LogSumExpOp, logSumExp>);
  table.add(logSumExpGrad);
  table.add(softmax);
}
