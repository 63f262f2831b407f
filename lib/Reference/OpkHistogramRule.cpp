//===- OpkHistogramRule.cpp - The reference for opk.histogram -------------===//

#include "Indexing.h"

#include "opk/Dialect/Opk/IR/OpkOps.h"

#include <limits>

namespace opk::reference {
namespace {

namespace ops = mlir::opk;

// `T` is the type of the arithmetic: int64_t, float or double.

template <typename T>
T convert(double number) {
  if constexpr (std::is_integral_v<T>)
    return T(std::clamp(number, -0x1p63, std::nextafter(0x1p63, 0)));
  else
    return T(number);
}

template <typename T>
T convert(const host::Tensor &tensor, int64_t index) {
  return isFloat(tensor.getType()) ? convert<T>(tensor.getNumber(index))
                                   : T(tensor.getInteger(index));
}

/// An element and its bounds, in the type `T`.
template <typename T>
Interval<T> getElement(const BoundedTensor &x, int64_t index) {
  T value = convert<T>(x.getTensor(), index);
  Real set = x[index];
  if (set.isCertain())
    return {value, value, value, set.mayBeNaN};
  return {value, convert<T>(set.low), convert<T>(set.high), set.mayBeNaN};
}

int64_t applyFormula(int64_t v, int64_t min, int64_t max, int64_t bins) {
  using Wide = __int128;
  return int64_t((Wide(v) - min) * bins / (Wide(max) - min));
}

template <typename T>
int64_t applyFormula(T v, T min, T max, int64_t bins) {
  T scale = std::isfinite((max - min) * T(bins)) ? 1 : T(0x1p-33);
  return int64_t((v * scale - min * scale) * T(bins) /
                 (max * scale - min * scale));
}

/// -1 for NaN and below the range, and `bins` above it.
template <typename T>
int64_t findBin(T v, T min, T max, int64_t bins) {
  if (!(v >= min && v <= max))
    return v > max ? bins : -1;
  return min == max ? bins / 2
                    : std::min(applyFormula(v, min, max, bins), bins - 1);
}

template <typename T>
struct Range {
  Interval<T> min, max;
  bool isOfData = false;

  /// Whether the bins may lie anywhere, for elements within their bounds.
  bool isOpen() const {
    return std::isinf(min.low) || std::isinf(max.high) ||
           (min.low < max.high && min.high >= max.low);
  }
};

template <typename T>
Range<T> findRange(const BoundedTensor &x) {
  Range<T> range = {std::numeric_limits<T>::max(),
                    std::numeric_limits<T>::lowest(), /*isOfData=*/true};
  // The second operand of these may be NaN, and is then passed over.
  for (int64_t i = 0; i < x.size(); ++i) {
    Interval<T> v = getElement<T>(x, i);
    range.min.value = std::min(range.min.value, v.value);
    range.max.value = std::max(range.max.value, v.value);
    range.min.low = std::min(range.min.low, v.low);
    range.max.high = std::max(range.max.high, v.high);
    if (v.mayBeNaN)
      continue;
    range.min.high = std::min(range.min.high, v.high);
    range.max.low = std::max(range.max.low, v.low);
  }
  return range;
}

/// Counts elements, some of which may fall in any of several bins.
class Histogram {
public:
  explicit Histogram(int64_t bins)
      : bins(bins), counts(bins), certain(bins), changes(bins + 1) {}

  /// Adds an element in bin `own`, which a device may put in any from `first`
  /// to `last`, or if it `mayBeSkipped` in none. Bins are as from `findBin`.
  void add(int64_t own, int64_t first, int64_t last, bool mayBeSkipped) {
    if (own >= 0 && own < bins)
      ++counts[own];
    if (last < 0 || first >= bins)
      return;
    certain[std::max<int64_t>(first, 0)] += first == last && !mayBeSkipped;
    ++changes[std::max<int64_t>(first, 0)];
    --changes[std::min(last + 1, bins)];
  }

  void store(BoundedTensor &result) const {
    int64_t possible = 0;
    for (int64_t i = 0; i < bins; ++i) {
      possible += changes[i];
      Real count = double(counts[i]);
      count.include({0, double(certain[i]), double(possible)});
      result.setInteger(i, count);
    }
  }

private:
  int64_t bins;
  std::vector<int64_t> counts, certain;
  /// How many more elements may be in each bin than in the one before.
  std::vector<int64_t> changes;
};

/// Raises the errors of an infinite range. False if one is certain.
bool checkFinite(const BoundedTensor &x, Evaluation &evaluation) {
  for (int64_t i = 0; i < x.size() && isFloat(x.getType()); ++i) {
    if (x[i].getMagnitude() < INFINITY)
      continue;
    evaluation.raise(i, x[i].isCertain());
    if (x[i].isCertain())
      return false;
  }
  return true;
}

template <typename T>
Error count(const BoundedTensor &x, T min, T max, Evaluation &evaluation) {
  if (!std::isfinite(min) || !std::isfinite(max))
    return makeError("a bound is not finite");
  if (min > max)
    return makeError("min is above max");
  Range<T> range = min == max ? findRange<T>(x) : Range<T>{min, max};
  if (range.isOfData && !checkFinite(x, evaluation))
    return Error::success();

  int64_t bins = evaluation.getResult().size();
  bool isOpen = range.isOpen();
  bool isFinite = !std::isinf(range.min.value) && !std::isinf(range.max.value);
  Histogram counts(bins);
  for (int64_t i = 0; i < x.size(); ++i) {
    Interval<T> v = getElement<T>(x, i);
    int64_t own = isFinite
                      ? findBin(v.value, range.min.value, range.max.value, bins)
                      : -1;
    if (isOpen) {
      counts.add(own, -1, bins, /*mayBeSkipped=*/true);
      continue;
    }
    counts.add(own, findBin(v.low, range.min.high, range.max.high, bins),
               findBin(v.high, range.min.low, range.max.low, bins), v.mayBeNaN);
  }
  counts.store(evaluation.getResult());
  return Error::success();
}

bool isWhole(const host::Tensor &scalar) {
  return !isFloat(scalar.getType()) ||
         double(convert<int64_t>(scalar, 0)) == scalar.getNumber(0);
}

Error histogram(ops::HistogramOp op, Evaluation &evaluation) {
  const BoundedTensor &x = evaluation[op.getX()];
  int64_t bins =
      evaluation.getInteger(op.getBinsAttr(), op.getDynamicBins(), 100);
  if (bins < 1 || bins > std::numeric_limits<int32_t>::max())
    return makeError("{0} bins are out of range", bins);
  if (Error error = evaluation.allocate(bins))
    return error;

  host::Tensor min = evaluation.getScalar(op.getMinAttr(), op.getDynamicMin());
  host::Tensor max = evaluation.getScalar(op.getMaxAttr(), op.getDynamicMax());
  if (!(min.getNumber(0) <= max.getNumber(0)))
    return makeError("min is above max, or one of them is NaN");
  auto countIn = [&]<typename T>(T) {
    return count(x, convert<T>(min, 0), convert<T>(max, 0), evaluation);
  };
  if (!isFloat(x.getType()) && isWhole(min) && isWhole(max))
    return countIn(int64_t());
  return x.getType() == ElementType::F64 ? countIn(double()) : countIn(float());
}

} // namespace

void addOpkHistogramRule(Rules &rules) { rules.add(histogram); }

} // namespace opk::reference
