//===- IndexFacts.cpp - What is known of an index -------------------------===//

#include "opk/Analysis/IndexFacts.h"

#include "opk/Dialect/Opk/IR/OpkOps.h"
#include "opk/Dialect/Plan/IR/PlanOps.h"
#include "opk/Target/Info/TargetInfo.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

namespace mlir::opk {

using kernel::MemoryAccess;
using kernel::OffsetOp;

/// Bounds the recursion. A program's arithmetic on sizes can be any length.
constexpr unsigned maxDepth = 64;
/// Keeps the product of two divisors from wrapping.
constexpr unsigned maxZeros = 31;

static IndexFacts between(int64_t low, int64_t high) {
  constexpr unsigned bits = IndexType::kInternalStorageBitWidth;
  return {ConstantIntRanges::fromUnsigned(APInt(bits, low), APInt(bits, high))};
}

static IndexFacts getUnknown(Value value) {
  return {ConstantIntRanges::maxRange(
      ConstantIntRanges::getStorageBitwidth(value.getType()))};
}

static IndexFacts getAssumed(plan::AssumeOp op) {
  IndexFacts facts = between(int64_t(op.getMin()), int64_t(op.getMax()));
  facts.divisor = uint64_t(1) << std::min<unsigned>(
                      llvm::countr_zero(op.getMultipleOf()), maxZeros);
  return facts;
}

/// Whether `op` takes the remainder of a known multiple.
static bool leavesNothing(Operation *op, ArrayRef<IndexFacts> operands) {
  std::optional<APInt> by = isa<arith::RemSIOp, arith::AndIOp>(op)
                                ? operands.back().range.getConstantValue()
                                : std::nullopt;
  if (!by || !by->isStrictlyPositive())
    return false;
  uint64_t divisor = operands.front().divisor;
  return isa<arith::AndIOp>(op) ? by->ult(divisor)
                                : divisor % by->getLimitedValue() == 0;
}

IndexFacts IndexAnalysis::infer(Operation *op,
                                ArrayRef<IndexFacts> operands) const {
  IndexFacts facts = getUnknown(op->getResult(0));
  cast<InferIntRangeInterface>(op).inferResultRanges(
      llvm::map_to_vector(operands, [](auto &x) { return x.range; }),
      [&](Value, const ConstantIntRanges &range) { facts.range = range; });

  ArrayRef<IndexFacts> last = operands.take_back(2);
  if (isa<arith::MulIOp>(op)) {
    const IndexFacts &x = last.front(), &y = last.back();
    facts.divisor = std::min(x.divisor * y.divisor, uint64_t(1) << maxZeros);
    facts.mayBroadcast = x.mayBroadcast || y.mayBroadcast;
    // Sizes multiply without wrapping, since the launch bounds every tensor's.
    // A program's own products may wrap, but lie behind a `plan.opaque`.
    if (op->getResult(0).getType().isIndex() && x.isNonNegative() &&
        y.isNonNegative())
      facts.range = ConstantIntRanges::fromSigned(
          x.range.smin().smul_sat(y.range.smin()),
          x.range.smax().smul_sat(y.range.smax()));
  } else if (isa<arith::AddIOp, arith::SubIOp, arith::MinSIOp, arith::MaxSIOp,
                 arith::SelectOp>(op)) {
    facts.divisor = std::min(last.front().divisor, last.back().divisor);
  }
  if (leavesNothing(op, operands))
    facts.range = ConstantIntRanges::constant(
        APInt::getZero(facts.range.umin().getBitWidth()));
  if (isa<arith::IndexCastUIOp>(op))
    facts.mayBroadcast = op->getOperand(0).getType().isInteger(1);
  if (std::optional<APInt> constant = facts.range.getConstantValue()) {
    facts.divisor = uint64_t(1) << std::min(constant->countr_zero(), maxZeros);
    facts.mayBroadcast = constant->isZero();
  }
  return facts;
}

IndexFacts IndexAnalysis::get(Value value, unsigned depth) {
  if (auto found = known.find(value); found != known.end())
    return found->second;
  IndexFacts facts = getUnknown(value);
  Operation *op = value.getDefiningOp();
  if (isa_and_present<memref::DimOp>(op))
    facts = between(0, maxElements);
  else if (auto assumed = dyn_cast_if_present<plan::AssumeOp>(op))
    facts = getAssumed(assumed);
  else if (isa_and_present<plan::SMCountOp>(op) && boundsSMs)
    facts = between(1, maxSMs);
  else if (isa_and_present<InferIntRangeInterface>(op) && depth < maxDepth &&
           op->getNumResults() == 1 &&
           llvm::all_of(op->getOperandTypes(),
                        llvm::IsaPred<IntegerType, IndexType>))
    facts = infer(op, llvm::map_to_vector<3>(op->getOperands(), [&](Value x) {
                    return get(x, depth + 1);
                  }));
  known.try_emplace(value, facts);
  return facts;
}

Expr IndexAnalysis::fold(Expr condition) {
  std::optional<APInt> constant = get(condition).range.getConstantValue();
  return constant ? condition.like(constant->getZExtValue()) : condition;
}

IndexFacts IndexFacts::of(Value value) { return IndexAnalysis().get(value); }

bool isHostValue(Value value) {
  return value.getParentBlock()
      ->getParentOp()
      ->hasTrait<OpTrait::IsIsolatedFromAbove>();
}

SmallVector<Value> getOffsetTerms(Value index) {
  SmallVector<Value> terms, worklist{index};
  while (!worklist.empty()) {
    Value term = worklist.pop_back_val();
    if (auto sum = term.getDefiningOp<arith::AddIOp>();
        sum && !isHostValue(term))
      worklist.append({sum.getRhs(), sum.getLhs()});
    else
      terms.push_back(term);
  }
  return terms;
}

OffsetOp getOffsetAlong(MemoryAccess access, Value position) {
  for (Value term : getOffsetTerms(access.getIndices().front()))
    if (auto offset = term.getDefiningOp<OffsetOp>();
        offset && offset.getPosition() == position)
      return offset;
  return {};
}

bool hasUnitStride(OffsetOp offset) {
  return offset && IndexFacts::of(offset.getStrides().back()).isUnit();
}

bool mayBroadcast(OffsetOp offset) {
  return offset && llvm::any_of(offset.getStrides(), [](Value stride) {
           return IndexFacts::of(stride).mayBroadcast;
         });
}

Expr isMultiple(ImplicitLocOpBuilder &b, Value term, int64_t unit) {
  if (IndexFacts::of(term).divisor % unit == 0)
    return Expr::boolean(b, true);
  if (isHostValue(term))
    return eq(Expr(b, term) % unit, 0);
  if (auto product = term.getDefiningOp<arith::MulIOp>())
    return isMultiple(b, product.getLhs(), unit) |
           isMultiple(b, product.getRhs(), unit);
  auto offset = term.getDefiningOp<OffsetOp>();
  Expr result = Expr::boolean(b, bool(offset));
  if (offset)
    for (auto [extent, stride] : llvm::zip_equal(
             toExprs(b, offset.getExtents()), toExprs(b, offset.getStrides())))
      result = result & (eq(extent, 1) | eq(stride % unit, 0));
  return result;
}

} // namespace mlir::opk
