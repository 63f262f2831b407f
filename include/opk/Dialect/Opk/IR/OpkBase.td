//===- OpkBase.td - The opk dialect and its building blocks ---------------===//

#ifndef OPK_DIALECT_OPK_IR_OPKBASE_TD
#define OPK_DIALECT_OPK_IR_OPKBASE_TD

include "mlir/IR/OpBase.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def Opk_Dialect : Dialect {
  let name = "opk";
  let cppNamespace = "::mlir::opk";
  let summary = "The deep-learning operators that are not matrix products";
  let description = [{
    The ops that users write, on ranked tensors with value semantics.

    Tensors have rank 0 to 8, and any extent may be `?`. A result's type may be
    more dynamic than its operands imply. Broadcasting is NumPy's, and also holds
    where a `?` turns out to be 1. A negative axis counts from the end. What
    cannot be checked here is checked at launch.

    A numeric attribute may be given as host scalars instead, by name:
    `ends(%a, %b)`. Their types follow the tensors' in the op's signature.

    A reduction takes `axes`, any set without repeats, and `keepdim`, which leaves the
    reduced dimensions in place with extent 1. No `axes` means all of them, and `[]`
    means none, where ONNX and PyTorch take it as all. An f16 or bf16 input may have
    an f32 result.

    f16 and bf16 compute in f32, and every op's result is rounded to its declared
    type, whether or not the op is fused. The order of a sum is not specified, so any
    part of it is a step that may overflow.
  }];
  let dependentDialects = ["::mlir::arith::ArithDialect",
                           "::mlir::math::MathDialect"];
  let hasOperationAttrVerify = 1;
  let hasRegionArgAttrVerify = 1;
  let hasRegionResultAttrVerify = 1;
  let extraClassDeclaration = [{
    /// On a function result: the argument whose buffer it may be given.
    static constexpr llvm::StringLiteral mayAliasName = "opk.may_alias";
    /// On a function argument or result: its outer strides are free.
    static constexpr llvm::StringLiteral stridedName = "opk.strided";
    /// On a function argument or result: a name for each extent, or "".
    static constexpr llvm::StringLiteral dimsName = "opk.dims";
    /// On a function argument or result: its dimensions as they lie in memory.
    static constexpr llvm::StringLiteral layoutName = "opk.layout";
    /// On a function argument or result: the bytes that its address is aligned to.
    static constexpr llvm::StringLiteral alignmentName = "opk.alignment";
    /// On a function: bounds and a divisor for named extents.
    static constexpr llvm::StringLiteral assumeName = "opk.assume";
    /// On an op: a hand-written schedule for the kernel that computes it.
    static constexpr llvm::StringLiteral scheduleName = "opk.schedule";
  }];
}

defvar Opk_Floats = [F16, BF16, F32, F64];
defvar Opk_Numbers = !listconcat(Opk_Floats, [I32, I64]);

class Opk_TensorOf<list<Type> types>
    : RankedTensorOf<types, [HasAnyRankOfPred<!range(9)>], "tensor (rank 0 to 8)">;

def Opk_FloatTensor : Opk_TensorOf<Opk_Floats>;
def Opk_NumberTensor : Opk_TensorOf<Opk_Numbers>;
def Opk_AnyTensor : Opk_TensorOf<!listconcat(Opk_Numbers, [I8, I1])>;
defvar Opk_StorageTypes = [UI8, F8E4M3FN, F8E5M2];
def Opk_OrderedTensor : Opk_TensorOf<!listconcat(Opk_Numbers, Opk_StorageTypes)>;
def Opk_StoredTensor : Opk_TensorOf<!listconcat(Opk_Numbers, [I8, I1], Opk_StorageTypes)>;
def Opk_MaskTensor : Opk_TensorOf<[I1]>;

def Opk_IndexTensor : Opk_TensorOf<[I32, I64]>;

class Opk_ShapeOf<Type type, string what> : Arg<type, what # ", for its shape alone">;

// A numeric attribute `NAME` may be given instead as the operand `dynamic_NAME`,
// which is written `NAME(%a)`.
def Opk_NumberAttr : AnyAttrOf<[I64Attr, F64Attr]>;
class Opk_HostInteger<string name>
    : Arg<Optional<AnyTypeOf<[I64, Index]>>, "`" # name # "`, as a host scalar">;
class Opk_HostNumber<string name>
    : Arg<Optional<AnyTypeOf<[I64, Index, F64]>>, "`" # name # "`, as a host scalar">;
class Opk_HostIntegers<string name>
    : Arg<Variadic<AnyTypeOf<[I64, Index]>>, "`" # name # "`, as host scalars">;

// The syntax of an op with `operands`, then optional `tensors` and host `scalars`.
class Opk_Format<string operands, list<string> scalars, list<string> tensors = []> {
  list<string> clauses = !listconcat(
      !foreach(name, tensors, "`" # name # "` `(` $" # name # " `)`"),
      !foreach(name, scalars, "`" # name # "` `(` $dynamic_" # name # " `)`"));
  string text = operands # " oilist(" # !interleave(clauses, " | ") #
                ") attr-dict `:` functional-type(operands, results)";
}

def Opk_ShapeRule : OpInterface<"ShapeRule"> {
  let cppNamespace = "::mlir::opk";
  let description = [{
    An op's one statement of what its operands' shapes must satisfy, and of its
    results' shapes. The verifier applies it to what the types reveal, and
    `opk-resolve-shapes` applies it again to get the checks to make at launch.
  }];
  let methods = [
    InterfaceMethod<"Returns a shape for each result, unless `shapes` fails.",
      "::llvm::SmallVector<::mlir::opk::Shape>", "inferShapes",
      (ins "::mlir::opk::ShapeBuilder &":$shapes)>,
    InterfaceMethod<"Whether an operand is taken for its shape alone.",
      "bool", "isShapeOnly", (ins "unsigned":$operand), [{}], [{ return false; }]>
  ];
  let verifyWithRegions = 1;
  let verify = [{ return ::mlir::opk::detail::verifyShapeRule($_op); }];
}

// For an op that has `Opk_ShapeOf` operands: a test of the number `operand`.
class Opk_ShapeOnly<string test> {
  code text = "bool isShapeOnly(unsigned operand) { return " # test # "; }";
}

class Opk_Op<string mnemonic, list<Trait> traits = []>
    : Op<Opk_Dialect, mnemonic,
         traits # [Pure, DeclareOpInterfaceMethods<Opk_ShapeRule>]> {
  let assemblyFormat = "operands attr-dict `:` functional-type(operands, results)";
}

#endif // OPK_DIALECT_OPK_IR_OPKBASE_TD
