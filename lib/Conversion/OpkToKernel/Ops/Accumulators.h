//===- Accumulators.h - Sums and products that any grouping gets right ----===//

#ifndef OPK_LIB_CONVERSION_OPKTOKERNEL_OPS_ACCUMULATORS_H
#define OPK_LIB_CONVERSION_OPKTOKERNEL_OPS_ACCUMULATORS_H

#include "opk/Support/Expr.h"

#include <functional>

namespace mlir::opk {

/// An associative operation, on a state that may hold more than its result.
struct Accumulator {
  using State = SmallVector<Expr>;

  /// The state is the result.
  static Accumulator of(Expr identity, Expr (*operation)(Expr, Expr));
  /// For numbers of the type of `x`. One thread may add up a whole row of a
  /// scan, where a plain sum of floats would drift.
  static Accumulator ofSums(Expr x);
  /// For numbers of the type of `x`, which are loaded from the type `stored`.
  static Accumulator ofProducts(Expr x, Type stored);

  State identity;
  /// The state of one number.
  std::function<State(Expr)> start;
  /// Takes two states, the earlier first.
  std::function<State(ArrayRef<Expr>)> combine;
  std::function<Expr(ArrayRef<Expr>)> round;
  /// Rounds the combination of two states, at less cost than making it.
  std::function<Expr(ArrayRef<Expr>, ArrayRef<Expr>)> roundBoth;
};

} // namespace mlir::opk

#endif // OPK_LIB_CONVERSION_OPKTOKERNEL_OPS_ACCUMULATORS_H
