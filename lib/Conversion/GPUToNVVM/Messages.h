//===- Messages.h - Values that pass between blocks -----------------------===//
//
// A message in global memory needs no fence, since each word travels in one
// 8-byte access with the tag that shows it to have arrived. Its memory starts
// out zero.
//
//===----------------------------------------------------------------------===//

#ifndef OPK_LIB_CONVERSION_GPUTONVVM_MESSAGES_H
#define OPK_LIB_CONVERSION_GPUTONVVM_MESSAGES_H

#include "opk/Support/Expr.h"

namespace mlir::opk {

/// The bytes of memory that a word of a message takes.
constexpr int64_t messageWordBytes = 8;

void sendMessage(ImplicitLocOpBuilder &b, ValueRange values, Value address);
/// Waits until a message is at `address`, and returns its values.
SmallVector<Value> awaitMessage(ImplicitLocOpBuilder &b, TypeRange types,
                                Value address);

/// A shared `address` of this block, in the cluster's block `rank`.
Value mapToPeer(Expr rank, Value address);
/// Starts to store `word` at a shared address of the cluster's block `rank`.
/// The transaction barrier at that block's `barrier` counts its bytes on
/// arrival.
void storeInPeer(Expr rank, Value word, Value address, Value barrier);
/// Waits until `barrier` has completed the phase with that parity.
void awaitPhase(Value barrier, Expr parity);

} // namespace mlir::opk

#endif // OPK_LIB_CONVERSION_GPUTONVVM_MESSAGES_H
