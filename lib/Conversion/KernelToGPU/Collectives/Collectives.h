//===- Collectives.h - What each collective's file starts from ------------===//

#ifndef OPK_LIB_CONVERSION_KERNELTOGPU_COLLECTIVES_COLLECTIVES_H
#define OPK_LIB_CONVERSION_KERNELTOGPU_COLLECTIVES_COLLECTIVES_H

#include "Conversion/KernelToGPU/TileBuilder.h"

#include "opk/Dialect/Plan/IR/PlanOps.h"

namespace mlir::opk::kernel {

/// The base of a lowering of the ops `OpTy`.
template <typename OpTy>
class LoweringOf : public CollectiveLowering {
public:
  explicit LoweringOf(TileBuilder &t)
      : t(t), b(t.b), ops(t.run.getOps<OpTy>()) {}

protected:
  TileBuilder &t;
  ImplicitLocOpBuilder &b;
  SmallVector<OpTy> ops;
};

/// The base of the `Collective` interface of the ops `OpTy`.
template <typename Model, typename OpTy, typename Lowering>
struct ModelOf : Collective::ExternalModel<Model, OpTy> {
  std::unique_ptr<CollectiveLowering> createLowering(Operation *,
                                                     TileBuilder &t) const {
    return std::make_unique<Lowering>(t);
  }

private:
  ModelOf() = default;
  friend Model;
};

/// Whether the row of `op` has blocks that cannot wait for each other.
inline bool spansGrid(Operation *op) {
  return getKernel(op).getScheduleAttr().getScope() == Scope::Grid;
}

/// What counting in shared memory needs: a warp to itself for each row, and no
/// more elements than a 32-bit counter holds.
inline Expr suitsCounters(Operation *op, const Schedule &s,
                          const Geometry &geometry) {
  Expr columns(geometry.threads.getBuilder(), getKernel(op).getExtents()[1]);
  return (geometry.threads >= warpSize) &
         ((columns <= maxNarrowIndex) | (s.scope == Scope::Grid));
}

/// For kernels that take over some work of `run`, and so come before it: what
/// `run` has for each row from its reductions.
class RowResults {
public:
  /// If `users` need any such value, this adds a kernel that stores them, to
  /// the function and to `stages`.
  RowResults(RunOp run, ArrayRef<Operation *> users,
             SmallVector<RunOp> &stages);
  /// What `value` of `run` is in the kernel that `b` is in. `clone` copies an
  /// op that it needs, and `row` gives the number of the row.
  Value build(ImplicitLocOpBuilder &b, Value value, IRMapping &mapping,
              function_ref<Value()> row, function_ref<void(Operation *)> clone);

private:
  RunOp run;
  DenseMap<Value, Value> buffers;
};

#define COLLECTIVE(name) void attach##name(MLIRContext &context);
#include "Collectives.def"
#undef COLLECTIVE

} // namespace mlir::opk::kernel

#endif // OPK_LIB_CONVERSION_KERNELTOGPU_COLLECTIVES_COLLECTIVES_H
