//===- Buffered.cpp - Rows that pass through shared memory ----------------===//
//
// A row of a few elements, or of an odd number, holds no aligned vector. But
// many such rows together do. A block copies such a tile into a stage of a
// ring, works on it by single elements, and copies its results out:
//
//   start to fill each stage
//   for each tile of the block:
//     wait for its stage
//     work on its rows, some at a time
//     start to fill the stage again, with a later tile
//     copy the results out
//
// For a tile of five rows of three, with | for an aligned address:
//
//   |. . . a|a a b b|b c c c|d d d e|e e . .|
//
// A load takes all five vectors, but for one that would reach outside its
// tensor. A store takes the three whole ones, and the rest by single elements.
//
//===----------------------------------------------------------------------===//

#include "Routes.h"

#include "opk/Analysis/AccessPattern.h"
#include "opk/Analysis/Dependences.h"
#include "opk/Analysis/IndexFacts.h"
#include "opk/Dialect/Plan/IR/PlanOps.h"
#include "opk/Support/Builders.h"

#include "llvm/ADT/MapVector.h"

namespace mlir::opk::kernel {

static int64_t getVectorElements(MemoryAccess access) {
  return maxAccessBytes / plan::getElementBytes(access.getBuffer().getType());
}

/// Where a dense access is in its buffer, `start` elements after its first.
static Expr locate(MemoryAccess access, Expr start) {
  for (Value term : getOffsetTerms(access.getIndices().front()))
    if (!term.getDefiningOp<OffsetOp>())
      start = start + Expr(start.getBuilder(), term);
  return start;
}

namespace {
class BufferedRows {
public:
  explicit BufferedRows(TileBuilder &t)
      : t(t), b(t.b), stages(getBufferedStages(t.schedule)),
        tileRows(getBufferedRows(b, t.run, t.schedule, t.geometry)),
        isPlain(getDenseAccesses(t.run).period.isOne()) {}
  void build(Expr block, RowTiles tiles, RowsBuilder buildRows);

private:
  /// A tile's rows, and its `count` elements from `start`.
  struct Tile {
    Expr firstRow, endRow, start, count;
  };
  /// One access's part of a tile, of which whole vectors cover the elements
  /// from `begin` to `end`. It starts at `global` in its tensor and at `shared`
  /// in its buffer, which are equally far from aligned.
  struct Span {
    MemoryAccess access;
    Expr global, shared, begin, end;
  };

  Tile getTile(Expr number);
  Span getSpan(MemoryAccess access, const Tile &tile, Expr stage);
  void hoistSharedLoads();
  void copyEnds(const Span &span, const Tile &tile);
  void forEachVector(const Span &span, function_ref<void(Expr)> build);
  void fill(Expr stage, Expr current, Expr distance, Expr tiles);
  void drain(const Tile &tile);
  void workOnRows(const Tile &tile, RowsBuilder buildRows);
  void redirect(MemoryAccess original, MemoryAccess copy, Chunk &chunk);

