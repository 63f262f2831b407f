//===- Math.cpp - The device's arithmetic, on the host --------------------===//

#include "Math.h"

#include "llvm/ADT/StringMap.h"

#include <bit>
#include <cmath>
#include <limits>

using namespace llvm;
using namespace opk::emulator;

//===----------------------------------------------------------------------===//
// Conversions
//===----------------------------------------------------------------------===//

static constexpr int kDoubleFraction = 52;
static constexpr int kDoubleBias = 1023;

/// Rounds to nearest even, into 16 bits of which `Fraction` are the fraction.
template <int Fraction>
static uint32_t roundTo16Bits(double value) {
  constexpr int64_t kInfinity = 0x7FFF >> Fraction << Fraction;
  constexpr int kBias = kInfinity >> (Fraction + 1);
  constexpr int64_t kLeadingOne = int64_t(1) << kDoubleFraction;
  if (std::isnan(value))
    return 0x7FFF;

  auto bits = std::bit_cast<int64_t>(std::fabs(value));
  int64_t exponent = (bits >> kDoubleFraction) - kDoubleBias + kBias;
  int64_t significand = (bits & (kLeadingOne - 1)) | kLeadingOne;
  int64_t normalExponent = std::max<int64_t>(exponent, 1);
  int64_t dropped = std::min<int64_t>(
      kDoubleFraction - Fraction + normalExponent - exponent, 62);
  significand +=
      (int64_t(1) << (dropped - 1)) - 1 + (significand >> dropped & 1);
  // A carry out of the fraction lands in the exponent, where it belongs.
  int64_t magnitude =
      ((normalExponent - 1) << Fraction) + (significand >> dropped);
  return uint32_t(std::signbit(value)) << 15 | std::min(magnitude, kInfinity);
}

uint32_t math::roundToHalf(double value) { return roundTo16Bits<10>(value); }

uint32_t math::roundToBFloat(double value) { return roundTo16Bits<7>(value); }

double math::extendHalf(uint32_t bits) {
  uint32_t exponent = bits >> 10 & 31;
  uint32_t fraction = bits & 1023;
  double magnitude = fraction * 0x1p-24;
  if (exponent == 31)
    magnitude = fraction ? NAN : INFINITY;
  else if (exponent != 0)
    magnitude = (fraction + 1024) * 0x1p-25 * (1U << exponent);
  return bits >> 15 ? -magnitude : magnitude;
}

double math::extendBFloat(uint32_t bits) {
  return std::bit_cast<float>(bits << 16);
}

double math::extendFp8(uint32_t bits, llvm::APFloat::Semantics format) {
  return llvm::APFloat(llvm::APFloat::EnumToSemantics(format),
                       llvm::APInt(8, bits))
      .convertToDouble();
}

uint32_t math::roundToFp8(float value, llvm::APFloat::Semantics format) {
  if (std::isnan(value))
    return 0x7F;
  const llvm::fltSemantics &semantics = llvm::APFloat::EnumToSemantics(format);
  float largest = llvm::APFloat::getLargest(semantics).convertToFloat();
  llvm::APFloat number(std::clamp(value, -largest, largest));
  bool losesInfo = false;
  number.convert(semantics, llvm::APFloat::rmNearestTiesToEven, &losesInfo);
  return number.bitcastToAPInt().getZExtValue();
}

double math::fmaToOdd(double a, double b, double c) {
  // The product of two 16-bit floats is exact, so only the sum has an error.
  double product = a * b;
  double sum = product + c;
  double fromC = sum - product;
  double error = (product - (sum - fromC)) + (c - fromC);
  if (!std::isfinite(sum) || error == 0 || (std::bit_cast<uint64_t>(sum) & 1))
    return sum;
  return std::nextafter(sum, std::copysign(INFINITY, error));
}

double math::unsignedToOdd(uint64_t value) {
  int excess = std::max(0, int(std::bit_width(value)) - (kDoubleFraction + 1));
  uint64_t lost = value & maskTrailingOnes<uint64_t>(excess);
  return double((value - lost) | uint64_t(lost != 0) << excess);
}

double math::signedToOdd(int64_t value) {
  return value < 0 ? -unsignedToOdd(-uint64_t(value)) : unsignedToOdd(value);
}

int64_t math::toSigned(double value, uint32_t width) {
  if (std::isnan(value))
    return 0;
  if (std::fabs(value) >= -double(minIntN(width)))
    return value < 0 ? minIntN(width) : maxIntN(width);
  return int64_t(value);
}

uint64_t math::toUnsigned(double value, uint32_t width) {
  if (std::isnan(value) || value < 0)
    return 0;
  return value >= double(maxUIntN(width)) ? maxUIntN(width) : uint64_t(value);
}

