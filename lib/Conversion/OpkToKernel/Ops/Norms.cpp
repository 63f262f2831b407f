//===- Norms.cpp - Normalisations and their gradients as kernels ----------===//

#include "Conversion/OpkToKernel/Decompositions.h"

#include "opk/Conversion/OpkToKernel/OnePass.h"

#include <cmath>

using namespace mlir;
using namespace mlir::opk;

namespace {
/// A kernel over the rows of a norm's `x`.
class Norm {
public:
  template <typename OpTy>
  Norm(OpTy op, KernelBuilder &k) : k(k) {
    Shape shape = k.shapeOf(op.getX());
    unsigned first =
        normalizeAxis(op.getBeginNormAxisAttr().getInt(), std::ssize(shape));
    rowShape.assign(shape.begin() + first, shape.end());
    at = k.over(shape,
                llvm::SmallBitVector(shape.size()).set(first, shape.size()));
    row = k.rowOf(at);
    column.assign(at.begin() + first, at.end());
    x = k.load(op.getX(), at);
    epsilon = getEpsilon(k, op.getEpsilonAttr(), op.getDynamicEpsilon());
  }

  /// A parameter, flat or not, in the shape of a row.
  Value asRow(Value parameter) { return k.reshape(parameter, rowShape); }
  Expr load(Value parameter) {
    return k.load(asRow(parameter), column).to(x.getType());
  }
  Expr scaled(Expr value, Value scale) {
    return scale ? value * load(scale) : value;
  }
  Expr mean(Expr value) { return k.sum(value) * k.perElement(x.getType()); }

  /// `1 / sqrt(variance + epsilon)`. A sum that has overflowed would make that
  /// 0, and the row plausible. It gives NaN, unless an operand `isInfinite`.
  Expr getInverseDeviation(Expr variance, Expr isInfinite = {}) {
    Expr padded = variance + epsilon.to(x.getType());
    Expr overflows =
        eq(padded, getHighest(x)) & (epsilon < getHighest(epsilon));
    if (!isInfinite.isNull())
      overflows = overflows & !isInfinite;
    return select(overflows, NAN, approx::rsqrt(padded));
  }

  Point at, row, column;
  Expr x;

private:
  KernelBuilder &k;
  Expr epsilon;
  Shape rowShape;
};
} // namespace

static void layerNorm(LayerNormOp op, KernelBuilder &k) {
  Norm norm(op, k);
  Expr mean = norm.mean(norm.x);
  k.store(op.getMean(), norm.row, mean);
  Expr deviation = norm.x - mean;
  Expr variance = norm.mean(deviation * deviation);
  k.store(op.getVariance(), norm.row, variance);
  Expr y = norm.scaled(deviation * norm.getInverseDeviation(variance),
                       op.getScale());
  k.store(op.getY(), norm.at, op.getBias() ? y + norm.load(op.getBias()) : y);
}

static void layerNormGrad(LayerNormGradOp op, KernelBuilder &k) {
  Norm norm(op, k);
  Expr dy = k.load(op.getDy(), norm.at), mean = k.load(op.getMean(), norm.row);
  Expr inverse = norm.getInverseDeviation(k.load(op.getVariance(), norm.row));
  Expr normal = (norm.x - mean) * inverse;
  k.storeColumnSum(norm.asRow(op.getDscale()), norm.column, dy * normal);
  k.storeColumnSum(norm.asRow(op.getDbias()), norm.column, dy);

  Expr g = norm.scaled(dy, op.getScale());
  auto [total, aligned] = k.sums(g, g * normal);
  Expr share = k.perElement(g.getType());
  k.store(op.getDx(), norm.at,
          (normal * -(aligned * share) + (g - total * share)) * inverse);
}

/// The sum of a row's squares, and whether an element is infinite, which
/// rightly makes the others 0. A sum of `x * 0` tells that from squares that
/// overflow, and those of f16 never do.
static std::pair<Expr, Expr> sumSquares(Expr x, Type stored, KernelBuilder &k) {
  if (stored.isF16()) {
    Expr squares = k.sum(x * x);
    return {squares, eq(squares, getHighest(x))};
  }
  auto [squares, zeros] = k.sums(x * x, x * 0);
  return {squares, isNan(zeros)};
}

static void rmsNorm(RmsNormOp op, KernelBuilder &k) {
  Norm norm(op, k);
  auto [sum, isInfinite] =
      sumSquares(norm.x, getElementTypeOrSelf(op.getX()), k);
  Expr inverse =
      norm.getInverseDeviation(sum * k.perElement(sum.getType()), isInfinite);
  k.store(op.getY(), norm.at, norm.scaled(norm.x * inverse, op.getScale()));
}

static void moments(MomentsOp op, KernelBuilder &k) {
  Point at = k.overAxes(op.getX(), op.getAxes()),
        row = k.rowOf(at, op.getKeepdim());
  Expr x = k.load(op.getX(), at), share = k.perElement(x.getType());
  Moments all = sumMoments(x);
  k.store(op.getMean(), row, all.sum * share);
  // A lone element that is not finite has no deviation either.
  k.store(op.getVariance(), row, all.squares * share + all.sum * 0);
}

void mlir::opk::addNorms(Decompositions &table) {
  table.add(moments);
  table.add(layerNorm);
  table.add(layerNormGrad);
  table.add(rmsNorm);
}
