//===- PlanAccesses.cpp - A schedule for each load and store --------------===//

#include "PlanAccesses.h"

#include "opk/Analysis/AccessPattern.h"
#include "opk/Analysis/Dependences.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"

namespace mlir::opk::kernel {

/// A segment of this many vectors holds most of them whole, wherever it starts.
constexpr int64_t longSegmentVectors = 16;
/// With more unaligned tensors than this, their small pieces swamp the L1
/// cache.
constexpr size_t maxPiecewiseStreams = 2;

namespace {
/// A `#kernel.access` in the making.
struct Plan {
  Forms forms = Forms::Gather;
  Alignment alignment = Alignment::Tested;
  int64_t probe = 0;
};

class AccessPlanner {
public:
  AccessPlanner(ImplicitLocOpBuilder &b, RunOp run, const Schedule &schedule);
  void plan();

private:
  bool varies(Value value) const { return varying.contains(value); }
  void findVaryingValues();
  void findPeeledAccess();
  Lanes chooseLanes(OffsetOp offset);
  Forms chooseForms(MemoryAccess access, OffsetOp along);
  Alignment chooseAlignment(MemoryAccess access, OffsetOp along, Forms forms);
  Plan planVector(MemoryAccess access);
  bool canPipeline(MemoryAccess access, const Plan &plan);
  std::pair<Route, int64_t> chooseRoute(MemoryAccess access);

