//===- Monomial.cpp - Products of sizes that can be compared --------------===//

#include "opk/Support/Monomial.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"

#include <cmath>

using namespace mlir;
using namespace mlir::opk;

Monomial Monomial::of(Value x, unsigned depth) {
  if (std::optional<int64_t> number = getConstantIntValue(x))
    return Monomial(*number);
  if (auto product = x.getDefiningOp<arith::MulIOp>(); product && depth > 0)
    return of(product.getLhs(), depth - 1) * of(product.getRhs(), depth - 1);
  Monomial result;
  result.factors.push_back(x);
  return result;
}

Monomial Monomial::operator*(const Monomial &other) const {
  Monomial result(
      static_cast<int64_t>(static_cast<uint64_t>(constant) * other.constant));
  if (!result.isZero())
    result.factors =
        llvm::to_vector(llvm::concat<const Value>(factors, other.factors));
  return result;
}

std::optional<Monomial> Monomial::divide(const Monomial &divisor) const {
  if (divisor.constant <= 0 || constant % divisor.constant != 0)
    return std::nullopt;
  Monomial quotient = *this;
  quotient.constant /= divisor.constant;
  for (Value factor : divisor.factors) {
    auto *match = llvm::find(quotient.factors, factor);
    if (match == quotient.factors.end())
      return std::nullopt;
    quotient.factors.erase(match);
  }
  return quotient;
}

bool Monomial::operator==(const Monomial &other) const {
  return constant == other.constant &&
         std::is_permutation(factors.begin(), factors.end(),
                             other.factors.begin(), other.factors.end());
}

double Monomial::estimate(double typical) const {
  return double(constant) * std::pow(typical, factors.size());
}

Expr Monomial::build(ImplicitLocOpBuilder &b) const {
  return product(b, toExprs(b, factors)) * constant;
}
