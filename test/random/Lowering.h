//===- Lowering.h - Compiles a program for one call -----------------------===//

#ifndef OPK_TEST_RANDOM_LOWERING_H
#define OPK_TEST_RANDOM_LOWERING_H

#include "Case.h"
#include "Options.h"
#include "Variants.h"

namespace opk::tester {

/// The bytes of a module file, from the compiler's own pipeline. Between its
/// passes, schedules are forced, variants are pruned and faults are planted.
mlir::FailureOr<std::string> lower(mlir::ModuleOp program, const Case &drawn,
                                   const Options &options, Launcher launch);

} // namespace opk::tester

#endif // OPK_TEST_RANDOM_LOWERING_H
