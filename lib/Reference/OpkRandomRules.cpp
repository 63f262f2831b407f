//===- OpkRandomRules.cpp - The reference for opk's random ops ------------===//

#include "Indexing.h"

#include "opk/Dialect/Opk/IR/OpkOps.h"

#include <numeric>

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

/// What a token may weigh, next to the reference's likeliest.
struct Token {
  double value, low, high;
  /// It orders tokens whose weights round to one number.
  double logit = 0;
};

/// The contract's t, for p and for its sums.
constexpr double tolerance = 1e-5;
/// An f32 p that is less may be 0.
constexpr double leastWeight = 0x1p-125;

/// The logits are finite or -inf, and one is finite.
std::vector<Token> weigh(ArrayRef<Real> logits) {
  double largest = llvm::max_element(logits, [](const Real &x, const Real &y) {
                     return x.value < y.value;
                   })->value;
  std::vector<Token> tokens;
  for (const Real &x : logits) {
    // The roundings of a difference, of its product with log2(e), and of the
    // power.
    double rounding = 0x1p-22 * (2 + std::min(largest - x.value, 1e3));
    tokens.push_back(
        {std::exp(x.value - largest), std::exp(x.low - largest - rounding),
         std::exp(std::min(x.high - largest + rounding, 500.0)), x.value});
  }
  return tokens;
}

/// Gives the count and the weight, by `end`, of the tokens whose `key` is above
/// a number.
class Likelier {
public:
  Likelier(ArrayRef<Token> tokens, double Token::*end, double Token::*key) {
    std::vector<Token> sorted(tokens.begin(), tokens.end());
    std::ranges::sort(sorted, std::greater(), key);
    for (const Token &token : sorted) {
      keys.push_back(token.*key);
      sums.push_back(sums.back() + token.*end);
    }
  }
  double getTotal() const { return sums.back(); }
  std::pair<double, double> than(double key) const {
    size_t count = llvm::lower_bound(keys, key, std::greater()) - keys.begin();
    return {double(count), sums[count]};
  }

private:
  std::vector<double> keys, sums = {0};
};

/// Zeroes the `value` of each token that the reference drops, the `low` of each
/// that a device may, and the `high` of each that it must. `isExact` if the
/// logits are.
void limit(std::vector<Token> &tokens, Real count, Real share, bool isExact) {
  if (count.low <= 0)
    count = {count.value > 0 ? count.value : INFINITY,
             count.high > 0 ? 1 : INFINITY, INFINITY};
  share.low = share.mayBeNaN ? 0 : share.low;
  Likelier own(tokens, &Token::value, &Token::logit),
      least(tokens, &Token::low, &Token::low),
      most(tokens, &Token::high, &Token::high);
  auto keeps = [](std::pair<double, double> likelier, double k, double p,
                  double total) {
    return likelier.first == 0 ||
           (likelier.first < k && (p >= 1 || likelier.second < p * total));
  };
  for (Token &token : tokens) {
    // A token is not likelier than itself, nor than one with the same logit.
    std::pair<double, double> possible =
        isExact ? own.than(token.logit) : most.than(token.low);
    bool mustStay = keeps(possible, count.low, share.low,
                          least.getTotal() * (1 - 2 * tolerance));
    bool mayStay = keeps(least.than(token.high), count.high, share.high,
                         most.getTotal() * (1 + 2 * tolerance));
    token = {
        keeps(own.than(token.logit), count.value, share.value, own.getTotal())
            ? token.value
            : 0,
        mustStay && token.low > leastWeight ? token.low : 0,
        mayStay ? token.high : 0};
  }
}

/// The reference's token, and a flag for each that a device may draw.
std::pair<int64_t, std::vector<bool>> draw(ArrayRef<Token> tokens,
                                           const Real &uniform) {
  Token total = {0, 0, 0}, before = total;
  auto add = [](Token &sum, const Token &term) {
    sum = {sum.value + term.value, sum.low + term.low, sum.high + term.high};
  };
  for (const Token &token : tokens)
    add(total, token);
  auto clamp = [](double u) { return u > 0 ? std::min(u, 1.0) : 0; };
  int64_t own = 0;
  std::vector<bool> mayCome;
  for (auto [i, token] : llvm::enumerate(tokens)) {
    if (token.value > 0 && before.value <= clamp(uniform.value) * total.value)
      own = int64_t(i);
    // The least share of the total that comes before it, and the most through
    // it.
    double start = before.low / (before.low + total.high - before.high);
    add(before, token);
    double end = before.high / (before.high + total.low - before.low);
    mayCome.push_back(
        token.high > 0x1p-150 && !(start > clamp(uniform.high) + tolerance) &&
        !(end < clamp(uniform.mayBeNaN ? 0 : uniform.low) - tolerance));
  }
  return {own, mayCome};
}

Error sample(mlir::opk::SampleOp op, Evaluation &evaluation) {
  const BoundedTensor &logits = evaluation[op.getLogits()],
                      &uniform = evaluation[op.getUniform()];
  const BoundedTensor *topK = evaluation.find(op.getTopK()),
                      *topP = evaluation.find(op.getTopP());
  ArrayRef<int64_t> rows = logits.getShape().drop_back();
  llvm::SmallVector<View> views;
  for (const BoundedTensor *given : {topK, topP}) {
    views.emplace_back(given ? given->getShape() : ArrayRef<int64_t>());
    if (Error error = checkBroadcasts(views.back().shape, rows))
      return error;
  }
  if (Error error = llvm::joinErrors(checkShapes(&uniform, rows),
                                     evaluation.allocate(rows)))
    return error;

  BoundedTensor &y = evaluation.getResult();
  int64_t n = logits.getShape().back();
  std::vector<std::vector<bool>> mayCome(y.size());
  forEachElement(rows, views, [&](int64_t i, ArrayRef<int64_t> at) {
    auto row = llvm::map_to_vector<0>(llvm::seq(i * n, (i + 1) * n),
                                      [&](int64_t j) { return logits[j]; });
    bool isExact = llvm::all_of(row, std::mem_fn(&Real::isCertain));
    if (llvm::any_of(
            row,
            [](const Real &x) { return x.mayBeNaN || x.high == INFINITY; }) ||
        llvm::all_of(row, [](const Real &x) { return x.low == -INFINITY; })) {
      evaluation.raise(i, isExact);
      return y.widen(i, {0, 0, isExact ? 0 : double(n - 1)});
    }
    std::vector<Token> tokens = weigh(row);
    limit(tokens, topK ? (*topK)[at[0]] : 0, topP ? (*topP)[at[1]] : 1,
          isExact);
    int64_t own = 0;
    std::tie(own, mayCome[i]) = draw(tokens, uniform[i]);
    y.setBits(i, own);
    for (int64_t j = 0; j < n; ++j)
      if (mayCome[i][j])
        y.widen(i, double(j));
  });
  y.setCondition(
      [mayCome = std::move(mayCome)](const host::Tensor &actual) -> Error {
        for (auto [i, flags] : llvm::enumerate(mayCome))
          if (int64_t token = actual.getInteger(int64_t(i));
              !flags.empty() && !flags[token])
            return makeError("row {0} has the token {1}, which is not kept", i,
                             token);
        return Error::success();
      });
  return Error::success();
}

} // namespace

void addOpkRandomRules(Rules &rules) {
  rules.add(randomBits);
  rules.add(sample);
}

} // namespace opk::reference
