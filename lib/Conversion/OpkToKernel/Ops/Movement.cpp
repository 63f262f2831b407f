//===- Movement.cpp - Ops that move or create elements, as kernels --------===//

#include "Indices.h"

#include "Conversion/OpkToKernel/Decompositions.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::opk;

//===----------------------------------------------------------------------===//
// Windows
//===----------------------------------------------------------------------===//

/// The point of a tensor that is at `inWindow` in its window.
static Point leaveWindow(ArrayRef<Window> windows, ArrayRef<Expr> inWindow) {
  Point at;
  for (const Window &window : windows)
    at.push_back(window.isDropped
                     ? window.start
                     : inWindow.consume_front() * window.step + window.start);
  return at;
}

/// The inverse, and whether the point is in the window at all.
static std::pair<Point, Expr> enterWindow(ArrayRef<Window> windows,
                                          ArrayRef<Expr> at, KernelBuilder &k) {
  Point inWindow;
  Expr isInside = k.boolean(true);
  for (auto [window, coordinate] : llvm::zip_equal(windows, at)) {
    Expr index = coordinate;
    if (!window.isWhole) {
      Expr stride = abs(window.step);
      Expr distance = (coordinate - window.start) *
                      select(window.step > 0, stride.like(1), -1);
      index = distance.make<arith::DivUIOp>(distance, stride);
      isInside = isInside & isBelow(distance, window.length * stride) &
                 eq(index * stride, distance);
    }
    if (!window.isDropped)
      inWindow.push_back(index);
  }
  return {inWindow, isInside};
}

/// Moves `windows` by an op's `shift`, and returns whether they are still
/// inside its `x`. The shift is a tensor, so a kernel must be open.
template <typename OpTy>
static Expr applyShift(OpTy op, MutableArrayRef<Window> windows,
                       KernelBuilder &k) {
  Expr allFit = k.boolean(true);
  if (!op.getShift())
    return allFit;
  Shape shape = k.shapeOf(op.getX());
  Value shift = k.reshape(op.getShift(), k.constant(op.getAxes().size()));
  Expr hasElements = k.product(getShape(windows)) > 0;
  for (auto [i, axis] :
       llvm::enumerate(op.getAxes().template getAsRange<IntegerAttr>())) {
    unsigned dimension = normalizeAxis(axis.getInt(), std::ssize(shape));
    Window &window = windows[dimension];
    Expr distance = loadIndex(shift, k.constant(i), k),
         last = window.start + (window.length - 1) * window.step;
    Expr fits = (distance >= -min(window.start, last)) &
                (distance < shape[dimension] - max(window.start, last));
    k.reportAt(!fits & hasElements, k.constant(i),
               "the shift takes the window out of bounds");
    allFit = allFit & fits;
    window.start = window.start + distance;
  }
  return allFit;
}

static void slice(SliceOp op, KernelBuilder &k) {
  SmallVector<Window> windows = op.getWindows(k);
  Point at = k.over(k.shapeOf(op.getY()));
  Expr fits = applyShift(op, windows, k);
  k.store(op.getY(), at, k.loadBits(op.getX(), leaveWindow(windows, at), fits));
}

static void sliceGrad(SliceGradOp op, KernelBuilder &k) {
  SmallVector<Window> windows = op.getWindows(k);
  Point at = k.over(k.shapeOf(op.getDx()));
  auto [inWindow, isInside] = enterWindow(windows, at, k);
  k.store(op.getDx(), at, k.loadBits(op.getDy(), inWindow, isInside));
}

static void setValue(SetValueOp op, KernelBuilder &k) {
  auto writeWindow = [&] {
    SmallVector<Window> windows = op.getWindows(k);
    Point at = k.over(getShape(windows));
    Expr fits = applyShift(op, windows, k);
    k.store(op.getY(), leaveWindow(windows, at),
            k.loadBits(op.getValue(), k.broadcastIndex(op.getValue(), at)),
            fits);
  };
  auto writeAll = [&] {
    SmallVector<Window> windows = op.getWindows(k);
    Point at = k.over(k.shapeOf(op.getY()));
    Expr fits = applyShift(op, windows, k);
    auto [inWindow, isInside] = enterWindow(windows, at, k);
    Expr isSet = isInside & fits;
    Expr value = k.loadBits(op.getValue(),
                            k.broadcastIndex(op.getValue(), inWindow), isSet);
    k.store(op.getY(), at, select(isSet, value, k.loadBits(op.getX(), at)));
  };
  k.whenInPlace(op.getX(), op.getY(), writeWindow, writeAll);
}

