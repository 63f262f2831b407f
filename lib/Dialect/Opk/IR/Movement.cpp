//===- Movement.cpp - Shape rules of the ops that move or create elements -===//

#include "opk/Dialect/Opk/IR/OpkOps.h"

#include "opk/Support/Monomial.h"

#include <limits>

using namespace mlir;
using namespace mlir::opk;

//===----------------------------------------------------------------------===//
// Windows
//===----------------------------------------------------------------------===//

/// No stride times this overflows.
constexpr int64_t maxShortStep = 1 << 14;

/// Python's rule, in a form that no bound or step can overflow.
static Window getWindow(Expr extent, Expr start, Expr end, Expr step) {
  Expr isForward = step > 0;
  auto resolve = [&](Expr bound) {
    Expr low = select(isForward, extent.like(0), -1);
    return clamp(select(bound < 0, bound + extent, bound), low, extent + low);
  };
  start = resolve(start);
  Expr span = resolve(end) - start,
       direction = select(isForward, extent.like(1), -1);
  Expr length =
      select(span * direction > 0,
             (span - direction) / select(eq(step, 0), 1, step) + 1, 0);
  // A step that is never taken may be too long to scale by a stride.
  if (!((step > -maxShortStep) & (step < maxShortStep)).isTrue())
    step = select(length > 1, step, 1);
  return {start, step, length};
}

SmallVector<Window>
mlir::opk::detail::getWindows(ShapeBuilder &shapes, Value x, ArrayAttr axes,
                              ArrayAttr decreased, ArrayRef<Expr> starts,
                              ArrayRef<Expr> ends, ArrayRef<Expr> steps) {
  Shape shape = shapes.shapeOf(x);
  int64_t rank = std::ssize(shape);
  if (starts.size() != axes.size() || ends.size() != axes.size() ||
      steps.size() != axes.size())
    shapes.fail("needs a start, an end and a step for each of its " +
                Twine(axes.size()) + " axes");
  if (shapes.failed() || failed(shapes.checkAxes(axes, rank, "axes")) ||
      (decreased && failed(shapes.checkAxes(decreased, rank, "decrease_axes"))))
    return {};

  SmallVector<Window> windows;
  for (Expr extent : shape)
    windows.push_back(
        {shapes.constant(0), shapes.constant(1), extent, /*isWhole=*/true});
  for (auto [axis, start, end, step] :
       llvm::zip_equal(axes.getAsRange<IntegerAttr>(), starts, ends, steps)) {
    unsigned dimension = normalizeAxis(axis.getInt(), rank);
    shapes.require(ne(step, 0),
                   "has a step of 0 along dimension " + Twine(dimension), {});
    windows[dimension] = getWindow(shape[dimension], start, end, step);
  }
  if (!decreased)
    return windows;
  llvm::SmallBitVector dropped = getAxisSet(decreased, rank);
  for (unsigned dimension : dropped.set_bits()) {
    Window &window = windows[dimension];
    shapes.require(eq(window.length, 1),
                   "cannot drop dimension " + Twine(dimension) +
                       ", where the window has length {0}",
                   window.length);
    window = {window.start, shapes.constant(1), shapes.constant(1), false,
              /*isDropped=*/true};
  }
  return windows;
}

Shape mlir::opk::getShape(ArrayRef<Window> windows) {
  Shape shape;
  for (const Window &window : windows)
    if (!window.isDropped)
      shape.push_back(window.length);
  return shape;
}

static void checkShift(ShapeBuilder &shapes, Value shift, ArrayAttr axes) {
  if (!shift)
    return;
  Expr count = shapes.product(shapes.shapeOf(shift));
  shapes.require(eq(count, axes.size()),
                 "shift has {0} elements, but there are " + Twine(axes.size()) +
                     " axes",
                 count);
}

SmallVector<Shape> SliceOp::inferShapes(ShapeBuilder &shapes) {
  checkShift(shapes, getShift(), getAxes());
  return {getShape(getWindows(shapes))};
}

SmallVector<Shape> SliceGradOp::inferShapes(ShapeBuilder &shapes) {
  shapes.requireSame(getShape(getWindows(shapes)), shapes.shapeOf(getDy()),
                     "the window", "dy");
  return {shapes.shapeOf(getX())};
}

