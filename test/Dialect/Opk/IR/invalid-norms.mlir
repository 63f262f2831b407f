// RUN: opk-opt %s --split-input-file --verify-diagnostics

func.func @axis(%x: tensor<2x6xf32>) {
  // expected-error @below {{begin_norm_axis 2 is out of range for a tensor of rank 2}}
  %0:3 = opk.layer_norm %x {begin_norm_axis = 2}
      : (tensor<2x6xf32>) -> (tensor<2x6xf32>, tensor<2xf32>, tensor<2xf32>)
  return
}

// -----

func.func @epsilon_twice(%x: tensor<2x6xf32>, %e: f64) {
  // expected-error @below {{has epsilon both as an attribute and as an operand}}
  %0:3 = opk.layer_norm %x epsilon(%e) {epsilon = 1.0}
      : (tensor<2x6xf32>, f64) -> (tensor<2x6xf32>, tensor<2xf32>, tensor<2xf32>)
  return
}

// -----

func.func @flat_scale(%x: tensor<2x6xf32>, %w: tensor<1xf32>) {
  // expected-error @below {{scale has 1 elements, but a row of x has 6}}
  %0:3 = opk.layer_norm %x scale(%w)
      : (tensor<2x6xf32>, tensor<1xf32>) -> (tensor<2x6xf32>, tensor<2xf32>, tensor<2xf32>)
  return
}

// -----

func.func @shaped_bias(%x: tensor<2x6xf32>, %b: tensor<2x3xf32>) {
  // expected-error @below {{a row of x has rank 1, but bias has rank 2}}
  %0:3 = opk.layer_norm %x bias(%b)
      : (tensor<2x6xf32>, tensor<2x3xf32>) -> (tensor<2x6xf32>, tensor<2xf32>, tensor<2xf32>)
  return
}

// -----

func.func @scale_type(%x: tensor<2x6xf32>, %w: tensor<6xf16>) {
  // expected-error @below {{scale and bias must be of x's type or f32, not 'f16'}}
  %0:3 = opk.layer_norm %x scale(%w)
      : (tensor<2x6xf32>, tensor<6xf16>) -> (tensor<2x6xf32>, tensor<2xf32>, tensor<2xf32>)
  return
}

// -----

func.func @statistic_type(%x: tensor<6xf16>) {
  // expected-error @below {{mean and variance of 'f16' must be 'f32'}}
  %0:3 = opk.layer_norm %x : (tensor<6xf16>) -> (tensor<6xf16>, tensor<f16>, tensor<f32>)
  return
}

// -----

func.func @gradient_dy(%x: tensor<2x6xf32>, %s: tensor<2xf32>, %dy: tensor<1x6xf32>) {
  // expected-error @below {{x has extent 2 in dimension 0, but dy has 1}}
  %0:3 = opk.layer_norm_grad %x, %s, %s, %dy
      : (tensor<2x6xf32>, tensor<2xf32>, tensor<2xf32>, tensor<1x6xf32>) -> (tensor<2x6xf32>, tensor<6xf32>, tensor<6xf32>)
  return
}

// -----

func.func @gradient_mean(%x: tensor<2x6xf32>, %m: tensor<2x1xf32>, %v: tensor<2xf32>) {
  // expected-error @below {{the forward op's mean has rank 1, but mean has rank 2}}
  %0:3 = opk.layer_norm_grad %x, %m, %v, %x
      : (tensor<2x6xf32>, tensor<2x1xf32>, tensor<2xf32>, tensor<2x6xf32>) -> (tensor<2x6xf32>, tensor<6xf32>, tensor<6xf32>)
  return
}

// -----

func.func @gradient_variance(%x: tensor<2x6xf32>, %m: tensor<2xf32>, %v: tensor<6xf32>) {
  // expected-error @below {{the forward op's variance has extent 2 in dimension 0, but variance has 6}}
  %0:3 = opk.layer_norm_grad %x, %m, %v, %x
      : (tensor<2x6xf32>, tensor<2xf32>, tensor<6xf32>, tensor<2x6xf32>) -> (tensor<2x6xf32>, tensor<6xf32>, tensor<6xf32>)
  return
}

// -----

func.func @gradient_scale(%x: tensor<2x6xf32>, %s: tensor<2xf32>) {
  // expected-error @below {{scale has 2 elements, but a row of x has 6}}
  %0:3 = opk.layer_norm_grad %x, %s, %s, %x scale(%s)
      : (tensor<2x6xf32>, tensor<2xf32>, tensor<2xf32>, tensor<2x6xf32>, tensor<2xf32>) -> (tensor<2x6xf32>, tensor<6xf32>, tensor<6xf32>)
  return
}

// -----

func.func @gradient_statistic_type(%x: tensor<6xf64>, %s: tensor<f32>) {
  // expected-error @below {{mean and variance of 'f64' must be 'f64'}}
  %0:3 = opk.layer_norm_grad %x, %s, %s, %x
      : (tensor<6xf64>, tensor<f32>, tensor<f32>, tensor<6xf64>) -> (tensor<6xf64>, tensor<6xf64>, tensor<6xf64>)
  return
}

// -----

func.func @parameter_gradient_type(%x: tensor<6xf16>, %s: tensor<f32>) {
  // expected-error @below {{dscale and dbias must be 'f16'}}
  %0:3 = opk.layer_norm_grad %x, %s, %s, %x
      : (tensor<6xf16>, tensor<f32>, tensor<f32>, tensor<6xf16>) -> (tensor<6xf16>, tensor<6xf16>, tensor<6xf32>)
  return
}

// -----

func.func @rms_scale(%x: tensor<2x6xf32>, %w: tensor<6x2xf32>) {
  // expected-error @below {{a row of x has extent 2 in dimension 0, but scale has 6}}
  %0 = opk.rms_norm %x scale(%w) {begin_norm_axis = 0}
      : (tensor<2x6xf32>, tensor<6x2xf32>) -> tensor<2x6xf32>
  return
}

// -----

func.func @rms_scale_type(%x: tensor<6xf16>, %w: tensor<6xbf16>) {
  // expected-error @below {{scale and bias must be of x's type or f32, not 'bf16'}}
  %0 = opk.rms_norm %x scale(%w) : (tensor<6xf16>, tensor<6xbf16>) -> tensor<6xf16>
  return
}

// -----

func.func @narrow_moments(%a: tensor<4xf16>) {
  // expected-error @below {{mean and variance of 'f16' must be 'f32'}}
  %0:2 = opk.moments %a
      : (tensor<4xf16>) -> (tensor<f16>, tensor<f16>)
  return
}
