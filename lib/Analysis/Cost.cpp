//===- Cost.cpp - What a kernel costs, and so what is worth fusing --------===//

#include "opk/Analysis/Cost.h"

#include "opk/Analysis/BufferUses.h"
#include "opk/Analysis/Dependences.h"
#include "opk/Analysis/IndexFacts.h"
#include "opk/Dialect/Plan/IR/PlanOps.h"
#include "opk/Target/Info/TargetInfo.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"

namespace mlir::opk {

using namespace kernel;

/// Past these, a kernel would run short of registers and parameters. A stream
/// is a buffer that is about as large as the domain.
constexpr size_t maxKernelOps = 600;
constexpr size_t maxKernelBuffers = 32, maxKernelStreams = 16;
constexpr size_t maxColumnSums = 4;
/// Work on a part of a row joins the row's kernel only if the row is at most
/// this many times as long, since the other threads are idle.
constexpr int64_t mostIdle = 4;
/// A formula of this many ops costs less than writing its value and reading it
/// back.
constexpr size_t cheapOps = 12;
/// What a division or a transcendental function counts as, and one that the
/// hardware has no instruction for.
constexpr size_t costlyOp = 4, slowOp = 24;

// Two ways to do some work are compared in bytes. An op and a launch count as
// the bytes that memory moves in their time.

constexpr double typicalExtent = 512, opBytes = 1.0 / 8;

double estimateExtent(RunOp run, unsigned dimension) {
  return Monomial::of(run.getExtents()[dimension]).estimate(typicalExtent);
}

static double estimatePoints(RunOp run) {
  double points = 1;
  for (unsigned dimension : llvm::seq<unsigned>(run.getExtents().size()))
    points *= estimateExtent(run, dimension);
  return points;
}

/// What `access` touches of its buffer, at that many points.
static double estimateBytes(MemoryAccess access, double points) {
  double elements = 1;
  for (const Monomial &extent : plan::getExtents(access.getBuffer()))
    elements *= extent.estimate(typicalExtent);
  return std::min(elements, points) *
         double(plan::getElementBytes(access.getBuffer().getType()));
}

double estimateBytes(MemoryAccess access) {
  return estimateBytes(access, estimatePoints(getKernel(access)));
}

/// Whether `coordinate` runs within a window, whose position is another
/// coordinate.
static bool slides(LoadOp load, BlockArgument coordinate) {
  return llvm::any_of(load.getIndices(), [&](Value index) {
    SmallVector<BlockArgument, 2> coordinates = getCoordinatesIn(index);
    return coordinates.size() > 1 &&
           llvm::is_contained(coordinates, coordinate);
  });
}

/// How many points the dimensions after `dimension` have.
static Monomial getPointsAfter(RunOp run, unsigned dimension) {
  Monomial points;
  for (Value extent : run.getExtents().drop_front(dimension + 1))
    points = points * Monomial::of(extent);
  return points;
}

bool canReduceTransposed(RunOp run) {
  // Each tile of a row leaves a partial result, and a launch merges them.
  constexpr int64_t shortestRow = 512;
  return reducesInnermost(run) && !hasCollectivesBut<ReduceOp>(run) &&
         getRowLength(run).getConstant().value_or(shortestRow) >= shortestRow;
}

std::optional<unsigned> getTransposedDimension(RunOp run) {
  if (!isElementwise(run) && !canReduceTransposed(run))
    return std::nullopt;
  for (LoadOp load : run.getOps<LoadOp>()) {
    SmallVector<BlockArgument> order;
    for (Value index : load.getIndices())
      order.append(getCoordinatesIn(index));
    if (order.size() < 2 || slides(load, run.getCoordinates().back()) ||
        !llvm::is_contained(ArrayRef(order).drop_back(),
                            run.getCoordinates().back()))
      continue;
    unsigned dimension = order.back().getArgNumber();
    if (getPointsAfter(run, dimension)
            .getConstant()
            .value_or(shortTransposedRow) >= shortTransposedRow)
      return dimension;
  }
  return std::nullopt;
}

bool clashesWithTranspose(RunOp run, RunOp other) {
  std::optional<unsigned> dimension = getTransposedDimension(run);
  return dimension && !isElementwise(other) &&
         !(canReduceTransposed(other) &&
           getRowLength(other) == getPointsAfter(run, *dimension));
}

/// Whether `producer` has too many conditional loads, as an unrolled window
/// does, to join a reduction down columns. That keeps several rows in flight,
/// each with a predicate for each such load, and would spill.
static bool crowdsColumns(RunOp producer, RunOp consumer) {
  constexpr int64_t mostConditions = 8;
  return !isElementwise(consumer) && !reducesInnermost(consumer) &&
         llvm::count_if(producer.getOps<LoadOp>(), [](LoadOp load) {
           return load.getCondition();
         }) > mostConditions;
}

bool isWorthFusing(RunOp producer, RunOp consumer) {
  if (clashesWithTranspose(producer, consumer) ||
      clashesWithTranspose(consumer, producer))
    return false;
  size_t ops = 0;
  DenseSet<Value> buffers, streams;
  double points = std::max(estimatePoints(producer), estimatePoints(consumer));
  for (RunOp run : {producer, consumer}) {
    ops += run.getBody()->getOperations().size();
    for (MemoryAccess access : run.getOps<MemoryAccess>()) {
      buffers.insert(plan::getRoot(access.getBuffer()));
      if (estimateBytes(access, points) >= points)
        streams.insert(plan::getRoot(access.getBuffer()));
    }
  }
  return !crowdsColumns(producer, consumer) && ops <= maxKernelOps &&
         buffers.size() <= maxKernelBuffers &&
         streams.size() <= maxKernelStreams;
}

static size_t getCost(Operation *op) {
  if (isa<LoadOp, BroadcastIndexOp>(op))
    return 0;
  if (isa<math::SinOp, math::CosOp, math::TanOp, math::PowFOp, math::ErfOp>(op))
    return slowOp;
  bool isCostly = isa<math::MathDialect>(op->getDialect()) &&
                  !isa<math::AbsFOp, math::FmaOp>(op);
  return isCostly || isa<arith::DivFOp, arith::DivSIOp>(op) ? costlyOp : 1;
}

bool isWorthInlining(StoreOp source, LoadOp load) {
  SmallVector<Operation *> formula =
      getSlice(*getKernel(source).getBody(), {source});
  size_t loads = llvm::count_if(formula, llvm::IsaPred<LoadOp>), work = 0;
  for (Operation *op : formula)
    work += getCost(op);
  bool isCheap = work <= cheapOps;
  // What stands before a loop is not to be done again in each iteration.
  if (getKernel(source)->getParentOfType<plan::WhileOp>() !=
      load->getParentOfType<plan::WhileOp>())
    isCheap = work <= costlyOp;
  // If the value is still stored, or the load is in a region and may run many
  // times, this must read no more than the load did.
  if (plan::isReturned(source.getBuffer()) || getReaders(source).size() > 1 ||
      getKernel(source)->getBlock() != getKernel(load)->getBlock())
    return isCheap && loads <= 1;
  // A costly formula is repeated along a broadcast only for what that saves.
  double points = estimatePoints(getKernel(source)),
         repeats = estimatePoints(getKernel(load)) - points;
  return isCheap || spansDomain(load) ||
         double(work) * repeats * opBytes <
             2 * estimateBytes(source, points) + launchBytes;
}

/// What `formula` reads at that many points, but for the buffers `known`, which
/// it adds to.
static double estimateReads(ArrayRef<Operation *> formula, double points,
                            Buffers &known) {
  double bytes = 0;
  for (Operation *op : formula.drop_back())
    if (auto access = dyn_cast<MemoryAccess>(op);
        access && known.insert(plan::getRoot(access.getBuffer())))
      bytes += estimateBytes(access, points);
  return bytes;
}

bool isWorthRecomputing(StoreOp source, ArrayRef<Operation *> formula,
                        ArrayRef<LoadOp> loads) {
  RunOp producer = getKernel(source);
  double work = 0, points = estimatePoints(producer);
  for (Operation *op : formula.drop_back())
    work += double(getCost(op)) * opBytes;
  double stored = estimateBytes(source, points) + work * points, recomputed = 0;
  if (llvm::hasSingleElement(getOpsIf(producer, isOutput)) &&
      isElementwise(producer)) {
    Buffers none;
    stored += estimateReads(formula, points, none) + launchBytes;
  }

  llvm::MapVector<Operation *, size_t> copies;
  for (LoadOp load : loads)
    ++copies[getKernel(load)];
  for (auto [op, count] : copies) {
    auto reader = cast<RunOp>(op);
    Buffers buffers = getBuffersRead(reader);
    // A reader with the same domain, or a good part of it, may then join the
    // producer, and its reads.
    if (copies.size() == 1 && !isElementwise(producer) &&
        isElementwise(reader) && estimatePoints(reader) <= points &&
        estimatePoints(reader) * mostIdle >= points &&
        llvm::all_of(loads, spansDomain)) {
      buffers.insert_range(getBuffersRead(producer));
      stored += launchBytes;
    }
    double uses = estimatePoints(reader) * double(count);
    stored += estimateBytes(source, uses);
    recomputed += estimateReads(formula, uses, buffers) + work * uses;
    if (clashesWithTranspose(producer, reader) ||
        crowdsColumns(producer, reader) ||
        buffers.size() + llvm::range_size(reader.getOps<StoreOp>()) >
            maxKernelBuffers ||
        reader.getBody()->getOperations().size() + count * formula.size() >
            maxKernelOps)
      return false;
  }
  // A reduction must then store each row's statistics, and may be split into
  // two launches. A small gain in bytes does not pay for that.
  constexpr double leastGain = launchBytes / 8.0;
  return recomputed + (isElementwise(producer) ? 0 : leastGain) < stored;
}

static size_t countColumnSums(RunOp run) {
  return llvm::range_size(run.getOps<ColumnSumOp>());
}

bool canShareRegisters(RunOp x, RunOp y) {
  size_t sums = countColumnSums(x) + countColumnSums(y);
  return sums == 0 || (sums <= maxColumnSums && !has<GroupReduceOp>(x) &&
                       !has<GroupReduceOp>(y));
}

/// Only a row that stays in registers can share them with the sums.
bool isWorthSummingColumns(RunOp guest, RunOp host) {
  DenseMap<Operation *, unsigned> levels = getLevels(host);
  DenseSet<Operation *> perElement = getPerElementOps(host);
  return llvm::any_of(host.getOps<StoreOp>(),
                      [&](Operation *store) {
                        return perElement.contains(store) && levels[store] > 0;
                      }) &&
         getRowLength(host).getConstant().value_or(0) <= maxResidentRow &&
         countColumnSums(host) + llvm::range_size(guest.getOps<ReduceOp>()) <=
             maxColumnSums;
}

bool isWorthGrouping(int64_t size) {
  // A thread has a vector of 4 f32, or of 8 narrower numbers.
  constexpr int64_t fewestInVector = 4;
  return size <= warpSize * fewestInVector;
}

bool isWorthTwoSteps(RunOp run) {
  constexpr int64_t shortSegment = 48, manyElements = 512;
  std::optional<int64_t> inner = getConstantIntValue(run.getExtents().back());
  return inner > 1 && inner <= shortSegment &&
         getRowLength(run).estimate(typicalExtent) >=
             double(*inner * manyElements);
}

bool isWorthMasking(Value part, Value row) {
  std::optional<int64_t> some = getConstantIntValue(part),
                         all = getConstantIntValue(row);
  return some && all && *some < *all && *some * mostIdle >= *all;
}

bool isWorthBatching(RunOp run) {
  constexpr double mostBytes = 48 * launchBytes;
  // A reduction of unknown size has too many variants to compile them again.
  bool isStatic = llvm::all_of(run.getExtents(), [](Value extent) {
    return getConstantIntValue(extent).has_value();
  });
  if (run.getScheduleAttr() || hasCollectivesBut<ReduceOp>(run) ||
      has<DecideOp>(run) || !(isStatic || isElementwise(run)))
    return false;
  double bytes = 0;
  for (MemoryAccess access : run.getOps<MemoryAccess>())
    bytes += estimateBytes(access);
  return bytes <= mostBytes;
}

bool isLongSegment(Value extent) {
  return getConstantIntValue(extent).value_or(warpSize) >= warpSize;
}

} // namespace mlir::opk
