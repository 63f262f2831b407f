//===- Scatter.cpp - Scatters as kernels ----------------------------------===//
//
// Of the updates of one place, the last writes it, so that the bits do not
// depend on which thread comes first. A few updates compare their places.
// Those that only set a place claim it in a table. Any others are sorted.
//
//===----------------------------------------------------------------------===//

#include "Scatter.h"
#include "Indices.h"

#include "Conversion/OpkToKernel/Decompositions.h"
#include "opk/Support/Builders.h"

using namespace mlir;
using namespace mlir::opk;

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
    return Accumulator::of(update.like(0),
                           [](Expr a, Expr b) { return a + b; });
  if (combine == "mul")
    return Accumulator::ofProducts(update, getElementTypeOrSelf(y));
  return combine == "min" ? Accumulator::of(getHighest(update), lesser)
                          : Accumulator::of(getLowest(update), greater);
}

Expr Scatter::numberPlace(ArrayRef<Expr> list, Expr position, Expr exists) {
  auto [place, isWritten] = findPlace(list, position, exists);
  return select(isWritten, flatten(k.getBuilder(), place, extents),
                k.product(extents))
      .to(position.getType());
}

void Scatter::scatterUnique(Value owners) {
  Expr yes = k.boolean(true);
  if (!hasLines && !owners)
    checkIfEmpty(shape[axis], shape, k,
                 [&](ArrayRef<Expr> at) { findPlace({}, at[0], yes); });
  Point at = k.over(shape);
  auto [place, isWritten] = findPlace(getList(at), at[axis], yes);
  if (owners) {
    Expr slot = findOwner(getList(at), flatten(k.getBuilder(), place, extents));
    isWritten = isWritten &
                eq(k.load(owners, slot, isWritten).toUnsigned(slot.getType()),
                   at[axis]);
  }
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

/// Combines the updates whose bits are set in `run` with what `place` holds.
Threads::State Scatter::combineFew(Threads &t, Expr run, ArrayRef<Expr> place,
                                   ArrayRef<Column> columns) {
  Threads::State olds, state{run};
  for (const auto &[at, exists] : columns)
    olds.push_back(k.load(y, replace(at, axis, 0, place), exists));
  Accumulator all = getAccumulator(olds.front());
  size_t size = all.identity.size();
  for (size_t i = 0; i < columns.size(); ++i)
    state.append(all.identity);
  state = t.loopWhile(
      state, [](ArrayRef<Expr> s) { return ne(s[0], 0); },
      [&](ArrayRef<Expr> s) {
        Threads::State next{s[0] & (s[0] - 1)};
        for (const auto &[at, exists] : columns) {
          Expr update =
              k.load(updates, inList(at, axis, findFirstOne(s[0])), exists);
          next.append(all.combine(
              replace(s.slice(next.size(), size), size, 0, all.start(update))));
        }
        return next;
      });
  for (auto [i, old] : llvm::enumerate(olds))
    old = all.roundBoth(all.start(old),
                        ArrayRef(state).slice(1 + i * size, size));
  return olds;
}

/// A warp has some columns of one update, and compares its place with all the
/// others.
void Scatter::scatterFew() {
  constexpr int64_t warps = tuning::runBlock / warpSize,
                    chunk = tuning::runColumns * warpSize;
  Shape others = replace(shape, axis, 1, {});
  Expr length = shape[axis], width = k.product(others),
       chunks = ceilDiv(width, chunk);
  Threads t(k, "few", ceilDiv(length * chunks, warps), tuning::runBlock);
  Point own =
      unflatten(t.task * warps + t.warp.to(length.getType()), {length, chunks});
  buildWhen(own[0] < length, [&] {
    Expr entry = t.word(own[0]), yes = k.boolean(true);
    SmallVector<Column> columns;
    Threads::State values;
    for (int64_t i : llvm::seq(tuning::runColumns)) {
      Expr number = own[1] * chunk + t.lane.to(width.getType()) + i * warpSize;
      auto [at, exists] =
          columns.emplace_back(unflatten(number, others), number < width);
      if (combine == "set")
        values.push_back(k.loadBits(updates, inList(at, axis, entry), exists));
    }

    auto [place, isWritten] = findPlace({}, entry, yes);
    Expr number = numberPlace({}, entry, yes), collides,
         isOverwritten = k.boolean(false);
    for (int64_t first = 0;
         first < length.getConstant().value_or(getFewUpdates());
         first += warpSize) {
      Expr other = t.lane + first;
      collides = eq(numberPlace({}, other, other < t.word(length)), number);
      isOverwritten = isOverwritten | (collides & (other > entry));
    }
    Expr run = t.ballot(collides);
    buildWhen(isWritten & eq(t.ballot(isOverwritten), 0), [&] {
      if (combine != "set")
        values = combineFew(t, run, place, columns);
      for (auto [column, value] : llvm::zip_equal(columns, values))
        k.store(y, replace(column.first, axis, 0, place), value, column.second);
    });
  });
}

/// Gives each place the greatest position that names it. The last come first,
/// so that few others find that they have to write.
Value Scatter::claimPlaces() {
  constexpr int64_t blockSize = tuning::runBlock;
  ImplicitLocOpBuilder &b = k.getBuilder();
  Expr count = k.product(extents), slots = k.product(batch) * count;
  Value owners = k.temporary(b.getI32Type(), slots);
  k.when(k.boolean(true), [&] {
    Point at = k.over(slots);
    k.store(owners, at, Expr::constant(b, b.getI32Type(), 0));
  });
  Shape all = inLists(batch, shape[axis]);
  Threads t(k, "claim", ceilDiv(k.product(all), blockSize), blockSize);
  Expr number =
      k.product(all) - 1 - t.task * blockSize - t.thread.to(count.getType());
  buildWhen(number >= 0, [&] {
    Point at = unflatten(number, all), list = getList(at);
    Expr position = at[hasLines ? axis : 0],
         place = numberPlace(list, position, k.boolean(true));
    buildWhen(place < count, [&] {
      Array(b, owners).raise(findOwner(list, place), t.word(position));
    });
  });
  return owners;
}

void Scatter::run() {
  k.whenInPlace(
      x, y, [] {},
      [&] {
        Point at = k.over(k.shapeOf(y));
        k.store(y, at, k.loadBits(x, at));
      });
  if (isUnique || (shape[axis] <= 1).isTrue())
    return scatterUnique();
  using namespace tuning;
  Expr length = shape[axis], total = k.product(shape),
       count = k.product(extents);
  Expr isCoalesced =
      (k.product(ArrayRef(shape).drop_front(axis + 1)) >= warpSize) |
      (total <= smallSort);
  Expr isDense = (count <= length * placesPerClaim) |
                 (k.product(batch) * count <= freePlaces);
  k.choose({
      {k.boolean(!hasLines) & (length <= getFewUpdates()) & (total > 0) &
           (total <= maxFewElements) & isCoalesced,
       [&] { scatterFew(); }},
      {k.boolean(combine == "set") & (length > shortList) & isDense,
       [&] { scatterUnique(claimPlaces()); }},
      {k.boolean(true),
       [&] {
         sortIndices();
         combine == "set" ? setLast() : combineRuns();
       }},
  });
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
