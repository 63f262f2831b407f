//===- Indexing.td - Indexing by data -------------------------------------===//

#ifndef OPK_DIALECT_OPK_IR_INDEXING_TD
#define OPK_DIALECT_OPK_IR_INDEXING_TD

include "opk/Dialect/Opk/IR/OpkBase.td"

def Opk_GatherOp : Opk_Op<"gather", [AllElementTypesMatch<["x", "y"]>]> {
  let summary = "Takes entries along one axis";
  let description = [{
    As `numpy.take`, or PyTorch's `index_select` rather than its `gather`: the shape
    of `indices` stands in place of `axis`. A negative index counts from the end. One
    outside `[-n, n)` gives zeros and a data error, at its position in `indices`.
    `index_select` refuses both.

    ```mlir
    %y = opk.gather %table, %ids : (tensor<1000x64xf16>, tensor<?x?xi64>) -> tensor<?x?x64xf16>
    ```
  }];
  let arguments = (ins Arg<Opk_StoredTensor, "The input">:$x,
                       Arg<Opk_IndexTensor, "Which entries to take">:$indices,
                       DefaultValuedAttr<I64Attr, "0">:$axis);
  let results = (outs Opk_StoredTensor:$y);
}

def Opk_GatherAlongOp : Opk_Op<"gather_along", [AllElementTypesMatch<["x", "y"]>]> {
  let summary = "Takes one element along an axis for each index";
  let description = [{
    As `torch.gather`: along axis 1 of a matrix, `y[i, j] = x[i, indices[i, j]]`. The result has
    the shape of `indices`, whose other extents may be smaller than those of `x`. Nothing
    broadcasts. Negative indices and data errors are as for `opk.gather`.

    ```mlir
    %y = opk.gather_along %x, %ids {axis = 1} : (tensor<?x64xf16>, tensor<?x8xi64>) -> tensor<?x8xf16>
    ```
  }];
  let arguments = (ins Arg<Opk_StoredTensor, "The input">:$x,
                       Arg<Opk_IndexTensor, "Which elements to take">:$indices,
                       I64Attr:$axis);
  let results = (outs Opk_StoredTensor:$y);
}

def Opk_GatherNdOp : Opk_Op<"gather_nd", [AllElementTypesMatch<["x", "y"]>]> {
  let summary = "Takes entries by their coordinates in several dimensions";
  let description = [{
    As ONNX's GatherND. The first `batch_dims` dimensions of `x` and `indices` are equal, and
    go together. The last dimension of `indices` holds coordinates in the next dimensions of
    `x`. The result has the other dimensions of `indices`, and then the rest of those of `x`.
    Negative coordinates and data errors are as for `opk.gather`.

    ```mlir
    %y = opk.gather_nd %x, %places : (tensor<8x8x3xf32>, tensor<?x2xi64>) -> tensor<?x3xf32>
    ```
  }];
  let arguments = (ins Arg<Opk_StoredTensor, "The input">:$x,
                       Arg<Opk_IndexTensor, "The coordinates of each entry">:$indices,
                       DefaultValuedAttr<I64Attr, "0">:$batch_dims);
  let results = (outs Opk_StoredTensor:$y);
  let extraClassDeclaration = [{
    /// How many coordinates name an entry, as the ranks have it.
    int64_t getDepth();
  }];
}

class Opk_ScatterBase<string mnemonic, dag axis>
    : Opk_Op<mnemonic, [AllElementTypesMatch<["x", "updates", "y"]>]> {
  let arguments = !con((ins Arg<Opk_StoredTensor, "The input">:$x,
                            Arg<Opk_IndexTensor, "Where each update goes">:$indices,
                            Arg<Opk_StoredTensor, "The updates">:$updates,
                            Opk_HostInteger<"skip">:$dynamic_skip),
                       axis,
                       (ins DefaultValuedStrAttr<StrAttr, "set">:$combine,
                            DefaultValuedAttr<BoolAttr, "false">:$unique,
                            OptionalAttr<I64Attr>:$skip));
  let results = (outs Opk_StoredTensor:$y);
  let assemblyFormat = Opk_Format<"$x `,` $indices `,` $updates", ["skip"]>.text;
}

