//===- Coverage.h - Measures what a case is worth -------------------------===//

#ifndef OPK_TEST_RANDOM_COVERAGE_H
#define OPK_TEST_RANDOM_COVERAGE_H

#include "Tally.h"

#include "opk/Host/Device.h"
#include "opk/Reference/Reference.h"

namespace opk::tester {

/// Every op of the opk dialect gets an entry, even if that is zero.
void countOps(mlir::ModuleOp program, Tally &tally);

/// By the family of their schedules, which leaves out the sizes.
void countLaunches(llvm::ArrayRef<host::LaunchRecord> launches, Tally &tally);

/// By how much of each a wrong number could pass for.
void countResults(const reference::Prediction &prediction, Tally &tally);

} // namespace opk::tester

#endif // OPK_TEST_RANDOM_COVERAGE_H
