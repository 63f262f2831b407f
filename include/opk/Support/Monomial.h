//===- Monomial.h - Products of sizes that can be compared ----------------===//

#ifndef OPK_SUPPORT_MONOMIAL_H
#define OPK_SUPPORT_MONOMIAL_H

#include "opk/Support/Expr.h"

namespace mlir::opk {

/// A product of host values, in a form that tells when two are equal.
class Monomial {
public:
  explicit Monomial(int64_t constant = 1) : constant(constant) {}

  /// `depth` bounds how far the factors of `x` are followed.
  static Monomial of(Value x, unsigned depth = 8);

  Monomial operator*(const Monomial &other) const;
  /// The quotient, if `divisor` is among the factors.
  std::optional<Monomial> divide(const Monomial &divisor) const;
  bool operator==(const Monomial &other) const;
  bool isZero() const { return constant == 0; }
  bool isOne() const { return getConstant() == 1; }
  std::optional<int64_t> getConstant() const {
    return factors.empty() ? std::optional(constant) : std::nullopt;
  }

  /// The product, if each factor that is not a constant were `typical`.
  double estimate(double typical) const;

  Expr build(ImplicitLocOpBuilder &b) const;

private:
  int64_t constant;
  SmallVector<Value> factors;
};

} // namespace mlir::opk

#endif // OPK_SUPPORT_MONOMIAL_H
