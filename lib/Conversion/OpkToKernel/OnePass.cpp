//===- OnePass.cpp - Two reductions in one pass over a row ----------------===//

#include "opk/Conversion/OpkToKernel/OnePass.h"

#include "opk/Conversion/OpkToKernel/KernelBuilder.h"

#include <limits>

namespace mlir::opk {

Expr makeFinite(Expr x) {
  double highest = x.getType().isF64() ? std::numeric_limits<double>::max()
                                       : std::numeric_limits<float>::max();
  return clamp(x, -highest, highest);
}

std::pair<Expr, Expr> sumExponentials(Expr x) {
  auto combine = [](ArrayRef<Expr> v) {
    return SmallVector{maxNum(v[0], v[2]), v[1] + v[3]};
  };
  auto rescale = [](ArrayRef<Expr> v) {
    return SmallVector{approx::exp(v[1] - makeFinite(v[2])) * v[0]};
  };
  SmallVector<Expr> state =
      buildReduce(x.getBuilder(), {x, x.like(1)}, {getLowest(x), x.like(0)},
                  combine, rescale);
  return {state[0], state[1]};
}

/// Merges two counts, sums and sums of squared deviations, by the rule of Chan,
/// Golub and LeVeque. Where the counts are constants, it takes no reciprocal.
static SmallVector<Expr> mergeMoments(ArrayRef<Expr> v) {
  Expr count = v[0] + v[3], gap = v[4] * v[0] - v[1] * v[3];
  Expr weight = approx::reciprocal(maxNum(v[0] * v[3] * count, 1));
  return {count, v[1] + v[4], (gap * weight) * gap + (v[2] + v[5])};
}

Moments sumMoments(Expr x) {
  Expr zero = x.like(0);
  SmallVector<Expr> state =
      buildReduce(x.getBuilder(), {x.like(1), x, x.like(-0.0)},
                  {zero, zero, zero}, mergeMoments);
  return {state[0], state[1], state[2]};
}

} // namespace mlir::opk
