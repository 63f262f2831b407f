//===- Rewrites.h - The ways to fuse kernels ------------------------------===//

#ifndef OPK_LIB_DIALECT_KERNEL_TRANSFORMS_FUSION_REWRITES_H
#define OPK_LIB_DIALECT_KERNEL_TRANSFORMS_FUSION_REWRITES_H

#include "SplitDims.h"
#include "opk/Analysis/BufferUses.h"

namespace mlir::opk {

/// The names of the ops in a formula's kernel, or in an algorithm's launch.
StringRef getLabel(Operation *kernel);

/// Whether `run` has a collective, such as a scan, that needs a schedule of its
/// own.
bool hasOwnSchedule(kernel::RunOp run);

/// Gives the kernel `fused` the names, and any hand-written schedule, of both.
void inheritFrom(Operation *fused, Operation *producer, Operation *consumer);

/// Two extents that a fusion takes to be equal, or one that it takes not to be
/// 0.
struct Assumption {
  Value extent, equal = {};
};
using Assumptions = SmallVector<Assumption>;

enum class Joins : uint8_t {
  /// Both kernels have the same rows, or one has none.
  Exact,
  /// One may also reduce other dimensions, or leave out the end of each row.
  /// Nothing fuses with its results after that.
  Nested
};

/// Merges the two into one kernel over the larger domain, which passes any
/// values from producer to consumer at the same point. Returns that kernel, or
/// null if there is none. Given `assumptions`, it may assume that an extent is
/// not broadcast.
kernel::RunOp fuseAtPoint(kernel::RunOp producer, kernel::RunOp consumer,
                          Joins joins, Assumptions *assumptions);

/// What the reductions of `guest` can become within the rows of `host`, which
/// has the same dimensions, and the rewrite that makes them that.
enum class Nesting : uint8_t { ColumnSums, Groups };
std::optional<Nesting> findNesting(kernel::RunOp guest, kernel::RunOp host);
void nest(kernel::RunOp guest, Nesting nesting);

/// Whether `load` has a dynamic extent that may turn out to be 1.
bool mayBeBroadcast(kernel::LoadOp load);

/// Whether the index of `load` cheaply tells at which point `source` writes.
bool canReindex(kernel::StoreOp source, kernel::LoadOp load);
/// Whether `source` is an elementwise kernel's, whose formula can be evaluated
/// in place of `load`. If so, it adds to any `assumptions` those that it needs.
bool canInline(kernel::StoreOp source, kernel::LoadOp load,
               Assumptions *assumptions = nullptr);
void inlineProducer(kernel::StoreOp source, kernel::LoadOp load);

/// A store that alone fills a buffer with `value`, which has an axis for each
/// of `rank` dimensions of the kernel.
kernel::StoreOp findPlainStore(Value value, size_t rank);

/// Moves `store` to a new elementwise kernel at `b`, with a copy of `formula`,
/// which ends with it. Another store in that stands for a load of its value.
/// Any other value that it needs is one for each row, and goes through memory.
kernel::StoreOp outlineStore(ImplicitLocOpBuilder &b, kernel::StoreOp store,
                             ArrayRef<Operation *> formula);

/// Has the readers of one result of `producer` compute it for themselves, if
/// that costs less than memory does. Says whether it did, which may have erased
/// `producer`.
bool recomputeOne(kernel::RunOp producer);

/// Where `run` widens a number only to store it for other kernels, leaves the
/// widening to those.
void narrowTemporaries(kernel::RunOp run);

/// Makes `run` elementwise if it has no reduction left, and nothing to write
/// for a row.
void dropUnusedRows(kernel::RunOp run);

/// Finds formulas that take fewer passes over a row in another form. Says
/// whether it changed `run`.
bool raiseFormulas(kernel::RunOp run);

/// Prologue and epilogue fusion for algorithms, which are launches with no
/// domain to share. An elementwise kernel that only they read is evaluated at
/// their loads, and one that alone reads them at their stores.
void fuseWithAlgorithms(func::FuncOp function);

/// Has each point of `run` do the work of all that differ from it only in
/// `dimensions`, if those are at `most` so many. If `run` has rows, they must
/// be reduced ones. Says whether it did.
bool unroll(kernel::RunOp run, ArrayRef<int64_t> dimensions, int64_t most);
/// Does that to the dimensions for which it pays.
bool unrollShortDimensions(kernel::RunOp run);

/// Where each half of a row reads the other, as in a rotary embedding, has one
/// point do both. It then loads each element once, and tests nothing.
void unrollHalves(kernel::RunOp run);

/// If the innermost of the reduced dimensions of `run` is short, leaves it to a
/// second kernel, so that the first can read whole vectors.
void reduceInTwoSteps(kernel::RunOp run);

/// Folds what has become trivial, and shares loads of one element.
void tidy(kernel::RunOp run);

} // namespace mlir::opk

#endif // OPK_LIB_DIALECT_KERNEL_TRANSFORMS_FUSION_REWRITES_H
