//===- Cost.h - What a kernel costs, and so what is worth fusing ----------===//

#ifndef OPK_ANALYSIS_COST_H
#define OPK_ANALYSIS_COST_H

#include "opk/Dialect/Kernel/IR/KernelOps.h"

namespace mlir::opk {

/// How many kernels back horizontal fusion looks. Farther ones would lengthen
/// their buffers' lifetimes, and make compile time quadratic.
constexpr unsigned horizontalFusionReach = 16;

/// What memory moves in the time that one more launch adds.
constexpr int64_t launchBytes = 3'000'000;

/// The longest row that a block keeps in registers, whatever it computes.
constexpr int64_t maxResidentRow = 16384;

/// A transpose whose rows are known to be shorter than this gains nothing from
/// a tile in shared memory.
constexpr int64_t shortTransposedRow = 16;

/// If `run` is worth tiling as a transpose, the dimension that
/// is innermost in the buffer that it reads.
std::optional<unsigned> getTransposedDimension(kernel::RunOp run);

/// Whether the reduction `run` can take the tiles of a transpose, for a load
/// whose rows are adjacent.
bool canReduceTransposed(kernel::RunOp run);

/// Whether `run` transposes in tiles that the collectives of `other` cannot
/// take.
bool clashesWithTranspose(kernel::RunOp run, kernel::RunOp other);

/// How long a dimension of `run` is, and the bytes that `access` touches. An
/// extent that only a launch knows counts as a typical one.
double estimateExtent(kernel::RunOp run, unsigned dimension);
double estimateBytes(kernel::MemoryAccess access);

/// Whether one kernel that does the work of both would have a good schedule.
bool isWorthFusing(kernel::RunOp producer, kernel::RunOp consumer);

/// Whether computing the value of `source` again is cheaper than `load`.
bool isWorthInlining(kernel::StoreOp source, kernel::LoadOp load);

/// Whether `loads`, which are all that read `source`, had better evaluate its
/// `formula`.
bool isWorthRecomputing(kernel::StoreOp source, ArrayRef<Operation *> formula,
                        ArrayRef<kernel::LoadOp> loads);

/// Whether a thread has room for what both keep from one row to the next.
bool canShareRegisters(kernel::RunOp x, kernel::RunOp y);
/// Whether the sums of `guest` had better go down the columns of `host`.
bool isWorthSummingColumns(kernel::RunOp guest, kernel::RunOp host);
/// Whether a group of `size` adjacent elements lies within a warp's vectors.
bool isWorthGrouping(int64_t size);
/// Whether the innermost dimension of `run` is too short to reduce with the
/// others, which leave little of the tensor.
bool isWorthTwoSteps(kernel::RunOp run);
/// Whether work on the first `part` of a row leaves few enough threads idle.
bool isWorthMasking(Value part, Value row);
/// Whether that many adjacent elements move quickly, wherever the next ones
/// lie.
bool isLongSegment(Value extent);

/// Whether a launch of its own is a noticeable part of the time of `run`, and
/// sharing one would leave it its schedule.
bool isWorthBatching(kernel::RunOp run);

} // namespace mlir::opk

#endif // OPK_ANALYSIS_COST_H
