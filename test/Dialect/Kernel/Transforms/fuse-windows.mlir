// A reduction over a small sliding window is written out. Every kernel, load and reduction is listed.

// RUN: opk-opt %s %{to-kernels} | opk-opt --opk-fuse \
// RUN:   | FileCheck %s --implicit-check-not=kernel.run --implicit-check-not=kernel.load \
// RUN:       --implicit-check-not=kernel.reduce

// CHECK-LABEL: func @a_load_for_each_element
// CHECK:         kernel.run "windows+reduce_sum" (%[[I:[a-z0-9_]+]] < %c7) {
// CHECK:           %[[AT0:.*]] = arith.muli %[[I]], %c2
// CHECK:           %[[AT1:.*]] = arith.addi %[[AT0]], %c1
// CHECK:           %[[AT2:.*]] = arith.addi %[[AT0]], %c2
// CHECK:           kernel.load %arg0[%[[AT0]]]
// CHECK:           kernel.load %arg0[%[[AT1]]]
// CHECK:           kernel.load %arg0[%[[AT2]]]
// CHECK-COUNT-2:   arith.addf
// CHECK-NEXT:      kernel.store
func.func @a_load_for_each_element(%x: tensor<16xf32>) -> tensor<7xf32> {
  %all = opk.windows %x {axes = [0], sizes = [3], strides = [2]} : (tensor<16xf32>) -> tensor<7x3xf32>
  %y = opk.reduce_sum %all {axes = [1]} : (tensor<7x3xf32>) -> tensor<7xf32>
  return %y : tensor<7xf32>
}

// CHECK-LABEL: func @pool_then_fuses_with_another_reduction
// CHECK:         kernel.run "windows+reduce_max+reduce_sum"
// CHECK-COUNT-2:   kernel.load %arg0
// CHECK:           %[[POOLED:.*]] = arith.maximumf
// CHECK:           kernel.reduce %[[POOLED]]
func.func @pool_then_fuses_with_another_reduction(%x: tensor<16xf32>) -> tensor<f32> {
  %all = opk.windows %x {axes = [0], sizes = [2], strides = [2]} : (tensor<16xf32>) -> tensor<8x2xf32>
  %y = opk.reduce_max %all {axes = [1]} : (tensor<8x2xf32>) -> tensor<8xf32>
  %z = opk.reduce_sum %y : (tensor<8xf32>) -> tensor<f32>
  return %z : tensor<f32>
}

// CHECK-LABEL: func @large_window
// CHECK:         kernel.run "windows+reduce_sum"
// CHECK:           kernel.load
// CHECK:           kernel.reduce
func.func @large_window(%x: tensor<260xf32>) -> tensor<5xf32> {
  %all = opk.windows %x {axes = [0], sizes = [256]} : (tensor<260xf32>) -> tensor<5x256xf32>
  %y = opk.reduce_sum %all {axes = [1]} : (tensor<5x256xf32>) -> tensor<5xf32>
  return %y : tensor<5xf32>
}

// CHECK-LABEL: func @short_rows_do_not_slide
// CHECK:         kernel.run "reduce_sum"
// CHECK:           kernel.load
// CHECK:           kernel.reduce
func.func @short_rows_do_not_slide(%x: tensor<7x3xf32>) -> tensor<7xf32> {
  %y = opk.reduce_sum %x {axes = [1]} : (tensor<7x3xf32>) -> tensor<7xf32>
  return %y : tensor<7xf32>
}
