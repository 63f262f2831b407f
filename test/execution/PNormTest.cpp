//===- PNormTest.cpp - opk.p_norm and opk.p_norm_grad ---------------------===//

#include "Groups.h"

#include "llvm/ADT/StringExtras.h"

namespace opk::test {
namespace {

const Numbers orders = {2, 1, 3, 2.5, 0.5, 0, -1, -2.5, inf, -inf};

/// Zeros, infinities, NaN, and ties for the least and the greatest magnitude.
const std::vector<Group> hardGroups = {
    {0, 0, -0.0, 0},    {NAN, 1, 0, -1},      {0, 0, 0, -3}, {NAN, 1, -inf, 1},
    {NAN, 0, inf, NAN}, {inf, inf, inf, inf}, {1, 9, -9, 9}, {2, -0.5, 2, 0.5}};

/// Groups whose squares leave the type's range, though their norms do not.
std::vector<Group> getExtremeGroups(ElementType type, int64_t length) {
  double large = getLargest(type) / double(2 * length);
  double small = 64 * getUlp(type, 0) * double(length);
  return {{large, large, -large, large / 3},
          {small, small, -small, 3 * small},
          {1, 1, 1, getLargest(type) / 2},
          {1, 5 * getUlp(type, 0), 1, 1}};
}

/// A norm and its gradient. Both programs take x, out, dy and then `p` as a
/// host scalar, which `clause` may use.
class Norm {
public:
  Norm(const std::string &clause, const std::string &x, const std::string &y,
       ElementType type)
      : forward(oneOp("opk.p_norm %a " + clause, {x, y, y, hostF64}, {y}),
                type),
        backward(oneOp("opk.p_norm_grad %a, %b, %c " + clause,
                       {x, y, y, hostF64}, {x}),
                 type) {}

  /// Gives the norms, and then the gradient.
  std::pair<Report, Report> operator()(const Tensor &x, const Tensor &dy,
                                       double p,
                                       const Scenario &scenario = {}) const {
    SCOPED_TRACE("p = " + std::to_string(p));
    Tensors arguments = {x, dy, dy, filled({}, F64, {p})};
    Report norms = check(forward, arguments, scenario);
    if (!norms)
      return {};
    arguments[1] = norms.outcome.results[0];
    return {norms, check(backward, arguments, scenario)};
  }

private:
  Program forward, backward;
};

/// Checks a norm of the rows of a dynamic matrix.
void checkRows(const Norm &norm, double p, ElementType type) {
  auto run = [&](const Tensor &x, const Scenario &scenario = {}) {
    norm(x, random({x.getShape()[0]}, type), p, scenario);
  };
  for (const Shape &shape :
       Shapes{{0, 3}, {3, 0}, {1, 1}, {37, 8}, {5, 807}, {1, 20001}})
    run(random(shape, type), p < 1 ? misaligned : Scenario());
  for (int64_t length : {3, 64, 1025}) {
    run(makeGroups(hardGroups, length, type));
    if (std::abs(p) >= 1)
      run(makeGroups(getExtremeGroups(type, length), length, type));
  }
}

OPK_TYPED_SUITE(PNorm, F16, BF16, F32, F64);

// A host order compiles every formula, so only two types have one.
TEST_P(PNorm, DynamicRows) {
  if (type == BF16 || type == F32)
    return checkRows(Norm("{axes = [1], p = 2.5}", "?x?x$T", "?x$T", type), 2.5,
                     type);
  Norm norm("p(%d) {axes = [1]}", "?x?x$T", "?x$T", type);
  for (double p : orders)
    checkRows(norm, p, type);

  Tensor x = filled({1, 4}, type, {4, -4, 0, 1}), dy = filled({1}, type, {6});
  EXPECT_EQ(norm(x, dy, inf).second[0], (Numbers{3, -3, 0, 0}));
  EXPECT_EQ(norm(x, dy, 0).first[0], Numbers{3});
  EXPECT_EQ(norm(x, dy, 0).second[0], Numbers(4, 0));
  EXPECT_EQ(norm(x, dy, -2).first[0], Numbers{0});
  EXPECT_EQ(norm(random({1, 0}, type), dy, -1).first[0], Numbers{inf});
}

TEST_P(PNorm, StaticRowsOfTheDefaultOrder) {
  Norm norm("{axes = [-1], keepdim = true}", "4x1000x$T", "4x1x$T", type);
  for (const Tensor &x : {random({4, 1000}, type),
                          makeGroups(getExtremeGroups(type, 1000), 1000, type)})
    norm(x, random({4, 1}, type), 2);
}

TEST(PNormForms, StaticColumnsOfEachOrder) {
  for (double p : orders) {
    std::string bits = llvm::utohexstr(encodeFloat(F64, p));
    Norm norm("{axes = [0], p = 0x" + bits + " : f64}", "300x8x$T", "8x$T",
              F32);
    Tensor dy = random({8}, F32);
    norm(random({300, 8}, F32), dy, p, misaligned);
    norm(makeGroups(hardGroups, 300, F32, /*asColumns=*/true), dy, p);
    std::vector<Group> extremes = getExtremeGroups(F32, 300);
    extremes.resize(8, {NAN, 1, 1, 1});
    if (std::abs(p) >= 1)
      norm(makeGroups(extremes, 300, F32, /*asColumns=*/true), dy, p);
  }
}

TEST(PNormForms, StaticallyOverNothing) {
  checkStatic(
      {{"opk.p_norm %a", {"0xf32"}, {"f32"}},
       {"opk.p_norm %a {p = -1}", {"0xf32"}, {"f32"}},
       {"opk.p_norm %a {axes = [1], p = -2.5}", {"3x0xf32"}, {"3xf32"}}},
      F32);
}

TEST(PNormForms, OtherAxesAndAnF32Result) {
  Tensor x = random({6, 5, 40}, F16);
  Norm("{axes = [0, 2], p = 3}", "6x5x40xf16", "5xf32",
       F16)(x, random({5}, F32), 3);
  Norm("", "6x5x40xf16", "f32", F16)(x, random({}, F32), 2);
  Norm("{axes = []}", "6x5x40xf16", "6x5x40xf16", F16)(x, x, 2);
}

TEST(PNormForms, OfNothingIsStoredBesideItsGradient) {
  for (std::string schedule : {"", "fallback"}) {
    Program program(R"(
      !x = tensor<0x9xf32>
      func.func @f(%x: !x, %dy: tensor<f32>) -> (!x, tensor<f32>) {
        %norm = opk.p_norm %x : (!x) -> tensor<f32>
        %dx = opk.p_norm_grad %x, %norm, %dy : (!x, tensor<f32>, tensor<f32>) -> !x
        return %dx, %norm : !x, tensor<f32>
      })",
                    F32, {.schedule = schedule});
    EXPECT_EQ(check(program, makeArguments(program))[1], Numbers{0});
  }
}

} // namespace
} // namespace opk::test
