//===- PropagationTest.cpp - Bounds on operands that may be infinite ------===//
//
// An operand that is either a number or an infinity is an interval with one
// finite end. Whatever an op may give for a number in it, it may give for the
// interval.
//
//===----------------------------------------------------------------------===//

#include "Fixture.h"

#include "llvm/Support/FormatVariadic.h"

namespace opk::reference {
namespace {

/// A function in which `op` has `%a` or `%otherwise`, as its `%x`. Which one is
/// unspecified if `%choice` is NaN.
std::string choose(llvm::StringRef op, llvm::StringRef resultType) {
  return llvm::formatv(R"(
    !v = tensor<4xf32>
    !s = tensor<f32>
    func.func @f(%choice: !s, %a: !v, %otherwise: !v) -> {1} {{
      %v = arith.constant dense<[0.7, -1.3, 0.4, 2.1]> : !v
      %s = arith.constant dense<0.6> : !s
      %whole = arith.fptosi %choice : !s to tensor<i32>
      %which = arith.trunci %whole : tensor<i32> to tensor<i1>
      %x = opk.where %which, %a, %otherwise : (tensor<i1>, !v, !v) -> !v
      {0}
      return %y : {1}
    })",
                       op, resultType);
}

/// Ops that make `%y` of `%x`, and its type. `gelu` is held to less than this:
/// its S of |x| would excuse any result where x may be -inf.
constexpr std::pair<const char *, const char *> ops[] = {
    {"%y = opk.add %x, %v : (!v, !v) -> !v", "!v"},
    {"%y = opk.div %v, %x : (!v, !v) -> !v", "!v"},
    {"%y = arith.remf %v, %x : !v", "!v"},
    {"%y = opk.lerp %x, %v, %v : (!v, !v, !v) -> !v", "!v"},
    {"%y = opk.lerp %v, %x, %v : (!v, !v, !v) -> !v", "!v"},
    {"%y = opk.lerp %v, %s, %x : (!v, !s, !v) -> !v", "!v"},
    {"%y = opk.reduce_sum %x : (!v) -> !s", "!s"},
    {"%y = opk.reduce_mean %x : (!v) -> !s", "!s"},
    {"%y = opk.reduce_prod %x : (!v) -> !s", "!s"},
    {"%y = opk.logsumexp %x : (!v) -> !s", "!s"},
    {"%y = opk.logsumexp_grad %x, %s, %s : (!v, !s, !s) -> !v", "!v"},
    {"%y = opk.softmax %x : (!v) -> !v", "!v"},
    {"%y = opk.softmax %x {log = true} : (!v) -> !v", "!v"},
    {"%y = opk.p_norm %x : (!v) -> !s", "!s"},
    {"%y = opk.p_norm %x {p = -1.5} : (!v) -> !s", "!s"},
    {"%y = opk.p_norm_grad %x, %s, %s : (!v, !s, !s) -> !v", "!v"},
    {"%y = opk.cumprod %x {axis = 0} : (!v) -> !v", "!v"},
    {"%y = opk.cumprod_grad %x, %v, %v {axis = 0} : (!v, !v, !v) -> !v", "!v"},
    {"%y = opk.cumprod_grad %v, %x, %v {axis = 0} : (!v, !v, !v) -> !v", "!v"},
    {"%y = opk.cumprod_grad %v, %v, %x {axis = 0} : (!v, !v, !v) -> !v", "!v"},
    {"%y, %d = opk.lerp_grad %s, %v, %x, %v : (!s, !v, !v, !v) -> (!s, !v)",
     "!s"},
    {"%y, %d = opk.lerp_grad %s, %v, %v, %x : (!s, !v, !v, !v) -> (!s, !v)",
     "!s"},
    {"%d, %y = opk.lerp_grad %v, %s, %v, %x : (!v, !s, !v, !v) -> (!v, !s)",
     "!s"},
    {"%d, %y = opk.prelu_grad %v, %v, %x {axis = 0} : (!v, !v, !v) -> (!v, !v)",
     "!v"},
    {"%y = opk.rms_norm %x : (!v) -> !v", "!v"},
    {"%y = opk.rms_norm %v scale(%x) : (!v, !v) -> !v", "!v"},
    {"%y, %m, %q = opk.layer_norm %x : (!v) -> (!v, !s, !s)", "!v"},
    {"%n, %y, %q = opk.layer_norm %x : (!v) -> (!v, !s, !s)", "!s"},
    {"%n, %m, %y = opk.layer_norm %x : (!v) -> (!v, !s, !s)", "!s"},
    {"%y, %m, %q = opk.layer_norm %v scale(%x) : (!v, !v) -> (!v, !s, !s)",
     "!v"},
    {"%y, %m, %q = opk.layer_norm %v bias(%x) : (!v, !v) -> (!v, !s, !s)",
     "!v"},
    {"%y, %w, %b = opk.layer_norm_grad %x, %s, %s, %v"
     "    : (!v, !s, !s, !v) -> (!v, !v, !v)",
     "!v"},
    {"%y, %w, %b = opk.layer_norm_grad %v, %s, %s, %x"
     "    : (!v, !s, !s, !v) -> (!v, !v, !v)",
     "!v"},
    {"%d, %y, %b = opk.layer_norm_grad %x, %s, %s, %v"
     "    : (!v, !s, !s, !v) -> (!v, !v, !v)",
     "!v"},
    {"%d, %y, %b = opk.layer_norm_grad %v, %s, %s, %x"
     "    : (!v, !s, !s, !v) -> (!v, !v, !v)",
     "!v"},
    {"%d, %w, %y = opk.layer_norm_grad %v, %s, %s, %x"
     "    : (!v, !s, !s, !v) -> (!v, !v, !v)",
     "!v"},
};

/// Whether `function` admits, where it may have chosen either of `numbers` and
/// `other`, all that it does for `between` alone.
testing::AssertionResult admitsNoLess(mlir::func::FuncOp function,
                                      const Tensor &numbers,
                                      const Tensor &other,
                                      const Tensor &between) {
  auto run = [&](double choice, const Tensor &a, const Tensor &otherwise) {
    return llvm::cantFail(
               predict(function, {of("f32", {choice}), a, otherwise}))
        .results.front();
  };
  BoundedTensor alone = run(1, between, other);
  // The reference's own value may come from either.
  for (const BoundedTensor &either :
       {run(NAN, numbers, other), run(NAN, other, numbers)})
    for (int64_t i = 0; i < alone.size(); ++i)
      if (either[i].low > alone[i].low || either[i].high < alone[i].high ||
          either[i].mayBeNaN < alone[i].mayBeNaN)
        return testing::AssertionFailure()
               << llvm::formatv("element {0} is from {1:e9} to {2:e9}, which "
                                "does not hold {3:e9} to {4:e9}",
                                i, either[i].low, either[i].high, alone[i].low,
                                alone[i].high)
                      .str();
  return testing::AssertionSuccess();
}

TEST(Propagation, AnOperandThatMayBeInfiniteKeepsItsFiniteMembersBounds) {
  const std::vector<double> rows[] = {{1.5, -2.25, 0.3, 0.9},
                                      {1001, 1002, 1003.5, 999},
                                      {-1001, -1002, -1003.5, -999}};
  for (auto [op, type] : ops) {
    mlir::func::FuncOp function = parse(choose(op, type));
    ASSERT_TRUE(function) << op;
    for (const std::vector<double> &row : rows)
      for (double infinity : {-inf, inf})
        for (int count : {1, 2, 4}) {
          auto startWith = [&](double first) {
            std::vector<double> values = row;
            std::fill_n(values.begin(), count, first);
            return of("4xf32", values);
          };
          Tensor numbers = of("4xf32", row), other = startWith(infinity);
          for (const Tensor &between :
               {numbers, startWith(std::copysign(1e6, infinity))})
            EXPECT_TRUE(admitsNoLess(function, numbers, other, between))
                << op << ", from " << between.getNumber(0) << ", with " << count
                << " of " << infinity;
        }
  }
}

TEST(Propagation, TheFiniteEndOfASumHasTheContractsToleranceAndNoMore) {
  std::string program = choose("%y = opk.reduce_sum %x : (!v) -> !s", "!s");
  auto judge = [&](double infinity, double sum) {
    return verdict(
        program,
        {of("f32", {NAN}), of("4xf32", {infinity}), of("4xf32", {500, -500})},
        of("f32", {sum}));
  };
  for (double sign : {-1, 1}) {
    EXPECT_RIGHT(judge(-sign * inf, -sign * inf));
    EXPECT_RIGHT(judge(-sign * inf, sign * 0.0199));
    EXPECT_WRONG(judge(-sign * inf, sign * 0.0201), "wrong");
    EXPECT_WRONG(judge(-sign * inf, NAN), "wrong");
  }
}

} // namespace
} // namespace opk::reference
