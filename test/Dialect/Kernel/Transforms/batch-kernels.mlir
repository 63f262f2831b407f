// RUN: opk-opt %s --opk-resolve-shapes --opk-decompose --canonicalize --cse --opk-batch-kernels | FileCheck %s

// CHECK-LABEL: func @unrelated
// CHECK:         kernel.run "exp"
// CHECK:         kernel.batch = [[BATCH:[0-9]+]]
// CHECK:         kernel.run "tanh"
// CHECK:         kernel.batch = [[BATCH]]
func.func @unrelated(%a: tensor<1024xf32>, %b: tensor<4096xf32>) -> (tensor<1024xf32>, tensor<4096xf32>) {
  %p = math.exp %a : tensor<1024xf32>
  %q = math.tanh %b : tensor<4096xf32>
  return %p, %q : tensor<1024xf32>, tensor<4096xf32>
}

// CHECK-LABEL: func @one_reads_the_other
// CHECK-NOT:     kernel.batch
func.func @one_reads_the_other(%a: tensor<1024xf32>) -> tensor<1024xf32> {
  %p = math.exp %a : tensor<1024xf32>
  %q = math.tanh %p : tensor<1024xf32>
  return %q : tensor<1024xf32>
}

// A launch is a small part of the time of either.
// CHECK-LABEL: func @large
// CHECK-NOT:     kernel.batch
!large = tensor<100000000xf32>
func.func @large(%a: !large, %b: !large) -> (!large, !large) {
  %p = math.exp %a : !large
  %q = math.tanh %b : !large
  return %p, %q : !large, !large
}
