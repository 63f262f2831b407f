//===- Program.cpp - A program, compiled in process -----------------------===//

#include "Program.h"

#include "Environment.h"

#include "opk/Compiler/Compiler.h"
#include "opk/Host/Error.h"
#include "opk/Host/ResidentCall.h"
#include "opk/Reference/Reference.h"
#include "opk/internal/container.h"
#include "opk/internal/module_generated.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Regex.h"
#include "llvm/Support/xxhash.h"
#include "gtest/gtest.h"

namespace opk::test {

struct Program::Compiled {
  llvm::Error compile(const CompileOptions &options);

  std::string text;
  std::unique_ptr<mlir::MLIRContext> context = createContext();
  mlir::OwningOpRef<mlir::ModuleOp> source;
  mlir::func::FuncOp entry;
  std::optional<host::Module> module;
  std::map<std::string, std::string> kernels;
  std::string failure;
};

llvm::Error Program::Compiled::compile(const CompileOptions &options) {
  std::string diagnostics;
  llvm::raw_string_ostream stream(diagnostics);
  llvm::SourceMgr sources;
  mlir::SourceMgrDiagnosticHandler handler(sources, context.get(), stream);
  source = parseProgram(llvm::MemoryBuffer::getMemBufferCopy(text, "test.mlir"),
                        sources, *context);
  mlir::FailureOr<std::string> bytes;
  if (source)
    bytes = compileModule(*source, options);
  if (mlir::failed(bytes))
    return host::makeError("cannot compile:\n{0}", diagnostics);
  for (auto function : source->getOps<mlir::func::FuncOp>())
    if (function.isPublic())
      entry = function;

  llvm::ArrayRef<uint8_t> file = llvm::arrayRefFromStringRef(*bytes);
  if (llvm::Error error =
          host::Module::load(getDevice(), file).moveInto(module))
    return error;
  std::vector<uint8_t> payload = file.drop_front(sizeof(format::Header));
  for (const format::Kernel *kernel :
       *format::GetModule(payload.data())->targets()->Get(0)->kernels())
    kernels[kernel->name()->str()] = kernel->description()->str();
  return llvm::Error::success();
}

static void replaceAll(std::string &text, llvm::StringRef from,
                       llvm::StringRef to) {
  for (size_t at = 0; (at = text.find(from, at)) != std::string::npos;)
    text.replace(at, from.size(), to);
}

Program::Program(std::string text, host::ElementType type,
                 const BuildOptions &options)
    : architecture(options.architecture != 0
                       ? options.architecture
                       : getDevice().getProperties().architecture) {
  replaceAll(text, "$T", getName(type));
  replaceAll(text, "$S", type == host::ElementType::F64 ? "f64" : "f32");
  std::shared_ptr<Compiled> &cached = getCache()[llvm::formatv(
      "{0};{1};{2}", architecture, options.schedule, text)];
  if (!cached) {
    cached = std::make_shared<Compiled>();
    cached->text = std::move(text);
    CompileOptions compileOptions;
    compileOptions.architectures = {architecture};
    compileOptions.schedule = options.schedule;
    compileOptions.strip = !getEmulator();
    // The emulator runs the same bitcode either way.
    compileOptions.bitcodeOnly = getEmulator() && getFlags().smallestShapes &&
                                 llvm::xxh3_64bits(cached->text) % 4 != 0;
    compileOptions.verifyEachPass = true;
    cached->failure = toString(cached->compile(compileOptions));
  }
  compiled = cached;
  if (!*this)
    ADD_FAILURE() << compiled->failure << "\n" << compiled->text;
}

Program::Cache &Program::getCache() {
  static Cache cache;
  return cache;
}

void Program::forgetAll() { getCache().clear(); }

Program::operator bool() const { return compiled->module.has_value(); }

llvm::StringRef Program::getText() const { return compiled->text; }

const host::Function &Program::getFunction() const {
  return compiled->module->getFunctions().front();
}

const std::map<std::string, std::string> &Program::getKernels() const {
  return compiled->kernels;
}

llvm::Error Program::judge(llvm::ArrayRef<host::Tensor> arguments,
                           const host::Outcome &outcome,
                           int64_t maxTurns) const {
  auto prediction = reference::predict(compiled->entry, arguments, maxTurns);
  if (!prediction)
    return prediction.takeError();
  return reference::judge(*prediction, outcome);
}

llvm::Error Program::judgeEachOp(llvm::ArrayRef<host::Tensor> arguments) const {
  auto run = [](llvm::StringRef text, llvm::ArrayRef<host::Tensor> operands)
      -> llvm::Expected<host::Outcome> {
    Program alone(text.str());
    if (!alone)
      return host::makeError("it does not compile alone");
    auto call = host::ResidentCall::create(alone.getFunction(), operands);
    if (!call)
      return call.takeError();
    return call->run();
  };
  setConditions({});
  return reference::judgeEachOp(compiled->entry, arguments, run).takeError();
}

static std::string spell(llvm::StringRef type) {
  return type.consume_front("host ") ? type.str()
                                     : "tensor<" + type.str() + ">";
}

std::string severalOps(const Types &arguments, const std::vector<Step> &steps,
                       std::optional<unsigned> mayAlias) {
  std::vector<std::string> parameters, resultTypes, returned;
  for (auto [i, type] : llvm::enumerate(arguments))
    parameters.push_back(
        llvm::formatv("%{0}: {1}", char('a' + i), spell(type)));

  std::string body;
  char name = 'r';
  for (const Step &step : steps) {
    std::vector<std::string> operandTypes;
    for (llvm::StringRef rest : llvm::drop_begin(llvm::split(step.op, '%')))
      operandTypes.push_back(spell(arguments[rest.front() - 'a']));
    for (auto [i, type] : llvm::enumerate(step.results)) {
      resultTypes.push_back(spell(type));
      returned.push_back(llvm::formatv("%{0}#{1}", name, i));
    }
    body += llvm::formatv(
        "  %{0}:{1} = {2} : ({3}) -> ({4})\n", name++, step.results.size(),
        step.op, llvm::join(operandTypes, ", "),
        llvm::join(llvm::map_range(step.results, spell), ", "));
  }

  std::vector<std::string> declared = resultTypes;
  if (mayAlias)
    declared.front() += " {opk.may_alias = " + std::to_string(*mayAlias) + "}";
  return llvm::formatv(
      "func.func @f({0}) -> ({1}) {{\n{2}  return {3} : {4}\n}",
      llvm::join(parameters, ", "), llvm::join(declared, ", "), body,
      llvm::join(returned, ", "), llvm::join(resultTypes, ", "));
}

std::string oneOp(llvm::StringRef op, const Types &arguments,
                  const Types &results, std::optional<unsigned> mayAlias) {
  return severalOps(arguments, {{op.str(), results}}, mayAlias);
}

std::string makeStrided(llvm::StringRef text) {
  size_t start = text.find("func.func"), end = text.find('\n', start);
  std::string signature = text.slice(start, end).str();
  replaceAll(signature, "{opk.may_alias", "{ opk.strided, opk.may_alias");
  llvm::Regex unmarked("(>|![a-z]) ?([,)])");
  while (unmarked.match(signature))
    signature = unmarked.sub("\\1 {opk.strided}\\2", signature);
  return (text.take_front(start) + signature + text.drop_front(end)).str();
}

} // namespace opk::test
