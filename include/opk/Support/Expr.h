//===- Expr.h - Scalar formulas that build IR -----------------------------===//

#ifndef OPK_SUPPORT_EXPR_H
#define OPK_SUPPORT_EXPR_H

#include "mlir/IR/Builders.h"
#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/Value.h"

#include <concepts>
#include <optional>

namespace mlir::opk {

/// A value whose operators build `arith` and `math` ops, so that code which
/// builds a formula reads as that formula.
///
/// Ops are folded as they are built, at the builder's current insertion point.
/// Integers are signed. Float arithmetic is IEEE's, but may be contracted into
/// fused multiply-adds.
class Expr {
public:
  Expr() = default;
  Expr(ImplicitLocOpBuilder &builder, Value value)
      : b(&builder), value(value) {}

  /// A constant of any scalar or vector type.
  static Expr constant(ImplicitLocOpBuilder &b, Type type, int64_t number);
  static Expr floatConstant(ImplicitLocOpBuilder &b, Type type, double number);
  static Expr index(ImplicitLocOpBuilder &b, int64_t number) {
    return constant(b, b.getIndexType(), number);
  }
  static Expr boolean(ImplicitLocOpBuilder &b, bool holds) {
    return constant(b, b.getI1Type(), holds);
  }

  operator Value() const { return value; }
  Value get() const { return value; }
  bool isNull() const { return !value; }
  Type getType() const { return value.getType(); }
  bool isFloat() const;
  ImplicitLocOpBuilder &getBuilder() const { return *b; }

  /// The value, if it is an integer constant.
  std::optional<int64_t> getConstant() const;
  /// The value, if it is a float constant.
  std::optional<double> getFloatConstant() const;
  bool is(int64_t number) const { return getConstant() == number; }
  bool isFalse() const { return is(0); }
  bool isTrue() const { return getConstant() && !isFalse(); }
  /// Whether the two are known to be equal.
  bool isSameAs(Expr other) const;

  /// Converts between any two number types, rounding to nearest.
  Expr to(Type type) const;

  /// Converts an integer that has no sign to another width.
  Expr toUnsigned(Type type) const;

  /// The same bits, as a type of the same width.
  Expr as(Type type) const;

  /// Builds `OpTy` and folds it. Its operands may be expressions.
  template <typename OpTy, typename... Args>
  Expr make(const Args &...args) const {
    return {*b, b->createOrFold<OpTy>(
                    std::conditional_t<std::is_same_v<Args, Expr>, Value, Args>(
                        args)...)};
  }

  /// Turns a literal into a constant of this expression's type.
  Expr like(std::integral auto number) const {
    return constant(*b, getType(), static_cast<int64_t>(number));
  }
  Expr like(double number) const {
    return floatConstant(*b, getType(), number);
  }
  Expr like(Expr other) const { return other; }

private:
  ImplicitLocOpBuilder *b = nullptr;
  Value value;
};

/// Declares a function of two expressions, either of which may be a literal.
#define OPK_BINARY(NAME)                                                       \
  Expr NAME(Expr x, Expr y);                                                   \
  template <typename T>                                                        \
    requires std::is_arithmetic_v<T>                                           \
  Expr NAME(Expr x, T y) {                                                     \
    return NAME(x, x.like(y));                                                 \
  }                                                                            \
  template <typename T>                                                        \
    requires std::is_arithmetic_v<T>                                           \
  Expr NAME(T x, Expr y) {                                                     \
    return NAME(y.like(x), y);                                                 \
  }

OPK_BINARY(operator+)
OPK_BINARY(operator-)
OPK_BINARY(operator*)
OPK_BINARY(operator/)
OPK_BINARY(operator%)
OPK_BINARY(operator&)
OPK_BINARY(operator|)
OPK_BINARY(operator^)
OPK_BINARY(operator<<)
OPK_BINARY(operator>>)
OPK_BINARY(operator<)
OPK_BINARY(operator<=)
OPK_BINARY(operator>)
OPK_BINARY(operator>=)
OPK_BINARY(eq)
OPK_BINARY(ne)
/// For floats, NaN wins.
OPK_BINARY(min)
OPK_BINARY(max)
/// For a non-negative dividend and a positive divisor.
OPK_BINARY(ceilDiv)
OPK_BINARY(roundUp)
/// Whether `x < y` as unsigned numbers: `0 <= x < y`, for a non-negative `y`.
OPK_BINARY(isBelow)
OPK_BINARY(shiftRightUnsigned)
/// In the signed arithmetic that the host plan has. `y` is not zero.
OPK_BINARY(divideUnsigned)
/// Of floats, where a number wins over NaN.
OPK_BINARY(minNum)
OPK_BINARY(maxNum)
#undef OPK_BINARY

Expr operator-(Expr x);
Expr operator!(Expr x);
Expr abs(Expr x);
/// False for an integer.
Expr isNan(Expr x);

/// `condition ? x : y`. One of `x` and `y` may be a literal.
Expr select(Expr condition, Expr x, Expr y);
template <typename T>
  requires std::is_arithmetic_v<T>
Expr select(Expr condition, Expr x, T y) {
  return select(condition, x, x.like(y));
}
template <typename T>
  requires std::is_arithmetic_v<T>
Expr select(Expr condition, T x, Expr y) {
  return select(condition, y.like(x), y);
}

Expr clamp(Expr x, auto low, auto high) { return min(max(x, low), high); }

/// The lowest and the highest value of the type of `x`, infinities included.
Expr getLowest(Expr x);
Expr getHighest(Expr x);

/// A power of two that takes the f32 `divisor` to where it and its reciprocal
/// are normal. Scaling a dividend by it loses nothing that the quotient would
/// keep.
Expr getDivisorScale(Expr divisor);

/// The least `n` with 2^n >= x, for an index x.
Expr ceilLog2(Expr x);
/// The least power of two that is at least x, for an index x.
inline Expr powerOfTwoCeil(Expr x) { return 1 << ceilLog2(x); }

/// The product of indices.
Expr product(ImplicitLocOpBuilder &b, ArrayRef<Expr> factors);

/// `element`, or a vector of it if `type` is a vector.
Type withElement(Type type, Type element);

/// The bits of a number of `type`, which are 64 for an index.
unsigned getBitWidth(Type type);

SmallVector<Expr> toExprs(ImplicitLocOpBuilder &b, ValueRange values);
SmallVector<Value> toValues(ArrayRef<Expr> expressions);

/// `condition` as an optional operand, which is absent if it is null or true.
Value unlessTrue(Expr condition);

/// Functions that may be a few ulps off, and may flush a result below the
/// normal range to zero. `opk-expand-math` chooses the instructions.
namespace approx {
Expr exp(Expr x);
/// Of f32.
Expr exp2(Expr x);
Expr log(Expr x);
/// Within 3e-7 in absolute terms, and accurate in f64.
Expr erfc(Expr x);
Expr rsqrt(Expr x);
/// For an argument in the normal range.
Expr reciprocal(Expr x);
} // namespace approx

} // namespace mlir::opk

#endif // OPK_SUPPORT_EXPR_H
