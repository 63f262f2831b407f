//===- Distribute.cpp - Tiles as the work of one thread -------------------===//

#include "opk/Analysis/Dependences.h"
#include "opk/Conversion/KernelToGPU/Passes.h"
#include "opk/Dialect/Kernel/IR/Reducer.h"

#include "mlir/IR/IRMapping.h"

namespace mlir::opk {
#define GEN_PASS_DEF_DISTRIBUTEPASS
#include "opk/Conversion/KernelToGPU/Passes.h.inc"

using namespace kernel;

namespace {
/// A thread has `unroll` slots in a tile, and each op that depends on the tile
/// is repeated for each slot.
class Distributor {
public:
  explicit Distributor(gpu::LaunchOp launch) : b(launch.getLoc(), launch) {}
  LogicalResult distribute(Block &block);

private:
  void placeSlots(kernel::TileOp tile);
  LogicalResult findTile(Operation *op);
  void emit(ArrayRef<Operation *> ops, Operation *before);
  void emitLoadsFirst(ArrayRef<Operation *> ops, Operation *before);
  void lowerAccumulate(AccumulateOp op);
  void lowerPrefix(PrefixOp op);

  ImplicitLocOpBuilder b;
  /// The tile that each op depends on.
  DenseMap<Operation *, kernel::TileOp> tiles;
  /// For each tile, the copies of its ops in each slot.
  DenseMap<Operation *, SmallVector<IRMapping, 0>> slots;
};
} // namespace

/// Adjacent threads take adjacent vectors, so that each warp's access is
/// coalesced.
void Distributor::placeSlots(kernel::TileOp tile) {
  Expr threads(b, tile.getThreads()), thread = threads.like(0);
  auto narrow = [&](Value index) {
    return Expr(b, index).to(threads.getType());
  };
  if (!threads.is(1) && tile.getAlong() != Along::X)
    thread = narrow(gpu::ThreadIdOp::create(b, gpu::Dimension::y));
  if (!threads.is(1) && tile.getAlong() != Along::Y)
    thread =
        thread *
            narrow(tile->getParentOfType<gpu::LaunchOp>().getBlockSizeX()) +
        narrow(gpu::ThreadIdOp::create(b, gpu::Dimension::x));
  // Knowing that a sum cannot wrap lets LLVM fold its constant part into
  // addresses.
  auto add = [](Expr x, Expr y) {
    return x.make<arith::AddIOp>(x, y, arith::IntegerOverflowFlags::nsw);
  };
  // A scan's slots are listed in its order.
  int64_t count = tile.getUnroll().value_or(1), vector = tile.getVector();
  bool isBackward = tile.getOrder() == Order::Backward;
  Expr first = add({b, tile.getBegin()},
                   (isBackward ? threads - 1 - thread : thread) *
                       (tile.getOrder() ? count * vector : vector));

  for (int64_t slot : llvm::seq(count)) {
    Expr step = tile.getOrder() ? threads.like(vector) : threads * vector;
    Expr position = add(first, step * (isBackward ? count - 1 - slot : slot));
    SmallVector<Value> results{position, position < Expr(b, tile.getEnd())};
    if (tile.getUnroll())
      slots[tile].emplace_back().map(tile.getResults(), results);
    else
      tile->replaceAllUsesWith(results);
  }
}

LogicalResult Distributor::findTile(Operation *op) {
  kernel::TileOp found;
  bool isAmbiguous = false;
  op->walk([&](Operation *user) {
    for (Value operand : user->getOperands()) {
      if (kernel::TileOp tile = tiles.lookup(operand.getDefiningOp())) {
        isAmbiguous |= found && found != tile;
        found = tile;
      }
    }
  });
  if (isAmbiguous)
    return op->emitOpError("depends on two tiles, so it cannot be distributed");
  if (found)
    tiles[op] = found;
  return success();
}

/// Puts the ops of no tile first, and then each tile's, one slot after another.
void Distributor::emit(ArrayRef<Operation *> ops, Operation *before) {
  llvm::MapVector<Operation *, SmallVector<Operation *>> byTile;
  b.setInsertionPoint(before);
  for (Operation *op : ops) {
    if (auto tile = dyn_cast<kernel::TileOp>(op))
      placeSlots(tile);
    else if (tiles.contains(op))
      byTile[tiles.lookup(op)].push_back(op);
    else
      op->moveBefore(before);
  }
  for (auto &[tile, members] : byTile) {
    for (IRMapping &slot : slots[tile])
      for (Operation *op : members)
        b.clone(*op, slot);
  }
}

/// Emits ops that no reduction separates. A thread issues all their loads
/// before it waits for any, unless its registers are already holding the row.
void Distributor::emitLoadsFirst(ArrayRef<Operation *> ops, Operation *before) {
  DenseSet<Operation *> inGroup(llvm::from_range, ops);
  auto isHeld = [&](Value value) {
    Operation *source = value.getDefiningOp();
    return tiles.contains(source) && !inGroup.contains(source) &&
           !isa<kernel::TileOp>(source) && !value.getType().isIntOrIndex();
  };
  if (llvm::any_of(ops, [&](Operation *op) {
        return llvm::any_of(op->getOperands(), isHeld);
      }))
    return emit(ops, before);

  auto loads = llvm::filter_to_vector(ops, encloses<LoadOp>);
  SetVector<Operation *> early(
      llvm::from_range,
      getSlice(*before->getBlock(), loads,
               [&](Operation *op) { return !inGroup.contains(op); }));
  emit(early.getArrayRef(), before);
  emit(llvm::filter_to_vector(
           ops, [&](Operation *op) { return !early.contains(op); }),
       before);
}

/// Lanes that share a register are combined with those of other registers all
/// at once, until one register is left.
static Reducer::State foldPacked(ImplicitLocOpBuilder &b, Reducer &reducer,
                                 const Reducer::State &state) {
  auto type = cast<VectorType>(state.front().getType());
  int64_t half = type.getNumElements() / 2,
          bits = type.getElementTypeBitWidth();
  if (state.size() > 1 || bits >= 32 || half * bits < 32)
    return state;
  auto take = [&](int64_t first) {
    return Reducer::State{vector::ShuffleOp::create(
        b, state.front(), state.front(),
        llvm::to_vector(llvm::seq(first, first + half)))};
  };
  Reducer::State low = take(0);
  return foldPacked(b, reducer, reducer.combine(low, take(half)));
}

/// The state of each lane, in the order of `tile`.
static SmallVector<Reducer::State> getLanes(ImplicitLocOpBuilder &b,
                                            const Reducer::State &state,
                                            kernel::TileOp tile) {
  SmallVector<Reducer::State> lanes;
  for (int64_t lane :
       llvm::seq(cast<VectorType>(state.front().getType()).getNumElements()))
    lanes.push_back(llvm::map_to_vector<2>(state, [&](Value v) {
      return b.createOrFold<vector::ExtractOp>(v, lane);
    }));
  if (tile.getOrder() == Order::Backward)
    std::reverse(lanes.begin(), lanes.end());
  return lanes;
}

void Distributor::lowerPrefix(PrefixOp op) {
  b.setInsertionPoint(op);
  Reducer reducer(b, op);
  Reducer::State before(op.getInitial());
  auto advance = [&](const Reducer::State &next) {
    return std::exchange(before, reducer.combine(before, next));
  };
  kernel::TileOp tile = tiles.lookup(op.getPosition().getDefiningOp());
  tiles[op] = tile;
  for (IRMapping &slot : slots[tile]) {
    auto state = llvm::map_to_vector<2>(
        op.getValues(), [&](Value v) { return slot.lookupOrDefault(v); });
    if (state.front().getType() == before.front().getType()) {
      slot.map(op.getResults(), advance(state));
      continue;
    }
    SmallVector<Reducer::State> lanes;
    for (const Reducer::State &lane : getLanes(b, state, tile))
      lanes.insert(tile.getOrder() == Order::Backward ? lanes.begin()
                                                      : lanes.end(),
                   advance(lane));
    for (auto [i, result] : llvm::enumerate(op.getResults()))
      slot.map(result, pack(b, llvm::map_to_vector(
                                   lanes, [&](const Reducer::State &lane) {
                                     return lane[i];
                                   })));
  }
}

void Distributor::lowerAccumulate(AccumulateOp op) {
  b.setInsertionPoint(op);
  Reducer reducer(b, op);
  SmallVector<Reducer::State> states;
  SmallVector<Value> valid;
  kernel::TileOp tile = tiles.lookup(op.getPosition().getDefiningOp());
  for (IRMapping &slot : slots[tile]) {
    states.push_back(llvm::map_to_vector<2>(
        op.getValues(), [&](Value v) { return slot.lookupOrDefault(v); }));
    valid.push_back(slot.lookupOrDefault(op.getValid()));
  }
  if (!op.getInitial().empty())
    states.emplace_back(op.getInitial());

  // A chain rather than a tree, so that a sum of products is one FMA for each.
  auto foldLanes = [&](Reducer::State state) {
    if (state.front().getType() == op.getResult(0).getType())
      return state;
    SmallVector<Reducer::State> lanes = getLanes(
        b, tile.getOrder() ? state : foldPacked(b, reducer, state), tile);
    for (const Reducer::State &next : llvm::drop_begin(lanes))
      lanes.front() = reducer.combine(lanes.front(), next);
    return lanes.front();
  };
  op->replaceAllUsesWith(reducer.merge(
      states, [&](ArrayRef<Reducer::State> group, std::optional<size_t>) {
        SmallVector<Reducer::State> folded(group);
        for (auto [state, isValid] : llvm::zip(folded, valid))
          state = reducer.mask(foldLanes(state), isValid);
        // The running state goes through one rounding for each iteration.
        Reducer::State fresh =
            reducer.combine(ArrayRef(folded).take_front(valid.size()));
        return folded.size() > valid.size()
                   ? reducer.combine(folded.back(), fresh)
                   : fresh;
      }));
  op.erase();
}

LogicalResult Distributor::distribute(Block &block) {
  SmallVector<Operation *> ops(llvm::make_pointer_range(block)), pending,
      repeated;
  for (Operation *op : ops) {
    b.setLoc(op->getLoc());
    if (auto tile = dyn_cast<kernel::TileOp>(op)) {
      if (tile.getUnroll())
        tiles[tile] = tile;
      pending.push_back(tile);
      repeated.push_back(tile);
      continue;
    }
    if (isa<GroupReduceOp>(op) ||
        (!isa<Reduction, scf::ForOp, gpu::BarrierOp>(op) &&
         op != &block.back())) {
      if (failed(findTile(op)))
        return failure();
      pending.push_back(op);
      if (tiles.contains(op))
        repeated.push_back(op);
      continue;
    }

    emitLoadsFirst(std::exchange(pending, {}), op);
    auto isTiled = [&](auto user) {
      return user && tiles.contains(user.getPosition().getDefiningOp());
    };
    if (auto accumulate = dyn_cast<AccumulateOp>(op); isTiled(accumulate)) {
      lowerAccumulate(accumulate);
    } else if (auto prefix = dyn_cast<PrefixOp>(op); isTiled(prefix)) {
      lowerPrefix(prefix);
      repeated.push_back(prefix);
    } else if (auto loop = dyn_cast<scf::ForOp>(op);
               loop && failed(distribute(*loop.getBody()))) {
      return failure();
    }
  }

  for (Operation *op : llvm::reverse(repeated)) {
    if (!op->use_empty())
      return (*op->user_begin())->emitOpError("is left undistributed");
    tiles.erase(op);
    slots.erase(op);
    op->erase();
  }
  eraseDeadOps(block);
  return success();
}

/// Makes `loop` carry the sums of its `kernel.loop_sum` ops, and so each loop
/// around it.
static void carryLoopSums(scf::ForOp loop) {
  SmallVector<LoopSumOp> terms(loop.getOps<LoopSumOp>());
  ImplicitLocOpBuilder b(loop.getLoc(), loop);
  IRRewriter rewriter(b);
  auto carry = [&](scf::ForOp over, const NewYieldValuesFn &update) {
    b.setInsertionPoint(over);
    auto zeros = llvm::map_to_vector(terms, [&](LoopSumOp op) {
      return Expr::constant(b, op.getType(), 0).get();
    });
    return cast<scf::ForOp>(*over.replaceWithAdditionalYields(
        rewriter, zeros, /*replaceInitOperandUsesInLoop=*/false, update));
  };
  loop = carry(loop, [&](OpBuilder &, Location, ArrayRef<BlockArgument> old) {
    SmallVector<Value> sums;
    for (auto [op, sum] : llvm::zip_equal(terms, old)) {
      b.setInsertionPoint(op);
      sums.push_back(Expr(b, op.getValue()) + Expr(b, sum));
      op.replaceAllUsesWith(sums.back());
    }
    return sums;
  });
  while (auto outer = dyn_cast<scf::ForOp>(loop->getParentOp()))
    loop =
        carry(outer, [&](OpBuilder &, Location, ArrayRef<BlockArgument> old) {
          for (auto [initial, sum] : llvm::zip_equal(
                   loop.getInitsMutable().take_back(old.size()), old))
            initial.set(sum);
          return SmallVector<Value>(loop.getResults().take_back(old.size()));
        });
  for (LoopSumOp op : terms)
    op.erase();
}

static LogicalResult distributeLaunch(gpu::LaunchOp launch, const Schedule &) {
  for (MemoryAccess access : collect<MemoryAccess>(launch))
    if (access->hasAttr(accessName))
      return access.emitOpError("is not a vector yet; run opk-vectorize first");
  // An algorithm is written for one thread, and in the order that it needs.
  if (encloses<kernel::TileOp>(launch) &&
      failed(Distributor(launch).distribute(launch.getBody().front())))
    return failure();
  if (SmallVector<LoopSumOp> terms = collect<LoopSumOp>(launch); !terms.empty())
    if (auto loop = dyn_cast<scf::ForOp>(terms.front()->getParentOp()))
      carryLoopSums(loop);
  for (Operation *op : collect(launch))
    if (isa<kernel::TileOp, AccumulateOp, PrefixOp, LoopSumOp>(op))
      return op->emitOpError("is left undistributed");
  return success();
}

namespace {
struct Distribute : impl::DistributePassBase<Distribute> {
  void runOnOperation() override {
    if (failed(rewriteLaunches(getOperation(), distributeLaunch)))
      signalPassFailure();
  }
};
} // namespace
} // namespace mlir::opk
