// RUN: opk-opt %s --split-input-file --verify-diagnostics

// expected-error @below {{vector must be 1, 2, 4, 8 or 16}}
#schedule = #kernel.schedule<scope = warp, vector = 3>

// -----

// expected-error @below {{vector must be 1, 2, 4, 8 or 16}}
#schedule = #kernel.schedule<scope = warp, vector = 32>

// -----

// expected-error @below {{unroll must be 1 to 32}}
#schedule = #kernel.schedule<scope = warp, unroll = 0>

// -----

// expected-error @below {{index must be 32 or 64}}
#schedule = #kernel.schedule<scope = warp, index = 16>

// -----

// expected-error @below {{in row orientation a block must be whole warps}}
#schedule = #kernel.schedule<scope = warp, threads = 8, rows = 3>

// -----

// expected-error @below {{a block has at most 1024 threads}}
#schedule = #kernel.schedule<scope = warp, threads = 32, rows = 33>

// -----

// expected-error @below {{a block has at most 1024 threads}}
#schedule = #kernel.schedule<scope = block, max_threads = -32>

// -----

// expected-error @below {{occupancy must be at most 32, and persistent at most 1024}}
#schedule = #kernel.schedule<scope = block, occupancy = 33>

// -----

// expected-error @below {{occupancy must be at most 32, and persistent at most 1024}}
#schedule = #kernel.schedule<scope = block, persistent = 1025>

// -----

// expected-error @below {{thread scope has one thread for each row}}
#schedule = #kernel.schedule<scope = thread, threads = 2>

// -----

// expected-error @below {{warp scope needs a power of two, up to 32, of threads for each row}}
#schedule = #kernel.schedule<scope = warp, threads = 24>

// -----

// expected-error @below {{the threads that share a row must be whole warps, and only block scope has several such rows}}
#schedule = #kernel.schedule<scope = block, threads = 48>

// -----

// expected-error @below {{the threads that share a row must be whole warps, and only block scope has several such rows}}
#schedule = #kernel.schedule<scope = cluster, threads = 64, rows = 2>

// -----

// expected-error @below {{column orientation needs thread, block or grid scope}}
#schedule = #kernel.schedule<scope = warp, orientation = column>

// -----

// expected-error @below {{up to 1048576 if prefetched}}
#schedule = #kernel.schedule<scope = block, accesses = <route = prefetched, bytes = 2000000>>

// -----

// expected-error @below {{only cluster and grid scope have several blocks for each row}}
#schedule = #kernel.schedule<scope = block, blocks = 2>

// -----

// expected-error @below {{a transposed schedule is row oriented, has its threads and rows given, and does not loop}}
#schedule = #kernel.schedule<scope = grid, accesses = <route = transposed>>

// -----

// expected-error @below {{a cluster has at most 8 blocks}}
#schedule = #kernel.schedule<scope = cluster, blocks = 9>

// -----

// expected-error @below {{missing required parameter: scope}}
#schedule = #kernel.schedule<vector = 4>

// -----

// expected-error @below {{a cached schedule has grid scope}}
#schedule = #kernel.schedule<scope = block, accesses = <route = cached>>

// -----

// expected-error @below {{peel = ends goes with aligned = main or matching, and nothing else does}}
#schedule = #kernel.schedule<scope = block, vector = 4, peel = ends>

// -----

// expected-error @below {{peel = ends needs whole or gathered lanes}}
#schedule = #kernel.schedule<scope = grid, peel = ends, accesses = <aligned = main, lanes = periodic>>

// -----

func.func @access(%x: memref<4xf32>, %i: index) {
  // expected-error @below {{has a kernel.access that is not a #kernel.access}}
  %v = kernel.load %x[%i] {kernel.access = 1} : memref<4xf32> -> f32
  return
}
