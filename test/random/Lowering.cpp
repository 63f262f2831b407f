//===- Lowering.cpp - Compiles a program for one call ---------------------===//

#include "Lowering.h"

#include "Faults.h"

#include "opk/Compiler/Pipelines.h"
#include "opk/Target/Module/ModuleWriter.h"

using namespace mlir;

namespace opk::tester {
namespace {

class Meddler : public PassInstrumentation {
public:
  Meddler(const Case &drawn, const Options &options, unsigned architecture,
          Launcher launch, bool &hasFailed)
      : drawn(drawn), options(options), architecture(architecture),
        launch(launch), hasFailed(hasFailed) {}

  void runBeforePass(Pass *pass, Operation *op) override {
    if (pass->getArgument() == "opk-deduplicate" &&
        drawn.scheduling == Scheduling::Forced)
      forceSchedules(cast<func::FuncOp>(op), architecture, drawn.scheduleSeed);
  }

  void runAfterPass(Pass *pass, Operation *op) override {
    plant(options.fault, pass->getArgument(), op);
    if (pass->getArgument() != "opk-split-reductions" || options.allVariants)
      return;
    if (llvm::Error error =
            pruneVariants(cast<func::FuncOp>(op), architecture, launch)) {
      op->emitError(toString(std::move(error)));
      hasFailed = true;
    }
  }

private:
  const Case &drawn;
  const Options &options;
  unsigned architecture;
  Launcher launch;
  bool &hasFailed;
};

} // namespace

FailureOr<std::string> lower(ModuleOp program, const Case &drawn,
                             const Options &options, Launcher launch) {
  unsigned architecture = options.useCuda || !drawn.conditions.architecture
                              ? test::getDevice().getProperties().architecture
                              : drawn.conditions.architecture;
  bool hasFailed = false;
  PassManager pm(program.getContext());
  // One module takes one run of ptxas.
  mlir::opk::buildCubinPipeline(
      pm,
      {.chip = "sm_" + std::to_string(architecture),
       .schedule = drawn.scheduling == Scheduling::Fallback ? "fallback" : "",
       .oneModule = true,
       .bitcodeOnly = !options.useCuda && !options.assemble});
  pm.addInstrumentation(std::make_unique<Meddler>(drawn, options, architecture,
                                                  launch, hasFailed));
  OwningOpRef<ModuleOp> copy = program.clone();
  if (failed(applyPassManagerCLOptions(pm)) || failed(pm.run(*copy)) ||
      hasFailed)
    return failure();
  return writeModule({{*copy, architecture}}, /*strip=*/options.useCuda);
}

} // namespace opk::tester
