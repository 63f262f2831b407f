//===- FactsTest.cpp - Layouts, named extents and alignments --------------===//

#include "Harness.h"

#include "llvm/Support/FormatVariadic.h"

namespace opk::test {
namespace {

std::string softmaxOfChannels(const char *given, const char *returned) {
  return llvm::formatv(R"(
    !x = tensor<?x16x?x?xf16>
    func.func @f(%x: !x {0}) -> (!x {1}) {{
      %y = opk.softmax %x {{axis = 1} : (!x) -> !x
      return %y : !x
    })",
                       given, returned);
}

TEST(Facts, ChannelsLastTakesOneLaunch) {
  const char *last = "{opk.layout = [0, 2, 3, 1]}";
  Program program(softmaxOfChannels(last, last));
  for (const Shape &shape :
       Shapes{{2, 16, 5, 7}, {1, 16, 1, 1}, {3, 16, 1, 40}}) {
    Report report = checkBothWays(program, {random(shape, F16)});
    EXPECT_EQ(report.launches.size(), 1U);
    EXPECT_EQ(report.workspaceSize, 0U);
  }
  check(program, {random({0, 16, 2, 2}, F16)});
}

TEST(Facts, AResultInAnotherLayoutMayStillBeInPlace) {
  Program program(
      softmaxOfChannels("{opk.layout = [3, 0, 2, 1]}",
                        "{opk.layout = [1, 2, 0, 3], opk.may_alias = 0}"));
  for (bool inPlace : {false, true})
    check(program, {random({3, 16, 4, 9}, F16)},
          {.layout = {.inPlace = inPlace}});
}

TEST(Facts, AViewHasItsUnitStrideInTheLastOfItsLayout) {
  const char *view = "{opk.layout = [0, 3, 2, 1], opk.strided}";
  Program program(softmaxOfChannels(view, view));
  for (Strides strides : {Strides::Dense, Strides::Aligned, Strides::Odd,
                          Strides::Reversed, Strides::Transposed})
    check(program, {random({3, 16, 4, 5}, F16)},
          {.layout = {.strides = strides}});
}

TEST(Facts, EqualKernelsShareNoPromise) {
  Program program(R"(
    !x = tensor<4096xf32>
    !s = tensor<f32>
    func.func @f(%a: !s, %b: !s, %c: !s, %d: !s) -> (!x {opk.alignment = 16}, !x {opk.alignment = 16}, !x, !x) {
      %p = opk.expand %a {shape = [4096]} : (!s) -> !x
      %q = opk.expand %b {shape = [4096]} : (!s) -> !x
      %r = opk.expand %c {shape = [4096]} : (!s) -> !x
      %s = opk.expand %d {shape = [4096]} : (!s) -> !x
      return %p, %q, %r, %s : !x, !x, !x, !x
    })");
  checkBothWays(program, makeArguments(program));
}

std::string addSoftmaxAndNorm(const char *facts, const char *result,
                              const char *assumed) {
  return llvm::formatv(R"(
    !x = tensor<?x?xf16>
    func.func @f(%x: !x {0}, %r: !x {0}) -> (!x {1}) {2} {{
      %p = opk.softmax %x : (!x) -> !x
      %s = opk.add %p, %r : (!x, !x) -> !x
      %y = opk.rms_norm %s : (!x) -> !x
      return %y : !x
    })",
                       facts, result, assumed);
}

TEST(Facts, EachPromiseDropsKernels) {
  const char *named = R"({opk.dims = ["m", "n"]})";
  const char *aligned = R"({opk.dims = ["m", "n"], opk.alignment = 16})";
  const char *bounded = "attributes {opk.assume = {m = {max = 65536}, n = {min "
                        "= 512, max = 1024, multiple_of = 8}}}";
  size_t before = SIZE_MAX;
  for (const std::string &text :
       {addSoftmaxAndNorm("", "", ""), addSoftmaxAndNorm(named, "", ""),
        addSoftmaxAndNorm(named, "", bounded),
        addSoftmaxAndNorm(aligned, "{opk.alignment = 16}", bounded)}) {
    Program program(text);
    for (const Shape &shape : Shapes{{1, 512}, {5, 520}, {33, 1024}})
      checkBothWays(program, {random(shape, F16), random(shape, F16)});
    EXPECT_LT(program.getKernels().size(), before);
    before = program.getKernels().size();
  }
  EXPECT_LE(before, 8U);
}

} // namespace
} // namespace opk::test
