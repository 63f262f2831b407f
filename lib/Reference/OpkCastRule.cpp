//===- OpkCastRule.cpp - The reference for opk.cast -----------------------===//

#include "Elementwise.h"

#include "opk/Dialect/Opk/IR/OpkOps.h"

namespace opk::reference {
namespace {

/// The conversion of one number. `Wide` holds every element of every type.
struct Conversion {
  ElementType from, to;
  bool saturates;

  Wide operator()(Wide x) const {
    if (to == ElementType::I1)
      return x != 0;
    return isFloat(to) ? toFloat(x) : toInteger(x);
  }

  double toFloat(Wide x) const {
    Wide largest = getLargest(to), ulp = getUlp(to, double(x));
    if (saturates)
      x = std::clamp(x, -largest, largest);
    return roundTo(to, double(std::rint(x / ulp) * ulp));
  }

  Wide toInteger(Wide x) const {
    Wide least = getMinInteger(to), most = getMaxInteger(to);
    if (isFloat(from) || saturates)
      return std::isnan(x) ? 0 : std::clamp(std::trunc(x), least, most);
    Wide period = most - least + 1;
    return x - period * std::floor((x - least) / period);
  }

  /// The results of all the numbers of a set. Each conversion keeps their
  /// order, except where it wraps or gives NaN.
  Real ofSet(const Real &x) const {
    auto convert = [&](double number) { return double((*this)(number)); };
    Real results = convert(x.value);
    if (x.mayBeNaN)
      results.include(convert(NAN));
    if (x.low > x.high)
      return results;
    double low = convert(x.low), high = convert(x.high);
    bool wraps =
        !isFloat(from) && !isFloat(to) && (low != x.low || high != x.high);
    if (wraps || std::isnan(low) || std::isnan(high) ||
        (!isFloat(from) && x.getMagnitude() >= 0x1p53))
      return Real::anything();
    results.include(low);
    results.include(high);
    if (x.contains(0))
      results.include(0);
    return results;
  }
};

Error castElements(mlir::opk::CastOp op, Evaluation &evaluation) {
  const BoundedTensor &x = evaluation[op.getX()];
  Conversion convert{x.getType(), *getElementType(op.getType()),
                     op.getSaturate()};
  return elementwise(evaluation, [&](int64_t i, ArrayRef<int64_t>) {
    BoundedTensor &y = evaluation.getResult();
    Wide result =
        convert(isFloat(convert.from) ? Wide(x.getTensor().getNumber(i))
                                      : Wide(x.getTensor().getInteger(i)));
    y.setBits(i, isFloat(convert.to) ? encodeFloat(convert.to, double(result))
                                     : int64_t(result));
    if (!x.isExact(i))
      y.widen(i, convert.ofSet(x[i]));
    else if (std::isnan(result))
      y.widen(i, NAN);
  });
}

} // namespace

void addOpkCastRule(Rules &rules) { rules.add(castElements); }

} // namespace opk::reference
