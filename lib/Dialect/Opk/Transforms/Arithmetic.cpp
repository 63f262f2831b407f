//===- Arithmetic.cpp - A program's arith and math ops, on one element ----===//

#include "opk/Dialect/Opk/Transforms/Arithmetic.h"
#include "opk/Dialect/Opk/IR/ElementTypes.h"

#include "opk/Dialect/Opk/IR/OpkOps.h"
#include "opk/Dialect/Opk/IR/Program.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::opk;
using namespace mlir::arith;

/// The results of the new `op`, or what they fold to.
static SmallVector<Expr> fold(ImplicitLocOpBuilder &b, Operation *op) {
  SmallVector<Value> results;
  if (failed(b.tryFold(op, results)) || results.empty())
    return toExprs(b, op->getResults());
  op->erase();
  return toExprs(b, results);
}

Expr mlir::opk::extend(Expr x, Type type, bool isSigned) {
  if (x.getType() == type || x.getType().isIndex())
    return x.to(type);
  return isSigned ? x.make<ExtSIOp>(type, x) : x.make<ExtUIOp>(type, x);
}

Expr mlir::opk::isNormal(Expr x, Type stored) {
  double least = APFloat::getSmallestNormalized(
                     cast<FloatType>(stored).getFloatSemantics())
                     .convertToDouble();
  return ((x >= least) & (x < getHighest(x))) |
         ((x <= -least) & (x > getLowest(x)));
}

Expr mlir::opk::divideIntegers(StringRef name, Expr x, Expr y) {
  ImplicitLocOpBuilder &b = x.getBuilder();
  bool isSigned = name.ends_with("si");
  // One bit cannot hold the 1 that stands in for a bad divisor.
  if (x.getType().isInteger(1))
    for (Expr *operand : {&x, &y})
      *operand = extend(*operand, b.getI8Type(), isSigned);
  // Dividing the lowest integer by -1 is undefined. So zero is divided instead,
  // and the quotient is the dividend's negation.
  Expr byZero = eq(y, 0),
       negates = isSigned ? eq(y, -1) : Expr::boolean(b, false);
  Value dividend = select(byZero | negates, 0, x),
        divisor = select(byZero, 1, y);
  Expr result = fold(b, b.create(b.getLoc(), b.getStringAttr(name),
                                 {dividend, divisor}, x.getType()))
                    .front();
  return name == RemSIOp::getOperationName() || negates.isFalse()
             ? result
             : select(negates, -x, result);
}

/// x^n by squaring. A negative n gives 1 / x^-n, rounded towards zero.
static Expr integerPower(Expr x, Expr n) {
  Expr power = x.like(1), square = x;
  for (unsigned bit = 0; bit + 1 < getBitWidth(n.getType()); ++bit) {
    power = select(ne((n >> bit) & 1, 0), power * square, power);
    square = square * square;
  }
  return select((n >= 0) | eq(x, 1) | eq(x, -1), power, 0);
}

/// Upstream folds the angle of the origin to NaN. It is that of the nearest
/// point with x = 1 or x = -1, by the sign of x.
static Expr getAngle(Expr y, Expr x) {
  Expr unit = x.make<math::CopySignOp>(x.like(1), x);
  return y.make<math::Atan2Op>(y, select(eq(x, 0) & eq(y, 0), unit, x));
}

/// The results of an op whose upstream lowering is missing, or does not keep
/// the contract. Otherwise none.
static SmallVector<Expr> expand(Operation *op, ArrayRef<Expr> operands) {
  Expr x = operands.front(), y = operands.back();
  if (isIntegerDivision(op))
    return {divideIntegers(op->getName().getStringRef(), x, y)};
  if (isa<math::IPowIOp>(op))
    return {integerPower(x, y)};
  if (isa<math::FPowIOp>(op))
    return {x.make<math::FPowIOp>(
        x, extend(y, x.getBuilder().getI64Type(), /*isSigned=*/true))};
  if (isa<math::Atan2Op>(op))
    return {getAngle(x, y)};
  if (isa<math::SincosOp>(op))
    return {x.make<math::SinOp>(x), x.make<math::CosOp>(x)};
  if (isa<math::ClampFOp>(op))
    return {max(min(x, operands[2]), operands[1])};
  if (isa<math::IsNormalOp>(op))
    return {isNormal(x, getElementTypeOrSelf(op->getOperand(0)))};
  return {};
}

static void dropFlags(Operation *op) {
  MLIRContext *context = op->getContext();
  op->setDiscardableAttrs(ArrayRef<NamedAttribute>());
  if (auto flagged = dyn_cast<ArithFastMathInterface>(op))
    op->setAttr(flagged.getFastMathAttrName(),
                FastMathFlagsAttr::get(context, FastMathFlags::none));
  if (auto flagged = dyn_cast<ArithIntegerOverflowFlagsInterface>(op))
    op->setAttr(
        flagged.getIntegerOverflowAttrName(),
        IntegerOverflowFlagsAttr::get(context, IntegerOverflowFlags::none));
  TypeSwitch<Operation *>(op).Case<ShRSIOp, ShRUIOp>(
      [](auto flagged) { flagged.setIsExact(false); });
}

SmallVector<Expr> mlir::opk::applyToScalars(Operation *op,
                                            ArrayRef<Expr> stored) {
  // Conversions and selections see an element as it is stored.
  bool computes = !isa<CastOpInterface, SelectOp>(op);
  SmallVector<Expr> operands(stored);
  for (Expr &operand : operands)
    if (computes)
      operand = operand.to(getComputeType(operand.getType()));
  if (SmallVector<Expr> results = expand(op, operands); !results.empty())
    return results;

  if (isa<ShLIOp, ShRSIOp, ShRUIOp>(op))
    operands[1] = operands[1] & (getBitWidth(operands[1].getType()) - 1);
  ImplicitLocOpBuilder &b = operands.front().getBuilder();
  Operation *scalar = b.clone(*op);
  scalar->setOperands(toValues(operands));
  dropFlags(scalar);
  for (Value result : scalar->getResults()) {
    Type element = getElementTypeOrSelf(result);
    result.setType(computes ? getComputeType(element) : getBitsType(element));
  }
  return fold(b, scalar);
}
