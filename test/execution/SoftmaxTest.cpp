//===- SoftmaxTest.cpp - opk.softmax and opk.logsumexp_grad ---------------===//

#include "Groups.h"

namespace opk::test {
namespace {

std::vector<Group> getHardGroups(ElementType type) {
  double largest = getLargest(type);
  return {{-inf, -inf, -inf, -inf},
          {-inf, -inf, -inf, 2},
          {NAN, -inf, 0, 9},
          {NAN, 0, inf, 0},
          {-inf, -inf, NAN, -inf},
          {-1000, -1001, -990, -1000},
          {-largest, -largest, largest, 0},
          {largest, largest, largest, largest}};
}

/// Both forms, along one axis of a dynamic matrix.
void checkSoftmax(int axis, ElementType type) {
  std::string op = "opk.softmax %a {axis = " + std::to_string(axis);
  Program program(severalOps({"?x?x$T"}, {{op + "}", {"?x?x$T"}},
                                          {op + ", log = true}", {"?x?x$T"}}}),
                  type);
  for (const Shape &shape : getSmallMatrices(type))
    checkBothWays(program, {random(shape, type)});
  for (int64_t length : getRowLengths(type))
    check(program, {makeGroups(getHardGroups(type), length, type, axis == 0)});
  checkBothWays(program,
                {random(axis == 0 ? Shape{70001, 1} : Shape{1, 70001}, type)});

  Report report = check(program, {filled({3, 3}, type, {-inf})});
  EXPECT_EQ(report[0], Numbers(9, 0));
  EXPECT_EQ(report[1], Numbers(9, -inf));
}

OPK_TYPED_SUITE(Softmax, F16, BF16, F32, F64);

TEST_P(Softmax, DynamicRows) { checkSoftmax(1, type); }

TEST_P(Softmax, Static) {
  checkStatic({{"opk.softmax %a", {"9x807x$T"}, {"9x807x$T"}},
               {"opk.softmax %a {axis = 1, log = true}",
                {"3x21x16x$T"},
                {"3x21x16x$S"}}},
              type);
}

TEST(SoftmaxForms, DynamicColumns) { checkSoftmax(0, F32); }

// Were the logsumexp rounded to a half, it would be 1/4 off at this size.
TEST(SoftmaxForms, IsRoundedOnce) {
  Program program(oneOp("opk.softmax %a", {"2x2xf16"}, {"2x2xf16"}));
  EXPECT_EQ(check(program, {filled({2, 2}, F16, {1000})})[0], Numbers(4, 0.5));
}

OPK_TYPED_SUITE(LogSumExpGrad, F16, BF16, F32, F64);

TEST_P(LogSumExpGrad, Dynamic) {
  Program program(oneOp("opk.logsumexp_grad %a, %b, %c {axes = [1]}",
                        {"?x?x$T", "?x$T", "?x$T"}, {"?x?x$T"}),
                  type);
  Shapes shapes = getSmallMatrices(type);
  shapes.insert(shapes.end(), {{9, 807}, {2, 8192}});
  for (const Shape &shape : shapes)
    checkBothWays(program,
                  makeArguments(program, {shape, {shape[0]}, {shape[0]}}));

  Tensor values = filled({6}, type, {0, 1.5, -3, inf, -inf, NAN});
  Tensors arguments = combine({values, values, values});
  arguments[0] =
      filled({arguments[0].size(), 1}, type, toNumbers(arguments[0]));
  check(program, arguments);
}

TEST_P(LogSumExpGrad, Static) {
  checkStatic(
      {{"opk.logsumexp_grad %a, %b, %c {axes = [0, -1], keepdim = true}",
        {"3x5x24x$T", "1x5x1x$S", "1x5x1x$S"},
        {"3x5x24x$T"}},
       {"opk.logsumexp_grad %a, %b, %c", {"7x9x$T", "$T", "$T"}, {"7x9x$T"}}},
      type);
}

// The largest block has room for only one copy of its threads' states.
TEST(ColumnSoftmax, TwiceInOneKernel) {
  Program program(R"(
func.func @f(%x: tensor<1361x24xf32>) -> tensor<1361x24xf32> {
  %y = opk.softmax %x {axis = 0} : (tensor<1361x24xf32>) -> tensor<1361x24xf32>
  %z = opk.softmax %y {axis = 0} : (tensor<1361x24xf32>) -> tensor<1361x24xf32>
  return %z : tensor<1361x24xf32>
})");
  for (bool reverseOrder : {false, true})
    check(program, {random({1361, 24}, F32)},
          {.multiprocessorCount = 2, .reverseOrder = reverseOrder});
}

} // namespace
} // namespace opk::test
