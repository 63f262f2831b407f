//===- TileSums.cpp - Sums down the columns, in a loop over rows ----------===//

#include "Tiler.h"

namespace mlir::opk::kernel {

Value Tiler::tally(StoreSumOp sum) {
  return TallyOp::create(
      b, select(rowValid, Expr(b, getValue(sum.getValue(), held.front())), 0)
             .get());
}

/// After the last turn, a block's only row has its sums. Several rows pass
/// theirs through shared memory.
void Tiler::storeTally(StoreSumOp sum, Value total) {
  Segment &segment = held.front();
  Value buffer = sum.getBuffer();
  Expr start = widen({b, rowLoop.getLowerBound()}) * columns;
  if (!geometry.rows.is(1)) {
    start = {b, OffsetOp::create(b, getThread(geometry.rows, Along::Y),
                                 geometry.rows.get(), tileColumns.get())};
    OpBuilder::InsertionGuard guard(b);
    b.setInsertionPoint(rowLoop);
    buffer = counters[sum] =
        ScratchOp::create(b, total.getType(), geometry.rows * tileColumns);
  }
  Expr index = start + Expr(b, getValue(sum.getIndices().front(), segment));
  Expr isLast = Expr(b, rowLoop.getInductionVar()) >=
                Expr(b, rowLoop.getUpperBound()) - Expr(b, rowLoop.getStep());
  StoreOp::create(b, total, buffer, index.get(), segment.valid & isLast);
}

/// A thread adds up each column of the rows' sums, several rows at a time.
void Tiler::storeBlockTallies() {
  constexpr int64_t rowsAtOnce = 8;
  b.setInsertionPointAfter(rowLoop);
  gpu::BarrierOp::create(b);
  SmallVector<StoreSumOp> sums(run.getOps<StoreSumOp>());
  auto zeros = llvm::map_to_vector(sums, [&](StoreSumOp sum) {
    return Expr::constant(b, sum.getValue().getType(), 0).get();
  });
  forEachOfBlock(columns, [&](Expr column) {
    auto addRows = [&](OpBuilder &, Location, Value first, ValueRange before) {
      SmallVector<Value> totals;
      for (auto [sum, total] : llvm::zip_equal(sums, before)) {
        Expr terms;
        for (int64_t i : llvm::seq(rowsAtOnce)) {
          Expr row = Expr(b, first) + i;
          Expr exists = (geometry.rows % rowsAtOnce).is(0)
                            ? Expr()
                            : row < narrow(geometry.rows);
          Expr term(b,
                    LoadOp::create(
                        b, counters[sum],
                        widen(row * narrow(tileColumns) + narrow(column)).get(),
                        unlessTrue(exists)));
          terms = i == 0 ? term : terms + term;
        }
        totals.push_back(Expr(b, total) + terms);
      }
      scf::YieldOp::create(b, totals);
    };
    auto loop = scf::ForOp::create(b, zero(), narrow(geometry.rows),
                                   zero() + rowsAtOnce, zeros, addRows);
    Expr index = widen({b, rowLoop.getLowerBound()}) * columns + column;
    for (auto [sum, total] : llvm::zip_equal(sums, loop.getResults()))
      StoreOp::create(b, total, sum.getBuffer(), index.get());
  });
}

} // namespace mlir::opk::kernel
