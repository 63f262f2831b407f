//===- Geometry.h - The sizes that follow from a schedule -----------------===//

#ifndef OPK_SCHEDULING_GEOMETRY_H
#define OPK_SCHEDULING_GEOMETRY_H

#include "opk/Dialect/Kernel/IR/Schedule.h"

namespace mlir::opk::kernel {

/// The tiles that the rows of `run` make, and how many of them have blocks of
/// their own. Under a persistent schedule, those blocks loop over the rest.
/// Under a buffered one, a tile is all of a block's rows.
struct RowTiles {
  Expr all, resident;
};
RowTiles getRowTiles(ImplicitLocOpBuilder &b, RunOp run);

/// How many blocks of a row, at most, are adjacent in the grid. The grid goes
/// down one such panel before it starts the next. For a width of 2:
///
///   row 0   0 1   6 7
///   row 1   2 3   8 9
///   row 2   4 5  10 11
int64_t getPanelWidth(RunOp run, const Schedule &schedule);

/// The rows that each block of a buffered schedule takes.
Expr getBufferedRows(ImplicitLocOpBuilder &b, RunOp run,
                     const Schedule &schedule, Geometry geometry);

/// The stages of its ring.
inline int64_t getBufferedStages(const Schedule &schedule) {
  return std::max<int64_t>(schedule.accesses.stages, 1);
}
/// The elements of a stage that holds `count`, and the rest of their vectors of
/// `unit` elements wherever they start.
inline Expr getBufferPitch(Expr count, int64_t unit) {
  return roundUp(count, unit) + unit;
}

/// The most shared memory in which a block adds up its rows' column sums.
int64_t getColumnSumBytes(RunOp run, const Schedule &s, Geometry geometry);

/// A transposed tile in shared memory has `width` columns, `pitch` elements
/// apart.
struct TransposedTile {
  int64_t pitch, width;
};
TransposedTile getTransposedTile(const Schedule &schedule);

/// Whether a looped row's full tiles have a loop of their own, in which no
/// element is tested.
bool splitsOffLastTile(const Schedule &schedule);

/// The columns that the tiles of a row must cover, which its peeled ends are
/// not among. A peeled scan has no such ends, so its vectors start before its
/// row.
Expr getTiledColumns(ImplicitLocOpBuilder &b, RunOp run,
                     const Schedule &schedule);

} // namespace mlir::opk::kernel

#endif // OPK_SCHEDULING_GEOMETRY_H
