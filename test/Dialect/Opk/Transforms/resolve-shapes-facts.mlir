// RUN: opk-opt %s --split-input-file --verify-diagnostics --opk-resolve-shapes --canonicalize --cse \
// RUN:   | FileCheck %s

// Extents that cannot be 1 do not broadcast, so they must be equal.
// CHECK-LABEL: func @no_broadcast(
// CHECK:         plan.require {{.*}} "opk.assume" : "\22m\22, dimension 0 of argument 0, is {0}, but its min is 2"
// CHECK:         %[[M:.*]] = plan.assume %{{.*}} from 2 to 281474976710656 by 1
// CHECK:         %[[N:.*]] = plan.assume %{{.*}} from 0 to 64 by 4
// CHECK:         arith.cmpi eq, %[[M]], %[[N]]
// CHECK-NOT:     arith.select
// CHECK:         opk.add
func.func @no_broadcast(%x: tensor<?xf32> {opk.dims = ["m"]}, %y: tensor<?xf32> {opk.dims = ["n"]})
    -> tensor<?xf32> attributes {opk.assume = {m = {min = 2}, n = {max = 66, multiple_of = 4}}} {
  %sum = opk.add %x, %y : (tensor<?xf32>, tensor<?xf32>) -> tensor<?xf32>
  return %sum : tensor<?xf32>
}

// -----

// expected-error@+1 {{"n" is 3 in dimension 0 of argument 0, but 4 in dimension 0 of argument 1}}
func.func @unequal(%x: tensor<3xf32> {opk.dims = ["n"]}, %y: tensor<4xf32> {opk.dims = ["n"]}) {
  return
}

// -----

// expected-error@+1 {{"n", dimension 0 of argument 0, is 3, but its min is 4}}
func.func @short(%x: tensor<3xf32> {opk.dims = ["n"]}) attributes {opk.assume = {n = {min = 4}}} {
  return
}
