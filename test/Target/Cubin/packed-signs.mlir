// ptxas may drop a 16-bit `neg` or `abs`, so these are instructions on bits.

// DEFINE: %{check} = opk-compile %t.mlir --emit=ptx -o - \
// DEFINE:   | FileCheck %s --implicit-check-not='{{(neg|abs)\.b?f16}}'
// RUN: sed s/f16/bf16/g %s > %t.mlir && %{check}
// RUN: cp %s %t.mlir && %{check}

!row = tensor<64xf16>

// CHECK: .entry opk_negf
// CHECK: xor.b32 {{.*}}, 0x80008000;
func.func @negate(%x: !row) -> !row {
  %y = arith.negf %x : !row
  return %y : !row
}
