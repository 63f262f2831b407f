//===- Choices.h - Every decision that makes a case -----------------------===//
//
// A case is a function of its choices, and any choices make a valid case. The
// choice 0 is always the plainest. So a failure is shrunk by editing numbers,
// with no knowledge of the ops.
//
//===----------------------------------------------------------------------===//

#ifndef OPK_TEST_RANDOM_CHOICES_H
#define OPK_TEST_RANDOM_CHOICES_H

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/STLFunctionalExtras.h"
#include "llvm/ADT/StringRef.h"

#include <optional>
#include <random>
#include <vector>

namespace opk::tester {

/// One row for each part of a case, so that a change to one part leaves the
/// choices of the others in place. A row reads as zeros past its end.
using Tape = std::vector<std::vector<uint32_t>>;

/// The rows of a tape. Each from `FirstStep` on makes one step of the program.
enum Row : uint8_t { Setting, Signature, FirstStep };

inline constexpr size_t maxSteps = 12;

/// As `1.0.3,,2.7`.
std::string formatTape(const Tape &tape);
std::optional<Tape> parseTape(llvm::StringRef text);

class Choices {
public:
  /// Draws at random.
  explicit Choices(uint64_t seed);
  /// Repeats `given`, as far as its numbers are in range.
  explicit Choices(Tape given);

  /// From 0 to `limit` - 1, evenly.
  int64_t below(int64_t limit);
  /// An index into `weights`, in proportion to them.
  size_t weighted(llvm::ArrayRef<unsigned> weights);
  bool oneIn(unsigned count) { return weighted({count - 1, 1}) != 0; }

  template <typename T>
  T pick(const std::vector<T> &options) {
    return options[below(std::ssize(options))];
  }

  /// Runs `draw` on another row.
  void inRow(size_t other, llvm::function_ref<void()> draw);
  /// Runs `draw` on the row of the next step. False if there is none.
  bool inNextStep(llvm::function_ref<void()> draw);

  /// The choices so far, with no zeros at the end of a row.
  Tape getTape() const;

private:
  uint32_t choose(size_t limit, llvm::function_ref<uint64_t()> drawAtRandom);

  std::optional<std::mt19937_64> engine;
  Tape given, taken;
  size_t row = Setting, nextStep = FirstStep;
};

} // namespace opk::tester

#endif // OPK_TEST_RANDOM_CHOICES_H
