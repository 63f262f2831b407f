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

//===----------------------------------------------------------------------===//
// Fusion
//===----------------------------------------------------------------------===//

/// Past these, a kernel would run short of registers and parameters.
constexpr size_t maxKernelOps = 600;
constexpr size_t maxKernelBuffers = 16;
/// A formula of this many ops costs less than writing its value and reading it
/// back.
constexpr size_t cheapOps = 12;
/// What a division or a transcendental function counts as.
constexpr size_t costlyOp = 4;

/// Whether `coordinate` runs within a window, whose position is another
/// coordinate.
static bool slides(LoadOp load, BlockArgument coordinate) {
  return llvm::any_of(load.getIndices(), [&](Value index) {
    SmallVector<BlockArgument, 2> coordinates = getCoordinatesIn(index);
    return coordinates.size() > 1 &&
           llvm::is_contained(coordinates, coordinate);
  });
}

std::optional<unsigned> getTransposedDimension(RunOp run) {
  if (!isElementwise(run))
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
    Monomial row;
    for (Value extent : run.getExtents().drop_front(dimension + 1))
      row = row * Monomial::of(extent);
    if (row.getConstant().value_or(shortTransposedRow) >= shortTransposedRow)
      return dimension;
  }
  return std::nullopt;
}

bool isWorthFusing(RunOp producer, RunOp consumer) {
  // A transpose needs a schedule of its own, which a reduction cannot share.
  if ((getTransposedDimension(producer) && !isElementwise(consumer)) ||
      (getTransposedDimension(consumer) && !isElementwise(producer)))
    return false;
  size_t ops = 0;
  DenseSet<Value> buffers;
  for (RunOp run : {producer, consumer}) {
    ops += run.getBody()->getOperations().size();
    for (MemoryAccess access : run.getOps<MemoryAccess>())
      buffers.insert(plan::getRoot(access.getBuffer()));
  }
  return ops <= maxKernelOps && buffers.size() <= maxKernelBuffers;
}

static size_t getCost(Operation *op) {
  if (isa<LoadOp, BroadcastIndexOp>(op))
    return 0;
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
  // A costly formula must not be repeated along a broadcast dimension.
  return isCheap || spansDomain(load);
}

bool shareARead(RunOp x, RunOp y) {
  auto getOrder = [](LoadOp load) {
    SmallVector<unsigned> order;
    for (Value index : load.getIndices())
      for (BlockArgument coordinate : getCoordinatesIn(index))
        order.push_back(coordinate.getArgNumber());
    return order;
  };
  for (LoadOp first : x.getOps<LoadOp>())
    for (LoadOp second : y.getOps<LoadOp>())
      if (plan::getRoot(first.getBuffer()) ==
              plan::getRoot(second.getBuffer()) &&
          spansDomain(first) && spansDomain(second) &&
          getOrder(first) == getOrder(second))
        return true;
  return false;
}

//===----------------------------------------------------------------------===//
// Traffic
//===----------------------------------------------------------------------===//

/// A size that only a launch knows counts as 1.
static int64_t getSize(Value size) {
  return getConstantIntValue(size).value_or(1);
}

/// How many elements `access` tells apart along one of its kernel's two
/// dimensions. `dependents` are the ops that vary along it.
static int64_t countAlong(MemoryAccess access, Value position,
                          const DenseSet<Operation *> &dependents) {
  OffsetOp offset = getOffsetAlong(access, position);
  auto isData = [&](Value term) {
    return term.getDefiningOp() != offset &&
           dependents.contains(term.getDefiningOp());
  };
  if (llvm::any_of(getOffsetTerms(access.getIndices().front()), isData))
    return getSize(
        getKernel(access)
            .getExtents()[cast<BlockArgument>(position).getArgNumber()]);
  int64_t count = 1;
  if (offset)
    for (auto [extent, stride] :
         llvm::zip_equal(offset.getExtents(), offset.getStrides()))
      count *= isZeroInteger(stride) ? 1 : getSize(extent);
  return count;
}

/// Caches serve whatever one pass over the rows reads twice.
static int64_t countBytes(RunOp run, ArrayRef<Operation *> ops) {
  DenseSet<Operation *> byRow = getDependents(run.getRow()),
                        byColumn = getDependents(run.getColumn());
  DenseMap<Value, int64_t> elements;
  for (Operation *op : ops) {
    auto access = dyn_cast<MemoryAccess>(op);
    if (!access)
      continue;
    int64_t size = plan::getExtents(access.getBuffer())
                       .front()
                       .getConstant()
                       .value_or(maxGridX);
    int64_t &count = elements[plan::getRoot(access.getBuffer())];
    count = std::min(size,
                     count + countAlong(access, run.getRow(), byRow) *
                                 countAlong(access, run.getColumn(), byColumn));
  }
  int64_t bytes = 0;
  for (auto [buffer, count] : elements)
    bytes += count * plan::getElementBytes(buffer.getType());
  return bytes;
}

int64_t estimateTraffic(RunOp run) {
  SmallVector<SmallVector<Operation *>> sweeps = getSweeps(run);
  if (!run.getScheduleAttr().getLooped() || sweeps.size() == 1)
    return countBytes(run,
                      llvm::to_vector(llvm::make_pointer_range(run.getOps())));
  int64_t bytes = 0, elements = 1;
  for (Value extent : run.getExtents())
    elements *= getSize(extent);
  for (ArrayRef<Operation *> sweep : sweeps)
    bytes += std::max(
        elements, countBytes(run, getSlice(*run.getBody(), sweep, reducesRow)));
  return bytes;
}

} // namespace mlir::opk
