//===- JoinTest.cpp - Layers, as they are written out, in few launches ----===//

#include "Harness.h"

namespace opk::test {
namespace {

/// Checks a call, in which no temporary may be near the size of the first
/// argument.
void expectLaunches(const Program &program, const Tensors &arguments,
                    size_t most, const Layout &layout = {}) {
  Report report =
      check(program, arguments, {.layout = layout, .multiprocessorCount = 2});
  EXPECT_LE(report.launches.size(), most);
  EXPECT_LE(report.workspaceSize, arguments.front().getBytes().size() / 4);
  Layout shifted = layout;
  shifted.misaligned = allTensors;
  check(program, arguments, {.layout = shifted});
}

TEST(Joins, ABatchNormBetweenTransposes) {
  Program program(R"(
    !stored = tensor<8x20x20x32xf32>
    !x = tensor<8x32x20x20xf32>
    !c = tensor<1x32x1x1xf32>
    func.func @f(%image: !stored, %calls: tensor<i64>) -> (!stored, !c, tensor<i64>) {
      %x = opk.transpose %image {perm = [0, 3, 1, 2]} : (!stored) -> !x
      %mean = opk.reduce_mean %x {axes = [0, 2, 3], keepdim = true} : (!x) -> !c
      %off = opk.sub %x, %mean : (!x, !c) -> !x
      %square = arith.mulf %off, %off : !x
      %variance = opk.reduce_mean %square {axes = [0, 2, 3], keepdim = true} : (!x) -> !c
      %scale = math.rsqrt %variance : !c
      %y = opk.mul %off, %scale : (!x, !c) -> !x
      %back = opk.transpose %y {perm = [0, 2, 3, 1]} : (!x) -> !stored
      %next = arith.addi %calls, %calls : tensor<i64>
      return %back, %variance, %next : !stored, !c, tensor<i64>
    })");
  expectLaunches(program, makeArguments(program), 3);
}

TEST(Joins, ANormsGradientHoweverItsProductIsBracketed) {
  for (std::string weighted :
       {"%t = opk.mul %x, %r : (!x, !r) -> !x\n %p = arith.mulf %dy, %t : !x",
        "%t = arith.mulf %dy, %x : !x\n %p = opk.mul %t, %r : (!x, !r) -> "
        "!x"}) {
    Program program(R"(
      !x = tensor<512x256xf32>
      !r = tensor<512x1xf32>
      !w = tensor<256xf32>
      func.func @f(%x: !x, %dy: !x, %w: !w, %r: !r) -> (!x, !w) {
        )" + weighted +
                    R"(
        %dw = opk.reduce_sum %p {axes = [0]} : (!x) -> !w
        %g = opk.mul %dy, %w : (!x, !w) -> !x
        %gx = arith.mulf %g, %x : !x
        %dot = opk.reduce_mean %gx {axes = [1], keepdim = true} : (!x) -> !r
        %along = opk.mul %x, %dot : (!x, !r) -> !x
        %rest = arith.subf %g, %along : !x
        %dx = opk.mul %rest, %r : (!x, !r) -> !x
        return %dx, %dw : !x, !w
      })");
    expectLaunches(program, makeArguments(program), 2);
  }
}

TEST(Joins, UnrelatedMapsOfAnyLengths) {
  Program program(R"(
    !x = tensor<?xf32>
    func.func @f(%a: !x, %b: !x, %c: !x) -> (!x, !x, !x) {
      %p = math.tanh %a : !x
      %q = math.tanh %b : !x
      %r = math.absf %c : !x
      return %p, %q, %r : !x, !x, !x
    })");
  for (const Shapes &shapes :
       {Shapes{{4096}, {33}, {1}}, Shapes{{5}, {0}, {9001}}})
    expectLaunches(program, makeArguments(program, shapes), 1);
}

TEST(Joins, AScaleForEachGroupOfANormalisedRow) {
  Program program(R"(
    !x = tensor<?x512xf16>
    !g = tensor<?x8x64xf16>
    !s = tensor<?x8x1xf16>
    func.func @f(%x: !x) -> (!g, !s) {
      %normal = opk.rms_norm %x : (!x) -> !x
      %groups = opk.reshape %normal {shape = [-1, 8, 64]} : (!x) -> !g
      %size = math.absf %groups : !g
      %scale = opk.reduce_max %size {axes = [2], keepdim = true} : (!g) -> !s
      %y = opk.div %groups, %scale : (!g, !s) -> !g
      return %y, %scale : !g, !s
    })");
  expectLaunches(program, {random({37, 512}, F16)}, 1);
}

TEST(Joins, ShortRowsAsTheGroupsOfADynamicOne) {
  for (const char *schedule :
       {"", "fallback",
        "scope = warp, looped = true, unroll = 8, threads = 32, rows = 4"}) {
    Program program(R"(
      !x = tensor<?x2xf32>
      func.func @f(%x: !x) -> tensor<f32> {
        %normal = opk.rms_norm %x : (!x) -> !x
        %largest = opk.reduce_max %normal : (!x) -> tensor<f32>
        return %largest : tensor<f32>
      })",
                    F32, {.schedule = schedule});
    for (int64_t rows : {1, 300, 2500})
      checkBothWays(program, {random({rows, 2}, F32)});
  }
}

