//===- LayerNormGradTest.cpp - opk.layer_norm_grad ------------------------===//

#include "Groups.h"

namespace opk::test {
namespace {

/// x, mean, variance, dy and perhaps scale. The formula holds for any
/// statistics, so these need only be plausible.
Tensors getArguments(const Program &program, const Shapes &shapes = {}) {
  Tensors arguments = makeArguments(program, shapes);
  if (program)
    arguments[2] = mapped(arguments[2], [](double v) { return v * v; });
  return arguments;
}

Shapes getShapes(const Shape &x) { return {x, {x[0]}, {x[0]}, x, {x[1]}}; }

OPK_TYPED_SUITE(LayerNormGrad, F16, BF16, F32, F64);

TEST_P(LayerNormGrad, Dynamic) {
  Program program(oneOp("opk.layer_norm_grad %a, %b, %c, %d scale(%e)",
                        {"?x?x$T", "?x$S", "?x$S", "?x?x$T", "?x$T"},
                        {"?x?x$T", "?x$T", "?x$T"}),
                  type);
  ASSERT_TRUE(program);
  for (const Shape &shape : getSmallMatrices(type))
    checkBothWays(program, getArguments(program, getShapes(shape)));
  checkEveryAlignment(program, getArguments(program, getShapes({9, 768})));
  // With one multiprocessor, each block takes many rows.
  for (const Shape &shape :
       Shapes{{5001, 3}, {70, 807}, {11, 4096}, {2, 70001}})
    check(program, getArguments(program, getShapes(shape)),
          {.multiprocessorCount = 1});

  Report noRows = check(program, getArguments(program, getShapes({0, 5})));
  EXPECT_EQ(noRows[1], Numbers(5, 0));
  EXPECT_EQ(noRows[2], Numbers(5, 0));

  // One bad value reaches its own row and column, and no other.
  for (size_t spoilt : {0, 3}) {
    Tensors arguments = getArguments(program, getShapes({5, 99}));
    arguments[spoilt].setFloat(2 * 99 + 98, NAN);
    check(program, arguments);
  }
}

TEST_P(LayerNormGrad, Static) {
  for (const Shape &shape : Shapes{{300, 4 * vector}, {9, 1089}}) {
    std::string x = formatExtents(shape) + "$T";
    std::string statistic = formatExtents({shape[0]}) + "$S";
    std::string row = formatExtents({shape[1]}) + "$T";
    Program program(oneOp("opk.layer_norm_grad %a, %b, %c, %d",
                          {x, statistic, statistic, x}, {x, row, row}),
                    type);
    checkBothWays(program, getArguments(program));
  }
}

TEST(LayerNormGradForms, AxesScalesAndEpsilon) {
  struct Case {
    std::string clause, x, statistic, scale, parameter;
  };
  for (const auto &[clause, x, statistic, scale, parameter] : std::vector<Case>{
           {"scale(%e) {begin_norm_axis = -2, epsilon = 0.5}", "2x3x4x6xf16",
            "2x3xf32", "4x6xf32", "4x6xf32"},
           {"scale(%e) {begin_norm_axis = 1}", "5x4x6xf64", "5xf64", "24xf32",
            "24xf32"},
           {"{begin_norm_axis = 0}", "4x6xf32", "f32", "f32", "24xf32"},
           {"", "0x8xf32", "0xf32", "f32", "8xf32"},
           {"", "3x0xf32", "3xf32", "f32", "0xf32"},
           {"", "7x1xf32", "7xf32", "f32", "1xf32"},
           {"epsilon(%f)", "7x40xf32", "7xf32", "f32", "40xf32"}}) {
    Program program(oneOp("opk.layer_norm_grad %a, %b, %c, %d " + clause,
                          {x, statistic, statistic, x, scale, hostF64},
                          {x, parameter, parameter}));
    Tensors arguments = getArguments(program);
    arguments.push_back(filled({}, F64, {2}));
    checkBothWays(program, arguments);
  }
}

/// The program that returns one of the three gradients.
Program keepOnly(const std::string &result, const std::string &type) {
  return Program(R"(
    !x = tensor<600x256xf16>
    !s = tensor<600xf32>
    !w = tensor<256xf16>
    func.func @f(%x: !x, %mean: !s, %variance: !s, %dy: !x, %w: !w) -> )" +
                 type + R"( {
      %dx, %dscale, %dbias = opk.layer_norm_grad %x, %mean, %variance, %dy scale(%w)
          : (!x, !s, !s, !x, !w) -> (!x, !w, !w)
      return )" + result +
                 " : " + type + "}");
}

TEST(LayerNormGradForms, DxAloneIsOneLaunch) {
  Program program = keepOnly("%dx", "!x");
  Report report = check(program, getArguments(program));
  EXPECT_EQ(report.launches.size(), 1u);
  EXPECT_EQ(report.workspaceSize, 0u);
}

TEST(LayerNormGradForms, AParameterAloneStoresNoDx) {
  for (const char *result : {"%dscale", "%dbias"}) {
    Program program = keepOnly(result, "!w");
    Report report =
        check(program, getArguments(program), {.multiprocessorCount = 2});
    EXPECT_LE(report.launches.size(), 2u);
    EXPECT_LT(report.workspaceSize, 600u * 256 * 2);
  }
}

TEST(LayerNormGradForms, SameBitsInEitherThreadOrder) {
  Program program(oneOp("opk.layer_norm_grad %a, %b, %c, %d",
                        {"2000x72xf32", "2000xf32", "2000xf32", "2000x72xf32"},
                        {"2000x72xf32", "72xf32", "72xf32"}));
  Tensors arguments = getArguments(program);
  EXPECT_TRUE(check(program, arguments).outcome ==
              check(program, arguments, {.reverseOrder = true}).outcome);
}

TEST(LayerNormGradForms, TermsThatOverflowSpoilOnlyTheirRowOfDx) {
  Program program(oneOp("opk.layer_norm_grad %a, %b, %c, %d",
                        {"2x2xf32", "2xf32", "2xf32", "2x2xf32"},
                        {"2x2xf32", "2xf32", "2xf32"}));
  Numbers dx = check(
      program, {filled({2, 2}, F32, {1, 2}), filled({2}, F32, {-3e38, 1.5}),
                filled({2}, F32, {0, 1}), filled({2, 2}, F32, {1, -2})})[0];
  ASSERT_EQ(dx.size(), 4U);
  EXPECT_NEAR(dx[2], 1.125, 1e-4);
}

} // namespace
} // namespace opk::test
