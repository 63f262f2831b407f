//===- Passes.td - The passes over unscheduled kernels --------------------===//

#ifndef OPK_DIALECT_KERNEL_TRANSFORMS_PASSES_TD
#define OPK_DIALECT_KERNEL_TRANSFORMS_PASSES_TD

include "opk/Dialect/Kernel/IR/KernelPass.td"

def HoistKernelsPass : Opk_FunctionPass<"opk-hoist-kernels"> {
  let summary = "Takes kernels out of the loops and conditionals that they do not need";
  let description = [{
    A kernel whose inputs do not change between iterations runs before its loop. A
    conditional of elementwise kernels becomes kernels whose loads and data errors are
    conditional, which fusion then makes one.
  }];
}

def OrderDimsPass : Opk_FunctionPass<"opk-order-dims"> {
  let summary = "Orders each kernel's dimensions, and each temporary, as memory is ordered";
  let description = [{
    A kernel takes the order of what it reads, and passes it on to the temporaries that it
    writes. So a transpose that only renames axes becomes a copy, which fusion removes.
    A kernel that fills a buffer of the caller's keeps the order of that buffer.
  }];
}

def FusePass : Opk_FunctionPass<"opk-fuse"> {
  let summary = "Fuses kernels over the same rows, and inlines cheap producers";
  let description = [{
    A kernel is fused with its producer if it reads each value at the point that computes
    it. Failing that, an elementwise producer is inlined at its consumer's load index, unless
    that would repeat costly work. Kernels that read one buffer are fused horizontally.
    A reduction over a small window is unrolled, and then fuses as an elementwise kernel.

    A fusion may hold only if a dynamic extent is not broadcast. The function then has
    two versions, and a `plan.choose` between them.
  }];
}

def ResolveAliasesPass : Opk_FunctionPass<"opk-resolve-aliases"> {
  let summary = "Makes it safe to give a result the buffer that it may alias";
  let description = [{
    A result that could overwrite an element of the argument before its last read is
    written after that read if it can wait. Otherwise it is written to the workspace, and
    copied at the end. In the same way, the source of a `plan.carry` is written straight
    to its target where that is safe.
  }];
}

def ExplainFusionPass : Opk_FunctionPass<"opk-explain-fusion"> {
  let summary = "Notes on each temporary buffer why it was not fused away";
  let description = "Only `opk-run --explain` runs it. The note is the buffer's `kernel.reason`.";
}

def BatchKernelsPass : Opk_FunctionPass<"opk-batch-kernels"> {
  let summary = "Brings together unrelated kernels that may share their launches";
  let description = [{
    Each kernel of such a batch goes into a `plan.choose` of one variant, which has the batch's
    number as `kernel.batch`. A kernel of one point is instead run by the first row of a reduction.
  }];
}

def RelaxMathPass : Opk_FunctionPass<"opk-relax-math"> {
  let summary = "Gives cheaper formulas to divisions, `exp` and `tanh` that are summed or rounded to 16 bits";
  let description = [{
    A value that also reaches a comparison, an integer or a wider result in another way keeps its formula.
  }];
}

def CollapseDimsPass : Opk_FunctionPass<"opk-collapse-dims"> {
  let summary = "Makes every domain rows by columns, and every buffer flat";
  let description = [{
    Each access gets a `kernel.offset` for the row and one for the column, in which
    adjacent dimensions are merged wherever that access allows. An elementwise kernel is
    one row.
  }];
}

def DeduplicatePass : Opk_FunctionPass<"opk-deduplicate"> {
  let summary = "Finds the equal kernels of a function, so that each is compiled once";
  let description = [{
    The first goes into a `plan.template`, and each of the others becomes a `plan.instance`.
    Kernels are equal if they differ only in which arguments and buffers they have.
  }];
}

#endif // OPK_DIALECT_KERNEL_TRANSFORMS_PASSES_TD
