//===- Norms.cpp - Shape rules of the normalisations ----------------------===//

#include "opk/Dialect/Opk/IR/OpkOps.h"

#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::opk;

Expr mlir::opk::getEpsilon(ShapeBuilder &shapes, Attribute attribute,
                           Value operand) {
  return shapes.real("epsilon", attribute, operand, 1.0e-5);
}

namespace {
/// The shape of x, split into the shape of its statistics and that of a row.
struct Rows {
  Shape x, statistics, row;
};
} // namespace

/// Only an op's first fault is reported, so a rule can go on after a bad axis.
static Rows getRows(auto op, ShapeBuilder &shapes) {
  getEpsilon(shapes, op.getEpsilonAttr(), op.getDynamicEpsilon());
  Shape x = shapes.shapeOf(op.getX());
  int64_t axis = op.getBeginNormAxisAttr().getInt();
  if (failed(shapes.checkAxis(axis, std::ssize(x), "begin_norm_axis")))
    return {};
  auto *split = x.begin() + normalizeAxis(axis, std::ssize(x));
  return {x, Shape(x.begin(), split), Shape(split, x.end())};
}

static void checkParameter(ShapeBuilder &shapes, Value parameter,
                           StringRef name, ArrayRef<Expr> row) {
  if (!parameter)
    return;
  Shape shape = shapes.shapeOf(parameter);
  if (shape.size() == 1)
    shapes.requireEqual(shapes.product(row), shape[0],
                        name + " has {1} elements, but a row of x has {0}");
  else
    shapes.requireSame(row, shape, "a row of x", name);
}

static LogicalResult verifyTypes(Operation *op, ArrayRef<Value> parameters,
                                 ArrayRef<Value> statistics) {
  Type element = getElementTypeOrSelf(op->getOperand(0));
  for (Value parameter : parameters)
    if (Type type = parameter ? getElementTypeOrSelf(parameter) : element;
        type != element && !type.isF32())
      return op->emitOpError("scale and bias must be of x's type or f32, not ")
             << type;
  for (Value statistic : statistics)
    if (getElementTypeOrSelf(statistic) != getComputeType(element))
      return op->emitOpError("mean and variance of ")
             << element << " must be " << getComputeType(element);
  return success();
}

SmallVector<Shape> LayerNormOp::inferShapes(ShapeBuilder &shapes) {
  Rows rows = getRows(*this, shapes);
  checkParameter(shapes, getScale(), "scale", rows.row);
  checkParameter(shapes, getBias(), "bias", rows.row);
  return {rows.x, rows.statistics, rows.statistics};
}

LogicalResult LayerNormOp::verify() {
  return verifyTypes(*this, {getScale(), getBias()},
                     {getMean(), getVariance()});
}

SmallVector<Shape> LayerNormGradOp::inferShapes(ShapeBuilder &shapes) {
  Rows rows = getRows(*this, shapes);
  shapes.requireSame(rows.x, shapes.shapeOf(getDy()), "x", "dy");
  shapes.requireSame(rows.statistics, shapes.shapeOf(getMean()),
                     "the forward op's mean", "mean");
  shapes.requireSame(rows.statistics, shapes.shapeOf(getVariance()),
                     "the forward op's variance", "variance");
  checkParameter(shapes, getScale(), "scale", rows.row);
  Shape parameter =
      getScale() ? shapes.shapeOf(getScale()) : Shape{shapes.product(rows.row)};
  return {rows.x, parameter, parameter};
}

LogicalResult LayerNormGradOp::verify() {
  Type parameter = getElementTypeOrSelf(getScale() ? getScale() : getX());
  if (getElementTypeOrSelf(getDscale()) != parameter ||
      getElementTypeOrSelf(getDbias()) != parameter)
    return emitOpError("dscale and dbias must be ") << parameter;
  return verifyTypes(*this, {getScale()}, {getMean(), getVariance()});
}

SmallVector<Shape> RmsNormOp::inferShapes(ShapeBuilder &shapes) {
  Rows rows = getRows(*this, shapes);
  checkParameter(shapes, getScale(), "scale", rows.row);
  return {rows.x};
}

LogicalResult RmsNormOp::verify() {
  return verifyTypes(*this, {getScale()}, {});
}

SmallVector<Shape> MomentsOp::inferShapes(ShapeBuilder &shapes) {
  return SmallVector<Shape>(2, shapes.reduce(getX(), getAxes(), getKeepdim()));
}

LogicalResult MomentsOp::verify() {
  return verifyTypes(*this, {}, {getMean(), getVariance()});
}
