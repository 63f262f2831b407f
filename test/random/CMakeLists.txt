opk_add_library(
  OpkRandomCheck Check.cpp Coverage.cpp Faults.cpp Lowering.cpp Variants.cpp
  LINK OpkExecutionHarness)
opk_add_tool(
  opk-random-programs
  Case.cpp
  Child.cpp
  Choices.cpp
  ControlRecipes.cpp
  Data.cpp
  Generator.cpp
  GlueRecipes.cpp
  IndexRecipes.cpp
  LayerRecipes.cpp
  Main.cpp
  MapRecipes.cpp
  MovementRecipes.cpp
  ReductionRecipes.cpp
  Scalars.cpp
  Shrink.cpp
  Tally.cpp
  Writer.cpp
  NO_MLIR
  LINK OpkRandomCheck)
