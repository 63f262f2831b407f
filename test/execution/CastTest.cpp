//===- CastTest.cpp - opk.cast --------------------------------------------===//

#include "Harness.h"

#include "llvm/ADT/Sequence.h"

namespace opk::test {
namespace {

/// Every value of a narrow type. Of a wide one, those where a conversion turns:
/// the powers of two and the ties of each narrower float, with their
/// neighbours.
Tensor getInputs(ElementType type) {
  std::vector<uint64_t> bits;
  if (getBitWidth(type) <= 16) {
    llvm::append_range(bits, llvm::seq(uint64_t(1) << getBitWidth(type)));
  } else {
    Tensor special = getSpecialValues(type);
    for (int64_t i : llvm::seq(special.size()))
      bits.push_back(special.getBits(i));
    Numbers fractions = {1, 1.75 + 0x1p-4};
    for (int precision : {3, 4, 8, 11, 24})
      for (double half : {std::ldexp(1, -precision), std::ldexp(3, -precision)})
        fractions.insert(fractions.end(), {1 + half, 2 - half});
    for (int exponent : isFloat(type) ? llvm::seq(-151, 130) : llvm::seq(0, 63))
      for (double fraction : fractions)
        for (double x : {std::ldexp(fraction, exponent),
                         std::ldexp(-fraction, exponent)}) {
          uint64_t middle = isFloat(type) ? encodeFloat(type, x) : int64_t(x);
          bits.insert(bits.end(), {middle - 1, middle, middle + 1});
        }
  }
  Tensor inputs({type, {std::ssize(bits)}});
  for (auto [i, each] : llvm::enumerate(bits))
    inputs.setBits(int64_t(i), each);
  return inputs;
}

void checkCasts(const Tensor &x, llvm::ArrayRef<ElementType> results,
                const BuildOptions &options = {}) {
  std::string extents = formatExtents({x.size()});
  for (const char *op : {"opk.cast %a", "opk.cast %a {saturate = true}"}) {
    std::vector<Step> steps;
    for (ElementType to : results)
      steps.push_back({op, {extents + getName(to).str()}});
    check(Program(severalOps({extents + "$T"}, steps), x.getType(), options),
          {x});
  }
}

OPK_TYPED_SUITE(Cast, I1, I8, I32, I64, F16, BF16, F32, F64, UI8, F8E4M3FN,
                F8E5M2);

TEST_P(Cast, ToEveryType) {
  checkCasts(getInputs(type), {I1, I8, UI8, I32, I64});
  checkCasts(getInputs(type), {F8E4M3FN, F8E5M2, F16, BF16, F32, F64});
}

OPK_TYPED_SUITE(CastWithoutFp8Instructions, F16, BF16, F32, F8E4M3FN, F8E5M2);

TEST_P(CastWithoutFp8Instructions, GivesTheSame) {
  checkCasts(getInputs(type), {F32, F8E4M3FN, F8E5M2}, {.architecture = 80});
}

Numbers castNumbers(const char *attributes, const Tensor &x, ElementType to) {
  std::string extents = formatExtents({x.size()});
  return check(Program(oneOp(std::string("opk.cast %a") + attributes,
                             {extents + "$T"}, {extents + getName(to).str()}),
                       x.getType()),
               {x})[0];
}

TEST(CastByHand, AtTheEndsOfARange) {
  const char *saturate = " {saturate = true}";
  Tensor x = filled({4}, F32, {464, -465, 61440, -inf});
  Numbers small = castNumbers("", x, F8E4M3FN);
  EXPECT_EQ(llvm::count(small, 448), 1);
  EXPECT_EQ(llvm::count_if(small, [](double y) { return std::isnan(y); }), 3);
  EXPECT_EQ(castNumbers(saturate, x, F8E4M3FN),
            (Numbers{448, -448, 448, -448}));
  EXPECT_EQ(castNumbers("", x, F8E5M2), (Numbers{448, -448, inf, -inf}));
  EXPECT_EQ(castNumbers(saturate, x, F8E5M2),
            (Numbers{448, -448, 57344, -57344}));
  EXPECT_EQ(castNumbers("", filled({4}, F16, {NAN, -3, 254.9, 300}), UI8),
            (Numbers{0, 0, 254, 255}));
  Tensor n = Tensor::fromIntegers({I32, {3}}, {-1, 200, 300});
  EXPECT_EQ(castNumbers("", n, UI8), (Numbers{255, 200, 44}));
  EXPECT_EQ(castNumbers(saturate, n, I8), (Numbers{-1, 127, 127}));
}

TEST(CastByHand, RoundsOnce) {
  EXPECT_EQ(castNumbers("", filled({1}, F64, {1.0625 + 0x1p-40}), F8E4M3FN),
            Numbers{1.125});
  int64_t aboveATie = (int64_t(257) << 54) + 1;
  EXPECT_EQ(castNumbers("", Tensor::fromIntegers({I64, {1}}, aboveATie), BF16),
            Numbers{258 * 0x1p54});
}

} // namespace
} // namespace opk::test
