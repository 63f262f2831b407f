//===- Inline.cpp - A producer's formula in place of a load ---------------===//

#include "Rewrites.h"

#include "opk/Analysis/Dependences.h"
#include "opk/Dialect/Plan/IR/PlanOps.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/IR/IRMapping.h"

using namespace mlir;
using namespace mlir::opk;
using namespace mlir::opk::kernel;

namespace {
/// The axes in which a store and a load see one buffer. Between those that they
/// have in common at each end, an index is converted by division:
///
///   written   [n, 8, 7, c]   at [i, h / 7, h % 7, k]
///   read      [n, 56,   c]   at [i, h,            k]
struct Views {
  Views(StoreOp source, LoadOp load)
      : written(getAxes(source)), read(getAxes(load)) {
    size_t most = std::min(written.size(), read.size());
    while (before < most && written[before].extent == read[before].extent)
      ++before;
    while (before + after < most &&
           written.rbegin()[after].extent == read.rbegin()[after].extent)
      ++after;
  }

  ArrayRef<Axis> getMiddle(ArrayRef<Axis> axes) const {
    return axes.drop_front(before).drop_back(after);
  }
  /// Whether only constants divide, and the elements of a vector share that.
  bool convertsCheaply() const {
    ArrayRef<Axis> middle = getMiddle(written);
    return middle.size() <= 1 ||
           (after > 0 &&
            llvm::all_of(middle.drop_front(), [](const Axis &axis) {
              return axis.extent.getConstant() > 0;
            }));
  }
  /// Maps the store's coordinates to the point that the load reads.
  void map(ImplicitLocOpBuilder &b, IRMapping &mapping) const;

  SmallVector<Axis> written, read;
  size_t before = 0, after = 0;
};
} // namespace

void Views::map(ImplicitLocOpBuilder &b, IRMapping &mapping) const {
  for (size_t i : llvm::seq(before))
    mapping.map(written[i].index, read[i].index);
  for (size_t i : llvm::seq(after))
    mapping.map(written.rbegin()[i].index, read.rbegin()[i].index);
  ArrayRef<Axis> middle = getMiddle(written);
  if (middle.empty())
    return;
  Expr number = Expr::index(b, 0);
  for (const Axis &axis : getMiddle(read))
    number = number * axis.extent.build(b) + Expr(b, axis.index);
  for (const Axis &axis : llvm::reverse(middle.drop_front())) {
    Expr extent = axis.extent.build(b),
         quotient = number.make<arith::DivUIOp>(number, extent);
    mapping.map(axis.index, number.make<arith::RemUIOp>(number, extent).get());
    number = quotient;
  }
  mapping.map(middle.front().index, number.get());
}

/// Whether `access` touches every element of its buffer. A broadcast along a
/// dimension that turns out to be empty touches none.
static bool coversBuffer(MemoryAccess access, Assumptions &needed) {
  ValueRange extents = getKernel(access).getExtents();
  llvm::SmallBitVector unused(extents.size(), true);
  for (const Axis &axis : getAxes(access)) {
    auto broadcast = axis.index.getDefiningOp<BroadcastIndexOp>();
    if (std::optional<unsigned> dimension = axis.getDimension())
      unused.reset(*dimension);
    else if (!broadcast || !isa<BlockArgument>(broadcast.getCoordinate()) ||
             Monomial::of(broadcast.getExtent()) != axis.extent)
      return false;
  }
  for (unsigned dimension : unused.set_bits())
    if (getConstantIntValue(extents[dimension]).value_or(0) == 0)
      needed.push_back({extents[dimension]});
  return !access.getCondition();
}

bool mlir::opk::mayBeBroadcast(LoadOp load) {
  return llvm::any_of(load.getIndices(), [](Value index) {
    return index.getDefiningOp<BroadcastIndexOp>();
  });
}

bool mlir::opk::canReindex(StoreOp source, LoadOp load) {
  return isOneToOne(source) && Views(source, load).convertsCheaply();
}

bool mlir::opk::canInline(StoreOp source, LoadOp load,
                          Assumptions *assumptions) {
  RunOp producer = getKernel(source);
  if (!isElementwise(producer) || !canReindex(source, load))
    return false;
  if (!has<ReportOp>(producer))
    return true;
  // A data error is raised whether or not its element is read.
  Assumptions needed;
  if (load->getParentOp()->getBlock() != producer->getBlock() ||
      !coversBuffer(load, needed) || (!needed.empty() && !assumptions))
    return false;
  if (assumptions)
    assumptions->append(needed);
  return true;
}

/// The coordinates that `values` depend on, and whether they also depend on
/// what their kernel loads or reduces.
static std::pair<llvm::SmallBitVector, bool>
findCoordinates(RunOp run, ValueRange values) {
  SmallVector<Value> operands(values);
  SmallVector<Operation *> roots;
  for (Value value : values)
    if (Operation *op = value.getDefiningOp(); op && op->getParentOp() == run)
      roots.push_back(op);
  bool hasData = false;
  for (Operation *op : getSlice(*run.getBody(), roots)) {
    llvm::append_range(operands, op->getOperands());
    hasData |= isa<LoadOp>(op) || isCollective(op);
  }
  llvm::SmallBitVector found(run.getExtents().size());
  for (BlockArgument coordinate : run.getCoordinates())
    found[coordinate.getArgNumber()] = llvm::is_contained(operands, coordinate);
  return {found, hasData};
}

