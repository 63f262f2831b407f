// A dry run allocates nothing, so these tensors of 4 TB can be explained anywhere.
// RUN: opk-run %s --entry=map --input 1000000x1000000xf32 --dry-run --device=emulator | FileCheck %s --check-prefix=HUGE
// HUGE: launch 0:
// HUGE: moves 8000000000000 bytes, which take {{[0-9.]+}} us at an H100's 3350 GB/s
// HUGE-NEXT: workspace: 0 bytes
func.func @map(%x: tensor<?x?xf32>) -> tensor<?x?xf32> {
  %y = math.exp %x : tensor<?x?xf32>
  return %y : tensor<?x?xf32>
}

// RUN: opk-run %s --entry=crossed --input 64x96xf32 --explain --check | FileCheck %s --check-prefix=CROSSED
// CROSSED: launch 0:
// CROSSED: moves 49152 bytes
// CROSSED-NEXT: temporary 64x96xf32, for softmax: the two reduce different dimensions
// CROSSED-NEXT: launch 1:
// CROSSED: workspace: 2{{[0-9]+}} bytes
!x = tensor<64x96xf32>
func.func @crossed(%x: !x) -> !x {
  %rows = opk.softmax %x {axis = 1} : (!x) -> !x
  %columns = opk.softmax %rows {axis = 0} : (!x) -> !x
  return %columns : !x
}

// One launch of several kernels moves the bytes of them all.
// RUN: opk-run %s --entry=batch --input 1000xf32 --input 24xf32 --explain | FileCheck %s --check-prefix=BATCH
// BATCH: launch 0:
// BATCH: moves 8192 bytes
// BATCH-NEXT: workspace: 0 bytes
func.func @batch(%a: tensor<?xf32>, %b: tensor<?xf32>) -> (tensor<?xf32>, tensor<?xf32>) {
  %p = math.exp %a : tensor<?xf32>
  %q = math.exp %b : tensor<?xf32>
  return %p, %q : tensor<?xf32>, tensor<?xf32>
}

// RUN: opk-run %s --entry=sorted --input 8x100xf32 --explain --check | FileCheck %s --check-prefix=SORTED
// SORTED: temporary 8x100xf32, for {{.*}}: one of the two is an algorithm with a schedule of its own
// SORTED: launch 1:
// SORTED: moves 6400 bytes
func.func @sorted(%x: tensor<8x100xf32>) -> tensor<8x100xf32> {
  %p = opk.softmax %x : (tensor<8x100xf32>) -> tensor<8x100xf32>
  %y, %at = opk.sort %p : (tensor<8x100xf32>) -> (tensor<8x100xf32>, tensor<8x100xi64>)
  return %y : tensor<8x100xf32>
}

// RUN: not opk-run %s --entry=map --input 4x4xf32 --dry-run --check 2>&1 | FileCheck %s --check-prefix=USAGE
// USAGE: --dry-run computes nothing for --check, --bench or --output
