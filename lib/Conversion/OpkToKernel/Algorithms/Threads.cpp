//===- Threads.cpp - Kernels that are algorithms, thread by thread --------===//

#include "Threads.h"

#include "opk/Dialect/Plan/IR/PlanOps.h"
#include "opk/Support/Builders.h"
#include "opk/Support/Words.h"

#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace mlir::opk;
using namespace mlir::opk::kernel;

static Expr toIndex(Expr x) { return x.to(x.getBuilder().getIndexType()); }

Expr mlir::opk::addExactly(Expr x, Expr y) {
  return x.is(0)
             ? y
             : x.make<arith::AddIOp>(x, y, arith::IntegerOverflowFlags::nsw);
}

static Expr multiplyExactly(Expr x, Expr y) {
  return x.make<arith::MulIOp>(x, y, arith::IntegerOverflowFlags::nsw);
}

Expr mlir::opk::countOnes(Expr x) { return x.make<math::CtPopOp>(x); }
Expr mlir::opk::countLeadingZeros(Expr x) {
  return x.make<math::CountLeadingZerosOp>(x);
}
Expr mlir::opk::findFirstOne(Expr x) {
  return x.make<math::CountTrailingZerosOp>(x);
}

//===----------------------------------------------------------------------===//
// Arrays and matrices
//===----------------------------------------------------------------------===//

Value Array::locate(Expr i) const { return origin + toIndex(i); }

Array Array::from(Expr first) const {
  Array rest = *this;
  rest.origin = {origin.getBuilder(), locate(first)};
  return rest;
}

Array Array::inBlock(Expr rank) const {
  Array remote = *this;
  remote.buffer = PeerOp::create(origin.getBuilder(), buffer, rank);
  return remote;
}

Expr Array::operator()(Expr i, Expr condition) const {
  return {i.getBuilder(), LoadOp::create(i.getBuilder(), buffer, locate(i),
                                         unlessTrue(condition))};
}

SmallVector<Expr> Array::getSeveral(Expr first, int64_t count,
                                    Expr condition) const {
  ImplicitLocOpBuilder &b = first.getBuilder();
  Value all = LoadOp::create(b, VectorType::get(count, getElementType()),
                             buffer, locate(first), unlessTrue(condition),
                             b.getI64IntegerAttr(maxAccessBytes));
  return toExprs(b, vector::ToElementsOp::create(b, all).getResults());
}

void Array::set(Expr i, Expr value, Expr condition) const {
  StoreOp::create(i.getBuilder(), value, buffer, locate(i),
                  unlessTrue(condition));
}

void Array::setSeveral(Expr first, ArrayRef<Expr> values,
                       Expr condition) const {
  ImplicitLocOpBuilder &b = first.getBuilder();
  StoreOp::create(b, pack(b, toValues(values)), buffer, locate(first),
                  unlessTrue(condition), b.getI64IntegerAttr(maxAccessBytes));
}

Expr Array::poll(Expr i) const {
  ImplicitLocOpBuilder &b = i.getBuilder();
  return {b, PollOp::create(b, buffer, locate(i))};
}

void Array::post(Expr i, Expr value) const {
  PostOp::create(i.getBuilder(), value, buffer, locate(i));
}

void Array::prefetch(Expr i, Expr condition) const {
  PrefetchOp::create(i.getBuilder(), buffer, locate(i), unlessTrue(condition));
}

void Array::increment(Expr i, Expr amount, Expr condition) const {
  IncrementOp::create(i.getBuilder(), amount, buffer, locate(i),
                      /*cache=*/Value(), unlessTrue(condition),
                      /*position=*/Value());
}

void Array::raise(Expr i, Expr value) const {
  RaiseOp::create(i.getBuilder(), value, buffer, locate(i));
}

Expr Array::fetchAdd(Expr i, Expr amount) const {
  ImplicitLocOpBuilder &b = i.getBuilder();
  return {b, FetchAddOp::create(b, amount, buffer, locate(i))};
}

