//===- Indexing.h - Shapes, strided views and loops over them -------------===//

#ifndef OPK_LIB_REFERENCE_INDEXING_H
#define OPK_LIB_REFERENCE_INDEXING_H

#include "Evaluation.h"

namespace opk::reference {

/// The index of an axis of `shape`. A negative axis counts from the end.
inline size_t resolveAxis(int64_t axis, ArrayRef<int64_t> shape) {
  return axis < 0 ? axis + shape.size() : axis;
}

/// The shape to which all of `operands` broadcast.
Expected<Shape> broadcast(ArrayRef<const BoundedTensor *> operands);
Error checkBroadcasts(ArrayRef<int64_t> shape, ArrayRef<int64_t> target);
/// Fails unless each of `operands` has `shape`.
Error checkShapes(ArrayRef<const BoundedTensor *> operands,
                  ArrayRef<int64_t> shape);

/// A strided view of a tensor. Its element at `position` has the index
/// `offset + sum(position[axis] * strides[axis])`.
struct View {
  View() = default;
  /// A whole tensor. An axis of extent 1 has stride 0, so that it broadcasts.
  explicit View(ArrayRef<int64_t> shape);

  void addAxis(int64_t extent, int64_t stride) {
    shape.push_back(extent);
    strides.push_back(stride);
  }

  Shape shape, strides;
  int64_t offset = 0;
};

llvm::SmallVector<View, 3> getViews(ArrayRef<const BoundedTensor *> tensors);

/// Receives an element's row-major index, and the index that each view has
/// there.
using ElementVisitor =
    llvm::function_ref<void(int64_t index, ArrayRef<int64_t> at)>;

/// Visits each element of `shape`, to which each of `views` broadcasts.
void forEachElement(ArrayRef<int64_t> shape, ArrayRef<View> views,
                    ElementVisitor visit);

/// Makes the op's results, all of `shape`, and visits their elements.
Error generate(Evaluation &evaluation, ArrayRef<int64_t> shape,
               ArrayRef<View> views, ElementVisitor visit);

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
  Groups(const BoundedTensor &x, mlir::IntegerAttr axis, bool keepdim = false)
      : Groups(x, mlir::ArrayAttr::get(axis.getContext(), {axis}), keepdim) {}

  /// The groups of an op that has `x`, `axes` and `keepdim`.
  template <typename Op>
  Groups(Op op, const Evaluation &evaluation)
      : Groups(evaluation[op.getX()], op.getAxes(), op.getKeepdim()) {}

  /// The shape that has one element for each group.
  const Shape &getShape() const { return shape; }
  int64_t getGroupSize() const { return host::countElements(reduced.shape); }

  using Visitor = llvm::function_ref<void(const Group &)>;

  void forEach(Visitor visit) const;

  /// Makes results with an element for each group, and visits the groups.
  Error reduce(Evaluation &evaluation, Visitor visit) const;

  /// Makes a result in the shape of the whole tensor, and visits the groups
  /// that have elements.
  Error transform(Evaluation &evaluation, Visitor visit) const;

private:
  const BoundedTensor &x;
  View kept, reduced;
  Shape shape;
};

} // namespace opk::reference

#endif // OPK_LIB_REFERENCE_INDEXING_H
