//===- Scatter.cpp - Scatters as kernels ----------------------------------===//
//
// Indices that may collide are first sorted, with their positions. The updates
// of one place are then a run, in their own order, and its last one writes the
// place: with itself, or with what a segmented scan has combined. So the bits
// do not depend on which thread comes first, and a long run is shared among
// threads.
//
//===----------------------------------------------------------------------===//

#include "Accumulators.h"
#include "Indices.h"

#include "Conversion/OpkToKernel/Algorithms/Lists.h"
#include "Conversion/OpkToKernel/Decompositions.h"

using namespace mlir;
using namespace mlir::opk;

namespace {
/// The updates have one dimension, `axis`, along which they may collide. In its
/// place `x` has `depth` dimensions, which the indices name.
class Scatter {
public:
  /// With `hasLines`, each line along `axis` has indices of its own.
  template <typename OpTy>
  Scatter(OpTy op, KernelBuilder &k, unsigned axis, size_t depth,
          bool hasLines);
  void run();

private:
  /// The coordinates of an update, and whether it is to be written.
  std::pair<Point, Expr> findPlace(ArrayRef<Expr> list, Expr position,
                                   Expr exists);
  /// Of a point of the updates: the list that it is in, and its index in all
  /// lists.
  Point getList(ArrayRef<Expr> at) {
    return hasLines ? replace(at, axis, 1, {}) : Point();
  }
  Point inLists(ArrayRef<Expr> list, Expr position) {
    return inList(list, hasLines ? axis : 0, position);
  }
  Accumulator getAccumulator(Expr update);

  void scatterUnique();
  void sortIndices(Value places, Value positions);
  void scatterSorted();

  KernelBuilder &k;
  Value x, indices, updates, y;
  StringRef combine;
  bool isUnique, hasLines;
  unsigned axis;
  Expr skip;
  /// Of the updates, of the dimensions that are named, and of the lists.
  Shape shape, extents, batch;
};
} // namespace

template <typename OpTy>
Scatter::Scatter(OpTy op, KernelBuilder &k, unsigned axis, size_t depth,
                 bool hasLines)
    : k(k), x(op.getX()), indices(op.getIndices()), updates(op.getUpdates()),
      y(op.getY()), combine(op.getCombine()), isUnique(op.getUnique()),
      hasLines(hasLines), axis(axis), shape(k.shapeOf(updates)),
      extents(ArrayRef<Expr>(k.shapeOf(x)).slice(axis, depth)),
      batch(getList(shape)) {
  if (op.getSkipAttr() || op.getDynamicSkip())
    skip = k.number("skip", op.getSkipAttr(), op.getDynamicSkip());
  size_t rank = shape.size() + depth - op.getX().getType().getRank();
  if (rank == 1)
    return;
  Expr count = k.product(ArrayRef(shape).slice(axis, rank));
  shape = replace(shape, axis, rank, count);
  updates = k.reshape(updates, shape);
  indices = k.reshape(indices, replace(k.shapeOf(indices), 0, rank, count));
}

std::pair<Point, Expr> Scatter::findPlace(ArrayRef<Expr> list, Expr position,
                                          Expr exists) {
  Shape all = k.shapeOf(indices);
  SmallVector<Point> points;
  Point place;
  Expr isMeant = exists, isValid = k.boolean(true);
  for (int64_t i : llvm::seq(std::ssize(extents))) {
    points.emplace_back(inLists(list, position))
        .resize(all.size(), k.constant(i));
    place.push_back(loadIndex(indices, points.back(), k, unlessTrue(exists)));
    if (!skip.isNull())
      isMeant = isMeant & ne(place.back(), skip);
  }
  for (auto [index, extent, at] : llvm::zip_equal(place, extents, points)) {
    index = wrapIndex(index, extent);
    Expr fits = isBelow(index, extent);
    k.reportAt(isMeant & !fits, flatten(k.getBuilder(), at, all), outOfRange);
    isValid = isValid & fits;
  }
  return {place, isMeant & isValid};
}

Accumulator Scatter::getAccumulator(Expr update) {
  if (combine == "add")
    return Accumulator::ofSums(update);
  if (combine == "mul")
    return Accumulator::ofProducts(update, getElementTypeOrSelf(y));
  return combine == "min" ? Accumulator::of(getHighest(update), lesser)
                          : Accumulator::of(getLowest(update), greater);
}

void Scatter::scatterUnique() {
  Expr yes = k.boolean(true);
  if (!hasLines)
    checkIfEmpty(shape[axis], shape, k,
                 [&](ArrayRef<Expr> at) { findPlace({}, at[0], yes); });
  Point at = k.over(shape);
  auto [place, isWritten] = findPlace(getList(at), at[axis], yes);
  Point target = replace(at, axis, 1, place);
  if (combine == "set")
    return k.store(y, target, k.loadBits(updates, at), isWritten);
  Expr update = k.load(updates, at);
  Accumulator both = getAccumulator(update);
  k.store(y, target,
          both.roundBoth(both.start(k.load(y, target, isWritten)),
                         both.start(update)),
          isWritten);
}

