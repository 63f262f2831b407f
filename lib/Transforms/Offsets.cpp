//===- Offsets.cpp - Offsets as arithmetic --------------------------------===//

#include "Offsets.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::opk;
using kernel::OffsetOp;

/// `position / extent`. For a 32-bit position the host prepares a multiplier m
/// and a shift s, with which the quotient is (2 * position * m) >> (32 + s).
static Expr divide(Expr position, Expr extent) {
  Type type = position.getType();
  Expr divisor = max(extent, 1);
  if (divisor.getConstant() || !type.isInteger(32))
    return position.make<arith::DivUIOp>(position.get(),
                                         divisor.to(type).get());

  Expr shift = ceilLog2(divisor);
  Expr multiplier = (1 << (shift + 31)) / divisor + 1;
  ImplicitLocOpBuilder &b = position.getBuilder();
  Value high =
      arith::MulUIExtendedOp::create(b, position << 1, multiplier.to(type))
          .getHigh();
  return position.make<arith::ShRUIOp>(high, shift.to(type).get());
}

static bool isNonNegative(Value value) {
  APInt number;
  if (matchPattern(value, m_ConstantInt(&number)))
    return !number.isNegative();
  Operation *op = value.getDefiningOp();
  if (isa_and_present<arith::MulIOp, arith::SelectOp>(op))
    return llvm::all_of(op->getOperands().take_back(2), isNonNegative);
  return isa_and_present<memref::DimOp, arith::IndexCastUIOp>(op);
}

/// `position * stride` as an index. Each fits a narrow one, so that is one
/// instruction, if `ptxas` can see it. It does so only for zero extension.
static Expr multiplyWide(Expr position, Expr stride, bool mayBeNegative) {
  Type wide = stride.getType();
  Expr factor = stride.to(position.getType());
  if (mayBeNegative || !isNonNegative(stride) || stride.getConstant())
    return position.to(wide) * factor.to(wide);
  auto extend = [&](Expr x) {
    return x.make<arith::IndexCastUIOp>(wide, x.get());
  };
  return extend(position) * extend(factor);
}

/// A coordinate is one quotient less a multiple of the next. Gathering those
/// multiples on the host leaves one product for each quotient.
void mlir::opk::lowerOffset(OffsetOp op, bool mayBeNegative) {
  ImplicitLocOpBuilder b(op.getLoc(), op);
  Expr position(b, op.getPosition()), span = Expr::index(b, 1);
  Type narrow = position.getType(), wide = b.getIndexType();
  SmallVector<Expr> extents = toExprs(b, op.getExtents()),
                    strides = toExprs(b, op.getStrides());

  // One dimension, such as the rows, may reach past a narrow index.
  Expr offset = extents.size() == 1
                    ? multiplyWide(position, strides.back(), mayBeNegative)
                    : position * strides.back().to(narrow);
  for (size_t i = extents.size() - 1; i > 0; --i) {
    span = span * extents[i];
    offset = offset + divide(position, span) *
                          (strides[i - 1] - strides[i] * extents[i]).to(narrow);
  }
  op.replaceAllUsesWith(offset.to(wide).get());
  op.erase();
}

Expr mlir::opk::evaluateOffset(ImplicitLocOpBuilder &b, OffsetOp op,
                               int64_t position) {
  Expr rest = Expr::index(b, position), offset = rest.like(0);
  for (size_t i = op.getExtents().size() - 1; i > 0; --i) {
    Expr extent = max(Expr(b, op.getExtents()[i]), 1);
    offset = offset + rest % extent * Expr(b, op.getStrides()[i]);
    rest = rest / extent;
  }
  return offset + rest * Expr(b, op.getStrides().front());
}
