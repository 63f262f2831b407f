//===- Tile.cpp - Kernels as launches whose blocks work on tiles ----------===//

#include "Barriers.h"
#include "Routes/Routes.h"

#include "opk/Analysis/Dependences.h"
#include "opk/Conversion/KernelToGPU/Passes.h"

#include "llvm/Support/SaveAndRestore.h"

namespace mlir::opk {
#define GEN_PASS_DEF_TILEPASS
#include "opk/Conversion/KernelToGPU/Passes.h.inc"

using namespace kernel;

namespace {
/// Builds the loops over a kernel's rows, its sweeps and their tiles.
class Tiler : TileBuilder {
public:
  explicit Tiler(RunOp run);
  void tile();

private:
  using Ops = ArrayRef<Operation *>;
  /// What a thread has so far of each collective of a sweep.
  using States = llvm::MapVector<Operation *, Reducer::State>;

  CollectiveLowering &getLowering(Operation *op) {
    return *lowerings[op->getName()];
  }
  auto getLowerings() {
    return llvm::make_pointee_range(llvm::make_second_range(lowerings));
  }

  gpu::LaunchOp createLaunch(Expr residentTiles, bool isAlongX);
  Expr placeBlock(Expr rowTiles);
  void takeRows(Expr rowTile, RowTiles tiles);
  void buildRows(Expr row, Expr exists);
  void loadResidentRow(Ops firstSweep);
  void startLoads(Ops roots, Chunk &chunk);
  void visit(Ops roots, Chunk &chunk, States &states);
  void loopOverTiles(Ops roots, States &states, Expr first, Expr last,
                     bool areFull = false);
  void loopOverRow(Ops roots, States &states);
  void sweep(Ops roots);

