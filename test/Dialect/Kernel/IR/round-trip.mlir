// RUN: opk-opt %s | opk-opt | FileCheck %s
// RUN: opk-opt %s --mlir-print-op-generic | opk-opt | FileCheck %s

!m = memref<4x8xf32>
!flat = memref<32xf32>

// CHECK-LABEL: func @formulas
func.func @formulas(%x: !m, %y: !flat, %m: index, %n: index, %p: i1) {
  // CHECK-NEXT: kernel.run "scalar" () {
  // CHECK-NEXT: } {note}
  kernel.run "scalar" () {} {note}

  // CHECK-NEXT: kernel.run "rows" (%i < %arg2, %j < %arg3) reduce [1] {
  kernel.run "rows" (%row < %m, %column < %n) reduce [1] {
    // CHECK-NEXT: %[[AT:.*]] = kernel.broadcast_index %i over %arg3
    %at = kernel.broadcast_index %row over %n
    // CHECK-NEXT: %[[V:.*]] = kernel.load %arg0[%[[AT]], %j] if %arg4 : memref<4x8xf32> -> f32
    %v = kernel.load %x[%at, %column] if %p : !m -> f32
    // CHECK-NEXT: %[[SUM:.*]] = kernel.reduce %[[V]] : f32 identities [0.000000e+00 : f32] {
    // CHECK:        kernel.yield %{{.*}} : f32
    %sum = kernel.reduce %v : f32 identities [0.0 : f32] {
    ^bb0(%a: f32, %b: f32):
      %c = arith.addf %a, %b : f32
      kernel.yield %c : f32
    }
    // CHECK:      kernel.store %[[SUM]], %arg1[%i] if %arg4 : f32 -> memref<32xf32>
    kernel.store %sum, %y[%row] if %p : f32 -> !flat
    // CHECK-NEXT: kernel.column_sum %[[V]], %arg1[%j] : f32 -> memref<32xf32>
    kernel.column_sum %v, %y[%column] : f32 -> !flat
    // CHECK-NEXT: kernel.report 3 on %arg4 at %j if %arg4
    kernel.report 3 on %p at %column if %p
  }
  return
}

// CHECK-LABEL: func @scheduled
func.func @scheduled(%y: !flat, %n: index, %v: f32) {
  // CHECK-NEXT: reduce [1] schedule <scope = grid, threads = 64> at_launch(%arg1, %arg1) {
  kernel.run "k" (%i < %n, %j < %n) reduce [1] schedule <scope = grid, threads = 64> at_launch(%n, %n) {
    // CHECK-NEXT: %[[PART:.*]] = kernel.part
    %part = kernel.part
    // CHECK-NEXT: %[[AT:.*]] = kernel.offset %j in[%arg1, %arg1] by[%[[PART]], %arg1] : index
    %at = kernel.offset %j in[%n, %n] by[%part, %n] : index
    // CHECK-NEXT: kernel.column_sum partial %arg2, %arg0[%[[AT]]]
    kernel.column_sum partial %v, %y[%at] : f32 -> !flat
    // CHECK-NEXT: kernel.reduce partial %arg2, %arg2 : f32, f32 identities [0xFF800000 : f32, 0.000000e+00 : f32] {
    // CHECK:      } rescale {
    // CHECK-NEXT: ^bb0(%{{.*}}: f32, %{{.*}}: f32, %{{.*}}: f32):
    %state:2 = kernel.reduce partial %v, %v : f32, f32 identities [0xFF800000 : f32, 0.0 : f32] {
    ^bb0(%reference: f32, %term: f32, %other_pivot: f32, %other_term: f32):
      kernel.yield %reference, %term : f32, f32
    } rescale {
    ^bb0(%term: f32, %from: f32, %to: f32):
      kernel.yield %term : f32
    }
  }
  return
}

