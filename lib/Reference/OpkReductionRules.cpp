//===- OpkReductionRules.cpp - The reference for reductions and scans -----===//

#include "Accumulators.h"
#include "Indexing.h"

#include "opk/Dialect/Opk/IR/OpkOps.h"

namespace opk::reference {
namespace {

namespace ops = mlir::opk;

bool isExact(const BoundedTensor &x, const Group &group) {
  return llvm::all_of(group.members, [&](int64_t i) { return x.isExact(i); });
}

//===----------------------------------------------------------------------===//
// Sums and products
//===----------------------------------------------------------------------===//

Sum addUp(const BoundedTensor &x, const Group &group) {
  Sum sum;
  for (int64_t i : group.members)
    sum.addElement(x, i);
  return sum;
}

Error reduceSum(ops::ReduceSumOp op, Evaluation &evaluation) {
  return Groups(op, evaluation).reduce(evaluation, [&](const Group &group) {
    addUp(evaluation[op.getX()], group)
        .store(evaluation.getResult(), group.index);
  });
}

Error reduceMean(ops::ReduceMeanOp op, Evaluation &evaluation) {
  return Groups(op, evaluation).reduce(evaluation, [&](const Group &group) {
    Number sum = addUp(evaluation[op.getX()], group).get();
    store(evaluation.getResult(), group.index,
          sum / double(group.values.size()));
  });
}

Error reduceProd(ops::ReduceProdOp op, Evaluation &evaluation) {
  return Groups(op, evaluation).reduce(evaluation, [&](const Group &group) {
    Product product;
    for (int64_t i : group.members)
      product.multiply(evaluation[op.getX()], i);
    product.store(evaluation.getResult(), group.index);
  });
}

/// Makes a result in the shape of `x`, and visits each line along the axis: the
/// indices of its elements, in the order of the forward scan.
template <typename Op>
Error forEachLine(Op op, Evaluation &evaluation,
                  llvm::function_ref<void(ArrayRef<int64_t>)> visit) {
  Groups lines(evaluation[op.getX()], op.getAxisAttr());
  return lines.transform(evaluation, [&](const Group &group) {
    std::vector<int64_t> line = group.members;
    if (op.getReverse())
      std::reverse(line.begin(), line.end());
    visit(line);
  });
}

/// Stores the running total of each line. `take` brings an element into it.
template <typename Total, typename Op>
Error accumulate(Op op, Evaluation &evaluation, auto take) {
  const BoundedTensor &x = evaluation[op.getX()];
  bool isExclusive = op.getExclusive();
  return forEachLine(op, evaluation, [&](ArrayRef<int64_t> line) {
    Total total;
    for (int64_t i : line) {
      if (!isExclusive)
        take(total, x, i);
      total.store(evaluation.getResult(), i);
      if (isExclusive)
        take(total, x, i);
    }
  });
}

Error cumSum(ops::CumSumOp op, Evaluation &evaluation) {
  return accumulate<Sum>(op, evaluation,
                         [](Sum &sum, const BoundedTensor &x, int64_t i) {
                           sum.addElement(x, i);
                         });
}

Error cumProd(ops::CumProdOp op, Evaluation &evaluation) {
  return accumulate<Product>(op, evaluation, std::mem_fn(&Product::multiply));
}

Error cumProdGrad(ops::CumProdGradOp op, Evaluation &evaluation) {
  const BoundedTensor &x = evaluation[op.getX()];
  const BoundedTensor &out = evaluation[op.getOut()];
  const BoundedTensor &dy = evaluation[op.getDy()];
  if (Error error = checkShapes({&out, &dy}, x.getShape()))
    return error;
  bool isExclusive = op.getExclusive();
  return forEachLine(op, evaluation, [&](ArrayRef<int64_t> line) {
    BoundedTensor &dx = evaluation.getResult();
    Recurrence s(x.getType());
    for (size_t i = line.size(); i-- > 0;) {
      if (isExclusive) {
        store(dx, line[i], s.getTimes(out[line[i]]));
        s.multiply(x[line[i]]);
        s.add(dy[line[i]]);
      } else {
        s.add(dy[line[i]]);
        store(dx, line[i], s.getTimes(i == 0 ? 1 : out[line[i - 1]]));
        s.multiply(x[line[i]]);
      }
    }
  });
}

//===----------------------------------------------------------------------===//
// Extremes
//===----------------------------------------------------------------------===//

/// Which end an op looks for, as a sign.
constexpr int least = -1, greatest = 1;

template <int end>
constexpr auto pick = end == greatest ? maximum : minimum;

template <int end>
Real getExtreme(ArrayRef<Real> values) {
  Real extreme = -end * double(INFINITY);
  for (const Real &value : values)
    extreme = lift(pick<end>, extreme, value);
  return extreme;
}

/// The position in a group of its first NaN, or else of its first extreme.
template <int end>
size_t findExtreme(const BoundedTensor &x, const Group &group) {
  auto beats = [](auto u, auto v) { return end == greatest ? u > v : u < v; };
  size_t best = 0;
  for (auto [i, member, real] : llvm::enumerate(group.members, group.values)) {
    if (std::isnan(real.value))
      return i;
    if (isFloat(x.getType())
            ? beats(real.value, group.values[best].value)
            : beats(x.getTensor().getInteger(member),
                    x.getTensor().getInteger(group.members[best])))
      best = i;
  }
  return best;
}

/// The bits of the reduction's identity: the integer that every other beats.
template <int end>
uint64_t getIdentity(ElementType type) {
  if (type == ElementType::I1)
    return end == least;
  return end == least ? llvm::maxIntN(getBitWidth(type))
                      : llvm::minIntN(getBitWidth(type));
}

template <typename Op, int end>
Error reduceExtreme(Op op, Evaluation &evaluation) {
  const BoundedTensor &x = evaluation[op.getX()];
  return Groups(op, evaluation).reduce(evaluation, [&](const Group &group) {
    BoundedTensor &y = evaluation.getResult();
    Real extreme = getExtreme<end>(group.values);
    if (isFloat(x.getType()))
      y.setBits(group.index, encodeFloat(y.getType(), extreme.value));
    else if (group.members.empty())
      y.setBits(group.index, getIdentity<end>(x.getType()));
    else
      y.copy(group.index, x, group.members[findExtreme<end>(x, group)]);
    if (extreme.mayBeNaN || !isExact(x, group))
      y.widen(group.index, extreme);
  });
}

Real isNonZero(const Real &x) {
  return lift([](double v) { return v != 0; }, x);
}

/// Any is the greatest of the elements' predicates, and all is the least.
template <typename Op, int end>
Error reducePredicate(Op op, Evaluation &evaluation) {
  return Groups(op, evaluation).reduce(evaluation, [&](const Group &group) {
    Real holds = end == least;
    for (const Real &x : group.values)
      holds = lift(pick<end>, holds, isNonZero(x));
    evaluation.getResult().setInteger(group.index, holds);
  });
}

template <typename Op, int end>
Error argExtreme(Op op, Evaluation &evaluation) {
  const BoundedTensor &x = evaluation[op.getX()];
  Groups groups(x, op.getAxisAttr(), op.getKeepdim());
  if (groups.getGroupSize() == 0)
    return makeError("the axis is empty");
  return groups.reduce(evaluation, [&](const Group &group) {
    BoundedTensor &indices = evaluation.getResult();
    indices.setBits(group.index, findExtreme<end>(x, group));
    if (isExact(x, group))
      return;
    Real extreme = getExtreme<end>(group.values);
    for (auto [i, value] : llvm::enumerate(group.values))
      if (value.mayBeNaN || value.overlaps(extreme))
        indices.widen(group.index, double(i));
  });
}

//===----------------------------------------------------------------------===//
// Exponentials
//
// The contract lets no step of logsumexp, softmax or p_norm overflow. So they
// are computed over plain intervals, and only their results are `Number`s.
//===----------------------------------------------------------------------===//

/// The sum of `exp(x - shift)`, with a shift that keeps it in range.
struct Exponentials {
  double shift;
  Real sum;

