// A refused program or input exits with 1, and writes nothing.

// RUN: rm -rf %t && split-file %s %t && cd %t

// RUN: %status opk-run missing.mlir | FileCheck %s -DCAUSE="missing.mlir: No such file"
// RUN: %status opk-run /dev/null | FileCheck %s -DCAUSE="no public function"
// RUN: %status opk-run bad.mlir | FileCheck %s -DCAUSE="bad.mlir:2:8: error:"
// RUN: %status opk-run text.opk | FileCheck %s -DCAUSE="text.opk: "
// RUN: %status opk-run two.mlir | FileCheck %s -DCAUSE="choose an entry point with --entry: scale, other"
// RUN: %status opk-run two.mlir --entry hidden | FileCheck %s -DCAUSE="no entry point named 'hidden'"
// RUN: %status opk-run two.mlir --device=cuda | FileCheck %s -DCAUSE=CUDA
// RUN: %status opk-run two.mlir --bench | FileCheck %s -DCAUSE="--bench needs a GPU"

// DEFINE: %{scale} = %status opk-run two.mlir --entry scale --output y.npy
// RUN: %{scale} --input 2x4xf32 | FileCheck %s -DCAUSE="an --input for each of (tensor<?x4xf32>, i64), but got 1"
// RUN: %{scale} --input 2x4xf32 --input 1 --output z.npy | FileCheck %s -DCAUSE="an --output for each result (1)"
// RUN: %{scale} --input 2x4xf16 --input 1 | FileCheck %s -DCAUSE="argument 0 is tensor<?x4xf32>: 2x4xf16 has elements of type f16"
// RUN: %{scale} --input 4xf32 --input 1 | FileCheck %s -DCAUSE="4xf32 has rank 1"
// RUN: %{scale} --input 2x5xf32 --input 1 | FileCheck %s -DCAUSE="has extent 5 in dimension 1"
// RUN: %{scale} --input 99999999999999x4xf32 --input 1 | FileCheck %s -DCAUSE="too large"
// RUN: %{scale} --input 2x4xfloat --input 1 | FileCheck %s -DCAUSE="is neither a file nor a random tensor"
// RUN: %{scale} --input x.npy --input 1 | FileCheck %s -DCAUSE="x.npy: No such file"
// RUN: %{scale} --input text.opk --input 1 | FileCheck %s -DCAUSE="text.opk: is not a .npy file"
// RUN: %{scale} --input . --input 1 | FileCheck %s -DCAUSE="Is a directory"
// RUN: %{scale} --input 2x4xf32 --input 1.5 | FileCheck %s -DCAUSE="'1.5' is neither a file nor a 64-bit integer"
// RUN: not ls y.npy

// CHECK: [[CAUSE]]
// CHECK: exit 1

//--- bad.mlir
func.func @f(%x: tensor<4xi32>) -> tensor<4xi32> {
  %y = opk.gelu %x : (tensor<4xi32>) -> tensor<4xi32>
  return %y : tensor<4xi32>
}

//--- text.opk
This text is long enough to hold a module's header, but is no module.

//--- two.mlir
func.func @scale(%x: tensor<?x4xf32>, %n: i64) -> tensor<?x4xf32> {
  return %x : tensor<?x4xf32>
}
func.func @other() {
  return
}
func.func private @hidden() {
  return
}
