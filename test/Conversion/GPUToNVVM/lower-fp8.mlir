// RUN: opk-opt %s --opk-lower-fp8=chip=sm_89 | FileCheck %s
// RUN: opk-opt %s --opk-lower-fp8=chip=sm_80 | FileCheck %s --check-prefix=OLD

// OLD-NOT: llvm.call_intrinsic
// OLD-NOT: _fp8

// CHECK-LABEL:   func @two_at_a_time
// CHECK-COUNT-2:   "llvm.nvvm.e5m2x2.to.f16x2.rn"
// CHECK-COUNT-2:   "llvm.nvvm.ff.to.e4m3x2.rn"
// CHECK-NOT:       llvm.call_intrinsic
func.func @two_at_a_time(%x: vector<4xi8>) -> vector<4xi8> {
  %wide = kernel.extend_fp8 %x, f8E5M2 : vector<4xi8> to vector<4xf32>
  %y = kernel.truncate_fp8 %wide, f8E4M3FN : vector<4xf32> to vector<4xi8>
  return %y : vector<4xi8>
}
