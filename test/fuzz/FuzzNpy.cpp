//===- FuzzNpy.cpp - Fuzzes the reader of .npy files ----------------------===//

#include "opk/Host/Npy.h"

#include <sys/mman.h>
#include <unistd.h>

using namespace opk::host;

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const char *data, size_t size) {
  static const int file = memfd_create("npy", 0);
  static const std::string path = "/proc/self/fd/" + std::to_string(file);
  if (ftruncate(file, 0) != 0 || pwrite(file, data, size, 0) != ssize_t(size))
    std::abort();

  for (ElementType type : allElementTypes) {
    llvm::Expected<Tensor> tensor = readNpy(path, type);
    if (!tensor) {
      std::string message = toString(tensor.takeError());
      assert(message.size() > path.size() + 2);
      continue;
    }
    assert(tensor->getType() == type && tensor->getBytes().size() < size);
    for (int64_t i = 0; i < tensor->size(); ++i)
      assert(type != ElementType::I1 || tensor->getBits(i) <= 1);
  }
  return 0;
}
