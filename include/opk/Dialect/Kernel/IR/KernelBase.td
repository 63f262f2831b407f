//===- KernelBase.td - The kernel dialect and its schedule ----------------===//

#ifndef OPK_DIALECT_KERNEL_IR_KERNELBASE_TD
#define OPK_DIALECT_KERNEL_IR_KERNELBASE_TD

include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/EnumAttr.td"
include "mlir/IR/OpBase.td"

def Kernel_Dialect : Dialect {
  let name = "kernel";
  let cppNamespace = "::mlir::opk::kernel";
  let summary = "Kernels as formulas over a domain, and how to run them";
  let description = [{
    A kernel states what to compute at each point of a domain, and mentions no
    thread. Its schedule says which threads do it.

    This dialect is internal, and may change in any release.
  }];
  let dependentDialects = ["::mlir::arith::ArithDialect", "::mlir::LLVM::LLVMDialect"];
  let useDefaultAttributePrinterParser = 1;
  let hasConstantMaterializer = 1;
  let hasOperationAttrVerify = 1;
}

class Kernel_Enum<string name, string summary, list<string> cases>
    : I32Enum<name, summary,
              !foreach(i, !range(cases), I32EnumCase<cases[i], i, !tolower(cases[i])>)> {
  let cppNamespace = "::mlir::opk::kernel";
}

def Kernel_Orientation
    : Kernel_Enum<"Orientation", "what a vector runs along", ["Row", "Column"]>;
def Kernel_Scope : Kernel_Enum<"Scope", "the group of threads that shares a row",
                               ["Thread", "Warp", "Block", "Cluster", "Grid"]>;
def Kernel_Peel : Kernel_Enum<"Peel", "which ends of a row go one element at a time",
                              ["None", "Tail", "Ends"]>;
def Kernel_Aligned : Kernel_Enum<"Aligned", "which accesses are known to be aligned",
                                 ["All", "Stores", "Matching", "Main"]>;
def Kernel_Lanes : Kernel_Enum<"Lanes", "how a vector may lie across segments",
                               ["Whole", "Straddled", "Periodic", "Gathered"]>;
def Kernel_LanesAttr : EnumAttr<Kernel_Dialect, Kernel_Lanes, "lanes">;
def Kernel_Route : Kernel_Enum<"Route", "how data travels between memory and a thread",
                               ["Direct", "Prefetched", "Pipelined", "Transposed", "Buffered",
                                "Cached"]>;
def Kernel_Alignment : Kernel_Enum<"Alignment", "how a vector comes to be aligned",
                                   ["Tested", "Covered", "Guarded", "Peeled"]>;
def Kernel_Forms : I32BitEnum<"Forms", "the ways in which a vector may be formed", [
    I32BitEnumCaseBit<"Contiguous", 0, "contiguous">,
    I32BitEnumCaseBit<"Broadcast", 1, "broadcast">,
    I32BitEnumCaseBit<"Straddle", 2, "straddle">,
    I32BitEnumCaseBit<"Gather", 3, "gather">]> {
  let cppNamespace = "::mlir::opk::kernel";
  let printBitEnumQuoted = 0;
}

def Kernel_Along : Kernel_Enum<"Along", "the dimensions of a block", ["X", "Y", "Both"]>;
def Kernel_Threads : EnumAttr<Kernel_Dialect, Kernel_Along, "along">;

def Kernel_Order : Kernel_Enum<"Order", "the direction of a scan", ["Forward", "Backward"]>;
def Kernel_OrderAttr : EnumAttr<Kernel_Dialect, Kernel_Order, "order">;

class Kernel_Count<string default, string summary>
    : DefaultValuedParameter<"int64_t", default, summary>;
class Kernel_Choice<EnumInfo choices, string default> : EnumParameter<choices> {
  let defaultValue = choices.cppType # "::" # default;
}

