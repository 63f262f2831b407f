// RUN: opk-opt %s %{to-kernels} | opk-opt --opk-resolve-aliases \
// RUN:   | FileCheck %s --implicit-check-not=kernel.run

!m = tensor<8x8xf32>

// CHECK-LABEL: func @each_point_reads_what_it_overwrites
// CHECK:         kernel.run "rms_norm"
func.func @each_point_reads_what_it_overwrites(%x: !m) -> (!m {opk.may_alias = 0}) {
  %y = opk.rms_norm %x : (!m) -> !m
  return %y : !m
}

// CHECK-LABEL: func @through_a_reshape
// CHECK:         kernel.run "exp"
func.func @through_a_reshape(%x: !m) -> (!m {opk.may_alias = 0}) {
  %flat = opk.reshape %x {shape = [64]} : (!m) -> tensor<64xf32>
  %y = math.exp %flat : tensor<64xf32>
  %z = opk.reshape %y {shape = [8, 8]} : (tensor<64xf32>) -> !m
  return %z : !m
}

// CHECK-LABEL: func @last_read_comes_first
// CHECK:         kernel.run "transpose"
// CHECK:         kernel.run "exp"
func.func @last_read_comes_first(%x: !m) -> (!m {opk.may_alias = 0}) {
  %y = opk.transpose %x {perm = [1, 0]} : (!m) -> !m
  %z = math.exp %y : !m
  return %z : !m
}

// CHECK-LABEL: func @reads_another_element
// CHECK:         %[[STAGED:.*]] = plan.buffer
// CHECK:         %[[RESULT:.*]] = plan.buffer
// CHECK:         kernel.run "transpose"
// CHECK:           kernel.store %{{.*}}, %[[STAGED]]
// CHECK:         kernel.run "copy"
// CHECK:           kernel.load %[[STAGED]]
// CHECK:           kernel.store %{{.*}}, %[[RESULT]]
// CHECK:         return %[[RESULT]]
func.func @reads_another_element(%x: !m) -> (!m {opk.may_alias = 0}) {
  %y = opk.transpose %x {perm = [1, 0]} : (!m) -> !m
  return %y : !m
}

// CHECK-LABEL: func @writer_moves_after_the_last_read
// CHECK:         kernel.run "reduce_sum"
// CHECK:         kernel.run "exp"
func.func @writer_moves_after_the_last_read(%x: !m) -> (!m {opk.may_alias = 0}, tensor<f32>) {
  %y = math.exp %x : !m
  %sum = opk.reduce_sum %x : (!m) -> tensor<f32>
  return %y, %sum : !m, tensor<f32>
}

// CHECK-LABEL: func @later_kernel_reads_the_argument_and_the_result
// CHECK:         kernel.run "exp"
// CHECK:         kernel.run "addf"
// CHECK:         kernel.run "copy"
func.func @later_kernel_reads_the_argument_and_the_result(%x: !m) -> (!m {opk.may_alias = 0}, !m) {
  %y = math.exp %x : !m
  %z = arith.addf %x, %y : !m
  return %y, %z : !m, !m
}

// CHECK-LABEL: func @writer_stays_where_moving_would_not_help
// CHECK:         kernel.run "transpose"
// CHECK:         kernel.run "exp"
// CHECK:         kernel.run "copy"
func.func @writer_stays_where_moving_would_not_help(%x: !m) -> (!m {opk.may_alias = 0}, !m) {
  %y = opk.transpose %x {perm = [1, 0]} : (!m) -> !m
  %z = math.exp %x : !m
  return %y, %z : !m, !m
}

// CHECK-LABEL: func @out_of_place
// CHECK:         kernel.run "transpose"
func.func @out_of_place(%x: !m) -> !m {
  %y = opk.transpose %x {perm = [1, 0]} : (!m) -> !m
  return %y : !m
}

// A result in place has its argument's size, so nothing is stretched.
// CHECK-LABEL: func @broadcast_at_launch
// CHECK:         kernel.run "add"
func.func @broadcast_at_launch(%x: tensor<?xf32>, %z: tensor<?xf32>) -> (tensor<?xf32> {opk.may_alias = 0}) {
  %y = opk.add %x, %z : (tensor<?xf32>, tensor<?xf32>) -> tensor<?xf32>
  return %y : tensor<?xf32>
}
