//===- OpkRandomRules.cpp - The reference for opk's random ops ------------===//

#include "Indexing.h"

#include "opk/Dialect/Opk/IR/OpkOps.h"

namespace opk::reference {
namespace {

/// Philox4x32-10.
std::array<uint32_t, 4> philox(uint64_t key, uint64_t counter) {
  std::array<uint32_t, 4> x = {uint32_t(counter), uint32_t(counter >> 32), 0,
                               0};
  for (uint32_t round = 0; round < 10; ++round) {
    uint32_t k0 = uint32_t(key) + round * 0x9E3779B9;
    uint32_t k1 = uint32_t(key >> 32) + round * 0xBB67AE85;
    uint64_t p = uint64_t(x[0]) * 0xD2511F53, q = uint64_t(x[2]) * 0xCD9E8D57;
    x = {uint32_t(q >> 32) ^ x[1] ^ k0, uint32_t(q),
         uint32_t(p >> 32) ^ x[3] ^ k1, uint32_t(p)};
  }
  return x;
}

Error randomBits(mlir::opk::RandomBitsOp op, Evaluation &evaluation) {
  const BoundedTensor &state = evaluation[op.getState()];
  if (Error error = checkShapes(&state, 2))
    return error;
  uint64_t seed = state.getTensor().getBits(0),
           offset = state.getTensor().getBits(1);
  auto visit = [&](int64_t i, ArrayRef<int64_t>) {
    evaluation.getResult().setBits(i, philox(seed, offset + i / 4)[i % 4]);
    if (!state.isExact(0) || !state.isExact(1))
      evaluation.getResult().widen(i, Real::anything());
  };
  return generate(evaluation,
                  evaluation.getList(op.getShapeAttr(), op.getDynamicShape()),
                  {}, visit);
}

} // namespace

void addOpkRandomRules(Rules &rules) { rules.add(randomBits); }

} // namespace opk::reference
