//===- FusionTest.cpp - Programs of several ops ---------------------------===//

#include "Harness.h"

namespace opk::test {
namespace {

/// Rows that one block or less holds, and enough of them to fill the device.
const Shape rowShapes[] = {{33, 8}, {33, 49}, {17, 768}, {9, 4097}, {33, 1}};
constexpr Scenario smallDevice = {.multiprocessorCount = 1};

void expectOneLaunch(const Program &program, const Tensors &arguments) {
  for (uint32_t pattern : {uint32_t(0), allTensors}) {
    Scenario scenario = smallDevice;
    scenario.layout.misaligned = pattern;
    Report report = check(program, arguments, scenario);
    if (!report)
      return;
    EXPECT_EQ(report.launches.size(), 1u) << arguments[0].getSpec().str();
  }
}

TEST(Fusion, MapsAroundLayerNorm) {
  Program program(R"(
    !x = tensor<?x?xf16>
    !s = tensor<?xf32>
    func.func @f(%x: !x, %residual: !x, %w: tensor<?xf16>) -> (!x, !x) {
      %sum = arith.addf %x, %residual : !x
      %y, %mean, %variance = opk.layer_norm %sum scale(%w)
          : (!x, tensor<?xf16>) -> (!x, !s, !s)
      %z = opk.gelu %y {approximate = true} : (!x) -> !x
      return %z, %sum : !x, !x
    })");
  auto make = [](const Shape &shape) -> Tensors {
    return {random(shape, F16), random(shape, F16), random({shape[1]}, F16)};
  };
  for (const Shape &shape : rowShapes)
    expectOneLaunch(program, make(shape));
  for (const Shape &shape :
       {Shape{2, 65536}, Shape{1, 300001}, Shape{0, 8}, Shape{3, 0}})
    check(program, make(shape));
}

TEST(Fusion, RunTimeBroadcastBeforeAReduction) {
  Program program(R"(
    !x = tensor<?x?xf32>
    func.func @f(%x: !x, %y: !x) -> tensor<?xf32> {
      %product = opk.mul %x, %y : (!x, !x) -> !x
      %total = opk.logsumexp %product {axes = [1]} : (!x) -> tensor<?xf32>
      %z = math.tanh %total : tensor<?xf32>
      return %z : tensor<?xf32>
    })");
  for (const Shape &shape : rowShapes) {
    for (const Shape &other : {shape, Shape{1, shape[1]}, Shape{shape[0], 1}}) {
      expectOneLaunch(program, {random(shape, F32), random(other, F32)});
      expectOneLaunch(program, {random(other, F32), random(shape, F32)});
    }
  }
}

TEST(Fusion, RunTimeBroadcastAfterAReduction) {
  Program program(R"(
    !x = tensor<?x?xf32>
    !s = tensor<?xf32>
    func.func @f(%x: !x, %other: !x) -> (!x, !s) {
      %y, %mean, %variance = opk.layer_norm %x : (!x) -> (!x, !s, !s)
      %z = opk.add %y, %other : (!x, !x) -> !x
      return %z, %mean : !x, !s
    })");
  for (const Shape &shape : rowShapes) {
    Shape row = {1, shape[1]}, column = {shape[0], 1};
    for (const Shape &other : {shape, row, column, Shape{1, 1}}) {
      expectOneLaunch(program, {random(shape, F32), random(other, F32)});
      // Here it is the reduction's own result that broadcasts.
      check(program, {random(other, F32), random(shape, F32)});
    }
  }
  check(program, {random({1, 8}, F32), random({0, 8}, F32)});
  check(program, {random({3, 1}, F32), random({3, 0}, F32)});
}

TEST(Fusion, SoftmaxFromItsParts) {
  Program program(R"(
    !x = tensor<?x?xbf16>
    !w = tensor<?x?xf32>
    func.func @f(%x: !x) -> !x {
      %total = opk.logsumexp %x {axes = [1], keepdim = true} : (!x) -> tensor<?x1xf32>
      %wide = arith.extf %x : !x to !w
      %shifted = opk.sub %wide, %total : (!w, tensor<?x1xf32>) -> !w
      %weights = math.exp %shifted : !w
      %y = arith.truncf %weights : !w to !x
      return %y : !x
    })");
  for (const Shape &shape : rowShapes)
    expectOneLaunch(program, {random(shape, BF16)});
  for (const Shape &shape : {Shape{2, 65536}, Shape{1, 600001}})
    check(program, {random(shape, BF16)});
}

TEST(Fusion, LerpNormalisedByItsNorm) {
  Program program(R"(
    !x = tensor<?x?xf16>
    !s = tensor<?x1xf16>
    func.func @f(%x: !x, %y: !x, %w: tensor<f16>) -> !x {
      %mixed = opk.lerp %x, %y, %w : (!x, !x, tensor<f16>) -> !x
      %norm = opk.p_norm %mixed {axes = [1], keepdim = true} : (!x) -> !s
      %unit = opk.div %mixed, %norm : (!x, !s) -> !x
      return %unit : !x
    })");
  for (const Shape &shape : rowShapes)
    expectOneLaunch(program, makeArguments(program, {shape, shape, {}}));
}

TEST(Fusion, RmsNormFromGlue) {
  Program program(R"(
    !x = tensor<?x?xf32>
    !s = tensor<?x1xf32>
    func.func @f(%x: !x) -> !x {
      %epsilon = arith.constant dense<1.0e-6> : tensor<f32>
      %squares = arith.mulf %x, %x : !x
      %mean = opk.reduce_mean %squares {axes = [1], keepdim = true} : (!x) -> !s
      %padded = opk.add %mean, %epsilon : (!s, tensor<f32>) -> !s
      %factor = math.rsqrt %padded : !s
      %y = opk.mul %x, %factor : (!x, !s) -> !x
      return %y : !x
    })");
  for (const Shape &shape : rowShapes)
    expectOneLaunch(program, {random(shape, F32)});
}

// In one launch there is no place to keep a one-hot tensor.
TEST(Fusion, CrossEntropyFromOneHot) {
  Program program(R"(
    !x = tensor<?x?xf32>
    !s = tensor<?xf32>
    func.func @f(%x: !x, %labels: tensor<?xi64>) -> !s {
      %one = arith.constant 1 : index
      %classes = tensor.dim %x, %one : !x
      %hot = opk.one_hot %labels depth(%classes) : (tensor<?xi64>, index) -> !x
      %masked = opk.mul %hot, %x : (!x, !x) -> !x
      %chosen = opk.reduce_sum %masked {axes = [1]} : (!x) -> !s
      %total = opk.logsumexp %x {axes = [1]} : (!x) -> !s
      %loss = opk.sub %total, %chosen : (!s, !s) -> !s
      return %loss : !s
    })");
  // Most of these labels are out of range for the narrowest rows.
  for (const Shape &shape : rowShapes)
    expectOneLaunch(program,
                    {random(shape, F32),
                     filled({shape[0]}, I64, {0, 7, 3, double(shape[1] - 1)})});
}

/// A function from `%x`, of type `!x`, to `%y`, of type `result`.
Program compileChain(const std::string &result, const std::string &body) {
  return Program("!x = tensor<48x64xf32>\n!t = tensor<64x48xf32>\n"
                 "!s = tensor<48x1xf32>\n"
                 "func.func @f(%x: !x) -> " +
                 result + " {" + body + "\nreturn %y : " + result + "\n}");
}

TEST(Fusion, ProducersPassThroughDataMovement) {
  for (const auto &[result, body] :
       std::vector<std::pair<std::string, std::string>>{
           {"tensor<16x32xf32>", R"(
      %bent = opk.gelu %x : (!x) -> !x
      %part = opk.slice %bent {axes = [0, 1], starts = [8, -1], ends = [24, 0], steps = [1, -2]}
          : (!x) -> tensor<16x32xf32>
      %y = math.exp %part : tensor<16x32xf32>)"},
           {"!t", R"(
      %bent = opk.gelu %x : (!x) -> !x
      %turned = opk.transpose %bent : (!x) -> !t
      %y = math.exp %turned : !t)"},
           {"tensor<96xf32>", R"(
      %bent = opk.gelu %x : (!x) -> !x
      %halves = opk.reshape %bent {shape = [96, 32]} : (!x) -> tensor<96x32xf32>
      %y = opk.reduce_sum %halves {axes = [1]} : (tensor<96x32xf32>) -> tensor<96xf32>)"},
           {"tensor<3072xf32>", R"(
      %weights = opk.softmax %x : (!x) -> !x
      %y = opk.reshape %weights {shape = [-1]} : (!x) -> tensor<3072xf32>)"},
           {"tensor<48x128xf32>", R"(
      %twice = opk.tile %x {repeats = [2]} : (!x) -> tensor<48x128xf32>
      %y = opk.softmax %twice : (tensor<48x128xf32>) -> tensor<48x128xf32>)"},
           {"!x", R"(
      %rows = opk.range {start = 47, end = -1, step = -1} : () -> tensor<48xi32>
      %flipped = opk.gather %x, %rows : (!x, tensor<48xi32>) -> !x
      %diagonal = opk.eye {rows = 48, cols = 64} : () -> !x
      %y = opk.add %flipped, %diagonal : (!x, !x) -> !x)"},
           {"!x", R"(
      %part = opk.slice %x {axes = [1], starts = [3], ends = [35]} : (!x) -> tensor<48x32xf32>
      %bent = opk.gelu %part : (tensor<48x32xf32>) -> tensor<48x32xf32>
      %y = opk.slice_grad %x, %bent {axes = [1], starts = [32], ends = [64]}
          : (!x, tensor<48x32xf32>) -> !x)"}})
    expectOneLaunch(compileChain(result, body), {random({48, 64}, F32)});
}

TEST(Fusion, RowKernelsJoin) {
  expectOneLaunch(compileChain("!x", R"(
      %most = opk.reduce_max %x {axes = [1], keepdim = true} : (!x) -> !s
      %shifted = opk.sub %x, %most : (!x, !s) -> !x
      %weights = opk.softmax %shifted : (!x) -> !x
      %norm = opk.p_norm %weights {axes = [1], keepdim = true} : (!x) -> !s
      %y = opk.p_norm_grad %weights, %norm, %most {axes = [1], keepdim = true}
          : (!x, !s, !s) -> !x)"),
                  {random({48, 64}, F32)});
}

TEST(Fusion, DeclinesToRepeatACostlyProducer) {
  auto countLaunches = [](const std::string &producer) {
    return check(Program(R"(
      !r = tensor<512xf32>
      func.func @f(%a: !r) -> tensor<1200x512xf32> {)" +
                         producer + R"(
        %y = opk.tile %made {repeats = [1200, 1]} : (!r) -> tensor<1200x512xf32>
        return %y : tensor<1200x512xf32>
      })"),
                 {random({512}, F32)})
        .launches.size();
  };
  EXPECT_EQ(countLaunches("%made = arith.negf %a : !r"), 1u);
  EXPECT_EQ(countLaunches(R"(
        %b = opk.gelu_grad %a, %a : (!r, !r) -> !r
        %c = math.sin %b : !r
        %d = opk.gelu %c {approximate = true} : (!r) -> !r
        %e = math.atan2 %d, %a : !r
        %made = opk.gelu %e : (!r) -> !r)"),
            2u);
}

TEST(Fusion, ReductionsAlongBothAxes) {
  Program program(R"(
    !x = tensor<130x72xf32>
    !c = tensor<72xf32>
    !r = tensor<130xf32>
    func.func @f(%x: !x) -> (!x, tensor<f32>) {
      %bent = opk.gelu %x : (!x) -> !x
      %columns = opk.logsumexp %bent {axes = [0]} : (!x) -> !c
      %y, %mean, %variance = opk.layer_norm %bent scale(%columns)
          : (!x, !c) -> (!x, !r, !r)
      %again, %m, %v = opk.layer_norm %y : (!x) -> (!x, !r, !r)
      %total = opk.logsumexp %variance : (!r) -> tensor<f32>
      %z = opk.div %again, %total : (!x, tensor<f32>) -> !x
      return %z, %total : !x, tensor<f32>
    })");
  Tensors arguments = {random({130, 72}, F32)};
  checkEveryAlignment(program, arguments);
  ASSERT_TRUE(check(program, arguments, {.reverseOrder = true}));
  ASSERT_SUCCEEDS(program.judgeEachOp(arguments));
}

// A row's statistic meets x along the last axis, as broadcasting has it.
TEST(Fusion, ARowStatisticBroadcastsAlongColumns) {
  checkEveryAlignment(Program(R"(
    !x = tensor<40x40xf32>
    func.func @f(%x: !x) -> !x {
      %rows = opk.logsumexp %x {axes = [1]} : (!x) -> tensor<40xf32>
      %y = opk.sub %x, %rows : (!x, tensor<40xf32>) -> !x
      return %y : !x
    })"),
                      {random({40, 40}, F32)});
}

OPK_TYPED_SUITE(Rounding, F16, BF16);

// The bounds would admit a fused program that kept f32 between its ops.
TEST_P(Rounding, FollowsEveryFusedOp) {
  Program program(R"(
    !t = tensor<4x8x$T>
    func.func @f(%big: !t, %small: !t) -> (!t, !t, tensor<4xf32>) {
      %sum = opk.add %big, %small : (!t, !t) -> !t
      %back = opk.sub %sum, %big : (!t, !t) -> !t
      %product = arith.mulf %big, %big : !t
      %infinite = arith.mulf %product, %product : !t
      %ratio = arith.divf %infinite, %product : !t
      %y, %mean, %variance = opk.layer_norm %sum
          : (!t) -> (!t, tensor<4xf32>, tensor<4xf32>)
      return %back, %ratio, %variance : !t, !t, tensor<4xf32>
    })",
                  type);
  double big = type == F16 ? 128 : 0x1p40;
  Report report =
      check(program, {filled({4, 8}, type, {big}),
                      filled({4, 8}, type, {getUlp(type, big) / 4, 0})});
  EXPECT_EQ(report[0], Numbers(32, 0));
  EXPECT_EQ(report[1], Numbers(32, inf));
  EXPECT_EQ(report[2], Numbers(4, 0));
}

TEST(Repeatability, SameBitsTwiceAndInEitherThreadOrder) {
  Program program(R"(
    !x = tensor<?x?xf32>
    !s = tensor<?xf32>
    func.func @f(%x: !x) -> (!x, !s, !s, !s) {
      %y, %mean, %variance = opk.layer_norm %x : (!x) -> (!x, !s, !s)
      %columns = opk.logsumexp %x {axes = [0]} : (!x) -> !s
      return %y, %mean, %variance, %columns : !x, !s, !s, !s
    })");
  for (const Shape &shape : {Shape{20000, 12}, Shape{300, 807}, Shape{9, 8192},
                             Shape{2, 65536}, Shape{1, 300001}}) {
    Tensors arguments = {random(shape, F32)};
    host::Outcome first = check(program, arguments).outcome;
    EXPECT_TRUE(check(program, arguments).outcome == first);
    EXPECT_TRUE(check(program, arguments, {.reverseOrder = true}).outcome ==
                first);
  }
}

} // namespace
} // namespace opk::test
