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

SmallVector<Shape> SampleOp::inferShapes(ShapeBuilder &shapes) {
  Shape rows = shapes.shapeOf(getLogits());
  if (rows.empty())
    return shapes.fail("logits needs a last dimension, for the tokens");
  Expr tokens = rows.pop_back_val();
  shapes.require(tokens <= maxOrderedElements,
                 "can draw from up to 2^30 tokens, not {0}", tokens);
  rows = shapes.requireSame(rows, shapes.shapeOf(getUniform()),
                            "the batch of logits", "uniform");
  if (getTopK())
    shapes.requireStretches(shapes.shapeOf(getTopK()), rows, "top_k",
                            "the batch of logits");
  if (getTopP())
    shapes.requireStretches(shapes.shapeOf(getTopP()), rows, "top_p",
                            "the batch of logits");
  return {rows};
}
