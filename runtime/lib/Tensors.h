//===- Tensors.h - What a DLTensor or a declaration says ------------------===//

#ifndef OPK_RUNTIME_TENSORS_H
#define OPK_RUNTIME_TENSORS_H

#include "Support.h"

#include "opk/internal/container.h"
#include "opk/internal/module_generated.h"

namespace opk::runtime {

inline uint64_t addressOf(const DLTensor &tensor) {
  return reinterpret_cast<uintptr_t>(tensor.data) + tensor.byte_offset;
}

/// In elements. Where the tensor's own stride means nothing, the dense one.
int64_t strideOf(const DLTensor &tensor, int axis);

opk_kind kindOf(const format::Value &value);
DLDataType dataTypeOf(format::ElementType element);
/// In bytes, and at least the size of an element.
uint32_t alignmentOf(const format::Value &value);

inline std::span<const int64_t> shapeOf(const format::Value &value) {
  return {value.shape()->data(), value.shape()->size()};
}

} // namespace opk::runtime

#endif // OPK_RUNTIME_TENSORS_H
