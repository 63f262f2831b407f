//===- KernelOps.td - The ops of the kernel dialect -----------------------===//

#ifndef OPK_DIALECT_KERNEL_IR_KERNELOPS_TD
#define OPK_DIALECT_KERNEL_IR_KERNELOPS_TD

include "opk/Dialect/Kernel/IR/KernelBase.td"

include "mlir/Dialect/LLVMIR/LLVMOpBase.td"
include "mlir/IR/OpAsmInterface.td"
include "mlir/Interfaces/InferTypeOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

class Kernel_Op<string mnemonic, list<Trait> traits = []>
    : Op<Kernel_Dialect, mnemonic, traits>;

// Unlike `I1`, its accessor does not cast, so `opk-vectorize` can look at an op
// whose operands it has already widened.
def Kernel_Predicate : Type<I1.predicate, I1.summary>, BuildableType<I1.builderCall>;

//===----------------------------------------------------------------------===//
// Kernels as formulas
//===----------------------------------------------------------------------===//

def Kernel_RunOp : Kernel_Op<"run",
    [AttrSizedOperandSegments, RecursiveMemoryEffects, SingleBlock, NoTerminator,
     DeclareOpInterfaceMethods<OpAsmOpInterface, ["getAsmBlockArgumentNames"]>]> {
  let summary = "Evaluates a body at every point of a domain";
  let description = [{
    The body's arguments are the point's coordinates. Points that differ only in the
    `reduced` dimensions form a row. A value is per element if it depends on a
    reduced coordinate other than through a `kernel.reduce`, and otherwise per row.
    A store to a per-row address happens once, even for an empty row.

    `opk-collapse-dims` leaves every kernel with two dimensions, rows and columns.
    `at_launch` has a value for each of the schedule's `threads`, `rows` and
    `blocks` that the attribute leaves out.

    ```mlir
    kernel.run "sum" (%i < %m, %j < %n) reduce [1] {
      %v = kernel.load %x[%i, %j] : memref<?x?xf32> -> f32
      %s = kernel.reduce %v : f32 identities [0.0 : f32] {
      ^bb0(%a: f32, %b: f32):
        %c = arith.addf %a, %b : f32
        kernel.yield %c : f32
      }
      kernel.store %s, %y[%i] : f32 -> memref<?xf32>
    }
    ```
  }];
  let arguments = (ins StrAttr:$label, Variadic<Index>:$extents,
                       DenseI64ArrayAttr:$reduced,
                       OptionalAttr<Kernel_ScheduleAttr>:$schedule,
                       Variadic<Index>:$at_launch);
  let regions = (region SizedRegion<1>:$region);
  let builders = [OpBuilder<(ins "StringRef":$label, "ValueRange":$extents,
                                 "ArrayRef<int64_t>":$reduced)>];
  let skipDefaultBuilders = 1;
  let hasCustomAssemblyFormat = 1;
  let hasVerifier = 1;
  let extraClassDeclaration = [{
    Block::BlockArgListType getCoordinates() { return getBody()->getArguments(); }
    bool isReduced(int64_t dimension) { return llvm::is_contained(getReduced(), dimension); }

    /// Whether the domain is rows by columns, and every buffer is flat.
    bool isCollapsed();
    Value getRow() { return getCoordinates()[0]; }
    Value getColumn() { return getCoordinates()[1]; }
  }];
}

def Kernel_LoadOp : Kernel_Op<"load", [AttrSizedOperandSegments, Kernel_MemoryAccess]> {
  let summary = "Reads an element, or a vector of adjacent ones";
  let description = [{
    Gives zero where `condition` is false. `alignment` is that of a vector, in bytes.
    With `stages`, `opk-pipeline-loads` starts it that many iterations of its loop ahead.
  }];
  let arguments = (ins Arg<AnyMemRef, "", [MemRead]>:$buffer, Variadic<Index>:$indices,
                       Optional<Kernel_Predicate>:$condition, OptionalAttr<I64Attr>:$alignment,
                       OptionalAttr<ConfinedAttr<I64Attr, [IntPositive]>>:$stages);
  let results = (outs AnyType:$value);
  let assemblyFormat = [{
    $buffer `[` $indices `]` (`if` $condition^)? (`align` $alignment^)? (`stages` $stages^)?
    attr-dict `:` type($buffer) `->` type($value)
  }];
  let builders = [OpBuilder<(ins "Value":$buffer, "ValueRange":$indices,
                                 CArg<"Value", "{}">:$condition), [{
    build($_builder, $_state, ::mlir::getElementTypeOrSelf(buffer), buffer, indices, condition, {});
  }]>, OpBuilder<(ins "Type":$type, "Value":$buffer, "ValueRange":$indices, "Value":$condition,
                      "IntegerAttr":$alignment), [{
    build($_builder, $_state, type, buffer, indices, condition, alignment, {});
  }]>];
}

