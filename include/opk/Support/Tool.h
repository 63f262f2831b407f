//===- Tool.h - What the command-line tools have in common ----------------===//

#ifndef OPK_SUPPORT_TOOL_H
#define OPK_SUPPORT_TOOL_H

#include "llvm/Support/Error.h"
#include "llvm/Support/InitLLVM.h"
#include "llvm/Support/MemoryBuffer.h"

namespace opk {

/// The most bytes in a program's text, or in any input that is not a file.
constexpr size_t maxProgramBytes = size_t(64) << 20;

enum ExitCode : uint8_t { Success = 0, Failure = 1, WrongUsage = 2 };

/// Lives for all of `main`. It makes a lack of memory or of room for a file an
/// ordinary error, with exit code 1, where LLVM would see a crash.
class InitTool {
public:
  InitTool(const char *name, int &argc, char **&argv);

private:
  llvm::InitLLVM llvm;
};

/// Prints an error under the tool's name, and returns `code`.
ExitCode fail(const llvm::Twine &message, ExitCode code = Failure);
ExitCode fail(llvm::Error error, ExitCode code = Failure);

/// Reads a program or a module, or standard input for "-". A byte-order mark is
/// dropped.
llvm::Expected<std::unique_ptr<llvm::MemoryBuffer>>
readProgramFile(llvm::StringRef path);

/// The same, for a type that has a `parse`.
template <typename File>
llvm::Expected<File> readFile(llvm::StringRef path) {
  auto text = readProgramFile(path);
  if (!text)
    return text.takeError();
  return File::parse(**text);
}

} // namespace opk

#endif // OPK_SUPPORT_TOOL_H
