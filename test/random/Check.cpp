//===- Check.cpp - Runs a case against the reference ----------------------===//

#include "Check.h"

#include "Coverage.h"
#include "Lowering.h"

#include "opk/Compiler/Compiler.h"
#include "opk/Host/Error.h"
#include "opk/Host/Explain.h"

#include "llvm/ADT/StringExtras.h"

using namespace mlir;

namespace opk::tester {
namespace {

using host::withContext;
using llvm::Error;
using llvm::Expected;

/// Keeps what MLIR reports, for as long as it lives.
class Diagnostics {
public:
  explicit Diagnostics(MLIRContext &context)
      : handler(sources, &context, stream) {}

  Error toError() const { return llvm::createStringError(text); }

  llvm::SourceMgr sources;

private:
  std::string text;
  llvm::raw_string_ostream stream{text};
  SourceMgrDiagnosticHandler handler;
};

class Checker {
public:
  Checker(const Case &drawn, const Options &options, Tally &tally)
      : drawn(drawn), options(options), tally(tally) {
    context->disableMultithreading();
  }

  Error check() {
    Expected<OwningOpRef<ModuleOp>> program = parse(drawn.program);
    if (!program)
      return withContext("the program is invalid", program.takeError());
    countOps(**program, tally);
    auto entry = (*program)->lookupSymbol<func::FuncOp>("f");
    Expected<reference::Prediction> prediction =
        reference::predict(entry, drawn.arguments, drawn.layout.maxTurns);
    if (!prediction)
      return withContext("the reference refuses", prediction.takeError());
    countResults(*prediction, tally);
    if (Error error = checkFused(**program, *prediction))
      return error;
    return checkUnfused(entry);
  }

private:
  Expected<OwningOpRef<ModuleOp>> parse(StringRef text) {
    Diagnostics diagnostics(*context);
    if (auto program = parseProgram(llvm::MemoryBuffer::getMemBufferCopy(text),
                                    diagnostics.sources, *context))
      return program;
    return diagnostics.toError();
  }

  Expected<host::Module> compile(ModuleOp program,
                                 ArrayRef<host::Tensor> arguments) {
    Diagnostics diagnostics(*context);
    FailureOr<std::string> bytes =
        lower(program, drawn, options, [&](const host::Function &function) {
          auto call =
              test::StagedCall::create(function, arguments, drawn.layout);
          return call ? function.launch(call->getCall()) : call.takeError();
        });
    if (failed(bytes))
      return diagnostics.toError();
    return host::Module::load(test::getDevice(),
                              llvm::arrayRefFromStringRef(*bytes));
  }

  Expected<host::Outcome> run(const host::Module &module,
                              ArrayRef<host::Tensor> arguments) {
    test::getDevice().takeLaunches();
    auto call = test::StagedCall::create(module.getFunctions().front(),
                                         arguments, drawn.layout);
    return call ? call->run() : call.takeError();
  }

  /// `error`, with the launches of the last call.
  static Error explain(StringRef stage, Error error) {
    if (!error)
      return error;
    std::string text = toString(std::move(error)) + "\n";
    llvm::raw_string_ostream stream(text);
    host::printLaunches(stream, test::getDevice().takeLaunches());
    return withContext(stage, llvm::createStringError(StringRef(text).rtrim()));
  }

  Error checkFused(ModuleOp program, const reference::Prediction &prediction) {
    test::Conditions conditions = drawn.conditions;
    test::setConditions(conditions);
    Expected<host::Module> module = compile(program, drawn.arguments);
    if (!module)
      return withContext("it does not compile", module.takeError());
    Expected<host::Outcome> first = run(*module, drawn.arguments);
    if (!first)
      return explain("the call fails", first.takeError());
    if (Error error = reference::judge(prediction, *first))
      return explain("the fused program is wrong", std::move(error));
    countLaunches(test::getDevice().takeLaunches(), tally);

    conditions.reverseOrder = !conditions.reverseOrder;
    ++conditions.seed;
    test::setConditions(conditions);
    Expected<host::Outcome> second = run(*module, drawn.arguments);
    if (!second)
      return explain("the call fails", second.takeError());
    if (second->results != first->results)
      return explain("it does not repeat",
                     host::makeError("a second call gave other bits"));
    return Error::success();
  }

  Error checkUnfused(func::FuncOp entry) {
    auto runAlone =
        [&](StringRef text,
            ArrayRef<host::Tensor> operands) -> Expected<host::Outcome> {
      Expected<OwningOpRef<ModuleOp>> program = parse(text);
      if (!program)
        return program.takeError();
      Expected<host::Module> module = compile(**program, operands);
      return module ? run(*module, operands) : module.takeError();
    };
    Expected<unsigned> count = reference::judgeEachOp(
        entry, drawn.arguments, runAlone, drawn.layout.maxTurns);
    if (!count)
      return explain("an op alone is wrong", count.takeError());
    tally.add("Programs", "ops that ran alone", *count);
    return Error::success();
  }

  const Case &drawn;
  const Options &options;
  Tally &tally;
  std::unique_ptr<MLIRContext> context = createContext();
};

} // namespace

Error check(const Case &drawn, const Options &options, Tally &tally) {
  return Checker(drawn, options, tally).check();
}

void registerCompilerFlags() { registerPassManagerCLOptions(); }

} // namespace opk::tester
