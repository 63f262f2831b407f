//===- MapTest.cpp - opk's elementwise ops --------------------------------===//

#include "Harness.h"

namespace opk::test {
namespace {

/// Both sides of the vector width, of a warp's share and of a block's.
std::vector<int64_t> getLengths(int64_t vector) {
  std::vector<int64_t> lengths = {0, 1};
  for (int64_t vectors : {1, 2, 32, 256, 1024})
    for (int64_t extra : {-1, 0, 1})
      lengths.push_back(vectors * vector + extra);
  return lengths;
}

/// Checks a program whose arguments are all flat, at every length.
void checkLengths(const Program &program, int64_t vector) {
  if (!program)
    return;
  for (int64_t length : getLengths(vector)) {
    Tensors arguments;
    for (const host::Parameter &parameter :
         program.getFunction().getArguments())
      arguments.push_back(random({length}, parameter.spec.type));
    checkEveryAlignment(program, arguments);
  }
}

/// Every value of a 16-bit type; for a wider one, the range where gelu bends.
Tensor getCurve(ElementType type) {
  Tensor x({type, {1 << 16}});
  for (int64_t i = 0; i < x.size(); ++i) {
    if (getBitWidth(type) == 16)
      x.setBits(i, i);
    else
      x.setFloat(i, double(i - (1 << 15)) / 2047);
  }
  return x;
}

/// Each power of two in the type, with both signs.
Tensor getMagnitudes(ElementType type) {
  Numbers values;
  for (int exponent = std::ilogb(getUlp(type, 0));
       exponent <= std::ilogb(getLargest(type)); ++exponent)
    values.insert(values.end(),
                  {std::ldexp(1, exponent), std::ldexp(-1, exponent)});
  return filled({std::ssize(values)}, type, values);
}

OPK_TYPED_SUITE(NumberMaps, F16, BF16, F32, F64, I32, I64);

TEST_P(NumberMaps, AddSubMulDiv) {
  Program program(R"(
    !t = tensor<?x$T>
    func.func @f(%x: !t, %y: !t) -> (!t, !t, !t, !t) {
      %sum = opk.add %x, %y : (!t, !t) -> !t
      %difference = opk.sub %x, %y : (!t, !t) -> !t
      %product = opk.mul %x, %y : (!t, !t) -> !t
      %quotient = opk.div %x, %y : (!t, !t) -> !t
      return %sum, %difference, %product, %quotient : !t, !t, !t, !t
    })",
                  type);
  checkLengths(program, vector);
  check(program, combine({getSpecialValues(type), getSpecialValues(type)}));
  for (int64_t length : {int64_t(0), vector, 9 * vector + 1}) {
    checkEveryAlignment(program, {random({1}, type), random({length}, type)});
    checkEveryAlignment(program, {random({length}, type), random({1}, type)});
  }
}

TEST_P(NumberMaps, FMin) {
  Program program(oneOp("opk.fmin %a, %b", {"?x$T", "?x$T"}, {"?x$T"}), type);
  checkLengths(program, vector);
  check(program, combine({getSpecialValues(type), getSpecialValues(type)}));
  checkBothWays(program, {random({1}, type), random({9 * vector + 1}, type)});
  checkStatic({{"opk.fmin %a, %b", {"9x1x$T", "35x$T"}, {"9x35x$T"}}}, type);
  if (!isFloat(type))
    return;

  // One NaN gives the other operand, and a tie gives x.
  Report report = check(program, {filled({4}, type, {NAN, 2, 0.0, -0.0}),
                                  filled({4}, type, {1, NAN, -0.0, 0.0})});
  ASSERT_TRUE(report);
  EXPECT_TRUE(report.outcome.results[0] ==
              filled({4}, type, {1, 2, 0.0, -0.0}));
}

OPK_TYPED_SUITE(Selection, I1, I8, I32, I64, F16, BF16, F32, F64);

TEST_P(Selection, WhereKeepsEveryBit) {
  Program program(
      oneOp("opk.where %a, %b, %c", {"?xi1", "?x$T", "?x$T"}, {"?x$T"}), type);
  checkLengths(program, vector);

  // -0, signalling NaNs and their payloads among them.
  Tensor bits({type, {4096}});
  for (int64_t i = 0; i < bits.size(); ++i)
    bits.setBits(i, uint64_t(i) << std::max<int>(getBitWidth(type) - 12, 0) |
                        (i % 3 == 0 ? 1 : 0));
  for (double mask : {0, 1})
    check(program, {filled({1}, I1, {mask}), bits, bits});
  check(program, {random({4096}, I1), bits, random({1}, type)});
  check(program, {random({4096}, I1), random({1}, type), bits}, misaligned);
}

OPK_TYPED_SUITE(FloatMaps, F16, BF16, F32, F64);

// Only a GPU runs the instructions that LLVM selects for a constant operand.
TEST_P(FloatMaps, FMinOfAConstantZeroKeepsItsSign) {
  Program program(R"(
    func.func @f(%y: tensor<4x$T>) -> tensor<4x$T> {
      %x = arith.constant dense<0.0> : tensor<4x$T>
      %z = opk.fmin %x, %y : (tensor<4x$T>, tensor<4x$T>) -> tensor<4x$T>
      return %z : tensor<4x$T>
    })",
                  type);
  Report report = check(program, {filled({4}, type, {-0.0, 0.0, NAN, -1})});
  ASSERT_TRUE(report);
  EXPECT_TRUE(report.outcome.results[0] == filled({4}, type, {0, 0, 0, -1}));
}

