//===- Builders.cpp - Small pieces of thread-level code -------------------===//

#include "opk/Support/Builders.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace mlir::opk;

SmallVector<Value> mlir::opk::buildIf(Expr condition, ValuesBuilder build,
                                      ValuesBuilder otherwise) {
  if (condition.isTrue())
    return build();
  if (condition.isFalse() && otherwise)
    return otherwise();

  // The result types are known only once a branch is built.
  ImplicitLocOpBuilder &b = condition.getBuilder();
  Region taken;
  OpBuilder::InsertPoint outside = b.saveInsertionPoint();
  b.createBlock(&taken);
  auto yield = scf::YieldOp::create(b, build());
  b.restoreInsertionPoint(outside);

  auto branch = scf::IfOp::create(b, yield.getOperandTypes(), condition,
                                  /*addThenBlock=*/false,
                                  /*addElseBlock=*/false);
  branch.getThenRegion().takeBody(taken);
  if (otherwise || yield.getNumOperands() != 0) {
    OpBuilder::InsertionGuard guard(b);
    b.createBlock(&branch.getElseRegion());
    auto zero = [&](Type type) { return Expr::constant(b, type, 0).get(); };
    scf::YieldOp::create(
        b, otherwise ? otherwise()
                     : llvm::map_to_vector<6>(yield.getOperandTypes(), zero));
  }
  return branch.getResults();
}

void mlir::opk::buildWhen(Expr condition, function_ref<void()> build) {
  buildIf(condition, [&] {
    build();
    return SmallVector<Value>();
  });
}

Value mlir::opk::buildPtx(ImplicitLocOpBuilder &b, StringRef text,
                          ValueRange operands, StringRef constraints,
                          Type result) {
  return LLVM::InlineAsmOp::create(
             b, result, operands, text, constraints, /*has_side_effects=*/true,
             /*is_align_stack=*/false, LLVM::TailCallKind::None,
             /*asm_dialect=*/nullptr, /*operand_attrs=*/nullptr)
      .getRes();
}

Value mlir::opk::pack(ImplicitLocOpBuilder &b, ValueRange lanes) {
  return vector::FromElementsOp::create(
      b, VectorType::get(std::ssize(lanes), lanes.front().getType()), lanes);
}

void mlir::opk::eraseDeadOps(Block &block) {
  for (Operation &op : llvm::make_early_inc_range(llvm::reverse(block)))
    if (isOpTriviallyDead(&op))
      op.erase();
}

void mlir::opk::foldArithmetic(Block &block) {
  for (Operation &op : llvm::make_early_inc_range(block)) {
    IRRewriter rewriter(&op);
    SmallVector<Value> results;
    if (op.hasTrait<OpTrait::Elementwise>() &&
        succeeded(rewriter.tryFold(&op, results)) && !results.empty())
      rewriter.replaceOp(&op, results);
  }
}