SmallVector<Shape> SetValueOp::inferShapes(ShapeBuilder &shapes) {
  checkShift(shapes, getShift(), getAxes());
  shapes.requireStretches(shapes.shapeOf(getValue()),
                          getShape(getWindows(shapes)), "value", "the window");
  return {shapes.shapeOf(getX())};
}

//===----------------------------------------------------------------------===//
// Copies and rearrangements
//===----------------------------------------------------------------------===//

SmallVector<Shape> ExpandAsOp::inferShapes(ShapeBuilder &shapes) {
  shapes.requireStretches(shapes.shapeOf(getX()), shapes.shapeOf(getLike()),
                          "x", "like");
  return {shapes.shapeOf(getLike())};
}

SmallVector<Shape> ExpandAsGradOp::inferShapes(ShapeBuilder &shapes) {
  shapes.requireStretches(shapes.shapeOf(getX()), shapes.shapeOf(getDy()), "x",
                          "dy");
  return {shapes.shapeOf(getX())};
}

SmallVector<Shape> ExpandOp::inferShapes(ShapeBuilder &shapes) {
  Shape target = shapes.integers("shape", getShapeAttr(), getDynamicShape());
  shapes.requireSizes(target, "shape");
  shapes.requireAddressable(target);
  return {shapes.broadcast({shapes.shapeOf(getX()), target})};
}

std::pair<Shape, Shape> mlir::opk::alignRepeats(ShapeBuilder &shapes, Value x,
                                                ArrayAttr attribute,
                                                ValueRange operands) {
  Shape shape = shapes.shapeOf(x),
        repeats = shapes.integers("repeats", attribute, operands);
  size_t rank = std::max(shape.size(), repeats.size());
  for (Shape *list : {&shape, &repeats})
    list->insert(list->begin(), rank - list->size(), shapes.constant(1));
  return {shape, repeats};
}

static Shape getTiledShape(ShapeBuilder &shapes, Value x, ArrayAttr attribute,
                           ValueRange operands) {
  auto [shape, repeats] = alignRepeats(shapes, x, attribute, operands);
  shapes.requireSizes(repeats, "repeats");
  // A factor does not count where the other makes the dimension empty.
  Shape factors;
  for (auto [extent, count] : llvm::zip_equal(shape, repeats)) {
    factors.append(
        {select(eq(count, 0), 0, extent), select(eq(extent, 0), 0, count)});
    extent = extent * count;
  }
  shapes.requireAddressable(factors);
  return shape;
}

SmallVector<Shape> TileOp::inferShapes(ShapeBuilder &shapes) {
  return {getTiledShape(shapes, getX(), getRepeatsAttr(), getDynamicRepeats())};
}

SmallVector<Shape> TileGradOp::inferShapes(ShapeBuilder &shapes) {
  shapes.requireSame(
      getTiledShape(shapes, getX(), getRepeatsAttr(), getDynamicRepeats()),
      shapes.shapeOf(getDy()), "the forward op's result", "dy");
  return {shapes.shapeOf(getX())};
}

SmallVector<Shape> ReshapeOp::inferShapes(ShapeBuilder &shapes) {
  Shape shape = shapes.integers("shape", getShapeAttr(), getDynamicShape()),
        given;
  auto isInferred = [&](Expr extent) {
    return shapes.isExtent(extent) ? Expr::boolean(extent.getBuilder(), false)
                                   : eq(extent, -1);
  };
  Expr inferred = shapes.constant(0);
  for (Expr extent : shape) {
    inferred = inferred + select(isInferred(extent), extent.like(1), 0);
    given.push_back(select(isInferred(extent), 1, extent));
  }
  shapes.require(inferred <= 1,
                 "can infer only one extent, but shape has -1 {0} times",
                 inferred);
  shapes.requireSizes(given, "shape");
  shapes.requireAddressable(given);

  Expr count = shapes.product(shapes.shapeOf(getX())),
       known = shapes.product(given);
  shapes.require(eq(inferred, 0) | (known > 0),
                 "cannot infer an extent beside an extent of 0", {});
  // Cancelling factors lets fusion see which dimensions were split or merged.
  std::optional<Monomial> quotient =
      Monomial::of(count).divide(Monomial::of(known));
  Expr rest =
      quotient ? quotient->build(count.getBuilder()) : count / max(known, 1);
  shapes.require(eq(select(eq(inferred, 0), 1, rest) * known, count),
                 "cannot arrange {0} elements in a shape whose given extents "
                 "multiply to {1}",
                 {count, known});
  // Sizes that arranged as many elements before mean the same again.
  Shape before = shape;
  for (auto [extent, size] : llvm::zip(before, getDynamicShape()))
    extent = shapes.reshapedTo.lookup_or(size, extent);
  if (!getDynamicShape().empty() &&
      Monomial::of(shapes.product(before)) == Monomial::of(count))
    return {before};
  for (Expr &extent : shape)
    extent = select(isInferred(extent), rest, extent);
  for (auto [extent, size] : llvm::zip(shape, getDynamicShape()))
    if (!Expr(extent.getBuilder(), size).getConstant())
      shapes.reshapedTo[size] = extent;
  return {shape};
}

