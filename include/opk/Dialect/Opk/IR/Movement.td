//===- Movement.td - Ops that move or create elements ---------------------===//

#ifndef OPK_DIALECT_OPK_IR_MOVEMENT_TD
#define OPK_DIALECT_OPK_IR_MOVEMENT_TD

include "opk/Dialect/Opk/IR/OpkBase.td"

//===----------------------------------------------------------------------===//
// Windows
//===----------------------------------------------------------------------===//

class Opk_WindowOp<string mnemonic, dag tensors, string tensorFormat,
                   list<string> sameElements, list<string> optionalTensors = []>
    : Opk_Op<mnemonic, [AttrSizedOperandSegments, AllElementTypesMatch<sameElements>]> {
  let arguments = !con(tensors, (ins
    Opk_HostIntegers<"starts">:$dynamic_starts,
    Opk_HostIntegers<"ends">:$dynamic_ends,
    Opk_HostIntegers<"steps">:$dynamic_steps,
    I64ArrayAttr:$axes,
    OptionalAttr<I64ArrayAttr>:$starts,
    OptionalAttr<I64ArrayAttr>:$ends,
    OptionalAttr<I64ArrayAttr>:$steps,
    OptionalAttr<I64ArrayAttr>:$decrease_axes));
  let assemblyFormat =
      Opk_Format<tensorFormat, ["starts", "ends", "steps"], optionalTensors>.text;
  code windowMethods = [{
    /// The window along each dimension of `x`, unless `shapes` fails.
    SmallVector<Window> getWindows(ShapeBuilder &shapes);
  }];
  let extraClassDeclaration = windowMethods;
  let extraClassDefinition = [{
    SmallVector<Window> $cppClass::getWindows(ShapeBuilder &shapes) {
      return detail::getWindows(
          shapes, getX(), getAxes(), getDecreaseAxesAttr(),
          shapes.integers("starts", getStartsAttr(), getDynamicStarts()),
          shapes.integers("ends", getEndsAttr(), getDynamicEnds()),
          shapes.integers("steps", getStepsAttr(), getDynamicSteps(),
                          Shape(getAxes().size(), shapes.constant(1))));
    }
  }];
}

def Opk_Shift : Arg<Optional<Opk_TensorOf<[I64]>>, "How far the window moves along each of `axes`">;

def Opk_SliceOp : Opk_WindowOp<"slice",
    (ins Arg<Opk_StoredTensor, "The input">:$x, Opk_Shift:$shift), "$x", ["x", "y"], ["shift"]> {
  let summary = "A window of a tensor";
  let description = [{
    Takes `start:end:step` along each of `axes`, as Python does. A negative bound
    counts from the end, and every bound is then clamped. A step may be negative,
    which PyTorch does not allow, but not 0. `steps` defaults to ones.

    Each of `decrease_axes` must come out with length 1, and is dropped.

    `shift` is data on the device, such as a loop's counter, with one element for each of
    `axes`. It moves the window, once the bounds are resolved, and keeps its size. If that takes
    any element out of `x`, the result is all zeros, and the first element of `shift` that does
    so is a data error. PyTorch and Paddle read such an index on the host.

    ```mlir
    %y = opk.slice %x ends(%n) {axes = [1], starts = [1]}
        : (tensor<4x?xf32>, i64) -> tensor<4x?xf32>
    ```
  }];
  let results = (outs Opk_StoredTensor:$y);
}

def Opk_SliceGradOp : Opk_WindowOp<"slice_grad",
    (ins Opk_ShapeOf<Opk_StoredTensor, "The forward op's input">:$x,
         Arg<Opk_StoredTensor, "The gradient of its result">:$dy), "$x `,` $dy",
    ["x", "dy", "dx"]> {
  let summary = "The gradient of `opk.slice`";
  let description = [{
    `dy` inside the window, and 0 outside it, written in one pass.

    ```mlir
    %dx = opk.slice_grad %x, %dy {axes = [0], starts = [2], ends = [3], decrease_axes = [0]}
        : (tensor<3x8xf32>, tensor<8xf32>) -> tensor<3x8xf32>
    ```
  }];
  let results = (outs Opk_StoredTensor:$dx);
  let extraClassDeclaration = windowMethods # Opk_ShapeOnly<"operand == 0">.text;
}

