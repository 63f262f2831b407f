//===- Scans.td - Running sums and products -------------------------------===//

#ifndef OPK_DIALECT_OPK_IR_SCANS_TD
#define OPK_DIALECT_OPK_IR_SCANS_TD

include "opk/Dialect/Opk/IR/OpkBase.td"

defvar Opk_Direction = (ins I64Attr:$axis,
                            DefaultValuedAttr<BoolAttr, "false">:$exclusive,
                            DefaultValuedAttr<BoolAttr, "false">:$reverse);

def Opk_CumSumOp : Opk_Op<"cumsum", [AllElementTypesMatch<["x", "y"]>]> {
  let summary = "The running sum along one axis";
  let description = [{
    `y[i] = x[0] + ... + x[i]` along `axis`. `exclusive` leaves `x[i]` out, so that
    `y[0]` is 0, and `reverse` runs from the other end. Integers keep their type and wrap,
    where PyTorch and NumPy widen them.

    f16 and bf16 accumulate in f32. The order of addition is not specified, but repeatable.

    ```mlir
    %y = opk.cumsum %x {axis = -1} : (tensor<?x?xbf16>) -> tensor<?x?xbf16>
    ```
  }];
  let arguments = !con((ins Arg<Opk_NumberTensor, "The input">:$x), Opk_Direction);
  let results = (outs Opk_NumberTensor:$y);
}

def Opk_CumProdOp : Opk_Op<"cumprod", [AllElementTypesMatch<["x", "y"]>]> {
  let summary = "The running product along one axis";
  let description = [{
    `y[i] = x[0] * ... * x[i]` along `axis`. `exclusive` leaves `x[i]` out, so that
    `y[0]` is 1, and `reverse` runs from the other end. PyTorch and NumPy have neither.
    Integers keep their type and wrap, where both widen them.

    The order of multiplication is not specified, but repeatable.

    ```mlir
    %y = opk.cumprod %x {axis = 0, exclusive = true} : (tensor<?x?xf32>) -> tensor<?x?xf32>
    ```
  }];
  let arguments = !con((ins Arg<Opk_NumberTensor, "The input">:$x), Opk_Direction);
  let results = (outs Opk_NumberTensor:$y);
}

def Opk_CumProdGradOp : Opk_Op<"cumprod_grad",
    [AllElementTypesMatch<["x", "out", "dy", "dx"]>]> {
  let summary = "The gradient of `opk.cumprod`";
  let description = [{
    `dx[i] = out[i-1] * s[i]`, where `s[i] = dy[i] + x[i+1] * s[i+1]` and `out[-1] = 1`.
    With `exclusive`, `dx[i] = out[i] * s[i]`, where `s[i] = dy[i+1] + x[i+1] * s[i+1]`
    and the last `s` is 0. `reverse` mirrors the indices.

    Nothing is divided by `x`, as it is in PyTorch and Paddle, so zeros need no second
    pass. A factor that is exactly zero annihilates a partial sum that has overflowed:
    `x = [0, 0, 1e20, 1e20]` with `dy = 1` gives `[1, 0, 0, 0]`. The product of any run of
    `x` counts as a step of the formula.

    ```mlir
    %dx = opk.cumprod_grad %x, %out, %dy {axis = -1}
        : (tensor<?x?xf32>, tensor<?x?xf32>, tensor<?x?xf32>) -> tensor<?x?xf32>
    ```
  }];
  let arguments = !con((ins Arg<Opk_FloatTensor, "The forward op's input">:$x,
                            Arg<Opk_FloatTensor, "Its result">:$out,
                            Arg<Opk_FloatTensor, "The gradient of that result">:$dy),
                       Opk_Direction);
  let results = (outs Opk_FloatTensor:$dx);
}

#endif // OPK_DIALECT_OPK_IR_SCANS_TD
