//===- Collective.td - What scheduling and lowering ask of a collective ---===//

#ifndef OPK_SCHEDULING_COLLECTIVE_TD
#define OPK_SCHEDULING_COLLECTIVE_TD

include "mlir/IR/OpBase.td"

def Kernel_CollectiveInterface : OpInterface<"Collective"> {
  let cppNamespace = "::mlir::opk::kernel";
  let description = [{
    An op at which the points of a kernel meet. A method is called on the first such op
    of each kind in a kernel, and answers for all of that kind.

    Each is an external model in a file of its own, under
    `lib/Conversion/KernelToGPU/Collectives`.
  }];
  let methods = [
    InterfaceMethod<"Whether it has a way to work under a schedule.",
                    "bool", "supports", (ins "const Schedule &":$schedule)>,
    InterfaceMethod<"What it then needs of the sizes, as a host value.",
                    "Expr", "buildGuard",
                    (ins "ImplicitLocOpBuilder &":$b, "const Schedule &":$schedule,
                         "const Geometry &":$geometry),
                    "", "return Expr::boolean(b, true);">,
    InterfaceMethod<[{
      Needed only if it supports the fallback in neither orientation. Rewrites its work as
      new kernels of other ops, just before its own kernel, and returns those.
    }], "SmallVector<RunOp>", "separate", (ins), "", "return {};">,
    InterfaceMethod<"Whether several blocks share its work, and cannot yet merge theirs.",
                    "bool", "needsSplit">,
    InterfaceMethod<[{
      Adds the buffers and launches by which those blocks merge. If later sweeps need its
      result, it returns what builds the op in each stage, and otherwise null.
    }], "StageBuilder", "split", (ins "Stages &":$stages)>,
    InterfaceMethod<"What builds its share of the kernel's tiles.",
                    "std::unique_ptr<CollectiveLowering>", "createLowering",
                    (ins "TileBuilder &":$tiles)>,
  ];
}

#endif // OPK_SCHEDULING_COLLECTIVE_TD