uint32_t math::classify(uint64_t bits, APFloat::Semantics semantics) {
  const fltSemantics &format = APFloat::EnumToSemantics(semantics);
  return APFloat(format, APInt(APFloat::getSizeInBits(format), bits))
      .classify();
}

//===----------------------------------------------------------------------===//
// Functions that libm lacks, or defines more loosely than the device
//===----------------------------------------------------------------------===//

template <typename T>
static T maximum(T a, T b) {
  if (std::isnan(a) || std::isnan(b))
    return std::numeric_limits<T>::quiet_NaN();
  return a > b || (a == b && std::signbit(b)) ? a : b;
}

template <typename T>
static T minimum(T a, T b) {
  if (std::isnan(a) || std::isnan(b))
    return std::numeric_limits<T>::quiet_NaN();
  return a < b || (a == b && std::signbit(a)) ? a : b;
}

/// `Choose`, unless only one operand is a number.
template <auto Choose, typename T>
static T preferNumber(T a, T b) {
  if (std::isnan(a) != std::isnan(b))
    return std::isnan(a) ? b : a;
  return Choose(a, b);
}

template <typename T>
static T reciprocal(T x) {
  return 1 / x;
}

template <typename T>
static T reciprocalRoot(T x) {
  return T(1 / std::sqrt(double(x)));
}

template <typename T>
static T integerPower(T x, int32_t n) {
  return T(std::pow(double(x), n));
}

template <int... Classes, typename T>
static int32_t isOfClass(T x) {
  return ((std::fpclassify(x) == Classes) || ...);
}

static float divide(float a, float b) { return a / b; }

/// `div.approx` multiplies by a reciprocal, which underflows for a large `b`.
static float divideApproximately(float a, float b) {
  return std::fabs(b) > 0x1p126F ? a * std::copysign(0.0F, b) : a / b;
}

template <typename T>
static T flush(T x) {
  return std::fpclassify(x) == FP_SUBNORMAL ? std::copysign(T(0), x) : x;
}

/// The `.ftz` form of `Function`.
template <auto Function, typename... Operands>
static auto flushed(Operands... operands) {
  return flush(Function(flush(operands)...));
}

static uint32_t permuteBytes(uint32_t a, uint32_t b, uint32_t selectors) {
  uint64_t bytes = uint64_t(b) << 32 | a;
  uint32_t result = 0;
  for (unsigned i = 0; i < 4; ++i, selectors >>= 4) {
    auto byte = uint8_t(bytes >> 8 * (selectors & 7));
    if (selectors & 8)
      byte = byte & 0x80 ? 0xFF : 0;
    result |= uint32_t(byte) << 8 * i;
  }
  return result;
}

template <typename T, typename Wide>
static T multiplyHigh(T a, T b) {
  return T(Wide(a) * Wide(b) >> 8 * sizeof(T));
}

static uint32_t absolute(int32_t x) { return x < 0 ? -uint32_t(x) : x; }

//===----------------------------------------------------------------------===//
// The table
//===----------------------------------------------------------------------===//

using Table = StringMap<SmallVector<HostFunction, 2>>;

/// Adds a function under libdevice's names for it and under LLVM's.
static void addPair(Table &table, const std::string &name, HostFunction f32,
                    HostFunction f64) {
  table["__nv_" + name] = {f64};
  table["__nv_" + name + "f"] = table["__nv_fast_" + name + "f"] = {f32};
  table["llvm." + name] = {f32, f64};
}

/// Adds an NVVM intrinsic on f32, and the form that flushes subnormals.
template <auto Function, typename... Operands>
static void addWithFlush(Table &table, const std::string &name,
                         const char *suffix) {
  table["llvm.nvvm." + name + suffix] = {Function};
  table["llvm.nvvm." + name + ".ftz" + suffix] = {
      flushed<Function, Operands...>};
}

