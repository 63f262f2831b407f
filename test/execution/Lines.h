//===- Lines.h - Data for the ops that work along one axis ----------------===//

#ifndef OPK_TEST_EXECUTION_LINES_H
#define OPK_TEST_EXECUTION_LINES_H

#include "Harness.h"

namespace opk::test {

/// Signed powers of two, whose running products along `axis` are exact and stay
/// near 1; or odd integers, whose products never wrap to 0. A factor that is
/// lost or taken twice shows in every later element. Some lines, but not the
/// first, also have zeros.
Tensor makeFactors(const Shape &shape, ElementType type, unsigned axis);

/// Random terms, so few in a long line that each outweighs the bound of a sum.
Tensor makeSparseTerms(const Shape &shape, ElementType type, unsigned axis);

/// Indices that wander over [`begin`, `end`).
Tensor getIndices(const Shape &shape, ElementType type, int64_t begin,
                  int64_t end);

/// What makes selection go wrong.
enum class Order : uint8_t {
  Random,
  /// A few values: both zeros, and NaNs of both signs, among them.
  Ties,
  /// Values that differ only in their lowest bits.
  Close,
  Rising,
  Falling,
  Constant,
  AnyBits,
};
inline constexpr int orderCount = int(Order::AnyBits) + 1;

/// Lines along `axis` in each order in turn, starting with `first`.
Tensor makeOrders(const Shape &shape, ElementType type, unsigned axis,
                  Order first = Order::Random);

} // namespace opk::test

#endif // OPK_TEST_EXECUTION_LINES_H
