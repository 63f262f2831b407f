//===- Case.h - A program, its arguments, and how it is run ---------------===//

#ifndef OPK_TEST_RANDOM_CASE_H
#define OPK_TEST_RANDOM_CASE_H

#include "Choices.h"
#include "Environment.h"
#include "StagedCall.h"

namespace opk::tester {

/// Who chooses the kernels' schedules.
enum class Scheduling : uint8_t {
  Heuristics,
  /// Each kernel gets one that the heuristics have for any size at all, which
  /// brings the schedules of large tensors within reach of small ones.
  Forced,
  Fallback,
};

struct Case {
  static Case draw(Choices choices);

  /// All but the arguments' elements, as a program with comments.
  std::string str() const;

  Tape tape;
  std::string program;
  std::vector<host::Tensor> arguments;
  test::Layout layout;
  test::Conditions conditions;
  Scheduling scheduling = Scheduling::Heuristics;
  /// Decides which schedules are forced.
  uint64_t scheduleSeed = 0;
};

} // namespace opk::tester

#endif // OPK_TEST_RANDOM_CASE_H
