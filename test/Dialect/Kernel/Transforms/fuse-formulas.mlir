// RUN: opk-opt %s --opk-resolve-shapes --opk-decompose --canonicalize --cse --opk-fuse | FileCheck %s

!x = tensor<8x65536xf32>
!r = tensor<8x1xf32>

// The maximum and the sum become one reduction, so a long row is read once less.
// CHECK-LABEL: func @logsumexp
// CHECK:         kernel.reduce
// CHECK-NOT:     kernel.reduce
// CHECK:         return
func.func @logsumexp(%x: !x) -> !r {
  %largest = opk.reduce_max %x {axes = [1], keepdim = true} : (!x) -> !r
  %off = opk.sub %x, %largest : (!x, !r) -> !x
  %e = math.exp %off : !x
  %sum = opk.reduce_sum %e {axes = [1], keepdim = true} : (!x) -> !r
  %log = math.log %sum : !r
  %y = arith.addf %log, %largest : !r
  return %y : !r
}

// CHECK-LABEL: func @variance
// CHECK:         kernel.reduce
// CHECK-NOT:     kernel.reduce
// CHECK:         return
func.func @variance(%x: !x) -> !r {
  %mean = opk.reduce_mean %x {axes = [1], keepdim = true} : (!x) -> !r
  %off = opk.sub %x, %mean : (!x, !r) -> !x
  %square = arith.mulf %off, %off : !x
  %y = opk.reduce_mean %square {axes = [1], keepdim = true} : (!x) -> !r
  return %y : !r
}

// Each step rounds to f16, which the one-pass form would not do.
// CHECK-LABEL:   func @rounded
// CHECK-COUNT-2:   kernel.reduce
!h = tensor<8x65536xf16>
!s = tensor<8x1xf16>
func.func @rounded(%x: !h) -> !s {
  %largest = opk.reduce_max %x {axes = [1], keepdim = true} : (!h) -> !s
  %off = opk.sub %x, %largest : (!h, !s) -> !h
  %e = math.exp %off : !h
  %sum = opk.reduce_sum %e {axes = [1], keepdim = true} : (!h) -> !s
  return %sum : !s
}