//===----------------------------------------------------------------------===//
// Copies and rearrangements
//===----------------------------------------------------------------------===//

template <typename OpTy>
static void expand(OpTy op, KernelBuilder &k) {
  Point at = k.over(k.shapeOf(op.getY()));
  k.store(op.getY(), at,
          k.loadBits(op.getX(), k.broadcastIndex(op.getX(), at)));
}

/// The shape of a tile's input, and that of its result with each dimension
/// split into the copy and the index in it.
static std::pair<Shape, Shape> splitIntoCopies(auto op, KernelBuilder &k) {
  auto [shape, repeats] =
      alignRepeats(k, op.getX(), op.getRepeatsAttr(), op.getDynamicRepeats());
  Shape split;
  for (auto [extent, count] : llvm::zip_equal(shape, repeats))
    split.append({count, extent});
  return {shape, split};
}

static void tile(TileOp op, KernelBuilder &k) {
  auto [shape, split] = splitIntoCopies(op, k);
  Point at = k.over(split), inCopy;
  for (size_t i = 1; i < at.size(); i += 2)
    inCopy.push_back(at[i]);
  k.store(k.reshape(op.getY(), split), at,
          k.loadBits(k.reshape(op.getX(), shape), inCopy));
}

static void tileGrad(TileGradOp op, KernelBuilder &k) {
  auto [shape, split] = splitIntoCopies(op, k);
  llvm::SmallBitVector copies(split.size());
  for (size_t i = 0; i < split.size(); i += 2)
    copies.set(i);
  Point at = k.over(split, copies);
  k.store(k.reshape(op.getDx(), shape), k.rowOf(at),
          k.sum(k.load(k.reshape(op.getDy(), split), at)));
}

static void transpose(TransposeOp op, KernelBuilder &k) {
  Point at = k.over(k.shapeOf(op.getY())), source(at.size());
  for (auto [dimension, coordinate] :
       llvm::zip_equal(op.getSourceDimensions(), at))
    source[dimension] = coordinate;
  k.store(op.getY(), at, k.loadBits(op.getX(), source));
}

//===----------------------------------------------------------------------===//
// Creation
//===----------------------------------------------------------------------===//

/// A coordinate as a number. Its bits are the fraction of an f64 near 2^52, and
/// a subtraction is quicker than a conversion.
static Expr convertCoordinate(Expr coordinate, Type type) {
  if (!type.isF64())
    return coordinate.to(type);
  constexpr double offset = 0x1p52;
  Expr bits = coordinate.to(coordinate.getBuilder().getI64Type());
  return (bits | llvm::bit_cast<int64_t>(offset)).as(type) - offset;
}

static void range(RangeOp op, KernelBuilder &k) {
  auto [start, end, step] = op.getBounds(k);
  Point at = k.over(k.shapeOf(op.getY()));
  Expr distance = convertCoordinate(at[0], step.getType()) * step;
  if (auto product = distance.get().getDefiningOp<arith::MulFOp>())
    product.setFastmath(arith::FastMathFlags::none);
  k.store(op.getY(), at, start + distance);
}

static void eye(EyeOp op, KernelBuilder &k) {
  Expr offset = k.number("offset", op.getOffsetAttr(), op.getDynamicOffset(),
                         k.constant(0));
  Point at = k.over(k.shapeOf(op.getY()));
  k.store(op.getY(), at, toNumber(eq(at[1] - at[0], offset), op.getY()));
}

static void splat(tensor::SplatOp op, KernelBuilder &k) {
  k.store(op, k.over(k.shapeOf(op)), k.host(op.getInput()));
}

static void splatConstant(arith::ConstantOp op, KernelBuilder &k) {
  Point at = k.over(k.shapeOf(op));
  auto element = getBits(cast<DenseElementsAttr>(op.getValue()))
                     .getSplatValue<TypedAttr>();
  k.store(op, at, k.host(arith::ConstantOp::create(k.getBuilder(), element)));
}

void mlir::opk::addMovement(Decompositions &table) {
  table.add(slice);
  table.add(sliceGrad);
  table.add(setValue);
  table.add(expand<ExpandOp>);
  table.add(expand<ExpandAsOp>);
  table.add(tile);
  table.add(tileGrad);
  table.add(transpose);
  table.add(range);
  table.add(eye);
  table.add(splat);
  table.add(splatConstant);
}
