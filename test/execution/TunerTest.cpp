//===- TunerTest.cpp - The search for schedules, and its file -------------===//

#include "Environment.h"

#include "opk/Compiler/Tuner.h"
#include "opk/Host/ResidentCall.h"

#include "mlir/IR/Diagnostics.h"

#include "gtest/gtest.h"

namespace opk::test {
namespace {

constexpr llvm::StringLiteral rowSums = R"(
  func.func @f(%x: tensor<?x512xf32>) -> tensor<?xf32> {
    %y = opk.reduce_sum %x {axes = [1]} : (tensor<?x512xf32>) -> tensor<?xf32>
    return %y : tensor<?xf32>
  })";

class Tuner : public testing::Test {
protected:
  Tuner()
      : context(createContext()), handler(context.get(),
                                          [this](mlir::Diagnostic &diagnostic) {
                                            errors += diagnostic.str();
                                          }),
        file{"f.json", "a GPU", getDevice().getProperties().architecture} {}

  mlir::OwningOpRef<mlir::ModuleOp> parse(llvm::StringRef text) {
    llvm::SourceMgr sources;
    return parseProgram(llvm::MemoryBuffer::getMemBuffer(text), sources,
                        *context);
  }

  /// Checks the sums of that many rows of ones, and describes the first launch.
  static std::string launch(llvm::StringRef bytes, int64_t rows) {
    host::Module module = llvm::cantFail(
        host::Module::load(getDevice(), llvm::arrayRefFromStringRef(bytes)));
    getDevice().takeLaunches();
    auto filled = [](host::Shape shape, double value) {
      return host::Tensor::fromFloats(
          {host::ElementType::F32, std::move(shape)}, value);
    };
    auto call = llvm::cantFail(host::ResidentCall::create(
        module.getFunctions().front(), filled({rows, 512}, 1)));
    EXPECT_TRUE(llvm::cantFail(call.run()).results.front() ==
                filled({rows}, 512));
    return getDevice().takeLaunches().front().description;
  }

  /// Tunes by a clock under which a launch is fast if it has `fast` in its
  /// description.
  TuneResult tuneFor(int64_t rows, llvm::StringRef fast) {
    TuneOptions options;
    options.arguments = {{rows, 512}};
    options.sms = getDevice().getProperties().multiprocessorCount;
    options.candidates = 8;
    options.onStep = [](const TuneOptions::Step &step) {
      EXPECT_LE(step.done, step.count);
    };
    options.measure = [&](llvm::StringRef module) {
      return llvm::StringRef(launch(module, rows)).contains(fast) ? 5.0 : 10.0;
    };
    auto program = parse(rowSums);
    return llvm::cantFail(
        tune(program->lookupSymbol<mlir::func::FuncOp>("f"), options, file));
  }

  std::string compile(llvm::StringRef text) {
    CompileOptions options;
    options.architectures = {getDevice().getProperties().architecture};
    options.tuning = file;
    return compileModule(*parse(text), options).value_or("");
  }

  std::unique_ptr<mlir::MLIRContext> context;
  std::string errors;
  mlir::ScopedDiagnosticHandler handler;
  TuningFile file;
};

bool isTuned(llvm::StringRef description) {
  return description.contains("[tuned]");
}

TEST_F(Tuner, KeepsTheWinnersForTheirOwnExtents) {
  TuneResult result = tuneFor(20, "[tuned]");
  EXPECT_EQ(result.before, 10);
  EXPECT_EQ(result.after, 5);
  tuneFor(30, "[tuned]");
  ASSERT_EQ(file.functions["f"].kernels.size(), 2U);

  std::string module = compile(rowSums), text;
  llvm::raw_string_ostream stream(text);
  file.print(stream);
  file = llvm::cantFail(TuningFile::parse({text, file.path}));
  EXPECT_TRUE(compile(rowSums) == module);
  EXPECT_TRUE(isTuned(launch(module, 20)));
  EXPECT_TRUE(isTuned(launch(module, 30)));
  EXPECT_FALSE(isTuned(launch(module, 21)));

  // What is no faster than the rules goes, and the other extents stay.
  tuneFor(20, "nothing");
  ASSERT_EQ(file.functions["f"].kernels.size(), 1U);
  EXPECT_EQ(file.functions["f"].kernels.front().rows, 30);

  std::string changed = rowSums.str();
  changed.replace(changed.find("reduce_sum"), 10, "reduce_mean");
  EXPECT_EQ(compile(changed), "");
  EXPECT_EQ(
      errors,
      "f.json is stale: @f has changed since it was tuned; run opk-tune again");
}

} // namespace
} // namespace opk::test
