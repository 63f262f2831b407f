//===- Shrink.h - Makes a failing case small ------------------------------===//

#ifndef OPK_TEST_RANDOM_SHRINK_H
#define OPK_TEST_RANDOM_SHRINK_H

#include "Case.h"

namespace opk::tester {

/// The smallest case that `stillFails`, of at most `trials` that are tried.
Case shrink(Case failing, unsigned trials,
            llvm::function_ref<bool(const Case &)> stillFails);

} // namespace opk::tester

#endif // OPK_TEST_RANDOM_SHRINK_H
