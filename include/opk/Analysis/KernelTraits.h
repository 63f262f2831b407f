//===- KernelTraits.h - What scheduling needs to know of a kernel ---------===//

#ifndef OPK_ANALYSIS_KERNELTRAITS_H
#define OPK_ANALYSIS_KERNELTRAITS_H

#include "opk/Dialect/Kernel/IR/Schedule.h"

namespace mlir::opk {

/// Facts about one collapsed kernel. Those that only a launch can settle are
/// host values.
struct KernelTraits {
  KernelTraits(ImplicitLocOpBuilder &b, kernel::RunOp run);

  Expr rows, columns;
  /// How many rows, and how many columns, of the main access are adjacent.
  Expr adjacentRows, adjacentColumns;
  /// Rows are adjacent in memory, rather than columns.
  Expr isColumnar;

  /// The adjacent columns are few, or are one where only the launch shows it,
  /// and the next row's follow them.
  Expr hasShortSegments;
  /// How many rows are interleaved in its dense accesses. Null if it has none.
  Expr period;

  /// The kernel has one row and no reduction.
  bool isFlat;
  /// It reads one tensor along the rows, and has another along the columns.
  bool isTranspose = false;
  /// The bytes of its scan's state, or 0 if it has no scan.
  int64_t scanBytes = 0;
  /// It has a store for each row, which happens even if the row is empty.
  bool storesByRow = false;
  /// Its main access is a store that skips elements.
  bool scatters = false;
  /// Some load is made for only some elements.
  bool hasWindows = false;
  /// It computes for each row from what it loads for that row.
  bool worksOnRows = false;
  /// Some load moves on from one column to the next.
  Expr readsAlongRows;
  /// Data that differs by column says where in a row some load is.
  bool looksUpInRow = false;
  /// Only the launch will tell how some access lies in memory.
  bool hasDynamicLayout = false;
  /// Or whether vectors cross from one segment of an offset into the next.
  bool hasDynamicSegments = false;

  /// The lowest bit of this divides the length of each contiguous
  /// segment, in the accesses that have several. In a store or a window it
  /// divides their starts too.
  Expr segmentBits, storeBits;
  /// The length of each of those segments, and whether its access has several.
  SmallVector<std::pair<Expr, Expr>> segments;
  /// The lowest bit of this divides the known start of each store of one
  /// segment.
  int64_t knownStoreStart = 0;
  /// Some load changes its step several times within 16 bytes.
  Expr hasTinySegments;
  /// The elements of the buffers that a flat kernel reads.
  Expr readElements;

  /// How many times it goes over a row.
  size_t sweeps;
  /// The loads that it makes for each element.
  int64_t loads = 0;
  /// Those of them that are known to skip elements.
  int64_t stridedLoads = 0;
  /// The loads and the stores that are not broadcast along a row, or to all
  /// rows.
  int64_t streamedLoads = 0, streams = 0;
  /// The bytes of one element of each of those loads.
  int64_t streamedBytes = 0;
  /// Some access has the offsets of the main one.
  bool hasMatches = false;
  /// The bytes of the widest element that streams through, and of the
  /// narrowest.
  int64_t elementBytes = 1, narrowestBytes = 8;
  /// The bytes of the widest value that is computed for each element.
  int64_t valueBytes = 4;
  /// The bytes of the states of the reductions that run together.
  int64_t stateBytes = 0;
  /// The bytes for each element that last from one sweep to the next.
  int64_t residentBytes = 4;

private:
  void findLookups(kernel::RunOp run);
  void measureSegments(ImplicitLocOpBuilder &b, kernel::RunOp run);
};

} // namespace mlir::opk

#endif // OPK_ANALYSIS_KERNELTRAITS_H
