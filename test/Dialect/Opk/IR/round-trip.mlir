// RUN: opk-opt %s | opk-opt | FileCheck %s
// RUN: opk-opt %s --mlir-print-op-generic | opk-opt | FileCheck %s

!m = tensor<?x?xf32>
!v = tensor<?xf32>

// CHECK-LABEL: func @maps
func.func @maps(%x: !m, %y: !m, %v: !v, %mask: tensor<?xi1>) {
  // CHECK-NEXT: opk.add %arg0, %arg2 :
  %0 = opk.add %x, %v : (!m, !v) -> !m
  // CHECK-NEXT: opk.sub %arg0, %arg2 :
  %1 = opk.sub %x, %v : (!m, !v) -> !m
  // CHECK-NEXT: opk.mul %arg0, %arg2 :
  %2 = opk.mul %x, %v : (!m, !v) -> !m
  // CHECK-NEXT: opk.div %arg0, %arg2 :
  %3 = opk.div %x, %v : (!m, !v) -> !m
  // CHECK-NEXT: opk.fmin %arg0, %arg2 :
  %4 = opk.fmin %x, %v : (!m, !v) -> !m
  // CHECK-NEXT: opk.where %arg3, %arg0, %arg1 :
  %5 = opk.where %mask, %x, %y : (tensor<?xi1>, !m, !m) -> !m
  // CHECK-NEXT: opk.prelu %arg0, %arg2 {axis = 0 : i64} :
  %6 = opk.prelu %x, %v {axis = 0} : (!m, !v) -> !m
  // CHECK-NEXT: opk.prelu_grad %arg0, %arg2, %arg1 :
  %7:2 = opk.prelu_grad %x, %v, %y : (!m, !v, !m) -> (!m, !v)
  // CHECK-NEXT: opk.lerp %arg0, %arg1, %arg2 :
  %8 = opk.lerp %x, %y, %v : (!m, !m, !v) -> !m
  // CHECK-NEXT: opk.lerp_grad %arg0, %arg2, %arg2, %arg1 :
  %9:2 = opk.lerp_grad %x, %v, %v, %y : (!m, !v, !v, !m) -> (!m, !v)
  // CHECK-NEXT: opk.fmin_grad %arg0, %arg2, %arg1 :
  %10:2 = opk.fmin_grad %x, %v, %y : (!m, !v, !m) -> (!m, !v)
  // CHECK-NEXT: opk.gelu %arg0 :
  %11 = opk.gelu %x : (!m) -> !m
  // CHECK-NEXT: opk.gelu_grad %arg0, %arg1 {approximate = true} :
  %12 = opk.gelu_grad %x, %y {approximate = true} : (!m, !m) -> !m
  return
}

// CHECK-LABEL: func @movement
func.func @movement(%x: !m, %v: !v, %i: tensor<?xi32>, %n: i64, %k: index, %f: f64) {
  // CHECK-NEXT: opk.slice %arg0 {axes = [0], decrease_axes = [0], ends = [0], starts = [1], steps = [-1]} :
  %0 = opk.slice %x {axes = [0], decrease_axes = [0], ends = [0], starts = [1], steps = [-1]} : (!m) -> !v
  // CHECK-NEXT: opk.slice_grad %arg0, %arg0 ends(%arg3, %arg4) {axes = [0, 1], starts = [0, 0]} :
  %1 = opk.slice_grad %x, %x ends(%n, %k) {axes = [0, 1], starts = [0, 0]} : (!m, !m, i64, index) -> !m
  // CHECK-NEXT: opk.set_value %arg0, %arg1 starts(%arg4) ends(%arg3) steps(%arg3) {axes = [-1]} :
  %2 = opk.set_value %x, %v starts(%k) ends(%n) steps(%n) {axes = [-1]} : (!m, !v, index, i64, i64) -> !m
  // CHECK-NEXT: opk.expand_as %arg1, %arg0 :
  %3 = opk.expand_as %v, %x : (!v, !m) -> !m
  // CHECK-NEXT: opk.expand_as_grad %arg1, %arg0 :
  %4 = opk.expand_as_grad %v, %x : (!v, !m) -> !v
  // CHECK-NEXT: opk.expand %arg1 shape(%arg3, %arg4) :
  %5 = opk.expand %v shape(%n, %k) : (!v, i64, index) -> !m
  // CHECK-NEXT: opk.tile %arg1 {repeats = [2, 3]} :
  %6 = opk.tile %v {repeats = [2, 3]} : (!v) -> !m
  // CHECK-NEXT: opk.tile_grad %arg1, %arg0 repeats(%arg3, %arg3) :
  %7 = opk.tile_grad %v, %x repeats(%n, %n) : (!v, !m, i64, i64) -> !v
  // CHECK-NEXT: opk.reshape %arg0 {shape = [-1]} :
  %8 = opk.reshape %x {shape = [-1]} : (!m) -> !v
  // CHECK-NEXT: opk.transpose %arg0 {perm = [1, 0]} :
  %9 = opk.transpose %x {perm = [1, 0]} : (!m) -> !m
  // CHECK-NEXT: opk.gather %arg0, %arg2 {axis = 1 : i64} :
  %10 = opk.gather %x, %i {axis = 1} : (!m, tensor<?xi32>) -> !m
  // CHECK-NEXT: opk.one_hot %arg2 depth(%arg4) {allow_out_of_range = true} :
  %11 = opk.one_hot %i depth(%k) {allow_out_of_range = true} : (tensor<?xi32>, index) -> !m
  // CHECK-NEXT: opk.range start(%arg3) step(%arg5) {end = 9 : i64} :
  %12 = opk.range start(%n) step(%f) {end = 9} : (i64, f64) -> !v
  // CHECK-NEXT: opk.eye rows(%arg3) offset(%arg4) {cols = 4 : i64} :
  %13 = opk.eye rows(%n) offset(%k) {cols = 4} : (i64, index) -> !m
  return
}

