//===- Indexing.cpp - Shape rules of the ops that index by data -----------===//

#include "opk/Dialect/Opk/IR/OpkOps.h"

#include "opk/Dialect/Opk/IR/ElementTypes.h"

#include <limits>

using namespace mlir;
using namespace mlir::opk;

//===----------------------------------------------------------------------===//
// What indices take from `x`. A scatter's updates have that shape too.
//===----------------------------------------------------------------------===//

static Shape takeEntries(auto op, ShapeBuilder &shapes) {
  Shape shape = shapes.shapeOf(op.getX()),
        indices = shapes.shapeOf(op.getIndices());
  if (failed(shapes.checkAxis(op.getAxisAttr().getInt(), std::ssize(shape),
                              "axis")))
    return {};
  shape.insert(shape.erase(shape.begin() + getDimension(op)), indices.begin(),
               indices.end());
  shapes.requireAddressable(shape);
  return shape;
}

static Shape takeAlong(auto op, ShapeBuilder &shapes) {
  Shape x = shapes.shapeOf(op.getX()),
        indices = shapes.shapeOf(op.getIndices());
  if (x.size() != indices.size())
    shapes.fail("indices has rank " + Twine(indices.size()) +
                ", but x has rank " + Twine(x.size()));
  if (shapes.failed() || failed(shapes.checkAxis(op.getAxisAttr().getInt(),
                                                 std::ssize(x), "axis")))
    return {};
  for (auto [i, own, whole] : llvm::enumerate(indices, x))
    if (i != getDimension(op))
      shapes.require(own <= whole,
                     "indices has extent {0} in dimension " + Twine(i) +
                         ", but x has only {1}",
                     {own, whole});
  return indices;
}

/// The last extent of `indices` decides a rank. Where it is dynamic, the rank
/// of `taken` says what it must be.
static int64_t getDepth(auto op, int64_t batchRank, RankedTensorType taken) {
  RankedTensorType indices = op.getIndices().getType();
  if (indices.getRank() != 0 && ShapedType::isStatic(indices.getShape().back()))
    return indices.getShape().back();
  return op.getX().getType().getRank() - batchRank + indices.getRank() - 1 -
         taken.getRank();
}

int64_t GatherNdOp::getDepth() {
  return ::getDepth(*this, getBatchDimsAttr().getInt(), getType());
}
int64_t ScatterNdOp::getDepth() {
  return ::getDepth(*this, 0, getUpdates().getType());
}

static Shape takeByCoordinates(auto op, int64_t batchRank,
                               ShapeBuilder &shapes) {
  Shape x = shapes.shapeOf(op.getX()), shape = shapes.shapeOf(op.getIndices());
  if (shape.empty())
    shapes.fail("indices needs a last dimension, for the coordinates");
  if (batchRank < 0 || batchRank >= std::min(std::ssize(x), std::ssize(shape)))
    shapes.fail("needs x and indices to have ranks above " + Twine(batchRank) +
                ", which is the number of batch dimensions");
  if (shapes.failed())
    return {};
  int64_t depth = op.getDepth(), most = std::ssize(x) - batchRank;
  if (depth < 1 || depth > most) {
    shapes.fail("needs from 1 to " + Twine(most) +
                " coordinates for an entry, not " + Twine(depth));
    return {};
  }
  shapes.requireEqual(
      shape.pop_back_val(), shapes.constant(depth),
      "indices has {0} coordinates for an entry, but the ranks call for {1}");
  shapes.requireSame(ArrayRef(x).take_front(batchRank),
                     ArrayRef(shape).take_front(batchRank), "x", "indices");
  shape.append(x.begin() + batchRank + depth, x.end());
  shapes.requireAddressable(shape);
  return shape;
}

SmallVector<Shape> GatherOp::inferShapes(ShapeBuilder &shapes) {
  return {takeEntries(*this, shapes)};
}

SmallVector<Shape> GatherAlongOp::inferShapes(ShapeBuilder &shapes) {
  return {takeAlong(*this, shapes)};
}

SmallVector<Shape> GatherNdOp::inferShapes(ShapeBuilder &shapes) {
  return {takeByCoordinates(*this, getBatchDimsAttr().getInt(), shapes)};
}

SmallVector<Shape> OneHotOp::inferShapes(ShapeBuilder &shapes) {
  Shape shape = shapes.shapeOf(getIndices());
  shape.push_back(shapes.number("depth", getDepthAttr(), getDynamicDepth()));
  shapes.requireSizes(shape.back(), "depth");
  shapes.requireAddressable(shape);
  return {shape};
}

//===----------------------------------------------------------------------===//
// Scatters
//===----------------------------------------------------------------------===//

/// `list` has the extents of the indices that may collide, and `places` those
/// that they index.
static SmallVector<Shape> inferScatterShape(auto op, ShapeBuilder &shapes,
                                            ArrayRef<Expr> taken,
                                            ArrayRef<Expr> list,
                                            ArrayRef<Expr> places) {
  StringRef combine = op.getCombine();
  Type element = op.getType().getElementType();
  if (!llvm::is_contained({"set", "add", "mul", "min", "max"}, combine))
    return shapes.fail("has the combine \"" + combine +
                       "\"; choose from set, add, mul, min and max");
  if (combine != "set" && (hasStorageType(element) || element.isInteger(1)))
    return shapes.fail("cannot combine i1 or a storage type by \"" + combine +
                       "\"; cast it first");
  shapes.number("skip", op.getSkipAttr(), op.getDynamicSkip(),
                shapes.constant(0));
  shapes.requireSame(shapes.shapeOf(op.getUpdates()), taken, "updates",
                     "what the indices name");
  if (!op.getUnique()) {
    Expr count = shapes.product(list), range = shapes.product(places);
    shapes.require(count <= maxOrderedElements,
                   "can order up to 2^30 indices, not {0}", count);
    shapes.require(range <= std::numeric_limits<uint32_t>::max(),
                   "can order indices for up to 2^32 - 1 places, not {0}",
                   range);
  }
  return {shapes.shapeOf(op.getX())};
}

SmallVector<Shape> ScatterOp::inferShapes(ShapeBuilder &shapes) {
  Shape taken = takeEntries(*this, shapes);
  if (shapes.failed())
    return {};
  return inferScatterShape(*this, shapes, taken, shapes.shapeOf(getIndices()),
                           shapes.shapeOf(getX())[getDimension(*this)]);
}

SmallVector<Shape> ScatterAlongOp::inferShapes(ShapeBuilder &shapes) {
  Shape taken = takeAlong(*this, shapes);
  if (shapes.failed())
    return {};
  unsigned axis = getDimension(*this);
  return inferScatterShape(*this, shapes, taken, taken[axis],
                           shapes.shapeOf(getX())[axis]);
}

SmallVector<Shape> ScatterNdOp::inferShapes(ShapeBuilder &shapes) {
  Shape taken = takeByCoordinates(*this, 0, shapes);
  if (shapes.failed())
    return {};
  return inferScatterShape(
      *this, shapes, taken,
      ArrayRef<Expr>(shapes.shapeOf(getIndices())).drop_back(),
      ArrayRef<Expr>(shapes.shapeOf(getX())).take_front(getDepth()));
}