  TileBuilder &t;
  ImplicitLocOpBuilder &b;
  int64_t stages;
  Expr tileRows;
  /// Each row is contiguous, rather than interleaved with others.
  bool isPlain;
  llvm::MapVector<MemoryAccess, Value> buffers;
  /// Where the tile that is being worked on starts in each buffer, and its
  /// first row.
  DenseMap<Operation *, Expr> origins;
  Expr firstRow;
};
} // namespace

BufferedRows::Tile BufferedRows::getTile(Expr number) {
  Expr first = number * t.narrow(tileRows),
       end = min(first + t.narrow(tileRows), t.narrow(t.rows));
  return {first, end, t.widen(first) * t.columns,
          (end - first) * t.narrow(t.columns)};
}

BufferedRows::Span BufferedRows::getSpan(MemoryAccess access, const Tile &tile,
                                         Expr stage) {
  int64_t unit = getVectorElements(access);
  Expr global = locate(access, tile.start);
  Expr phase = (t.narrow(plan::getElementAddress(b, access.getBuffer())) +
                t.narrow(global)) &
               (unit - 1);
  Expr begin = min(-phase & (unit - 1), tile.count);
  if (isa<StoreOp>(access))
    return {access, global, phase, begin,
            begin + ((tile.count - begin) & -unit)};

  begin = select(t.widen(phase) <= tile.start, -phase, begin);
  Expr inner = begin + ((tile.count - begin) & -unit);
  Expr covers = (inner < tile.count) & (begin < tile.count) &
                (tile.start + t.widen(inner + unit) <= t.rows * t.columns);
  Expr pitch = t.narrow(getBufferPitch(tileRows * t.columns, unit));
  return {access, global, stage * pitch + phase, begin,
          select(covers, inner + unit, inner)};
}

/// What all rows share is loaded once, before the loops over them.
void BufferedRows::hoistSharedLoads() {
  t.resident.push_back(t.openTile(t.part));
  auto isShared = [&](Operation *op) {
    return t.byColumn.contains(op) && !t.byRow.contains(op) && !reducesRow(op);
  };
  for (Operation *load : t.run.getOps<LoadOp>())
    if (llvm::all_of(getSlice(*t.run.getBody(), load), isShared))
      t.cloneElementOps(load, t.resident.front());
}

//===----------------------------------------------------------------------===//
// Copies
//===----------------------------------------------------------------------===//

/// The first threads each move one of the elements that no vector covers.
void BufferedRows::copyEnds(const Span &span, const Tile &tile) {
  Expr thread = t.getThread(t.geometry.threads * t.geometry.rows, Along::Both);
  Expr head = max(span.begin, 0);
  Expr at = select(thread < head, thread, thread - head + max(span.end, 0));
  MemoryAccess access = span.access;
  std::pair<Value, Value> from(access.getBuffer(), span.global + t.widen(at)),
      to(buffers[access], t.widen(span.shared + at));
  if (isa<StoreOp>(access))
    std::swap(from, to);
  buildWhen(at < tile.count, [&] {
    StoreOp::create(b, LoadOp::create(b, from.first, from.second), to.first,
                    to.second);
  });
}

/// The block's threads share out the vectors, each named by its first element.
void BufferedRows::forEachVector(const Span &span,
                                 function_ref<void(Expr)> build) {
  int64_t unit = getVectorElements(span.access);
  Expr threads = t.geometry.threads * t.geometry.rows;
  auto loop = scf::ForOp::create(
      b, span.begin + t.getThread(threads, Along::Both) * unit, span.end,
      t.narrow(threads * unit));
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToStart(loop.getBody());
  build({b, loop.getInductionVar()});
}

/// Starts to load the tile that is `distance` after `current`. One that does
/// not exist has no elements, but still its group, so that waits can count.
void BufferedRows::fill(Expr stage, Expr current, Expr distance, Expr tiles) {
  Expr exists = current < tiles - distance;
  Tile tile = getTile(select(exists, current + distance, 0));
  tile.count = select(exists, tile.count, 0);
  for (auto [access, buffer] : buffers) {
    if (isa<StoreOp>(access))
      continue;
    Span span = getSpan(access, tile, stage);
    forEachVector(span, [&](Expr at) {
      AsyncCopyOp::create(b, access.getBuffer(), span.global + t.widen(at),
                          buffer, t.widen(span.shared + at), maxAccessBytes,
                          /*condition=*/Value());
    });
    copyEnds(span, tile);
  }
  AsyncCommitOp::create(b);
}

void BufferedRows::drain(const Tile &tile) {
  IntegerAttr alignment = b.getI64IntegerAttr(maxAccessBytes);
  for (auto [access, buffer] : buffers) {
    if (isa<LoadOp>(access))
      continue;
    Span span = getSpan(access, tile, /*stage=*/{});
    auto type =
        VectorType::get(getVectorElements(access), access.getValue().getType());
    forEachVector(span, [&](Expr at) {
      Value vector =
          LoadOp::create(b, type, buffer, t.widen(span.shared + at).get(),
                         /*condition=*/Value(), alignment);
      StoreOp::create(b, vector, access.getBuffer(),
                      (span.global + t.widen(at)).get(), /*condition=*/Value(),
                      alignment);
    });
    copyEnds(span, tile);
  }
}

//===----------------------------------------------------------------------===//
// Rows
//===----------------------------------------------------------------------===//

/// Where g threads share a row, a warp takes rows that are g apart. At an odd
/// width, these start in different banks. For g = 4:
///
///   warp 0   rows 0 4 8 ... 28
///   warp 1   rows 1 5 9 ... 29
void BufferedRows::workOnRows(const Tile &tile, RowsBuilder buildRows) {
  OpBuilder::InsertionGuard guard(b);
  Expr place = t.getThread(t.geometry.rows, Along::Y);
  if (isPlain && t.schedule.scope == Scope::Warp && !has<ScanOp>(t.run)) {
    Expr spread = (place & (warpSize - 1)) * t.narrow(t.geometry.threads);
    place = select(eq(t.geometry.rows % warpSize, 0),
                   (place & -warpSize) + (spread & (warpSize - 1)) +
                       (spread >> llvm::Log2_64(warpSize)),
                   place);
  }
  auto loop = scf::ForOp::create(b, tile.firstRow, tile.endRow,
                                 t.narrow(t.geometry.rows));
  b.setInsertionPointToStart(loop.getBody());
  firstRow = tile.firstRow;
  Expr row = Expr(b, loop.getInductionVar()) + place;
  t.redirect = std::bind_front(&BufferedRows::redirect, this);
  buildRows(row,
            t.geometry.rows.is(1) ? Expr::boolean(b, true) : row < tile.endRow);
  t.redirect = nullptr;
}

/// Turns `copy`, which is `original` for `chunk`, to the block's buffer.
void BufferedRows::redirect(MemoryAccess original, MemoryAccess copy,
                            Chunk &chunk) {
  if (!buffers.contains(original))
    return;
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPoint(copy);
  OffsetOp byRow = getOffsetAlong(original, t.run.getRow());
  Expr ofRow(b, OffsetOp::create(b, t.getRowValue(t.run.getRow()) - firstRow,
                                 byRow.getExtents(), byRow.getStrides()));
  Expr ofColumn(b,
                chunk.values.lookup(
                    getOffsetAlong(original, t.run.getColumn()).getResult()));
  copy.getBufferMutable().set(buffers[original]);
  copy.getIndicesMutable().assign(t.widen(origins[original]) + ofRow +
                                  ofColumn);
  // A plain buffer has room for the rows that do not exist, and nothing comes
  // of them.
  if (isPlain && !t.schedule.looped) {
    copy.getConditionMutable().clear();
    addCondition(cast<Effect>(*copy), chunk.valid);
  }
}

void BufferedRows::build(Expr block, RowTiles tiles, RowsBuilder buildRows) {
  for (MemoryAccess access : getAccessesBy(Route::Buffered, t.run))
    buffers[access] = AllocSharedOp::create(
        b, access.getValue().getType(),
        getBufferPitch(tileRows * t.columns, getVectorElements(access)) *
            (isa<LoadOp>(access) ? stages : 1));
  Expr count = t.narrow(tiles.all), step = t.narrow(max(tiles.resident, 1));
  for (int64_t stage : llvm::seq(stages))
    fill(t.zero() + stage, block, step * stage, count);
  if (!t.schedule.looped && !has<ScanOp>(t.run))
    hoistSharedLoads();

  if (t.schedule.persistent)
    t.rowStep = tiles.resident * tileRows;
  t.rowLoop = scf::ForOp::create(b, block, count, step, t.zero().get());
  b.setInsertionPointToStart(t.rowLoop.getBody());
  Expr number(b, t.rowLoop.getInductionVar()),
      stage(b, t.rowLoop.getRegionIterArg(0));
  b.setInsertionPoint(
      scf::YieldOp::create(b, select(stage < stages - 1, stage + 1, 0).get()));
  Tile tile = getTile(number);
  for (MemoryAccess access : llvm::make_first_range(buffers))
    origins[access] = getSpan(access, tile, stage).shared;
  AsyncWaitOp::create(b, stages - 1);
  workOnRows(tile, buildRows);
  if (t.schedule.persistent)
    fill(stage, number, step * stages, count);
  drain(tile);
}

void bufferRows(TileBuilder &t, Expr block, RowTiles tiles,
                RowsBuilder buildRows) {
  BufferedRows(t).build(block, tiles, buildRows);
}

} // namespace mlir::opk::kernel
