//===- TileSums.cpp - Sums down the columns, in a loop over rows ----------===//

#include "Builders.h"
#include "Tiler.h"

namespace mlir::opk::kernel {

Value Tiler::tally(StoreSumOp sum) {
  return TallyOp::create(
      b, select(rowValid, Expr(b, getValue(sum.getValue(), held.front())), 0)
             .get());
}

void Tiler::storeTally(StoreSumOp sum, Value total) {
  Segment &segment = held.front();
  Expr group(b, rowLoop.getLowerBound());
  Expr index = group.to(b.getIndexType()) * columns +
               Expr(b, getValue(sum.getIndices().front(), segment));
  auto leader =
      TileOp::create(b, zero(), zero() + 1, narrow(geometry.rows), Along::Y);
  Expr stores = segment.valid & Expr(b, leader.getValid());
  Expr isLast = Expr(b, rowLoop.getInductionVar()) >=
                Expr(b, rowLoop.getUpperBound()) - Expr(b, rowLoop.getStep());
  buildWhen(isLast, [&] {
    if (!geometry.rows.is(1)) {
      auto exchange = buildSum<ExchangeOp>(b, total);
      exchange.setAcrossRows(true);
      total = exchange.getResult(0);
    }
    StoreOp::create(b, total, sum.getBuffer(), index.get(), stores);
  });
}

} // namespace mlir::opk::kernel
