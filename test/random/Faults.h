//===- Faults.h - Mistakes that the tester must notice --------------------===//

#ifndef OPK_TEST_RANDOM_FAULTS_H
#define OPK_TEST_RANDOM_FAULTS_H

#include "Options.h"

#include "mlir/IR/Operation.h"

namespace opk::tester {

/// Makes `fault` in `function`, if `pass`, which has just run, is the one that
/// might have made it.
void plant(Fault fault, llvm::StringRef pass, mlir::Operation *function);

} // namespace opk::tester

#endif // OPK_TEST_RANDOM_FAULTS_H
