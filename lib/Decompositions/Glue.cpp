//===- Glue.cpp - Upstream ops on tensors as kernels ----------------------===//

#include "Families.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::opk;

/// Makes an integer division or remainder wrap, and returns its result.
/// Dividing the lowest integer by -1 is undefined. So zero is divided instead,
/// and a quotient is then the dividend's negation.
static Value wrapDivision(ImplicitLocOpBuilder &b, Operation *op) {
  using namespace arith;
  Value result = op->getResult(0);
  if (!isa<DivSIOp, RemSIOp, CeilDivSIOp, FloorDivSIOp>(op))
    return result;
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPoint(op);
  Expr x(b, op->getOperand(0)), negates = eq(Expr(b, op->getOperand(1)), -1);
  if (negates.isFalse())
    return result;
  op->setOperand(0, select(negates, 0, x));
  if (isa<RemSIOp>(op))
    return result;
  b.setInsertionPointAfter(op);
  auto quotient = SelectOp::create(b, negates, -x, result);
  result.replaceAllUsesExcept(quotient, quotient);
  return quotient;
}

Expr mlir::opk::divideIntegers(StringRef name, Expr x, Expr y,
                               ArrayRef<Expr> point, KernelBuilder &k) {
  ImplicitLocOpBuilder &b = k.getBuilder();
  Expr byZero = eq(y, 0);
  k.report(byZero, point, "integer division by zero");
  // One bit cannot hold the 1 that stands in for a bad divisor.
  if (x.getType().isInteger(1))
    for (Expr *operand : {&x, &y})
      *operand = name.ends_with("si")
                     ? x.make<arith::ExtSIOp>(b.getI8Type(), operand->get())
                     : operand->to(b.getI8Type());
  Value dividend = select(byZero, 0, x), divisor = select(byZero, 1, y);
  return {b, wrapDivision(b, b.create(b.getLoc(), b.getStringAttr(name),
                                      {dividend, divisor}, x.getType()))};
}

/// x^n by squaring. A negative n gives 1 / x^-n, rounded towards zero.
static Expr integerPower(Expr x, Expr n) {
  Expr power = x.like(1), square = x;
  for (unsigned bit = 0; bit + 1 < n.getType().getIntOrFloatBitWidth(); ++bit) {
    power = select(ne((n >> bit) & 1, 0), power * square, power);
    square = square * square;
  }
  return select((n >= 0) | eq(x, 1) | eq(x, -1), power, 0);
}

/// The results of an op whose upstream lowering is missing, or does not keep
/// the contract. Otherwise none.
static SmallVector<Expr> expand(Operation *op, ArrayRef<Expr> operands,
                                ArrayRef<Expr> at, KernelBuilder &k) {
  using namespace arith;
  Expr x = operands[0];
  if (isa<DivSIOp, DivUIOp, RemSIOp, RemUIOp, CeilDivSIOp, CeilDivUIOp,
          FloorDivSIOp>(op))
    return {
        divideIntegers(op->getName().getStringRef(), x, operands[1], at, k)};
  if (isa<math::IPowIOp>(op))
    return {integerPower(x, operands[1])};
  if (isa<math::SincosOp>(op))
    return {x.make<math::SinOp>(x.get()), x.make<math::CosOp>(x.get())};
  // LLVM's NVPTX back end converts wrongly between one bit and some floats.
  Type i32 = k.getBuilder().getI32Type(),
       result = getElementTypeOrSelf(op->getResult(0));
  if (isa<FPToSIOp, FPToUIOp>(op) && result.isInteger(1))
    return {ne(x.to(i32), 0)};
  if (isa<SIToFPOp, UIToFPOp>(op) && x.getType().isInteger(1))
    return {select(
        x, Expr::constant(k.getBuilder(), result, isa<SIToFPOp>(op) ? -1 : 1),
        0)};
  if (isa<math::ClampFOp>(op))
    return {max(min(x, operands[2]), operands[1])};
  if (isa<math::IsNormalOp>(op)) {
    // In the type that it is stored in, and not the one that it is widened to.
    auto stored = cast<FloatType>(getElementTypeOrSelf(op->getOperand(0)));
    double least = APFloat::getSmallestNormalized(stored.getFloatSemantics())
                       .convertToDouble();
    return {(abs(x) >= least) & (abs(x) < getHighest(x))};
  }
  return {};
}

void mlir::opk::keepDefined(Operation *op) {
  using namespace arith;
  ImplicitLocOpBuilder b(op->getLoc(), op);
  if (auto flagged = dyn_cast<ArithFastMathInterface>(op))
    op->setAttr(flagged.getFastMathAttrName(),
                b.getAttr<FastMathFlagsAttr>(FastMathFlags::none));
  if (auto flagged = dyn_cast<ArithIntegerOverflowFlagsInterface>(op))
    op->setAttr(
        flagged.getIntegerOverflowAttrName(),
        b.getAttr<IntegerOverflowFlagsAttr>(IntegerOverflowFlags::none));
  TypeSwitch<Operation *>(op).Case<DivSIOp, DivUIOp, ShRSIOp, ShRUIOp>(
      [](auto flagged) { flagged.setIsExact(false); });
  // The host, which computes every index, leaves nothing undefined.
  auto type = dyn_cast<IntegerType>(op->getResult(0).getType());
  if (!type)
    return;
  if (isa<ShLIOp, ShRSIOp, ShRUIOp>(op))
    op->setOperand(1, Expr(b, op->getOperand(1)) & (type.getWidth() - 1));
  wrapDivision(b, op);
}

void mlir::opk::decomposeGlue(Operation *op, KernelBuilder &k) {
  using namespace arith;
  ImplicitLocOpBuilder &b = k.getBuilder();
  auto isTensor = [](Value value) { return isa<TensorType>(value.getType()); };
  Point at = k.over(k.shapeOf(*llvm::find_if(op->getOperands(), isTensor)));

  // Conversions and selections see an element as it is stored.
  bool computes = !isa<CastOpInterface, SelectOp>(op);
  SmallVector<Expr> operands;
  for (Value operand : op->getOperands())
    operands.push_back(!isTensor(operand) ? k.host(operand)
                       : computes         ? k.load(operand, at)
                                          : k.loadBits(operand, at));

  if (SmallVector<Expr> results = expand(op, operands, at, k);
      !results.empty()) {
    for (auto [result, value] : llvm::zip_equal(op->getResults(), results))
      k.store(result, at, value);
    return;
  }

  Operation *scalar = b.clone(*op);
  scalar->setOperands(toValues(operands));
  scalar->setDiscardableAttrs(ArrayRef<NamedAttribute>());
  for (auto [value, result] :
       llvm::zip_equal(scalar->getResults(), op->getResults())) {
    Type element = getElementTypeOrSelf(result);
    value.setType(computes ? getComputeType(element) : element);
    k.store(result, at, Expr(b, value));
  }
  keepDefined(scalar);
}

static void splat(tensor::SplatOp op, KernelBuilder &k) {
  k.store(op, k.over(k.shapeOf(op)), k.host(op.getInput()));
}

static void splatConstant(arith::ConstantOp op, KernelBuilder &k) {
  Point at = k.over(k.shapeOf(op));
  auto element =
      cast<SplatElementsAttr>(op.getValue()).getSplatValue<TypedAttr>();
  k.store(op, at, k.host(arith::ConstantOp::create(k.getBuilder(), element)));
}

void mlir::opk::addSplats(Decompositions &table) {
  table.add(splat);
  table.add(splatConstant);
}
