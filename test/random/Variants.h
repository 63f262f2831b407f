//===- Variants.h - Chooses and prunes the variants of kernels ------------===//

#ifndef OPK_TEST_RANDOM_VARIANTS_H
#define OPK_TEST_RANDOM_VARIANTS_H

#include "opk/Host/Module.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace opk::tester {

/// Before `opk-specialize`: writes on most kernels one of the schedules that
/// the heuristics would consider if the kernel's extents were unknown.
void forceSchedules(mlir::func::FuncOp function, unsigned architecture,
                    uint64_t seed);

/// Launches an entry point, with the buffers of the call that is to be made.
using Launcher = llvm::function_ref<llvm::Error(const host::Function &)>;

/// After `opk-plan-memory`: erases the kernels that a call does not reach. The
/// guards stay, and it is the runtime that says which of them hold.
llvm::Error pruneVariants(mlir::func::FuncOp function, unsigned architecture,
                          Launcher launch);

} // namespace opk::tester

#endif // OPK_TEST_RANDOM_VARIANTS_H
