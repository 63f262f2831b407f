//===- Variants.h - The schedules that some call of a kernel can reach ----===//

#ifndef OPK_LIB_SCHEDULING_VARIANTS_H
#define OPK_LIB_SCHEDULING_VARIANTS_H

#include "Guards.h"
#include "Strategy.h"

namespace mlir::opk::kernel {

struct Variant {
  /// The form of the kernel that the candidate is for.
  RunOp run;
  Candidate candidate;
  /// It includes the candidate's own condition.
  Guard guard;
};

/// A kernel's variants, in the order that a call tries them.
class Variants {
public:
  explicit Variants(const KernelInfo &k) : k(k) {}

  /// Adds what the strategies offer, for rows longer than `longerThan`. Returns
  /// the length up to which they are sure to take every row.
  int64_t addFromRules(int64_t longerThan = 0);
  /// Adds a schedule that was written by hand, and says whether it can fit.
  bool addWritten(const Schedule &schedule) {
    return add(schedule, "hand-written", k.always());
  }
  /// Adds those of a `kernel.tuned`, each for its own extents.
  void addTuned(ArrayAttr tuned);

  SmallVector<Variant, 0> list;
  /// The other forms of the kernel that strategies have inserted before it.
  SmallVector<RunOp> forms;

private:
  bool add(const Schedule &schedule, StringRef rule, Expr when);
  void addReachable(RunOp form, ArrayRef<Candidate> candidates);

  const KernelInfo &k;
};

} // namespace mlir::opk::kernel

#endif // OPK_LIB_SCHEDULING_VARIANTS_H
