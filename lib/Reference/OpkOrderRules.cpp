//===- OpkOrderRules.cpp - The reference for selection and sorting --------===//

#include "Indexing.h"

#include "opk/Dialect/Opk/IR/OpkOps.h"

#include <numeric>

namespace opk::reference {
namespace {

namespace ops = mlir::opk;

/// Every NaN ranks last.
bool ranksBelow(double x, double y) { return !std::isnan(x) && !(x >= y); }

/// Whether a group's element `i` ranks below its element `j`.
bool isBelow(const BoundedTensor &x, const Group &group, size_t i, size_t j) {
  if (isFloat(x.getType()))
    return ranksBelow(group.values[i].value, group.values[j].value);
  return x.getTensor().getInteger(group.members[i]) <
         x.getTensor().getInteger(group.members[j]);
}

/// Whether a device has the same numbers in a group as the reference.
bool isKnown(const BoundedTensor &x, const Group &group) {
  return llvm::all_of(group.members, [&](int64_t i) {
    return isFloat(x.getType()) ? x[i].isCertain() : x.isExact(i);
  });
}

/// The lowest position in a group that holds its k-th value.
size_t findKth(const BoundedTensor &x, const Group &group, int64_t k) {
  auto isLess = [&](size_t i, size_t j) { return isBelow(x, group, i, j); };
  std::vector<size_t> order(group.members.size());
  std::iota(order.begin(), order.end(), 0);
  std::nth_element(order.begin(), order.begin() + k - 1, order.end(), isLess);
  size_t first = 0;
  while (isLess(first, order[k - 1]) || isLess(order[k - 1], first))
    ++first;
  return first;
}

/// The members of a set that rank first and last.
double getFirst(const Real &x) { return x.low <= x.high ? x.low : NAN; }
double getLast(const Real &x) { return x.mayBeNaN ? NAN : x.high; }

double getKth(const Group &group, double (*getEnd)(const Real &), int64_t k) {
  auto ends = llvm::map_to_vector<0>(group.values, getEnd);
  std::nth_element(ends.begin(), ends.begin() + k - 1, ends.end(), ranksBelow);
  return ends[k - 1];
}

/// Admits each element that may be the k-th, for elements within their bounds.
void admitCandidates(const Group &group, int64_t k, Evaluation &evaluation) {
  double first = getKth(group, getFirst, k), last = getKth(group, getLast, k);
  for (auto [i, v] : llvm::enumerate(group.values)) {
    if (ranksBelow(getLast(v), first) || ranksBelow(last, getFirst(v)))
      continue;
    // `std::fmin` passes over a NaN.
    Real overlap(v.value, std::max(v.low, first), std::fmin(v.high, last),
                 v.mayBeNaN && std::isnan(last));
    evaluation.getResult(0).widen(group.index, overlap);
    evaluation.getResult(1).widen(group.index, double(i));
  }
}

Error kthValue(ops::KthValueOp op, Evaluation &evaluation) {
  const BoundedTensor &x = evaluation[op.getX()];
  int64_t k = evaluation.getInteger(op.getKAttr(), op.getDynamicK());
  Groups groups(x, op.getAxisAttr(), op.getKeepdim());
  int64_t extent = groups.getGroupSize();
  if (k < 1 || k > extent)
    return makeError("k is {0}, and must be from 1 to {1}", k, extent);

  return groups.reduce(evaluation, [&](const Group &group) {
    size_t position = findKth(x, group, k);
    evaluation.getResult(0).copy(group.index, x, group.members[position]);
    evaluation.getResult(1).setBits(group.index, position);
    if (!isKnown(x, group))
      admitCandidates(group, k, evaluation);
  });
}

/// For elements within their bounds, the value at each rank, in rising order.
std::vector<Real> boundEachRank(const Group &group) {
  auto firsts = llvm::map_to_vector<0>(group.values, getFirst),
       lasts = llvm::map_to_vector<0>(group.values, getLast);
  llvm::sort(firsts, ranksBelow);
  llvm::sort(lasts, ranksBelow);
  std::vector<Real> bounds;
  for (auto [first, last] : llvm::zip_equal(firsts, lasts))
    bounds.emplace_back(first).include(std::isnan(last) && !std::isnan(first)
                                           ? Real(first, first, INFINITY, true)
                                           : Real(last));
  return bounds;
}

/// Stores the first `k` of each group.
Error order(Evaluation &evaluation, const BoundedTensor &x,
            mlir::IntegerAttr axis, std::optional<int64_t> k, bool descends) {
  Shape shape(x.getShape());
  size_t dimension = resolveAxis(axis.getInt(), shape);
  int64_t n = shape[dimension],
          inner =
              host::countElements(ArrayRef(shape).drop_front(dimension + 1));
  int64_t count = shape[dimension] = k.value_or(n);
  if (count < 0 || count > n)
    return makeError("k is {0}, and must be from 0 to {1}", count, n);
  if (Error error = evaluation.allocate(shape); error || x.size() == 0)
    return error;

  Groups(x, axis).forEach([&](const Group &group) {
    std::vector<size_t> positions(n);
    std::iota(positions.begin(), positions.end(), 0);
    auto precedes = [&](size_t i, size_t j) {
      return descends ? isBelow(x, group, j, i) : isBelow(x, group, i, j);
    };
    llvm::sort(positions, [&](size_t i, size_t j) {
      return i < j ? !precedes(j, i) : precedes(i, j);
    });
    std::vector<Real> bounds =
        isKnown(x, group) ? std::vector<Real>() : boundEachRank(group);
    auto isApart = [&](int64_t rank) {
      return rank == 0 || rank == n ||
             ranksBelow(getLast(bounds[rank - 1]), getFirst(bounds[rank]));
    };
    for (int64_t rank = 0; rank < count; ++rank) {
      int64_t at = (group.index / inner * count + rank) * inner +
                   group.index % inner,
              rising = descends ? n - 1 - rank : rank;
      evaluation.getResult(0).copy(at, x, group.members[positions[rank]]);
      evaluation.getResult(1).setBits(at, positions[rank]);
      if (bounds.empty() || (isApart(rising) && isApart(rising + 1)))
        continue;
      evaluation.getResult(0).widen(at, bounds[rising]);
      evaluation.getResult(1).widen(at, {0, 0, double(n - 1)});
    }
  });
  return Error::success();
}

Error sort(ops::SortOp op, Evaluation &evaluation) {
  return order(evaluation, evaluation[op.getX()], op.getAxisAttr(),
               std::nullopt, op.getDescending());
}

Error topK(ops::TopKOp op, Evaluation &evaluation) {
  return order(evaluation, evaluation[op.getX()], op.getAxisAttr(),
               evaluation.getInteger(op.getKAttr(), op.getDynamicK()),
               op.getLargest());
}

} // namespace

void addOpkOrderRules(Rules &rules) {
  rules.add(kthValue);
  rules.add(sort);
  rules.add(topK);
}

} // namespace opk::reference
