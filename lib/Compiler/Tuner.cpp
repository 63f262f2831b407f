//===- Tuner.cpp - Searches for each kernel's fastest schedule ------------===//

#include "opk/Compiler/Tuner.h"

#include "opk/Analysis/Dependences.h"
#include "opk/Compiler/Pipelines.h"
#include "opk/Scheduling/Tunable.h"
#include "opk/Support/Builders.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/Parser/Parser.h"
#include "mlir/Pass/PassManager.h"
#include "llvm/Support/Parallel.h"

using namespace mlir;
using namespace mlir::opk;
using kernel::Neighbours;
using kernel::RunOp;

namespace opk {

/// A smaller gain may be noise.
constexpr double leastGain = 1.01;
constexpr int maxRounds = 3;

/// Makes constants of the host values of `function`, as a call settles them.
static void settleSizes(func::FuncOp function, const TuneOptions &options) {
  auto b =
      ImplicitLocOpBuilder::atBlockBegin(function.getLoc(), &function.front());
  for (auto [argument, given] :
       llvm::zip_equal(function.getArguments(), options.arguments)) {
    if (argument.getType().isInteger())
      argument.replaceAllUsesWith(
          Expr::constant(b, argument.getType(), given.front()));
    for (Operation *user : argument.getUsers())
      if (auto dim = dyn_cast<memref::DimOp>(user))
        dim.replaceAllUsesWith(
            Expr::index(b, given[plan::getCallersDimension(
                               function.getArgAttrDict(argument.getArgNumber()),
                               *dim.getConstantIndex())])
                .get());
  }
  function.walk([](Operation *op) {
    if (isa<plan::AssumeOp, plan::OpaqueOp>(op) &&
        op->getOperand(0).getType() == op->getResult(0).getType())
      op->replaceAllUsesWith(op->getOperands());
  });
  foldArithmetic(function.front());
}

static bool isWorthTuning(RunOp run) {
  for (Operation *op = run; (op = op->getParentOp());)
    if (auto variant = dyn_cast<plan::VariantOp>(op);
        variant && variant.getGuard() && isZeroInteger(variant.getGuard()))
      return false;
  return !run.getScheduleAttr() && !kernel::hasNothingToDo(run) &&
         llvm::all_of(run.getExtents(), [](Value extent) {
           return getConstantIntValue(extent).has_value();
         });
}

namespace {
class Tuner {
public:
  Tuner(func::FuncOp function, const TuneOptions &options, TuningFile &file)
      : options(options), file(file), name(function.getName()),
        program(function->getParentOfType<ModuleOp>()) {}
  llvm::Expected<TuneResult> run();

private:
  /// Kernels that are alike, as those of a model's layers are, take one
  /// schedule.
  struct Group {
    Neighbours neighbours;
    std::vector<TunedKernel> kernels;
  };

  llvm::Error findGroups();
  TuningFile with(const Group &group, StringRef fields) const;
  std::optional<std::string> compile(TuningFile trial) const;
  llvm::Expected<double> time(const TuningFile &trial) const;
  llvm::Error improve(Group &group);

