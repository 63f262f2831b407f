//===- ExplainLaunches.cpp - What people are told of each launch ----------===//

#include "opk/Analysis/Traffic.h"
#include "opk/Scheduling/Passes.h"

namespace mlir::opk {
#define GEN_PASS_DEF_EXPLAINLAUNCHESPASS
#include "opk/Scheduling/Passes.h.inc"

using namespace kernel;

static ArrayAttr listTemporaries(Builder &b, Operation *step) {
  SetVector<Value> written;
  step->walk([&](MemoryAccess access) {
    if (isWrite(access))
      written.insert(plan::getRoot(access.getBuffer()));
  });
  SmallVector<Attribute> notes;
  for (Value root : written) {
    auto buffer = root.getDefiningOp<plan::BufferOp>();
    if (!buffer || plan::isReturned(root))
      continue;
    Attribute reason = buffer->getAttr(reasonName);
    notes.push_back(reason
                        ? reason
                        : b.getStringAttr("partial results, which the blocks "
                                          "of one op share through memory"));
  }
  return b.getArrayAttr(notes);
}

namespace {
struct ExplainLaunches : impl::ExplainLaunchesPassBase<ExplainLaunches> {
  void runOnOperation() override {
    WalkResult result = getOperation().walk([](Operation *step) -> WalkResult {
      auto run = dyn_cast<RunOp>(step);
      if (!run && !isa<gpu::LaunchOp>(step))
        return success();
      if (run && failed(checkScheduled(run)))
        return failure();
      ImplicitLocOpBuilder b(step->getLoc(), step);
      auto getSize = [&](Value size) {
        return step->isAncestor(size.getParentBlock()->getParentOp())
                   ? Expr::index(b, 1)
                   : Expr(b, size);
      };
      Expr bytes = run ? buildTraffic(b, run, getSize)
                       : buildTraffic(b, cast<gpu::LaunchOp>(step));
      b.setInsertionPointAfter(step);
      plan::ExplainOp::create(b, bytes.get(), listTemporaries(b, step));
      return success();
    });
    if (result.wasInterrupted())
      return signalPassFailure();
    if (!getOperation().isExternal())
      plan::gatherHostOps(getOperation());
  }
};
} // namespace
} // namespace mlir::opk
