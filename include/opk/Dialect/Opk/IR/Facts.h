//===- Facts.h - What a function promises of its tensors ------------------===//

#ifndef OPK_DIALECT_OPK_IR_FACTS_H
#define OPK_DIALECT_OPK_IR_FACTS_H

#include "opk/Dialect/Opk/IR/ShapeBuilder.h"

#include "mlir/Interfaces/FunctionInterfaces.h"

namespace mlir::opk {

/// What `opk.assume` says of a named extent.
struct ExtentFacts {
  int64_t min = 0;
  int64_t max = maxElements;
  int64_t multipleOf = 1;

  /// The least and the greatest extent that keep all three promises.
  int64_t getLeast() const { return int64_t(llvm::alignTo(min, multipleOf)); }
  int64_t getGreatest() const { return max - max % multipleOf; }
  bool operator==(const ExtentFacts &) const = default;
};

ExtentFacts getExtentFacts(FunctionOpInterface function, StringAttr name);

/// Verifies an `opk.assume` on `op`.
LogicalResult verifyAssumptions(Operation *op, Attribute assumptions);

/// Verifies any attribute that both arguments and results may have.
LogicalResult verifyTensorFact(NamedAttribute fact, Type type,
                               function_ref<InFlightDiagnostic()> error);

} // namespace mlir::opk

#endif // OPK_DIALECT_OPK_IR_FACTS_H
