//===- Scans.cpp - Shape rules of the running sums and products -----------===//

#include "opk/Dialect/Opk/IR/OpkOps.h"

using namespace mlir;
using namespace mlir::opk;

SmallVector<Shape> CumSumOp::inferShapes(ShapeBuilder &shapes) {
  return {shapes.shapeAlong(getX(), getAxisAttr())};
}

SmallVector<Shape> CumProdOp::inferShapes(ShapeBuilder &shapes) {
  return {shapes.shapeAlong(getX(), getAxisAttr())};
}

SmallVector<Shape> CumProdGradOp::inferShapes(ShapeBuilder &shapes) {
  Shape x = shapes.shapeAlong(getX(), getAxisAttr());
  x = shapes.requireSame(x, shapes.shapeOf(getOut()), "x", "out");
  return {shapes.requireSame(x, shapes.shapeOf(getDy()), "x", "dy")};
}
