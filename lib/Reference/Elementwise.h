//===- Elementwise.h - Turns a formula for one element into a rule --------===//

#ifndef OPK_LIB_REFERENCE_ELEMENTWISE_H
#define OPK_LIB_REFERENCE_ELEMENTWISE_H

#include "Arithmetic.h"
#include "Evaluation.h"

#include "llvm/ADT/APInt.h"

namespace opk::reference {

/// The shape to which all of `shapes` broadcast.
Expected<Shape> broadcast(ArrayRef<Shape> shapes);

/// Receives an index in the result, and the index that each operand has there.
using ElementVisitor =
    llvm::function_ref<void(int64_t index, ArrayRef<int64_t> at)>;

/// Visits each element of `shape`, to which each of `operandShapes` broadcasts.
void forEachElement(ArrayRef<int64_t> shape, ArrayRef<Shape> operandShapes,
                    ElementVisitor visit);

/// Makes an elementwise op's results, and visits their elements. The operands
/// of an opk op broadcast; the tensors of any other must have one shape.
Error mapElements(Evaluation &evaluation, ElementVisitor visit);

//===----------------------------------------------------------------------===//
// Floats
//===----------------------------------------------------------------------===//

/// A formula's value, and the same formula with every term made positive.
struct Term {
  Term(double value) : value(value), scale(std::abs(value)) {}
  Term(double value, long double scale) : value(value), scale(scale) {}

  double value;
  /// Where terms cancel, it may pass f64's range although the value does not.
  long double scale;
};

/// Sets an element from `formula`, which gives a `Term`. `turningPoints` are
/// those of the first operand.
template <typename Formula, typename... Reals>
void setFromFormula(BoundedTensor &result, int64_t index, Formula formula,
                    TurningPoints turningPoints, const Real &first,
                    const Reals &...rest) {
  Term term = formula(first.value, rest.value...);
  Real range(term.value);
  long double scale = std::isfinite(term.scale) ? term.scale : 0;
  auto include = [&](auto... at) {
    Term other = formula(at...);
    range.include(other.value);
    if (std::isfinite(other.scale))
      scale = std::max(scale, other.scale);
  };
  if (!(first.isCertain() && ... && rest.isCertain()))
    forEachCombination(include, getSamples(first, turningPoints),
                       getSamples(rest)...);
  result.setApproximate(index, range, scale);
}

/// Maps `body(index, operands...)` over an op that has `arity` operands.
template <size_t arity, typename Body>
Error mapReals(Evaluation &evaluation, Body body) {
  ArrayRef<const BoundedTensor *> operands = evaluation.getOperands();
  return mapElements(evaluation, [&](int64_t index, ArrayRef<int64_t> at) {
    [&]<size_t... i>(std::index_sequence<i...>) {
      body(index, (*operands[i])[at[i]]...);
    }(std::make_index_sequence<arity>());
  });
}

using Unary = double (*)(double);
using Binary = double (*)(double, double);

/// The rule of a float op that has the contract's error bound.
Rules::Rule approximate(Unary formula, TurningPoints turningPoints = nullptr);
Rules::Rule approximate(Binary formula);
Rules::Rule approximate(Term (*formula)(double, double));
Rules::Rule approximate(Term (*formula)(double, double, double));

/// The rule of a float op whose result never needs rounding.
Rules::Rule exact(Unary formula);
Rules::Rule exact(Binary formula);

inline Term addFloats(double x, double y) {
  return {x + y, std::abs(x) + std::abs(y)};
}
inline Term subtractFloats(double x, double y) { return addFloats(x, -y); }
inline double multiplyFloats(double x, double y) { return x * y; }
inline double divideFloats(double x, double y) { return x / y; }

//===----------------------------------------------------------------------===//
// Integers and selection
//===----------------------------------------------------------------------===//

using llvm::APInt;

/// The values of an op's results for one element. None means that they are
/// unspecified, as for a shift by more than the width.
using Integers = llvm::SmallVector<APInt, 2>;

/// A formula that reads only `x` serves an op with one operand.
using IntegerFormula = Integers (*)(const APInt &x, const APInt &y);

/// The rule of an integer op. A wider result is zero-extended, and a narrower
/// one is cut.
Rules::Rule
integer(std::function<Integers(const APInt &, const APInt &)> formula);

/// The same, but a zero divisor gives 0 and, in a tensor, a data error.
Rules::Rule integerDivision(IntegerFormula formula);

/// The rule of an op that takes a condition and two values.
Error select(Evaluation &evaluation);

} // namespace opk::reference

#endif // OPK_LIB_REFERENCE_ELEMENTWISE_H