// CHECK-LABEL: func @reductions
func.func @reductions(%x: !m, %v: !v, %f: f64) {
  // CHECK-NEXT: opk.reduce_sum %arg0 {axes = [1]} :
  %0 = opk.reduce_sum %x {axes = [1]} : (!m) -> !v
  // CHECK-NEXT: opk.reduce_prod %arg0 {axes = [1]} :
  %1 = opk.reduce_prod %x {axes = [1]} : (!m) -> !v
  // CHECK-NEXT: opk.reduce_mean %arg0 {axes = [1]} :
  %2 = opk.reduce_mean %x {axes = [1]} : (!m) -> !v
  // CHECK-NEXT: opk.reduce_min %arg0 {keepdim = true} :
  %3 = opk.reduce_min %x {keepdim = true} : (!m) -> !m
  // CHECK-NEXT: opk.reduce_max %arg0 {axes = []} :
  %4 = opk.reduce_max %x {axes = []} : (!m) -> !m
  // CHECK-NEXT: opk.reduce_any %arg0 :
  %5 = opk.reduce_any %x : (!m) -> tensor<i1>
  // CHECK-NEXT: opk.reduce_all %arg0 :
  %6 = opk.reduce_all %x : (!m) -> tensor<i1>
  // CHECK-NEXT: opk.logsumexp %arg0 {axes = [-2]} :
  %7 = opk.logsumexp %x {axes = [-2]} : (!m) -> !v
  // CHECK-NEXT: opk.logsumexp_grad %arg0, %arg1, %arg1 {axes = [0]} :
  %8 = opk.logsumexp_grad %x, %v, %v {axes = [0]} : (!m, !v, !v) -> !m
  // CHECK-NEXT: opk.p_norm %arg0 {axes = [0], p = 0x7FF0000000000000 : f64} :
  %9 = opk.p_norm %x {axes = [0], p = 0x7FF0000000000000 : f64} : (!m) -> !v
  // CHECK-NEXT: opk.p_norm_grad %arg0, %arg1, %arg1 p(%arg2) {axes = [0]} :
  %10 = opk.p_norm_grad %x, %v, %v p(%f) {axes = [0]} : (!m, !v, !v, f64) -> !m
  // CHECK-NEXT: opk.softmax %arg0 {axis = 0 : i64, log = true} :
  %11 = opk.softmax %x {axis = 0, log = true} : (!m) -> !m
  // CHECK-NEXT: opk.argmax %arg1 :
  %12 = opk.argmax %v : (!v) -> tensor<i64>
  // CHECK-NEXT: opk.argmin %arg1 {keepdim = true} :
  %13 = opk.argmin %v {keepdim = true} : (!v) -> tensor<1xi64>
  return
}

