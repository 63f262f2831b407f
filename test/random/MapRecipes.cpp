//===- MapRecipes.cpp - Elementwise ops and their gradients ---------------===//

#include "Recipes.h"

namespace opk::tester {
namespace {

/// Operands that broadcast against each other, and their common shape.
struct Broadcast {
  Broadcast(Generator &g, const Elements &elements, size_t count)
      : operands{g.choose(elements)}, spec(operands[0].spec) {
    while (operands.size() < count) {
      Value next = g.obtainPartner(spec);
      spec.shape = *broadcast(spec.shape, next.spec.shape);
      operands.insert(operands.end() - g.choices.oneIn(3), next);
    }
  }

  Values operands;
  TensorSpec spec;
};

void addArithmetic(Generator &g) {
  auto name = g.choices.pick<StringRef>({"add", "sub", "mul", "div", "fmin"});
  Broadcast both(g, numbers, 2);
  Op(g, name, both.operands).emit(both.spec);
}

void addWhere(Generator &g) {
  Broadcast both(g, anyElements, 2);
  Value mask = g.obtainPartner({I1, both.spec.shape});
  both.operands.insert(both.operands.begin(), mask);
  Op(g, "where", both.operands)
      .emit({both.spec.type, *broadcast(both.spec.shape, mask.spec.shape)});
}

void addLerp(Generator &g) {
  Broadcast all(g, floats, 3);
  Op(g, "lerp", all.operands).emit(all.spec);
}

void addGradient(Generator &g, StringRef name, Broadcast all) {
  all.operands.push_back(g.obtain(all.spec));
  Op(g, name, all.operands)
      .emitAll({all.operands[0].spec, all.operands[1].spec});
}

void addLerpGrad(Generator &g) { addGradient(g, "lerp_grad", {g, floats, 3}); }
void addFMinGrad(Generator &g) { addGradient(g, "fmin_grad", {g, numbers, 2}); }

void addGelu(Generator &g) {
  Value x = g.choose(floats);
  Op op = g.choices.oneIn(2) ? Op(g, "gelu_grad", {x, g.obtain(x.spec)})
                             : Op(g, "gelu", {x});
  op.drawFlag("approximate").emit(x.spec);
}

void addPrelu(Generator &g) {
  Value x = g.choose(floats, 1);
  int64_t axis = g.choices.below(x.getRank());
  Shape shape = g.choices.pick<Shape>(
      {{}, {x.spec.shape[axis]}, Shape(ArrayRef(x.spec.shape).drop_front())});
  if (shape.size() == 1)
    shape = {x.spec.shape[axis]};
  for (int64_t &extent : shape)
    extent = g.choices.oneIn(6) ? 1 : extent;
  Value alpha = g.obtain({x.spec.type, shape});
  Op op(g, "prelu", {x, alpha});
  op.set("axis", g.spellAxis(axis, x.getRank()));
  if (g.choices.oneIn(2))
    op.on("prelu_grad", {x, alpha, g.obtain(x.spec)})
        .emitAll({x.spec, alpha.spec});
  else
    op.emit(x.spec);
}

} // namespace

Recipes getMapRecipes() {
  return {{16, addArithmetic}, {3, addWhere}, {2, addLerp}, {2, addLerpGrad},
          {2, addFMinGrad},    {4, addGelu},  {4, addPrelu}};
}

} // namespace opk::tester
