//===- Passes.td - From NVVM to machine code ------------------------------===//

#ifndef OPK_TARGET_CUBIN_PASSES_TD
#define OPK_TARGET_CUBIN_PASSES_TD

include "opk/Dialect/Kernel/IR/KernelPass.td"

def AssemblePass : Pass<"opk-assemble", "::mlir::ModuleOp"> {
  let summary = "Compiles each `gpu.module` to a cubin, PTX and bitcode";
  let description = [{
    Does the work of `gpu-module-to-binary`, through the same target interface, but on
    all cores, and keeps three forms of each module from one run of LLVM.
  }];
  let dependentDialects = ["::mlir::gpu::GPUDialect", "::mlir::LLVM::LLVMDialect",
                           "::mlir::NVVM::NVVMDialect"];
  let options = [Opk_ChipOption,
                 Option<"bitcodeOnly", "bitcode-only", "bool", "false",
                        "Make only what the emulator needs, in a tenth of the time">];
}

#endif // OPK_TARGET_CUBIN_PASSES_TD
