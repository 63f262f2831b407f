//===- InPlaceTest.cpp - Results that overwrite an argument ---------------===//

#include "Harness.h"

namespace opk::test {
namespace {

/// Checks the call in place, aligned and not, in both thread orders, and that
/// the same module still serves out of place.
void checkInPlace(const Program &program, const Tensors &arguments) {
  check(program, arguments);
  for (uint32_t pattern : {uint32_t(0), allTensors})
    for (bool reverseOrder : {false, true})
      check(program, arguments,
            {.layout = {.misaligned = pattern, .inPlace = true},
             .reverseOrder = reverseOrder});
}

TEST(InPlace, Map) {
  Program program(oneOp("opk.lerp %a, %b, %c", {"?x?xf16", "?x?xf16", "?xf16"},
                        {"?x?xf16"}, 1));
  for (const Shape &shape :
       {Shape{0, 3}, Shape{1, 1}, Shape{33, 64}, Shape{33, 807}})
    for (const Shape &other : {shape, Shape{1, shape[1]}})
      checkInPlace(program, {random(other, F16), random(shape, F16),
                             random({shape[1]}, F16)});
}

TEST(InPlace, EveryOtherMap) {
  Tensor x = random({9, 35}, F32);
  auto checkOp = [&](const char *op, const Tensors &arguments, unsigned alias) {
    std::vector<std::string> types;
    for (const Tensor &argument : arguments)
      types.push_back(argument.getSpec().str());
    checkInPlace(Program(oneOp(op, types, {"9x35xf32"}, alias)), arguments);
  };
  checkOp("opk.gelu %a", {x}, 0);
  checkOp("opk.gelu_grad %a, %b", {x, random({9, 35}, F32)}, 1);
  checkOp("opk.prelu %a, %b", {x, random({35}, F32)}, 0);
  checkOp("opk.div %a, %b", {random({9, 1}, F32), x}, 1);
  checkOp("opk.where %a, %b, %c", {random({35}, I1), x, random({}, F32)}, 1);
  checkOp("opk.logsumexp %a {axes = []}", {x}, 0);
}

TEST(InPlace, LayerNorm) {
  Program program(oneOp("opk.layer_norm %a scale(%b)", {"?x?xf32", "?xf32"},
                        {"?x?xf32", "?xf32", "?xf32"}, 0));
  for (const Shape &shape :
       {Shape{37, 3}, Shape{37, 64}, Shape{9, 807}, Shape{3, 4096},
        Shape{3, 4099}, Shape{2, 32769}, Shape{1, 200001}})
    checkInPlace(program, {random(shape, F32), random({shape[1]}, F32)});
}

TEST(InPlace, TheArgumentIsAlsoReadAtOtherPlaces) {
  // Every element of the result depends on a whole column of the argument.
  checkInPlace(Program(R"(
    !x = tensor<300x300xf32>
    !s = tensor<300xf32>
    func.func @f(%x: !x) -> (!x {opk.may_alias = 0}) {
      %columns = opk.logsumexp %x {axes = [0]} : (!x) -> !s
      %rows = opk.logsumexp %x {axes = [1]} : (!x) -> !s
      %both = opk.add %columns, %rows : (!s, !s) -> !s
      %y = opk.sub %x, %both : (!x, !s) -> !x
      return %y : !x
    })"),
               {random({300, 300}, F32)});

  // One row's result overwrites the scale that every row reads.
  checkInPlace(Program(R"(
    !x = tensor<512x512xf32>
    !s = tensor<512xf32>
    func.func @f(%x: !x, %w: !s) -> (!s {opk.may_alias = 1}, !x) {
      %y, %mean, %variance = opk.layer_norm %x scale(%w) : (!x, !s) -> (!x, !s, !s)
      return %mean, %y : !s, !x
    })"),
               {random({512, 512}, F32), random({512}, F32)});
}

TEST(InPlace, TheArgumentBroadcastsToAnotherResult) {
  Program program(R"(
    !x = tensor<?x?xf32>
    func.func @f(%x: !x, %y: !x) -> (!x {opk.may_alias = 0}, !x) {
      %bent = opk.gelu %x : (!x) -> !x
      %sum = opk.add %x, %y : (!x, !x) -> !x
      return %bent, %sum : !x, !x
    })");
  for (const Shape &shape : {Shape{300, 64}, Shape{1, 64}, Shape{300, 1}})
    checkInPlace(program, {random(shape, F32), random({300, 64}, F32)});
}

TEST(InPlace, TheArgumentIsReadAfterTheWrite) {
  checkInPlace(Program(R"(
    !x = tensor<200x72xf32>
    !s = tensor<72xf32>
    func.func @f(%x: !x) -> (!x {opk.may_alias = 0}, !x, !x) {
      %y = opk.gelu %x : (!x) -> !x
      %columns = opk.logsumexp %y {axes = [0]} : (!x) -> !s
      %z = opk.mul %x, %columns : (!x, !s) -> !x
      return %y, %z, %x : !x, !x, !x
    })"),
               {random({200, 72}, F32)});
}

TEST(InPlace, ArgumentsChangePlaces) {
  Program program(R"(
    !t = tensor<?xi32>
    func.func @f(%x: !t, %y: !t, %z: !t)
        -> (!t {opk.may_alias = 0}, !t {opk.may_alias = 1}, !t {opk.may_alias = 2}) {
      return %y, %x, %z : !t, !t, !t
    })");
  for (int64_t length : {1, 64, 5001})
    checkInPlace(program, {random({length}, I32), random({length}, I32),
                           random({7}, I32)});
}

TEST(InPlace, MovementReductionsAndGradients) {
  struct Case {
    StaticCase program;
    unsigned alias;
  };
  std::string x = "96x96xf32", row = "96xf32";
  std::string reversed =
      " {axes = [0], starts = [-1], ends = [-99], steps = [-1]}";
  for (const auto &[next, alias] : std::vector<Case>{
           {{"opk.slice %a" + reversed, {x}, {x}}, 0},
           {{"opk.slice_grad %a, %b" + reversed, {x, x}, {x}}, 1},
           {{"opk.set_value %a, %b" + reversed, {x, x}, {x}}, 1},
           {{"opk.set_value %a, %a" + reversed, {x}, {x}}, 0},
           {{"opk.transpose %a", {x}, {x}}, 0},
           {{"opk.gather %a, %b", {x, "96xi32"}, {x}}, 0},
           {{"opk.gather %a, %b", {"40xi32", "5000xi32"}, {"5000xi32"}}, 1},
           {{"opk.expand_as %a, %b", {row, x}, {x}}, 1},
           {{"opk.expand_as_grad %a, %b", {row, x}, {row}}, 0},
           {{"opk.softmax %a {axis = 0}", {x}, {x}}, 0},
           {{"opk.logsumexp_grad %a, %b, %c {axes = [1]}", {x, row, row}, {x}},
            0},
           {{"opk.p_norm_grad %a, %b, %c {axes = [0]}", {x, row, row}, {x}}, 0},
           {{"opk.prelu_grad %a, %b, %c", {x, row, x}, {x, row}}, 2},
           {{"opk.fmin_grad %a, %b, %c", {row, x, x}, {row, x}}, 0},
           {{"opk.lerp_grad %a, %b, %c, %d", {x, row, row, x}, {x, row}}, 3},
           {{"opk.layer_norm_grad %a, %b, %c, %d {epsilon = 9.0}",
             {x, row, row, x},
             {x, row, row}},
            3},
           {{"opk.tile %a {repeats = [1]}", {x}, {x}}, 0},
           {{"opk.reshape %a {shape = [96, -1]}", {x}, {x}}, 0},
           {{"opk.reduce_sum %a {axes = []}", {x}, {x}}, 0}}) {
    Program program(oneOp(next.op, next.arguments, next.results, alias));
    checkInPlace(program, makeArguments(program));
  }
}

TEST(InPlace, AWindowIsSetFromAnOverlappingOne) {
  checkInPlace(Program(R"(
    !x = tensor<300x64xf32>
    !w = tensor<299x64xf32>
    func.func @f(%x: !x) -> (!x {opk.may_alias = 0}) {
      %head = opk.slice %x {axes = [0], starts = [0], ends = [-1]} : (!x) -> !w
      %y = opk.set_value %x, %head {axes = [0], starts = [1], ends = [300]} : (!x, !w) -> !x
      return %y : !x
    })"),
               {random({300, 64}, F32)});
}

TEST(InPlace, TheOldWindowIsReadAfterItIsSet) {
  checkInPlace(Program(R"(
    !x = tensor<300x64xf32>
    !s = tensor<64xf32>
    func.func @f(%x: !x, %v: !s) -> (!x {opk.may_alias = 0}, !x) {
      %once = opk.set_value %x, %v {axes = [0], starts = [5], ends = [9]} : (!x, !s) -> !x
      %sums = opk.reduce_sum %once {axes = [0]} : (!x) -> !s
      %twice = opk.set_value %once, %sums {axes = [0], starts = [7], ends = [20]} : (!x, !s) -> !x
      %change = opk.sub %twice, %x : (!x, !x) -> !x
      return %twice, %change : !x, !x
    })"),
               {random({300, 64}, F32), random({64}, F32)});
}

TEST(InPlaceBroadcast, OfAnEmptyTensor) {
  Program program(
      oneOp("opk.div %a, %b", {"7x0x9xf32", "1x0x9xf32"}, {"7x0x9xf32"}, 1));
  check(program, makeArguments(program), {.layout = {.inPlace = true}});
}

} // namespace
} // namespace opk::test
