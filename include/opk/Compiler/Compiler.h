//===- Compiler.h - From a program's text to a module file ----------------===//
//
// Errors are MLIR diagnostics, which go to the context's handler; install a
// `SourceMgrDiagnosticHandler` to show them with their source lines.
//
//===----------------------------------------------------------------------===//

#ifndef OPK_COMPILER_COMPILER_H
#define OPK_COMPILER_COMPILER_H

#include "opk/Scheduling/TuningFile.h"

#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/OwningOpRef.h"
#include "llvm/Support/SourceMgr.h"

#include <functional>
#include <memory>
#include <optional>
#include <string>

namespace opk {

/// Registers all that the compiler reads and generates.
void registerDialects(mlir::DialectRegistry &registry);
std::unique_ptr<mlir::MLIRContext> createContext();

/// Returns why `text` cannot go to MLIR's parser, or nothing.
std::string getTextFault(llvm::MemoryBufferRef text);

/// Adds `text` to `sources`, which must be empty, then parses it and checks
/// that it is an opk program. Returns null on failure.
mlir::OwningOpRef<mlir::ModuleOp>
parseProgram(std::unique_ptr<llvm::MemoryBuffer> text, llvm::SourceMgr &sources,
             mlir::MLIRContext &context);

struct CompileOptions {
  /// 90 stands for sm_90.
  llvm::SmallVector<unsigned> architectures = {90};
  /// Leaves out what only the emulator needs.
  bool strip = false;
  /// Lets the launch after a kernel start before that kernel has ended.
  bool pdlTrigger = true;
  /// Has each launch tell the bytes that it moves, and the temporaries that it
  /// writes.
  bool explain = false;
  /// Makes a module for the emulator alone, in a fraction of the time.
  bool bitcodeOnly = false;
  /// Overrides the rules: the fields of a `#kernel.schedule`, or
  /// "fallback" for the general schedule alone.
  std::string schedule;
  /// Overrides them for the extents that it names. It must be for one of the
  /// architectures, and for a function of the program.
  std::optional<TuningFile> tuning;
  /// Verifies the IR after every pass, which tests should.
  bool verifyEachPass = false;
  /// Told of each pass as it begins, from any thread.
  std::function<void(const llvm::Twine &stage)> onStage;
};

/// Returns the bytes of a `.opk` file. `program` is left as it is.
mlir::FailureOr<std::string> compileModule(mlir::ModuleOp program,
                                           const CompileOptions &options);

enum class CodeFormat : uint8_t { Cubin, Ptx };

/// Returns all of the program's kernels as one file, for the first
/// architecture.
mlir::FailureOr<std::string> compileKernels(mlir::ModuleOp program,
                                            const CompileOptions &options,
                                            CodeFormat format);

} // namespace opk

#endif // OPK_COMPILER_COMPILER_H
