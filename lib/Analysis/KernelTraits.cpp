//===- KernelTraits.cpp - What scheduling needs to know of a kernel -------===//

#include "opk/Analysis/KernelTraits.h"

#include "opk/Analysis/ArgReductions.h"

#include "opk/Analysis/AccessPattern.h"
#include "opk/Analysis/Dependences.h"
#include "opk/Dialect/Plan/IR/PlanOps.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::opk;
using namespace mlir::opk::kernel;

/// The bytes of registers that a value takes. An index is recomputed instead.
static int64_t getRegisterBytes(Type type) {
  return type.isIntOrFloat() ? plan::getElementBytes(type) : 0;
}

static int64_t getResidentBytes(RunOp run,
                                ArrayRef<SmallVector<Operation *>> sweeps) {
  DenseSet<Operation *> byRow = getDependents(run.getRow()),
                        byColumn = getDependents(run.getColumn());
  llvm::MapVector<Operation *, size_t> firstSweeps;
  for (auto [number, roots] : llvm::enumerate(sweeps))
    for (Operation *op : getSlice(*run.getBody(), roots, reducesRow))
      if (byColumn.contains(op))
        firstSweeps.insert(
            {op, isa<LoadOp>(op) && byRow.contains(op) ? 0 : number});

  SmallVector<int64_t> resident(sweeps.size());
  for (auto [op, first] : firstSweeps) {
    size_t last = first;
    for (Operation *user : op->getUsers())
      last = std::max(last, firstSweeps.lookup(user));
    for (size_t number = first; number < last && !reducesRow(op); ++number)
      resident[number] += getRegisterBytes(op->getResult(0).getType());
  }
  return *llvm::max_element(resident);
}

/// The workspace is sized before a caller's strides are known, so no schedule's
/// sizes may depend on them.
static Expr countAdjacent(ImplicitLocOpBuilder &b, OffsetOp offset) {
  if (llvm::none_of(offset.getStrides(), plan::dependsOnStrides))
    return getSegmentLength(b, offset, 1);
  return hasUnitStride(offset) ? Expr(b, offset.getExtents().back())
                               : Expr::index(b, 1);
}

/// Whether `run` is a plain reduction that streams both `transposed` and a
/// tensor whose columns are adjacent.
static bool reducesTwoLayouts(RunOp run, MemoryAccess transposed) {
  auto isStreamed = [&](MemoryAccess access) {
    return llvm::all_of(run.getCoordinates(), [&](Value position) {
      OffsetOp offset = getOffsetAlong(access, position);
      return offset && !matchPattern(offset.getStrides().back(), m_Zero());
    });
  };
  return !hasCollectivesBut<ReduceOp>(run) && isStreamed(transposed) &&
         llvm::any_of(run.getOps<MemoryAccess>(), [&](MemoryAccess access) {
           return isStreamed(access) &&
                  hasUnitStride(getOffsetAlong(access, run.getColumn())) &&
                  !hasUnitStride(getOffsetAlong(access, run.getRow()));
         });
}

