//===- Padding.cpp - Shape rules of joining, padding and sliding windows --===//

#include "opk/Dialect/Opk/IR/OpkOps.h"

using namespace mlir;
using namespace mlir::opk;

SmallVector<Shape> ConcatOp::inferShapes(ShapeBuilder &shapes) {
  Shape shape = shapes.shapeOf(getParts().front());
  if (failed(
          shapes.checkAxis(getAxisAttr().getInt(), std::ssize(shape), "axis")))
    return {};
  unsigned axis = normalizeAxis(getAxisAttr().getInt(), std::ssize(shape));
  for (auto [i, part] : llvm::drop_begin(llvm::enumerate(getParts()))) {
    Shape next = shapes.shapeOf(part);
    if (next.size() == shape.size())
      next[axis] = shape[axis] = shape[axis] + next[axis];
    shape = shapes.requireSame(shape, next, "operand 0", "operand " + Twine(i));
  }
  shapes.requireAddressable(shape);
  return {shape};
}

//===----------------------------------------------------------------------===//
// pad
//===----------------------------------------------------------------------===//

std::array<Shape, 2> PadOp::getAmounts(ShapeBuilder &shapes) {
  return {shapes.integers("low", getLowAttr(), getDynamicLow()),
          shapes.integers("high", getHighAttr(), getDynamicHigh())};
}

SmallVector<Shape> PadOp::inferShapes(ShapeBuilder &shapes) {
  if (!llvm::is_contained({"constant", "edge", "reflect", "wrap"}, getMode()))
    return shapes.fail("has the mode \"" + getMode() +
                       "\"; choose from constant, edge, reflect and wrap");
  bool isConstant = getMode() == "constant";
  if (getValue() && !isConstant)
    return shapes.fail("takes a value only in the mode \"constant\"");
  if (getValue() &&
      getValue().getType() != getType().clone(ArrayRef<int64_t>()))
    return shapes.fail("needs a value of rank 0, with the element type of x");
  Shape shape = shapes.shapeOf(getX());
  auto [lows, highs] = getAmounts(shapes);
  if (lows.size() != shape.size() || highs.size() != shape.size())
    return shapes.fail("needs a low and a high for each of its " +
                       Twine(shape.size()) + " dimensions");

  for (auto [i, extent, low, high] : llvm::enumerate(shape, lows, highs)) {
    std::string where = " in dimension " + std::to_string(i);
    for (Expr amount : {low, high})
      shapes.require((amount >= -maxElements) & (amount <= maxElements),
                     "has the amount {0}" + where + ", which is beyond 2^48",
                     amount);
    Expr padded = extent + low + high,
         kept = isConstant ? padded : extent + min(low, 0) + min(high, 0);
    shapes.require(kept >= 0, "crops more than the {0} elements" + where,
                   extent);
    if (!isConstant)
      shapes.require((kept > 0) | eq(padded, 0),
                     "has no element to repeat" + where, {});
    extent = padded;
  }
  shapes.requireAddressable(shape);
  return {shape};
}

//===----------------------------------------------------------------------===//
// Sliding windows
//===----------------------------------------------------------------------===//

static SmallVector<Slide> getSlides(auto op, ShapeBuilder &shapes) {
  Shape shape = shapes.shapeOf(op.getX()),
        ones(op.getAxes().size(), shapes.constant(1));
  Shape sizes =
            shapes.integers("sizes", op.getSizesAttr(), op.getDynamicSizes()),
        strides = shapes.integers("strides", op.getStridesAttr(),
                                  op.getDynamicStrides(), ones),
        dilations = shapes.integers("dilations", op.getDilationsAttr(),
                                    op.getDynamicDilations(), ones);
  if (!llvm::all_equal(
          {ones.size(), sizes.size(), strides.size(), dilations.size()}))
    shapes.fail("needs a size, a stride and a dilation for each of its " +
                Twine(ones.size()) + " axes");
  if (shapes.failed() ||
      failed(shapes.checkAxes(op.getAxes(), std::ssize(shape), "axes")))
    return {};

  SmallVector<Slide> slides;
  for (auto [axis, size, stride, dilation] :
       llvm::zip_equal(op.getAxes().template getAsRange<IntegerAttr>(), sizes,
                       strides, dilations)) {
    unsigned dimension = normalizeAxis(axis.getInt(), std::ssize(shape));
    for (auto [name, number] :
         {std::pair("size", size), {"stride", stride}, {"dilation", dilation}})
      shapes.require((number >= 1) & (number <= maxElements),
                     "needs a " + Twine(name) + " from 1 to 2^48, not {0}",
                     number);
    Expr extent = shape[dimension];
    // A quotient cannot wrap, as the window's span could.
    shapes.require((extent > 0) & (size - 1 <= (extent - 1) / max(dilation, 1)),
                   "has a window of size {0} and dilation {1}, which is longer "
                   "than the {2} elements in dimension " +
                       Twine(dimension),
                   {size, dilation, extent});
    slides.push_back(
        {dimension, size, stride, dilation,
         (extent - 1 - (size - 1) * dilation) / max(stride, 1) + 1});
  }
  return slides;
}

SmallVector<Slide> WindowsOp::getSlides(ShapeBuilder &shapes) {
  return ::getSlides(*this, shapes);
}

SmallVector<Slide> WindowsGradOp::getSlides(ShapeBuilder &shapes) {
  return ::getSlides(*this, shapes);
}

static Shape getWindowsShape(auto op, ShapeBuilder &shapes) {
  Shape shape = shapes.shapeOf(op.getX());
  for (const Slide &slide : op.getSlides(shapes)) {
    shape[slide.dimension] = slide.positions;
    shape.push_back(slide.size);
  }
  shapes.requireAddressable(shape);
  return shape;
}

SmallVector<Shape> WindowsOp::inferShapes(ShapeBuilder &shapes) {
  return {getWindowsShape(*this, shapes)};
}

SmallVector<Shape> WindowsGradOp::inferShapes(ShapeBuilder &shapes) {
  shapes.requireSame(getWindowsShape(*this, shapes), shapes.shapeOf(getDy()),
                     "the forward op's result", "dy");
  return {shapes.shapeOf(getX())};
}