def Opk_SetValueOp : Opk_WindowOp<"set_value",
    (ins Arg<Opk_StoredTensor, "The input">:$x,
         Arg<Opk_StoredTensor, "What the window is set to">:$value,
         Opk_Shift:$shift), "$x `,` $value", ["x", "value", "y"], ["shift"]> {
  let summary = "A tensor with one window replaced";
  let description = [{
    `x`, with the window of `opk.slice` replaced by `value`, which broadcasts to it.
    Where the result is given the buffer of `x` (`opk.may_alias`), only the window is
    touched. A `shift` that takes the window out of `x` is the same data error, and
    replaces nothing.

    ```mlir
    %y = opk.set_value %x, %value {axes = [1], starts = [0], ends = [8], steps = [2]}
        : (tensor<?x16xf32>, tensor<f32>) -> tensor<?x16xf32>
    ```
  }];
  let results = (outs Opk_StoredTensor:$y);
}

//===----------------------------------------------------------------------===//
// Copies and rearrangements
//===----------------------------------------------------------------------===//

def Opk_ExpandAsOp : Opk_Op<"expand_as", [AllElementTypesMatch<["x", "y"]>]> {
  let summary = "Broadcasts a tensor to the shape of another";
  let description = [{
    ```mlir
    %y = opk.expand_as %x, %like : (tensor<?x1xf32>, tensor<?x?xi1>) -> tensor<?x?xf32>
    ```
  }];
  let arguments = (ins Arg<Opk_StoredTensor, "The input">:$x,
                       Opk_ShapeOf<Opk_StoredTensor, "A tensor of any element type">:$like);
  let results = (outs Opk_StoredTensor:$y);
  let extraClassDeclaration = Opk_ShapeOnly<"operand == 1">.text;
}

def Opk_ExpandAsGradOp : Opk_Op<"expand_as_grad", [AllElementTypesMatch<["x", "dy", "dx"]>]> {
  let summary = "The gradient of `opk.expand_as`";
  let description = [{
    `dy`, summed back to the shape of `x`. A sum over nothing is +0.

    ```mlir
    %dx = opk.expand_as_grad %x, %dy : (tensor<?x1xf32>, tensor<?x?xf32>) -> tensor<?x1xf32>
    ```
  }];
  let arguments = (ins Opk_ShapeOf<Opk_NumberTensor, "The forward op's input">:$x,
                       Arg<Opk_NumberTensor, "The gradient of its result">:$dy);
  let results = (outs Opk_NumberTensor:$dx);
  let extraClassDeclaration = Opk_ShapeOnly<"operand == 0">.text;
}

def Opk_ExpandOp : Opk_Op<"expand", [AllElementTypesMatch<["x", "y"]>]> {
  let summary = "Broadcasts a tensor and a shape against each other";
  let description = [{
    As ONNX's Expand: a 1 in `shape` keeps the extent of `x`. PyTorch and Paddle
    write -1 for that, which is refused here.

    ```mlir
    %y = opk.expand %x {shape = [2, 1, 6]} : (tensor<3x1xf32>) -> tensor<2x3x6xf32>
    ```
  }];
  let arguments = (ins Arg<Opk_StoredTensor, "The input">:$x,
                       Opk_HostIntegers<"shape">:$dynamic_shape,
                       OptionalAttr<I64ArrayAttr>:$shape);
  let results = (outs Opk_StoredTensor:$y);
  let assemblyFormat = Opk_Format<"$x", ["shape"]>.text;
}

def Opk_TileOp : Opk_Op<"tile", [AllElementTypesMatch<["x", "y"]>]> {
  let summary = "Repeats a tensor along each dimension";
  let description = [{
    As `numpy.tile`: the shorter of the shape and `repeats` gets leading ones. A
    count may be 0.

    ```mlir
    %y = opk.tile %x {repeats = [2, 1, 3]} : (tensor<?x4xi32>) -> tensor<2x?x12xi32>
    ```
  }];
  let arguments = (ins Arg<Opk_StoredTensor, "The input">:$x,
                       Opk_HostIntegers<"repeats">:$dynamic_repeats,
                       OptionalAttr<I64ArrayAttr>:$repeats);
  let results = (outs Opk_StoredTensor:$y);
  let assemblyFormat = Opk_Format<"$x", ["repeats"]>.text;
}

def Opk_TileGradOp : Opk_Op<"tile_grad", [AllElementTypesMatch<["x", "dy", "dx"]>]> {
  let summary = "The gradient of `opk.tile`";
  let description = [{
    `dy`, summed over the copies.

    ```mlir
    %dx = opk.tile_grad %x, %dy {repeats = [3]} : (tensor<4xf32>, tensor<12xf32>) -> tensor<4xf32>
    ```
  }];
  let arguments = (ins Opk_ShapeOf<Opk_NumberTensor, "The forward op's input">:$x,
                       Arg<Opk_NumberTensor, "The gradient of its result">:$dy,
                       Opk_HostIntegers<"repeats">:$dynamic_repeats,
                       OptionalAttr<I64ArrayAttr>:$repeats);
  let results = (outs Opk_NumberTensor:$dx);
  let assemblyFormat = Opk_Format<"$x `,` $dy", ["repeats"]>.text;
  let extraClassDeclaration = Opk_ShapeOnly<"operand == 0">.text;
}

