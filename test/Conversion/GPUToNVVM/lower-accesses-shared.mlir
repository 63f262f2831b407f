// What opk-lower-accesses makes of the memory that threads, blocks and launches share.

// RUN: opk-opt %s --opk-lower-accesses --split-input-file --verify-diagnostics | FileCheck %s

#block = #kernel.schedule<scope = block>
!words = memref<64xi64>

// The bin that owns a slot is counted in shared memory, and any other in the buffer.
// CHECK-LABEL: func @cached_increment
// CHECK:         llvm.cmpxchg {{.*}} !llvm.ptr<3>, i32
// CHECK:         scf.if
// CHECK:           llvm.atomicrmw add {{.*}} !llvm.ptr<3>, i32
// CHECK:         scf.if
// CHECK:           llvm.atomicrmw add {{.*}} !llvm.ptr<1>, i64
func.func @cached_increment(%counts: !words, %n: index, %bin: i32, %amount: i32) {
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %n, %gy = %n, %gz = %n)
             threads(%tx, %ty, %tz) in (%sx = %n, %sy = %n, %sz = %n) {
    %cache = kernel.alloc_shared[] : memref<8192xi32>
    kernel.increment %counts[%bin] by %amount through %cache : memref<8192xi32>, !words, i32, i32
    gpu.terminator
  } {kernel.schedule = #block}
  return
}

// CHECK-LABEL: func @one_thread_draws_the_tile
// CHECK:         %[[SHARED:.*]] = kernel.shared_memory
// CHECK:         scf.if
// CHECK:           llvm.atomicrmw add
// CHECK:           llvm.store %{{.*}}, %[[SHARED]]
// CHECK:         gpu.barrier
// CHECK:         llvm.load %[[SHARED]]
func.func @one_thread_draws_the_tile(%status: !words, %n: index) {
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %n, %gy = %n, %gz = %n)
             threads(%tx, %ty, %tz) in (%sx = %n, %sy = %n, %sz = %n) {
    %word = kernel.alloc_shared reserved [] : memref<1xi32>
    %tile = kernel.next_tile %status through %word : !words, memref<1xi32>
    gpu.terminator
  } {kernel.schedule = #block}
  return
}

// Each word says for itself that it has arrived, so no fence is needed.
// CHECK-LABEL: func @messages
// CHECK-NOT:     invariant
// CHECK-COUNT-2: llvm.store volatile {{.*}} : i64
// CHECK-NOT:     fence
// CHECK:         scf.while
// CHECK-COUNT-2:   llvm.load volatile {{.*}} -> i64
func.func @messages(%status: !words, %n: index, %v: f64, %p: i1) {
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %n, %gy = %n, %gz = %n)
             threads(%tx, %ty, %tz) in (%sx = %n, %sy = %n, %sz = %n) {
    kernel.publish(%v : f64) to %status[%bx] if %p : !words
    %earlier = kernel.await %status[%n] if %p : !words -> f64
    gpu.terminator
  } {kernel.schedule = #block}
  return
}

// CHECK-LABEL: func @words_between_running_blocks
// CHECK:         %[[OLD:.*]] = llvm.atomicrmw add {{.*}} !llvm.ptr<1>, i32
// CHECK:         llvm.store volatile %[[OLD]],
// CHECK:         llvm.load volatile {{.*}} -> i32
func.func @words_between_running_blocks(%status: memref<64xi32>, %n: index, %amount: i32) {
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %n, %gy = %n, %gz = %n)
             threads(%tx, %ty, %tz) in (%sx = %n, %sy = %n, %sz = %n) {
    %old = kernel.fetch_add %status[%tx] by %amount : memref<64xi32>
    kernel.post %old to %status[%bx] : memref<64xi32>
    %earlier = kernel.poll %status[%n] : memref<64xi32>
    gpu.terminator
  } {kernel.schedule = #block}
  return
}

// CHECK-LABEL: func @decision_counts_iterations
// CHECK-DAG:     plan.max_turns
// CHECK-DAG:     plan.errors
// CHECK:         llvm.atomicrmw umax
// CHECK:         llvm.store
// CHECK:         kernel.set_condition %arg2
func.func @decision_counts_iterations(%counter: memref<1xi64>, %n: index, %handle: i64, %more: i1) {
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %n, %gy = %n, %gz = %n)
             threads(%tx, %ty, %tz) in (%sx = %n, %sy = %n, %sz = %n) {
    kernel.decide %handle to %more counting %counter : memref<1xi64>
    gpu.terminator
  } {kernel.schedule = #block}
  return
}

