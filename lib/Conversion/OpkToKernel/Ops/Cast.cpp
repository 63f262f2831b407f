//===- Cast.cpp - Conversions between element types -----------------------===//
//
// Some conversions go by way of f32. Rounding to nearest twice can err:
//
//   exact  1.0100...01  --nearest-->  1.0100  (a tie)  --nearest-->  1.0
//                       ---- odd -->  1.0101           --nearest-->  1.1
//
// So the first step rounds to odd: its last bit says that something was lost.
//
//===----------------------------------------------------------------------===//

#include "Conversion/OpkToKernel/Decompositions.h"

#include <cmath>

using namespace mlir;
using namespace mlir::opk;
using types::ElementType;

/// Rounds an i32 to odd so that f32 holds it, or an i64 so that f64 does.
static Expr toFloatRoundingToOdd(Expr x) {
  ImplicitLocOpBuilder &b = x.getBuilder();
  FloatType type = x.getType().isInteger(64) ? b.getF64Type() : b.getF32Type();
  int64_t exact = int64_t(1) << type.getFPMantissaWidth();
  int64_t lost = (1 << (type.getWidth() - type.getFPMantissaWidth())) - 1;
  // Any bit among the lost ones carries into the lowest that is kept.
  Expr odd = (x | ((x & lost) + lost)) & ~lost;
  return select((x >= -exact) & (x <= exact), x, odd).to(type);
}

/// Rounds an f64 to odd. An f32 stays as it is.
static Expr toF32RoundingToOdd(Expr x) {
  if (x.getType().isF32())
    return x;
  Expr nearest = x.to(x.getBuilder().getF32Type());
  Expr back = nearest.to(x.getType()), bits = getBits(nearest);
  Expr odd = select(abs(back) > abs(x), bits - 1, bits) | 1;
  return select(eq(back, x) | isNan(x), nearest, odd.as(nearest.getType()));
}

static Expr toFp8(Expr x, ElementType to, bool saturates) {
  ImplicitLocOpBuilder &b = x.getBuilder();
  Expr bits = x.make<kernel::TruncateFp8Op>(b.getI8Type(), x,
                                            getMlirType(b.getContext(), to));
  if (saturates)
    return bits;
  // The bits after the largest value's are infinity, or NaN in f8E4M3FN. Half a
  // unit past that value is a tie, which overflows only if its bits are odd.
  const types::ElementInfo &info = getInfo(to);
  double tie = info.largest +
               std::ldexp(0.5, std::ilogb(info.largest) - info.fractionBits);
  Expr overflows = getLargestBits(to) % 2 ? abs(x) >= tie : abs(x) > tie;
  return select(overflows, bits + 1, bits);
}

static Expr toFloat(Expr x, ElementType to, bool saturates) {
  ImplicitLocOpBuilder &b = x.getBuilder();
  Type type = getMlirType(b.getContext(), to);
  const types::ElementInfo &info = getInfo(to);
  if (!x.isFloat()) {
    // f32 rounds only integers past 2^24. Those overflow f16 and fp8 anyway, so
    // only bf16 would round twice.
    bool roundsTwice = to == ElementType::BF16 && getBitWidth(x.getType()) > 8;
    x = roundsTwice ? toFloatRoundingToOdd(x) : x.to(getComputeType(type));
  }
  if (info.bits < 32)
    x = toF32RoundingToOdd(x);
  if (isStorageType(to))
    return toFp8(x, to, saturates);
  if (to == ElementType::F64)
    x = x.to(type);
  return (saturates ? clamp(x, -info.largest, info.largest) : x).to(type);
}

static Expr floatToInteger(Expr x, ElementType to) {
  ImplicitLocOpBuilder &b = x.getBuilder();
  Type type = b.getIntegerType(std::max(getBitWidth(to), 32U));
  // These bounds are exact as floats, which the largest integer may not be.
  auto least = double(getMinInteger(to));
  double end = double(getMaxInteger(to)) + 1;
  Expr truncated = select(isNan(x), 0, max(x, least)).to(type);
  return select(x >= end, getMaxInteger(to), truncated);
}

static Expr clampInteger(Expr x, ElementType from, ElementType to) {
  if (getMinInteger(from) < getMinInteger(to))
    x = max(x, getMinInteger(to));
  return getMaxInteger(from) > getMaxInteger(to) ? min(x, getMaxInteger(to))
                                                 : x;
}

/// Takes an element in its compute type. An integer is left for the store to
/// extend or truncate.
static Expr convert(Expr x, ElementType from, ElementType to, bool saturates) {
  if (isFloat(to))
    return toFloat(x, to, saturates);
  if (to == ElementType::I1)
    return !eq(x, 0);
  if (isFloat(from))
    return floatToInteger(x, to);
  return saturates ? clampInteger(x, from, to) : x;
}

static void castElements(CastOp op, KernelBuilder &k) {
  Point at = k.over(k.shapeOf(op.getX()));
  ElementType from = *findElementType(getElementTypeOrSelf(op.getX()));
  ElementType to = *findElementType(getElementTypeOrSelf(op.getY()));
  k.store(op.getY(), at,
          convert(k.load(op.getX(), at), from, to, op.getSaturate()));
}

void mlir::opk::addCast(Decompositions &table) { table.add(castElements); }
