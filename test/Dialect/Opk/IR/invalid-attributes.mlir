// RUN: opk-opt %s --split-input-file --verify-diagnostics

func.func @on_an_op(%x: tensor<3xf32>) {
  // expected-error @below {{has the unknown attribute "opk.fast"}}
  %0 = opk.gelu %x {opk.fast} : (tensor<3xf32>) -> tensor<3xf32>
  return
}

// -----

// expected-error @below {{argument 0 has the unknown attribute "opk.may_alias"}}
func.func private @on_an_argument(tensor<3xf32> {opk.may_alias = 0})

// -----

// expected-error @below {{result 0 has the unknown attribute "opk.alias"}}
func.func private @on_a_result(tensor<3xf32>) -> (tensor<3xf32> {opk.alias = 0})

// -----

// expected-error @below {{result 0 may alias 1 : i64, which is not the number of an argument}}
func.func private @alias_past_the_arguments(tensor<3xf32>) -> (tensor<3xf32> {opk.may_alias = 1})

// -----

// expected-error @below {{result 0 may alias -1 : i64, which is not the number of an argument}}
func.func private @negative_alias(tensor<3xf32>) -> (tensor<3xf32> {opk.may_alias = -1})

// -----

// expected-error @below {{result 0 may alias "x", which is not the number of an argument}}
func.func private @alias_by_name(tensor<3xf32>) -> (tensor<3xf32> {opk.may_alias = "x"})

// -----

// expected-error @below {{cannot share a buffer with an argument of type 'tensor<3xi32>'}}
func.func private @alias_of_another_type(tensor<3xi32>) -> (tensor<3xf32> {opk.may_alias = 0})

// -----

// expected-error @below {{cannot share a buffer with an argument of type 'f32'}}
func.func private @alias_of_a_scalar(f32) -> (tensor<3xf32> {opk.may_alias = 0})

// -----

// expected-error @below {{argument 0 of type 'i64' cannot have opk.strided}}
func.func private @strided_scalar(i64 {opk.strided})

// -----

// expected-error @below {{result 0 has an opk.strided with a value; it takes none}}
func.func private @strided_false() -> (tensor<3xf32> {opk.strided = false})
