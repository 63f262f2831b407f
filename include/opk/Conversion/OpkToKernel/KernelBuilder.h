//===- KernelBuilder.h - What decompositions are written with -------------===//

#ifndef OPK_CONVERSION_OPKTOKERNEL_KERNELBUILDER_H
#define OPK_CONVERSION_OPKTOKERNEL_KERNELBUILDER_H

#include "opk/Dialect/Kernel/IR/KernelOps.h"
#include "opk/Dialect/Opk/IR/OpkOps.h"
#include "opk/Target/Info/TargetInfo.h"

namespace mlir::opk {

/// A coordinate for each dimension of a domain or a tensor.
using Point = SmallVector<Expr, 4>;

/// The row-major number of `point` in `shape`, and the point of a `number`.
Expr flatten(ImplicitLocOpBuilder &b, ArrayRef<Expr> point,
             ArrayRef<Expr> shape);
Point unflatten(Expr number, ArrayRef<Expr> shape);

/// `point`, with `count` coordinates from `first` on replaced by `others`.
Point replace(ArrayRef<Expr> point, size_t first, size_t count,
              ArrayRef<Expr> others);

/// What the kernels of one module have in common.
struct DecompositionState {
  const TargetInfo *target = nullptr;
  /// The buffer that holds each tensor. A result that is not used has none.
  DenseMap<Value, Value> buffers;
  /// For a tensor that is returned or carried in place, the buffer that it
  /// replaces.
  DenseMap<Value, Value> mayOverwrite;
  /// The tensors whose elements a result depends on. Only their ops can raise a
  /// data error, even if no kernel turns out to read them.
  DenseSet<Value> computed;
  /// The entries of the module's `kernel.data_errors`.
  SmallVector<Attribute> dataErrors;

  /// Whether any result of `op` is `computed`.
  bool computes(Operation *op) const;
  /// Adds an entry, and returns its number.
  size_t addDataError(Operation *op, StringRef message);
};

/// Builds the kernels for one op, each as a formula at one point of a domain.
class KernelBuilder : public ShapeBuilder {
public:
  KernelBuilder(ImplicitLocOpBuilder &b, Operation *op,
                DecompositionState &state);

  ImplicitLocOpBuilder &getBuilder() { return b; }
  const TargetInfo &getTarget() const { return *state.target; }
  Expr host(Value scalar) { return {b, scalar}; }
  Expr boolean(bool holds) { return Expr::boolean(b, holds); }

  //===--------------------------------------------------------------------===//
  // Tensors
  //===--------------------------------------------------------------------===//

  Shape shapeOf(Value tensor) override;
  bool isUsed(Value result) { return bool(bufferOf(result)); }
  /// Stands for `tensor` in the methods below, with other extents.
  Value reshape(Value tensor, ArrayRef<Expr> shape);
  /// The same, for memory that the op's kernels pass values in.
  Value temporary(Type element, ArrayRef<Expr> shape);

  //===--------------------------------------------------------------------===//
  // Kernels
  //===--------------------------------------------------------------------===//

  /// Opens a kernel, and returns the point that its body computes. `keepsRow`
  /// is that of `openKernel`.
  Point over(ArrayRef<Expr> shape, const llvm::SmallBitVector &reduced = {},
             bool keepsRow = false);
  /// Opens a kernel that reduces `tensor` along an op's `axes`, or its `axis`.
  Point overAxes(Value tensor, std::optional<ArrayAttr> axes);
  Point overAxes(Value tensor, IntegerAttr axis);
  /// Opens a kernel for a scan, a histogram or a radix select along `axis`, or
  /// along all axes. Its row has a dimension even if it has one element.
  Point overRows(Value tensor, IntegerAttr axis = {});

  /// Runs the kernel that `build` opens only if the host value `condition`
  /// holds. An op with several kernels opens all but the last in this way.
  void when(Expr condition, function_ref<void()> build);
  /// Kernels, and the host condition under which they may run.
  struct Option {
    Expr condition;
    function_ref<void()> build;
  };
  /// Runs the first option whose condition holds, and whose clusters the GPU
  /// can place. The last must have no clusters, and its condition must be true.
  void choose(ArrayRef<Option> options);
  /// Runs the kernel of `inPlace` if `result` is given the buffer of `operand`,
  /// and that of `otherwise` if not.
  void whenInPlace(Value operand, Value result, function_ref<void()> inPlace,
                   function_ref<void()> otherwise);

  /// Runs the kernels of `build` for each number below the host value `count`.
  void repeat(Expr count, function_ref<void(Expr)> build);

  /// The row-major number of `point` among the dimensions that it runs over.
  Expr flatten(ArrayRef<Expr> point);
  /// The index in a reduction's result for the row of `point`.
  Point rowOf(ArrayRef<Expr> point, bool keepdim = false);
  /// The same for any `reduced` dimensions, whatever this kernel reduces.
  Point rowOf(ArrayRef<Expr> point, const llvm::SmallBitVector &reduced,
              bool keepdim);
  /// The number of elements in a row, as a host value.
  Expr getRowLength();

  //===--------------------------------------------------------------------===//
  // Memory
  //===--------------------------------------------------------------------===//

