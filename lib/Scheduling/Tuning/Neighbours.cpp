//===- Neighbours.cpp - The schedules that are most like another ----------===//

#include "opk/Scheduling/Tunable.h"

#include "Scheduling/Variants.h"

#include "opk/Scheduling/SearchSpace.h"

namespace mlir::opk::kernel {

/// In how many choices the two differ.
static int getDistance(const Schedule &x, const Schedule &y) {
  auto getBlock = [](const Schedule &s) {
    return s.threads ? s.threads * std::max<int64_t>(s.rows, 1) : s.maxThreads;
  };
  return (x.scope != y.scope) + (x.orientation != y.orientation) +
         (x.looped != y.looped) + (x.vector != y.vector) +
         (x.accesses != y.accesses) + (x.unroll != y.unroll) +
         (getBlock(x) != getBlock(y)) + (x.occupancy != y.occupancy) +
         (x.persistent != y.persistent);
}

static Neighbours::Choice describe(RunOp run, const Schedule &asked,
                                   const Candidate &candidate) {
  setSchedule(run, candidate.schedule, candidate.geometry);
  return {asked, printFields(run.getScheduleAttr())};
}

Neighbours::Neighbours(RunOp run, const TargetInfo &target, int64_t sms)
    : run(run), target(target), sms(sms) {
  ImplicitLocOpBuilder b(run.getLoc(), run);
  KernelInfo k(b, run, target);
  k.sms = k.index(sms);
  untried = listSchedules(run, target);
  Variants rules(k);
  rules.addFromRules();
  Candidate first =
      rules.list.empty() ? getFallback(k) : rules.list.front().candidate;
  chosen = describe(run, first.schedule, first);
  taken.insert(chosen.fields);
}

std::vector<Neighbours::Choice> Neighbours::take(const Schedule &centre,
                                                 size_t count) {
  std::multimap<int, Schedule, std::greater<>> byDistance;
  for (const Schedule &schedule : untried)
    byDistance.emplace(getDistance(schedule, centre), schedule);
  llvm::copy(llvm::make_second_range(byDistance), untried.begin());
  ImplicitLocOpBuilder b(run.getLoc(), run);
  KernelInfo k(b, run, target);
  k.sms = k.index(sms);
  std::vector<Choice> choices;
  for (; !untried.empty() && choices.size() < count; untried.pop_back()) {
    Variants written(k);
    if (!written.addWritten(untried.back()))
      continue;
    // Many schedules come to the same, once their sizes are derived.
    Choice choice =
        describe(run, untried.back(), written.list.front().candidate);
    if (taken.insert(choice.fields).second)
      choices.push_back(std::move(choice));
  }
  return choices;
}

} // namespace mlir::opk::kernel
