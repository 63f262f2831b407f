//===- PrintTraffic.cpp - The bytes that each launch moves ----------------===//

#include "opk/Analysis/Traffic.h"
#include "opk/Scheduling/Passes.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "llvm/Support/JSON.h"

namespace mlir::opk {
#define GEN_PASS_DEF_PRINTTRAFFICPASS
#include "opk/Scheduling/Passes.h.inc"

using namespace kernel;

static bool mayRun(plan::VariantOp variant) {
  return !variant.getGuard() || !isZeroInteger(variant.getGuard());
}

/// A size that only a launch knows counts as 1.
static int64_t estimateTraffic(RunOp run) {
  ImplicitLocOpBuilder b(run.getLoc(), run);
  return buildTraffic(b, run,
                      [&](Value size) {
                        return Expr::index(
                            b, getConstantIntValue(size).value_or(1));
                      })
      .getConstant()
      .value_or(0);
}

static void listLaunches(Block &steps, llvm::json::Array &launches) {
  for (Operation &step : steps) {
    if (auto run = dyn_cast<RunOp>(step)) {
      launches.push_back(llvm::json::Object{{"kernel", run.getLabel()},
                                            {"bytes", estimateTraffic(run)}});
    } else if (auto choice = dyn_cast<plan::ChooseOp>(step)) {
      auto taken = llvm::find_if(choice.getOps<plan::VariantOp>(), mayRun);
      size_t first = launches.size();
      listLaunches(*(*taken).getBody(), launches);
      if (auto batch = choice->getAttrOfType<IntegerAttr>(batchName))
        for (llvm::json::Value &launch : llvm::drop_begin(launches, first))
          launch.getAsObject()->try_emplace("batch", batch.getInt());
    }
  }
}

/// Settles the guards that depend on the GPU.
static void assumeDevice(func::FuncOp function, int64_t sms) {
  for (auto op : collect<plan::SMCountOp>(function)) {
    IRRewriter rewriter(op);
    rewriter.replaceOpWithNewOp<arith::ConstantIndexOp>(op, sms);
  }
  foldArithmetic(function.front());
}

namespace {
struct PrintTraffic : impl::PrintTrafficPassBase<PrintTraffic> {
  using Base::Base;

  void runOnOperation() override {
    WalkResult scheduled = getOperation().walk(
        [](RunOp run) -> WalkResult { return checkScheduled(run); });
    if (scheduled.wasInterrupted())
      return signalPassFailure();
    llvm::json::Object functions;
    for (auto original : getOperation().getOps<func::FuncOp>()) {
      if (original.isExternal())
        continue;
      OwningOpRef<func::FuncOp> function = original.clone();
      assumeDevice(*function, sms);
      llvm::json::Array launches;
      listLaunches(function->front(), launches);
      functions[original.getName()] = std::move(launches);
    }
    llvm::outs() << llvm::json::Value(std::move(functions)) << "\n";
    markAllAnalysesPreserved();
  }
};
} // namespace
} // namespace mlir::opk
