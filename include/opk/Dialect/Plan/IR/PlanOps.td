//===- PlanOps.td - What the host does for a call -------------------------===//

#ifndef OPK_DIALECT_PLAN_IR_PLANOPS_TD
#define OPK_DIALECT_PLAN_IR_PLANOPS_TD

include "mlir/Dialect/LLVMIR/LLVMOpBase.td"
include "mlir/IR/BuiltinAttributeInterfaces.td"
include "mlir/IR/OpBase.td"
include "mlir/Interfaces/InferTypeOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def Plan_Dialect : Dialect {
  let name = "plan";
  let cppNamespace = "::mlir::opk::plan";
  let summary = "What the host does for a call";
  let description = [{
    A lowered function is a section of host values (sizes, checks, buffers, and
    `arith` on them), followed by steps: kernels, and choices among them. It is
    never compiled. It is stored in the module as data, for the runtime to
    interpret.

    This dialect is internal, and may change in any release.
  }];
  let dependentDialects = ["::mlir::LLVM::LLVMDialect"];
  let extraClassDeclaration = [{
    /// On a function argument or result whose type has been permuted into the order
    /// of memory: for each of its dimensions, the number that the caller knows it by.
    static constexpr llvm::StringLiteral layoutName = "plan.layout";
    /// On a function argument or result: the bytes that its address is aligned to.
    static constexpr llvm::StringLiteral alignmentName = "plan.alignment";
  }];
}

class Plan_Op<string mnemonic, list<Trait> traits = []>
    : Op<Plan_Dialect, mnemonic, traits>;

def Plan_RequireOp : Plan_Op<"require"> {
  let summary = "Refuses the call unless a condition holds";
  let description = [{
    All requirements are checked before anything is launched. `origin` names the
    user's op, and `{0}`, `{1}` and so on in `message` stand for `values`.
  }];
  let arguments = (ins I1:$condition, StrAttr:$origin, StrAttr:$message,
                       Variadic<Index>:$values);
  let assemblyFormat = "$condition `,` $origin `:` $message (`(` $values^ `)`)? attr-dict";
  let hasCanonicalizeMethod = 1;
}

def Plan_ExplainOp : Plan_Op<"explain"> {
  let summary = "What people are told of the launch before it";
  let description = "It moves about `bytes`, and has a note for each temporary that it writes.";
  let arguments = (ins Index:$bytes, StrArrayAttr:$notes);
  let assemblyFormat = "$bytes `,` $notes attr-dict";
  let extraClassDeclaration = [{
    /// The one that follows `launch`, or null.
    static ExplainOp after(Operation *launch);
  }];
}

def Plan_OpaqueOp : Plan_Op<"opaque", [Pure]> {
  let summary = "A host value, without the arithmetic that it came from";
  let description = [{
    Passes draw facts from how a size is computed: a product of sizes is not negative,
    and each factor divides it. A program's own arithmetic may wrap, so that such facts
    do not hold. It reaches the ops only through this one, which no pass looks behind.
  }];
  let arguments = (ins Index:$input);
  let results = (outs Index:$result);
  let assemblyFormat = "$input attr-dict";
  let hasFolder = 1;
}

def Plan_AssumeOp : Plan_Op<"assume", [Pure]> {
  let summary = "An extent, with what the program promises of it";
  let description = "A `plan.require` has checked each promise before the result is used.";
  let arguments = (ins Index:$input, I64Attr:$min, I64Attr:$max, I64Attr:$multiple_of);
  let results = (outs Index:$result);
  let assemblyFormat = "$input `from` $min `to` $max `by` $multiple_of attr-dict";
}

def Plan_ViewOp : Plan_Op<"view", [Pure, AttrSizedOperandSegments,
                                   AllElementTypesMatch<["source", "result"]>]> {
  let summary = "The same elements, with stated extents";
  let description = [{
    `extents` has a value for each `?` of the result. Equal values are how passes
    know that two dynamic extents are equal. The elements are dense, unless there are
    `strides`, one for each dimension.
  }];
  let arguments = (ins AnyTypeOf<[AnyRankedTensor, AnyMemRef]>:$source,
                       Variadic<Index>:$extents, Variadic<Index>:$strides);
  let results = (outs AnyTypeOf<[AnyRankedTensor, AnyMemRef]>:$result);
  let assemblyFormat = [{
    $source `[` $extents `]` (`by` `[` $strides^ `]`)? attr-dict `:` type($source) `to` type($result)
  }];
  let builders = [OpBuilder<(ins "Type":$type, "Value":$source, "ValueRange":$extents), [{
    build($_builder, $_state, type, source, extents, ValueRange());
  }]>];
  let hasVerifier = 1;
}

