//===- KernelPass.td - What the passes over kernels share -----------------===//

#ifndef OPK_DIALECT_KERNEL_IR_KERNELPASS_TD
#define OPK_DIALECT_KERNEL_IR_KERNELPASS_TD

include "mlir/Pass/PassBase.td"

defvar Opk_KernelDialects = [
  "::mlir::arith::ArithDialect", "::mlir::gpu::GPUDialect",
  "::mlir::LLVM::LLVMDialect", "::mlir::math::MathDialect",
  "::mlir::NVVM::NVVMDialect", "::mlir::opk::kernel::KernelDialect",
  "::mlir::opk::plan::PlanDialect", "::mlir::scf::SCFDialect",
  "::mlir::vector::VectorDialect"];

class Opk_FunctionPass<string name> : Pass<name, "::mlir::func::FuncOp"> {
  let dependentDialects = Opk_KernelDialects;
}

def Opk_ChipOption : Option<"chip", "chip", "std::string", [{"sm_90"}],
                            "The architecture to compile for">;

def Opk_TriggerOption : Option<"pdlTrigger", "pdl-trigger", "bool", "true",
                               "Let the next launch start before a kernel has ended">;

#endif // OPK_DIALECT_KERNEL_IR_KERNELPASS_TD
