// RUN: opk-opt %s --split-input-file --verify-diagnostics

func.func @no_bins(%x: tensor<?xf32>) {
  // expected-error @below {{needs from 1 to 2^31 - 1 bins, not 0}}
  %counts = opk.histogram %x {bins = 0} : (tensor<?xf32>) -> tensor<?xi64>
  return
}

// -----

func.func @too_many_bins(%x: tensor<?xf32>) {
  // expected-error @below {{needs from 1 to 2^31 - 1 bins, not 2147483648}}
  %counts = opk.histogram %x {bins = 2147483648} : (tensor<?xf32>) -> tensor<?xi64>
  return
}

// -----

func.func @bins_twice(%x: tensor<?xf32>, %n: i64) {
  // expected-error @below {{has bins both as an attribute and as an operand}}
  %counts = opk.histogram %x bins(%n) {bins = 3} : (tensor<?xf32>, i64) -> tensor<?xi64>
  return
}

// -----

func.func @default_bins(%x: tensor<?xf32>) {
  // expected-error @below {{result 0 has extent 100 in dimension 0, but its declared type has 10}}
  %counts = opk.histogram %x : (tensor<?xf32>) -> tensor<10xi64>
  return
}

// -----

func.func @reversed_bounds(%x: tensor<?xf32>) {
  // expected-error @below {{has a min that is above its max}}
  %counts = opk.histogram %x {min = 1.5, max = 1} : (tensor<?xf32>) -> tensor<?xi64>
  return
}

// -----

func.func @reversed_past_f64_precision(%x: tensor<?xi64>) {
  // expected-error @below {{has a min that is above its max}}
  %counts = opk.histogram %x {min = 9007199254740993, max = 9007199254740992}
      : (tensor<?xi64>) -> tensor<?xi64>
  return
}

// -----

func.func @infinite_bound(%x: tensor<?xf64>) {
  // expected-error @below {{has a max that is not finite in f64}}
  %counts = opk.histogram %x {max = 0x7FF0000000000000 : f64} : (tensor<?xf64>) -> tensor<?xi64>
  return
}

// -----

func.func @nan_bound(%x: tensor<?xf32>) {
  // expected-error @below {{has a min that is not finite in f32}}
  %counts = opk.histogram %x {min = 0x7FF8000000000000 : f64} : (tensor<?xf32>) -> tensor<?xi64>
  return
}

// -----

func.func @bound_overflows(%x: tensor<?xf16>) {
  // expected-error @below {{has a min that is not finite in f32}}
  %counts = opk.histogram %x {min = -1.0e39} : (tensor<?xf16>) -> tensor<?xi64>
  return
}

// -----

func.func @no_k(%x: tensor<4xf32>) {
  // expected-error @below {{needs k, as an attribute or as an operand}}
  %r:2 = opk.kthvalue %x : (tensor<4xf32>) -> (tensor<f32>, tensor<i64>)
  return
}

// -----

func.func @k_counts_from_one(%x: tensor<?xf32>) {
  // expected-error @below {{needs a k of at least 1, not 0}}
  %r:2 = opk.kthvalue %x {k = 0} : (tensor<?xf32>) -> (tensor<f32>, tensor<i64>)
  return
}

// -----

func.func @k_past_the_end(%x: tensor<4x9xf32>) {
  // expected-error @below {{has k = 5, but only 4 elements along axis -2}}
  %r:2 = opk.kthvalue %x {k = 5, axis = -2} : (tensor<4x9xf32>) -> (tensor<9xf32>, tensor<9xi64>)
  return
}

// -----

func.func @empty_axis(%x: tensor<0xf32>) {
  // expected-error @below {{has no element along axis -1}}
  %r:2 = opk.kthvalue %x {k = 1} : (tensor<0xf32>) -> (tensor<f32>, tensor<i64>)
  return
}

// -----

func.func @axis_out_of_range(%x: tensor<4xf32>) {
  // expected-error @below {{axis 1 is out of range for a tensor of rank 1}}
  %r:2 = opk.kthvalue %x {k = 1, axis = 1} : (tensor<4xf32>) -> (tensor<f32>, tensor<i64>)
  return
}

// -----

func.func @dimension_not_kept(%x: tensor<4xf32>) {
  // expected-error @below {{result 0 has rank 1, but its declared type has rank 0}}
  %r:2 = opk.kthvalue %x {k = 1, keepdim = true} : (tensor<4xf32>) -> (tensor<f32>, tensor<i64>)
  return
}

// -----

func.func @sort_axis(%a: tensor<f32>) {
  // expected-error @below {{axis -1 is out of range for a tensor of rank 0}}
  %0:2 = opk.sort %a
      : (tensor<f32>) -> (tensor<f32>, tensor<i64>)
  return
}

// -----

func.func @sort_length(%a: tensor<1073741825xi8>) {
  // expected-error @below {{can order up to 2^30 elements, not 1073741825}}
  %0:2 = opk.sort %a
      : (tensor<1073741825xi8>) -> (tensor<?xi8>, tensor<?xi64>)
  return
}

// -----

func.func @negative_k(%a: tensor<4xf32>) {
  // expected-error @below {{needs a k of at least 0, not -1}}
  %0:2 = opk.top_k %a {k = -1}
      : (tensor<4xf32>) -> (tensor<?xf32>, tensor<?xi64>)
  return
}

// -----

func.func @large_k(%a: tensor<4xf32>) {
  // expected-error @below {{has k = 5, but only 4 elements along axis -1}}
  %0:2 = opk.top_k %a {k = 5}
      : (tensor<4xf32>) -> (tensor<5xf32>, tensor<5xi64>)
  return
}
