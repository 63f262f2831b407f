//===- OpkMovementRules.cpp - The reference for ops that move elements ----===//

#include "Accumulators.h"
#include "Indexing.h"

#include "opk/Dialect/Opk/IR/OpkOps.h"

#include "llvm/Support/CheckedArithmetic.h"

namespace opk::reference {
namespace {

namespace ops = mlir::opk;

Shape padWithOnes(ArrayRef<int64_t> shape, size_t rank) {
  Shape padded(rank - std::min(rank, shape.size()), 1);
  llvm::append_range(padded, shape);
  return padded;
}

/// Makes a result of `shape` from the elements of `x` that `view` visits.
Error copyFrom(Evaluation &evaluation, const BoundedTensor &x,
               ArrayRef<int64_t> shape, const View &view) {
  if (Error error = evaluation.allocate(shape))
    return error;
  forEachElement(view.shape, view, [&](int64_t i, ArrayRef<int64_t> at) {
    evaluation.getResult().copy(i, x, at[0]);
  });
  return Error::success();
}

//===----------------------------------------------------------------------===//
// Windows
//===----------------------------------------------------------------------===//

/// `start:end:step` along one axis of `extent` elements.
struct Span {
  int64_t extent, first, step, length;
  bool isDropped = false;
};

Span getSpan(int64_t extent, int64_t start, int64_t end, int64_t step) {
  auto resolve = [&](int64_t bound) {
    int64_t wrapped = bound < 0 ? bound + extent : bound;
    return step > 0 ? std::clamp<int64_t>(wrapped, 0, extent)
                    : std::clamp<int64_t>(wrapped, -1, extent - 1);
  };
  int64_t first = resolve(start), stop = resolve(end);
  if (step > 0 ? first >= stop : first <= stop)
    return {extent, first, step, 0};
  int64_t lastPossible = step > 0 ? stop - 1 : stop + 1;
  return {extent, first, step, (lastPossible - first) / step + 1};
}

/// Moves a span that has elements, unless that takes one of them off the axis.
bool move(Span &span, int64_t distance) {
  int64_t last = span.first + (span.length - 1) * span.step;
  if (distance < -std::min(span.first, last) ||
      distance >= span.extent - std::max(span.first, last))
    return false;
  span.first += distance;
  return true;
}

struct Window {
  Span &operator[](int64_t axis) { return spans[resolveAxis(axis, whole)]; }

  View getView() const {
    View view, dense(whole);
    for (auto [span, stride] : llvm::zip_equal(spans, dense.strides)) {
      view.offset += span.first * stride;
      // A step that is never taken may be too large to multiply.
      if (!span.isDropped)
        view.addAxis(span.length, span.length > 1 ? span.step * stride : 0);
    }
    return view;
  }

