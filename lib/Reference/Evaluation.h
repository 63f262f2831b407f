//===- Evaluation.h - One op, applied to its operands' values -------------===//
//
// To add an op, write a function from the op and its `Evaluation` to an error,
// and list it in the `add...Rules` of its dialect.
//
//===----------------------------------------------------------------------===//

#ifndef OPK_LIB_REFERENCE_EVALUATION_H
#define OPK_LIB_REFERENCE_EVALUATION_H

#include "opk/Host/Error.h"
#include "opk/Reference/Reference.h"

#include "llvm/ADT/StringMap.h"

namespace opk::reference {

using host::ElementType;
using host::makeError;
using host::Shape;
using llvm::ArrayRef;
using llvm::Error;
using llvm::Expected;

/// Fails unless a value of `spec` can have `type`.
Error checkHasType(const host::TensorSpec &spec, mlir::Type type);

/// "file:line:column: op", to put before a message about `op`.
std::string describe(mlir::Operation *op);

/// A shape as `[2, 3]`.
std::string formatShape(ArrayRef<int64_t> shape);

class Evaluation {
public:
  Evaluation(mlir::Operation *op, ArrayRef<const BoundedTensor *> operands)
      : op(op), operands(operands) {}

  /// Applies the op's rule. A message names the op and its location.
  Expected<Prediction> run() &&;

  mlir::Operation *getOp() const { return op; }
  ArrayRef<const BoundedTensor *> getOperands() const { return operands; }

  /// The value of one of the op's operands.
  const BoundedTensor &operator[](mlir::Value operand) const;
  /// The same for an optional operand, or null if it is absent.
  const BoundedTensor *find(mlir::Value operand) const {
    return operand ? &(*this)[operand] : nullptr;
  }

  /// A number that is given as an attribute, as a host scalar, or not at all.
  Real getReal(mlir::Attribute attribute, mlir::Value operand,
               double fallback) const;
  /// The same, as the i64 or the f64 that it is given as.
  host::Tensor getScalar(mlir::Attribute attribute, mlir::Value operand,
                         int64_t fallback = 0) const;
  int64_t getInteger(mlir::Attribute attribute, mlir::Value operand,
                     int64_t fallback = 0) const {
    return getScalar(attribute, operand, fallback).getInteger(0);
  }
  /// The same for a list of integers.
  Shape getList(mlir::ArrayAttr attribute, mlir::ValueRange scalars = {}) const;

  /// Makes the results, one for each shape, and fills them with zeros.
  Error allocateEach(ArrayRef<ArrayRef<int64_t>> shapes);
  /// The same, where all results have one shape.
  Error allocate(ArrayRef<int64_t> shape) {
    return allocateEach(std::vector(op->getNumResults(), shape));
  }
  BoundedTensor &getResult(unsigned index = 0) {
    return prediction.results[index];
  }

  /// Records a data error. Indices must come in rising order.
  void raise(int64_t index, bool isCertain);

private:
  mlir::Operation *op;
  ArrayRef<const BoundedTensor *> operands;
  Prediction prediction;
};

/// How each op is evaluated.
class Rules {
public:
  using Rule = std::function<Error(Evaluation &)>;

  template <typename Op>
  void add(Rule rule) {
    rules[Op::getOperationName()] = std::move(rule);
  }

  template <typename Op>
  void add(Error (*rule)(Op, Evaluation &)) {
    add<Op>(Rule([rule](Evaluation &evaluation) {
      return rule(llvm::cast<Op>(evaluation.getOp()), evaluation);
    }));
  }

  const Rule *find(llvm::StringRef name) const {
    auto found = rules.find(name);
    return found == rules.end() ? nullptr : &found->second;
  }

private:
  llvm::StringMap<Rule> rules;
};

void addArithRules(Rules &rules);
void addMathRules(Rules &rules);
void addOpkCastRule(Rules &rules);
void addOpkCreationRules(Rules &rules);
void addOpkElementwiseRules(Rules &rules);
void addOpkGatherRules(Rules &rules);
void addOpkHistogramRule(Rules &rules);
void addOpkMatrixRules(Rules &rules);
void addOpkMovementRules(Rules &rules);
void addOpkNormRules(Rules &rules);
void addOpkOrderRules(Rules &rules);
void addOpkPaddingRules(Rules &rules);
void addOpkRandomRules(Rules &rules);
void addOpkReductionRules(Rules &rules);
void addTensorRules(Rules &rules);

} // namespace opk::reference

#endif // OPK_LIB_REFERENCE_EVALUATION_H
