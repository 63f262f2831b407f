//===- DenormalTest.cpp - Formulas whose steps underflow ------------------===//

#include "Harness.h"

namespace opk::test {
namespace {

OPK_TYPED_SUITE(Denormals, BF16, F32, F64);

/// Checks an op with each set of its operands made denormal, beside others that
/// magnify their rounding. The operand `statistic` stays above all the others.
void checkEverySet(const StaticCase &c, ElementType type,
                   std::optional<size_t> statistic = std::nullopt) {
  Program program(oneOp(c.op, c.arguments, c.results), type);
  ASSERT_TRUE(program);
  for (unsigned set = 1; set < 1u << c.arguments.size(); ++set) {
    Tensors arguments = makeArguments(program);
    for (auto [i, argument] : llvm::enumerate(arguments)) {
      double scale = set >> i & 1 ? 50 * getUlp(argument.getType(), 0) : 20;
      bool isStatistic = i == statistic;
      argument = mapped(argument, [&](double v) {
        return isStatistic ? 100 + std::abs(v) : v * scale;
      });
    }
    check(program, arguments);
  }
}

const std::string matrix = "9x65x$T", column = "9x$T", row = "65x$T",
                  statistics = "9x$S";

TEST_P(Denormals, InSumsOfProducts) {
  checkEverySet({"opk.lerp_grad %a, %b, %c, %d",
                 {row, "9x1x$T", matrix, matrix},
                 {row, "9x1x$T"}},
                type);
  checkEverySet({"opk.prelu_grad %a, %b, %c {axis = 1}",
                 {matrix, row, matrix},
                 {matrix, row}},
                type);
}

TEST_P(Denormals, InNorms) {
  checkEverySet({"opk.layer_norm %a scale(%b) bias(%c)",
                 {matrix, row, row},
                 {matrix, statistics, statistics}},
                type);
  checkEverySet({"opk.rms_norm %a scale(%b)", {matrix, row}, {matrix}}, type);
  checkEverySet({"opk.layer_norm_grad %a, %b, %c, %d scale(%e)",
                 {matrix, statistics, statistics, matrix, row},
                 {matrix, row, row}},
                type, 2);
}

TEST_P(Denormals, InGradientsOfReductions) {
  for (const char *op : {"opk.logsumexp_grad %a, %b, %c {axes = [1]}",
                         "opk.p_norm_grad %a, %b, %c {p = 0.5, axes = [1]}",
                         "opk.p_norm_grad %a, %b, %c {p = 1.5, axes = [1]}",
                         "opk.p_norm_grad %a, %b, %c {p = 2.0, axes = [1]}",
                         "opk.p_norm_grad %a, %b, %c {p = 3.0, axes = [1]}"})
    checkEverySet({op, {matrix, column, column}, {matrix}}, type, 1);
}

// f16 cannot hold these exponentials, but they are not zero in f32.
TEST(HalfDenormals, KeepAnInfiniteGradientInfinite) {
  for (const char *axis : {"0", "1"}) {
    Program program(oneOp(
        std::string("opk.logsumexp_grad %a, %b, %c {axes = [") + axis + "]}",
        {"?x?xf16", "?xf16", "?xf16"}, {"?x?xf16"}));
    for (double out : {-1000, 0, 3, 1000})
      check(
          program,
          {filled({8, 8}, F16, {out, out - 87, out - 88, out - 95, out - 103}),
           filled({8}, F16, {out}), filled({8}, F16, {inf, -inf, 65504})});
  }
}

TEST_P(Denormals, MeetAnInfiniteGradient) {
  Tensor ends = filled({2}, type, {inf, -inf});
  auto checkOp = [&](const std::string &op, const Numbers &x, double out) {
    Program program(oneOp(op, {"2x?x$T", "2x$T", "2x$T"}, {"2x?x$T"}), type);
    check(program, {filled({2, std::ssize(x)}, type, x),
                    filled({2}, type, {out}), ends});
  };
  checkOp("opk.logsumexp_grad %a, %b, %c {axes = [1]}",
          {-1, -90, -110, -720, -800}, 0);
  for (std::string p : {"-2.0", "0.5", "1.5", "2.0", "2.5", "3.0", "7.3"})
    for (double out : {1.0, 1e30})
      checkOp("opk.p_norm_grad %a, %b, %c {axes = [1], p = " + p + "}",
              {1, -1e-10, 1e-25, -1e-37, getUlp(type, 0)}, out);
}

} // namespace
} // namespace opk::test
