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
/// The memory that some kernels read, and that which they write.
struct Footprint {
  bool conflictsWith(const Footprint &other) const {
    auto meet = [](const DenseSet<Value> &few, const DenseSet<Value> &many) {
      return llvm::any_of(few, [&](Value x) { return many.contains(x); });
    };
    return meet(written, other.written) || meet(written, other.read) ||
           meet(read, other.written);
  }
  void add(const Footprint &other) {
    read.insert_range(other.read);
    written.insert_range(other.written);
  }

  DenseSet<Value> read, written;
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

Footprint Batcher::getFootprint(RunOp run) const {
  Footprint footprint;
  for (MemoryAccess access : run.getOps<MemoryAccess>()) {
    Value root = plan::getRoot(access.getBuffer());
    (isWrite(access) ? footprint.written : footprint.read)
        .insert(aliases.lookup_or(root, root));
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
