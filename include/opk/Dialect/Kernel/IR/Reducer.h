//===- Reducer.h - Builds the merging of a reduction's states -------------===//

#ifndef OPK_DIALECT_KERNEL_IR_REDUCER_H
#define OPK_DIALECT_KERNEL_IR_REDUCER_H

#include "opk/Dialect/Kernel/IR/KernelOps.h"

namespace mlir::opk::kernel {

/// Builds a copy of the elementwise `op` on `operands`. If any is a vector, so
/// are the results, and the scalar operands are broadcast.
SmallVector<Value> cloneElementwise(ImplicitLocOpBuilder &b, Operation *op,
                                    ValueRange operands);

/// `value` as a vector of `width` lanes, if it is not one already.
Value widen(ImplicitLocOpBuilder &b, Value value, int64_t width);

/// Gives `target` copies of the regions of `source`.
void copyRegions(Reduction source, Reduction target, IRMapping &mapping);

/// Inlines a reduction's regions, on scalars or lane by lane on vectors.
class Reducer {
public:
  using State = SmallVector<Value, 2>;
  /// Merges a group of states by the combiner alone. If a number is given, only
  /// that value of the result will be used.
  using Gather = function_ref<State(ArrayRef<State>, std::optional<size_t>)>;

  /// `outer` stands in for values that the regions take from around `op`.
  Reducer(ImplicitLocOpBuilder &b, Reduction op,
          const IRMapping *outer = nullptr)
      : b(b), op(op), outer(outer) {}

  /// The identities, with the given scalar or vector types.
  State getIdentity(TypeRange types);
  /// `state` where `valid`, and the identity elsewhere.
  State mask(const State &state, Value valid);

  /// Applies the combiner, which takes no account of rescaling.
  State combine(const State &x, const State &y);
  /// The same, over a balanced tree of one or more states.
  State combine(ArrayRef<State> states);

  /// Merges `states` by `gather`, which may bring in other lanes or threads.
  /// With rescaling it gathers twice: the references, and then the rescaled
  /// terms.
  State merge(ArrayRef<State> states, Gather gather);
  /// The same for states that are all at hand.
  State merge(ArrayRef<State> states) {
    return merge(states, [&](ArrayRef<State> group, std::optional<size_t>) {
      return combine(group);
    });
  }

private:
  State apply(Region &region, ValueRange arguments);

  ImplicitLocOpBuilder &b;
  Reduction op;
  const IRMapping *outer;
};

} // namespace mlir::opk::kernel

#endif // OPK_DIALECT_KERNEL_IR_REDUCER_H
