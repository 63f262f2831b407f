//===- KthValueTest.cpp - opk.kthvalue ------------------------------------===//

#include "Lines.h"
#include "Sweep.h"

#include "llvm/ADT/Sequence.h"

#include <set>

namespace opk::test {
namespace {

/// For a matrix of any shape, and any k.
Program selectAlong(unsigned axis, ElementType type,
                    const BuildOptions &options = {}) {
  return Program(
      oneOp("opk.kthvalue %a k(%b) {axis = " + std::to_string(axis) + "}",
            {"?x?x$T", hostI64}, {"?x$T", "?xi64"}),
      type, options);
}

void checkEachK(const Program &program, const Tensor &x,
                const std::set<int64_t> &ordinals) {
  Scenario scenario;
  for (int64_t k : ordinals) {
    scenario.reverseOrder = !scenario.reverseOrder;
    scenario.layout.misaligned = k % 3 == 0 ? allTensors : 0;
    scenario.seed = k;
    check(program, withScalars({x}, {k}), scenario);
  }
}

/// The middle, and both sides of each power of two from either end.
std::set<int64_t> getOrdinals(int64_t length) {
  std::set<int64_t> ordinals = {1, (length + 1) / 2, length};
  for (int64_t k = 1; k < length / 2; k *= 2)
    ordinals.insert({k, k + 1, length - k, length + 1 - k});
  return ordinals;
}

OPK_TYPED_SUITE(KthValue, F16, BF16, F32, F64, I32, I64);

TEST_P(KthValue, EveryKOfAShortRow) {
  Program program = selectAlong(1, type);
  for (int64_t length : {1, 2, 3, 8, 33}) {
    auto ordinals = llvm::seq_inclusive<int64_t>(1, length);
    checkEachK(program, makeOrders({2 * orderCount, length}, type, 1),
               {ordinals.begin(), ordinals.end()});
  }
  checkEachK(program, Tensor({type, {0, 5}}), {2});
}

TEST_P(KthValue, NearEitherEndOfALongerRow) {
  for (int64_t length : {200, 3001})
    checkEachK(selectAlong(1, type), makeOrders({orderCount, length}, type, 1),
               getOrdinals(length));
}

TEST_P(KthValue, SpecialValues) {
  // Each value comes twice, so that the index must be that of the first.
  Tensor values = getSpecialValues(type), x({type, {1, 2 * values.size()}});
  std::set<int64_t> ordinals;
  for (int64_t i = 0; i < x.size(); ++i) {
    x.setBits(i, values.getBits(i % values.size()));
    ordinals.insert(i + 1);
  }
  checkEachK(selectAlong(1, type), x, ordinals);
}

TEST_P(KthValue, OneLongRow) {
  int64_t length = getEmulator() ? 100003 : (1 << 24) + 3;
  // A GPU's reference takes a second for each, so the types share the orders.
  int step = getEmulator() ? 1 : 6;
  for (int order = int(type) % step; order < orderCount; order += step)
    checkEachK(selectAlong(1, type),
               makeOrders({1, length}, type, 1, Order(order)),
               {order % 2 == 0 ? 3 : length - 2, length / 2});
}

TEST_P(KthValue, StaticShapes) {
  struct Case {
    Shape shape;
    unsigned axis;
    int64_t k;
  };
  for (const auto &[shape, axis, k] :
       {Case{{16, 3000}, 1, 1}, Case{{9, 1024}, 1, 512},
        Case{{70, 2, 9}, 0, 69}}) {
    std::string result = formatExtents(squeeze(shape, 1 << axis));
    checkBothWays(Program(oneOp("opk.kthvalue %a {keepdim = true, k = " +
                                    std::to_string(k) +
                                    ", axis = " + std::to_string(axis) + "}",
                                {formatExtents(shape) + "$T"},
                                {result + "$T", result + "i64"}),
                          type),
                  {makeOrders(shape, type, axis)});
  }
}

TEST_P(KthValue, EveryKOfAShortStaticAxis) {
  for (auto [length, axis] : {std::pair(3, 1), {16, 0}, {17, 1}}) {
    Shape shape = {int64_t(4) * orderCount, int64_t(4) * orderCount};
    shape[axis] = length;
    std::string result = formatExtents({int64_t(4) * orderCount});
    Program program(
        oneOp("opk.kthvalue %a k(%b) {axis = " + std::to_string(axis) + "}",
              {formatExtents(shape) + "$T", hostI64},
              {result + "$T", result + "i64"}),
        type);
    auto ordinals = llvm::seq_inclusive<int64_t>(1, length);
    Tensor special = getSpecialValues(type), mixed({type, shape});
    for (int64_t i = 0; i < mixed.size(); ++i)
      mixed.setBits(i, special.getBits(i * i / 3 % special.size()));
    for (const Tensor &x : {makeOrders(shape, type, axis), mixed})
      checkEachK(program, x, {ordinals.begin(), ordinals.end()});
  }
}

TEST(KthValueAxes, DynamicMiddleAxis) {
  Program program(oneOp("opk.kthvalue %a k(%b) {axis = -2}",
                        {"?x?x?xf32", hostI64}, {"?x?xf32", "?x?xi64"}));
  for (const Shape &shape : Shapes{{3, 5, 7},
                                   {4, 6, 16},
                                   {40, 300, 1},
                                   {300, 1, 40},
                                   {2, 9000, 8},
                                   {0, 2, 2},
                                   {2, 2, 0}})
    checkEachK(program, makeOrders(shape, F32, 1),
               {1, (shape[1] + 1) / 2, shape[1]});
}

TEST(KthValueResults, EitherMayBeUnused) {
  for (auto [value, type] : {std::pair("%values : ", "tensor<14xf32>"),
                             {"%indices : ", "tensor<14xi64>"}})
    check(Program(std::string("func.func @f(%x: tensor<14x500xf32>) -> ") +
                  type + R"( {
      %values, %indices = opk.kthvalue %x {k = 77}
          : (tensor<14x500xf32>) -> (tensor<14xf32>, tensor<14xi64>)
      return )" + value +
                  type + "}"),
          {makeOrders({14, 500}, F32, 1)});
}

void sweep(unsigned axis, ElementType type, const BuildOptions &options = {}) {
  using Ordinal = int64_t (*)(int64_t length);
  std::vector<ShapeFamily> families;
  for (Ordinal getK : std::initializer_list<Ordinal>{
           [](int64_t) -> int64_t { return 1; },
           [](int64_t n) { return std::max<int64_t>(n - 4, 1); },
           [](int64_t n) { return (n + 1) / 2; }})
    families.emplace_back([=](int64_t m, int64_t n) {
      return Shapes{{m, n}, {getK(axis == 0 ? m : n)}};
    });
  int turn = 0;
  auto prepare = [&](Tensors &arguments) {
    arguments[0] = makeOrders(Shape(arguments[0].getShape()), type, axis,
                              Order(turn++ % orderCount));
  };
  checkEverySchedule(selectAlong(axis, type, options), families,
                     {.prepare = prepare, .everyBlockSize = type == F32});
}

OPK_TYPED_SUITE(KthValueSchedules, F16, F32, I64);

TEST_P(KthValueSchedules, Rows) { sweep(1, type); }
TEST(KthValueColumnSchedules, F32) { sweep(0, F32); }
TEST(FallbackSchedules, KthValue) { sweep(1, BF16, {.schedule = "fallback"}); }

} // namespace
} // namespace opk::test
