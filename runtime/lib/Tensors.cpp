//===- Tensors.cpp - What a DLTensor or a declaration says ----------------===//

#include "Tensors.h"

#include "opk/Support/ElementType.h"

#include <algorithm>

using namespace opk;
using namespace opk::runtime;
using format::ElementType;

// The schema and the table list the same types, with the same codes.
static_assert(size_t(ElementType::MAX) + 1 ==
              std::size(types::allElementTypes));
#define OPK_ELEMENT_TYPE(ID, ...)                                              \
  static_assert(int(ElementType::ID) == int(types::ElementType::ID));
#include "opk/Support/ElementTypes.def"

static_assert(getInfo(types::ElementType::I1).dlpackCode == OPK_DL_BOOL);
static_assert(getInfo(types::ElementType::F8E4M3FN).dlpackCode ==
              OPK_DL_FLOAT8_E4M3FN);
static_assert(getInfo(types::ElementType::F8E5M2).dlpackCode ==
              OPK_DL_FLOAT8_E5M2);

int64_t runtime::strideOf(const DLTensor &tensor, int axis) {
  int64_t dense = 1;
  bool isEmpty = false;
  for (int i = 0; i < tensor.ndim; ++i) {
    isEmpty |= tensor.shape[i] == 0;
    dense *= i > axis ? tensor.shape[i] : 1;
  }
  return tensor.strides && !isEmpty && tensor.shape[axis] != 1
             ? tensor.strides[axis]
             : dense;
}

opk_kind runtime::kindOf(const format::Value &value) {
  if (!value.is_scalar())
    return OPK_TENSOR;
  return value.element() == ElementType::I64 ? OPK_I64 : OPK_F64;
}

DLDataType runtime::dataTypeOf(ElementType element) {
  auto type = static_cast<types::ElementType>(element);
  return {getInfo(type).dlpackCode, uint8_t(8 * getByteWidth(type)), 1};
}

uint32_t runtime::alignmentOf(const format::Value &value) {
  return std::max<uint32_t>(value.alignment(),
                            dataTypeOf(value.element()).bits / 8);
}
