//===- TrafficTest.cpp - Accesses are wide, coalesced and made once -------===//

#include "Groups.h"
#include "Loops.h"

namespace opk::test {
namespace {

constexpr double sectorSize = 32;

double getBytes(llvm::StringRef spec) {
  return double(host::TensorSpec::parse(spec).value().getByteSize());
}

class Traffic : public testing::Test {
protected:
  void SetUp() override {
    if (!getEmulator())
      GTEST_SKIP() << "only the emulator counts sectors";
    getEmulator()->getOptions().countTraffic = true;
  }

  void TearDown() override {
    if (getEmulator())
      getEmulator()->getOptions().countTraffic = false;
  }

  static opk::Traffic measure(const Program &program, const Tensors &arguments,
                              const Layout &layout = {}) {
    getEmulator()->resetTraffic();
    check(program, arguments, {.layout = layout, .multiprocessorCount = 2});
    return getEmulator()->getTraffic();
  }

  /// Runs `program` on one f16 tensor of `shape`, which it should read once,
  /// and, if it `writes`, expects as much to be written.
  static void expectStreams(const Program &program, const Shape &shape,
                            bool writes, uint32_t pattern = 0) {
    Tensor x = random(shape, F16);
    SCOPED_TRACE(x.getSpec().str() + (pattern != 0 ? ", misaligned" : ""));
    opk::Traffic traffic = measure(program, {x}, {.misaligned = pattern});
    // Off alignment, a warp's run of vectors straddles one more sector. A
    // ragged row also has its ends.
    bool isAligned = pattern == 0 && shape.back() % 16 == 0;
    double excess = isAligned ? 0.05 : 0.25;
    auto bytes = double(x.getBytes().size());
    expectOnce("read", traffic.read, bytes, excess);
    if (writes)
      expectOnce("written", traffic.written, bytes, excess);
  }

  /// Expects each of `bytes` to have been moved, with little else, by accesses
  /// that fill their sectors.
  static void expectCoalesced(const char *direction, const AccessCounts &counts,
                              double bytes, double excess) {
    SCOPED_TRACE(direction);
    EXPECT_GE(double(counts.distinctSectors), bytes / sectorSize);
    EXPECT_LE(double(counts.sectors), (1 + excess) * bytes / sectorSize);
  }

