//===- FreezePoison.cpp - Some value for what LLVM leaves undefined -------===//

#include "opk/Transforms/Passes.h"

#include "mlir/IR/Matchers.h"

namespace mlir::opk {
#define GEN_PASS_DEF_FREEZEPOISONPASS
#include "opk/Transforms/Passes.h.inc"

static bool mayCreatePoison(Operation *op) {
  if (!isa<LLVM::ShlOp, LLVM::LShrOp, LLVM::AShrOp>(op))
    return isa<LLVM::FPToSIOp, LLVM::FPToUIOp>(op);
  APInt count;
  return !matchPattern(op->getOperand(1), m_ConstantInt(&count)) ||
         count.uge(count.getBitWidth());
}

namespace {
struct FreezePoison : impl::FreezePoisonPassBase<FreezePoison> {
  void runOnOperation() override {
    OpBuilder b(&getContext());
    getOperation()->walk([&](Operation *op) {
      if (!mayCreatePoison(op))
        return;
      b.setInsertionPointAfter(op);
      Value result = op->getResult(0);
      auto frozen = LLVM::FreezeOp::create(b, op->getLoc(), result);
      result.replaceAllUsesExcept(frozen, frozen);
    });
  }
};
} // namespace
} // namespace mlir::opk
