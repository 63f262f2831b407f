//===- Tool.cpp - What the command-line tools have in common --------------===//

#include "opk/Support/Tool.h"

#include "llvm/ADT/ScopeExit.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Signals.h"
#include "llvm/Support/WithColor.h"

#include <csignal>
#include <cstdio>

namespace opk {

namespace fs = llvm::sys::fs;
using Buffer = std::unique_ptr<llvm::MemoryBuffer>;

static const char *toolName = "";

/// Allocates nothing, and may run on any thread.
static void printFatalError(void *, const char *reason, bool) {
  std::fprintf(stderr, "%s: error: %s\n", toolName, reason);
}

[[noreturn]] static void exitOutOfMemory(void *, const char *, bool) {
  printFatalError(nullptr, "out of memory", false);
  llvm::sys::RunInterruptHandlers();
  std::_Exit(Failure);
}

InitTool::InitTool(const char *name, int &argc, char **&argv)
    : llvm(argc, argv) {
  toolName = name;
  std::signal(SIGXFSZ, SIG_IGN);
  llvm::install_fatal_error_handler(printFatalError);
  llvm::install_bad_alloc_error_handler(exitOutOfMemory);
}

ExitCode fail(const llvm::Twine &message, ExitCode code) {
  llvm::outs().flush();
  llvm::WithColor::error(llvm::errs(), toolName) << message << "\n";
  return code;
}

ExitCode fail(llvm::Error error, ExitCode code) {
  return fail(toString(std::move(error)), code);
}

/// Reads a pipe or a device, which may have no end.
static llvm::Expected<Buffer> readStream(fs::file_t file,
                                         llvm::StringRef name) {
  std::string bytes;
  while (bytes.size() <= maxProgramBytes) {
    char chunk[fs::DefaultReadChunkSize];
    llvm::Expected<size_t> count = fs::readNativeFile(file, chunk);
    if (!count)
      return count.takeError();
    if (*count == 0)
      return llvm::MemoryBuffer::getMemBufferCopy(bytes, name);
    bytes.append(chunk, *count);
  }
  return llvm::createStringError("it goes on for more than %zu MiB",
                                 maxProgramBytes >> 20);
}

static llvm::Expected<Buffer> readBytes(llvm::StringRef path) {
  if (path == "-")
    return readStream(fs::getStdinHandle(), "<stdin>");
  if (fs::is_regular_file(path))
    return errorOrToExpected(llvm::MemoryBuffer::getFile(path));
  llvm::Expected<fs::file_t> file = fs::openNativeFileForRead(path);
  if (!file)
    return file.takeError();
  llvm::scope_exit close([&] { std::ignore = fs::closeFile(*file); });
  return readStream(*file, path);
}

llvm::Expected<Buffer> readProgramFile(llvm::StringRef path) {
  llvm::Expected<Buffer> file = readBytes(path);
  if (!file)
    return llvm::createStringError("cannot read " + path + ": " +
                                   toString(file.takeError()));
  if (llvm::StringRef text = (*file)->getBuffer();
      text.consume_front("\xEF\xBB\xBF"))
    return llvm::MemoryBuffer::getMemBufferCopy(text,
                                                (*file)->getBufferIdentifier());
  return file;
}

} // namespace opk
