//===- ElementType.cpp - Element types' names and values, on the host -----===//
//
// APFloat gives the same answers, and the tests hold this file to them, but it
// is too slow to call for every element of a tensor.
//
//===----------------------------------------------------------------------===//

#include "opk/Host/ElementType.h"

#include <algorithm>
#include <bit>
#include <cassert>
#include <cmath>

namespace opk::types {
namespace {

/// Whether the type is the leading bits of an f32, as bf16 is.
bool isPrefixOfF32(ElementType type) {
  return getExponentBits(type) == getExponentBits(ElementType::F32);
}

double powerOfTwo(int exponent) {
  return std::bit_cast<double>(exponent >= -1022
                                   ? uint64_t(exponent + 1023) << 52
                                   : uint64_t(1) << (exponent + 1074));
}

/// The exponent that `type` would store for `value`, without its bias.
int getExponent(ElementType type, double value) {
  auto exponentOf = [](double x) {
    return int(std::bit_cast<uint64_t>(x) >> 52 & 0x7ff) - 1023;
  };
  return std::clamp(exponentOf(value), 1 - getExponentBias(type),
                    exponentOf(getLargest(type)));
}

/// Encodes a value that `type` holds, in the layout of IEEE 754.
uint64_t encodeFields(ElementType type, double value) {
  int fractionBits = getInfo(type).fractionBits;
  uint64_t sign = uint64_t(std::signbit(value)) << (getBitWidth(type) - 1);
  if (!std::isfinite(value))
    return sign | (getLargestBits(type) + 1) |
           uint64_t(std::isnan(value)) << (fractionBits - 1);
  int exponent = getExponent(type, value);
  // A normal number's leading one carries into the exponent field.
  auto significand =
      uint64_t(std::abs(value) * powerOfTwo(fractionBits - exponent));
  return sign |
         ((uint64_t(exponent + getExponentBias(type) - 1) << fractionBits) +
          significand);
}

double decodeFields(ElementType type, uint64_t bits) {
  int fractionBits = getInfo(type).fractionBits, bias = getExponentBias(type);
  int allOnes = 2 * bias + 1, field = int(bits >> fractionBits) & allOnes;
  uint64_t one = uint64_t(1) << fractionBits, fraction = bits & (one - 1);
  double magnitude = fraction != 0 ? NAN : INFINITY;
  if ((uint64_t(field) << fractionBits | fraction) <= getLargestBits(type))
    magnitude = double(field != 0 ? one + fraction : fraction) *
                powerOfTwo(std::max(field, 1) - bias - fractionBits);
  return bits >> (getBitWidth(type) - 1) & 1 ? -magnitude : magnitude;
}

} // namespace

llvm::StringRef getName(ElementType type) { return getInfo(type).name; }

std::optional<ElementType> parseElementType(llvm::StringRef name) {
  for (ElementType type : allElementTypes)
    if (name == getName(type))
      return type;
  return std::nullopt;
}

double getLargest(ElementType type) {
  assert(isFloat(type));
  return getInfo(type).largest;
}

double getUlp(ElementType type, double value) {
  return powerOfTwo(getExponent(type, value) - getInfo(type).fractionBits);
}

double roundTo(ElementType type, double value) {
  if (type == ElementType::F64 || std::isnan(value))
    return value;
  double ulp = getUlp(type, value);
  double rounded = std::rint(value / ulp) * ulp;
  if (std::abs(rounded) <= getLargest(type))
    return rounded;
  return std::copysign(hasInfinity(type) ? INFINITY : NAN, value);
}

uint64_t encodeFloat(ElementType type, double value) {
  if (type == ElementType::F64)
    return std::bit_cast<uint64_t>(value);
  double rounded = roundTo(type, value);
  if (isPrefixOfF32(type))
    return std::bit_cast<uint32_t>(float(rounded)) >> (32 - getBitWidth(type));
  return encodeFields(type, rounded);
}

double decodeFloat(ElementType type, uint64_t bits) {
  if (type == ElementType::F64)
    return std::bit_cast<double>(bits);
  if (isPrefixOfF32(type))
    return std::bit_cast<float>(uint32_t(bits << (32 - getBitWidth(type))));
  return decodeFields(type, bits);
}

uint64_t convertFloat(ElementType from, ElementType to, uint64_t bits) {
  // The way through f64 would make a signalling NaN quiet.
  if (isPrefixOfF32(from) && isPrefixOfF32(to)) {
    auto f32 = uint32_t(bits << (32 - getBitWidth(from)));
    if (int dropped = 32 - getBitWidth(to); std::countr_zero(f32) >= dropped)
      return f32 >> dropped;
  }
  return encodeFloat(to, decodeFloat(from, bits));
}

} // namespace opk::types