def Plan_BufferOp : Plan_Op<"buffer"> {
  let summary = "Device memory that kernels write";
  let description = [{
    A buffer that the function returns is the caller's. Any other is given a place
    in the workspace by `plan.place`.
  }];
  let arguments = (ins Variadic<Index>:$extents);
  let results = (outs Res<AnyMemRef, "", [MemAlloc]>:$result);
  let assemblyFormat = "`[` $extents `]` attr-dict `:` type($result)";
  let hasVerifier = 1;
}

def Plan_DenseAttr : ElementsAttrBase<CPred<"::llvm::isa<::mlir::DenseIntOrFPElementsAttr>($_self)">,
                                      "dense numbers"> {
  let storageType = "::mlir::DenseElementsAttr";
  let returnType = storageType;
}

def Plan_ConstantOp : Plan_Op<"constant", [Pure, AllShapesMatch<["value", "result"]>,
                                           AllElementTypesMatch<["value", "result"]>]> {
  let summary = "Device memory with fixed contents, stored beside the kernels";
  let arguments = (ins Plan_DenseAttr:$value);
  let results = (outs AnyStaticShapeMemRef:$result);
  let assemblyFormat = "$value attr-dict `->` type($result)";
}

def Plan_ErrorsOp : Plan_Op<"errors", [Pure]> {
  let summary = "The caller's buffer for data errors, whose address may be null";
  let results = (outs AnyStaticShapeMemRef:$result);
  let assemblyFormat = "attr-dict `:` type($result)";
}

def Plan_PlaceOp : Plan_Op<"place"> {
  let summary = "Puts a buffer at a byte offset in the workspace";
  let arguments = (ins AnyMemRef:$buffer, Index:$offset);
  let assemblyFormat = "$buffer `at` $offset attr-dict `:` type($buffer)";
}

def Plan_WorkspaceOp : Plan_Op<"workspace"> {
  let summary = "The bytes of workspace that the enclosing block needs";
  let arguments = (ins Index:$size);
  let assemblyFormat = "$size attr-dict";
}

def Plan_AddressOp : Plan_Op<"address", [Pure]> {
  let summary = "A buffer's address, as a number";
  let arguments = (ins AnyMemRef:$buffer);
  let results = (outs Index:$result);
  let assemblyFormat = "$buffer attr-dict `:` type($buffer)";
}

def Plan_StrideOp : Plan_Op<"stride", [Pure]> {
  let summary = "A stride, in elements, of an argument or a result that the caller lays out";
  let arguments = (ins AnyMemRef:$buffer, ConfinedAttr<I64Attr, [IntNonNegative]>:$dimension);
  let results = (outs Index:$result);
  let assemblyFormat = "$dimension `of` $buffer attr-dict `:` type($buffer)";
}

def Plan_PointerOp : Plan_Op<"pointer", [Pure]> {
  let summary = "A buffer's address, as a kernel takes it";
  let description = [{
    `invariant` promises that nothing writes the buffer while a kernel that uses
    this pointer runs.
  }];
  let arguments = (ins AnyMemRef:$buffer, UnitAttr:$invariant);
  let results = (outs LLVM_PointerInAddressSpace<1>:$result);
  let assemblyFormat = "(`invariant` $invariant^)? $buffer attr-dict `:` type($buffer)";
}

class Plan_FactOp<string mnemonic, string what> : Plan_Op<mnemonic, [Pure]> {
  let summary = what;
  let results = (outs Index:$result);
  let assemblyFormat = "attr-dict";
}

def Plan_SMCountOp : Plan_FactOp<"sm_count", "How many SMs the device has">;
def Plan_SharedLimitOp : Plan_FactOp<"shared_limit", "The bytes of shared memory that a block may have">;
def Plan_MaxTurnsOp : Plan_FactOp<"max_turns", "The call's bound on a loop's iterations, or 0 for none">;

