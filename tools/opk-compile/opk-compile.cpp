//===- opk-compile.cpp - Compiles a program ahead of time -----------------===//

#include "Embedding.h"

#include "opk/Compiler/Compiler.h"
#include "opk/Support/Progress.h"
#include "opk/Support/StagedFile.h"
#include "opk/Support/Tool.h"
#include "opk/Target/Cubin/Toolkit.h"
#include "opk/Target/Info/TargetInfo.h"

#include "mlir/IR/Diagnostics.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

namespace cl = llvm::cl;
using opk::ExitCode;
using opk::fail;
using enum opk::ExitCode;

namespace {
enum class Emit : uint8_t { Module, Cubin, Ptx, Object, Header };
} // namespace

static cl::OptionCategory category("opk-compile options");
static cl::opt<std::string> input(cl::Positional, cl::Required,
                                  cl::desc("<program.mlir>"),
                                  cl::cat(category));
static cl::opt<std::string>
    output("o", cl::value_desc("file"),
           cl::desc("Where to write, or - for standard output (default: the "
                    "program's name, here)"),
           cl::cat(category));
static cl::list<std::string>
    architectures("arch", cl::CommaSeparated, cl::value_desc("sm_80,sm_90"),
                  cl::desc("The architectures to compile for (default: sm_90)"),
                  cl::cat(category));
static cl::opt<Emit>
    emit("emit", cl::desc("What to write"), cl::init(Emit::Module),
         cl::values(clEnumValN(Emit::Module, "module",
                               "A .opk file, for the runtime (default)"),
                    clEnumValN(Emit::Cubin, "cubin",
                               "The kernels alone, as machine code"),
                    clEnumValN(Emit::Ptx, "ptx", "The kernels alone, as PTX"),
                    clEnumValN(Emit::Object, "object",
                               "The module, to link into a program"),
                    clEnumValN(Emit::Header, "header",
                               "C functions that call that object")),
         cl::cat(category));
static cl::opt<std::string>
    moduleName("name", cl::value_desc("prefix"),
               cl::desc("What the C names of an object or a header begin with "
                        "(default: the program's name)"),
               cl::cat(category));
static cl::opt<bool> strip("strip",
                           cl::desc("Leave out what only the emulator needs"),
                           cl::cat(category));
static cl::opt<bool> noPdlTrigger(
    "no-pdl-trigger",
    cl::desc("Never let the next kernel start before one of opk's has ended"),
    cl::cat(category));
static cl::opt<std::string>
    tuning("tuning", cl::value_desc("file"),
           cl::desc("Use a tuning file that opk-tune wrote"),
           cl::cat(category));
static cl::opt<std::string>
    schedule("schedule", cl::Hidden,
             cl::desc("Override the compiler's schedules"), cl::cat(category));

static std::string getOutputPath() {
  if (output.getNumOccurrences() != 0)
    return output;
  if (input == "-")
    return "-";
  constexpr const char *extensions[] = {".opk", ".cubin", ".ptx", ".o", ".h"};
  return (llvm::sys::path::stem(input) +
          extensions[llvm::to_underlying(emit.getValue())])
      .str();
}

static std::string getModuleName() {
  return opk::toIdentifier(moduleName.getNumOccurrences() != 0
                               ? moduleName
                               : llvm::sys::path::stem(input));
}

static mlir::FailureOr<std::string>
translate(mlir::ModuleOp program, const opk::CompileOptions &options) {
  if (emit == Emit::Header)
    return opk::writeHeader(program, getModuleName());
  if (emit == Emit::Cubin)
    return opk::compileKernels(program, options, opk::CodeFormat::Cubin);
  if (emit == Emit::Ptx)
    return opk::compileKernels(program, options, opk::CodeFormat::Ptx);
  mlir::FailureOr<std::string> module = opk::compileModule(program, options);
  if (failed(module) || emit == Emit::Module)
    return module;
  return opk::writeObject(*module, getModuleName());
}

static ExitCode compile(opk::CompileOptions options, const std::string &path) {
  opk::Progress progress("opk-compile");
  options.onStage = [&](const llvm::Twine &stage) { progress.setStage(stage); };
  auto text = opk::readProgramFile(input);
  if (!text)
    return fail(text.takeError());

  std::unique_ptr<mlir::MLIRContext> context = opk::createContext();
  llvm::SourceMgr sources;
  mlir::SourceMgrDiagnosticHandler handler(sources, context.get());
  mlir::OwningOpRef<mlir::ModuleOp> program =
      opk::parseProgram(std::move(*text), sources, *context);
  if (!program)
    return Failure;
  mlir::FailureOr<std::string> bytes = translate(*program, options);
  if (failed(bytes))
    return Failure;

  if (path == "-") {
    llvm::outs() << *bytes;
    return Success;
  }
  opk::StagedFile file;
  llvm::Error error =
      file.write(path, [&](llvm::raw_ostream &stream) { stream << *bytes; });
  if (!error)
    error = file.commit();
  if (error)
    return fail(std::move(error));
  return Success;
}

int main(int argc, char **argv) {
  opk::InitTool tool("opk-compile", argc, argv);
  cl::HideUnrelatedOptions(category);
  cl::SetVersionPrinter([](llvm::raw_ostream &stream) {
    stream << "opk-compile " OPK_VERSION "\n";
    if (llvm::Expected<std::string> toolkit = mlir::opk::findToolkit())
      stream << "CUDA toolkit: " << *toolkit << "\n";
    else
      stream << llvm::toString(toolkit.takeError()) << "\n";
  });
  if (!cl::ParseCommandLineOptions(argc, argv,
                                   "Compiles an opk program for NVIDIA GPUs\n",
                                   &llvm::errs()))
    return WrongUsage;

  opk::CompileOptions options;
  options.strip = strip;
  options.pdlTrigger = !noPdlTrigger;
  options.schedule = schedule;
  if (!architectures.empty())
    options.architectures.clear();
  for (const std::string &name : architectures) {
    auto target = mlir::opk::TargetInfo::get(name);
    if (!target)
      return fail(target.takeError(), WrongUsage);
    if (!llvm::is_contained(options.architectures, target->architecture))
      options.architectures.push_back(target->architecture);
  }
  if ((emit == Emit::Cubin || emit == Emit::Ptx) &&
      options.architectures.size() > 1)
    return fail("a cubin or a PTX file is for one architecture", WrongUsage);
  if (std::string name = getModuleName();
      (emit == Emit::Object || emit == Emit::Header) && !llvm::isAlpha(name[0]))
    return fail("C names cannot begin with '" + name +
                    "': give a --name that begins with a letter",
                WrongUsage);

  if (tuning.getNumOccurrences() != 0)
    if (llvm::Error error =
            opk::readFile<opk::TuningFile>(tuning).moveInto(options.tuning))
      return fail(std::move(error));

  std::string path = getOutputPath();
  if (llvm::sys::fs::equivalent(input, path))
    return fail("the output " + path + " would overwrite the program",
                WrongUsage);
  return compile(std::move(options), path);
}
