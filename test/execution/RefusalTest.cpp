//===- RefusalTest.cpp - Calls that are refused, and write nothing --------===//

#include "Loops.h"

namespace opk::test {
namespace {

using host::Call;

/// Stages a good call, spoils it, and expects a refusal that names `cause`.
void expectRefused(const Program &program, const Tensors &arguments,
                   const std::string &cause,
                   llvm::function_ref<void(Call &)> spoil) {
  SCOPED_TRACE(cause);
  ASSERT_TRUE(program);
  llvm::Expected<StagedCall> staged =
      StagedCall::create(program.getFunction(), arguments);
  ASSERT_SUCCEEDS(staged.takeError());
  Call call = staged->getCall();
  spoil(call);

  getDevice().takeLaunches();
  opk_status status = OPK_OK;
  std::string message;
  llvm::handleAllErrors(program.getFunction().launch(call),
                        [&](const host::StatusError &error) {
                          status = error.getStatus();
                          message = error.message();
                        });
  EXPECT_EQ(status, OPK_INVALID_ARGUMENT);
  EXPECT_PRED_FORMAT2(testing::IsSubstring, cause, message);
  EXPECT_TRUE(getDevice().takeLaunches().empty());
  ASSERT_SUCCEEDS(staged->checkUntouched());
}

void *advance(void *pointer, size_t bytes) {
  return static_cast<char *>(pointer) + bytes;
}

TEST(Refusals, WrongTensorsAndWorkspace) {
  // The last op is the one that a wrong width offends, so an early launch would
  // show.
  Program program(R"(
    !x = tensor<?x8xf32>
    !s = tensor<8xf32>
    func.func @f(%x: !x, %y: tensor<?x?xf32>) -> (!x {opk.may_alias = 0}, !x) {
      %bent = opk.gelu %x : (!x) -> !x
      %columns = opk.logsumexp %x {axes = [0]} : (!x) -> !s
      %shifted = opk.sub %x, %columns : (!x, !s) -> !x
      %sum = opk.add %shifted, %y : (!x, tensor<?x?xf32>) -> !x
      return %bent, %sum : !x, !x
    })");
  Tensors arguments = {random({5000, 8}, F32), random({5000, 8}, F32)};
  ASSERT_GT(check(program, arguments).workspaceSize, 0u);
  auto refuse = [&](const char *cause, llvm::function_ref<void(Call &)> spoil) {
    expectRefused(program, arguments, cause, spoil);
  };

  refuse("2 arguments", [](Call &call) { call.arguments.pop_back(); });
  refuse("2 results", [](Call &call) { call.results.pop_back(); });
  refuse("type", [](Call &call) { call.arguments[0].spec.type = I32; });
  refuse("type", [](Call &call) { call.results[1].spec.type = F16; });
  refuse("rank", [](Call &call) { call.arguments[1].spec.shape = {8}; });
  refuse("shape", [](Call &call) { call.arguments[0].spec.shape[1] = 4; });
  refuse("shape", [](Call &call) { call.results[1].spec.shape[0] = 4999; });
  refuse("opk.add at test.mlir:8",
         [](Call &call) { call.arguments[1].spec.shape[1] = 3; });
  refuse("null", [](Call &call) { call.arguments[1].data = nullptr; });
  refuse("aligned", [](Call &call) {
    call.arguments[1].data = advance(call.arguments[1].data, 2);
  });
  refuse("workspace", [](Call &call) { call.workspaceSize = 0; });
  refuse("workspace", [](Call &call) { call.workspace = nullptr; });
  refuse("overlaps",
         [](Call &call) { call.results[1].data = call.arguments[0].data; });
  refuse("overlaps",
         [](Call &call) { call.results[1].data = call.results[0].data; });
  refuse("overlaps", [](Call &call) {
    call.results[0].data = advance(call.arguments[0].data, 4);
  });
}

TEST(Refusals, EachOpChecksItsOperands) {
  auto refuse = [](const std::string &op,
                   const std::vector<std::string> &operands,
                   const std::vector<std::string> &results, const Shape &good,
                   const Shape &bad) {
    expectRefused(Program(oneOp(op, operands, results)),
                  {random({2, 6}, F32), random(good, F32)},
                  op.substr(0, op.find(' ')) + " at test.mlir:2",
                  [&](Call &call) { call.arguments[1].spec.shape = bad; });
  };
  refuse("opk.prelu %a, %b", {"2x6xf32", "?xf32"}, {"2x6xf32"}, {6}, {2});
  // These two do not broadcast.
  refuse("opk.gelu_grad %a, %b", {"2x6xf32", "?x6xf32"}, {"2x6xf32"}, {2, 6},
         {1, 6});
  refuse("opk.layer_norm %a scale(%b)", {"2x6xf32", "?xf32"},
         {"2x6xf32", "2xf32", "2xf32"}, {6}, {1});
}

TEST(Refusals, GlueChecksItsShapes) {
  Program program(R"(
    func.func @f(%x: tensor<?xf32>, %y: tensor<?xf32>, %z: tensor<?xf32>, %n: i64)
        -> (tensor<?xf32>, tensor<4xf32>, tensor<?xi64>) {
      %sum = arith.addf %x, %y : tensor<?xf32>
      %four = tensor.cast %z : tensor<?xf32> to tensor<4xf32>
      %count = arith.index_cast %n : i64 to index
      %filled = tensor.splat %n[%count] : tensor<?xi64>
      return %sum, %four, %filled : tensor<?xf32>, tensor<4xf32>, tensor<?xi64>
    })");
  Tensors arguments = {random({6}, F32), random({6}, F32), random({4}, F32),
                       filled({}, I64, {3})};
  expectRefused(program, arguments, "arith.addf",
                [](Call &call) { call.arguments[1].spec.shape = {1}; });
  expectRefused(program, arguments, "tensor.cast",
                [](Call &call) { call.arguments[2].spec.shape = {3}; });
  expectRefused(program, arguments, "tensor.splat",
                [](Call &call) { call.arguments[3].scalarBits = -1; });
  expectRefused(program, arguments, "i64",
                [](Call &call) { call.arguments[3].spec.type = F64; });
}

/// One op, with a call that it accepts. One schedule is enough to compile.
class Refuser {
public:
  Refuser(const std::string &op, const Types &arguments, const Types &results,
          const Shapes &shapes, const Shape &integers = {})
      : program(oneOp(op, arguments, results), F32, {.schedule = "fallback"}),
        good(withScalars(makeArguments(program, shapes), integers)) {}

