//===- Fusion.h - The two ways to fuse a pair of kernels ------------------===//

#ifndef OPK_LIB_TRANSFORMS_FUSION_H
#define OPK_LIB_TRANSFORMS_FUSION_H

#include "Refinement.h"

namespace mlir::opk {

/// The ops that may have written what `load` reads, and those that may read
/// what `write` writes.
SmallVector<Operation *> getWriters(kernel::LoadOp load);
SmallVector<Operation *> getReaders(kernel::MemoryAccess write);

/// The one store that writes what `load` reads, if it is in another formula,
/// which runs whenever the load's kernel does.
kernel::StoreOp getSource(kernel::LoadOp load);

using Buffers = SetVector<Value, SmallVector<Value>>;
Buffers getBuffersRead(kernel::RunOp run);

/// Erases the writes to `buffers` that nothing reads, and the kernels that are
/// left with no purpose.
void eraseUnreadStores(SmallVector<Value> buffers);

/// Gives the kernel `fused` the names, and any hand-written schedule, of both.
void inheritFrom(Operation *fused, Operation *producer, Operation *consumer);

/// Whether the two see their buffer in one shape.
bool haveSameShape(kernel::MemoryAccess x, kernel::MemoryAccess y);

/// Pairs of host values that a fusion takes to be equal.
using Assumptions = SmallVector<std::pair<Value, Value>>;

/// Merges the two into one kernel over the larger domain, which passes any
/// values from producer to consumer at the same point. Returns that kernel, or
/// null if there is none. Given `assumptions`, it may assume that an extent is
/// not broadcast.
kernel::RunOp join(kernel::RunOp producer, kernel::RunOp consumer,
                   Assumptions *assumptions);

/// Whether `source` is a map's formula that can be evaluated in place of
/// `load`.
bool canSubstitute(kernel::StoreOp source, kernel::LoadOp load);
void substitute(kernel::StoreOp source, kernel::LoadOp load);

} // namespace mlir::opk

#endif // OPK_LIB_TRANSFORMS_FUSION_H
