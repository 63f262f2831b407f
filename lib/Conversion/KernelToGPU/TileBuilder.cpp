//===- TileBuilder.cpp - Builds a kernel's ops at the positions of a tile -===//

#include "TileBuilder.h"

#include "opk/Analysis/AccessPattern.h"
#include "opk/Analysis/Dependences.h"
#include "opk/Dialect/Plan/IR/PlanOps.h"

namespace mlir::opk::kernel {

TileBuilder::TileBuilder(RunOp run)
    : run(run), b(run.getLoc(), run),
      schedule(Schedule::of(run.getScheduleAttr())),
      geometry(getGeometry(b, run)), rows(b, run.getExtents()[0]),
      columns(b, run.getExtents()[1]),
      tileColumns(geometry.threads *
                  (schedule.unroll * schedule.getColumnVector())),
      byRow(getDependents(run.getRow())),
      byColumn(getDependents(run.getColumn())), levels(getLevels(run)) {
  for (PartOp op : run.getOps<PartOp>())
    byPart.insert_range(getDependents(op.getResult()));
}

//===----------------------------------------------------------------------===//
// Chunks
//===----------------------------------------------------------------------===//

Chunk TileBuilder::openTile(Expr number, Expr threads, bool isFull) {
  auto tile = TileOp::create(b, begin + number * narrow(tileColumns), end,
                             narrow(threads), alongColumns(),
                             schedule.getColumnVector(), schedule.unroll);
  isFull |= !schedule.peels() &&
            (schedule.looped ? columns % tileColumns
                             : columns - geometry.blocks * tileColumns)
                .is(0);
  Chunk chunk{tile.getPosition(),
              isFull ? Expr::boolean(b, true) : Expr(b, tile.getValid()),
              {}};
  chunk.values.map(run.getColumn(), tile.getPosition());
  return chunk;
}

/// Threads take the head's elements, and then the tail's:
///
///   column   0 1 | 2 3 4 5 | 6 7 8 9 | 10
///   thread   0 1                        2
///                ^ begin             ^ end
Chunk TileBuilder::openEnds() {
  int64_t fewestThreads = geometry.threads.getConstant().value_or(
      schedule.scope == Scope::Warp ? tuning::minPeeledThreads : warpSize);
  Expr covered = end - begin;
  auto tile = TileOp::create(
      b, zero(), select(eq(part, 0), narrow(columns) - covered, 0),
      narrow(geometry.threads), Along::X, /*vector=*/1,
      llvm::divideCeilSigned(2 * (schedule.vector - 1), fewestThreads));
  Expr position(b, tile.getPosition());
  Chunk chunk{position, {b, tile.getValid()}, {}};
  chunk.values.map(
      run.getColumn(),
      select(position < begin, position, position + covered).get());
  return chunk;
}

Expr TileBuilder::getMisalignment() {
  MemoryAccess main = getMainAccess(run);
  if (!main || getAccessSchedule(main).getAlignment() != Alignment::Peeled)
    return zero();
  Expr address = narrow(plan::getElementAddress(b, main.getBuffer()));
  Value along = getOffsetAlong(main, run.getColumn());
  for (Value term : getOffsetTerms(main.getIndices().front()))
    if (term != along)
      address = address + narrow(getRowValue(term));
  return address & (schedule.vector - 1);
}

//===----------------------------------------------------------------------===//
// The body
//===----------------------------------------------------------------------===//

static bool hasOwnLowering(Operation *op) {
  return isCollective(op) && !isa<GroupReduceOp>(op);
}

void TileBuilder::cloneRowOps(unsigned level) {
  for (Operation &op : run.getOps()) {
    if (levels.lookup(&op) != level || byColumn.contains(&op) ||
        hasOwnLowering(&op))
      continue;
    if (isa<PartOp>(op)) {
      rowValues.map(op.getResult(0), widen(part).get());
      continue;
    }
    Expr condition = byRow.contains(&op) || isOutput(&op)
                         ? rowValid
                         : Expr::boolean(b, true);
    if (isOutput(&op)) {
      // One thread does it for the row, or one for each block if the blocks
      // have addresses of their own.
      auto leader = TileOp::create(b, zero(), zero() + 1,
                                   narrow(geometry.threads), alongColumns());
      condition = condition & Expr(b, leader.getValid());
      if (!byPart.contains(&op))
        condition = condition & eq(part, 0);
    }
    if (auto effect = dyn_cast<Effect>(b.clone(op, rowValues)))
      addCondition(effect, condition);
  }
}

void TileBuilder::cloneElementOps(ArrayRef<Operation *> roots, Chunk &chunk) {
  auto isKnown = [&](Operation *op) {
    return !byColumn.contains(op) || chunk.values.contains(op) ||
           hasOwnLowering(op);
  };
  for (Operation *op : getSlice(*run.getBody(), roots, isKnown)) {
    if (isKnown(op))
      continue;
    Expr exists = isa<Effect>(op) && (byRow.contains(op) || isOutput(op))
                      ? chunk.valid & rowValid
                      : chunk.valid;
    op->walk([&](Operation *user) {
      for (Value operand : user->getOperands())
        if (Value known = rowValues.lookupOrNull(operand))
          chunk.values.map(operand, known);
    });
    Operation *copy = b.clone(*op, chunk.values);
    if (auto effect = dyn_cast<Effect>(copy))
      addCondition(effect, exists);
    if (auto access = dyn_cast<MemoryAccess>(op); access && redirect)
      redirect(access, cast<MemoryAccess>(copy), chunk);
  }
}

Expr TileBuilder::getValue(Value value, Chunk &chunk) {
  if (value.getParentBlock() == run.getBody())
    cloneElementOps({value.getDefiningOp()}, chunk);
  return {b, chunk.values.lookupOrDefault(rowValues.lookupOrDefault(value))};
}

//===----------------------------------------------------------------------===//
// The whole block
//===----------------------------------------------------------------------===//

Expr TileBuilder::getThread(Expr threads, Along along) {
  return {b, TileOp::create(b, zero(), narrow(threads), narrow(threads), along)
                 .getPosition()};
}

void TileBuilder::forEachOfBlock(Expr count, function_ref<void(Expr)> build) {
  Expr threads = geometry.threads * geometry.rows;
  auto loop = scf::ForOp::create(b, getThread(threads, Along::Both),
                                 narrow(count), narrow(threads));
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToStart(loop.getBody());
  build(widen({b, loop.getInductionVar()}));
}

Value TileBuilder::allocateCounters(Expr count) {
  Value buffer = AllocSharedOp::create(b, b.getI32Type(), count);
  forEachOfBlock(count, [&](Expr i) {
    StoreOp::create(b, Expr::constant(b, b.getI32Type(), 0), buffer, i.get());
  });
  return buffer;
}

} // namespace mlir::opk::kernel
