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

#endif // OPK_DIALECT_OPK_IR_RANDOM_TD
