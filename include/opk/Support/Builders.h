//===- Builders.h - Small pieces of thread-level code ---------------------===//

#ifndef OPK_SUPPORT_BUILDERS_H
#define OPK_SUPPORT_BUILDERS_H

#include "opk/Support/Expr.h"

namespace mlir::opk {

/// The values of `build` if `condition` holds, and otherwise those of
/// `otherwise`, or zeros without one.
using ValuesBuilder = function_ref<SmallVector<Value>()>;
SmallVector<Value> buildIf(Expr condition, ValuesBuilder build,
                           ValuesBuilder otherwise = nullptr);

/// Builds effects that happen only if `condition` holds.
void buildWhen(Expr condition, function_ref<void()> build);

/// Inline PTX that has effects, and gives a value if a `result` type is named.
Value buildPtx(ImplicitLocOpBuilder &b, StringRef text, ValueRange operands,
               StringRef constraints, Type result = {});

/// Erases the ops of `block` that no output needs.
void eraseDeadOps(Block &block);

/// Folds the elementwise ops of `block`, in their order.
void foldArithmetic(Block &block);

/// The vector whose lanes are `lanes`.
Value pack(ImplicitLocOpBuilder &b, ValueRange lanes);

} // namespace mlir::opk

#endif // OPK_SUPPORT_BUILDERS_H
