//===- Offsets.h - Offsets as arithmetic ----------------------------------===//

#ifndef OPK_LIB_TRANSFORMS_OFFSETS_H
#define OPK_LIB_TRANSFORMS_OFFSETS_H

#include "opk/Dialect/Kernel/Schedule.h"

namespace mlir::opk {

/// Replaces the offsets in `launch` by multiplications and shifts, which the
/// host prepares.
void lowerOffsets(gpu::LaunchOp launch, const kernel::Schedule &schedule);

/// What `op` gives for a known position, as a host value.
Expr evaluateOffset(ImplicitLocOpBuilder &b, kernel::OffsetOp op,
                    int64_t position);

} // namespace mlir::opk

#endif // OPK_LIB_TRANSFORMS_OFFSETS_H
