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
  if (element.isFloat()) {
    // Adding +0 makes it of -0, and changes nothing else.
    bits = getBits(element.make<arith::AddFOp>(element, element.like(0)));
    bits = select(isNan(element), -1, flipFloat(bits, bits));
  } else if (isFloat(type)) {
    // An fp8 arrives as an i8, so its bits must show NaN and zero.
    Expr magnitude = bits & getHighest(bits);
    bits = select(
        magnitude > getLargestBits(type) + hasInfinity(type), -1,
        select(eq(magnitude, 0), getLowest(bits), flipFloat(bits, bits)));
  } else if (isSigned(type)) {
    bits = bits ^ getLowest(bits);
  }
  return (descend ? bits ^ -1 : bits)
      .toUnsigned(
          element.getBuilder().getIntegerType(std::max(getWidth(), 32U)));
}

Expr Keys::getOrderedBits(Expr key) const {
  Expr bits = key.to(key.getBuilder().getIntegerType(getWidth()));
  return descend ? bits ^ -1 : bits;
}

Expr Keys::isAmbiguous(Expr key) const {
  if (!isFloat(type))
    return Expr::boolean(key.getBuilder(), false);
  Expr bits = getOrderedBits(key);
  return eq(bits, -1) | eq(bits, getLowest(bits));
}

Expr Keys::decode(Expr key) const {
  Expr bits = getOrderedBits(key);
  if (isFloat(type))
    return flipFloat(bits, bits ^ -1).as(stored);
  return isSigned(type) ? bits ^ getLowest(bits) : bits;
}
