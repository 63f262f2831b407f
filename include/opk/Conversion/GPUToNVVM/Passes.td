//===- Passes.td - From one thread's work to NVVM -------------------------===//

#ifndef OPK_CONVERSION_GPUTONVVM_PASSES_TD
#define OPK_CONVERSION_GPUTONVVM_PASSES_TD

include "opk/Dialect/Kernel/IR/KernelPass.td"

def LowerWarpReducePass : Opk_FunctionPass<"opk-lower-warp-reduce"> {
  let summary = "Lowers all-reduces and scans to shuffles, shared memory and cluster stores";
  let description = [{
    Lanes merge by shuffles, warps through shared memory, and the blocks of a cluster by
    asynchronous stores into each other's shared memory.
  }];
  let options = [Opk_ChipOption];
}

def LowerFp8Pass : Opk_FunctionPass<"opk-lower-fp8"> {
  let summary = "Lowers the conversions to and from fp8";
  let description = [{
    From sm_89 on, one instruction converts two elements. Older GPUs get the same
    results from arithmetic on the bits.
  }];
  let options = [Opk_ChipOption];
}

def ChainLaunchesPass : Opk_FunctionPass<"opk-chain-launches"> {
  let summary = "Lets a launch start, and then wait, while the one before it runs";
  let description = [{
    This is programmatic dependent launch (PDL), which hides most of a launch's latency.
    The pass does nothing before sm_90.
  }];
  let options = [Opk_ChipOption, Opk_TriggerOption];
}

def PipelineLoadsPass : Opk_FunctionPass<"opk-pipeline-loads"> {
  let summary = "Starts a loop's loads some iterations ahead, through a ring in shared memory";
  let description = [{
    It takes each `kernel.load` that has `stages`, in any loop of any kernel. A thread reads
    only what it copied, so the ring needs no barrier.
  }];
}

def LowerAccessesPass : Opk_FunctionPass<"opk-lower-accesses"> {
  let summary = "Lowers offsets to arithmetic, and accesses to pointers";
  let description = [{
    A buffer becomes one bare pointer, and each vector access states its alignment. Shared
    memory is allocated, and buffers whose lifetimes a barrier separates take the same.
    An asynchronous copy becomes `cp.async`, or before sm_80 a load and a store.
  }];
  let options = [Opk_ChipOption];
}

def OutlineKernelsPass : Pass<"opk-outline-kernels", "::mlir::ModuleOp"> {
  let summary = "Moves each launch's body into a `gpu.func`, sharing equal ones";
  let description = [{
    It sets launch bounds and the pointers' attributes, and moves into the kernel the scalar
    arithmetic that the host plan cannot evaluate.
  }];
  let dependentDialects = ["::mlir::gpu::GPUDialect", "::mlir::LLVM::LLVMDialect",
                           "::mlir::NVVM::NVVMDialect"];
  let options = [
    Option<"oneModule", "one-module", "bool", "false",
           "Put all kernels in one module, where separate ones compile in parallel">];
}

def MergeLaunchesPass : Pass<"opk-merge-launches", "::mlir::ModuleOp"> {
  let summary = "Runs the kernels of a batch in one grid";
  let description = [{
    Launches whose blocks have the same size become one, in which a block finds its launch by
    binary search. Equal kernels share their code. A call that needs a rare variant of any
    kernel launches them all apart.
  }];
  let dependentDialects = Opk_KernelDialects;
}

def ExpandMathPass : Pass<"opk-expand-math"> {
  let summary = "Chooses the cheapest instructions that each result's accuracy allows";
  let description = [{
    Only f32 is expanded. What is left goes to libdevice.
  }];
  let dependentDialects = ["::mlir::arith::ArithDialect", "::mlir::LLVM::LLVMDialect",
                           "::mlir::math::MathDialect", "::mlir::scf::SCFDialect",
                           "::mlir::vector::VectorDialect"];
}

def FreezePoisonPass : Pass<"opk-freeze-poison"> {
  let summary = "Gives some value to a conversion that is out of range";
  let description = [{
    A float that an integer cannot hold converts to poison, and LLVM may then drop the
    stores and the range checks that depend on it. So each such conversion goes through
    `llvm.freeze`, which takes no instruction.
  }];
  let dependentDialects = ["::mlir::LLVM::LLVMDialect"];
}

#endif // OPK_CONVERSION_GPUTONVVM_PASSES_TD
