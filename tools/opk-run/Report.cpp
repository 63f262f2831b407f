//===- Report.cpp - What opk-run prints -----------------------------------===//

#include "Report.h"

#include "opk/Host/Explain.h"
#include "opk/Support/Tool.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/FormatVariadic.h"

namespace opk::run {

using llvm::formatv;

void reportDataError(const host::DataError &error) {
  fail(formatv("{0}: data error in {1}: {2} at index {3}", error.location,
               error.op, error.message, error.index));
}

void reportDevice(const host::Device &device, bool isEmulator,
                  llvm::StringRef note) {
  llvm::errs() << "opk-run: running on ";
  if (isEmulator)
    llvm::errs() << "the emulator";
  else
    llvm::errs() << formatv("{0} (sm_{1})", device.getName(),
                            device.getProperties().architecture);
  if (!note.empty())
    llvm::errs() << " (" << note << ")";
  llvm::errs() << "\n";
}

void reportLaunches(host::Device &device, size_t workspaceSize) {
  std::vector<host::LaunchRecord> launches = device.takeLaunches();
  host::printLaunches(llvm::outs(), launches, device.getProperties().bandwidth);
  if (launches.empty())
    llvm::outs() << "no launches\n";
  llvm::outs() << formatv("workspace: {0} bytes\n", workspaceSize);
}

void reportResults(llvm::ArrayRef<host::Tensor> results) {
  constexpr int64_t maxShown = 8;
  for (auto [i, result] : llvm::enumerate(results)) {
    llvm::outs() << formatv("result {0}: {1} = [", i, result.getSpec().str());
    for (int64_t j = 0; j < std::min(result.size(), maxShown); ++j)
      llvm::outs() << (j == 0 ? "" : ", ") << result.formatElement(j);
    llvm::outs() << (result.size() > maxShown ? ", ...]\n" : "]\n");
  }
}

void reportCheckPassed(llvm::ArrayRef<host::Tensor> results,
                       unsigned opsAlone) {
  int64_t count = 0;
  for (const host::Tensor &result : results)
    count += result.size();
  llvm::outs() << formatv("check passed: {0} element{1} within bounds", count,
                          count == 1 ? "" : "s");
  if (opsAlone != 0)
    llvm::outs() << formatv(", and each of {0} ops alone", opsAlone);
  llvm::outs() << "\n";
}

void reportTiming(const host::Timing &timing) {
  llvm::outs() << formatv(
      "time: {0:F2} us a call, {1:F1} GB/s (median of {2} replays of {3} calls "
      "over {4} buffer sets)\n",
      timing.microseconds, double(timing.bytes) / timing.microseconds / 1e3,
      timing.replays, timing.callsPerReplay, timing.bufferSets);
}

} // namespace opk::run
