//===- Child.cpp - Work in a process of its own ---------------------------===//

#include "Child.h"

#include "llvm/ADT/SmallString.h"
#include "llvm/Support/Error.h"
#include "llvm/Support/FileSystem.h"

#include <csignal>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

namespace opk::tester {

static void require(bool hasSucceeded) {
  if (!hasSucceeded)
    llvm::reportFatalUsageError(llvm::createStringError(
        "cannot run a process: " + llvm::errnoAsErrorCode().message()));
}

Child::Child(llvm::function_ref<void(llvm::raw_ostream &)> work) {
  llvm::outs().flush();
  int ends[2];
  require(pipe(ends) == 0);
  process = fork();
  require(process >= 0);
  if (process == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    llvm::raw_fd_ostream reply(ends[1], /*shouldClose=*/false,
                               /*unbuffered=*/true);
    work(reply);
    llvm::outs().flush();
    _exit(0);
  }
  close(ends[1]);
  replies = ends[0];
}

Child::Ending Child::wait() const {
  llvm::SmallString<0> reply;
  require(!errorToBool(llvm::sys::fs::readNativeFileToEOF(replies, reply)));
  close(replies);
  int status = 0;
  require(waitpid(process, &status, 0) == process);
  return {std::string(reply), WIFSIGNALED(status) ? WTERMSIG(status) : 0};
}

} // namespace opk::tester
