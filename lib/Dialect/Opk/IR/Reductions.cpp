//===- Reductions.cpp - Shape rules of the reductions ---------------------===//

#include "opk/Dialect/Opk/IR/OpkOps.h"

using namespace mlir;
using namespace mlir::opk;

OpFoldResult LogSumExpOp::fold(FoldAdaptor) {
  if (getAxesAttr() && getAxesAttr().empty() && getX().getType() == getType())
    return getX();
  return {};
}

template <typename OpTy>
static SmallVector<Shape> inferGradientShape(OpTy op, ShapeBuilder &shapes) {
  Shape reduced = shapes.reduce(op.getX(), op.getAxes(), op.getKeepdim());
  shapes.requireSame(reduced, shapes.shapeOf(op.getOut()),
                     "the forward op's result", "out");
  shapes.requireSame(reduced, shapes.shapeOf(op.getDy()),
                     "the forward op's result", "dy");
  return {shapes.shapeOf(op.getX())};
}

SmallVector<Shape> LogSumExpGradOp::inferShapes(ShapeBuilder &shapes) {
  return inferGradientShape(*this, shapes);
}

Expr mlir::opk::getOrder(ShapeBuilder &shapes, Attribute attribute,
                         Value operand) {
  Expr p = shapes.real("p", attribute, operand, 2);
  shapes.require(eq(p, p), "has a p that is NaN", {});
  return p;
}

SmallVector<Shape> PNormOp::inferShapes(ShapeBuilder &shapes) {
  getOrder(shapes, getPAttr(), getDynamicP());
  return {shapes.reduce(getX(), getAxes(), getKeepdim())};
}

SmallVector<Shape> PNormGradOp::inferShapes(ShapeBuilder &shapes) {
  getOrder(shapes, getPAttr(), getDynamicP());
  return inferGradientShape(*this, shapes);
}

SmallVector<Shape> SoftmaxOp::inferShapes(ShapeBuilder &shapes) {
  return {shapes.shapeAlong(getX(), getAxisAttr())};
}
