// RUN: opk-opt %s --opk-freeze-poison | FileCheck %s

// CHECK-LABEL: func @conversions
// CHECK-NEXT:    %[[SIGNED:.*]] = llvm.fptosi
// CHECK-NEXT:    %[[A:.*]] = llvm.freeze %[[SIGNED]]
// CHECK-NEXT:    %[[UNSIGNED:.*]] = llvm.fptoui
// CHECK-NEXT:    %[[B:.*]] = llvm.freeze %[[UNSIGNED]]
// CHECK-NEXT:    return %[[A]], %[[B]]
func.func @conversions(%x: f32, %v: vector<2xf16>) -> (i32, vector<2xi8>) {
  %a = llvm.fptosi %x : f32 to i32
  %b = llvm.fptoui %v : vector<2xf16> to vector<2xi8>
  return %a, %b : i32, vector<2xi8>
}

// CHECK-LABEL: func @shifts_that_may_be_too_long
// CHECK:         llvm.shl
// CHECK-NEXT:    llvm.freeze
// CHECK-NEXT:    llvm.lshr
// CHECK-NEXT:    llvm.freeze
// CHECK-NEXT:    llvm.ashr
// CHECK-NEXT:    llvm.freeze
func.func @shifts_that_may_be_too_long(%x: i32, %n: i32) -> i32 {
  %width = llvm.mlir.constant(32 : i32) : i32
  %negative = llvm.mlir.constant(-1 : i32) : i32
  %a = llvm.shl %x, %n : i32
  %b = llvm.lshr %a, %width : i32
  %c = llvm.ashr %b, %negative : i32
  return %c : i32
}

// CHECK-LABEL: func @short_shifts
// CHECK-NOT:     llvm.freeze
func.func @short_shifts(%x: i32, %v: vector<4xi8>) -> (i32, vector<4xi8>) {
  %most = llvm.mlir.constant(31 : i32) : i32
  %each = llvm.mlir.constant(dense<7> : vector<4xi8>) : vector<4xi8>
  %a = llvm.shl %x, %most : i32
  %b = llvm.lshr %v, %each : vector<4xi8>
  return %a, %b : i32, vector<4xi8>
}
