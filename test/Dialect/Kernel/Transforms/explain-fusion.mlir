// RUN: opk-opt %s --opk-resolve-shapes --opk-decompose --canonicalize --cse --opk-fuse --opk-resolve-aliases \
// RUN:   --opk-explain-fusion | FileCheck %s

!x = tensor<64x96xf32>

// CHECK-LABEL: func @crossed
// CHECK:         kernel.reason = "64x96xf32, for softmax: the two reduce different dimensions"
func.func @crossed(%x: !x) -> !x {
  %rows = opk.softmax %x {axis = 1} : (!x) -> !x
  %columns = opk.softmax %rows {axis = 0} : (!x) -> !x
  return %columns : !x
}

// CHECK-LABEL: func @scans
// CHECK:         kernel.reason = "64x96xf32, for cumsum: a scan or a selection shares no kernel
func.func @scans(%x: !x) -> !x {
  %once = opk.cumsum %x {axis = 1} : (!x) -> !x
  %twice = opk.cumsum %once {axis = 1} : (!x) -> !x
  return %twice : !x
}

// CHECK-LABEL: func @in_place
// CHECK:         kernel.reason = "96x64xf32, for copy: the result may share its buffer
func.func @in_place(%x: !x) -> (tensor<96x64xf32> {opk.may_alias = 0}) {
  %y = opk.transpose %x : (!x) -> tensor<96x64xf32>
  return %y : tensor<96x64xf32>
}
