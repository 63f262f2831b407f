//===- Recipes.h - How each op is added to a program ----------------------===//
//
// A recipe adds one op, after any that its operands need: a conversion, say, or
// the forward op of a gradient. Every op of the dialect has one. Those of
// layers add several.
//
//===----------------------------------------------------------------------===//

#ifndef OPK_TEST_RANDOM_RECIPES_H
#define OPK_TEST_RANDOM_RECIPES_H

#include "Generator.h"

namespace opk::tester {

struct Recipe {
  /// How often it is drawn, beside the others.
  unsigned weight;
  void (*add)(Generator &g);
};
using Recipes = std::vector<Recipe>;

Recipes getMapRecipes();
Recipes getGlueRecipes();
Recipes getMovementRecipes();
Recipes getIndexRecipes();
Recipes getReductionRecipes();
Recipes getControlRecipes();
Recipes getScalarRecipes();
Recipes getLayerRecipes();

/// Follows up to `count` recipes, for as long as the choices have steps.
void addSteps(Generator &g, size_t count);

} // namespace opk::tester

#endif // OPK_TEST_RANDOM_RECIPES_H
