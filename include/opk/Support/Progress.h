//===- Progress.h - Tells a terminal what is taking long ------------------===//

#ifndef OPK_SUPPORT_PROGRESS_H
#define OPK_SUPPORT_PROGRESS_H

#include "llvm/ADT/Twine.h"

#include <mutex>
#include <string>
#include <thread>

namespace opk {

/// While it lives, says every few seconds which stage the work is in. It is
/// silent about quick work, and wherever standard error is not a terminal.
class Progress {
public:
  explicit Progress(llvm::StringRef tool);

  /// `next` follows "still", as "compiling" does. Any thread may call this.
  void setStage(const llvm::Twine &next);

private:
  void report(llvm::StringRef tool, const std::stop_token &stop);

  std::mutex mutex;
  std::string stage = "reading the program";
  std::jthread reporter;
};

} // namespace opk

#endif // OPK_SUPPORT_PROGRESS_H
