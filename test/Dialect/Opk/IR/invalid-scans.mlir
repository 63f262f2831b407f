// RUN: opk-opt %s --split-input-file --verify-diagnostics

func.func @no_axis(%x: tensor<4xf32>) {
  // expected-error @below {{requires attribute 'axis'}}
  %y = opk.cumprod %x : (tensor<4xf32>) -> tensor<4xf32>
  return
}

// -----

func.func @sum_of_no_axis(%x: tensor<f32>) {
  // expected-error @below {{axis 0 is out of range for a tensor of rank 0}}
  %y = opk.cumsum %x {axis = 0} : (tensor<f32>) -> tensor<f32>
  return
}

// -----

func.func @axis_out_of_range(%x: tensor<4x?xf32>) {
  // expected-error @below {{axis -3 is out of range for a tensor of rank 2}}
  %y = opk.cumprod %x {axis = -3} : (tensor<4x?xf32>) -> tensor<4x?xf32>
  return
}

// -----

func.func @widened(%x: tensor<4xi32>) {
  // expected-error @below {{all of {x, y} have same element type}}
  %y = opk.cumprod %x {axis = 0} : (tensor<4xi32>) -> tensor<4xi64>
  return
}

// -----

func.func @gradient_axis(%x: tensor<f32>, %out: tensor<f32>, %dy: tensor<f32>) {
  // expected-error @below {{axis 0 is out of range for a tensor of rank 0}}
  %dx = opk.cumprod_grad %x, %out, %dy {axis = 0}
      : (tensor<f32>, tensor<f32>, tensor<f32>) -> tensor<f32>
  return
}

// -----

func.func @out_differs(%x: tensor<4xf32>, %out: tensor<4x1xf32>, %dy: tensor<4xf32>) {
  // expected-error @below {{x has rank 1, but out has rank 2}}
  %dx = opk.cumprod_grad %x, %out, %dy {axis = 0}
      : (tensor<4xf32>, tensor<4x1xf32>, tensor<4xf32>) -> tensor<4xf32>
  return
}

// -----

func.func @dy_does_not_broadcast(%x: tensor<4xf32>, %out: tensor<?xf32>, %dy: tensor<1xf32>) {
  // expected-error @below {{x has extent 4 in dimension 0, but dy has 1}}
  %dx = opk.cumprod_grad %x, %out, %dy {axis = 0}
      : (tensor<4xf32>, tensor<?xf32>, tensor<1xf32>) -> tensor<4xf32>
  return
}
