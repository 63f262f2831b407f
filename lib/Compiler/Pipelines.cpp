//===- Pipelines.cpp - The order of the passes ----------------------------===//

#include "opk/Compiler/Pipelines.h"
#include "opk/Scheduling/Tunable.h"

#include "mlir/Conversion/GPUToNVVM/GPUToNVVMPass.h"
#include "mlir/Conversion/MathToLLVM/MathToLLVM.h"
#include "mlir/Conversion/ReconcileUnrealizedCasts/ReconcileUnrealizedCasts.h"
#include "mlir/Conversion/SCFToControlFlow/SCFToControlFlow.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Transforms/Passes.h"

namespace mlir::opk {

static void addCleanup(OpPassManager &pm) {
  pm.addPass(createCanonicalizerPass());
  pm.addPass(createCSEPass());
}

void buildKernelPipeline(OpPassManager &pm, const PipelineOptions &options) {
  pm.addPass(createVerifyProgramPass());
  // The inliner would also fill the functions that nothing calls.
  pm.addPass(createSymbolDCEPass());
  // Nothing is simplified before shapes are resolved, since it could lose a
  // check.
  pm.addPass(createInlinerPass({}, [](OpPassManager &) {}));
  pm.addPass(createSymbolDCEPass());
  pm.addNestedPass<func::FuncOp>(createApplyLayoutsPass());
  pm.addNestedPass<func::FuncOp>(createResolveShapesPass());
  pm.addPass(createDecomposePass({options.chip}));

  OpPassManager &function = pm.nest<func::FuncOp>();
  addCleanup(function);
  function.addPass(createHoistKernelsPass());
  function.addPass(createOrderDimsPass());
  function.addPass(createFusePass());
  function.addPass(createResolveAliasesPass());
  if (options.explain)
    function.addPass(createExplainFusionPass());
  function.addPass(createBatchKernelsPass());
  function.addPass(createRelaxMathPass());
  function.addPass(createCollapseDimsPass());
  addCleanup(function);
}

static void addScheduling(OpPassManager &function,
                          const PipelineOptions &options) {
  if (options.tuning)
    function.addPass(kernel::createApplyTuningPass(*options.tuning));
  function.addPass(createDeduplicatePass());
  function.addPass(createSpecializePass({options.chip, options.schedule}));
  function.addPass(createSplitReductionsPass({options.chip}));
}

/// From an opk program to kernels that each have a schedule.
static void buildSchedulePipeline(OpPassManager &pm,
                                  const PipelineOptions &options) {
  buildKernelPipeline(pm, options);
  OpPassManager &function = pm.nest<func::FuncOp>();
  addScheduling(function, options);
  function.addPass(createInstantiatePass());
}

void buildNvvmPipeline(OpPassManager &pm, const PipelineOptions &options) {
  buildKernelPipeline(pm, options);
  OpPassManager &function = pm.nest<func::FuncOp>();
  addScheduling(function, options);
  if (options.explain)
    function.addPass(createExplainLaunchesPass());
  function.addPass(createTilePass());
  function.addPass(createVectorizePass());
  function.addPass(createCSEPass());
  function.addPass(createDistributePass());
  function.addPass(createLowerWarpReducePass({options.chip}));
  function.addPass(createLowerFp8Pass({options.chip}));
  function.addPass(createChainLaunchesPass({options.chip, options.pdlTrigger}));
  function.addPass(createPipelineLoadsPass());
  function.addPass(createLowerAccessesPass({options.chip}));
  function.addPass(createCSEPass());
  pm.addPass(createOutlineKernelsPass({options.oneModule}));

  pm.addNestedPass<func::FuncOp>(createInstantiatePass());
  pm.addPass(createMergeLaunchesPass());
  OpPassManager &plan = pm.nest<func::FuncOp>();
  plan.addPass(createPlanMemoryPass());
  plan.addPass(createCSEPass());

  OpPassManager &kernels = pm.nest<gpu::GPUModuleOp>();
  kernels.addPass(createExpandMathPass());
  kernels.addPass(createSCFToControlFlowPass());
  kernels.addPass(createConvertGpuOpsToNVVMOps());
  // What libdevice lacks.
  kernels.addPass(createConvertMathToLLVMPass());
  kernels.addPass(createReconcileUnrealizedCastsPass());
  kernels.addPass(createFreezePoisonPass());
}

void buildCubinPipeline(OpPassManager &pm, const PipelineOptions &options) {
  buildNvvmPipeline(pm, options);
  pm.addPass(createAssemblePass({options.chip, options.bitcodeOnly}));
}

namespace {
struct PipelineFlags : PassPipelineOptions<PipelineFlags> {
  Option<std::string> chip{*this, "chip",
                           llvm::cl::desc("The architecture to compile for"),
                           llvm::cl::init("sm_90")};
  Option<std::string> schedule{*this, "schedule",
                               llvm::cl::desc("As for opk-specialize")};
};
} // namespace

void registerPassesAndPipelines() {
  registerOpkTransformsPasses();
  registerOpkToKernelPasses();
  registerKernelTransformsPasses();
  registerSchedulingPasses();
  registerPlanTransformsPasses();
  registerKernelToGPUPasses();
  registerGPUToNVVMPasses();
  registerCubinPasses();
  // The upstream passes that the pipelines use, so that they can be replayed.
  registerCanonicalizerPass();
  registerCSEPass();
  registerInlinerPass();
  registerSymbolDCEPass();
  registerPass([] { return createSCFToControlFlowPass(); });
  registerPass([] { return createConvertGpuOpsToNVVMOps(); });
  registerPass([] { return createConvertMathToLLVMPass(); });
  registerPass([] { return createReconcileUnrealizedCastsPass(); });
  auto add = [](StringRef name, StringRef summary, auto build) {
    PassPipelineRegistration<PipelineFlags>(
        name, summary, [build](OpPassManager &pm, const PipelineFlags &flags) {
          build(pm, {flags.chip, flags.schedule});
        });
  };
  add("opk-to-kernels",
      "Lowers an opk program to fused kernels of rows by columns",
      buildKernelPipeline);
  add("opk-to-schedules",
      "Lowers an opk program to fused and scheduled kernels",
      buildSchedulePipeline);
  add("opk-to-nvvm", "Lowers an opk program to host plans and NVVM kernels",
      buildNvvmPipeline);
  add("opk-to-cubin", "Lowers an opk program to host plans and cubins",
      buildCubinPipeline);
}

} // namespace mlir::opk
