//===- Npy.h - NumPy's .npy files -----------------------------------------===//

#ifndef OPK_HOST_NPY_H
#define OPK_HOST_NPY_H

#include "opk/Host/Tensor.h"

namespace opk::host {

/// Reads an array of `type`, in either byte order and either axis order. The
/// format has no bf16 or fp8, which travel as f32 values that they hold
/// exactly.
llvm::Expected<Tensor> readNpy(llvm::StringRef path, ElementType type);

/// Writes each tensor to its path. No file is replaced until all are written.
llvm::Error writeNpy(llvm::ArrayRef<std::string> paths,
                     llvm::ArrayRef<Tensor> tensors);

} // namespace opk::host

#endif // OPK_HOST_NPY_H
