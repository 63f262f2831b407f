//===- LowerAccesses.cpp - Accesses by pointer ----------------------------===//

#include "Messages.h"
#include "Offsets.h"
#include "SharedMemory.h"

#include "opk/Analysis/AccessPattern.h"
#include "opk/Conversion/GPUToNVVM/Passes.h"
#include "opk/Dialect/Opk/IR/OpkOps.h"

#include "llvm/ADT/TypeSwitch.h"

namespace mlir::opk {
#define GEN_PASS_DEF_LOWERACCESSESPASS
#include "opk/Conversion/GPUToNVVM/Passes.h.inc"

using namespace kernel;

/// An error buffer keeps the index in the low bits of its first word.
constexpr int64_t errorIndexBits = 48;

/// A predicate takes a byte in memory.
static Type getStoredType(Type type) {
  return getElementTypeOrSelf(type).isInteger(1)
             ? withElement(type, IntegerType::get(type.getContext(), 8))
             : type;
}

namespace {
class AccessLowering {
public:
  AccessLowering(gpu::LaunchOp launch, const Schedule &schedule,
                 const TargetInfo &target)
      : launch(launch), schedule(schedule), target(target),
        b(launch.getLoc(), launch) {}
  LogicalResult run();

private:
  void findWrittenBuffers();
  Value advance(Value address, Type element, Value amount);
  Value addTerm(Value address, Type element, Value term);
  Value getAddress(Value buffer, Value index);
  Value add(Value address, Expr amount);
  void report(uint64_t error, Expr fault, Expr index);
  Expr getCondition(Effect op) {
    return op.getCondition() ? Expr(b, op.getCondition())
                             : Expr::boolean(b, true);
  }

  void lower(LoadOp op);
  void lower(StoreOp op);
  void lower(PrefetchOp op);
  void lower(AsyncCopyOp op);
  void lower(AsyncCommitOp op);
  void lower(AsyncWaitOp op);
  void lower(ReportOp op);
  void lower(IncrementOp op);
  void lower(FetchAddOp op);
  void lower(RaiseOp op);
  void lower(NextTileOp op);
  void lower(PublishOp op);
  void lower(AwaitOp op);
  void lower(PostOp op);
  void lower(PollOp op);
  void lower(DecideOp op);