  ImplicitLocOpBuilder &b;
  RunOp run;
  const Schedule &s;
  Value position;
  DenseSet<Operation *> byRow, byColumn;
  DenseMap<Operation *, unsigned> levels;
  /// The values that differ from lane to lane of a vector.
  DenseSet<Value> varying;
  /// The access that peeling aligns, if any.
  MemoryAccess peeled;
  SmallVector<MemoryAccess> dense;
  bool swampsCache = false;
};
} // namespace

AccessPlanner::AccessPlanner(ImplicitLocOpBuilder &b, RunOp run,
                             const Schedule &schedule)
    : b(b), run(run), s(schedule), position(getVectorPosition(run, schedule)),
      byRow(getDependents(run.getRow())),
      byColumn(getDependents(run.getColumn())), levels(getLevels(run)) {
  if (s.accesses.route == Route::Buffered)
    dense = getDenseAccesses(run).accesses;
  DenseSet<Value> streams;
  for (LoadOp load : run.getOps<LoadOp>())
    if ((s.isRowOriented() ? byColumn : byRow).contains(load))
      streams.insert(load.getBuffer());
  // A warp that holds several short rows touches too few lines to swamp L1.
  swampsCache = streams.size() > maxPiecewiseStreams &&
                (!s.sharesWarps() || s.threads == warpSize);
}

//===----------------------------------------------------------------------===//
// Vectors
//===----------------------------------------------------------------------===//

Lanes AccessPlanner::chooseLanes(OffsetOp offset) {
  if (offset.getExtents().size() == 1)
    return Lanes::Whole;
  Lanes asked = s.accesses.lanes;
  Expr length(b, offset.getExtents().back());
  Expr holdsVectors = eq(length % s.vector, 0);
  if (!s.peelsHead()) {
    if (holdsVectors.isTrue())
      return Lanes::Whole;
    if (asked == Lanes::Periodic)
      return asked;
    // Dynamic dimensions may turn out to merge into one contiguous segment. The
    // guard of an access allows for that, where `Whole` here would not.
    bool isLeftToAccess =
        !isZeroInteger(offset.getStrides().back()) && isAddressOnly(offset);
    if (asked == Lanes::Whole && s.peel != Peel::Ends &&
        !holdsVectors.isFalse() && !isLeftToAccess)
      return asked;
  }
  // If a segment has fewer vectors than two warps have threads, nearly every
  // warp meets its end, and would have to gather.
  Expr crossesOnce = getInnermost(b, offset).first >= s.vector;
  return asked == Lanes::Straddled ||
                 (crossesOnce & (length < 2 * warpSize * s.vector)).isTrue()
             ? Lanes::Straddled
             : Lanes::Gathered;
}

void AccessPlanner::findVaryingValues() {
  varying.insert(position);
  for (Operation &op : run.getOps()) {
    bool differs =
        llvm::any_of(op.getOperands(), [&](Value v) { return varies(v); });
    if (isCollective(&op)) {
      // Where the lanes are rows, they stay apart in reductions.
      differs = !reducesRow(&op) || !s.isRowOriented();
    } else if (auto offset = dyn_cast<OffsetOp>(op); offset && differs) {
      offset.setLanes(chooseLanes(offset));
      differs = offset.getLanes() != Lanes::Whole ||
                !isZeroInteger(offset.getStrides().back());
    }
    if (differs)
      varying.insert_range(op.getResults());
  }
}

/// A row is peeled before its first load, so by then it must be known where the
/// main access starts.
void AccessPlanner::findPeeledAccess() {
  MemoryAccess main = s.peelsHead() ? getMainAccess(run) : nullptr;
  if (!main)
    return;
  Value along = getOffsetAlong(main, position);
  if (llvm::all_of(getOffsetTerms(main.getIndices().front()), [&](Value term) {
        Operation *op = term.getDefiningOp();
        return term == along ||
               (!byColumn.contains(op) && levels.lookup(op) == 0);
      }))
    peeled = main;
}

Forms AccessPlanner::chooseForms(MemoryAccess access, OffsetOp along) {
  Forms broadcast =
      s.accesses.lanes == Lanes::Straddled ? Forms::Straddle : Forms::Broadcast;
  bool canBroadcast = isa<LoadOp>(access) && mayBroadcast(along);
  VectorForms can = getVectorForms(
      b, along,
      canBroadcast ? Forms::Contiguous | broadcast : Forms::Contiguous, s);
  if (can.contiguous.isTrue() || can.broadcast.isTrue())
    return can.contiguous.isTrue() ? Forms::Contiguous : broadcast;

  // A transposed or stepping access is contiguous only in the rare call where
  // an extent is 1, so it always gathers.
  if (!hasUnitStride(along) && !isZeroInteger(along.getStrides().back()))
    return {};
  Forms forms{};
  if (!can.contiguous.isFalse())
    forms = forms | Forms::Contiguous;
  if (!can.broadcast.isFalse())
    forms = forms | broadcast;
  bool mayBreak = s.accesses.lanes == Lanes::Gathered ||
                  s.accesses.lanes == Lanes::Periodic;
  return forms == Forms() || mayBreak ? forms | Forms::Gather : forms;
}

Alignment AccessPlanner::chooseAlignment(MemoryAccess access, OffsetOp along,
                                         Forms forms) {
  Aligned asked = s.accesses.aligned;
  if (access == peeled ||
      (asked == Aligned::Matching && hasSameIndex(access, peeled)))
    return Alignment::Peeled;
  bool isLoad = isa<LoadOp>(access);
  if (bitEnumContainsAny(forms, Forms::Contiguous) &&
      (asked == Aligned::All || (asked == Aligned::Stores && !isLoad)) &&
      !hasAlignedOffsets(b, access, along, s.vector).isFalse())
    return Alignment::Guarded;
  return isLoad && swampsCache && !bitEnumContainsAny(forms, Forms::Gather)
             ? Alignment::Covered
             : Alignment::Tested;
}

Plan AccessPlanner::planVector(MemoryAccess access) {
  OffsetOp along =
      getLaneOffset(access, position, [&](Value v) { return varies(v); });
  Forms forms = along ? chooseForms(access, along) : Forms();
  if (forms == Forms())
    return {};
  if (access.getCondition() && varies(access.getCondition()))
    forms = forms | Forms::Gather;
  Plan plan{forms, chooseAlignment(access, along, forms)};
  // Any lane of a peeled scan may lie outside its row, and be masked.
  bool mayGather = bitEnumContainsAny(forms, Forms::Gather) ||
                   (s.peels() && has<ScanOp>(run));
  if (mayGather && plan.alignment != Alignment::Guarded &&
      plan.alignment != Alignment::Peeled)
    plan.probe = longSegmentVectors * s.vector;
  return plan;
}

//===----------------------------------------------------------------------===//
// Routes
//===----------------------------------------------------------------------===//

/// A copy takes one aligned piece of at least a word. What all rows share is
/// left to the L1 cache.
bool AccessPlanner::canPipeline(MemoryAccess access, const Plan &plan) {
  bool isVector = varies(access.getIndices().front());
  bool isOnePiece = !isVector || (plan.forms == Forms::Contiguous &&
                                  (plan.alignment == Alignment::Guarded ||
                                   plan.alignment == Alignment::Peeled));
  int64_t bytes = (isVector ? s.vector : 1) *
                  plan::getElementBytes(access.getBuffer().getType());
  bool isOwn = byRow.contains(access) || isOneInteger(run.getExtents()[0]);
  return isa<LoadOp>(access) && !access.getCondition() && isOnePiece &&
         !access.getValue().getType().isInteger(1) && bytes >= wordBytes &&
         bytes <= maxAccessBytes && isRegular(access, run) &&
         (s.looped ? isOwn && byColumn.contains(access)
                   : byRow.contains(access));
}

std::pair<Route, int64_t> AccessPlanner::chooseRoute(MemoryAccess access) {
  Route asked = s.accesses.route;
  if (llvm::is_contained(dense, access) ||
      (asked == Route::Cached && isa<BinCountOp>(access)))
    return {asked, s.accesses.bytes};

  // The other routes are for what a register-resident row loads at its start.
  if (!isa<LoadOp>(access) || s.looped || has<ScanOp>(run) ||
      !byRow.contains(access) || levels[access] != 0)
    return {Route::Direct, 0};
  if (asked == Route::Transposed && isTransposed(access, run))
    return {asked, 0};
  OffsetOp row = getOffsetAlong(access, run.getRow());
  if (row && row.getStrides().size() == 1 && !access.getCondition()) {
    if (s.persistent)
      return {Route::Prefetched, 0};
    if (asked == Route::Prefetched && byColumn.contains(access))
      return {asked, s.accesses.bytes};
  }
  return {Route::Direct, 0};
}

void AccessPlanner::plan() {
  if (s.vector > 1) {
    findVaryingValues();
    findPeeledAccess();
  }
  for (MemoryAccess access : run.getOps<MemoryAccess>()) {
    bool isVector = varies(access.getIndices().front());
    Plan plan = isVector ? planVector(access) : Plan();
    auto [route, bytes] = chooseRoute(access);
    int64_t stages = 0;
    if (s.accesses.route == Route::Pipelined && canPipeline(access, plan)) {
      route = Route::Pipelined;
      stages = s.accesses.stages;
    }
    if (isVector || route != Route::Direct)
      access->setDiscardableAttr(accessName,
                                 AccessAttr::get(b.getContext(), plan.forms,
                                                 plan.alignment, plan.probe,
                                                 route, bytes, stages));
  }
}

void planAccesses(RunOp run, const Schedule &schedule) {
  for (Operation &op : run.getOps())
    dropAccessSchedule(&op);
  // The host values that planning builds serve only to be folded.
  Block unused;
  ImplicitLocOpBuilder b(run.getLoc(), run.getContext());
  b.setInsertionPointToEnd(&unused);
  AccessPlanner(b, run, schedule).plan();
}

} // namespace mlir::opk::kernel
