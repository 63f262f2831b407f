//===- Passes.td - The passes that decide how kernels run -----------------===//

#ifndef OPK_SCHEDULING_PASSES_TD
#define OPK_SCHEDULING_PASSES_TD

include "opk/Dialect/Kernel/IR/KernelPass.td"

def SpecializePass : Opk_FunctionPass<"opk-specialize"> {
  let summary = "Gives each kernel its variants, each a guard and a schedule";
  let description = [{
    The rules of each strategy offer schedules, under conditions that are host values, which
    static shapes fold. A schedule that a kernel already has wins over them, and so do those
    that a tuning file has for its extents.

    Each load and store gets a schedule of its own, which says how its vectors are formed and
    aligned, and by which route its data travels. The guard checks what those assume.
  }];
  let options = [
    Opk_ChipOption,
    Option<"schedule", "schedule", "std::string", "",
           "The fields of a schedule for every kernel, or `fallback`">];
}

def SplitReductionsPass : Opk_FunctionPass<"opk-split-reductions"> {
  let summary = "Splits a reduction of grid scope into partial and final stages";
  let description = [{
    The blocks of a launch cannot wait for each other. So each stores a partial state, and
    a second kernel merges these in a fixed order.
  }];
  let options = [Opk_ChipOption];
}

def ExplainLaunchesPass : Pass<"opk-explain-launches", "::mlir::func::FuncOp"> {
  let summary = "Follows each launch with the bytes that it moves, and the temporaries that it writes";
  let description = "Only `opk-run --explain` runs it. It adds a `plan.explain` after each scheduled kernel.";
}

def PrintTrafficPass : Pass<"opk-print-traffic", "::mlir::ModuleOp"> {
  let summary = "Prints the launches of each function, and the bytes that each moves, as JSON";
  let description = [{
    It follows `opk-to-schedules`, and changes nothing. The figures are estimates for static
    shapes and aligned tensors, and leave out conditionals, loops and the matrix ops. Where a
    kernel sweeps its rows several times, each sweep counts at least a byte for each element,
    which stands for its arithmetic. The PyTorch backend decides by them what to claim.
  }];
  let options = [Option<"sms", "sms", "int64_t", "132", "The SMs of the GPU">];
}

#endif // OPK_SCHEDULING_PASSES_TD