  gpu::LaunchOp launch;
  const Schedule &schedule;
  const TargetInfo &target;
  ImplicitLocOpBuilder b;
  /// The pointers to the buffers that may change during the launch.
  DenseMap<Value, Value> pointers;
  /// Within a block: each address, by the root or the address that it starts
  /// from and the term that it adds.
  DenseMap<std::tuple<Block *, Value, Value>, Value> addresses;
  /// The latest of the addresses that differ only in the slot of a tile, by
  /// where they start from, their stride and the first slot's position.
  struct Slot {
    Value position, address;
  };
  DenseMap<std::tuple<Block *, Value, Value, Value>, Slot> latestSlots;
};
} // namespace

//===----------------------------------------------------------------------===//
// Pointers
//===----------------------------------------------------------------------===//

/// Those that the launch does more than read, and the arguments that they may
/// alias. A dependent launch starts while any buffer may still be written.
void AccessLowering::findWrittenBuffers() {
  b.setInsertionPoint(launch);
  auto add = [&](Value root) {
    if (!pointers.contains(root))
      pointers[root] = plan::PointerOp::create(b, root);
  };
  launch.walk([&](Operation *op) {
    if (!isa<LoadOp, PrefetchOp, AsyncCopyOp>(op) ||
        launch->hasAttr(dependentName))
      for (Value operand : op->getOperands())
        if (isa<MemRefType>(operand.getType()))
          add(plan::getRoot(operand));
  });
  auto function = launch->getParentOfType<func::FuncOp>();
  for (auto [i, result] :
       llvm::enumerate(function.front().getTerminator()->getOperands()))
    if (std::optional<unsigned> argument = getAliasedArgument(function, i);
        argument && pointers.contains(plan::getRoot(result)))
      add(function.getArgument(*argument));
}

Value AccessLowering::advance(Value address, Type element, Value amount) {
  return LLVM::GEPOp::create(
      b, address.getType(), element, address,
      ValueRange(Expr(b, amount).to(b.getI64Type()).get()));
}

/// Whether `offset` widens a narrow position by one dynamic stride, which takes
/// five instructions for an address.
static bool isWideProduct(OffsetOp offset) {
  return offset.getExtents().size() == 1 &&
         offset.getPosition().getType().isInteger(32) &&
         IndexFacts::of(offset.getStrides().front()).isDynamic();
}

/// A slot's address follows from the one before it by one addition, where that
/// spares such a product.
Value AccessLowering::addTerm(Value address, Type element, Value term) {
  auto offset = term.getDefiningOp<OffsetOp>();
  if (!offset || !isWideProduct(offset))
    return advance(address, element, term);
  Expr position(b, offset.getPosition()),
      stride(b, offset.getStrides().front());
  Value first = position;
  if (auto sum = first.getDefiningOp<arith::AddIOp>();
      sum &&
      latestSlots.contains({b.getBlock(), address, stride, sum.getLhs()}))
    first = sum.getLhs();
  Slot &latest = latestSlots[{b.getBlock(), address, stride, first}];
  if (latest.address) {
    address = latest.address;
    term = (position - Expr(b, latest.position)).to(stride.getType()) * stride;
  }
  latest = {position, advance(address, element, term)};
  return latest.address;
}

/// A term at a time, so that accesses share the address of their row.
Value AccessLowering::getAddress(Value buffer, Value index) {
  Value root = plan::getRoot(buffer);
  Value &start = addresses[{b.getBlock(), root, nullptr}];
  if (!start)
    start = pointers.lookup(root);
  if (!start)
    start = plan::PointerOp::create(b, root, /*invariant=*/true);
  Value address = start;
  for (Value term :
       index.getType().isIndex() ? getOffsetTerms(index) : SmallVector{index}) {
    Value &next = addresses[{b.getBlock(), address, term}];
    if (!next)
      next =
          addTerm(address, getStoredType(getElementTypeOrSelf(buffer)), term);
    address = next;
  }
  return address;
}

//===----------------------------------------------------------------------===//
// Loads and stores
//===----------------------------------------------------------------------===//

/// With no alignment, LLVM would move a vector an element at a time.
static unsigned getAlignment(MemoryAccess op) {
  return op.getAlignment().value_or(
      plan::getElementBytes(op.getValue().getType()));
}

void AccessLowering::lower(LoadOp op) {
  Type stored = getStoredType(op.getType()), loaded = stored;
  // Bytes leave the branch as words, or LLVM would give each a register.
  if (auto bytes = dyn_cast<VectorType>(stored);
      bytes && bytes.getElementType().isInteger(8) &&
      bytes.getNumElements() >= 4)
    loaded = VectorType::get(bytes.getNumElements() / 4, b.getI32Type());
  Value address = getAddress(op.getBuffer(), op.getIndices().front());
  auto load = [&] {
    return SmallVector<Value>{
        LLVM::LoadOp::create(b, loaded, address, getAlignment(op))};
  };
  Expr value(b, buildIf(getCondition(op), load).front());
  // LLVM would widen the element inside the branch, and so wait for each load
  // before it starts the next.
  if (op.getCondition() && value.isFloat() &&
      plan::getElementBytes(loaded) == 2)
    value = {
        b, LLVM::CallIntrinsicOp::create(
               b, loaded, b.getStringAttr("llvm.arithmetic.fence"), value.get())
               .getResult(0)};
  if (loaded != stored)
    value = value.make<vector::BitCastOp>(stored, value);
  op.getValue().replaceAllUsesWith(stored == op.getType() ? value
                                                          : ne(value, 0));
}

void AccessLowering::lower(StoreOp op) {
  Value address = getAddress(op.getBuffer(), op.getIndices().front());
  buildWhen(getCondition(op), [&] {
    Expr value(b, op.getValue());
    LLVM::StoreOp::create(b, value.to(getStoredType(value.getType())), address,
                          getAlignment(op));
  });
}

void AccessLowering::lower(PrefetchOp op) {
  Value address = getAddress(op.getBuffer(), op.getIndex());
  buildWhen(getCondition(op), [&] {
    // LLVM has the intrinsic only from sm_90, and every GPU the instruction.
    buildPtx(b, "prefetch.global.L2 [$0];", address, "l");
  });
}

void AccessLowering::lower(AsyncCopyOp op) {
  Value from = getAddress(op.getSource(), op.getFrom()),
        to = getAddress(op.getTarget(), op.getTo());
  auto bytes = int64_t(op.getBytes());
  if (!target.hasAsyncCopy()) {
    auto type = VectorType::get(bytes / wordBytes, b.getI32Type());
    auto load = [&] {
      return SmallVector<Value>{LLVM::LoadOp::create(b, type, from, bytes)};
    };
    LLVM::StoreOp::create(b, buildIf(getCondition(op), load).front(), to,
                          bytes);
    return;
  }
  // Only the widest copy can pass the L1 cache by.
  auto cache = bytes == maxAccessBytes ? NVVM::LoadCacheModifierKind::CG
                                       : NVVM::LoadCacheModifierKind::CA;
  Value read;
  if (op.getCondition())
    read =
        select(getCondition(op), Expr::constant(b, b.getI32Type(), bytes), 0);
  NVVM::CpAsyncOp::create(b, to, from, bytes, cache, read);
}

void AccessLowering::lower(AsyncCommitOp) {
  if (target.hasAsyncCopy())
    NVVM::CpAsyncCommitGroupOp::create(b);
}

void AccessLowering::lower(AsyncWaitOp op) {
  if (target.hasAsyncCopy())
    NVVM::CpAsyncWaitGroupOp::create(b, op.getPending());
}

//===----------------------------------------------------------------------===//
// What threads and blocks share
//===----------------------------------------------------------------------===//

Value AccessLowering::add(Value address, Expr amount) {
  return LLVM::AtomicRMWOp::create(b, LLVM::AtomicBinOp::add, address, amount,
                                   LLVM::AtomicOrdering::monotonic, "device");
}

void AccessLowering::lower(IncrementOp op) {
  Expr amount(b, op.getAmount()), index(b, op.getIndex());
  auto addToBuffer = [&] {
    add(getAddress(op.getBuffer(), index),
        amount.to(getElementTypeOrSelf(op.getBuffer())));
  };
  buildWhen(getCondition(op), [&] {
    if (!op.getCache())
      return addToBuffer();
    Expr slot = (index & (tuning::cachedBins - 1)) * 2;
    Value claim = LLVM::AtomicCmpXchgOp::create(
        b, getAddress(op.getCache(), slot), index.like(0), index + 1,
        LLVM::AtomicOrdering::monotonic, LLVM::AtomicOrdering::monotonic,
        "block");
    Expr owner(b, LLVM::ExtractValueOp::create(b, claim, ArrayRef<int64_t>{0}));
    Expr isCached = eq(owner, 0) | eq(owner, index + 1);
    buildWhen(isCached,
              [&] { add(getAddress(op.getCache(), slot + 1), amount); });
    buildWhen(!isCached, addToBuffer);
  });
}

void AccessLowering::lower(FetchAddOp op) {
  op.replaceAllUsesWith(
      add(getAddress(op.getBuffer(), op.getIndex()), {b, op.getAmount()}));
}

/// Reading first spares a word that many threads want most of their updates.
void AccessLowering::lower(RaiseOp op) {
  Value address = getAddress(op.getBuffer(), op.getIndex());
  Expr value(b, op.getValue()),
      seen(b, LLVM::LoadOp::create(b, value.getType(), address, wordBytes,
                                   /*isVolatile=*/true));
  buildWhen(isBelow(seen, value), [&] {
    LLVM::AtomicRMWOp::create(b, LLVM::AtomicBinOp::umax, address, value,
                              LLVM::AtomicOrdering::monotonic, "device");
  });
}

void AccessLowering::lower(NextTileOp op) {
  Value shared = pointers.lookup(op.getWord());
  Expr x(b, gpu::ThreadIdOp::create(b, gpu::Dimension::x)),
      y(b, gpu::ThreadIdOp::create(b, gpu::Dimension::y));
  buildWhen(eq(x | y, 0), [&] {
    Expr number(b, add(getAddress(op.getBuffer(), x.like(0)),
                       Expr::constant(b, b.getI64Type(), 1)));
    LLVM::StoreOp::create(b, number.to(op.getType()), shared);
  });
  gpu::BarrierOp::create(b);
  op.replaceAllUsesWith(
      LLVM::LoadOp::create(b, op.getType(), shared).getResult());
}

void AccessLowering::lower(PublishOp op) {
  buildWhen({b, op.getCondition()}, [&] {
    sendMessage(b, op.getValues(), getAddress(op.getBuffer(), op.getIndex()));
  });
}

void AccessLowering::lower(PostOp op) {
  LLVM::StoreOp::create(b, op.getValue(),
                        getAddress(op.getBuffer(), op.getIndex()), wordBytes,
                        /*isVolatile=*/true);
}

void AccessLowering::lower(PollOp op) {
  op.replaceAllUsesWith(
      LLVM::LoadOp::create(b, op.getType(),
                           getAddress(op.getBuffer(), op.getIndex()), wordBytes,
                           /*isVolatile=*/true)
          .getResult());
}

void AccessLowering::lower(AwaitOp op) {
  op->replaceAllUsesWith(buildIf({b, op.getCondition()}, [&] {
    return awaitMessage(b, op.getResultTypes(),
                        getAddress(op.getBuffer(), op.getIndex()));
  }));
}

//===----------------------------------------------------------------------===//
// What the caller sees
//===----------------------------------------------------------------------===//

/// The largest complement is the lowest error and index, and leaves 0 to mean
/// none.
void AccessLowering::report(uint64_t error, Expr fault, Expr index) {
  Type i64 = b.getI64Type();
  Value errors = plan::ErrorsOp::create(b, MemRefType::get(2, i64));
  buildWhen(fault & ne(Expr(b, plan::AddressOp::create(b, errors)), 0), [&] {
    Expr record = index.to(i64) | static_cast<int64_t>(error << errorIndexBits);
    LLVM::AtomicRMWOp::create(b, LLVM::AtomicBinOp::umax,
                              plan::PointerOp::create(b, errors), -1 - record,
                              LLVM::AtomicOrdering::monotonic);
  });
}

void AccessLowering::lower(ReportOp op) {
  report(op.getError(), getCondition(op) & Expr(b, op.getFault()),
         {b, op.getIndex()});
}

void AccessLowering::lower(DecideOp op) {
  buildWhen(getCondition(op), [&] {
    Expr value(b, op.getValue());
    if (op.getCounter()) {
      Expr bound = Expr(b, plan::MaxTurnsOp::create(b)).to(b.getI64Type()),
           iterations = bound.like(0);
      Value counter = getAddress(op.getCounter(), Expr::index(b, 0));
      if (!op.getFirst()) {
        iterations =
            Expr(b, LLVM::LoadOp::create(b, iterations.getType(), counter)) + 1;
        report(op.getError(), value & eq(iterations, bound), bound);
        value = value & ne(iterations, bound);
      }
      LLVM::StoreOp::create(b, iterations, counter);
    }
    SetConditionOp::create(b, op.getHandle(), value.to(b.getI32Type()));
  });
}

LogicalResult AccessLowering::run() {
  if (failed(allocateSharedMemory(launch, pointers)))
    return failure();
  launch.walk([&](UnrealizedConversionCastOp cast) {
    if (cast.getNumOperands() != 1 || !pointers.contains(cast.getOperand(0)))
      return;
    cast->replaceAllUsesWith(ValueRange(pointers[cast.getOperand(0)]));
    cast.erase();
  });
  launch.walk([&](PeerOp peer) {
    b.setInsertionPoint(peer);
    pointers[peer] =
        mapToPeer({b, peer.getRank()}, pointers.lookup(peer.getBuffer()));
  });
  findWrittenBuffers();
  for (Operation *op : collect(launch))
    TypeSwitch<Operation *>(op)
        .Case<LoadOp, StoreOp, PrefetchOp, AsyncCopyOp, AsyncCommitOp,
              AsyncWaitOp, ReportOp, IncrementOp, FetchAddOp, RaiseOp,
              NextTileOp, PublishOp, AwaitOp, PostOp, PollOp, DecideOp>(
            [&](auto access) {
              b.setInsertionPoint(op);
              b.setLoc(op->getLoc());
              lower(access);
              op->erase();
            });
  lowerOffsets(launch, schedule);
  launch.walk([](PeerOp op) { op.erase(); });
  launch.walk([](AllocSharedOp op) { op.erase(); });
  return success();
}

static LogicalResult lowerLaunch(gpu::LaunchOp launch, const Schedule &schedule,
                                 const TargetInfo &target) {
  for (Operation *op : collect(launch)) {
    if (auto access = dyn_cast<MemoryAccess>(op);
        access && access.getIndices().size() != 1)
      return op->emitOpError("is not flat; run opk-collapse-dims first");
    if (isa<FindDigitOp>(op))
      return op->emitOpError(
          "is not lowered yet; run opk-lower-warp-reduce first");
  }
  return AccessLowering(launch, schedule, target).run();
}

namespace {
struct LowerAccesses : TargetPass<impl::LowerAccessesPassBase<LowerAccesses>> {
  using TargetPass::TargetPass;

  void runOnOperation() override {
    auto rewrite = [&](gpu::LaunchOp launch, const Schedule &schedule) {
      return lowerLaunch(launch, schedule, *target);
    };
    if (failed(rewriteLaunches(getOperation(), rewrite)))
      signalPassFailure();
  }
};
} // namespace
} // namespace mlir::opk
