//===- Program.cpp - The entry point to run, from source or a module ------===//

#include "Program.h"

#include "opk/Host/Error.h"
#include "opk/Reference/Reference.h"
#include "opk/Support/Tool.h"
#include "opk/internal/container.h"

#include "llvm/ADT/StringExtras.h"

namespace opk::run {

using host::makeError;
using mlir::func::FuncOp;

bool isModuleFile(const llvm::MemoryBuffer &file) {
  return file.getBufferIdentifier().ends_with(".opk") ||
         file.getBuffer().starts_with(
             {format::kMagic.data(), format::kMagic.size()});
}

static llvm::Expected<size_t>
chooseEntry(llvm::ArrayRef<llvm::StringRef> names,
            const std::optional<std::string> &wanted) {
  if (!wanted && names.size() == 1)
    return 0;
  if (!wanted)
    return makeError("choose an entry point with --entry: {0}",
                     llvm::join(names, ", "));
  const auto *found = llvm::find(names, *wanted);
  if (found == names.end())
    return makeError("there is no entry point named '{0}'; there is {1}",
                     *wanted, llvm::join(names, ", "));
  return found - names.begin();
}

static host::Parameter toParameter(mlir::Type type) {
  host::Parameter parameter;
  parameter.spec.type = *reference::getElementType(type);
  auto tensor = llvm::dyn_cast<mlir::RankedTensorType>(type);
  parameter.isScalar = !tensor;
  if (tensor)
    for (int64_t extent : tensor.getShape())
      parameter.spec.shape.push_back(std::max<int64_t>(extent, -1));
  return parameter;
}

Program::Program(host::Device &device, const Options &options)
    : device(device), options(options), context(createContext()),
      diagnostics(sources, context.get()) {}

llvm::Expected<std::unique_ptr<Program>>
Program::open(std::unique_ptr<llvm::MemoryBuffer> file, host::Device &device,
              const Options &options) {
  std::unique_ptr<Program> program(new Program(device, options));
  if (llvm::Error error = isModuleFile(*file) ? program->load(file->getBuffer())
                                              : program->parse(std::move(file)))
    return error;
  return program;
}

llvm::Error Program::load(llvm::StringRef bytes) {
  if (llvm::Error error =
          host::Module::load(device, llvm::arrayRefFromStringRef(bytes))
              .moveInto(module))
    return host::withContext(options.program, std::move(error));
  llvm::Expected<size_t> index =
      chooseEntry(llvm::map_to_vector(module->getFunctions(),
                                      std::mem_fn(&host::Function::getName)),
                  options.entry);
  if (!index)
    return index.takeError();
  function = &module->getFunctions()[*index];
  arguments = function->getArguments();
  resultCount = function->getResults().size();
  return llvm::Error::success();
}

llvm::Error Program::parse(std::unique_ptr<llvm::MemoryBuffer> text) {
  source = parseProgram(std::move(text), sources, *context);
  if (!source)
    return makeError("{0} is not a valid program", options.program);
  llvm::SmallVector<FuncOp> entries;
  llvm::SmallVector<llvm::StringRef> names;
  for (FuncOp candidate : source->getOps<FuncOp>()) {
    if (!candidate.isPublic())
      continue;
    entries.push_back(candidate);
    names.push_back(candidate.getName());
  }
  llvm::Expected<size_t> index = chooseEntry(names, options.entry);
  if (!index)
    return index.takeError();
  sourceFunction = entries[*index];
  llvm::append_range(
      arguments,
      llvm::map_range(sourceFunction.getArgumentTypes(), toParameter));
  resultCount = sourceFunction.getNumResults();

  // The other entry points need not be compiled.
  for (FuncOp other : entries)
    if (other != sourceFunction && other.symbolKnownUseEmpty(*source))
      other.erase();
  return llvm::Error::success();
}

llvm::Expected<const host::Function &>
Program::getFunction(Progress &progress) {
  if (function)
    return *function;
  CompileOptions compileOptions;
  compileOptions.architectures = {device.getProperties().architecture};
  compileOptions.schedule = options.schedule;
  compileOptions.explain = options.explain;
  if (!options.tuning.empty())
    if (llvm::Error error = readFile<TuningFile>(options.tuning)
                                .moveInto(compileOptions.tuning))
      return error;
  compileOptions.onStage = [&](const llvm::Twine &stage) {
    progress.setStage(stage);
  };
  mlir::FailureOr<std::string> bytes = compileModule(*source, compileOptions);
  if (mlir::failed(bytes))
    return makeError("{0} cannot be compiled", options.program);
  if (llvm::Error error = load(*bytes))
    return error;
  return *function;
}

} // namespace opk::run
