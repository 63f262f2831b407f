//===- Norms.td - Normalisations and their gradients ----------------------===//

#ifndef OPK_DIALECT_OPK_IR_NORMS_TD
#define OPK_DIALECT_OPK_IR_NORMS_TD

include "opk/Dialect/Opk/IR/OpkBase.td"

def Opk_LayerNormOp : Opk_Op<"layer_norm",
    [AttrSizedOperandSegments, AllElementTypesMatch<["x", "y"]>]> {
  let summary = "Normalises each row to mean 0 and variance 1";
  let description = [{
    Views `x` as `[M, N]`, split before the dimension `begin_norm_axis`, and gives
    `y = (x - mean) / sqrt(variance + epsilon) * scale + bias` for each row.

    `scale` and `bias` hold `N` elements, flat or in the shape of the normalised
    dimensions, in the type of `x` or in f32. `epsilon` is 1e-5 unless it is given
    as an attribute, or as a host scalar: `epsilon(%e)`.

    `mean` and `variance` have the shape of the leading dimensions, and are f32
    (f64 for f64). The variance is the mean of the squared deviations and excludes
    `epsilon`; PyTorch and ONNX return `1 / sqrt(variance + epsilon)` instead.
    Empty rows have NaN statistics. A row whose variance overflows gives NaN, where
    PyTorch gives zeros.

    ```mlir
    %y, %mean, %variance = opk.layer_norm %x scale(%w) bias(%b) {epsilon = 1.0e-6}
        : (tensor<?x768xf16>, tensor<768xf16>, tensor<768xf16>)
        -> (tensor<?x768xf16>, tensor<?xf32>, tensor<?xf32>)
    ```
  }];
  let arguments = (ins
    Arg<Opk_FloatTensor, "The input">:$x,
    Arg<Optional<Opk_FloatTensor>, "A factor for each column">:$scale,
    Arg<Optional<Opk_FloatTensor>, "An offset for each column">:$bias,
    Opk_HostNumber<"epsilon">:$dynamic_epsilon,
    OptionalAttr<Opk_NumberAttr>:$epsilon,
    DefaultValuedAttr<I64Attr, "-1">:$begin_norm_axis);
  let results = (outs Opk_FloatTensor:$y, Opk_FloatTensor:$mean,
                      Opk_FloatTensor:$variance);
  let assemblyFormat = Opk_Format<"$x", ["epsilon"], ["scale", "bias"]>.text;
  let hasVerifier = 1;
}

def Opk_LayerNormGradOp : Opk_Op<"layer_norm_grad",
    [AttrSizedOperandSegments, AllElementTypesMatch<["x", "dy", "dx"]>]> {
  let summary = "The gradients of `opk.layer_norm`";
  let description = [{
    Takes the forward op's statistics, `epsilon` and `begin_norm_axis`. `dscale` and
    `dbias` have the type and shape of `scale`, or without one are `[N]` in the type
    of `x`. With no rows they are 0. An infinite `variance` is one that has overflowed,
    and gives NaN.

    Wherever a row fits on chip, all three come from one read of `x` and `dy`. If
    `dscale` and `dbias` are not used, the op costs what `dx` alone does.

    ```mlir
    %dx, %dscale, %dbias = opk.layer_norm_grad %x, %mean, %variance, %dy scale(%w)
        : (tensor<?x768xf16>, tensor<?xf32>, tensor<?xf32>, tensor<?x768xf16>, tensor<768xf16>)
        -> (tensor<?x768xf16>, tensor<768xf16>, tensor<768xf16>)
    ```
  }];
  let arguments = (ins
    Arg<Opk_FloatTensor, "The forward op's input">:$x,
    Arg<Opk_FloatTensor, "Its mean">:$mean,
    Arg<Opk_FloatTensor, "Its variance">:$variance,
    Arg<Opk_FloatTensor, "The gradient of its result">:$dy,
    Arg<Optional<Opk_FloatTensor>, "Its scale">:$scale,
    Opk_HostNumber<"epsilon">:$dynamic_epsilon,
    OptionalAttr<Opk_NumberAttr>:$epsilon,
    DefaultValuedAttr<I64Attr, "-1">:$begin_norm_axis);
  let results = (outs Opk_FloatTensor:$dx, Opk_FloatTensor:$dscale, Opk_FloatTensor:$dbias);
  let assemblyFormat =
      Opk_Format<"$x `,` $mean `,` $variance `,` $dy", ["epsilon"], ["scale"]>.text;
  let hasVerifier = 1;
}

def Opk_RmsNormOp : Opk_Op<"rms_norm",
    [AttrSizedOperandSegments, AllElementTypesMatch<["x", "y"]>]> {
  let summary = "Normalises each row to a root mean square of 1";
  let description = [{
    `x / sqrt(mean(x^2) + epsilon) * scale` for each row. The rows, `scale` and
    `epsilon` are as for `opk.layer_norm`; PyTorch's default `epsilon` is instead that
    of the type. A row whose squares overflow gives NaN, where PyTorch gives zeros.

    ```mlir
    %y = opk.rms_norm %x scale(%w) {epsilon = 1.0e-6}
        : (tensor<?x4096xbf16>, tensor<4096xbf16>) -> tensor<?x4096xbf16>
    ```
  }];
  let arguments = (ins
    Arg<Opk_FloatTensor, "The input">:$x,
    Arg<Optional<Opk_FloatTensor>, "A factor for each column">:$scale,
    Opk_HostNumber<"epsilon">:$dynamic_epsilon,
    OptionalAttr<Opk_NumberAttr>:$epsilon,
    DefaultValuedAttr<I64Attr, "-1">:$begin_norm_axis);
  let results = (outs Opk_FloatTensor:$y);
  let assemblyFormat = Opk_Format<"$x", ["epsilon"], ["scale"]>.text;
  let hasVerifier = 1;
}

def Opk_MomentsOp : Opk_Op<"moments"> {
  let summary = "The mean and the variance over any set of axes";
  let description = [{
    Both come from one read of `x`, and are f32 (f64 for f64). They are those of
    `opk.layer_norm`, and have its bounds: the variance is the mean of the squared deviations.
    Over no elements both are NaN. Batch norm and group norm are formulas over these.

    ```mlir
    %mean, %variance = opk.moments %x {axes = [0, 2, 3]}
        : (tensor<?x64x?x?xf16>) -> (tensor<64xf32>, tensor<64xf32>)
    ```
  }];
  let arguments = (ins Arg<Opk_FloatTensor, "The input">:$x,
                       OptionalAttr<I64ArrayAttr>:$axes,
                       DefaultValuedAttr<BoolAttr, "false">:$keepdim);
  let results = (outs Opk_FloatTensor:$mean, Opk_FloatTensor:$variance);
  let hasVerifier = 1;
}

#endif // OPK_DIALECT_OPK_IR_NORMS_TD
