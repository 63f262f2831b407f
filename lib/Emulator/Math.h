//===- Math.h - The device's arithmetic, on the host ----------------------===//

#ifndef OPK_LIB_EMULATOR_MATH_H
#define OPK_LIB_EMULATOR_MATH_H

#include "HostFunction.h"

#include "llvm/ADT/APFloat.h"

namespace opk::emulator::math {

/// The overloads of a libdevice function, or of an intrinsic's base name.
llvm::ArrayRef<HostFunction> findOverloads(llvm::StringRef name);

// f16 and bf16 travel as their bits and are computed in f64, so that the result
// does not depend on the host's processor or its compiler's support library.

double extendHalf(uint32_t bits);
double extendBFloat(uint32_t bits);
uint32_t roundToHalf(double value);
uint32_t roundToBFloat(double value);

double extendFp8(uint32_t bits, llvm::APFloat::Semantics format);
/// Saturates, and takes every NaN to 0x7F, as the device does.
uint32_t roundToFp8(float value, llvm::APFloat::Semantics format);

// These round to odd, after which one more rounding to a narrower type gives
// what rounding the exact value would.

double fmaToOdd(double a, double b, double c);
double signedToOdd(int64_t value);
double unsignedToOdd(uint64_t value);

// These truncate and saturate, as the device does, and take NaN to zero.

int64_t toSigned(double value, uint32_t width);
uint64_t toUnsigned(double value, uint32_t width);

/// The `llvm::FPClassTest` of a value.
uint32_t classify(uint64_t bits, llvm::APFloat::Semantics semantics);

} // namespace opk::emulator::math

#endif // OPK_LIB_EMULATOR_MATH_H
