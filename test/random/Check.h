//===- Check.h - Runs a case against the reference ------------------------===//

#ifndef OPK_TEST_RANDOM_CHECK_H
#define OPK_TEST_RANDOM_CHECK_H

#include "Case.h"
#include "Options.h"
#include "Tally.h"

namespace opk::tester {

/// Runs the program as a whole, twice, and then each op alone. A message
/// starts with the stage that failed, and a colon.
llvm::Error check(const Case &drawn, const Options &options, Tally &tally);

/// Offers MLIR's own flags, such as `--mlir-print-ir-after-all`.
void registerCompilerFlags();

} // namespace opk::tester

#endif // OPK_TEST_RANDOM_CHECK_H