def Opk_ReshapeOp : Opk_Op<"reshape", [AllElementTypesMatch<["x", "y"]>]> {
  let summary = "The same elements in another shape";
  let description = [{
    One extent may be -1, and is inferred. 0 means 0, where ONNX and Paddle take it
    to copy the input's extent. No data moves, unless a result must be filled from an
    argument or from another result.

    ```mlir
    %y = opk.reshape %x {shape = [-1, 32]} : (tensor<?x4x8xf16>) -> tensor<?x32xf16>
    ```
  }];
  let arguments = (ins Arg<Opk_StoredTensor, "The input">:$x,
                       Opk_HostIntegers<"shape">:$dynamic_shape,
                       OptionalAttr<I64ArrayAttr>:$shape);
  let results = (outs Opk_StoredTensor:$y);
  let assemblyFormat = Opk_Format<"$x", ["shape"]>.text;
}

def Opk_TransposeOp : Opk_Op<"transpose", [AllElementTypesMatch<["x", "y"]>]> {
  let summary = "Permutes the dimensions of a tensor";
  let description = [{
    As `numpy.transpose`: dimension `i` of the result is dimension `perm[i]` of `x`.
    Without `perm`, the dimensions are reversed.

    ```mlir
    %y = opk.transpose %x {perm = [0, 2, 1]} : (tensor<?x4x8xf32>) -> tensor<?x8x4xf32>
    ```
  }];
  let arguments = (ins Arg<Opk_StoredTensor, "The input">:$x, OptionalAttr<I64ArrayAttr>:$perm);
  let results = (outs Opk_StoredTensor:$y);
  let extraClassDeclaration = [{
    /// For each dimension of the result, that of `x`, counted from the start.
    SmallVector<unsigned> getSourceDimensions();
  }];
}

//===----------------------------------------------------------------------===//
// Creation
//===----------------------------------------------------------------------===//

def Opk_RangeOp : Opk_Op<"range", [AttrSizedOperandSegments]> {
  let summary = "An arithmetic progression";
  let description = [{
    Element `i` is `start + i * step`, computed in i64 if all three bounds are
    integers, and otherwise in f64 with no fused multiply-add. It is then converted
    to the result's type. The length is `max(0, ceil((end - start) / step))`, which
    is exact for integers. `start` defaults to 0, and `step` to 1. A zero step, or a
    bound that is not finite, is refused.

    ```mlir
    %y = opk.range end(%n) {start = 0, step = 2} : (i64) -> tensor<?xi32>
    ```
  }];
  let arguments = (ins Opk_HostNumber<"start">:$dynamic_start,
                       Opk_HostNumber<"end">:$dynamic_end,
                       Opk_HostNumber<"step">:$dynamic_step,
                       OptionalAttr<Opk_NumberAttr>:$start,
                       OptionalAttr<Opk_NumberAttr>:$end,
                       OptionalAttr<Opk_NumberAttr>:$step);
  let results = (outs Opk_NumberTensor:$y);
  let assemblyFormat = Opk_Format<"", ["start", "end", "step"]>.text;
  let extraClassDeclaration = [{
    /// The start, end and step: all of type index, or all f64.
    std::array<Expr, 3> getBounds(ShapeBuilder &shapes);
  }];
}

def Opk_EyeOp : Opk_Op<"eye", [AttrSizedOperandSegments]> {
  let summary = "A matrix with ones on one diagonal";
  let description = [{
    1 where `column - row = offset`, and 0 elsewhere. `cols` defaults to `rows`, and
    `offset` to 0.

    ```mlir
    %y = opk.eye {rows = 3, cols = 4, offset = 1} : () -> tensor<3x4xf32>
    ```
  }];
  let arguments = (ins Opk_HostInteger<"rows">:$dynamic_rows,
                       Opk_HostInteger<"cols">:$dynamic_cols,
                       Opk_HostInteger<"offset">:$dynamic_offset,
                       OptionalAttr<I64Attr>:$rows,
                       OptionalAttr<I64Attr>:$cols,
                       OptionalAttr<I64Attr>:$offset);
  let results = (outs Opk_AnyTensor:$y);
  let assemblyFormat = Opk_Format<"", ["rows", "cols", "offset"]>.text;
}

#endif // OPK_DIALECT_OPK_IR_MOVEMENT_TD
