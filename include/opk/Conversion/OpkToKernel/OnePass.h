//===- OnePass.h - Two reductions in one pass over a row ------------------===//

#ifndef OPK_CONVERSION_OPKTOKERNEL_ONEPASS_H
#define OPK_CONVERSION_OPKTOKERNEL_ONEPASS_H

#include "opk/Support/Expr.h"

namespace mlir::opk {

/// `x`, with each infinity replaced by the nearest finite number. As a shift,
/// that never meets an infinity of its own sign.
Expr makeFinite(Expr x);

/// Online softmax: the largest element, NaN aside, and the sum of
/// `exp(x - largest)`. That is 0 for a row of -inf, and inf for a row with
/// +inf.
std::pair<Expr, Expr> sumExponentials(Expr x);

struct Moments {
  Expr count, sum;
  /// The sum of the squared deviations from the mean.
  Expr squares;
};
Moments sumMoments(Expr x);

} // namespace mlir::opk

#endif // OPK_CONVERSION_OPKTOKERNEL_ONEPASS_H
