//===- Statistics.cpp - Counting and selection as kernels -----------------===//

#include "Conversion/OpkToKernel/Decompositions.h"
#include "Conversion/OpkToKernel/Keys.h"
#include "opk/Dialect/Plan/IR/PlanOps.h"
#include "opk/Target/Info/AlgorithmTuning.h"

#include <cmath>
#include <limits>

using namespace mlir;
using namespace mlir::opk;

//===----------------------------------------------------------------------===//
// histogram
//===----------------------------------------------------------------------===//

static Expr fma(Expr a, Expr b, Expr c) { return a.make<math::FmaOp>(a, b, c); }

/// `x / y`, correctly rounded where neither is near the ends of the range, from
/// a reciprocal that all elements share.
static Expr divideByShared(Expr x, Expr y) {
  if (APFloat(y.getFloatConstant().value_or(0)).getExactInverse(nullptr))
    return x * (1 / y);
  Expr reciprocal = 1 / y, guess = x * reciprocal;
  return fma(fma(-guess, y, x), reciprocal, guess);
}

/// The contract's formula, in the type of `v`. A power of two keeps it away
/// from overflow and underflow, and changes no rounding.
static Expr getFloatBin(Expr v, Expr low, Expr high, Expr bins) {
  Expr count = bins.to(v.getType()), isPoint = eq(low, high);
  // Only small numbers can differ by so little, but any can be equal.
  Expr scale = select((high - low < 0x1p-60) & !isPoint,
                      v.like(v.getType().isF64() ? 0x1p500 : 0x1p100),
                      select(high - low < 0x1p60, v.like(1), 0x1p-40));
  // A range of one number has its elements in the middle bin.
  Expr distance = v * scale - low * scale;
  Expr position = divideByShared(
      isPoint.isFalse() ? distance * count
                        : fma(distance, count,
                              select(isPoint, (bins / 2).to(v.getType()), 0)),
      select(isPoint, 1, high * scale - low * scale));
  // What is out of range gets any bin, and is not counted.
  Type i32 = v.getBuilder().getI32Type();
  Expr bin = position.make<arith::FPToUIOp>(i32, position);
  return lesserUnsigned(bin, (bins - 1).to(i32));
}

/// Whether `a * b < c * d`, for unsigned numbers whose products need 128 bits.
static Expr isProductBelow(Expr a, Expr b, Expr c, Expr d) {
  auto multiply = [&builder = a.getBuilder()](Expr x, Expr y) {
    return toExprs(builder,
                   arith::MulUIExtendedOp::create(builder, x, y).getResults());
  };
  SmallVector<Expr> left = multiply(a, b), right = multiply(c, d);
  return select(eq(left[1], right[1]), isBelow(left[0], right[0]),
                isBelow(left[1], right[1]));
}

/// Estimates the quotient in f64, which is at most one off, and corrects it.
static Expr getExactBin(Expr v, Expr low, Expr high, Expr bins) {
  Type f64 = v.getBuilder().getF64Type();
  auto toFloat = [&](Expr x) { return x.make<arith::UIToFPOp>(f64, x); };
  Expr distance = v - low, range = high - low, count = bins.to(v.getType());
  Expr guess = minNum(toFloat(distance) * (count.to(f64) / toFloat(range)),
                      count.to(f64))
                   .to(v.getType());
  Expr bin = select(isProductBelow(distance, count, guess, range), guess - 1,
                    select(isProductBelow(distance, count, guess + 1, range),
                           guess, guess + 1));
  return select(eq(low, high), count / 2, min(bin, count - 1))
      .to(v.getBuilder().getI32Type());
}

static void countInBins(HistogramOp op, Type type, bool findsRange,
                        KernelBuilder &k) {
  Expr bins = op.getBinCount(k);
  auto [low, high] = op.getBounds(k);
  Point at = k.overRows(op.getX());
  Expr x = k.load(op.getX(), at), v = x.to(type);
  low = low.to(type);
  high = high.to(type);
  Expr isGiven = findsRange ? ne(low, high) : k.boolean(true);
  if (findsRange) {
    low = select(isGiven, low, k.fold(v, getHighest(v), [](Expr a, Expr b) {
      return a.isFloat() ? minNum(a, b) : min(a, b);
    }));
    high = select(isGiven, high, k.fold(v, getLowest(v), [](Expr a, Expr b) {
      return a.isFloat() ? maxNum(a, b) : max(a, b);
    }));
  }
  Expr least = low;
  if (findsRange && x.isFloat()) {
    Expr isInfinite =
        eq(abs(low), getHighest(v)) | eq(abs(high), getHighest(v));
    k.reportAt(eq(abs(v), getHighest(v)), k.flatten(at),
               "the range of the elements is not finite", isInfinite);
    least = select(isInfinite, NAN, low);
  }
  k.binCount(op.getCounts(),
             (v.isFloat() ? getFloatBin : getExactBin)(v, low, high, bins),
             isGiven.isFalse() ? v >= least : (v >= least) & (v <= high));
}