def Kernel_StoreOp : Kernel_Op<"store",
    [AttrSizedOperandSegments, Kernel_MemoryAccess,
     Kernel_Output]> {
  let summary = "Writes an element, or a vector of adjacent ones";
  let arguments = (ins AnyType:$value, Arg<AnyMemRef, "", [MemWrite]>:$buffer,
                       Variadic<Index>:$indices, Optional<Kernel_Predicate>:$condition,
                       OptionalAttr<I64Attr>:$alignment);
  let assemblyFormat = [{
    $value `,` $buffer `[` $indices `]` (`if` $condition^)? (`align` $alignment^)?
    attr-dict `:` type($value) `->` type($buffer)
  }];
  let builders = [OpBuilder<(ins "Value":$value, "Value":$buffer, "ValueRange":$indices,
                                 CArg<"Value", "{}">:$condition), [{
    build($_builder, $_state, value, buffer, indices, condition, {});
  }]>];
}

def Kernel_ColumnSumOp : Kernel_Op<"column_sum",
    [AttrSizedOperandSegments, Kernel_MemoryAccess, HasParent<"RunOp">,
     Kernel_Output, Kernel_Collective]> {
  let summary = "Writes the sum of a value down each column";
  let description = [{
    The address depends on the column alone. The sum is rounded to the buffer's type, and
    is 0 if there are no rows.

    A `partial` sum covers only the rows that one block loops over. The buffer then
    has a row of its own for each such group of rows.
  }];
  let arguments = (ins AnyFloat:$value, Arg<AnyMemRef, "", [MemWrite]>:$buffer,
                       Variadic<Index>:$indices, Optional<Kernel_Predicate>:$condition,
                       OptionalAttr<I64Attr>:$alignment, UnitAttr:$partial);
  let assemblyFormat = [{
    (`partial` $partial^)? $value `,` $buffer `[` $indices `]` (`if` $condition^)?
    attr-dict `:` type($value) `->` type($buffer)
  }];
  let builders = [OpBuilder<(ins "Value":$value, "Value":$buffer, "ValueRange":$indices), [{
    build($_builder, $_state, value, buffer, indices, {}, {});
  }]>];
}

def Kernel_ReportOp : Kernel_Op<"report",
    [MemoryEffects<[MemWrite]>, Kernel_Effect,
     Kernel_Output]> {
  let summary = "Records a data error where `fault` is true";
  let description = [{
    `error` indexes the module's `kernel.data_errors`. The caller sees the lowest error
    reported, with its lowest `index`.
  }];
  let arguments = (ins I64Attr:$error, I1:$fault, Index:$index, Optional<Kernel_Predicate>:$condition);
  let assemblyFormat = "$error `on` $fault `at` $index (`if` $condition^)? attr-dict";
}

def Kernel_BroadcastIndexOp : Kernel_Op<"broadcast_index", [Pure]> {
  let summary = "A coordinate in a dimension that may be broadcast";
  let description = "0 if the host value `extent` is 1, and otherwise `coordinate`.";
  let arguments = (ins Index:$coordinate, Index:$extent);
  let results = (outs Index:$result);
  let assemblyFormat = "$coordinate `over` $extent attr-dict";
  let hasFolder = 1;
}

def Kernel_Fp8Attr : TypeAttrOf<AnyTypeOf<[F8E4M3FN, F8E5M2]>>;

class Kernel_Fp8Op<string mnemonic, Type from, Type to>
    : Kernel_Op<mnemonic, [Pure] # ElementwiseMappable.traits> {
  let arguments = (ins TypeOrValueSemanticsContainer<from, "scalar or vector">:$in, Kernel_Fp8Attr:$format);
  let results = (outs TypeOrValueSemanticsContainer<to, "scalar or vector">:$out);
  let assemblyFormat = "$in `,` $format attr-dict `:` type($in) `to` type($out)";
}

