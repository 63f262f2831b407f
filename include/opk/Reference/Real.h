//===- Real.h - A number, and the numbers that may stand for it -----------===//

#ifndef OPK_REFERENCE_REAL_H
#define OPK_REFERENCE_REAL_H

#include <algorithm>
#include <cmath>

namespace opk::reference {

/// What the reference computed, and the set that a device may have computed
/// instead: a closed interval, and perhaps NaN. The set always holds `value`.
struct Real {
  double value;
  /// `low > high` where only NaN is possible.
  double low, high;
  bool mayBeNaN;

  /// A number that is known for certain.
  Real(double value = 0)
      : value(value), low(std::isnan(value) ? INFINITY : value),
        high(std::isnan(value) ? -INFINITY : value),
        mayBeNaN(std::isnan(value)) {}

  Real(double value, double low, double high, bool mayBeNaN)
      : value(value), low(low), high(high), mayBeNaN(mayBeNaN) {}

  /// A result that the contract leaves open.
  static Real anything(double value) {
    return {value, -INFINITY, INFINITY, true};
  }

  bool isCertain() const { return mayBeNaN ? low > high : low == high; }

  bool contains(double number) const {
    return std::isnan(number) ? mayBeNaN : low <= number && number <= high;
  }

  bool mayBeInfinite() const { return getMagnitude() == INFINITY; }

  /// Whether the set comes within `distance` of zero.
  bool mayBeWithin(double distance) const {
    return low <= distance && high >= -distance;
  }

  /// Widens the set, and leaves `value`.
  void include(const Real &other) {
    low = std::min(low, other.low);
    high = std::max(high, other.high);
    mayBeNaN |= other.mayBeNaN;
  }

  /// The largest absolute value in the set.
  double getMagnitude() const { return std::max(-low, high); }

  /// The largest absolute value of a finite end, or else 0. It is what this
  /// number counts for in the contract's S: a tolerance moves only the finite
  /// ends of a result, and those come from the finite ends of its operands.
  double getScale() const {
    auto measure = [](double end) {
      return std::isfinite(end) ? std::abs(end) : 0;
    };
    return std::max(measure(low), measure(high));
  }
};

} // namespace opk::reference

#endif // OPK_REFERENCE_REAL_H
