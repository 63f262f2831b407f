//===- Sort.cpp - sort and top_k as lists of keys -------------------------===//

#include "Lists.h"

#include "Conversion/OpkToKernel/Decompositions.h"
#include "Conversion/OpkToKernel/Keys.h"

using namespace mlir;
using namespace mlir::opk;

static void order(auto op, bool descends, KernelBuilder &k) {
  unsigned axis = getDimension(op);
  Shape batch = k.shapeOf(op.getX());
  Expr length = batch[axis];
  batch.erase(batch.begin() + axis);
  Expr wanted = isa<SortOp>(op) ? length
                                : k.shapeOf(k.isUsed(op.getValues())
                                                ? op.getValues()
                                                : op.getIndices())[axis];

  Keys keys(op.getX(), descends);
  auto load = [&](ArrayRef<Expr> list, Expr position, Expr exists) {
    return keys.encode(k.loadBits(op.getX(), inList(list, axis, position),
                                  unlessTrue(exists)));
  };
  auto store = [&](ArrayRef<Expr> list, Expr rank, Expr key, Expr position,
                   Expr isWanted) {
    Point at = inList(list, axis, rank);
    k.store(op.getIndices(), at,
            position.toUnsigned(k.getBuilder().getI64Type()), isWanted);
    if (!k.isUsed(op.getValues()))
      return;
    Expr value = keys.decode(key),
         isAmbiguous = isWanted & keys.isAmbiguous(key);
    if (!isAmbiguous.isFalse())
      value = select(
          isAmbiguous,
          k.loadBits(op.getX(), inList(list, axis, position), isAmbiguous),
          value);
    k.store(op.getValues(), at, value, isWanted);
  };
  orderLists(k, {batch, length, keys.getWidth(), k.constant(keys.getWidth()),
                 wanted, load, store});
}

static void sortAll(SortOp op, KernelBuilder &k) {
  order(op, op.getDescending(), k);
}

static void topK(TopKOp op, KernelBuilder &k) { order(op, op.getLargest(), k); }

void mlir::opk::addSort(Decompositions &table) {
  table.add(sortAll);
  table.add(topK);
}
