//===- Elementwise.td - Elementwise ops and their gradients ---------------===//

#ifndef OPK_DIALECT_OPK_IR_ELEMENTWISE_TD
#define OPK_DIALECT_OPK_IR_ELEMENTWISE_TD

include "opk/Dialect/Opk/IR/OpkBase.td"

class Opk_BinaryOp<string mnemonic, string what, string rule>
    : Opk_Op<mnemonic, [SameOperandsAndResultElementType]> {
  let summary = "The elementwise " # what # " of two tensors";
  let description = "Broadcasts `x` and `y` against each other. " # rule # [{

    ```mlir
    %out = opk.}] # mnemonic # [{ %x, %y : (tensor<?x8xf32>, tensor<8xf32>) -> tensor<?x8xf32>
    ```
  }];
  let arguments = (ins Arg<Opk_NumberTensor, "The left operand">:$x,
                       Arg<Opk_NumberTensor, "The right operand">:$y);
  let results = (outs Opk_NumberTensor:$out);
  let extraClassDefinition = [{
    ::llvm::SmallVector<Shape> $cppClass::inferShapes(ShapeBuilder &shapes) {
      return {shapes.broadcast(getOperands())};
    }
  }];
}

def Opk_AddOp : Opk_BinaryOp<"add", "sum", "Integers wrap.">;
def Opk_SubOp : Opk_BinaryOp<"sub", "difference", "Integers wrap.">;
def Opk_MulOp : Opk_BinaryOp<"mul", "product", "Integers wrap.">;
def Opk_DivOp : Opk_BinaryOp<"div", "quotient", [{Integer division truncates
    towards zero, where NumPy's `//` rounds down. Integer division by zero gives
    0 and a data error.}]>;

def Opk_CastOp : Opk_Op<"cast"> {
  let summary = "Converts each element to another type";
  let description = [{
    The result's type says which. A float result is rounded once, to nearest even. Past
    its range comes infinity, or NaN in f8E4M3FN, which has no infinity. With `saturate`
    the largest finite value comes instead, and an infinity becomes that too.

    A float becomes an integer by truncating and clamping, and NaN gives 0. An integer
    wraps in a narrower one, or clamps with `saturate`. As an i1, all but zero is true, and
    true is 1 as a number.

    ```mlir
    %y = opk.cast %x {saturate = true} : (tensor<?x128xbf16>) -> tensor<?x128xf8E4M3FN>
    ```
  }];
  let arguments = (ins Arg<Opk_StoredTensor, "The input">:$x,
                       DefaultValuedAttr<BoolAttr, "false">:$saturate);
  let results = (outs Opk_StoredTensor:$y);
  let extraClassDefinition = [{
    ::llvm::SmallVector<Shape> $cppClass::inferShapes(ShapeBuilder &shapes) {
      return {shapes.broadcast(getOperation()->getOperands())};
    }
  }];
}

def Opk_WhereOp : Opk_Op<"where", [AllElementTypesMatch<["x", "y", "out"]>]> {
  let summary = "Chooses between two tensors by a mask";
  let description = [{
    `mask ? x : y`, exact to the bit. All three operands broadcast.

    ```mlir
    %out = opk.where %mask, %x, %y
        : (tensor<?x1xi1>, tensor<?x8xf16>, tensor<f16>) -> tensor<?x8xf16>
    ```
  }];
  let arguments = (ins Arg<Opk_MaskTensor, "True where `x` is taken">:$mask,
                       Arg<Opk_StoredTensor, "The value where `mask` is true">:$x,
                       Arg<Opk_StoredTensor, "The value elsewhere">:$y);
  let results = (outs Opk_StoredTensor:$out);
  let hasFolder = 1;
}

def Opk_PreluOp : Opk_Op<"prelu", [SameOperandsAndResultElementType]> {
  let summary = "A rectifier with a learned slope";
  let description = [{
    `x > 0 ? x : alpha * x`, so that a NaN slope does not touch positive inputs.

    The rank of `alpha` decides how it lines up with `x`. Rank 0 is one shared
    slope, rank 1 runs along `axis`, and a higher rank has the shape of `x`
    without its first dimension. An extent of 1 in `alpha` broadcasts. ONNX
    differs: it aligns the slope with the last dimensions.

    ```mlir
    %y = opk.prelu %x, %alpha {axis = 1}
        : (tensor<?x64x?xf32>, tensor<64xf32>) -> tensor<?x64x?xf32>
    ```
  }];
  let arguments = (ins Arg<Opk_FloatTensor, "The input">:$x,
                       Arg<Opk_FloatTensor, "The slopes">:$alpha,
                       DefaultValuedAttr<I64Attr, "1">:$axis);
  let results = (outs Opk_FloatTensor:$y);
}

def Opk_LerpOp : Opk_Op<"lerp", [SameOperandsAndResultElementType]> {
  let summary = "Linear interpolation";
  let description = [{
    `x + w * (y - x)` where `|w| < 0.5`, and `y - (y - x) * (1 - w)` elsewhere, so
    that the weights 0 and 1 give `x` and `y` exactly. All three operands
    broadcast.

    ```mlir
    %out = opk.lerp %x, %y, %w
        : (tensor<?xf16>, tensor<?xf16>, tensor<f16>) -> tensor<?xf16>
    ```
  }];
  let arguments = (ins Arg<Opk_FloatTensor, "The value at weight 0">:$x,
                       Arg<Opk_FloatTensor, "The value at weight 1">:$y,
                       Arg<Opk_FloatTensor, "The weight, `w`">:$weight);
  let results = (outs Opk_FloatTensor:$out);
}