// CHECK-LABEL: func @tiles
func.func @tiles(%x: !flat, %n: index, %end: i32, %so_far: f32) -> !llvm.ptr<3> {
  // CHECK-NEXT: kernel.tile %arg2 to %arg2 threads %arg2 along y vector 1 : i32
  %i, %has_row = kernel.tile %end to %end threads %end along y vector 1 : i32
  // CHECK-NEXT: %[[J:.*]], %[[VALID:.*]] = kernel.tile %arg2 to %arg2 threads %arg2 along x vector 4 unroll 2 : i32
  %j, %valid = kernel.tile %end to %end threads %end along x vector 4 unroll 2 : i32
  // CHECK-NEXT: %[[V:.*]] = kernel.load %arg0[%arg1] align 16 : memref<32xf32> -> vector<4xf32>
  %v = kernel.load %x[%n] align 16 : !flat -> vector<4xf32>
  // CHECK-NEXT: kernel.store %[[V]], %arg0[%arg1] align 16 : vector<4xf32> -> memref<32xf32>
  kernel.store %v, %x[%n] align 16 : vector<4xf32> -> !flat
  // CHECK-NEXT: kernel.prefetch %arg0[%arg1] if %[[VALID]] : memref<32xf32>
  kernel.prefetch %x[%n] if %valid : !flat
  // CHECK-NEXT: kernel.loop_sum %[[V]] : vector<4xf32>
  %total = kernel.loop_sum %v : vector<4xf32>
  // CHECK-NEXT: %[[OWN:.*]] = kernel.accumulate %[[V]] at %[[J]] if %[[VALID]] into %arg3 : f32 over i32 : vector<4xf32> -> f32 identities
  %own = kernel.accumulate %v at %j if %valid into %so_far : f32 over i32 : vector<4xf32> -> f32 identities [0.0 : f32] {
  ^bb0(%a: f32, %b: f32):
    %c = arith.addf %a, %b : f32
    kernel.yield %c : f32
  }
  // CHECK:      kernel.all_reduce in_warp %[[OWN]] : f32 identities
  %sum = kernel.all_reduce in_warp %own : f32 identities [0.0 : f32] {
  ^bb0(%a: f32, %b: f32):
    %c = arith.addf %a, %b : f32
    kernel.yield %c : f32
  }
  // CHECK:      kernel.alloc_shared[] : memref<8xf32>
  %static = kernel.alloc_shared[] : memref<8xf32>
  // CHECK-NEXT: kernel.alloc_shared[%arg1] : memref<?xf32>
  %dynamic = kernel.alloc_shared[%n] : memref<?xf32>
  // CHECK-NEXT: kernel.shared_memory 128
  %arena = kernel.shared_memory 128
  return %arena : !llvm.ptr<3>
}

// CHECK-LABEL: func @collectives
func.func @collectives(%words: memref<9xi64>, %n: index, %v: f32, %bin: i32, %p: i1, %handle: i64) {
  kernel.run "k" (%j < %n) reduce [0] {
    // CHECK:      kernel.scan reverse %arg2 at %j by %arg0 : memref<9xi64> over f32 identities
    %before = kernel.scan reverse %v at %j by %words : memref<9xi64> over f32 identities [1.0 : f32] {
    ^bb0(%a: f32, %b: f32):
      %c = arith.mulf %a, %b : f32
      kernel.yield %c : f32
    }
    // CHECK:      kernel.bincount partial %arg3 of %arg1 at %j in %arg0[%arg1] if %arg4 : memref<9xi64>
    kernel.bincount partial %bin of %n at %j in %words[%n] if %p : memref<9xi64>
    // CHECK-NEXT: kernel.radix_select %arg1 by %arg3 at %j if %arg4
    %found, %rest = kernel.radix_select %n by %bin at %j if %p
    // CHECK-NEXT: kernel.find_digit %rest in %arg0[%arg1] : memref<9xi64>
    %next, %last = kernel.find_digit %rest in %words[%n] : memref<9xi64>
    // CHECK-NEXT: kernel.decide %arg5 to %arg4{{$}}
    kernel.decide %handle to %p
    // CHECK-NEXT: kernel.decide %arg5 to %arg4 counting %arg0 : memref<9xi64> if %arg4 {error = 2 : i64, first}
    kernel.decide %handle to %p counting %words : memref<9xi64> if %p {error = 2, first}
  }
  return
}

