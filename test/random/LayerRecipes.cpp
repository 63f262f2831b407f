//===- LayerRecipes.cpp - Several ops, as layers write them out -----------===//
//
// Single ops seldom meet in just the ways that the harder fusions are for.
//
//===----------------------------------------------------------------------===//

#include "Recipes.h"

#include <numeric>

namespace opk::tester {
namespace {

/// Writes formulas on floats.
class Layer {
public:
  explicit Layer(Generator &g) : g(g) {}

  /// A tensor whose last extent is a multiple of `unit`. It may be a view of
  /// one whose axes lie in another order.
  Value start(int64_t rank, int64_t unit = 1) {
    std::optional<Value> found = g.find(floats, [&](const Shape &shape) {
      return std::ssize(shape) == rank && shape.back() % unit == 0;
    });
    if (found && g.choices.oneIn(2))
      return *found;
    Shape shape = g.drawShape(rank, unit);
    shape.back() *= unit;
    return obtain({g.drawElement(floats), shape});
  }
  Value obtain(const TensorSpec &spec) {
    if (!g.choices.oneIn(3))
      return g.obtain(spec);
    Shape order = drawOrder(std::ssize(spec.shape)), stored = spec.shape;
    for (auto [axis, extent] : llvm::zip_equal(order, spec.shape))
      stored[axis] = extent;
    return transpose(g.obtain({spec.type, stored}), order);
  }
  /// Rounds a result, or puts its axes in another order, or neither.
  void finish(Value y) {
    if (g.choices.oneIn(2))
      y = g.convert(y, g.drawElement(floats));
    if (g.choices.oneIn(3))
      transpose(y, drawOrder(y.getRank()));
  }

  Value widen(const Value &x) {
    return g.convert(x, getComputeType(x.spec.type));
  }
  Value apply(StringRef name, const Value &x) {
    return g.emit(formatv("{0} {1} : {2}", name, x.name, x.type), x, {x})[0];
  }
  Value apply(StringRef name, const Value &x, const Value &y) {
    return Op(g, name, {x, y})
        .emit({x.spec.type, *broadcast(x.spec.shape, y.spec.shape)});
  }
  Value reduce(StringRef name, const Value &x, const Shape &axes) {
    Shape shape = x.spec.shape;
    for (int64_t axis : axes)
      shape[axis] = 1;
    return Op(g, ("reduce_" + name).str(), {x})
        .setList("axes", axes)
        .set("keepdim", true)
        .emit({x.spec.type, shape});
  }
  Value reshape(const Value &x, const Shape &shape) {
    return Op(g, "reshape", {x})
        .giveList("shape", shape)
        .emit({x.spec.type, shape});
  }
  Value transpose(const Value &x, const Shape &order) {
    Shape shape;
    for (int64_t axis : order)
      shape.push_back(x.spec.shape[axis]);
    return Op(g, "transpose", {x})
        .setList("perm", order)
        .emit({x.spec.type, shape});
  }
  /// Elements of the last axis.
  Value slice(const Value &x, int64_t start, int64_t end) {
    Shape shape = x.spec.shape;
    shape.back() = end - start;
    return Op(g, "slice", {x})
        .setList("axes", {-1})
        .setList("starts", {start})
        .setList("ends", {end})
        .emit({x.spec.type, shape});
  }
  Value concat(const Value &x, const Value &y) {
    Shape shape = x.spec.shape;
    shape.back() += y.spec.shape.back();
    return Op(g, "concat", {x, y}).set("axis", -1).emit({x.spec.type, shape});
  }
  /// Divides by the root of the rows' mean square, or does nothing.
  Value mayNormalize(const Value &x) {
    if (g.choices.oneIn(4))
      return x;
    Value square = reduce("mean", apply("mul", x, x), {x.getRank() - 1});
    return apply("mul", x, apply("math.rsqrt", square));
  }

