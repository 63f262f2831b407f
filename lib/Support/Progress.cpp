//===- Progress.cpp - Tells a terminal what is taking long ----------------===//

#include "opk/Support/Progress.h"

#include "llvm/Support/Process.h"

#include <condition_variable>
#include <cstdio>

namespace opk {

Progress::Progress(llvm::StringRef tool) {
  if (llvm::sys::Process::StandardErrIsDisplayed())
    reporter = std::jthread(
        [this, tool](const std::stop_token &stop) { report(tool, stop); });
}

void Progress::setStage(const llvm::Twine &next) {
  std::scoped_lock lock(mutex);
  stage = next.str();
}

void Progress::report(llvm::StringRef tool, const std::stop_token &stop) {
  auto start = std::chrono::steady_clock::now();
  std::condition_variable_any alarm;
  std::unique_lock lock(mutex);
  for (int seconds = 3;; seconds += std::min(seconds, 30)) {
    alarm.wait_until(lock, stop, start + std::chrono::seconds(seconds),
                     [] { return false; });
    if (stop.stop_requested())
      return;
    // Whole lines, which need no care from whoever else prints.
    std::fprintf(stderr, "%s: still %s, after %d s\n", tool.str().c_str(),
                 stage.c_str(), seconds);
  }
}

} // namespace opk
