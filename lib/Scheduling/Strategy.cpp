//===- Strategy.cpp - A way to run one kind of kernel ---------------------===//

#include "Strategy.h"

#include "Guards.h"

namespace mlir::opk::kernel {

ArrayRef<Strategy> getStrategies() {
  static const std::vector<Strategy> all = {
#define STRATEGY(function) function(),
#include "Strategies/Strategies.def"
#undef STRATEGY
  };
  return all;
}

bool SearchSpace::contains(const Schedule &s) const {
  return s.orientation == orientation && llvm::is_contained(scopes, s.scope) &&
         llvm::is_contained(routes, s.accesses.route) &&
         llvm::is_contained(
             vectors, Vectors{1, s.peel, s.accesses.aligned, s.accesses.lanes});
}

Candidate getFallback(const KernelInfo &k) {
  Schedule s{.scope = Scope::Grid,
             .orientation =
                 k.isColumnar.isTrue() ? Orientation::Column : Orientation::Row,
             .looped = true,
             .unroll = 8,
             .maxThreads = k.tuning.streamingBlock,
             .persistent = maxWarpsPerSM,
             .index = 64};
  for (const Strategy &strategy : getStrategies())
    if (strategy.adjustFallback && strategy.applies(k))
      strategy.adjustFallback(k, s);
  Schedule byRows = s;
  byRows.orientation = Orientation::Row;
  if (!supportsCollectives(k.run, s) && supportsCollectives(k.run, byRows))
    s = byRows;
  return complete(k, s, "fallback");
}

Schedule getEndlessRows(const Tuning &tuning) {
  return {.scope = Scope::Warp,
          .looped = true,
          .unroll = 4,
          .maxThreads = tuning.smallBlock,
          .persistent = maxWarpsPerSM,
          .index = 64};
}

//===----------------------------------------------------------------------===//
// Rules
//===----------------------------------------------------------------------===//

Rules Rules::where(Expr holds) const {
  Rules group = *this;
  group.condition = condition & holds;
  return group;
}

Rules Rules::with(Vectors vectors) const {
  Rules group = *this;
  group.kind = vectors;
  return group;
}

Rules Rules::via(Route way, int64_t size, int64_t depth) const {
  Rules group = *this;
  group.route = way;
  group.bytes = size;
  group.stages = depth;
  return group;
}

Schedule Rules::extend(Schedule s) const {
  s.orientation = strategy->space.orientation;
  s.vector = kind.width;
  s.peel = kind.peel;
  s.accesses = {kind.aligned, kind.lanes, route, bytes, stages};
  assert(strategy->space.contains(s) && "a rule has left its search space");
  return s;
}

void Rules::coverAnyLayout() const {
  offers->covered[{}] = std::max(getCoveredLength(), offers->covered[kind]);
}

/// The longest rows that `s` is chosen for, if it has a limit.
static std::optional<int64_t> getCapacity(const Schedule &s) {
  if (!s.isRowOriented() || s.scope == Scope::Grid ||
      s.accesses.route == Route::Buffered ||
      (s.looped && s.scope != Scope::Block))
    return std::nullopt;
  int64_t tile = (s.scope == Scope::Warp ? warpSize : s.getBlockBound()) *
                 s.unroll * s.vector;
  return tile * (s.looped                    ? maxIterations
                 : s.scope == Scope::Cluster ? maxClusterBlocks
                                             : 1);
}

int64_t getFewestForThree(const Schedule &s) {
  if (s.peels())
    return 2 * tuning::minPeeledThreads;
  return s.accesses.route == Route::Prefetched ? 16 : 8;
}

/// The unroll that leaves the fewest threads idle, where a warp keeps rows of a
/// known length. A row's threads are a power of two.
static int64_t fitUnroll(const KernelInfo &k, const Schedule &s) {
  int64_t vectors = ceilDiv(k.columns, s.vector).getConstant().value_or(0);
  if (s.scope != Scope::Warp || s.looped || s.threads || s.persistent ||
      s.peels() || vectors > warpSize * s.unroll)
    return s.unroll;
  auto countSlots = [&](int64_t unroll) {
    return llvm::PowerOf2Ceil(llvm::divideCeilSigned(vectors, unroll)) * unroll;
  };
  return vectors > getFewestForThree(s) && countSlots(3) < countSlots(s.unroll)
             ? 3
             : s.unroll;
}

void Rules::offer(StringRef name, Expr when, Schedule s, bool covers) const {
  s = extend(s);
  std::optional<int64_t> capacity = getCapacity(s);
  int64_t &taken = offers->covered[kind];
  if (when.isFalse() ||
      (capacity && *capacity <= std::max(taken, getCoveredLength())))
    return;
  if (capacity && covers && !s.looped)
    taken = *capacity;
  s.unroll = fitUnroll(*k, s);
  offers->candidates.push_back(
      complete(*k, s, (strategy->name + "/" + name).str()));
  offers->candidates.back().when = when;
}

void Rules::add(StringRef name, const Schedule &schedule) const {
  offer(name, condition, schedule, /*covers=*/true);
}

void Rules::add(StringRef name, Expr when, const Schedule &schedule) const {
  offer(name, condition & when, schedule, /*covers=*/false);
}

void Rules::add(StringRef name, const Schedule &schedule,
                Geometry geometry) const {
  if (!condition.isFalse())
    offers->candidates.push_back({(strategy->name + "/" + name).str(),
                                  extend(schedule), geometry, condition});
}

} // namespace mlir::opk::kernel
