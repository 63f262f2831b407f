//===- SearchSpace.cpp - Every schedule that a kernel might be given ------===//

#include "opk/Scheduling/SearchSpace.h"

#include "Scheduling/Guards.h"
#include "Scheduling/Strategy.h"

namespace mlir::opk::kernel {

/// Replaces each schedule by a copy for each of `values`, which `set` applies.
template <typename Values>
static void vary(std::vector<Schedule> &schedules, const Values &values,
                 auto set) {
  std::vector<Schedule> varied;
  for (const Schedule &schedule : schedules)
    for (const auto &value : values)
      set(varied.emplace_back(schedule), value);
  schedules = std::move(varied);
}

static void setBlockSize(Schedule &s, int64_t size) {
  if (s.accesses.route == Route::Transposed) {
    s.rows = warpSize;
    s.threads = size / warpSize;
  } else if (s.isRowOriented() && s.scope > Scope::Warp &&
             (s.looped || s.scope == Scope::Grid)) {
    s.threads = size;
  } else {
    s.maxThreads = size;
  }
}

static std::vector<Schedule> enumerate(const KernelInfo &k,
                                       const SearchSpace &space) {
  const Tuning &t = k.tuning;
  SmallVector<Vectors> kinds;
  for (Vectors kind : space.vectors)
    for (int64_t width = kind == vectors::aligned ? 1 : 2; width <= k.vector;
         width *= 2)
      kinds.push_back(kind.of(width));

  std::vector<Schedule> all = {{.orientation = space.orientation}};
  vary(all, space.scopes, [](Schedule &s, Scope scope) { s.scope = scope; });
  vary(all, std::array{false, true},
       [](Schedule &s, bool looped) { s.looped = looped; });
  vary(all, kinds, [](Schedule &s, Vectors kind) {
    s.vector = kind.width;
    s.peel = kind.peel;
    s.accesses = {kind.aligned, kind.lanes};
  });
  vary(all, space.routes, [&](Schedule &s, Route route) {
    s.accesses.route = route;
    s.accesses.bytes = route == Route::Buffered     ? t.bufferBytes
                       : route == Route::Prefetched ? t.inFlightBytes
                                                    : 0;
  });
  vary(all, space.warpsPerSM,
       [](Schedule &s, int64_t warps) { s.persistent = warps; });
  vary(all, std::array{0, 1, 2, 4},
       [](Schedule &s, int stages) { s.accesses.stages = stages; });
  llvm::erase_if(all, [](const Schedule &s) {
    return s.accesses.stages && s.accesses.route != Route::Pipelined &&
           s.accesses.route != Route::Buffered;
  });
  vary(all, std::array{1, 2, 3, 4, 8, 16},
       [](Schedule &s, int n) { s.unroll = n; });
  vary(
      all,
      std::array{t.smallBlock, t.streamingBlock, t.largeBlock, maxBlockThreads},
      setBlockSize);
  vary(all, std::array{0, 2, 4, 8},
       [](Schedule &s, int blocks) { s.occupancy = blocks; });
  return all;
}

std::vector<Schedule> listSchedules(RunOp run, const TargetInfo &target) {
  Block unused;
  ImplicitLocOpBuilder b(run.getLoc(), run.getContext());
  b.setInsertionPointToEnd(&unused);
  KernelInfo k(b, run, target);
  auto isLegal = [&](const Schedule &s) {
    int64_t block =
        s.maxThreads ? s.maxThreads : s.threads * std::max<int64_t>(s.rows, 1);
    return s.findFault().empty() &&
           s.occupancy * block <= maxWarpsPerSM * warpSize &&
           (s.scope != Scope::Cluster || target.hasClusters) &&
           supportsCollectives(run, s);
  };
  std::vector<Schedule> legal;
  for (const Strategy &strategy : getStrategies())
    if (strategy.applies && strategy.applies(k))
      llvm::copy_if(enumerate(k, strategy.space), std::back_inserter(legal),
                    isLegal);
  return legal;
}

} // namespace mlir::opk::kernel
