//===- ScatterRuns.cpp - Scatters whose indices are sorted first ----------===//
//
// The indices are sorted, with their positions. The updates
// of one place are then a *run*, in their own order, and the last of them
// writes the place. So the bits do not depend on which thread comes first.
//
// To combine a long run, the sorted list is cut into groups, those into groups
// of groups, and so on. A launch for each such level combines the *tail* of
// each group: its part of the run that goes on past it. A run's last update
// then needs only what comes before it in its own group of each level.
//
//===----------------------------------------------------------------------===//

#include "Scatter.h"

#include "opk/Support/Builders.h"

using namespace mlir;
using namespace mlir::opk;

void Scatter::sortIndices() {
  for (Value *list : {&places, &positions})
    *list =
        k.temporary(k.getBuilder().getI32Type(), inLists(batch, shape[axis]));
  Expr width = max(ceilLog2(k.product(extents) + 1), 1);
  auto load = [&](ArrayRef<Expr> list, Expr position, Expr exists) {
    return numberPlace(list, position, exists);
  };
  auto store = [&](ArrayRef<Expr> list, Expr rank, Expr key, Expr position,
                   Expr exists) {
    k.store(places, inLists(list, rank), key, exists);
    k.store(positions, inLists(list, rank), position, exists);
  };
  orderLists(k, {batch, shape[axis], unsigned(width.getConstant().value_or(32)),
                 width, shape[axis], load, store});
}

void Scatter::setLast() {
  Point at = k.over(shape), list = getList(at);
  auto load = [&](Value sorted, Expr rank, Value condition = {}) {
    return k.load(sorted, inLists(list, rank), condition)
        .toUnsigned(rank.getType());
  };
  Expr next = at[axis] + 1, hasNext = next < shape[axis],
       place = load(places, at[axis]);
  Expr isWritten = (!hasNext | ne(place, load(places, next, hasNext))) &
                   (place < k.product(extents));
  k.store(y, replace(at, axis, 1, unflatten(place, extents)),
          k.loadBits(updates, replace(at, axis, 1, load(positions, at[axis])),
                     isWritten),
          isWritten);
}

/// A launch in which a thread has one entry of a level, for a few columns.
class Scatter::Walk {
public:
  Walk(Scatter &s, StringRef stage, Expr level);
  /// Stores the tails of this level's groups, from the level below.
  void storeTails(bool isFirst);
  void writePlaces();

private:
  using State = Threads::State;
  Expr loadSorted(Value sorted, Expr rank, Expr condition) {
    return k.load(sorted, s.inLists(s.getList(columns.front().at), rank),
                  unlessTrue(condition));
  }
  Expr getPlace(Expr level, Expr entry, Expr condition) {
    return loadSorted(
        s.places, ((entry + 1) << (t.word(level) * tuning::runGroupBits)) - 1,
        condition);
  }
  Array getTails(size_t value, Expr level, Expr entry, size_t column);
  State combine(ArrayRef<Expr> earlier, ArrayRef<Expr> later);
  State getIdentity();
  void writePlace(Expr last);
  State combineBefore(Expr level, Expr first, Expr end, Expr place);

  struct Column {
    /// Of the updates, but for the coordinate along the axis.
    Point at;
    Expr number, exists;
  };

  Scatter &s;
  KernelBuilder &k;
  Expr level, outer, inner, entries;
  int64_t perThread;
  /// The threads of an entry, the entries of a thread, and all the threads.
  Expr lanes, span, threads;
  Threads t;
  Accumulator run;
  Expr entry, exists;
  SmallVector<Column> columns;
};

