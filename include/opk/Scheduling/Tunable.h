//===- Tunable.h - The schedules to time, and giving kernels the best -----===//

#ifndef OPK_SCHEDULING_TUNABLE_H
#define OPK_SCHEDULING_TUNABLE_H

#include "opk/Dialect/Kernel/IR/Schedule.h"
#include "opk/Scheduling/TuningFile.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Pass/Pass.h"

#include <set>

namespace mlir::opk::kernel {

/// On a collapsed kernel: a list of its `rows`, `columns` and `schedule`.
constexpr llvm::StringLiteral tunedName = "kernel.tuned";

/// Tells apart the collapsed kernels of different programs. It ignores names,
/// locations and the other functions of the module.
std::string getDigest(func::FuncOp function);

/// Gives the collapsed kernels of each function in `file` their `kernel.tuned`.
/// It fails if the function is not the one that was tuned.
std::unique_ptr<Pass> createApplyTuningPass(const ::opk::TuningFile &file);

/// Hands out the legal schedules of a collapsed kernel whose extents are
/// constants, each once. It leaves unused ops before the kernel.
class Neighbours {
public:
  Neighbours(RunOp run, const TargetInfo &target, int64_t sms);

  struct Choice {
    Schedule schedule;
    /// Its fields, with the sizes that they leave to be derived.
    std::string fields;
  };
  /// The `count` that differ from `centre` in the fewest ways.
  std::vector<Choice> take(const Schedule &centre, size_t count);

  /// What the rules choose.
  Choice chosen;

private:
  RunOp run;
  const TargetInfo &target;
  int64_t sms;
  std::vector<Schedule> untried;
  std::set<std::string> taken;
};

} // namespace mlir::opk::kernel

#endif // OPK_SCHEDULING_TUNABLE_H
