//===- OpkDialect.cpp - The opk dialect -----------------------------------===//

#include "opk/Dialect/Opk/IR/Facts.h"
#include "opk/Dialect/Opk/IR/OpkOps.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Interfaces/FunctionInterfaces.h"
#include "mlir/Transforms/InliningUtils.h"

using namespace mlir;
using namespace mlir::opk;

#include "opk/Dialect/Opk/IR/OpkDialect.cpp.inc"
#include "opk/Dialect/Opk/IR/OpkInterfaces.cpp.inc"

namespace {
struct OpkInliner : DialectInlinerInterface {
  using DialectInlinerInterface::DialectInlinerInterface;
  bool isLegalToInline(Operation *, Region *, bool, IRMapping &) const final {
    return true;
  }
  bool isLegalToInline(Region *, Region *, bool, IRMapping &) const final {
    return true;
  }
};
} // namespace

void OpkDialect::initialize() {
  addOperations<
#define GET_OP_LIST
#include "opk/Dialect/Opk/IR/OpkOps.cpp.inc"
      >();
  addInterfaces<OpkInliner>();
}

LogicalResult OpkDialect::verifyOperationAttribute(Operation *op,
                                                   NamedAttribute attribute) {
  if (attribute.getName() == scheduleName)
    return success();
  if (attribute.getName() == assumeName)
    return verifyAssumptions(op, attribute.getValue());
  return op->emitOpError("has the unknown attribute ") << attribute.getName();
}

LogicalResult OpkDialect::verifyRegionArgAttribute(Operation *op, unsigned,
                                                   unsigned index,
                                                   NamedAttribute attribute) {
  auto error = [&] { return op->emitError("argument ") << index << " "; };
  auto function = dyn_cast<FunctionOpInterface>(op);
  if (!function)
    return error() << "has the unknown attribute " << attribute.getName();
  return verifyTensorFact(attribute, function.getArgumentTypes()[index], error);
}

LogicalResult
OpkDialect::verifyRegionResultAttribute(Operation *op, unsigned, unsigned index,
                                        NamedAttribute attribute) {
  auto error = [&] { return op->emitError("result ") << index << " "; };
  auto function = dyn_cast<FunctionOpInterface>(op);
  if (!function)
    return error() << "has the unknown attribute " << attribute.getName();
  if (attribute.getName() != mayAliasName)
    return verifyTensorFact(attribute, function.getResultTypes()[index], error);

  auto number = dyn_cast<IntegerAttr>(attribute.getValue());
  if (!number || number.getValue().uge(function.getNumArguments()))
    return error() << "may alias " << attribute.getValue()
                   << ", which is not the number of an argument";

  Type result = function.getResultTypes()[index];
  Type argument = function.getArgumentTypes()[number.getValue().getZExtValue()];
  if (!isa<ShapedType>(result) || !isa<ShapedType>(argument) ||
      getElementTypeOrSelf(result) != getElementTypeOrSelf(argument))
    return error() << "of type " << result
                   << " cannot share a buffer with an argument of type "
                   << argument;
  return success();
}

bool mlir::opk::isSameOrWidened(Type from, Type to) {
  Type element = getElementTypeOrSelf(from);
  return llvm::is_contained({element, getComputeType(element)},
                            getElementTypeOrSelf(to));
}

std::optional<unsigned> mlir::opk::getAliasedArgument(Operation *function,
                                                      unsigned index) {
  if (auto number =
          cast<FunctionOpInterface>(function).getResultAttrOfType<IntegerAttr>(
              index, OpkDialect::mayAliasName))
    return number.getValue().getZExtValue();
  return std::nullopt;
}

bool mlir::opk::isStridedArgument(Operation *function, unsigned index) {
  return bool(cast<FunctionOpInterface>(function).getArgAttr(
      index, OpkDialect::stridedName));
}

bool mlir::opk::isStridedResult(Operation *function, unsigned index) {
  return bool(cast<FunctionOpInterface>(function).getResultAttr(
      index, OpkDialect::stridedName));
}
