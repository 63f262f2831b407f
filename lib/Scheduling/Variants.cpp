//===- Variants.cpp - The schedules that some call of a kernel can reach --===//

#include "Variants.h"

#include "opk/Analysis/IndexFacts.h"

namespace mlir::opk::kernel {

/// Whether every call that a variant of `run` under `later` could take goes to
/// `earlier`.
static bool shadows(const Variant &earlier, RunOp run, const Schedule &later) {
  const Schedule &s = earlier.candidate.schedule;
  bool asksSameOfAddresses = earlier.run == run && s.vector == later.vector &&
                             s.peel == later.peel &&
                             s.accesses.aligned == later.accesses.aligned &&
                             s.accesses.lanes == later.accesses.lanes;
  return earlier.guard.sizes.isTrue() &&
         (earlier.guard.indices.isTrue() || later.index == 32) &&
         (earlier.guard.addresses.isTrue() || asksSameOfAddresses);
}

void Variants::addReachable(RunOp form, ArrayRef<Candidate> candidates) {
  IndexAnalysis facts, preferences(/*boundsSMs=*/true);
  for (const Candidate &candidate : candidates) {
    if (llvm::any_of(list, [&](const Variant &earlier) {
          return shadows(earlier, form, candidate.schedule);
        }))
      continue;
    Expr isPreferred = preferences.fold(candidate.when);
    if (isPreferred.isFalse())
      continue;
    Guard guard = buildGuard(k.b, form, candidate.schedule, candidate.geometry);
    guard.sizes = facts.fold(guard.sizes) & isPreferred;
    guard.indices = facts.fold(guard.indices);
    guard.addresses = facts.fold(guard.addresses);
    if (!guard.isFalse())
      list.push_back({form, candidate, guard});
  }
}

int64_t Variants::addFromRules(int64_t longerThan) {
  Offers offers;
  offers.covered[{}] = longerThan;
  for (const Strategy &strategy : getStrategies()) {
    if (!strategy.reshape) {
      if (strategy.applies(k))
        strategy.choose(k, Rules(k, strategy, offers));
      addReachable(k.run, std::exchange(offers.candidates, {}));
    } else if (auto [form, when] = strategy.reshape(k.b, k.run); form) {
      KernelInfo other(k.b, forms.emplace_back(form), k.target);
      Offers own;
      strategy.choose(other, Rules(other, strategy, own).where(when));
      addReachable(form, own.candidates);
    }
  }
  return offers.covered[{}];
}

void Variants::addTuned(ArrayAttr tuned) {
  for (auto entry : tuned.getAsRange<ArrayAttr>()) {
    Schedule schedule = Schedule::of(cast<ScheduleAttr>(entry[2]));
    if (schedule.scope != Scope::Cluster || k.target.hasClusters)
      add(schedule, "tuned",
          eq(k.rows, cast<IntegerAttr>(entry[0]).getInt()) &
              eq(k.columns, cast<IntegerAttr>(entry[1]).getInt()));
  }
}

bool Variants::add(const Schedule &schedule, StringRef rule, Expr when) {
  // Its sizes are partly derived, so only now can they be seen to make a block.
  Candidate candidate = complete(k, schedule, rule.str());
  Expr threads = candidate.geometry.threads * candidate.geometry.rows;
  bool shuffles = schedule.isRowOriented() || has<ScanOp>(k.run);
  candidate.when = when & eq(threads % (shuffles ? warpSize : 1), 0) &
                   (threads > 0) & (threads <= schedule.getBlockBound());
  size_t before = list.size();
  addReachable(k.run, candidate);
  return list.size() > before;
}

} // namespace mlir::opk::kernel