/// What `load` needs of `condition` to stay inside its buffer. A bound on the
/// column does not concern a load for each row, which a vector can then share.
static Expr getNeededPart(LoadOp load, Expr condition) {
  auto run = dyn_cast<RunOp>(load->getParentOp());
  if (!run)
    return condition;
  ImplicitLocOpBuilder &b = condition.getBuilder();
  if (auto both = condition.get().getDefiningOp<arith::AndIOp>())
    return getNeededPart(load, {b, both.getLhs()}) &
           getNeededPart(load, {b, both.getRhs()});
  auto [bounded, testsData] = findCoordinates(run, condition.get());
  auto [walked, looksUp] = findCoordinates(run, load.getIndices());
  bool isNeeded =
      testsData || looksUp || bounded.none() || bounded.anyCommon(walked);
  return isNeeded ? condition : Expr::boolean(b, true);
}

void mlir::opk::inlineProducer(StoreOp source, LoadOp load) {
  RunOp producer = getKernel(source);
  Operation *consumer = getEnclosingKernel(load);
  ImplicitLocOpBuilder b(load.getLoc(), load);
  IRMapping mapping;
  Views(source, load).map(b, mapping);

  // A data error goes wherever the producer's formula does.
  SmallVector<Operation *> roots{source};
  llvm::append_range(roots, producer.getOps<ReportOp>());
  Expr condition = load.getCondition() ? Expr(b, load.getCondition())
                                       : Expr::boolean(b, true);
  for (Operation *op : getSlice(*producer.getBody(), roots)) {
    auto effect =
        op == source ? Effect() : dyn_cast<Effect>(b.clone(*op, mapping));
    if (!effect || condition.isTrue())
      continue;
    OpBuilder::InsertionGuard guard(b);
    b.setInsertionPoint(effect);
    auto inner = dyn_cast<LoadOp>(*effect);
    addCondition(effect, inner ? getNeededPart(inner, condition) : condition);
  }
  load.replaceAllUsesWith(
      select(condition, Expr(b, mapping.lookupOrDefault(source.getValue())), 0)
          .get());
  load.erase();
  // Its data errors must not keep alive a producer that has nothing else left
  // to do.
  if (llvm::hasSingleElement(producer.getOps<StoreOp>()) &&
      !plan::isReturned(source.getBuffer()) && getReaders(source).empty())
    for (Operation *report : llvm::drop_begin(roots))
      report->erase();
  inheritFrom(consumer, producer, consumer);
}

StoreOp mlir::opk::findPlainStore(Value value, size_t rank) {
  for (Operation *user : value.getUsers()) {
    auto store = dyn_cast<StoreOp>(user);
    if (!store || store.getValue() != value || store.getCondition())
      continue;
    size_t writers = 0;
    Value root = plan::getRoot(store.getBuffer());
    plan::forEachUser(root, [&](Operation *op) {
      writers += writes(op, root) && !plan::areAlternatives(op, store);
    });
    auto isOutside = [&](Value index) {
      return isa<BlockArgument>(index) ||
             index.getParentBlock() != store->getBlock();
    };
    SmallVector<Axis> axes = getAxes(store);
    if (writers == 1 && axes.size() == rank &&
        llvm::all_of(axes, std::mem_fn(&Axis::getDimension)) &&
        llvm::all_of(store.getIndices(), isOutside))
      return store;
  }
  return {};
}

StoreOp mlir::opk::outlineStore(ImplicitLocOpBuilder &b, StoreOp store,
                                ArrayRef<Operation *> formula) {
  RunOp run = getKernel(store);
  auto own =
      RunOp::create(b, run.getLabel(), run.getExtents(), ArrayRef<int64_t>());
  IRMapping mapping;
  mapping.map(run.getCoordinates(), own.getCoordinates());
  SmallVector<Expr> rows;
  SmallVector<Value> row;
  for (auto [d, extent] : llvm::enumerate(run.getExtents())) {
    if (run.isReduced(int64_t(d)))
      continue;
    rows.emplace_back(b, extent);
    row.push_back(run.getCoordinates()[d]);
  }
  OpBuilder::InsertionGuard guard(b);
  auto loadFrom = [&](StoreOp kept) {
    b.setInsertionPointToEnd(own.getBody());
    auto indices = llvm::map_to_vector(
        kept.getIndices(), [&](Value i) { return mapping.lookupOrDefault(i); });
    mapping.map(kept.getValue(), LoadOp::create(b, kept.getBuffer(), indices));
  };
  for (Operation *op : formula) {
    if (auto kept = dyn_cast<StoreOp>(op); kept && kept != store) {
      loadFrom(kept);
      continue;
    }
    for (Value operand : op->getOperands()) {
      if (operand.getParentBlock() != run.getBody() ||
          mapping.contains(operand))
        continue;
      StoreOp kept = findPlainStore(operand, row.size());
      if (!kept) {
        b.setInsertionPoint(run);
        Value buffer = plan::createBuffer(b, operand.getType(), rows);
        b.setInsertionPointToEnd(run.getBody());
        kept = StoreOp::create(b, operand, buffer, row);
      }
      loadFrom(kept);
    }
    b.setInsertionPointToEnd(own.getBody());
    b.clone(*op, mapping);
  }
  auto copy = cast<StoreOp>(mapping.lookup(store.getOperation()));
  store.erase();
  return copy;
}
