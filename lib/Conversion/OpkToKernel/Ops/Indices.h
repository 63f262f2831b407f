//===- Indices.h - What the ops that index by data share ------------------===//

#ifndef OPK_LIB_CONVERSION_OPKTOKERNEL_OPS_INDICES_H
#define OPK_LIB_CONVERSION_OPKTOKERNEL_OPS_INDICES_H

#include "opk/Conversion/OpkToKernel/KernelBuilder.h"

namespace mlir::opk {

constexpr llvm::StringLiteral outOfRange = "an index is out of range";

inline Expr loadIndex(Value indices, ArrayRef<Expr> at, KernelBuilder &k,
                      Value condition = {}) {
  return k.load(indices, at, condition).to(k.getBuilder().getIndexType());
}

/// Counts an index from the start of an axis. It is valid if it is then below
/// `extent`.
inline Expr wrapIndex(Expr index, Expr extent) {
  return select(index < 0, index + extent, index);
}

/// An empty `result` has no point at which `check` would see the indices, whose
/// `shape` then gets a kernel of its own.
void checkIfEmpty(ArrayRef<Expr> shape, ArrayRef<Expr> result, KernelBuilder &k,
                  function_ref<void(ArrayRef<Expr>)> check);

} // namespace mlir::opk

#endif // OPK_LIB_CONVERSION_OPKTOKERNEL_OPS_INDICES_H