SmallVector<unsigned> TransposeOp::getSourceDimensions() {
  int64_t rank = getX().getType().getRank();
  if (!getPerm())
    return llvm::to_vector(llvm::reverse(llvm::seq<unsigned>(rank)));
  return llvm::map_to_vector(
      getPermAttr().getAsRange<IntegerAttr>(),
      [&](IntegerAttr axis) { return normalizeAxis(axis.getInt(), rank); });
}

SmallVector<Shape> TransposeOp::inferShapes(ShapeBuilder &shapes) {
  Shape x = shapes.shapeOf(getX());
  if (getPerm() && getPermAttr().size() != x.size())
    return shapes.fail("perm has " + Twine(getPermAttr().size()) +
                       " entries, but x has rank " + Twine(x.size()));
  if (getPerm() &&
      failed(shapes.checkAxes(getPermAttr(), std::ssize(x), "perm")))
    return {};
  return {llvm::map_to_vector<4>(
      getSourceDimensions(), [&](unsigned dimension) { return x[dimension]; })};
}

//===----------------------------------------------------------------------===//
// Creation
//===----------------------------------------------------------------------===//

SmallVector<Shape> EyeOp::inferShapes(ShapeBuilder &shapes) {
  Expr rows = shapes.number("rows", getRowsAttr(), getDynamicRows());
  Expr cols = shapes.number("cols", getColsAttr(), getDynamicCols(), rows);
  shapes.number("offset", getOffsetAttr(), getDynamicOffset(),
                shapes.constant(0));
  shapes.requireSizes(rows, "rows");
  shapes.requireSizes(cols, "cols");
  shapes.requireAddressable({rows, cols});
  return {{rows, cols}};
}

std::array<Expr, 3> RangeOp::getBounds(ShapeBuilder &shapes) {
  std::array bounds{shapes.number("start", getStartAttr(), getDynamicStart(),
                                  shapes.constant(0)),
                    shapes.number("end", getEndAttr(), getDynamicEnd()),
                    shapes.number("step", getStepAttr(), getDynamicStep(),
                                  shapes.constant(1))};
  if (llvm::any_of(bounds, [](Expr bound) { return bound.isFloat(); }))
    for (Expr &bound : bounds)
      bound = bound.to(Float64Type::get(getContext()));
  return bounds;
}

/// The distance may need all 64 bits, so it is an unsigned number.
static Expr countIntegerSteps(Expr start, Expr end, Expr step) {
  Expr isForward = step > 0;
  Expr distance = select(isForward, end - start, start - end) - 1;
  Expr stride = select(isForward, step, select(eq(step, 0), 1, -step));
  Expr steps = divideUnsigned(distance, stride);
  steps = select(isBelow(steps, maxElements), steps, maxElements);
  return select(select(isForward, end > start, end < start), steps + 1, 0);
}

SmallVector<Shape> RangeOp::inferShapes(ShapeBuilder &shapes) {
  auto [start, end, step] = getBounds(shapes);
  shapes.require(ne(step, 0), "has a step of 0", {});
  Expr length;
  if (step.isFloat()) {
    double highest = std::numeric_limits<double>::max();
    for (Expr bound : {start, end, step})
      shapes.require((bound <= highest) & (bound >= -highest),
                     "has a bound that is not finite", {});
    if (shapes.failed())
      return {};
    Expr steps = clamp((end - start) / step, 0, 2 * maxElements);
    length = steps.to(IntegerType::get(getContext(), 64))
                 .to(IndexType::get(getContext()));
    length = length + (length.to(step.getType()) < steps).to(length.getType());
  } else {
    length = countIntegerSteps(start, end, step);
  }
  shapes.requireAddressable(length);
  return {{length}};
}
