//===- LogSumExpTest.cpp - opk.logsumexp ----------------------------------===//

#include "Groups.h"

namespace opk::test {
namespace {

/// Groups that each try one rule.
Tensor getHardGroups(int64_t length, ElementType type, bool asColumns) {
  double largest = getLargest(type);
  std::vector<Group> groups = {{-inf, -inf, -inf, -inf},
                               {-inf, -inf, -inf, 2},
                               {-inf, 2, -inf, -inf},
                               {NAN, 0, inf, 0},
                               {NAN, inf, -inf, inf},
                               {NAN, inf, 0, NAN},
                               {-inf, NAN, -inf, -inf},
                               {0.1, 0.1, 0.1, 0.1},
                               {NAN, 0, 0, 9},
                               {-1000, -1001, -990, -1000},
                               {-largest, -largest, largest, 0},
                               {-largest, -largest, -largest, -largest}};
  return makeGroups(groups, length, type, asColumns);
}

/// Rises all the way, so that a running maximum changes at every step.
Tensor getRamp(const Shape &shape, ElementType type) {
  double next = -40, step = 80 / double(host::countElements(shape));
  return mapped(Tensor({type, shape}), [&](double) { return next += step; });
}

OPK_TYPED_SUITE(LogSumExp, F16, BF16, F32, F64);

TEST_P(LogSumExp, DynamicRows) {
  Program program(oneOp("opk.logsumexp %a {axes = [1]}", {"?x?x$T"}, {"?x$T"}),
                  type);
  for (int64_t width = 0; width <= 4 * vector + 1; ++width)
    for (int64_t rows : {0, 1, 37})
      checkEveryAlignment(program, {random({rows, width}, type)});
  check(program, {random({70001, 3}, type)});
  check(program, {random({66000, vector}, type)});
  for (int64_t vectors : {1, 8, 100, 1024, 8192})
    for (int64_t extra : {0, 1})
      check(program, {getHardGroups(vectors * vector + extra, type, false)});
  check(program, {getHardGroups(1, type, false)});
  check(program, {filled({3, 64}, type, {getUlp(type, 0), 0})});

  // One long row is split over blocks.
  for (double value : {0.1, -inf})
    check(program, {filled({1, 1 << 21}, type, {value})});
  check(program, {getRamp({1, 1 << 20}, type)});
}

TEST_P(LogSumExp, DynamicColumns) {
  Program program(oneOp("opk.logsumexp %a {axes = [0]}", {"?x?x$T"}, {"?x$T"}),
                  type);
  for (int64_t width = 0; width <= 2 * vector + 1; ++width)
    for (int64_t rows : {0, 1, 37})
      checkEveryAlignment(program, {random({rows, width}, type)});
  check(program, {random({3, 70001}, type)});
  for (int64_t rows : {1, 3, 64, 1000, 70001})
    check(program, {getHardGroups(rows, type, true)});
  check(program, {filled({1 << 20, 2}, type, {0.1})});
  check(program, {getRamp({1 << 17, vector}, type)});
}

// With few multiprocessors, each thread has a long run to add up by itself.
TEST(LongSums, OneThreadAddsManyTerms) {
  Scenario scenario = {.multiprocessorCount = 1};
  for (const char *schedule : {"", "fallback"}) {
    Program columns(
        oneOp("opk.logsumexp %a {axes = [0]}", {"1048576x4xf32"}, {"4xf32"}),
        F32, {.schedule = schedule});
    Tensor x = filled({1 << 20, 4}, F32, {-13.9, -14.3, -15.2, -16.7});
    for (int64_t i = 0; i < 4; ++i)
      x.setFloat(i, 0);
    check(columns, {x}, scenario);

    Program rows(oneOp("opk.layer_norm %a", {"1x2097152xf32"},
                       {"1x2097152xf32", "1xf32", "1xf32"}),
                 F32, {.schedule = schedule});
    check(rows, {filled({1, 1 << 21}, F32, {0.1, -0.7})}, scenario);
  }
}

/// The program that reduces the axes in `mask` of a tensor of `declared` shape.
Program reduceAxes(const Shape &declared, unsigned mask, bool keepdim,
                   const std::string &from, const std::string &to) {
  return Program(
      severalOps({formatExtents(declared) + from},
                 {reduceOver("opk.logsumexp", declared, mask, keepdim, to)}));
}

TEST(LogSumExpAxes, EverySetAtRankFour) {
  Shape shape = {3, 5, 2, 12};
  for (unsigned mask = 0; mask < 16; ++mask)
    checkEveryAlignment(reduceAxes(shape, mask, mask % 3 == 0, "f16", "f32"),
                        {random(shape, F16)});
}

TEST(LogSumExpAxes, RanksZeroToEight) {
  Shape shape;
  for (int64_t extent : {5, 3, 2, 1, 2, 3, 2, 2, 0}) {
    unsigned mask = shape.size() % 2 == 0 ? 0xaa : 0x55;
    check(reduceAxes(shape, mask, false, "f32", "f32"), {random(shape, F32)});
    shape.insert(shape.begin(), extent);
  }
}

TEST(LogSumExpAxes, StaticEmptyAndUnitExtents) {
  for (const Shape &shape :
       {Shape{3, 0}, Shape{0, 3}, Shape{7, 1}, Shape{1, 1}})
    for (unsigned mask : {1, 2})
      check(reduceAxes(shape, mask, false, "bf16", "bf16"),
            {random(shape, BF16)});
}

TEST(LogSumExpAxes, StaticLargeShapes) {
  for (const Shape &shape :
       {Shape{70001, 5}, Shape{65, 1089}, Shape{2, 300000}})
    for (unsigned mask : {1, 2})
      checkEveryAlignment(reduceAxes(shape, mask, false, "f16", "f32"),
                          {random(shape, F16)});
}

TEST(LogSumExpAxes, DynamicMiddleAxis) {
  checkDynamicRankThree(reduceAxes({-1, -1, -1}, 0b010, true, "bf16", "f32"),
                        BF16);
}

TEST(LogSumExpAxes, DynamicOuterAxes) {
  checkDynamicRankThree(reduceAxes({-1, -1, -1}, 0b101, false, "f32", "f32"),
                        F32);
}

TEST(LogSumExpAxes, NoAxesMeansAll) {
  checkDynamicRankThree(
      Program(oneOp("opk.logsumexp %a", {"?x?x?xf16"}, {"f32"})), F16);
}

TEST(LogSumExpGradient, KeepsADenormalExponential) {
  Program program(oneOp("opk.logsumexp_grad %a, %b, %c",
                        {"3xf32", "f32", "f32"}, {"3xf32"}));
  Numbers dx =
      check(program, {filled({3}, F32, {0, -90, -100.5}), filled({}, F32, {0}),
                      filled({}, F32, {1e30})})[0];
  ASSERT_EQ(dx.size(), 3U);
  EXPECT_GT(dx[2], 0);
}

} // namespace
} // namespace opk::test
