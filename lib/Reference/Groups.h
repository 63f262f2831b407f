//===- Groups.h - The elements that a reduction takes together ------------===//

#ifndef OPK_LIB_REFERENCE_GROUPS_H
#define OPK_LIB_REFERENCE_GROUPS_H

#include "Arithmetic.h"
#include "Evaluation.h"

namespace opk::reference {

/// The elements of a tensor that share their position along the kept axes.
struct Group {
  /// Where the group is in the reduced tensor.
  int64_t index;
  /// Where its elements are in the whole one.
  std::vector<int64_t> members;
  std::vector<Real> values;
};

/// A tensor, divided into groups by a set of axes.
class Groups {
public:
  /// No `axes` means all of them.
  Groups(const BoundedTensor &x, std::optional<mlir::ArrayAttr> axes,
         bool keepdim);
  Groups(const BoundedTensor &x, mlir::IntegerAttr axis, bool keepdim);

  /// The groups of an op that has `x`, `axes` and `keepdim`.
  template <typename Op>
  Groups(Op op, const Evaluation &evaluation)
      : Groups(evaluation[op.getX()], op.getAxes(), op.getKeepdim()) {}

  /// The shape that has one element for each group.
  const Shape &getShape() const { return shape; }
  bool hasEmptyAxis() const { return isEmpty; }

  using Visitor = llvm::function_ref<void(const Group &)>;

  /// Makes results with an element for each group, and visits the groups.
  Error reduce(Evaluation &evaluation, Visitor visit) const;

  /// Makes a result in the shape of the whole tensor, and visits the groups
  /// that have elements.
  Error map(Evaluation &evaluation, Visitor visit) const;

private:
  void forEach(Visitor visit) const;

  const BoundedTensor &x;
  llvm::SmallVector<bool> reduced, kept;
  Shape shape;
  bool isEmpty = false;
};

/// A sum that is to be an element of a result. Over nothing it is exactly +0.
class Total {
public:
  /// `scale` is the term's formula with every part made positive.
  void add(const Real &term, double scale);
  void add(const Real &term) { add(term, term.getScale()); }

  /// Adds an element of any type where `condition` holds. Integers wrap.
  void addElement(const BoundedTensor &tensor, int64_t index,
                  const Real &condition = 1);

  Real get() const { return sum.get(); }
  /// The same, and what a partial sum that overflows `type` would make of it.
  Real getIn(ElementType type) const;
  double getScale() const { return magnitudes; }
  void store(BoundedTensor &result, int64_t index) const;

private:
  Sum sum;
  double magnitudes = 0;
  /// The sums of the finite terms of each sign.
  double rise = 0, fall = 0;
  uint64_t wrapped = 0;
  bool isEmpty = true;
  bool isExact = true;
};

/// Sets each element of `result` from its total.
void store(ArrayRef<Total> totals, BoundedTensor &result);

/// Lets an integer element be any of `range`, or anything if that may wrap.
void widenInteger(BoundedTensor &result, int64_t index, const Real &range);

} // namespace opk::reference

#endif // OPK_LIB_REFERENCE_GROUPS_H
