//===- opk-run.cpp - Runs, checks and times a program ---------------------===//

#include "Inputs.h"
#include "Program.h"
#include "Report.h"

#include "opk/Emulator/Emulator.h"
#include "opk/Host/Error.h"
#include "opk/Host/Explain.h"
#include "opk/Host/Npy.h"
#include "opk/Host/ResidentCall.h"
#include "opk/Reference/Reference.h"
#include "opk/Support/Tool.h"

#include "llvm/ADT/StringMap.h"

namespace opk::run {
namespace {

using host::makeError;
using host::Outcome;
using host::Tensor;
using llvm::ArrayRef;
using llvm::Error;
using llvm::Expected;

/// One run of the tool, on a device.
class Session {
public:
  Session(const Options &options, Progress &progress)
      : options(options), progress(progress) {}

  ExitCode run(std::unique_ptr<llvm::MemoryBuffer> file) {
    if (Error error = prepare(std::move(file)))
      return fail(std::move(error));
    if (options.dryRun) {
      Error error = explain();
      return error ? fail(std::move(error)) : Success;
    }
    progress.setStage("reading the inputs");
    if (Error error = readInputs(options.inputs, program->getArguments())
                          .moveInto(arguments))
      return fail(std::move(error));
    Expected<Outcome> outcome = call();
    if (!outcome)
      return fail(outcome.takeError());

    progress.setStage("writing the results");
    if (outcome->dataError)
      reportDataError(*outcome->dataError);
    if (options.outputs.empty())
      reportResults(outcome->results);
    else if (Error error = host::writeNpy(options.outputs, outcome->results))
      return fail(std::move(error));
    if (Error error = options.check ? check(*outcome) : Error::success())
      return fail(std::move(error));
    if (outcome->dataError)
      return Failure;
    if (Error error = options.bench ? bench() : Error::success())
      return fail(std::move(error));
    return Success;
  }

private:
  int64_t getMaxTurns() const {
    return options.maxTurns.value_or(emulator ? maxTurnsOnEmulator
                                              : maxTurnsOnGpu);
  }

  Error open(const opk_driver &driver) {
    if (options.dryRun)
      idle = host::withoutLaunches(driver);
    return host::Device::open(options.dryRun ? idle : driver).moveInto(device);
  }

  Error openDevice(bool forModule) {
    if (options.device != DeviceKind::Emulator) {
      Error error = open(driver::cuda());
      if (!error || options.device == DeviceKind::Cuda)
        return error;
      if (options.bench)
        return host::withContext("--bench needs a GPU", std::move(error));
      whyNoGpu = toString(std::move(error));
    }
    EmulatorOptions emulatorOptions;
    if (forModule)
      emulatorOptions.architecture = driver::kAnyArchitecture;
    emulator.emplace(emulatorOptions);
    return open(emulator->getDriver());
  }

  Error prepare(std::unique_ptr<llvm::MemoryBuffer> file) {
    if (Error error = openDevice(isModuleFile(*file)))
      return error;
    if (Error error =
            Program::open(std::move(file), *device, options).moveInto(program))
      return error;
    if (!options.outputs.empty() &&
        options.outputs.size() != program->getResultCount())
      return makeError("the function needs an --output for each result ({0}) "
                       "or for none, but got {1}",
                       program->getResultCount(), options.outputs.size());
    return Error::success();
  }

  Error explain() {
    auto operands = readShapes(options.inputs, program->getArguments());
    if (!operands)
      return operands.takeError();
    Expected<const host::Function &> function = program->getFunction(progress);
    if (!function)
      return function.takeError();
    Expected<host::Call> call = function->planCall(std::move(*operands));
    if (!call)
      return call.takeError();
    host::placeNowhere(*call);
    for (auto [result, declared] :
         llvm::zip_equal(call->results, function->getResults()))
      if (options.inPlace && declared.mayAlias)
        result.data = call->arguments[*declared.mayAlias].data;
    if (Error error = function->launch(*call))
      return error;
    reportLaunches(*device, call->workspaceSize);
    return Error::success();
  }

