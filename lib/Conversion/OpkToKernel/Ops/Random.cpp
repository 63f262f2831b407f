//===- Random.cpp - Random numbers as kernels -----------------------------===//
//
// Philox is from Salmon, Moraes, Dror and Shaw, "Parallel random numbers: as
// easy as 1, 2, 3" (2011).
//
//===----------------------------------------------------------------------===//

#include "Conversion/OpkToKernel/Decompositions.h"
#include "opk/Dialect/Opk/Transforms/Arithmetic.h"

using namespace mlir;
using namespace mlir::opk;

constexpr int philoxRounds = 10;
constexpr std::array<int64_t, 2> philoxMultipliers = {0xD2511F53, 0xCD9E8D57};
constexpr std::array<int32_t, 2> philoxKeySteps = {int32_t(0x9E3779B9),
                                                   int32_t(0xBB67AE85)};

/// The low and the high word of an i64.
static std::array<Expr, 2> split(Expr x) {
  Type word = x.getBuilder().getI32Type();
  return {x.to(word), shiftRightUnsigned(x, 32).to(word)};
}

static std::array<Expr, 4> philox(Expr seed, Expr counter) {
  auto multiply = [&](Expr x, int64_t factor) {
    return split(extend(x, seed.getType(), /*isSigned=*/false) * factor);
  };
  auto mix = [](Expr x, Expr y, Expr z) {
    return x.make<arith::XOrIOp>(x.make<arith::XOrIOp>(x, y), z);
  };
  std::array<Expr, 2> key = split(seed), start = split(counter);
  std::array block{start[0], start[1], start[0].like(0), start[0].like(0)};
  for (int round = 0; round < philoxRounds; ++round) {
    auto [low0, high0] = multiply(block[0], philoxMultipliers[0]);
    auto [low2, high2] = multiply(block[2], philoxMultipliers[1]);
    block = {mix(high2, block[1], key[0]), low2, mix(high0, block[3], key[1]),
             low0};
    key = {key[0] + philoxKeySteps[0], key[1] + philoxKeySteps[1]};
  }
  return block;
}

static void randomBits(RandomBitsOp op, KernelBuilder &k) {
  Point at = k.over(k.shapeOf(op.getY()));
  Expr seed = k.load(op.getState(), k.constant(0));
  Expr offset = k.load(op.getState(), k.constant(1));
  Expr index = k.flatten(at).to(seed.getType());
  std::array<Expr, 4> block =
      philox(seed, offset + shiftRightUnsigned(index, 2));
  Expr isEven = eq(index & 1, 0);
  k.store(op.getY(), at,
          select(eq(index & 2, 0), select(isEven, block[0], block[1]),
                 select(isEven, block[2], block[3])));
}

void mlir::opk::addRandom(Decompositions &table) { table.add(randomBits); }
