//===- AccessPattern.h - How an access walks memory -----------------------===//
//
// A *segment* is a range of positions over which an offset moves by one step:
// 1 where the elements are contiguous, and 0 where one is broadcast. For
// `x[i, 1:4] + bias[i]`, with 5 columns in x:
//
//   position   0 1 2   3 4 5
//   x          1 2 3   6 7 8    contiguous segments of 3
//   bias       0 0 0   1 1 1    broadcast segments of 3
//
//===----------------------------------------------------------------------===//

#ifndef OPK_ANALYSIS_ACCESSPATTERN_H
#define OPK_ANALYSIS_ACCESSPATTERN_H

#include "opk/Analysis/IndexFacts.h"
#include "opk/Dialect/Kernel/IR/Schedule.h"
#include "opk/Support/Monomial.h"

namespace mlir::opk::kernel {

/// What `op` gives for a known position, as a host value.
Expr evaluateOffset(ImplicitLocOpBuilder &b, OffsetOp op, int64_t position);

/// The length of the segments in which `offset` moves by `step`.
Expr getSegmentLength(ImplicitLocOpBuilder &b, OffsetOp offset, int64_t step);

/// The alignment, in bytes, at which `width` elements of `access` move fastest.
int64_t getVectorAlignment(MemoryAccess access, int64_t width);

/// The access that a row's vectors are aligned to, when it is peeled: the
/// widest per-element store, or failing that the widest load that differs by
/// row and column. Null if there is none.
MemoryAccess getMainAccess(RunOp run);

/// Whether `access` has the very index of `main`, so that one peel aligns both.
bool hasSameIndex(MemoryAccess access, MemoryAccess main);

/// Whether `offset` is only ever a term of an address.
bool isAddressOnly(Value offset);

/// Whether the elements of `access` are adjacent along the rows of `run`, and
/// not along its columns.
bool isTransposed(MemoryAccess access, RunOp run);

/// Whether nothing but the row, the column and the host moves `access`.
bool isRegular(MemoryAccess access, RunOp run);

/// Whether there is an `access`, and each of its rows starts one stride past
/// the last.
bool hasEvenRows(MemoryAccess access, RunOp run);

/// The accesses of a kernel that go through their buffers in one dense order.
/// Any multiple of `period` rows then fills one segment of each buffer.
struct DenseAccesses {
  SmallVector<MemoryAccess> accesses;
  Monomial period;
  /// The bytes of their widest element.
  int64_t widestBytes = 1;
};
DenseAccesses getDenseAccesses(RunOp run);

/// The extent and stride of the innermost dimension of `offset` that a launch
/// does not give an extent of 1.
std::pair<Expr, Expr> getInnermost(ImplicitLocOpBuilder &b, OffsetOp offset);

/// Whether each contiguous vector of `access`, which moves by `along`, is as
/// far from aligned as the start of its buffer.
Expr hasAlignedOffsets(ImplicitLocOpBuilder &b, MemoryAccess access,
                       OffsetOp along, int64_t width);

/// Whether all the vectors of an access can take a form, as host values.
struct VectorForms {
  Expr contiguous;
  /// The lanes are all one element, or two where they straddle segments.
  Expr broadcast;
};

/// Only `forms` are considered. The access moves by `along` from lane to lane.
VectorForms getVectorForms(ImplicitLocOpBuilder &b, OffsetOp along, Forms forms,
                           const Schedule &schedule);

/// The term by which `access` moves from lane to lane of `position`. Null if
/// there is none, or if another term `varies` too.
OffsetOp getLaneOffset(MemoryAccess access, Value position,
                       function_ref<bool(Value)> varies);

} // namespace mlir::opk::kernel

#endif // OPK_ANALYSIS_ACCESSPATTERN_H
