//===- OpkGatherRules.cpp - The reference for gathers and scatters --------===//

#include "Accumulators.h"
#include "Arithmetic.h"
#include "Index.h"

#include "opk/Dialect/Opk/IR/OpkOps.h"

#include <map>

namespace opk::reference {
namespace {

namespace ops = mlir::opk;

/// Which element of `x` goes with each element of a gather's result, or of a
/// scatter's updates. That is the element of `views[0]`, moved along the
/// `named` axes by the indices that start at the element of `views[1]`.
struct Addressing {
  /// Adds an axis, along which `x` and the indices have these strides.
  void addAxis(int64_t extent, int64_t inX, int64_t inIndices) {
    views[0].addAxis(extent, inX);
    views[1].addAxis(extent, inIndices);
  }
  ArrayRef<int64_t> getShape() const { return views[0].shape; }

  std::array<View, 2> views;
  View named;
};

template <typename Op>
Expected<Addressing> addressEntries(Op op, const View &x, const View &indices) {
  size_t axis = resolveAxis(op.getAxisAttr().getInt(), x.shape);
  Addressing result;
  for (auto [d, extent, stride] : llvm::enumerate(x.shape, x.strides)) {
    if (d != axis) {
      result.addAxis(extent, stride, 0);
      continue;
    }
    result.named.addAxis(extent, stride);
    for (auto [count, step] : llvm::zip_equal(indices.shape, indices.strides))
      result.addAxis(count, 0, step);
  }
  return result;
}

template <typename Op>
Expected<Addressing> addressAlong(Op op, const View &x, const View &indices) {
  size_t axis = resolveAxis(op.getAxisAttr().getInt(), x.shape);
  Addressing result;
  result.named.addAxis(x.shape[axis], x.strides[axis]);
  for (auto [d, extent, stride] :
       llvm::enumerate(indices.shape, indices.strides)) {
    if (d != axis && extent > x.shape[d])
      return makeError("indices of shape {0} reach outside x",
                       formatShape(indices.shape));
    result.addAxis(extent, d == axis ? 0 : x.strides[d], stride);
  }
  return result;
}

template <typename Op>
Expected<Addressing> addressByCoordinates(Op op, const View &x,
                                          const View &indices) {
  size_t shared = 0, depth = op.getDepth();
  if constexpr (std::is_same_v<Op, ops::GatherNdOp>)
    shared = op.getBatchDims();
  if (indices.shape.back() != op.getDepth() ||
      ArrayRef(x.shape).take_front(shared) !=
          ArrayRef(indices.shape).take_front(shared))
    return makeError("indices of shape {0} do not fit x",
                     formatShape(indices.shape));
  Addressing result;
  for (size_t d = 0; d + 1 < indices.shape.size(); ++d)
    result.addAxis(indices.shape[d], d < shared ? x.strides[d] : 0,
                   indices.strides[d]);
  for (size_t d = shared; d < x.shape.size(); ++d) {
    if (d < shared + depth)
      result.named.addAxis(x.shape[d], x.strides[d]);
    else
      result.addAxis(x.shape[d], x.strides[d], 0);
  }
  return result;
}

template <typename Op>
using AddressRule = Expected<Addressing> (*)(Op, const View &, const View &);

/// The coordinates of one entry.
class Entry {
public:
  Entry(const BoundedTensor &indices, int64_t first, const View &named,
        std::optional<int64_t> skip = {})
      : named(named) {
    for (auto [i, extent] : llvm::enumerate(named.shape)) {
      int64_t at = first + int64_t(i);
      coordinates.emplace_back(indices[at], -extent, extent);
      isSkipped |= skip && indices.getTensor().getInteger(at) == *skip;
      isExact &= indices.isExact(at);
    }
  }

  /// How far the reference's own entry is from the first, if it is valid.
  std::optional<int64_t> getOffset() const {
    int64_t offset = 0;
    for (auto [index, extent, stride] :
         llvm::zip_equal(coordinates, named.shape, named.strides)) {
      if (!index.value)
        return std::nullopt;
      offset += (*index.value + extent) % extent * stride;
    }
    return offset;
  }

  /// The same for each valid entry that a device may have.
  void forEachOffset(llvm::function_ref<void(int64_t)> visit, size_t axis = 0,
                     int64_t offset = 0) const {
    if (axis == coordinates.size())
      return visit(offset);
    int64_t extent = named.shape[axis];
    for (int64_t i = coordinates[axis].first; i <= coordinates[axis].last; ++i)
      forEachOffset(visit, axis + 1,
                    offset + (i + extent) % extent * named.strides[axis]);
  }

