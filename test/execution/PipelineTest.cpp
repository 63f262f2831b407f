//===- PipelineTest.cpp - Loads that go through a ring --------------------===//

#include "Harness.h"

#include "llvm/Support/FormatVariadic.h"

namespace opk::test {
namespace {

const std::string gradient = R"(
  !x = tensor<?x?x$T>
  !s = tensor<?xf32>
  func.func @f(%x: !x, %mean: !s, %variance: !s, %dy: !x, %w: !s) -> (!x, !s, !s) {
    %dx, %dscale, %dbias = opk.layer_norm_grad %x, %mean, %variance, %dy scale(%w)
        : (!x, !s, !s, !x, !s) -> (!x, !s, !s)
    return %dx, %dscale, %dbias : !x, !s, !s
  })";

/// Checks a call on two SMs, whose blocks so loop several times, and that it
/// takes the schedule's ring.
void checkRing(const Program &program, const Tensors &arguments,
               const Layout &layout = {}) {
  for (bool reverseOrder : {false, true}) {
    Report report = check(program, arguments,
                          {.layout = layout,
                           .multiprocessorCount = 2,
                           .reverseOrder = reverseOrder});
    ASSERT_FALSE(report.launches.empty());
    EXPECT_TRUE(llvm::any_of(report.launches, [](const auto &launch) {
      return llvm::StringRef(launch.description).contains("stages");
    })) << report.launches.front().description;
  }
}

void checkGradient(const Program &program, int64_t m, int64_t n,
                   const Layout &layout = {}) {
  Tensors arguments = makeArguments(program, {{m, n}, {m}, {m}, {m, n}, {n}});
  arguments[2] = mapped(arguments[2], [](double v) { return 1 + v * v; });
  checkRing(program, arguments, layout);
}

OPK_TYPED_SUITE(Pipeline, BF16, F32);

TEST_P(Pipeline, LoopsShorterAndLongerThanTheRing) {
  for (int64_t stages : {1, 3}) {
    Program program(gradient, type,
                    {.schedule = llvm::formatv(
                         "scope = warp, vector = 4, unroll = 2, persistent = "
                         "4, accesses = <route = pipelined, stages = {0}>",
                         stages)});
    for (int64_t rows : {1, 9, 17, 25, 101})
      checkGradient(program, rows, 200);
  }
}

TEST_P(Pipeline, PeeledRows) {
  checkGradient(
      Program(gradient, type,
              {.schedule = "scope = block, vector = 4, peel = ends, persistent "
                           "= 8, accesses = <aligned = matching, route = "
                           "pipelined, stages = 2>"}),
      45, 251);
}

TEST_P(Pipeline, EachSweepOfALoopedRowInPlace) {
  Program program(
      oneOp("opk.softmax %a {axis = 1}", {"?x?x$T"}, {"?x?x$T"}, 0), type,
      {.schedule = "scope = block, looped = true, vector = 4, threads = 32, "
                   "accesses = <route = pipelined, stages = 2>"});
  checkRing(program, makeArguments(program, {{3, 1004}}), {.inPlace = true});
}

TEST_P(Pipeline, AScanOfAMiddleAxis) {
  Program program(oneOp("opk.cumsum %a {axis = 1, reverse = true}",
                        {"3x37x50x$T"}, {"3x37x50x$T"}),
                  type,
                  {.schedule =
                       "scope = thread, orientation = column, looped = true, "
                       "vector = 2, unroll = 4, rows = 32, accesses = <route = "
                       "pipelined, stages = 4>"});
  checkRing(program, makeArguments(program));
}

TEST_P(Pipeline, BufferedTilesAtAnyAlignment) {
  for (const char *scope :
       {"warp, threads = 4, unroll = 9, rows = 32", "block, threads = 64"}) {
    Program program(
        gradient, type,
        {.schedule = llvm::formatv("scope = {0}, persistent = 4, accesses = "
                                   "<route = buffered, bytes = 4608, stages = "
                                   "2>",
                                   scope)});
    for (auto [m, n] : {std::pair(1, 1), {2, 3}, {33, 5}, {811, 35}}) {
      checkGradient(program, m, n);
      checkGradient(program, m, n, misaligned.layout);
    }
  }
}

TEST(PipelineOps, CopyByLoadsAndStoresBeforeSm80) {
  if (!getEmulator())
    GTEST_SKIP() << "only the emulator can pose as another architecture";
  checkGradient(Program(gradient, F32,
                        {.architecture = 75,
                         .schedule = "scope = warp, vector = 4, persistent = "
                                     "4, accesses = <route = pipelined, stages "
                                     "= 2>"}),
                50, 100);
}

} // namespace
} // namespace opk::test
