//===- ProgramTest.cpp - Results, constants, host scalars and calls -------===//

#include "Harness.h"

#include "llvm/Support/FormatVariadic.h"

namespace opk::test {
namespace {

TEST(Results, MayBeAnArgumentOrReturnedTwice) {
  Program program(R"(
    !t = tensor<?xf16>
    func.func @f(%x: !t, %ignored: !t) -> (!t, !t, !t, !t) {
      %y = opk.gelu %x : (!t) -> !t
      return %x, %y, %y, %x : !t, !t, !t, !t
    })");
  for (int64_t length : {0, 1, 64, 1001})
    checkEveryAlignment(program, {random({length}, F16), random({3}, F16)});
  check(program, {getSpecialValues(F16), random({0}, F16)});
}

TEST(Results, MayBeNone) {
  Report report = check(Program("func.func @f(%x: tensor<?xf32>) { return }"),
                        {random({5}, F32)});
  EXPECT_TRUE(report.launches.empty());
}

TEST(Results, ThatAreUnusedCostNothing) {
  Program program(R"(
    !x = tensor<64x256xf32>
    !s = tensor<64xf32>
    func.func @f(%x: !x) -> !s {
      %dead = opk.logsumexp %x {axes = [0]} : (!x) -> tensor<256xf32>
      %y, %mean, %variance = opk.layer_norm %x : (!x) -> (!x, !s, !s)
      %unused = opk.gelu %y : (!x) -> !x
      return %variance : !s
    })");
  Report report = check(program, {random({64, 256}, F32)});
  EXPECT_EQ(report.launches.size(), 1u);
  EXPECT_EQ(report.workspaceSize, 0u);
}

OPK_TYPED_SUITE(Constants, I8, I32, I64, F16, BF16, F32, F64);

TEST_P(Constants, AreResultsAndOperands) {
  std::string point = isFloat(type) ? ".5" : "";
  Program program(R"(
    !t = tensor<2x3x$T>
    func.func @f(%mask: tensor<5x2x1xi1>) -> (!t, !t, tensor<5x2x3x$T>) {
      %splat = arith.constant dense<-7)" +
                      point + R"(> : !t
      %table = arith.constant dense<[[1)" +
                      point + ", -2" + point + ", 3" + point + "], [40" +
                      point + ", 5" + point + ", -60" + point + R"(]]> : !t
      %y = opk.where %mask, %table, %splat
          : (tensor<5x2x1xi1>, !t, !t) -> tensor<5x2x3x$T>
      return %splat, %table, %y : !t, !t, tensor<5x2x3x$T>
    })",
                  type);
  checkEveryAlignment(program, {random({5, 2, 1}, I1)});
}

TEST(ConstantForms, MasksPayloadsAndEmptyTensors) {
  check(Program(R"(
    func.func @f() -> (tensor<11xi1>, tensor<2xf32>, tensor<f16>, tensor<0x3xf32>) {
      %mask = arith.constant dense<[1, 0, 0, 1, 1, 0, 1, 0, 0, 0, 1]> : tensor<11xi1>
      %odd = arith.constant dense<[0x7F800123, -0.0]> : tensor<2xf32>
      %signalling = arith.constant dense<0x7C01> : tensor<f16>
      %empty = arith.constant dense<> : tensor<0x3xf32>
      return %mask, %odd, %signalling, %empty
          : tensor<11xi1>, tensor<2xf32>, tensor<f16>, tensor<0x3xf32>
    })"),
        {});
}

TEST(ConstantForms, ALongTableScalesARow) {
  std::string table = "0.5";
  for (int i = 1; i < 1000; ++i)
    table += ", " + std::to_string(i) + ".25";
  checkEveryAlignment(Program(R"(
    !x = tensor<3x1000xf32>
    func.func @f(%x: !x) -> !x {
      %w = arith.constant dense<[)" +
                              table + R"(]> : tensor<1000xf32>
      %y, %mean, %variance = opk.layer_norm %x scale(%w)
          : (!x, tensor<1000xf32>) -> (!x, tensor<3xf32>, tensor<3xf32>)
      return %y : !x
    })"),
                      {random({3, 1000}, F32)});
}

// Rules of algebra that do not hold for -0, NaN and infinities.
TEST(ConstantForms, AreNotFoldedUnsoundly) {
  Tensor x = getSpecialValues(F32);
  check(Program(R"(
    !t = tensor<?xf32>
    func.func @f(%x: !t) -> (!t, !t, !t) {
      %zero = arith.constant dense<0.0> : tensor<f32>
      %product = opk.mul %x, %zero : (!t, tensor<f32>) -> !t
      %difference = opk.sub %x, %x : (!t, !t) -> !t
      %quotient = opk.div %x, %x : (!t, !t) -> !t
      return %product, %difference, %quotient : !t, !t, !t
    })"),
        {x});
}

TEST(HostScalars, FillAndShapeTensors) {
  Program program(R"(
    func.func @f(%x: tensor<?x?xf32>, %n: i64, %v: f64)
        -> (tensor<?x3xf16>, tensor<?xi64>, tensor<?x?xf32>) {
      %zero = arith.constant 0 : index
      %one = arith.constant 1 : index
      %rows = tensor.dim %x, %zero : tensor<?x?xf32>
      %width = tensor.dim %x, %one : tensor<?x?xf32>
      %more = arith.index_cast %n : i64 to index
      %count = arith.addi %rows, %more : index
      %half = arith.truncf %v : f64 to f16
      %filled = tensor.splat %half[%count] : tensor<?x3xf16>
      %square = arith.muli %n, %n : i64
      %squares = tensor.splat %square[%width] : tensor<?xi64>

      %columns = arith.index_cast %width : index to i32
      %divisor = arith.sitofp %columns : i32 to f32
      %single = arith.truncf %v : f64 to f32
      %factor = arith.divf %single, %divisor : f32
      %factors = tensor.splat %factor[%rows, %width] : tensor<?x?xf32>
      %scaled = arith.mulf %x, %factors : tensor<?x?xf32>
      return %filled, %squares, %scaled
          : tensor<?x3xf16>, tensor<?xi64>, tensor<?x?xf32>
    })");
  for (double n : {-3, 0, 100000})
    for (double v : {0.1, -inf, double(NAN), 1e6})
      check(program,
            {random({3, 9}, F32), filled({}, I64, {n}), filled({}, F64, {v})});
  checkEveryAlignment(
      program, {random({0, 0}, F32), filled({}, I64, {5}), random({}, F64)});
}

TEST(HostScalars, ComputeExtents) {
  Program program(R"(
    !t = tensor<?xi8>
    func.func @f(%a: i64, %b: i64, %v: f64) -> (!t, !t, !t) {
      %one = arith.constant 1 : i8
      %up = arith.ceildivsi %a, %b : i64
      %down = arith.floordivsi %a, %b : i64
      %rest = arith.remsi %a, %b : i64
      %product = arith.muli %up, %down : i64
      %first = arith.maxsi %product, %rest : i64

      %byte = arith.trunci %a : i64 to i8
      %second = arith.extui %byte : i8 to i64

      %less = arith.cmpi ult, %a, %b : i64
      %twice = arith.addf %v, %v : f64
      %whole = arith.fptosi %twice : f64 to i64
      %third = arith.select %less, %whole, %second : i64

      %i = arith.index_cast %first : i64 to index
      %j = arith.index_cast %second : i64 to index
      %k = arith.index_cast %third : i64 to index
      %x = tensor.splat %one[%i] : !t
      %y = tensor.splat %one[%j] : !t
      %z = tensor.splat %byte[%k] : !t
      return %x, %y, %z : !t, !t, !t
    })");
  for (double a : {0, 7, -7, 300})
    for (double b : {2, -3, 400})
      check(program, {filled({}, I64, {a}), filled({}, I64, {b}),
                      filled({}, F64, {4.3})});
}

TEST(HostScalars, TakeMathAndChooseTensors) {
  Program program(R"(
    !t = tensor<37xf64>
    func.func @f(%x: !t, %v: f64, %n: i64) -> !t {
      %root = math.sqrt %v : f64
      %grown = math.exp %root : f64
      %other = tensor.splat %grown : !t
      %zero = arith.constant 0 : i64
      %negative = arith.cmpi slt, %n, %zero : i64
      %y = arith.select %negative, %x, %other : !t
      return %y : !t
    })");
  for (double n : {-1, 1}) {
    Tensors arguments = {random({37}, F64), filled({}, F64, {2}),
                         filled({}, I64, {n})};
    check(program, arguments);
  }
}

TEST(Casts, AddAndDropStaticExtents) {
  Program program(R"(
    func.func @f(%x: tensor<?x?xf32>, %y: tensor<4x8xf32>)
        -> (tensor<?x8xf32>, tensor<?x?xf32>) {
      %known = tensor.cast %x : tensor<?x?xf32> to tensor<?x8xf32>
      %unknown = tensor.cast %y : tensor<4x8xf32> to tensor<?x?xf32>
      %sum = opk.add %known, %unknown
          : (tensor<?x8xf32>, tensor<?x?xf32>) -> tensor<?x?xf32>
      return %known, %sum : tensor<?x8xf32>, tensor<?x?xf32>
    })");
  for (int64_t rows : {1, 4})
    checkEveryAlignment(program, {random({rows, 8}, F32), random({4, 8}, F32)});
}

TEST(Calls, NestAndFuse) {
  Program program(R"(
    !t = tensor<?xf32>
    func.func private @scale(%x: !t, %factor: f32) -> !t {
      %factors = tensor.splat %factor : tensor<f32>
      %y = opk.mul %x, %factors : (!t, tensor<f32>) -> !t
      return %y : !t
    }
    func.func private @both(%x: !t) -> (!t, !t) {
      %two = arith.constant 2.0 : f32
      %scaled = call @scale(%x, %two) : (!t, f32) -> !t
      %bent = opk.gelu %scaled : (!t) -> !t
      return %bent, %x : !t, !t
    }
    func.func @f(%x: !t) -> !t {
      %first:2 = call @both(%x) : (!t) -> (!t, !t)
      %second:2 = call @both(%first#0) : (!t) -> (!t, !t)
      %y = arith.subf %second#0, %first#1 : !t
      return %y : !t
    })");
  Tensors arguments = {random({1001}, F32)};
  ASSERT_EQ(check(program, arguments).launches.size(), 1u);
  ASSERT_SUCCEEDS(program.judgeEachOp(arguments));
}

TEST(ShapeOnlyOperands, MayHaveNoData) {
  struct Case {
    StaticCase program;
    std::vector<size_t> unread;
  };
  std::string row = "8xf32", x = "3x8xf32";
  for (const auto &[next, unread] : std::vector<Case>{
           {{"opk.lerp_grad %a, %b, %c, %d", {row, x, row, x}, {row, x}},
            {0, 1}},
           {{"opk.slice_grad %a, %b {axes = [0], starts = [1], ends = [4]}",
             {"5x8xf32", x},
             {"5x8xf32"}},
            {0}},
           {{"opk.expand_as %a, %b", {row, x}, {x}}, {1}},
           {{"opk.expand_as_grad %a, %b", {row, x}, {row}}, {0}},
           {{"opk.tile_grad %a, %b {repeats = [3, 1]}", {row, x}, {row}},
            {0}}}) {
    SCOPED_TRACE(next.op);
    Program program(oneOp(next.op, next.arguments, next.results));
    ASSERT_TRUE(program);
    const host::Function &function = program.getFunction();
    Tensors arguments = makeArguments(program);
    llvm::Expected<StagedCall> staged = StagedCall::create(function, arguments);
    ASSERT_SUCCEEDS(staged.takeError());
    host::Call call = staged->getCall();
    for (size_t i : unread)
      call.arguments[i].data = nullptr;
    ASSERT_SUCCEEDS(function.launch(call));
    llvm::Expected<host::Outcome> outcome = function.readOutcome(call);
    ASSERT_SUCCEEDS(outcome.takeError());
    ASSERT_SUCCEEDS(program.judge(arguments, *outcome));
  }
}

TEST(ConstantForms, TheOriginHasAnAngle) {
  Program program(R"(
    !t = tensor<3xf32>
    func.func @f() -> (!t, !t, !t) {
      %zero = arith.constant dense<0.0> : !t
      %minus = arith.constant dense<-0.0> : !t
      %right = math.atan2 %zero, %zero : !t
      %left = math.atan2 %minus, %minus : !t
      %scalar = arith.constant 0.0 : f32
      %angle = math.atan2 %scalar, %scalar : f32
      %splat = tensor.splat %angle : !t
      return %right, %left, %splat : !t, !t, !t
    })");
  EXPECT_EQ(check(program, {})[2], Numbers(3, 0));
}

TEST(Results, DoNotNeedWhatOnlyAnUnusedCarriedValueStartsFrom) {
  Program program(R"(
    !n = tensor<i64>
    !m = tensor<2x2xf32>
    func.func @f(%zero: !n, %limit: !n, %singular: !m) -> !n {
      %one = arith.constant dense<1> : !n
      %unused = opk.while (%i = %zero) : !n cond {
        %more = arith.cmpi slt, %i, %limit : !n
        opk.yield %more : tensor<i1>
      } do {
        %next = arith.addi %i, %one : !n
        opk.yield %next : !n
      }
      %inverse = opk.inverse %singular : (!m) -> !m
      %r:3 = opk.while (%a = %unused, %j = %zero, %b = %inverse) : !n, !n, !m cond {
        %more = arith.cmpi slt, %j, %limit : !n
        opk.yield %more : tensor<i1>
      } do {
        %next = arith.addi %j, %one : !n
        opk.yield %j, %next, %b : !n, !n, !m
      }
      return %r#1 : !n
    })");
  Report report = check(
      program,
      {filled({}, I64, {0}), filled({}, I64, {3}), filled({2, 2}, F32, {0})},
      {.layout = {.maxTurns = 10}});
  EXPECT_EQ(report[0], Numbers{3});
  EXPECT_EQ(getErrorIndex(report), -1);
}

TEST(LongPrograms, RunEachPartOfThePlanInTurn) {
  constexpr int steps = 300;
  std::string body;
  for (int i = 0; i < steps; ++i)
    body += llvm::formatv(
        "%{0} = opk.cumprod %{1} {{axis = {2}, reverse = {3}} : (!t) -> !t\n",
        i + 1, i, i % 2, i % 3 == 0);
  Program program(llvm::formatv("!t = tensor<3x5xi64>\n"
                                "func.func @f(%0: !t) -> !t {{\n"
                                "{0}return %{1} : !t }",
                                body, steps));
  // Products of odd numbers never wrap to zero.
  EXPECT_EQ(
      check(program, {filled({3, 5}, I64, {3, 7, -5, 11})}).launches.size(),
      size_t(steps));
}

} // namespace
} // namespace opk::test
