//===- Choices.cpp - Every decision that makes a case ---------------------===//

#include "Choices.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/SaveAndRestore.h"

namespace opk::tester {

std::string formatTape(const Tape &tape) {
  auto formatRow = [](llvm::ArrayRef<uint32_t> row) {
    return llvm::formatv("{0:$[.]}", llvm::iterator_range(row)).str();
  };
  return llvm::join(llvm::map_range(tape, formatRow), ",");
}

std::optional<Tape> parseTape(llvm::StringRef text) {
  Tape tape;
  for (llvm::StringRef rest : llvm::split(text, ',')) {
    std::vector<uint32_t> &row = tape.emplace_back();
    for (; !rest.empty(); rest.consume_front("."))
      if (rest.consumeInteger(10, row.emplace_back()))
        return std::nullopt;
  }
  return tape.size() > FirstStep ? std::optional(tape) : std::nullopt;
}

Choices::Choices(uint64_t seed)
    : engine(seed), taken(FirstStep + 1 + (*engine)() % maxSteps) {}

Choices::Choices(Tape given)
    : given(std::move(given)), taken(this->given.size()) {}

uint32_t Choices::choose(size_t limit,
                         llvm::function_ref<uint64_t()> drawAtRandom) {
  size_t column = taken[row].size();
  uint64_t choice = engine                       ? drawAtRandom()
                    : column < given[row].size() ? given[row][column]
                                                 : 0;
  return taken[row].emplace_back(std::min<uint64_t>(choice, limit - 1));
}

int64_t Choices::below(int64_t limit) {
  assert(limit > 0 && "nothing to choose from");
  return choose(limit, [&] { return (*engine)() % limit; });
}

size_t Choices::weighted(llvm::ArrayRef<unsigned> weights) {
  return choose(weights.size(), [&] {
    size_t index = 0;
    for (uint64_t rest = (*engine)() % llvm::sum_of(weights);
         rest >= weights[index]; ++index)
      rest -= weights[index];
    return index;
  });
}

void Choices::inRow(size_t other, llvm::function_ref<void()> draw) {
  llvm::SaveAndRestore place(row, other);
  draw();
}

bool Choices::inNextStep(llvm::function_ref<void()> draw) {
  if (nextStep == taken.size())
    return false;
  inRow(nextStep++, draw);
  return true;
}

Tape Choices::getTape() const {
  Tape tape = taken;
  for (std::vector<uint32_t> &numbers : tape)
    while (!numbers.empty() && numbers.back() == 0)
      numbers.pop_back();
  return tape;
}

} // namespace opk::tester