Scatter::Walk::Walk(Scatter &s, StringRef stage, Expr level)
    : s(s), k(s.k), level(level),
      outer(k.product(ArrayRef(s.shape).take_front(s.axis))),
      inner(k.product(ArrayRef(s.shape).drop_front(s.axis + 1))),
      entries(s.shape[s.axis] >> (level * tuning::runGroupBits)),
      perThread(s.hasLines
                    ? 1
                    : std::clamp<int64_t>((inner / tuning::runLanes)
                                              .getConstant()
                                              .value_or(tuning::runColumns / 2),
                                          1, tuning::runColumns)),
      lanes(ceilDiv(inner, perThread)),
      span(level.is(0)
               ? select((outer * entries * lanes > tuning::manyRunThreads) &
                            (lanes >= tuning::runSpan),
                        tuning::runSpan, k.constant(1))
               : k.constant(1)),
      threads(outer * ceilDiv(entries, span) * lanes),
      t(k, stage, ceilDiv(threads, tuning::runBlock),
        Team{.blockSize = k.constant(tuning::runBlock),
             .occupancy = tuning::runOccupancy}),
      run(s.getAccumulator(Expr::constant(
          k.getBuilder(), getComputeType(getElementTypeOrSelf(s.y)), 0))) {
  Expr number = t.task * tuning::runBlock + t.thread.to(level.getType());
  Point own = unflatten(number, {outer, ceilDiv(entries, span), lanes});
  exists = number < threads;
  entry = t.word(own[1] * span);
  for (int64_t i : llvm::seq(perThread)) {
    Expr column = own[2] + lanes * i;
    Point at = unflatten(own[0], ArrayRef(s.shape).take_front(s.axis));
    at.push_back(own[1]);
    at.append(unflatten(column, ArrayRef(s.shape).drop_front(s.axis + 1)));
    columns.push_back({at, own[0] * inner + column,
                       i == 0 || (inner % perThread).is(0) ? k.boolean(true)
                                                           : column < inner});
  }
}

/// The levels above the first each have the room that the second needs.
Array Scatter::Walk::getTails(size_t value, Expr level, Expr entry,
                              size_t column) {
  Expr most = s.shape[s.axis] >> tuning::runGroupBits;
  Expr first = select(eq(level, 1), 0,
                      most + (level - 2) * (most >> tuning::runGroupBits));
  return Array(k.getBuilder(), s.tails[value])
      .from((first + entry.to(first.getType())) * (outer * inner))
      .from(columns[column].number);
}

/// These states have one of the accumulator's for each column.
Threads::State Scatter::Walk::getIdentity() {
  State state;
  for (size_t i = 0; i < columns.size(); ++i)
    state.append(run.identity);
  return state;
}

Threads::State Scatter::Walk::combine(ArrayRef<Expr> earlier,
                                      ArrayRef<Expr> later) {
  State state;
  for (size_t size = run.identity.size(), i = 0; i < earlier.size(); i += size)
    state.append(run.combine(
        replace(earlier.slice(i, size), size, 0, later.slice(i, size))));
  return state;
}

/// Combines the entries of a level from `first` up to `end` that end in the run
/// of `place`. It goes backwards, a batch at a time, for as long as they do.
Threads::State Scatter::Walk::combineBefore(Expr level, Expr first, Expr end,
                                            Expr place) {
  int64_t batch = std::min(tuning::runLoads / perThread,
                           this->level.is(0) ? tuning::maxRunBatch
                                             : 4 * tuning::maxRunBatch);
  auto step = [&](Expr last, ArrayRef<Expr> later) {
    State state(later);
    for (int64_t i : llvm::seq(batch)) {
      Expr own = last - i, isInGroup = own >= first;
      Expr isInRun = isInGroup & eq(getPlace(level, own, isInGroup), place),
           position;
      if (level.is(0))
        position =
            loadSorted(s.positions, own, isInGroup).toUnsigned(level.getType());
      State next;
      for (auto [c, column] : llvm::enumerate(columns)) {
        Expr isRead = isInRun & column.exists;
        State values;
        if (level.is(0))
          values = run.start(k.load(
              s.updates, replace(column.at, s.axis, 1, position), isRead));
        for (size_t v = values.size(); v < run.identity.size(); ++v)
          values.push_back(getTails(v, level, own, c)(t.word(0), isRead));
        for (auto [value, identity] : llvm::zip_equal(values, run.identity))
          next.push_back(s.combine == "add" ? value
                                            : select(isInRun, value, identity));
      }
      state = combine(next, state);
    }
    return state;
  };
  // The state ends with the next entry.
  State state = getIdentity();
  state.push_back(end - 1);
  auto goesOn = [&](ArrayRef<Expr> s) {
    return (s.back() >= first) &
           eq(getPlace(level, s.back(), s.back() >= first), place);
  };
  state = t.loopWhile(state, goesOn, [&](ArrayRef<Expr> later) {
    State next = step(later.back(), later.drop_back());
    next.push_back(later.back() - batch);
    return next;
  });
  state.pop_back();
  return state;
}

