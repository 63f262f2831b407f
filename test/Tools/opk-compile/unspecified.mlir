// An unspecified index still gives a result. The emulator cannot show this,
// since it runs the code that LLVM has yet to optimise.

// RUN: opk-compile %s --emit=ptx -o - | FileCheck %s

!x = tensor<7xf32>
!y = tensor<8xf32>
!i = tensor<8xi32>

// CHECK-LABEL: .entry opk_constant_fptosi_gather
// CHECK-NOT:   .entry
// CHECK:       st.global
func.func @converted(%x: !x) -> !y {
  %huge = arith.constant dense<1.0e30> : !y
  %i = arith.fptosi %huge : !y to !i
  %y = opk.gather %x, %i : (!x, !i) -> !y
  return %y : !y
}

// CHECK-LABEL: .entry opk_constant_shli_gather
// CHECK-NOT:   .entry
// CHECK:       st.global
func.func @shifted(%x: !x, %bits: !i) -> !y {
  %width = arith.constant dense<32> : !i
  %i = arith.shli %bits, %width : !i
  %y = opk.gather %x, %i : (!x, !i) -> !y
  return %y : !y
}

// CHECK-LABEL: .entry opk_splat_gather
// CHECK-NOT:   .entry
// CHECK:       st.global
func.func @shifted_scalar(%x: !x, %n: i64) -> !y {
  %width = arith.constant 32 : i32
  %bits = arith.trunci %n : i64 to i32
  %one = arith.shrui %bits, %width : i32
  %i = tensor.splat %one : !i
  %y = opk.gather %x, %i : (!x, !i) -> !y
  return %y : !y
}
