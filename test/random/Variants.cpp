//===- Variants.cpp - Chooses and prunes the variants of kernels ----------===//

#include "Variants.h"

#include "Environment.h"

#include "opk/Compiler/Pipelines.h"
#include "opk/Host/Error.h"
#include "opk/Host/Explain.h"
#include "opk/Scheduling/SearchSpace.h"
#include "opk/Target/Module/ModuleWriter.h"

#include "llvm/ADT/StringExtras.h"

#include <random>

using namespace mlir;
namespace kernel = mlir::opk::kernel;
namespace plan = mlir::opk::plan;

namespace opk::tester {

template <typename OpTy>
static SmallVector<OpTy> collect(Operation *root) {
  SmallVector<OpTy> ops;
  root->walk([&](OpTy op) { ops.push_back(op); });
  return ops;
}

//===----------------------------------------------------------------------===//
// Forcing
//===----------------------------------------------------------------------===//

/// The schedules that `opk-specialize` gives to a copy of `run`, after `edit`.
/// None if it refuses the copy.
static SmallVector<kernel::ScheduleAttr>
trySpecializing(kernel::RunOp run, unsigned architecture,
                function_ref<void(kernel::RunOp)> edit) {
  IRMapping copies;
  OwningOpRef<func::FuncOp> function =
      cast<func::FuncOp>(run->getParentOfType<func::FuncOp>()->clone(copies));
  for (kernel::RunOp other : collect<kernel::RunOp>(*function))
    if (other != copies.lookup(run.getOperation()))
      other.erase();
  edit(cast<kernel::RunOp>(copies.lookup(run.getOperation())));

  ScopedDiagnosticHandler silence(run.getContext(), [](Diagnostic &) {});
  auto pm = PassManager::on<func::FuncOp>(run.getContext());
  pm.enableVerifier(false);
  pm.addPass(mlir::opk::createSpecializePass(
      {"sm_" + std::to_string(architecture), ""}));
  if (failed(pm.run(*function)))
    return {};
  return llvm::map_to_vector(collect<kernel::RunOp>(*function),
                             [](auto run) { return run.getScheduleAttr(); });
}

/// One row is what makes a kernel flat, so that stays.
static void hideExtents(kernel::RunOp run) {
  ImplicitLocOpBuilder b(run.getLoc(), run);
  for (OpOperand &extent : run.getExtentsMutable())
    if (!isOneInteger(extent.get()))
      extent.set(
          arith::MaxSIOp::create(b, extent.get(), plan::MaxTurnsOp::create(b)));
}

void forceSchedules(func::FuncOp function, unsigned architecture,
                    uint64_t seed) {
  constexpr int attempts = 3;
  std::mt19937_64 engine(seed);
  const auto &target = llvm::cantFail(
      mlir::opk::TargetInfo::get("sm_" + std::to_string(architecture)));
  for (kernel::RunOp run : collect<kernel::RunOp>(function)) {
    SmallVector<kernel::ScheduleAttr> offered =
        trySpecializing(run, architecture, hideExtents);
    std::vector<kernel::Schedule> legal = kernel::listSchedules(run, target);
    // Half the kernels try any legal schedule before those that the rules
    // choose.
    for (int i = engine() % 2 ? 0 : attempts;
         i < 2 * attempts && !offered.empty(); ++i) {
      kernel::ScheduleAttr schedule =
          i < attempts && !legal.empty()
              ? legal[engine() % legal.size()].toAttr(run.getContext())
              : offered[engine() % offered.size()];
      auto write = [&](kernel::RunOp on) { on.setScheduleAttr(schedule); };
      if (!trySpecializing(run, architecture, write).empty()) {
        write(run);
        break;
      }
    }
  }
}

//===----------------------------------------------------------------------===//
// Pruning
//===----------------------------------------------------------------------===//

/// The test's device, but one that neither loads nor launches a kernel.
static opk_driver makeIdleDriver() {
  opk_driver idle = host::withoutLaunches(test::getDevice().getDriver());
  auto ignore = [](auto...) { return driver::Result(); };
  idle.loadImage = ignore;
  idle.getKernel = ignore;
  idle.loadKernel = ignore;
  idle.findMaxClusterSize = [](void *, void *, uint32_t *size) {
    *size = driver::kMaxClusterSize;
    return driver::Result();
  };
  return idle;
}

/// Makes each variant launch a kernel whose name is the variant's number.
static void addMarkers(ModuleOp module) {
  auto b = ImplicitLocOpBuilder::atBlockEnd(module.getLoc(), module.getBody());
  auto image = gpu::BinaryOp::create(b, "markers", nullptr, b.getArrayAttr({}));
  b.setInsertionPointToStart(&collect<func::FuncOp>(module).front().front());
  Value one = arith::ConstantIndexOp::create(b, 1);
  gpu::KernelDim3 single = {one, one, one};
  for (auto [i, variant] : llvm::enumerate(collect<plan::VariantOp>(module))) {
    b.setInsertionPointToStart(variant.getBody());
    auto name = FlatSymbolRefAttr::get(b.getStringAttr(Twine(i)));
    auto launch = gpu::LaunchFuncOp::create(
        b, SymbolRefAttr::get(image.getSymNameAttr(), name), single, single,
        /*dynamicSharedMemorySize=*/Value(), ValueRange());
    launch->setAttr(kernel::labelName, name.getAttr());
    launch->setAttr(kernel::scheduleName,
                    kernel::Schedule().toAttr(b.getContext()));
  }
}

static llvm::Expected<std::vector<host::LaunchRecord>>
launchMarkers(func::FuncOp function, unsigned architecture, Launcher launch) {
  OwningOpRef<ModuleOp> probe = function->getParentOfType<ModuleOp>().clone();
  addMarkers(*probe);
  PassManager pm(probe->getContext());
  pm.enableVerifier(false);
  pm.addNestedPass<func::FuncOp>(mlir::opk::createInstantiatePass());
  pm.addNestedPass<func::FuncOp>(mlir::opk::createPlanMemoryPass());
  if (failed(pm.run(*probe)))
    return host::makeError("its memory cannot be planned");
  FailureOr<std::string> bytes =
      writeModule({{*probe, architecture}}, /*strip=*/true);
  if (failed(bytes))
    return host::makeError("its plan cannot be written");

  opk_driver idle = makeIdleDriver();
  auto device = host::Device::open(idle);
  if (!device)
    return device.takeError();
  auto module =
      host::Module::load(**device, llvm::arrayRefFromStringRef(*bytes));
  if (!module)
    return module.takeError();
  if (llvm::Error error = launch(module->getFunctions().front()))
    return error;
  return (*device)->takeLaunches();
}

llvm::Error pruneVariants(func::FuncOp function, unsigned architecture,
                          Launcher launch) {
  SmallVector<plan::VariantOp> unreached = collect<plan::VariantOp>(function);
  if (unreached.empty())
    return llvm::Error::success();
  auto markers = launchMarkers(function, architecture, launch);
  if (!markers)
    return markers.takeError();
  for (const host::LaunchRecord &marker : *markers)
    unreached[std::stoul(marker.name)] = nullptr;
  llvm::erase(unreached, plan::VariantOp());
  // A template's instances may be reached where it is not.
  for (plan::VariantOp variant : unreached)
    variant.walk<WalkOrder::PreOrder>([](Operation *op) {
      if (!isa<kernel::RunOp, gpu::LaunchOp>(op))
        return isa<plan::TemplateOp>(op) ? WalkResult::skip()
                                         : WalkResult::advance();
      op->erase();
      return WalkResult::skip();
    });
  return llvm::Error::success();
}

} // namespace opk::tester