TEST_P(FloatMaps, Gelu) {
  for (std::string form : {"", "{approximate = true}"}) {
    Program program(oneOp("opk.gelu %a " + form, {"?x$T"}, {"?x$T"}), type);
    checkLengths(program, vector);
    check(program, {getCurve(type)});
    check(program, {getMagnitudes(type)});
    check(program, {getSpecialValues(type)});
    EXPECT_EQ(check(program, {filled({2}, type, {-inf, inf})})[0],
              (Numbers{0, inf}));
  }
}

TEST_P(FloatMaps, GeluGrad) {
  for (std::string form : {"", "{approximate = true}"}) {
    Program program(
        oneOp("opk.gelu_grad %a, %b " + form, {"?x$T", "?x$T"}, {"?x$T"}),
        type);
    checkLengths(program, vector);
    for (const Tensor &x : {getCurve(type), getMagnitudes(type)})
      check(program, {x, random({x.size()}, type)});
    check(program,
          combine({getSpecialValues(type),
                   filled({5}, type, {0, -1, NAN, getUlp(type, 0), 1e4})}));
    for (const Tensor &x : {getCurve(type), getMagnitudes(type)})
      check(program, {x, filled({x.size()}, type, {inf, -inf})});
    EXPECT_EQ(check(program, {filled({2}, type, {-inf, inf}),
                              filled({2}, type, {3})})[0],
              (Numbers{0, 3}));
  }
}

TEST_P(FloatMaps, Lerp) {
  Program program(
      oneOp("opk.lerp %a, %b, %c", {"?x$T", "?x$T", "?x$T"}, {"?x$T"}), type);
  checkLengths(program, vector);
  Tensor ends = getSpecialValues(type);
  Tensor weights =
      filled({10}, type, {0, 1, 0.49, 0.5, -0.49, -0.5, 3, inf, -inf, NAN});
  check(program, combine({ends, ends, weights}));

  // The product alone would overflow.
  double largest = getLargest(type);
  EXPECT_EQ(
      check(program, {filled({1}, type, {0}), filled({1}, type, {largest}),
                      filled({1}, type, {-0.5})})[0],
      Numbers{-largest / 2});

  // The distance would overflow. In f64 that is the formula's own result.
  if (type != F64)
    EXPECT_EQ(check(program, {filled({3}, type, {-largest}),
                              filled({3}, type, {largest}),
                              filled({3}, type, {0, 0.5, 1})})[0],
              (Numbers{-largest, 0, largest}));

  // The two forms make the ends exact.
  Tensor x = random({99}, type), y = random({99}, type);
  EXPECT_EQ(check(program, {x, y, filled({1}, type, {0})})[0], toNumbers(x));
  EXPECT_EQ(check(program, {x, y, filled({1}, type, {1})})[0], toNumbers(y));
}

TEST_P(FloatMaps, PreluAlongChannels) {
  Program program(oneOp("opk.prelu %a, %b", {"?x?x?x$T", "?x$T"}, {"?x?x?x$T"}),
                  type);
  for (const Shape &shape : {Shape{2, 3, 49}, Shape{3, 5, 4 * vector},
                             Shape{5, 67, 1}, Shape{9, 7, 3}, Shape{1, 1, 1},
                             Shape{2, 2, 5000}, Shape{0, 3, 4}, Shape{2, 0, 4}})
    for (int64_t slopes : {shape[1], int64_t(1)})
      checkEveryAlignment(program,
                          {random(shape, type), random({slopes}, type)});

  // A NaN or infinite slope does not touch a positive input.
  Tensor slopes = getSpecialValues(type);
  int64_t count = slopes.size();
  check(program, {filled({1, count, count}, type, toNumbers(slopes)), slopes});
}

