//===- OrderDims.cpp - Loops and temporaries in the order of memory -------===//
//
// A framework's channels-last image is an NHWC tensor behind a transpose, and
// its ops are written for NCHW. The order of the argument spreads forward:
//
//   kernel      loops       reads       writes
//   transpose   n h w c     x[n h w c]  t[n h w c]     now a plain copy
//   mean        n h w c     t[n h w c]  m[c]
//   expand      n h w c     m[c]        e[n h w c]     as its reader wants
//   subtract    n h w c     t, e        ...
//
//===----------------------------------------------------------------------===//

#include "Fusion/Rewrites.h"

#include "opk/Analysis/Cost.h"
#include "opk/Analysis/Dependences.h"
#include "opk/Dialect/Kernel/Transforms/Passes.h"
#include "opk/Support/Builders.h"

#include <map>

namespace mlir::opk {
#define GEN_PASS_DEF_ORDERDIMSPASS
#include "opk/Dialect/Kernel/Transforms/Passes.h.inc"

using namespace kernel;
using Dimensions = SmallVector<unsigned>;

/// The longest dimension that `index` is computed from, as a pixel's coordinate
/// is beside that within its window.
static std::optional<unsigned> getLeadingDimension(RunOp run, Value index) {
  SmallVector<Value> operands{index};
  if (Operation *op = index.getDefiningOp();
      op && op->getBlock() == run.getBody() && !isa<LoadOp>(op))
    for (Operation *needed :
         getSlice(*run.getBody(), {op}, llvm::IsaPred<LoadOp>))
      llvm::append_range(operands, needed->getOperands());
  std::optional<unsigned> longest;
  for (BlockArgument coordinate : run.getCoordinates())
    if (unsigned d = coordinate.getArgNumber();
        llvm::is_contained(operands, coordinate) &&
        (!longest || estimateExtent(run, d) > estimateExtent(run, *longest)))
      longest = d;
  return longest;
}

static SetVector<unsigned> getLeadingDimensions(MemoryAccess access) {
  SetVector<unsigned> dimensions;
  for (Value index : access.getIndices())
    if (auto dimension = getLeadingDimension(getKernel(access), index))
      dimensions.insert(*dimension);
  return dimensions;
}

/// Whether `load` is repeated no more than the elements of a small window are.
static bool isStreamed(LoadOp load) {
  constexpr double mostRepeats = 49;
  SetVector<unsigned> walked = getLeadingDimensions(load);
  double repeats = 1;
  for (unsigned d : llvm::seq<unsigned>(getKernel(load).getExtents().size()))
    repeats *= walked.contains(d) ? 1 : estimateExtent(getKernel(load), d);
  return spansDomain(load) || (walked.size() > 2 && repeats <= mostRepeats);
}

/// The dimensions of its kernel, in the order that would walk the buffer of
/// `access` from start to end. Those that have no axis of their own stay put.
static Dimensions getMemoryOrder(MemoryAccess access) {
  SetVector<unsigned> walked = getLeadingDimensions(access);
  Dimensions order = llvm::to_vector(
      llvm::seq<unsigned>(getKernel(access).getExtents().size()));
  auto next = walked.begin();
  for (unsigned &dimension : order)
    if (walked.contains(dimension))
      dimension = *next++;
  return order;
}

/// Has all the accesses to the temporary of `store` see it in one shape, so
/// that its axes can be reordered. Returns them, or none if that fails.
static SmallVector<MemoryAccess> unifyViews(StoreOp store) {
  SmallVector<MemoryAccess> accesses{store};
  if (plan::isCallersBuffer(store.getBuffer()))
    return {};
  for (Operation *reader : getReaders(store)) {
    auto load = dyn_cast<LoadOp>(reader);
    if (!load || !isa<RunOp>(load->getParentOp()) || getSource(load) != store)
      return {};
    accesses.push_back(load);
  }
  auto isSame = [&](MemoryAccess other) { return haveSameShape(store, other); };
  auto split = [&](MemoryAccess other) {
    return succeeded(splitToCommonShape(store, other));
  };
  while (!llvm::all_of(accesses, isSame))
    if (!llvm::all_of(accesses, split))
      return {};
  return accesses.size() > 1 ? accesses : SmallVector<MemoryAccess>();
}

/// Reorders the axes of a temporary so that `leader` walks it in order.
static void layOut(ArrayRef<MemoryAccess> accesses, MemoryAccess leader) {
  SmallVector<std::pair<unsigned, size_t>> walked;
  SmallVector<size_t> slots;
  for (auto [number, axis] : llvm::enumerate(getAxes(leader))) {
    if (auto dimension = getLeadingDimension(getKernel(leader), axis.index)) {
      walked.emplace_back(*dimension, number);
      slots.push_back(number);
    }
  }
  if (llvm::is_sorted(walked))
    return;
  llvm::sort(walked);
  for (MemoryAccess access : accesses) {
    SmallVector<Axis> old = getAxes(access), axes = old;
    for (auto [slot, source] : llvm::zip_equal(slots, walked))
      axes[slot] = old[source.second];
    ImplicitLocOpBuilder b(access.getLoc(), getKernel(access));
    access.getBufferMutable().set(plan::createView(
        b, access.getBuffer(), llvm::map_to_vector(axes, [&](const Axis &axis) {
          return axis.extent.build(b);
        })));
    access.getIndicesMutable().assign(
        llvm::map_to_vector(axes, std::mem_fn(&Axis::index)));
  }
}

/// Whether `run` can take any order, since all that it fills can.
static bool canReorder(RunOp run) {
  return !run.getScheduleAttr() &&
         !hasCollectivesBut<ReduceOp, ColumnSumOp>(run) &&
         llvm::all_of(run.getOps<StoreOp>(), [&](StoreOp store) {
           return (!isElementwise(run) && !spansDomain(store)) ||
                  !unifyViews(store).empty();
         });
}

/// Gives `run` an order, and passes that on to the temporaries that it writes.
static void reorder(RunOp run, const Dimensions &order) {
  permuteDimensions(run, order);
  for (StoreOp store : run.getOps<StoreOp>())
    if (!llvm::is_sorted(getMemoryOrder(store)))
      if (SmallVector<MemoryAccess> all = unifyViews(store); !all.empty())
        layOut(all, store);
}

/// Whether `run` has no schedule for a load whose innermost axis is that
/// `dimension`.
static bool needsTranspose(RunOp run, unsigned dimension) {
  size_t rank = run.getExtents().size();
  return dimension + 1 != rank &&
         !(canReduceTransposed(run) &&
           dimension + 1 == rank - run.getReduced().size());
}

/// Leaves the transpose to a kernel before that of `load`.
static void transposeFirst(LoadOp load) {
  RunOp run = getKernel(load);
  if (llvm::any_of(getSlice(*run.getBody(), {load}), isCollective))
    return;
  ImplicitLocOpBuilder b(load.getLoc(), run);
  Value buffer =
      plan::createBuffer(b, load.getType(), toExprs(b, run.getExtents()));
  b.setInsertionPointAfter(load);
  load.replaceAllUsesWith(
      LoadOp::create(b, buffer, run.getCoordinates()).getResult());
  auto store = StoreOp::create(b, load, buffer, run.getCoordinates());
  b.setInsertionPoint(run);
  getKernel(outlineStore(b, store, getSlice(*run.getBody(), {store})))
      .setLabel("transpose");
  load.erase();
}

namespace {
class Orderer {
public:
  void order(RunOp run);

private:
  std::optional<Dimensions> findPreferredOrder(RunOp run);
  void settleInputs(RunOp run);

