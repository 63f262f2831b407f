// RUN: opk-opt %s --opk-to-kernels | FileCheck %s

!x = tensor<64xf32>
!half = tensor<64xbf16>

// CHECK-LABEL: func @rounded
// CHECK:         math.exp2 {{.*}} fastmath<afn>
// CHECK:         arith.divf {{.*}} fastmath<afn>
func.func @rounded(%x: !x, %y: !x) -> !half {
  %power = math.exp %x : !x
  %quotient = arith.divf %power, %y : !x
  %z = arith.truncf %quotient : !x to !half
  return %z : !half
}

// CHECK-LABEL: func @also_returned
// CHECK-NOT:     afn
func.func @also_returned(%x: !x) -> (!x, !half) {
  %power = math.exp %x : !x
  %z = arith.truncf %power : !x to !half
  return %power, %z : !x, !half
}

// CHECK-LABEL: func @floored
// CHECK-NOT:     afn
func.func @floored(%x: !x, %y: !x) -> !half {
  %quotient = arith.divf %x, %y : !x
  %whole = math.floor %quotient : !x
  %z = arith.truncf %whole : !x to !half
  return %z : !half
}
