//===- Statistics.td - Counting, selection and sorting --------------------===//

#ifndef OPK_DIALECT_OPK_IR_STATISTICS_TD
#define OPK_DIALECT_OPK_IR_STATISTICS_TD

include "opk/Dialect/Opk/IR/OpkBase.td"

def Opk_HistogramOp : Opk_Op<"histogram", [AttrSizedOperandSegments]> {
  let summary = "Counts the elements in each of some equal bins";
  let description = [{
    Counts each `v` from `min` to `max`, both included, in bin
    `min(trunc((v - min) * bins / (max - min)), bins - 1)`. Other elements, and NaN, are
    skipped. `bins` is from 1 to 2^31 - 1, and defaults to 100.

    For integers between bounds that are whole numbers, the formula is exact. Otherwise
    it is computed as written, in f32 (f64 for f64), on elements and bounds rounded to that
    type, and scaled by a power of two if the product would overflow. The bounds must be
    finite in that type. NumPy instead compares `v` with the rounded edges of the bins.

    Equal bounds, such as the defaults of 0, stand for the least and the greatest element.
    If those too are equal, every element goes to bin `bins / 2`. If one is infinite, every
    count is 0, and the first infinite element is a data error.

    The counts are i64, where PyTorch's `histc` gives them in the type of `x`.

    ```mlir
    %counts = opk.histogram %x bins(%n) {min = -4.0, max = 4.0}
        : (tensor<?x?xf32>, i64) -> tensor<?xi64>
    ```
  }];
  let arguments = (ins Arg<Opk_OrderedTensor, "The input">:$x,
                       Opk_HostInteger<"bins">:$dynamic_bins,
                       Opk_HostNumber<"min">:$dynamic_min,
                       Opk_HostNumber<"max">:$dynamic_max,
                       OptionalAttr<I64Attr>:$bins,
                       OptionalAttr<Opk_NumberAttr>:$min,
                       OptionalAttr<Opk_NumberAttr>:$max);
  let results = (outs Opk_TensorOf<[I64]>:$counts);
  let assemblyFormat = Opk_Format<"$x", ["bins", "min", "max"]>.text;
  let extraClassDeclaration = [{
    /// `bins`, as an index.
    Expr getBinCount(ShapeBuilder &shapes);
    /// `min` and `max`: both of type index, or both f64 if either is given as one.
    std::array<Expr, 2> getBounds(ShapeBuilder &shapes);
    /// Whether the elements are integers, and the bounds whole numbers that i64 holds.
    Expr isExact(ShapeBuilder &shapes);
  }];
}

def Opk_KthValueOp : Opk_Op<"kthvalue", [AllElementTypesMatch<["x", "values"]>]> {
  let summary = "The k-th smallest element along one axis, and its index";
  let description = [{
    `k` is from 1 to the extent of `axis`; NumPy's `partition` counts from 0. Every NaN
    ranks last, whatever its sign, and -0 equals +0. The index is the lowest that holds the
    k-th value, where PyTorch and Paddle may give any. The value is that element, to the bit.

    ```mlir
    %values, %indices = opk.kthvalue %x k(%k) {axis = 1}
        : (tensor<?x?xf16>, i64) -> (tensor<?xf16>, tensor<?xi64>)
    ```
  }];
  let arguments = (ins Arg<Opk_OrderedTensor, "The input">:$x,
                       Opk_HostInteger<"k">:$dynamic_k,
                       OptionalAttr<I64Attr>:$k,
                       DefaultValuedAttr<I64Attr, "-1">:$axis,
                       DefaultValuedAttr<BoolAttr, "false">:$keepdim);
  let results = (outs Opk_OrderedTensor:$values, Opk_TensorOf<[I64]>:$indices);
  let assemblyFormat = Opk_Format<"$x", ["k"]>.text;
  let extraClassDeclaration = [{
    /// `k`, as an index.
    Expr getOrdinal(ShapeBuilder &shapes);
  }];
}

def Opk_SortOp : Opk_Op<"sort", [AllElementTypesMatch<["x", "values"]>]> {
  let summary = "Sorts along one axis, and gives each element's index";
  let description = [{
    Equal elements keep their order, in both directions. Every NaN is larger than any number,
    and -0 equals +0. Each value is its element, to the bit. The axis may have up to 2^30
    elements.

    ```mlir
    %values, %indices = opk.sort %x {descending = true}
        : (tensor<?x?xf32>) -> (tensor<?x?xf32>, tensor<?x?xi64>)
    ```
  }];
  let arguments = (ins Arg<Opk_StoredTensor, "The input">:$x,
                       DefaultValuedAttr<I64Attr, "-1">:$axis,
                       DefaultValuedAttr<BoolAttr, "false">:$descending);
  let results = (outs Opk_StoredTensor:$values, Opk_TensorOf<[I64]>:$indices);
}

def Opk_TopKOp : Opk_Op<"top_k", [AllElementTypesMatch<["x", "values"]>]> {
  let summary = "The k largest or smallest elements along one axis, and their indices";
  let description = [{
    The first `k` of `opk.sort`, which descends if `largest`. So of equal elements the earliest are
    taken, where PyTorch may take any. `k` is from 0 to the extent of `axis`.

    ```mlir
    %values, %indices = opk.top_k %x {k = 8}
        : (tensor<?x128xf32>) -> (tensor<?x8xf32>, tensor<?x8xi64>)
    ```
  }];
  let arguments = (ins Arg<Opk_StoredTensor, "The input">:$x,
                       Opk_HostInteger<"k">:$dynamic_k,
                       OptionalAttr<I64Attr>:$k,
                       DefaultValuedAttr<I64Attr, "-1">:$axis,
                       DefaultValuedAttr<BoolAttr, "true">:$largest);
  let results = (outs Opk_StoredTensor:$values, Opk_TensorOf<[I64]>:$indices);
  let assemblyFormat = Opk_Format<"$x", ["k"]>.text;
}

#endif // OPK_DIALECT_OPK_IR_STATISTICS_TD