// CHECK-LABEL: func @tiled_collectives
func.func @tiled_collectives(%words: memref<9xi64>, %n: index, %v: f32, %e: i32, %cache: memref<8xi32>,
                             %handle: i64) {
  // CHECK-NEXT: %[[J:.*]], %[[VALID:.*]] = kernel.tile {{.*}} unroll 2 order backward : i32
  %j, %valid = kernel.tile %e to %e threads %e along x vector 1 unroll 2 order backward : i32
  // CHECK-NEXT: %[[STATES:.*]]:2 = kernel.all_scan %arg2 : f32 -> f32, f32 identities
  %earlier, %total = kernel.all_scan %v : f32 -> f32, f32 identities [1.0 : f32] {
  ^bb0(%a: f32, %b: f32):
    %c = arith.mulf %a, %b : f32
    kernel.yield %c : f32
  }
  // CHECK:      kernel.prefix %arg2 at %[[J]] from %[[STATES]]#0 : f32 over i32 : f32 identities
  %before = kernel.prefix %v at %j from %earlier : f32 over i32 : f32 identities [1.0 : f32] {
  ^bb0(%a: f32, %b: f32):
    %c = arith.mulf %a, %b : f32
    kernel.yield %c : f32
  }
  // CHECK:      kernel.all_reduce in_warp %arg2 : f32 identities
  %product = kernel.all_reduce in_warp %v : f32 identities [1.0 : f32] {
  ^bb0(%a: f32, %b: f32):
    %c = arith.mulf %a, %b : f32
    kernel.yield %c : f32
  }
  // CHECK:      kernel.increment %arg0[%arg1] by %arg3 through %arg4 : memref<8xi32> if %[[VALID]] at %[[J]] : i32, memref<9xi64>, index, i32
  kernel.increment %words[%n] by %e through %cache : memref<8xi32> if %valid at %j : i32, memref<9xi64>, index, i32
  // CHECK-NEXT: kernel.alloc_shared reserved[] : memref<1xi32>
  // CHECK-NEXT: kernel.next_tile %arg0 through %{{.*}} : memref<9xi64>, memref<1xi32>
  %word = kernel.alloc_shared reserved [] : memref<1xi32>
  %tile = kernel.next_tile %words through %word : memref<9xi64>, memref<1xi32>
  // CHECK-NEXT: kernel.publish(%arg2, %arg3 : f32, i32) to %arg0[%arg1] if %[[VALID]] : memref<9xi64>
  kernel.publish(%v, %e : f32, i32) to %words[%n] if %valid : memref<9xi64>
  // CHECK-NEXT: kernel.await %arg0[%arg1] if %[[VALID]] : memref<9xi64> -> f32, i32
  %message:2 = kernel.await %words[%n] if %valid : memref<9xi64> -> f32, i32
  // CHECK-NEXT: kernel.set_condition %arg5 to %arg3
  kernel.set_condition %handle to %e
  return
}

// CHECK-LABEL: func @thread_by_thread
func.func @thread_by_thread(%words: memref<9xi32>, %i: index, %word: i32) {
  // CHECK-NEXT: %[[OLD:.*]] = kernel.fetch_add %arg0[%arg1] by %arg2 : memref<9xi32>
  %old = kernel.fetch_add %words[%i] by %word : memref<9xi32>
  // CHECK-NEXT: kernel.post %[[OLD]] to %arg0[%arg1] : memref<9xi32>
  kernel.post %old to %words[%i] : memref<9xi32>
  // CHECK-NEXT: kernel.raise %arg0[%arg1] to %arg2 : memref<9xi32>
  kernel.raise %words[%i] to %word : memref<9xi32>
  // CHECK-NEXT: %[[RANK:.*]] = kernel.poll %arg0[%arg1] : memref<9xi32>
  %rank = kernel.poll %words[%i] : memref<9xi32>
  // CHECK-NEXT: %[[OWN:.*]] = kernel.alloc_shared[] : memref<4xf32>
  // CHECK-NEXT: kernel.peer %[[OWN]] of %[[RANK]] : memref<4xf32>
  %own = kernel.alloc_shared[] : memref<4xf32>
  %other = kernel.peer %own of %rank : memref<4xf32>
  // CHECK-NEXT: kernel.all_scan in_warp %arg2 : i32 -> i32, i32 identities
  %earlier, %total = kernel.all_scan in_warp %word : i32 -> i32, i32 identities [0 : i32] {
  ^bb0(%a: i32, %b: i32):
    %c = arith.addi %a, %b : i32
    kernel.yield %c : i32
  }
  return
}

// Fields are printed in one order, and defaults are left out.
// CHECK-LABEL: func private @schedules
// CHECK-SAME:    defaults = #kernel.schedule<scope = warp>
// CHECK-SAME:    every = #kernel.schedule<scope = grid, orientation = column, looped = true, vector = 2, peel = ends,
// CHECK-SAME:      unroll = 3, threads = 8, rows = 16, blocks = 5, max_threads = 128, occupancy = 6, persistent = 7,
// CHECK-SAME:      index = 64, accesses = <aligned = main, lanes = gathered, route = prefetched, bytes = 64>>
// CHECK-SAME:    load = #kernel.access<forms = contiguous|gather, alignment = peeled, probe = 64, route = buffered, bytes = 8>
func.func private @schedules() attributes {
  defaults = #kernel.schedule<vector = 1, index = 32, scope = warp>,
  every = #kernel.schedule<index = 64, persistent = 7, occupancy = 6, max_threads = 128, blocks = 5,
                           rows = 16, threads = 8, unroll = 3, vector = 2, peel = ends, looped = true,
                           accesses = <bytes = 64, route = prefetched, lanes = gathered, aligned = main>,
                           orientation = column, scope = grid>,
  load = #kernel.access<bytes = 8, route = buffered, probe = 64, alignment = peeled, forms = gather|contiguous>}
