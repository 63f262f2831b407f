//===- ResolveAliases.cpp - Makes writing in place safe -------------------===//

#include "Fusion/Rewrites.h"

#include "opk/Analysis/BufferUses.h"
#include "opk/Analysis/Dependences.h"
#include "opk/Conversion/OpkToKernel/KernelBuilder.h"
#include "opk/Dialect/Kernel/Transforms/Passes.h"

#include "mlir/Analysis/TopologicalSortUtils.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"

namespace mlir::opk {
#define GEN_PASS_DEF_RESOLVEALIASESPASS
#include "opk/Dialect/Kernel/Transforms/Passes.h.inc"

using namespace kernel;

/// Whether one thread alone needs what `load` reads for a row: that which makes
/// the row's outputs.
static bool servesRowOutputs(LoadOp load) {
  DenseSet<Operation *> perElement = getPerElementOps(getKernel(load));
  return llvm::none_of(getDependents(load.getResult()), [&](Operation *op) {
    return perElement.contains(op) || isCollective(op);
  });
}

/// Whether a point reads along an axis just where it writes. Buffers that
/// coincide are of one size, so that a broadcast between them repeats nothing.
static bool isSameAxis(const Axis &written, const Axis &read) {
  auto broadcast = read.index.getDefiningOp<BroadcastIndexOp>();
  return written.index == stripBroadcasts(read.index) &&
         (broadcast ? Monomial::of(broadcast.getExtent()) : written.extent) ==
             read.extent;
}

/// Whether each element is read only by the point that overwrites it. Any
/// axis that the load leaves out has extent 1.
static bool readsOwnElement(LoadOp load, StoreOp store) {
  (void)splitToCommonShape(store, load);
  RunOp run = getKernel(store);
  SmallVector<unsigned> walked = getWalkedDimensions(store);
  bool isForRow =
      llvm::none_of(walked, [&](unsigned d) { return run.isReduced(d); }) &&
      servesRowOutputs(load);
  if (walked.size() + (isForRow ? run.getReduced().size() : 0) !=
      run.getExtents().size())
    return false;
  SmallVector<Axis> written = getAxes(store);
  // No coordinate runs along an axis that is unrolled.
  if (isElementwise(run) &&
      llvm::equal(written, getAxes(load), [](const Axis &x, const Axis &y) {
        return isSameAxis(x, y) ||
               (getConstantIntValue(x.index) && x.extent == y.extent);
      }))
    return true;
  auto *next = written.begin();
  for (const Axis &read : getAxes(load)) {
    next = std::find_if(next, written.end(), [&](const Axis &axis) {
      return isSameAxis(axis, read);
    });
    if (next++ == written.end())
      return false;
  }
  return true;
}

/// Where `load` reads the partner of the element that `store` overwrites, as a
/// rotary embedding does, gives both elements to one point.
static void unrollPartners(LoadOp load, StoreOp store) {
  constexpr int64_t mostPartners = 4;
  if (getAxes(store).size() != getAxes(load).size())
    return;
  SmallVector<int64_t> dimensions;
  for (auto [written, read] : llvm::zip_equal(getAxes(store), getAxes(load))) {
    if (isSameAxis(written, read))
      continue;
    if (!written.getDimension())
      return;
    dimensions.push_back(*written.getDimension());
  }
  if (!dimensions.empty())
    unroll(getKernel(store), dimensions, mostPartners);
}

/// Whether, in one run of `scope`, `reader` may see what `writer` has written.
static bool maySee(Operation *reader, Operation *writer, Block *scope) {
  Operation *common = writer;
  while (!common->isAncestor(reader))
    common = common->getParentOp();
  for (Operation *op = common; op != scope->getParentOp();
       op = op->getParentOp())
    if (isa<plan::WhileOp, plan::RepeatOp>(op))
      return true;
  if (getEnclosingKernel(common))
    return !isa<RunOp>(common) || !isa<StoreOp>(writer) ||
           !readsOwnElement(cast<LoadOp>(reader), cast<StoreOp>(writer));

  auto inCommon = [&](Operation *op) {
    while (op->getParentOp() != common)
      op = op->getParentOp();
    return op;
  };
  Operation *first = inCommon(writer), *second = inCommon(reader);
  if (first->getBlock() != second->getBlock())
    return first->getParentRegion()->getRegionNumber() == 0;
  return !isa<plan::ChooseOp>(common) && first->isBeforeInBlock(second);
}

namespace {
/// The ops that read a buffer, and those that write it.
struct Accesses {
  /// Leaves out those that never run in the same call as `beside`.
  Accesses(Value root, Operation *beside) {
    plan::forEachUser(root, [&](Operation *op) {
      if (op == beside || plan::areAlternatives(op, beside))
        return;
      if (reads(op, root))
        readers.push_back(op);
      else if (writes(op, root))
        writers.push_back(op);
    });
  }
  SmallVector<Operation *> readers, writers;
};
} // namespace

/// Whether `fresh` can be written over `old` on the way to `end`, in its block.
static bool isSafeInPlace(Value fresh, Value old, Operation *end) {
  Block *scope = end->getBlock();
  auto comesBefore = [&](Operation *op) {
    Operation *step = scope->findAncestorOpInBlock(*op);
    return step && step->isBeforeInBlock(end);
  };
  Accesses ofFresh(fresh, end), ofOld(old, end);
  if (!llvm::all_of(llvm::concat<Operation *>(ofFresh.readers, ofFresh.writers),
                    comesBefore))
    return false;
  for (Operation *reader : llvm::make_filter_range(ofOld.readers, comesBefore))
    for (Operation *writer : ofFresh.writers)
      if (maySee(reader, writer, scope))
        return false;
  return true;
}

/// If the caller may give `result` the buffer of `argument`, moves `b` into a
/// variant that runs only when their addresses differ.
static void skipIfInPlace(ImplicitLocOpBuilder &b, Value argument,
                          Value result) {
  auto function = b.getBlock()->getParent()->getParentOfType<func::FuncOp>();
  for (OpOperand &returned :
       function.front().getTerminator()->getOpOperands()) {
    std::optional<unsigned> aliased =
        getAliasedArgument(function, returned.getOperandNumber());
    if (!aliased || function.getArgument(*aliased) != argument ||
        plan::getRoot(returned.get()) != result)
      continue;
    Expr coincide = eq(Expr(b, plan::AddressOp::create(b, argument)),
                       Expr(b, plan::AddressOp::create(b, result)));
    auto choice = plan::ChooseOp::create(b);
    plan::addVariant(choice, {}, coincide);
    return b.setInsertionPointToEnd(plan::addVariant(choice).getBody());
  }
}

/// `twins` are the same carry, in each variant that has it.
static void resolveCarry(ArrayRef<plan::CarryOp> twins) {
  plan::CarryOp first = twins.front();
  Value source = plan::getRoot(first.getSource()),
        target = plan::getRoot(first.getTarget());
  auto fresh = source.getDefiningOp<plan::BufferOp>();
  bool merges = fresh && source != target && !plan::isReturned(fresh) &&
                llvm::all_of(twins, [&](plan::CarryOp carry) {
                  return isSafeInPlace(source, target, carry);
                });
  for (plan::CarryOp carry : twins) {
    ImplicitLocOpBuilder b(carry.getLoc(), carry);
    if (!merges && source != target) {
      skipIfInPlace(b, source, target);
      buildCopy(b, carry.getSource(), carry.getTarget());
    }
    carry.erase();
  }
  if (!merges)
    return;
  // What asks for its address must see that the two are one.
  for (Operation *user : llvm::make_early_inc_range(fresh->getUsers()))
    if (isa<plan::AddressOp>(user))
      user->setOperand(0, target);
  OpBuilder b(fresh);
  Value view = plan::ViewOp::create(b, fresh.getLoc(), fresh.getType(), target,
                                    fresh.getExtents());
  fresh.replaceAllUsesWith(view);
  fresh.erase();
}

static void resolveCarries(func::FuncOp function) {
  SmallVector<SmallVector<plan::CarryOp, 1>> groups;
  DenseMap<std::pair<Value, Value>, size_t> latest;
  function.walk([&](plan::CarryOp carry) {
    auto [entry, isNew] = latest.try_emplace(
        {carry.getSource(), carry.getTarget()}, groups.size());
    if (isNew || !plan::areAlternatives(carry, groups[entry->second].back())) {
      entry->second = groups.size();
      groups.emplace_back();
    }
    groups[entry->second].push_back(carry);
  });
  llvm::for_each(groups, resolveCarry);
  if (!groups.empty())
    sortTopologically(&function.front(),
                      {function.front().begin(),
                       plan::getFirstStep(function)->getIterator()});

  // A copy between two buffers that have since become one.
  function.walk([](RunOp run) {
    auto store = dyn_cast_if_present<StoreOp>(
        run.getBody()->empty() ? nullptr : &run.getBody()->back());
    auto load = store ? store.getValue().getDefiningOp<LoadOp>() : LoadOp();
    if (load && llvm::hasNItems(*run.getBody(), 2) && !load.getCondition() &&
        plan::getRoot(load.getBuffer()) == plan::getRoot(store.getBuffer()))
      run.erase();
  });
}

/// Whether `run` may as well come after all the other steps.
static bool canComeLast(RunOp run) {
  return llvm::all_of(run.getOps<MemoryAccess>(), [&](MemoryAccess access) {
    Accesses others(plan::getRoot(access.getBuffer()), access);
    if (isWrite(access))
      return others.readers.empty() && others.writers.empty();
    return llvm::all_of(others.writers, [&](Operation *writer) {
      return run->getBlock()->findAncestorOpInBlock(*writer)->isBeforeInBlock(
          run);
    });
  });
}

/// Moves the kernel that writes `fresh` after the readers of `old`, if that
/// lets it write in place. Such is the next state of a random number generator.
static void sinkWriter(Value fresh, Value old, Operation *end) {
  SmallVector<Operation *> writers = Accesses(fresh, end).writers;
  auto run = writers.empty() ? RunOp()
                             : dyn_cast<RunOp>(writers.front()->getParentOp());
  if (!run || run->getBlock() != end->getBlock() || !canComeLast(run))
    return;
  Operation *next = run->getNextNode();
  run->moveBefore(end);
  if (!isSafeInPlace(fresh, old, end))
    run->moveBefore(next);
}

/// Unrolls the partners in a kernel that reads `old` and writes `fresh`.
static void unrollPartners(Value fresh, Value old, Operation *end) {
  Accesses ofFresh(fresh, end), ofOld(old, end);
  for (Operation *writer : ofFresh.writers) {
    auto run = dyn_cast<RunOp>(writer->getParentOp());
    auto *reader = llvm::find_if(ofOld.readers, [&](Operation *op) {
      return run && isElementwise(run) && op->getParentOp() == run &&
             maySee(op, writer, end->getBlock());
    });
    if (reader != ofOld.readers.end())
      return unrollPartners(cast<LoadOp>(*reader), cast<StoreOp>(writer));
  }
}

/// Gives the caller another buffer for `result`, and copies to it at the end.
static void stageResult(OpOperand &result, plan::BufferOp staged) {
  auto function = staged->getParentOfType<func::FuncOp>();
  ImplicitLocOpBuilder b(function.getLoc(), staged->getNextNode());
  Value callers = b.clone(*staged)->getResult(0);
  b.setInsertionPoint(result.getOwner());
  auto view = result.get().getDefiningOp<plan::ViewOp>();
  result.set(
      view ? plan::ViewOp::create(b, view.getType(), callers, view.getExtents())
           : callers);
  if (hasFreeStrides(function, result.getOperandNumber()))
    callers = plan::createStridedView(b, callers, plan::getExtents(b, callers));
  buildCopy(b, staged, callers);
}

namespace {
struct ResolveAliases : impl::ResolveAliasesPassBase<ResolveAliases> {
  void runOnOperation() override {
    func::FuncOp function = getOperation();
    if (function.isExternal())
      return;
    plan::gatherHostOps(function);
    resolveCarries(function);
    Operation *end = function.front().getTerminator();
    auto forEachUnsafe = [&](auto mend) {
      for (OpOperand &result : end->getOpOperands()) {
        std::optional<unsigned> argument =
            getAliasedArgument(function, result.getOperandNumber());
        auto buffer =
            plan::getRoot(result.get()).getDefiningOp<plan::BufferOp>();
        if (argument && buffer &&
            !isSafeInPlace(buffer, function.getArgument(*argument), end))
          mend(result, buffer, function.getArgument(*argument));
      }
    };
    forEachUnsafe([&](OpOperand &, Value buffer, Value old) {
      unrollPartners(buffer, old, end);
      if (!isSafeInPlace(buffer, old, end))
        sinkWriter(buffer, old, end);
    });
    forEachUnsafe([](OpOperand &result, plan::BufferOp buffer, Value) {
      stageResult(result, buffer);
    });
    plan::gatherHostOps(function);
  }
};
} // namespace
} // namespace mlir::opk