// CHECK-LABEL: func @norms
func.func @norms(%x: !m, %v: !v, %f: f64) {
  // CHECK-NEXT: opk.layer_norm %arg0 :
  %0:3 = opk.layer_norm %x : (!m) -> (!m, !v, !v)
  // CHECK-NEXT: opk.layer_norm %arg0 bias(%arg1) {begin_norm_axis = 1 : i64} :
  %1:3 = opk.layer_norm %x bias(%v) {begin_norm_axis = 1} : (!m, !v) -> (!m, !v, !v)
  // CHECK-NEXT: opk.layer_norm %arg0 scale(%arg1) bias(%arg1) epsilon(%arg2) :
  %2:3 = opk.layer_norm %x scale(%v) bias(%v) epsilon(%f) : (!m, !v, !v, f64) -> (!m, !v, !v)
  // CHECK-NEXT: opk.layer_norm_grad %arg0, %arg1, %arg1, %arg0 scale(%arg1) {epsilon = 5.000000e-01 : f64} :
  %3:3 = opk.layer_norm_grad %x, %v, %v, %x scale(%v) {epsilon = 0.5} : (!m, !v, !v, !m, !v) -> (!m, !v, !v)
  // CHECK-NEXT: opk.rms_norm %arg0 scale(%arg1) epsilon(%arg2) :
  %4 = opk.rms_norm %x scale(%v) epsilon(%f) : (!m, !v, f64) -> !m
  return
}

// CHECK-LABEL: func @joins_and_windows
func.func @joins_and_windows(%x: !m, %v: !v, %s: tensor<f32>, %n: i64) {
  // CHECK-NEXT: opk.concat %arg0, %arg0 {axis = 1 : i64} :
  %0 = opk.concat %x, %x {axis = 1} : (!m, !m) -> !m
  // CHECK-NEXT: opk.pad %arg1 value(%arg2) high(%arg3) {low = [1]} :
  %1 = opk.pad %v value(%s) high(%n) {low = [1]} : (!v, tensor<f32>, i64) -> !v
  // CHECK-NEXT: opk.windows %arg1 sizes(%arg3) {axes = [0], strides = [2]} :
  %2 = opk.windows %v sizes(%n) {axes = [0], strides = [2]} : (!v, i64) -> !m
  // CHECK-NEXT: opk.windows_grad %arg1, %arg0 {axes = [0], sizes = [3]} :
  %3 = opk.windows_grad %v, %x {axes = [0], sizes = [3]} : (!v, !m) -> !v
  return
}

// CHECK-LABEL: func @indexing
func.func @indexing(%x: !m, %v: !v, %i: tensor<?xi32>, %j: tensor<?x?xi64>, %n: i64) {
  // CHECK-NEXT: opk.gather_along %arg0, %arg3 {axis = -1 : i64} :
  %0 = opk.gather_along %x, %j {axis = -1} : (!m, tensor<?x?xi64>) -> !m
  // CHECK-NEXT: opk.gather_nd %arg0, %arg3 :
  %1 = opk.gather_nd %x, %j : (!m, tensor<?x?xi64>) -> !v
  // CHECK-NEXT: opk.scatter %arg0, %arg2, %arg0 skip(%arg4) {combine = "add"} :
  %2 = opk.scatter %x, %i, %x skip(%n) {combine = "add"} : (!m, tensor<?xi32>, !m, i64) -> !m
  // CHECK-NEXT: opk.scatter_along %arg0, %arg3, %arg0 {axis = 0 : i64, unique = true} :
  %3 = opk.scatter_along %x, %j, %x {axis = 0, unique = true} : (!m, tensor<?x?xi64>, !m) -> !m
  // CHECK-NEXT: opk.scatter_nd %arg0, %arg3, %arg1 {skip = -1 : i64} :
  %4 = opk.scatter_nd %x, %j, %v {skip = -1} : (!m, tensor<?x?xi64>, !v) -> !m
  return
}

// CHECK-LABEL: func @ordering
func.func @ordering(%x: !m, %v: !v, %n: i64) {
  // CHECK-NEXT: opk.moments %arg0 {axes = [0]} :
  %0:2 = opk.moments %x {axes = [0]} : (!m) -> (!v, !v)
  // CHECK-NEXT: opk.sort %arg1 {descending = true} :
  %1:2 = opk.sort %v {descending = true} : (!v) -> (!v, tensor<?xi64>)
  // CHECK-NEXT: opk.top_k %arg1 k(%arg2) {largest = false} :
  %2:2 = opk.top_k %v k(%n) {largest = false} : (!v, i64) -> (!v, tensor<?xi64>)
  // CHECK-NEXT: opk.sample %arg0, %arg1 top_p(%arg1) :
  %3 = opk.sample %x, %v top_p(%v) : (!m, !v, !v) -> tensor<?xi64>
  return
}

// CHECK-LABEL: func @in_place
//  CHECK-SAME:   -> (tensor<?xf32> {opk.may_alias = 0 : i64})
func.func @in_place(%x: !v) -> (!v {opk.may_alias = 0}) {
  return %x : !v
}
