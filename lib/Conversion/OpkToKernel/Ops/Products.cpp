//===- Products.cpp - Products, running products and their gradients ------===//

#include "Accumulators.h"

#include "Conversion/OpkToKernel/Decompositions.h"

using namespace mlir;
using namespace mlir::opk;

static void reduceProd(ReduceProdOp op, KernelBuilder &k) {
  Point at = k.overAxes(op.getX(), op.getAxes());
  Expr x = k.load(op.getX(), at);
  Accumulator product =
      Accumulator::ofProducts(x, getElementTypeOrSelf(op.getX()));
  k.store(op.getY(), k.rowOf(at, op.getKeepdim()),
          product.round(k.foldJointly(product.start(x), product.identity,
                                      product.combine)));
}

static void cumProd(CumProdOp op, KernelBuilder &k) {
  Point at = k.overRows(op.getX(), op.getAxisAttr());
  Expr x = k.load(op.getX(), at);
  Accumulator product =
      Accumulator::ofProducts(x, getElementTypeOrSelf(op.getX()));
  SmallVector<Expr> own = product.start(x),
                    before = k.scan(own, product.identity, op.getReverse(),
                                    product.combine);
  k.store(op.getY(), at,
          op.getExclusive() ? product.round(before)
                            : product.roundBoth(before, own));
}

/// Composes two maps `s -> factor * s + term`. A factor of -0 is an exact zero,
/// which annihilates even what has overflowed. One that has underflowed is +0,
/// and makes NaN of that.
static SmallVector<Expr> compose(ArrayRef<Expr> v) {
  auto isZero = [](Expr factor) {
    Expr bits = getBits(factor);
    return eq(bits, getLowest(bits));
  };
  Expr product = v[0].make<arith::MulFOp>(v[0], v[2]) + 0.0;
  return {select(isZero(v[0]) | isZero(v[2]), -0.0, product),
          select(isZero(v[2]) | eq(v[1], 0), v[3], v[1] * v[2] + v[3])};
}

/// Each element maps the sum behind it, `s`, to `x * s + term`. Such maps
/// compose into one of the same form, so that is a scan, against the forward
/// one.
static void cumProdGrad(CumProdGradOp op, KernelBuilder &k) {
  Point at = k.overRows(op.getX(), op.getAxisAttr());
  Expr x = k.load(op.getX(), at), dy = k.load(op.getDy(), at);
  Expr term = op.getExclusive() ? dy : x * dy;
  Expr behind = k.scan({select(eq(x, 0), -0.0, x), term},
                       {x.like(1), x.like(0)}, !op.getReverse(), compose)
                    .back();
  auto store = [&](Expr out, Expr sum) {
    k.store(op.getDx(), at, select(eq(out, 0), 0, out * sum));
  };
  if (op.getExclusive())
    return store(k.load(op.getOut(), at), behind);

  Point previous = at;
  Expr &step = previous[getDimension(op)];
  Expr exists =
      ne(step, op.getReverse() ? k.getRowLength() - 1 : k.constant(0));
  step = step + (op.getReverse() ? 1 : -1);
  Expr out = select(
      exists, k.loadBits(op.getOut(), previous, exists).to(x.getType()), 1);
  store(out, dy + behind);
}

void mlir::opk::addProducts(Decompositions &table) {
  table.add(reduceProd);
  table.add(cumProd);
  table.add(cumProdGrad);
}