  ArrayRef<int64_t> whole;
  llvm::SmallVector<Span> spans = {};
  /// Whether `shift` has taken it off the tensor.
  bool isOutside = false;
  /// Whether `shift` is not exact, so that a device's window may be anywhere.
  bool isAnywhere = false;
};

template <typename Op>
Expected<Window> findWindow(Op op, const Evaluation &evaluation) {
  Window window = {evaluation[op.getX()].getShape()};
  for (int64_t extent : window.whole)
    window.spans.push_back({extent, 0, 1, extent});

  Shape axes = evaluation.getList(op.getAxes());
  Shape starts = evaluation.getList(op.getStartsAttr(), op.getDynamicStarts());
  Shape ends = evaluation.getList(op.getEndsAttr(), op.getDynamicEnds());
  Shape steps = evaluation.getList(op.getStepsAttr(), op.getDynamicSteps());
  steps.resize(axes.size(), 1);
  for (auto [axis, start, end, step] :
       llvm::zip_equal(axes, starts, ends, steps)) {
    if (step == 0)
      return makeError("the step along axis {0} is 0", axis);
    window[axis] = getSpan(window[axis].length, start, end, step);
  }
  for (int64_t axis : evaluation.getList(op.getDecreaseAxesAttr())) {
    if (window[axis].length != 1)
      return makeError("the decreased axis {0} has length {1}", axis,
                       window[axis].length);
    window[axis].isDropped = true;
  }
  return window;
}

/// The window of an op that has `shift`, which may raise data errors.
template <typename Op>
Expected<Window> findShiftedWindow(Op op, Evaluation &evaluation) {
  Expected<Window> window = findWindow(op, evaluation);
  const BoundedTensor *shift = evaluation.find(op.getShift());
  if (!window || !shift)
    return window;
  Shape axes = evaluation.getList(op.getAxes());
  if (shift->size() != std::ssize(axes))
    return makeError("shift has {0} elements for {1} axes", shift->size(),
                     axes.size());
  if (llvm::is_contained(window->getView().shape, 0))
    return window;
  for (int64_t i = 0; i < shift->size() && !window->isOutside; ++i) {
    bool fits = move((*window)[axes[i]], shift->getTensor().getInteger(i));
    window->isAnywhere |= !shift->isExact(i);
    window->isOutside = !fits && shift->isExact(i);
    if (!fits || !shift->isExact(i))
      evaluation.raise(i, /*isCertain=*/window->isOutside);
  }
  return window;
}

Error slice(ops::SliceOp op, Evaluation &evaluation) {
  Expected<Window> window = findShiftedWindow(op, evaluation);
  if (!window)
    return window.takeError();
  View view = window->getView();
  if (window->isOutside)
    return evaluation.allocate(view.shape);
  if (Error error =
          copyFrom(evaluation, evaluation[op.getX()], view.shape, view))
    return error;
  if (window->isAnywhere)
    evaluation.getResult().admitAnything();
  return Error::success();
}

Error sliceGrad(ops::SliceGradOp op, Evaluation &evaluation) {
  const BoundedTensor &dy = evaluation[op.getDy()];
  Expected<Window> window = findWindow(op, evaluation);
  if (!window)
    return window.takeError();
  View view = window->getView();
  if (Error error = checkShapes(&dy, view.shape))
    return error;
  if (Error error = evaluation.allocate(window->whole))
    return error;
  forEachElement(view.shape, view, [&](int64_t i, ArrayRef<int64_t> at) {
    evaluation.getResult().copy(at[0], dy, i);
  });
  return Error::success();
}

Error setValue(ops::SetValueOp op, Evaluation &evaluation) {
  const BoundedTensor &value = evaluation[op.getValue()];
  Expected<Window> window = findShiftedWindow(op, evaluation);
  if (!window)
    return window.takeError();
  View view = window->getView();
  if (Error error = checkBroadcasts(value.getShape(), view.shape))
    return error;
  if (Error error = evaluation.allocate(window->whole))
    return error;
  BoundedTensor &y = evaluation.getResult() = evaluation[op.getX()];
  if (window->isOutside)
    return Error::success();
  forEachElement(
      view.shape, {view, View(value.getShape())},
      [&](int64_t, ArrayRef<int64_t> at) { y.copy(at[0], value, at[1]); });
  if (window->isAnywhere)
    y.admitAnything();
  return Error::success();
}

//===----------------------------------------------------------------------===//
// Copies, and their sums
//===----------------------------------------------------------------------===//

/// A tensor of shape `source`, tiled or broadcast to `target`. Each axis splits
/// in two: one counts the copies and has stride 0, and one runs within a copy.
View viewCopies(ArrayRef<int64_t> source, ArrayRef<int64_t> target) {
  View view, dense(padWithOnes(source, target.size()));
  for (auto [extent, own, stride] :
       llvm::zip_equal(target, dense.shape, dense.strides)) {
    view.addAxis(own == 0 ? 0 : extent / own, 0);
    view.addAxis(own, stride);
  }
  return view;
}

/// Makes a result of `shape` from copies of `x`.
Error fillWithCopies(Evaluation &evaluation, const BoundedTensor &x,
                     ArrayRef<int64_t> shape) {
  return copyFrom(evaluation, x, shape, viewCopies(x.getShape(), shape));
}

/// Makes a result of `shape`, the sum of the copies of that shape in `dy`.
Error sumCopies(Evaluation &evaluation, const BoundedTensor &dy,
                ArrayRef<int64_t> shape) {
  if (Error error = evaluation.allocate(shape))
    return error;
  std::vector<Sum> dx(evaluation.getResult().size());
  View copies = viewCopies(shape, dy.getShape());
  forEachElement(copies.shape, copies, [&](int64_t i, ArrayRef<int64_t> at) {
    dx[at[0]].addElement(dy, i);
  });
  store(evaluation.getResult(), dx);
  return Error::success();
}

Error expandAs(ops::ExpandAsOp op, Evaluation &evaluation) {
  const BoundedTensor &x = evaluation[op.getX()];
  ArrayRef<int64_t> shape = evaluation[op.getLike()].getShape();
  if (Error error = checkBroadcasts(x.getShape(), shape))
    return error;
  return fillWithCopies(evaluation, x, shape);
}

Error expandAsGrad(ops::ExpandAsGradOp op, Evaluation &evaluation) {
  const BoundedTensor &dy = evaluation[op.getDy()];
  ArrayRef<int64_t> shape = evaluation[op.getX()].getShape();
  if (Error error = checkBroadcasts(shape, dy.getShape()))
    return error;
  return sumCopies(evaluation, dy, shape);
}

Error expand(ops::ExpandOp op, Evaluation &evaluation) {
  const BoundedTensor &x = evaluation[op.getX()];
  Shape shape =
      padWithOnes(evaluation.getList(op.getShapeAttr(), op.getDynamicShape()),
                  x.getShape().size());
  for (auto [own, extent] :
       llvm::zip_first(llvm::reverse(x.getShape()), llvm::reverse(shape)))
    if (extent == 1)
      extent = own;
  if (Error error = checkBroadcasts(x.getShape(), shape))
    return error;
  return fillWithCopies(evaluation, x, shape);
}

template <typename Op>
Expected<Shape> findTiledShape(Op op, const Evaluation &evaluation) {
  Shape repeats =
      evaluation.getList(op.getRepeatsAttr(), op.getDynamicRepeats());
  Shape shape = padWithOnes(evaluation[op.getX()].getShape(), repeats.size());
  for (auto [count, extent] :
       llvm::zip_first(llvm::reverse(repeats), llvm::reverse(shape)))
    if (count < 0 || llvm::MulOverflow(extent, count, extent) != 0)
      return makeError("{0} repeats are negative or overflow an extent", count);
  return shape;
}

Error tile(ops::TileOp op, Evaluation &evaluation) {
  Expected<Shape> shape = findTiledShape(op, evaluation);
  if (!shape)
    return shape.takeError();
  return fillWithCopies(evaluation, evaluation[op.getX()], *shape);
}

Error tileGrad(ops::TileGradOp op, Evaluation &evaluation) {
  const BoundedTensor &dy = evaluation[op.getDy()];
  Expected<Shape> shape = findTiledShape(op, evaluation);
  if (!shape)
    return shape.takeError();
  if (Error error = checkShapes(&dy, *shape))
    return error;
  return sumCopies(evaluation, dy, evaluation[op.getX()].getShape());
}

//===----------------------------------------------------------------------===//
// Rearrangements
//===----------------------------------------------------------------------===//

/// The product of the extents, unless one is negative or it overflows.
std::optional<int64_t> multiply(ArrayRef<int64_t> shape) {
  std::optional<int64_t> product = 1;
  for (int64_t extent : shape)
    product = product && extent >= 0 ? llvm::checkedMul(*product, extent)
                                     : std::nullopt;
  return product;
}

Error reshape(ops::ReshapeOp op, Evaluation &evaluation) {
  const BoundedTensor &x = evaluation[op.getX()];
  Shape given = evaluation.getList(op.getShapeAttr(), op.getDynamicShape());
  Shape shape = given;
  if (int64_t *inferred = llvm::find(shape, -1); inferred != shape.end()) {
    *inferred = 1;
    int64_t others = multiply(shape).value_or(0);
    *inferred = others == 0 ? -1 : x.size() / others;
  }
  if (multiply(shape) != x.size())
    return makeError("{0} elements do not determine a shape {1}", x.size(),
                     formatShape(given));
  return copyFrom(evaluation, x, shape, View(shape));
}

Error transpose(ops::TransposeOp op, Evaluation &evaluation) {
  const BoundedTensor &x = evaluation[op.getX()];
  View view, dense(x.getShape());
  Shape perm = evaluation.getList(op.getPermAttr());
  for (int64_t axis = std::ssize(dense.shape); !op.getPermAttr() && axis-- > 0;)
    perm.push_back(axis);
  for (int64_t given : perm) {
    size_t axis = resolveAxis(given, dense.shape);
    view.addAxis(dense.shape[axis], dense.strides[axis]);
  }
  return copyFrom(evaluation, x, view.shape, view);
}

} // namespace

void addOpkMovementRules(Rules &rules) {
  rules.add(slice);
  rules.add(sliceGrad);
  rules.add(setValue);
  rules.add(expandAs);
  rules.add(expandAsGrad);
  rules.add(expand);
  rules.add(tile);
  rules.add(tileGrad);
  rules.add(reshape);
  rules.add(transpose);
}

} // namespace opk::reference