static void histogram(HistogramOp op, KernelBuilder &k) {
  ImplicitLocOpBuilder &b = k.getBuilder();
  auto [low, high] = op.getBounds(k);
  Expr isExact = op.isExact(k);
  Type real =
      getElementTypeOrSelf(op.getX()).isF64() ? b.getF64Type() : b.getF32Type();
  // Bounds that differ may still round to one f32, which the host can tell only
  // if they are constants. A kernel that finds the range allows for the rest.
  Expr mayBeEqual = eq(low.to(real), high.to(real));
  if (!mayBeEqual.getConstant()) {
    Expr a = low.to(b.getF64Type()), z = high.to(b.getF64Type());
    mayBeEqual = z - a <= max(-a, z) * 0x1p-22 + 0x1p-148;
  }
  for (bool findsRange : {false, true}) {
    auto applies = [&](Expr isEqual) {
      return findsRange ? isEqual : !isEqual;
    };
    k.when(isExact & applies(eq(low, high)),
           [&] { countInBins(op, b.getI64Type(), findsRange, k); });
    k.when(!isExact & applies(mayBeEqual),
           [&] { countInBins(op, real, findsRange, k); });
  }
}

//===----------------------------------------------------------------------===//
// kthvalue
//===----------------------------------------------------------------------===//

static Expr getGreatestKey(Expr key, KernelBuilder &k) {
  return k.fold(key, key.like(0), greaterUnsigned);
}

/// The key at `rank`, found a digit at a time from the top.
static Expr selectKey(Expr key, int64_t width, Expr rank, KernelBuilder &k) {
  using kernel::RadixSelectOp;
  Expr prefix = key.like(0), isCandidate = k.boolean(true);
  for (int64_t shift = width - RadixSelectOp::digitBits; shift >= 0;
       shift -= RadixSelectOp::digitBits) {
    Expr head = shiftRightUnsigned(key, shift), digit;
    std::tie(digit, rank) = k.radixSelect(head.to(k.getBuilder().getI32Type()) &
                                              (RadixSelectOp::bins - 1),
                                          isCandidate, rank);
    prefix = (prefix << RadixSelectOp::digitBits) | digit.to(key.getType());
    isCandidate = eq(head, prefix);
  }
  return prefix;
}

/// With `pads`, a short row of dynamic length is padded to `maxPairwiseRow`
/// with the greatest key, so that the kernel has a static shape.
static void findKthValue(KthValueOp op, bool pads, KernelBuilder &k) {
  ImplicitLocOpBuilder &b = k.getBuilder();
  Shape shape = k.shapeOf(op.getX());
  unsigned axis = getDimension(op);
  Expr rank = op.getOrdinal(k) - 1, length = shape[axis];
  if (pads)
    shape[axis] = k.constant(tuning::maxPairwiseRow);
  Point at = pads ? k.over(shape, llvm::SmallBitVector(shape.size()).set(axis))
                  : k.overRows(op.getX(), op.getAxisAttr());
  auto loadAt = [&](Expr position) {
    Point point = at;
    point[axis] = pads ? min(position, length - 1) : position;
    Expr element = k.loadBits(op.getX(), point),
         key = Keys(op.getX()).encode(element);
    return std::pair(element, pads ? select(position < length, key, -1) : key);
  };
  auto [x, key] = loadAt(at[axis]);
  int64_t width = x.getType().getIntOrFloatBitWidth();
  Expr bits = getBits(x), wanted;

  if (rank.is(0)) {
    wanted = k.fold(key, key.like(-1), lesserUnsigned);
  } else if ((length - rank).is(1)) {
    wanted = getGreatestKey(key, k);
  } else if (std::optional<int64_t> count = shape[axis].getConstant();
             count && *count <= tuning::maxPairwiseRow) {
    Expr below = Expr::constant(b, b.getI32Type(), 0);
    for (int64_t i : llvm::seq(*count))
      below = below +
              isBelow(loadAt(k.constant(i)).second, key).to(below.getType());
    wanted =
        getGreatestKey(select(below <= rank.to(below.getType()), key, 0), k);
  } else {
    wanted = selectKey(key, width, rank, k);
  }

  bool isShort = (shape[axis] <= std::numeric_limits<int32_t>::max()).isTrue();
  Expr index = at[axis].to(b.getIntegerType(isShort ? 32 : 64));
  Expr none = getHighest(index);
  auto [first, element] = k.foldRelative(
      {select(eq(key, wanted), index, none), none, lesser},
      {bits, bits.like(0), std::bit_or<>()}, [](Expr term, Expr from, Expr to) {
        return select(eq(from, to), term, 0);
      });
  Point row = k.rowOf(at, op.getKeepdim());
  k.store(op.getValues(), row, element.as(x.getType()));
  k.store(op.getIndices(), row, first);
}

/// Whether `op` reads an argument, and no other op reads its results.
static bool standsAlone(KthValueOp op) {
  bool isAlone = isa<BlockArgument>(plan::getRoot(op.getX()));
  for (Value result : op->getResults())
    plan::forEachUser(result, [&](Operation *user) {
      isAlone &= user->hasTrait<OpTrait::ReturnLike>();
    });
  return isAlone;
}

static void kthValue(KthValueOp op, KernelBuilder &k) {
  Expr length = k.shapeOf(op.getX())[getDimension(op)];
  // Nothing fuses with kernels that are chosen at launch.
  if (length.getConstant() || op.getOrdinal(k).is(1) || !standsAlone(op))
    return findKthValue(op, /*pads=*/false, k);
  k.when(length <= tuning::maxPairwiseRow,
         [&] { findKthValue(op, /*pads=*/true, k); });
  k.when(length > tuning::maxPairwiseRow,
         [&] { findKthValue(op, /*pads=*/false, k); });
}

void mlir::opk::addStatistics(Decompositions &table) {
  table.add(histogram);
  table.add(kthValue);
}
