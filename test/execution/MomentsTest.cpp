//===- MomentsTest.cpp - opk.moments --------------------------------------===//

#include "Harness.h"

namespace opk::test {
namespace {

OPK_TYPED_SUITE(Moments, F16, BF16, F32, F64);

TEST_P(Moments, OverSeveralAxes) {
  checkStatic(
      {{"opk.moments %a {axes = [0, 2]}", {"5x6x49x$T"}, {"6x$S", "6x$S"}},
       {"opk.moments %a {axes = [0], keepdim = true}",
        {"900x24x$T"},
        {"1x24x$S", "1x24x$S"}},
       {"opk.moments %a", {"70001x$T"}, {"$S", "$S"}}},
      type);
}

Program compileDynamic() {
  return Program(
      oneOp("opk.moments %a {axes = [1]}", {"?x?xf32"}, {"?xf32", "?xf32"}));
}

TEST(MomentsOfRows, FewElementsAndSpecialValues) {
  for (const Shape &shape : Shapes{{0, 3}, {3, 0}, {3, 1}, {9, 37}})
    checkBothWays(compileDynamic(), {random(shape, F32)});
  check(compileDynamic(),
        {filled({3, 3}, F32, {1, inf, 2, -inf, inf, 3, 4, NAN, 5})});
  check(compileDynamic(), {filled({2, 1}, F32, {inf, 3})});
}

// The mean of the squares would lose all of this variance, within the bound.
TEST(MomentsOfRows, TheVarianceIsCentred) {
  for (int64_t length : {6, 4096, 300000})
    for (double variance :
         check(compileDynamic(), {filled({2, length}, F32, {9999, 10001})})[1])
      EXPECT_NEAR(variance, 1, 1e-3);
}

} // namespace
} // namespace opk::test
