//===- BatchKernels.cpp - Finds kernels that may share their launches -----===//

#include "Fusion/Rewrites.h"

#include "opk/Analysis/Cost.h"
#include "opk/Dialect/Kernel/Transforms/Passes.h"
#include "opk/Dialect/Opk/IR/OpkOps.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"

namespace mlir::opk {
#define GEN_PASS_DEF_BATCHKERNELSPASS
#include "opk/Dialect/Kernel/Transforms/Passes.h.inc"

using namespace kernel;

namespace {
/// The elements of a view that a store may write, as the first and the end of
/// each axis.
struct Box {
  explicit Box(MemoryAccess store);
  bool isApartFrom(const Box &other) const {
    return view == other.view &&
           llvm::any_of(llvm::zip_equal(ranges, other.ranges), [](auto pair) {
             auto [x, y] = pair;
             return x.second <= y.first || y.second <= x.first;
           });
  }

  Value view;
  SmallVector<std::pair<int64_t, int64_t>> ranges;
};

/// The memory that some kernels read, and that which they write.
struct Footprint {
  bool conflictsWith(const Footprint &other) const {
    auto overlap = [](ArrayRef<Box> boxes, ArrayRef<Box> others) {
      return llvm::any_of(boxes, [&](const Box &box) {
        return !llvm::all_of(others, std::bind_front(&Box::isApartFrom, box));
      });
    };
    for (const auto &[root, boxes] : written)
      if (auto found = other.written.find(root);
          other.read.contains(root) ||
          (found != other.written.end() && overlap(boxes, found->second)))
        return true;
    return llvm::any_of(read,
                        [&](Value x) { return other.written.contains(x); });
  }
  void add(const Footprint &other) {
    read.insert_range(other.read);
    for (const auto &[root, boxes] : other.written)
      written[root].append(boxes);
  }

  DenseSet<Value> read;
  DenseMap<Value, SmallVector<Box, 1>> written;
};

/// Adjacent kernels, none of which needs another.
struct Batch {
  SmallVector<RunOp> runs;
  Footprint footprint;
  bool isOpen;
};

class Batcher {
public:
  explicit Batcher(func::FuncOp function) {
    for (OpOperand &result : function.front().getTerminator()->getOpOperands())
      if (auto argument =
              getAliasedArgument(function, result.getOperandNumber()))
        aliases[plan::getRoot(result.get())] = function.getArgument(*argument);
  }
  void batch(Block &block);

private:
  Footprint getFootprint(RunOp run) const;
  void place(RunOp run);
  bool absorbPoint(RunOp run, Footprint &own);
  void finish();