def Opk_ScatterOp : Opk_ScatterBase<"scatter", (ins DefaultValuedAttr<I64Attr, "0">:$axis)> {
  let summary = "Puts entries along one axis";
  let description = [{
    The inverse of `opk.gather`: `x`, with `updates` put at `indices`. `updates` has the shape
    of that gather's result, and nothing broadcasts. Where the result is given the buffer of `x`
    (`opk.may_alias`), only the places that are named are touched.

    A negative index counts from the end. One outside `[-n, n)` writes nothing, and is a data
    error at its position in `indices`. One that equals `skip`, as it is given, writes nothing
    and is no error.

    `combine` is `"set"`, where the last update in row-major order wins, or `"add"`, `"mul"`,
    `"min"` or `"max"`, where the element of `x` takes part. Those four are for numbers and i8.
    NaN wins a minimum or a maximum. f16 and bf16 accumulate in f32, and are rounded once.
    The bits are the same on every run, which PyTorch does not promise.

    `unique` promises that no place is named twice, which spares a sort of the indices. If the
    promise is broken, such a place gets some of its updates, and no other place is touched.
    Without `unique`, there may be up to 2^30 indices, for up to 2^32 - 1 places.

    ```mlir
    %y = opk.scatter %table, %ids, %rows {combine = "add", skip = 0}
        : (tensor<1000x64xf16>, tensor<?xi64>, tensor<?x64xf16>) -> tensor<1000x64xf16>
    ```
  }];
}

def Opk_ScatterAlongOp : Opk_ScatterBase<"scatter_along", (ins I64Attr:$axis)> {
  let summary = "Puts one element along an axis for each index";
  let description = [{
    The inverse of `opk.gather_along`. `updates` has the shape of `indices`. The attributes
    and the data errors are those of `opk.scatter`, whose limits hold for each line along `axis`.

    ```mlir
    %y = opk.scatter_along %x, %ids, %weights {axis = 1, unique = true}
        : (tensor<?x64xf32>, tensor<?x8xi64>, tensor<?x8xf32>) -> tensor<?x64xf32>
    ```
  }];
}

def Opk_ScatterNdOp : Opk_ScatterBase<"scatter_nd", (ins)> {
  let summary = "Puts entries by their coordinates in several dimensions";
  let description = [{
    The inverse of `opk.gather_nd`, with no batch dimensions. The attributes, limits and data
    errors are those of `opk.scatter`. An entry is skipped if any of its coordinates equals `skip`.

    ```mlir
    %y = opk.scatter_nd %cache, %slots, %rows {skip = -1}
        : (tensor<64x16x128xf16>, tensor<?x2xi32>, tensor<?x128xf16>) -> tensor<64x16x128xf16>
    ```
  }];
  let extraClassDeclaration = [{
    /// How many coordinates name an entry, as the ranks have it.
    int64_t getDepth();
  }];
}

def Opk_OneHotOp : Opk_Op<"one_hot"> {
  let summary = "A row for each index, with a 1 at that index";
  let description = [{
    The result has the shape of `indices`, and then `depth`. An index outside
    `[0, depth)` gives a row of zeros and, unless `allow_out_of_range`, a data error at
    its position in `indices`. PyTorch refuses such an index, and ONNX wraps a negative one.

    ```mlir
    %y = opk.one_hot %labels {depth = 10} : (tensor<?xi64>) -> tensor<?x10xf32>
    ```
  }];
  let arguments = (ins Arg<Opk_IndexTensor, "The indices">:$indices,
                       Opk_HostInteger<"depth">:$dynamic_depth,
                       OptionalAttr<I64Attr>:$depth,
                       DefaultValuedAttr<BoolAttr, "false">:$allow_out_of_range);
  let results = (outs Opk_AnyTensor:$y);
  let assemblyFormat = Opk_Format<"$indices", ["depth"]>.text;
}

#endif // OPK_DIALECT_OPK_IR_INDEXING_TD
