//===- OpkCreationRules.cpp - The reference for ops that create elements --===//

#include "Index.h"

#include "opk/Dialect/Opk/IR/OpkOps.h"

namespace opk::reference {
namespace {

namespace ops = mlir::opk;
using llvm::APFloat;
using llvm::APInt;

void setOne(BoundedTensor &tensor, int64_t index) {
  ElementType type = tensor.getType();
  tensor.setBits(index, isFloat(type) ? encodeFloat(type, 1) : 1);
}

Error oneHot(ops::OneHotOp op, Evaluation &evaluation) {
  const BoundedTensor &indices = evaluation[op.getIndices()];
  int64_t depth =
      evaluation.getInteger(op.getDepthAttr(), op.getDynamicDepth());
  Shape shape(indices.getShape());
  shape.push_back(depth);
  if (Error error = evaluation.allocate(shape))
    return error;

  BoundedTensor &y = evaluation.getResult();
  for (int64_t i = 0; i < indices.size(); ++i) {
    Index index(indices[i], 0, depth);
    if (index.mayBeInvalid && !op.getAllowOutOfRange())
      evaluation.raise(i, index.mustBeInvalid());
    if (index.value)
      setOne(y, i * depth + *index.value);
    for (int64_t j = index.first; index.isOpen() && j <= index.last; ++j)
      y.widen(i * depth + j, {0, 0, 1});
  }
  return Error::success();
}

/// Makes a result of `length` elements, and calls `set` with each index.
Error generateRange(Evaluation &evaluation, double length,
                    llvm::function_ref<void(int64_t)> set) {
  if (length >= 0x1p53)
    return makeError("a range of {0} elements is too long", length);
  return generate(evaluation, int64_t(std::max(length, 0.0)), {},
                  [&](int64_t i, ArrayRef<int64_t>) { set(i); });
}

Error rangeOfIntegers(ops::RangeOp op, Evaluation &evaluation, int64_t start,
                      int64_t end, int64_t step) {
  auto wide = [](int64_t value) {
    return APInt(128, value, /*isSigned=*/true);
  };
  APInt length = llvm::APIntOps::RoundingSDiv(wide(end) - wide(start),
                                              wide(step), APInt::Rounding::UP);
  double count = length.signedRoundToDouble();
  auto format = llvm::dyn_cast<mlir::FloatType>(op.getType().getElementType());
  return generateRange(evaluation, count, [&](int64_t i) {
    APInt bits = (wide(start) + wide(i) * wide(step)).trunc(64);
    if (format) {
      // By way of f64, a long integer would be rounded twice.
      APFloat rounded(format.getFloatSemantics());
      rounded.convertFromAPInt(bits, /*IsSigned=*/true,
                               APFloat::rmNearestTiesToEven);
      bits = rounded.bitcastToAPInt();
    }
    evaluation.getResult().setBits(i, bits.getZExtValue());
  });
}

Error rangeOfFloats(Evaluation &evaluation, double start, double end,
                    double step) {
  if (!std::isfinite(start) || !std::isfinite(end) || !std::isfinite(step))
    return makeError("a bound is not finite");
  double length = std::ceil((end - start) / step);
  return generateRange(evaluation, length, [&](int64_t i) {
    BoundedTensor &y = evaluation.getResult();
    double limit = std::ldexp(1, int(getBitWidth(y.getType())) - 1);
    // With plain doubles, the host's compiler may fuse these two.
    double value =
        (APFloat(start) + APFloat(double(i)) * APFloat(step)).convertToDouble();
    if (isFloat(y.getType()))
      y.setBits(i, encodeFloat(y.getType(), value));
    else if (std::trunc(value) >= -limit && value < limit)
      y.setBits(i, int64_t(value));
    else
      y.widen(i, Real::anything());
  });
}

Error range(ops::RangeOp op, Evaluation &evaluation) {
  host::Tensor start =
      evaluation.getScalar(op.getStartAttr(), op.getDynamicStart());
  host::Tensor end = evaluation.getScalar(op.getEndAttr(), op.getDynamicEnd());
  host::Tensor step =
      evaluation.getScalar(op.getStepAttr(), op.getDynamicStep(), 1);
  if (step.getNumber(0) == 0)
    return makeError("the step is 0");
  if (isFloat(start.getType()) || isFloat(end.getType()) ||
      isFloat(step.getType()))
    return rangeOfFloats(evaluation, start.getNumber(0), end.getNumber(0),
                         step.getNumber(0));
  return rangeOfIntegers(op, evaluation, start.getInteger(0), end.getInteger(0),
                         step.getInteger(0));
}

Error eye(ops::EyeOp op, Evaluation &evaluation) {
  int64_t rows = evaluation.getInteger(op.getRowsAttr(), op.getDynamicRows());
  int64_t cols =
      evaluation.getInteger(op.getColsAttr(), op.getDynamicCols(), rows);
  int64_t offset =
      evaluation.getInteger(op.getOffsetAttr(), op.getDynamicOffset());
  auto visit = [&](int64_t i, ArrayRef<int64_t>) {
    if (i % cols - i / cols == offset)
      setOne(evaluation.getResult(), i);
  };
  return generate(evaluation, {rows, cols}, {}, visit);
}

} // namespace

void addOpkCreationRules(Rules &rules) {
  rules.add(oneHot);
  rules.add(range);
  rules.add(eye);
}

} // namespace opk::reference