static void addLibm(Table &table) {
  auto unary = [&](const char *name, float (*f32)(float),
                   double (*f64)(double)) { addPair(table, name, f32, f64); };
  auto binary = [&](const char *name, float (*f32)(float, float),
                    double (*f64)(double, double)) {
    addPair(table, name, f32, f64);
  };
  unary("acos", acosf, acos);
  unary("acosh", acoshf, acosh);
  unary("asin", asinf, asin);
  unary("asinh", asinhf, asinh);
  unary("atan", atanf, atan);
  unary("atanh", atanhf, atanh);
  unary("cbrt", cbrtf, cbrt);
  unary("ceil", ceilf, ceil);
  unary("cos", cosf, cos);
  unary("cosh", coshf, cosh);
  unary("erf", erff, erf);
  unary("erfc", erfcf, erfc);
  unary("exp", expf, exp);
  unary("exp2", exp2f, exp2);
  unary("expm1", expm1f, expm1);
  unary("fabs", fabsf, fabs);
  unary("floor", floorf, floor);
  unary("log", logf, log);
  unary("log10", log10f, log10);
  unary("log1p", log1pf, log1p);
  unary("log2", log2f, log2);
  unary("nearbyint", nearbyintf, nearbyint);
  unary("rint", rintf, rint);
  unary("round", roundf, round);
  unary("sin", sinf, sin);
  unary("sinh", sinhf, sinh);
  unary("sqrt", sqrtf, sqrt);
  unary("tan", tanf, tan);
  unary("tanh", tanhf, tanh);
  unary("trunc", truncf, trunc);
  unary("roundeven", rintf, rint);
  unary("rsqrt", reciprocalRoot, reciprocalRoot);
  binary("atan2", atan2f, atan2);
  binary("copysign", copysignf, copysign);
  binary("fmod", fmodf, fmod);
  binary("pow", powf, pow);
  binary("maximum", maximum, maximum);
  binary("minimum", minimum, minimum);
  for (const char *name : {"fmax", "maxnum", "maximumnum"})
    binary(name, preferNumber<maximum<float>>, preferNumber<maximum<double>>);
  for (const char *name : {"fmin", "minnum", "minimumnum"})
    binary(name, preferNumber<minimum<float>>, preferNumber<minimum<double>>);
  for (const char *name : {"fma", "fmuladd"})
    addPair(table, name, fmaf,
            static_cast<double (*)(double, double, double)>(fma));
  addPair(table, "powi", integerPower<float>, integerPower<double>);
  addPair(table, "ldexp", ldexpf, static_cast<double (*)(double, int)>(ldexp));

  auto predicate = [&](const char *nameF32, const char *nameF64,
                       int32_t (*f32)(float), int32_t (*f64)(double)) {
    table[nameF32] = {f32};
    table[nameF64] = {f64};
  };
  predicate("__nv_isnanf", "__nv_isnand", isOfClass<FP_NAN>, isOfClass<FP_NAN>);
  predicate("__nv_isinff", "__nv_isinfd", isOfClass<FP_INFINITE>,
            isOfClass<FP_INFINITE>);
  predicate("__nv_finitef", "__nv_isfinited",
            isOfClass<FP_ZERO, FP_SUBNORMAL, FP_NORMAL>,
            isOfClass<FP_ZERO, FP_SUBNORMAL, FP_NORMAL>);
  table["__nv_abs"] = {absolute};
}

static void addNvvm(Table &table) {
  addWithFlush<exp2f, float>(table, "ex2.approx", "");
  addWithFlush<log2f, float>(table, "lg2.approx", ".f");
  addWithFlush<sinf, float>(table, "sin.approx", ".f");
  addWithFlush<cosf, float>(table, "cos.approx", ".f");
  addWithFlush<sqrtf, float>(table, "sqrt.approx", ".f");
  addWithFlush<sqrtf, float>(table, "sqrt.rn", ".f");
  addWithFlush<reciprocalRoot<float>, float>(table, "rsqrt.approx", ".f");
  addWithFlush<reciprocal<float>, float>(table, "rcp.approx", ".f");
  addWithFlush<reciprocal<float>, float>(table, "rcp.rn", ".f");
  addWithFlush<divideApproximately, float, float>(table, "div.approx", ".f");
  addWithFlush<divide, float, float>(table, "div.full", "");
  addWithFlush<divide, float, float>(table, "div.rn", ".f");
  addWithFlush<fmaf, float, float, float>(table, "fma.rn", ".f");
  table["llvm.nvvm.rcp.rn.d"] = {reciprocal<double>};
  table["llvm.nvvm.rsqrt.approx.d"] = {reciprocalRoot<double>};

  table["llvm.nvvm.prmt"] = {permuteBytes};
  table["llvm.nvvm.mulhi.i"] = {multiplyHigh<int32_t, int64_t>};
  table["llvm.nvvm.mulhi.ui"] = {multiplyHigh<uint32_t, uint64_t>};
  table["llvm.nvvm.mulhi.ll"] = {multiplyHigh<int64_t, __int128_t>};
  table["llvm.nvvm.mulhi.ull"] = {multiplyHigh<uint64_t, __uint128_t>};
}

ArrayRef<HostFunction> math::findOverloads(StringRef name) {
  static const Table table = [] {
    Table result;
    addLibm(result);
    addNvvm(result);
    return result;
  }();
  auto found = table.find(name);
  return found == table.end() ? ArrayRef<HostFunction>() : found->second;
}
