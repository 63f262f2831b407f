//===- Shuffles.h - What a warp does with shuffles alone ------------------===//

#ifndef OPK_LIB_CONVERSION_GPUTONVVM_SHUFFLES_H
#define OPK_LIB_CONVERSION_GPUTONVVM_SHUFFLES_H

#include "opk/Dialect/Kernel/IR/Reducer.h"
#include "opk/Support/Words.h"

namespace mlir::opk::kernel {

/// The lanes that work together: those whose numbers differ only in the bits
/// from `low` up to, but not including, `high`. Both are powers of two, of type
/// index.
struct LaneGroup {
  Expr low, high;
};

/// Merges each lane's `states` with those of the others, by a butterfly, which
/// leaves the same bits in each.
Reducer::State mergeLanes(Reducer &reducer, ArrayRef<Reducer::State> states,
                          LaneGroup lanes);

/// The same for a whole warp, by the `redux` instruction, if `op` only takes
/// the least or the greatest of each of some i32.
std::optional<Reducer::State> findExtremes(ImplicitLocOpBuilder &b,
                                           Reduction op,
                                           const Reducer::State &state);

/// The merged state of the lanes before `lane`, and that of them all.
std::pair<Reducer::State, Reducer::State>
scanLanes(Reducer &reducer, Reducer::State state, Expr lane, LaneGroup lanes);

void lowerFindDigit(FindDigitOp op);
void lowerGroupReduce(GroupReduceOp op);

} // namespace mlir::opk::kernel

#endif // OPK_LIB_CONVERSION_GPUTONVVM_SHUFFLES_H
