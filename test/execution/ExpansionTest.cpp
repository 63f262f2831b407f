//===- ExpansionTest.cpp - Math that takes a cheaper formula --------------===//

#include "Harness.h"

#include <bit>

namespace opk::test {
namespace {

Program divideRows(const std::string &x, const std::string &y) {
  return Program(oneOp("opk.div %a, %b", {x + "f32", y + "f32"}, {x + "f32"}));
}

TEST(SharedDivisors, GiveCorrectlyRoundedQuotients) {
  constexpr int64_t rows = 300, columns = 64;
  Tensor x = mapped(random({rows, columns}, F32), [](double v) {
    return std::abs(v) > 2 ? std::copysign(0.0, v) : std::sinh(20 * v);
  });
  Tensor y = mapped(random({rows, 1}, F32), [](double v) {
    return v > 1.5 ? std::nextafter(2.0F, 0.0F) : std::sinh(8 * v);
  });
  Numbers dividends = toNumbers(x), divisors = toNumbers(y),
          found = check(divideRows("300x64x", "300x1x"), {x, y})[0];
  ASSERT_EQ(found.size(), dividends.size());
  for (auto [i, quotient] : llvm::enumerate(found))
    ASSERT_EQ(std::bit_cast<uint32_t>(float(quotient)),
              std::bit_cast<uint32_t>(float(dividends[i]) /
                                      float(divisors[i / columns])))
        << dividends[i] << " / " << divisors[i / columns];
}

TEST(SharedDivisors, TakeSpecialValues) {
  Numbers special = toNumbers(getSpecialValues(F32));
  int64_t count = std::ssize(special), columns = 4 * count;
  check(divideRows(formatExtents({count, columns}), formatExtents({count, 1})),
        {filled({count, columns}, F32, special),
         filled({count, 1}, F32, special)});
}

OPK_TYPED_SUITE(RoundedMath, F16, BF16);

TEST_P(RoundedMath, KeepsTheWholeRange) {
  Program program(R"(
    !x = tensor<?xf32>
    !y = tensor<?x$T>
    func.func @f(%a: !x, %b: !x) -> (!y, !y, !y) {
      %quotient = arith.divf %a, %b : !x
      %power = math.exp %a : !x
      %p = arith.truncf %quotient : !x to !y
      %q = arith.truncf %power : !x to !y
      %tanh = math.tanh %b : !x
      %r = arith.truncf %tanh : !x to !y
      return %p, %q, %r : !y, !y, !y
    })",
                  type);
  check(program, combine({getSpecialValues(F32), getSpecialValues(F32)}));
  Tensor wide = mapped(random({999}, F32), [](double v) { return 50 * v; });
  check(program, {wide, random({999}, F32)});
}

TEST_P(RoundedMath, SquaresAPairThatIsHalfNegated) {
  Program program(R"(
    !x = tensor<1x2x$T>
    !half = tensor<1x1x$T>
    func.func @f(%x: !x) -> (!x, tensor<1x$T>) {
      %low = opk.slice %x {axes = [1], starts = [0], ends = [1]} : (!x) -> !half
      %high = opk.slice %x {axes = [1], starts = [1], ends = [2]} : (!x) -> !half
      %negated = arith.negf %high : !half
      %turned = opk.concat %negated, %low {axis = 1} : (!half, !half) -> !x
      %squares = opk.mul %turned, %turned : (!x, !x) -> !x
      %y = opk.add %x, %squares : (!x, !x) -> !x
      %sum = opk.reduce_sum %y {axes = [1]} : (!x) -> tensor<1x$T>
      return %y, %sum : !x, tensor<1x$T>
    })",
                  type);
  EXPECT_EQ(check(program, {filled({1, 2}, type, {2, 3})})[0],
            Numbers({11, 7}));
}

} // namespace
} // namespace opk::test
