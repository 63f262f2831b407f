// A fused kernel's label joins those of its parts. Every kernel is listed.

// RUN: opk-opt %s %{to-kernels} | opk-opt --opk-fuse \
// RUN:   | FileCheck %s --implicit-check-not=kernel.run --implicit-check-not=plan.buffer \
// RUN:       --implicit-check-not=kernel.load --implicit-check-not=plan.choose

!m = tensor<4x8xf32>
!rows = tensor<4xf32>
!column = tensor<4x1xf32>

//===----------------------------------------------------------------------===//
// Substitution
//===----------------------------------------------------------------------===//

// CHECK-LABEL: func @each_op_still_rounds
// CHECK:         plan.buffer
// CHECK:         kernel.run "exp+sqrt"
// CHECK:           kernel.load %arg0
// CHECK:           %[[EXP:.*]] = math.exp
// CHECK-NEXT:      %[[HALF:.*]] = arith.truncf %[[EXP]] : f32 to f16
// CHECK-NEXT:      %[[WIDE:.*]] = arith.extf %[[HALF]]
// CHECK-NEXT:      math.sqrt %[[WIDE]]
func.func @each_op_still_rounds(%x: tensor<8xf16>) -> tensor<8xf16> {
  %y = math.exp %x : tensor<8xf16>
  %z = math.sqrt %y : tensor<8xf16>
  return %z : tensor<8xf16>
}

// CHECK-LABEL: func @at_the_consumers_index
// CHECK:         plan.buffer
// CHECK:         kernel.run "negf+transpose" (%[[I:.*]] < %c8, %[[J:.*]] < %c4)
// CHECK:           kernel.load %arg0[%[[J]], %[[I]]]
func.func @at_the_consumers_index(%x: !m) -> tensor<8x4xf32> {
  %y = arith.negf %x : !m
  %z = opk.transpose %y {perm = [1, 0]} : (!m) -> tensor<8x4xf32>
  return %z : tensor<8x4xf32>
}

// CHECK-LABEL: func @cheap_formula_repeats_along_a_broadcast
// CHECK:         plan.buffer
// CHECK:         kernel.run "negf+add"
// CHECK-COUNT-2:   kernel.load
func.func @cheap_formula_repeats_along_a_broadcast(%x: !m, %y: tensor<8xf32>) -> !m {
  %minus = arith.negf %y : tensor<8xf32>
  %z = opk.add %x, %minus : (!m, tensor<8xf32>) -> !m
  return %z : !m
}

// CHECK-LABEL: func @condition_goes_with_the_formula
// CHECK:         plan.buffer
// CHECK:         kernel.run "exp+slice_grad"
// CHECK:           %[[X:.*]] = kernel.load %arg1[%{{.*}}] if %[[INSIDE:[0-9]+]]
// CHECK:           %[[EXP:.*]] = math.exp %[[X]]
// CHECK:           arith.select %[[INSIDE]], %[[EXP]]
func.func @condition_goes_with_the_formula(%x: tensor<8xf32>, %dy: !rows) -> tensor<8xf32> {
  %e = math.exp %dy : !rows
  %dx = opk.slice_grad %x, %e {axes = [0], starts = [2], ends = [6]}
      : (tensor<8xf32>, !rows) -> tensor<8xf32>
  return %dx : tensor<8xf32>
}

// CHECK-LABEL: func @data_error_goes_with_the_formula
// CHECK:         plan.buffer
// CHECK:         kernel.run "one_hot+reduce_sum"
// CHECK:           kernel.load %arg0
// CHECK:           kernel.report
func.func @data_error_goes_with_the_formula(%labels: tensor<4xi64>) -> tensor<8xf32> {
  %hot = opk.one_hot %labels {depth = 8} : (tensor<4xi64>) -> !m
  %counts = opk.reduce_sum %hot {axes = [0]} : (!m) -> tensor<8xf32>
  return %counts : tensor<8xf32>
}

