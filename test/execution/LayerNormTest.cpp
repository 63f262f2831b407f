//===- LayerNormTest.cpp - opk.layer_norm ---------------------------------===//

#include "Harness.h"

namespace opk::test {
namespace {

/// A width for each kind of row schedule, in vectors.
constexpr int64_t rowVectors[] = {2, 32, 1024, 8192, 40000};

struct Rows {
  explicit Rows(ElementType type)
      : type(type),
        program(oneOp("opk.layer_norm %a scale(%b) bias(%c)",
                      {"?x?x$T", "?x$T", "?x$T"}, {"?x?x$T", "?x$S", "?x$S"}),
                type) {}

  Tensors getArguments(const Tensor &x) const {
    Shape row = {x.getShape()[1]};
    return {x, random(row, type), random(row, type)};
  }
  Report operator()(const Tensor &x, const Scenario &scenario = {}) const {
    return check(program, getArguments(x), scenario);
  }

  ElementType type;
  Program program;
};

void checkShapes(const Rows &rows, int64_t vector) {
  for (int64_t width = 0; width <= 4 * vector + 1; ++width)
    for (int64_t count : {0, 1, 37})
      rows(random({count, width}, rows.type));
  for (int64_t vectors : {1, 8, 96, 1024})
    for (int64_t extra : {-1, 0, 1})
      checkEveryAlignment(
          rows.program,
          rows.getArguments(random({3, vectors * vector + extra}, rows.type)));
  rows(random({70001, 3}, rows.type));
  rows(random({66000, vector}, rows.type));
}

/// The contract's bound on the variance grows with the mean, so it alone would
/// let E[x^2] - E[x]^2 pass.
void checkVarianceIsCentred(const Rows &rows, int64_t width) {
  double step =
      getUlp(rows.type, 1500) * (getBitWidth(rows.type) == 16 ? 1 : 4096);
  Report report =
      rows(filled({2, width}, rows.type, {1504 - step, 1504 + step}));
  for (double variance : report[2])
    EXPECT_NEAR(variance / (step * step), 1, 0.01) << "at width " << width;
}

void checkHardValues(const Rows &rows, int64_t width) {
  ElementType type = rows.type;
  rows(mapped(random({2, width}, type), [](double x) { return 1000 + x; }));
  checkVarianceIsCentred(rows, width);
  rows(filled({1, width}, type, {0.1}));
  rows(mapped(random({1, width}, type),
              [&](double x) { return 50 * x * getUlp(type, 0); }));

  // A first element far from the rest, and then one bad value a row, which must
  // not reach the last row.
  Tensor x = random({5, width}, type);
  x.setFloat(0, 30000);
  x.setFloat(width + width / 2, NAN);
  x.setFloat(2 * width, inf);
  x.setFloat(4 * width - 1, -inf);
  rows(x);
}

OPK_TYPED_SUITE(LayerNorm, F16, BF16, F32, F64);

TEST_P(LayerNorm, Dynamic) {
  Rows rows(type);
  checkShapes(rows, vector);
  for (int64_t vectors : rowVectors)
    checkHardValues(rows, vectors * vector + (vectors % 3 == 1 ? 1 : 0));
}

TEST_P(LayerNorm, TheBiasBringsAProductBackIntoRange) {
  double largest = getLargest(type);
  Report report =
      check(Rows(type).program, {filled({1, 4}, type, {3, -1, -1, -1}),
                                 filled({4}, type, {largest, 1, 1, 1}),
                                 filled({4}, type, {-largest, 0, 0, 0})});
  EXPECT_NEAR(report[0][0] / largest, std::sqrt(3) - 1, 0.01);
}

TEST_P(LayerNorm, Static) {
  for (const Shape &shape :
       {Shape{37, 4 * vector}, Shape{9, 807}, Shape{3, 1024 * vector},
        Shape{2, 8192 * vector}}) {
    std::string x = formatExtents(shape) + "$T";
    std::string row = formatExtents({shape[1]}) + "$T";
    std::string statistic = formatExtents({shape[0]}) + "$S";
    Program program(oneOp("opk.layer_norm %a scale(%b) bias(%c)", {x, row, row},
                          {x, statistic, statistic}),
                    type);
    Tensors arguments = {random(shape, type), random({shape[1]}, type),
                         random({shape[1]}, type)};
    check(program, arguments);
    check(program, arguments, misaligned);
  }
}

TEST(LayerNormForms, StaticShapesAndAxes) {
  struct Case {
    Shape shape;
    int axis;
  };
  for (const Case &next : std::vector<Case>{{{1}, 0},
                                            {{100}, -1},
                                            {{5, 1}, 1},
                                            {{0, 8}, 1},
                                            {{3, 0}, 1},
                                            {{4, 6}, 0},
                                            {{2, 3, 4, 5}, -2},
                                            {{2, 1, 3, 2, 2, 1, 3, 2}, 3}}) {
    llvm::ArrayRef<int64_t> shape = next.shape;
    size_t split = next.axis < 0 ? next.axis + shape.size() : next.axis;
    Shape row(shape.drop_front(split)), flat = {host::countElements(row)};
    std::string x = formatExtents(next.shape) + "f32";
    std::string statistic =
        formatExtents(Shape(shape.take_front(split))) + "f32";
    checkEveryAlignment(
        Program(
            oneOp("opk.layer_norm %a scale(%b) bias(%c) {begin_norm_axis = " +
                      std::to_string(next.axis) + "}",
                  {x, formatExtents(row) + "f32", formatExtents(flat) + "f32"},
                  {x, statistic, statistic})),
        {random(next.shape, F32), random(row, F32), random(flat, F32)});
  }
}

TEST(LayerNormForms, OptionalOperandsAndEpsilon) {
  std::vector<std::string> results = {"7x40xf16", "7xf32", "7xf32"};
  Tensor x = random({7, 40}, F16), parameter = random({40}, F16);
  check(Program(
            oneOp("opk.layer_norm %a {epsilon = 0.0}", {"7x40xf16"}, results)),
        {x});
  check(Program(oneOp("opk.layer_norm %a scale(%b) {epsilon = 0.5}",
                      {"7x40xf16", "40xf16"}, results)),
        {x, parameter});
  check(Program(oneOp("opk.layer_norm %a bias(%b)", {"7x40xf16", "40xf16"},
                      results)),
        {x, parameter});
  // The default epsilon matters where the spread is small.
  check(Program(oneOp("opk.layer_norm %a", {"7x40xf16"}, results)),
        {mapped(x, [](double v) { return v / 512; })});
}

TEST(LayerNormForms, F32ParametersForF64) {
  check(Program(oneOp("opk.layer_norm %a scale(%b) bias(%c)",
                      {"3x50xf64", "50xf32", "50xf64"},
                      {"3x50xf64", "3xf64", "3xf64"})),
        {random({3, 50}, F64), random({50}, F32), random({50}, F64)});
}

TEST(LayerNormForms, DynamicRankFourWithF32ParametersAndHostEpsilon) {
  Program program(R"(
    !x = tensor<?x?x?x?xbf16>
    !s = tensor<?x?xf32>
    func.func @f(%x: !x, %w: !s, %b: tensor<?xf32>, %e: f64) -> (!x, !s, !s) {
      %y, %mean, %variance = opk.layer_norm %x scale(%w) bias(%b) epsilon(%e)
          {begin_norm_axis = 2} : (!x, !s, tensor<?xf32>, f64) -> (!x, !s, !s)
      return %y, %mean, %variance : !x, !s, !s
    })");
  for (const Shape &shape :
       {Shape{2, 3, 4, 8}, Shape{3, 1, 7, 7}, Shape{1, 2, 64, 200},
        Shape{2, 2, 33, 1}, Shape{2, 0, 3, 3}, Shape{2, 2, 0, 3}})
    for (double epsilon : {1e-12, 2.0})
      checkEveryAlignment(program, {random(shape, BF16),
                                    random({shape[2], shape[3]}, F32),
                                    random({shape[2] * shape[3]}, F32),
                                    filled({}, F64, {epsilon})});
}

} // namespace
} // namespace opk::test
