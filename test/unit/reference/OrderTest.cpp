//===- OrderTest.cpp - Sorting and sampling, worked out by hand -----------===//

#include "Fixture.h"

namespace opk::reference {
namespace {

TEST(Sort, TiesKeepTheirOrder) {
  Tensor x = of("4xf32", {0, NAN, -0.0, -1}),
         values = of("4xf32", {NAN, 0, -0.0, -1});
  const char *op = "opk.sort %a {descending = true}";
  EXPECT_RIGHT(opVerdict(op, x, {values, of("4xi64", {1, 0, 2, 3})}));
  EXPECT_WRONG(opVerdict(op, x, {values, of("4xi64", {1, 2, 0, 3})}),
               "result 1");
  EXPECT_WRONG(
      opVerdict(op, x,
                {of("4xf32", {NAN, -0.0, 0, -1}), of("4xi64", {1, 0, 2, 3})}),
      "result 0");
}

TEST(TopK, OnlyElementsWithinTheirBoundsMayChangePlaces) {
  auto judgeOrder = [](llvm::ArrayRef<double> order) {
    return verdict(R"(
      func.func @f(%x: tensor<4xf32>) -> tensor<3xi64> {
        %y = math.exp %x : tensor<4xf32>
        %values, %indices = opk.top_k %y {k = 3} : (tensor<4xf32>) -> (tensor<3xf32>, tensor<3xi64>)
        return %indices : tensor<3xi64>
      })",
                   of("4xf32", {1, 5, 1.000001, 0}), of("3xi64", order));
  };
  EXPECT_RIGHT(judgeOrder({1, 2, 0}));
  EXPECT_RIGHT(judgeOrder({1, 0, 2}));
  EXPECT_WRONG(judgeOrder({2, 1, 0}), "element [0]");
}

/// The probabilities are 0.4, 0.1, 0 and 0.5.
std::string draw(double uniform, double share, double token) {
  return opVerdict("opk.sample %a, %b top_p(%c)",
                   {of("4xf32", {std::log(4), 0, -inf, std::log(5)}),
                    of("f32", {uniform}), of("f32", {share})},
                   of("i64", {token}));
}

TEST(Sample, OneTokenAwayFromABoundary) {
  EXPECT_RIGHT(draw(0.45, 1, 1));
  EXPECT_WRONG(draw(0.45, 1, 0), "should be 1");
  EXPECT_RIGHT(draw(0.45, 0.8, 3));
  EXPECT_WRONG(draw(0.45, 0.8, 1), "should be 3");
}

TEST(Sample, EitherNeighbourAtABoundary) {
  EXPECT_RIGHT(draw(0.5, 1, 1));
  EXPECT_RIGHT(draw(0.5, 1, 3));
  EXPECT_WRONG(draw(0.5, 1, 2), "is not kept");
  // The last token to be kept may be dropped instead.
  EXPECT_RIGHT(draw(0.45, 0.9, 1));
  EXPECT_RIGHT(draw(0.45, 0.9, 3));
}

TEST(Scatter, TheLastUpdateWinsUnlessAPromiseIsBroken) {
  std::vector<Tensor> operands = {of("2xi32", {1, 2}), of("2xi32", {0, -2}),
                                  of("2xi32", {7, 8})};
  EXPECT_RIGHT(
      opVerdict("opk.scatter %a, %b, %c", operands, of("2xi32", {8, 2})));
  EXPECT_WRONG(
      opVerdict("opk.scatter %a, %b, %c", operands, of("2xi32", {7, 2})),
      "element [0]");
  EXPECT_RIGHT(opVerdict("opk.scatter %a, %b, %c {unique = true}", operands,
                         of("2xi32", {7, 2})));
  EXPECT_WRONG(opVerdict("opk.scatter %a, %b, %c {unique = true}", operands,
                         of("2xi32", {7, 8})),
               "element [1]");
}

} // namespace
} // namespace opk::reference
