// The source of format-1.opk. Neither file may change.

!v = tensor<?xf32>
!n = tensor<i64>

// A dynamic shape, a host scalar, a choice by alignment, and a result in place.
func.func @scale(%x: !v, %factor: f64) -> (!v {opk.may_alias = 0}) {
  %zero = arith.constant 0 : index
  %length = tensor.dim %x, %zero : !v
  %narrow = arith.truncf %factor : f64 to f32
  %factors = tensor.splat %narrow[%length] : !v
  %y = arith.mulf %x, %factors : !v
  return %y : !v
}

// A check at launch, and a data error.
func.func @divide(%x: tensor<3xi32>, %y: tensor<?xi32>) -> tensor<3xi32> {
  %z = opk.div %x, %y : (tensor<3xi32>, tensor<?xi32>) -> tensor<3xi32>
  return %z : tensor<3xi32>
}

// A strided view.
func.func @row_sums(%x: tensor<2x3xf32> {opk.strided}) -> tensor<2xf32> {
  %y = opk.reduce_sum %x {axes = [1]} : (tensor<2x3xf32>) -> tensor<2xf32>
  return %y : tensor<2xf32>
}

// A workspace, and a launch that depends on another.
func.func @largest(%x: tensor<1048576xi32>) -> tensor<i32> {
  %y = opk.reduce_max %x : (tensor<1048576xi32>) -> tensor<i32>
  return %y : tensor<i32>
}

// A conditional.
func.func @extreme(%high: tensor<i1>, %x: tensor<3xi32>) -> tensor<i32> {
  %y = opk.conditional_block %high : tensor<i1> -> tensor<i32> {
    %most = opk.reduce_max %x : (tensor<3xi32>) -> tensor<i32>
    opk.yield %most : tensor<i32>
  } else {
    %least = opk.reduce_min %x : (tensor<3xi32>) -> tensor<i32>
    opk.yield %least : tensor<i32>
  }
  return %y : tensor<i32>
}

// A loop.
func.func @double_past(%start: !n, %limit: !n) -> !n {
  %last = opk.while (%value = %start) : !n cond {
    %more = arith.cmpi sle, %value, %limit : !n
    opk.yield %more : tensor<i1>
  } do {
    %twice = arith.addi %value, %value : !n
    opk.yield %twice : !n
  }
  return %last : !n
}
