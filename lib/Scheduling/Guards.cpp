//===- Guards.cpp - When a schedule is correct ----------------------------===//

#include "Guards.h"

#include "PlanAccesses.h"

#include "opk/Analysis/AccessPattern.h"
#include "opk/Analysis/Dependences.h"
#include "opk/Dialect/Plan/IR/PlanOps.h"
#include "opk/Scheduling/Collective.h"
#include "opk/Scheduling/Geometry.h"

namespace mlir::opk::kernel {

/// Whether a buffered block has rows to buffer, and room for them.
static Expr fitsBuffers(ImplicitLocOpBuilder &b, RunOp run,
                        const Schedule &schedule, Geometry geometry) {
  DenseAccesses dense = getDenseAccesses(run);
  if (dense.accesses.empty())
    return Expr::boolean(b, false);
  Expr columns = clamp(Expr(b, run.getExtents()[1]), 1, maxNarrowIndex);
  int64_t bytes = 0;
  for (MemoryAccess access : dense.accesses)
    bytes += plan::getElementBytes(access.getBuffer().getType()) *
             (isa<LoadOp>(access) ? getBufferedStages(schedule) : 1);
  Expr count = getBufferedRows(b, run, schedule, geometry) * columns;
  return fitsSharedMemory((count + 2 * maxAccessBytes) * bytes +
                          getColumnSumBytes(run, schedule, geometry));
}

/// Whether a block has room for a tile of each transposed load.
static Expr fitsTransposedTiles(ImplicitLocOpBuilder &b, RunOp run,
                                const Schedule &schedule) {
  auto [pitch, width] = getTransposedTile(schedule);
  int64_t bytes = 0;
  for (LoadOp load : run.getOps<LoadOp>())
    if (isTransposed(load, run))
      bytes += pitch * width * plan::getElementBytes(load.getType());
  return fitsSharedMemory(Expr::index(b, bytes));
}

/// Whether a block has room for the rings of its pipelined loads, beside what
/// its sums down the columns pass through.
static Expr fitsRings(ImplicitLocOpBuilder &b, RunOp run, const Schedule &s,
                      Geometry geometry) {
  planAccesses(run, s);
  DenseSet<Operation *> byColumn = getDependents(run.getColumn());
  int64_t bytes = 0;
  for (MemoryAccess load : getAccessesBy(Route::Pipelined, run))
    bytes += plan::getElementBytes(load.getBuffer().getType()) *
             (getAccessSchedule(load).has(Forms::Contiguous) ? s.vector : 1) *
             (byColumn.contains(load) ? s.unroll : 1);
  // Each loop has a ring of its own, and some sweeps are built as two loops.
  int64_t loops = s.looped ? std::ssize(getSweeps(run)) : 1;
  if (s.looped &&
      (splitsOffLastTile(s) || (has<ScanOp>(run) && s.scope != Scope::Thread)))
    loops *= 2;
  return fitsSharedMemory(roundUp(geometry.threads * geometry.rows, warpSize) *
                              (loops * s.accesses.stages * bytes) +
                          getColumnSumBytes(run, s, geometry));
}

/// Positions must fit their type, as must the stride of an offset of one
/// dimension, and the whole of any other.
static Expr fitsNarrowIndex(ImplicitLocOpBuilder &b, RunOp run) {
  Expr largest =
      max(Expr(b, run.getExtents()[0]), Expr(b, run.getExtents()[1]));
  for (OffsetOp offset : run.getOps<OffsetOp>()) {
    Expr span = Expr::index(b, 0);
    for (auto [extent, stride] : llvm::zip_equal(
             toExprs(b, offset.getExtents()), toExprs(b, offset.getStrides())))
      span =
          span + (offset.getExtents().size() == 1 ? abs(stride)
                                                  : abs(stride) * (extent - 1));
    largest = max(largest, span);
  }
  return largest <= maxNarrowIndex;
}

/// Whether each dimension of `offset` wraps at the same lanes of every vector,
/// or only between vectors.
static Expr isPeriodic(ImplicitLocOpBuilder &b, OffsetOp offset,
                       int64_t width) {
  Expr repeats = Expr::boolean(b, true), span = Expr::index(b, 1);
  for (Value extent : llvm::reverse(offset.getExtents().drop_front())) {
    span = span * Expr(b, extent);
    repeats = repeats & (eq(span % width, 0) | eq(width % max(span, 1), 0));
  }
  return repeats;
}

/// Whether the lanes of a vector lie as `offset` says.
static Expr guardLanes(ImplicitLocOpBuilder &b, OffsetOp offset,
                       int64_t width) {
  if (offset.getLanes() == Lanes::Whole && offset.getExtents().size() > 1)
    return eq(Expr(b, offset.getExtents().back()) % width, 0);
  if (offset.getLanes() == Lanes::Straddled)
    return getInnermost(b, offset).first >= width;
  if (offset.getLanes() == Lanes::Periodic)
    return isPeriodic(b, offset, width);
  return Expr::boolean(b, true);
}

/// Adds what the schedule of `access` assumes.
static void guardAccess(ImplicitLocOpBuilder &b, MemoryAccess access,
                        const Schedule &schedule, Guard &guard) {
  AccessAttr planned = getAccessSchedule(access);
  if (planned.getForms() == Forms::Gather)
    return;
  OffsetOp along =
      getOffsetAlong(access, getVectorPosition(getKernel(access), schedule));
  VectorForms can = getVectorForms(b, along, planned.getForms(), schedule);
  if (!planned.has(Forms::Gather))
    guard.sizes = guard.sizes & (can.contiguous | can.broadcast);
  if (planned.getAlignment() != Alignment::Guarded)
    return;
  guard.sizes =
      guard.sizes &
      (hasAlignedOffsets(b, access, along, schedule.vector) | !can.contiguous);
  // A collective's vectors go to the workspace, which is aligned.
  if (isCollective(access))
    return;
  int64_t unit = getVectorAlignment(access, schedule.vector) /
                 plan::getElementBytes(access.getBuffer().getType());
  Expr isAligned =
      eq(plan::getElementAddress(b, access.getBuffer()) & (unit - 1), 0);
  guard.addresses = guard.addresses & (isAligned | !can.contiguous);
}

/// Whether accesses that have one index are equally far from aligned. A stage
/// of the kernel may have any of them as its main one.
static Expr areMatched(ImplicitLocOpBuilder &b, RunOp run,
                       const Schedule &schedule) {
  Expr matched = Expr::boolean(b, true);
  DenseMap<Value, MemoryAccess> firsts;
  for (MemoryAccess access : run.getOps<MemoryAccess>()) {
    if (!isa<LoadOp, StoreOp>(access) ||
        !getOffsetAlong(access, run.getColumn()))
      continue;
    auto [first, isNew] =
        firsts.try_emplace(access.getIndices().front(), access);
    if (isNew)
      continue;
    Expr distance = plan::getElementAddress(b, access.getBuffer()) -
                    plan::getElementAddress(b, first->second.getBuffer());
    matched = matched & eq(distance & (schedule.vector - 1), 0);
  }
  return matched;
}

/// Whether the blocks cover each row, and make a grid that can be launched.
static void guardGrid(ImplicitLocOpBuilder &b, RunOp run, const Schedule &s,
                      Geometry geometry, Guard &guard) {
  Expr rows(b, run.getExtents()[0]);
  auto require = [&](Expr condition) { guard.sizes = guard.sizes & condition; };
  Expr covered =
      geometry.blocks * geometry.threads * (s.unroll * s.getColumnVector());
  // A grid's derived blocks do cover their row, though folding cannot see it.
  if (!s.looped && (s.scope != Scope::Grid || s.blocks != 0))
    require(getTiledColumns(b, run, s) <= covered);

  // A hand-written number of blocks may put tiles far past the end of the row.
  if (s.blocks && s.index == 32)
    guard.indices = guard.indices & (covered <= maxNarrowIndex);

  // These have all their blocks along x.
  bool looksBack = s.scope == Scope::Grid && has<ScanOp>(run);
  if (looksBack || (s.scope == Scope::Cluster && !s.persistent))
    guard.indices = guard.indices & (rows * geometry.blocks <= maxGridX);
  if (int64_t panel = getPanelWidth(run, s); panel > s.rows && panel > 1)
    guard.indices =
        guard.indices & (rows * min(geometry.blocks, panel) <= maxNarrowIndex);
  if (s.index == 64 && !s.persistent)
    require(rows <= maxGridX);
  if (s.scope == Scope::Grid && !looksBack && (s.blocks || !s.looped) &&
      (!rows.is(1) || s.index == 64))
    require(geometry.blocks <= (rows.is(1) ? maxGridX : maxGridY));
}

static void guardVectors(ImplicitLocOpBuilder &b, RunOp run, const Schedule &s,
                         Geometry geometry, Guard &guard) {
  if (!s.peels())
    guard.sizes =
        guard.sizes &
        eq(Expr(b, run.getExtents()[s.isRowOriented()]) % s.vector, 0);
  else if (!geometry.threads.getConstant() && s.scope == Scope::Warp)
    guard.sizes = guard.sizes & (geometry.threads >= tuning::minPeeledThreads);
  if (s.accesses.aligned == Aligned::Matching)
    guard.addresses = areMatched(b, run, s);

  planAccesses(run, s);
  for (Operation &op : run.getOps()) {
    if (auto offset = dyn_cast<OffsetOp>(op))
      guard.sizes = guard.sizes & guardLanes(b, offset, s.vector);
    else if (auto access = dyn_cast<MemoryAccess>(op))
      guardAccess(b, access, s, guard);
  }
}

bool supportsCollectives(RunOp run, const Schedule &schedule) {
  // Only an all-reduce keeps apart several rows that each span warps.
  if (schedule.isRowOriented() && schedule.scope == Scope::Block &&
      schedule.rows > 1 &&
      hasCollectivesBut<ReduceOp, GroupReduceOp, ColumnSumOp>(run))
    return false;
  return llvm::all_of(getCollectives(run),
                      [&](Collective op) { return op.supports(schedule); });
}

Guard buildGuard(ImplicitLocOpBuilder &b, RunOp run, const Schedule &schedule,
                 Geometry geometry) {
  Expr yes = Expr::boolean(b, true);
  Guard guard{schedule.index == 32 ? fitsNarrowIndex(b, run) : yes,
              Expr::boolean(b, supportsCollectives(run, schedule)), yes};
  for (Collective op : getCollectives(run))
    guard.sizes = guard.sizes & op.buildGuard(b, schedule, geometry);
  guardGrid(b, run, schedule, geometry, guard);
  if (schedule.accesses.route == Route::Buffered)
    guard.sizes = guard.sizes & fitsBuffers(b, run, schedule, geometry);
  if (schedule.accesses.route == Route::Pipelined)
    guard.sizes = guard.sizes & fitsRings(b, run, schedule, geometry);
  if (schedule.accesses.route == Route::Transposed)
    guard.sizes = guard.sizes & fitsTransposedTiles(b, run, schedule);
  if (schedule.vector > 1)
    guardVectors(b, run, schedule, geometry, guard);
  return guard;
}

} // namespace mlir::opk::kernel
