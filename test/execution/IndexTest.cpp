//===- IndexTest.cpp - opk.gather, opk.one_hot, opk.range and opk.eye -----===//

#include "Lines.h"

namespace opk::test {
namespace {

OPK_TYPED_SUITE(Indexing, I1, I8, I32, I64, F16, BF16, F32, F64);

TEST_P(Indexing, DynamicGatherOfRows) {
  Program program(oneOp("opk.gather %a, %b", {"?x?x$T", "?xi64"}, {"?x?x$T"}),
                  type);
  for (int64_t width : Shape{0, 1, vector, 4 * vector, 49, 807})
    for (int64_t count : {0, 1, 30}) {
      Tensor x = randomBits({11, width}, type);
      checkEveryAlignment(program, {x, getIndices({count}, I64, -11, 11)});
      check(program, {x, getIndices({count}, I64, -13, 13)});
    }
  // No index is valid in an empty table.
  check(program, {randomBits({0, 8}, type), getIndices({3}, I64, -1, 2)});
}

TEST(GatherAlong, EachAxisOfASmallerShape) {
  for (int axis : {0, -1}) {
    Program program(
        oneOp("opk.gather_along %a, %b {axis = " + std::to_string(axis) + "}",
              {"?x?x$T", "?x?xi64"}, {"?x?x$T"}),
        axis == 0 ? F16 : UI8);
    for (const Shape &shape : Shapes{{0, 5}, {1, 1}, {7, 24}, {24, 9}})
      for (int64_t reach : {24, 26})
        checkBothWays(program, {randomBits({24, 24}, axis == 0 ? F16 : UI8),
                                getIndices(shape, I64, -reach, reach)});
  }
  Program program(oneOp("opk.gather_along %a, %b {axis = 1}",
                        {"2x3xf32", "2x2xi32"}, {"2x2xf32"}));
  EXPECT_EQ(check(program, {filled({2, 3}, F32, {1, 2, 3, 4, 5, 6}),
                            filled({2, 2}, I32, {2, 0, -2, 1})})[0],
            (Numbers{3, 1, 5, 5}));
}

TEST(GatherNd, WithAndWithoutABatch) {
  Program rows(
      oneOp("opk.gather_nd %a, %b", {"?x?x?xf16", "?x?xi32"}, {"?x?xf16"}));
  for (int64_t width : {0, 1, 16, 33})
    for (int64_t reach : {5, 6})
      checkBothWays(rows, {randomBits({5, 7, width}, F16),
                           getIndices({19, 2}, I32, -reach, reach)});
  Program batched(oneOp("opk.gather_nd %a, %b {batch_dims = 1}",
                        {"2x2x2xi32", "2x1xi64"}, {"2x2xi32"}));
  Tensor x = filled({2, 2, 2}, I32, {0, 1, 2, 3, 4, 5, 6, 7});
  EXPECT_EQ(check(batched, {x, filled({2, 1}, I64, {1, 0})})[0],
            (Numbers{2, 3, 4, 5}));
  EXPECT_EQ(getErrorIndex(check(batched, {x, filled({2, 1}, I64, {1, 2})})), 1);
}

TEST_P(Indexing, DynamicOneHot) {
  Program program(
      oneOp("opk.one_hot %a depth(%b)", {"?xi32", hostI64}, {"?x?x$T"}), type);
  for (int64_t depth : Shape{0, 1, 3, vector, 4 * vector + 1, 807})
    for (int64_t count : {0, 1, 30})
      for (int64_t excess : {0, 2})
        checkBothWays(program, withScalars({getIndices({count}, I32, -excess,
                                                       depth + excess)},
                                           {depth}));
}

TEST_P(Indexing, DynamicEye) {
  Program program(oneOp("opk.eye rows(%a) cols(%b) offset(%c)",
                        {hostI64, hostI64, hostI64}, {"?x?x$T"}),
                  type);
  for (const Shape &size :
       Shapes{{0, 4}, {4, 0}, {1, 1}, {32, 32}, {67, 5}, {9, 807}})
    for (int64_t offset :
         Shape{0, 3, -4, int64_t(1) << 32, INT64_MAX, INT64_MIN})
      checkBothWays(program, withScalars({}, {size[0], size[1], offset}));
}

// Random indices lie in [-20, 20).
TEST_P(Indexing, Static) {
  checkStatic({{"opk.gather %a, %b {axis = 1}",
                {"3x20x9x$T", "2x5xi32"},
                {"3x2x5x9x$T"}},
               {"opk.one_hot %a {depth = 17, allow_out_of_range = true}",
                {"4x9xi64"},
                {"4x9x17x$T"}},
               {"opk.eye {rows = 33}", {}, {"33x33x$T"}}},
              type);
}

TEST(IndexForms, AxesAndRanks) {
  checkStatic(
      {{"opk.gather %a, %b {axis = -1}", {"7x20xf16", "33xi64"}, {"7x33xf16"}},
       {"opk.gather %a, %b", {"20x64xf16", "i32"}, {"64xf16"}},
       {"opk.gather %a, %b", {"20xf16", "i64"}, {"f16"}},
       {"opk.gather %a, %b", {"4x16xf16", "2x3x4xi64"}, {"2x3x4x16xf16"}},
       {"opk.gather %a, %b", {"20x8xf16", "0xi64"}, {"0x8xf16"}},
       {"opk.one_hot %a {depth = 20}", {"i64"}, {"20xf16"}},
       {"opk.eye {rows = 3, cols = 8, offset = -1}", {}, {"3x8xf16"}},
       {"opk.eye {rows = 0}", {}, {"0x0xf16"}}},
      F16);
}

TEST(IndexForms, DynamicGatherAlongAMiddleAxis) {
  Program program(oneOp("opk.gather %a, %b {axis = 1}",
                        {"?x?x?xf32", "?x?xi32"}, {"?x?x?x?xf32"}));
  for (const Shape &shape : Shapes{{3, 9, 8}, {5, 40, 1}, {1, 1, 7}, {0, 4, 4}})
    for (const Shape &indices : Shapes{{2, 7}, {1, 1}, {4, 0}})
      checkBothWays(program, {randomBits(shape, F32),
                              getIndices(indices, I32, -shape[1], shape[1])});
}

Program compileRange(const char *bound, ElementType type) {
  return Program(oneOp("opk.range start(%a) end(%b) step(%c)",
                       {bound, bound, bound}, {"?x$T"}),
                 type);
}

OPK_TYPED_SUITE(Ranges, F16, BF16, F32, F64, I32, I64);

TEST_P(Ranges, OfHostIntegers) {
  Program program = compileRange(hostI64, type);
  constexpr int64_t far = int64_t(1) << 60;
  for (const Shape &bounds : Shapes{{0, 5001, 1},
                                    {0, 64, 1},
                                    {10, -11, -3},
                                    {3, 3, 1},
                                    {5, 0, 1},
                                    {0, 5, -1},
                                    {0, 1, INT64_MAX},
                                    // f64 could not count these.
                                    {far + 1, far + 8, 3},
                                    {INT64_MIN, INT64_MAX, far},
                                    {INT64_MAX, INT64_MIN, INT64_MIN}})
    checkBothWays(program, withScalars({}, bounds));
}

TEST_P(Ranges, OfHostFloats) {
  Program program = compileRange(hostF64, type);
  // With a fused multiply-add, the first would not reach 0 exactly.
  for (auto [start, end, step] : std::vector<std::array<double, 3>>{
           {-1, 100, 0.1}, {1, 1.3, 0.1}, {7.5, -7.5, -0.7}, {2, 1, 1e-300}})
    checkBothWays(program, {filled({}, F64, {start}), filled({}, F64, {end}),
                            filled({}, F64, {step})});
}

TEST_P(Ranges, Static) {
  checkStatic(
      {{"opk.range {end = 77}", {}, {"77x$T"}},
       {"opk.range {start = 9, end = -1.0, step = -0.3}", {}, {"34x$T"}}},
      type);
}

} // namespace
} // namespace opk::test
