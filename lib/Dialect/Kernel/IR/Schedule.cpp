//===- Schedule.cpp - A schedule, and what it assumes ---------------------===//

#include "opk/Dialect/Kernel/IR/Schedule.h"

#include "opk/Dialect/Plan/IR/PlanOps.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"

namespace mlir::opk::kernel {

static AccessPolicy getPolicy(AccessPolicyAttr a) {
  if (!a)
    return {};
  return {a.getAligned(), a.getLanes(), a.getRoute(), a.getBytes(),
          a.getStages()};
}

Schedule Schedule::of(ScheduleAttr a) {
  return {a.getScope(),     a.getOrientation(),
          a.getLooped(),    a.getVector(),
          a.getPeel(),      a.getUnroll(),
          a.getThreads(),   a.getRows(),
          a.getBlocks(),    a.getMaxThreads(),
          a.getOccupancy(), a.getPersistent(),
          a.getIndex(),     getPolicy(a.getAccesses())};
}

ScheduleAttr Schedule::toAttr(MLIRContext *context) const {
  AccessPolicyAttr policy;
  if (accesses != AccessPolicy())
    policy =
        AccessPolicyAttr::get(context, accesses.aligned, accesses.lanes,
                              accesses.route, accesses.bytes, accesses.stages);
  return ScheduleAttr::get(context, scope, orientation, looped, vector, peel,
                           unroll, threads, rows, blocks, maxThreads, occupancy,
                           persistent, index, policy);
}

LogicalResult ScheduleAttr::verify(function_ref<InFlightDiagnostic()> emitError,
                                   Scope scope, Orientation orientation,
                                   bool looped, int64_t vector, Peel peel,
                                   int64_t unroll, int64_t threads,
                                   int64_t rows, int64_t blocks,
                                   int64_t maxThreads, int64_t occupancy,
                                   int64_t persistent, int64_t index,
                                   AccessPolicyAttr accesses) {
  Schedule schedule{scope,     orientation,
                    looped,    vector,
                    peel,      unroll,
                    threads,   rows,
                    blocks,    maxThreads,
                    occupancy, persistent,
                    index,     getPolicy(accesses)};
  if (StringRef fault = schedule.findFault(); !fault.empty())
    return emitError() << fault;
  return success();
}

StringRef Schedule::findFault() const {
  auto isBetween = [](int64_t x, int64_t low, int64_t high) {
    return low <= x && x <= high;
  };
  auto isPowerOfTwoUpTo = [](int64_t x, int64_t high) {
    return x <= high && (x == 0 || llvm::isPowerOf2_64(x));
  };
  auto [aligned, lanes, route, bytes, stages] = accesses;
  bool isRow = isRowOriented();
  bool sharesBlocks = scope == Scope::Cluster || scope == Scope::Grid;
  const std::pair<bool, const char *> rules[] = {
      {vector > 0 && isPowerOfTwoUpTo(vector, 16),
       "vector must be 1, 2, 4, 8 or 16"},
      {isBetween(unroll, 1, 32), "unroll must be 1 to 32"},
      {index == 32 || index == 64, "index must be 32 or 64"},
      {isBetween(threads, 0, maxBlockThreads) &&
           isBetween(rows, 0, maxBlockThreads) &&
           isBetween(maxThreads, 0, maxBlockThreads) &&
           threads * rows <= maxBlockThreads,
       "a block has at most 1024 threads"},
      {!isRow || threads * rows % warpSize == 0,
       "in row orientation a block must be whole warps"},
      {isBetween(occupancy, 0, 32) && isBetween(persistent, 0, 1024),
       "occupancy must be at most 32, and persistent at most 1024"},
      {scope != Scope::Thread || threads <= 1,
       "thread scope has one thread for each row"},
      {scope != Scope::Warp || isPowerOfTwoUpTo(threads, warpSize),
       "warp scope needs a power of two, up to 32, of threads for each row"},
      {!isRow || scope < Scope::Block ||
           (threads % warpSize == 0 && (rows <= 1 || scope == Scope::Block)) ||
           (scope == Scope::Grid && threads > 0 && rows > 1 &&
            isPowerOfTwoUpTo(threads, warpSize)),
       "the threads that share a row must be whole warps, and only block scope "
       "has several such rows; grid scope may instead have several rows as "
       "warp scope does"},
      {isRow || (scope != Scope::Warp && scope != Scope::Cluster),
       "column orientation needs thread, block or grid scope"},
      {isBetween(blocks, 0, sharesBlocks ? maxGridX : 1),
       "only cluster and grid scope have several blocks for each row"},
      {(peel == Peel::Ends) ==
           (aligned == Aligned::Main || aligned == Aligned::Matching),
       "peel = ends goes with aligned = main or matching, and nothing else "
       "does"},
      {peel != Peel::Ends || lanes == Lanes::Whole || lanes == Lanes::Gathered,
       "peel = ends needs whole or gathered lanes"},
      {route == Route::Buffered
           ? isBetween(bytes, 1, 1 << 15)
           : isBetween(bytes, 0, route == Route::Prefetched ? 1 << 20 : 0),
       "bytes must be 1 to 32768 if buffered, up to 1048576 if prefetched, and "
       "otherwise absent"},
      {route == Route::Pipelined || (route == Route::Buffered && persistent)
           ? isBetween(stages, 1, 8)
           : stages == 0,
       "stages must be 1 to 8 if pipelined, or buffered and persistent, and "
       "otherwise absent"},
      {route != Route::Pipelined || looped || persistent,
       "a pipelined schedule is looped or persistent"},
      {route != Route::Transposed ||
           (isRow && !looped && !persistent && threads && rows),
       "a transposed schedule is row oriented, has its threads and rows given, "
       "and does not loop"},
      {route != Route::Buffered ||
           (isRow && scope <= Scope::Block && vector == 1 && index == 32),
       "a buffered schedule is row oriented, has thread, warp or block scope, "
       "no vectors and a 32-bit index"},
      {route != Route::Cached || scope == Scope::Grid,
       "a cached schedule has grid scope"},
      {scope != Scope::Cluster || blocks <= maxClusterBlocks,
       "a cluster has at most 8 blocks"},
  };
  for (auto [holds, message] : rules)
    if (!holds)
      return message;
  return {};
}

AccessAttr getAccessSchedule(Operation *access) {
  if (auto schedule = access->getDiscardableAttr(accessName))
    return cast<AccessAttr>(schedule);
  return AccessAttr::get(access->getContext(), Forms::Gather, Alignment::Tested,
                         /*probe=*/0, Route::Direct, /*bytes=*/0, /*stages=*/0);
}

void dropAccessSchedule(Operation *op) {
  if (auto offset = dyn_cast<OffsetOp>(op))
    offset.setLanes(Lanes::Gathered);
  else if (isa<MemoryAccess>(op))
    op->removeDiscardableAttr(accessName);
}

SmallVector<MemoryAccess> getAccessesBy(Route route, RunOp run) {
  return llvm::filter_to_vector(
      run.getOps<MemoryAccess>(), [&](MemoryAccess access) {
        return getAccessSchedule(access).getRoute() == route;
      });
}

int64_t Schedule::getBlockBound() const {
  if (threads && rows)
    return threads * rows;
  return maxThreads ? maxThreads : maxBlockThreads;
}

void setSchedule(RunOp run, Schedule schedule, Geometry geometry) {
  SmallVector<Value> atLaunch;
  auto set = [&](int64_t &field, Expr size) {
    field = size.getConstant().value_or(0);
    if (field == 0)
      atLaunch.push_back(size);
  };
  set(schedule.threads, geometry.threads);
  set(schedule.rows, geometry.rows);
  set(schedule.blocks, geometry.blocks);
  if (schedule.threads && schedule.rows)
    schedule.maxThreads = 0;
  run.setScheduleAttr(schedule.toAttr(run.getContext()));
  run.getAtLaunchMutable().assign(atLaunch);
}

std::string printFields(ScheduleAttr schedule) {
  std::string text;
  llvm::raw_string_ostream(text) << Attribute(schedule);
  return StringRef(text).split('<').second.drop_back().str();
}

LogicalResult checkCollapsed(RunOp run) {
  if (!run.isCollapsed())
    return run.emitOpError(
        "is not rows by columns; run opk-collapse-dims first");
  return success();
}

LogicalResult checkScheduled(RunOp run) {
  ScheduleAttr schedule = run.getScheduleAttr();
  if (!run.isCollapsed() || !schedule ||
      std::ssize(run.getAtLaunch()) !=
          llvm::count(ArrayRef{schedule.getThreads(), schedule.getRows(),
                               schedule.getBlocks()},
                      0))
    return run.emitOpError(
        "has no complete schedule; run opk-specialize first");
  return success();
}

Geometry getGeometry(ImplicitLocOpBuilder &b, RunOp run) {
  auto next = run.getAtLaunch().begin();
  auto get = [&](int64_t field) {
    return field ? Expr::index(b, field) : Expr(b, *next++);
  };
  ScheduleAttr schedule = run.getScheduleAttr();
  return {get(schedule.getThreads()), get(schedule.getRows()),
          get(schedule.getBlocks())};
}

Expr fitsSharedMemory(Expr bytes) {
  ImplicitLocOpBuilder &b = bytes.getBuilder();
  Expr needed = bytes + tuning::reservedSharedBytes;
  if (std::optional<int64_t> known = needed.getConstant();
      known && (*known <= maxStaticSharedBytes || *known > maxSharedBytes))
    return needed <= maxStaticSharedBytes;
  return needed <= Expr(b, plan::SharedLimitOp::create(b));
}

gpu::LaunchOp openLaunch(ImplicitLocOpBuilder &b, StringRef label,
                         ScheduleAttr schedule, std::array<Expr, 2> grid,
                         std::array<Expr, 2> block, Expr cluster) {
  Value one = Expr::index(b, 1), clusterYZ = cluster.isNull() ? Value() : one;
  auto launch = gpu::LaunchOp::create(
      b, grid[0], grid[1], one, block[0], block[1], one,
      /*dynamicSharedMemorySize=*/nullptr, /*asyncTokenType=*/nullptr,
      /*asyncDependencies=*/{}, /*workgroupAttributions=*/{},
      /*privateAttributions=*/{}, cluster, clusterYZ, clusterYZ);
  // The builder leaves out the arguments that go with a cluster size.
  while (launch.getBody().getNumArguments() <
         launch.getNumConfigRegionAttributes())
    launch.getBody().addArgument(b.getIndexType(), b.getLoc());
  launch->setAttr(labelName, b.getStringAttr(label));
  launch->setAttr(scheduleName, schedule);
  b.setInsertionPointToEnd(&launch.getBody().front());
  b.setInsertionPoint(gpu::TerminatorOp::create(b));
  return launch;
}

} // namespace mlir::opk::kernel
