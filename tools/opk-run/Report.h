//===- Report.h - What opk-run prints -------------------------------------===//
//
// What was asked for goes to standard output, and all else to standard error.
//
//===----------------------------------------------------------------------===//

#ifndef OPK_TOOLS_OPK_RUN_REPORT_H
#define OPK_TOOLS_OPK_RUN_REPORT_H

#include "opk/Host/Timing.h"

namespace opk::run {

void reportDataError(const host::DataError &error);

/// `note`, unless it is empty, says why this device was chosen.
void reportDevice(const host::Device &device, bool isEmulator,
                  llvm::StringRef note);

void reportLaunches(host::Device &device, size_t workspaceSize);
void reportResults(llvm::ArrayRef<host::Tensor> results);
void reportCheckPassed(llvm::ArrayRef<host::Tensor> results, unsigned opsAlone);
void reportTiming(const host::Timing &timing);

} // namespace opk::run

#endif // OPK_TOOLS_OPK_RUN_REPORT_H