  /// The temporaries that are made from nothing with an order, as a broadcast
  /// is, and whether a reader has given each one.
  DenseMap<Value, bool> unordered;
};
} // namespace

/// The order in which `run` reads the most bytes, if it streams any tensor.
std::optional<Dimensions> Orderer::findPreferredOrder(RunOp run) {
  std::map<Dimensions, double> bytes;
  for (LoadOp load : run.getOps<LoadOp>())
    if (isStreamed(load) &&
        !unordered.contains(plan::getRoot(load.getBuffer())))
      bytes[getMemoryOrder(load)] += estimateBytes(load);
  if (bytes.empty())
    return std::nullopt;
  return llvm::max_element(bytes, llvm::less_second())->first;
}

/// Gives the order of `run` to what it is the first to read of `unordered`.
void Orderer::settleInputs(RunOp run) {
  SmallVector<RunOp> pending{run};
  while (!pending.empty()) {
    for (LoadOp load : pending.pop_back_val().getOps<LoadOp>()) {
      auto found = unordered.find(plan::getRoot(load.getBuffer()));
      StoreOp source = found == unordered.end() ? StoreOp() : getSource(load);
      if (!source || !isStreamed(load) || std::exchange(found->second, true))
        continue;
      RunOp producer = getKernel(source);
      if (!llvm::is_sorted(getMemoryOrder(load)) && canReorder(producer)) {
        layOut(unifyViews(source), load);
        reorder(producer, getMemoryOrder(source));
      }
      pending.push_back(producer);
    }
  }
}

void Orderer::order(RunOp run) {
  std::optional<Dimensions> preferred = findPreferredOrder(run);
  if (!preferred) {
    for (StoreOp store : run.getOps<StoreOp>())
      if (!plan::isCallersBuffer(store.getBuffer()))
        unordered.try_emplace(plan::getRoot(store.getBuffer()), false);
    return;
  }
  // Finding that it can may split its dimensions.
  if (!llvm::is_sorted(*preferred) && canReorder(run))
    if (std::optional<Dimensions> split = findPreferredOrder(run))
      reorder(run, *split);
  settleInputs(run);
  if (isElementwise(run))
    return;
  for (LoadOp load : llvm::to_vector(run.getOps<LoadOp>()))
    if (Dimensions own = getMemoryOrder(load);
        spansDomain(load) && !own.empty() && needsTranspose(run, own.back()) &&
        !unordered.contains(plan::getRoot(load.getBuffer())))
      transposeFirst(load);
}

namespace {
struct OrderDims : impl::OrderDimsPassBase<OrderDims> {
  void runOnOperation() override {
    func::FuncOp function = getOperation();
    if (function.isExternal() || encloses<OffsetOp>(function))
      return;
    Orderer orderer;
    for (RunOp run : collect<RunOp>(function))
      orderer.order(run);
    plan::gatherHostOps(function);
  }
};
} // namespace
} // namespace mlir::opk
