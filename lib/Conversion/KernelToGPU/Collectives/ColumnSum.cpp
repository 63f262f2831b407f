//===- ColumnSum.cpp - The sum of a value down each column ----------------===//
//
// A persistent block loops over rows, and each thread keeps the sums of its own
// columns in registers. The block stores these as one row of partial sums, and
// a second launch adds those up.
//
//===----------------------------------------------------------------------===//

#include "Collectives.h"

#include "opk/Analysis/AccessPattern.h"
#include "opk/Analysis/Dependences.h"
#include "opk/Support/Builders.h"

namespace mlir::opk::kernel {

namespace {
class ColumnSumLowering : public LoweringOf<ColumnSumOp> {
public:
  using LoweringOf::LoweringOf;
  void beginRow() override;
  void endRow() override;
  void endBlock() override;

private:
  /// The running sums of a chunk's columns.
  struct Accumulator {
    ColumnSumOp sum;
    Chunk *chunk;
    Value total;
  };

  void accumulate(ColumnSumOp sum);
  /// The elements of shared memory that one row's sums take.
  Expr getPitch() {
    return t.tileColumns + (t.schedule.peels() ? t.schedule.vector : 0);
  }
  /// Where the block's partial sums start.
  Expr getOwnPartials() {
    return t.widen({b, t.rowLoop.getLowerBound()}) * t.columns;
  }