std::pair<Expr, Expr> Array::findDigit(Expr rank) const {
  ImplicitLocOpBuilder &b = rank.getBuilder();
  auto op = FindDigitOp::create(b, buffer, origin, toIndex(rank));
  return {Expr(b, op.getFound()), Expr(b, op.getRest()).to(rank.getType())};
}

Expr Matrix::locate(Expr row, Expr column) const {
  return addExactly(
      addExactly(origin, multiplyExactly(row.to(origin.getType()), rowStride)),
      multiplyExactly(column.to(origin.getType()), columnStride));
}

Expr Matrix::operator()(Expr row, Expr column, Expr condition) const {
  return {row.getBuilder(),
          LoadOp::create(row.getBuilder(), buffer,
                         toIndex(locate(row, column)).get(), condition)};
}

void Matrix::set(Expr row, Expr column, Expr value, Expr condition) const {
  StoreOp::create(row.getBuilder(), value, buffer,
                  toIndex(locate(row, column)).get(), condition);
}

//===----------------------------------------------------------------------===//
// A launch
//===----------------------------------------------------------------------===//

Threads::Threads(KernelBuilder &k, StringRef stage, Expr tasks,
                 const Team &team)
    : b(k.getBuilder()), guard(b) {
  // With no occupancy, ptxas would save registers at the cost of latency.
  std::optional<int64_t> size = team.blockSize.getConstant();
  Schedule schedule{.threads = size.value_or(0),
                    .rows = 1,
                    .blocks = 1,
                    .maxThreads = size ? 0 : team.maxBlockSize,
                    .occupancy = team.occupancy,
                    .index = 64};
  Expr one = Expr::index(b, 1),
       cluster = team.blocks.isNull() ? one : team.blocks;
  Expr teams = min(tasks, maxGridX / cluster);
  Expr rounds = teams.isSameAs(tasks) ? one : ceilDiv(tasks, max(teams, 1));
  openLaunch(b, (k.getName() + " (" + stage + ")").str(),
             schedule.toAttr(b.getContext()), {teams * cluster, rounds},
             {team.blockSize, one}, cluster.is(1) ? Expr() : cluster);
  thread = word({b, gpu::ThreadIdOp::create(b, gpu::Dimension::x)});
  count = word(team.blockSize);
  lane = thread & (warpSize - 1);
  warp = count.is(warpSize) ? word(0) : thread >> 5;
  warps = count >> 5;
  blocks = word(cluster);
  if (blocks.is(1)) {
    block = word(0);
    task = {b, gpu::BlockIdOp::create(b, gpu::Dimension::x)};
  } else {
    block = word({b, gpu::ClusterBlockIdOp::create(b, gpu::Dimension::x)});
    task = {b, gpu::ClusterIdOp::create(b, gpu::Dimension::x)};
  }
  if (rounds.is(1))
    return;
  task = task + Expr(b, gpu::BlockIdOp::create(b, gpu::Dimension::y)) * teams;
  b.setInsertionPointToStart(scf::IfOp::create(b, task < tasks).thenBlock());
}

Array Threads::share(Type element, Expr length) {
  return {b, AllocSharedOp::create(b, element, length)};
}

Matrix Threads::share(Type element, Expr rows, Expr columns) {
  Expr pitch = columns | 1;
  Value buffer = AllocSharedOp::create(b, element, rows * pitch);
  return {buffer, word(0), word(pitch), word(1)};
}

Expr Threads::getSharedBytes(Type element, Expr rows, Expr columns) {
  return rows * (columns | 1) * plan::getElementBytes(element);
}

Matrix Threads::getMatrix(Value batch, Expr number) {
  Shape shape = plan::getExtents(b, batch);
  return {plan::createView(b, batch, product(b, shape)),
          number * shape[1] * shape[2], shape[2], Expr::index(b, 1)};
}

