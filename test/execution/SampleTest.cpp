//===- SampleTest.cpp - opk.sample ----------------------------------------===//

#include "Harness.h"

namespace opk::test {
namespace {

Program sampleRows(const std::string &extents, ElementType type,
                   const BuildOptions &options = {}) {
  return Program(oneOp("opk.sample %a, %b top_k(%c) top_p(%d)",
                       {extents + "$T", "?xf32", "?xi32", "?xf32"}, {"?xi64"}),
                 type, options);
}

/// Rows with each limit, both and neither.
Tensors withLimits(const Tensor &logits) {
  int64_t rows = logits.getShape()[0];
  return {logits, filled({rows}, F32, {0.37, 0.93, 0, 0.61, 0.99999994}),
          filled({rows}, I32, {0, 50, 1, 0, 700, 3}),
          filled({rows}, F32, {0.9, 1, 0.5, 1, 0.6, 0})};
}

TEST(Sample, OnPaper) {
  Program program = sampleRows("?x?x", F32);
  // The probabilities are 0.1, 0.4, 0, 0.3 and 0.2.
  Tensor logits =
      filled({5, 5}, F32, {0, std::log(4), -inf, std::log(3), std::log(2)});
  Tensor uniform = filled({5}, F32, {0.05, 0.45, 0.55, 0.75, 0.85});
  auto draw = [&](double k, double p) {
    return check(program, {logits, uniform, filled({1}, I32, {k}),
                           filled({1}, F32, {p})})[0];
  };
  EXPECT_EQ(draw(0, 1), (Numbers{0, 1, 3, 3, 4}));
  EXPECT_EQ(draw(2, 1), (Numbers{1, 1, 1, 3, 3}));
  EXPECT_EQ(draw(0, 0.75), (Numbers{1, 3, 3, 3, 4}));
  EXPECT_EQ(draw(4, 0), (Numbers{1, 1, 1, 1, 1}));
}

TEST(Sample, KeepsEqualTokensTogether) {
  Report report =
      check(sampleRows("?x?x", F32),
            {filled({2, 4}, F32, {3, 1, 3, 3}), filled({2}, F32, {0.5, 0.9}),
             filled({1}, I32, {1}), filled({1}, F32, {0.1})});
  EXPECT_EQ(report[0], (Numbers{2, 3}));
}

TEST(Sample, TellsApartLogitsWhoseWeightsRoundToOne) {
  Report report = check(sampleRows("?x?x", F32),
                        {filled({2, 3}, F32, {1e-30, 3e-30, 2e-30}),
                         filled({2}, F32, {0.1, 0.9}), filled({1}, I32, {0}),
                         filled({1}, F32, {0})});
  EXPECT_EQ(report[0], (Numbers{1, 1}));
}

TEST(Sample, ABadRowIsADataError) {
  Program program = sampleRows("?x?x", F32);
  for (double bad : {double(NAN), inf})
    EXPECT_EQ(getErrorIndex(check(
                  program,
                  withLimits(filled({3, 2}, F32, {1, 2, 3, bad, -inf, -inf})))),
              1);
  EXPECT_EQ(
      getErrorIndex(check(
          program, withLimits(filled({2, 2}, F32, {1, -inf, -inf, -inf})))),
      1);
  EXPECT_EQ(getErrorIndex(check(program, withLimits(Tensor({F32, {2, 0}})))),
            0);
}

TEST(SampleSchedules, Dynamic) {
  for (const Shape &shape :
       Shapes{{0, 4}, {30, 1}, {30, 33}, {12, 5000}, {6, 20011}, {2, 263000}})
    for (double deviation : {1, 6})
      check(sampleRows("?x?x", F32),
            withLimits(mapped(random(shape, F32),
                              [&](double x) { return x * deviation; })),
            {.reverseOrder = deviation > 1});
}

TEST(SampleSchedules, Static) {
  for (auto [tokens, type] :
       {std::pair(1000, F64), {32000, BF16}, {151936, F16}})
    check(sampleRows("?x" + formatExtents({tokens}), type),
          withLimits(random({tokens > 99999 ? 2 : 6, tokens}, type)),
          misaligned);
  checkStatic({{"opk.sample %a, %b", {"2x3x700x$T", "2x3xf32"}, {"2x3xi64"}}},
              F32);
}

TEST(Sample, WithoutClusters) {
  if (!getEmulator())
    GTEST_SKIP() << "a GPU cannot pose as another architecture";
  for (int64_t tokens : {20011, 40000})
    check(sampleRows("?x?x", F32, {.architecture = 75}),
          withLimits(random({3, tokens}, F32)));
}

TEST(Sample, FrequenciesPassAChiSquaredTest) {
  Program program(R"(
    !rows = tensor<3000xf32>
    !bits = tensor<3000xi32>
    func.func @f(%logits: tensor<12xf32>, %state: tensor<2xi64>, %k: tensor<i32>) -> tensor<3000xi64> {
      %bits = opk.random_bits %state {shape = [3000]} : (tensor<2xi64>) -> !bits
      %eight = arith.constant dense<8> : !bits
      %unit = arith.constant dense<0x33800000> : !rows
      %top = arith.shrui %bits, %eight : !bits
      %number = arith.uitofp %top : !bits to !rows
      %uniform = arith.mulf %number, %unit : !rows
      %all = opk.expand %logits {shape = [3000, 12]} : (tensor<12xf32>) -> tensor<3000x12xf32>
      %tokens = opk.sample %all, %uniform top_k(%k) : (tensor<3000x12xf32>, !rows, tensor<i32>) -> tensor<3000xi64>
      return %tokens : tensor<3000xi64>
    })");
  // The ten likeliest weigh 52 together.
  Numbers weights = {3, 0.5, 8, 2, 6, 1, 10, 4, 0.25, 7, 2, 9};
  Report report = check(
      program,
      {mapped(filled({12}, F32, weights), [](double x) { return std::log(x); }),
       filled({2}, I64, {2027, 0}), filled({}, I32, {10})});
  EXPECT_EQ(report.launches.size(), 1U);
  Numbers tokens = report[0];
  double statistic = 0;
  for (auto [token, weight] : llvm::enumerate(weights)) {
    double count = double(llvm::count(tokens, token)),
           expected = 3000 * weight / 52;
    if (weight < 1)
      EXPECT_EQ(count, 0);
    else
      statistic += (count - expected) * (count - expected) / expected;
  }
  // The 99th percentile, for nine degrees of freedom.
  EXPECT_LT(statistic, 21.67);
}

} // namespace
} // namespace opk::test
