//===- Explain.h - A call's launches, for people --------------------------===//

#ifndef OPK_HOST_EXPLAIN_H
#define OPK_HOST_EXPLAIN_H

#include "opk/Host/Module.h"

namespace opk::host {

/// Prints each launch, indented under the conditionals and loops around it.
/// `bandwidth` is as `driver::Device` has it.
void printLaunches(llvm::raw_ostream &stream,
                   llvm::ArrayRef<LaunchRecord> launches,
                   uint64_t bandwidth = 0);

/// `driver`, but with every step of a plan accepted and ignored.
opk_driver withoutLaunches(opk_driver driver);

/// Gives each tensor of `call`, and its workspace, an address with no memory
/// behind it, which suits only a driver `withoutLaunches`.
void placeNowhere(Call &call);

} // namespace opk::host

#endif // OPK_HOST_EXPLAIN_H
