//===- Random.cpp - Shape rules of the random ops -------------------------===//

#include "opk/Dialect/Opk/IR/OpkOps.h"

using namespace mlir;
using namespace mlir::opk;

SmallVector<Shape> RandomBitsOp::inferShapes(ShapeBuilder &shapes) {
  shapes.requireSame(shapes.shapeOf(getState()), shapes.constant(2), "state",
                     "a seed with an offset");
  Shape shape = shapes.integers("shape", getShapeAttr(), getDynamicShape());
  shapes.requireSizes(shape, "shape");
  shapes.requireAddressable(shape);
  return {shape};
}
