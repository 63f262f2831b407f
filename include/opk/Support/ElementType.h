//===- ElementType.h - The types that tensors hold ------------------------===//
//
// What ElementTypes.def says, for C++. The runtime reads it too, so this header
// needs no LLVM and no library.
//
//===----------------------------------------------------------------------===//

#ifndef OPK_SUPPORT_ELEMENTTYPE_H
#define OPK_SUPPORT_ELEMENTTYPE_H

#include <cstdint>
#include <optional>

namespace opk::types {

/// An enumerator's value is the type's code in a module file.
enum class ElementType : uint8_t {
#define OPK_ELEMENT_TYPE(ID, ...) ID,
#include "opk/Support/ElementTypes.def"
};

inline constexpr ElementType allElementTypes[] = {
#define OPK_ELEMENT_TYPE(ID, ...) ElementType::ID,
#include "opk/Support/ElementTypes.def"
};

/// An `Integer` is signed. MLIR writes it as signless.
enum class ElementKind : uint8_t { Bool, Integer, Unsigned, Float };

/// A row of the table.
struct ElementInfo {
  /// The spelling in a program.
  const char *name;
  ElementKind kind;
  uint8_t bits;
  /// Of a float: the bits after the binary point, and the largest finite value.
  uint8_t fractionBits;
  double largest;
  /// The type that arithmetic on it is done in.
  ElementType computeType;
  /// DLPack's `DLDataTypeCode`.
  uint8_t dlpackCode;
  /// The name that NumPy and PyTorch use.
  const char *numpyName;
  /// The descriptor in a .npy file, without its byte order. Null if the format
  /// has none.
  const char *npyCode;
};

namespace detail {
using enum ElementKind;
using enum ElementType;
inline constexpr ElementInfo table[] = {
#define OPK_ELEMENT_TYPE(ID, MLIR, ...) {__VA_ARGS__},
#include "opk/Support/ElementTypes.def"
};
} // namespace detail

constexpr const ElementInfo &getInfo(ElementType type) {
  return detail::table[static_cast<unsigned>(type)];
}

constexpr bool isFloat(ElementType type) {
  return getInfo(type).kind == ElementKind::Float;
}

constexpr unsigned getBitWidth(ElementType type) { return getInfo(type).bits; }

constexpr bool isUnsigned(ElementType type) {
  return getInfo(type).kind == ElementKind::Unsigned;
}

/// Whether it is ui8 or an fp8: one that ops move, order, count and cast, but
/// do no arithmetic on.
constexpr bool isStorageType(ElementType type) {
  return getBitWidth(type) == 8 && getInfo(type).computeType != type;
}

/// Whether a float type has infinities. One that has none spends its highest
/// exponent on numbers, and has a single NaN of each sign: all ones.
constexpr bool hasInfinity(ElementType type) {
  return type != ElementType::F8E4M3FN;
}

constexpr int getExponentBits(ElementType type) {
  return getInfo(type).bits - 1 - getInfo(type).fractionBits;
}

constexpr int getExponentBias(ElementType type) {
  return (1 << (getExponentBits(type) - 1)) - 1;
}

/// The bits of a float's largest finite value. One more is what an overflow
/// gives.
constexpr uint64_t getLargestBits(ElementType type) {
  uint64_t ones = (uint64_t(1) << (getBitWidth(type) - 1)) - 1;
  return ones -
         (uint64_t(1) << (hasInfinity(type) ? getInfo(type).fractionBits : 0));
}

/// The ends of an integer type's range.
constexpr int64_t getMaxInteger(ElementType type) {
  bool isSigned = getInfo(type).kind == ElementKind::Integer;
  return int64_t((uint64_t(1) << (getBitWidth(type) - isSigned)) - 1);
}
constexpr int64_t getMinInteger(ElementType type) {
  return getInfo(type).kind == ElementKind::Integer ? ~getMaxInteger(type) : 0;
}

/// The bytes that an element occupies: an i1 takes a whole one.
constexpr unsigned getByteWidth(ElementType type) {
  return (getBitWidth(type) + 7) / 8;
}

/// The type of a `DLDataType` with this code and width, if it is in the table.
constexpr std::optional<ElementType> findDLPackType(unsigned code,
                                                    unsigned bits) {
  for (ElementType type : allElementTypes)
    if (code == getInfo(type).dlpackCode && bits == 8 * getByteWidth(type))
      return type;
  return std::nullopt;
}

} // namespace opk::types

#endif // OPK_SUPPORT_ELEMENTTYPE_H
