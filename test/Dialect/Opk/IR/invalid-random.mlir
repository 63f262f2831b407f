// RUN: opk-opt %s --split-input-file --verify-diagnostics

func.func @state(%a: tensor<3xi64>) {
  // expected-error @below {{state}}
  %0 = opk.random_bits %a {shape = [4]}
      : (tensor<3xi64>) -> tensor<4xi32>
  return
}

// -----

func.func @size(%a: tensor<2xi64>) {
  // expected-error @below {{shape has the negative size -4}}
  %0 = opk.random_bits %a {shape = [-4]}
      : (tensor<2xi64>) -> tensor<?xi32>
  return
}

// -----

func.func @no_tokens(%a: tensor<f32>, %b: tensor<f32>) {
  // expected-error @below {{logits needs a last dimension, for the tokens}}
  %0 = opk.sample %a, %b
      : (tensor<f32>, tensor<f32>) -> tensor<i64>
  return
}

// -----

func.func @uniform(%a: tensor<4x9xf32>, %b: tensor<1xf32>) {
  // expected-error @below {{the batch of logits has extent 4 in dimension 0, but uniform has 1}}
  %0 = opk.sample %a, %b
      : (tensor<4x9xf32>, tensor<1xf32>) -> tensor<4xi64>
  return
}

// -----

func.func @limit(%a: tensor<4x9xf32>, %b: tensor<4xf32>, %c: tensor<2xi32>) {
  // expected-error @below {{top_k has extent 2, which does not broadcast to the 4}}
  %0 = opk.sample %a, %b top_k(%c)
      : (tensor<4x9xf32>, tensor<4xf32>, tensor<2xi32>) -> tensor<4xi64>
  return
}
