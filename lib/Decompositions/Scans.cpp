//===- Scans.cpp - Running products and their gradients as kernels --------===//

#include "Families.h"

using namespace mlir;
using namespace mlir::opk;

template <typename OpTy>
static Point overLines(OpTy op, KernelBuilder &k) {
  return k.overRows(op.getX(), k.getBuilder().getArrayAttr({op.getAxisAttr()}));
}

static void cumProd(CumProdOp op, KernelBuilder &k) {
  Point at = overLines(op, k);
  Expr x = k.load(op.getX(), at);
  Expr before = k.scan(x, x.like(1), op.getReverse(), [](ArrayRef<Expr> v) {
                   return SmallVector{v[0] * v[1]};
                 }).front();
  k.store(op.getY(), at, op.getExclusive() ? before : before * x);
}

/// Composes two maps `s -> factor * s + term`. A zero annihilates even what has
/// overflowed.
static SmallVector<Expr> compose(ArrayRef<Expr> v) {
  Expr isZero = eq(v[2], 0);
  return {select(isZero | eq(v[0], 0), 0, v[0] * v[2]),
          select(isZero | eq(v[1], 0), v[3], v[1] * v[2] + v[3])};
}

/// Each element maps the sum behind it, `s`, to `x * s + term`. Such maps
/// compose into one of the same form, so that is a scan, against the forward
/// one.
static void cumProdGrad(CumProdGradOp op, KernelBuilder &k) {
  Point at = overLines(op, k);
  Expr x = k.load(op.getX(), at), dy = k.load(op.getDy(), at);
  Expr term = op.getExclusive() ? dy : x * dy;
  Expr behind =
      k.scan({x, term}, {x.like(1), x.like(0)}, !op.getReverse(), compose)
          .back();
  auto store = [&](Expr out, Expr sum) {
    k.store(op.getDx(), at, select(eq(out, 0), 0, out * sum));
  };
  if (op.getExclusive())
    return store(k.load(op.getOut(), at), behind);

  Point previous = at;
  Expr &step =
      previous[normalizeAxis(op.getAxisAttr().getInt(), std::ssize(at))];
  Expr exists =
      ne(step, op.getReverse() ? k.getRowLength() - 1 : k.constant(0));
  step = step + (op.getReverse() ? 1 : -1);
  Expr out = select(
      exists, k.loadBits(op.getOut(), previous, exists).to(x.getType()), 1);
  store(out, dy + behind);
}

void mlir::opk::addScans(Decompositions &table) {
  table.add(cumProd);
  table.add(cumProdGrad);
}
