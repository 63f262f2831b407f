//===- Messages.cpp - Values that pass between blocks ---------------------===//

#include "Messages.h"

#include "opk/Support/Builders.h"
#include "opk/Support/Words.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace mlir::opk;

static Value getWordAddress(ImplicitLocOpBuilder &b, Value address,
                            int64_t word) {
  return LLVM::GEPOp::create(
      b, address.getType(), b.getI64Type(), address,
      ArrayRef<LLVM::GEPArg>{static_cast<int32_t>(word)});
}

void mlir::opk::sendMessage(ImplicitLocOpBuilder &b, ValueRange values,
                            Value address) {
  constexpr int64_t tag = int64_t(1) << 32;
  for (auto [i, word] : llvm::enumerate(toWords(b, values)))
    LLVM::StoreOp::create(b, Expr(b, word).toUnsigned(b.getI64Type()) | tag,
                          getWordAddress(b, address, i), messageWordBytes,
                          /*isVolatile=*/true);
}

SmallVector<Value> mlir::opk::awaitMessage(ImplicitLocOpBuilder &b,
                                           TypeRange types, Value address) {
  SmallVector<Type> wordTypes(countWords(types), b.getI32Type());
  auto poll =
      scf::WhileOp::create(b, wordTypes, ValueRange(), nullptr,
                           [](OpBuilder &builder, Location loc, ValueRange) {
                             scf::YieldOp::create(builder, loc);
                           });
  b.setInsertionPointToStart(poll.getBeforeBody());
  SmallVector<Value> words;
  Expr isMissing = Expr::boolean(b, false);
  for (int64_t i : llvm::seq(std::ssize(wordTypes))) {
    Expr tagged(b, LLVM::LoadOp::create(b, b.getI64Type(),
                                        getWordAddress(b, address, i),
                                        messageWordBytes, /*isVolatile=*/true));
    isMissing = isMissing | eq((tagged >> 32).to(b.getI32Type()), 0);
    words.push_back(tagged.to(b.getI32Type()));
  }
  scf::ConditionOp::create(b, isMissing, words);
  b.setInsertionPointAfter(poll);
  return fromWords(b, poll.getResults(), types);
}

Value mlir::opk::mapToPeer(Expr rank, Value address) {
  ImplicitLocOpBuilder &b = rank.getBuilder();
  return NVVM::MapaOp::create(
      b,
      b.getType<LLVM::LLVMPointerType>(
          static_cast<unsigned>(NVVM::NVVMMemorySpace::SharedCluster)),
      address, rank);
}

void mlir::opk::storeInPeer(Expr rank, Value word, Value address,
                            Value barrier) {
  // LLVM has no intrinsic for this instruction.
  buildPtx(rank.getBuilder(),
           "st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.b32 "
           "[$0], $1, [$2];",
           {mapToPeer(rank, address), word, mapToPeer(rank, barrier)},
           "l,r,l,~{memory}");
}

void mlir::opk::awaitPhase(Value barrier, Expr parity) {
  scf::WhileOp::create(
      parity.getBuilder(), TypeRange(), ValueRange(),
      [&](OpBuilder &builder, Location loc, ValueRange) {
        ImplicitLocOpBuilder b(loc, builder);
        // `st.async` releases at cluster scope, so the wait acquires at it.
        Expr isComplete(b, NVVM::MBarrierTryWaitOp::create(
                               b, b.getI1Type(), barrier, parity,
                               /*ticks=*/nullptr, NVVM::MemScopeKind::CLUSTER));
        scf::ConditionOp::create(b, !isComplete, ValueRange());
      },
      [](OpBuilder &builder, Location loc, ValueRange) {
        scf::YieldOp::create(builder, loc);
      });
}
