// RUN: opk-opt %s --opk-verify-program --split-input-file --verify-diagnostics

// expected-error @below {{values must be scalars or ranked tensors with no encoding}}
func.func @unranked(%x: tensor<*xf32>) {
  return
}

// -----

// expected-error @below {{values must be scalars or ranked tensors with no encoding}}
func.func @encoded(%x: tensor<3xf32, "sparse">) {
  return
}

// -----

// expected-error @below {{unsupported type 'tensor<3xi16>': elements must be one of i1, i8, i32, i64, f16, bf16, f32, f64}}
func.func @element_type(%x: tensor<3xi16>) {
  return
}

// -----

func.func @arithmetic_on_fp8(%x: tensor<3xf8E5M2>) {
  // expected-error @below {{'arith.extf' op does not take the storage type 'f8E5M2'; convert with opk.cast}}
  %y = arith.extf %x : tensor<3xf8E5M2> to tensor<3xf32>
  return
}

// -----

// expected-error @below {{unsupported type 'f8E5M2': only a tensor may hold a storage type}}
func.func private @fp8_scalar(%x: f8E5M2) {
  return
}

// -----

// expected-error @below {{the attribute "kernel.storage_type" is the compiler's own}}
func.func @disguised(%x: tensor<3xf32> {kernel.storage_type = ui8}) {
  return
}

// -----

// A type does not pass for another of its width.
// expected-error @below {{unsupported type 'tensor<3xf8E3M4>': elements must be one of}}
func.func @element_type_of_a_known_width(%x: tensor<3xf8E3M4>) {
  return
}

// -----

// expected-error @below {{unsupported type 'tf32': scalars must be i1, i8, i32, i64, f16, bf16, f32, f64 or index}}
func.func private @scalar_type(%x: tf32) {
  return
}

// -----

// expected-error @below {{the highest rank is 8}}
func.func @rank_nine(%x: tensor<1x1x1x1x1x1x1x1x1xf32>) {
  return
}

// -----

// expected-error @below {{a tensor has at most 2^48 elements}}
func.func @too_many_elements(%x: tensor<4294967296x0x4294967296xf32>) {
  return
}

// -----

func.func @result_of_glue(%x: tensor<3xi8>) {
  // expected-error @below {{unsupported type 'tensor<3xi16>'}}
  %0 = arith.extsi %x : tensor<3xi8> to tensor<3xi16>
  return
}

// -----

func.func @unsupported_op() {
  // expected-error @below {{'tensor.empty' op is not supported in an opk program}}
  %0 = tensor.empty() : tensor<3xf32>
  return
}

// -----

func.func @sparse_constant() {
  // expected-error @below {{must hold a number or dense<...> elements}}
  %0 = arith.constant sparse<[[0]], [1.0]> : tensor<3xf32>
  return
}

// -----

func.func @rounding_mode(%x: tensor<3xf32>) {
  // expected-error @below {{must round to nearest even}}
  %0 = arith.truncf %x downward : tensor<3xf32> to tensor<3xf16>
  return
}

// -----

// expected-error @below {{an entry point's argument must be a tensor, i64 or f64, not 'f32'}}
func.func @narrow_scalar(%x: f32) {
  return
}

// -----

// expected-error @below {{an entry point's result must be a tensor, not 'i64'}}
func.func @scalar_result(%n: i64) -> i64 {
  return %n : i64
}

// -----

// expected-error @below {{an entry point's name must not contain a NUL byte}}
func.func @"a\00b"() {
  return
}

// -----

// expected-error @below {{cannot stand at the top of an opk program, which holds only functions}}
%0 = arith.constant 1 : i64

// -----

// expected-error @below {{a function must have a body of one block}}
func.func private @declared()

// -----

// expected-error @below {{a function must have a body of one block}}
func.func @two_blocks() {
  return
^unreachable:
  return
}

// -----

// expected-error @below {{the program has no public function}}
module {
  func.func private @hidden() {
    return
  }
}

// -----

func.func @outer() {
  call @inner() : () -> ()
  return
}
func.func private @inner() {
  // expected-error @below {{'func.call' op is recursive}}
  call @outer() : () -> ()
  return
}

// -----

// expected-error @below {{the attribute "kernel.data_errors" is the compiler's own}}
module attributes {kernel.data_errors = [3]} {
  func.func @f() { return }
}