TEST(Prelu, EachRankOfAlpha) {
  struct Case {
    const char *attributes;
    Shape x, alpha;
  };
  for (const Case &next :
       std::vector<Case>{{"", {}, {}},
                         {"", {37}, {}},
                         {"", {37}, {1}},
                         {"{axis = 0}", {5, 24}, {5}},
                         {"{axis = -1}", {3, 7, 7, 12}, {12}},
                         {"{axis = 2}", {2, 3, 4, 5}, {4}},
                         {"", {3, 4, 9}, {4, 9}},
                         {"", {3, 4, 2, 8}, {4, 1, 8}}}) {
    std::string x = formatExtents(next.x) + "f16";
    checkEveryAlignment(
        Program(oneOp(std::string("opk.prelu %a, %b ") + next.attributes,
                      {x, formatExtents(next.alpha) + "f16"}, {x})),
        {random(next.x, F16), random(next.alpha, F16)});
  }
}

TEST(Prelu, DynamicSlopeForEachElement) {
  Program program(
      oneOp("opk.prelu %a, %b", {"?x?x?xf32", "?x?xf32"}, {"?x?x?xf32"}));
  for (int64_t width : {8, 9})
    for (const Shape &alpha :
         {Shape{5, width}, Shape{1, width}, Shape{5, 1}, Shape{1, 1}})
      checkEveryAlignment(program,
                          {random({3, 5, width}, F32), random(alpha, F32)});
}

TEST(Broadcasting, AnyDynamicExtentMayBeOne) {
  Program program(oneOp("opk.lerp %a, %b, %c",
                        {"?x?x?xf16", "?x?x?xf16", "?x?xf16"}, {"?x?x?xf16"}));
  for (const Shape &shape : {Shape{3, 5, 16}, Shape{3, 5, 7}, Shape{2, 0, 8}})
    for (unsigned mask = 0; mask < 256; ++mask)
      check(program,
            {random(squeeze(shape, mask), F16),
             random(squeeze(shape, mask >> 3), F16),
             random(squeeze({shape[1], shape[2]}, mask >> 6), F16)},
            mask % 3 == 0 ? misaligned : Scenario());
}

TEST(Broadcasting, DynamicAgainstStatic) {
  Program program(
      oneOp("opk.mul %a, %b", {"?x12xf32", "5x?xf32"}, {"5x12xf32"}));
  for (int64_t rows : {1, 5})
    for (int64_t width : {1, 12})
      checkEveryAlignment(program,
                          {random({rows, 12}, F32), random({5, width}, F32)});
}

TEST(Broadcasting, DynamicRankEight) {
  std::string type = formatExtents(Shape(8, -1)) + "i32";
  Program program(oneOp("opk.sub %a, %b", {type, type}, {type}));
  for (const Shape &shape :
       {Shape{2, 3, 2, 2, 3, 2, 2, 4}, Shape{3, 2, 1, 2, 2, 3, 2, 3}})
    for (unsigned mask : {0x00, 0x55, 0x0f, 0x81, 0xff})
      for (unsigned other : {0u, ~mask})
        check(program, {random(squeeze(shape, mask), I32),
                        random(squeeze(shape, other), I32)});
}

TEST(Broadcasting, StaticRanksZeroToEight) {
  Shape shape;
  for (int64_t extent : {5, 3, 2, 1, 2, 3, 2, 2, 0}) {
    Shape x = squeeze(shape, 0x55), y = squeeze(shape, 0xaa);
    Shape mask(llvm::ArrayRef(shape).take_back(shape.size() / 2));
    Program program(oneOp("opk.where %a, %b, %c",
                          {formatExtents(mask) + "i1", formatExtents(x) + "f32",
                           formatExtents(y) + "f32"},
                          {formatExtents(shape) + "f32"}));
    checkEveryAlignment(program,
                        {random(mask, I1), random(x, F32), random(y, F32)});
    shape.insert(shape.begin(), extent);
  }
}

TEST(Broadcasting, StaticRowsAndColumns) {
  for (const Shape &shape : {Shape{70001, 3}, Shape{33, 807}, Shape{33, 64},
                             Shape{1, 1}, Shape{0, 8}, Shape{8, 0}}) {
    Shape row = {shape[1]}, column = {shape[0], 1};
    Program program(
        oneOp("opk.lerp %a, %b, %c",
              {formatExtents(shape) + "f16", formatExtents(row) + "f16",
               formatExtents(column) + "f16"},
              {"?x?xf16"}));
    checkEveryAlignment(
        program, {random(shape, F16), random(row, F16), random(column, F16)});
  }
}

} // namespace
} // namespace opk::test
