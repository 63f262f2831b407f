//===- ElementTypes.h - The element types, as MLIR's types ----------------===//

#ifndef OPK_DIALECT_OPK_IR_ELEMENTTYPES_H
#define OPK_DIALECT_OPK_IR_ELEMENTTYPES_H

#include "opk/Support/ElementType.h"

#include "mlir/IR/Types.h"

namespace mlir::opk {

namespace types = ::opk::types;

Type getMlirType(MLIRContext *context, types::ElementType type);

/// The table's row for exactly `type`. There is none for `index` or `si32`.
std::optional<types::ElementType> findElementType(Type type);

/// Whether `type`, or its element, is ui8 or an fp8.
bool hasStorageType(Type type);

/// The type of `element` in buffers and kernels, where a storage type is an i8.
Type getBitsType(Type element);

} // namespace mlir::opk

#endif // OPK_DIALECT_OPK_IR_ELEMENTTYPES_H
