//===- Threads.h - Kernels that are algorithms, thread by thread ----------===//

#ifndef OPK_LIB_CONVERSION_OPKTOKERNEL_ALGORITHMS_THREADS_H
#define OPK_LIB_CONVERSION_OPKTOKERNEL_ALGORITHMS_THREADS_H

#include "opk/Conversion/OpkToKernel/KernelBuilder.h"
#include "opk/Dialect/Kernel/IR/Schedule.h"
#include "opk/Target/Info/AlgorithmTuning.h"

namespace mlir::opk {

/// A sum that is known not to wrap, so that LLVM can step an address by `y`.
Expr addExactly(Expr x, Expr y);

/// A flat buffer, from some element on.
class Array {
public:
  Array() = default;
  Array(ImplicitLocOpBuilder &b, Value buffer)
      : buffer(buffer), origin(Expr::index(b, 0)) {}

  /// An element, or 0 where `condition` is false.
  Expr operator()(Expr i, Expr condition = {}) const;
  /// Adjacent elements, of which the first is aligned to 16 bytes.
  SmallVector<Expr> getSeveral(Expr first, int64_t count,
                               Expr condition = {}) const;
  void set(Expr i, Expr value, Expr condition = {}) const;
  void setSeveral(Expr first, ArrayRef<Expr> values, Expr condition = {}) const;
  /// A load and a store by which running blocks pass an element to each other.
  Expr poll(Expr i) const;
  void post(Expr i, Expr value) const;
  void prefetch(Expr i, Expr condition) const;
  /// Adds atomically.
  void increment(Expr i, Expr amount, Expr condition = {}) const;
  /// The same, and gives what the element was.
  Expr fetchAdd(Expr i, Expr amount) const;
  /// An atomic maximum.
  void raise(Expr i, Expr value) const;
  /// As `kernel.find_digit`, of the counts that this array holds.
  std::pair<Expr, Expr> findDigit(Expr rank) const;

  Type getElementType() const { return getElementTypeOrSelf(buffer); }
  Array from(Expr first) const;
  /// This array in shared memory, as the cluster's block `rank` has it.
  Array inBlock(Expr rank) const;

private:
  Value locate(Expr i) const;

  Value buffer;
  Expr origin;
};

/// A two-dimensional array in a flat buffer. Its coordinates are i32.
class Matrix {
public:
  /// The strides are i32 too where the whole buffer is small.
  Matrix(Value buffer, Expr origin, Expr rowStride, Expr columnStride)
      : buffer(buffer), origin(origin), rowStride(rowStride),
        columnStride(columnStride) {}

  Expr operator()(Expr row, Expr column, Expr condition = {}) const;
  void set(Expr row, Expr column, Expr value, Expr condition = {}) const;

  Type getElementType() const { return getElementTypeOrSelf(buffer); }
  /// The submatrix whose first element is at `row` and `column`.
  Matrix from(Expr row, Expr column) const {
    return {buffer, locate(row, column), rowStride, columnStride};
  }
  Matrix transposedIf(Expr condition) const {
    return {buffer, origin, select(condition, columnStride, rowStride),
            select(condition, rowStride, columnStride)};
  }

private:
  Expr locate(Expr row, Expr column) const;

  Value buffer;
  Expr origin, rowStride, columnStride;
};

/// The threads that do one task: a block of whole warps, or a cluster of such.
struct Team {
  Expr blockSize;
  int64_t maxBlockSize = 0;
  /// The blocks that an SM must have registers for.
  int64_t occupancy = 1;
  /// Null for no cluster.
  Expr blocks = {};
};

/// While it lives, the op's builder builds what one thread does for one of a
/// number of tasks.
class Threads {
public:
  Threads(KernelBuilder &k, StringRef stage, Expr tasks, const Team &team);
  Threads(KernelBuilder &k, StringRef stage, Expr tasks, Expr blockSize,
          int64_t maxBlockSize)
      : Threads(k, stage, tasks, Team{blockSize, maxBlockSize}) {}
  Threads(KernelBuilder &k, StringRef stage, Expr tasks, int64_t blockSize)
      : Threads(k, stage, tasks, Team{k.constant(blockSize)}) {}
  Threads(const Threads &) = delete;
  Threads &operator=(const Threads &) = delete;
  ~Threads() = default;

