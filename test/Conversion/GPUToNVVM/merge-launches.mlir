// RUN: opk-opt %s --opk-to-nvvm | FileCheck %s

// An aligned call takes one launch, and any other launches each kernel by itself.
// CHECK-LABEL: func @unrelated
// CHECK:         plan.variant if_addresses
// CHECK-NEXT:      gpu.launch_func @[[BATCH:opk_batch[_0-9]*]]::{{.*}}kernel.label = "exp | tanh"{{.*}}
// CHECK-NEXT:    }
// CHECK-NEXT:    plan.variant {
// CHECK:           gpu.launch_func {{.*}}kernel.label = "exp"
// CHECK:           gpu.launch_func {{.*}}kernel.label = "tanh"
// CHECK:       gpu.module @[[BATCH]]
func.func @unrelated(%a: tensor<1024xf32>, %b: tensor<4096xf32>) -> (tensor<1024xf32>, tensor<4096xf32>) {
  %p = math.exp %a : tensor<1024xf32>
  %q = math.tanh %b : tensor<4096xf32>
  return %p, %q : tensor<1024xf32>, tensor<4096xf32>
}
