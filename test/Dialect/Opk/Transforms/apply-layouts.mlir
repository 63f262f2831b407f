// RUN: opk-opt %s --opk-apply-layouts | FileCheck %s

// CHECK-LABEL: func @layouts(
// CHECK-SAME:    tensor<2x4x3xf32> {plan.alignment = 16 : i64, plan.layout = array<i64: 0, 2, 1>}
// CHECK-SAME:    -> tensor<2x3x4xf32> {
// CHECK-NEXT:    opk.transpose %arg0 {perm = [0, 2, 1]}
func.func @layouts(%x: tensor<2x3x4xf32> {opk.layout = [0, 2, 1], opk.alignment = 16})
    -> (tensor<2x3x4xf32> {opk.layout = [0, 1, 2]}) {
  return %x : tensor<2x3x4xf32>
}

// CHECK-LABEL: func @names_follow_their_dimensions(
// CHECK-SAME:    tensor<3x?xf32> {opk.dims = ["", "n"], plan.layout = array<i64: 1, 0>}
// CHECK-SAME:    -> (tensor<3x?xf32> {plan.layout = array<i64: 1, 0>})
// CHECK-COUNT-2: opk.transpose
func.func @names_follow_their_dimensions(%x: tensor<?x3xf32> {opk.layout = [1, 0], opk.dims = ["n", ""]})
    -> (tensor<?x3xf32> {opk.layout = [1, 0]}) {
  %y = math.exp %x : tensor<?x3xf32>
  return %y : tensor<?x3xf32>
}
