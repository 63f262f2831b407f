//===- Keys.cpp - Elements as unsigned numbers in the same order ----------===//

#include "Keys.h"

#include "Decompositions.h"

using namespace mlir;
using namespace mlir::opk;

Keys::Keys(Value tensor, bool descend)
    : stored(getBitsType(getElementTypeOrSelf(tensor))),
      type(*findElementType(getElementTypeOrSelf(tensor))), descend(descend) {}

static bool isSigned(types::ElementType type) {
  return !isUnsigned(type) && type != types::ElementType::I1;
}

/// Flips the sign of a float's `bits`, and the rest where `signs` is negative.
static Expr flipFloat(Expr bits, Expr signs) {
  return bits ^
         ((signs >> (getBitWidth(bits.getType()) - 1)) | getLowest(bits));
}

Expr Keys::encode(Expr element) const {
  Expr bits = getBits(element);
  int64_t order = descend ? -1 : 0;
  if (element.isFloat()) {
    // Either zero gives +0.
    Expr zero = element.like(0);
    bits = getBits(descend ? zero.make<arith::SubFOp>(zero, element)
                           : zero.make<arith::AddFOp>(element, zero));
    bits = select(isNan(element), ~order, flipFloat(bits, bits));
  } else if (isFloat(type)) {
    // An fp8 arrives as an i8, so its bits must show NaN and zero.
    Expr magnitude = bits & getHighest(bits);
    bits = select(magnitude > getLargestBits(type) + hasInfinity(type), ~order,
                  select(eq(magnitude, 0), getLowest(bits),
                         flipFloat(bits, bits) ^ order));
  } else {
    bits = (isSigned(type) ? bits ^ getLowest(bits) : bits) ^ order;
  }
  return bits.toUnsigned(
      element.getBuilder().getIntegerType(std::max(getWidth(), 32U)));
}

Expr Keys::isAmbiguous(Expr key) const {
  if (!isFloat(type))
    return Expr::boolean(key.getBuilder(), false);
  Expr bits = narrow(key);
  return eq(bits, descend ? 0 : -1) | eq(bits, getLowest(bits));
}

Expr Keys::decode(Expr key) const {
  Expr bits = narrow(key) ^ (descend ? -1 : 0);
  if (isFloat(type))
    return flipFloat(bits, bits ^ -1).as(stored);
  return isSigned(type) ? bits ^ getLowest(bits) : bits;
}
