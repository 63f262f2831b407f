//===- Specialize.cpp - A guard and a schedule for each variant -----------===//

#include "Variants.h"

#include "opk/Analysis/Dependences.h"
#include "opk/Scheduling/Collective.h"
#include "opk/Scheduling/Passes.h"
#include "opk/Scheduling/Tunable.h"

#include "mlir/AsmParser/AsmParser.h"

namespace mlir::opk {
#define GEN_PASS_DEF_SPECIALIZEPASS
#include "opk/Scheduling/Passes.h.inc"

using namespace kernel;

namespace {
/// How a kernel is to be scheduled.
struct Request {
  ScheduleAttr written;
  /// Without a written schedule: whether to try more than the fallback.
  bool usesRules;
  /// Other variants have taken the rows of up to this length.
  int64_t longerThan = 0;
};

class Specialize : public TargetPass<impl::SpecializePassBase<Specialize>> {
public:
  using TargetPass::TargetPass;
  LogicalResult initialize(MLIRContext *context) override;
  void runOnOperation() override;

private:
  LogicalResult specialize(RunOp run, Request request);
  LogicalResult specializeApart(RunOp run, const Schedule &fallback,
                                Request request);

  bool onlyFallback = false;
  ScheduleAttr forced;
};
} // namespace

LogicalResult Specialize::initialize(MLIRContext *context) {
  if (failed(TargetPass::initialize(context)))
    return failure();
  onlyFallback = schedule == "fallback";
  if (schedule.empty() || onlyFallback)
    return success();
  forced = dyn_cast_or_null<ScheduleAttr>(
      parseAttribute("#kernel.schedule<" + schedule + ">", context));
  return success(bool(forced));
}

/// Puts a scheduled copy of its kernel in each variant of a choice, and `run`
/// in the last, which has no guard.
static void buildChoice(RunOp run, ArrayRef<Variant> variants) {
  if (variants.empty())
    return;
  ImplicitLocOpBuilder b(run.getLoc(), run);
  auto choice = plan::ChooseOp::create(b);
  for (const auto &[form, candidate, guard] : variants) {
    b.setInsertionPoint(choice);
    Expr early = Expr::boolean(b, true), late(b, guard.addresses);
    for (Value term : {guard.indices, guard.sizes}) {
      Expr &part = plan::dependsOnStrides(term) ? late : early;
      part = part & Expr(b, term);
    }
    b.setInsertionPointToEnd(plan::addVariant(choice, early, late).getBody());
    candidate.applyTo(cast<RunOp>(b.clone(*form)));
  }
  Block *last = plan::addVariant(choice).getBody();
  run->moveBefore(last, last->end());
}

/// Moves each collective that cannot take the fallback to a kernel of its own.
LogicalResult Specialize::specializeApart(RunOp run, const Schedule &fallback,
                                          Request request) {
  for (Collective op : getCollectives(run)) {
    if (op.supports(fallback))
      continue;
    SmallVector<RunOp> stages = op.separate();
    if (stages.empty())
      return op.emitOpError("cannot work under the fallback schedule");
    for (RunOp stage : stages)
      if (failed(specialize(stage, {nullptr, request.usesRules})))
        return failure();
  }
  return specialize(run, request);
}

LogicalResult Specialize::specialize(RunOp run, Request request) {
  if (failed(checkCollapsed(run)))
    return failure();
  if (hasNothingToDo(run)) {
    run.erase();
    return success();
  }
  ScheduleAttr written = request.written;
  if (written && written.getScope() == Scope::Cluster && !target->hasClusters)
    return emitError(run.getLoc(),
                     "a schedule of cluster scope needs sm_90 or newer");

  ImplicitLocOpBuilder b(run.getLoc(), run);
  KernelInfo k(b, run, *target);
  Candidate last = getFallback(k);
  bool hasLast = supportsCollectives(run, last.schedule);
  Variants variants(k);
  if (auto tuned =
          dyn_cast_if_present<ArrayAttr>(run->removeDiscardableAttr(tunedName));
      tuned && !written)
    variants.addTuned(tuned);
  // A written schedule that suits only a part of the kernel waits for that
  // part.
  if (written && (hasLast || supportsCollectives(run, Schedule::of(written)))) {
    if (!variants.addWritten(Schedule::of(written)))
      return emitError(run.getLoc(), "the schedule ")
             << written << " does not fit this kernel's extents";
    request = {nullptr, /*usesRules=*/false};
  } else if (!written && request.usesRules) {
    request.longerThan = variants.addFromRules(request.longerThan);
  }

  // The last variant has no guard. Nor has it clusters, which a small partition
  // of a GPU cannot place.
  RunOp form = run;
  if (auto &list = variants.list;
      !list.empty() && list.back().guard.isTrue() &&
      list.back().candidate.schedule.scope != Scope::Cluster) {
    form = list.back().run;
    last = list.pop_back_val().candidate;
    hasLast = true;
  }
  // What the guards need has been built just before `run`.
  if (form != run)
    form->moveBefore(run);
  buildChoice(form, variants.list);
  variants.forms.push_back(run);
  for (RunOp unused : variants.forms)
    if (unused != form)
      unused.erase();
  if (!hasLast)
    return specializeApart(run, last.schedule, request);
  last.applyTo(form);
  return success();
}

void Specialize::runOnOperation() {
  auto rewrite = [&](RunOp run) {
    ScheduleAttr own = run.getScheduleAttr();
    return specialize(run, {own ? own : forced, !onlyFallback});
  };
  if (failed(rewriteKernels(getOperation(), rewrite)))
    return signalPassFailure();
  llvm::for_each(getOperation().getBody(), eraseDeadOps);
}

} // namespace mlir::opk
