//===- FuzzTensorSpec.cpp - Fuzzes specifications such as 4x16xf32 --------===//

#include "opk/Host/Tensor.h"

using namespace opk::host;

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const char *data, size_t size) {
  std::optional<TensorSpec> spec = TensorSpec::parse({data, size});
  if (!spec)
    return 0;
  assert(TensorSpec::parse(spec->str()) == spec);
  if (llvm::errorToBool(spec->checkFits()) || spec->getByteSize() > 4096)
    return 0;
  Tensor tensor = Tensor::random(*spec, size);
  assert(std::ssize(tensor.getBytes()) == spec->getByteSize());
  return 0;
}
