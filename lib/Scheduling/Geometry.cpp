//===- Geometry.cpp - The sizes that follow from a schedule ---------------===//

#include "opk/Scheduling/Geometry.h"

#include "opk/Analysis/AccessPattern.h"
#include "opk/Dialect/Plan/IR/PlanOps.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"

namespace mlir::opk::kernel {

/// A transpose's tiles share sectors with their neighbours on both sides, and
/// memory is slow to write a sector of which the cache has only a part. Other
/// panels are wide enough for memory, and narrow enough for the cache to keep
/// what their rows share.
int64_t getPanelWidth(RunOp run, const Schedule &schedule) {
  constexpr int64_t transposePanel = 8, otherPanel = 256;
  if (schedule.scope != Scope::Grid || schedule.looped || schedule.persistent ||
      hasCollectives(run) || isOneInteger(run.getExtents()[0]))
    return 1;
  return schedule.accesses.route == Route::Transposed
             ? std::min(schedule.rows, transposePanel)
             : otherPanel;
}

Expr getBufferedRows(ImplicitLocOpBuilder &b, RunOp run,
                     const Schedule &schedule, Geometry geometry) {
  DenseAccesses dense = getDenseAccesses(run);
  Expr period = max(dense.period.build(b), 1),
       rowBytes = max(Expr(b, run.getExtents()[1]), 1) * dense.widestBytes;
  Expr iterations = clamp(schedule.accesses.bytes / rowBytes / geometry.rows, 1,
                          maxIterations);
  return max(iterations * geometry.rows / period, 1) * period;
}

RowTiles getRowTiles(ImplicitLocOpBuilder &b, RunOp run) {
  Schedule schedule = Schedule::of(run.getScheduleAttr());
  Geometry geometry = getGeometry(b, run);
  Expr rowsAtOnce = geometry.rows * schedule.getRowVector();
  bool isBuffered = !getAccessesBy(Route::Buffered, run).empty();
  Expr tileRows =
      isBuffered ? getBufferedRows(b, run, schedule, geometry) : rowsAtOnce;
  Expr all = ceilDiv(Expr(b, run.getExtents()[0]), tileRows);
  if (!schedule.persistent)
    return {all, all};
  Expr blocksEach = max(
      schedule.persistent * warpSize / (geometry.threads * geometry.rows), 1);
  // A cluster lies within one group of SMs, so large ones leave
  // some unused. One cluster too many would run after all the others.
  Expr usable(b, plan::SMCountOp::create(b));
  if (schedule.scope == Scope::Cluster)
    usable = select(geometry.blocks > 2, usable * 15 / 16, usable);
  Expr resident = max(usable * blocksEach / max(geometry.blocks, 1), 1);
  if (has<ColumnSumOp>(run)) {
    // A thread's peeled rows must all be as far from aligned.
    if (schedule.peels())
      resident = max(resident / schedule.vector, 1) * schedule.vector;
    Expr each = isBuffered
                    ? max(maxIterations / max(tileRows / rowsAtOnce, 1), 1)
                    : all.like(maxIterations);
    resident = roundUp(ceilDiv(all, each), resident);
  }
  return {all, min(all, resident)};
}

int64_t getColumnSumBytes(RunOp run, const Schedule &s, Geometry geometry) {
  if (geometry.rows.is(1))
    return 0;
  int64_t vectors = s.getBlockBound() * s.unroll, bytes = 0;
  if (s.peels())
    vectors += s.getBlockBound() / geometry.threads.getConstant().value_or(
                                       tuning::minPeeledThreads);
  for (ColumnSumOp sum : run.getOps<ColumnSumOp>())
    bytes += plan::getElementBytes(sum.getValue().getType());
  return vectors * s.vector * bytes;
}

/// The padding keeps a row's elements in different banks. Peeling moves each
/// row's tile on by less than a vector.
TransposedTile getTransposedTile(const Schedule &s) {
  return {s.rows + 1,
          s.threads * s.unroll * s.vector + (s.peels() ? s.vector - 1 : 0)};
}

/// A second loop doubles the code. It pays only where a thread would otherwise
/// check the bounds of many single elements.
bool splitsOffLastTile(const Schedule &schedule) {
  constexpr int64_t fewTests = 8;
  return !schedule.isRowOriented() && schedule.vector == 1 &&
         schedule.unroll > fewTests;
}

Expr getTiledColumns(ImplicitLocOpBuilder &b, RunOp run,
                     const Schedule &schedule) {
  Expr columns(b, run.getExtents()[1]);
  if (!schedule.peels())
    return columns;
  if (has<ScanOp>(run))
    return columns + (schedule.vector - 1);
  return max(columns - (schedule.vector - 1), min(columns, 1));
}

} // namespace mlir::opk::kernel
