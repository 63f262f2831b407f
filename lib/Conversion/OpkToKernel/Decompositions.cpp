//===- Decompositions.cpp - How each op becomes kernels -------------------===//

#include "Decompositions.h"

#include "opk/Dialect/Opk/IR/Program.h"

using namespace mlir;
using namespace mlir::opk;

Decompositions::Decompositions() {
  addBroadcastGradients(*this);
  addCast(*this);
  addElementwise(*this);
  addIndexing(*this);
  addInverse(*this);
  addMatrixRank(*this);
  addMovement(*this);
  addNorms(*this);
  addPadding(*this);
  addPNorms(*this);
  addProducts(*this);
  addRandom(*this);
  addReductions(*this);
  addSample(*this);
  addScatters(*this);
  addSort(*this);
  addStatistics(*this);
}

LogicalResult Decompositions::apply(Operation *op, KernelBuilder &k) const {
  if (auto entry = table.find(op->getName().getStringRef());
      entry != table.end())
    entry->second(op, k);
  else if (isUpstreamOp(op))
    decomposeUpstream(op, k);
  else
    return op->emitOpError("has no decomposition into kernels");
  return failure(k.failed());
}
