//===- ControlRecipes.cpp - Conditionals, loops and calls -----------------===//

#include "Recipes.h"

#include "llvm/ADT/StringExtras.h"

namespace opk::tester {
namespace {

constexpr unsigned maxDepth = 3;

/// A tensor with the element type and shape of `like`, that depends on `x`.
Value conform(Generator &g, Value x, const Value &like) {
  x = g.convert(x, like.spec.type);
  if (x.spec == like.spec)
    return x;
  if (x.size() == like.size())
    return Op(g, "reshape", {x})
        .setList("shape", like.spec.shape)
        .emit(like.spec);
  if (broadcast(x.spec.shape, like.spec.shape) != like.spec.shape)
    x = Op(g, "reduce_max", {x}).emit({x.spec.type, {}});
  bool isNumber = llvm::is_contained(numbers, x.spec.type);
  return Op(g, isNumber ? "add" : "expand_as", {x, like}).emit(like.spec);
}

/// Adds a few steps, and gives a value for each of `patterns`.
Values addRegionSteps(Generator &g, const Values &patterns) {
  addSteps(g, g.choices.below(4));
  Values values = {conform(g, g.getVisible().back(), patterns.front())};
  for (const Value &pattern : llvm::drop_begin(patterns)) {
    std::optional<Value> found =
        g.find({pattern.spec.type},
               [&](const Shape &shape) { return shape == pattern.spec.shape; });
    values.push_back(found.value_or(pattern));
  }
  return values;
}

Values choosePatterns(Generator &g) {
  Values patterns = {g.choose(anyElements)};
  for (size_t more = g.choices.weighted({4, 2, 1}); more--;)
    patterns.push_back(g.choose(anyElements));
  return patterns;
}

Value obtainPredicate(Generator &g) {
  if (!g.choices.oneIn(3))
    return g.obtain({I1, Shape(g.choices.below(3), 1)});
  Value x = g.choose(anyElements);
  return Op(g, g.choices.oneIn(2) ? "reduce_all" : "reduce_any", {x})
      .emit({I1, {}});
}

std::string formatRegion(const Generator &g, const Body &body) {
  return formatv("{{\n{0}{1}  opk.yield {2} : {3}\n{1}}", body.text,
                 g.getIndent(), joinNames(body.yielded),
                 joinTypes(body.yielded));
}

Values concatenate(Values first, const Body &second, const Body &third) {
  llvm::append_range(first, second.captured);
  llvm::append_range(first, third.captured);
  return first;
}

void addConditional(Generator &g) {
  if (g.getDepth() >= maxDepth)
    return;
  Values patterns = choosePatterns(g);
  Value predicate = obtainPredicate(g);
  auto write = [&] { return addRegionSteps(g, patterns); };
  Body then = g.writeBody({}, write), otherwise = g.writeBody({}, write);
  g.emit(formatv("opk.conditional_block {0} : {1} -> ({2}) {3} else {4}",
                 predicate.name, predicate.type, joinTypes(patterns),
                 formatRegion(g, then), formatRegion(g, otherwise)),
         concatenate({predicate}, then, otherwise), patterns);
}

/// Counts the turns, so that every loop ends.
class Counter {
public:
  explicit Counter(Generator &g)
      : g(g), type(makeTensor({I64, {1}}, {1})),
        limit(g.addArgument(
            type, host::Tensor::fromIntegers(
                      type.spec, g.choices.pick<int64_t>({1, 2, 2, 3, 0})))) {}

  Value getConstant(int64_t number) const {
    return g.emit(formatv("arith.constant dense<{0}> : {1}", number, type.type),
                  {}, {type})[0];
  }

  /// The turns may also depend on the data.
  Value test(const Value &count) const {
    Value more = g.emit(formatv("arith.cmpi slt, {0}, {1} : {2}", count.name,
                                limit.name, type.type),
                        {count, limit}, {type.withElements(I1)})[0];
    if (!g.choices.oneIn(4))
      return more;
    Value other = obtainPredicate(g);
    return Op(g, "where", {more, other, more})
        .emit({I1, *broadcast({1}, other.spec.shape)});
  }

  Value advance(const Value &count) const {
    return Op(g, "add", {count, getConstant(1)}).emit(type.spec);
  }

private:
  Generator &g;
  Value type, limit;
};

void addWhile(Generator &g) {
  if (g.getDepth() >= maxDepth)
    return;
  Values inits = choosePatterns(g);
  Counter counter(g);
  inits.push_back(counter.getConstant(0));
  Values carried = g.name(inits);
  Body test = g.writeBody(carried,
                          [&] { return Values{counter.test(carried.back())}; });
  Body turn = g.writeBody(carried, [&] {
    Values next = addRegionSteps(g, ArrayRef(carried).drop_back());
    next.push_back(counter.advance(carried.back()));
    return next;
  });
  std::vector<std::string> bindings;
  for (auto [value, init] : llvm::zip_equal(carried, inits))
    bindings.push_back(value.name + " = " + init.name);
  g.emit(formatv("opk.while ({0}) : {1} cond {2} do {3}",
                 llvm::join(bindings, ", "), joinTypes(inits),
                 formatRegion(g, test), formatRegion(g, turn)),
         concatenate(inits, test, turn), inits);
}

void addCall(Generator &g) {
  Body body = g.writeBody({}, [&] {
    addSteps(g, 1 + g.choices.below(3));
    return Values{g.choose(anyElements)};
  });
  g.emit(formatv("call {0}({1}) : ({2}) -> ({3})", g.addFunction(body),
                 joinNames(body.captured), joinTypes(body.captured),
                 joinTypes(body.yielded)),
         body.captured, body.yielded);
}

} // namespace

Recipes getControlRecipes() {
  return {{5, addConditional}, {5, addWhile}, {2, addCall}};
}

} // namespace opk::tester