  llvm::SmallVector<Index, 2> coordinates;
  bool isSkipped = false, isExact = true;

private:
  const View &named;
};

void raiseErrors(Evaluation &evaluation, const BoundedTensor &indices,
                 const View &named, std::optional<int64_t> skip = {}) {
  for (int64_t first = 0; first < indices.size();
       first += std::ssize(named.shape)) {
    Entry entry(indices, first, named, skip);
    if (entry.isSkipped && entry.isExact)
      continue;
    for (auto [i, index] : llvm::enumerate(entry.coordinates))
      if (index.mayBeInvalid)
        evaluation.raise(first + int64_t(i),
                         index.mustBeInvalid() && (entry.isExact || !skip));
  }
}

template <typename Op, AddressRule<Op> address>
Error gather(Op op, Evaluation &evaluation) {
  const BoundedTensor &x = evaluation[op.getX()],
                      &indices = evaluation[op.getIndices()];
  Expected<Addressing> found =
      address(op, View(x.getShape()), View(indices.getShape()));
  if (!found)
    return found.takeError();
  raiseErrors(evaluation, indices, found->named);
  return generate(
      evaluation, found->getShape(), found->views,
      [&](int64_t i, ArrayRef<int64_t> at) {
        BoundedTensor &y = evaluation.getResult();
        Entry entry(indices, at[1], found->named);
        if (std::optional<int64_t> offset = entry.getOffset())
          y.copy(i, x, at[0] + *offset);
        if (entry.isExact)
          return;
        entry.forEachOffset(
            [&](int64_t offset) { y.widen(i, x[at[0] + offset]); });
        if (llvm::any_of(entry.coordinates, std::mem_fn(&Index::mayBeInvalid)))
          y.widen(i, 0);
      });
}

/// Combines an element of `y` with the `updates` at `positions`, in their
/// order.
void combine(llvm::StringRef how, BoundedTensor &y, int64_t place,
             const BoundedTensor &updates, ArrayRef<int64_t> positions) {
  if (how == "add") {
    Sum sum;
    sum.addElement(y, place);
    for (int64_t i : positions)
      sum.addElement(updates, i);
    return sum.store(y, place);
  }
  if (how == "mul") {
    Product product;
    product.multiply(y, place);
    for (int64_t i : positions)
      product.multiply(updates, i);
    return product.store(y, place);
  }
  if (how == "set")
    return y.copy(place, updates, positions.back());
  for (int64_t i : positions) {
    if (!isFloat(y.getType()) && y.isExact(place) && updates.isExact(i)) {
      if ((updates.getTensor().getInteger(i) <
           y.getTensor().getInteger(place)) == (how == "min"))
        y.copy(place, updates, i);
      continue;
    }
    Real extreme = lift(how == "min" ? minimum : maximum, y[place], updates[i]);
    isFloat(y.getType()) ? y.setFloat(place, extreme)
                         : y.setInteger(place, extreme);
  }
}

template <typename Op, AddressRule<Op> address>
Error scatter(Op op, Evaluation &evaluation) {
  const BoundedTensor &x = evaluation[op.getX()],
                      &indices = evaluation[op.getIndices()],
                      &updates = evaluation[op.getUpdates()];
  Expected<Addressing> found =
      address(op, View(x.getShape()), View(indices.getShape()));
  if (!found)
    return found.takeError();
  if (Error error = llvm::joinErrors(checkShapes(&updates, found->getShape()),
                                     evaluation.allocate(x.getShape())))
    return error;
  std::optional<int64_t> skip;
  if (op.getSkipAttr() || op.getDynamicSkip())
    skip = evaluation.getInteger(op.getSkipAttr(), op.getDynamicSkip());
  raiseErrors(evaluation, indices, found->named, skip);

  std::map<int64_t, llvm::SmallVector<int64_t, 1>> named;
  std::vector<bool> isOpen(x.size());
  forEachElement(found->getShape(), found->views,
                 [&](int64_t i, ArrayRef<int64_t> at) {
                   Entry entry(indices, at[1], found->named, skip);
                   if (std::optional<int64_t> offset = entry.getOffset();
                       offset && !entry.isSkipped)
                     named[at[0] + *offset].push_back(i);
                   if (!entry.isExact)
                     entry.forEachOffset([&](int64_t offset) {
                       isOpen[at[0] + offset] = true;
                     });
                 });

  BoundedTensor &y = evaluation.getResult();
  for (int64_t i = 0; i < y.size(); ++i)
    y.copy(i, x, i);
  for (const auto &[place, positions] : named) {
    combine(op.getCombine(), y, place, updates, positions);
    isOpen[place] = isOpen[place] || (op.getUnique() && positions.size() > 1);
  }
  for (int64_t i = 0; i < y.size(); ++i)
    if (isOpen[i])
      y.widen(i, Real::anything());
  return Error::success();
}

} // namespace

void addOpkGatherRules(Rules &rules) {
  rules.add(gather<ops::GatherOp, addressEntries>);
  rules.add(gather<ops::GatherAlongOp, addressAlong>);
  rules.add(gather<ops::GatherNdOp, addressByCoordinates>);
  rules.add(scatter<ops::ScatterOp, addressEntries>);
  rules.add(scatter<ops::ScatterAlongOp, addressAlong>);
  rules.add(scatter<ops::ScatterNdOp, addressByCoordinates>);
}

} // namespace opk::reference
