// RUN: opk-opt %s --split-input-file --verify-diagnostics

func.func @no_parts() {
  // expected-error @below {{expected 1 or more operands}}
  %0 = opk.concat {axis = 0}
      : () -> tensor<0xf32>
  return
}

// -----

func.func @parts(%a: tensor<2x3xf32>, %b: tensor<1x3xf32>) {
  // expected-error @below {{operand 0 has extent 2 in dimension 0, but operand 1 has 1}}
  %0 = opk.concat %a, %b {axis = 1}
      : (tensor<2x3xf32>, tensor<1x3xf32>) -> tensor<2x6xf32>
  return
}

// -----

func.func @mode(%a: tensor<3xf32>) {
  // expected-error @below {{has the mode "mirror"; choose from constant, edge, reflect and wrap}}
  %0 = opk.pad %a {low = [1], high = [1], mode = "mirror"}
      : (tensor<3xf32>) -> tensor<5xf32>
  return
}

// -----

func.func @idle_value(%a: tensor<3xf32>, %b: tensor<f32>) {
  // expected-error @below {{takes a value only in the mode "constant"}}
  %0 = opk.pad %a value(%b) {low = [1], high = [1], mode = "edge"}
      : (tensor<3xf32>, tensor<f32>) -> tensor<5xf32>
  return
}

// -----

func.func @value(%a: tensor<3xf32>, %b: tensor<1xf32>) {
  // expected-error @below {{needs a value of rank 0, with the element type of x}}
  %0 = opk.pad %a value(%b) {low = [1], high = [1]}
      : (tensor<3xf32>, tensor<1xf32>) -> tensor<5xf32>
  return
}

// -----

func.func @amounts(%a: tensor<3x3xf32>) {
  // expected-error @below {{needs a low and a high for each of its 2 dimensions}}
  %0 = opk.pad %a {low = [1], high = [1]}
      : (tensor<3x3xf32>) -> tensor<3x5xf32>
  return
}

// -----

func.func @huge(%a: tensor<3xf32>) {
  // expected-error @below {{which is beyond 2^48}}
  %0 = opk.pad %a {low = [9223372036854775807], high = [1]}
      : (tensor<3xf32>) -> tensor<?xf32>
  return
}

// -----

func.func @crop(%a: tensor<3xf32>) {
  // expected-error @below {{crops more than the 3 elements in dimension 0}}
  %0 = opk.pad %a {low = [-2], high = [-2]}
      : (tensor<3xf32>) -> tensor<?xf32>
  return
}

// -----

func.func @nothing_left(%a: tensor<3xf32>) {
  // expected-error @below {{has no element to repeat in dimension 0}}
  %0 = opk.pad %a {low = [-3], high = [2], mode = "wrap"}
      : (tensor<3xf32>) -> tensor<2xf32>
  return
}

// -----

func.func @lists(%a: tensor<9x9xf32>) {
  // expected-error @below {{needs a size, a stride and a dilation for each of its 2 axes}}
  %0 = opk.windows %a {axes = [0, 1], sizes = [3]}
      : (tensor<9x9xf32>) -> tensor<7x9x3xf32>
  return
}

// -----

func.func @stride(%a: tensor<9xf32>) {
  // expected-error @below {{needs a stride from 1 to 2^48, not 0}}
  %0 = opk.windows %a {axes = [0], sizes = [3], strides = [0]}
      : (tensor<9xf32>) -> tensor<7x3xf32>
  return
}

// -----

func.func @long(%a: tensor<9xf32>) {
  // expected-error @below {{has a window of size 4 and dilation 3, which is longer than the 9 elements}}
  %0 = opk.windows %a {axes = [0], sizes = [4], dilations = [3]}
      : (tensor<9xf32>) -> tensor<?x4xf32>
  return
}

// -----

func.func @gradient(%a: tensor<9xf32>, %b: tensor<6x3xf32>) {
  // expected-error @below {{the forward op's result has extent 7 in dimension 0, but dy has 6}}
  %0 = opk.windows_grad %a, %b {axes = [0], sizes = [3]}
      : (tensor<9xf32>, tensor<6x3xf32>) -> tensor<9xf32>
  return
}