  llvm::MapVector<OperationName, std::unique_ptr<CollectiveLowering>> lowerings;
  /// The blocks of a row that are adjacent in the grid.
  Expr panel;
};
} // namespace

Tiler::Tiler(RunOp run) : TileBuilder(run), panel(Expr::index(b, 1)) {
  for (Collective op : getCollectives(run))
    lowerings[op->getName()] = op.createLowering(*this);
  if (int64_t most = getPanelWidth(run, schedule); most > 1) {
    Expr panels = max(ceilDiv(geometry.blocks, most), 1);
    panel = max(ceilDiv(geometry.blocks, panels), 1);
    geometry.blocks = panels * panel;
  }
}

//===----------------------------------------------------------------------===//
// Blocks and rows
//===----------------------------------------------------------------------===//

/// A row's blocks lie along y. That holds only 65,535, so they lie along x
/// where they can.
gpu::LaunchOp Tiler::createLaunch(Expr residentTiles, bool isAlongX) {
  bool isCluster = schedule.scope == Scope::Cluster;
  std::array<Expr, 2> grid, block{geometry.threads, geometry.rows};
  if (isAlongX || isCluster || rows.is(1))
    grid = {residentTiles * geometry.blocks, Expr::index(b, 1)};
  else
    grid = {residentTiles * panel, geometry.blocks / panel};
  if (!schedule.isRowOriented())
    std::swap(block[0], block[1]);
  gpu::LaunchOp launch =
      openLaunch(b, run.getLabel(), run.getScheduleAttr(), grid, block,
                 isCluster ? geometry.blocks : Expr());
  if (Attribute rule = run->getDiscardableAttr(ruleName))
    launch->setDiscardableAttr(ruleName, rule);
  return launch;
}

/// Finds the block's part of a row, and returns its first tile of rows.
Expr Tiler::placeBlock(Expr rowTiles) {
  using gpu::Dimension;
  if (schedule.scope == Scope::Cluster) {
    part = narrow({b, gpu::ClusterBlockIdOp::create(b, Dimension::x)});
    return narrow({b, gpu::ClusterIdOp::create(b, Dimension::x)});
  }
  Expr x = narrow({b, gpu::BlockIdOp::create(b, Dimension::x)});
  part = zero();
  if (schedule.scope != Scope::Grid)
    return x;
  if (rows.is(1)) {
    part = x;
    return zero();
  }
  Value one = Expr::index(b, 1), none = Expr::index(b, 0);
  Expr width = narrow(panel),
       rowTile = narrow(
           {b, OffsetOp::create(b, x, ValueRange{rowTiles.get(), panel.get()},
                                ValueRange{one, none})});
  part = narrow({b, gpu::BlockIdOp::create(b, Dimension::y)});
  if (!width.is(1))
    part = (part - rowTile) * width + x;
  return rowTile;
}

void Tiler::tile() {
  CollectiveLowering *placer = nullptr;
  for (CollectiveLowering &lowering : getLowerings())
    if (lowering.placesBlocks())
      placer = &lowering;
  RowTiles tiles = getRowTiles(b, run);
  gpu::LaunchOp launch = createLaunch(tiles.resident, /*isAlongX=*/placer);
  Expr first = placer ? placer->placeBlock(tiles.all) : placeBlock(tiles.all);
  begin = zero();
  end = narrow(columns);
  if (getAccessesBy(Route::Buffered, run).empty())
    takeRows(first, tiles);
  else
    bufferRows(*this, first, tiles, std::bind_front(&Tiler::buildRows, this));
  for (CollectiveLowering &lowering : getLowerings())
    lowering.endBlock();
  placeBarriers(launch);
  run.erase();
}

/// Does all the work on that tile of rows, and on the block's later ones.
void Tiler::takeRows(Expr rowTile, RowTiles tiles) {
  Expr rowsPerTile = geometry.rows * schedule.getRowVector();
  if (schedule.persistent && (!rows.is(1) || has<ColumnSumOp>(run))) {
    rowStep = tiles.resident * rowsPerTile;
    rowLoop = scf::ForOp::create(b, rowTile, narrow(tiles.all),
                                 narrow(max(tiles.resident, 1)));
    b.setInsertionPointToStart(rowLoop.getBody());
    rowTile = Expr(b, rowLoop.getInductionVar());
  }
  firstRow = rowTile * narrow(rowsPerTile);
  auto row =
      kernel::TileOp::create(b, firstRow, narrow(rows), narrow(geometry.rows),
                             alongRows(), schedule.getRowVector());
  buildRows({b, row.getPosition()}, (rows % rowsPerTile).is(0)
                                        ? Expr::boolean(b, true)
                                        : Expr(b, row.getValid()));
}

void Tiler::buildRows(Expr row, Expr exists) {
  rowValid = exists;
  rowValues.map(run.getRow(), row.get());
  cloneRowOps(0);

  SmallVector<SmallVector<Operation *>> sweeps = getSweeps(run);
  for (CollectiveLowering &lowering : getLowerings())
    if (lowering.buildRow(sweeps.back()))
      return;

  // Peeling starts the vectors at the first column where they are aligned.
  if (schedule.peels()) {
    begin = min(-getMisalignment() & (schedule.vector - 1), end);
    end = begin + ((end - begin) & -schedule.vector);
  }
  if (!schedule.looped)
    loadResidentRow(sweeps.front());
  for (CollectiveLowering &lowering : getLowerings())
    lowering.beginRow();
  for (auto [level, roots] : llvm::enumerate(sweeps)) {
    if (!roots.empty())
      sweep(roots);
    cloneRowOps(level + 1);
  }
  for (CollectiveLowering &lowering : getLowerings())
    lowering.endRow();
}

/// All that must come from memory is asked for at once. What all rows share is
/// in the cache, and would only take up registers until its sweep.
void Tiler::loadResidentRow(Ops firstSweep) {
  if (resident.empty())
    resident.push_back(openTile(part));
  if (schedule.peels())
    resident.push_back(openEnds());
  auto loads = getOpsIf(run, [&](Operation *op) {
    return isa<LoadOp>(op) && byRow.contains(op) && levels.lookup(op) == 0;
  });
  transposeLoads(*this);
  for (Chunk &chunk : resident) {
    cloneElementOps(loads, chunk);
    startLoads(firstSweep, chunk);
  }
  prefetchLoads(*this);
}

//===----------------------------------------------------------------------===//
// Sweeps
//===----------------------------------------------------------------------===//

/// Builds only the loads that `roots` need.
void Tiler::startLoads(Ops roots, Chunk &chunk) {
  SmallVector<Operation *> needed = getSlice(*run.getBody(), roots, reducesRow);
  cloneElementOps(llvm::filter_to_vector(needed, llvm::IsaPred<LoadOp>), chunk);
}

/// Does a sweep's work on one chunk.
void Tiler::visit(Ops roots, Chunk &chunk, States &states) {
  cloneElementOps(roots, chunk);
  for (auto &[op, state] : states)
    getLowering(op).visit(op, chunk, state);
}

/// Loops over the block's share of the tiles from `first`, and before `last`.
void Tiler::loopOverTiles(Ops roots, States &states, Expr first, Expr last,
                          bool areFull) {
  auto flatten = [&] {
    SmallVector<Value> values;
    for (auto &[op, state] : states)
      llvm::append_range(values, state);
    return values;
  };
  auto take = [&](ValueRange values) {
    for (auto &[op, state] : states) {
      state = values.take_front(state.size());
      values = values.drop_front(state.size());
    }
  };

  auto loop =
      scf::ForOp::create(b, first, last, narrow(geometry.blocks), flatten(),
                         [](OpBuilder &, Location, Value, ValueRange) {});
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToStart(loop.getBody());
  take(loop.getRegionIterArgs());
  // A stage that follows a grid's reductions starts where they ended, which is
  // still in the cache.
  Expr number(b, loop.getInductionVar());
  bool isBackward = schedule.scope == Scope::Grid && loop.getNumResults() == 0;
  Chunk chunk = openTile(isBackward ? last - 1 - number : number, areFull);
  visit(roots, chunk, states);
  scf::YieldOp::create(b, flatten());
  take(loop.getResults());
}

/// Loops over the tiles of the row, which its blocks take in turn.
void Tiler::loopOverRow(Ops roots, States &states) {
  for (auto &[op, state] : states)
    state = getLowering(op).getIdentity(op);
  Expr tiles = ceilDiv(columns, tileColumns), full = columns / tileColumns;
  if (!splitsOffLastTile(schedule) || states.empty() || full.is(0))
    return loopOverTiles(roots, states, part, narrow(tiles));

  // A row that does not exist has no iterations, so full tiles test nothing.
  {
    Expr iterations = select(rowValid, narrow(full), 0);
    llvm::SaveAndRestore exists(rowValid, Expr::boolean(b, true));
    loopOverTiles(roots, states, part, iterations, /*areFull=*/true);
  }
  if (!(tiles - full).is(0))
    loopOverTiles(roots, states, narrow(full + geometry.blocks - 1) - part,
                  narrow(tiles));
}

/// Goes over the row once.
void Tiler::sweep(Ops roots) {
  States states;
  for (Operation *op : llvm::make_filter_range(roots, isCollective))
    states.try_emplace(op);
  if (!schedule.looped) {
    for (Chunk &chunk : resident)
      visit(roots, chunk, states);
  } else if (schedule.peels()) {
    Chunk ends = openEnds();
    startLoads(roots, ends);
    loopOverRow(roots, states);
    visit(roots, ends, states);
  } else {
    loopOverRow(roots, states);
  }
  for (auto &[op, state] : states)
    getLowering(op).finish(op, state);
}

//===----------------------------------------------------------------------===//
// The pass
//===----------------------------------------------------------------------===//

static LogicalResult tileKernel(RunOp run) {
  if (failed(checkScheduled(run)))
    return failure();
  for (Value coordinate : run.getCoordinates())
    if (!llvm::all_of(coordinate.getUsers(), llvm::IsaPred<OffsetOp>))
      return run.emitOpError("uses a coordinate other than in kernel.offset; "
                             "run opk-collapse-dims first");
  for (Collective op : getCollectives(run)) {
    if (!op.supports(Schedule::of(run.getScheduleAttr())))
      return op.emitOpError(
          "cannot work under its kernel's schedule; run opk-specialize first");
    if (op.needsSplit())
      return op.emitOpError("spans a grid; run opk-split-reductions first");
  }
  Tiler(run).tile();
  return success();
}

namespace {
struct Tile : impl::TilePassBase<Tile> {
  void runOnOperation() override {
    if (failed(rewriteKernels(getOperation(), tileKernel)))
      signalPassFailure();
  }
};
} // namespace
} // namespace mlir::opk
