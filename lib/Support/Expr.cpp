//===- Expr.cpp - Scalar formulas that build IR ---------------------------===//

#include "opk/Support/Expr.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"

namespace mlir::opk {

using arith::CmpFPredicate;
using arith::CmpIPredicate;
using arith::FastMathFlags;

static Expr materialize(ImplicitLocOpBuilder &b, Type type, TypedAttr scalar) {
  if (auto shaped = dyn_cast<ShapedType>(type))
    scalar = DenseElementsAttr::get(shaped, scalar);
  return {b, arith::ConstantOp::create(b, scalar)};
}

Expr Expr::constant(ImplicitLocOpBuilder &b, Type type, int64_t number) {
  Type element = getElementTypeOrSelf(type);
  if (isa<FloatType>(element))
    return floatConstant(b, type, static_cast<double>(number));
  return materialize(b, type, b.getIntegerAttr(element, number));
}

Expr Expr::floatConstant(ImplicitLocOpBuilder &b, Type type, double number) {
  return materialize(b, type,
                     b.getFloatAttr(getElementTypeOrSelf(type), number));
}

bool Expr::isFloat() const {
  return isa<FloatType>(getElementTypeOrSelf(value));
}

std::optional<int64_t> Expr::getConstant() const {
  APInt number;
  if (!matchPattern(value, m_ConstantInt(&number)))
    return std::nullopt;
  return number.trySExtValue();
}

std::optional<double> Expr::getFloatConstant() const {
  APFloat number(0.0);
  if (!matchPattern(value, m_ConstantFloat(&number)))
    return std::nullopt;
  return number.convertToDouble();
}

Expr Expr::as(Type type) const { return make<arith::BitcastOp>(type, value); }

bool Expr::isSameAs(Expr other) const {
  return value == other.value ||
         (getConstant() && getConstant() == other.getConstant());
}

Expr Expr::to(Type type) const {
  if (type == getType())
    return *this;
  Type source = getElementTypeOrSelf(value),
       target = getElementTypeOrSelf(type);
  if ((source.isIndex() && isa<FloatType>(target)) ||
      (isFloat() && target.isIndex()))
    return to(b->getI64Type()).to(type);
  if (source.isInteger(1) && isa<FloatType>(target))
    return make<arith::UIToFPOp>(type, value);
  if (source.isInteger(1))
    return select(*this, constant(*b, type, 1), 0);
  if (source.isIndex() || target.isIndex()) {
    auto earlier = value.getDefiningOp<arith::IndexCastOp>();
    if (earlier && earlier.getIn().getType() == type &&
        getBitWidth(source) == getBitWidth(target))
      return {*b, earlier.getIn()};
    return make<arith::IndexCastOp>(type, value);
  }

  bool widens = source.getIntOrFloatBitWidth() < target.getIntOrFloatBitWidth();
  if (isFloat() && isa<FloatType>(target))
    return widens ? make<arith::ExtFOp>(type, value)
                  : make<arith::TruncFOp>(type, value);
  if (isFloat())
    return make<arith::FPToSIOp>(type, value);
  if (isa<FloatType>(target))
    return make<arith::SIToFPOp>(type, value);
  return widens ? make<arith::ExtSIOp>(type, value)
                : make<arith::TruncIOp>(type, value);
}

Expr Expr::toUnsigned(Type type) const {
  if (type.isIndex())
    return toUnsigned(b->getI64Type()).to(type);
  return getBitWidth(getType()) < getBitWidth(type)
             ? make<arith::ExtUIOp>(type, value)
             : to(type);
}

template <typename IntOp, typename FloatOp>
static Expr arithmetic(Expr x, Expr y,
                       FastMathFlags flags = FastMathFlags::none) {
  return x.isFloat() ? x.make<FloatOp>(x, y, flags) : x.make<IntOp>(x, y);
}

static Expr compare(Expr x, Expr y, CmpIPredicate onInts,
                    CmpFPredicate onFloats) {
  return x.isFloat() ? x.make<arith::CmpFOp>(onFloats, x, y)
                     : x.make<arith::CmpIOp>(onInts, x, y);
}

/// Upstream folders expect a constant operand of a commutative op on the right.
static std::pair<Expr, Expr> constantLast(Expr x, Expr y) {
  return x.getConstant() ? std::pair(y, x) : std::pair(x, y);
}

Expr operator+(Expr x, Expr y) {
  std::tie(x, y) = constantLast(x, y);
  return arithmetic<arith::AddIOp, arith::AddFOp>(x, y,
                                                  FastMathFlags::contract);
}
Expr operator-(Expr x, Expr y) {
  return arithmetic<arith::SubIOp, arith::SubFOp>(x, y,
                                                  FastMathFlags::contract);
}
Expr operator*(Expr x, Expr y) {
  std::tie(x, y) = constantLast(x, y);
  return arithmetic<arith::MulIOp, arith::MulFOp>(x, y,
                                                  FastMathFlags::contract);
}
Expr operator/(Expr x, Expr y) {
  return arithmetic<arith::DivSIOp, arith::DivFOp>(x, y);
}
Expr operator%(Expr x, Expr y) { return x.make<arith::RemSIOp>(x, y); }
Expr operator&(Expr x, Expr y) {
  std::tie(x, y) = constantLast(x, y);
  return x.make<arith::AndIOp>(x, y);
}
Expr operator|(Expr x, Expr y) {
  std::tie(x, y) = constantLast(x, y);
  return x.make<arith::OrIOp>(x, y);
}
Expr operator^(Expr x, Expr y) { return x.make<arith::XOrIOp>(x, y); }
Expr operator<<(Expr x, Expr y) { return x.make<arith::ShLIOp>(x, y); }
Expr operator>>(Expr x, Expr y) { return x.make<arith::ShRSIOp>(x, y); }

Expr operator<(Expr x, Expr y) {
  return compare(x, y, CmpIPredicate::slt, CmpFPredicate::OLT);
}
Expr operator<=(Expr x, Expr y) {
  return compare(x, y, CmpIPredicate::sle, CmpFPredicate::OLE);
}
Expr operator>(Expr x, Expr y) {
  return compare(x, y, CmpIPredicate::sgt, CmpFPredicate::OGT);
}
Expr operator>=(Expr x, Expr y) {
  return compare(x, y, CmpIPredicate::sge, CmpFPredicate::OGE);
}
Expr eq(Expr x, Expr y) {
  return compare(x, y, CmpIPredicate::eq, CmpFPredicate::OEQ);
}
Expr ne(Expr x, Expr y) {
  return compare(x, y, CmpIPredicate::ne, CmpFPredicate::UNE);
}

Expr min(Expr x, Expr y) {
  return arithmetic<arith::MinSIOp, arith::MinimumFOp>(x, y);
}
Expr max(Expr x, Expr y) {
  return arithmetic<arith::MaxSIOp, arith::MaximumFOp>(x, y);
}
Expr ceilDiv(Expr x, Expr y) { return y.is(1) ? x : (x + (y - 1)) / y; }
Expr roundUp(Expr x, Expr y) { return ceilDiv(x, y) * y; }

Expr isBelow(Expr x, Expr y) {
  return x.make<arith::CmpIOp>(CmpIPredicate::ult, x, y);
}
Expr shiftRightUnsigned(Expr x, Expr y) { return x.make<arith::ShRUIOp>(x, y); }
/// Twice the quotient of half of `x`, which is not negative, is at most one
/// short.
Expr divideUnsigned(Expr x, Expr y) {
  Expr quotient = select(y < 0, 0, shiftRightUnsigned(x, 1) / y) << 1;
  return select(isBelow(x - quotient * y, y), quotient, quotient + 1);
}

Expr minNum(Expr x, Expr y) { return x.make<arith::MinNumFOp>(x, y); }
Expr maxNum(Expr x, Expr y) { return x.make<arith::MaxNumFOp>(x, y); }

Expr isNan(Expr x) { return ne(x, x); }
Expr operator-(Expr x) {
  return x.isFloat() ? x.make<arith::NegFOp>(x) : 0 - x;
}
Expr operator!(Expr x) { return x ^ 1; }
Expr abs(Expr x) { return x.isFloat() ? x.make<math::AbsFOp>(x) : max(x, -x); }

Expr select(Expr condition, Expr x, Expr y) {
  return x.isSameAs(y) ? x : x.make<arith::SelectOp>(condition, x, y);
}

Expr getHighest(Expr x) {
  if (x.isFloat())
    return x.like(std::numeric_limits<double>::infinity());
  return x.like(llvm::maxIntN(x.getType().getIntOrFloatBitWidth()));
}

Expr getLowest(Expr x) {
  return x.isFloat() ? -getHighest(x) : -1 - getHighest(x);
}

Expr getDivisorScale(Expr divisor) {
  Expr size = abs(divisor);
  return select(size < 0x1p-126, 0x1p24,
                select(size > 0x1p126, 0.25, size.like(1)));
}

Expr ceilLog2(Expr x) {
  if (std::optional<int64_t> number = x.getConstant())
    return x.like(llvm::Log2_64_Ceil(std::max<int64_t>(*number, 1)));
  Expr below = (max(x, 1) - 1).to(x.getBuilder().getI64Type());
  return 64 - below.make<math::CountLeadingZerosOp>(below).to(x.getType());
}

Expr product(ImplicitLocOpBuilder &b, ArrayRef<Expr> factors) {
  if (factors.empty())
    return Expr::index(b, 1);
  Expr result = factors.back();
  for (Expr factor : llvm::reverse(factors.drop_back()))
    result = factor * result;
  return result;
}

Type withElement(Type type, Type element) {
  auto vector = dyn_cast<VectorType>(type);
  return vector ? vector.clone(element) : element;
}

unsigned getBitWidth(Type type) {
  return type.isIndex() ? IndexType::kInternalStorageBitWidth
                        : type.getIntOrFloatBitWidth();
}

SmallVector<Expr> toExprs(ImplicitLocOpBuilder &b, ValueRange values) {
  return llvm::map_to_vector(values,
                             [&](Value value) { return Expr(b, value); });
}

SmallVector<Value> toValues(ArrayRef<Expr> expressions) {
  return llvm::map_to_vector(expressions, [](Expr x) { return x.get(); });
}

Value unlessTrue(Expr condition) {
  return condition.isNull() || condition.isTrue() ? Value() : condition.get();
}

template <typename OpTy>
static Expr approximate(Expr x) {
  return x.make<OpTy>(x, FastMathFlags::afn);
}

Expr approx::exp(Expr x) { return approximate<math::ExpOp>(x); }
Expr approx::exp2(Expr x) { return approximate<math::Exp2Op>(x); }
Expr approx::log(Expr x) { return approximate<math::LogOp>(x); }
Expr approx::erfc(Expr x) { return approximate<math::ErfcOp>(x); }
Expr approx::rsqrt(Expr x) { return approximate<math::RsqrtOp>(x); }
Expr approx::reciprocal(Expr x) {
  return x.make<arith::DivFOp>(x.like(1), x, FastMathFlags::afn);
}

} // namespace mlir::opk
