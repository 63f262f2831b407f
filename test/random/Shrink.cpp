//===- Shrink.cpp - Makes a failing case small ----------------------------===//

#include "Shrink.h"

#include <set>

namespace opk::tester {
namespace {

/// Fewer lines come first, then fewer elements, and then plainer choices.
auto measure(const Case &drawn) {
  int64_t elements = 0, sum = 0;
  for (const host::Tensor &argument : drawn.arguments)
    elements += argument.size() + 1;
  for (const std::vector<uint32_t> &row : drawn.tape)
    sum += llvm::sum_of(row);
  return std::tuple(llvm::count(drawn.program, '\n'), elements,
                    drawn.tape.size(), sum);
}

class Shrinker {
public:
  Shrinker(Case failing, unsigned trials,
           llvm::function_ref<bool(const Case &)> stillFails)
      : best(std::move(failing)), trials(trials), stillFails(stillFails) {}

  Case shrink() && {
    for (Tape before; trials != 0 && before != best.tape;) {
      before = best.tape;
      dropSteps();
      for (size_t row = 0; row < best.tape.size(); ++row)
        simplify(row);
    }
    return std::move(best);
  }

private:
  bool attempt(llvm::function_ref<void(Tape &)> edit) {
    Tape tape = best.tape;
    edit(tape);
    Case next = Case::draw(Choices(std::move(tape)));
    if (trials == 0 || measure(next) >= measure(best) ||
        !tried.insert(next.tape).second)
      return false;
    --trials;
    if (!stillFails(next))
      return false;
    best = std::move(next);
    return true;
  }

  void dropSteps() {
    for (size_t count : {4, 2, 1})
      for (size_t end = best.tape.size(); end >= FirstStep + count;) {
        if (best.tape.size() > FirstStep + count && attempt([&](Tape &tape) {
              tape.erase(tape.begin() + int64_t(end - count),
                         tape.begin() + int64_t(end));
            }))
          end -= count;
        else
          --end;
      }
  }

  void simplify(size_t row) {
    if (attempt([&](Tape &tape) { tape[row].clear(); }))
      return;
    for (size_t i = 0; i < best.tape[row].size(); ++i) {
      auto lower = [&](uint32_t divisor) {
        return i < best.tape[row].size() && best.tape[row][i] != 0 &&
               attempt([&](Tape &tape) { tape[row][i] /= divisor; });
      };
      if (!lower(UINT32_MAX))
        while (lower(2))
          ;
    }
  }

  Case best;
  unsigned trials;
  llvm::function_ref<bool(const Case &)> stillFails;
  std::set<Tape> tried;
};

} // namespace

Case shrink(Case failing, unsigned trials,
            llvm::function_ref<bool(const Case &)> stillFails) {
  return Shrinker(std::move(failing), trials, stillFails).shrink();
}

} // namespace opk::tester