// The launch before may still be writing.
// CHECK-LABEL: func @dependent_launch_has_no_invariant_pointer
// CHECK:         plan.pointer %arg0
func.func @dependent_launch_has_no_invariant_pointer(%x: !words, %n: index) {
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %n, %gy = %n, %gz = %n)
             threads(%tx, %ty, %tz) in (%sx = %n, %sy = %n, %sz = %n) {
    %v = kernel.load %x[%tx] : !words -> i64
    gpu.terminator
  } {kernel.dependent, kernel.schedule = #block}
  return
}

// The second buffer starts after the barrier that ends the first, and takes its memory. The
// third is in use beside the second.
// CHECK-LABEL: func @buffers_share_memory_across_a_barrier
// CHECK:         %[[BOTH:.*]] = kernel.shared_memory 1024
// CHECK-NEXT:    %[[THIRD:.*]] = kernel.shared_memory 256
// CHECK-NOT:     kernel.shared_memory
// CHECK:         llvm.getelementptr %[[BOTH]]
// CHECK:         gpu.barrier
// CHECK:         llvm.getelementptr %[[THIRD]]
func.func @buffers_share_memory_across_a_barrier(%n: index, %v: f32) {
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %n, %gy = %n, %gz = %n)
             threads(%tx, %ty, %tz) in (%sx = %n, %sy = %n, %sz = %n) {
    %first = kernel.alloc_shared[] : memref<128xf32>
    %second = kernel.alloc_shared[] : memref<256xf32>
    %third = kernel.alloc_shared[] : memref<64xf32>
    kernel.store %v, %first[%tx] : f32 -> memref<128xf32>
    gpu.barrier
    kernel.store %v, %second[%ty] : f32 -> memref<256xf32>
    kernel.store %v, %third[%tx] : f32 -> memref<64xf32>
    gpu.terminator
  } {kernel.schedule = #block}
  return
}

// Another block may use the first buffer at any time, so the barrier does not free it.
// CHECK-LABEL: func @a_peers_buffer_is_not_reused
// CHECK-DAG:     kernel.shared_memory 512
// CHECK-DAG:     kernel.shared_memory 1024
// CHECK:         nvvm.mapa
func.func @a_peers_buffer_is_not_reused(%n: index, %v: f32, %rank: i32) {
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %n, %gy = %n, %gz = %n)
             threads(%tx, %ty, %tz) in (%sx = %n, %sy = %n, %sz = %n) {
    %first = kernel.alloc_shared[] : memref<128xf32>
    %second = kernel.alloc_shared[] : memref<256xf32>
    %other = kernel.peer %first of %rank : memref<128xf32>
    kernel.store %v, %other[%tx] : f32 -> memref<128xf32>
    gpu.barrier
    kernel.store %v, %second[%ty] : f32 -> memref<256xf32>
    gpu.terminator
  } {kernel.schedule = #block}
  return
}

// What is reserved leaves too little static memory, so the launch asks for the tile.
// CHECK-LABEL: func @one_budget
// CHECK:         %[[BYTES:.*]] = arith.constant 8192 : i32
// CHECK:         dynamic_shared_memory_size %[[BYTES]]
// CHECK:         kernel.shared_memory 0
// CHECK:         kernel.shared_memory 45056
func.func @one_budget(%n: index, %v: f32) {
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %n, %gy = %n, %gz = %n)
             threads(%tx, %ty, %tz) in (%sx = %n, %sy = %n, %sz = %n) {
    %scratch = kernel.alloc_shared reserved [] : memref<45056xi8>
    %tile = kernel.alloc_shared[] : memref<2048xf32>
    kernel.store %v, %tile[%tx] : f32 -> memref<2048xf32>
    gpu.terminator
  } {kernel.schedule = #block}
  return
}

// -----

func.func @too_much_reserved(%n: index) {
  // expected-error @below {{the schedule needs 65536 bytes of shared memory, and the limit is 49152}}
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %n, %gy = %n, %gz = %n)
             threads(%tx, %ty, %tz) in (%sx = %n, %sy = %n, %sz = %n) {
    %scratch = kernel.alloc_shared reserved [] : memref<65536xi8>
    gpu.terminator
  } {kernel.schedule = #kernel.schedule<scope = block>}
  return
}

// -----

func.func @find_digit(%counts: memref<256xi32>, %n: index) {
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %n, %gy = %n, %gz = %n)
             threads(%tx, %ty, %tz) in (%sx = %n, %sy = %n, %sz = %n) {
    // expected-error @below {{is not lowered yet; run opk-lower-warp-reduce first}}
    %found, %rest = kernel.find_digit %n in %counts[%n] : memref<256xi32>
    gpu.terminator
  } {kernel.schedule = #kernel.schedule<scope = block>}
  return
}
