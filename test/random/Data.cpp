//===- Data.cpp - The elements of arguments and constants -----------------===//

#include "Data.h"

#include "Harness.h"

namespace opk::tester {

using host::Tensor;

constexpr int64_t seedCount = 1000;

/// Replaces each element by `formula` of it and its index.
static void transform(Tensor &tensor,
                      llvm::function_ref<double(double, int64_t)> formula) {
  for (int64_t i = 0; i < tensor.size(); ++i) {
    double value = formula(tensor.getNumber(i), i);
    if (isFloat(tensor.getType()))
      tensor.setFloat(i, value);
    else
      tensor.setBits(i, static_cast<int64_t>(value));
  }
}

/// Few enough that most rows have none, and most often at the two ends.
static void addSpecialValues(Choices &choices, Tensor &tensor) {
  Tensor specials = test::getSpecialValues(tensor.getType());
  for (int64_t count = tensor.size() ? 1 + choices.below(3) : 0; count--;) {
    int64_t last = tensor.size() - 1;
    auto index = choices.pick<int64_t>({0, last, choices.below(last + 1)});
    tensor.setBits(index, specials.getBits(choices.below(specials.size())));
  }
}

/// Any mix of them, or one throughout.
static void fillWithSpecialValues(Choices &choices, Tensor &tensor) {
  Tensor specials = test::getSpecialValues(tensor.getType());
  std::mt19937 engine(choices.below(seedCount));
  bool isMixed = !choices.oneIn(4);
  uint64_t bits = 0;
  for (int64_t i = 0; i < tensor.size(); ++i) {
    if (i == 0 || isMixed)
      bits = specials.getBits(int64_t(engine()) % specials.size());
    tensor.setBits(i, bits);
  }
}

/// Moves floats to where they, their squares or their fourth powers are near an
/// end of the type's range.
static void rescale(Choices &choices, Tensor &tensor) {
  if (!isFloat(tensor.getType()))
    return;
  double factor =
      pow(host::getLargest(tensor.getType()),
          choices.pick<double>({0.25, -0.25, 0.48, -0.5, 0.97, -1, -1.03}));
  transform(tensor, [&](double x, int64_t) { return x * factor; });
}

static void vary(Choices &choices, Tensor &tensor) {
  enum : uint8_t { Plain, Negative, Positive, Ties, Sparse, Special, Scaled };
  switch (choices.weighted({16, 4, 4, 4, 2, 1, 1})) {
  case Negative:
    return transform(tensor, [](double x, int64_t) { return -1 - fabs(x); });
  case Positive:
    return transform(tensor, [](double x, int64_t) { return 1 + fabs(x); });
  case Ties:
    return transform(tensor, [](double x, int64_t) { return rint(2 * x); });
  case Sparse:
    return transform(tensor,
                     [](double x, int64_t i) { return i % 37 == 5 ? x : 0; });
  case Special:
    return fillWithSpecialValues(choices, tensor);
  case Scaled:
    return rescale(choices, tensor);
  default:
    return;
  }
}

Tensor drawData(Choices &choices, const host::TensorSpec &spec, Fill fill) {
  Tensor tensor = Tensor::random(spec, choices.below(seedCount));
  if (spec.type == test::I1) {
    // All but a few are the same, so that `any` and `all` depend on those few.
    if (size_t kind = choices.weighted({4, 1, 1}))
      transform(tensor, [&](double x, int64_t i) {
        return i % 61 == 7 ? x : double(kind - 1);
      });
    return tensor;
  }
  if (fill == Fill::Any) {
    vary(choices, tensor);
  } else if (fill == Fill::Positive) {
    transform(tensor, [](double x, int64_t) { return 1 + fabs(x); });
  } else if (fill == Fill::Factors) {
    double spread = 1 / sqrt(double(tensor.size()) + 8);
    transform(tensor, [&](double x, int64_t i) {
      return isFloat(spec.type) ? (i % 5 == 3 ? -1 : 1) * exp(spread * x)
                                : 2 * x + 1;
    });
  } else {
    int64_t rows = spec.shape.end()[-2], columns = spec.shape.back();
    int64_t offset = choices.below(columns + 1);
    transform(tensor, [&](double x, int64_t i) {
      bool isLarge = (i / columns % rows + offset) % columns == i % columns;
      return x / double(columns) + (isLarge ? 4 : 0);
    });
  }
  if (choices.oneIn(10))
    addSpecialValues(choices, tensor);
  return tensor;
}

Tensor drawIndices(Choices &choices, const host::TensorSpec &spec, int64_t low,
                   int64_t high) {
  Tensor tensor(spec);
  std::mt19937_64 engine(choices.below(seedCount));
  for (int64_t i = 0; i < tensor.size() && low <= high; ++i)
    tensor.setBits(i, low + engine() % (high - low + 1));
  if (choices.oneIn(8))
    addSpecialValues(choices, tensor);
  return tensor;
}

} // namespace opk::tester
