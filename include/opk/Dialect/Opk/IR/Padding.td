//===- Padding.td - Joining, padding and sliding windows ------------------===//

#ifndef OPK_DIALECT_OPK_IR_PADDING_TD
#define OPK_DIALECT_OPK_IR_PADDING_TD

include "opk/Dialect/Opk/IR/OpkBase.td"

def Opk_ConcatOp : Opk_Op<"concat", [SameOperandsAndResultElementType]> {
  let summary = "Joins tensors along one axis";
  let description = [{
    The other extents must be equal, and nothing broadcasts. An operand may be empty.

    ```mlir
    %y = opk.concat %past, %new {axis = 1}
        : (tensor<4x?x64xf16>, tensor<4x1x64xf16>) -> tensor<4x?x64xf16>
    ```
  }];
  let arguments = (ins Arg<Variadic<Opk_StoredTensor>, "One or more tensors">:$parts, I64Attr:$axis);
  let results = (outs Opk_StoredTensor:$y);
}

def Opk_PadOp : Opk_Op<"pad", [AttrSizedOperandSegments, AllElementTypesMatch<["x", "y"]>]> {
  let summary = "Extends or crops each dimension at its ends";
  let description = [{
    Adds `low` elements before each dimension, and `high` after it. As in `numpy.pad`, `mode` is
    `"constant"`, `"edge"`, `"reflect"` or `"wrap"`, and an amount may exceed the extent.

    A negative amount crops. With `"constant"`, an extent n becomes `n + low + high`. The other
    modes crop first, and need an element to be left in a dimension that they extend.

    ```mlir
    %y = opk.pad %x value(%fill) {low = [0, 1], high = [0, 2]}
        : (tensor<?x8xf32>, tensor<f32>) -> tensor<?x11xf32>
    ```
  }];
  let arguments = (ins Arg<Opk_StoredTensor, "The input">:$x,
                       Arg<Optional<Opk_StoredTensor>, "The constant, of rank 0, in place of 0">:$value,
                       Opk_HostIntegers<"low">:$dynamic_low,
                       Opk_HostIntegers<"high">:$dynamic_high,
                       OptionalAttr<I64ArrayAttr>:$low,
                       OptionalAttr<I64ArrayAttr>:$high,
                       DefaultValuedStrAttr<StrAttr, "constant">:$mode);
  let results = (outs Opk_StoredTensor:$y);
  let assemblyFormat = Opk_Format<"$x", ["low", "high"], ["value"]>.text;
  let extraClassDeclaration = [{
    /// `low` and `high`.
    std::array<Shape, 2> getAmounts(ShapeBuilder &shapes);
  }];
}

class Opk_SlidingOp<string mnemonic, dag tensors, string tensorFormat, list<string> sameElements>
    : Opk_Op<mnemonic, [AttrSizedOperandSegments, AllElementTypesMatch<sameElements>]> {
  let arguments = !con(tensors, (ins
    Opk_HostIntegers<"sizes">:$dynamic_sizes,
    Opk_HostIntegers<"strides">:$dynamic_strides,
    Opk_HostIntegers<"dilations">:$dynamic_dilations,
    I64ArrayAttr:$axes,
    OptionalAttr<I64ArrayAttr>:$sizes,
    OptionalAttr<I64ArrayAttr>:$strides,
    OptionalAttr<I64ArrayAttr>:$dilations));
  let assemblyFormat = Opk_Format<tensorFormat, ["sizes", "strides", "dilations"]>.text;
  code slideMethods = [{
    /// How the window slides along each of `axes`, unless `shapes` fails.
    SmallVector<Slide> getSlides(ShapeBuilder &shapes);
  }];
  let extraClassDeclaration = slideMethods;
}

def Opk_WindowsOp : Opk_SlidingOp<"windows",
    (ins Arg<Opk_StoredTensor, "The input">:$x), "$x", ["x", "y"]> {
  let summary = "Each position of a sliding window";
  let description = [{
    As NumPy's `sliding_window_view`. Each of `axes` counts the window's positions, which are
    `strides` apart. For each of them, a trailing dimension runs over the window's `sizes`
    elements, which are `dilations` apart. Both default to ones. A window that is longer than its
    axis is refused.

    Pooling is `opk.pad`, this op and a reduction, which fuse into one kernel.

    ```mlir
    %y = opk.windows %x {axes = [1, 2], sizes = [3, 3], strides = [2, 2]}
        : (tensor<?x9x9xf32>) -> tensor<?x4x4x3x3xf32>
    ```
  }];
  let results = (outs Opk_StoredTensor:$y);
}

def Opk_WindowsGradOp : Opk_SlidingOp<"windows_grad",
    (ins Opk_ShapeOf<Opk_NumberTensor, "The forward op's input">:$x,
         Arg<Opk_NumberTensor, "The gradient of its result">:$dy), "$x `,` $dy", ["x", "dy", "dx"]> {
  let summary = "The gradient of `opk.windows`";
  let description = [{
    Each element is the sum of `dy` over the windows that hold it.

    ```mlir
    %dx = opk.windows_grad %x, %dy {axes = [0], sizes = [3]}
        : (tensor<8xf32>, tensor<6x3xf32>) -> tensor<8xf32>
    ```
  }];
  let results = (outs Opk_NumberTensor:$dx);
  let extraClassDeclaration = slideMethods # Opk_ShapeOnly<"operand == 0">.text;
}

#endif // OPK_DIALECT_OPK_IR_PADDING_TD
