//===- Compile.cpp - Runs the pipeline for each architecture --------------===//

#include "opk/Compiler/Compiler.h"

#include "opk/Compiler/Pipelines.h"
#include "opk/Target/Module/ModuleWriter.h"

#include "mlir/Pass/PassInstrumentation.h"
#include "mlir/Pass/PassManager.h"

using namespace mlir;

namespace opk {

namespace {
struct StageReporter : PassInstrumentation {
  StageReporter(const CompileOptions &options, unsigned architecture)
      : options(options), architecture(architecture) {}

  void runBeforePass(Pass *pass, Operation *) override {
    if (!pass->getArgument().empty())
      options.onStage("compiling for sm_" + Twine(architecture) + " (" +
                      pass->getArgument() + ")");
  }

  const CompileOptions &options;
  unsigned architecture;
};
} // namespace

/// Refuses a tuning file that would have no effect.
static LogicalResult checkTuning(ModuleOp program,
                                 const CompileOptions &options) {
  const TuningFile &file = *options.tuning;
  auto refuse = [&] {
    return emitError(UnknownLoc::get(program.getContext())) << file.path;
  };
  if (!llvm::is_contained(options.architectures, file.architecture))
    return refuse() << " is for another GPU: it was tuned on " << file.gpu
                    << ", which is sm_" << file.architecture
                    << "; compile for that, or run opk-tune on yours";
  if (llvm::none_of(llvm::make_first_range(file.functions),
                    [&](StringRef name) { return program.lookupSymbol(name); }))
    return refuse() << " is for another program: it tunes none of the "
                       "functions of this one";
  return success();
}

/// A copy of `program` after the whole pipeline, or null.
static OwningOpRef<ModuleOp> lower(ModuleOp program,
                                   const CompileOptions &options,
                                   unsigned architecture, bool oneModule) {
  if (options.tuning && failed(checkTuning(program, options)))
    return nullptr;
  bool isTuned = options.tuning && options.tuning->architecture == architecture;
  PassManager pm(program.getContext());
  pm.enableVerifier(options.verifyEachPass);
  if (options.onStage)
    pm.addInstrumentation(
        std::make_unique<StageReporter>(options, architecture));
  mlir::opk::buildCubinPipeline(
      pm, {"sm_" + std::to_string(architecture), options.schedule, oneModule,
           options.pdlTrigger, options.explain, options.bitcodeOnly,
           isTuned ? &*options.tuning : nullptr});
  OwningOpRef<ModuleOp> copy = program.clone();
  if (failed(pm.run(*copy)))
    return nullptr;
  return copy;
}

FailureOr<std::string> compileModule(ModuleOp program,
                                     const CompileOptions &options) {
  SmallVector<OwningOpRef<ModuleOp>> modules;
  SmallVector<LoweredProgram> lowerings;
  for (unsigned architecture : options.architectures) {
    if (!modules.emplace_back(
            lower(program, options, architecture, /*oneModule=*/false)))
      return failure();
    lowerings.push_back({*modules.back(), architecture});
  }
  return writeModule(lowerings, options.strip);
}

FailureOr<std::string> compileKernels(ModuleOp program,
                                      const CompileOptions &options,
                                      CodeFormat format) {
  OwningOpRef<ModuleOp> lowered = lower(
      program, options, options.architectures.front(), /*oneModule=*/true);
  if (!lowered)
    return failure();
  auto binaries = lowered->getOps<gpu::BinaryOp>();
  if (binaries.empty())
    return program.emitError(
        "the program has no kernel, since all its results are empty");
  using gpu::CompilationTarget;
  return getObject(*binaries.begin(), format == CodeFormat::Cubin
                                          ? CompilationTarget::Binary
                                          : CompilationTarget::Assembly)
      .str();
}

} // namespace opk