  Expected<Outcome> call() {
    Expected<const host::Function &> function = program->getFunction(progress);
    if (!function)
      return function.takeError();
    reportDevice(*device, emulator.has_value(), whyNoGpu);
    progress.setStage(emulator ? "running on the emulator" : "running");
    auto resident =
        host::ResidentCall::create(*function, arguments, getMaxTurns());
    if (!resident)
      return resident.takeError();
    Expected<Outcome> outcome = resident->run();
    if (options.explain)
      reportLaunches(*device, resident->getCall().workspaceSize);
    return outcome;
  }

  /// Runs a program of one op, which is compiled once however often it occurs.
  Expected<Outcome> runAlone(llvm::StringRef source,
                             ArrayRef<Tensor> operands) {
    std::unique_ptr<Program> &alone = singleOps[source];
    if (!alone) {
      aloneOptions.program = "an op alone";
      // A schedule that was written for the fused kernels may not fit the op's.
      if (options.schedule == "fallback")
        aloneOptions.schedule = options.schedule;
      if (Error error =
              Program::open(llvm::MemoryBuffer::getMemBufferCopy(source),
                            *device, aloneOptions)
                  .moveInto(alone))
        return error;
    }
    Expected<const host::Function &> function = alone->getFunction(progress);
    if (!function)
      return function.takeError();
    progress.setStage("checking each op alone");
    auto resident =
        host::ResidentCall::create(*function, operands, getMaxTurns());
    if (!resident)
      return resident.takeError();
    return resident->run();
  }

  Error check(const Outcome &outcome) {
    progress.setStage("checking each op alone");
    // An op's own bound is the tighter, and names the op that is wrong.
    Expected<unsigned> opsAlone = reference::judgeEachOp(
        program->getSource(), arguments,
        [&](llvm::StringRef source, ArrayRef<Tensor> operands) {
          return runAlone(source, operands);
        },
        getMaxTurns());
    if (!opsAlone)
      return host::withContext("check failed", opsAlone.takeError());
    progress.setStage("checking the whole program");
    auto prediction =
        reference::predict(program->getSource(), arguments, getMaxTurns());
    if (!prediction)
      return host::withContext("cannot check", prediction.takeError());
    if (Error error = reference::judge(*prediction, outcome))
      return host::withContext("check failed", std::move(error));
    reportCheckPassed(outcome.results, *opsAlone);
    return Error::success();
  }

  Error bench() {
    progress.setStage("timing the call");
    Expected<host::Timing> timing =
        host::timeCalls(llvm::cantFail(program->getFunction(progress)),
                        arguments, getMaxTurns());
    if (!timing)
      return timing.takeError();
    reportTiming(*timing);
    return Error::success();
  }

  const Options &options;
  Progress &progress;
  Options aloneOptions;
  std::optional<Emulator> emulator;
  opk_driver idle = {};
  std::unique_ptr<host::Device> device;
  std::string whyNoGpu;
  std::unique_ptr<Program> program;
  llvm::StringMap<std::unique_ptr<Program>> singleOps;
  std::vector<Tensor> arguments;
};

ExitCode runTool(int argc, char **argv) {
  std::optional<Options> options = parseOptions(argc, argv);
  if (!options)
    return WrongUsage;
  Progress progress("opk-run");
  auto file = readProgramFile(options->program);
  if (!file)
    return fail(file.takeError());
  for (auto [flag, isGiven] : {std::pair("--check", options->check),
                               {"--schedule", !options->schedule.empty()},
                               {"--tuning", !options->tuning.empty()}})
    if (isGiven && isModuleFile(**file))
      return fail(
          llvm::formatv(
              "{0} needs the .mlir program, and {1} is a compiled module", flag,
              options->program),
          WrongUsage);
  return Session(*options, progress).run(std::move(*file));
}

} // namespace
} // namespace opk::run

int main(int argc, char **argv) {
  ::opk::InitTool tool("opk-run", argc, argv);
  return ::opk::run::runTool(argc, argv);
}