  SmallVector<Accumulator> accumulators;
  DenseMap<Operation *, Value> shared;
};

struct ColumnSumModel
    : ModelOf<ColumnSumModel, ColumnSumOp, ColumnSumLowering> {
  /// Threads must keep their columns as they loop over rows.
  bool supports(Operation *, const Schedule &s) const {
    return s.persistent && s.isRowOriented() && !s.looped &&
           s.scope != Scope::Grid;
  }
  Expr buildGuard(Operation *op, ImplicitLocOpBuilder &b, const Schedule &s,
                  const Geometry &geometry) const;
  SmallVector<RunOp> separate(Operation *op) const;
  bool needsSplit(Operation *op) const {
    return !cast<ColumnSumOp>(op).getPartial();
  }
  StageBuilder split(Operation *, Stages &stages) const;
};
} // namespace

//===----------------------------------------------------------------------===//
// Scheduling
//===----------------------------------------------------------------------===//

/// Peeled rows must be evenly spaced, and a block of several rows needs room to
/// add up their sums.
Expr ColumnSumModel::buildGuard(Operation *op, ImplicitLocOpBuilder &b,
                                const Schedule &s,
                                const Geometry &geometry) const {
  RunOp run = getKernel(op);
  if (s.peels() && !hasEvenRows(getMainAccess(run), run))
    return Expr::boolean(b, false);
  return fitsSharedMemory(Expr::index(b, getColumnSumBytes(run, s, geometry)));
}

/// Opens a kernel with a row for each column of `run`, and moves `b` into it.
static RunOp openTransposed(ImplicitLocOpBuilder &b, RunOp run,
                            StringRef suffix, Value columns,
                            IRMapping &mapping) {
  RunOp stage = openStage(b, run, suffix, run.getExtents()[1], columns);
  mapping.map(run.getColumn(), stage.getRow());
  mapping.map(run.getRow(), stage.getColumn());
  return stage;
}

/// What `value` of `run` is in another kernel.
static Value cloneFormula(ImplicitLocOpBuilder &b, RunOp run, Value value,
                          IRMapping &mapping) {
  if (value.getParentBlock() == run.getBody())
    for (Operation *op : getSlice(*run.getBody(), {value.getDefiningOp()}))
      if (!mapping.contains(op))
        b.clone(*op, mapping);
  return mapping.lookupOrDefault(value);
}

/// Stores the sum of `terms` along a row, where `sum` is to go.
static void storeTotal(ImplicitLocOpBuilder &b, ColumnSumOp sum, Value terms,
                       IRMapping &mapping) {
  Expr total(b, buildSum<ReduceOp>(b, terms).getResult(0));
  StoreOp::create(
      b, total.to(getElementTypeOrSelf(sum.getBuffer())), sum.getBuffer(),
      cloneFormula(b, sum.getParentOp(), sum.getIndices().front(), mapping));
}

/// On their own, the sums are plain reductions of the transposed domain.
SmallVector<RunOp> ColumnSumModel::separate(Operation *op) const {
  RunOp run = getKernel(op);
  SmallVector<Operation *> sums(run.getOps<ColumnSumOp>());
  SmallVector<RunOp> stages;
  RowResults results(run, sums, stages);
  ImplicitLocOpBuilder b(run.getLoc(), run);
  Expr rows(b, run.getExtents()[0]), one = rows.like(1);
  IRMapping mapping;
  RunOp stage = openTransposed(b, run, " (columns)", rows, mapping);
  stages.push_back(stage);
  for (auto sum : llvm::map_range(sums, llvm::CastTo<ColumnSumOp>)) {
    Value terms = results.build(
        b, sum.getValue(), mapping,
        [&] { return buildOffset(stage.getColumn(), rows, one).get(); },
        [&](Operation *needed) { b.clone(*needed, mapping); });
    storeTotal(b, sum, terms, mapping);
    sum.erase();
  }
  eraseDeadOps(*run.getBody());
  return stages;
}

StageBuilder ColumnSumModel::split(Operation *, Stages &stages) const {
  ImplicitLocOpBuilder &b = stages.b;
  RunOp run = stages.run;
  Expr blocks = getRowTiles(b, run).resident, columns(b, run.getExtents()[1]),
       one = Expr::index(b, 1);
  Expr count = blocks * columns;

  IRMapping mapping;
  b.setInsertionPointAfter(run);
  RunOp stage = openTransposed(b, run, " (merge)", blocks, mapping);
  Value offset = buildOffset(stage.getRow(), columns, one) +
                 buildOffset(stage.getColumn(), blocks, columns);
  for (ColumnSumOp sum : run.getOps<ColumnSumOp>()) {
    b.setInsertionPoint(run);
    Value partials = plan::createBuffer(b, sum.getValue().getType(), count);
    b.setInsertionPointToEnd(stage.getBody());
    storeTotal(b, sum, LoadOp::create(b, partials, offset), mapping);

    b.setInsertionPoint(sum);
    sum.getBufferMutable().set(partials);
    sum.getIndicesMutable().assign(
        buildOffset(run.getColumn(), columns, one).get());
    sum.setPartial(true);
  }
  eraseDeadOps(*run.getBody());
  stages.scheduleMerge(stage, Orientation::Column);
  return nullptr;
}

//===----------------------------------------------------------------------===//
// Lowering
//===----------------------------------------------------------------------===//

/// A thread has the same columns in every iteration, even of peeled rows, since
/// its rows lie a whole number of vectors apart.
void ColumnSumLowering::accumulate(ColumnSumOp sum) {
  for (Chunk &chunk : t.resident) {
    Expr term = select(t.rowValid, t.getValue(sum.getValue(), chunk), 0);
    accumulators.push_back({sum, &chunk, LoopSumOp::create(b, term.get())});
  }
}

/// A term is added as soon as it can be, which frees its registers.
void ColumnSumLowering::beginRow() {
  for (ColumnSumOp sum : ops) {
    if (t.levels.lookup(sum) == 0)
      accumulate(sum);
    if (t.geometry.rows.is(1))
      continue;
    OpBuilder::InsertionGuard guard(b);
    b.setInsertionPoint(t.rowLoop);
    shared[sum] = AllocSharedOp::create(b, sum.getValue().getType(),
                                        t.geometry.rows * getPitch());
  }
}

/// After the last iteration, a block's only row has its sums. Several rows pass
/// theirs through shared memory.
void ColumnSumLowering::endRow() {
  for (ColumnSumOp sum : ops)
    if (t.levels.lookup(sum) != 0)
      accumulate(sum);
  bool isAlone = t.geometry.rows.is(1);
  Expr isLast = Expr::boolean(b, true);
  for (Operation *op = b.getBlock()->getParentOp();
       auto loop = dyn_cast<scf::ForOp>(op); op = op->getParentOp())
    isLast = isLast & (Expr(b, loop.getInductionVar()) >=
                       Expr(b, loop.getUpperBound()) - Expr(b, loop.getStep()));
  for (auto [sum, chunk, total] : accumulators) {
    Expr start = isAlone ? getOwnPartials()
                         : buildOffset(t.getThread(t.geometry.rows, Along::Y),
                                       t.geometry.rows, getPitch());
    Expr index = start + t.getValue(sum.getIndices().front(), *chunk);
    auto store =
        StoreOp::create(b, total, isAlone ? sum.getBuffer() : shared[sum],
                        index.get(), chunk->valid & isLast);
    store->setDiscardableAttr(accessName, getAccessSchedule(sum));
  }
}

/// A thread adds up each column of the rows' sums, several rows at a time.
void ColumnSumLowering::endBlock() {
  constexpr int64_t rowsAtOnce = tuning::columnSumUnroll;
  if (t.geometry.rows.is(1))
    return;
  b.setInsertionPointAfter(t.rowLoop);
  auto zeros = llvm::map_to_vector(ops, [&](ColumnSumOp sum) {
    return Expr::constant(b, sum.getValue().getType(), 0).get();
  });
  t.forEachOfBlock(t.columns, [&](Expr column) {
    auto addRows = [&](OpBuilder &, Location, Value first, ValueRange before) {
      SmallVector<Value> totals;
      for (auto [sum, total] : llvm::zip_equal(ops, before)) {
        Expr terms;
        for (int64_t i : llvm::seq(rowsAtOnce)) {
          Expr row = Expr(b, first) + i;
          Expr exists = (t.geometry.rows % rowsAtOnce).is(0)
                            ? Expr()
                            : row < t.narrow(t.geometry.rows);
          Expr term(
              b,
              LoadOp::create(
                  b, shared[sum],
                  t.widen(row * t.narrow(getPitch()) + t.narrow(column)).get(),
                  unlessTrue(exists)));
          terms = i == 0 ? term : terms + term;
        }
        totals.push_back(Expr(b, total) + terms);
      }
      scf::YieldOp::create(b, totals);
    };
    auto loop = scf::ForOp::create(b, t.zero(), t.narrow(t.geometry.rows),
                                   t.zero() + rowsAtOnce, zeros, addRows);
    Expr index = getOwnPartials() + column;
    for (auto [sum, total] : llvm::zip_equal(ops, loop.getResults()))
      StoreOp::create(b, total, sum.getBuffer(), index.get());
  });
}

void attachColumnSum(MLIRContext &context) {
  ColumnSumOp::attachInterface<ColumnSumModel>(context);
}

} // namespace mlir::opk::kernel
