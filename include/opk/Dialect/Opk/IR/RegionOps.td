//===- RegionOps.td - Conditionals and loops ------------------------------===//

#ifndef OPK_DIALECT_OPK_IR_REGIONOPS_TD
#define OPK_DIALECT_OPK_IR_REGIONOPS_TD

include "mlir/IR/OpAsmInterface.td"
include "opk/Dialect/Opk/IR/OpkBase.td"

// The shape rule of such an op reads the shapes of what its regions yield.
class Opk_RegionOp<string mnemonic> : Op<Opk_Dialect, mnemonic,
    [RecursiveMemoryEffects, SingleBlock, OpAsmOpInterface,
     DeclareOpInterfaceMethods<Opk_ShapeRule>]> {
  let results = (outs Variadic<Opk_StoredTensor>:$results);
  let hasVerifier = 1;
  let extraClassDeclaration = [{
    /// So that `call` needs no prefix, as in a function's own body.
    static StringRef getDefaultDialect() { return "func"; }
  }];
}

def Opk_ConditionalBlockOp : Opk_RegionOp<"conditional_block"> {
  let summary = "Runs one of two regions, as the device decides";
  let description = [{
    Gives what the first region yields if `predicate` is true, and otherwise what the second
    does. Both must yield the same shapes. Only the region that is taken can raise a data error,
    but the shapes in both are checked at launch. Paddle's op has one block; this is its `cond`.

    A region may hold any op and use any outer value. Conditionals and loops nest up to 8 deep,
    counted through calls.

    ```mlir
    !x = tensor<?xf32>
    func.func @scale(%is_up: tensor<i1>, %x: !x, %y: !x) -> !x {
      %z = opk.conditional_block %is_up : tensor<i1> -> !x {
        %product = opk.mul %x, %y : (!x, !x) -> !x
        opk.yield %product : !x
      } else {
        %quotient = opk.div %x, %y : (!x, !x) -> !x
        opk.yield %quotient : !x
      }
      return %z : !x
    }
    ```
  }];
  let arguments = (ins Arg<Opk_MaskTensor, "A tensor of one element">:$predicate);
  let regions = (region SizedRegion<1>:$thenRegion, SizedRegion<1>:$elseRegion);
  let assemblyFormat = [{
    $predicate `:` type($predicate) `->` custom<ResultTypes>(type($results))
    $thenRegion `else` $elseRegion attr-dict
  }];
}

def Opk_WhileOp : Opk_RegionOp<"while"> {
  let summary = "Repeats a region for as long as the device decides";
  let description = [{
    Both regions see the carried values, which start as `inits`. Before each iteration, `cond` yields
    a predicate of one element. While that is true, `do` yields the next values, in the same
    shapes. The last values are the results. There may be no iteration at all.

    The loop writes to none of `inits`. An `opk.set_value` on a carried value touches only its
    window.

    A call may have a [bound on iterations](runtime.md). A loop whose predicate is still true after
    that many ends there, with a data error whose index is the bound.

    ```mlir
    !n = tensor<i64>
    func.func @power_of_two_above(%limit: !n) -> !n {
      %one = arith.constant dense<1> : !n
      %power = opk.while (%p = %one) : !n cond {
        %more = arith.cmpi sle, %p, %limit : !n
        opk.yield %more : tensor<i1>
      } do {
        %twice = arith.addi %p, %p : !n
        opk.yield %twice : !n
      }
      return %power : !n
    }
    ```
  }];
  let arguments = (ins Arg<Variadic<Opk_StoredTensor>, "The first carried values">:$inits);
  // Each has an argument for each carried value.
  let regions = (region SizedRegion<1>:$condRegion, SizedRegion<1>:$bodyRegion);
  let hasCustomAssemblyFormat = 1;
}

def Opk_YieldOp : Op<Opk_Dialect, "yield",
    [Pure, Terminator, ParentOneOf<["ConditionalBlockOp", "WhileOp"]>]> {
  let summary = "Ends a region, and gives its values";
  let description = [{
    A value's type may be more dynamic, or less, than the one that the op around it declares.

    ```mlir
    func.func @choose(%p: tensor<1xi1>, %x: tensor<4xf32>, %y: tensor<?xf32>) -> tensor<?xf32> {
      %z = opk.conditional_block %p : tensor<1xi1> -> tensor<?xf32> { opk.yield %x : tensor<4xf32> }
          else { opk.yield %y : tensor<?xf32> }
      return %z : tensor<?xf32>
    }
    ```
  }];
  let arguments = (ins Arg<Variadic<Opk_StoredTensor>, "What the region gives">:$values);
  let assemblyFormat = "attr-dict ($values^ `:` type($values))?";
}

#endif // OPK_DIALECT_OPK_IR_REGIONOPS_TD
