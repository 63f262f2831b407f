//===- Tuner.h - Searches for each kernel's fastest schedule --------------===//

#ifndef OPK_COMPILER_TUNER_H
#define OPK_COMPILER_TUNER_H

#include "opk/Compiler/Compiler.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace opk {

struct TuneOptions {
  /// For each argument: a tensor's extents, or the one value of an integer.
  std::vector<llvm::SmallVector<int64_t>> arguments;
  int64_t sms = 0;
  /// The schedules that a kernel tries in one round of the search.
  size_t candidates = 32;
  /// Gives the microseconds that a module's call takes. It is called from one
  /// thread.
  std::function<llvm::Expected<double>(llvm::StringRef module)> measure;

  /// A kernel that is about to be timed, or the equal ones that it stands for.
  struct Step {
    size_t kernel, kernels;
    llvm::StringRef label;
    /// Of this round's schedules.
    size_t done, count;
    /// The best time of the whole call so far.
    double microseconds;
  };
  std::function<void(const Step &)> onStep;
};

/// The microseconds of a call under the rules, and as tuned.
struct TuneResult {
  double before, after;
};

/// Tunes the kernels of `function` one at a time, each from the schedule of the
/// rules to ever better neighbours, and puts the winners in `file`. That keeps
/// what it has for other functions and extents, unless the function has
/// changed.
llvm::Expected<TuneResult> tune(mlir::func::FuncOp function,
                                const TuneOptions &options, TuningFile &file);

} // namespace opk

#endif // OPK_COMPILER_TUNER_H
