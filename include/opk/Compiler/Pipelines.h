//===- Pipelines.h - The passes and their pipelines -----------------------===//

#ifndef OPK_COMPILER_PIPELINES_H
#define OPK_COMPILER_PIPELINES_H

#include "opk/Conversion/GPUToNVVM/Passes.h"
#include "opk/Conversion/KernelToGPU/Passes.h"
#include "opk/Conversion/OpkToKernel/Passes.h"
#include "opk/Dialect/Kernel/Transforms/Passes.h"
#include "opk/Dialect/Opk/Transforms/Passes.h"
#include "opk/Dialect/Plan/Transforms/Passes.h"
#include "opk/Scheduling/Passes.h"
#include "opk/Scheduling/TuningFile.h"
#include "opk/Target/Cubin/Passes.h"

namespace mlir::opk {

struct PipelineOptions {
  std::string chip = "sm_90";
  /// As for `opk-specialize`.
  std::string schedule;
  /// As for `opk-outline-kernels`.
  bool oneModule = false;
  /// As for `opk-chain-launches`.
  bool pdlTrigger = true;
  /// As for `CompileOptions`.
  bool explain = false;
  /// As for `opk-assemble`.
  bool bitcodeOnly = false;
  /// It outlives the pipeline, and is for its chip.
  const ::opk::TuningFile *tuning = nullptr;
};

/// From an opk program to fused kernels of rows by columns.
void buildKernelPipeline(OpPassManager &pm, const PipelineOptions &options);
/// From an opk program to host plans and `gpu.module`s in the NVVM dialect.
void buildNvvmPipeline(OpPassManager &pm, const PipelineOptions &options);
/// The same, and on to `gpu.binary`s.
void buildCubinPipeline(OpPassManager &pm, const PipelineOptions &options);

/// Registers every pass and pipeline, for a command line.
void registerPassesAndPipelines();

} // namespace mlir::opk

#endif // OPK_COMPILER_PIPELINES_H
