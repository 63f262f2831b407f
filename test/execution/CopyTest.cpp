//===- CopyTest.cpp - Ops that repeat or rearrange elements ---------------===//

#include "Harness.h"

namespace opk::test {
namespace {

/// Empty, with extents of 1, of whole vectors, and ragged.
const Shapes matrices = {{0, 3}, {3, 0},   {1, 1},  {1, 33},
                         {9, 1}, {12, 32}, {7, 49}, {67, 130}};

OPK_TYPED_SUITE(Copies, I1, I8, I32, I64, F16, BF16, F32, F64);

TEST_P(Copies, DynamicExpand) {
  Program program(severalOps({"?x?x$T", "?x?xi8", hostI64, hostI64},
                             {{"opk.expand_as %a, %b", {"?x?x$T"}},
                              {"opk.expand %a shape(%c, %d)", {"?x?x$T"}}}),
                  type);
  for (const Shape &shape : matrices)
    for (unsigned mask = 0; mask < 4; ++mask)
      // `shape` broadcasts as well, so it may leave an extent to x.
      for (const Shape &asked : {shape, squeeze(shape, ~mask)})
        checkBothWays(program,
                      withScalars({randomBits(squeeze(shape, mask), type),
                                   random(shape, I8)},
                                  asked));
}

TEST_P(Copies, DynamicTile) {
  Program program(oneOp("opk.tile %a repeats(%b, %c)",
                        {"?x?x$T", hostI64, hostI64}, {"?x?x$T"}),
                  type);
  for (const Shape &shape : matrices)
    for (const Shape &repeats : Shapes{{1, 1}, {3, 1}, {2, 3}, {0, 2}})
      checkBothWays(program, withScalars({randomBits(shape, type)}, repeats));
}

TEST_P(Copies, DynamicReshape) {
  Program program(oneOp("opk.reshape %a shape(%b, %c)",
                        {"?x?x$T", hostI64, hostI64}, {"?x?x$T"}),
                  type);
  // 0 means 0, and does not copy an extent.
  for (const Shape &shape : matrices)
    for (const Shape &asked : Shapes{{shape[1], shape[0]}, {-1, 1}, {1, -1}})
      checkBothWays(program, withScalars({randomBits(shape, type)}, asked));
}

TEST_P(Copies, DynamicTranspose) {
  Program program(oneOp("opk.transpose %a", {"?x?x$T"}, {"?x?x$T"}), type);
  for (const Shape &shape : matrices)
    checkEveryAlignment(program, {randomBits(shape, type)});
  for (const Shape &shape : Shapes{{128, 256}, {3, 5001}, {5001, 2}})
    checkBothWays(program, {randomBits(shape, type)});
}

TEST_P(Copies, Static) {
  checkStatic(
      {{"opk.expand_as %a, %b", {"9x1x$T", "2x9x49xf64"}, {"2x9x49x$T"}},
       {"opk.expand %a {shape = [5, 1]}", {"48x$T"}, {"5x48x$T"}},
       {"opk.tile %a {repeats = [2, 3]}", {"5x7x$T"}, {"10x21x$T"}},
       {"opk.reshape %a {shape = [-1, 7]}", {"3x49x$T"}, {"21x7x$T"}},
       {"opk.transpose %a {perm = [1, 0]}", {"80x33x$T"}, {"33x80x$T"}}},
      type, randomBits);
}

TEST(CopyForms, RanksThatDifferAndEmptyResults) {
  checkStatic({{"opk.expand_as %a, %b", {"f16", "i1"}, {"f16"}},
               {"opk.expand_as %a, %b", {"1x3xf16", "0x3xf16"}, {"0x3xf16"}},
               {"opk.expand %a {shape = [6]}", {"2x3x1xf16"}, {"2x3x6xf16"}},
               {"opk.expand %a {shape = [2, 1, 2, 1, 2, 1, 2, 1]}",
                {"3x1x3x1x3x1x3xf16"},
                {"2x3x2x3x2x3x2x3xf16"}},
               {"opk.tile %a {repeats = [3]}", {"2x5x8xf16"}, {"2x5x24xf16"}},
               {"opk.tile %a {repeats = [4, 1, 2]}", {"7xf16"}, {"4x1x14xf16"}},
               {"opk.tile %a {repeats = [2, 0]}", {"3x3xf16"}, {"6x0xf16"}},
               {"opk.tile %a {repeats = []}", {"f16"}, {"f16"}},
               {"opk.reshape %a {shape = []}", {"1x1xf16"}, {"f16"}},
               {"opk.reshape %a {shape = [0, 5]}", {"3x0xf16"}, {"0x5xf16"}},
               {"opk.transpose %a", {"f16"}, {"f16"}},
               {"opk.transpose %a", {"2x0x3xf16"}, {"3x0x2xf16"}}},
              F16, randomBits);
}

/// The program that permutes a tensor of the `declared` shape.
Program permute(const Shape &declared, const Shape &perm, ElementType type) {
  std::string list;
  Shape result;
  for (int64_t axis : perm) {
    list += (list.empty() ? "" : ", ") + std::to_string(axis);
    result.push_back(declared[axis < 0 ? axis + std::ssize(perm) : axis]);
  }
  return Program(oneOp("opk.transpose %a {perm = [" + list + "]}",
                       {formatExtents(declared) + "$T"},
                       {formatExtents(result) + "$T"}),
                 type);
}

TEST(Transposes, EveryOrderAtRankThree) {
  Shape perm = {0, 1, 2};
  do {
    for (const Shape &shape : Shapes{{34, 5, 67}, {8, 64, 16}})
      checkBothWays(permute(shape, perm, F16), {randomBits(shape, F16)});
  } while (std::next_permutation(perm.begin(), perm.end()));
}

TEST(Transposes, ShortRowsOfAKnownLength) {
  for (ElementType type : {I8, F16, F64})
    for (const Shape &shape :
         Shapes{{3, 16, 131}, {3, 19, 70}, {50, 48, 3}, {9, 100, 3}})
      checkEveryAlignment(permute(shape, {0, 2, 1}, type),
                          {randomBits(shape, type)});
}

TEST(Transposes, ShortRowsOfAnyLength) {
  for (ElementType type : {I8, F16, F64}) {
    Program program = permute({-1, -1, -1}, {0, 2, 1}, type);
    for (int64_t length = 1; length <= 17; ++length)
      checkBothWays(program, {randomBits({3, length, 131}, type)});
  }
}

TEST(Transposes, HigherRanksAndUnitExtents) {
  for (const auto &[shape, perm] : std::vector<std::pair<Shape, Shape>>{
           {{2, 3, 20, 20}, {0, 2, -1, 1}},
           {{2, 20, 20, 3}, {0, 3, 1, 2}},
           {{2, 9, 4, 16}, {0, 2, 1, 3}},
           {{40, 1, 50, 1}, {3, 2, 1, 0}},
           {{2, 3, 2, 1, 3, 2, 2, 5}, {7, 0, 5, 3, 6, 1, 4, 2}}})
    checkBothWays(permute(shape, perm, F32), {randomBits(shape, F32)});
}

TEST(Transposes, DynamicWithTheInnerAxisMovedOrNot) {
  for (const Shape &perm : Shapes{{1, 0, 2}, {2, 1, 0}}) {
    Program program = permute({-1, -1, -1}, perm, BF16);
    for (const Shape &shape : Shapes{{5, 6, 64},
                                     {33, 3, 65},
                                     {64, 2, 1},
                                     {1, 70, 9},
                                     {1, 1, 1},
                                     {2, 0, 2}})
      checkEveryAlignment(program, {randomBits(shape, BF16)});
  }
}

} // namespace
} // namespace opk::test
