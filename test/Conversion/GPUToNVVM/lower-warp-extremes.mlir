// From sm_80 on, a warp finds an extreme of 32-bit integers in one instruction. Every redux and
// shuffle is listed.

// RUN: opk-opt %s --opk-lower-warp-reduce=chip=sm_80 | FileCheck %s --check-prefixes=CHECK,NEW \
// RUN:   --implicit-check-not=nvvm.redux --implicit-check-not=gpu.shuffle
// RUN: opk-opt %s --opk-lower-warp-reduce=chip=sm_75 | FileCheck %s --check-prefixes=CHECK,OLD \
// RUN:   --implicit-check-not=nvvm.redux --implicit-check-not=gpu.shuffle

// CHECK-LABEL: func @each_value_has_its_own_kind
// NEW:           nvvm.redux.sync min %arg0,
// NEW:           nvvm.redux.sync max %arg0,
// NEW:           nvvm.redux.sync umin %arg1,
// NEW:           nvvm.redux.sync umax %arg1,
// OLD-COUNT-20:  gpu.shuffle xor
func.func @each_value_has_its_own_kind(%x: i32, %y: i32, %n: index) {
  %c1 = arith.constant 1 : index
  %c32 = arith.constant 32 : index
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %n, %gy = %n, %gz = %n)
             threads(%tx, %ty, %tz) in (%sx = %c32, %sy = %c1, %sz = %c1) {
    %all:4 = kernel.all_reduce %x, %x, %y, %y : i32, i32, i32, i32
        identities [2147483647 : i32, -2147483648 : i32, -1 : i32, 0 : i32] {
    ^bb0(%a0: i32, %a1: i32, %a2: i32, %a3: i32, %b0: i32, %b1: i32, %b2: i32, %b3: i32):
      %r0 = arith.minsi %a0, %b0 : i32
      %r1 = arith.maxsi %a1, %b1 : i32
      %r2 = arith.minui %a2, %b2 : i32
      %r3 = arith.maxui %a3, %b3 : i32
      kernel.yield %r0, %r1, %r2, %r3 : i32, i32, i32, i32
    }
    gpu.terminator
  } {kernel.schedule = #kernel.schedule<scope = warp, threads = 32, rows = 1>}
  return
}

// CHECK-LABEL:    func @wider_integers
// CHECK-COUNT-10:   gpu.shuffle xor
func.func @wider_integers(%x: i64, %n: index) {
  %c1 = arith.constant 1 : index
  %c32 = arith.constant 32 : index
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %n, %gy = %n, %gz = %n)
             threads(%tx, %ty, %tz) in (%sx = %c32, %sy = %c1, %sz = %c1) {
    %all = kernel.all_reduce %x : i64 identities [0] {
    ^bb0(%a: i64, %b: i64):
      %c = arith.maxui %a, %b : i64
      kernel.yield %c : i64
    }
    gpu.terminator
  } {kernel.schedule = #kernel.schedule<scope = warp, threads = 32, rows = 1>}
  return
}

// CHECK-LABEL:   func @part_of_a_warp
// CHECK-COUNT-2:   gpu.shuffle xor
func.func @part_of_a_warp(%x: i32, %n: index) {
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  %c8 = arith.constant 8 : index
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %n, %gy = %n, %gz = %n)
             threads(%tx, %ty, %tz) in (%sx = %c4, %sy = %c8, %sz = %c1) {
    %all = kernel.all_reduce %x : i32 identities [0 : i32] {
    ^bb0(%a: i32, %b: i32):
      %c = arith.maxui %a, %b : i32
      kernel.yield %c : i32
    }
    gpu.terminator
  } {kernel.schedule = #kernel.schedule<scope = warp, threads = 4, rows = 8>}
  return
}
