//===- Statistics.cpp - Shape rules of counting and selection -------------===//

#include "opk/Dialect/Opk/IR/OpkOps.h"

#include <cmath>
#include <limits>

using namespace mlir;
using namespace mlir::opk;

//===----------------------------------------------------------------------===//
// histogram
//===----------------------------------------------------------------------===//

Expr HistogramOp::getBinCount(ShapeBuilder &shapes) {
  return shapes.number("bins", getBinsAttr(), getDynamicBins(),
                       shapes.constant(100));
}

std::array<Expr, 2> HistogramOp::getBounds(ShapeBuilder &shapes) {
  Expr zero = shapes.constant(0);
  Expr low = shapes.number("min", getMinAttr(), getDynamicMin(), zero);
  Expr high = shapes.number("max", getMaxAttr(), getDynamicMax(), zero);
  Type type = low.isFloat() ? low.getType() : high.getType();
  return {low.to(type), high.to(type)};
}

static Expr isWhole(Expr number) {
  ImplicitLocOpBuilder &b = number.getBuilder();
  if (!number.isFloat())
    return Expr::boolean(b, true);
  Expr convertible = clamp(number, -0x1p63, std::nextafter(0x1p63, 0));
  return eq(convertible.to(b.getI64Type()).to(number.getType()), number);
}

Expr HistogramOp::isExact(ShapeBuilder &shapes) {
  auto [low, high] = getBounds(shapes);
  if (getX().getType().getElementType().isFloat())
    return Expr::boolean(low.getBuilder(), false);
  return isWhole(low) & isWhole(high);
}

SmallVector<Shape> HistogramOp::inferShapes(ShapeBuilder &shapes) {
  Expr bins = getBinCount(shapes);
  shapes.require((bins >= 1) & (bins <= std::numeric_limits<int32_t>::max()),
                 "needs from 1 to 2^31 - 1 bins, not {0}", bins);

  auto [low, high] = getBounds(shapes);
  if (low.isFloat()) {
    bool isDouble = getX().getType().getElementType().isF64();
    // The least magnitude that rounds to infinity.
    double limit = isDouble ? INFINITY : 0x1.ffffffp127;
    for (auto [name, bound] : {std::pair("min", low), std::pair("max", high)})
      shapes.require((bound > -limit) & (bound < limit),
                     "has a " + Twine(name) + " that is not finite in " +
                         (isDouble ? "f64" : "f32"),
                     {});
  }
  shapes.require(low <= high, "has a min that is above its max", {});
  return {{bins}};
}

//===----------------------------------------------------------------------===//
// kthvalue
//===----------------------------------------------------------------------===//

static void requireEnough(auto op, ShapeBuilder &shapes, Expr k, Expr extent) {
  shapes.require(k <= extent,
                 "has k = {0}, but only {1} elements along axis " +
                     Twine(op.getAxisAttr().getInt()),
                 {k, extent});
}

Expr KthValueOp::getOrdinal(ShapeBuilder &shapes) {
  return shapes.number("k", getKAttr(), getDynamicK());
}

SmallVector<Shape> KthValueOp::inferShapes(ShapeBuilder &shapes) {
  Shape result = shapes.reduceNonEmpty(getX(), getAxisAttr(), getKeepdim());
  if (shapes.failed())
    return {};
  Expr k = getOrdinal(shapes);
  shapes.require(k >= 1, "needs a k of at least 1, not {0}", k);
  requireEnough(*this, shapes, k, shapes.shapeOf(getX())[getDimension(*this)]);
  return {result, result};
}

//===----------------------------------------------------------------------===//
// sort and top_k
//===----------------------------------------------------------------------===//

static Shape getOrderedShape(auto op, ShapeBuilder &shapes) {
  Shape x = shapes.shapeAlong(op.getX(), op.getAxisAttr());
  if (!shapes.failed())
    shapes.require(x[getDimension(op)] <= maxOrderedElements,
                   "can order up to 2^30 elements, not {0}",
                   x[getDimension(op)]);
  return x;
}

SmallVector<Shape> SortOp::inferShapes(ShapeBuilder &shapes) {
  return SmallVector<Shape>(2, getOrderedShape(*this, shapes));
}

SmallVector<Shape> TopKOp::inferShapes(ShapeBuilder &shapes) {
  Shape shape = getOrderedShape(*this, shapes);
  Expr k = shapes.number("k", getKAttr(), getDynamicK());
  if (shapes.failed())
    return {};
  shapes.require(k >= 0, "needs a k of at least 0, not {0}", k);
  requireEnough(*this, shapes, k, std::exchange(shape[getDimension(*this)], k));
  return {shape, shape};
}
