//===- Join.cpp - Two kernels as one, over the larger domain --------------===//

#include "Rewrites.h"

#include "opk/Analysis/Cost.h"
#include "opk/Analysis/Dependences.h"
#include "opk/Dialect/Plan/IR/PlanOps.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/IR/IRMapping.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace mlir::opk;
using namespace mlir::opk::kernel;

StringRef mlir::opk::getLabel(Operation *kernel) {
  auto run = dyn_cast<RunOp>(kernel);
  return run ? run.getLabel()
             : kernel->getAttrOfType<StringAttr>(labelName).strref();
}

bool mlir::opk::hasOwnSchedule(RunOp run) {
  return hasCollectivesBut<ReduceOp, ColumnSumOp, GroupReduceOp>(run);
}

void mlir::opk::inheritFrom(Operation *fused, Operation *producer,
                            Operation *consumer) {
  SetVector<StringRef> names;
  for (Operation *op : {producer, consumer})
    names.insert_range(llvm::split(getLabel(op), '+'));
  auto label = StringAttr::get(fused->getContext(), llvm::join(names, "+"));
  auto run = dyn_cast<RunOp>(fused);
  if (!run)
    return fused->setAttr(labelName, label);
  run.setLabelAttr(label);
  if (!run.getScheduleAttr())
    run.setScheduleAttr(
        cast<RunOp>(fused == producer ? consumer : producer).getScheduleAttr());
}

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
  /// rows. With `mayBeShorter`, it may leave out the end of each row.
  bool complete(bool mayBeShorter);
  /// Makes the guest's ops use the host's coordinates.
  void apply();

private:
  RunOp host, guest;
  SmallVector<int64_t> hostDimensions;
  bool isShorter = false;
};
} // namespace

bool DomainMatch::tie(StoreOp store, LoadOp load, Assumptions &assumptions) {
  if (!haveSameShape(store, load))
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
      assumptions.push_back(
          {broadcast.getExtent(), getKernel(load).getExtents()[to]});

    auto [inHost, inGuest] =
        getKernel(store) == host ? std::pair(*from, to) : std::pair(to, *from);
    if (hostDimensions[inGuest] >= 0 && hostDimensions[inGuest] != inHost)
      return false;
    hostDimensions[inGuest] = inHost;
  }
  return true;
}

bool DomainMatch::complete(bool mayBeShorter) {
  bool coversAll = guest.getExtents().size() == host.getExtents().size();
  auto covered = llvm::filter_to_vector(
      llvm::seq<int64_t>(std::ssize(host.getExtents())),
      [&](int64_t d) { return coversAll || !host.isReduced(d); });
  if (covered.size() != hostDimensions.size() ||
      (!isElementwise(guest) && !coversAll))
    return false;

  auto untied = llvm::filter_to_vector(covered, [&](int64_t d) {
    return !llvm::is_contained(hostDimensions, d);
  });
  auto *next = untied.begin();
  for (auto [tied, extent] :
       llvm::zip_equal(hostDimensions, guest.getExtents())) {
    if (tied >= 0)
      continue;
    tied = *next++;
    Value whole = host.getExtents()[tied];
    if (Monomial::of(extent) == Monomial::of(whole))
      continue;
    isShorter = true;
    if (!mayBeShorter || &tied != &hostDimensions.back() ||
        tied != covered.back() || !host.isReduced(tied) ||
        !isWorthMasking(extent, whole))
      return false;
  }
  // Both must walk memory the same way, at least within long segments.
  return hostDimensions == covered ||
         (isElementwise(guest) && coversAll &&
          hostDimensions.back() == covered.back() &&
          std::ranges::is_permutation(hostDimensions, covered) &&
          isLongSegment(guest.getExtents().back()));
}

void DomainMatch::apply() {
  if (isShorter) {
    auto b =
        ImplicitLocOpBuilder::atBlockBegin(guest.getLoc(), guest.getBody());
    Expr exists = isBelow(Expr(b, guest.getCoordinates().back()),
                          Expr(b, guest.getExtents().back()));
    for (Effect effect : guest.getOps<Effect>())
      addCondition(effect, exists);
  }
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

RunOp mlir::opk::fuseAtPoint(RunOp producer, RunOp consumer, Joins joins,
                             Assumptions *assumptions) {
  bool bothHaveRows = !isElementwise(producer) && !isElementwise(consumer);
  if (producer->getBlock() != consumer->getBlock() ||
      (bothHaveRows && (hasOwnSchedule(producer) || hasOwnSchedule(consumer) ||
                        !canShareRegisters(producer, consumer))))
    return {};
  bool producerHosts = !isElementwise(producer);
  std::optional<Nesting> nesting;
  if (bothHaveRows && producer.getReduced() != consumer.getReduced()) {
    if (joins == Joins::Exact)
      return {};
    nesting = findNesting(consumer, producer);
    producerHosts = nesting.has_value();
    if (!producerHosts)
      nesting = findNesting(producer, consumer);
    if (!nesting)
      return {};
  }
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
    if (!store || !match.tie(store, load, needed) ||
        (nesting == Nesting::ColumnSums && !producerHosts &&
         !spansDomain(store)))
      return {};
    links.emplace_back(store, load);
  }
  bool mayBeShorter = joins == Joins::Nested && producerHosts && !bothHaveRows;
  if (!match.complete(mayBeShorter) || (!needed.empty() && !assumptions))
    return {};
  RunOp position = findInsertionPoint(producer, consumer);
  if (!position)
    return {};
  if (assumptions)
    assumptions->append(needed);

  if (nesting)
    nest(guest, *nesting);
  match.apply();
  Block &body = *host.getBody();
  body.getOperations().splice(producerHosts ? body.end() : body.begin(),
                              guest.getBody()->getOperations());
  for (auto [store, load] : links) {
    ImplicitLocOpBuilder b(load.getLoc(), load);
    Expr value(b, store.getValue());
    load.replaceAllUsesWith(
        load.getCondition() ? select({b, load.getCondition()}, value, 0).get()
                            : value.get());
    load.erase();
  }
  if (position != host)
    host->moveBefore(position);
  inheritFrom(host, producer, consumer);
  guest.erase();
  return host;
}
