// RUN: opk-opt %s --opk-resolve-shapes --opk-decompose --canonicalize --cse --opk-order-dims | FileCheck %s

// The softmax follows the memory of its input, so the channels are innermost.
// CHECK-LABEL: func @channels_last
// CHECK:         kernel.run "softmax" (%{{.*}} < %c2, %{{.*}} < %c50, %{{.*}} < %c64) reduce [2]
func.func @channels_last(%x: tensor<2x50x64xf32>) -> tensor<2x50x64xf32> {
  %first = opk.transpose %x {perm = [0, 2, 1]} : (tensor<2x50x64xf32>) -> tensor<2x64x50xf32>
  %p = opk.softmax %first {axis = 1} : (tensor<2x64x50xf32>) -> tensor<2x64x50xf32>
  %last = opk.transpose %p {perm = [0, 2, 1]} : (tensor<2x64x50xf32>) -> tensor<2x50x64xf32>
  return %last : tensor<2x50x64xf32>
}
