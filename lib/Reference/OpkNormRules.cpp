//===- OpkNormRules.cpp - The reference for opk's normalisations ----------===//

#include "Accumulators.h"
#include "Indexing.h"

#include "opk/Dialect/Opk/IR/OpkOps.h"

namespace opk::reference {
namespace {

namespace ops = mlir::opk;

/// An op's `x`, viewed as rows.
struct Rows {
  template <typename Op>
  Rows(Op op, const Evaluation &evaluation)
      : x(evaluation[op.getX()]), scale(evaluation.find(op.getScale())),
        epsilon(evaluation.getReal(op.getEpsilonAttr(), op.getDynamicEpsilon(),
                                   1.0e-5)),
        shape(x.getShape()) {
    size_t axis = resolveAxis(op.getBeginNormAxisAttr().getInt(), shape);
    leading = shape.take_front(axis);
    trailing = shape.drop_front(axis);
    width = host::countElements(trailing);
  }

  Number operator()(int64_t i, int64_t j) const { return {x, i * width + j}; }
  Number getScale(int64_t j) const { return scale ? Number(*scale, j) : 1; }

  /// Checks an optional scale or bias.
  Error check(const BoundedTensor *parameter) const {
    if (parameter && parameter->getShape() != trailing &&
        !parameter->getShape().equals({width}))
      return makeError("a scale or bias of shape {0} does not fit rows of {1}",
                       formatShape(parameter->getShape()),
                       formatShape(trailing));
    return Error::success();
  }

  /// The mean of `getTerm(j)` over the columns.
  Number mean(llvm::function_ref<Number(int64_t)> getTerm) const {
    Sum sum;
    for (int64_t j = 0; j < width; ++j)
      sum += getTerm(j);
    return sum.get() / double(width);
  }

  const BoundedTensor &x, *scale;
  Real epsilon;
  ArrayRef<int64_t> shape, leading, trailing;
  int64_t width;
};

Error layerNorm(ops::LayerNormOp op, Evaluation &evaluation) {
  Rows x(op, evaluation);
  const BoundedTensor *bias = evaluation.find(op.getBias());
  if (Error error = llvm::joinErrors(x.check(x.scale), x.check(bias)))
    return error;
  if (Error error = evaluation.allocateEach({x.shape, x.leading, x.leading}))
    return error;
  for (int64_t i = 0; i < evaluation.getResult(1).size(); ++i) {
    Number mean = x.mean([&](int64_t j) { return x(i, j); });
    Number variance = x.mean([&](int64_t j) { return square(x(i, j) - mean); });
    Number factor = 1 / sqrt(variance + x.epsilon);
    for (int64_t j = 0; j < x.width; ++j)
      store(evaluation.getResult(0), i * x.width + j,
            fma((x(i, j) - mean) * factor, x.getScale(j),
                bias ? Number(*bias, j) : 0));
    store(evaluation.getResult(1), i, mean);
    store(evaluation.getResult(2), i, variance);
  }
  return Error::success();
}

Error layerNormGrad(ops::LayerNormGradOp op, Evaluation &evaluation) {
  Rows x(op, evaluation);
  const BoundedTensor &means = evaluation[op.getMean()];
  const BoundedTensor &variances = evaluation[op.getVariance()];
  const BoundedTensor &dys = evaluation[op.getDy()];
  if (Error error = checkShapes(&dys, x.shape))
    return error;
  if (Error error = checkShapes({&means, &variances}, x.leading))
    return error;
  if (Error error = x.check(x.scale))
    return error;
  ArrayRef<int64_t> columns = x.scale ? x.scale->getShape() : x.width;
  if (Error error = evaluation.allocateEach({x.shape, columns, columns}))
    return error;

  std::vector<Sum> dscale(x.width), dbias(x.width);
  std::vector<Number> normal(x.width, 0), g(x.width, 0);
  for (int64_t i = 0; i < means.size(); ++i) {
    Number mean(means, i), variance(variances, i);
    // By the op's definition, an infinite variance gives NaN.
    Number factor =
        variance.range.mustBe(INFINITY) && !x.epsilon.mayBeInfinite()
            ? NAN
            : 1 / sqrt(variance + x.epsilon);
    for (int64_t j = 0; j < x.width; ++j) {
      Number dy(dys, i * x.width + j);
      normal[j] = (x(i, j) - mean) * factor;
      g[j] = dy * x.getScale(j);
      dscale[j] += dy * normal[j];
      dbias[j] += dy;
    }
    Number offset = x.mean([&](int64_t j) { return g[j]; });
    Number slope = x.mean([&](int64_t j) { return g[j] * normal[j]; });
    for (int64_t j = 0; j < x.width; ++j)
      store(evaluation.getResult(0), i * x.width + j,
            (g[j] - offset - normal[j] * slope) * factor);
  }
  store(evaluation.getResult(1), dscale);
  store(evaluation.getResult(2), dbias);
  return Error::success();
}

Error rmsNorm(ops::RmsNormOp op, Evaluation &evaluation) {
  Rows x(op, evaluation);
  if (Error error = x.check(x.scale))
    return error;
  if (Error error = evaluation.allocate(x.shape))
    return error;
  BoundedTensor &y = evaluation.getResult();
  for (int64_t i = 0; i * x.width < y.size(); ++i) {
    Number meanSquare = x.mean([&](int64_t j) { return square(x(i, j)); });
    Number factor = 1 / sqrt(meanSquare + x.epsilon);
    for (int64_t j = 0; j < x.width; ++j)
      store(y, i * x.width + j, x(i, j) * factor * x.getScale(j));
  }
  return Error::success();
}

Error moments(ops::MomentsOp op, Evaluation &evaluation) {
  const BoundedTensor &x = evaluation[op.getX()];
  return Groups(op, evaluation).reduce(evaluation, [&](const Group &group) {
    auto getMean = [&](auto getTerm) {
      Sum sum;
      for (int64_t i : group.members)
        sum += getTerm(Number(x, i));
      return sum.get() / double(group.members.size());
    };
    Number mean = getMean([](const Number &element) { return element; });
    store(evaluation.getResult(0), group.index, mean);
    store(
        evaluation.getResult(1), group.index,
        getMean([&](const Number &element) { return square(element - mean); }));
  });
}

} // namespace

void addOpkNormRules(Rules &rules) {
  rules.add(moments);
  rules.add(layerNorm);
  rules.add(layerNormGrad);
  rules.add(rmsNorm);
}

} // namespace opk::reference