TEST(Joins, TheHalvesOfANormalisedRow) {
  Program program(R"(
    !x = tensor<?x32xf32>
    !h = tensor<?x16xf32>
    func.func @f(%x: !x) -> !h {
      %p = opk.softmax %x : (!x) -> !x
      %low = opk.slice %p {axes = [1], starts = [0], ends = [16]} : (!x) -> !h
      %high = opk.slice %p {axes = [1], starts = [16], ends = [32]} : (!x) -> !h
      %y = arith.subf %high, %low : !h
      return %y : !h
    })");
  expectLaunches(program, {random({19, 32}, F32)}, 1);
}

TEST(Joins, ARotationInPlace) {
  Program program(R"(
    !x = tensor<?x4x2x32xf16>
    !t = tensor<?x1x2x32xf16>
    func.func @f(%x: !x {opk.strided}, %c: !t, %s: !t) -> (!x {opk.strided, opk.may_alias = 0}) {
      %swapped = opk.slice %x {axes = [2], starts = [1], ends = [-3], steps = [-1]} : (!x) -> !x
      %turned = opk.mul %swapped, %s : (!x, !t) -> !x
      %kept = opk.mul %x, %c : (!x, !t) -> !x
      %y = arith.addf %kept, %turned : !x
      return %y : !x
    })");
  expectLaunches(
      program,
      makeArguments(program, {{21, 4, 2, 32}, {21, 1, 2, 32}, {21, 1, 2, 32}}),
      1, {.inPlace = true, .strides = Strides::Aligned});
}

TEST(Joins, ASumOfTensorsInTwoLayouts) {
  Program program(R"(
    !x = tensor<2x40x1000xf16>
    func.func @f(%x: !x, %last: tensor<2x1000x40xf16>) -> tensor<2x40xf32> {
      %y = opk.transpose %last {perm = [0, 2, 1]} : (tensor<2x1000x40xf16>) -> !x
      %products = arith.mulf %x, %y : !x
      %sums = opk.reduce_sum %products {axes = [2]} : (!x) -> tensor<2x40xf32>
      return %sums : tensor<2x40xf32>
    })");
  expectLaunches(program, makeArguments(program), 2);
}

TEST(Joins, ThePartsOfALongConcat) {
  Types parts(13, "3x5xf32");
  Program program(oneOp("opk.concat %a, %b, %c, %d, %e, %f, %g, %h, %i, %j, "
                        "%k, %l, %m {axis = 0}",
                        parts, {"39x5xf32"}));
  expectLaunches(program, makeArguments(program), 1);
}

TEST(Joins, AGatherUnderABroadcast) {
  Program program(R"(
    !x = tensor<?x6x32xf32>
    !t = tensor<?x1x32xf32>
    func.func @f(%x: !x, %table: !t, %at: tensor<?xi64>) -> !x {
      %rows = opk.gather %table, %at : (!t, tensor<?xi64>) -> !t
      %y = opk.add %x, %rows : (!x, !t) -> !x
      return %y : !x
    })");
  expectLaunches(program,
                 makeArguments(program, {{11, 6, 32}, {20, 1, 32}, {11}}), 1);
}

TEST(Joins, HeadsSplitFromAFusedProjection) {
  Program program(R"(
    func.func @f(%qkv: tensor<?x192xf32>, %batch: i64, %length: i64) -> tensor<?x4x?x16xf32> {
      %c192 = arith.constant 192 : i64
      %c16 = arith.constant 16 : i64
      %c4 = arith.constant 4 : i64
      %all = opk.reshape %qkv shape(%batch, %length, %c192)
          : (tensor<?x192xf32>, i64, i64, i64) -> tensor<?x?x192xf32>
      %k = opk.slice %all {axes = [2], starts = [64], ends = [128]}
          : (tensor<?x?x192xf32>) -> tensor<?x?x64xf32>
      %heads = opk.reshape %k shape(%batch, %length, %c4, %c16)
          : (tensor<?x?x64xf32>, i64, i64, i64, i64) -> tensor<?x?x4x16xf32>
      %y = opk.transpose %heads {perm = [0, 2, 1, 3]}
          : (tensor<?x?x4x16xf32>) -> tensor<?x4x?x16xf32>
      return %y : tensor<?x4x?x16xf32>
    })");
  expectLaunches(program, withScalars({random({21, 192}, F32)}, {3, 7}), 1);
}

} // namespace
} // namespace opk::test