  explicit Exponentials(ArrayRef<Real> values) {
    double largest = -INFINITY, low = -INFINITY, high = -INFINITY;
    for (const Real &x : values) {
      largest = std::max(largest, x.value);
      low = std::max(low, x.low);
      high = std::max(high, x.high);
    }
    // Where the largest element is infinite, a device's may still be finite.
    if (std::isinf(largest))
      largest = largest > 0 ? low : high;
    shift = std::isfinite(largest) ? largest : 0;
    Sum terms;
    for (const Real &x : values)
      terms += lift([](double v) { return std::exp(v); }, x - shift);
    sum = terms.get().range;
  }

  Real getLogarithm() const {
    return shift + lift([](double v) { return std::log(v); }, sum);
  }
};

Error logSumExp(ops::LogSumExpOp op, Evaluation &evaluation) {
  return Groups(op, evaluation).reduce(evaluation, [&](const Group &group) {
    Number y = Exponentials(group.values).getLogarithm();
    store(evaluation.getResult(), group.index, y.withScale(1 + y.scale));
  });
}

/// Visits each group of a gradient's `x`, with the group's `out` and `dy`.
template <typename Op, typename Visitor>
Error forEachGradient(Op op, Evaluation &evaluation, Visitor visit) {
  const BoundedTensor &out = evaluation[op.getOut()];
  const BoundedTensor &dy = evaluation[op.getDy()];
  Groups groups(op, evaluation);
  if (Error error = checkShapes({&out, &dy}, groups.getShape()))
    return error;
  return groups.transform(evaluation, [&](const Group &group) {
    visit(group, out[group.index], dy[group.index]);
  });
}

Error logSumExpGrad(ops::LogSumExpGradOp op, Evaluation &evaluation) {
  const BoundedTensor &x = evaluation[op.getX()];
  // One step: a difference that overflows still gives the right exponential.
  auto power = [](Wide v, Wide out) { return std::exp(double(v - out)); };
  auto visit = [&](const Group &group, Real out, Real dy) {
    for (int64_t i : group.members)
      store(evaluation.getResult(), i,
            dy * step(power, Number(x, i), Number(out)));
  };
  return forEachGradient(op, evaluation, visit);
}

Error softmax(ops::SoftmaxOp op, Evaluation &evaluation) {
  bool isLog = op.getLog();
  // A sum under 1 is that of a row of -inf, or of one whose largest element may
  // be far below the shift.
  auto formula = [isLog](double shifted, double sum) -> double {
    double logarithm =
        sum == 0 && shifted == -INFINITY ? shifted : shifted - std::log(sum);
    return isLog     ? logarithm
           : sum < 1 ? std::exp(logarithm)
                     : std::exp(shifted) / sum;
  };
  Groups groups(evaluation[op.getX()], op.getAxisAttr());
  return groups.transform(evaluation, [&](const Group &group) {
    Exponentials row(group.values);
    double logScale = 1 + row.getLogarithm().getScale();
    for (auto [i, x] : llvm::zip_equal(group.members, group.values)) {
      // One +inf makes the whole row NaN.
      Real y =
          row.sum.low == INFINITY ? NAN : lift(formula, x - row.shift, row.sum);
      y.mayBeNaN |= row.sum.high == INFINITY;
      double scale = isLog ? x.getScale() + logScale : y.getScale();
      store(evaluation.getResult(), i, Number(y).withScale(scale));
    }
  });
}

//===----------------------------------------------------------------------===//
// p-norms
//===----------------------------------------------------------------------===//

template <typename Op>
Expected<double> getP(Op op, const Evaluation &evaluation) {
  double p = evaluation.getReal(op.getPAttr(), op.getDynamicP(), 2).value;
  if (std::isnan(p))
    return makeError("p is NaN");
  return p;
}

Real power(const Real &x, double exponent) {
  return lift([=](double v) { return std::pow(std::abs(v), exponent); }, x);
}

Real getNorm(ArrayRef<Real> values, double p) {
  Sum sum;
  if (p == 0) {
    for (const Real &x : values)
      sum += isNonZero(x);
    return sum.get().range;
  }
  if (values.empty())
    return p > 0 ? 0 : INFINITY;
  llvm::SmallVector<Real, 0> sizes(llvm::map_range(values, abs));
  Real extreme = p > 0 ? getExtreme<greatest>(sizes) : getExtreme<least>(sizes);
  if (std::isinf(p))
    return extreme;
  // In units of the dominant element, no power leaves the range of f64.
  bool scales =
      std::abs(p) >= 0.5 && std::isfinite(extreme.value) && extreme.value != 0;
  double unit = scales ? extreme.value : 1;
  for (const Real &size : sizes)
    sum += power(size / unit, p);
  return unit * power(sum.get().range, 1 / p);
}

Error pNorm(ops::PNormOp op, Evaluation &evaluation) {
  Expected<double> p = getP(op, evaluation);
  if (!p)
    return p.takeError();
  return Groups(op, evaluation).reduce(evaluation, [&](const Group &group) {
    Real y = getNorm(group.values, *p);
    if (std::isinf(*p))
      evaluation.getResult().setFloat(group.index, y);
    else
      store(evaluation.getResult(), group.index, y);
  });
}

/// 1 where the magnitude of `x` is `out`, and 0 elsewhere.
Real isTie(const Real &x, const Real &out) {
  Real size = abs(x), tie = size.value == out.value;
  if (!size.isCertain() || !out.isCertain())
    tie.include({0, 0, double(size.overlaps(out))});
  return tie;
}

Real getSign(const Real &x) {
  return lift([](double v) { return std::isnan(v) ? v : (v > 0) - (v < 0); },
              x);
}

/// `sign(x) * (|x| / out)^(p - 1)`, for a finite p.
Number getPower(const Real &x, const Real &out, double p, ComputeType type) {
  if (p == 1)
    return getSign(x);
  auto divide = [](Wide v, Wide norm) { return v / std::abs(norm); };
  auto formula = [p](Wide ratio, Wide norm) {
    return std::copysign(1, ratio) *
           std::pow(std::copysign(ratio, norm), p - 1);
  };
  // The judge asks for more than the contract here. It lets the ratio leave the
  // range only above p = 1 (in f64, above 0), and the power underflow only in
  // f64.
  Number ratio = step(divide, Number(x, type), Number(out));
  ratio.isStep = ratio.mayUnderflow = p > (type.isF64 ? 0 : 1);
  Number power = step(formula, ratio, Number(out));
  power.mayUnderflow = type.isF64;
  return power;
}

/// `dy * factor`, but 0 where `x` or `out` is, even if `dy` is not finite.
Number getGradient(const Real &x, const Real &out, const Real &dy,
                   const Number &factor) {
  Real counts = isNonZero(x) * isNonZero(out);
  auto formula = [](Wide c, Wide d, Wide f) { return c == 0 ? 0 : d * f; };
  return counts.mustBe(0) ? 0
                          : step(formula, Number(counts), Number(dy), factor);
}

Error pNormGrad(ops::PNormGradOp op, Evaluation &evaluation) {
  Expected<double> p = getP(op, evaluation);
  if (!p)
    return p.takeError();
  ComputeType type = evaluation[op.getX()].getType();
  auto byPowers = [&](const Group &group, Real out, Real dy) {
    for (auto [i, x] : llvm::zip_equal(group.members, group.values)) {
      Number power = getPower(x, out, *p, type);
      // Against an infinite dy, a denormal power may count as 0.
      if (dy.mayBeInfinite() && power.range.mayBeWithin(type.getLeastNormal()))
        power.include(0);
      store(evaluation.getResult(), i,
            *p == 0 ? 0 : getGradient(x, out, dy, power));
    }
  };
  // For an infinite p, the elements that tie with `out` share `dy` evenly.
  auto getShare = [](double tie, double ties, double out) {
    return std::isnan(out) ? out : tie / std::max(ties, 1.0);
  };
  auto byShares = [&](const Group &group, Real out, Real dy) {
    Sum sum;
    for (const Real &x : group.values)
      sum += isTie(x, out);
    Real ties = sum.get().range;
    for (auto [i, x] : llvm::zip_equal(group.members, group.values)) {
      Real share = lift(getShare, isTie(x, out), ties, out);
      Number dx = getGradient(x, out, dy, getSign(x) * share);
      // If dy is not finite, an element with no share may get 0 or NaN.
      if (share.contains(0) && !dy.mustBeFinite())
        dx.include(0);
      store(evaluation.getResult(), i, dx);
    }
  };
  return std::isinf(*p) ? forEachGradient(op, evaluation, byShares)
                        : forEachGradient(op, evaluation, byPowers);
}

} // namespace

void addOpkReductionRules(Rules &rules) {
  rules.add(reduceSum);
  rules.add(reduceMean);
  rules.add(reduceProd);
  rules.add(cumSum);
  rules.add(cumProd);
  rules.add(cumProdGrad);
  rules.add(reduceExtreme<ops::ReduceMinOp, least>);
  rules.add(reduceExtreme<ops::ReduceMaxOp, greatest>);
  rules.add(reducePredicate<ops::ReduceAllOp, least>);
  rules.add(reducePredicate<ops::ReduceAnyOp, greatest>);
  rules.add(argExtreme<ops::ArgMinOp, least>);
  rules.add(argExtreme<ops::ArgMaxOp, greatest>);
  rules.add(logSumExp);
  rules.add(logSumExpGrad);
  rules.add(softmax);
  rules.add(pNorm);
  rules.add(pNormGrad);
}

} // namespace opk::reference
