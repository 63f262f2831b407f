//===- Stages.cpp - The launches around a kernel whose blocks must merge --===//

#include "opk/Scheduling/Stages.h"

#include "Strategy.h"

#include "opk/Dialect/Plan/IR/PlanOps.h"

namespace mlir::opk::kernel {

RunOp openStage(ImplicitLocOpBuilder &b, RunOp run, StringRef suffix,
                Value rows, Value columns) {
  auto stage = RunOp::create(b, (run.getLabel() + suffix).str(),
                             ValueRange{rows, columns}, run.getReduced());
  b.setInsertionPointToStart(stage.getBody());
  return stage;
}

Expr buildOffset(Value position, Expr extent, Expr stride) {
  ImplicitLocOpBuilder &b = extent.getBuilder();
  return {b, OffsetOp::create(b, position, extent.get(), stride.get())};
}

void Stages::clear(Value buffer) {
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPoint(run);
  Expr count = plan::getExtents(b, buffer).front(), one = Expr::index(b, 1);
  RunOp stage = openStage(b, run, " (clear)", one, count);
  StoreOp::create(b, Expr::constant(b, getElementTypeOrSelf(buffer), 0), buffer,
                  buildOffset(stage.getColumn(), count, one).get());
  b.setInsertionPoint(stage);
  getFallback(KernelInfo(b, stage, target)).applyTo(stage);
}

void Stages::scheduleMerge(RunOp stage, Orientation orientation) {
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPoint(stage);
  KernelInfo k(b, stage, target);
  int64_t index = run.getScheduleAttr().getIndex();
  bool isAlongRows = orientation == Orientation::Row;
  Schedule s{.scope = Scope::Block,
             .orientation = orientation,
             .looped = true,
             .unroll = isAlongRows ? 4 : 8,
             .maxThreads =
                 isAlongRows ? k.tuning.streamingBlock : k.tuning.largeBlock,
             .persistent = index == 64 ? maxWarpsPerSM : 0,
             .index = index};
  if (isAlongRows) {
    if ((k.columns <= warpSize * s.unroll).isTrue())
      s.scope = Scope::Warp;
    return complete(k, s, "merge/rows").applyTo(stage);
  }

  // The stage is all latency, so it spreads over as many threads as have work.
  constexpr int64_t manyRows = 8192, fewLanes = 8;
  Expr lanes = min(powerOfTwoCeil(k.rows),
                   select(k.rows > manyRows, k.index(warpSize), fewLanes));
  Expr threads =
      clamp(powerOfTwoCeil(ceilDiv(k.columns, s.unroll)),
            k.tuning.smallBlock / lanes, k.tuning.largeBlock / lanes);
  Candidate{"merge/columns", s, {threads, lanes, k.index(1)}}.applyTo(stage);
}

} // namespace mlir::opk::kernel
