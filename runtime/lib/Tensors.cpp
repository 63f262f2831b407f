//===- Tensors.cpp - What a DLTensor or a declaration says ----------------===//

#include "Tensors.h"

using namespace opk;
using namespace opk::runtime;
using format::ElementType;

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
  switch (element) {
  case ElementType::I1:
    return {OPK_DL_BOOL, 8, 1};
  case ElementType::I8:
    return {kDLInt, 8, 1};
  case ElementType::I32:
    return {kDLInt, 32, 1};
  case ElementType::I64:
    return {kDLInt, 64, 1};
  case ElementType::F16:
    return {kDLFloat, 16, 1};
  case ElementType::BF16:
    return {kDLBfloat, 16, 1};
  case ElementType::F32:
    return {kDLFloat, 32, 1};
  case ElementType::F64:
    return {kDLFloat, 64, 1};
  }
  __builtin_unreachable();
}
