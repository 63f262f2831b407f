//===- MovementRecipes.cpp - Ops that move or create elements -------------===//

#include "Recipes.h"

#include "llvm/ADT/Sequence.h"

namespace opk::tester {
namespace {

Shape drawPermutation(Choices &choices, int64_t count) {
  Shape order = llvm::to_vector(llvm::seq(count));
  for (int64_t i = 0; i + 1 < count; ++i)
    std::swap(order[i], order[i + choices.below(count - i)]);
  return order;
}

//===----------------------------------------------------------------------===//
// Windows
//===----------------------------------------------------------------------===//

/// A window along one axis, as a program spells it, and what that comes to.
struct Span {
  int64_t start, end, step;
  int64_t length;
  /// How far it can move towards each end.
  int64_t before, after;
};

Span drawSpan(Choices &choices, int64_t extent) {
  auto step = choices.pick<int64_t>({1, 1, 1, 1, 2, 3, -1, -1, -2});
  if (extent == 0 || choices.oneIn(40))
    return {1, 1, step, 0, 0, 0};
  int64_t unit = choices.oneIn(2) ? 8 : 1;
  int64_t low = choices.below(extent / 2 + 1) / unit * unit;
  int64_t cut = choices.below((extent - low + 1) / 2) / unit * unit;
  int64_t high = choices.oneIn(6) ? low : extent - 1 - cut;
  int64_t length = (high - low) / std::abs(step) + 1;
  Span span = {
      step > 0 ? low : high, step > 0 ? high + 1 : low - 1, step, length, low,
      extent - 1 - high};
  if (choices.oneIn(3))
    span.start -= extent;
  if (span.end == -1 || span.end == extent)
    span.end = (step > 0 ? 1 : -1) *
               choices.pick<int64_t>({extent + 1, extent + 9, INT64_MAX});
  else if (choices.oneIn(3))
    span.end -= extent;
  return span;
}

/// Gives `op` a window of `x`, and returns the window's shape.
Shape addWindow(Generator &g, Op &op, const Value &x, bool mayShift) {
  Shape axes = drawPermutation(g.choices, x.getRank());
  axes.truncate(
      std::min<size_t>(axes.size(), g.choices.weighted({6, 3, 1}) + 1));
  Shape shape = x.spec.shape, starts, ends, steps, dropped;
  int64_t before = INT32_MAX, after = INT32_MAX;
  for (int64_t &axis : axes) {
    Span span = drawSpan(g.choices, shape[axis]);
    starts.push_back(span.start);
    ends.push_back(span.end);
    steps.push_back(span.step);
    before = std::min(before, span.before);
    after = std::min(after, span.after);
    bool isDropped = span.length == 1 && g.choices.oneIn(2);
    shape[axis] = isDropped ? -1 : span.length;
    axis = g.spellAxis(axis, x.getRank());
    if (isDropped)
      dropped.push_back(axis);
  }
  if (mayShift && g.choices.oneIn(4)) {
    // A loop's counter, if it is in sight.
    TensorSpec spec = {I64, {std::ssize(axes)}};
    auto counter = llvm::find_if(
        g.getVisible(), [&](const Value &value) { return value.spec == spec; });
    op.pass("shift",
            counter != g.getVisible().end() && !g.choices.oneIn(4)
                ? *counter
                : g.create(drawIndices(g.choices, spec, -before, after)));
  }
  op.setList("axes", axes).giveList("starts", starts).giveList("ends", ends);
  if (llvm::count(steps, 1) != std::ssize(steps))
    op.giveList("steps", steps);
  if (!dropped.empty())
    op.setList("decrease_axes", dropped);
  llvm::erase(shape, -1);
  return shape;
}

void addSlice(Generator &g) {
  Value x = g.choose(anyElements, 1);
  Op op(g, "slice", {x});
  op.emit({x.spec.type, addWindow(g, op, x, /*mayShift=*/true)});
}

/// Writes into a window, at times what was read from it and then changed.
void addWindowWrite(Generator &g) {
  Value x = g.choose(anyElements, 1);
  bool isGradient = g.choices.oneIn(3);
  Op slice(g, "slice", {x});
  TensorSpec window = {x.spec.type, addWindow(g, slice, x, !isGradient)};
  if (g.choices.oneIn(3)) {
    slice.emit(window);
    addSteps(g, 1);
  }
  Value part = isGradient ? g.obtain(window) : g.obtainPart(window);
  slice.on(isGradient ? "slice_grad" : "set_value", {x, part}).emit(x.spec);
}

//===----------------------------------------------------------------------===//
// Copies and rearrangements
//===----------------------------------------------------------------------===//

void addExpandAs(Generator &g) {
  Value x = g.choose(anyElements);
  Value like = g.obtainPartner({g.drawElement(anyElements), x.spec.shape});
  if (Shape both = *broadcast(x.spec.shape, like.spec.shape);
      both != like.spec.shape)
    x = g.obtainPart({x.spec.type, like.spec.shape});
  Op(g, "expand_as", {x, like}).emit({x.spec.type, like.spec.shape});
}

void addExpandAsGrad(Generator &g) {
  Value dy = g.choose(numbers), x = g.obtainPart(dy.spec);
  Op(g, "expand_as_grad", {x, dy}).emit(x.spec);
}

void addExpand(Generator &g) {
  Value x = g.choose(anyElements);
  Shape result = x.spec.shape, shape;
  if (result.size() < host::maxRank && !g.choices.oneIn(3))
    result.insert(result.begin(), 1);
  for (int64_t &extent : result) {
    bool isStretched = extent == 1;
    if (isStretched)
      extent = g.drawExtent(2 * g.getRoom(getBulk(result)));
    shape.push_back(!isStretched && g.choices.oneIn(2) ? 1 : extent);
  }
  Op(g, "expand", {x}).giveList("shape", shape).emit({x.spec.type, result});
}

void addTile(Generator &g) {
  bool isGradient = g.choices.oneIn(2);
  Value x = g.choose(isGradient ? numbers : anyElements);
  Shape repeats(
      std::min<int64_t>(1 + g.choices.below(x.getRank() + 1), host::maxRank)),
      shape = x.spec.shape;
  shape.insert(shape.begin(), repeats.size() > shape.size(), 1);
  for (auto [count, extent] :
       llvm::zip(llvm::reverse(repeats), llvm::reverse(shape))) {
    count = g.drawExtent(std::min<int64_t>(g.getRoom(getBulk(shape) / 3), 40));
    extent *= count;
  }
  TensorSpec tiled = {x.spec.type, shape};
  Op op = isGradient ? Op(g, "tile_grad", {x, g.obtain(tiled)})
                     : Op(g, "tile", {x});
  op.giveList("repeats", repeats).emit(isGradient ? x.spec : tiled);
}

/// Merges neighbouring axes, and splits some.
void addReshape(Generator &g) {
  Value x = g.choose(anyElements);
  Shape shape;
  for (int64_t extent : x.spec.shape) {
    if (!shape.empty() && g.choices.oneIn(2))
      shape.back() *= extent;
    else
      shape.push_back(extent);
  }
  for (int64_t splits = g.choices.below(3);
       splits-- && shape.size() < host::maxRank;) {
    int64_t axis = g.choices.below(std::ssize(shape) + 1);
    int64_t factor = 1;
    // Any number divides 0.
    if (axis < std::ssize(shape) &&
        (shape[axis] != 0 || g.getRoom(getBulk(shape)) > 1))
      shape[axis] /= factor =
          std::gcd(shape[axis], g.choices.pick<int64_t>({2, 3, 8, 1, 35, 96}));
    shape.insert(shape.begin() + axis, factor);
    if (axis + 1 < std::ssize(shape) && g.choices.oneIn(2))
      std::swap(shape[axis], shape[axis + 1]);
  }
  Shape spelled = shape;
  if (x.size() != 0 && !shape.empty() && g.choices.oneIn(2))
    spelled[g.choices.below(std::ssize(shape))] = -1;
  Op(g, "reshape", {x}).giveList("shape", spelled).emit({x.spec.type, shape});
}

void addTranspose(Generator &g) {
  Value x = g.choose(anyElements, 2);
  Op op(g, "transpose", {x});
  Shape shape(llvm::reverse(x.spec.shape));
  if (x.getRank() > 2 && !g.choices.oneIn(4)) {
    Shape perm = drawPermutation(g.choices, x.getRank());
    for (auto [extent, axis] : llvm::zip_equal(shape, perm))
      extent = x.spec.shape[axis];
    op.setList("perm", perm);
  }
  op.emit({x.spec.type, shape});
}

//===----------------------------------------------------------------------===//
// Joining, padding and sliding windows
//===----------------------------------------------------------------------===//

void addConcat(Generator &g) {
  Value x = g.choose(anyElements, 1);
  int64_t axis = g.choices.below(x.getRank());
  TensorSpec joined = x.spec;
  Values parts = {x};
  for (auto more = g.choices.pick<int64_t>({1, 1, 2, 0, 5}); more--;) {
    TensorSpec spec = x.spec;
    if (g.choices.oneIn(2) || g.getRoom(getBulk(joined.shape)) == 1)
      spec.shape[axis] =
          g.drawExtent(std::max<int64_t>(spec.shape[axis] / 2, 1));
    joined.shape[axis] += spec.shape[axis];
    parts.push_back(g.obtain(spec));
  }
  std::swap(parts.front(), parts[g.choices.below(std::ssize(parts))]);
  Op(g, "concat", parts)
      .set("axis", g.spellAxis(axis, x.getRank()))
      .emit(joined);
}

Value emitPad(Generator &g, const Value &x) {
  auto mode = x.size() == 0
                  ? "constant"
                  : g.choices.pick<StringRef>(
                        {"constant", "constant", "edge", "reflect", "wrap"});
  Shape shape = x.spec.shape, low, high;
  for (int64_t &extent : shape) {
    bool mayGrow = g.getRoom(getBulk(shape) * 4) > 1 || extent > 16,
         changes = g.choices.oneIn(2);
    for (Shape *amounts : {&low, &high})
      amounts->push_back(
          changes ? std::max(g.choices.pick<int64_t>({1, 0, -1, 2, 8, -8}),
                             -(extent - 1) / 2)
                  : 0);
    if (!mayGrow || extent == 0)
      low.back() = high.back() = 0;
    extent += low.back() + high.back();
  }
  Op op(g, "pad", {x});
  if (mode == "constant" && g.choices.oneIn(2))
    op.pass("value", g.obtain({x.spec.type, {}}));
  return op.giveList("low", low)
      .giveList("high", high)
      .set("mode", formatv("\"{0}\"", mode).str())
      .emit({x.spec.type, shape});
}

void addPad(Generator &g) { emitPad(g, g.choose(anyElements, 1)); }

/// Windows, their gradient, or a pooling.
void addSlidingWindows(Generator &g) {
  enum : uint8_t { Plain, Gradient, Pooling };
  int64_t kind = g.choices.below(Pooling + 1);
  Value x = g.chooseNonEmpty(kind == Plain ? anyElements : numbers);
  if (kind == Pooling && g.choices.oneIn(2))
    x = emitPad(g, x);
  Shape axes = drawPermutation(g.choices, x.getRank()), shape = x.spec.shape,
        sizes, strides, dilations;
  axes.truncate(std::min<int64_t>(
      {x.getRank(), host::maxRank - x.getRank(), 1 + g.choices.below(2)}));
  for (int64_t &axis : axes) {
    int64_t extent = shape[axis],
            dilation =
                dilations.emplace_back(g.choices.pick<int64_t>({1, 1, 1, 2}));
    sizes.push_back(
        std::min({g.choices.pick<int64_t>({2, 3, 1, 4, 9}),
                  (extent - 1) / dilation + 1, 2 * g.getRoom(getBulk(shape))}));
    strides.push_back(g.choices.pick<int64_t>({1, 2, sizes.back(), 3}));
    shape[axis] =
        (extent - 1 - (sizes.back() - 1) * dilation) / strides.back() + 1;
    shape.push_back(sizes.back());
    axis = g.spellAxis(axis, x.getRank());
  }
  TensorSpec all = {x.spec.type, shape};
  Op op = kind == Gradient ? Op(g, "windows_grad", {x, g.obtain(all)})
                           : Op(g, "windows", {x});
  Value y = op.setList("axes", axes)
                .giveList("sizes", sizes)
                .giveList("strides", strides)
                .giveList("dilations", dilations)
                .emit(kind == Gradient ? x.spec : all);
  all.shape.truncate(x.getRank());
  if (kind == Pooling)
    Op(g, g.choices.pick<StringRef>({"reduce_max", "reduce_sum"}), {y})
        .setList("axes", llvm::to_vector(llvm::seq(x.getRank(), y.getRank())))
        .emit(all);
}

//===----------------------------------------------------------------------===//
// Creation
//===----------------------------------------------------------------------===//

/// The last `rank` extents of a tensor, so that later ops can join the two.
Shape drawMatchingShape(Generator &g, int64_t rank) {
  for (const Value &value : llvm::reverse(g.getVisible()))
    if (value.getRank() >= rank && !g.choices.oneIn(4))
      return Shape(ArrayRef(value.spec.shape).take_back(rank));
  return g.drawShape(rank);
}

void addRange(Generator &g) {
  TensorSpec spec = {g.drawElement(numbers), drawMatchingShape(g, 1)};
  auto start = g.choices.pick<int64_t>({0, -3, 5});
  auto step = g.choices.pick<int64_t>({1, 3, -1, -2});
  Op op(g, "range");
  for (auto [key, bound] : {std::pair("start", start),
                            {"end", start + step * spec.shape[0]},
                            {"step", step}}) {
    if (isFloat(spec.type))
      op.giveReal(key, double(bound) / 2);
    else
      op.giveInteger(key, bound);
  }
  op.emit(spec);
}

void addEye(Generator &g) {
  TensorSpec spec = {g.drawElement(anyElements), drawMatchingShape(g, 2)};
  Op(g, "eye")
      .giveInteger("rows", spec.shape[0])
      .giveInteger("cols", spec.shape[1])
      .giveInteger("offset", g.choices.pick<int64_t>({0, 1, -2, 9}))
      .emit(spec);
}

void addRandomBits(Generator &g) {
  Shape shape = drawMatchingShape(g, 1 + g.choices.below(3));
  Op(g, "random_bits", {g.obtain({I64, {2}})})
      .giveList("shape", shape)
      .emit({I32, shape});
}

} // namespace

Recipes getMovementRecipes() {
  return {{6, addSlice},        {6, addWindowWrite},    {2, addExpandAs},
          {3, addExpandAsGrad}, {2, addExpand},         {4, addTile},
          {5, addReshape},      {6, addTranspose},      {4, addConcat},
          {4, addPad},          {5, addSlidingWindows}, {2, addRange},
          {2, addEye},          {2, addRandomBits}};
}

} // namespace opk::tester