def Opk_GeluOp : Opk_Op<"gelu", [SameOperandsAndResultElementType]> {
  let summary = "The Gaussian error linear unit";
  let description = [{
    `x * (1 + erf(x / sqrt(2))) / 2`, or with `approximate`,
    `x * (1 + tanh(sqrt(2 / pi) * (x + 0.044715 * x^3))) / 2`.

    -inf gives 0, where PyTorch gives NaN, and +inf gives +inf.

    ```mlir
    %y = opk.gelu %x {approximate = true} : (tensor<?xf16>) -> tensor<?xf16>
    ```
  }];
  let arguments = (ins Arg<Opk_FloatTensor, "The input">:$x,
                       DefaultValuedAttr<BoolAttr, "false">:$approximate);
  let results = (outs Opk_FloatTensor:$y);
}

def Opk_GeluGradOp : Opk_Op<"gelu_grad", [SameOperandsAndResultElementType]> {
  let summary = "The gradient of `opk.gelu`";
  let description = [{
    `dy * gelu'(x)`. The factor is finite for every finite `x`. It is 0 at -inf and
    1 at +inf, where PyTorch gives NaN.

    ```mlir
    %dx = opk.gelu_grad %x, %dy : (tensor<?xf32>, tensor<?xf32>) -> tensor<?xf32>
    ```
  }];
  let arguments = (ins Arg<Opk_FloatTensor, "The forward op's input">:$x,
                       Arg<Opk_FloatTensor, "The gradient of its result">:$dy,
                       DefaultValuedAttr<BoolAttr, "false">:$approximate);
  let results = (outs Opk_FloatTensor:$dx);
}

def Opk_FMinOp : Opk_BinaryOp<"fmin", "minimum", [{One NaN gives the other
    operand. A tie gives `x`, so `fmin(+0, -0)` is +0, which PyTorch leaves open.}]>;

def Opk_FMinGradOp : Opk_Op<"fmin_grad", [SameOperandsAndResultElementType]> {
  let summary = "The gradients of `opk.fmin`";
  let description = [{
    `x` wins where `x <= y` or `y` is NaN. The winner gets `dout`, and the loser an
    exact 0 even where `dout` is not finite. Each gradient is summed back to its
    operand's shape.

    ```mlir
    %dx, %dy = opk.fmin_grad %x, %y, %dout
        : (tensor<?x8xf32>, tensor<8xf32>, tensor<?x8xf32>)
        -> (tensor<?x8xf32>, tensor<8xf32>)
    ```
  }];
  let arguments = (ins Arg<Opk_NumberTensor, "The forward op's left operand">:$x,
                       Arg<Opk_NumberTensor, "Its right operand">:$y,
                       Arg<Opk_NumberTensor, "The gradient of its result">:$dout);
  let results = (outs Opk_NumberTensor:$dx, Opk_NumberTensor:$dy);
}

def Opk_PreluGradOp : Opk_Op<"prelu_grad", [SameOperandsAndResultElementType]> {
  let summary = "The gradients of `opk.prelu`";
  let description = [{
    `dx = x > 0 ? dy : alpha * dy`. `dalpha` has the shape of `alpha`, and sums
    `x * dy` wherever `x > 0` is false.

    ```mlir
    %dx, %dalpha = opk.prelu_grad %x, %alpha, %dy
        : (tensor<?x64xf32>, tensor<64xf32>, tensor<?x64xf32>)
        -> (tensor<?x64xf32>, tensor<64xf32>)
    ```
  }];
  let arguments = (ins Arg<Opk_FloatTensor, "The forward op's input">:$x,
                       Arg<Opk_FloatTensor, "Its slopes">:$alpha,
                       Arg<Opk_FloatTensor, "The gradient of its result">:$dy,
                       DefaultValuedAttr<I64Attr, "1">:$axis);
  let results = (outs Opk_FloatTensor:$dx, Opk_FloatTensor:$dalpha);
}

def Opk_LerpGradOp : Opk_Op<"lerp_grad", [SameOperandsAndResultElementType]> {
  let summary = "The gradients of `opk.lerp` for its two ends";
  let description = [{
    `(1 - w) * dout` and `w * dout`, summed back to the shapes of `x` and `y`.

    ```mlir
    %dx, %dy = opk.lerp_grad %x, %y, %w, %dout
        : (tensor<8xf32>, tensor<?x8xf32>, tensor<f32>, tensor<?x8xf32>)
        -> (tensor<8xf32>, tensor<?x8xf32>)
    ```
  }];
  let arguments = (ins Opk_ShapeOf<Opk_FloatTensor, "The forward op's `x`">:$x,
                       Opk_ShapeOf<Opk_FloatTensor, "Its `y`">:$y,
                       Arg<Opk_FloatTensor, "Its weight, `w`">:$weight,
                       Arg<Opk_FloatTensor, "The gradient of its result">:$dout);
  let results = (outs Opk_FloatTensor:$dx, Opk_FloatTensor:$dy);
  let extraClassDeclaration = Opk_ShapeOnly<"operand < 2">.text;
}

#endif // OPK_DIALECT_OPK_IR_ELEMENTWISE_TD
