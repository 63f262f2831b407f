// RUN: opk-opt %s --split-input-file --verify-diagnostics

func.func @no_coordinate(%n: index) {
  // expected-error @below {{needs an index argument for each extent}}
  "kernel.run"(%n) <{label = "k", reduced = array<i64>, operandSegmentSizes = array<i32: 1, 0>}> ({
  ^bb0:
  }) : (index) -> ()
  return
}

// -----

func.func @reduced_outside_the_domain(%n: index) {
  // expected-error @below {{must list reduced dimensions of its domain, in order}}
  kernel.run "k" (%i < %n) reduce [1] {}
  return
}

// -----

func.func @reduced_out_of_order(%n: index) {
  // expected-error @below {{must list reduced dimensions of its domain, in order}}
  kernel.run "k" (%i < %n, %j < %n) reduce [1, 0] {}
  return
}

// -----

func.func @no_extent(%n: index) {
  // expected-error @below {{expected '<'}}
  kernel.run "k" (%i) {}
  return
}

// -----

func.func @too_few_indices(%x: memref<4x8xf32>, %i: index) {
  // expected-error @below {{needs an index for each dimension of its buffer}}
  %v = kernel.load %x[%i] : memref<4x8xf32> -> f32
  return
}

// -----

func.func @other_element_type(%x: memref<8xf16>, %i: index, %v: f32) {
  // expected-error @below {{must have its buffer's element type}}
  kernel.store %v, %x[%i] : f32 -> memref<8xf16>
  return
}

// -----

func.func @stride_missing(%n: index) {
  // expected-error @below {{needs as many strides as extents, and at least one}}
  %at = kernel.offset %n in[%n, %n] by[%n] : index
  return
}

// -----

func.func @no_extents(%n: index) {
  // expected-error @below {{needs as many strides as extents, and at least one}}
  %at = kernel.offset %n in[] by[] : index
  return
}

// -----

func.func @scratch_of_no_size() {
  // expected-error @below {{needs an extent if, and only if, its type has none}}
  %scratch = kernel.alloc_shared[] : memref<?xf32>
  return
}

// -----

func.func @part_outside_a_kernel() {
  // expected-error @below {{expects parent op 'kernel.run'}}
  %part = kernel.part
  return
}

// -----

func.func @identity_of_another_type(%v: f32) {
  // expected-error @below {{needs a value and an identity of each result's type}}
  %r = kernel.all_reduce %v : f32 identities [0 : i32] {
  ^bb0(%a: f32, %b: f32):
    kernel.yield %a : f32
  }
  return
}

// -----

func.func @combiner_of_one_state(%v: f32) {
  // expected-error @below {{needs a combiner that takes two states and yields one}}
  %r = kernel.all_reduce %v : f32 identities [0.0 : f32] {
  ^bb0(%a: f32):
    kernel.yield %a : f32
  }
  return
}

// -----

func.func @combiner_yields_two_states(%v: f32) {
  // expected-error @below {{needs a combiner that takes two states and yields one}}
  %r = kernel.all_reduce %v : f32 identities [0.0 : f32] {
  ^bb0(%a: f32, %b: f32):
    kernel.yield %a, %b : f32, f32
  }
  return
}

// -----

func.func @rescale_without_a_pivot(%v: f32) {
  // expected-error @below {{can rescale only a reference and a term, as (term, from, to) -> term}}
  %r = kernel.all_reduce %v : f32 identities [0.0 : f32] {
  ^bb0(%a: f32, %b: f32):
    kernel.yield %a : f32
  } rescale {
  ^bb0(%term: f32, %from: f32, %to: f32):
    kernel.yield %term : f32
  }
  return
}

// -----

func.func @fetch_add_to_a_wide_counter(%counters: memref<8xi64>, %i: index, %amount: i32) {
  // expected-error @below {{must be memref of 32-bit signless integer values}}
  %old = kernel.fetch_add %counters[%i] by %amount : memref<8xi64>
  return
}

// -----

func.func @post_to_floats(%words: memref<8xf32>, %i: index, %word: i32) {
  // expected-error @below {{must be memref of 32-bit signless integer values}}
  kernel.post %word to %words[%i] : memref<8xf32>
  return
}

// -----

func.func @poll_of_floats(%words: memref<8xf32>, %i: index) {
  // expected-error @below {{must be memref of 32-bit signless integer values}}
  %word = kernel.poll %words[%i] : memref<8xf32>
  return
}

// -----

func.func @peer_of_another_type(%own: memref<8xi32>, %rank: i32) {
  // expected-error @below {{all of {buffer, result} have same type}}
  %other = "kernel.peer"(%own, %rank) : (memref<8xi32>, i32) -> memref<4xi32>
  return
}
