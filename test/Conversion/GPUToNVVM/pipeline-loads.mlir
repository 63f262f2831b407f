// RUN: opk-opt %s --opk-to-schedules --opk-tile --opk-vectorize --cse --opk-distribute --opk-pipeline-loads | FileCheck %s

// Two warps have two stages of 32 vectors each.
// CHECK-LABEL: func @two_stages
// CHECK:         %[[RING:.*]] = kernel.alloc_shared[] : memref<512xi32>
// CHECK-COUNT-2: kernel.async_commit
// CHECK:         scf.for
// CHECK-NEXT:      kernel.async_wait 1
// CHECK:           kernel.load %[[RING]][{{.*}} -> vector<4xi32>
// CHECK:             kernel.async_copy 16 of {{.*}} to %[[RING]]
// CHECK:           kernel.async_commit
// CHECK-NOT:       gpu.barrier
// CHECK:           scf.yield
func.func @two_stages(%x: tensor<8x4096xf32>) -> tensor<8xf32> {
  %y = opk.reduce_sum %x {axes = [1], opk.schedule = #kernel.schedule<scope = block, looped = true, vector = 4,
      threads = 64, accesses = <route = pipelined, stages = 2>>} : (tensor<8x4096xf32>) -> tensor<8xf32>
  return %y : tensor<8xf32>
}
