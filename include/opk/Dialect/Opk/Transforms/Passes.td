//===- Passes.td - The passes over a program's ops ------------------------===//

#ifndef OPK_DIALECT_OPK_TRANSFORMS_PASSES_TD
#define OPK_DIALECT_OPK_TRANSFORMS_PASSES_TD

include "opk/Dialect/Kernel/IR/KernelPass.td"

def VerifyProgramPass : Pass<"opk-verify-program", "::mlir::ModuleOp"> {
  let summary = "Refuses a module that is not an opk program";
  let description = [{
    A program is functions of one block, on the supported types, made of `opk` ops, `arith` and
    `math` ops, and calls that do not recurse. The pass changes nothing.
  }];
}

def ApplyLayoutsPass : Pass<"opk-apply-layouts", "::mlir::func::FuncOp"> {
  let summary = "Puts the dimensions of arguments and results in the order of memory";
  let description = [{
    A tensor with an `opk.layout` gets the permuted type, and an `opk.transpose` stands
    between it and the program. Later passes thus see only row-major tensors, and fuse
    the transposes away. The layout and any `opk.alignment` stay as attributes of the
    `plan` dialect, for the module's signature.
  }];
  let dependentDialects = ["::mlir::opk::OpkDialect", "::mlir::opk::plan::PlanDialect"];
}

def ResolveShapesPass : Pass<"opk-resolve-shapes", "::mlir::func::FuncOp"> {
  let summary = "Gives each dynamic extent a host value, and states the checks to make at launch";
  let description = [{
    Every tensor of dynamic shape passes through a `plan.view` of its extents.
    Extents that a check makes equal become the same value, as do those that
    `opk.dims` gives one name. What `opk.assume` promises is checked, and then told to
    later passes by a `plan.assume`. The program's arithmetic on host scalars is
    rewritten in the ops that the host plan has.
  }];
  let dependentDialects = ["::mlir::arith::ArithDialect", "::mlir::math::MathDialect",
                           "::mlir::opk::plan::PlanDialect", "::mlir::tensor::TensorDialect"];
}

#endif // OPK_DIALECT_OPK_TRANSFORMS_PASSES_TD
