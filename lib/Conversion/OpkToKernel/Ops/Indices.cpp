//===- Indices.cpp - Gathers and one_hot as kernels -----------------------===//

#include "Indices.h"

#include "Conversion/OpkToKernel/Decompositions.h"

using namespace mlir;
using namespace mlir::opk;

void mlir::opk::checkIfEmpty(ArrayRef<Expr> shape, ArrayRef<Expr> result,
                             KernelBuilder &k,
                             function_ref<void(ArrayRef<Expr>)> check) {
  Expr hasIndices = ne(k.product(shape), 0), isEmpty = k.boolean(false);
  for (Expr extent : result)
    if (llvm::none_of(shape, [&](Expr x) { return x.isSameAs(extent); }))
      isEmpty = isEmpty | eq(extent, 0);
  k.when(isEmpty & hasIndices, [&] { check(k.over(shape)); });
}

namespace {
/// Coordinates that indices give, and whether they are all in range.
struct Entry {
  Point coordinates;
  Expr isValid;
};
} // namespace

/// The entry at `at`, which leaves out any dimension of `indices` that runs
/// over the coordinates. Those have these `extents`.
static Entry findEntry(Value indices, ArrayRef<Expr> at, ArrayRef<Expr> extents,
                       KernelBuilder &k) {
  Entry entry{{}, k.boolean(true)};
  for (auto [i, extent] : llvm::enumerate(extents)) {
    Point place(at);
    place.resize(k.shapeOf(indices).size(), k.constant(int64_t(i)));
    Expr fits = isBelow(entry.coordinates.emplace_back(
                            wrapIndex(loadIndex(indices, place, k), extent)),
                        extent);
    k.reportAt(!fits, k.flatten(at) * extents.size() + i, outOfRange);
    entry.isValid = entry.isValid & fits;
  }
  return entry;
}

/// The indices run over `rank` dimensions of the result from `first` on. They
/// name `depth` dimensions of `x`, which take the place of all but `shared` of
/// those.
static void gatherEntries(auto op, size_t first, size_t rank, size_t shared,
                          size_t depth, KernelBuilder &k) {
  Shape x = k.shapeOf(op.getX()), y = k.shapeOf(op.getY());
  auto find = [&](ArrayRef<Expr> at) {
    return findEntry(op.getIndices(), at,
                     ArrayRef(x).slice(first + shared, depth), k);
  };
  checkIfEmpty(ArrayRef(y).slice(first, rank), y, k, find);
  Point at = k.over(y);
  Entry entry = find(ArrayRef(at).slice(first, rank));
  k.store(
      op.getY(), at,
      k.loadBits(op.getX(),
                 replace(at, first + shared, rank - shared, entry.coordinates),
                 entry.isValid));
}

static void gather(GatherOp op, KernelBuilder &k) {
  gatherEntries(op, getDimension(op), op.getIndices().getType().getRank(),
                /*shared=*/0, /*depth=*/1, k);
}

static void gatherNd(GatherNdOp op, KernelBuilder &k) {
  gatherEntries(op, /*first=*/0, op.getIndices().getType().getRank() - 1,
                op.getBatchDims(), op.getDepth(), k);
}

static void gatherAlong(GatherAlongOp op, KernelBuilder &k) {
  unsigned axis = getDimension(op);
  Point at = k.over(k.shapeOf(op.getY()));
  Entry entry = findEntry(op.getIndices(), at, k.shapeOf(op.getX())[axis], k);
  k.store(op.getY(), at,
          k.loadBits(op.getX(), replace(at, axis, 1, entry.coordinates),
                     entry.isValid));
}

static void oneHot(OneHotOp op, KernelBuilder &k) {
  Shape shape = k.shapeOf(op.getY());
  auto getIndex = [&](ArrayRef<Expr> at) {
    Expr index = loadIndex(op.getIndices(), at, k);
    if (!op.getAllowOutOfRange())
      k.report(!isBelow(index, shape.back()), at, outOfRange);
    return index;
  };
  if (!op.getAllowOutOfRange())
    checkIfEmpty(k.shapeOf(op.getIndices()), shape, k, getIndex);

  Point at = k.over(shape);
  k.store(
      op.getY(), at,
      toNumber(eq(getIndex(ArrayRef(at).drop_back()), at.back()), op.getY()));
}

void mlir::opk::addIndexing(Decompositions &table) {
  table.add(gather);
  table.add(gatherAlong);
  table.add(gatherNd);
  table.add(oneHot);
}
