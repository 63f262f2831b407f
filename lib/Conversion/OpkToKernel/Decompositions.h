//===- Decompositions.h - How each op becomes kernels ---------------------===//

#ifndef OPK_LIB_CONVERSION_OPKTOKERNEL_DECOMPOSITIONS_H
#define OPK_LIB_CONVERSION_OPKTOKERNEL_DECOMPOSITIONS_H

#include "opk/Conversion/OpkToKernel/KernelBuilder.h"
#include "opk/Dialect/Opk/IR/ElementTypes.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

namespace mlir::opk {

/// The decomposition of each kind of op.
class Decompositions {
public:
  Decompositions();

  template <typename OpTy>
  void add(void (*decompose)(OpTy, KernelBuilder &)) {
    table[OpTy::getOperationName()] = [decompose](Operation *op,
                                                  KernelBuilder &k) {
      decompose(cast<OpTy>(op), k);
    };
  }

  /// Fails if `op` has no decomposition.
  LogicalResult apply(Operation *op, KernelBuilder &k) const;

private:
  llvm::StringMap<std::function<void(Operation *, KernelBuilder &)>> table;
};

// Each file of `Ops/` and `Algorithms/` adds its family of ops.
void addBroadcastGradients(Decompositions &table);
void addCast(Decompositions &table);
void addElementwise(Decompositions &table);
void addIndexing(Decompositions &table);
void addInverse(Decompositions &table);
void addMatrixRank(Decompositions &table);
void addMovement(Decompositions &table);
void addNorms(Decompositions &table);
void addPadding(Decompositions &table);
void addPNorms(Decompositions &table);
void addProducts(Decompositions &table);
void addRandom(Decompositions &table);
void addReductions(Decompositions &table);
void addSample(Decompositions &table);
void addScatters(Decompositions &table);
void addSort(Decompositions &table);
void addStatistics(Decompositions &table);

/// Any upstream elementwise op.
void decomposeUpstream(Operation *op, KernelBuilder &k);

/// The bits of `x`, as an integer of its width.
inline Expr getBits(Expr x) {
  return x.as(x.getBuilder().getIntegerType(getBitWidth(x.getType())));
}

/// A constant as buffers hold it.
inline DenseElementsAttr getBits(DenseElementsAttr constant) {
  return constant.bitcast(getBitsType(constant.getElementType()));
}

/// `predicate` as 1 or 0, in the type of `tensor`.
inline Expr toNumber(Expr predicate, Value tensor) {
  Expr one =
      Expr::constant(predicate.getBuilder(), getElementTypeOrSelf(tensor), 1);
  return select(predicate, one, 0);
}

// Combiners for reductions. `min` and `max` are overloaded, so cannot be
// passed.
inline Expr lesser(Expr x, Expr y) { return min(x, y); }
inline Expr greater(Expr x, Expr y) { return max(x, y); }
inline Expr lesserUnsigned(Expr x, Expr y) {
  return x.make<arith::MinUIOp>(x, y);
}
inline Expr greaterUnsigned(Expr x, Expr y) {
  return x.make<arith::MaxUIOp>(x, y);
}

} // namespace mlir::opk

#endif // OPK_LIB_CONVERSION_OPKTOKERNEL_DECOMPOSITIONS_H