/// An update that is not written gets the place after the last.
void Scatter::sortIndices(Value places, Value positions) {
  Expr count = k.product(extents), width = max(ceilLog2(count + 1), 1);
  auto load = [&](ArrayRef<Expr> list, Expr position, Expr exists) {
    auto [place, isWritten] = findPlace(list, position, exists);
    return select(isWritten, flatten(k.getBuilder(), place, extents), count)
        .to(position.getType());
  };
  auto store = [&](ArrayRef<Expr> list, Expr rank, Expr key, Expr position,
                   Expr exists) {
    k.store(places, inLists(list, rank), key, exists);
    k.store(positions, inLists(list, rank), position, exists);
  };
  orderLists(k, {batch, shape[axis], unsigned(width.getConstant().value_or(32)),
                 width, shape[axis], load, store});
}

void Scatter::scatterSorted() {
  ImplicitLocOpBuilder &b = k.getBuilder();
  Shape lists = inLists(batch, shape[axis]);
  Value places = k.temporary(b.getI32Type(), lists),
        positions = k.temporary(b.getI32Type(), lists);
  sortIndices(places, positions);

  Point at = combine == "set" ? k.over(shape)
                              : k.overRows(updates, b.getI64IntegerAttr(axis)),
        list = getList(at);
  Expr next = at[axis] + 1, hasNext = next < shape[axis];
  Expr key = k.load(places, inLists(list, at[axis])),
       place = key.toUnsigned(b.getIndexType());
  Expr endsRun =
      !hasNext | ne(key, k.load(places, inLists(list, next), hasNext));
  Expr isWritten = endsRun & (place < k.product(extents));
  Point source = replace(at, axis, 1,
                         k.load(positions, inLists(list, at[axis]))
                             .toUnsigned(b.getIndexType())),
        target = replace(at, axis, 1, unflatten(place, extents));
  if (combine == "set")
    return k.store(y, target, k.loadBits(updates, source, isWritten),
                   isWritten);

  // A state ends with whether a run ends in it, and holds what comes after
  // that.
  Expr update = k.load(updates, source);
  Accumulator run = getAccumulator(update);
  auto resetIf = [](Expr ends, ArrayRef<Expr> fresh, ArrayRef<Expr> state) {
    Accumulator::State chosen;
    for (auto [first, second] : llvm::zip_equal(fresh, state))
      chosen.push_back(select(ends, first, second));
    return chosen;
  };
  auto combineRuns = [&](ArrayRef<Expr> v) {
    ArrayRef<Expr> earlier = v.take_front(v.size() / 2),
                   later = v.take_back(v.size() / 2);
    Accumulator::State state =
        resetIf(ne(later.back(), 0), later.drop_back(),
                run.combine(replace(v.drop_back(), earlier.size() - 1, 1, {})));
    state.push_back(earlier.back() | later.back());
    return state;
  };
  Accumulator::State own = run.start(update),
                     state = resetIf(endsRun, run.identity, own),
                     identity = run.identity;
  state.push_back(endsRun.to(key.getType()));
  identity.push_back(key.like(0));
  Accumulator::State before =
      k.scan(state, identity, /*reverse=*/false, combineRuns);
  before.pop_back();
  before.append(own);
  k.store(y, target,
          run.roundBoth(run.start(k.load(y, target, isWritten)),
                        run.combine(before)),
          isWritten);
}

void Scatter::run() {
  k.whenInPlace(
      x, y, [] {},
      [&] {
        Point at = k.over(k.shapeOf(y));
        k.store(y, at, k.loadBits(x, at));
      });
  if (isUnique || (shape[axis] <= 1).isTrue())
    scatterUnique();
  else
    scatterSorted();
}

static void scatter(ScatterOp op, KernelBuilder &k) {
  Scatter(op, k, getDimension(op), /*depth=*/1, /*hasLines=*/false).run();
}

static void scatterAlong(ScatterAlongOp op, KernelBuilder &k) {
  Scatter(op, k, getDimension(op), /*depth=*/1, /*hasLines=*/true).run();
}

static void scatterNd(ScatterNdOp op, KernelBuilder &k) {
  Scatter(op, k, /*axis=*/0, op.getDepth(), /*hasLines=*/false).run();
}

void mlir::opk::addScatters(Decompositions &table) {
  table.add(scatter);
  table.add(scatterAlong);
  table.add(scatterNd);
}