  /// An element of `tensor`, as stored, or 0 where a `condition` is false. `at`
  /// has its rank.
  Expr loadBits(Value tensor, ArrayRef<Expr> at, Value condition = {});
  /// The same, in the type that arithmetic on it is done in.
  Expr load(Value tensor, ArrayRef<Expr> at, Value condition = {});
  /// The index in `tensor`, broadcast to the last dimensions of `point`.
  Point broadcastIndex(Value tensor, ArrayRef<Expr> point);
  Expr loadBroadcast(Value tensor, ArrayRef<Expr> point) {
    return load(tensor, broadcastIndex(tensor, point));
  }
  /// Rounds `value` to the type of `result`, and stores it if that is used.
  void store(Value result, ArrayRef<Expr> at, Expr value, Expr condition = {});
  /// Stores the sum over all rows of `value`.
  void storeColumnSum(Value result, ArrayRef<Expr> at, Expr value);
  /// Raises a data error where `fault` holds, at the number of `point`.
  void report(Expr fault, ArrayRef<Expr> point, StringRef message) {
    reportAt(fault, flatten(point), message);
  }
  /// The same at any index. A `condition` that is per row saves testing
  /// elements.
  void reportAt(Expr fault, Expr index, StringRef message,
                Value condition = {});

  //===--------------------------------------------------------------------===//
  // Reductions along a row
  //===--------------------------------------------------------------------===//

  using Combiner = function_ref<Expr(Expr, Expr)>;
  /// `combine` is associative and commutative, and `identity` is a constant.
  Expr fold(Expr x, Expr identity, Combiner combine);
  Expr sum(Expr x) { return fold(x, x.like(0), std::plus<>()); }
  /// Two sums for the price of one all-reduce.
  std::pair<Expr, Expr> sums(Expr x, Expr y);
  /// The reciprocal of the row's length, which makes a sum a mean.
  Expr perElement(Type type);

  /// Folds a state whose values depend on each other. `combine` takes two
  /// states, and `rescale` is that of `kernel.reduce`.
  SmallVector<Expr> foldJointly(ArrayRef<Expr> state, ArrayRef<Expr> identity,
                                kernel::Formula combine,
                                kernel::Formula rescale = nullptr);

  /// One value of a reduction's state.
  struct Part {
    Expr value, identity;
    Combiner combine;
  };
  /// Folds a reference, and a term that is relative to it, in one pass, as
  /// online softmax does its maximum and its sum. `rescale(term, from, to)`
  /// makes a term relative to another reference.
  std::pair<Expr, Expr>
  foldRelative(Part reference, Part term,
               function_ref<Expr(Expr, Expr, Expr)> rescale);

  //===--------------------------------------------------------------------===//
  // Other collectives. A kernel has only one kind of these.
  //===--------------------------------------------------------------------===//

  /// For each element, the merged state of those before it. `combine` takes the
  /// earlier state and then the later one.
  SmallVector<Expr> scan(ArrayRef<Expr> state, ArrayRef<Expr> identity,
                         bool reverse, kernel::Formula combine);
  /// Stores in `counts` how many elements of the one row are in each bin.
  void binCount(Value counts, Expr bin, Expr isCounted);
  /// As `kernel.radix_select`: the digit at `rank`, and the rank among its
  /// elements.
  std::pair<Expr, Expr> radixSelect(Expr digit, Expr isCandidate, Expr rank);

  StringRef getName() { return current->getName().stripDialect(); }

private:
  Value bufferOf(Value tensor);
  Expr getIndexInRow();
  SmallVector<Expr> foldEach(ArrayRef<Part> parts,
                             kernel::Formula rescale = nullptr);

  DecompositionState &state;
  /// Stands before all that is built for the op.
  Operation *start;
  kernel::RunOp run;
  llvm::SmallBitVector reducedDimensions;
  StringRef lastMessage;
};

/// The attributes of `constants`.
ArrayAttr getConstants(Builder &b, ArrayRef<Expr> constants);

/// Gives a reduction or a scan its combiner, and returns its results.
SmallVector<Expr> buildCombiner(ImplicitLocOpBuilder &b, kernel::Reduction op,
                                kernel::Formula combine);

/// `KernelBuilder::foldJointly`, in the kernel that `b` is in.
SmallVector<Expr> buildReduce(ImplicitLocOpBuilder &b, ArrayRef<Expr> state,
                              ArrayRef<Expr> identity, kernel::Formula combine,
                              kernel::Formula rescale = nullptr);

/// Opens a kernel over the dimensions of `shape` that are not known to be 1,
/// and moves `b` into it. With `keepsRow`, the last reduced one stays anyway.
std::pair<kernel::RunOp, Point>
openKernel(ImplicitLocOpBuilder &b, StringRef label, ArrayRef<Expr> shape,
           const llvm::SmallBitVector &reduced = {}, bool keepsRow = false);

/// Inserts a kernel that copies `source` to `target`, which has the same
/// extents.
void buildCopy(ImplicitLocOpBuilder &b, Value source, Value target);

} // namespace mlir::opk

#endif // OPK_CONVERSION_OPKTOKERNEL_KERNELBUILDER_H
