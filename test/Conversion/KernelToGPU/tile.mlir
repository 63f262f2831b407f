// RUN: opk-opt %s %{to-rows} --opk-specialize --opk-split-reductions \
// RUN:   | opk-opt --opk-tile --canonicalize --cse | FileCheck %s --implicit-check-not=kernel.run

!m = tensor<6x100xf32>
!halves = tensor<6x100xf16>
!rows = tensor<6xf32>
!columns = tensor<100xf32>

// A block has four rows, so the second has two to spare.
// CHECK-LABEL: func @resident_row_is_read_once
// CHECK:         gpu.launch blocks({{.*}} = %c2, {{.*}} threads({{.*}} = %c32, %{{.*}} = %c4,
// CHECK:           %{{.*}}, %[[HAS_ROW:.*]] = kernel.tile %{{.*}} to %c6_i32 threads %c4_i32 along y
// CHECK:           %[[AT:.*]], %[[HAS_COLUMN:.*]] = kernel.tile %c0_i32 to %c100_i32 threads %c32_i32 along x vector 1 unroll 4
// CHECK:           %[[EXISTS:.*]] = arith.andi %[[HAS_COLUMN]], %[[HAS_ROW]]
// CHECK:           kernel.load %{{.*}} if %[[EXISTS]]
// CHECK-NOT:       kernel.load
// CHECK:           %[[OWN:.*]] = kernel.accumulate %{{.*}} at %[[AT]] if %[[HAS_COLUMN]]
// CHECK:           kernel.all_reduce %[[OWN]]
// CHECK-NOT:       kernel.load
// CHECK:           kernel.store %{{.*}} if %[[EXISTS]]
// CHECK:         } {kernel.label = "rms_norm", kernel.rule = "hand-written", kernel.schedule = #kernel.schedule<scope = warp
func.func @resident_row_is_read_once(%x: !halves) -> !halves {
  %y = opk.rms_norm %x {opk.schedule = #kernel.schedule<scope = warp, unroll = 4, threads = 32, rows = 4>}
      : (!halves) -> !halves
  return %y : !halves
}

// CHECK-LABEL: func @looped_row_is_a_loop_for_each_sweep
// CHECK:           %[[OWN:.*]] = scf.for {{.*}} to %c4_i32 {{.*}} iter_args(%[[SO_FAR:.*]] =
// CHECK:             kernel.load
// CHECK:             kernel.accumulate {{.*}} into %[[SO_FAR]]
// CHECK:           kernel.all_reduce %[[OWN]]
// CHECK:           scf.for
// CHECK:             kernel.load
// CHECK:             kernel.store
func.func @looped_row_is_a_loop_for_each_sweep(%x: !halves) -> !halves {
  %y = opk.rms_norm %x {opk.schedule = #kernel.schedule<scope = block, looped = true, threads = 32>}
      : (!halves) -> !halves
  return %y : !halves
}

// CHECK-LABEL: func @one_thread_stores_what_is_per_row
// CHECK:           %[[SUM:.*]] = kernel.all_reduce
// CHECK:           %{{.*}}, %[[LEADS:.*]] = kernel.tile %c0_i32 to %c1_i32 threads %c128_i32
// CHECK:           kernel.store %[[SUM]], %{{.*}} if %[[LEADS]]
func.func @one_thread_stores_what_is_per_row(%x: !m) -> !rows {
  %y = opk.reduce_sum %x {axes = [1], opk.schedule = #kernel.schedule<scope = block, threads = 128>}
      : (!m) -> !rows
  return %y : !rows
}

// CHECK-LABEL: func @thread_for_each_column
// CHECK:           kernel.tile %{{.*}} to %c100_i32 threads %c64_i32 along x vector 1 :
// CHECK:           kernel.accumulate
// CHECK-NOT:       kernel.all_reduce
func.func @thread_for_each_column(%x: !m) -> !columns {
  %y = opk.reduce_sum %x
      {axes = [0], opk.schedule = #kernel.schedule<scope = thread, orientation = column, looped = true, rows = 64>}
      : (!m) -> !columns
  return %y : !columns
}

// CHECK-LABEL: func @peeled_row_has_a_tile_for_its_ends
// CHECK:         plan.address %arg0
// CHECK:           kernel.tile {{.*}} vector 4 unroll 1
// CHECK:           kernel.tile {{.*}} vector 1 unroll 1
// CHECK:           kernel.load {{.*}}alignment = peeled
// CHECK:           kernel.load %{{.*}} if %{{[a-z_0-9]+}} {
func.func @peeled_row_has_a_tile_for_its_ends(%x: tensor<6x101xf32>) -> !rows {
  %y = opk.reduce_sum %x
      {axes = [1], opk.schedule = #kernel.schedule<scope = block, peel = ends, vector = 4, threads = 32, accesses = <aligned = main>>}
      : (tensor<6x101xf32>) -> !rows
  return %y : !rows
}

// CHECK-LABEL: func @cluster_for_each_row
// CHECK:         gpu.launch clusters({{.*}} = %c2, {{.*}} blocks({{.*}} = %c12,
// CHECK-DAG:       gpu.cluster_id x
// CHECK-DAG:       gpu.cluster_block_id x
func.func @cluster_for_each_row(%x: !m) -> !m {
  %y = opk.rms_norm %x {opk.schedule = #kernel.schedule<scope = cluster, threads = 64, blocks = 2>}
      : (!m) -> !m
  return %y : !m
}

// CHECK-LABEL: func @map_has_its_blocks_along_x
// CHECK:         gpu.launch blocks(%{{.*}}) in (%{{[a-z0-9]+}} = %c5,
// CHECK:           gpu.block_id x
func.func @map_has_its_blocks_along_x(%x: !m) -> !m {
  %y = opk.gelu %x {opk.schedule = #kernel.schedule<scope = grid, threads = 128>} : (!m) -> !m
  return %y : !m
}

// CHECK-LABEL: func @staged_transpose
// CHECK:           kernel.tile {{.*}} along both
// CHECK:           %[[ELEMENT:.*]] = kernel.load
// CHECK:           %[[SCRATCH:.*]] = kernel.alloc_shared
// CHECK:           kernel.store %[[ELEMENT]], %[[SCRATCH]]
// CHECK:           gpu.barrier
// CHECK:           %[[MOVED:.*]] = kernel.load %[[SCRATCH]]
// CHECK:           kernel.store %[[MOVED]]
func.func @staged_transpose(%x: tensor<64x64xf32>) -> tensor<64x64xf32> {
  %y = opk.transpose %x
      {perm = [1, 0], opk.schedule = #kernel.schedule<scope = grid, threads = 8, rows = 32, accesses = <route = transposed>>}
      : (tensor<64x64xf32>) -> tensor<64x64xf32>
  return %y : tensor<64x64xf32>
}

// CHECK-LABEL: func @wide_indices
// CHECK:           kernel.tile {{.*}} : i64
func.func @wide_indices(%x: !m) -> !m {
  %y = opk.gelu %x {opk.schedule = #kernel.schedule<scope = grid, index = 64>} : (!m) -> !m
  return %y : !m
}

// CHECK-LABEL: func @persistent_blocks_loop_over_rows
// CHECK:         plan.sm_count
// CHECK:           scf.for
// CHECK:             kernel.prefetch
// CHECK:             %[[TOTAL:.*]] = kernel.loop_sum
// CHECK:             kernel.store %[[TOTAL]], %[[SUMS:[0-9]+]]
// CHECK:           gpu.barrier
// CHECK:             kernel.load %[[SUMS]]
// CHECK:             kernel.store
func.func @persistent_blocks_loop_over_rows(%x: !m, %s: !rows, %dy: !m) -> (!m, !columns) {
  %dx, %dscale, %dbias = opk.layer_norm_grad %x, %s, %s, %dy
      {opk.schedule = #kernel.schedule<scope = warp, unroll = 4, threads = 32, rows = 2, persistent = 8>}
      : (!m, !rows, !rows, !m) -> (!m, !columns, !columns)
  return %dx, %dbias : !m, !columns
}

// CHECK-LABEL: func @row_of_a_later_block
// CHECK:         plan.sm_count
// CHECK:         kernel.load %[[X:[0-9]+]][
// CHECK:         kernel.prefetch %[[X]][
// CHECK:         kernel.all_reduce
func.func @row_of_a_later_block(%x: !m) -> !m {
  %y = opk.softmax %x {axis = 1, opk.schedule = #kernel.schedule<scope = warp, unroll = 4, accesses = <route = prefetched, bytes = 4096>>} : (!m) -> !m
  return %y : !m
}

// CHECK-LABEL: func @only_a_columns_last_tile_is_tested
// CHECK:         scf.for
// CHECK:           kernel.load %{{[0-9]+}}[%{{[0-9]+}}] :
// CHECK:         kernel.load %{{[0-9]+}}[%{{[0-9]+}}] if
func.func @only_a_columns_last_tile_is_tested(%x: tensor<100x6xf32>) -> !rows {
  %y = opk.reduce_sum %x {axes = [0], opk.schedule =
      #kernel.schedule<scope = block, orientation = column, looped = true, unroll = 16, threads = 2, rows = 6>}
      : (tensor<100x6xf32>) -> !rows
  return %y : !rows
}

// CHECK-LABEL: func @short_rows_are_buffered
// CHECK:         %[[IN:.*]] = kernel.alloc_shared[] : memref<388xf32>
// CHECK:         %[[OUT:.*]] = kernel.alloc_shared[] : memref<388xf32>
// CHECK:           kernel.async_copy 16 of {{.*}} to %[[IN]]
// CHECK:         kernel.async_commit
// CHECK:         kernel.async_wait 0
// CHECK-NEXT:    gpu.barrier
// CHECK:         scf.for
// CHECK:           kernel.load %[[IN]]{{.*}} -> f32
// CHECK:           kernel.store %{{.*}}, %[[OUT]]
// CHECK:         gpu.barrier
// CHECK:           kernel.load %[[OUT]]{{.*}} -> vector<4xf32>
func.func @short_rows_are_buffered(%x: tensor<1000x3xf32>) -> tensor<1000x3xf32> {
  %y = opk.softmax %x {axis = 1, opk.schedule = #kernel.schedule<scope = thread, unroll = 3, rows = 64, accesses = <route = buffered, bytes = 1536>>}
      : (tensor<1000x3xf32>) -> tensor<1000x3xf32>
  return %y : tensor<1000x3xf32>
}