def Kernel_ExtendFp8Op : Kernel_Fp8Op<"extend_fp8", I8, F32> {
  let summary = "The number whose bits a byte holds";
  let description = "It is exact. No value in a kernel has an fp8 type.";
}

def Kernel_TruncateFp8Op : Kernel_Fp8Op<"truncate_fp8", F32, I8> {
  let summary = "The bits of the nearest finite fp8";
  let description = "It rounds to nearest even and saturates, as the hardware does. NaN gives 0x7F.";
}

def Kernel_OffsetOp : Kernel_Op<"offset", [Pure, AttrSizedOperandSegments]> {
  let summary = "Where a row or a column lies in a buffer";
  let description = [{
    Splits `position` into coordinates over `extents`, the last one fastest, and sums
    their products with `strides`. Both lists are host values. Each access has its
    own lists, so a dense one needs no division whatever the others need.

    The positions over which the offset moves by one step are a *segment*. `lanes` says
    how a vector of positions lies across them, as in `#kernel.accesses`.
  }];
  let arguments = (ins AnySignlessIntegerOrIndex:$position, Variadic<Index>:$extents,
                       Variadic<Index>:$strides,
                       DefaultValuedAttr<Kernel_LanesAttr, "Lanes::Gathered">:$lanes);
  let results = (outs Index:$result);
  let assemblyFormat = [{
    $position `in` `[` $extents `]` `by` `[` $strides `]` (`lanes` $lanes^)? attr-dict
    `:` type($position)
  }];
  let hasVerifier = 1;
}

class Kernel_ReductionOp<string mnemonic, list<Trait> traits = []>
    : Kernel_Op<mnemonic, traits # [Kernel_Reduction]> {
  let results = (outs Variadic<AnyType>:$results);
  let regions = (region SizedRegion<1>:$combiner, MaxSizedRegion<1>:$rescale);
  string mergeFormat = [{
    `identities` $identities $combiner (`rescale` $rescale^)? attr-dict
  }];
}

class Kernel_SameTypesAsValues : RangedTypesMatchWith<
    "results have the values' types", "values", "results", "$_self">;

def Kernel_ReduceOp : Kernel_ReductionOp<"reduce",
    [Pure, Kernel_SameTypesAsValues<>, HasParent<"RunOp">,
     Kernel_ReducesRow]> {
  let summary = "Merges a state from each element of a row";
  let description = [{
    The order is unspecified, but depends only on the schedule and the addresses.
    A `partial` reduction covers only this block's share of the row.
  }];
  let arguments = (ins Variadic<AnyType>:$values, ArrayAttr:$identities, UnitAttr:$partial);
  let assemblyFormat = "(`partial` $partial^)? $values `:` type($values)" # mergeFormat;
}

def Kernel_GroupReduceOp : Kernel_ReductionOp<"group_reduce", [Pure, Kernel_Collective]> {
  let summary = "Gives each element the merged state of its group of adjacent columns";
  let description = [{
    `size` is a power of two that divides the row's length. Once `opk-vectorize` has
    merged each vector's elements, it counts adjacent threads instead.
  }];
  let arguments = (ins Variadic<AnyType>:$values, ArrayAttr:$identities,
                       ConfinedAttr<I64Attr, [IntPositive]>:$size);
  let assemblyFormat = "$values `by` $size `:` type($values) `->` type($results)" # mergeFormat;
}

def Kernel_ScanOp : Kernel_ReductionOp<"scan",
    [Pure, AttrSizedOperandSegments, Kernel_SameTypesAsValues<>, HasParent<"RunOp">,
     Kernel_Collective]> {
  let summary = "Merges the states of the elements before each one in its row";
  let description = [{
    The combiner need not be commutative: its first state is the earlier one. With
    `reverse`, the row starts at its last element. `at` is the element's index in its row.

    Where several blocks share a row, they tell each other their totals in `status`,
    which must hold zeros at first. A kernel has one scan, and no other collective.
  }];
  let arguments = (ins Variadic<AnyType>:$values, Index:$at, Optional<AnyMemRef>:$status,
                       ArrayAttr:$identities, UnitAttr:$reverse);
  let assemblyFormat = [{
    (`reverse` $reverse^)? $values `at` $at (`by` $status^ `:` type($status))? `over` type($values)
  }] # mergeFormat;
}

