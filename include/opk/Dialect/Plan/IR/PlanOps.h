//===- PlanOps.h - The plan dialect ---------------------------------------===//

#ifndef OPK_DIALECT_PLAN_IR_PLANOPS_H
#define OPK_DIALECT_PLAN_IR_PLANOPS_H

#include "opk/Support/Monomial.h"

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/Dialect/LLVMIR/LLVMTypes.h"
#include "mlir/IR/Dialect.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/Interfaces/InferTypeOpInterface.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

#include "opk/Dialect/Plan/IR/PlanDialect.h.inc"

#define GET_OP_CLASSES
#include "opk/Dialect/Plan/IR/PlanOps.h.inc"

namespace mlir::opk::plan {

/// The argument, buffer or constant that `buffer` is a view of.
Value getRoot(Value buffer);

/// Whether the function returns `buffer`, or a view of it.
bool isReturned(Value buffer);

/// The number of the function's result that is `root`, or a view of it.
std::optional<unsigned> findResult(Value root);

/// Whether the caller chooses the address of `buffer`. All others are aligned.
bool isCallersBuffer(Value buffer);

/// Calls `visit` on each op, other than a view, that uses `buffer` or a view of
/// it.
void forEachUser(Value buffer, function_ref<void(Operation *)> visit);

/// The extents of a value that is static, or is made by `view` or `buffer`.
SmallVector<Expr, 4> getExtents(ImplicitLocOpBuilder &b, Value shaped);

/// The same, to be compared rather than computed with.
SmallVector<Monomial> getExtents(Value shaped);

/// Those of `extents` that `type` leaves dynamic.
SmallVector<Value> getDynamicExtents(ShapedType type, ArrayRef<Expr> extents);

/// A buffer whose type is as static as `extents` are.
Value createBuffer(ImplicitLocOpBuilder &b, Type element,
                   ArrayRef<Expr> extents);

/// The elements of `buffer`, with other extents, and dense unless there are
/// `strides`.
Value createView(ImplicitLocOpBuilder &b, Value buffer, ArrayRef<Expr> extents,
                 ArrayRef<Expr> strides = {});

/// The same with the caller's strides, the last of which is 1.
Value createStridedView(ImplicitLocOpBuilder &b, Value buffer,
                        ArrayRef<Expr> extents);

/// The strides that `buffer` is viewed with, or none if it is dense.
ValueRange getStrides(Value buffer);

/// Whether `value` depends on the strides that a caller chooses.
bool dependsOnStrides(Value value);

/// The attributes of the argument or result that `buffer` views. Null if it has
/// none, or is a temporary.
DictionaryAttr getCallersAttributes(Value buffer);

/// The number that the caller knows a `dimension` by, in an argument or result
/// with these `attributes`, which may be null.
int64_t getCallersDimension(DictionaryAttr attributes, int64_t dimension);

/// Whether no call runs both ops, since they are in different variants of a
/// choice.
bool areAlternatives(Operation *x, Operation *y);

/// Adds a variant to `choice`. A guard that is null or true is left out.
VariantOp addVariant(ChooseOp choice, Expr guard = {}, Expr addressGuard = {});

/// The address of `buffer`, counted in elements. Only its value modulo a
/// vector's length means anything, so it is 0 for a buffer that is known to be
/// aligned.
Expr getElementAddress(ImplicitLocOpBuilder &b, Value buffer);

/// The bytes that an element takes in memory.
int64_t getElementBytes(Type type);

} // namespace mlir::opk::plan

#endif // OPK_DIALECT_PLAN_IR_PLANOPS_H
