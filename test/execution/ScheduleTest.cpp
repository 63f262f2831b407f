//===- ScheduleTest.cpp - Every kernel of fully dynamic modules -----------===//

#include "Sweep.h"

namespace opk::test {
namespace {

Shapes oneMatrix(int64_t m, int64_t n) { return {{m, n}}; }

void sweepLayerNorm(ElementType type, const BuildOptions &options = {}) {
  checkEverySchedule(
      Program(oneOp("opk.layer_norm %a scale(%b) bias(%c)",
                    {"?x?x$T", "?x$T", "?x$T"}, {"?x?x$T", "?x$S", "?x$S"}),
              type, options),
      {[](int64_t m, int64_t n) { return Shapes{{m, n}, {n}, {n}}; }},
      {.prepare = [](Tensors &arguments) { raiseSeams(arguments[0], 1); }});
}

void sweepLogSumExp(unsigned axis, ElementType type,
                    const BuildOptions &options = {}) {
  // A half result would round small mistakes away.
  checkEverySchedule(
      Program(oneOp("opk.logsumexp %a {axes = [" + std::to_string(axis) + "]}",
                    {"?x?x$T"}, {"?x$S"}),
              type, options),
      {oneMatrix},
      {.prepare = [&](Tensors &arguments) { raiseSeams(arguments[0], axis); }});
}

void sweepRows(ElementType type, const BuildOptions &options = {}) {
  sweepLogSumExp(1, type, options);
}

void sweepColumns(ElementType type, const BuildOptions &options = {}) {
  sweepLogSumExp(0, type, options);
}

void sweepMap(ElementType type, const BuildOptions &options = {}) {
  checkEverySchedule(
      Program(oneOp("opk.sub %a, %b", {"?x?x$T", "?x?x$T"}, {"?x?x$T"}), type,
              options),
      {[](int64_t m, int64_t n) { return Shapes{{m, n}, {m, n}}; },
       [](int64_t m, int64_t n) { return Shapes{{m, n}, {1, n}}; },
       [](int64_t m, int64_t n) { return Shapes{{m, n}, {m, 1}}; },
       [](int64_t m, int64_t n) { return Shapes{{m, 1}, {1, n}}; },
       [](int64_t m, int64_t n) { return Shapes{{1, 1}, {m, n}}; },
       [](int64_t m, int64_t n) { return Shapes{{m * n, 2}, {1, 2}}; }});
}

/// `returned` names the results that are used, and `types` gives theirs.
void sweepLayerNormGrad(const std::string &returned, const std::string &types,
                        ElementType type, const BuildOptions &options = {},
                        const std::string &outOfReach = "") {
  Program program(R"(
    !x = tensor<?x?x$T>
    !s = tensor<?xf32>
    func.func @f(%x: !x, %mean: !s, %variance: !s, %dy: !x, %w: !s) -> ()" +
                      types + R"() {
      %dx, %dscale, %dbias = opk.layer_norm_grad %x, %mean, %variance, %dy scale(%w)
          : (!x, !s, !s, !x, !s) -> (!x, !s, !s)
      return )" + returned +
                      " : " + types + "}",
                  type, options);
  auto prepare = [](Tensors &arguments) {
    arguments[2] = mapped(arguments[2], [](double v) { return 1 + v * v; });
    raiseSeams(arguments[3], 0);
    raiseSeams(arguments[3], 1);
  };
  checkEverySchedule(
      program, {[](int64_t m, int64_t n) {
        return Shapes{{m, n}, {m}, {m}, {m, n}, {n}};
      }},
      {.prepare = prepare, .everyBlockSize = false, .outOfReach = outOfReach});
}

void sweepTranspose(ElementType type, const BuildOptions &options = {}) {
  checkEverySchedule(
      Program(oneOp("opk.transpose %a", {"?x?x$T"}, {"?x?x$T"}), type, options),
      {oneMatrix, [](int64_t m, int64_t n) { return Shapes{{n, m}}; }});
}

/// Integers add up exactly, so that no lost element can hide in a bound.
void sweepSumBack(const BuildOptions &options = {}) {
  std::vector<ShapeFamily> families(4);
  for (unsigned mask = 0; mask < 4; ++mask)
    families[mask] = [mask](int64_t m, int64_t n) {
      return Shapes{squeeze({1, m, n}, mask << 1), {1, m, n}};
    };
  // The summed axes lie on both sides of a kept one.
  families.emplace_back(
      [](int64_t m, int64_t n) { return Shapes{{1, m, 1}, {2, m, n}}; });
  families.emplace_back(
      [](int64_t m, int64_t n) { return Shapes{{1, m, 1}, {n, m, 3}}; });
  checkEverySchedule(Program(oneOp("opk.expand_as_grad %a, %b",
                                   {"?x?x?x$T", "?x?x?x$T"}, {"?x?x?x$T"}),
                             I32, options),
                     families);
}

// bf16 has the schedules of f16.
OPK_TYPED_SUITE(Schedules, F16, F32, F64);

TEST_P(Schedules, LayerNorm) { sweepLayerNorm(type); }
TEST_P(Schedules, LogSumExpOfRows) { sweepRows(type); }
TEST_P(Schedules, LogSumExpOfColumns) { sweepColumns(type); }
TEST_P(Schedules, BroadcastingMap) { sweepMap(type); }

TEST(GradientSchedules, LayerNorm) {
  // Rows too long for one pass are summed by the kernels of the next test.
  sweepLayerNormGrad("%dx, %dscale, %dbias", "!x, !s, !s", F16, {},
                     "(columns)");
}
TEST(GradientSchedules, LayerNormParametersAlone) {
  sweepLayerNormGrad("%dscale, %dbias", "!s, !s", F16);
}
TEST(GradientSchedules, LayerNormWithoutParameters) {
  sweepLayerNormGrad("%dx", "!x", F32);
}
TEST(GradientSchedules, SumBack) { sweepSumBack(); }
TEST(MovementSchedules, Transpose) { sweepTranspose(F16); }

// The kernels with 64-bit indices, which only huge tensors choose.
const BuildOptions fallback = {.schedule = "fallback"};

TEST(FallbackSchedules, LayerNorm) { sweepLayerNorm(BF16, fallback); }
TEST(FallbackSchedules, LogSumExpOfRows) { sweepRows(BF16, fallback); }
TEST(FallbackSchedules, LogSumExpOfColumns) { sweepColumns(BF16, fallback); }
TEST(FallbackSchedules, BroadcastingMap) { sweepMap(BF16, fallback); }
TEST(FallbackSchedules, LayerNormGrad) {
  sweepLayerNormGrad("%dx, %dscale, %dbias", "!x, !s, !s", BF16, fallback);
}
TEST(FallbackSchedules, SumBack) { sweepSumBack(fallback); }
TEST(FallbackSchedules, Transpose) { sweepTranspose(I8, fallback); }

struct OlderCards : testing::Test {
  void SetUp() override {
    if (!getEmulator())
      GTEST_SKIP() << "only the emulator can pose as another architecture";
  }
};

TEST_F(OlderCards, LayerNormOnSm75) {
  sweepLayerNorm(BF16, {.architecture = 75});
}
TEST_F(OlderCards, MapOnSm75) { sweepMap(BF16, {.architecture = 75}); }
TEST_F(OlderCards, RowsOnSm80) { sweepRows(BF16, {.architecture = 80}); }
TEST_F(OlderCards, ColumnsOnSm80) { sweepColumns(BF16, {.architecture = 80}); }

} // namespace
} // namespace opk::test
