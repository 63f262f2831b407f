//===- ScatterTest.cpp - opk.scatter, opk.scatter_along and opk.scatter_nd
//-===//

#include "Lines.h"

namespace opk::test {
namespace {

/// Out of place, and in place with the threads in reverse order, to the same
/// bits.
void checkScatter(const Program &program, const Tensors &arguments) {
  Report apart = check(program, arguments);
  Report inPlace =
      check(program, arguments,
            {.layout = {.inPlace = true}, .reverseOrder = true, .seed = 1});
  if (apart && inPlace)
    EXPECT_TRUE(llvm::equal(apart.outcome.results[0].getBytes(),
                            inPlace.outcome.results[0].getBytes()));
}

Program scatterRows(const std::string &attributes, ElementType type) {
  return Program(oneOp("opk.scatter %a, %b, %c {" + attributes + "}",
                       {"?x?x$T", "?xi64", "?x?x$T"}, {"?x?x$T"}, 0),
                 type);
}

TEST(Scatter, EachCombineOnPaper) {
  std::map<std::string, Numbers> expected = {{"set", {1, 5, 7}},
                                             {"add", {1, 11, 10}},
                                             {"mul", {1, 40, 21}},
                                             {"min", {1, 2, 3}},
                                             {"max", {1, 5, 7}}};
  for (const auto &[combine, numbers] : expected) {
    for (ElementType type : {BF16, I32}) {
      Program program(oneOp("opk.scatter %a, %b, %c {skip = -3, combine = \"" +
                                combine + "\"}",
                            {"3x$T", "4xi32", "4x$T"}, {"3x$T"}),
                      type);
      Report report = check(program, {filled({3}, type, {1, 2, 3}),
                                      filled({4}, I32, {1, -3, -2, 2}),
                                      filled({4}, type, {4, 9, 5, 7})});
      EXPECT_EQ(report[0], numbers);
      EXPECT_EQ(getErrorIndex(report), -1);
    }
  }
}

TEST(ScatterSchedules, Rows) {
  for (auto [attributes, type] :
       {std::pair("combine = \"add\"", F16), {"skip = 0", UI8}}) {
    Program program = scatterRows(attributes, type);
    // The places, the indices, the width, and how far the indices reach.
    for (const Shape &size : Shapes{{5, 0, 8, 5},
                                    {0, 3, 8, 1},
                                    {5, 3, 0, 7},
                                    {9, 1, 16, 9},
                                    {6, 32, 300, 7},
                                    {50, 40, 33, 52},
                                    {90, 256, 40, 90},
                                    {1100000, 300, 1, 1100001},
                                    {300, 700, 16, 300},
                                    {7, 900, 136, 1},
                                    {200, 5000, 1, 200},
                                    {70000, 9000, 2, 70001}})
      checkScatter(program, {random({size[0], size[2]}, type),
                             getIndices({size[1]}, I64, -size[3], size[3]),
                             random({size[1], size[2]}, type)});
  }
}

// Equal terms round the same way each time, so that the errors add up.
TEST(Scatter, ASumDoesNotDriftAndIsRoundedOnce) {
  for (ElementType type : {F32, BF16})
    checkStatic({{"opk.scatter %a, %b, %c {combine = \"add\"}",
                  {"2x4x$T", "20000xi32", "20000x4x$T"},
                  {"2x4x$T"}}},
                type, [](const Shape &shape, ElementType element) {
                  return filled(shape, element, {isFloat(element) ? 0.1 : 1});
                });
}

TEST(Scatter, UniqueIsOneLaunchInPlace) {
  for (const char *combine : {"set", "mul"}) {
    Program program = scatterRows(
        std::string("unique = true, combine = \"") + combine + "\"", F32);
    Tensors arguments = {random({103, 24}, F32), getIndices({60}, I64, 0, 105),
                         random({60, 24}, F32)};
    checkScatter(program, arguments);
    Report report = check(program, arguments, {.layout = {.inPlace = true}});
    EXPECT_EQ(report.launches.size(), 1U);
    EXPECT_EQ(report.workspaceSize, 0U);
    // A broken promise touches no other place.
    check(program, {arguments[0], getIndices({60}, I64, 4, 9), arguments[2]});
  }
}

// Random indices lie in [-20, 20).
TEST(Scatter, OtherAxesAndRanks) {
  for (const StaticCase &c : std::vector<StaticCase>{
           {"opk.scatter %a, %b, %c {axis = 1, combine = \"max\"}",
            {"3x20x5x$T", "4x9xi32", "3x4x9x5x$T"},
            {"3x20x5x$T"}},
           {"opk.scatter %a, %b, %c {axis = -1, combine = \"add\"}",
            {"3x20x$T", "i64", "3x$T"},
            {"3x20x$T"}},
           {"opk.scatter_along %a, %b, %c {axis = 1}",
            {"40x20x$T", "37x8xi64", "37x8x$T"},
            {"40x20x$T"}},
           {"opk.scatter_along %a, %b, %c {axis = 0, combine = \"add\"}",
            {"19x6x$T", "300x5xi32", "300x5x$T"},
            {"19x6x$T"}},
           {"opk.scatter_nd %a, %b, %c {combine = \"min\", skip = -1}",
            {"20x18x4x$T", "5x40x2xi64", "5x40x4x$T"},
            {"20x18x4x$T"}},
           {"opk.scatter_nd %a, %b, %c",
            {"20x20x$T", "2xi32", "$T"},
            {"20x20x$T"}}}) {
    std::string text = oneOp(c.op, c.arguments, c.results, 0);
    Program program(text, F64);
    checkScatter(program, makeArguments(program));
    check(Program(makeStrided(text), F64), makeArguments(program),
          {.layout = {.inPlace = true, .strides = Strides::Odd}});
  }
}

TEST(Scatter, AmongOtherOps) {
  // The updates come from the tensor that they overwrite.
  Program program(R"(
    !x = tensor<20x20xf32>
    !i = tensor<20xi32>
    func.func @f(%x: !x, %i: !i) -> (!x {opk.may_alias = 0}) {
      %ids = opk.range {start = 19, end = -1, step = -1} : () -> !i
      %flipped = opk.scatter %x, %ids, %x {unique = true} : (!x, !i, !x) -> !x
      %twice = opk.add %x, %x : (!x, !x) -> !x
      %y = opk.scatter %flipped, %i, %twice {axis = 1, combine = "add"} : (!x, !i, !x) -> !x
      return %y : !x
    })");
  checkScatter(program, makeArguments(program));
}

} // namespace
} // namespace opk::test
