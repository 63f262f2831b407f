//===- SplitDims.h - Gives two kernels one view of a buffer ---------------===//

#ifndef OPK_LIB_DIALECT_KERNEL_TRANSFORMS_FUSION_SPLITDIMS_H
#define OPK_LIB_DIALECT_KERNEL_TRANSFORMS_FUSION_SPLITDIMS_H

#include "opk/Dialect/Kernel/IR/KernelOps.h"
#include "opk/Support/Monomial.h"

namespace mlir::opk {

/// One dimension of a buffer, as an access sees it.
struct Axis {
  Monomial extent;
  Value index;

  /// The dimension of the kernel that runs over just this axis, if one does.
  std::optional<unsigned> getDimension() const;
};

/// The axes of `access`, but for those of extent 1.
SmallVector<Axis> getAxes(kernel::MemoryAccess access);

/// Whether the two see their buffer in one shape.
bool haveSameShape(kernel::MemoryAccess x, kernel::MemoryAccess y);

/// Whether `access` has an axis for each dimension of its kernel, and no other.
bool isOneToOne(kernel::MemoryAccess access);

/// Splits dimensions of the two kernels until the accesses, which are to one
/// buffer, see it in one shape. That undoes any reshape between them that only
/// splits and merges dimensions. Splitting changes nothing that a kernel does,
/// so it does not matter how far a failure got.
LogicalResult splitToCommonShape(kernel::MemoryAccess x,
                                 kernel::MemoryAccess y);

/// Splits the innermost dimension so that no test of bounds changes within its
/// inner part. A vector then takes one test, and has no lanes to mask.
void splitAtBounds(kernel::RunOp run);

/// `order` lists the dimensions of `run` in their new order.
void permuteDimensions(kernel::RunOp run, ArrayRef<unsigned> order);

} // namespace mlir::opk

#endif // OPK_LIB_DIALECT_KERNEL_TRANSFORMS_FUSION_SPLITDIMS_H