def Kernel_AccessAttr : AttrDef<Kernel_Dialect, "Access"> {
  let mnemonic = "access";
  let summary = "The schedule of one load or store";
  let description = [{
    `opk-plan-accesses` writes it. The variant's guard checks what it assumes, and the
    lowering obeys it.

    `forms` lists the code that a vector gets, of which a thread runs the first that
    applies. Without `gather`, the guard sees to it that one does. With a, b and c for
    three segments:

        contiguous   a0 a1 a2 a3    one vector access
        broadcast    a0 a0 a0 a0    one scalar load
        straddle     a0 a0 b0 b0    two scalar loads, and a choice for each lane
        gather       a2 b0 b1 c0    a scalar access for each lane

    Where segments have at least `probe` elements, a thread that would gather first tests
    whether its own vector lies within one.

    `alignment` is that of a contiguous vector. With | for a multiple of 16 bytes:

        guarded   |x x x x|. . . .|   the guard has checked it
        peeled    |. . h h|x x x x|   the row's head h goes apart, so that it is
        tested    |. . x x|x x . .|   the thread looks, and may move it in pieces
        covered   |. c x x|x x c .|   the same, but it loads whole pairs of words c

    | `route` | the data |
    |---|---|
    | `direct` | goes between global memory and registers. |
    | `prefetched` | does too, but a later row's is first brought into the L2 cache: that of the block's next iteration, or that which is `bytes` ahead for each SM. |
    | `pipelined` | is copied `stages` iterations of its loop ahead, into the thread's own part of a ring in shared memory. |
    | `transposed` | is read with adjacent threads on adjacent rows, into a tile in shared memory. |
    | `buffered` | passes through shared memory as about `bytes` of short rows, which move by vectors whatever their length. |
    | `cached` | is a histogram's, of which shared memory has only the first bins that a block meets. |
  }];
  let parameters = (ins
    Kernel_Choice<Kernel_Forms, "Gather">:$forms,
    Kernel_Choice<Kernel_Alignment, "Tested">:$alignment,
    Kernel_Count<"0", "if not 0, the shortest segment that a thread tests">:$probe,
    Kernel_Choice<Kernel_Route, "Direct">:$route,
    Kernel_Count<"0", "what the route takes at a time">:$bytes,
    Kernel_Count<"0", "the iterations that the route has in flight">:$stages);
  let assemblyFormat = "`<` struct(params) `>`";
  let extraClassDeclaration = [{
    bool has(Forms forms) const { return bitEnumContainsAny(getForms(), forms); }
    bool isAligned() const {
      return getAlignment() == Alignment::Guarded || getAlignment() == Alignment::Peeled;
    }
  }];
}

def Kernel_AccessPolicyAttr : AttrDef<Kernel_Dialect, "AccessPolicy"> {
  let mnemonic = "accesses";
  let summary = "What a schedule asks of its kernel's loads and stores";
  let description = [{
    From these three choices, `opk-plan-accesses` gives each access its `#kernel.access`.

    `aligned` says which accesses need no test of their address. The guard checks `all`, or
    only the `stores`. Peeling aligns the `main` access, and with `matching` the guard also
    checks that those with the same index are as far from aligned as that one is.

    `lanes` says how a vector may lie across the contiguous segments of an access:

        whole       |a a a a|b b b b|   within one
        straddled   |a a a b|b b b b|   across two of a broadcast
        periodic    |a a b b|c c d d|   across several, as the first vector does
        gathered    |a a a b|b b c c|   in any way

    `route`, `bytes` and `stages` go to the accesses that can take them.
  }];
  let parameters = (ins
    Kernel_Choice<Kernel_Aligned, "All">:$aligned,
    Kernel_Choice<Kernel_Lanes, "Whole">:$lanes,
    Kernel_Choice<Kernel_Route, "Direct">:$route,
    Kernel_Count<"0", "as for an access">:$bytes,
    Kernel_Count<"0", "likewise">:$stages);
  let assemblyFormat = "`<` struct(params) `>`";
}

