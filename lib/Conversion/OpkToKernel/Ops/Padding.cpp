//===- Padding.cpp - Joining, padding and sliding windows as kernels ------===//

#include "Conversion/OpkToKernel/Decompositions.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "opk/Dialect/Plan/IR/PlanOps.h"
#include "opk/Target/Info/AlgorithmTuning.h"

using namespace mlir;
using namespace mlir::opk;

/// The quotient of two numbers that are not negative.
static Expr divide(Expr x, Expr y) { return x.make<arith::DivUIOp>(x, y); }

//===----------------------------------------------------------------------===//
// concat
//===----------------------------------------------------------------------===//

/// Writes `parts` from `start` on, and returns where they end.
static Expr joinParts(ConcatOp op, ArrayRef<Value> parts, Expr start,
                      KernelBuilder &k) {
  Shape shape = k.shapeOf(op.getY());
  unsigned axis = normalizeAxis(op.getAxisAttr().getInt(), std::ssize(shape));
  Shape ends{k.constant(0)};
  for (Value part : parts)
    ends.push_back(ends.back() + k.shapeOf(part)[axis]);
  if (parts.size() != op.getParts().size())
    shape[axis] = ends.back();

  OpBuilder::InsertionGuard guard(k.getBuilder());
  Point at = k.over(shape), source = at;
  Expr value;
  for (auto [part, first] : llvm::zip_first(parts, ends)) {
    source[axis] = at[axis] - first;
    Expr isInside = parts.size() == 1
                        ? k.boolean(true)
                        : isBelow(source[axis], k.shapeOf(part)[axis]);
    Expr element = k.loadBits(part, source, unlessTrue(isInside));
    value = value.isNull() ? element : select(isInside, element, value);
  }
  at[axis] = at[axis] + start;
  k.store(op.getY(), at, value);
  return start + ends.back();
}

/// Large parts that start off a vector's edge are quicker as plain copies, if
/// nothing could fuse with them.
static bool isBetterApart(ConcatOp op, KernelBuilder &k) {
  Shape shape = k.shapeOf(op.getY());
  unsigned axis = normalizeAxis(op.getAxisAttr().getInt(), std::ssize(shape));
  int64_t bytes = plan::getElementBytes(op.getY().getType());
  auto isOff = [&](Value part) {
    Expr run = k.product(ArrayRef<Expr>(k.shapeOf(part)).drop_front(axis));
    return ne(run * bytes % maxAccessBytes, 0).isTrue();
  };
  return llvm::all_of(op->getUsers(), llvm::IsaPred<func::ReturnOp>) &&
         llvm::any_of(op.getParts(), isOff) &&
         (k.product(shape) * bytes >=
          std::ssize(op.getParts()) * tuning::separatePartBytes)
             .isTrue();
}

/// A few parts are one formula, which fuses with what reads it.
static void concat(ConcatOp op, KernelBuilder &k) {
  SmallVector<Value> parts(op.getParts());
  size_t step = isBetterApart(op, k) ? 1 : tuning::joinedParts;
  Expr start = k.constant(0);
  for (size_t i = 0; i < parts.size(); i += step)
    start =
        joinParts(op, ArrayRef(parts).drop_front(i).take_front(step), start, k);
}

//===----------------------------------------------------------------------===//
// pad
//===----------------------------------------------------------------------===//

/// Brings `i`, which is at most `reach` outside, into an axis of `n` elements.
static Expr fold(StringRef mode, Expr i, Expr n, Expr reach) {
  if (mode == "edge")
    return clamp(i, 0, n - 1);
  if (mode == "wrap") {
    if (!(reach <= n).isTrue())
      i = i % max(n, 1);
    return select(i < 0, i + n, select(i < n, i, i - n));
  }
  Expr period = 2 * (n - 1), distance = abs(i);
  if (!(reach < n).isTrue())
    distance = distance % max(period, 1);
  return min(distance, period - distance);
}

/// The interior is a load of its own, whose vectors are contiguous.
static void pad(PadOp op, KernelBuilder &k) {
  auto [lows, highs] = op.getAmounts(k);
  bool isConstant = op.getMode() == "constant";
  Point at = k.over(k.shapeOf(op.getY())), shifted, folded;
  Expr isInside = k.boolean(true);
  for (auto [coordinate, extent, low, high] :
       llvm::zip_equal(at, k.shapeOf(op.getX()), lows, highs)) {
    shifted.push_back(coordinate - low);
    folded.push_back(shifted.back());
    Expr reach = max(low, high), first = max(-low, 0),
         kept = extent - first + min(high, 0);
    if ((reach <= 0).isTrue())
      continue;
    isInside = isInside & (isConstant ? isBelow(shifted.back(), extent)
                                      : isBelow(shifted.back() - first, kept));
    if (!isConstant)
      folded.back() =
          fold(op.getMode(), shifted.back() - first, kept, reach) + first;
  }
  Expr y = k.loadBits(op.getX(), shifted, unlessTrue(isInside));
  if (!isConstant && !isInside.isTrue())
    y = select(isInside, y, k.loadBits(op.getX(), folded, !isInside));
  else if (op.getValue())
    y = select(isInside, y, k.loadBits(op.getValue(), {}));
  k.store(op.getY(), at, y);
}

//===----------------------------------------------------------------------===//
// Sliding windows
//===----------------------------------------------------------------------===//

static void windows(WindowsOp op, KernelBuilder &k) {
  SmallVector<Slide> slides = op.getSlides(k);
  Point at = k.over(k.shapeOf(op.getY())),
        source(ArrayRef(at).drop_back(slides.size()));
  for (auto [slide, inWindow] :
       llvm::zip_equal(slides, ArrayRef(at).take_back(slides.size())))
    source[slide.dimension] =
        source[slide.dimension] * slide.stride + inWindow * slide.dilation;
  k.store(op.getY(), at, k.loadBits(op.getX(), source));
}

/// An element sums over the windows that may hold it: the nearest few, or with
/// a dilation, one for each element of a window.
static void windowsGrad(WindowsGradOp op, KernelBuilder &k) {
  SmallVector<Slide> slides = op.getSlides(k);
  Shape shape = k.shapeOf(op.getDx());
  size_t rank = shape.size();
  for (const Slide &slide : slides)
    shape.push_back(slide.dilation.is(1) ? ceilDiv(slide.size, slide.stride)
                                         : slide.size);
  Point at = k.over(shape,
                    llvm::SmallBitVector(shape.size()).set(rank, shape.size())),
        source = at;
  Expr isHeld = k.boolean(true);
  for (auto [slide, inWindow] :
       llvm::zip_equal(slides, MutableArrayRef(source).drop_front(rank))) {
    Expr i = at[slide.dimension], &position = source[slide.dimension];
    if (slide.stride.is(1)) {
      position = i - inWindow * slide.dilation;
    } else if (slide.dilation.is(1)) {
      position = divide(i, slide.stride) - inWindow;
      inWindow = i - position * slide.stride;
      if (!(slide.size % slide.stride).is(0))
        isHeld = isHeld & (inWindow < slide.size);
    } else {
      Expr start = i - inWindow * slide.dilation;
      position = divide(max(start, 0), slide.stride);
      isHeld = isHeld & eq(position * slide.stride, start);
    }
    isHeld = isHeld & isBelow(position, slide.positions);
  }
  k.store(op.getDx(), k.rowOf(at),
          k.sum(k.load(op.getDy(), source, unlessTrue(isHeld))));
}

void mlir::opk::addPadding(Decompositions &table) {
  table.add(concat);
  table.add(pad);
  table.add(windows);
  table.add(windowsGrad);
}
