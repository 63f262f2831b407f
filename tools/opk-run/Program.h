//===- Program.h - The entry point to run, from source or a module --------===//

#ifndef OPK_TOOLS_OPK_RUN_PROGRAM_H
#define OPK_TOOLS_OPK_RUN_PROGRAM_H

#include "Options.h"

#include "opk/Compiler/Compiler.h"
#include "opk/Host/Module.h"
#include "opk/Support/Progress.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/Diagnostics.h"

namespace opk::run {

/// Whether the file is meant as a `.opk` module, intact or not.
bool isModuleFile(const llvm::MemoryBuffer &file);

/// One entry point. Source is parsed at once, but compiled only when it is to
/// run, so that a wrong input is refused without that wait.
class Program {
public:
  static llvm::Expected<std::unique_ptr<Program>>
  open(std::unique_ptr<llvm::MemoryBuffer> file, host::Device &device,
       const Options &options);

  llvm::ArrayRef<host::Parameter> getArguments() const { return arguments; }
  size_t getResultCount() const { return resultCount; }

  /// Null for a module.
  mlir::func::FuncOp getSource() const { return sourceFunction; }

  llvm::Expected<const host::Function &> getFunction(Progress &progress);

private:
  Program(host::Device &device, const Options &options);

  llvm::Error load(llvm::StringRef bytes);
  llvm::Error parse(std::unique_ptr<llvm::MemoryBuffer> text);

  host::Device &device;
  const Options &options;
  std::vector<host::Parameter> arguments;
  size_t resultCount = 0;

  std::unique_ptr<mlir::MLIRContext> context;
  llvm::SourceMgr sources;
  mlir::SourceMgrDiagnosticHandler diagnostics;
  mlir::OwningOpRef<mlir::ModuleOp> source;
  mlir::func::FuncOp sourceFunction;

  std::optional<host::Module> module;
  const host::Function *function = nullptr;
};

} // namespace opk::run

#endif // OPK_TOOLS_OPK_RUN_PROGRAM_H
