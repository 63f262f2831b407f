//===- IndexRecipes.cpp - Ops that index by data --------------------------===//

#include "Recipes.h"

namespace opk::tester {
namespace {

/// Indices from `low` to `high`, or computed ones, each of which stands for
/// `size` elements of a result.
Value obtainIndices(Generator &g, int64_t maxRank, int64_t size, int64_t low,
                    int64_t high) {
  auto fits = [&](const Shape &shape) {
    return std::ssize(shape) <= maxRank && getBulk(shape) <= g.getRoom(size);
  };
  if (std::optional<Value> found =
          g.choices.oneIn(3) ? g.find({I32, I64}, fits) : std::nullopt)
    return *found;
  int64_t rank = std::min(maxRank, g.choices.pick<int64_t>({1, 1, 2, 0}));
  TensorSpec spec = {g.choices.pick<ElementType>({I32, I64}),
                     g.drawShape(rank, size)};
  return g.create(drawIndices(g.choices, spec, low, high));
}

/// A gather, or the scatter of that name, which takes what the gather would
/// give.
void emitEither(Generator &g, StringRef suffix, const Value &x,
                const Value &indices, const Shape &taken,
                std::optional<int64_t> axis) {
  bool scatters = g.choices.oneIn(2);
  Op op = scatters ? Op(g, ("scatter" + suffix).str(),
                        {x, indices, g.obtain({x.spec.type, taken})})
                   : Op(g, ("gather" + suffix).str(), {x, indices});
  if (axis)
    op.set("axis", g.spellAxis(*axis, x.getRank()));
  if (scatters && x.spec.type != I1 && !g.choices.oneIn(3))
    op.set("combine",
           g.choices.pick<StringRef>(
               {"\"add\"", "\"add\"", "\"max\"", "\"min\"", "\"mul\""}));
  if (scatters && g.choices.oneIn(4))
    op.giveInteger("skip", g.choices.pick<int64_t>({-1, 0}));
  op.emit({x.spec.type, scatters ? x.spec.shape : taken});
}

void addEntries(Generator &g) {
  Value x = g.choose(anyElements, 1);
  int64_t axis = g.choices.below(x.getRank()), extent = x.spec.shape[axis];
  Shape shape = x.spec.shape;
  shape.erase(shape.begin() + axis);
  Value indices = obtainIndices(g, host::maxRank - std::ssize(shape),
                                getBulk(shape), -extent, extent - 1);
  shape.insert(shape.begin() + axis, indices.spec.shape.begin(),
               indices.spec.shape.end());
  emitEither(g, "", x, indices, shape, axis);
}

void addAlong(Generator &g) {
  Value x = g.choose(anyElements, 1);
  int64_t axis = g.choices.below(x.getRank()), extent = x.spec.shape[axis];
  Shape shape = x.spec.shape;
  for (int64_t &other : shape)
    other -= other > 0 && g.choices.oneIn(6);
  shape[axis] = 1;
  shape[axis] = g.drawExtent(g.getRoom(getBulk(shape)));
  TensorSpec spec = {g.choices.pick<ElementType>({I32, I64}), shape};
  emitEither(g, "_along", x,
             g.choices.oneIn(4)
                 ? g.obtain(spec)
                 : g.create(drawIndices(g.choices, spec, -extent, extent - 1)),
             shape, axis);
}

void addByCoordinates(Generator &g) {
  Value x = g.choose(anyElements, 1);
  int64_t depth = 1 + g.choices.below(x.getRank());
  ArrayRef<int64_t> rest = ArrayRef(x.spec.shape).drop_front(depth);
  int64_t least = *llvm::min_element(ArrayRef(x.spec.shape).take_front(depth));
  Shape shape = g.drawShape(g.choices.pick<int64_t>({1, 1, 0}),
                            getBulk(rest) * depth),
        taken = shape;
  shape.push_back(depth);
  llvm::append_range(taken, rest);
  emitEither(g, "_nd", x,
             g.create(drawIndices(
                 g.choices, {g.choices.pick<ElementType>({I32, I64}), shape},
                 -least, least - 1)),
             taken, std::nullopt);
}

/// The indices of a `top_k` differ, whatever its input is.
void addUniqueScatter(Generator &g) {
  Value x = g.choose(numbers, 1);
  int64_t axis = g.choices.below(x.getRank());
  Shape shape = x.spec.shape;
  shape[axis] = g.choices.below(shape[axis] + 1);
  Values top = Op(g, "top_k", {g.obtain(x.spec)})
                   .giveInteger("k", shape[axis])
                   .set("axis", axis)
                   .emitAll({{x.spec.type, shape}, {I64, shape}});
  Op(g, "scatter_along", {x, top[1], top[0]})
      .set("axis", axis)
      .set("unique", true)
      .set("combine", g.choices.pick<StringRef>({"\"set\"", "\"add\""}))
      .emit(x.spec);
}

void addOneHot(Generator &g) {
  int64_t depth = g.drawExtent(std::min<int64_t>(g.getRoom(2), 300));
  Value indices = obtainIndices(g, host::maxRank - 1, depth, 0, depth - 1);
  Shape shape = indices.spec.shape;
  shape.push_back(depth);
  Op(g, "one_hot", {indices})
      .giveInteger("depth", depth)
      .drawFlag("allow_out_of_range")
      .emit({g.drawElement(anyElements), shape});
}

} // namespace

Recipes getIndexRecipes() {
  return {{7, addEntries},
          {4, addAlong},
          {4, addByCoordinates},
          {1, addUniqueScatter},
          {2, addOneHot}};
}

} // namespace opk::tester
