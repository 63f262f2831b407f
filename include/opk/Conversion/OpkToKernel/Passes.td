//===- Passes.td - From ops to kernels ------------------------------------===//

#ifndef OPK_CONVERSION_OPKTOKERNEL_PASSES_TD
#define OPK_CONVERSION_OPKTOKERNEL_PASSES_TD

include "opk/Dialect/Kernel/IR/KernelPass.td"

def DecomposePass : Pass<"opk-decompose", "::mlir::ModuleOp"> {
  let summary = "Turns each op into a kernel, and each tensor into a buffer";
  let description = [{
    A `kernel.run` is a formula at each point of a domain, with loads, stores and
    reductions. Conditionals and loops become `plan.if` and `plan.while`. No later pass
    knows an op by name.
  }];
  let options = [Opk_ChipOption];
  let dependentDialects = !listconcat(Opk_KernelDialects, ["::mlir::memref::MemRefDialect"]);
}

#endif // OPK_CONVERSION_OPKTOKERNEL_PASSES_TD
