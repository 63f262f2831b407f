//===- Vectorize.cpp - Tiles of vectors -----------------------------------===//

#include "UnalignedAccesses.h"

#include "opk/Analysis/AccessPattern.h"
#include "opk/Conversion/KernelToGPU/Passes.h"
#include "opk/Dialect/Kernel/IR/Reducer.h"

#include "llvm/ADT/TypeSwitch.h"

namespace mlir::opk {
#define GEN_PASS_DEF_VECTORIZEPASS
#include "opk/Conversion/KernelToGPU/Passes.h.inc"

using namespace kernel;

namespace {
/// The forms of an access's vector, with the conditions under which each
/// applies.
struct VectorAccess {
  AccessAttr schedule;
  /// The only term of the address that differs by lane. Null if it must gather.
  OffsetOp along;
  Expr contiguous, broadcast;
  bool gathers;
};

/// Data becomes vectors. A value that follows from the position alone stays a
/// scalar, that of the first lane, since most accesses need no other. The other
/// lanes are built on demand.
class Vectorizer {
public:
  Vectorizer(gpu::LaunchOp launch, const Schedule &schedule)
      : b(launch.getLoc(), launch), schedule(schedule), width(schedule.vector) {
  }
  LogicalResult vectorize(Block &block);

private:
  bool varies(Value value) {
    return isa<VectorType>(value.getType()) || positions.contains(value);
  }
  Value getLane(Value value, int64_t lane, DenseMap<Value, Value> &known);
  Expr getLane(Value value, int64_t lane) {
    DenseMap<Value, Value> known;
    return {b, getLane(value, lane, known)};
  }
  Value getVector(Value value);
  SmallVector<Value> buildEachLane(Operation *op, Expr condition);

  VectorAccess planAccess(MemoryAccess access);
  Expr getPhase(MemoryAccess access, OffsetOp along);
  Span getSpan(MemoryAccess access, const VectorAccess &plan, Expr condition);
  Expr getUniformCondition(Effect op);
  Expr getIndexInSegment(OffsetOp offset, Expr length);
  void findCrossing(OffsetOp offset);
  void probeSegments(MemoryAccess access, VectorAccess &plan);
  Value loadBroadcast(LoadOp load, const VectorAccess &plan, Expr condition);
  void vectorizeLoad(LoadOp load);
  void vectorizeStore(StoreOp store);
  void vectorizeReport(ReportOp report);
  void widenInPlace(Operation *op, MutableOperandRange operands,
                    ValueRange results);
  LogicalResult vectorizeLoop(scf::ForOp loop);
  void mergeVector(GroupReduceOp op);
  void vectorizeCollective(Operation *op);
  void vectorizeEffect(Effect op);
  void vectorizeOffset(OffsetOp offset);
  LogicalResult vectorizeArithmetic(Operation *op);
  LogicalResult vectorize(Operation *op);

