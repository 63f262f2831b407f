//===- ElementTypes.cpp - The element types, as MLIR's types --------------===//

#include "opk/Dialect/Opk/IR/ElementTypes.h"

#include "opk/Dialect/Opk/IR/OpkOps.h"

#include "mlir/IR/Builders.h"
#include "mlir/IR/TypeUtilities.h"

namespace mlir::opk {

using types::ElementType;

Type getMlirType(MLIRContext *context, ElementType type) {
  switch (type) {
#define OPK_ELEMENT_TYPE(ID, MLIR, ...)                                        \
  case ElementType::ID:                                                        \
    return Builder(context).MLIR;
#include "opk/Support/ElementTypes.def"
  }
  llvm_unreachable("not an element type");
}

std::optional<ElementType> findElementType(Type type) {
  for (ElementType candidate : types::allElementTypes)
    if (type == getMlirType(type.getContext(), candidate))
      return candidate;
  return std::nullopt;
}

bool hasStorageType(Type type) {
  std::optional<ElementType> element =
      findElementType(getElementTypeOrSelf(type));
  return element && isStorageType(*element);
}

Type getBitsType(Type element) {
  return hasStorageType(element) ? IntegerType::get(element.getContext(), 8)
                                 : element;
}

Type getComputeType(Type element) {
  std::optional<ElementType> type = findElementType(element);
  return type ? getMlirType(element.getContext(), getInfo(*type).computeType)
              : element;
}

} // namespace mlir::opk
