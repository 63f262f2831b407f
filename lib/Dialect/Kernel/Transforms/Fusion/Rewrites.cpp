//===- Rewrites.cpp - The two ways to fuse a pair of kernels --------------===//

#include "Rewrites.h"

#include "opk/Analysis/Dependences.h"
#include "opk/Dialect/Plan/IR/PlanOps.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/IR/IRMapping.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace mlir::opk;
using namespace mlir::opk::kernel;

void mlir::opk::inheritFrom(Operation *fused, Operation *producer,
                            Operation *consumer) {
  SetVector<StringRef> names;
  for (Operation *op : {producer, consumer}) {
    auto run = dyn_cast<RunOp>(op);
    names.insert_range(
        llvm::split(run ? run.getLabel()
                        : op->getAttrOfType<StringAttr>(labelName).strref(),
                    '+'));
  }
  auto label = StringAttr::get(fused->getContext(), llvm::join(names, "+"));
  auto run = dyn_cast<RunOp>(fused);
  if (!run)
    return fused->setAttr(labelName, label);
  run.setLabelAttr(label);
  if (!run.getScheduleAttr())
    run.setScheduleAttr(
        cast<RunOp>(fused == producer ? consumer : producer).getScheduleAttr());
}

//===----------------------------------------------------------------------===//
// Fusing at a point
//===----------------------------------------------------------------------===//

namespace {
/// Maps the dimensions of `guest` to those of `host`, the kernel that its ops
/// are moved into.
class DomainMatch {
public:
  DomainMatch(RunOp host, RunOp guest)
      : host(host), guest(guest),
        hostDimensions(guest.getExtents().size(), -1) {}

  /// Records that `load` must read what `store` writes at the same point.
  bool tie(StoreOp store, LoadOp load, Assumptions &assumptions);
  /// Matches the other dimensions. The guest covers the host's domain or its
  /// rows.
  bool complete();
  /// Makes the guest's ops use the host's coordinates.
  void apply();

private:
  RunOp host, guest;
  SmallVector<int64_t> hostDimensions;
};
} // namespace

bool DomainMatch::tie(StoreOp store, LoadOp load, Assumptions &assumptions) {
  if (load.getCondition() || !haveSameShape(store, load))
    return false;
  for (auto [written, read] : llvm::zip_equal(getAxes(store), getAxes(load))) {
    auto coordinate = dyn_cast<BlockArgument>(stripBroadcasts(read.index));
    std::optional<unsigned> from = written.getDimension();
    if (!from || !coordinate || coordinate.getOwner() != load->getBlock())
      return false;
    // Short of a broadcast, the consumer must run over all that was written.
    unsigned to = coordinate.getArgNumber();
    auto outermost = read.index.getDefiningOp<BroadcastIndexOp>();
    if (outermost ? Monomial::of(outermost.getExtent()) != read.extent
                  : !read.getDimension())
      return false;
    for (Value index = read.index;
         auto broadcast = index.getDefiningOp<BroadcastIndexOp>();
         index = broadcast.getCoordinate())
      assumptions.emplace_back(broadcast.getExtent(),
                               getKernel(load).getExtents()[to]);

    auto [inHost, inGuest] =
        getKernel(store) == host ? std::pair(*from, to) : std::pair(to, *from);
    if (hostDimensions[inGuest] >= 0 && hostDimensions[inGuest] != inHost)
      return false;
    hostDimensions[inGuest] = inHost;
  }
  return true;
}

bool DomainMatch::complete() {
  bool coversAll = guest.getExtents().size() == host.getExtents().size();
  auto covered = llvm::filter_to_vector(
      llvm::seq<int64_t>(std::ssize(host.getExtents())),
      [&](int64_t d) { return coversAll || !host.isReduced(d); });
  if (covered.size() != hostDimensions.size() ||
      (!isElementwise(guest) &&
       (!coversAll || guest.getReduced() != host.getReduced())))
    return false;

  // In order, so that both walk memory the same way.
  for (auto [tied, dimension, extent] :
       llvm::zip_equal(hostDimensions, covered, guest.getExtents())) {
    if (tied < 0
            ? Monomial::of(extent) != Monomial::of(host.getExtents()[dimension])
            : tied != dimension)
      return false;
    tied = dimension;
  }
  return true;
}

void DomainMatch::apply() {
  for (auto [coordinate, dimension] :
       llvm::zip_equal(guest.getCoordinates(), hostDimensions))
    coordinate.replaceAllUsesWith(host.getCoordinates()[dimension]);
}

static bool areNeighbours(RunOp producer, RunOp consumer) {
  Operation *next = producer->getNextNode();
  while (next->getNumResults() != 0)
    next = next->getNextNode();
  return next == consumer;
}

