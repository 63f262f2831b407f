//===- Dependences.h - What the ops of a kernel need of each other --------===//

#ifndef OPK_ANALYSIS_DEPENDENCES_H
#define OPK_ANALYSIS_DEPENDENCES_H

#include "opk/Dialect/Kernel/IR/KernelOps.h"
#include "opk/Support/Monomial.h"
#include "opk/Support/Search.h"

namespace mlir::opk::kernel {

/// The coordinates that `index` is a linear function of, broadcast or not.
SmallVector<BlockArgument, 2> getCoordinatesIn(Value index);

/// Whether `access` moves on with each dimension of its kernel.
bool spansDomain(MemoryAccess access);

/// The dimensions that `access` moves on with, from the outermost in its
/// buffer.
SmallVector<unsigned> getWalkedDimensions(MemoryAccess access);

/// Whether the reduced dimensions of `run` are its last ones, and it has some.
bool reducesInnermost(RunOp run);
/// How many elements a row has.
Monomial getRowLength(RunOp run);
/// The ops of `run`, collapsed or not, whose values differ within a row.
DenseSet<Operation *> getPerElementOps(RunOp run);

/// The ops of `block`, in order, that `roots` need, themselves included. The
/// search neither includes nor passes ops for which `stop` holds.
SmallVector<Operation *>
getSlice(Block &block, ArrayRef<Operation *> roots,
         function_ref<bool(Operation *)> stop = nullptr);

/// The ops that use `value`, directly or not, other than through a reduction.
/// The reductions are included.
DenseSet<Operation *> getDependents(ValueRange values);

/// For each op of `run`, how many reductions must finish in turn before it is
/// done. A reduction counts itself.
DenseMap<Operation *, unsigned> getLevels(RunOp run);

/// The outputs of `run` that are made for each element of a row.
SmallVector<Operation *> getElementOutputs(RunOp run);

/// What each pass over a row is made for, in order: a round of reductions, and
/// in the last pass the per-element outputs too. Those have a pass of their own
/// if they need the last round.
SmallVector<SmallVector<Operation *>> getSweeps(RunOp run);

/// Whether `run` would write nothing, as its static extents show.
bool hasNothingToDo(RunOp run);

} // namespace mlir::opk::kernel

#endif // OPK_ANALYSIS_DEPENDENCES_H
