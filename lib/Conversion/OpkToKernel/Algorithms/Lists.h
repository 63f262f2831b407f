//===- Lists.h - Putting lists of keys in order ---------------------------===//
//
// `sort`, `top_k` and the scatters all order unsigned keys, and differ in where
// those come from and go to. Equal keys keep their order, which is that of the
// keys with their positions appended. Such a number is an *item*.
//
//===----------------------------------------------------------------------===//

#ifndef OPK_LIB_CONVERSION_OPKTOKERNEL_ALGORITHMS_LISTS_H
#define OPK_LIB_CONVERSION_OPKTOKERNEL_ALGORITHMS_LISTS_H

#include "Threads.h"

namespace mlir::opk {

/// A batch of lists of one length. Positions and ranks are i32.
struct Lists {
  Shape batch;
  Expr length;
  /// No key has more bits than `keyWidth`, or than the host value `usedWidth`.
  unsigned keyWidth;
  Expr usedWidth;
  /// How many of each list's first keys are wanted.
  Expr wanted;
  /// Gives the key at a position. Unless that `exists`, it may give any.
  function_ref<Expr(ArrayRef<Expr> list, Expr position, Expr exists)> load;
  /// Takes the key of some rank, and its position, if it `isWanted`.
  function_ref<void(ArrayRef<Expr> list, Expr rank, Expr key, Expr position,
                    Expr isWanted)>
      store;
};

/// The point at `position` in a `list` that runs along `axis`.
Point inList(ArrayRef<Expr> list, unsigned axis, Expr position);

/// Builds the launches that store the wanted keys of each list.
void orderLists(KernelBuilder &k, const Lists &lists);

// The ways to do that.

/// A bitonic network, with that many items in each thread.
void sortByNetwork(KernelBuilder &k, const Lists &lists, int64_t perThread);
/// The same, where a few lanes keep no more than the first `kept` items.
void selectByNetwork(KernelBuilder &k, const Lists &lists, int64_t kept);
/// A radix sort, with that many keys in each thread.
void sortByRadix(KernelBuilder &k, const Lists &lists, int64_t perThread);
/// The shared memory that it needs.
int64_t getRadixSortBytes(const Lists &lists, int64_t perThread);
/// A radix select, which leaves up to `capacity` items to be sorted. With
/// `bySegments`, it reads only the segments that have the best items.
void selectByRadix(KernelBuilder &k, const Lists &lists, int64_t capacity,
                   bool bySegments);
/// The shared memory that it needs.
int64_t getSelectionBytes(KernelBuilder &k, const Lists &lists,
                          int64_t capacity);

/// The format of items, which are integers of one to three words.
class Items {
public:
  Items(KernelBuilder &k, const Lists &lists, int64_t maxLength);
  /// For items that are made more often than they are compared. Unless it
  /// shares one with the key, the position has a word to itself.
  static Items inWords(KernelBuilder &k, const Lists &lists);

  unsigned getWidth() const { return keyWidth + positionWidth; }
  Type getType() const { return type; }
  Expr make(Expr key, Expr position) const;
  Expr getKey(Expr item) const;
  Expr getPosition(Expr item) const;
  /// An item that no other follows.
  Expr getLast() const;
  Expr precedes(Expr x, Expr y) const;
  /// The earlier of two items, or the later where `takesLater`.
  Expr take(Expr x, Expr y, Expr takesLater) const;
  /// The later of two items, given the `earlier`.
  Expr getLater(Expr x, Expr y, Expr earlier) const;
  Expr getEarlier(Expr x, Expr y) const {
    return take(x, y, Expr::boolean(b, false));
  }

  /// The item at a position of `list`, or the last one unless that `exists`.
  Expr load(ArrayRef<Expr> list, Expr position, Expr exists) const;
  void store(ArrayRef<Expr> list, Expr rank, Expr item, Expr isWanted) const;

private:
  const Lists &lists;
  ImplicitLocOpBuilder &b;
  unsigned keyWidth, positionWidth;
  Type type;
  bool hasFastF64;
};

/// Items in memory, with an array for each of their words.
class ItemArray {
public:
  /// `allocate` gives an array of i32.
  ItemArray(const Items &items, function_ref<Array()> allocate);

  Expr operator()(Expr i, Expr condition = {}) const;
  void set(Expr i, Expr item, Expr condition = {}) const;
  ItemArray from(Expr first) const;

private:
  Type type;
  SmallVector<Array, 3> words;
};

/// Sorts the items of each `lanes` adjacent threads, a power of two, so that
/// the first thread has the first ones. Past a warp it needs `scratch`, with
/// room for `own.size() | 1` items for each thread of the block.
Threads::State sortAcross(Threads &t, const Items &items, ArrayRef<Expr> own,
                          Expr lanes, const ItemArray &scratch);

} // namespace mlir::opk

#endif // OPK_LIB_CONVERSION_OPKTOKERNEL_ALGORITHMS_LISTS_H