  /// The same, and in whole vectors.
  static void expectOnce(const char *direction, AccessCounts counts,
                         double bytes, double excess) {
    expectCoalesced(direction, counts, bytes, excess);
    EXPECT_GE(double(16 * counts.accessesByWidth[16]), 0.95 * bytes)
        << direction;
  }
};

TEST_F(Traffic, Map) {
  Program program(oneOp("opk.gelu %a", {"?x?xf16"}, {"?x?xf16"}));
  expectStreams(program, {64, 1024}, true);
  expectStreams(program, {81, 807}, true);
  expectStreams(program, {81, 807}, true, allTensors);
}

TEST_F(Traffic, LayerNorm) {
  Program program(R"(
    !x = tensor<?x?xf16>
    func.func @f(%x: !x) -> !x {
      %y, %mean, %variance = opk.layer_norm %x
          : (!x) -> (!x, tensor<?xf32>, tensor<?xf32>)
      return %y : !x
    })");
  for (const Shape &shape :
       {Shape{1024, 32}, Shape{256, 128}, Shape{64, 768}, Shape{32, 8192},
        Shape{16, 65536}, Shape{64, 1089}})
    expectStreams(program, shape, true);
  expectStreams(program, {64, 1024}, true, allTensors);
}

TEST_F(Traffic, LogSumExpOfRows) {
  Program program(
      oneOp("opk.logsumexp %a {axes = [1]}", {"?x?xf16"}, {"?xf16"}));
  for (const Shape &shape : {Shape{1024, 32}, Shape{64, 768}, Shape{32, 8192},
                             Shape{1, 1 << 20}, Shape{64, 1089}})
    expectStreams(program, shape, false);
}

TEST_F(Traffic, LogSumExpOfColumns) {
  Program program(
      oneOp("opk.logsumexp %a {axes = [0]}", {"?x?xf16"}, {"?xf16"}));
  for (const Shape &shape :
       {Shape{16, 32768}, Shape{2048, 512}, Shape{32768, 32}}) {
    Tensor x = random(shape, F16);
    AccessCounts read = measure(program, {x}).read;
    expectCoalesced("read", read, double(x.getBytes().size()), 0.05);
    // Registers hold the states of only four lanes.
    EXPECT_EQ(8 * read.accessesByWidth[8], x.getBytes().size());
  }
}

TEST_F(Traffic, ReductionsOverAnyAxes) {
  auto compile = [](const Shape &shape, unsigned mask) {
    return Program(
        severalOps({formatExtents(shape) + "f16"},
                   {reduceOver("opk.reduce_max", shape, mask, false, "f16")}));
  };
  Shape shape = {72, 72, 128};
  for (unsigned mask = 1; mask < 8; ++mask)
    expectStreams(compile(shape, mask), shape, false);

  // Short columns go in pairs, which fill their sectors as well.
  Tensor x = random({24, 32, 256}, F16);
  for (unsigned mask : {1, 2})
    expectCoalesced("read",
                    measure(compile(Shape(x.getShape()), mask), {x}).read,
                    double(x.getBytes().size()), 0.05);
}

TEST_F(Traffic, ALastAxisOfOneLeavesColumnsCoalesced) {
  Program program(
      oneOp("opk.reduce_max %a {axes = [1, 3]}", {"?x?x?x?xf16"}, {"?x?xf16"}));
  Tensor x = random({2, 1024, 128, 1}, F16);
  expectCoalesced("read", measure(program, {x}).read,
                  double(x.getBytes().size()), 0.05);
}

TEST_F(Traffic, ALastAxisOfOneLeavesAScanItsVectors) {
  Program program(
      oneOp("opk.cumprod %a {axis = 1}", {"?x?x?xf16"}, {"?x?x?xf16"}));
  for (const Shape &shape : Shapes{{1, 32768, 1}, {16, 2048, 1}}) {
    Tensor x = filled(shape, F16, {1, -1, 1});
    EXPECT_EQ(16 * measure(program, {x}).written.accessesByWidth[16],
              x.getBytes().size());
  }
}

TEST_F(Traffic, RowOpsReadOnce) {
  Program softmax(oneOp("opk.softmax %a", {"?x?xf16"}, {"?x?xf16"}));
  Program norm(oneOp("opk.p_norm %a {axes = [1]}", {"?x?xf16"}, {"?xf16"}));
  for (const Shape &shape : Shapes{{256, 128}, {16, 8192}, {64, 1089}}) {
    expectStreams(softmax, shape, true);
    expectStreams(norm, shape, false);
  }
}

TEST_F(Traffic, SiblingsShareARead) {
  expectStreams(
      Program(severalOps({"?x?xf16"},
                         {{"opk.reduce_mean %a {axes = [1]}", {"?xf32"}},
                          {"opk.argmax %a", {"?xi64"}},
                          {"opk.gelu %a", {"?x?xf16"}}})),
      {64, 1024}, true);
  expectStreams(
      Program(severalOps({"2048x128xf16"},
                         {{"opk.reduce_min %a {axes = [0]}", {"128xf16"}},
                          {"opk.reduce_max %a {axes = [0]}", {"128xf16"}}})),
      {2048, 128}, false);
}

TEST_F(Traffic, MovementWritesWholeVectorsAtAnyRowLength) {
  std::string y = "81x807xf16";
  std::string window = " {axes = [1], starts = [3], ends = [810]}";
  std::string inner = " {axes = [1], starts = [5], ends = [105]}";
  for (const StaticCase &next : std::vector<StaticCase>{
           {"opk.slice %a" + window, {"81x900xf16"}, {y}},
           {"opk.slice_grad %a, %b" + inner, {y, "81x100xf16"}, {y}},
           {"opk.set_value %a, %b" + inner, {y, "100xf16"}, {y}},
           {"opk.expand %a {shape = [807]}", {"81x1xf16"}, {y}},
           {"opk.expand_as %a, %b", {"807xf16", y}, {y}},
           {"opk.tile %a {repeats = [9, 3]}", {"9x269xf16"}, {y}},
           {"opk.reshape %a {shape = [81, -1]}", {"807x81xf16"}, {y}},
           {"opk.eye {rows = 81, cols = 807}", {}, {y}},
           {"opk.range {end = 65367}", {}, {"65367xf16"}}}) {
    SCOPED_TRACE(next.op);
    Program program(oneOp(next.op, next.arguments, next.results));
    expectOnce("written", measure(program, makeArguments(program)).written,
               getBytes(y), 0.05);
  }
}

TEST_F(Traffic, RowsWithAnIndexEachWriteOnlyTheirEndsTwice) {
  std::string y = "81x807xf16";
  for (const StaticCase &next : std::vector<StaticCase>{
           {"opk.gather %a, %b", {"20x807xf16", "81xi64"}, {y}},
           {"opk.one_hot %a {depth = 807, allow_out_of_range = true}",
            {"81xi64"},
            {y}}}) {
    SCOPED_TRACE(next.op);
    Program program(oneOp(next.op, next.arguments, next.results));
    expectOnce("written", measure(program, makeArguments(program)).written,
               getBytes(y), 4.0 * sectorSize / (2 * 807));
  }
}

TEST_F(Traffic, TransposesAreCoalescedOnBothSides) {
  struct Case {
    StaticCase program;
    /// Off alignment, a tile's row straddles one more sector.
    double excess;
  };
  for (const auto &[next, excess] : std::vector<Case>{
           {{"opk.transpose %a", {"256x192xf16"}, {"192x256xf16"}}, 0.05},
           {{"opk.transpose %a", {"201x307xf32"}, {"307x201xf32"}}, 0.35},
           {{"opk.transpose %a {perm = [0, 2, 1]}",
             {"3x128x64xf32"},
             {"3x64x128xf32"}},
            0.05},
           {{"opk.transpose %a {perm = [2, 1, 0]}",
             {"64x3x128xf32"},
             {"128x3x64xf32"}},
            0.05},
           {{"opk.transpose %a {perm = [1, 0, 2]}",
             {"20x30x64xf16"},
             {"30x20x64xf16"}},
            0.05}}) {
    SCOPED_TRACE(next.op + " of " + next.arguments[0]);
    Program program(oneOp(next.op, next.arguments, next.results));
    opk::Traffic traffic = measure(program, makeArguments(program));
    expectCoalesced("read", traffic.read, getBytes(next.results[0]), excess);
    expectCoalesced("written", traffic.written, getBytes(next.results[0]),
                    excess);
  }
}

TEST_F(Traffic, SetValueInPlaceTouchesOnlyItsWindow) {
  Tensors tensors = {random({256, 1024}, F16), random({16, 512}, F16)};
  Program fixed(oneOp("opk.set_value %a, %b {axes = [0, 1], starts = [64, "
                      "128], ends = [80, 640]}",
                      {"256x1024xf16", "16x512xf16"}, {"256x1024xf16"}, 0));
  Program dynamic(
      oneOp("opk.set_value %a, %b starts(%c, %d) ends(%e, %f) {axes = [0, 1]}",
            {"?x?xf16", "?x?xf16", hostI64, hostI64, hostI64, hostI64},
            {"?x?xf16"}, 0));
  for (const opk::Traffic &traffic :
       {measure(fixed, tensors, {.inPlace = true}),
        measure(dynamic, withScalars(tensors, {64, 128, 80, 640}),
                {.inPlace = true})}) {
    expectOnce("read", traffic.read, getBytes("16x512xf16"), 0);
    expectOnce("written", traffic.written, getBytes("16x512xf16"), 0);
  }
}

TEST_F(Traffic, SetValueInPlaceWritesWholeVectorsAtAnyStart) {
  std::string x = "90x1001xf16", value = "80x1001xf16";
  Program program(
      oneOp("opk.set_value %a, %b {axes = [0], starts = [3], ends = [83]}",
            {x, value}, {x}, 0));
  opk::Traffic traffic =
      measure(program, makeArguments(program), {.inPlace = true});
  expectOnce("written", traffic.written, getBytes(value), 0.1);
}

// Partial sums and broadcast operands add a little. A second read of one
// operand would add half.
TEST_F(Traffic, GradientsSumBackInTheSamePass) {
  struct Case {
    StaticCase program;
    /// The arguments that are as large as the first result, and are read.
    int streams;
  };
  std::string x = "512x512xf16", image = "16x16x1024xf16";
  for (const auto &[next, streams] : std::vector<Case>{
           {{"opk.prelu_grad %a, %b, %c",
             {image, "16xf16", image},
             {image, "16xf16"}},
            2},
           {{"opk.fmin_grad %a, %b, %c", {x, "512x1xf16", x}, {x, "512x1xf16"}},
            2},
           {{"opk.lerp_grad %a, %b, %c, %d",
             {x, "512xf16", "f16", x},
             {x, "512xf16"}},
            1}}) {
    SCOPED_TRACE(next.op);
    Program program(oneOp(next.op, next.arguments, next.results));
    opk::Traffic traffic = measure(program, makeArguments(program));
    expectOnce("read", traffic.read, streams * getBytes(x), 0.25);
    expectOnce("written", traffic.written, getBytes(x), 0.25);
  }
}

TEST_F(Traffic, LayerNormGradReadsXAndDyOnce) {
  Program program(oneOp("opk.layer_norm_grad %a, %b, %c, %d {epsilon = 9.0}",
                        {"?x?xf16", "?xf32", "?xf32", "?x?xf16"},
                        {"?x?xf16", "?xf16", "?xf16"}));
  for (const Shape &x : Shapes{{2048, 64}, {1024, 768}, {192, 4096}}) {
    SCOPED_TRACE(formatExtents(x));
    opk::Traffic traffic =
        measure(program, makeArguments(program, {x, {x[0]}, {x[0]}, x}));
    double bytes = getBytes(formatExtents(x) + "f16");
    expectOnce("read", traffic.read, 2 * bytes, 0.25);
    expectOnce("written", traffic.written, bytes, 0.25);
  }
}

TEST_F(Traffic, CumProd) {
  Program program(oneOp("opk.cumprod %a {axis = 1}", {"?x?xf16"}, {"?x?xf16"}));
  expectStreams(program, {64, 1024}, true);
  // In a row that blocks share, a thread's two vectors fill a sector together.
  Tensor x = random({1, 1 << 20}, F16);
  opk::Traffic traffic = measure(program, {x});
  EXPECT_EQ(16 * traffic.written.accessesByWidth[16], x.getBytes().size());
  // A block goes over its few tiles again, while they are in the cache.
  EXPECT_EQ(16 * traffic.read.accessesByWidth[16], 2 * x.getBytes().size());
}

TEST_F(Traffic, HistogramOfAGivenRange) {
  expectStreams(Program(oneOp("opk.histogram %a {min = -4, max = 4}", {"?xf16"},
                              {"100xi64"})),
                {1 << 20}, false);
}

TEST_F(Traffic, ViewsWithAlignedRows) {
  Tensor x = random({64, 1024}, F16);
  for (const char *op : {"opk.gelu %a", "opk.softmax %a"}) {
    opk::Traffic traffic =
        measure(Program(makeStrided(oneOp(op, {"?x?xf16"}, {"?x?xf16"}))), {x},
                {.strides = Strides::Aligned});
    // A row may start in the middle of a sector.
    expectOnce("read", traffic.read, getBytes("64x1024xf16"), 0.1);
    expectOnce("written", traffic.written, getBytes("64x1024xf16"), 0.1);
  }
}

TEST_F(Traffic, ATurnThatSetsAWindowMovesLittleElse) {
  std::string window = " shift(%i) {axes = [0], starts = [0], ends = [1]} : ";
  std::string slice = "%row = opk.slice %b" + window + "(!x, !n) -> !x\n";
  auto set = [&](const std::string &result, const std::string &x) {
    return result + " = opk.set_value " + x + ", %row" + window +
           "(!x, !x, !n) -> !x\n";
  };
  std::string sometimes =
      "%p = arith.cmpi sge, %i, %zero : !n\n"
      "%c = opk.conditional_block %p : tensor<i1> -> !x {\n" +
      set("%d", "%a") + "opk.yield %d : !x } else { opk.yield %a : !x }";
  for (const auto &[updates, turn] :
       {std::pair(1, set("%c", "%a")),
        std::pair(2, set("%d", "%a") + set("%c", "%d")),
        std::pair(1, sometimes)}) {
    SCOPED_TRACE(turn);
    Program program(Loop{"?x?x", slice + turn, "%c, %b"}.str());
    auto countSectors = [&](int64_t turns) {
      opk::Traffic traffic =
          measure(program, makeLoopArguments(turns, {100, 2048}, F32));
      return double(traffic.read.sectors + traffic.written.sectors);
    };
    // Each op reads and writes one row of the hundred, and warps read the
    // counter.
    double rows = (countSectors(12) - countSectors(2)) / 10 /
                  (getBytes("2048xf32") / sectorSize);
    EXPECT_GE(rows, 2);
    EXPECT_LE(rows, 2 * (updates + 1) + 1);
  }
}

} // namespace
} // namespace opk::test