def Kernel_BinCountOp : Kernel_Op<"bincount",
    [AttrSizedOperandSegments, Kernel_MemoryAccess, HasParent<"RunOp">,
     Kernel_Output, Kernel_Collective]> {
  let summary = "Counts the elements of a row that fall in each bin";
  let description = [{
    The row's `bins` counts start at `indices`. An element is counted if `condition`
    holds, and its `value` is then below `bins`. `at` is the element's index in its row.

    A `partial` count adds a block's share to counts that started as zeros.
  }];
  let arguments = (ins I32:$value, Index:$at, Index:$bins, Arg<MemRefOf<[I64]>, "", [MemWrite]>:$buffer,
                       Variadic<Index>:$indices, Optional<Kernel_Predicate>:$condition,
                       OptionalAttr<I64Attr>:$alignment, UnitAttr:$partial);
  let assemblyFormat = [{
    (`partial` $partial^)? $value `of` $bins `at` $at `in` $buffer `[` $indices `]`
    (`if` $condition^)? attr-dict `:` type($buffer)
  }];
}

def Kernel_RadixSelectOp : Kernel_Op<"radix_select",
    [Pure, HasParent<"RunOp">,
     Kernel_ReducesRow]> {
  let summary = "Finds the digit of the element of some rank in a row";
  let description = [{
    Each element that is a `candidate` has a `digit` below 256. If those are put in
    order, the one at `rank`, counted from 0, has the digit `found`, and is at `rest`
    among those that have it. `at` is the element's index in its row.
  }];
  let arguments = (ins I32:$digit, Index:$at, I1:$candidate, Index:$rank);
  let results = (outs I32:$found, Index:$rest);
  let assemblyFormat = "$rank `by` $digit `at` $at `if` $candidate attr-dict";
  let extraClassDeclaration = "static constexpr int64_t digitBits = 8, bins = 256;";
}

def Kernel_FindDigitOp : Kernel_Op<"find_digit"> {
  let summary = "Ends a `kernel.radix_select`, given the count of each digit";
  let description = "The counts start at `index`. A whole warp takes part.";
  let arguments = (ins Arg<MemRefOf<[I32, I64]>, "", [MemRead]>:$buffer, Index:$index, Index:$rank);
  let results = (outs I32:$found, Index:$rest);
  let assemblyFormat = "$rank `in` $buffer `[` $index `]` attr-dict `:` type($buffer)";
}

def Kernel_DecideOp : Kernel_Op<"decide",
    [MemoryEffects<[MemWrite]>, AttrSizedOperandSegments, Kernel_Effect,
     Kernel_Output]> {
  let summary = "Sets the condition of a `plan.if` or a `plan.while`";
  let description = [{
    A loop counts its iterations in `counter`, which the `first` decision resets. When they
    reach the call's bound, a `value` that is true is instead the data error `error`.
  }];
  let arguments = (ins I64:$handle, I1:$value, Optional<MemRefOf<[I64]>>:$counter,
                       Optional<Kernel_Predicate>:$condition, UnitAttr:$first,
                       DefaultValuedAttr<I64Attr, "0">:$error);
  let assemblyFormat = [{
    $handle `to` $value (`counting` $counter^ `:` type($counter))? (`if` $condition^)? attr-dict
  }];
}

def Kernel_PartOp : Kernel_Op<"part", [Pure, HasParent<"RunOp">]> {
  let summary = "Which of its row's blocks this is";
  let results = (outs Index:$result);
  let assemblyFormat = "attr-dict";
}

def Kernel_YieldOp : Kernel_Op<"yield", [Pure, Terminator]> {
  let summary = "Gives the values of a reduction's region";
  let arguments = (ins Variadic<AnyType>:$values);
  let assemblyFormat = "$values attr-dict `:` type($values)";
}

include "opk/Dialect/Kernel/IR/TileOps.td"

#endif // OPK_DIALECT_KERNEL_IR_KERNELOPS_TD