Threads::State Threads::loop(Expr from, Expr to, Expr step,
                             ArrayRef<Expr> state,
                             function_ref<State(Expr, ArrayRef<Expr>)> body) {
  auto op = scf::ForOp::create(b, from, to, step, toValues(state),
                               [](OpBuilder &, Location, Value, ValueRange) {});
  OpBuilder::InsertionGuard outside(b);
  b.setInsertionPointToStart(op.getBody());
  scf::YieldOp::create(b, toValues(body({b, op.getInductionVar()},
                                        toExprs(b, op.getRegionIterArgs()))));
  return toExprs(b, op.getResults());
}

void Threads::loop(Expr from, Expr to, Expr step,
                   function_ref<void(Expr)> body) {
  loop(from, to, step, {}, [&](Expr i, ArrayRef<Expr>) {
    body(i);
    return State();
  });
}

Threads::State Threads::loopWhile(ArrayRef<Expr> state,
                                  function_ref<Expr(ArrayRef<Expr>)> goesOn,
                                  function_ref<State(ArrayRef<Expr>)> body) {
  SmallVector<Value> start = toValues(state);
  auto test = [&](OpBuilder &, Location, ValueRange carried) {
    scf::ConditionOp::create(b, goesOn(toExprs(b, carried)), carried);
  };
  auto iterate = [&](OpBuilder &, Location, ValueRange carried) {
    scf::YieldOp::create(b, toValues(body(toExprs(b, carried))));
  };
  return toExprs(b, scf::WhileOp::create(b, ValueRange(start).getTypes(), start,
                                         test, iterate)
                        .getResults());
}

Expr Threads::fold(Expr from, Expr to, Expr step, Expr start,
                   function_ref<Expr(Expr, Expr)> body) {
  auto next = [&](Expr i, ArrayRef<Expr> s) { return State{body(i, s[0])}; };
  return loop(from, to, step, start, next).front();
}

Threads::State Threads::loopInBatches(
    Expr from, Expr to, Expr step, State state,
    function_ref<State(ArrayRef<Expr>, ArrayRef<Expr>)> body) {
  for (int64_t size : tuning::loopBatches) {
    state.push_back(from);
    auto iterate = [&](Expr first, ArrayRef<Expr> before) {
      SmallVector<Expr> batch;
      for (int64_t n : llvm::seq(size))
        batch.push_back(addExactly(first, step * n));
      State after = body(batch, before.drop_back());
      after.push_back(first + step * size);
      return after;
    };
    state = loop(from, to - step * (size - 1), step * size, state, iterate);
    from = state.pop_back_val();
  }
  return state;
}

void Threads::update(Expr from, Expr to, Expr step,
                     function_ref<Expr(Expr)> getValue,
                     function_ref<void(Expr, Expr)> store) {
  loopInBatches(from, to, step, {}, [&](ArrayRef<Expr> batch, ArrayRef<Expr>) {
    for (auto [i, value] :
         llvm::zip_equal(batch, llvm::map_to_vector(batch, getValue)))
      store(i, value);
    return State();
  });
}

Expr Threads::sum(Expr from, Expr to, Expr start,
                  function_ref<Expr(Expr)> term) {
  auto addTerms = [&](ArrayRef<Expr> batch, ArrayRef<Expr> before) {
    State total(before);
    for (Expr i : batch)
      total[0] = term(i) + total[0];
    return total;
  };
  return loopInBatches(from, to, word(1), {start}, addTerms).front();
}

void Threads::forEach(Expr rows, Expr columns,
                      function_ref<void(Expr, Expr)> visit) {
  loop(lane, columns, word(warpSize),
       [&](Expr j) { loop(warp, rows, warps, [&](Expr i) { visit(i, j); }); });
}

void Threads::clear(const Array &array, int64_t length) {
  int64_t width =
              maxAccessBytes / plan::getElementBytes(array.getElementType()),
          vectors = length / width;
  State zeros(width, Expr::constant(b, array.getElementType(), 0));
  std::optional<int64_t> threads = count.getConstant();
  if (!threads)
    return forEach(word(vectors),
                   [&](Expr i) { array.setSeveral(i * width, zeros); });
  for (int64_t first = 0; first < vectors; first += *threads)
    array.setSeveral((thread + first) * width, zeros,
                     first + *threads > vectors ? thread < vectors - first
                                                : Expr());
}

