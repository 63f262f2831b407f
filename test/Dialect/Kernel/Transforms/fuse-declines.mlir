// Each function is one reason to leave kernels apart. Every kernel is listed.

// RUN: opk-opt %s %{to-kernels} | opk-opt --opk-fuse | FileCheck %s --implicit-check-not=kernel.run

!m = tensor<32x32xf32>
!v = tensor<32xf32>
!tall = tensor<1000000x32xf32>

//===----------------------------------------------------------------------===//
// It would cost more than it saves
//===----------------------------------------------------------------------===//

// CHECK-LABEL: func @costly_formula_along_a_broadcast
// CHECK:         kernel.run "gelu_grad"
// CHECK:         kernel.run "add"
func.func @costly_formula_along_a_broadcast(%x: !tall, %y: !v) -> !tall {
  %slope = opk.gelu_grad %y, %y {approximate = true} : (!v, !v) -> !v
  %z = opk.add %x, %slope : (!tall, !v) -> !tall
  return %z : !tall
}

// CHECK-LABEL: func @two_reads_in_place_of_one
// CHECK:         kernel.run "addf"
// CHECK:         kernel.run "slice"
func.func @two_reads_in_place_of_one(%x: !v, %y: !v) -> (!v, tensor<16xf32>) {
  %sum = arith.addf %x, %y : !v
  %z = opk.slice %sum {axes = [0], starts = [1], ends = [17]} : (!v) -> tensor<16xf32>
  return %sum, %z : !v, tensor<16xf32>
}

// CHECK-LABEL: func @reduction_along_a_broadcast
// CHECK:         kernel.run "reduce_sum"
// CHECK:         kernel.run "add"
func.func @reduction_along_a_broadcast(%x: !m, %y: !m) -> !m {
  %sums = opk.reduce_sum %x {axes = [1]} : (!m) -> !v
  %z = opk.add %y, %sums : (!m, !v) -> !m
  return %z : !m
}

// CHECK-LABEL: func @transpose_beside_a_reduction
// CHECK:         kernel.run "transpose"
// CHECK:         kernel.run "rms_norm"
func.func @transpose_beside_a_reduction(%x: !m) -> !m {
  %y = opk.transpose %x {perm = [1, 0]} : (!m) -> !m
  %z = opk.rms_norm %y : (!m) -> !m
  return %z : !m
}

// CHECK-LABEL: func @no_read_to_share
// CHECK:         kernel.run "exp"
// CHECK:         kernel.run "sqrt"
func.func @no_read_to_share(%x: !m, %y: !m) -> (!m, !m) {
  %a = math.exp %x : !m
  %b = math.sqrt %y : !m
  return %a, %b : !m, !m
}

// CHECK-LABEL: func @siblings_read_in_different_orders
// CHECK:         kernel.run "exp"
// CHECK:         kernel.run "transpose"
func.func @siblings_read_in_different_orders(%x: !m) -> (!m, !m) {
  %a = math.exp %x : !m
  %b = opk.transpose %x {perm = [1, 0]} : (!m) -> !m
  return %a, %b : !m, !m
}

//===----------------------------------------------------------------------===//
// No one kernel could do it
//===----------------------------------------------------------------------===//

// No choice is left behind where assuming gains nothing.
// CHECK-LABEL: func @different_rows
// CHECK-NOT:     plan.choose
// CHECK:         kernel.run "rms_norm"
// CHECK:         kernel.run "{{.*}}reduce_max"
func.func @different_rows(%x: tensor<?x?xf32>) -> tensor<?xf32> {
  %norm = opk.rms_norm %x : (tensor<?x?xf32>) -> tensor<?x?xf32>
  %y = opk.reduce_max %norm {axes = [0]} : (tensor<?x?xf32>) -> tensor<?xf32>
  return %y : tensor<?xf32>
}

// CHECK-LABEL: func @reshape_that_cuts_across_rows
// CHECK:         kernel.run "rms_norm"
// CHECK:         kernel.run "reduce_sum"
func.func @reshape_that_cuts_across_rows(%x: tensor<4x6xf32>) -> tensor<6xf32> {
  %norm = opk.rms_norm %x : (tensor<4x6xf32>) -> tensor<4x6xf32>
  %other = opk.reshape %norm {shape = [6, 4]} : (tensor<4x6xf32>) -> tensor<6x4xf32>
  %y = opk.reduce_sum %other {axes = [1]} : (tensor<6x4xf32>) -> tensor<6xf32>
  return %y : tensor<6xf32>
}

// The subtraction needs the sums, which need all of the norm.
// CHECK-LABEL: func @kernel_in_between
// CHECK:         kernel.run "rms_norm"
// CHECK:         kernel.run "reduce_sum+sub"
func.func @kernel_in_between(%x: !m) -> !m {
  %norm = opk.rms_norm %x : (!m) -> !m
  %sums = opk.reduce_sum %norm {axes = [0]} : (!m) -> !v
  %y = opk.sub %norm, %sums : (!m, !v) -> !m
  return %y : !m
}

// The slice would hide a zero divisor outside it.
// CHECK-LABEL: func @data_error_would_be_lost
// CHECK:         kernel.run "div"
// CHECK:         kernel.run "{{.*}}slice"
func.func @data_error_would_be_lost(%x: tensor<8xi32>, %y: tensor<8xi32>) -> tensor<4xi32> {
  %quotient = opk.div %x, %y : (tensor<8xi32>, tensor<8xi32>) -> tensor<8xi32>
  %z = opk.slice %quotient {axes = [0], starts = [0], ends = [4]} : (tensor<8xi32>) -> tensor<4xi32>
  return %z : tensor<4xi32>
}

// CHECK-LABEL: func @producer_is_chosen_at_launch
// CHECK:         plan.choose
// CHECK-COUNT-2:   kernel.run "set_value"
// CHECK:         kernel.run "exp"
func.func @producer_is_chosen_at_launch(%x: !v, %value: tensor<f32>)
    -> (!v {opk.may_alias = 0}, !v) {
  %y = opk.set_value %x, %value {axes = [0], starts = [3], ends = [5]} : (!v, tensor<f32>) -> !v
  %z = math.exp %y : !v
  return %y, %z : !v, !v
}

// Both kernels read x in the same order, but the copy of x must end before the updates start.
// CHECK-LABEL: func @both_write_one_buffer
// CHECK:         kernel.run "scatter"
// CHECK:           kernel.store %{{.*}}, %[[Y:.*]][
// CHECK:         kernel.run "scatter"
// CHECK:           kernel.store %{{.*}}, %[[Y]][
func.func @both_write_one_buffer(%x: !v, %indices: tensor<32xi32>) -> !v {
  %y = opk.scatter %x, %indices, %x {unique = true} : (!v, tensor<32xi32>, !v) -> !v
  return %y : !v
}
