//===- Scans.cpp - Shape rules of the running sums and products -----------===//

#include "opk/Dialect/Opk/IR/OpkOps.h"

using namespace mlir;
using namespace mlir::opk;

template <typename OpTy>
static SmallVector<Shape> inferScanShape(OpTy op, ShapeBuilder &shapes) {
  Shape x = shapes.shapeOf(op.getX());
  if (failed(
          shapes.checkAxis(op.getAxisAttr().getInt(), std::ssize(x), "axis")))
    return {};
  return {x};
}

SmallVector<Shape> CumSumOp::inferShapes(ShapeBuilder &shapes) {
  return inferScanShape(*this, shapes);
}

SmallVector<Shape> CumProdOp::inferShapes(ShapeBuilder &shapes) {
  return inferScanShape(*this, shapes);
}

SmallVector<Shape> CumProdGradOp::inferShapes(ShapeBuilder &shapes) {
  Shape x = shapes.shapeOf(getX());
  if (failed(shapes.checkAxis(getAxisAttr().getInt(), std::ssize(x), "axis")))
    return {};
  x = shapes.requireSame(x, shapes.shapeOf(getOut()), "x", "out");
  return {shapes.requireSame(x, shapes.shapeOf(getDy()), "x", "dy")};
}