KernelTraits::KernelTraits(ImplicitLocOpBuilder &b, RunOp run)
    : rows(b, run.getExtents()[0]), columns(b, run.getExtents()[1]) {
  for (ScanOp scan : run.getOps<ScanOp>())
    for (Type type : scan.getResultTypes())
      scanBytes += getRegisterBytes(type);
  SmallVector<SmallVector<Operation *>> passes = getSweeps(run);
  sweeps = passes.size();
  for (ArrayRef<Operation *> pass : passes) {
    int64_t bytes = 0;
    for (Operation *op :
         llvm::make_filter_range(pass, llvm::IsaPred<ReduceOp>)) {
      for (Type type : op->getResultTypes())
        bytes += getRegisterBytes(type);
      if (isArgReduction(cast<ReduceOp>(op)))
        bytes -= 4;
    }
    stateBytes = std::max(stateBytes, bytes);
  }
  for (OffsetOp offset : run.getOps<OffsetOp>()) {
    auto isDynamic = [](Value v) { return !matchPattern(v, m_Constant()); };
    hasDynamicSegments |=
        offset.getExtents().size() > 1 &&
        llvm::any_of(offset.getExtents(), isDynamic) &&
        getConstantIntValue(offset.getExtents().back()).value_or(1) %
                maxAccessBytes !=
            0;
  }
  storesByRow = llvm::any_of(run.getOps<StoreOp>(), [&](Operation *store) {
    return !llvm::is_contained(passes.back(), store);
  });
  // Sums down the columns take their terms at once, if those need no sweep.
  DenseMap<Operation *, unsigned> levels = getLevels(run);
  for (Operation *sum : run.getOps<ColumnSumOp>()) {
    if (levels[sum] != 0)
      continue;
    llvm::erase(passes.back(), sum);
    passes.front().push_back(sum);
  }
  residentBytes = std::max(residentBytes, getResidentBytes(run, passes));
  for (Operation *op : getDependents(run.getColumn()))
    if (!isa<arith::IndexCastOp>(op))
      for (Type type : op->getResultTypes())
        valueBytes = std::max(valueBytes, getRegisterBytes(type));

  MemoryAccess main = getMainAccess(run);
  OffsetOp mainByRow = main ? getOffsetAlong(main, run.getRow()) : OffsetOp(),
           mainByColumn =
               main ? getOffsetAlong(main, run.getColumn()) : OffsetOp();
  adjacentRows = mainByRow ? countAdjacent(b, mainByRow) : rows;
  adjacentColumns = main ? countAdjacent(b, mainByColumn) : columns;
  scatters = isa_and_present<StoreOp>(main.getOperation()) &&
             !hasUnitStride(mainByColumn);
  isColumnar =
      Expr::boolean(b, !rows.is(1) && (columns.is(1) ||
                                       (main && !hasUnitStride(mainByColumn))));
  isFlat = !hasCollectives(run) && rows.is(1) &&
           (columns.is(1) || !passes.back().empty());
  for (LoadOp load : run.getOps<LoadOp>()) {
    if (isTransposed(load, run) &&
        (!hasCollectives(run) || reducesTwoLayouts(run, load))) {
      isTranspose = true;
      adjacentRows = countAdjacent(b, getOffsetAlong(load, run.getRow()));
    }
  }
  // A broadcast gradient may keep or reduce its innermost dimension.
  if (hasUnitStride(mainByRow) && hasUnitStride(mainByColumn))
    isColumnar = eq(adjacentColumns, 1) & (rows > 1);

  readsAlongRows = Expr::boolean(b, false);
  for (MemoryAccess access : run.getOps<MemoryAccess>()) {
    OffsetOp byRow = getOffsetAlong(access, run.getRow()),
             byColumn = getOffsetAlong(access, run.getColumn());
    if (isa<LoadOp>(access) && byColumn) {
      ++loads;
      stridedLoads +=
          getConstantIntValue(byColumn.getStrides().back()).value_or(1) > 1;
      readsAlongRows =
          readsAlongRows | ne(Expr(b, byColumn.getStrides().back()), 0);
    }
    hasMatches |= access != main && hasSameIndex(access, main);
    hasWindows |= isa<LoadOp>(access) && access.getCondition();
    // What is broadcast along the innermost dimension takes no vector.
    bool isStreamed =
        (byRow || rows.is(1)) &&
        (byColumn ? !matchPattern(byColumn.getStrides().back(), m_Zero())
                  : columns.is(1));
    streams += isStreamed;
    streamedLoads += isStreamed && isa<LoadOp>(access);
    if (isStreamed) {
      int64_t bytes = plan::getElementBytes(access.getBuffer().getType());
      elementBytes = std::max(elementBytes, bytes);
      streamedBytes += isa<LoadOp>(access) ? bytes : 0;
      narrowestBytes = std::min(narrowestBytes, bytes);
    }
    if (byColumn)
      hasDynamicLayout |= !llvm::all_of(byColumn.getStrides(), [](Value v) {
        return matchPattern(v, m_Constant());
      });
  }
  hasShortSegments = Expr::boolean(b, false);
  if (mainByRow && hasUnitStride(mainByColumn) &&
      mainByColumn.getExtents().size() > 1 &&
      llvm::none_of(mainByRow.getStrides(), plan::dependsOnStrides))
    hasShortSegments = ((adjacentColumns > 1) | !isColumnar) &
                       (adjacentColumns * elementBytes < sectorBytes) &
                       (adjacentColumns < columns) &
                       eq(getInnermost(b, mainByRow).second, adjacentColumns);
  if (DenseAccesses dense = getDenseAccesses(run);
      llvm::is_contained(dense.accesses, main))
    period = dense.period.build(b);
  if (isFlat)
    measureSegments(b, run);
  else
    findLookups(run);
}

void KernelTraits::findLookups(RunOp run) {
  DenseSet<Operation *> byRow = getDependents(run.getRow()),
                        byColumn = getDependents(run.getColumn());
  for (LoadOp load : run.getOps<LoadOp>()) {
    for (Operation *user : getDependents(load.getResult())) {
      if (byColumn.contains(load))
        looksUpInRow |= isa<LoadOp>(user);
      else if (byRow.contains(load))
        worksOnRows |= !byColumn.contains(user) && !isa<arith::ExtFOp>(user);
    }
  }
}

void KernelTraits::measureSegments(ImplicitLocOpBuilder &b, RunOp run) {
  readElements = segmentBits = storeBits = Expr::index(b, 0);
  hasTinySegments = Expr::boolean(b, false);
  for (MemoryAccess access : run.getOps<MemoryAccess>()) {
    OffsetOp offset = getOffsetAlong(access, run.getColumn());
    if (offset && isa<LoadOp>(access))
      readElements =
          readElements + product(b, plan::getExtents(b, access.getBuffer()));
    if (offset && isa<LoadOp>(access) && offset.getExtents().size() > 1 &&
        llvm::none_of(offset.getStrides(), plan::dependsOnStrides)) {
      Expr length =
          max(getSegmentLength(b, offset, 0), getSegmentLength(b, offset, 1));
      hasTinySegments =
          hasTinySegments | (length * elementBytes < maxAccessBytes);
    }
    if (!hasUnitStride(offset))
      continue;
    if (offset.getExtents().size() == 1) {
      if (isa<StoreOp>(access))
        for (Value term : getOffsetTerms(access.getIndices().front()))
          knownStoreStart |= getConstantIntValue(term).value_or(0);
      continue;
    }
    Expr length = countAdjacent(b, offset);
    Expr isBroken = ne(length, columns), bits = length;
    if (isa<StoreOp>(access) || access.getCondition()) {
      for (Value stride : offset.getStrides().drop_back())
        if (!plan::dependsOnStrides(stride))
          bits = bits | select(eq(Expr(b, stride), 1), 0, Expr(b, stride));
      for (Value term : getOffsetTerms(access.getIndices().front()))
        if (!run.getRegion().isAncestor(term.getParentRegion()) &&
            !plan::dependsOnStrides(term))
          bits = bits | Expr(b, term);
    }
    if (isa<StoreOp>(access))
      storeBits = storeBits | select(isBroken, bits, 0);
    else // A segment of one is a broadcast.
      isBroken = isBroken & (length > 1);
    segmentBits = segmentBits | select(isBroken, bits, 0);
    segments.emplace_back(length, isBroken);
  }
}