  const TuneOptions &options;
  TuningFile &file;
  std::string name, text;
  ModuleOp program;
  /// The program's kernels at the call's sizes.
  OwningOpRef<ModuleOp> settled;
  std::vector<Group> groups;
  double best = 0;
};
} // namespace

llvm::Error Tuner::findGroups() {
  PipelineOptions pipeline;
  pipeline.chip = "sm_" + std::to_string(file.architecture);
  auto target = TargetInfo::get(pipeline.chip);
  if (!target)
    return target.takeError();
  PassManager pm(program.getContext());
  pm.enableVerifier(false);
  buildKernelPipeline(pm, pipeline);
  settled = program.clone();
  if (failed(pm.run(*settled)))
    return llvm::createStringError("the program cannot be compiled");

  auto function = settled->lookupSymbol<func::FuncOp>(name);
  TunedFunction &tuned = file.functions[name];
  if (std::string digest = kernel::getDigest(function); tuned.digest != digest)
    tuned = {digest, {}};
  settleSizes(function, options);
  std::map<std::tuple<std::string, int64_t, int64_t, std::string>, size_t>
      kinds;
  for (auto [number, run] : llvm::enumerate(collect<RunOp>(function))) {
    if (!isWorthTuning(run))
      continue;
    TunedKernel kernel{int64_t(number), run.getLabel().str(),
                       *getConstantIntValue(run.getExtents()[0]),
                       *getConstantIntValue(run.getExtents()[1]), ""};
    llvm::erase_if(tuned.kernels, [&](const TunedKernel &old) {
      return std::tie(old.number, old.rows, old.columns) ==
             std::tie(kernel.number, kernel.rows, kernel.columns);
    });
    Neighbours neighbours(run, *target, options.sms);
    auto [kind, isNew] = kinds.try_emplace(
        {kernel.label, kernel.rows, kernel.columns, neighbours.chosen.fields},
        groups.size());
    if (isNew)
      groups.push_back({std::move(neighbours), {}});
    groups[kind->second].kernels.push_back(kernel);
  }
  return llvm::Error::success();
}

TuningFile Tuner::with(const Group &group, StringRef fields) const {
  TuningFile trial = file;
  for (TunedKernel kernel : group.kernels) {
    kernel.schedule = fields;
    trial.functions[name].kernels.push_back(kernel);
  }
  return trial;
}

/// Any thread may call it. A schedule that its guard admits may still need more
/// shared memory than a kernel can declare, and then gives nothing.
std::optional<std::string> Tuner::compile(TuningFile trial) const {
  DialectRegistry registry;
  registerDialects(registry);
  MLIRContext context(registry, MLIRContext::Threading::DISABLED);
  context.loadAllAvailableDialects();
  ScopedDiagnosticHandler quiet(&context, [](Diagnostic &) {});
  CompileOptions compileOptions;
  compileOptions.architectures = {trial.architecture};
  compileOptions.tuning = std::move(trial);
  return compileModule(*parseSourceString<ModuleOp>(text, &context),
                       compileOptions);
}

llvm::Expected<double> Tuner::time(const TuningFile &trial) const {
  std::optional<std::string> module = compile(trial);
  if (!module)
    return llvm::createStringError("the program cannot be compiled");
  return options.measure(*module);
}

llvm::Error Tuner::improve(Group &group) {
  Neighbours::Choice winner = group.neighbours.chosen;
  bool hasImproved = true;
  for (int round = 0; round < maxRounds && hasImproved; ++round) {
    std::vector<Neighbours::Choice> choices =
        group.neighbours.take(winner.schedule, options.candidates);
    auto report = [&](size_t done) {
      options.onStep({size_t(&group - groups.data()), groups.size(),
                      group.kernels.front().label, done, choices.size(), best});
    };
    report(0);
    std::vector<std::optional<std::string>> modules(choices.size());
    llvm::parallelFor(0, choices.size(), [&](size_t i) {
      modules[i] = compile(with(group, choices[i].fields));
    });

    hasImproved = false;
    for (auto [i, module] : llvm::enumerate(modules)) {
      // A gain must show twice.
      double slowest = module ? 0 : best;
      for (int turn = 0; turn < 2 && slowest * leastGain < best; ++turn) {
        llvm::Expected<double> time = options.measure(*module);
        if (!time)
          return time.takeError();
        slowest = std::max(slowest, *time);
      }
      if (slowest * leastGain < best) {
        best = slowest;
        winner = choices[i];
        hasImproved = true;
      }
      report(i + 1);
    }
  }
  if (winner.fields != group.neighbours.chosen.fields)
    file = with(group, winner.fields);
  return llvm::Error::success();
}

llvm::Expected<TuneResult> Tuner::run() {
  llvm::raw_string_ostream stream(text);
  program.print(stream, OpPrintingFlags().enableDebugInfo());
  if (llvm::Error error = findGroups())
    return error;
  if (llvm::Error error = time(file).moveInto(best))
    return error;
  double before = best;
  for (Group &group : groups)
    if (llvm::Error error = improve(group))
      return error;
  return TuneResult{before, best};
}

llvm::Expected<TuneResult> tune(func::FuncOp function,
                                const TuneOptions &options, TuningFile &file) {
  return Tuner(function, options, file).run();
}

} // namespace opk
