//===- Trace.cpp - A function with its calls inlined, and what is live ----===//

#include "Trace.h"

#include "opk/Dialect/Opk/IR/OpkOps.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/PatternMatch.h"

namespace opk::reference {

namespace func = mlir::func;
namespace ops = mlir::opk;

/// Nested calls can multiply a short program's size without limit.
static constexpr size_t maxInlinedOps = 1 << 20;

Expected<Trace> Trace::create(func::FuncOp function) {
  mlir::SymbolTableCollection symbols;
  llvm::SmallVector<func::CallOp> calls;
  size_t count = 0;
  auto copy = [&](func::FuncOp source) -> Expected<func::FuncOp> {
    if (!source.getBody().hasOneBlock())
      return makeError("{0}: the body must be one block", describe(source));
    source.walk([&](mlir::Operation *) { ++count; });
    if (count > maxInlinedOps)
      return makeError("the calls expand to more than {0} ops", maxInlinedOps);
    func::FuncOp clone = source.clone();
    clone.walk([&](func::CallOp call) { calls.push_back(call); });
    return clone;
  };

  Trace trace;
  if (Error error = copy(function).moveInto(trace.function))
    return error;
  mlir::IRRewriter rewriter(function.getContext());
  while (!calls.empty()) {
    func::CallOp call = calls.pop_back_val();
    mlir::OwningOpRef<func::FuncOp> callee;
    if (Error error = copy(symbols.lookupNearestSymbolFrom<func::FuncOp>(
                               function, call.getCalleeAttr()))
                          .moveInto(callee))
      return error;
    mlir::Operation *terminator = callee->front().getTerminator();
    rewriter.inlineBlockBefore(&callee->front(), call, call.getOperands());
    rewriter.replaceOp(call, terminator->getOperands());
    rewriter.eraseOp(terminator);
  }
  trace.function->walk([&](ops::WhileOp loop) {
    for (mlir::Region &region : loop->getRegions())
      rewriter.replaceAllUsesWith(region.getArguments(), loop.getResults());
  });

  for (mlir::Value result : getYielded(trace.function->getBody()))
    trace.use(result, Need::Elements);
  trace.markNeeds(trace.function->getBody());
  return trace;
}

Need Trace::getNeed(mlir::Operation *op) const {
  Need need = Need::Nothing;
  for (mlir::Value result : op->getResults())
    need = std::max(need, getNeed(result));
  return need;
}

/// Whether an op takes an operand for its shape alone.
static bool isShapeOnly(mlir::Operation *op, size_t operand) {
  if (llvm::isa<ops::SliceGradOp, ops::ExpandAsGradOp, ops::TileGradOp,
                ops::WindowsGradOp>(op))
    return operand == 0;
  if (llvm::isa<ops::ExpandAsOp>(op))
    return operand == 1;
  if (llvm::isa<ops::LerpGradOp>(op))
    return operand < 2;
  return llvm::isa<mlir::tensor::DimOp>(op);
}

void Trace::use(mlir::Value value, Need need) {
  needs[value] = std::max(getNeed(value), need);
}

void Trace::useAs(mlir::ValueRange sources, mlir::ValueRange targets) {
  for (auto [source, target] : llvm::zip_equal(sources, targets))
    use(source, getNeed(target));
}

void Trace::markNeeds(mlir::Region &region) {
  for (mlir::Operation &op : llvm::reverse(region.front())) {
    Need need = getNeed(&op);
    if (need == Need::Nothing)
      continue;
    if (llvm::isa<ops::WhileOp>(op)) {
      markLoopNeeds(&op);
      continue;
    }
    for (auto [i, operand] : llvm::enumerate(op.getOperands()))
      use(operand, isShapeOnly(&op, i) ? Need::Extents : need);
    if (llvm::isa<ops::ConditionalBlockOp>(op))
      for (mlir::Region &branch : op.getRegions()) {
        useAs(getYielded(branch), op.getResults());
        markNeeds(branch);
      }
  }
}

// An iteration may need a carried value that the code after the loop does not.
void Trace::markLoopNeeds(mlir::Operation *loop) {
  auto getCarriedNeeds = [&] {
    return llvm::map_to_vector(
        loop->getResults(), [&](mlir::Value value) { return getNeed(value); });
  };
  mlir::Region &test = loop->getRegion(0), &body = loop->getRegion(1);
  for (llvm::SmallVector<Need> known; known != getCarriedNeeds();) {
    known = getCarriedNeeds();
    use(getYielded(test).front(), getNeed(loop));
    useAs(getYielded(body), loop->getResults());
    markNeeds(test);
    markNeeds(body);
  }
  useAs(loop->getOperands(), loop->getResults());
}

} // namespace opk::reference
