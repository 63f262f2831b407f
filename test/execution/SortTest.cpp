//===- SortTest.cpp - opk.sort and opk.top_k ------------------------------===//

#include "Lines.h"

#include "llvm/Support/FormatVariadic.h"

namespace opk::test {
namespace {

std::string sortText(const std::string &extents, int axis, bool descending) {
  return oneOp(llvm::formatv("opk.sort %a {{axis = {0}, descending = {1}}",
                             axis, descending)
                   .str(),
               {extents + "$T"}, {extents + "$T", extents + "i64"});
}

void checkTopK(Shape shape, unsigned axis, int64_t k, ElementType type,
               Order first = Order::Random) {
  Tensor x = makeOrders(shape, type, axis, first);
  std::string from = formatExtents(shape);
  shape[axis] = k;
  check(Program(
            oneOp(llvm::formatv(
                      "opk.top_k %a {{k = {0}, axis = {1}, largest = {2}}", k,
                      axis, k % 2 == 0)
                      .str(),
                  {from + "$T"},
                  {formatExtents(shape) + "$T", formatExtents(shape) + "i64"}),
            type),
        {x}, {.reverseOrder = k % 3 == 0});
}

OPK_TYPED_SUITE(Sort, I1, I8, UI8, F8E4M3FN, F8E5M2, F16, BF16, F32, F64, I32,
                I64);

TEST_P(Sort, AnyBitsInBothDirections) {
  for (auto [length, descending] : {std::pair(300, true), {4500, false}}) {
    Tensor x = randomBits({2, length}, type);
    for (int64_t i = 0; i < x.size() && isFloat(type); i += 7)
      x.setFloat(i, std::array{0.0, -0.0, double(NAN)}[i % 3]);
    check(Program(sortText(formatExtents({2, length}), 1, descending), type),
          {x});
  }
}

TEST(SortOnPaper, IsStableAndPutsNaNLast) {
  Tensor x = filled({6}, F32, {2, NAN, 0, -0.0, 2, -inf});
  EXPECT_EQ(check(Program(sortText("6x", 0, false)), {x})[1],
            (Numbers{5, 2, 3, 0, 4, 1}));
  EXPECT_EQ(check(Program(sortText("6x", 0, true)), {x})[1],
            (Numbers{1, 0, 4, 2, 3, 5}));
}

TEST(SortSchedules, Dynamic) {
  Program program(sortText("?x?x", 1, true));
  for (const Shape &shape : Shapes{{0, 3},
                                   {3, 0},
                                   {9, 1},
                                   {70, 2},
                                   {45, 17},
                                   {7, 129},
                                   {2, 4096},
                                   {530, 250},
                                   {orderCount, 4097},
                                   {1, 200003}})
    check(program, {makeOrders(shape, F32, 1)},
          {.reverseOrder = shape[0] % 2 == 0});
}

TEST(SortSchedules, Static) {
  for (const auto &[shape, axis] : {std::pair<Shape, int>{{40, 3}, 1},
                                    {{3, 33, 5}, 1},
                                    {{5000, 2}, 0},
                                    {{130, 1024}, 1},
                                    {{140000}, 0}})
    check(Program(sortText(formatExtents(shape), axis, false), F16),
          {makeOrders(shape, F16, axis)}, misaligned);
}

TEST(TopKSchedules, Dynamic) {
  Program program(oneOp("opk.top_k %a k(%b)", {"?x?xf32", hostI64},
                        {"?x?xf32", "?x?xi64"}));
  for (auto [length, k] : {std::pair(0, 0),
                           {5, 0},
                           {5, 5},
                           {100, 1},
                           {2000, 16},
                           {300, 40},
                           {3000, 128},
                           {8200, 3},
                           {6000, 129},
                           {34000, 130},
                           {4200, 4100}})
    check(program, withScalars({makeOrders({orderCount, length}, F32, 1)}, {k}),
          {.reverseOrder = k % 2 == 0});
}

TEST(TopKSchedules, Static) {
  checkTopK({70, 128}, 1, 8, F32);
  checkTopK({3, 60, 9}, 1, 1, I64);
  checkTopK({orderCount, 1500}, 1, 33, F64);
  checkTopK({orderCount, 17000}, 1, 50, BF16);
  checkTopK({2, 16384}, 1, 2048, F32, Order::Ties);
  checkTopK({9000, 2}, 0, 600, I32, Order::Constant);
}

TEST(TopK, FusesWithElementwiseOps) {
  Program program(R"(
    !x = tensor<9x64xf32>
    !y = tensor<9x4xf32>
    func.func @f(%x: !x) -> !y {
      %sizes = math.absf %x : !x
      %top, %indices = opk.top_k %sizes {k = 4} : (!x) -> (!y, tensor<9x4xi64>)
      %y = math.sqrt %top : !y
      return %y : !y
    })");
  EXPECT_EQ(check(program, makeArguments(program)).launches.size(), 1U);
}

} // namespace
} // namespace opk::test