// CHECK-LABEL: func @written_schedule_is_inherited
// CHECK:         plan.buffer
// CHECK:         kernel.run "gelu+negf" {{.*}} schedule <scope = grid, unroll = 3>
// CHECK:           kernel.load
func.func @written_schedule_is_inherited(%x: !m) -> !m {
  %y = opk.gelu %x {opk.schedule = #kernel.schedule<scope = grid, unroll = 3>} : (!m) -> !m
  %z = arith.negf %y : !m
  return %z : !m
}

// CHECK-LABEL: func @shape_only_operand_is_not_computed
// CHECK:         plan.buffer
// CHECK:         kernel.run "expand_as"
// CHECK:           kernel.load %arg0
func.func @shape_only_operand_is_not_computed(%x: !column, %y: !m) -> !m {
  %like = opk.gelu %y : (!m) -> !m
  %z = opk.expand_as %x, %like : (!column, !m) -> !m
  return %z : !m
}

//===----------------------------------------------------------------------===//
// Joins
//===----------------------------------------------------------------------===//

// CHECK-LABEL: func @map_after_a_reduction
// CHECK:         plan.buffer
// CHECK:         kernel.run "reduce_sum+div" {{.*}} reduce [1]
// CHECK:           %[[X:.*]] = kernel.load
// CHECK:           %[[SUM:.*]] = kernel.reduce %[[X]]
// CHECK:           arith.divf %[[X]], %[[SUM]]
func.func @map_after_a_reduction(%x: !m) -> !m {
  %sum = opk.reduce_sum %x {axes = [1], keepdim = true} : (!m) -> !column
  %y = opk.div %x, %sum : (!m, !column) -> !m
  return %y : !m
}

// CHECK-LABEL: func @map_of_the_rows
// CHECK:         plan.buffer
// CHECK:         kernel.run "reduce_sum+sqrt"
// CHECK:           kernel.load
// CHECK:           %[[SUM:.*]] = kernel.reduce
// CHECK:           math.sqrt %[[SUM]]
func.func @map_of_the_rows(%x: !m) -> !rows {
  %sum = opk.reduce_sum %x {axes = [1]} : (!m) -> !rows
  %y = math.sqrt %sum : !rows
  return %y : !rows
}

// CHECK-LABEL: func @reductions_over_the_same_rows
// CHECK:         plan.buffer
// CHECK:         kernel.run "rms_norm+reduce_max"
// CHECK:           kernel.load
// CHECK-COUNT-2:   kernel.reduce
func.func @reductions_over_the_same_rows(%x: !m) -> !rows {
  %norm = opk.rms_norm %x : (!m) -> !m
  %y = opk.reduce_max %norm {axes = [1]} : (!m) -> !rows
  return %y : !rows
}

// CHECK-LABEL: func @returned_producer_is_stored_and_not_read
// CHECK-COUNT-2: plan.buffer
// CHECK:         kernel.run "add+rms_norm"
// CHECK:           kernel.load %arg0
// CHECK:           kernel.load %arg1
// CHECK-COUNT-2:   kernel.store
func.func @returned_producer_is_stored_and_not_read(%x: !m, %residual: !m) -> (!m, !m) {
  %sum = opk.add %x, %residual : (!m, !m) -> !m
  %norm = opk.rms_norm %sum : (!m) -> !m
  return %sum, %norm : !m, !m
}

// The maximum down the columns needs the norm, so the pair meets ahead of it.
// CHECK-LABEL: func @consumer_moves_up_to_its_producer
// CHECK-COUNT-3: plan.buffer
// CHECK:         kernel.run "rms_norm+negf"
// CHECK:           kernel.load
// CHECK:         kernel.run "reduce_max"
// CHECK:           kernel.load
func.func @consumer_moves_up_to_its_producer(%x: !m) -> (tensor<8xf32>, !m) {
  %norm = opk.rms_norm %x : (!m) -> !m
  %largest = opk.reduce_max %norm {axes = [0]} : (!m) -> tensor<8xf32>
  %y = arith.negf %norm : !m
  return %largest, %y : tensor<8xf32>, !m
}

// CHECK-LABEL: func @sums_go_down_the_columns_of_held_rows
// CHECK-COUNT-2: plan.buffer
// CHECK:         kernel.run "rms_norm+reduce_sum"
// CHECK:           kernel.load
// CHECK:           kernel.column_sum
func.func @sums_go_down_the_columns_of_held_rows(%x: !m) -> (tensor<8xf32>, !m) {
  %norm = opk.rms_norm %x : (!m) -> !m
  %sums = opk.reduce_sum %norm {axes = [0]} : (!m) -> tensor<8xf32>
  return %sums, %norm : tensor<8xf32>, !m
}

// The slice computes the norm again, from x and the row's sum.
// CHECK-LABEL: func @row_is_read_at_other_columns
// CHECK:         plan.buffer
// CHECK:         kernel.run "rms_norm+slice"
// CHECK-COUNT-2:   kernel.load
func.func @row_is_read_at_other_columns(%x: !m) -> !m {
  %norm = opk.rms_norm %x : (!m) -> !m
  %y = opk.slice %norm {axes = [1], starts = [7], ends = [-9], steps = [-1]} : (!m) -> !m
  return %y : !m
}

//===----------------------------------------------------------------------===//
// Siblings
//===----------------------------------------------------------------------===//

// CHECK-LABEL: func @siblings_share_a_read
// CHECK-COUNT-3: plan.buffer
// CHECK:         kernel.run "reduce_min+reduce_max+exp"
// CHECK:           %[[X:.*]] = kernel.load
// CHECK-COUNT-2:   kernel.reduce %[[X]]
// CHECK:           math.exp %[[X]]
func.func @siblings_share_a_read(%x: !m) -> (!rows, !rows, !m) {
  %low = opk.reduce_min %x {axes = [1]} : (!m) -> !rows
  %high = opk.reduce_max %x {axes = [1]} : (!m) -> !rows
  %y = math.exp %x : !m
  return %low, %high, %y : !rows, !rows, !m
}

//===----------------------------------------------------------------------===//
// Reshapes
//===----------------------------------------------------------------------===//

// CHECK-LABEL: func @reshape_that_splits
// CHECK:         plan.buffer
// CHECK:         kernel.run "exp+reduce_sum"
// CHECK:           kernel.load
func.func @reshape_that_splits(%x: tensor<32xf32>) -> !rows {
  %y = math.exp %x : tensor<32xf32>
  %matrix = opk.reshape %y {shape = [4, 8]} : (tensor<32xf32>) -> !m
  %z = opk.reduce_sum %matrix {axes = [1]} : (!m) -> !rows
  return %z : !rows
}

// CHECK-LABEL: func @reshape_that_merges
// CHECK:         plan.buffer
// CHECK:         kernel.run "rms_norm+exp" (%{{.*}} < %dim, %{{.*}} < %c8) reduce [1]
// CHECK:           kernel.load
func.func @reshape_that_merges(%x: tensor<?x8xf32>) -> tensor<?xf32> {
  %norm = opk.rms_norm %x : (tensor<?x8xf32>) -> tensor<?x8xf32>
  %flat = opk.reshape %norm {shape = [-1]} : (tensor<?x8xf32>) -> tensor<?xf32>
  %y = math.exp %flat : tensor<?xf32>
  return %y : tensor<?xf32>
}

//===----------------------------------------------------------------------===//
// The optimistic choice
//===----------------------------------------------------------------------===//

// If x is one row that is broadcast over y's, its norm is not per row of y.
// CHECK-LABEL: func @join_unless_broadcast
// CHECK:         %[[ROWS:.*]] = memref.dim %arg0
// CHECK-COUNT-2: plan.buffer
// CHECK:         %[[SAME:.*]] = arith.cmpi eq, %[[ROWS]], %{{[0-9]+}}
// CHECK:         plan.choose
// CHECK-NEXT:      plan.variant if %[[SAME]]
// CHECK-NEXT:        kernel.run "rms_norm+add"
// CHECK-COUNT-2:       kernel.load
// CHECK:           plan.variant {
// CHECK-NEXT:        kernel.run "rms_norm"
// CHECK:               kernel.load
// CHECK:             kernel.run "add"
// CHECK-COUNT-2:       kernel.load
func.func @join_unless_broadcast(%x: tensor<?x8xf32>, %y: tensor<?x8xf32>) -> tensor<?x8xf32> {
  %norm = opk.rms_norm %x : (tensor<?x8xf32>) -> tensor<?x8xf32>
  %z = opk.add %norm, %y : (tensor<?x8xf32>, tensor<?x8xf32>) -> tensor<?x8xf32>
  return %z : tensor<?x8xf32>
}
