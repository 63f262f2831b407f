//===- Evaluation.cpp - One op, applied to its operands' values -----------===//

#include "Evaluation.h"

#include "opk/Dialect/Opk/IR/OpkOps.h"

#include "mlir/IR/TypeUtilities.h"

namespace opk::reference {

static const Rules &getRules() {
  static const Rules rules = [] {
    Rules rules;
    addArithRules(rules);
    addMathRules(rules);
    addOpkCastRule(rules);
    addOpkCreationRules(rules);
    addOpkElementwiseRules(rules);
    addOpkGatherRules(rules);
    addOpkHistogramRule(rules);
    addOpkMatrixRules(rules);
    addOpkMovementRules(rules);
    addOpkNormRules(rules);
    addOpkOrderRules(rules);
    addOpkPaddingRules(rules);
    addOpkRandomRules(rules);
    addOpkReductionRules(rules);
    addTensorRules(rules);
    return rules;
  }();
  return rules;
}

bool hasRule(llvm::StringRef opName) {
  // These two are the interpreter's own.
  return opName == mlir::opk::ConditionalBlockOp::getOperationName() ||
         opName == mlir::opk::WhileOp::getOperationName() ||
         getRules().find(opName);
}

std::optional<ElementType> getElementType(mlir::Type type) {
  if (auto tensor = llvm::dyn_cast<mlir::RankedTensorType>(type))
    type = tensor.getElementType();
  return type.isIndex()
             ? ElementType::I64
             : host::parseElementType(llvm::formatv("{0}", type).str());
}

Error checkHasType(const host::TensorSpec &spec, mlir::Type type) {
  ArrayRef<int64_t> declared;
  if (auto tensor = llvm::dyn_cast<mlir::RankedTensorType>(type))
    declared = tensor.getShape();
  if (getElementType(type) != spec.type ||
      mlir::failed(mlir::verifyCompatibleShape(declared, spec.shape)))
    return makeError("{0} does not fit the type {1}", spec.str(), type);
  return Error::success();
}

std::string describe(mlir::Operation *op) {
  std::string name = op->getName().getStringRef().str();
  auto location = op->getLoc()->findInstanceOf<mlir::FileLineColLoc>();
  if (!location)
    return name;
  return llvm::formatv("{0}:{1}:{2}: {3}", location.getFilename().getValue(),
                       location.getLine(), location.getColumn(), name);
}

std::string formatShape(ArrayRef<int64_t> shape) {
  return llvm::formatv("[{0}]", llvm::iterator_range(shape));
}

Expected<Prediction> Evaluation::run() && {
  const Rules::Rule *rule = getRules().find(op->getName().getStringRef());
  if (!rule)
    return makeError("{0}: the reference has no rule for this op",
                     describe(op));
  if (Error error = (*rule)(*this))
    return host::withContext(describe(op), std::move(error));
  return std::move(prediction);
}

const BoundedTensor &Evaluation::operator[](mlir::Value operand) const {
  mlir::OperandRange all = op->getOperands();
  return *operands[llvm::find(all, operand) - all.begin()];
}

Real Evaluation::getReal(mlir::Attribute attribute, mlir::Value operand,
                         double fallback) const {
  if (operand)
    return (*this)[operand][0];
  return attribute ? getScalar(attribute, operand).getNumber(0) : fallback;
}

host::Tensor Evaluation::getScalar(mlir::Attribute attribute,
                                   mlir::Value operand,
                                   int64_t fallback) const {
  if (operand)
    return (*this)[operand].getTensor();
  if (auto real = llvm::dyn_cast_if_present<mlir::FloatAttr>(attribute))
    return host::Tensor::fromFloats({ElementType::F64, {}},
                                    real.getValueAsDouble());
  return host::Tensor::fromIntegers(
      {ElementType::I64, {}},
      attribute ? llvm::cast<mlir::IntegerAttr>(attribute).getInt() : fallback);
}

Shape Evaluation::getList(mlir::ArrayAttr attribute,
                          mlir::ValueRange scalars) const {
  Shape list;
  if (attribute)
    for (auto entry : attribute.getAsRange<mlir::IntegerAttr>())
      list.push_back(entry.getInt());
  for (mlir::Value scalar : scalars)
    list.push_back((*this)[scalar].getTensor().getInteger(0));
  return list;
}

Error Evaluation::allocateEach(ArrayRef<ArrayRef<int64_t>> shapes) {
  for (auto [shape, type] : llvm::zip_equal(shapes, op->getResultTypes())) {
    for (int64_t extent : shape)
      if (extent < 0)
        return makeError("the extent {0} is negative", extent);
    std::optional<ElementType> element = getElementType(type);
    if (!element)
      return makeError("the reference has no values of type {0}", type);
    host::TensorSpec spec{*element, Shape(shape)};
    if (Error error = checkHasType(spec, type))
      return error;
    if (Error error = spec.checkFits(BoundedTensor::maxBytesPerElement))
      return error;
    prediction.results.emplace_back(host::Tensor(std::move(spec)));
  }
  return Error::success();
}

void Evaluation::raise(int64_t index, bool isCertain) {
  if (prediction.dataErrors.empty())
    prediction.dataErrors.push_back(
        {op->getName().getStringRef().str(), index, std::nullopt});
  std::optional<int64_t> &firstCertain = prediction.dataErrors[0].firstCertain;
  if (isCertain && !firstCertain)
    firstCertain = index;
}

} // namespace opk::reference
