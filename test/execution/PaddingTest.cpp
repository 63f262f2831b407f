//===- PaddingTest.cpp - opk.concat, opk.pad and the sliding windows ------===//

#include "Harness.h"

#include "llvm/Support/FormatVariadic.h"

namespace opk::test {
namespace {

OPK_TYPED_SUITE(Padding, I1, F8E4M3FN, BF16, I64);

TEST_P(Padding, Static) {
  checkStatic(
      {{"opk.concat %a, %b, %c {axis = -1}",
        {"9x32x$T", "9x0x$T", "9x21x$T"},
        {"9x53x$T"}},
       {"opk.pad %a value(%b) {low = [1, -2], high = [-1, 7]}",
        {"6x40x$T", "$T"},
        {"6x45x$T"}},
       {"opk.pad %a {low = [2, 16], high = [0, 16], mode = \"reflect\"}",
        {"5x64x$T"},
        {"7x96x$T"}},
       {"opk.windows %a {axes = [-1, 0], sizes = [3, 2], strides = [2, 1], "
        "dilations = [1, 3]}",
        {"7x20x$T"},
        {"4x9x3x2x$T"}}},
      type, randomBits);
}

TEST(Concat, DynamicAndEmptyParts) {
  Program program(oneOp("opk.concat %a, %b {axis = 1}",
                        {"?x?x?xf16", "?x?x?xf16"}, {"?x?x?xf16"}));
  for (int64_t inner : {0, 1, 8})
    for (auto [first, second] :
         {std::pair(0, 0), {0, 3}, {5, 0}, {64, 1}, {16, 24}})
      checkBothWays(program, {random({3, first, inner}, F16),
                              random({3, second, inner}, F16)});
}

TEST(Concat, HundredsOfParts) {
  std::string op = "opk.concat %a";
  for (int i = 1; i < 201; ++i)
    op += i % 2 == 0 ? ", %a" : ", %b";
  checkStatic({{op + " {axis = 1}", {"3x2x$T", "3x5x$T"}, {"3x702x$T"}}}, F32);
}

TEST(Concat, FusesWithItsNeighbours) {
  Program rotate(R"(
    !x = tensor<33x64xf16>
    !half = tensor<33x32xf16>
    func.func @f(%x: !x, %sin: !x) -> !x {
      %low = opk.slice %x {axes = [1], starts = [0], ends = [32]} : (!x) -> !half
      %high = opk.slice %x {axes = [1], starts = [32], ends = [64]} : (!x) -> !half
      %negated = arith.negf %high : !half
      %rotated = opk.concat %negated, %low {axis = 1} : (!half, !half) -> !x
      %y = opk.mul %rotated, %sin : (!x, !x) -> !x
      return %y : !x
    })");
  EXPECT_EQ(checkBothWays(rotate, makeArguments(rotate)).launches.size(), 1U);
}

TEST(Pad, EachModeByAnyAmount) {
  std::map<std::string, Numbers> expected = {
      {"constant", {0, 0, 0, 0, 1, 2, 3, 0}},
      {"edge", {1, 1, 1, 1, 1, 2, 3, 3}},
      {"reflect", {1, 2, 3, 2, 1, 2, 3, 2}},
      {"wrap", {3, 1, 2, 3, 1, 2, 3, 1}}};
  for (const auto &[mode, numbers] : expected) {
    Program program(
        oneOp("opk.pad %a low(%b, %c) high(%d, %e) {mode = \"" + mode + "\"}",
              {"?x?xf32", hostI64, hostI64, hostI64, hostI64}, {"?x?xf32"}));
    EXPECT_EQ(check(program, withScalars({filled({1, 3}, F32, {1, 2, 3})},
                                         {0, 4, 0, 1}))[0],
              numbers);
    for (const Shape &amounts : Shapes{{0, 0, 0, 0},
                                       {1, 4, 2, 4},
                                       {-1, 50, 9, -3},
                                       {7, -11, -2, 3},
                                       {-2, -4, -1, -8}})
      checkBothWays(program, withScalars({random({3, 12}, F32)}, amounts));
  }
}

TEST(SlidingWindows, DynamicAndTheirGradient) {
  Program program(severalOps(
      {"?x?xf32", "?x?x?xf32", hostI64, hostI64, hostI64},
      {{"opk.windows %a sizes(%c) strides(%d) dilations(%e) {axes = [1]}",
        {"?x?x?xf32"}},
       {"opk.windows_grad %a, %b sizes(%c) strides(%d) dilations(%e) {axes = "
        "[1]}",
        {"?x?xf32"}}}));
  for (const Shape &slide : Shapes{
           {1, 1, 1}, {3, 1, 1}, {3, 2, 1}, {2, 5, 1}, {4, 2, 3}, {40, 7, 1}}) {
    int64_t positions = (39 - (slide[0] - 1) * slide[2]) / slide[1] + 1;
    checkBothWays(program, withScalars({random({3, 40}, F32),
                                        random({3, positions, slide[0]}, F32)},
                                       slide));
  }
}

TEST(SlidingWindows, StaticGradients) {
  for (ElementType type : {F16, I32})
    checkStatic({{"opk.windows_grad %a, %b {axes = [1, 2], sizes = [3, 3], "
                  "strides = [2, 2]}",
                  {"2x9x10x8x$T", "2x4x4x8x3x3x$T"},
                  {"2x9x10x8x$T"}},
                 {"opk.windows_grad %a, %b {axes = [0, 1], sizes = [2, 3], "
                  "strides = [2, 1], dilations = [1, 2]}",
                  {"7x24x$T", "3x20x2x3x$T"},
                  {"7x24x$T"}},
                 {"opk.windows_grad %a, %b {axes = [0], sizes = [100]}",
                  {"130x$T", "31x100x$T"},
                  {"130x$T"}}},
                type);
}

TEST(SlidingWindows, PoolingIsOneKernel) {
  for (auto [size, batch] : {std::pair("3", "2"), {"4", "?"}, {"9", "2"}}) {
    Program program(llvm::formatv(R"(
      !x = tensor<{1}x12x13x16xf16>
      !padded = tensor<{1}x14x15x16xf16>
      !windows = tensor<{1}x?x?x16x{0}x{0}xf16>
      !y = tensor<{1}x?x?x16xf16>
      func.func @f(%x: !x) -> !y {{
        %lowest = arith.constant dense<0xFC00> : tensor<f16>
        %padded = opk.pad %x value(%lowest) {{low = [0, 1, 1, 0], high = [0, 1, 1, 0]} : (!x, tensor<f16>) -> !padded
        %windows = opk.windows %padded {{axes = [1, 2], sizes = [{0}, {0}], strides = [2, 2]} : (!padded) -> !windows
        %y = opk.reduce_max %windows {{axes = [4, 5]} : (!windows) -> !y
        return %y : !y
      })",
                                  size, batch));
    EXPECT_EQ(
        checkBothWays(program, {random({2, 12, 13, 16}, F16)}).launches.size(),
        1U);
  }
}

} // namespace
} // namespace opk::test
