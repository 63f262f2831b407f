//===- ReductionTest.cpp - Sums, products, extremes and their indices -----===//

#include "Groups.h"

namespace opk::test {
namespace {

bool isNumber(ElementType type) { return type != I1 && type != I8; }

/// Every reduction that takes `type`, along one axis of a matrix that has
/// `extent` as its other.
std::vector<Step> getReductions(ElementType type, int axis,
                                const std::string &extent) {
  std::vector<Step> steps;
  auto add = [&](const std::string &name, const char *element) {
    steps.push_back(
        {"opk.reduce_" + name + " %a {axes = [" + std::to_string(axis) + "]}",
         {extent + element}});
  };
  add("min", "$T");
  add("max", "$T");
  add("any", "i1");
  add("all", "i1");
  if (isNumber(type)) {
    add("sum", "$T");
    add("prod", "$T");
  }
  if (isFloat(type))
    add("mean", "$T");
  return steps;
}

std::vector<Step> getArgExtremes(int axis, const std::string &extent) {
  std::string rest = " %a {axis = " + std::to_string(axis) + "}";
  return {{"opk.argmin" + rest, {extent + "i64"}},
          {"opk.argmax" + rest, {extent + "i64"}}};
}

/// Groups in which one element, or the first of several, decides.
std::vector<Group> getNeedles(ElementType type) {
  std::vector<Group> groups = {{0, 0, 0, 0}, {0, 0, 0, 1},     {0, 0, 1, 1},
                               {1, 1, 1, 1}, {1, 1, 1, 0},     {1, 1, 0, 0},
                               {1, 0, 1, 0}, {-1, -1, -99, 99}};
  if (isFloat(type))
    groups.insert(groups.end(), {{0.0, 0.0, -0.0, 0.0},
                                 {-0.0, -0.0, 0.0, -0.0},
                                 {0, 0, getUlp(type, 0), 0},
                                 {0, 0, 0, NAN},
                                 {1, inf, NAN, NAN},
                                 {NAN, inf, 0, -inf},
                                 {inf, inf, inf, inf},
                                 {-inf, -inf, -inf, -inf}});
  return groups;
}

/// Elements whose product does not vanish: odd integers, or floats near +-1.
Tensor getFactors(const Shape &shape, ElementType type) {
  Tensor x = random(shape, type);
  if (isFloat(type)) {
    double spread = std::min(0.1, 64 / double(x.size()));
    return mapped(
        x, [&](double v) { return std::copysign(std::exp2(spread * v), v); });
  }
  for (int64_t i = 0; i < x.size(); ++i)
    x.setBits(i, x.getBits(i) | 1);
  return x;
}

/// Checks a program that reduces `axis` of a dynamic matrix, which is not
/// empty.
void checkLongGroups(const Program &program, int axis, ElementType type) {
  auto orient = [&](int64_t count, int64_t length) {
    return axis == 0 ? Shape{length, count} : Shape{count, length};
  };
  for (int64_t length : getRowLengths(type)) {
    check(program, {makeGroups(getNeedles(type), length, type, axis == 0)});
    checkBothWays(program, {getFactors(orient(3, length), type)});
  }
  check(program, {random(orient(5001, 3), type)});
  // Integers of every size, whose sums and products wrap.
  if (!isFloat(type))
    check(program, {randomBits(orient(16, 333), type)});
}

void checkReductions(int axis, ElementType type) {
  Program program(severalOps({"?x?x$T"}, getReductions(type, axis, "?x")),
                  type);
  for (const Shape &shape : getSmallMatrices(type))
    checkBothWays(program, {random(shape, type)});
  checkLongGroups(program, axis, type);
}

void checkArgExtremes(int axis, ElementType type) {
  Program program(severalOps({"?x?x$T"}, getArgExtremes(axis, "?x")), type);
  for (const Shape &shape : getSmallMatrices(type))
    if (shape[axis] != 0)
      checkBothWays(program, {random(shape, type)});
  checkLongGroups(program, axis, type);
}

OPK_TYPED_SUITE(Reductions, I1, I8, I32, I64, F16, BF16, F32, F64);

TEST_P(Reductions, DynamicRows) { checkReductions(1, type); }

TEST_P(Reductions, EachAloneOnStaticColumns) {
  for (const Step &step : getReductions(type, 0, "16x")) {
    Program program(severalOps({"70x16x$T"}, {step}), type);
    std::vector<Group> groups = getNeedles(type);
    groups.resize(16, {NAN, 1, 1, 1});
    checkBothWays(program, {makeGroups(groups, 70, type, /*asColumns=*/true)});
    check(program, {getFactors({70, 16}, type)});
  }
}

OPK_TYPED_SUITE(ArgExtremes, I32, I64, F16, BF16, F32, F64);

TEST_P(ArgExtremes, DynamicRows) { checkArgExtremes(1, type); }

TEST_P(ArgExtremes, Static) {
  checkStatic({{"opk.argmax %a {axis = 1, keepdim = true}",
                {"3x70x8x$T"},
                {"3x1x8xi64"}},
               {"opk.argmin %a", {"3001x$T"}, {"i64"}}},
              type);
}

TEST(ReductionColumns, DynamicHalves) { checkReductions(0, F16); }
TEST(ReductionColumns, DynamicBytes) { checkReductions(0, I8); }
TEST(ReductionColumns, DynamicArgExtremes) { checkArgExtremes(0, F32); }

TEST(ReductionRules, OverNothing) {
  auto reduce = [](ElementType type) {
    Report report = check(
        Program(severalOps({"1x0x$T"}, getReductions(type, 1, "1x")), type),
        {random({1, 0}, type)});
    std::string results;
    for (const Tensor &result : report.outcome.results)
      results += result.formatElement(0) + " ";
    return results;
  };
  EXPECT_EQ(reduce(F16), "inf -inf 0 1 0 1 nan ");
  EXPECT_EQ(reduce(I32), "2147483647 -2147483648 0 1 0 1 ");
  EXPECT_EQ(reduce(I8), "127 -128 0 1 ");
  EXPECT_EQ(reduce(I1), "1 0 0 1 ");
}

TEST(ReductionRules, HalvesAccumulateInF32) {
  Program program(severalOps({"6000xf16"}, {{"opk.reduce_sum %a", {"f16"}},
                                            {"opk.reduce_mean %a", {"f16"}},
                                            {"opk.reduce_sum %a", {"f32"}}}));
  Report report = check(program, {filled({6000}, F16, {100})});
  EXPECT_EQ(report[0], Numbers{inf});
  EXPECT_EQ(report[1], Numbers{100});
  EXPECT_EQ(report[2], Numbers{600000});
}

TEST(ReductionRules, HalvesMayHaveAnF32Result) {
  for (std::string name : {"prod", "mean", "min", "max"})
    checkStatic(
        {{"opk.reduce_" + name + " %a {axes = [1]}", {"5x9xbf16"}, {"5xf32"}}},
        BF16);
}

TEST(ReductionRules, LongSumsKeepTheBound) {
  Program program(
      severalOps({"1048576xf32"}, {{"opk.reduce_sum %a", {"f32"}},
                                   {"opk.reduce_mean %a", {"f32"}}}));
  check(program, {filled({1 << 20}, F32, {0.1})}, {.multiprocessorCount = 1});
}

/// A sum and a maximum over the axes in `mask`.
Program reduceAxes(const Shape &declared, unsigned mask, ElementType type) {
  bool keepdim = mask % 3 == 0;
  return Program(
      severalOps(
          {formatExtents(declared) + "$T"},
          {reduceOver("opk.reduce_sum", declared, mask, keepdim, "$T"),
           reduceOver("opk.reduce_max", declared, mask, !keepdim, "$T")}),
      type);
}

// Integers add up exactly, so that no lost element can hide in a bound.
TEST(ReductionAxes, EverySetAtRankFour) {
  Shape shape = {3, 5, 2, 12};
  for (unsigned mask = 0; mask < 16; ++mask)
    checkBothWays(reduceAxes(shape, mask, I32), {randomBits(shape, I32)});
}

// Each turn of a loop divides by the length of the inner axis.
TEST(ReductionAxes, LongStaticSplitAxes) {
  for (const Shape &shape : Shapes{{300, 5, 49}, {2000, 2, 9}, {3, 5, 4097}})
    checkBothWays(reduceAxes(shape, 0b101, I32), {randomBits(shape, I32)},
                  {.multiprocessorCount = 1});
}

TEST(ReductionAxes, RanksZeroAndEight) {
  for (const Shape &shape : Shapes{{}, {2, 2, 3, 2, 1, 2, 3, 5}})
    for (unsigned mask : {0x55, 0xaa})
      check(reduceAxes(shape, mask, F32), {random(shape, F32)});
}

TEST(ReductionAxes, DynamicMiddleAxis) {
  checkDynamicRankThree(reduceAxes({-1, -1, -1}, 0b010, I32), I32);
}

TEST(ReductionAxes, DynamicSplitAxes) {
  checkDynamicRankThree(reduceAxes({-1, -1, -1}, 0b101, I32), I32);
}

TEST(ReductionAxes, NoAxesMeansAll) {
  checkDynamicRankThree(
      Program(oneOp("opk.reduce_mean %a", {"?x?x?xf16"}, {"f32"})), F16);
}

TEST(SumsOutOfRange, MayOverflowOnTheWay) {
  for (const char *op : {"opk.reduce_sum %a", "opk.reduce_mean %a"})
    for (const Numbers &terms : {Numbers{3e38, -3e38}, {3e38, 3e38, -3e38, 1}})
      EXPECT_TRUE(check(Program(oneOp(op, {"64xf32"}, {"f32"})),
                        {filled({64}, F32, terms)}));
}

} // namespace
} // namespace opk::test
