//===- AlgorithmTest.cpp - What scans, counts and matrices have in common -===//

#include "Harness.h"

namespace opk::test {
namespace {

/// An op on `%x`, whose first result `%r#0` has the type `result`.
struct Algorithm {
  const char *name;
  /// What follows `%r:N = `, in which `!x` and `!r` are the types of those two.
  const char *op;
  int resultCount;
  const char *result;
  /// A shape that one block holds, and one that takes many.
  Shape small, large;
  /// Whether a map of the result has a kernel to join.
  bool fusesAfter = true;
};

const std::vector<Algorithm> algorithms = {
    {"CumProd",
     "opk.cumprod %x {axis = 1} : (!x) -> !r",
     1,
     "?x?xf32",
     {33, 49},
     {2, 100003}},
    {"CumProdGrad",
     "opk.cumprod_grad %x, %x, %x {axis = 0} : (!x, !x, !x) -> !r",
     1,
     "?x?xf32",
     {49, 33},
     {30001, 5}},
    {"Histogram",
     "opk.histogram %x : (!x) -> !r",
     1,
     "100xi64",
     {16, 64},
     {3, 100003},
     false},
    {"KthValue",
     "opk.kthvalue %x {k = 10} : (!x) -> (!r, tensor<?xi64>)",
     2,
     "?xf32",
     {33, 49},
     {1, 200003}},
    {"Inverse",
     "opk.inverse %x : (!x) -> !r",
     1,
     "?x?xf32",
     {9, 9},
     {130, 130}},
    {"MatrixRank",
     "opk.matrix_rank %x : (!x) -> !r",
     1,
     "i64",
     {9, 12},
     {100, 130}}};

struct Algorithms : testing::TestWithParam<size_t> {
  /// The op, or with `hasMaps` the op between two maps that round nothing.
  Program compile(bool hasMaps) const {
    bool hasLast = hasMaps && algorithm.fusesAfter;
    return Program(
        std::string("!x = tensor<?x?xf32>\n!r = tensor<") + algorithm.result +
        ">\nfunc.func @f(" + (hasMaps ? "%a" : "%x") + ": !x) -> !r {\n" +
        (hasMaps ? "  %x = arith.negf %a : !x\n" : "") +
        "  %r:" + std::to_string(algorithm.resultCount) + " = " + algorithm.op +
        (hasLast ? "\n  %y = opk.add %r#0, %r#0 : (!r, !r) -> !r\n  return %y"
                 : "\n  return %r#0") +
        " : !r\n}");
  }

  /// Near 1, so that products stay in range and every one of them rounds.
  static Tensor makeInput(const Shape &shape) {
    return mapped(random(shape, F32), [](double v) {
      return std::copysign(std::exp(v / 512), -v);
    });
  }

  const Algorithm &algorithm = algorithms[GetParam()];
};

INSTANTIATE_TEST_SUITE_P(, Algorithms,
                         testing::Range(size_t(0), algorithms.size()),
                         [](const auto &info) {
                           return algorithms[info.param].name;
                         });

TEST_P(Algorithms, MapsAroundThemCostNoLaunch) {
  Tensor x = makeInput(algorithm.small);
  EXPECT_EQ(check(compile(false), {x}).launches.size(), 1U);
  EXPECT_EQ(checkBothWays(compile(true), {x}).launches.size(), 1U);
  checkBothWays(compile(true), {makeInput(algorithm.large)});
}

// A GPU finds another order of blocks by itself, and the emulator is told one.
TEST_P(Algorithms, GiveTheSameBitsEveryTime) {
  Program program = compile(false);
  Shape larger = algorithm.large;
  for (int64_t &extent : larger)
    extent *= getEmulator() ? 1 : 3;
  for (const Shape &shape : {algorithm.small, larger}) {
    Tensors arguments = {makeInput(shape)};
    Report first = check(program, arguments);
    ASSERT_TRUE(first);
    llvm::Expected<StagedCall> call =
        StagedCall::create(program.getFunction(), arguments);
    ASSERT_SUCCEEDS(call.takeError());
    for (uint64_t run = 1; run <= (getEmulator() ? 3 : 100); ++run) {
      setConditions({.reverseOrder = run % 2 == 1, .seed = run});
      llvm::Expected<host::Outcome> outcome = call->run();
      ASSERT_SUCCEEDS(outcome.takeError());
      ASSERT_TRUE(*outcome == first.outcome) << "in run " << run;
    }
  }
}

} // namespace
} // namespace opk::test
