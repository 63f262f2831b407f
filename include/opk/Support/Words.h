//===- Words.h - Values as 32-bit words, and shuffles of them -------------===//

#ifndef OPK_SUPPORT_WORDS_H
#define OPK_SUPPORT_WORDS_H

#include "opk/Support/Expr.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"

namespace mlir::opk {

/// How many words hold values of `types`. A lane takes at least one.
int64_t countWords(TypeRange types);
/// The low word of a value comes first.
SmallVector<Value> toWords(ImplicitLocOpBuilder &b, ValueRange values);
SmallVector<Value> fromWords(ImplicitLocOpBuilder &b, ValueRange words,
                             TypeRange types);

/// The `values` of another lane. The whole warp takes part.
SmallVector<Value> shuffle(ValueRange values, Expr lane, gpu::ShuffleMode mode);

} // namespace mlir::opk

#endif // OPK_SUPPORT_WORDS_H
