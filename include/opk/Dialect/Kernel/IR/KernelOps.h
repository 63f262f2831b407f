//===- KernelOps.h - The kernel dialect -----------------------------------===//

#ifndef OPK_DIALECT_KERNEL_IR_KERNELOPS_H
#define OPK_DIALECT_KERNEL_IR_KERNELOPS_H

#include "opk/Support/Expr.h"

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/LLVMTypes.h"
#include "mlir/IR/Dialect.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Interfaces/InferTypeOpInterface.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

namespace mlir::opk::kernel::detail {
LogicalResult verifyReduction(Operation *op);
LogicalResult verifyAccess(Operation *op);
} // namespace mlir::opk::kernel::detail

namespace mlir::opk::kernel {
template <typename OpTy>
struct OutputTrait : OpTrait::TraitBase<OpTy, OutputTrait> {};
template <typename OpTy>
struct CollectiveTrait : OpTrait::TraitBase<OpTy, CollectiveTrait> {};
template <typename OpTy>
struct ReducesRowTrait : OpTrait::TraitBase<OpTy, ReducesRowTrait> {};
} // namespace mlir::opk::kernel

#include "opk/Dialect/Kernel/IR/KernelDialect.h.inc"
#include "opk/Dialect/Kernel/IR/KernelEnums.h.inc"
#include "opk/Dialect/Kernel/IR/KernelInterfaces.h.inc"

#define GET_ATTRDEF_CLASSES
#include "opk/Dialect/Kernel/IR/KernelAttrs.h.inc"

#define GET_OP_CLASSES
#include "opk/Dialect/Kernel/IR/KernelOps.h.inc"

namespace mlir::opk::kernel {

/// On a module: a dictionary for each data error, with its op, location and
/// message.
constexpr llvm::StringLiteral dataErrorsName = "kernel.data_errors";
/// On a function's argument or result that is a buffer of bytes: the storage
/// type that its caller sees.
constexpr llvm::StringLiteral storageTypeName = "kernel.storage_type";
/// On a launch, and on the kernel made from it: the ops that it computes.
constexpr llvm::StringLiteral labelName = "kernel.label";
/// On the same: its schedule.
constexpr llvm::StringLiteral scheduleName = "kernel.schedule";
/// On a scheduled kernel, and on its launch: the rule that chose the schedule.
constexpr llvm::StringLiteral ruleName = "kernel.rule";
/// On a load or a store: its `#kernel.access`.
constexpr llvm::StringLiteral accessName = "kernel.access";

/// On a kernel, and on its launches: it is independent of the adjacent ones
/// that have the same number, and may share their launches.
constexpr llvm::StringLiteral batchName = "kernel.batch";
/// On a temporary buffer: its type, and why fusion has left it, for people.
constexpr llvm::StringLiteral reasonName = "kernel.reason";
/// On a launch: it may start before the one before it has ended.
constexpr llvm::StringLiteral dependentName = "kernel.dependent";

/// Makes `op` conditional on `condition` as well.
void addCondition(Effect op, Expr condition);

/// The coordinate inside any number of `kernel.broadcast_index` ops.
Value stripBroadcasts(Value index);

inline RunOp getKernel(Operation *op) { return cast<RunOp>(op->getParentOp()); }

/// The formula or the launch that holds `op`, if one does.
inline Operation *getEnclosingKernel(Operation *op) {
  while (op && !isa<RunOp, gpu::LaunchOp>(op))
    op = op->getParentOp();
  return op;
}

inline bool isOutput(Operation *op) { return op->hasTrait<OutputTrait>(); }
inline bool isCollective(Operation *op) {
  return op->hasTrait<CollectiveTrait>();
}
inline bool reducesRow(Operation *op) {
  return op->hasTrait<ReducesRowTrait>();
}

/// Whether `op` writes a tensor's buffer.
inline bool isWrite(Operation *op) {
  return isOutput(op) && isa<MemoryAccess>(op);
}

/// Whether `run` holds an op of one of these kinds.
template <typename... OpTys>
bool has(RunOp run) {
  return llvm::any_of(run.getOps(), llvm::IsaPred<OpTys...>);
}

/// Whether `run` holds a collective that is of none of these kinds.
template <typename... OpTys>
bool hasCollectivesBut(RunOp run) {
  return llvm::any_of(run.getOps(), [](Operation &op) {
    return isCollective(&op) && !(isa<OpTys>(op) || ...);
  });
}

inline bool hasCollectives(RunOp run) { return hasCollectivesBut<>(run); }

/// Whether `run`, which is not collapsed, has no notion of a row.
inline bool isElementwise(RunOp run) {
  return run.getReduced().empty() && !hasCollectives(run);
}

/// Builds a reduction's region of one block.
using Formula = function_ref<SmallVector<Expr>(ArrayRef<Expr>)>;
void buildRegion(ImplicitLocOpBuilder &b, Region &region, TypeRange arguments,
                 Formula formula);

/// Whether `op` merges one value by `OpTy` alone.
template <typename... OpTys>
bool combinesBy(ReduceOp op) {
  Block &body = op.getCombiner().front();
  return op.getNumResults() == 1 && llvm::hasNItems(body, 2) &&
         isa<OpTys...>(body.front());
}

/// Builds a `ReduceOp` or an `AllReduceOp` that adds up one value.
template <typename OpTy>
OpTy buildSum(ImplicitLocOpBuilder &b, Value value) {
  Type type = value.getType();
  auto sum = OpTy::create(b, TypeRange(type), ValueRange(value),
                          b.getArrayAttr({b.getZeroAttr(type)}));
  buildRegion(b, sum.getCombiner(), {type, type},
              [](ArrayRef<Expr> v) { return SmallVector{v[0] + v[1]}; });
  return sum;
}

} // namespace mlir::opk::kernel

#endif // OPK_DIALECT_KERNEL_IR_KERNELOPS_H
