// RUN: opk-opt %s --opk-to-schedules --opk-explain-launches | FileCheck %s

// CHECK-LABEL: func @split
// CHECK:         kernel.run "reduce_sum (partial)"
// CHECK:         plan.explain %{{.*}}, ["partial results, {{.*}}"]
// CHECK:         kernel.run "reduce_sum (merge)"
// CHECK:         plan.explain %{{.*}}, []
func.func @split(%x: tensor<16777216xf32>) -> tensor<f32> {
  %y = opk.reduce_sum %x : (tensor<16777216xf32>) -> tensor<f32>
  return %y : tensor<f32>
}

// CHECK-LABEL: func @map
// CHECK:         %[[BYTES:.*]] = arith.constant 6000 : index
// CHECK:         plan.explain %[[BYTES]], []
func.func @map(%x: tensor<1000xf16>) -> tensor<1000xf32> {
  %y = arith.extf %x : tensor<1000xf16> to tensor<1000xf32>
  return %y : tensor<1000xf32>
}
