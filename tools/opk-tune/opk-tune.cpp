//===- opk-tune.cpp - Finds a program's fastest schedules on a GPU --------===//

#include "Inputs.h"
#include "Program.h"

#include "opk/Compiler/Tuner.h"
#include "opk/Host/Error.h"
#include "opk/Host/Timing.h"
#include "opk/Support/StagedFile.h"
#include "opk/Support/Tool.h"

#include "llvm/Support/CommandLine.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

namespace cl = llvm::cl;
namespace fs = llvm::sys::fs;
using llvm::Error;
using llvm::Expected;
using llvm::formatv;
using namespace opk;

static cl::OptionCategory category("opk-tune options");
static cl::opt<std::string> input(cl::Positional, cl::Required,
                                  cl::desc("<program.mlir>"),
                                  cl::cat(category));
static cl::list<std::string>
    inputs("input", cl::value_desc("value"),
           cl::desc("One for each argument, as for opk-run"),
           cl::cat(category));
static cl::opt<std::string>
    entry("entry", cl::value_desc("name"),
          cl::desc("The entry point, if there are several"), cl::cat(category));
static cl::opt<std::string>
    output("o", cl::value_desc("file"),
           cl::desc("The tuning file to write or add to (default: the "
                    "program's name with .tuning.json, here)"),
           cl::cat(category));
static cl::opt<unsigned> candidates(
    "candidates", cl::value_desc("count"), cl::init(TuneOptions().candidates),
    cl::desc("The schedules that a kernel tries in each of up to three rounds"),
    cl::cat(category));

/// A terminal gets a bar that moves, and a log one line for each round.
static void showStep(const TuneOptions::Step &step) {
  constexpr size_t width = 24, longestLabel = 28;
  bool isShown = llvm::errs().is_displayed(),
       hasEnded = step.done == step.count;
  if (!isShown && !hasEnded)
    return;
  size_t filled = hasEnded ? width : width * step.done / step.count;
  llvm::errs() << formatv(
      "{0}kernel {1}/{2} [{3}{4}] {5}/{6} {7:F2} us {8}{9}",
      isShown ? "\r\x1b[K" : "", step.kernel + 1, step.kernels,
      std::string(filled, '#'), std::string(width - filled, '.'), step.done,
      step.count, step.microseconds, step.label.take_front(longestLabel),
      hasEnded ? "\n" : "");
}

/// Another tool's file, or another GPU's, is not written over.
static Expected<TuningFile> openFile(const std::string &path,
                                     const host::Device &device) {
  TuningFile fresh{path, device.getName().str(),
                   device.getProperties().architecture};
  if (!fs::is_regular_file(path))
    return fresh;
  Expected<TuningFile> file = readFile<TuningFile>(path);
  if (!file)
    return host::makeError("{0} (first remove it, or give another -o)",
                           toString(file.takeError()));
  if (file->gpu != fresh.gpu)
    return host::makeError("{0} was tuned on {1}, and this is {2}; remove it, "
                           "or give another -o",
                           path, file->gpu, fresh.gpu);
  return file;
}

static TuneOptions describeCall(host::Device &device, llvm::StringRef name,
                                llvm::ArrayRef<host::Parameter> parameters,
                                llvm::ArrayRef<host::Tensor> arguments) {
  TuneOptions options;
  for (auto [parameter, argument] : llvm::zip_equal(parameters, arguments)) {
    auto &given = options.arguments.emplace_back(argument.getShape());
    if (parameter.isScalar)
      given.push_back(int64_t(argument.getBits(0)));
  }
  options.sms = device.getProperties().multiprocessorCount;
  options.candidates = candidates;
  options.onStep = showStep;
  options.measure = [=, &device](llvm::StringRef bytes) -> Expected<double> {
    auto module =
        host::Module::load(device, llvm::arrayRefFromStringRef(bytes));
    if (!module)
      return module.takeError();
    const auto *function = llvm::find_if(
        module->getFunctions(), [&](auto &f) { return f.getName() == name; });
    Expected<host::Timing> timing =
        host::timeCalls(*function, arguments, run::maxTurnsOnGpu);
    device.takeLaunches();
    if (!timing)
      return timing.takeError();
    return timing->microseconds;
  };
  return options;
}

static Error tuneInto(const std::string &path) {
  auto text = readProgramFile(input);
  if (!text)
    return text.takeError();
  if (run::isModuleFile(**text))
    return host::makeError("{0} is a compiled module; give its .mlir program",
                           input.getValue());
  auto device = host::Device::open(driver::cuda());
  if (!device)
    return host::withContext("tuning needs a GPU", device.takeError());
  Expected<TuningFile> file = openFile(path, **device);
  if (!file)
    return file.takeError();

  run::Options options;
  options.program = input;
  if (entry.getNumOccurrences() != 0)
    options.entry = entry;
  auto program = run::Program::open(std::move(*text), **device, options);
  if (!program)
    return program.takeError();
  auto arguments = run::readInputs(inputs, (*program)->getArguments());
  if (!arguments)
    return arguments.takeError();

  // A path that cannot be written is refused before the long wait.
  auto print = [&](llvm::raw_ostream &stream) { file->print(stream); };
  if (Error error = StagedFile().write(path, [](llvm::raw_ostream &) {}))
    return error;
  mlir::func::FuncOp function = (*program)->getSource();
  Expected<TuneResult> result =
      tune(function,
           describeCall(**device, function.getName(),
                        (*program)->getArguments(), *arguments),
           *file);
  if (!result)
    return result.takeError();
  StagedFile staged;
  if (Error error = staged.write(path, print))
    return error;
  if (Error error = staged.commit())
    return error;
  llvm::outs() << formatv("{0}: {1:F2} us a call as tuned, and {2:F2} us by "
                          "the rules\n",
                          path, result->after, result->before);
  return Error::success();
}

int main(int argc, char **argv) {
  InitTool tool("opk-tune", argc, argv);
  cl::HideUnrelatedOptions(category);
  cl::SetVersionPrinter([](llvm::raw_ostream &stream) {
    stream << "opk-tune " OPK_VERSION "\n";
  });
  if (!cl::ParseCommandLineOptions(
          argc, argv, "Times a program's schedules, and writes a tuning file\n",
          &llvm::errs()))
    return WrongUsage;
  if (candidates == 0)
    return fail("--candidates must be at least 1", WrongUsage);
  if (input == "-" && output.empty())
    return fail("a program on standard input needs -o", WrongUsage);
  std::string path = output.empty()
                         ? (llvm::sys::path::stem(input) + ".tuning.json").str()
                         : output;
  Error error = tuneInto(path);
  return error ? fail(std::move(error)) : Success;
}