def Kernel_ScheduleAttr : AttrDef<Kernel_Dialect, "Schedule"> {
  let mnemonic = "schedule";
  let summary = "Which threads compute which points of a kernel's domain";
  let description = [{
    The domain is rows by columns, and reductions run along a row. Each row has
    `blocks` blocks of `threads` threads, and each thread takes `unroll` vectors at
    a time. That many columns are a tile. A row that is not `looped` is one tile
    for each of its blocks, and stays in registers between reductions.

    With `orientation = row`, a vector holds `vector` columns of one row, and
    adjacent threads share a row. With `column`, it holds one column of `vector`
    rows, and adjacent threads take adjacent rows.

    `peel` takes elements apart from the vectors. For rows of 11 elements and vectors of
    4, with | for an aligned address:

        tail   |v v v v|v v v v|t t t .|          the row starts aligned
        ends   |. . h h|v v v v|v v v v|t . . .|  it may start anywhere

    Without it, a row is a whole number of vectors.

    `threads`, `rows` and `blocks` may be left out. `opk-specialize` then derives
    them from the extents, as operands of the kernel if those are dynamic.
  }];
  let parameters = (ins
    EnumParameter<Kernel_Scope>:$scope,
    Kernel_Choice<Kernel_Orientation, "Row">:$orientation,
    DefaultValuedParameter<"bool", "false">:$looped,
    Kernel_Count<"1", "elements in a vector">:$vector,
    Kernel_Choice<Kernel_Peel, "None">:$peel,
    Kernel_Count<"1", "vectors that a thread has in flight">:$unroll,
    Kernel_Count<"0", "threads of a block for each row">:$threads,
    Kernel_Count<"0", "rows, or vectors of rows, in a block">:$rows,
    Kernel_Count<"0", "blocks for each row">:$blocks,
    Kernel_Count<"0", "a bound on a block whose size is dynamic">:$max_threads,
    Kernel_Count<"0", "blocks that must fit on an SM">:$occupancy,
    Kernel_Count<"0", "if not 0, the warps for each SM, which loop over rows">:$persistent,
    Kernel_Count<"32", "bits in a row or column number">:$index,
    OptionalParameter<"AccessPolicyAttr", "what only `Scheduling/` reads">:$accesses);
  let assemblyFormat = "`<` struct(params) `>`";
  let genVerifyDecl = 1;
}

class Kernel_Trait<string name> : NativeOpTrait<name # "Trait"> {
  let cppNamespace = "::mlir::opk::kernel";
}
// The op leaves something in memory: it is what a kernel is run for.
def Kernel_Output : Kernel_Trait<"Output">;
// The points of a kernel meet at the op, which implements `Collective` in
// Conversion/KernelToGPU/Collectives.
def Kernel_Collective : Kernel_Trait<"Collective">;
// The op's results are for a whole row, and take a sweep over it.
def Kernel_ReducesRow : TraitList<[Kernel_Collective, Kernel_Trait<"ReducesRow">]>;

def Kernel_Reduction : OpInterface<"Reduction"> {
  let cppNamespace = "::mlir::opk::kernel";
  let description = [{
    An op that merges states of one or more values. `combiner` takes two states and
    yields one. It is associative and commutative, and has `identities`.

    With a `rescale` region, a state is a reference and a term that is relative to it.
    Online softmax is the example: the largest exponent, and a sum of exponentials.
    `combiner` then treats the two apart, and `rescale(term, from, to)` moves a term to
    the merged reference before terms are combined. Merging n states at once costs n
    rescalings, where merging them in pairs would cost twice that.
  }];
  let methods = [
    InterfaceMethod<"", "::mlir::ArrayAttr", "getIdentities">,
    InterfaceMethod<"", "::mlir::Region &", "getCombiner">,
    InterfaceMethod<"", "::mlir::Region &", "getRescale">,
    InterfaceMethod<"", "::mlir::Operation::operand_range", "getValues">,
  ];
  let verifyWithRegions = 1;
  let verify = [{ return ::mlir::opk::kernel::detail::verifyReduction($_op); }];
}

def Kernel_Effect : OpInterface<"Effect"> {
  let cppNamespace = "::mlir::opk::kernel";
  let description = [{
    An op that touches memory, and can be made conditional. A condition is a
    scalar: it holds for a whole vector or for none of it.
  }];
  let methods = [
    InterfaceMethod<"", "::mlir::Value", "getCondition">,
    InterfaceMethod<"", "::mlir::MutableOperandRange", "getConditionMutable">,
  ];
}

def Kernel_MemoryAccess : OpInterface<"MemoryAccess", [Kernel_Effect]> {
  let cppNamespace = "::mlir::opk::kernel";
  let description = "A load or a store.";
  let methods = [
    InterfaceMethod<"", "::mlir::TypedValue<::mlir::MemRefType>", "getBuffer">,
    InterfaceMethod<"", "::mlir::OpOperand &", "getBufferMutable">,
    InterfaceMethod<"", "::mlir::Operation::operand_range", "getIndices">,
    InterfaceMethod<"", "::mlir::MutableOperandRange", "getIndicesMutable">,
    InterfaceMethod<"", "::mlir::Value", "getValue">,
    InterfaceMethod<"", "::std::optional<uint64_t>", "getAlignment">,
  ];
  let verify = [{ return ::mlir::opk::kernel::detail::verifyAccess($_op); }];
}

#endif // OPK_DIALECT_KERNEL_IR_KERNELBASE_TD
