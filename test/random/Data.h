//===- Data.h - The elements of arguments and constants -------------------===//

#ifndef OPK_TEST_RANDOM_DATA_H
#define OPK_TEST_RANDOM_DATA_H

#include "Choices.h"

#include "opk/Host/Tensor.h"

namespace opk::tester {

/// What an op needs of its operand, for its result to be worth checking.
enum class Fill : uint8_t {
  /// Of either sign or of one, with ties or without, or with special values.
  Any,
  Positive,
  /// Long products stay in range.
  Factors,
  /// Each matrix has one large element in each row and column.
  Invertible,
};

host::Tensor drawData(Choices &choices, const host::TensorSpec &spec,
                      Fill fill);

/// Integers from `low` to `high`, and now and then one outside.
host::Tensor drawIndices(Choices &choices, const host::TensorSpec &spec,
                         int64_t low, int64_t high);

} // namespace opk::tester

#endif // OPK_TEST_RANDOM_DATA_H