def Plan_ChooseOp : Plan_Op<"choose",
    [RecursiveMemoryEffects, SingleBlock, NoTerminator, NoRegionArguments]> {
  let summary = "Runs the first variant whose guards hold";
  let regions = (region SizedRegion<1>:$variants);
  let assemblyFormat = "$variants attr-dict";
  let builders = [OpBuilder<(ins), [{ $_state.addRegion()->emplaceBlock(); }]>];
  let skipDefaultBuilders = 1;
  let hasVerifier = 1;
}

// Its effects are left unknown, so that it stays even if it is empty.
def Plan_VariantOp : Plan_Op<"variant",
    [SingleBlock, NoTerminator, NoRegionArguments,
     AttrSizedOperandSegments, HasParent<"ChooseOp">]> {
  let summary = "One way to do a choice's work";
  let description = [{
    `guard` must not depend on any address or stride, so that the workspace can be sized
    before the caller has allocated anything. `address_guard` may.
  }];
  let arguments = (ins Optional<I1>:$guard, Optional<I1>:$address_guard);
  let regions = (region SizedRegion<1>:$steps);
  let assemblyFormat = [{
    (`if` $guard^)? (`if_addresses` $address_guard^)? $steps attr-dict
  }];
}

def Plan_RepeatOp : Plan_Op<"repeat", [SingleBlock, NoTerminator]> {
  let summary = "Runs steps a number of times that the host knows";
  let description = "The block's argument counts them from 0.";
  let arguments = (ins Index:$count);
  let regions = (region SizedRegion<1>:$steps);
  let assemblyFormat = "$count $steps attr-dict";
  let hasVerifier = 1;
}

def Plan_TemplateOp : Plan_Op<"template", [SingleBlock, NoTerminator, NoRegionArguments]> {
  let summary = "Runs steps that are compiled once, and run elsewhere too";
  let description = [{
    `inputs` are the host values that the steps were made from, with all that those follow
    from. A pass that rewrites the steps may use any value that follows from the inputs.
  }];
  let arguments = (ins I64Attr:$id, Variadic<AnyType>:$inputs);
  let regions = (region SizedRegion<1>:$steps);
  let assemblyFormat = "$id `(` ($inputs^ `:` type($inputs))? `)` $steps attr-dict";
}

def Plan_InstanceOp : Plan_Op<"instance"> {
  let summary = "Runs the steps of the earlier template with that `id`, on other inputs";
  let arguments = (ins I64Attr:$id, Variadic<AnyType>:$inputs);
  let assemblyFormat = "$id `(` ($inputs^ `:` type($inputs))? `)` attr-dict";
}

def Plan_ConditionOp : Plan_Op<"condition"> {
  let summary = "A handle by which a kernel decides the step that has it";
  let results = (outs Res<I64, "", [MemAlloc]>:$handle);
  let assemblyFormat = "attr-dict";
}

def Plan_IfOp : Plan_Op<"if", [SingleBlock, NoTerminator, NoRegionArguments]> {
  let summary = "Runs the steps that a kernel of the first region decides on";
  let arguments = (ins I64:$handle);
  let regions = (region SizedRegion<1>:$test, SizedRegion<1>:$then, SizedRegion<1>:$otherwise);
  let assemblyFormat = "$handle $test `then` $then `else` $otherwise attr-dict";
}

def Plan_WhileOp : Plan_Op<"while", [SingleBlock, NoTerminator, NoRegionArguments]> {
  let summary = "Runs steps for as long as a kernel decides";
  let description = "`test` decides on the first iteration, and each iteration on the next.";
  let arguments = (ins I64:$handle);
  let regions = (region SizedRegion<1>:$test, SizedRegion<1>:$iteration);
  let assemblyFormat = "$handle $test `do` $iteration attr-dict";
}

def Plan_CarryOp : Plan_Op<"carry"> {
  let summary = "Gives a buffer the contents of another";
  let description = [{
    That is how values enter a loop and leave a region. `opk-resolve-aliases` makes
    the two one buffer where it can, and a copy where it cannot.
  }];
  let arguments = (ins AnyMemRef:$source, AnyMemRef:$target);
  let assemblyFormat = "$source `into` $target attr-dict `:` type($source) `,` type($target)";
}

#endif // OPK_DIALECT_PLAN_IR_PLANOPS_TD
