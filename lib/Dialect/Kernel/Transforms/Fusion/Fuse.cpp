//===- Fuse.cpp - Decides which kernels to fuse ---------------------------===//

#include "Rewrites.h"

#include "opk/Analysis/Cost.h"
#include "opk/Analysis/Dependences.h"
#include "opk/Dialect/Kernel/Transforms/Passes.h"

#include "mlir/IR/Dominance.h"
#include "mlir/Transforms/CSE.h"

namespace mlir::opk {
#define GEN_PASS_DEF_FUSEPASS
#include "opk/Dialect/Kernel/Transforms/Passes.h.inc"

using namespace kernel;

/// Folds what has become trivial, and shares loads of one element.
static void tidy(RunOp run) {
  for (BroadcastIndexOp broadcast :
       llvm::make_early_inc_range(run.getOps<BroadcastIndexOp>())) {
    OpBuilder b(broadcast);
    if (SmallVector<Value> folded;
        succeeded(b.tryFold(broadcast, folded)) && !folded.empty())
      broadcast.replaceAllUsesWith(folded.front());
  }
  // No load of a kernel reads what it stores, so the outputs can all come last.
  Block &body = *run.getBody();
  for (Operation *output :
       llvm::filter_to_vector(llvm::make_pointer_range(body), isOutput))
    output->moveBefore(&body, body.end());
  IRRewriter rewriter(run.getContext());
  DominanceInfo dominance;
  eliminateCommonSubExpressions(rewriter, dominance, run);
}

static RunOp fuseHorizontally(RunOp run) {
  unsigned passed = 0;
  for (Operation *op = run->getPrevNode(); op && passed < horizontalFusionReach;
       op = op->getPrevNode()) {
    auto other = dyn_cast<RunOp>(op);
    passed += op->getNumRegions() != 0;
    if (other && shareARead(other, run) && isWorthFusing(other, run))
      if (RunOp fused = fuseAtPoint(other, run, nullptr))
        return fused;
  }
  return {};
}

/// Fuses `consumer` with one other kernel, and returns the kernel that results,
/// if any.
static RunOp fuseOnce(RunOp consumer, Assumptions *assumptions) {
  SmallVector<std::pair<StoreOp, LoadOp>> links;
  for (LoadOp load : consumer.getOps<LoadOp>())
    if (StoreOp source = getSource(load);
        source && isWorthFusing(getKernel(source), consumer) &&
        succeeded(splitToCommonShape(source, load)))
      links.emplace_back(source, load);

  auto tryInlining = [&](auto filter) -> RunOp {
    for (auto [source, load] : links) {
      if (filter(source) && canInline(source, load) &&
          isWorthInlining(source, load)) {
        inlineProducer(source, load);
        return consumer;
      }
    }
    return {};
  };
  auto tryAtPoint = [&](Assumptions *allowed) -> RunOp {
    for (StoreOp source : llvm::make_first_range(links))
      if (RunOp fused = fuseAtPoint(getKernel(source), consumer, allowed))
        return fused;
    return {};
  };

  // Inlining is best where it does away with the producer altogether.
  if (RunOp fused = tryInlining([](StoreOp source) {
        return llvm::hasSingleElement(getKernel(source).getOps<StoreOp>()) &&
               !plan::isReturned(source.getBuffer());
      }))
    return fused;
  if (RunOp fused = tryAtPoint(nullptr))
    return fused;
  if (RunOp fused = tryInlining([](StoreOp) { return true; }))
    return fused;
  return assumptions ? tryAtPoint(assumptions) : RunOp();
}

static void fuse(Block &block, Assumptions *assumptions) {
  // Horizontal fusion comes second, since a kernel so fused cannot be inlined
  // away.
  for (bool isHorizontal : {false, true}) {
    // A step erases only its consumer and earlier kernels.
    for (RunOp run : llvm::to_vector(block.getOps<RunOp>())) {
      tidy(run);
      while (true) {
        Buffers read = getBuffersRead(run);
        RunOp fused = fuseOnce(run, assumptions);
        run = fused || !isHorizontal ? fused : fuseHorizontally(run);
        if (!run)
          break;
        tidy(run);
        read.set_subtract(getBuffersRead(run));
        eraseUnreadStores(read.takeVector());
      }
    }
  }
}

/// Fuses a copy of the steps on the assumption that dynamic extents are not
/// broadcast. If more fuses that way, a guard picks the version at launch.
static void fuseOptimistically(Block &block) {
  auto steps = llvm::filter_to_vector(
      llvm::make_pointer_range(block), [](Operation *op) {
        return op->getNumRegions() != 0 || isa<plan::CarryOp>(op);
      });
  if (!llvm::hasNItemsOrMore(block.getOps<RunOp>(), 2))
    return;
  ImplicitLocOpBuilder b(steps.back()->getLoc(), &block,
                         std::next(steps.back()->getIterator()));
  auto choice = plan::ChooseOp::create(b);
  plan::VariantOp optimistic = plan::addVariant(choice);
  Block *general = plan::addVariant(choice).getBody();
  auto copier = OpBuilder::atBlockEnd(optimistic.getBody());
  for (Operation *step : steps) {
    copier.clone(*step);
    step->moveBefore(general, general->end());
  }

  Assumptions assumptions;
  fuse(*optimistic.getBody(), &assumptions);
  llvm::for_each(optimistic.getOps<RunOp>(), unrollWindow);
  if (assumptions.empty()) {
    block.getOperations().splice(choice->getIterator(),
                                 general->getOperations());
    return choice.erase();
  }
  Expr holds = Expr::boolean(b, true);
  for (auto [x, y] : assumptions)
    holds = holds & eq(Expr(b, x), Expr(b, y));
  optimistic.getGuardMutable().assign(holds.get());
}

/// The blocks of steps, each before those inside it. A kernel that runs in
/// place is left alone: a producer could make it read what it overwrites.
static SmallVector<Block *> getStepBlocks(func::FuncOp function) {
  SmallVector<Block *> blocks{&function.front()};
  for (size_t i = 0; i < blocks.size(); ++i)
    for (Operation &step : *blocks[i]) {
      if (auto variant = dyn_cast<plan::VariantOp>(step);
          variant && variant.getAddressGuard())
        break;
      if (isa_and_present<plan::PlanDialect>(step.getDialect()))
        for (Region &region : step.getRegions())
          blocks.push_back(&region.front());
    }
  return blocks;
}

namespace {
struct Fuse : impl::FusePassBase<Fuse> {
  void runOnOperation() override {
    func::FuncOp function = getOperation();
    if (function.isExternal() || encloses<OffsetOp>(function))
      return;
    Block &body = function.front();
    // What is used for its shape alone is not computed.
    eraseUnreadStores(llvm::map_to_vector(body.getOps<plan::BufferOp>(),
                                          [](Value buffer) { return buffer; }));
    function.walk([](RunOp run) {
      // A kernel whose reductions are all unused is elementwise.
      if (!hasCollectives(run) &&
          llvm::all_of(run.getOps<StoreOp>(), spansDomain))
        run.setReduced({});
    });
    SmallVector<Block *> blocks = getStepBlocks(function);
    for (Block *block : blocks) {
      fuse(*block, nullptr);
      if (llvm::count_if(block->getOps<RunOp>(), unrollWindow) != 0)
        fuse(*block, nullptr);
    }
    fuseWithAlgorithms(function);
    plan::gatherHostOps(function);
    for (Block *block : llvm::reverse(blocks))
      fuseOptimistically(*block);
    plan::gatherHostOps(function);
    eraseDeadOps(body);
  }
};
} // namespace
} // namespace mlir::opk
