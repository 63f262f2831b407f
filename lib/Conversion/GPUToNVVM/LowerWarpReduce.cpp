//===- LowerWarpReduce.cpp - All-reduces and scans of a row's threads -----===//
//
// Lanes merge by shuffles. Then each warp stores its state in a scratch buffer
// in shared memory, and after a barrier every warp merges all of those. The
// blocks of a cluster then send their states to each other by asynchronous
// stores, since a cluster's barrier would also wait for every store to global
// memory.
//
//===----------------------------------------------------------------------===//

#include "Messages.h"
#include "Shuffles.h"

#include "opk/Conversion/GPUToNVVM/Passes.h"

namespace mlir::opk {
#define GEN_PASS_DEF_LOWERWARPREDUCEPASS
#include "opk/Conversion/GPUToNVVM/Passes.h.inc"

using namespace kernel;
using State = Reducer::State;

/// A transaction barrier, padded so that vectors may follow.
constexpr int64_t barrierBytes = maxAccessBytes;

static int64_t getBytes(Type type) {
  auto vector = dyn_cast<VectorType>(type);
  return plan::getElementBytes(type) * (vector ? vector.getNumElements() : 1);
}

namespace {
/// How many collectives have used the scratch buffers: before a loop began or
/// ended, and since.
struct UseCount {
  Expr before;
  int64_t since = 0;
  Expr get() const { return before + since; }
};

/// A scratch buffer has an array of `entries` for each value of the state. In a
/// cluster, a transaction barrier and the blocks' messages come first:
///
///   | barrier | block 0 ... block 7 | value 0 of each warp | value 1 ... |
class AllReduceLowering {
public:
  AllReduceLowering(gpu::LaunchOp launch, const Schedule &schedule,
                    const TargetInfo &target)
      : launch(launch), schedule(schedule), target(target),
        b(launch.getLoc(), launch), isCluster(schedule.scope == Scope::Cluster),
        maxWarps(llvm::divideCeilSigned(schedule.getBlockBound(), warpSize)) {}
  void run();

private:
  void takeUp(Reduction op);
  int64_t getArrayBytes(size_t values);
  Value getAddress(Expr offset);
  void openScratch(int64_t scratchBytes, int64_t count, Operation *firstUse);
  UseCount countUses(Block &block, UseCount count);
  UseCount countUses(scf::ForOp loop, UseCount count);
  void store(const State &state, Expr entry, Expr condition);
  /// The same, and waits until the whole block can read it.
  void share(const State &state, Expr entry, Expr condition) {
    if (reusesScratch)
      gpu::BarrierOp::create(b);
    store(state, entry, condition);
    gpu::BarrierOp::create(b);
  }
  State read(Reducer &reducer, Expr entry, Expr exists);

  State mergeWarp(Reducer &reducer, const State &state, int64_t distinct);
  State mergeRowWarps(Reducer &reducer, const State &state);
  State mergeColumnWarps(Reducer &reducer, const State &state);
  State mergeInTree(Reducer &reducer, const State &state);
  State mergeBlocks(Reducer &reducer, const State &state);
  std::pair<State, State> scanRowWarps(Reducer &reducer, const State &state);
  std::pair<State, State> scanColumnWarps(Reducer &reducer, const State &state);
  SmallVector<Value> lower(Reduction op);

  /// Whether the threads of the collective differ in y.
  bool isAlongY() const { return !schedule.isRowOriented(); }
  Expr word(Value index) { return Expr(b, index).to(b.getI32Type()); }
  Expr word(int64_t number) {
    return Expr::constant(b, b.getI32Type(), number);
  }
  Expr index(int64_t number) { return Expr::index(b, number); }

  gpu::LaunchOp launch;
  const Schedule &schedule;
  const TargetInfo &target;
  ImplicitLocOpBuilder b;
  bool isCluster;
  int64_t maxWarps;
  Value arena;
  /// The bytes at the start of each scratch buffer that are kept for messages.
  int64_t messageBytes = 0;
  /// Whether several collectives take turns at one scratch buffer.
  bool reusesScratch = false;
  /// The collectives that use a scratch buffer, each with the uses before it.
  llvm::MapVector<Operation *, UseCount> earlierUses;

