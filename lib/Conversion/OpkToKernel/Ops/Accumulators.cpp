//===- Accumulators.cpp - Sums and products that any grouping gets right --===//
//
// Threads multiply parts of a row that a plain loop never forms. In
//
//   [0, 2, 2, ... 2]    or    [1e30, 1e-25, 1e-25]
//
// the twos alone overflow and the last two factors alone underflow, although
// the products are 0 and 1e-20. So a product keeps its exponent apart.
//
//===----------------------------------------------------------------------===//

#include "Accumulators.h"

#include "opk/Dialect/Opk/IR/ElementTypes.h"

#include <cmath>

using namespace mlir;
using namespace mlir::opk;

Accumulator Accumulator::of(Expr identity, Expr (*operation)(Expr, Expr)) {
  return {{identity},
          [](Expr x) { return State{x}; },
          [=](ArrayRef<Expr> v) { return State{operation(v[0], v[1])}; },
          [](ArrayRef<Expr> state) { return state[0]; },
          [=](ArrayRef<Expr> x, ArrayRef<Expr> y) {
            return operation(x[0], y[0]);
          }};
}

/// Adds two sums that each keep what they have rounded away, by Knuth's TwoSum.
static SmallVector<Expr> addCompensated(ArrayRef<Expr> v) {
  Expr sum = v[0] + v[2], second = sum - v[0];
  Expr lost = ((v[0] - (sum - second)) + (v[2] - second)) + (v[1] + v[3]);
  // An infinite sum has lost nothing.
  lost = select(isNan(lost), 0, lost);
  Expr rounded = sum + lost;
  return {rounded, lost - (rounded - sum)};
}

Accumulator Accumulator::ofSums(Expr x) {
  Accumulator sum = of(x.like(0), [](Expr a, Expr b) { return a + b; });
  if (x.isFloat()) {
    sum.identity.push_back(x.like(0));
    sum.start = [](Expr term) { return State{term, term.like(-0.0)}; };
    sum.combine = addCompensated;
  }
  return sum;
}

namespace {
/// The fields of f32 or f64.
struct Format {
  explicit Format(Expr x)
      : bits(x.getBuilder().getIntegerType(getBitWidth(x.getType()))),
        fraction(int(cast<FloatType>(x.getType()).getFPMantissaWidth()) - 1),
        bias(getExponentBias(*findElementType(x.getType()))),
        unit(std::ldexp(1.0, int(bias) - fraction)) {}

  Type bits;
  int fraction;
  int64_t bias;
  /// The last place of the largest numbers. Sums of this are exact until they
  /// overflow, so an exponent that counts in it is never rounded.
  double unit;
};

/// The number `significand * 2^(exponent / unit)`. Zeros, infinities and NaN
/// are all in the significand, where they multiply as usual.
struct Scaled {
  /// With a significand that can be multiplied by another. An f16's own can.
  static Scaled of(Expr x, Type stored) {
    Scaled whole{x, x.like(0)};
    return stored.isF16() ? whole : whole.normalize();
  }

  /// Brings the significand to between 1/2 and 8, or a denormal to 2^-23 or
  /// above. In f32, where `e` is its exponent field without the last two bits:
  ///
  ///   the factor's field  = 253 - e, which is from 1 to 253 for any number
  ///   the exponent's gain = e - 126, which is even
  Scaled normalize() const {
    Format f(significand);
    Type type = significand.getType();
    Expr factor =
        ((-1 - significand.as(f.bits)) & ((2 * f.bias - 2) << f.fraction)) |
        (int64_t(1) << f.fraction);
    // As the fraction of 2^bias, the factor's field counts units.
    Expr gain = (std::ldexp(1.0, int(f.bias)) + double(f.bias) * f.unit) -
                ((factor >> f.fraction) + (2 * f.bias << f.fraction)).as(type);
    return {significand * factor.as(type),
            exponent.getFloatConstant() == 0 ? gain : exponent + gain};
  }

  Scaled operator*(const Scaled &other) const {
    return {significand * other.significand, exponent + other.exponent};
  }

  /// The nearest float. An exponent that has overflowed both ways is NaN, and
  /// makes an infinity of anything but zero.
  Expr round() const {
    Format f(significand);
    double most = 2 * double(f.bias - 1) * f.unit;
    // This sum has the field of 2^(exponent / 2) in its last bits.
    Expr field = maxNum(minNum(exponent, most), -most) * (0.5 / f.unit) +
                 (std::ldexp(1.0, f.fraction) + double(f.bias));
    Expr root = (field.as(f.bits) << f.fraction).as(significand.getType());
    return significand * root * root;
  }

  Expr significand, exponent;
};
} // namespace

static SmallVector<Expr> multiplyScaled(ArrayRef<Expr> v) {
  Scaled product = (Scaled{v[0], v[1]} * Scaled{v[2], v[3]}).normalize();
  return {product.significand, product.exponent};
}

Accumulator Accumulator::ofProducts(Expr x, Type stored) {
  if (!x.isFloat())
    return of(x.like(1), [](Expr a, Expr b) { return a * b; });
  return {{x.like(1), x.like(0)},
          [=](Expr factor) {
            Scaled scaled = Scaled::of(factor, stored);
            return State{scaled.significand, scaled.exponent};
          },
          multiplyScaled,
          [](ArrayRef<Expr> v) { return Scaled{v[0], v[1]}.round(); },
          [](ArrayRef<Expr> a, ArrayRef<Expr> b) {
            return (Scaled{a[0], a[1]} * Scaled{b[0], b[1]}).round();
          }};
}