  /// An index.
  Expr task;
  /// These are i32, as are the bounds of loops.
  Expr thread, count, lane, warp, warps;
  /// Which of its cluster's blocks this is, and how many those are.
  Expr block, blocks;
  Expr word(int64_t number) {
    return Expr::constant(b, b.getI32Type(), number);
  }
  Expr word(Expr number) { return number.to(b.getI32Type()); }

  /// An array in shared memory, whose `length` is a host value.
  Array share(Type element, Expr length);
  Array share(Type element, int64_t length) {
    return share(element, Expr::index(b, length));
  }
  /// A matrix in shared memory, whose columns spread over the banks.
  Matrix share(Type element, Expr rows, Expr columns);
  /// The bytes that it takes.
  static Expr getSharedBytes(Type element, Expr rows, Expr columns);
  /// The matrix `number` of a dense batch.
  Matrix getMatrix(Value batch, Expr number);

  using State = SmallVector<Expr>;
  State loop(Expr from, Expr to, Expr step, ArrayRef<Expr> state,
             function_ref<State(Expr, ArrayRef<Expr>)> body);
  void loop(Expr from, Expr to, Expr step, function_ref<void(Expr)> body);
  State loopWhile(ArrayRef<Expr> state,
                  function_ref<Expr(ArrayRef<Expr>)> goesOn,
                  function_ref<State(ArrayRef<Expr>)> body);
  /// A loop whose state is one value.
  Expr fold(Expr from, Expr to, Expr step, Expr start,
            function_ref<Expr(Expr, Expr)> body);
  /// A loop that stores what it computes. Several iterations load before any
  /// stores, so that their loads overlap.
  void update(Expr from, Expr to, Expr step, function_ref<Expr(Expr)> getValue,
              function_ref<void(Expr, Expr)> store);
  /// `start` plus a term for each number from `from` up to `to`.
  Expr sum(Expr from, Expr to, Expr start, function_ref<Expr(Expr)> term);
  /// The block's threads share out the numbers below `end`.
  void forEach(Expr end, function_ref<void(Expr)> visit) {
    loop(thread, end, count, visit);
  }
  /// Its warps share out the rows, and their lanes the columns.
  void forEach(Expr rows, Expr columns, function_ref<void(Expr, Expr)> visit);
  /// `state`, as `body` changes it if `condition` holds.
  State updateIf(Expr condition, ArrayRef<Expr> state,
                 function_ref<State()> body);
  /// Zeroes an array in shared memory, which is whole vectors.
  void clear(const Array &array, int64_t length);

  void barrier() { gpu::BarrierOp::create(b); }
  /// Orders a warp's accesses to memory.
  void warpBarrier();
  /// A barrier of the whole team, and its two halves.
  void teamBarrier();
  void arriveAtCluster();
  void waitForCluster();

  /// A bit for each lane whose `predicate` holds.
  Expr ballot(Expr predicate);
  /// A bit for each lane whose `flag` is 0 if this one's is, and not if not.
  Expr findAgreeing(Expr flag);
  State shuffle(ArrayRef<Expr> values, Expr other, gpu::ShuffleMode mode);

  /// Merges the states of a warp, or of the block, and gives each the result.
  State merge(ArrayRef<Expr> state, ArrayRef<Expr> identity, bool inWarp,
              kernel::Formula combine);
  Expr sumInWarp(Expr x) { return sumEachInWarp(x).front(); }
  State sumEachInWarp(ArrayRef<Expr> values);
  /// The sums of `values` over the earlier threads, and over them all.
  std::pair<State, State> sumBefore(ArrayRef<Expr> values, bool inWarp);
  /// The maximum of numbers that are not negative. NaN wins.
  Expr greatest(Expr x, bool inWarp);

private:
  /// A loop whose iterations each take several numbers, so that their loads
  /// overlap.
  State loopInBatches(Expr from, Expr to, Expr step, State state,
                      function_ref<State(ArrayRef<Expr>, ArrayRef<Expr>)> body);

  ImplicitLocOpBuilder &b;
  OpBuilder::InsertionGuard guard;
};

Expr countOnes(Expr x);
Expr countLeadingZeros(Expr x);
/// The number of the lowest bit that is set.
Expr findFirstOne(Expr x);

/// `batch`, and then an element of a matrix.
Point inMatrix(Point batch, Expr row, Expr column);

} // namespace mlir::opk

#endif // OPK_LIB_CONVERSION_OPKTOKERNEL_ALGORITHMS_THREADS_H
