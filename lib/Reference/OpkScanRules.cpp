//===- OpkScanRules.cpp - The reference for running products --------------===//

#include "Groups.h"

#include "opk/Dialect/Opk/OpkOps.h"

namespace opk::reference {
namespace {

namespace ops = mlir::opk;

/// The magnitude of a number, with 0 for NaN.
double getSize(const Real &x) { return std::max(x.getMagnitude(), 0.0); }

bool isFinite(const Real &x) { return !x.mayBeNaN && getSize(x) < INFINITY; }

/// The partial results that a scan may form, in whatever order it works: the
/// product of any run of consecutive factors, and sums of terms times those.
class Partials {
public:
  explicit Partials(ElementType element) : type(getComputeType(element)) {}

  void addFactor(const Real &factor) {
    ++count;
    areFinite &= isFinite(factor);
    // A product that is zero or not finite cannot leave the range.
    double size = factor.getScale();
    bool endsRuns = size == 0;
    greatestOpen = endsRuns ? 1 : std::max(greatestOpen, 1.0) * size;
    leastOpen = endsRuns ? 1 : std::min(leastOpen, 1.0) * size;
    greatest = std::max(greatest, greatestOpen);
    least = std::min(least, leastOpen);
  }

  void addTerm(const Real &term) {
    areFinite &= isFinite(term);
    terms += getSize(term);
    if (getSize(term) != 0)
      leastTerm = std::min(leastTerm, getSize(term));
  }

  /// `result`, and what a partial that leaves the type's range may make of it.
  Real loosen(Real result) const {
    double denormal = getUlp(type, 0), weight = std::max(terms, 1.0);
    bool underflows = least * leastTerm < getLeastNormal(type);
    if (count == 0)
      return result;
    if (greatest * weight * (1 + getDrift()) > getLargest(type) ||
        (underflows && !areFinite))
      return Real::anything(result.value);
    if (!underflows)
      return result;
    // What was lost is multiplied by the runs on either side.
    double lost = count * denormal * greatest * weight * greatest;
    return result + Real(0, -lost, lost, /*mayBeNaN=*/false);
  }

  /// Sets an element within the bound of a product of this many factors.
  void store(BoundedTensor &result, int64_t index, const Real &formula,
             long double scale) const {
    result.setApproximate(
        index, formula,
        scale * std::max(1.0, getDrift() / result.getTolerance()));
  }

private:
  double getDrift() const { return count * getUlp(type, 1); }

  ElementType type;
  double count = 0, terms = 0, leastTerm = 1;
  /// Over all runs, and over those that end at the latest factor.
  double greatest = 1, least = 1, greatestOpen = 1, leastOpen = 1;
  bool areFinite = true;
};

/// Makes a result in the shape of `x`, and visits each line along the axis: the
/// indices of its elements, in the order of the forward scan.
template <typename Op>
Error mapLines(Op op, Evaluation &evaluation,
               llvm::function_ref<void(ArrayRef<int64_t>)> visit) {
  Groups lines(evaluation[op.getX()], op.getAxisAttr(), /*keepdim=*/false);
  return lines.map(evaluation, [&](const Group &group) {
    std::vector<int64_t> line = group.members;
    if (op.getReverse())
      std::reverse(line.begin(), line.end());
    visit(line);
  });
}

/// A running product of elements of any type. Integers wrap.
class Product {
public:
  explicit Product(const BoundedTensor &x) : x(x), partials(x.getType()) {}

  void multiply(int64_t index) {
    value = value * x[index];
    partials.addFactor(x[index]);
    wrapped *= x.getTensor().getBits(index);
    isExact &= x.isExact(index);
  }

  void store(BoundedTensor &y, int64_t index) const {
    if (isFloat(y.getType()))
      return partials.store(y, index, partials.loosen(value), value.getScale());
    y.setBits(index, wrapped);
    if (!isExact)
      widenInteger(y, index, value);
  }

private:
  const BoundedTensor &x;
  Partials partials;
  Real value = 1;
  uint64_t wrapped = 1;
  bool isExact = true;
};

Error cumProd(ops::CumProdOp op, Evaluation &evaluation) {
  bool isExclusive = op.getExclusive();
  return mapLines(op, evaluation, [&](ArrayRef<int64_t> line) {
    Product product(evaluation[op.getX()]);
    for (int64_t i : line) {
      if (!isExclusive)
        product.multiply(i);
      product.store(evaluation.getResult(), i);
      if (isExclusive)
        product.multiply(i);
    }
  });
}

/// The contract's `s`, which is built from the end of a line.
class Tail {
public:
  explicit Tail(ElementType type) : partials(type), none(type) {}

  void multiply(const Real &x) {
    sum = annihilate(x, sum);
    scale = x.getScale() == 0 ? 0 : scale * x.getScale();
    areFinite &= isFinite(x);
    if (x.isCertain() && x.value == 0)
      partials = none;
    else
      partials.addFactor(x);
  }

  void add(const Real &dy) {
    sum = sum + dy;
    scale += dy.getScale();
    areFinite &= isFinite(dy);
    partials.addTerm(dy);
  }

  void storeTimes(const Real &out, BoundedTensor &dx, int64_t index) const {
    Real product = annihilate(out, partials.loosen(sum));
    // A zero need not annihilate what was not finite to begin with.
    product.mayBeNaN |= !areFinite || !isFinite(out);
    partials.store(dx, index, product, out.getScale() * scale);
  }

private:
  static Real annihilate(const Real &x, const Real &y) {
    return lift([](double u, double v) { return u == 0 || v == 0 ? 0 : u * v; },
                x, y);
  }

  Partials partials, none;
  Real sum = 0;
  long double scale = 0;
  bool areFinite = true;
};

Error cumProdGrad(ops::CumProdGradOp op, Evaluation &evaluation) {
  const BoundedTensor &x = evaluation[op.getX()];
  const BoundedTensor &out = evaluation[op.getOut()];
  const BoundedTensor &dy = evaluation[op.getDy()];
  if (out.getShape() != x.getShape() || dy.getShape() != x.getShape())
    return makeError("out and dy must have the shape {0}",
                     formatShape(x.getShape()));
  bool isExclusive = op.getExclusive();
  return mapLines(op, evaluation, [&](ArrayRef<int64_t> line) {
    BoundedTensor &dx = evaluation.getResult();
    Tail s(x.getType());
    for (size_t i = line.size(); i-- > 0;) {
      if (isExclusive) {
        s.storeTimes(out[line[i]], dx, line[i]);
        s.multiply(x[line[i]]);
        s.add(dy[line[i]]);
      } else {
        s.add(dy[line[i]]);
        s.storeTimes(i == 0 ? 1 : out[line[i - 1]], dx, line[i]);
        s.multiply(x[line[i]]);
      }
    }
  });
}

} // namespace

void addOpkScanRules(Rules &rules) {
  rules.add(cumProd);
  rules.add(cumProdGrad);
}

} // namespace opk::reference
