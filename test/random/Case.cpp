//===- Case.cpp - A program, its arguments, and how it is run -------------===//

#include "Case.h"

#include "Recipes.h"

#include "llvm/ADT/SmallVectorExtras.h"

namespace opk::tester {

/// A forced schedule may give each element a whole block of threads.
constexpr int64_t maxForcedElements = 20'000;

void addSteps(Generator &g, size_t count) {
  static const Recipes recipes = [] {
    Recipes all;
    for (auto get : {getMapRecipes, getMovementRecipes, getIndexRecipes,
                     getReductionRecipes, getGlueRecipes, getControlRecipes,
                     getScalarRecipes, getLayerRecipes})
      llvm::append_range(all, get());
    return all;
  }();
  // Some faults need the same few ops to meet again and again.
  constexpr unsigned favour = 25, oneFavouriteIn = 7;
  std::mt19937 engine(g.theme);
  auto weights = llvm::map_to_vector(recipes, [&](const Recipe &recipe) {
    bool isFavourite = g.theme != 0 && engine() % oneFavouriteIn == 0;
    return recipe.weight * (isFavourite ? favour : 1);
  });
  auto addStep = [&] { recipes[g.choices.weighted(weights)].add(g); };
  while (count != 0 && g.choices.inNextStep(addStep))
    --count;
}

static test::Layout drawLayout(Choices &choices) {
  return {.misaligned = choices.pick<uint32_t>(
              {0, 0, test::allTensors, uint32_t(choices.below(1 << 16))}),
          .inPlace = !choices.oneIn(4),
          .strides = test::Strides(choices.weighted({1, 2, 2, 1, 1, 1})),
          // A loop that fails to end is shrunk only where it has a bound.
          .maxTurns = choices.pick<int64_t>({50, 50, 50, 50, 50, 50, 0, 2})};
}

static test::Conditions drawConditions(Choices &choices) {
  return {.architecture = choices.pick<uint32_t>({0, 0, 0, 0, 80, 75}),
          .multiprocessorCount = choices.pick<uint32_t>({0, 1, 2, 5}),
          .reverseOrder = choices.oneIn(2),
          .seed = uint64_t(choices.below(100))};
}

/// What a stride of zero along the first axis makes of a tensor.
static void repeatFirstSlice(host::Tensor &tensor) {
  if (tensor.getShape().size() < 2 || tensor.size() == 0)
    return;
  int64_t slice = tensor.size() / tensor.getShape().front();
  for (int64_t i = slice; i < tensor.size(); ++i)
    tensor.setBits(i, tensor.getBits(i - slice));
}

Case Case::draw(Choices choices) {
  Case drawn;
  Generator g(choices);
  drawn.layout = drawLayout(choices);
  drawn.conditions = drawConditions(choices);
  drawn.scheduling = Scheduling(choices.weighted({10, 9, 1}));
  drawn.scheduleSeed = choices.below(1000);
  addSteps(g, maxSteps);
  choices.inRow(Signature, [&] { drawn.program = g.finish(choices); });
  drawn.arguments = g.takeArguments();
  if (g.getLargestSize() > maxForcedElements)
    drawn.scheduling = Scheduling::Heuristics;
  if (!StringRef(drawn.program).contains("opk.strided"))
    drawn.layout.strides = test::Strides::Dense;
  if (drawn.layout.strides == test::Strides::Broadcast)
    llvm::for_each(drawn.arguments, repeatFirstSlice);
  drawn.tape = choices.getTape();
  return drawn;
}

std::string Case::str() const {
  constexpr const char *strides[] = {"dense",    "aligned",    "odd",
                                     "reversed", "transposed", "broadcast"};
  constexpr const char *schedules[] = {"the heuristics'", "forced", "fallback"};
  std::string text = program + "// arguments:";
  for (const host::Tensor &argument : arguments)
    text += " " + argument.getSpec().str() +
            (argument.size() == 1 ? "=" + argument.formatElement(0) : "");
  text += formatv("\n// misaligned: {0:x}, in place: {1}, strides: {2}, most "
                  "turns: {3}\n",
                  layout.misaligned, layout.inPlace,
                  strides[size_t(layout.strides)], layout.maxTurns);
  text += formatv("// schedules: {0}, multiprocessors: {1}, emulated "
                  "architecture: {2} (0 is the device's own)\n",
                  schedules[size_t(scheduling)], conditions.multiprocessorCount,
                  conditions.architecture);
  return text + "// --replay=" + formatTape(tape) + "\n";
}

} // namespace opk::tester