  /// Expects a refusal if argument `index` has this shape instead.
  const Refuser &shape(size_t index, const Shape &bad,
                       const char *cause) const {
    expectRefused(program, good, cause,
                  [&](Call &call) { call.arguments[index].spec.shape = bad; });
    return *this;
  }

  /// Expects a refusal if the host scalars have these values instead.
  const Refuser &scalars(const Shape &bad, const char *cause) const {
    expectRefused(program, good, cause, [&](Call &call) {
      for (auto [value, argument] :
           llvm::zip(llvm::reverse(bad), llvm::reverse(call.arguments)))
        argument.scalarBits = value;
    });
    return *this;
  }

private:
  Program program;
  Tensors good;
};

constexpr int64_t vast = int64_t(1) << 62;

TEST(Refusals, Windows) {
  std::string window = " starts(%c) ends(%d) steps(%e) {axes = [0]";
  Types types = {"8xf32", "?xf32", hostI64, hostI64, hostI64};
  Shapes shapes = {{8}, {4}};
  Refuser("opk.slice %a" + window + ", decrease_axes = [0]}", types, {"f32"},
          shapes, {2, 3, 1})
      .scalars({2, 3, 0}, "a step of 0")
      .scalars({2, 5, 1}, "the window has length 3")
      .scalars({8, 9, 1}, "the window has length 0");
  Refuser("opk.slice_grad %a, %b" + window + "}", types, {"8xf32"}, shapes,
          {0, 8, 2})
      .scalars({0, 8, 0}, "a step of 0")
      .shape(1, {1}, "the window has extent 4 in dimension 0, but dy has 1");
  Refuser("opk.set_value %a, %b" + window + "}", types, {"8xf32"}, shapes,
          {0, 8, 2})
      .scalars({0, 1, 1},
               "value has extent 4, which does not broadcast to the 1");
}

TEST(Refusals, Copies) {
  Types types = {"?xf32", hostI64, hostI64};
  Refuser("opk.expand %a shape(%b, %c)", types, {"?x?xf32"}, {{6}}, {2, 6})
      .scalars({-1, 6}, "the negative size -1")
      .scalars({2, 5}, "extents 6 and 5")
      .scalars({vast, 1}, "more than 2^48 elements");
  Refuser("opk.tile %a repeats(%b, %c)", types, {"?x?xf32"}, {{8}}, {2, 3})
      .scalars({2, -3}, "the negative size -3")
      // The product wraps to 0.
      .scalars({1, vast}, "more than 2^48 elements");
  Refuser("opk.reshape %a shape(%b, %c)", types, {"?x?xf32"}, {{8}}, {2, 4})
      .scalars({3, -1}, "cannot arrange 8 elements")
      .scalars({0, 8}, "cannot arrange 8 elements")
      .scalars({-1, -1}, "only one extent")
      .scalars({0, -1}, "beside an extent of 0")
      .scalars({-2, -4}, "the negative size -2")
      // The product wraps to 8.
      .scalars({vast + 2, 4}, "more than 2^48 elements");
  Refuser("opk.expand_as %a, %b", {"?xf32", "?xf32"}, {"?xf32"}, {{1}, {1}})
      .shape(0, {3}, "x has extent 3, which does not broadcast to the 1");
}

TEST(Refusals, Creation) {
  Refuser("opk.one_hot %a depth(%b)", {"4xi32", hostI64}, {"4x?xf32"}, {}, {3})
      .scalars({-3}, "depth has the negative size -3")
      .scalars({vast}, "more than 2^48 elements");
  Refuser("opk.eye rows(%a) cols(%b)", {hostI64, hostI64}, {"?x?xf32"}, {},
          {2, 3})
      .scalars({-1, 3}, "rows has the negative size -1")
      .scalars({0, -1}, "cols has the negative size -1")
      .scalars({1 << 30, 1 << 30}, "more than 2^48 elements");
  Refuser("opk.range start(%a) end(%b) step(%c)", Types(3, hostI64), {"?xi64"},
          {}, {0, 9, 1})
      .scalars({0, 9, 0}, "a step of 0")
      .scalars({INT64_MIN, INT64_MAX, 1}, "more than 2^48 elements");
}

TEST(Refusals, HostFloats) {
  auto refuse = [](const StaticCase &op, double bad, const char *cause) {
    Program program(oneOp(op.op, op.arguments, op.results), F32,
                    {.schedule = "fallback"});
    Tensors arguments = makeArguments(program);
    arguments.push_back(filled({}, F64, {2}));
    expectRefused(program, arguments, cause, [&](Call &call) {
      call.arguments.back().scalarBits = encodeFloat(F64, bad);
    });
  };
  StaticCase range = {"opk.range step(%a) {end = 9}", {hostF64}, {"?xf32"}};
  refuse(range, -0.0, "a step of 0");
  refuse(range, inf, "not finite");
  refuse(range, NAN, "not finite");
  refuse(range, 1e-300, "more than 2^48 elements");
  refuse({"opk.p_norm %a p(%b)", {"4xf32", hostF64}, {"f32"}}, NAN,
         "a p that is NaN");
  StaticCase histogram = {
      "opk.histogram %a max(%b)", {"4xf32", hostF64}, {"100xi64"}};
  refuse(histogram, -1, "a min that is above its max");
  for (double bad : {inf, double(NAN), 1e39})
    refuse(histogram, bad, "a max that is not finite in f32");
  for (double bad : {-1e-300, double(NAN)})
    refuse({"opk.matrix_rank %a rtol(%b)", {"2x2xf32", hostF64}, {"i64"}}, bad,
           "an rtol that is negative or NaN");
}

TEST(Refusals, ReductionsAndGradients) {
  std::string x = "2x6xf32", any = "?xf32";
  Refuser("opk.argmax %a", {any}, {"i64"}, {{3}})
      .shape(0, {0}, "no element along axis -1");
  Refuser("opk.fmin_grad %a, %b, %c", {"6xf32", any, any}, {"6xf32", any},
          {{6}, {6}, {6}})
      .shape(1, {5}, "operands do not broadcast")
      .shape(2, {1}, "but dout has 1");
  Refuser("opk.lerp_grad %a, %b, %c, %d", {x, x, any, x}, {x, x},
          {{2, 6}, {2, 6}, {6}, {2, 6}})
      .shape(2, {2}, "operands do not broadcast");
  Refuser("opk.prelu_grad %a, %b, %c", {x, any, x}, {x, any},
          {{2, 6}, {6}, {2, 6}})
      .shape(1, {2}, "alpha has extent 2");
  Refuser("opk.expand_as_grad %a, %b", {any, x}, {any}, {{6}, {2, 6}})
      .shape(0, {3}, "x has extent 3");
  Refuser("opk.tile_grad %a, %b repeats(%c)", {"3xf32", "6xf32", hostI64},
          {"3xf32"}, {}, {2})
      .scalars({3}, "extent 9 in dimension 0, but dy has 6");
  for (std::string name : {"logsumexp", "p_norm"})
    Refuser("opk." + name + "_grad %a, %b, %c {axes = [1]}", {x, any, any}, {x},
            {{2, 6}, {2}, {2}})
        .shape(1, {1}, "but out has 1")
        .shape(2, {6}, "but dy has 6");
  Refuser("opk.layer_norm_grad %a, %b, %c, %d scale(%e)",
          {x, any, any, "?x6xf32", any}, {x, any, any},
          {{2, 6}, {2}, {2}, {2, 6}, {6}})
      .shape(1, {1}, "but mean has 1")
      .shape(2, {3}, "but variance has 3")
      .shape(3, {1, 6}, "but dy has 1")
      .shape(4, {1}, "scale has 1 elements");
}

TEST(Refusals, ScansCountsAndMatrices) {
  std::string any = "?xf32", matrix = "?x?xf32";
  Refuser("opk.cumprod_grad %a, %b, %c {axis = 0}", {"6xf32", any, any}, {any},
          {{6}, {6}, {6}})
      .shape(1, {1}, "but out has 1")
      .shape(2, {7}, "but dy has 7");
  Refuser("opk.histogram %a bins(%b) min(%c) max(%d)",
          {"6xi64", hostI64, hostI64, hostI64}, {"?xi64"}, {}, {3, 0, 9})
      .scalars({0, 0, 9}, "from 1 to 2^31 - 1 bins, not 0")
      .scalars({int64_t(1) << 31, 0, 9}, "bins, not 2147483648")
      .scalars({3, vast + 1, vast}, "a min that is above its max");
  Refuser("opk.kthvalue %a k(%b)", {any, hostI64}, {"f32", "i64"}, {{6}}, {2})
      .scalars({0}, "a k of at least 1, not 0")
      .scalars({7}, "k = 7, but only 6 elements")
      .shape(0, {0}, "no element along axis -1");
  Refuser("opk.inverse %a", {matrix}, {matrix}, {{3, 3}})
      .shape(0, {3, 2}, "needs square matrices, but those of x are 3 by 2");
  Refuser("opk.matrix_rank %a tol(%b) {hermitian = true}", {"2x" + matrix, any},
          {"2xi64"}, {{2, 3, 3}, {2}})
      .shape(0, {2, 1, 3}, "needs square matrices")
      .shape(1, {3}, "tol has extent 3, which does not broadcast to the 2");
}

TEST(Refusals, RegionsWhoseShapesDiffer) {
  Program conditional(defineTypes("?x") + R"(
    func.func @f(%p: tensor<?xi1>, %a: !x, %b: !x, %c: !x) -> !x {
      %r = opk.conditional_block %p : tensor<?xi1> -> !x { opk.yield %a : !x } else {
        %y = arith.addf %b, %c : !x
        opk.yield %y : !x
      }
      return %r : !x
    })");
  Tensors arguments = {filled({1}, I1, {1}), random({6}, F32), random({6}, F32),
                       random({6}, F32)};
  auto resize = [](size_t index, int64_t extent) {
    return [=](Call &call) { call.arguments[index].spec.shape = {extent}; };
  };
  expectRefused(conditional, arguments, "a predicate of one element, not 0",
                resize(0, 0));
  expectRefused(conditional, arguments, "but the else region's has 6",
                resize(1, 5));
  // The branch that is not taken counts too.
  expectRefused(conditional, arguments, "arith.addf", resize(3, 5));

  expectRefused(Program(Loop{"?x", "", "%b, %a"}.str()),
                makeLoopArguments(0, {6}, F32),
                "but what an iteration yields has", resize(2, 5));
  Refuser("opk.slice %a shift(%b) {axes = [0], starts = [0], ends = [2]}",
          {"6xf32", "?xi64"}, {"2xf32"}, {{6}, {1}})
      .shape(1, {2}, "shift has 2 elements, but there are 1 axes");
}

TEST(Refusals, BrokenPromises) {
  Program program(R"(
    !x = tensor<?x?x4xf32>
    func.func @f(%x: !x {opk.dims = ["batch", "seq", ""], opk.layout = [1, 2, 0], opk.alignment = 16},
                 %m: tensor<?x?xf32> {opk.dims = ["{0}", "batch"]})
        -> (!x {opk.alignment = 32})
        attributes {opk.assume = {batch = {min = 2, max = 6}, seq = {multiple_of = 4},
                                  "{0}" = {max = 3}}} {
      %y = math.exp %x : !x
      return %y : !x
    })");
  auto refuse = [&](const char *cause, llvm::function_ref<void(Call &)> spoil) {
    expectRefused(program, {random({3, 8, 4}, F32), random({2, 3}, F32)}, cause,
                  spoil);
  };
  auto resize = [](size_t argument, size_t axis, int64_t extent) {
    return
        [=](Call &call) { call.arguments[argument].spec.shape[axis] = extent; };
  };
  refuse("opk.assume at", resize(0, 0, 1));
  refuse(R"("batch", dimension 0 of argument 0, is 1, but its min is 2)",
         resize(0, 0, 1));
  refuse("is 7, but its max is 6", resize(0, 0, 7));
  refuse(
      R"("seq", dimension 1 of argument 0, is 6, which is not a multiple of 4)",
      resize(0, 1, 6));
  refuse(R"("\7B0}", dimension 0 of argument 1, is 4)", resize(1, 0, 4));
  refuse("opk.dims at", resize(1, 1, 2));
  refuse(
      R"("batch" is 3 in dimension 0 of argument 0, but 2 in dimension 1 of argument 1)",
      resize(1, 1, 2));
  refuse("argument 0 is not dense in the order of its opk.layout",
         [](Call &call) { call.arguments[0].strides = {}; });
  refuse("but its opk.alignment is 16", [](Call &call) {
    call.arguments[0].data = advance(call.arguments[0].data, 4);
  });
  refuse("but its opk.alignment is 32", [](Call &call) {
    call.results[0].data = advance(call.results[0].data, 16);
  });
}

TEST(Refusals, Views) {
  Program program(
      makeStrided(oneOp("opk.gelu %a", {"?x?xf32"}, {"?x?xf32"}, 0)));
  auto refuse = [&](const char *cause, llvm::function_ref<void(Call &)> spoil) {
    expectRefused(program, {random({4, 4}, F32)}, cause, spoil);
  };
  refuse("an inner stride other than 1",
         [](Call &call) { call.arguments[0].strides = {1, 4}; });
  refuse("an inner stride other than 1",
         [](Call &call) { call.results[0].strides = {1, 4}; });
  refuse("overlaps itself",
         [](Call &call) { call.results[0].strides = {3, 1}; });
  refuse("they must coincide", [](Call &call) {
    call.arguments[0].strides = {2, 1};
    call.results[0].data = call.arguments[0].data;
  });
}

} // namespace
} // namespace opk::test
