//===- Scatter.h - What the ways to scatter share -------------------------===//

#ifndef OPK_LIB_CONVERSION_OPKTOKERNEL_OPS_SCATTER_H
#define OPK_LIB_CONVERSION_OPKTOKERNEL_OPS_SCATTER_H

#include "Accumulators.h"

#include "Conversion/OpkToKernel/Algorithms/Lists.h"

namespace mlir::opk {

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

  /// The number of an update's place, or that after the last if it is not
  /// written.
  Expr numberPlace(ArrayRef<Expr> list, Expr position, Expr exists);

  /// `owners` may say which position writes each place.
  void scatterUnique(Value owners = {});
  int64_t getFewUpdates() {
    return combine == "set" ? tuning::fewSettings : warpSize;
  }
  void scatterFew();
  /// A point of the updates, less the axis, and whether there is one.
  using Column = std::pair<Point, Expr>;
  Threads::State combineFew(Threads &t, Expr run, ArrayRef<Expr> place,
                            ArrayRef<Column> columns);
  Expr findOwner(ArrayRef<Expr> list, Expr place) {
    return flatten(k.getBuilder(), inLists(list, place),
                   inLists(batch, k.product(extents)));
  }
  Value claimPlaces();
  void sortIndices();
  void setLast();
  class Walk;
  void combineRuns();

  KernelBuilder &k;
  Value x, indices, updates, y;
  StringRef combine;
  bool isUnique, hasLines;
  unsigned axis;
  Expr skip;
  /// Of the updates, of the dimensions that are named, and of the lists.
  Shape shape, extents, batch;
  /// The sorted lists.
  Value places, positions;
  /// The levels above those, and for each value of a state, their tails.
  Expr levels;
  SmallVector<Value> tails;
};

} // namespace mlir::opk

#endif // OPK_LIB_CONVERSION_OPKTOKERNEL_OPS_SCATTER_H
