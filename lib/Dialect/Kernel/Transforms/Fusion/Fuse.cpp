//===- Fuse.cpp - Decides which kernels to fuse ---------------------------===//

#include "Rewrites.h"

#include "opk/Analysis/Cost.h"
#include "opk/Analysis/Dependences.h"
#include "opk/Dialect/Kernel/Transforms/Passes.h"

#include "mlir/IR/Dominance.h"
#include "mlir/IR/Matchers.h"
#include "mlir/Transforms/CSE.h"

namespace mlir::opk {
#define GEN_PASS_DEF_FUSEPASS
#include "opk/Dialect/Kernel/Transforms/Passes.h.inc"

using namespace kernel;

void dropUnusedRows(RunOp run) {
  if (!hasCollectives(run) && llvm::all_of(run.getOps<StoreOp>(), spansDomain))
    run.setReduced({});
}

void tidy(RunOp run) {
  for (BroadcastIndexOp broadcast :
       llvm::make_early_inc_range(run.getOps<BroadcastIndexOp>())) {
    OpBuilder b(broadcast);
    if (SmallVector<Value> folded;
        succeeded(b.tryFold(broadcast, folded)) && !folded.empty())
      broadcast.replaceAllUsesWith(folded.front());
  }
  for (Effect effect : llvm::make_early_inc_range(run.getOps<Effect>())) {
    Value condition = effect.getCondition();
    if (condition && matchPattern(condition, m_One())) {
      effect.getConditionMutable().clear();
    } else if (auto load = dyn_cast<LoadOp>(*effect);
               load && condition && matchPattern(condition, m_Zero())) {
      ImplicitLocOpBuilder b(load.getLoc(), load);
      load.replaceAllUsesWith(Expr::constant(b, load.getType(), 0).get());
    }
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

namespace {
/// Fuses the kernels of one block.
class Fuser {
public:
  Fuser(Block &block, Assumptions *assumptions)
      : block(block), assumptions(assumptions) {}
  void fuse();

private:
  RunOp fuseVertically(RunOp consumer, Joins joins);
  void sweep(bool isHorizontal, Joins joins = Joins::Exact);
  /// Says whether `rewrite` changed any kernel. It may erase the one it is
  /// given.
  bool rewriteEach(function_ref<bool(RunOp)> rewrite) {
    return llvm::count_if(llvm::to_vector(block.getOps<RunOp>()), rewrite) != 0;
  }

  Block &block;
  Assumptions *assumptions;
};
} // namespace

/// Whether both kernels stream one buffer in the same order, so that horizontal
/// fusion saves a read of it.
static bool shareARead(RunOp x, RunOp y) {
  for (LoadOp first : x.getOps<LoadOp>()) {
    for (LoadOp second : y.getOps<LoadOp>()) {
      if (plan::getRoot(first.getBuffer()) !=
              plan::getRoot(second.getBuffer()) ||
          !spansDomain(first) || !spansDomain(second))
        continue;
      (void)splitToCommonShape(first, second);
      if (getWalkedDimensions(first) == getWalkedDimensions(second))
        return true;
    }
  }
  return false;
}

static RunOp fuseHorizontally(RunOp run, Joins joins) {
  unsigned passed = 0;
  for (Operation *op = run->getPrevNode(); op && passed < horizontalFusionReach;
       op = op->getPrevNode()) {
    auto other = dyn_cast<RunOp>(op);
    passed += op->getNumRegions() != 0;
    if (other && shareARead(other, run) && isWorthFusing(other, run))
      if (RunOp fused = fuseAtPoint(other, run, joins, nullptr))
        return fused;
  }
  return {};
}

/// Fuses `consumer` with one other kernel, and returns the kernel that results,
/// if any.
RunOp Fuser::fuseVertically(RunOp consumer, Joins joins) {
  SmallVector<std::pair<StoreOp, LoadOp>> links;
  for (LoadOp load : consumer.getOps<LoadOp>()) {
    StoreOp source = getSource(load);
    if (!source || !isWorthFusing(getKernel(source), consumer))
      continue;
    (void)splitToCommonShape(source, load);
    links.emplace_back(source, load);
  }

  auto tryInlining = [&](auto filter, Assumptions *allowed) -> RunOp {
    for (auto [source, load] : links) {
      if (filter(source) && isElementwise(getKernel(source)) &&
          isWorthInlining(source, load) && canInline(source, load, allowed)) {
        inlineProducer(source, load);
        return consumer;
      }
    }
    return {};
  };
  auto tryAtPoint = [&](Assumptions *allowed) -> RunOp {
    for (StoreOp source : llvm::make_first_range(links))
      if (RunOp fused =
              fuseAtPoint(getKernel(source), consumer, joins, allowed))
        return fused;
    return {};
  };
  auto isAllItDoes = [](StoreOp source) {
    return llvm::hasSingleElement(getKernel(source).getOps<StoreOp>()) &&
           !plan::isReturned(source.getBuffer());
  };

  // Inlining is best where it does away with the producer altogether.
  if (RunOp fused = tryInlining(isAllItDoes, nullptr))
    return fused;
  if (RunOp fused = tryAtPoint(nullptr))
    return fused;
  if (RunOp fused = tryInlining([](StoreOp) { return true; }, nullptr))
    return fused;
  if (!assumptions)
    return {};
  RunOp fused = tryAtPoint(assumptions);
  return fused ? fused : tryInlining(isAllItDoes, assumptions);
}

void Fuser::sweep(bool isHorizontal, Joins joins) {
  // A step erases only its consumer and earlier kernels.
  for (RunOp run : llvm::to_vector(block.getOps<RunOp>())) {
    tidy(run);
    while (true) {
      Buffers read = getBuffersRead(run);
      RunOp fused = fuseVertically(run, joins);
      run = fused || !isHorizontal ? fused : fuseHorizontally(run, joins);
      if (!run)
        break;
      tidy(run);
      read.set_subtract(getBuffersRead(run));
      eraseUnreadStores(read.takeVector());
    }
  }
}

/// Each kind of fusion comes before those that would stand in its way. A kernel
/// that is fused horizontally cannot be inlined away, and a value is recomputed
/// only once its readers are as few as they can be.
void Fuser::fuse() {
  auto fuseExactly = [&] {
    sweep(/*isHorizontal=*/false);
    sweep(/*isHorizontal=*/true);
  };
  fuseExactly();
  if (rewriteEach([](RunOp run) {
        return raiseFormulas(run) || unrollShortDimensions(run);
      }))
    fuseExactly();
  // Each round takes one temporary from each kernel.
  constexpr unsigned maxRounds = 8;
  for (unsigned round = 0; round < maxRounds; ++round) {
    sweep(/*isHorizontal=*/true, Joins::Nested);
    if (!rewriteEach(recomputeOne))
      break;
    fuseExactly();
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
  Fuser(*optimistic.getBody(), &assumptions).fuse();
  if (assumptions.empty()) {
    block.getOperations().splice(choice->getIterator(),
                                 general->getOperations());
    return choice.erase();
  }
  Expr holds = Expr::boolean(b, true);
  for (auto [x, y] : assumptions)
    holds = holds & (y ? eq(Expr(b, x), Expr(b, y)) : Expr(b, x) > 0);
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
    for (RunOp run : collect<RunOp>(function)) {
      dropUnusedRows(run);
      reduceInTwoSteps(run);
    }
    SmallVector<Block *> blocks = getStepBlocks(function);
    for (Block *block : blocks)
      Fuser(*block, nullptr).fuse();
    fuseWithAlgorithms(function);
    plan::gatherHostOps(function);
    for (Block *block : llvm::reverse(blocks))
      fuseOptimistically(*block);
    function.walk([](RunOp run) {
      splitAtBounds(run);
      tidy(run);
      unrollHalves(run);
      narrowTemporaries(run);
    });
    plan::gatherHostOps(function);
    eraseDeadOps(body);
  }
};
} // namespace
} // namespace mlir::opk