  ImplicitLocOpBuilder b;
  const Schedule &schedule;
  int64_t width;
  /// For each first lane of a value that follows from a position, that
  /// position.
  DenseMap<Value, Value> positions;
  /// For an offset whose lanes are evenly spaced, the step between them.
  DenseMap<Value, Value> steps;
  /// For one whose lanes may cross into the next segment: how many come before
  /// that, and where the first would be if the rest were counted back.
  struct Crossing {
    Expr before, after;
  };
  DenseMap<Value, Crossing> crossings;
  /// The offsets whose lanes lie as those of the first vector do.
  DenseSet<Value> periodic;
};
} // namespace

Value Vectorizer::getLane(Value value, int64_t lane,
                          DenseMap<Value, Value> &known) {
  if (isa<VectorType>(value.getType()))
    return b.createOrFold<vector::ExtractOp>(value, lane);
  if (lane == 0 || !positions.contains(value))
    return value;
  if (Value built = known.lookup(value))
    return built;
  if (value.getDefiningOp<kernel::TileOp>())
    return known[value] = Expr(b, value) + lane;
  if (Value step = steps.lookup(value)) {
    Expr first(b, value);
    if (auto found = crossings.find(value); found != crossings.end())
      first = select(found->second.before > lane, first, found->second.after);
    return known[value] = first + Expr(b, step) * lane;
  }
  if (periodic.contains(value))
    return known[value] =
               Expr(b, value) +
               evaluateOffset(b, value.getDefiningOp<OffsetOp>(), lane);
  Operation *op = value.getDefiningOp();
  auto operands = llvm::map_to_vector(
      op->getOperands(), [&](Value v) { return getLane(v, lane, known); });
  Value result = cloneElementwise(
      b, op, operands)[cast<OpResult>(value).getResultNumber()];
  return known[value] = result;
}

Value Vectorizer::getVector(Value value) {
  if (!positions.contains(value))
    return widen(b, value, width);
  return pack(b, llvm::map_to_vector(llvm::seq(width), [&](int64_t lane) {
                return getLane(value, lane).get();
              }));
}

/// Repeats `op` for each lane, if `condition` holds, and returns any results.
SmallVector<Value> Vectorizer::buildEachLane(Operation *op, Expr condition) {
  return buildIf(condition, [&] {
    SmallVector<Value> results;
    for (int64_t lane : llvm::seq(width)) {
      DenseMap<Value, Value> known;
      auto operands = llvm::map_to_vector(
          op->getOperands(), [&](Value v) { return getLane(v, lane, known); });
      Operation *copy = b.clone(*op);
      copy->setOperands(operands);
      if (auto effect = cast<Effect>(op);
          effect.getCondition() && !varies(effect.getCondition()))
        cast<Effect>(copy).getConditionMutable().clear();
      llvm::append_range(results, copy->getResults());
    }
    return results;
  });
}

/// As much of the condition of `op` as is the same for every lane.
Expr Vectorizer::getUniformCondition(Effect op) {
  Expr uniform = Expr::boolean(b, true);
  SmallVector<Value> terms{op.getCondition()};
  while (!terms.empty()) {
    Value term = terms.pop_back_val();
    if (term && !varies(term))
      uniform = uniform & Expr(b, term);
    else if (auto both = term ? term.getDefiningOp<arith::AndIOp>() : nullptr)
      llvm::append_range(terms, both.getOperands());
  }
  return uniform;
}

/// How far the first lane of `offset` is into a segment of `length`.
Expr Vectorizer::getIndexInSegment(OffsetOp offset, Expr length) {
  Value zero = length.like(0), one = length.like(1);
  Value mostSegments = product(b, toExprs(b, offset.getExtents()));
  return {b, OffsetOp::create(b, offset.getPosition(),
                              ValueRange{mostSegments, length.get()},
                              ValueRange{zero, one})};
}

void Vectorizer::findCrossing(OffsetOp offset) {
  Expr position(b, offset.getPosition());
  auto [length, step] = getInnermost(b, offset);
  steps[offset] = step;
  Expr last(b, OffsetOp::create(b, position + (width - 1), offset.getExtents(),
                                offset.getStrides()));
  Expr before =
      (length - getIndexInSegment(offset, length)).to(position.getType());
  // The first vector of a peeled scan starts before its row, in no segment.
  if (auto tile = position.get().getDefiningOp<kernel::TileOp>();
      tile && tile.getOrder() && schedule.peels())
    before = select(position < 0, 0, before);
  crossings[offset] = {before, last - step * (width - 1)};
}

/// A long segment that is not a whole number of vectors still holds most of
/// them. Each thread tests its own.
void Vectorizer::probeSegments(MemoryAccess access, VectorAccess &plan) {
  int64_t longSegment = plan.schedule.getProbe();
  bool broadcasts = isa<LoadOp>(access) && mayBroadcast(plan.along);
  if (auto found = crossings.find(plan.along); found != crossings.end()) {
    auto [length, stride] = getInnermost(b, plan.along);
    Expr isLong = length >= longSegment;
    plan.contiguous = plan.contiguous | (isLong & eq(stride, 1) &
                                         (found->second.before >= width));
    if (broadcasts)
      plan.broadcast = eq(stride, 0);
    return;
  }
  Expr dense = getSegmentLength(b, plan.along, 1),
       still = broadcasts ? getSegmentLength(b, plan.along, 0) : dense.like(1);
  Expr length = max(dense, still);
  Expr isInside = length >= longSegment;
  if (isInside.isFalse())
    return;
  isInside =
      isInside & (getIndexInSegment(plan.along, length) <= length - width);
  if (!isZeroInteger(plan.along.getStrides().back()))
    plan.contiguous = plan.contiguous | (isInside & (dense > 1));
  if (broadcasts)
    plan.broadcast = plan.broadcast | (isInside & (still > 1));
}

VectorAccess Vectorizer::planAccess(MemoryAccess access) {
  Expr no = Expr::boolean(b, false);
  VectorAccess plan{getAccessSchedule(access), {}, no, no, /*gathers=*/true};
  plan.along =
      getLaneOffset(access, positions.lookup(access.getIndices().front()),
                    [&](Value term) { return varies(term); });
  Value condition = access.getCondition();
  bool masksLanes = condition && varies(condition);
  if (plan.along) {
    VectorForms can =
        getVectorForms(b, plan.along, plan.schedule.getForms(), schedule);
    plan.contiguous = can.contiguous;
    plan.broadcast = can.broadcast;
    plan.gathers = plan.schedule.has(Forms::Gather) || masksLanes;
    if (plan.gathers && plan.schedule.getProbe())
      probeSegments(access, plan);
  }
  // Lanes move together only if all of them are wanted. A gather shares their
  // conditions, which take fewer registers here than inside its branch.
  if (masksLanes) {
    Expr all = Expr::boolean(b, true);
    for (int64_t lane : llvm::seq(width))
      all = all & getLane(condition, lane);
    plan.contiguous = plan.contiguous & all;
    plan.broadcast = plan.broadcast & all;
  }
  return plan;
}

/// The offset of the first vector in the tile, if the others follow on from it.
/// They are then all as far from being aligned.
Expr Vectorizer::getPhase(MemoryAccess access, OffsetOp along) {
  Expr offset(b, access.getIndices().front());
  if (!along || along.getExtents().size() != 1)
    return offset;
  Expr phase =
      Expr(b, along.getPosition().getDefiningOp<kernel::TileOp>().getBegin())
          .to(offset.getType());
  for (Value term : getOffsetTerms(offset))
    if (term != along)
      phase = phase + Expr(b, term);
  return phase;
}

Span Vectorizer::getSpan(MemoryAccess access, const VectorAccess &plan,
                         Expr condition) {
  return {access.getBuffer(),
          {b, access.getIndices().front()},
          width,
          condition,
          getVectorAlignment(access, width),
          plan.schedule.isAligned(),
          getPhase(access, plan.along)};
}

/// The lanes are one element, or those of two segments.
Value Vectorizer::loadBroadcast(LoadOp load, const VectorAccess &plan,
                                Expr condition) {
  auto loadLane = [&](int64_t lane) {
    Value index = getLane(load.getIndices().front(), lane);
    return Expr(
        b, LoadOp::create(b, load.getBuffer(), index, unlessTrue(condition)));
  };
  Expr first = loadLane(0);
  auto found = crossings.find(OffsetOp(plan.along));
  if (found == crossings.end() ||
      (!plan.gathers && !plan.schedule.has(Forms::Straddle)))
    return widen(b, first, width);
  Expr last = loadLane(width - 1);
  return pack(b, llvm::map_to_vector(llvm::seq(width), [&](int64_t lane) {
                return (lane == 0
                            ? first
                            : select(found->second.before > lane, first, last))
                    .get();
              }));
}

/// Where only the launch knows how the lanes lie, each way that they may gets a
/// load of its own, and just one of those runs.
void Vectorizer::vectorizeLoad(LoadOp load) {
  VectorAccess plan = planAccess(load);
  Expr condition = getUniformCondition(load),
       remaining = Expr::boolean(b, true);
  Value result;
  auto offer = [&](Expr applies, bool isLast, function_ref<Value(Expr)> build) {
    if (applies.isFalse() || remaining.isFalse())
      return;
    Expr chosen = isLast ? remaining : remaining & applies;
    Value vector = build(condition & chosen);
    result = result ? select(chosen, Expr(b, vector), Expr(b, result)).get()
                    : vector;
    remaining = remaining & !applies;
  };

  offer(plan.contiguous, plan.broadcast.isFalse() && !plan.gathers,
        [&](Expr when) {
          Value vector =
              loadSpan(b, getSpan(load, plan, when),
                       plan.schedule.getAlignment() == Alignment::Covered &&
                           !plan.gathers);
          if (int64_t stages = plan.schedule.getStages())
            vector.getDefiningOp<LoadOp>().setStages(stages);
          return vector;
        });
  offer(plan.broadcast, !plan.gathers,
        [&](Expr when) { return loadBroadcast(load, plan, when); });
  offer(Expr::boolean(b, plan.gathers), true,
        [&](Expr when) { return pack(b, buildEachLane(load, when)); });
  load.replaceAllUsesWith(result);
}

void Vectorizer::vectorizeStore(StoreOp store) {
  VectorAccess plan = planAccess(store);
  Expr condition = getUniformCondition(store);
  if (!plan.contiguous.isFalse())
    storeSpan(b,
              getSpan(store, plan,
                      plan.gathers ? condition & plan.contiguous : condition),
              getVector(store.getValue()));
  if (plan.gathers)
    buildEachLane(store, condition & !plan.contiguous);
}

/// Faults are rare, so all the lanes share one branch.
void Vectorizer::vectorizeReport(ReportOp report) {
  buildWhen(getUniformCondition(report), [&] {
    Expr any = Expr::boolean(b, false);
    for (int64_t lane : llvm::seq(width))
      any = any | getLane(report->getOperand(0), lane);
    buildEachLane(report, any);
  });
}

void Vectorizer::widenInPlace(Operation *op, MutableOperandRange operands,
                              ValueRange results) {
  b.setInsertionPoint(op);
  for (OpOperand &operand : operands)
    operand.set(getVector(operand.get()));
  for (Value result : results)
    result.setType(VectorType::get(width, getElementTypeOrSelf(result)));
}

LogicalResult Vectorizer::vectorizeLoop(scf::ForOp loop) {
  if (schedule.isRowOriented())
    return vectorize(*loop.getBody());
  widenInPlace(loop, loop.getInitArgsMutable(),
               llvm::to_vector(
                   llvm::concat<Value>(ValueRange(loop.getResults()),
                                       ValueRange(loop.getRegionIterArgs()))));
  if (failed(vectorize(*loop.getBody())))
    return failure();
  auto yield = cast<scf::YieldOp>(loop.getBody()->getTerminator());
  widenInPlace(yield, yield.getResultsMutable(), {});
  return success();
}

/// A vector lies within one group, so all its lanes have the same result.
void Vectorizer::mergeVector(GroupReduceOp op) {
  auto lanes = llvm::map_to_vector(llvm::seq(width), [&](int64_t lane) {
    return llvm::map_to_vector<2>(
        op.getValues(), [&](Value v) { return getLane(v, lane).get(); });
  });
  op.getValuesMutable().assign(Reducer(b, op).merge(lanes));
  op.setSize(op.getSize() / width);
}

/// Where the lanes are rows, each keeps a state of its own.
void Vectorizer::vectorizeCollective(Operation *op) {
  bool lanesAreRows = !schedule.isRowOriented();
  TypeSwitch<Operation *>(op)
      .Case([&](AccumulateOp accumulate) {
        if (lanesAreRows)
          widenInPlace(op, accumulate.getInitialMutable(), op->getResults());
        if (lanesAreRows || varies(accumulate.getPosition()))
          widenInPlace(op, accumulate.getValuesMutable(), {});
      })
      .Case([&](GroupReduceOp group) { mergeVector(group); })
      .Case([&](PrefixOp prefix) {
        if (lanesAreRows)
          widenInPlace(op, prefix.getInitialMutable(), {});
        widenInPlace(op, prefix.getValuesMutable(), op->getResults());
      })
      .Case<AllReduceOp, AllScanOp, PublishOp>([&](auto collective) {
        if (lanesAreRows)
          widenInPlace(op, collective.getValuesMutable(), op->getResults());
      })
      .Case([&](AwaitOp) {
        if (lanesAreRows)
          widenInPlace(op, {op, 0, 0}, op->getResults());
      });
}

void Vectorizer::vectorizeEffect(Effect op) {
  TypeSwitch<Operation *>(op)
      .Case([&](LoadOp load) { vectorizeLoad(load); })
      .Case([&](StoreOp store) { vectorizeStore(store); })
      .Case([&](ReportOp report) { vectorizeReport(report); })
      .Default(
          [&](Operation *) { buildEachLane(op, getUniformCondition(op)); });
  op.erase();
}

void Vectorizer::vectorizeOffset(OffsetOp offset) {
  Value step = offset.getStrides().back();
  Lanes lanes =
      offset.getExtents().size() == 1 ? Lanes::Whole : offset.getLanes();
  if (lanes != Lanes::Whole || !isZeroInteger(step))
    positions[offset] = positions.lookup(offset.getPosition());
  if (lanes == Lanes::Whole)
    steps[offset] = step;
  else if (lanes == Lanes::Straddled)
    findCrossing(offset);
  else if (lanes == Lanes::Periodic)
    periodic.insert(offset);
}

LogicalResult Vectorizer::vectorizeArithmetic(Operation *op) {
  if (!op->hasTrait<OpTrait::Elementwise>())
    return op->emitOpError("cannot be vectorised");
  if (llvm::none_of(op->getOperandTypes(), llvm::IsaPred<VectorType>)) {
    Value position = positions.lookup(
        *llvm::find_if(op->getOperands(), [&](Value v) { return varies(v); }));
    for (Value result : op->getResults())
      positions[result] = position;
    return success();
  }
  op->replaceAllUsesWith(cloneElementwise(
      b, op, llvm::map_to_vector(op->getOperands(), [&](Value v) {
        return getVector(v);
      })));
  op->erase();
  return success();
}

LogicalResult Vectorizer::vectorize(Operation *op) {
  b.setInsertionPoint(op);
  b.setLoc(op->getLoc());
  if (auto loop = dyn_cast<scf::ForOp>(op))
    return vectorizeLoop(loop);
  if (auto branch = dyn_cast<scf::IfOp>(op))
    return vectorize(*branch.thenBlock());
  if (auto tile = dyn_cast<kernel::TileOp>(op); tile && tile.getVector() > 1)
    positions[tile.getPosition()] = tile.getPosition();
  if (isa<Reduction, PublishOp, AwaitOp>(op)) {
    vectorizeCollective(op);
    return success();
  }
  if (isa<kernel::TileOp, scf::YieldOp, PrefetchOp>(op) ||
      llvm::none_of(op->getOperands(), [&](Value v) { return varies(v); }))
    return success();

  if (auto effect = dyn_cast<Effect>(op))
    vectorizeEffect(effect);
  else if (auto sum = dyn_cast<LoopSumOp>(op))
    widenInPlace(op, sum.getValueMutable(), op->getResults());
  else if (auto offset = dyn_cast<OffsetOp>(op))
    vectorizeOffset(offset);
  else
    return vectorizeArithmetic(op);
  return success();
}

LogicalResult Vectorizer::vectorize(Block &block) {
  for (Operation *op : llvm::to_vector(llvm::make_pointer_range(block)))
    if (failed(vectorize(op)))
      return failure();
  return success();
}

static LogicalResult vectorizeLaunch(gpu::LaunchOp launch,
                                     const Schedule &schedule) {
  if (schedule.vector > 1 &&
      failed(Vectorizer(launch, schedule).vectorize(launch.getBody().front())))
    return failure();
  // A load that was never a vector, such as a row's mean, is pipelined too. The
  // single elements at the ends of a peeled row are not.
  launch.walk([](LoadOp load) {
    if (AccessAttr planned = getAccessSchedule(load);
        planned.getStages() && !planned.has(Forms::Contiguous))
      load.setStages(planned.getStages());
  });
  launch.walk(dropAccessSchedule);
  return success();
}

namespace {
struct Vectorize : impl::VectorizePassBase<Vectorize> {
  void runOnOperation() override {
    if (failed(rewriteLaunches(getOperation(), vectorizeLaunch)))
      signalPassFailure();
  }
};
} // namespace
} // namespace mlir::opk