Threads::State Threads::updateIf(Expr condition, ArrayRef<Expr> state,
                                 function_ref<State()> body) {
  return toExprs(b, buildIf(
                        condition, [&] { return toValues(body()); },
                        [&] { return toValues(state); }));
}

//===----------------------------------------------------------------------===//
// What threads do together
//===----------------------------------------------------------------------===//

void Threads::warpBarrier() { NVVM::SyncWarpOp::create(b, word(-1)); }

void Threads::teamBarrier() {
  if (blocks.is(1))
    return barrier();
  NVVM::ClusterArriveOp::create(b, b.getUnitAttr());
  waitForCluster();
}

void Threads::arriveAtCluster() {
  if (!blocks.is(1))
    NVVM::ClusterArriveRelaxedOp::create(b, b.getUnitAttr());
}

void Threads::waitForCluster() {
  if (!blocks.is(1))
    NVVM::ClusterWaitOp::create(b, b.getUnitAttr());
}

Expr Threads::ballot(Expr predicate) {
  return {b, NVVM::VoteSyncOp::create(b, b.getI32Type(), word(-1), predicate,
                                      NVVM::VoteSyncKind::ballot)};
}

/// Of the same in its own ops, LLVM makes twice the instructions.
Expr Threads::findAgreeing(Expr flag) {
  return {b, buildPtx(b,
                      "{ .reg .pred p; setp.ne.b32 p, $1, 0; "
                      "vote.sync.ballot.b32 $0, p, -1; @!p not.b32 $0, $0; }",
                      flag.get(), "=r,r", flag.getType())};
}

Threads::State Threads::shuffle(ArrayRef<Expr> values, Expr other,
                                gpu::ShuffleMode mode) {
  return toExprs(b, opk::shuffle(toValues(values), other, mode));
}

Threads::State Threads::merge(ArrayRef<Expr> state, ArrayRef<Expr> identity,
                              bool inWarp, Formula combine) {
  SmallVector<Value> values = toValues(state);
  auto all = AllReduceOp::create(b, TypeRange(values), values,
                                 getConstants(b, identity), inWarp);
  return buildCombiner(b, all, combine);
}

static SmallVector<Expr> getZeros(ArrayRef<Expr> values) {
  return llvm::map_to_vector(values, [](Expr x) { return x.like(0); });
}

static SmallVector<Expr> addEach(ArrayRef<Expr> both) {
  size_t size = both.size() / 2;
  return llvm::map_to_vector(
      llvm::seq(size), [&](size_t i) { return both[i] + both[size + i]; });
}

Threads::State Threads::sumEachInWarp(ArrayRef<Expr> values) {
  return merge(values, getZeros(values), /*inWarp=*/true, addEach);
}

std::pair<Threads::State, Threads::State>
Threads::sumBefore(ArrayRef<Expr> values, bool inWarp) {
  SmallVector<Value> own = toValues(values);
  SmallVector<Type> types(ValueRange(own).getTypes());
  llvm::append_range(types, ValueRange(own).getTypes());
  auto scan = AllScanOp::create(b, types, own,
                                getConstants(b, getZeros(values)), inWarp);
  buildRegion(b, scan.getCombiner(), types, addEach);
  return {toExprs(b, scan.getResults().take_front(own.size())),
          toExprs(b, scan.getResults().drop_front(own.size()))};
}

Expr Threads::greatest(Expr x, bool inWarp) {
  return merge(x, x.like(0), inWarp,
               [](ArrayRef<Expr> v) { return State{max(v[0], v[1])}; })
      .front();
}

Point mlir::opk::inMatrix(Point batch, Expr row, Expr column) {
  batch.append({toIndex(row), toIndex(column)});
  return batch;
}
