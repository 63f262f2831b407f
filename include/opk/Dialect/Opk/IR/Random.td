//===- Random.td - Randomness ---------------------------------------------===//

#ifndef OPK_DIALECT_OPK_IR_RANDOM_TD
#define OPK_DIALECT_OPK_IR_RANDOM_TD

include "opk/Dialect/Opk/IR/OpkBase.td"

def Opk_RandomBitsOp : Opk_Op<"random_bits"> {
  let summary = "Random words, as a pure function of a seed and an offset";
  let description = [{
    The generator is Philox4x32-10. Element `i`, in row-major order, is word `i mod 4` of
    the block whose key is the seed and whose counter is `offset + i / 4`, which wraps at
    2^64. Each has its low word first, and the counter's upper half is zero.

    Equal operands give equal bits, on every GPU and schedule. For new numbers, add a
    quarter of the number of elements, rounded up, to the offset.

    ```mlir
    %y = opk.random_bits %state {shape = [8, 1024]} : (tensor<2xi64>) -> tensor<8x1024xi32>
    ```
  }];
  let arguments = (ins Arg<Opk_TensorOf<[I64]>, "Two elements: the seed and the offset">:$state,
                       Opk_HostIntegers<"shape">:$dynamic_shape,
                       OptionalAttr<I64ArrayAttr>:$shape);
  let results = (outs Opk_TensorOf<[I32]>:$y);
  let assemblyFormat = Opk_Format<"$state", ["shape"]>.text;
}

def Opk_SampleOp : Opk_Op<"sample", [AttrSizedOperandSegments]> {
  let summary = "Draws a token from each row of logits";
  let description = [{
    Let p be the softmax of a row, which is the last dimension of `logits`. A token is kept if
    fewer than `top_k` tokens are likelier, and the p of those that are likelier sums to less than
    `top_p`. So equal tokens are kept together. A `top_k` of 0 or less is no limit, and the
    likeliest tokens are always kept. Both broadcast to the rows.

    The result is the first kept token, by index, at which the running sum of kept p exceeds
    `uniform` times their total. p is computed in f32, for any type. Within its rounding of a
    boundary either neighbour may come, but never a token whose p is 0.

    A row with NaN, with +inf, or with nothing above -inf gives 0, and a data error at the row's
    number. A row may have up to 2^30 tokens.

    ```mlir
    %tokens = opk.sample %logits, %uniform top_p(%p)
        : (tensor<?x32000xbf16>, tensor<?xf32>, tensor<f32>) -> tensor<?xi64>
    ```
  }];
  let arguments = (ins Arg<Opk_FloatTensor, "The rows">:$logits,
                       Arg<Opk_TensorOf<[F32]>, "A number in [0, 1) for each row">:$uniform,
                       Arg<Optional<Opk_IndexTensor>, "How many tokens to keep">:$top_k,
                       Arg<Optional<Opk_TensorOf<[F32]>>, "How much probability to keep">:$top_p);
  let results = (outs Opk_TensorOf<[I64]>:$tokens);
  let assemblyFormat = Opk_Format<"$logits `,` $uniform", [], ["top_k", "top_p"]>.text;
}

#endif // OPK_DIALECT_OPK_IR_RANDOM_TD