  /// For a result, the argument whose memory it may have.
  DenseMap<Value, Value> aliases;
  /// Those since the last step that is not a kernel, in their order.
  SmallVector<Batch, 0> batches;
  int64_t count = 0;
};
} // namespace

/// It knows a constant, and a coordinate that a constant shifts, as in the
/// parts of a `concat`.
Box::Box(MemoryAccess store) : view(store.getBuffer()) {
  for (Value index : store.getIndices()) {
    int64_t shift = 0;
    if (auto sum = index.getDefiningOp<arith::AddIOp>())
      if (std::optional<int64_t> known = getConstantIntValue(sum.getRhs())) {
        shift = *known;
        index = sum.getLhs();
      }
    std::optional<int64_t> first = getConstantIntValue(index), count = 1;
    if (auto coordinate = dyn_cast<BlockArgument>(index);
        coordinate && coordinate.getOwner() == store->getBlock()) {
      first = 0;
      count = getConstantIntValue(
          getKernel(store).getExtents()[coordinate.getArgNumber()]);
    }
    if (first && count && isa<StoreOp>(store))
      ranges.emplace_back(shift + *first, shift + *first + *count);
    else
      ranges.emplace_back(INT64_MIN, INT64_MAX);
  }
}

Footprint Batcher::getFootprint(RunOp run) const {
  Footprint footprint;
  for (MemoryAccess access : run.getOps<MemoryAccess>()) {
    Value root = plan::getRoot(access.getBuffer());
    root = aliases.lookup_or(root, root);
    if (isWrite(access))
      footprint.written[root].emplace_back(access);
    else
      footprint.read.insert(root);
  }
  return footprint;
}

/// Whether `run` has a first row, and a thread that works for just that row.
static bool canHost(RunOp run) {
  return has<ReduceOp>(run) && !hasCollectivesBut<ReduceOp>(run) &&
         !run.getScheduleAttr() && llvm::all_of(run.getExtents(), [](Value n) {
           return getConstantIntValue(n) > 0;
         });
}

static void absorb(RunOp host, RunOp point) {
  Block &body = *host.getBody();
  auto b = ImplicitLocOpBuilder::atBlockEnd(point.getLoc(), &body);
  Expr isFirst = Expr::boolean(b, true);
  for (BlockArgument coordinate : host.getCoordinates())
    if (!host.isReduced(coordinate.getArgNumber()))
      isFirst = isFirst & eq(Expr(b, coordinate), 0);
  auto outputs = getOpsIf(point, isOutput);
  body.getOperations().splice(body.end(), point.getBody()->getOperations());
  for (Operation *output : outputs)
    addCondition(cast<Effect>(output), isFirst);
  inheritFrom(host, host, point);
  point.erase();
}

/// A kernel of one point, such as counts a model's steps, would seldom have a
/// block of a reduction's size. So it becomes a part of an adjacent reduction.
/// Returns true if `run` is gone.
bool Batcher::absorbPoint(RunOp run, Footprint &own) {
  auto isPoint = [](RunOp x) {
    return x.getExtents().empty() && !x.getScheduleAttr() &&
           !has<ReportOp, DecideOp>(x);
  };
  if (batches.empty() || batches.back().runs.size() != 1 ||
      own.conflictsWith(batches.back().footprint))
    return false;
  RunOp last = batches.back().runs.front();
  if (isPoint(run) && canHost(last)) {
    absorb(last, run);
    batches.back().footprint.add(own);
    return true;
  }
  if (isPoint(last) && canHost(run)) {
    absorb(run, last);
    own.add(batches.pop_back_val().footprint);
  }
  return false;
}

/// Moves `run` back to the earliest batch that it can join.
void Batcher::place(RunOp run) {
  Footprint own = getFootprint(run);
  if (absorbPoint(run, own))
    return;
  auto [before, after] = plan::getNeighbours(run);
  bool isOpen = isWorthBatching(run) && before != plan::Neighbour::Decision &&
                after != plan::Neighbour::Decision;
  Batch *joined = nullptr;
  for (Batch &batch : llvm::reverse(MutableArrayRef(batches).take_back(
           isOpen ? horizontalFusionReach : 0))) {
    if (own.conflictsWith(batch.footprint))
      break;
    if (batch.isOpen)
      joined = &batch;
  }
  if (!joined)
    return batches.push_back({{run}, own, isOpen});
  run->moveAfter(joined->runs.back());
  joined->runs.push_back(run);
  joined->footprint.add(own);
}

void Batcher::finish() {
  for (Batch &batch : batches) {
    if (batch.runs.size() < 2)
      continue;
    for (RunOp run : batch.runs) {
      OpBuilder b(run);
      auto member = plan::ChooseOp::create(b, run.getLoc());
      member->setAttr(batchName, b.getI64IntegerAttr(count));
      Block *steps = plan::addVariant(member).getBody();
      run->moveBefore(steps, steps->end());
    }
    ++count;
  }
  batches.clear();
}

void Batcher::batch(Block &block) {
  for (Operation *step : llvm::to_vector(llvm::make_pointer_range(block))) {
    if (auto run = dyn_cast<RunOp>(step)) {
      place(run);
      continue;
    }
    finish();
    if (auto choice = dyn_cast<plan::ChooseOp>(step))
      for (plan::VariantOp variant : choice.getOps<plan::VariantOp>())
        batch(*variant.getBody());
  }
  finish();
}

namespace {
struct BatchKernels : impl::BatchKernelsPassBase<BatchKernels> {
  void runOnOperation() override {
    func::FuncOp function = getOperation();
    if (function.isExternal() || encloses<OffsetOp>(function))
      return;
    plan::gatherHostOps(function);
    Batcher(function).batch(function.front());
    plan::gatherHostOps(function);
  }
};
} // namespace
} // namespace mlir::opk
