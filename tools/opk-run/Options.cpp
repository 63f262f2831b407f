//===- Options.cpp - The command line of opk-run --------------------------===//

#include "Options.h"

#include "opk/Support/Tool.h"

#include "llvm/ADT/SmallString.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

namespace opk::run {

namespace cl = llvm::cl;
namespace fs = llvm::sys::fs;

/// One spelling of a path, whether or not the file exists.
static std::string resolve(llvm::StringRef path) {
  llvm::SmallString<128> resolved;
  if (!fs::real_path(path, resolved))
    return resolved.str().str();
  llvm::StringRef folder = llvm::sys::path::parent_path(path);
  if (fs::real_path(folder.empty() ? "." : folder, resolved))
    return path.str();
  llvm::sys::path::append(resolved, llvm::sys::path::filename(path));
  return resolved.str().str();
}

/// Why the options contradict each other, or nothing.
static std::string findContradiction(const Options &options) {
  if (options.bench && options.device == DeviceKind::Emulator)
    return "--bench needs a GPU: the emulator cannot show speed";
  if (options.dryRun &&
      (options.check || options.bench || !options.outputs.empty()))
    return "--dry-run computes nothing for --check, --bench or --output";
  if (options.inPlace && !options.dryRun)
    return "--in-place needs --dry-run";
  if (options.maxTurns.value_or(0) < 0)
    return "--max-turns needs a count, or 0 for no bound";
  llvm::StringSet<> written;
  for (const std::string &output : options.outputs) {
    if (output.empty())
      return "--output needs a path";
    if (fs::get_file_type(output) == fs::file_type::character_file)
      continue;
    std::string path = resolve(output);
    if (path == resolve(options.program))
      return "--output " + output + " would overwrite the program";
    if (!written.insert(path).second)
      return "--output " + output + " is given for two results";
  }
  return {};
}

std::optional<Options> parseOptions(int argc, char **argv) {
  static cl::OptionCategory category("opk-run options");
  static cl::opt<std::string> program(cl::Positional, cl::Required,
                                      cl::desc("<program.mlir or module.opk>"),
                                      cl::cat(category));
  static cl::list<std::string> inputs(
      "input", cl::value_desc("value"),
      cl::desc("One for each argument: a .npy file, a random tensor such as "
               "4x1024xf16, or a host scalar"),
      cl::cat(category));
  static cl::list<std::string> outputs(
      "output", cl::value_desc("file.npy"),
      cl::desc("One for each result, or none to print a summary"),
      cl::cat(category));
  static cl::opt<std::string> entry(
      "entry", cl::value_desc("name"),
      cl::desc("The entry point, if there are several"), cl::cat(category));
  static cl::opt<DeviceKind> device(
      "device", cl::desc("Where to run"), cl::init(DeviceKind::Auto),
      cl::values(
          clEnumValN(DeviceKind::Auto, "auto",
                     "The GPU if there is one, else the emulator (default)"),
          clEnumValN(DeviceKind::Cuda, "cuda", "The first visible GPU"),
          clEnumValN(DeviceKind::Emulator, "emulator",
                     "The generated kernels, on the CPU")),
      cl::cat(category));
  static cl::opt<bool> check("check",
                             cl::desc("Compare with the reference interpreter"),
                             cl::cat(category));
  static cl::opt<bool> bench("bench", cl::desc("Time the call, on a GPU only"),
                             cl::cat(category));
  static cl::opt<bool> explain(
      "explain",
      cl::desc("List the launches, the bytes that each moves, and why each "
               "temporary is left"),
      cl::cat(category));
  static cl::opt<bool> dryRun(
      "dry-run",
      cl::desc("Only explain: allocate no tensor, and launch nothing"),
      cl::cat(category));
  static cl::opt<bool> inPlace("in-place",
                               cl::desc("In a dry run, give each opk.may_alias "
                                        "result the buffer of its argument"),
                               cl::cat(category));
  static cl::opt<int64_t> maxTurns(
      "max-turns", cl::value_desc("count"),
      cl::desc(
          "The most iterations of a loop, or 0 for no bound (default: 1000000 "
          "on a GPU, 10000 on the emulator)"),
      cl::cat(category));
  static cl::opt<std::string> tuning(
      "tuning", cl::value_desc("file"),
      cl::desc("Use a tuning file that opk-tune wrote"), cl::cat(category));
  static cl::opt<std::string> schedule(
      "schedule", cl::Hidden, cl::desc("Override the compiler's schedules"),
      cl::cat(category));

  cl::HideUnrelatedOptions(category);
  cl::SetVersionPrinter(
      [](llvm::raw_ostream &stream) { stream << "opk-run " OPK_VERSION "\n"; });
  if (!cl::ParseCommandLineOptions(
          argc, argv, "Runs an opk program on a GPU or the emulator\n",
          &llvm::errs()))
    return std::nullopt;

  Options options = {.program = program,
                     .entry = std::nullopt,
                     .inputs = inputs,
                     .outputs = outputs,
                     .device = device,
                     .check = check,
                     .bench = bench,
                     .explain = explain || dryRun,
                     .dryRun = dryRun,
                     .inPlace = inPlace,
                     .maxTurns = std::nullopt,
                     .schedule = schedule,
                     .tuning = tuning};
  if (entry.getNumOccurrences() != 0)
    options.entry = entry;
  if (maxTurns.getNumOccurrences() != 0)
    options.maxTurns = maxTurns;
  if (std::string fault = findContradiction(options); !fault.empty()) {
    fail(fault);
    return std::nullopt;
  }
  return options;
}

} // namespace opk::run
