//===- AccessPattern.cpp - How an access walks memory ---------------------===//

#include "opk/Analysis/AccessPattern.h"

#include "opk/Dialect/Plan/IR/PlanOps.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/IR/Matchers.h"

namespace mlir::opk::kernel {

int64_t getVectorAlignment(MemoryAccess access, int64_t width) {
  return std::min(maxAccessBytes,
                  width * plan::getElementBytes(access.getBuffer().getType()));
}

bool isTransposed(MemoryAccess access, RunOp run) {
  OffsetOp byColumn = getOffsetAlong(access, run.getColumn());
  return hasUnitStride(getOffsetAlong(access, run.getRow())) && byColumn &&
         !hasUnitStride(byColumn);
}

MemoryAccess getMainAccess(RunOp run) {
  auto rank = [&](MemoryAccess access) {
    OffsetOp byRow = getOffsetAlong(access, run.getRow()),
             byColumn = getOffsetAlong(access, run.getColumn());
    return std::tuple(isa<StoreOp>(access), bool(byRow),
                      !mayBroadcast(byRow) && !mayBroadcast(byColumn),
                      plan::getElementBytes(access.getBuffer().getType()));
  };
  MemoryAccess main;
  for (MemoryAccess access : run.getOps<MemoryAccess>())
    if (isa<LoadOp, StoreOp>(access) &&
        getOffsetAlong(access, run.getColumn()) &&
        (!main || rank(access) > rank(main)))
      main = access;
  return main;
}

bool hasSameIndex(MemoryAccess access, MemoryAccess main) {
  return main && isa<LoadOp, StoreOp>(access) &&
         access.getIndices().front() == main.getIndices().front();
}

bool isRegular(MemoryAccess access, RunOp run) {
  OffsetOp byRow = getOffsetAlong(access, run.getRow()),
           byColumn = getOffsetAlong(access, run.getColumn());
  return llvm::all_of(
      getOffsetTerms(access.getIndices().front()), [&](Value term) {
        return (byRow && term == byRow) || (byColumn && term == byColumn) ||
               isHostValue(term);
      });
}

bool hasEvenRows(MemoryAccess access, RunOp run) {
  if (!access || !isRegular(access, run))
    return false;
  OffsetOp byRow = getOffsetAlong(access, run.getRow());
  return !byRow || byRow.getStrides().size() == 1;
}

/// How many rows of `access` are interleaved, if they and its columns make one
/// dense order that starts where the host knows.
static std::optional<Monomial> getDensePeriod(MemoryAccess access, RunOp run) {
  OffsetOp byRow = getOffsetAlong(access, run.getRow()),
           byColumn = getOffsetAlong(access, run.getColumn());
  if (!byRow || !byColumn || byColumn.getStrides().size() != 1 ||
      !isRegular(access, run))
    return std::nullopt;
  Monomial period = Monomial::of(byColumn.getStrides().front());
  ValueRange strides = byRow.getStrides();
  bool interleaves = strides.size() == 2 && isOneInteger(strides.back()) &&
                     Monomial::of(byRow.getExtents().back()) == period;
  if ((strides.size() == 1 ? period.isOne() : interleaves) &&
      Monomial::of(strides.front()) ==
          period * Monomial::of(run.getExtents()[1]))
    return period;
  return std::nullopt;
}

DenseAccesses getDenseAccesses(RunOp run) {
  DenseAccesses dense;
  for (MemoryAccess access : run.getOps<MemoryAccess>()) {
    if (!isa<LoadOp, StoreOp>(access) || access.getCondition())
      continue;
    std::optional<Monomial> period = getDensePeriod(access, run);
    if (!period || (!dense.accesses.empty() && *period != dense.period))
      continue;
    int64_t bytes = plan::getElementBytes(access.getBuffer().getType());
    dense.accesses.push_back(access);
    dense.period = *period;
    dense.widestBytes = std::max(dense.widestBytes, bytes);
  }
  return dense;
}

namespace {
/// The innermost dimensions of an offset, as far as they advance by one step.
struct Segment {
  Expr length;
  /// The segment is all of the offset's dimensions.
  Expr isUnbroken;
  /// Each segment starts a multiple of `unit` elements from the first.
  Expr keepsAlignment;
};
} // namespace

static Segment getSegment(ImplicitLocOpBuilder &b, OffsetOp offset,
                          int64_t step, int64_t unit = 1) {
  Expr yes = Expr::boolean(b, true);
  Segment segment{Expr::index(b, 1), yes, yes};
  for (size_t i = offset.getExtents().size(); i-- > 0;) {
    Expr extent(b, offset.getExtents()[i]), stride(b, offset.getStrides()[i]);
    segment.isUnbroken = segment.isUnbroken &
                         (eq(extent, 1) | eq(stride, segment.length * step));
    segment.length =
        select(segment.isUnbroken, segment.length * extent, segment.length);
    segment.keepsAlignment =
        segment.keepsAlignment &
        (segment.isUnbroken | eq(extent, 1) | eq(stride % unit, 0));
  }
  return segment;
}

Expr evaluateOffset(ImplicitLocOpBuilder &b, OffsetOp op, int64_t position) {
  Expr rest = Expr::index(b, position), offset = rest.like(0);
  for (size_t i = op.getExtents().size() - 1; i > 0; --i) {
    Expr extent = max(Expr(b, op.getExtents()[i]), 1);
    offset = offset + rest % extent * Expr(b, op.getStrides()[i]);
    rest = rest / extent;
  }
  return offset + rest * Expr(b, op.getStrides().front());
}

Expr getSegmentLength(ImplicitLocOpBuilder &b, OffsetOp offset, int64_t step) {
  return getSegment(b, offset, step).length;
}

bool isAddressOnly(Value offset) {
  return llvm::all_of(offset.getUses(), [](OpOperand &use) {
    if (auto access = dyn_cast<MemoryAccess>(use.getOwner()))
      return use.get() != access.getValue();
    return isa<ReportOp>(use.getOwner()) || isCollective(use.getOwner()) ||
           (isa<arith::AddIOp>(use.getOwner()) &&
            isAddressOnly(use.getOwner()->getResult(0)));
  });
}

std::pair<Expr, Expr> getInnermost(ImplicitLocOpBuilder &b, OffsetOp offset) {
  SmallVector<Expr> extents = toExprs(b, offset.getExtents()),
                    strides = toExprs(b, offset.getStrides());
  // With only two, a known stride is worth more than the rare shortcut.
  if (extents.size() <= 2)
    return {extents.back(), strides.back()};
  std::pair inner{extents.front(), strides.front()};
  for (auto [extent, stride] : llvm::drop_begin(llvm::zip(extents, strides))) {
    Expr isTrivial = eq(extent, 1);
    inner = {select(isTrivial, inner.first, extent),
             select(isTrivial, inner.second, stride)};
  }
  return inner;
}

Expr hasAlignedOffsets(ImplicitLocOpBuilder &b, MemoryAccess access,
                       OffsetOp along, int64_t width) {
  int64_t unit = getVectorAlignment(access, width) /
                 plan::getElementBytes(access.getBuffer().getType());
  Expr holds = getSegment(b, along, 1, unit).keepsAlignment;
  for (Value term : getOffsetTerms(access.getIndices().front()))
    if (term != along)
      holds = holds & isMultiple(b, term, unit);
  return holds;
}

VectorForms getVectorForms(ImplicitLocOpBuilder &b, OffsetOp along, Forms forms,
                           const Schedule &schedule) {
  // Whether no vector crosses from one segment into the next. After a peeled
  // head, vectors may start anywhere.
  auto holdsVectors = [&](int64_t step) {
    Segment segment = getSegment(b, along, step);
    if (schedule.peelsHead() || along.getExtents().size() == 1)
      return segment.isUnbroken;
    return segment.isUnbroken | eq(segment.length % schedule.vector, 0);
  };
  Expr no = Expr::boolean(b, false);
  VectorForms found{no, no};
  if (bitEnumContainsAny(forms, Forms::Contiguous))
    found.contiguous = holdsVectors(1);
  if (bitEnumContainsAny(forms, Forms::Straddle))
    found.broadcast = eq(getInnermost(b, along).second, 0);
  else if (bitEnumContainsAny(forms, Forms::Broadcast))
    found.broadcast = holdsVectors(0);
  return found;
}

OffsetOp getLaneOffset(MemoryAccess access, Value position,
                       function_ref<bool(Value)> varies) {
  OffsetOp along = getOffsetAlong(access, position);
  if (!along)
    return {};
  SmallVector<Value> others = getOffsetTerms(access.getIndices().front());
  others.erase(llvm::find(others, along.getResult()));
  return llvm::none_of(others, varies) ? along : OffsetOp();
}

} // namespace mlir::opk::kernel
