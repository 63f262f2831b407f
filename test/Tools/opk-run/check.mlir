// RUN: opk-run %s --input 64x96xf16 --input 96xf16 --check --explain | FileCheck %s

// CHECK:      launch 0: {{.+}}
// CHECK-NEXT:   layer_norm
// CHECK-NEXT:   grid {{[0-9]+}} x {{[0-9]+}}, block {{[0-9]+}} x {{[0-9]+}}, cluster 1
// CHECK-NEXT:   moves 24768 bytes
// CHECK-NEXT: workspace: 0 bytes
// CHECK-NEXT: result 0: 64x96xf16 = [{{.+}}, ...]
// CHECK-NEXT: check passed: 6144 elements within bounds, and each of 2 ops alone

// RUN: opk-run %s --input 64x96xf16 --input 96xf16 --explain --schedule=fallback \
// RUN:   | FileCheck %s --check-prefix=FALLBACK
// FALLBACK: index = 64

// This schedule fits the fused kernel, and not the flat one of gelu alone.
// RUN: opk-run %s --input 64x96xf16 --input 96xf16 --check --schedule=scope=block,vector=4

// What only the launch can check is refused there.
// RUN: %status opk-run %s --input 64x96xf16 --input 95xf16 | FileCheck %s --check-prefix=REFUSED

func.func @norm(%x: tensor<64x96xf16>, %w: tensor<?xf16>) -> tensor<64x96xf16> {
  // REFUSED: opk.layer_norm at {{.*}}check.mlir:[[# @LINE + 2]]:{{.*}} 95
  // REFUSED: exit 1
  %y, %mean, %variance = opk.layer_norm %x scale(%w)
      : (tensor<64x96xf16>, tensor<?xf16>)
      -> (tensor<64x96xf16>, tensor<64xf32>, tensor<64xf32>)
  %z = opk.gelu %y : (tensor<64x96xf16>) -> tensor<64x96xf16>
  return %z : tensor<64x96xf16>
}
