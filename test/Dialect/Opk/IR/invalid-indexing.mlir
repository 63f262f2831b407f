// RUN: opk-opt %s --split-input-file --verify-diagnostics

func.func @rank(%a: tensor<4x4xf32>, %b: tensor<4xi32>) {
  // expected-error @below {{indices has rank 1, but x has rank 2}}
  %0 = opk.gather_along %a, %b {axis = 0}
      : (tensor<4x4xf32>, tensor<4xi32>) -> tensor<4xf32>
  return
}

// -----

func.func @extent(%a: tensor<4x4xf32>, %b: tensor<5x9xi32>) {
  // expected-error @below {{indices has extent 5 in dimension 0, but x has only 4}}
  %0 = opk.gather_along %a, %b {axis = 1}
      : (tensor<4x4xf32>, tensor<5x9xi32>) -> tensor<5x9xf32>
  return
}

// -----

func.func @no_coordinates(%a: tensor<4xf32>, %b: tensor<i32>) {
  // expected-error @below {{indices needs a last dimension, for the coordinates}}
  %0 = opk.gather_nd %a, %b
      : (tensor<4xf32>, tensor<i32>) -> tensor<f32>
  return
}

// -----

func.func @depth(%a: tensor<4x4xf32>, %b: tensor<2x3xi32>) {
  // expected-error @below {{needs from 1 to 2 coordinates for an entry, not 3}}
  %0 = opk.gather_nd %a, %b
      : (tensor<4x4xf32>, tensor<2x3xi32>) -> tensor<2xf32>
  return
}

// -----

func.func @batch_rank(%a: tensor<4x4xf32>, %b: tensor<4x1xi32>) {
  // expected-error @below {{needs x and indices to have ranks above 2}}
  %0 = opk.gather_nd %a, %b {batch_dims = 2}
      : (tensor<4x4xf32>, tensor<4x1xi32>) -> tensor<4xf32>
  return
}

// -----

func.func @batch(%a: tensor<4x4xf32>, %b: tensor<3x1xi32>) {
  // expected-error @below {{x has extent 4 in dimension 0, but indices has 3}}
  %0 = opk.gather_nd %a, %b {batch_dims = 1}
      : (tensor<4x4xf32>, tensor<3x1xi32>) -> tensor<3xf32>
  return
}

// -----

func.func @updates(%a: tensor<4x6xf32>, %b: tensor<3xi32>, %c: tensor<3x1xf32>) {
  // expected-error @below {{updates has extent 1 in dimension 1, but what the indices name has 6}}
  %0 = opk.scatter %a, %b, %c
      : (tensor<4x6xf32>, tensor<3xi32>, tensor<3x1xf32>) -> tensor<4x6xf32>
  return
}

// -----

func.func @combine(%a: tensor<4xf32>, %b: tensor<3xi32>, %c: tensor<3xf32>) {
  // expected-error @below {{has the combine "sum"; choose from set, add, mul, min and max}}
  %0 = opk.scatter %a, %b, %c {combine = "sum"}
      : (tensor<4xf32>, tensor<3xi32>, tensor<3xf32>) -> tensor<4xf32>
  return
}

// -----

func.func @storage(%a: tensor<4xui8>, %b: tensor<3xi32>, %c: tensor<3xui8>) {
  // expected-error @below {{cannot combine i1 or a storage type by "add"; cast it first}}
  %0 = opk.scatter_along %a, %b, %c {axis = 0, combine = "add"}
      : (tensor<4xui8>, tensor<3xi32>, tensor<3xui8>) -> tensor<4xui8>
  return
}

// -----

func.func @indices(%a: tensor<4xi8>, %b: tensor<1073741825xi32>, %c: tensor<1073741825xi8>) {
  // expected-error @below {{can order up to 2^30 indices, not 1073741825}}
  %0 = opk.scatter %a, %b, %c
      : (tensor<4xi8>, tensor<1073741825xi32>, tensor<1073741825xi8>) -> tensor<4xi8>
  return
}

// -----

func.func @places(%a: tensor<65536x65536xi8>, %b: tensor<3x2xi32>, %c: tensor<3xi8>) {
  // expected-error @below {{can order indices for up to 2^32 - 1 places, not 4294967296}}
  %0 = opk.scatter_nd %a, %b, %c
      : (tensor<65536x65536xi8>, tensor<3x2xi32>, tensor<3xi8>) -> tensor<65536x65536xi8>
  return
}
