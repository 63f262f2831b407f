//===- ExpandMath.cpp - The cheapest math that a result allows ------------===//
//
// Only f32 is expanded. What is left goes to libdevice, which is accurate to a
// few ulps and several times as costly.
//
//===----------------------------------------------------------------------===//

#include "opk/Conversion/GPUToNVVM/Passes.h"

#include "mlir/Dialect/Arith/Transforms/Passes.h"
#include "mlir/Dialect/Math/Transforms/Passes.h"
#include "mlir/IR/Matchers.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"

#include <numbers>

namespace mlir::opk {
#define GEN_PASS_DEF_EXPANDMATHPASS
#include "opk/Conversion/GPUToNVVM/Passes.h.inc"

/// Applies a scalar intrinsic to each lane of `x`, or once if they are all the
/// same.
static Expr callIntrinsic(StringRef name, Expr x) {
  ImplicitLocOpBuilder &b = x.getBuilder();
  auto call = [&](Value lane) {
    return LLVM::CallIntrinsicOp::create(b, lane.getType(),
                                         b.getStringAttr(name), lane)
        .getResult(0);
  };
  if (!isa<VectorType>(x.getType()))
    return {b, call(x)};
  if (auto splat = x.get().getDefiningOp<vector::BroadcastOp>())
    return x.make<vector::BroadcastOp>(
        x.getType(), callIntrinsic(name, {b, splat.getSource()}));
  return {b,
          pack(b, llvm::map_to_vector(
                      vector::ToElementsOp::create(b, x).getResults(), call))};
}

static Expr expandExp2(Expr x) {
  return callIntrinsic("llvm.nvvm.ex2.approx.ftz", x);
}
static Expr expandExp(Expr x) { return expandExp2(x * std::numbers::log2e); }
static Expr expandLog(Expr x) {
  return callIntrinsic("llvm.nvvm.lg2.approx.f", x) * std::numbers::ln2;
}
static Expr expandRsqrt(Expr x) {
  return callIntrinsic("llvm.nvvm.rsqrt.approx.f", x);
}
static Expr expandReciprocal(Expr x) {
  return callIntrinsic("llvm.nvvm.rcp.approx.ftz.f", x);
}

/// erfc(z) = p(t) * exp(-z^2) for z >= 0, where t = 1 / (1 + 0.409375 z). The
/// coefficients are a minimax fit on [0, 6], to 1e-7 in absolute terms and 3e-5
/// in relative ones.
static Expr expandErfc(Expr x) {
  Expr t = expandReciprocal(abs(x) * 0.409375 + 1);
  Expr p = t * -0.181445063;
  for (double coefficient :
       {0.587618686, -0.210790297, 0.374799113, 0.195849967, 0.233967501})
    p = (p + coefficient) * t;
  Expr tail = p * expandExp(-(x * x));
  return select(x < 0, 2 - tail, tail);
}

static bool isApproximate(arith::ArithFastMathInterface op) {
  return bitEnumContainsAll(op.getFastMathFlagsAttr().getValue(),
                            arith::FastMathFlags::afn);
}

/// Whether the result is seen only as f16, which has neither the precision to
/// show an approximation nor the range to show a flushed denormal.
static bool isRoundedToHalf(Operation *op) {
  return llvm::all_of(op->getUsers(), [](Operation *user) {
    return isa<arith::TruncFOp>(user) &&
           getElementTypeOrSelf(user->getResult(0)).isF16();
  });
}

/// Whether `x` is an f16 number, and so has a reciprocal that is normal in f32.
static bool isWidenedHalf(Value x) {
  if (auto splat = x.getDefiningOp<vector::BroadcastOp>())
    x = splat.getSource();
  auto widening = x.getDefiningOp<arith::ExtFOp>();
  return widening && getElementTypeOrSelf(widening.getIn()).isF16();
}

template <typename OpTy, Expr (*Expand)(Expr), bool SuitsHalves = false>
static LogicalResult expandUnary(OpTy op, PatternRewriter &rewriter) {
  if (!getElementTypeOrSelf(op.getType()).isF32() ||
      !(isApproximate(op) || (SuitsHalves && isRoundedToHalf(op))))
    return failure();
  ImplicitLocOpBuilder b(op.getLoc(), rewriter);
  rewriter.replaceOp(op, Expand({b, op.getOperand()}).get());
  return success();
}

static LogicalResult expandDivision(arith::DivFOp op,
                                    PatternRewriter &rewriter) {
  if (!getElementTypeOrSelf(op.getType()).isF32() ||
      !(isApproximate(op) ||
        (isRoundedToHalf(op) && isWidenedHalf(op.getRhs()))))
    return failure();
  ImplicitLocOpBuilder b(op.getLoc(), rewriter);
  rewriter.replaceOp(
      op, (Expr(b, op.getLhs()) * expandReciprocal({b, op.getRhs()})).get());
  return success();
}

/// The scalar that every lane of `x` has, or null.
static Expr getSharedLane(Expr x) {
  ImplicitLocOpBuilder &b = x.getBuilder();
  if (auto splat = x.get().getDefiningOp<vector::BroadcastOp>())
    return {b, splat.getSource()};
  SplatElementsAttr constant;
  if (!matchPattern(x.get(), m_Constant(&constant)))
    return {};
  return {b, arith::ConstantOp::create(b, constant.getSplatValue<TypedAttr>())};
}

/// Lanes that share a divisor share its reciprocal, and one step with the
/// remainder rounds each quotient correctly (Markstein's theorem). Only below
/// 2^-102 can a dividend's remainder underflow, and cost an ulp.
static LogicalResult expandSharedDivision(arith::DivFOp op,
                                          PatternRewriter &rewriter) {
  if (!isa<VectorType>(op.getType()) || isApproximate(op) ||
      !getElementTypeOrSelf(op.getType()).isF32())
    return failure();
  ImplicitLocOpBuilder b(op.getLoc(), rewriter);
  Expr y = getSharedLane({b, op.getRhs()});
  if (y.isNull())
    return failure();
  auto spread = [&](Expr lane) {
    return lane.make<vector::BroadcastOp>(op.getType(), lane);
  };
  auto fma = [](Expr p, Expr q, Expr r) {
    return p.make<math::FmaOp>(p, q, r);
  };
  // A positive divisor lets the step keep the sign of a zero.
  Expr scale = y.make<math::CopySignOp>(getDivisorScale(y), y);
  Expr x = Expr(b, op.getLhs()) * spread(scale), divisor = y * scale;
  Expr reciprocal = spread(1 / divisor), guess = x * reciprocal;
  Expr quotient = fma(-fma(guess, spread(divisor), -x), reciprocal, guess);
  // The guess is right where an infinity makes the step NaN.
  rewriter.replaceOp(op, select(isNan(quotient), guess, quotient).get());
  return success();
}

/// A sum or a product of 16-bit floats is the same whether it is rounded once,
/// or to f32 first. One instruction then does two lanes, with no conversions.
static LogicalResult narrowArithmetic(arith::TruncFOp op,
                                      PatternRewriter &rewriter) {
  Operation *wide = op.getIn().getDefiningOp();
  if (!isa<VectorType>(op.getType()) ||
      !isa_and_present<arith::AddFOp, arith::SubFOp, arith::MulFOp>(wide) ||
      !wide->hasOneUse())
    return failure();
  SmallVector<Value> operands;
  for (Value operand : wide->getOperands()) {
    auto widening = operand.getDefiningOp<arith::ExtFOp>();
    if (!widening || widening.getIn().getType() != op.getType())
      return failure();
    operands.push_back(widening.getIn());
  }
  rewriter.replaceOp(op, rewriter.create(op.getLoc(),
                                         wide->getName().getIdentifier(),
                                         operands, op.getType()));
  return success();
}

/// Products lose half an ulp for each unit of the exponent, as libdevice's
/// `powi` does. So only a small one may take them.
static LogicalResult expandIntegerPower(math::FPowIOp op,
                                        PatternRewriter &rewriter) {
  constexpr int64_t maxSmallExponent = 32;
  ImplicitLocOpBuilder b(op.getLoc(), rewriter);
  Expr x(b, op.getLhs()), n(b, op.getRhs()), power = x.like(1);
  if (std::optional<int64_t> known = n.getConstant();
      known && *known >= -maxSmallExponent && *known <= maxSmallExponent) {
    Expr square = *known < 0 ? 1 / x : x;
    // The result is rounded, so its last product must not be contracted.
    for (int64_t bits = std::abs(*known); bits != 0; bits >>= 1) {
      if (bits & 1)
        power = x.make<arith::MulFOp>(square, power);
      square = x.make<arith::MulFOp>(square, square);
    }
  } else {
    // A float may be too short to tell whether the exponent is odd.
    power = x.make<math::PowFOp>(abs(x), n.to(x.getType()));
    power = select(eq(n & 1, 0), power, x.make<math::CopySignOp>(power, x));
  }
  rewriter.replaceOp(op, power.get());
  return success();
}

/// f64 has no approximate instructions, and its bounds leave no room for them.
template <typename OpTy>
static LogicalResult makeExact(OpTy op, PatternRewriter &rewriter) {
  if (getElementTypeOrSelf(op.getType()).isF32() || !isApproximate(op))
    return failure();
  rewriter.modifyOpInPlace(op,
                           [&] { op.setFastmath(arith::FastMathFlags::none); });
  return success();
}

/// Makes bytes that are not 0 into ones, four at a time.
static LogicalResult expandByteTest(arith::ExtUIOp op,
                                    PatternRewriter &rewriter) {
  auto test = op.getIn().getDefiningOp<arith::CmpIOp>();
  auto type = dyn_cast<VectorType>(op.getType());
  if (!test || !type || test.getLhs().getType() != type ||
      !type.getElementType().isInteger(8) || type.getNumElements() % 4 != 0 ||
      test.getPredicate() != arith::CmpIPredicate::ne ||
      !matchPattern(test.getRhs(), m_Zero()))
    return failure();
  ImplicitLocOpBuilder b(op.getLoc(), rewriter);
  Expr words(b, b.createOrFold<vector::BitCastOp>(
                    VectorType::get(type.getNumElements() / 4, b.getI32Type()),
                    test.getLhs()));
  // Adding 127 to a byte's low bits carries into its top one unless they are 0.
  Expr tops = ((words & 0x7f7f7f7f) + 0x7f7f7f7f) | words;
  rewriter.replaceOpWithNewOp<vector::BitCastOp>(op, type,
                                                 (tops >> 7) & 0x01010101);
  return success();
}

/// A word's two bf16 become f32 by a shift and a mask. LLVM would first move
/// the upper one down.
static LogicalResult expandWidening(arith::ExtFOp op,
                                    PatternRewriter &rewriter) {
  auto from = dyn_cast<VectorType>(op.getIn().getType());
  if (!from || !from.getElementType().isBF16() ||
      !getElementTypeOrSelf(op.getType()).isF32() || from.getNumElements() % 2)
    return failure();
  ImplicitLocOpBuilder b(op.getLoc(), rewriter);
  Expr words(b,
             vector::BitCastOp::create(
                 b, VectorType::get(from.getNumElements() / 2, b.getI32Type()),
                 op.getIn()));
  rewriter.replaceOpWithNewOp<arith::BitcastOp>(
      op, op.getType(),
      vector::InterleaveOp::create(b, words << 16, words & -0x10000));
  return success();
}

/// A shuffle is pure too, but needs every thread of its warp.
static bool isArithmetic(Operation *op) {
  return isPure(op) &&
         isa<arith::ArithDialect, math::MathDialect, vector::VectorDialect>(
             op->getDialect());
}

/// The ops before `select` that exist only to compute `choice`, in their order.
static SmallVector<Operation *> getOwnOps(arith::SelectOp select,
                                          Value choice) {
  SetVector<Operation *> own;
  auto servesChoice = [&](OpOperand &use) {
    return own.contains(use.getOwner()) ||
           (use.getOwner() == select && use.get() == choice);
  };
  DenseSet<Operation *> wanted{choice.getDefiningOp()};
  wanted.erase(nullptr);
  for (Operation *op = select; (op = op->getPrevNode()) && !wanted.empty();) {
    if (!wanted.erase(op) || !isArithmetic(op) ||
        !llvm::all_of(op->getUses(), servesChoice))
      continue;
    own.insert(op);
    for (Value operand : op->getOperands())
      if (Operation *source = operand.getDefiningOp();
          source && source->getBlock() == op->getBlock())
        wanted.insert(source);
  }
  return llvm::to_vector(llvm::reverse(own));
}

/// A choice that is the same for all lanes skips the slow math of the other.
static LogicalResult branchAroundSlowMath(arith::SelectOp op,
                                          PatternRewriter &rewriter) {
  auto splat = op.getCondition().getDefiningOp<vector::BroadcastOp>();
  if (!splat || !splat.getSourceType().isInteger(1))
    return failure();
  std::array<Value, 2> choices{op.getTrueValue(), op.getFalseValue()};
  std::array own{getOwnOps(op, choices[0]), getOwnOps(op, choices[1])};
  auto isSlow = [](Operation *inner) {
    return isa<arith::DivFOp, math::ExpOp, math::LogOp, math::PowFOp,
               math::SqrtOp, math::TanhOp, math::ErfOp>(inner) &&
           !isApproximate(cast<arith::ArithFastMathInterface>(inner));
  };
  if (choices[0] == choices[1] ||
      llvm::none_of(llvm::concat<Operation *>(own[0], own[1]), isSlow))
    return failure();
  auto branch = scf::IfOp::create(rewriter, op.getLoc(), op.getType(),
                                  splat.getSource(), /*withElseRegion=*/true);
  for (unsigned side : {0, 1}) {
    rewriter.setInsertionPointToEnd(branch.getBody(side));
    auto yield = scf::YieldOp::create(rewriter, op.getLoc(), choices[side]);
    for (Operation *inner : own[side])
      rewriter.moveOpBefore(inner, yield);
  }
  rewriter.replaceOp(op, branch);
  return success();
}

/// LLVM would make a 64-bit product of this, wherever it can move the extension
/// of a factor to another block.
static LogicalResult expandHighProduct(arith::MulUIExtendedOp op,
                                       PatternRewriter &rewriter) {
  if (!op.getLhs().getType().isInteger(32) || !op.getLow().use_empty())
    return failure();
  auto high = LLVM::CallIntrinsicOp::create(
      rewriter, op.getLoc(), op.getLhs().getType(),
      rewriter.getStringAttr("llvm.nvvm.mulhi.ui"), op->getOperands());
  rewriter.replaceOp(op, {Value(), high.getResult(0)});
  return success();
}

namespace {
struct ExpandMath : impl::ExpandMathPassBase<ExpandMath> {
  LogicalResult initialize(MLIRContext *context) override {
    RewritePatternSet set(context);
    set.add(expandUnary<math::ExpOp, expandExp, /*SuitsHalves=*/true>);
    set.add(expandUnary<math::Exp2Op, expandExp2>);
    set.add(expandUnary<math::LogOp, expandLog>);
    set.add(expandUnary<math::RsqrtOp, expandRsqrt, /*SuitsHalves=*/true>);
    set.add(expandUnary<math::ErfcOp, expandErfc>);
    set.add(expandDivision);
    set.add(expandSharedDivision);
    set.add(expandIntegerPower);
    set.add(expandByteTest);
    set.add(expandWidening);
    set.add(expandHighProduct);
    set.add(branchAroundSlowMath);
    set.add(makeExact<arith::DivFOp>);
    populateUpliftToFMAPatterns(set);
    // Ops that have no lowering of their own.
    arith::populateCeilFloorDivExpandOpsPatterns(set);

    patterns = std::move(set);
    // It must see conversions before they are expanded.
    RewritePatternSet first(context);
    first.add(narrowArithmetic);
    narrowing = std::move(first);
    return success();
  }

  void runOnOperation() override {
    if (failed(applyPatternsGreedily(getOperation(), narrowing)) ||
        failed(applyPatternsGreedily(getOperation(), patterns)))
      signalPassFailure();
  }

  FrozenRewritePatternSet narrowing, patterns;
};
} // namespace
} // namespace mlir::opk
