//===- Words.cpp - Values as 32-bit words, and shuffles of them -----------===//

#include "opk/Support/Words.h"

#include "opk/Support/Builders.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace mlir::opk;

constexpr unsigned wordBits = 32;
constexpr int64_t shuffleWidth = 32;

static int64_t countLanes(Type type) {
  auto vector = dyn_cast<VectorType>(type);
  return vector ? vector.getNumElements() : 1;
}

static IntegerType getLaneBits(Type type) {
  return IntegerType::get(type.getContext(),
                          getElementTypeOrSelf(type).getIntOrFloatBitWidth());
}

int64_t mlir::opk::countWords(TypeRange types) {
  int64_t words = 0;
  for (Type type : types)
    words += countLanes(type) *
             llvm::divideCeil(getLaneBits(type).getWidth(), wordBits);
  return words;
}

SmallVector<Value> mlir::opk::toWords(ImplicitLocOpBuilder &b,
                                      ValueRange values) {
  SmallVector<Value> words;
  for (Value value : values) {
    if (isa<VectorType>(value.getType())) {
      words.append(
          toWords(b, vector::ToElementsOp::create(b, value).getResults()));
      continue;
    }
    IntegerType type = getLaneBits(value.getType());
    Expr bits = Expr(b, value).as(type);
    for (unsigned low = 0; low < type.getWidth(); low += wordBits)
      words.push_back((bits >> low).to(b.getI32Type()));
  }
  return words;
}

SmallVector<Value> mlir::opk::fromWords(ImplicitLocOpBuilder &b,
                                        ValueRange words, TypeRange types) {
  auto next = words.begin();
  SmallVector<Value> values;
  for (Type type : types) {
    IntegerType laneBits = getLaneBits(type);
    SmallVector<Value> lanes(countLanes(type));
    for (Value &lane : lanes) {
      Expr bits = Expr(b, *next++).toUnsigned(laneBits);
      for (unsigned low = wordBits; low < laneBits.getWidth(); low += wordBits)
        bits = (Expr(b, *next++).toUnsigned(laneBits) << low) | bits;
      lane = bits.as(getElementTypeOrSelf(type));
    }
    values.push_back(isa<VectorType>(type) ? pack(b, lanes) : lanes.front());
  }
  return values;
}

SmallVector<Value> mlir::opk::shuffle(ValueRange values, Expr lane,
                                      gpu::ShuffleMode mode) {
  ImplicitLocOpBuilder &b = lane.getBuilder();
  lane = lane.to(b.getI32Type());
  auto words =
      llvm::map_to_vector(toWords(b, values), [&](Value word) -> Value {
        return gpu::ShuffleOp::create(b, word, lane, lane.like(shuffleWidth),
                                      mode)
            .getShuffleResult();
      });
  return fromWords(b, words, values.getTypes());
}
