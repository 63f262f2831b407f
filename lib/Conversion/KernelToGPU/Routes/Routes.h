//===- Routes.h - How data travels, other than directly -------------------===//

#ifndef OPK_LIB_CONVERSION_KERNELTOGPU_ROUTES_ROUTES_H
#define OPK_LIB_CONVERSION_KERNELTOGPU_ROUTES_ROUTES_H

#include "Conversion/KernelToGPU/TileBuilder.h"

namespace mlir::opk::kernel {

// Each of these serves the accesses whose schedules name its route.

/// Gives the first resident chunk its loads by way of a tile in shared memory.
void transposeLoads(TileBuilder &t);

/// Asks the L2 cache for a later row.
void prefetchLoads(TileBuilder &t);

/// Does all the work on a thread's `row`, given whether that exists.
using RowsBuilder = function_ref<void(Expr row, Expr exists)>;

/// Does all the work of the block with that number, and leaves the builder in
/// its loop over `tiles`.
void bufferRows(TileBuilder &t, Expr block, RowTiles tiles,
                RowsBuilder buildRows);

} // namespace mlir::opk::kernel

#endif // OPK_LIB_CONVERSION_KERNELTOGPU_ROUTES_ROUTES_H