/// Where one kernel could do the work of both: at the consumer if nothing
/// between reads the producer's results, or else at the producer if nothing
/// between writes the consumer's inputs. Null if neither holds.
static RunOp findInsertionPoint(RunOp producer, RunOp consumer) {
  auto canMove = [&](RunOp run) {
    bool conflicts = false;
    for (MemoryAccess access : run.getOps<MemoryAccess>())
      plan::forEachUser(
          plan::getRoot(access.getBuffer()), [&](Operation *user) {
            if (conflicts || !isa<MemoryAccess, plan::CarryOp>(user) ||
                (isa<LoadOp>(user) && isa<LoadOp>(access)))
              return;
            Operation *step =
                producer->getBlock()->findAncestorOpInBlock(*user);
            conflicts = step && producer->isBeforeInBlock(step) &&
                        step->isBeforeInBlock(consumer);
          });
    return !conflicts;
  };
  if (areNeighbours(producer, consumer) || canMove(producer))
    return consumer;
  return canMove(consumer) ? producer : RunOp();
}

RunOp mlir::opk::fuseAtPoint(RunOp producer, RunOp consumer,
                             Assumptions *assumptions) {
  // A sum down the columns must not come to need a row's reduction, and the
  // other collectives have schedules of their own.
  auto isSpecial = hasCollectivesBut<ReduceOp, ColumnSumOp>;
  if (producer->getBlock() != consumer->getBlock() ||
      (has<ReduceOp>(producer) && has<ColumnSumOp>(consumer)) ||
      (!isElementwise(producer) && !isElementwise(consumer) &&
       (isSpecial(producer) || isSpecial(consumer))))
    return {};
  bool producerHosts = !isElementwise(producer);
  RunOp host = producerHosts ? producer : consumer,
        guest = producerHosts ? consumer : producer;

  DomainMatch match(host, guest);
  Assumptions needed;
  SmallVector<std::pair<StoreOp, LoadOp>> links;
  DenseSet<Value> written;
  producer.walk([&](MemoryAccess access) {
    if (isWrite(access))
      written.insert(plan::getRoot(access.getBuffer()));
  });
  // Two kernels that write one buffer do so in their order.
  for (StoreOp store : consumer.getOps<StoreOp>())
    if (written.contains(plan::getRoot(store.getBuffer())))
      return {};
  for (LoadOp load : consumer.getOps<LoadOp>()) {
    if (!written.contains(plan::getRoot(load.getBuffer())))
      continue;
    StoreOp store = getSource(load);
    if (!store || !match.tie(store, load, needed))
      return {};
    links.emplace_back(store, load);
  }
  if (!match.complete() || (!needed.empty() && !assumptions))
    return {};
  RunOp position = findInsertionPoint(producer, consumer);
  if (!position)
    return {};
  if (assumptions)
    assumptions->append(needed);

  match.apply();
  Block &body = *host.getBody();
  body.getOperations().splice(producerHosts ? body.end() : body.begin(),
                              guest.getBody()->getOperations());
  for (auto [store, load] : links) {
    load.replaceAllUsesWith(store.getValue());
    load.erase();
  }
  if (position != host)
    host->moveBefore(position);
  inheritFrom(host, producer, consumer);
  guest.erase();
  return host;
}

//===----------------------------------------------------------------------===//
// Inlining
//===----------------------------------------------------------------------===//

/// Whether `access` touches every element of its buffer. A broadcast along a
/// dimension that turns out to be empty touches none.
static bool coversBuffer(MemoryAccess access) {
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
  return !access.getCondition() &&
         llvm::all_of(unused.set_bits(), [&](unsigned dimension) {
           return getConstantIntValue(extents[dimension]) > 0;
         });
}

bool mlir::opk::canInline(StoreOp source, LoadOp load) {
  RunOp producer = getKernel(source);
  if (!isElementwise(producer) || !haveSameShape(source, load) ||
      !isOneToOne(source))
    return false;
  // A data error is raised whether or not its element is read.
  return !has<ReportOp>(producer) ||
         (load->getParentOp()->getBlock() == producer->getBlock() &&
          coversBuffer(load));
}

void mlir::opk::inlineProducer(StoreOp source, LoadOp load) {
  RunOp producer = getKernel(source);
  Operation *consumer = getEnclosingKernel(load);
  IRMapping mapping;
  for (auto [written, read] : llvm::zip_equal(getAxes(source), getAxes(load)))
    mapping.map(written.index, read.index);

  // A data error goes wherever the producer's formula does.
  SmallVector<Operation *> roots{source};
  llvm::append_range(roots, producer.getOps<ReportOp>());
  ImplicitLocOpBuilder b(load.getLoc(), load);
  Expr condition = load.getCondition() ? Expr(b, load.getCondition())
                                       : Expr::boolean(b, true);
  for (Operation *op : getSlice(*producer.getBody(), roots))
    if (op != source)
      if (auto effect = dyn_cast<Effect>(b.clone(*op, mapping)))
        addCondition(effect, condition);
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
