//===- Arithmetic.cpp - Formulas on numbers that are not certain ----------===//

#include "Arithmetic.h"

namespace opk::reference {

Samples getSamples(const Real &x, TurningPoints turningPoints) {
  if (x.isCertain())
    return {x.value};
  Samples samples = {x.low, x.high};
  for (double landmark : {-1.0, -0.0, 0.0, 1.0})
    if (x.contains(landmark))
      samples.push_back(landmark);
  if (turningPoints)
    turningPoints(x, samples);
  if (x.mayBeNaN)
    samples.push_back(NAN);
  return samples;
}

static bool isDenormal(double x, host::ElementType type) {
  return x != 0 && std::abs(x) < getLeastNormal(type);
}

Real withUnderflow(Real x, host::ElementType type) {
  // Rounding keeps the sign.
  if (isDenormal(x.low, type))
    x.low = std::max(x.low - getUlp(type, 0), x.low > 0 ? 0.0 : -INFINITY);
  if (isDenormal(x.high, type))
    x.high = std::min(x.high + getUlp(type, 0), x.high < 0 ? -0.0 : INFINITY);
  return x;
}

Real multiplyInSum(const Real &x, const Real &y, host::ElementType type,
                   llvm::function_ref<double(double, double)> product) {
  auto saturate = [&](double a, double b) {
    double largest = getLargest(host::ElementType::F64);
    return std::isfinite(a) && std::isfinite(b)
               ? std::clamp(product(a, b), -largest, largest)
               : product(a, b);
  };
  Real term = lift(product, x, y);
  if (term.mayBeInfinite())
    term.include(lift(saturate, x, y));
  return withUnderflow(term, type);
}

void Sum::Compensated::add(long double term) {
  long double next = sum + term;
  lost += std::abs(sum) >= std::abs(term) ? (sum - next) + term
                                          : (term - next) + sum;
  sum = next;
}

void Sum::operator+=(const Real &term) {
  if (isCertain && !term.isCertain()) {
    isCertain = false;
    low = high = value;
  }
  value.add(term.value);
  mayBeNaN |= term.mayBeNaN;
  mustBeNaN |= term.mayBeNaN && term.isCertain();
  if (isCertain)
    return;
  low.add(term.low);
  high.add(term.high);
}

Real Sum::get() const {
  if (isCertain || mustBeNaN)
    return value.get();
  Real sum(value.get(), low.get(), high.get(), mayBeNaN);
  // Infinities of both signs may meet.
  if (!(sum.low > -INFINITY) && !(sum.high < INFINITY))
    return Real::anything(sum.value);
  sum.include(sum.value);
  return sum;
}

} // namespace opk::reference
