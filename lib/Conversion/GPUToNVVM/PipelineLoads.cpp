//===- PipelineLoads.cpp - Loads that start some iterations ahead ---------===//
//
// Loads into registers are in flight only until their first use, so a thread
// that computes has none. A ring in shared memory keeps memory busy all the
// time. With two stages:
//
//   copy(0 -> stage 0)  copy(1 -> stage 1)
//   for i:
//     wait for all but the latest copy
//     x = stage[i % 2]
//     copy(i + 2 -> stage i % 2)
//     ... x ...
//
// Each warp has a ring of its own, in which each stage has a slot for each
// load. A slot holds the 32 lanes' values side by side, free of bank conflicts.
//
//===----------------------------------------------------------------------===//

#include "opk/Analysis/Dependences.h"
#include "opk/Conversion/GPUToNVVM/Passes.h"

#include "mlir/IR/IRMapping.h"

namespace mlir::opk {
#define GEN_PASS_DEF_PIPELINELOADSPASS
#include "opk/Conversion/GPUToNVVM/Passes.h.inc"

using namespace kernel;

static int64_t countWords(LoadOp load) {
  auto vector = dyn_cast<VectorType>(load.getType());
  return (vector ? vector.getNumElements() : 1) *
         plan::getElementBytes(load.getBuffer().getType()) / wordBytes;
}

namespace {
class Ring {
public:
  Ring(scf::ForOp loop, ArrayRef<LoadOp> loads);
  void build();

private:
  /// Where the thread has a load's value in the first stage.
  struct Slot {
    LoadOp load;
    Expr word;
  };

  void allocate();
  Expr locate(const Slot &slot, Expr stage) {
    return (slot.word + stage).to(b.getIndexType());
  }
  void fill(Expr stage, Expr current, Expr distance);
  void read(const Slot &slot, Expr stage);

  scf::ForOp loop;
  ImplicitLocOpBuilder b;
  int64_t stages, stageWords = 0;
  SmallVector<Slot> slots;
  /// The ops of the loop that the loads' addresses and conditions come from.
  SmallVector<Operation *> addressing;
  Value memory;
};
} // namespace

Ring::Ring(scf::ForOp loop, ArrayRef<LoadOp> loads)
    : loop(loop), b(loop.getLoc(), loop),
      stages(int64_t(*LoadOp(loads.front()).getStages())) {
  for (LoadOp load : loads) {
    slots.push_back({load, {}});
    stageWords += warpSize * countWords(load);
  }
  addressing =
      getSlice(*loop.getBody(), llvm::to_vector_of<Operation *>(loads));
  llvm::erase_if(addressing, llvm::IsaPred<LoadOp>);
}

void Ring::allocate() {
  auto launch = loop->getParentOfType<gpu::LaunchOp>();
  ImplicitLocOpBuilder host(loop.getLoc(), launch);
  Expr threads =
      Expr(host, launch.getBlockSizeX()) * Expr(host, launch.getBlockSizeY());
  Expr words = ceilDiv(threads, warpSize) * (stages * stageWords);
  memory = AllocSharedOp::create(b, b.getI32Type(), Expr(b, words));

  auto narrow = [&](Value index) { return Expr(b, index).to(b.getI32Type()); };
  Expr thread = narrow(gpu::ThreadIdOp::create(b, gpu::Dimension::y)) *
                    narrow(launch.getBlockSizeX()) +
                narrow(gpu::ThreadIdOp::create(b, gpu::Dimension::x));
  Expr lane = thread & (warpSize - 1),
       start = (thread >> llvm::Log2_64(warpSize)) * (stages * stageWords);
  int64_t before = 0;
  for (auto &[load, word] : slots) {
    word = start + lane * countWords(load) + before;
    before += warpSize * countWords(load);
  }
}

/// Starts the copies of the iteration that is `distance` after `current`, if
/// the loop has it. Their group exists either way, so that waits can count.
void Ring::fill(Expr stage, Expr current, Expr distance) {
  buildWhen(current < Expr(b, loop.getUpperBound()) - distance, [&] {
    IRMapping later;
    later.map(loop.getInductionVar(), (current + distance).get());
    for (Operation *op : addressing)
      b.clone(*op, later);
    for (Slot &slot : slots) {
      Value condition = slot.load.getCondition();
      AsyncCopyOp::create(
          b, later.lookupOrDefault(slot.load.getBuffer()),
          later.lookupOrDefault(slot.load.getIndices().front()), memory,
          locate(slot, stage), countWords(slot.load) * wordBytes,
          condition ? later.lookupOrDefault(condition) : Value());
    }
  });
  AsyncCommitOp::create(b);
}

void Ring::read(const Slot &slot, Expr stage) {
  LoadOp load = slot.load;
  int64_t words = countWords(load);
  Value value =
      LoadOp::create(b, VectorType::get(words, b.getI32Type()), memory,
                     locate(slot, stage).get(), /*condition=*/Value(),
                     b.getI64IntegerAttr(words * wordBytes));
  load.replaceAllUsesWith(
      LLVM::BitcastOp::create(b, load.getType(), value).getResult());
}

void Ring::build() {
  allocate();
  Expr step(b, loop.getStep()), first = Expr::constant(b, b.getI32Type(), 0);
  for (int64_t i : llvm::seq(stages))
    fill(first + i * stageWords, {b, loop.getLowerBound()}, step * i);

  auto iterate = [&](OpBuilder &, Location, ArrayRef<BlockArgument> carried) {
    b.setInsertionPointToStart(loop.getBody());
    Expr stage(b, carried.front());
    AsyncWaitOp::create(b, stages - 1);
    for (const Slot &slot : slots)
      read(slot, stage);
    fill(stage, {b, loop.getInductionVar()}, step * stages);
    return SmallVector<Value>{
        select(stage < (stages - 1) * stageWords, stage + stageWords, 0)};
  };
  IRRewriter rewriter(b);
  Operation *pipelined = *loop.replaceWithAdditionalYields(
      rewriter, first.get(), /*replaceInitOperandUsesInLoop=*/false, iterate);
  for (const Slot &slot : slots)
    slot.load->erase();
  eraseDeadOps(pipelined->getRegion(0).front());
}

/// Whether the address and the condition of `load` follow from the number of
/// its iteration alone.
static bool isKnownAhead(LoadOp load, scf::ForOp loop) {
  return llvm::all_of(getSlice(*loop.getBody(), {load}), [&](Operation *op) {
    return (op == load || (isMemoryEffectFree(op) && !op->getNumRegions())) &&
           llvm::none_of(loop.getRegionIterArgs(), [&](Value carried) {
             return llvm::is_contained(op->getOperands(), carried);
           });
  });
}

static LogicalResult pipelineLoads(gpu::LaunchOp launch, const Schedule &) {
  for (scf::ForOp loop : collect<scf::ForOp>(launch)) {
    auto loads = llvm::filter_to_vector(loop.getOps<LoadOp>(), [&](LoadOp op) {
      return op.getStages() && isKnownAhead(op, loop);
    });
    if (!loads.empty())
      Ring(loop, loads).build();
  }
  return success();
}

namespace {
struct PipelineLoads : impl::PipelineLoadsPassBase<PipelineLoads> {
  void runOnOperation() override {
    if (failed(rewriteLaunches(getOperation(), pipelineLoads)))
      signalPassFailure();
  }
};
} // namespace
} // namespace mlir::opk
