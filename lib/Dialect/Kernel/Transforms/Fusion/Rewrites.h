//===- Rewrites.h - The ways to fuse kernels ------------------------------===//

#ifndef OPK_LIB_DIALECT_KERNEL_TRANSFORMS_FUSION_REWRITES_H
#define OPK_LIB_DIALECT_KERNEL_TRANSFORMS_FUSION_REWRITES_H

#include "SplitDims.h"
#include "opk/Analysis/BufferUses.h"

namespace mlir::opk {

/// Gives the kernel `fused` the names, and any hand-written schedule, of both.
void inheritFrom(Operation *fused, Operation *producer, Operation *consumer);

/// Pairs of host values that a fusion takes to be equal.
using Assumptions = SmallVector<std::pair<Value, Value>>;

/// Merges the two into one kernel over the larger domain, which passes any
/// values from producer to consumer at the same point. Returns that kernel, or
/// null if there is none. Given `assumptions`, it may assume that an extent is
/// not broadcast.
kernel::RunOp fuseAtPoint(kernel::RunOp producer, kernel::RunOp consumer,
                          Assumptions *assumptions);

/// Whether `source` is an elementwise kernel's, whose formula can be evaluated
/// in place of `load`.
bool canInline(kernel::StoreOp source, kernel::LoadOp load);
void inlineProducer(kernel::StoreOp source, kernel::LoadOp load);

/// Prologue and epilogue fusion for algorithms, which are launches with no
/// domain to share. An elementwise kernel that only they read is evaluated at
/// their loads, and one that alone reads them at their stores.
void fuseWithAlgorithms(func::FuncOp function);

/// Writes out a reduction over a small sliding window, whose elements are too
/// few to share among threads, and not adjacent. Says whether it did, and so
/// made `run` elementwise.
bool unrollWindow(kernel::RunOp run);

} // namespace mlir::opk

#endif // OPK_LIB_DIALECT_KERNEL_TRANSFORMS_FUSION_REWRITES_H
