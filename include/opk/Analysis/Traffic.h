//===- Traffic.h - The bytes that a launch moves --------------------------===//

#ifndef OPK_ANALYSIS_TRAFFIC_H
#define OPK_ANALYSIS_TRAFFIC_H

#include "opk/Dialect/Kernel/IR/KernelOps.h"

namespace mlir::opk {

/// The bytes that a scheduled kernel moves, as a host value. `getSize` says
/// what each size counts as.
Expr buildTraffic(ImplicitLocOpBuilder &b, kernel::RunOp run,
                  function_ref<Expr(Value)> getSize);

/// The same for an algorithm's launch, which is taken to touch each of its
/// buffers once.
Expr buildTraffic(ImplicitLocOpBuilder &b, gpu::LaunchOp launch);

} // namespace mlir::opk

#endif // OPK_ANALYSIS_TRAFFIC_H
