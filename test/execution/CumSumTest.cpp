//===- CumSumTest.cpp - opk.cumsum ----------------------------------------===//

#include "Harness.h"

namespace opk::test {
namespace {

OPK_TYPED_SUITE(CumSum, F16, BF16, F32, F64, I32, I64);

TEST_P(CumSum, InEachDirection) {
  checkStatic({{"opk.cumsum %a {axis = -1}", {"5x1089x$T"}, {"5x1089x$T"}},
               {"opk.cumsum %a {axis = 0, reverse = true}",
                {"300x24x$T"},
                {"300x24x$T"}},
               {"opk.cumsum %a {axis = 1, exclusive = true}",
                {"3x70x5x$T"},
                {"3x70x5x$T"}},
               {"opk.cumsum %a {axis = 0, exclusive = true, reverse = true}",
                {"50001x$T"},
                {"50001x$T"}}},
              type);
}

Program compileDynamic(int axis) {
  return Program(oneOp("opk.cumsum %a {axis = " + std::to_string(axis) + "}",
                       {"?x?x$T"}, {"?x?x$T"}));
}

TEST(RunningSum, OfFewElementsAndSpecialValues) {
  for (int axis : {0, 1}) {
    Program program = compileDynamic(axis);
    for (const Shape &shape : Shapes{{0, 3}, {3, 0}, {1, 1}, {2, 37}})
      checkBothWays(program, {random(shape, F32)});
    check(program,
          {filled({3, 3}, F32, {1, inf, 2, -inf, -inf, 3, 4, NAN, 5})});
  }
  EXPECT_EQ(check(compileDynamic(1), {filled({1, 3}, F32, {1, 2, 4})})[0],
            (Numbers{1, 3, 7}));
}

// Equal terms round the same way each time, so that the errors add up.
TEST(RunningSum, DoesNotDriftAlongALongAxis) {
  Scenario oneSM = {.multiprocessorCount = 1};
  check(compileDynamic(1), {filled({2, 300000}, F32, {0.1})}, oneSM);
  check(compileDynamic(0), {filled({100000, 3}, F32, {0.1})}, oneSM);
  Program alone(
      oneOp("opk.cumsum %a {axis = 0}", {"20000x8x$T"}, {"20000x8x$T"}), F32,
      {.schedule = "scope = thread, orientation = column, looped = true"});
  check(alone, {filled({20000, 8}, F32, {0.1})});
}

} // namespace
} // namespace opk::test
