//===- LowerFp8.cpp - Conversions to and from fp8 -------------------------===//

#include "opk/Conversion/GPUToNVVM/Passes.h"
#include "opk/Dialect/Opk/IR/ElementTypes.h"

#include <cmath>

namespace mlir::opk {
#define GEN_PASS_DEF_LOWERFP8PASS
#include "opk/Conversion/GPUToNVVM/Passes.h.inc"

using types::ElementType;

/// `element`, in as many lanes as `x` has.
//===----------------------------------------------------------------------===//
// By the hardware, which converts two at a time
//===----------------------------------------------------------------------===//

/// Maps each pair of lanes to a vector of two. An odd lane pairs with itself.
static Value convertPairs(Expr x, function_ref<Value(Value, Value)> convert) {
  ImplicitLocOpBuilder &b = x.getBuilder();
  bool isVector = isa<VectorType>(x.getType());
  SmallVector<Value> lanes{x}, results;
  if (isVector)
    lanes = vector::ToElementsOp::create(b, x).getResults();
  for (size_t i = 0; i < lanes.size(); i += 2) {
    Value pair = convert(lanes[i], lanes[std::min(i + 1, lanes.size() - 1)]);
    llvm::append_range(results,
                       vector::ToElementsOp::create(b, pair).getResults());
  }
  results.truncate(lanes.size());
  return isVector ? pack(b, results) : results.front();
}

static Value callIntrinsic(ImplicitLocOpBuilder &b, const Twine &name,
                           Type result, ValueRange operands) {
  return LLVM::CallIntrinsicOp::create(
             b, result, b.getStringAttr("llvm.nvvm." + name), operands)
      .getResult(0);
}

static StringRef getPairName(ElementType type) {
  return type == ElementType::F8E4M3FN ? "e4m3x2" : "e5m2x2";
}

static Value extendByHardware(Expr bytes, ElementType type) {
  ImplicitLocOpBuilder &b = bytes.getBuilder();
  return convertPairs(bytes, [&](Value low, Value high) -> Value {
    Value word =
        LLVM::BitcastOp::create(b, b.getI16Type(), pack(b, {low, high}));
    Value halves = callIntrinsic(b, getPairName(type) + ".to.f16x2.rn",
                                 VectorType::get(2, b.getF16Type()), word);
    return arith::ExtFOp::create(b, VectorType::get(2, b.getF32Type()), halves);
  });
}

static Value truncateByHardware(Expr x, ElementType type) {
  ImplicitLocOpBuilder &b = x.getBuilder();
  return convertPairs(x, [&](Value low, Value high) -> Value {
    Value word = callIntrinsic(b, "ff.to." + getPairName(type) + ".rn",
                               b.getI16Type(), {high, low});
    return LLVM::BitcastOp::create(b, VectorType::get(2, b.getI8Type()), word);
  });
}

//===----------------------------------------------------------------------===//
// By arithmetic on the bits of an f32
//===----------------------------------------------------------------------===//

/// How many more bits an f32's fraction has.
static int getExtraBits(ElementType type) {
  return getInfo(ElementType::F32).fractionBits - getInfo(type).fractionBits;
}

static int getExtraBias(ElementType type) {
  return getExponentBias(ElementType::F32) - getExponentBias(type);
}

static Value extendByArithmetic(Expr bytes, ElementType type) {
  ImplicitLocOpBuilder &b = bytes.getBuilder();
  Expr word = bytes.to(withElement(bytes.getType(), b.getI32Type())),
       magnitude = word & 0x7F;
  // Shifted into an f32's exponent and fraction, the bits give the number but
  // for the exponent's bias. One product corrects that, for denormals too.
  Expr x = (magnitude << getExtraBits(type))
               .as(withElement(bytes.getType(), b.getF32Type())) *
           std::ldexp(1.0, getExtraBias(type));
  uint64_t pastLargest = getLargestBits(type) + 1;
  x = select(magnitude >= pastLargest, NAN, x);
  if (hasInfinity(type))
    x = select(eq(magnitude, pastLargest), INFINITY, x);
  return select(word < 0, -x, x);
}

static Value truncateByArithmetic(Expr x, ElementType type) {
  ImplicitLocOpBuilder &b = x.getBuilder();
  Type words = withElement(x.getType(), b.getI32Type());
  int extra = getExtraBits(type);
  Expr magnitude = minNum(abs(x), getInfo(type).largest),
       bits = magnitude.as(words);
  // Adding just under half a unit, plus the last bit that is kept, makes the
  // shift below round to nearest even.
  Expr rounded = bits + ((1 << (extra - 1)) - 1) + ((bits >> extra) & 1);
  Expr normal =
      (rounded >> extra) - (getExtraBias(type) << getInfo(type).fractionBits);
  // The f32 numbers near `offset` are as far apart as fp8's denormals. So
  // adding it rounds to a denormal, whose bits are then the sum's lowest.
  double leastNormal = std::ldexp(1.0, 1 - getExponentBias(type));
  Expr offset = x.like(std::ldexp(leastNormal, extra));
  Expr denormal = (magnitude + offset).as(words) - offset.as(words);
  Expr byte = select(magnitude < leastNormal, denormal, normal) |
              ((x.as(words) >> 24) & 0x80);
  return select(isNan(x), 0x7F, byte)
      .to(withElement(x.getType(), b.getI8Type()));
}

template <typename OpTy>
static void lowerEach(func::FuncOp function,
                      Value (*lower)(Expr, ElementType)) {
  function.walk([&](OpTy op) {
    ImplicitLocOpBuilder b(op.getLoc(), op);
    op.replaceAllUsesWith(
        lower({b, op.getIn()}, *findElementType(op.getFormat())));
    op.erase();
  });
}

namespace {
struct LowerFp8 : TargetPass<impl::LowerFp8PassBase<LowerFp8>> {
  using TargetPass::TargetPass;

  void runOnOperation() override {
    lowerEach<kernel::ExtendFp8Op>(
        getOperation(), target->hasFp8 ? extendByHardware : extendByArithmetic);
    lowerEach<kernel::TruncateFp8Op>(getOperation(),
                                     target->hasFp8 ? truncateByHardware
                                                    : truncateByArithmetic);
  }
};
} // namespace
} // namespace mlir::opk