  // The collective in hand.
  Reduction current;
  SmallVector<Type> types;
  /// Whether its threads differ only in their lanes.
  bool isInWarp = false;
  /// Whether they merge in shared memory alone.
  bool isTree = false;
  int64_t entries = 0;
  /// Its scratch buffer, and the parity of that one's earlier uses.
  Expr scratch, phase;
  /// These are i32: the thread's x, the block's width, and its warps.
  Expr x, width, lane, warp, warps;
};
} // namespace

//===----------------------------------------------------------------------===//
// Scratch buffers in shared memory
//===----------------------------------------------------------------------===//

void AllReduceLowering::takeUp(Reduction op) {
  current = op;
  auto reduce = dyn_cast<AllReduceOp>(op.getOperation());
  types = SmallVector<Type>(op.getValues().getTypes());
  isInWarp = (reduce ? reduce.getInWarp() : cast<AllScanOp>(*op).getInWarp()) ||
             (!isAlongY() && schedule.sharesWarps());
  entries = isInWarp || maxWarps == 1 ? 0 : maxWarps;
  // A scan along y also stores its total.
  if (isAlongY() && entries)
    entries = (entries + !reduce) * (schedule.rows ? schedule.rows : warpSize);
  // Shuffles need a warp to hold the same rows throughout, and are dear for
  // vectors.
  isTree = reduce && !isInWarp && isAlongY() &&
           (isa<VectorType>(types.front()) || !schedule.rows ||
            warpSize % schedule.rows != 0 ||
            schedule.threads * schedule.rows % warpSize != 0);
  if (isTree)
    entries = schedule.getBlockBound();
}

int64_t AllReduceLowering::getArrayBytes(size_t values) {
  int64_t bytes = 0;
  for (Type type : ArrayRef(types).take_front(values))
    bytes += static_cast<int64_t>(
        llvm::alignTo(entries * getBytes(type), maxAccessBytes));
  return bytes;
}

Value AllReduceLowering::getAddress(Expr offset) {
  return LLVM::GEPOp::create(b, arena.getType(), b.getI8Type(), arena,
                             ValueRange((scratch + offset).get()));
}

void AllReduceLowering::openScratch(int64_t scratchBytes, int64_t count,
                                    Operation *firstUse) {
  Block &body = launch.getBody().front();
  b.setInsertionPointToStart(&body);
  Value buffer = AllocSharedOp::create(
      b, b.getI8Type(), index(scratchBytes * count), /*reserved=*/true);
  auto pointer = b.getType<LLVM::LLVMPointerType>(
      static_cast<unsigned>(NVVM::NVVMMemorySpace::Shared));
  arena = UnrealizedConversionCastOp::create(b, pointer, buffer).getResult(0);
  if (!isCluster)
    return;

  // No block may write to another until that has started, and set its barriers.
  buildWhen(eq(word(gpu::ThreadIdOp::create(b, gpu::Dimension::x)), 0), [&] {
    for (int64_t number : llvm::seq(count)) {
      scratch = word(number * scratchBytes);
      NVVM::MBarrierInitOp::create(b, getAddress(word(0)), word(1),
                                   /*predicate=*/nullptr);
    }
    NVVM::FenceMbarrierInitOp::create(b);
  });
  gpu::BarrierOp::create(b);
  NVVM::ClusterArriveRelaxedOp::create(b, /*aligned=*/nullptr);
  b.setInsertionPoint(body.findAncestorOpInBlock(*firstUse));
  NVVM::ClusterWaitOp::create(b, /*aligned=*/nullptr);
}

/// Gives each collective in `block` the number of scratch uses before it, and
/// returns the number at the end. Loops carry it between iterations.
UseCount AllReduceLowering::countUses(Block &block, UseCount count) {
  auto uses = [&](Operation *op) {
    return earlierUses.contains(op) ? WalkResult::interrupt()
                                    : WalkResult::advance();
  };
  for (Operation &op : llvm::make_early_inc_range(block)) {
    if (!op.walk(uses).wasInterrupted())
      continue;
    if (earlierUses.contains(&op)) {
      earlierUses[&op] = count;
      ++count.since;
    } else if (auto loop = dyn_cast<scf::ForOp>(op)) {
      count = countUses(loop, count);
    } else {
      // Only a kernel's last collectives are in branches, and all or none run.
      count.since = countUses(op.getRegion(0).front(), count).since;
    }
  }
  return count;
}

UseCount AllReduceLowering::countUses(scf::ForOp loop, UseCount count) {
  b.setInsertionPoint(loop);
  IRRewriter rewriter(b);
  loop = cast<scf::ForOp>(*loop.replaceWithAdditionalYields(
      rewriter, count.get().get(), /*replaceInitOperandUsesInLoop=*/false,
      [](OpBuilder &, Location, ArrayRef<BlockArgument> carried) {
        return SmallVector<Value>(carried);
      }));
  Block &body = *loop.getBody();
  count = countUses(body, {{b, body.getArguments().back()}});
  b.setInsertionPoint(body.getTerminator());
  body.getTerminator()->getOpOperands().back().set(count.get());
  return {{b, loop.getResults().back()}};
}

void AllReduceLowering::store(const State &state, Expr entry, Expr condition) {
  buildWhen(condition, [&] {
    for (auto [i, value] : llvm::enumerate(state))
      LLVM::StoreOp::create(b, value,
                            getAddress(entry * getBytes(types[i]) +
                                       (messageBytes + getArrayBytes(i))),
                            std::min(getBytes(types[i]), maxAccessBytes));
  });
}

State AllReduceLowering::read(Reducer &reducer, Expr entry, Expr exists) {
  auto load = [&] {
    SmallVector<Value> state;
    for (auto [i, type] : llvm::enumerate(types))
      state.push_back(
          LLVM::LoadOp::create(b, type,
                               getAddress(entry * getBytes(type) +
                                          (messageBytes + getArrayBytes(i))),
                               std::min(getBytes(type), maxAccessBytes)));
    return state;
  };
  return buildIf(exists, load, [&]() -> SmallVector<Value> {
    return reducer.getIdentity(types);
  });
}

//===----------------------------------------------------------------------===//
// Merging
//===----------------------------------------------------------------------===//

static State mergeAll(Reducer &reducer, ArrayRef<State> states) {
  return reducer.merge(states,
                       [&](ArrayRef<State> group, std::optional<size_t>) {
                         return reducer.combine(group);
                       });
}

/// Of a whole warp, whose lanes repeat the states of the first `distinct`.
State AllReduceLowering::mergeWarp(Reducer &reducer, const State &state,
                                   int64_t distinct) {
  std::optional<State> extremes =
      target.hasRedux() ? findExtremes(b, current, state) : std::nullopt;
  return extremes ? *extremes
                  : mergeLanes(reducer, state, {index(1), index(distinct)});
}

State AllReduceLowering::mergeRowWarps(Reducer &reducer, const State &state) {
  share(state, warp, eq(lane, 0));
  Expr rowWarps = width >> 5;
  auto lanes = static_cast<int64_t>(
      llvm::PowerOf2Ceil(rowWarps.getConstant().value_or(entries)));
  Expr entry = lane & (lanes - 1),
       first = schedule.rows == 1 ? word(0) : warp - (x >> 5);
  return mergeWarp(
      reducer,
      read(reducer, first + entry,
           rowWarps.is(lanes) ? Expr::boolean(b, true) : entry < rowWarps),
      lanes);
}

State AllReduceLowering::mergeColumnWarps(Reducer &reducer,
                                          const State &state) {
  share(state, warp * width + x, lane < width);
  return mergeAll(reducer,
                  llvm::map_to_vector(llvm::seq(maxWarps), [&](int64_t other) {
                    return read(reducer, width * other + x, warps > other);
                  }));
}

/// The upper half of a column's threads pass their states to the lower, until
/// one has them all.
State AllReduceLowering::mergeInTree(Reducer &reducer, const State &state) {
  Expr height(b, launch.getBlockSizeY()), yes = Expr::boolean(b, true);
  Expr y = word(gpu::ThreadIdOp::create(b, gpu::Dimension::y)),
       own = y * width + x, levels = word(ceilLog2(height));
  share(state, own, yes);
  auto halve = [&](OpBuilder &, Location, Value level, ValueRange merged) {
    Expr half = 1 << (levels - 1 - Expr(b, level));
    auto takeUpper = [&]() -> SmallVector<Value> {
      State both = mergeAll(
          reducer, {State(merged), read(reducer, own + half * width, yes)});
      store(both, own, yes);
      return both;
    };
    SmallVector<Value> next =
        buildIf(y < min(half, word(height) - half), takeUpper,
                [&] { return SmallVector<Value>(merged); });
    gpu::BarrierOp::create(b);
    scf::YieldOp::create(b, next);
  };
  scf::ForOp::create(b, word(0), levels, word(1), state, halve);
  return read(reducer, x, yes);
}

State AllReduceLowering::mergeBlocks(Reducer &reducer, const State &state) {
  Expr blocks = word(launch.getClusterSizeX());
  int64_t bytes = countWords(types) * wordBytes;
  Value barrier = getAddress(word(0));
  auto getMessage = [&](Expr block, int64_t number) {
    return getAddress(block * bytes + (barrierBytes + number * wordBytes));
  };
  buildWhen(eq(x, 0), [&] {
    NVVM::MBarrierArriveExpectTxOp::create(
        b, b.getI64Type(), barrier, blocks * bytes, NVVM::MemScopeKind::CTA,
        /*relaxed=*/false,
        /*predicate=*/nullptr);
  });
  buildWhen(x < blocks, [&] {
    Expr own = word(gpu::ClusterBlockIdOp::create(b, gpu::Dimension::x));
    for (auto [i, value] : llvm::enumerate(toWords(b, state)))
      storeInPeer(x, value, getMessage(own, static_cast<int64_t>(i)), barrier);
  });
  awaitPhase(barrier, phase);

  auto lanes = static_cast<int64_t>(
      llvm::PowerOf2Ceil(blocks.getConstant().value_or(maxClusterBlocks)));
  Expr peer = lane & (lanes - 1);
  State received = buildIf(
      blocks.is(lanes) ? Expr::boolean(b, true) : peer < blocks,
      [&] {
        SmallVector<Value> words;
        for (int64_t i : llvm::seq(countWords(types)))
          words.push_back(
              LLVM::LoadOp::create(b, b.getI32Type(), getMessage(peer, i)));
        return fromWords(b, words, types);
      },
      [&]() -> SmallVector<Value> { return reducer.getIdentity(types); });
  return mergeLanes(reducer, received, {index(1), index(lanes)});
}

//===----------------------------------------------------------------------===//
// Scanning: the state of the earlier warps, and that of them all
//===----------------------------------------------------------------------===//

std::pair<State, State> AllReduceLowering::scanRowWarps(Reducer &reducer,
                                                        const State &state) {
  share(state, warp, eq(lane, 0));
  auto lanes = static_cast<int64_t>(llvm::PowerOf2Ceil(entries));
  Expr entry = lane & (lanes - 1);
  auto [before, total] = scanLanes(reducer, read(reducer, entry, entry < warps),
                                   lane, {index(1), index(lanes)});
  return {shuffle(before, warp, gpu::ShuffleMode::IDX), total};
}

/// The lanes are rows here, so one warp goes through the entries for all.
std::pair<State, State> AllReduceLowering::scanColumnWarps(Reducer &reducer,
                                                           const State &state) {
  Expr own = warp * width + x, last = width * maxWarps + x,
       yes = Expr::boolean(b, true);
  share(state, own, lane < width);
  buildWhen(eq(warp, 0) & (lane < width), [&] {
    State total = reducer.getIdentity(types);
    for (int64_t other : llvm::seq(maxWarps)) {
      State next = read(reducer, width * other + x, warps > other);
      store(total, width * other + x, yes);
      total = reducer.combine(total, next);
    }
    store(total, last, yes);
  });
  gpu::BarrierOp::create(b);
  State before = read(reducer, own, yes);
  return {before, read(reducer, last, yes)};
}

SmallVector<Value> AllReduceLowering::lower(Reduction op) {
  Expr blockWidth(b, launch.getBlockSizeX()),
      blockHeight(b, launch.getBlockSizeY());
  x = word(gpu::ThreadIdOp::create(b, gpu::Dimension::x));
  width = word(blockWidth);
  Expr thread =
      blockHeight.is(1)
          ? x
          : word(gpu::ThreadIdOp::create(b, gpu::Dimension::y)) * width + x;
  lane = thread & (warpSize - 1);
  warp = thread >> 5;
  warps = word((blockWidth * blockHeight) >> 5);
  LaneGroup lanes = isAlongY() ? LaneGroup{blockWidth, index(warpSize)}
                               : LaneGroup{index(1), schedule.sharesWarps()
                                                         ? blockWidth
                                                         : index(warpSize)};

  Reducer reducer(b, op);
  State state(op.getValues());
  if (isTree)
    return blockHeight.is(1) ? state : mergeInTree(reducer, state);
  if (isa<AllReduceOp>(op)) {
    state = lanes.low.is(1) && lanes.high.is(warpSize)
                ? mergeWarp(reducer, state, warpSize)
                : mergeLanes(reducer, state, lanes);
    if (entries)
      state = isAlongY() ? mergeColumnWarps(reducer, state)
                         : mergeRowWarps(reducer, state);
    return isCluster ? mergeBlocks(reducer, state) : state;
  }
  auto [before, total] = scanLanes(reducer, state, lane, lanes);
  if (entries) {
    std::tie(state, total) = isAlongY() ? scanColumnWarps(reducer, total)
                                        : scanRowWarps(reducer, total);
    before = isAlongY() && blockWidth.is(warpSize)
                 ? state
                 : reducer.combine(state, before);
  }
  return llvm::to_vector(llvm::concat<Value>(before, total));
}

void AllReduceLowering::run() {
  SmallVector<Reduction> collectives;
  int64_t arrayBytes = 0;
  launch.walk([&](Reduction op) {
    if (!isa<AllReduceOp, AllScanOp>(op))
      return;
    takeUp(collectives.emplace_back(op));
    arrayBytes = std::max(arrayBytes, getArrayBytes(types.size()));
    if (isCluster)
      messageBytes = std::max(messageBytes,
                              barrierBytes + maxClusterBlocks *
                                                 countWords(types) * wordBytes);
    if (entries || isCluster)
      earlierUses.insert({op, {}});
  });

  // Double buffering spares a second barrier. A warp stores only once it has
  // read all of the last collective's, so the end of one frees the buffer of
  // the one before. Large states have room for only one buffer, and collectives
  // that may be skipped cannot take turns.
  int64_t scratchBytes = messageBytes + arrayBytes;
  if (!earlierUses.empty()) {
    Block &body = launch.getBody().front();
    b.setInsertionPointToStart(&body);
    bool mayBeSkipped = llvm::any_of(earlierUses.keys(), [&](Operation *op) {
      auto branch = op->getParentOfType<scf::IfOp>();
      return branch && !branch->isAncestor(earlierUses.back().first);
    });
    UseCount uses =
        mayBeSkipped ? UseCount{word(0)} : countUses(body, {word(0)});
    bool isUsedOnce = uses.before.is(0) && uses.since == 1;
    reusesScratch = mayBeSkipped || (!isUsedOnce && !isCluster &&
                                     2 * scratchBytes > maxStaticSharedBytes);
    openScratch(scratchBytes, isUsedOnce || reusesScratch ? 1 : 2,
                earlierUses.front().first);
  }

  for (Reduction op : collectives) {
    b.setInsertionPoint(op);
    b.setLoc(op.getLoc());
    takeUp(op);
    if (earlierUses.contains(op)) {
      Expr uses = reusesScratch ? word(0) : earlierUses[op].get();
      scratch = (uses & 1) * scratchBytes;
      phase = (uses >> 1) & 1;
    }
    op->replaceAllUsesWith(lower(op));
    op.erase();
  }
  launch.walk(lowerFindDigit);
  launch.walk(lowerGroupReduce);
}

namespace {
struct LowerWarpReduce
    : TargetPass<impl::LowerWarpReducePassBase<LowerWarpReduce>> {
  using TargetPass::TargetPass;

  void runOnOperation() override {
    auto rewrite = [&](gpu::LaunchOp launch, const Schedule &schedule) {
      AllReduceLowering(launch, schedule, *target).run();
      return success();
    };
    if (failed(rewriteLaunches(getOperation(), rewrite)))
      signalPassFailure();
  }
};
} // namespace
} // namespace mlir::opk
