//===- OpkPaddingRules.cpp - The reference for joins, padding and windows -===//

#include "Accumulators.h"
#include "Indexing.h"

#include "opk/Dialect/Opk/IR/OpkOps.h"

namespace opk::reference {
namespace {

namespace ops = mlir::opk;

Error concat(ops::ConcatOp op, Evaluation &evaluation) {
  ArrayRef<const BoundedTensor *> parts = evaluation.getOperands();
  Shape shape(parts.front()->getShape());
  size_t axis = resolveAxis(op.getAxisAttr().getInt(), shape);
  int64_t total = 0;
  for (const BoundedTensor *part : parts) {
    total += shape[axis] = part->getShape()[axis];
    if (Error error = checkShapes(part, shape))
      return error;
  }
  shape[axis] = total;
  if (Error error = evaluation.allocate(shape))
    return error;
  View place(shape);
  for (const BoundedTensor *part : parts) {
    forEachElement(part->getShape(), place,
                   [&](int64_t i, ArrayRef<int64_t> at) {
                     evaluation.getResult().copy(at[0], *part, i);
                   });
    place.offset += part->getShape()[axis] * place.strides[axis];
  }
  return Error::success();
}

/// For each element of a padded axis, that of the `n` which it repeats, or -1.
Expected<Shape> findSources(llvm::StringRef mode, int64_t n, int64_t low,
                            int64_t high) {
  constexpr int64_t most = int64_t(1) << 48;
  if (std::min(low, high) < -most || std::max(low, high) > most)
    return makeError("an amount is beyond 2^48");
  int64_t first = std::max<int64_t>(-low, 0),
          kept = n - first + std::min<int64_t>(high, 0),
          length = n + low + high;
  if (mode == "constant" ? length < 0 : kept < 0 || (kept == 0 && length > 0))
    return makeError("too little is left of {0} elements", n);
  auto modulo = [](int64_t x, int64_t y) { return (x % y + y) % y; };
  Shape sources;
  for (int64_t i = -low; i < n + high; ++i) {
    if (mode == "constant") {
      sources.push_back(i >= 0 && i < n ? i : -1);
    } else if (mode == "edge" || kept == 1) {
      sources.push_back(std::clamp(i, first, first + kept - 1));
    } else if (mode == "wrap") {
      sources.push_back(first + modulo(i - first, kept));
    } else {
      int64_t phase = modulo(i - first, 2 * kept - 2);
      sources.push_back(first + (phase < kept ? phase : 2 * kept - 2 - phase));
    }
  }
  return sources;
}

Error pad(ops::PadOp op, Evaluation &evaluation) {
  const BoundedTensor &x = evaluation[op.getX()],
                      *value = evaluation.find(op.getValue());
  View dense(x.getShape());
  Shape shape;
  std::vector<Shape> sources;
  for (auto [extent, low, high] : llvm::zip_equal(
           dense.shape, evaluation.getList(op.getLowAttr(), op.getDynamicLow()),
           evaluation.getList(op.getHighAttr(), op.getDynamicHigh()))) {
    if (Error error = findSources(op.getMode(), extent, low, high)
                          .moveInto(sources.emplace_back()))
      return error;
    shape.push_back(std::ssize(sources.back()));
  }
  return generate(evaluation, shape, {}, [&](int64_t i, ArrayRef<int64_t>) {
    int64_t source = 0, rest = i;
    bool isInside = true;
    for (size_t axis = shape.size(); axis-- > 0; rest /= shape[axis]) {
      int64_t along = sources[axis][rest % shape[axis]];
      isInside &= along >= 0;
      source += along * dense.strides[axis];
    }
    if (isInside || value)
      evaluation.getResult().copy(i, isInside ? x : *value,
                                  isInside ? source : 0);
  });
}

template <typename Op>
Expected<View> viewWindows(Op op, const Evaluation &evaluation) {
  ArrayRef<int64_t> shape = evaluation[op.getX()].getShape();
  Shape axes = evaluation.getList(op.getAxes()),
        strides =
            evaluation.getList(op.getStridesAttr(), op.getDynamicStrides()),
        dilations =
            evaluation.getList(op.getDilationsAttr(), op.getDynamicDilations());
  strides.resize(axes.size(), 1);
  dilations.resize(axes.size(), 1);
  View view(shape);
  for (auto [given, size, stride, dilation] : llvm::zip_equal(
           axes, evaluation.getList(op.getSizesAttr(), op.getDynamicSizes()),
           strides, dilations)) {
    size_t axis = resolveAxis(given, shape);
    if (std::min({size, stride, dilation}) < 1 ||
        double(size - 1) * double(dilation) >= double(shape[axis]))
      return makeError("no window of size {0} fits axis {1}", size, given);
    view.addAxis(size, size > 1 ? dilation * view.strides[axis] : 0);
    view.shape[axis] = (shape[axis] - 1 - (size - 1) * dilation) / stride + 1;
    view.strides[axis] *= view.shape[axis] > 1 ? stride : 0;
  }
  return view;
}

Error windows(ops::WindowsOp op, Evaluation &evaluation) {
  Expected<View> view = viewWindows(op, evaluation);
  if (!view)
    return view.takeError();
  const BoundedTensor &x = evaluation[op.getX()];
  return generate(evaluation, view->shape, *view,
                  [&](int64_t i, ArrayRef<int64_t> at) {
                    evaluation.getResult().copy(i, x, at[0]);
                  });
}

Error windowsGrad(ops::WindowsGradOp op, Evaluation &evaluation) {
  Expected<View> view = viewWindows(op, evaluation);
  if (!view)
    return view.takeError();
  const BoundedTensor &dy = evaluation[op.getDy()];
  if (Error error = llvm::joinErrors(
          checkShapes(&dy, view->shape),
          evaluation.allocate(evaluation[op.getX()].getShape())))
    return error;
  std::vector<Sum> dx(evaluation.getResult().size());
  forEachElement(view->shape, *view, [&](int64_t i, ArrayRef<int64_t> at) {
    dx[at[0]].addElement(dy, i);
  });
  store(evaluation.getResult(), dx);
  return Error::success();
}

} // namespace

void addOpkPaddingRules(Rules &rules) {
  rules.add(concat);
  rules.add(pad);
  rules.add(windows);
  rules.add(windowsGrad);
}

} // namespace opk::reference
