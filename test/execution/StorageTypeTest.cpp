//===- StorageTypeTest.cpp - The ops that take ui8 and fp8 ----------------===//

#include "Harness.h"

#include "llvm/Support/FormatVariadic.h"

namespace opk::test {
namespace {

OPK_TYPED_SUITE(StorageType, UI8, F8E4M3FN, F8E5M2);

TEST_P(StorageType, IsMovedToTheBit) {
  checkStatic(
      {{"opk.transpose %a", {"33x65x$T"}, {"65x33x$T"}},
       {"opk.where %a, %b, %c", {"5x1xi1", "5x48x$T", "48x$T"}, {"5x48x$T"}},
       {"opk.set_value %a, %b {starts = [3], ends = [19], axes = [1]}",
        {"5x48x$T", "16x$T"},
        {"5x48x$T"}}},
      type, randomBits);
}

TEST_P(StorageType, IsOrderedAndCounted) {
  checkStatic({{"opk.kthvalue %a {k = 3}", {"200x5x$T"}, {"200x$T", "200xi64"}},
               {"opk.kthvalue %a {k = 150}", {"9x300x$T"}, {"9x$T", "9xi64"}},
               {"opk.histogram %a {bins = 7, min = -2, max = 200}",
                {"900x$T"},
                {"7xi64"}}},
              type, randomBits);
}

TEST_P(StorageType, IsAConstantAndALoopsValue) {
  std::string bits = type == UI8 ? "200" : "0xC8";
  Program program(llvm::formatv(R"(
func.func @f(%x: tensor<2x$T>, %mask: tensor<2xi1>, %go: tensor<i1>) -> (tensor<2x$T>, tensor<2x$T>) {{
  %splat = arith.constant dense<{0}> : tensor<2x$T>
  %table = arith.constant dense<[{0}, {1}]> : tensor<2x$T>
  %y = arith.select %mask, %x, %splat : tensor<2xi1>, tensor<2x$T>
  %z:2 = opk.while (%a = %y, %more = %go) : tensor<2x$T>, tensor<i1> cond {{
    opk.yield %more : tensor<i1>
  } do {{
    %stop = arith.constant dense<false> : tensor<i1>
    opk.yield %table, %stop : tensor<2x$T>, tensor<i1>
  }
  return %y, %z#0 : tensor<2x$T>, tensor<2x$T>
})",
                                bits, type == UI8 ? "1" : "1.0")
                      .str(),
                  type);
  double first = type == UI8 ? 200 : decodeFloat(type, 0xC8);
  Report report =
      check(program, {filled({2}, type, {3}), filled({2}, I1, {1, 0}),
                      filled({}, I1, {1})});
  EXPECT_EQ(report[0], (Numbers{3, first}));
  EXPECT_EQ(report[1], (Numbers{first, 1}));
}

TEST_P(StorageType, FusesWithANorm) {
  Program program(R"(
func.func @f(%x: tensor<?x96x$T>) -> tensor<?x96x$T> {
  %wide = opk.cast %x : (tensor<?x96x$T>) -> tensor<?x96xf32>
  %norm = opk.rms_norm %wide : (tensor<?x96xf32>) -> tensor<?x96xf32>
  %y = opk.cast %norm {saturate = true} : (tensor<?x96xf32>) -> tensor<?x96x$T>
  return %y : tensor<?x96x$T>
})",
                  type);
  EXPECT_EQ(checkBothWays(program, {random({37, 96}, type)}).launches.size(),
            1);
}

} // namespace
} // namespace opk::test
