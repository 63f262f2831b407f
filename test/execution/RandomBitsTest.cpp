//===- RandomBitsTest.cpp - opk.random_bits -------------------------------===//

#include "Harness.h"

namespace opk::test {
namespace {

Tensor makeState(int64_t seed, int64_t offset) {
  return Tensor::fromIntegers({I64, {2}}, {seed, offset});
}

std::vector<uint32_t> drawWords(int64_t seed, int64_t offset) {
  Program program(
      oneOp("opk.random_bits %a {shape = [4]}", {"2xi64"}, {"4xi32"}));
  std::vector<uint32_t> words;
  for (double word : check(program, {makeState(seed, offset)})[0])
    words.push_back(int32_t(word));
  return words;
}

TEST(RandomBits, GivesThePublishedAnswers) {
  // From the known answers of Random123.
  EXPECT_EQ(drawWords(0, 0), (std::vector<uint32_t>{0x6627e8d5, 0xe169c58d,
                                                    0xbc57ac4c, 0x9b00dbd8}));
  // The 10000th number of C++26's std::philox4x32.
  EXPECT_EQ(drawWords(20111115, 2499).at(3), 1955073260);
}

TEST(RandomBits, FollowsRowMajorOrderOnAnyShape) {
  Program program(oneOp("opk.random_bits %a shape(%b, %c)",
                        {"2xi64", hostI64, hostI64}, {"?x?xi32"}));
  // The counter carries into its high word, and wraps.
  for (int64_t offset : {int64_t(0xFFFFFFFE), int64_t(-2)})
    for (const Shape &shape : Shapes{{0, 5}, {1, 1}, {7, 5}, {9, 256}})
      checkBothWays(program,
                    withScalars({makeState(-0x123456789A, offset)}, shape));
  checkStatic({{"opk.random_bits %a {shape = []}", {"2xi64"}, {"i32"}},
               {"opk.random_bits %a {shape = [3, 1, 1001]}",
                {"2xi64"},
                {"3x1x1001xi32"}}},
              I32, randomBits);
}

} // namespace
} // namespace opk::test