void Scatter::Walk::storeTails(bool isFirst) {
  Expr next = (entry + 1) << (t.word(level) * tuning::runGroupBits),
       hasNext = exists & (next < t.word(s.shape[s.axis]));
  Expr place = getPlace(level, entry, hasNext);
  buildWhen(
      hasNext & eq(place, loadSorted(s.places, next, hasNext)) &
          isBelow(place, t.word(k.product(s.extents))),
      [&] {
        Expr first = entry << tuning::runGroupBits;
        State tail = combineBefore(isFirst ? k.constant(0) : level - 1, first,
                                   first + (1 << tuning::runGroupBits), place);
        for (auto [i, value] : llvm::enumerate(tail))
          getTails(i % run.identity.size(), level, entry,
                   i / run.identity.size())
              .set(t.word(0), value, columns[i / run.identity.size()].exists);
      });
}

void Scatter::Walk::writePlaces() {
  Expr ends = t.word(0), past = t.word(k.product(s.extents));
  auto load = [&](int64_t i) {
    Expr isThere = exists & (entry + i < t.word(entries)) & (span >= i);
    return select(isThere, getPlace(level, entry + i, isThere), past);
  };
  Expr place = load(0);
  for (int64_t i : llvm::seq(span.getConstant().value_or(tuning::runSpan))) {
    Expr next = load(i + 1);
    ends = ends | select(isBelow(std::exchange(place, next), next) & (span > i),
                         t.word(1 << i), 0);
  }
  t.loopWhile(
      ends, [](ArrayRef<Expr> left) { return ne(left[0], 0); },
      [&](ArrayRef<Expr> left) {
        writePlace(entry + findFirstOne(left[0]));
        return State{left[0] & (left[0] - 1)};
      });
}

/// Of the run whose last entry is `last`.
void Scatter::Walk::writePlace(Expr last) {
  Expr place = getPlace(level, last, k.boolean(true));
  Point coordinates = unflatten(place.toUnsigned(level.getType()), s.extents);
  auto getTarget = [&](const Column &column) {
    return replace(column.at, s.axis, 1, coordinates);
  };
  auto olds = llvm::map_to_vector(columns, [&](const Column &column) {
    return k.load(s.y, getTarget(column), unlessTrue(column.exists));
  });
  constexpr int64_t groupMask = -(1 << tuning::runGroupBits);
  Expr first = last & groupMask, hasEarlier = first > 0;
  Expr isLong = hasEarlier & eq(getPlace(level, first - 1, hasEarlier), place);
  State all = combineBefore(level, first, last + 1, place);
  if (!s.levels.is(0))
    all = t.loop(t.word(0), select(isLong, t.word(s.levels), 0), t.word(1), all,
                 [&](Expr below, ArrayRef<Expr> later) {
                   Expr end = last >> ((below + 1) * tuning::runGroupBits);
                   return combine(combineBefore((below + 1).to(level.getType()),
                                                end & groupMask, end, place),
                                  later);
                 });
  for (auto [i, column, old] : llvm::enumerate(columns, olds))
    k.store(s.y, getTarget(column),
            run.roundBoth(run.start(old),
                          ArrayRef(all).slice(i * run.identity.size(),
                                              run.identity.size())),
            column.exists);
}

void Scatter::combineRuns() {
  Expr length = shape[axis], most = length >> tuning::runGroupBits;
  levels = max(ceilLog2(length) - 1, 0) / tuning::runGroupBits;
  Accumulator run = getAccumulator(Expr::constant(
      k.getBuilder(), getComputeType(getElementTypeOrSelf(y)), 0));
  for (Expr value : run.identity)
    tails.push_back(k.temporary(
        value.getType(),
        (most + max(levels - 1, 0) * (most >> tuning::runGroupBits)) *
            k.product(replace(shape, axis, 1, {}))));
  k.when(levels > 0, [&] {
    Walk(*this, "tails", k.constant(1)).storeTails(/*isFirst=*/true);
  });
  if (!(levels <= 1).isTrue())
    k.repeat(max(levels - 1, 0), [&](Expr done) {
      Walk(*this, "tails", done + 2).storeTails(/*isFirst=*/false);
    });
  Walk(*this, "runs", k.constant(0)).writePlaces();
}
