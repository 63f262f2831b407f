//===- RelaxMath.cpp - Cheaper formulas where their error is hidden -------===//
//
// These formulas are a few ulps of f32 off. Rounding to 16 bits all but hides
// that, and so does a sum, whose order changes its result by as much. Unlike
// those of `approx`, they keep the whole range, denormals too.
//
//===----------------------------------------------------------------------===//

#include "opk/Dialect/Kernel/IR/KernelOps.h"
#include "opk/Dialect/Kernel/Transforms/Passes.h"
#include "opk/Support/Expr.h"

#include <numbers>

namespace mlir::opk {
#define GEN_PASS_DEF_RELAXMATHPASS
#include "opk/Dialect/Kernel/Transforms/Passes.h.inc"

using namespace kernel;

/// Whether a small change of the operand makes a small change of the result.
/// It does not in a comparison, or in rounding to an integer.
static bool isSmooth(Operation *op) {
  return isa<arith::AddFOp, arith::SubFOp, arith::MulFOp, arith::DivFOp,
             arith::NegFOp, arith::SelectOp, arith::MaximumFOp,
             arith::MinimumFOp, math::FmaOp, math::AbsFOp, math::ExpOp,
             math::TanhOp>(op) ||
         (isa<ReduceOp>(op) && op->getNumResults() == 1);
}

/// The ops of f32 whose results are seen only as 16 bits or in sums, last
/// first.
static SetVector<Operation *> getRoundedOps(RunOp run) {
  SetVector<Operation *> rounded;
  auto hides = [&](Operation *user) {
    if (auto narrowing = dyn_cast<arith::TruncFOp>(user))
      return narrowing.getType().getIntOrFloatBitWidth() == 16;
    auto reduce = dyn_cast<ReduceOp>(user);
    return isa<ColumnSumOp>(user) ||
           (reduce && combinesBy<arith::AddFOp>(reduce)) ||
           rounded.contains(user);
  };
  for (Operation &op : llvm::reverse(*run.getBody()))
    if (isSmooth(&op) && op.getResult(0).getType().isF32() &&
        llvm::all_of(op.getUsers(), hides))
      rounded.insert(&op);
  return rounded;
}

/// Squares exp(x / 2). The hardware flushes a denormal result to zero, but the
/// square root of such a result is normal.
static Expr relaxExp(Expr x) {
  Expr root = approx::exp2(x * (std::numbers::log2e / 2));
  return root.make<arith::MulFOp>(root, root);
}

/// Takes 1 - 2 / (exp(2x) + 1). Near 0 that difference would cancel, and two
/// terms of the Taylor series are enough.
static Expr relaxTanh(Expr x) {
  Expr power = approx::exp2(x * (2 * std::numbers::log2e));
  Expr near = x.make<arith::MulFOp>(x, x * x * (-1.0 / 3) + 1);
  return select(abs(x) < 1.0 / 16, near,
                approx::reciprocal(power + 1) * -2 + 1);
}

/// What depends on the divisor alone is done once for all that share it.
static Expr relaxDivision(Expr x, Expr y) {
  Expr scale = getDivisorScale(y);
  return x.make<arith::MulFOp>(x * scale, approx::reciprocal(y * scale));
}

static bool isExact(Operation *op) {
  return cast<arith::ArithFastMathInterface>(op)
             .getFastMathFlagsAttr()
             .getValue() != arith::FastMathFlags::afn;
}

static void relax(RunOp run) {
  for (Operation *op : getRoundedOps(run)) {
    if (!isa<math::ExpOp, math::TanhOp, arith::DivFOp>(op) || !isExact(op))
      continue;
    ImplicitLocOpBuilder b(op->getLoc(), op);
    Expr x(b, op->getOperand(0));
    op->getResult(0).replaceAllUsesWith(
        isa<math::ExpOp>(op)    ? relaxExp(x)
        : isa<math::TanhOp>(op) ? relaxTanh(x)
                                : relaxDivision(x, {b, op->getOperand(1)}));
    op->erase();
  }
}

namespace {
struct RelaxMath : impl::RelaxMathPassBase<RelaxMath> {
  void runOnOperation() override { getOperation().walk(relax); }
};
} // namespace
} // namespace mlir::opk