  /// Most often the last, and otherwise any set that is not empty.
  Shape drawAxes(int64_t rank) {
    Shape axes;
    bool isAny = g.choices.oneIn(2);
    for (int64_t axis = 0; axis < rank; ++axis)
      if (isAny && g.choices.oneIn(2))
        axes.push_back(axis);
    return axes.empty() ? Shape{rank - 1} : axes;
  }
  Shape drawOrder(int64_t rank) {
    Shape order;
    for (int64_t axis = 0; axis < rank; ++axis)
      order.insert(order.end() - g.choices.below(axis + 1), axis);
    return order;
  }
  int64_t drawRank() { return 2 + int64_t(g.choices.weighted({4, 3, 2})); }

private:
  Generator &g;
};

void addSoftmax(Generator &g) {
  Layer l(g);
  Value x = l.widen(l.start(l.drawRank()));
  Shape axes = l.drawAxes(x.getRank());
  Value shifted = l.apply("sub", x, l.reduce("max", x, axes)),
        powers = l.apply("math.exp", shifted),
        sum = l.reduce("sum", powers, axes);
  if (g.choices.oneIn(2))
    return l.finish(l.apply("div", powers, sum));
  Value y = l.apply("sub", shifted, l.apply("math.log", sum));
  Shape picks = x.spec.shape;
  int64_t classes = std::exchange(picks.back(), 1);
  if (g.choices.oneIn(2))
    return l.finish(y);
  Value labels = g.create(drawIndices(g.choices, {I64, picks}, 0, classes - 1));
  Op(g, "gather_along", {y, labels}).set("axis", -1).emit({y.spec.type, picks});
}

/// The gradient of a cross-entropy sums a row that is one number at its label.
void addOneHotSum(Generator &g) {
  Layer l(g);
  Value x = l.widen(l.start(2));
  int64_t classes = x.spec.shape[1];
  Shape rows{x.spec.shape[0], 1};
  Value positions = Op(g, "range")
                        .set("start", 0)
                        .set("end", classes)
                        .set("step", 1)
                        .emit({I64, {classes}}),
        labels = g.create(drawIndices(g.choices, {I64, rows}, -1, classes)),
        zeros = g.convert(g.obtain({I1, x.spec.shape}), I64);
  auto stretch = [&](const Value &part) {
    return Op(g, "expand_as", {part, zeros}).emit({I64, x.spec.shape});
  };
  Value left = stretch(positions), right = g.cast(stretch(labels), left);
  Value isHot = g.emit(formatv("arith.cmpi eq, {0}, {1} : {2}", left.name,
                               right.name, left.type),
                       {left, right}, {left.withElements(I1)})[0];
  Value terms =
      Op(g, "where",
         {isHot, g.obtain({x.spec.type, rows}), g.obtain({x.spec.type, {}})})
          .emit(x.spec);
  l.finish(
      l.apply("sub", terms, l.apply("mul", x, l.reduce("sum", terms, {1}))));
}

/// A batch, group or layer norm, by its axes.
void addNorm(Generator &g) {
  Layer l(g);
  Value x = l.widen(l.start(l.drawRank()));
  Shape axes = l.drawAxes(x.getRank());
  Value deviation = l.apply("sub", x, l.reduce("mean", x, axes)),
        variance = l.reduce("mean", l.apply("mul", deviation, deviation), axes);
  l.finish(l.apply("mul", deviation, l.apply("math.rsqrt", variance)));
}

/// Many pixels, and a few channels in each group.
void addGroupStatistics(Generator &g) {
  Layer l(g);
  Shape shape{1 + g.choices.below(2), 512 + g.choices.below(9),
              1 + g.choices.below(4), 2 + g.choices.below(5)};
  Value x = l.widen(g.create({g.drawElement(floats), shape}));
  l.finish(
      l.apply("sub", x,
              l.reduce(g.choices.pick<StringRef>({"mean", "max"}), x, {1, 3})));
}

/// A norm's gradient, with sums down the columns before and after the rows'.
void addNormGradient(Generator &g) {
  Layer l(g);
  Value x = l.widen(l.start(l.drawRank(), g.choices.pick<int64_t>({8, 1}))),
        dy = l.obtain(x.spec), product = l.apply("mul", dy, x);
  Shape columns(x.getRank() - 1);
  std::iota(columns.begin(), columns.end(), 0);
  auto maySum = [&](const Value &terms) {
    if (!g.choices.oneIn(3))
      g.convert(l.reduce("sum", terms, columns), g.drawElement(floats));
  };
  maySum(product);
  Value dx =
      l.apply("sub", dy,
              l.apply("mul", x, l.reduce("mean", product, {x.getRank() - 1})));
  maySum(dy);
  maySum(dx);
  l.finish(l.apply("arith.negf", dx));
}

/// A norm, and then a scale for each group of its elements.
void addGroupScale(Generator &g) {
  Layer l(g);
  int64_t size = int64_t(2) << g.choices.below(7);
  Value x = l.mayNormalize(l.widen(l.start(2, size)));
  Value groups = l.reshape(x, {x.spec.shape[0], x.spec.shape[1] / size, size});
  Value scale = l.reduce(g.choices.pick<StringRef>({"max", "sum"}),
                         l.apply("math.absf", groups), {2});
  l.finish(l.apply("div", groups, scale));
  if (g.choices.oneIn(2))
    l.finish(l.apply("arith.negf", scale));
}

/// A row whose halves meet, as in a rotary embedding or a gated unit.
void addHalves(Generator &g) {
  Layer l(g);
  Value x =
      l.mayNormalize(l.start(l.drawRank(), g.choices.pick<int64_t>({16, 2})));
  int64_t half = x.spec.shape.back() / 2;
  Value low = l.slice(x, 0, half), high = l.slice(x, half, 2 * half);
  if (g.choices.oneIn(3))
    return l.finish(l.apply("mul", low, high));
  Value turned = l.concat(l.apply("arith.negf", high), low);
  Value y = l.apply("add", x, l.apply("mul", turned, g.obtainPart(x.spec)));
  l.finish(g.choices.oneIn(3) ? l.mayNormalize(y) : y);
}

/// Heads that are split from a row, shared by a few others, or merged again.
void addHeads(Generator &g) {
  Layer l(g);
  int64_t width = g.choices.pick<int64_t>({8, 32, 3}),
          copies = 2 + g.choices.below(3);
  Value x = l.mayNormalize(l.start(2, width * copies));
  int64_t rows = x.spec.shape[0], heads = x.spec.shape[1] / width;
  if (heads > copies && g.choices.oneIn(2)) {
    heads -= copies;
    x = l.slice(x, width * copies, x.spec.shape[1]);
  }
  Value y = l.transpose(l.reshape(x, {rows, heads / copies, copies, width}),
                        {1, 2, 0, 3});
  if (g.choices.oneIn(2))
    y = l.apply("math.cos", l.reduce("sum", y, {1}));
  if (g.choices.oneIn(2)) {
    Shape shape{heads / copies, copies, rows, width};
    y = Op(g, "expand", {y}).setList("shape", shape).emit({y.spec.type, shape});
  }
  if (g.choices.oneIn(2)) {
    y = l.reshape(l.transpose(y, {2, 0, 1, 3}),
                  {rows, y.spec.shape[0] * y.spec.shape[1] * width});
    l.finish(l.concat(y, x));
  }
}

/// The same work on tensors that have nothing to do with each other.
void addList(Generator &g) {
  Layer l(g);
  bool sums = g.choices.oneIn(2);
  ElementType element = g.drawElement(floats);
  for (int64_t count = 2 + g.choices.below(4); count > 0; --count) {
    Value x = g.create({element, g.drawShape(1 + g.choices.below(2))});
    if (sums)
      l.reduce("sum", x, {0});
    else
      l.apply("mul", x, x);
  }
}

} // namespace

Recipes getLayerRecipes() {
  return {{2, addSoftmax},         {1, addOneHotSum},    {2, addNorm},
          {1, addGroupStatistics}, {2, addNormGradient}, {2, addGroupScale},
          {2, addHalves},          {2, addHeads},        {2, addList}};
}

} // namespace opk::tester
