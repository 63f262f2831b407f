//===- Lists.cpp - Putting lists of keys in order -------------------------===//

#include "Lists.h"

#include "opk/Support/Builders.h"
#include "opk/Support/Words.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

using namespace mlir;
using namespace mlir::opk;

Point mlir::opk::inList(ArrayRef<Expr> list, unsigned axis, Expr position) {
  return replace(list, axis, 0,
                 position.to(position.getBuilder().getIndexType()));
}

//===----------------------------------------------------------------------===//
// Items
//===----------------------------------------------------------------------===//

Items::Items(KernelBuilder &k, const Lists &lists, int64_t maxLength)
    : lists(lists), b(lists.length.getBuilder()), keyWidth(lists.keyWidth),
      positionWidth(llvm::Log2_64_Ceil(std::max<int64_t>(
          lists.length.getConstant().value_or(maxLength), 2))),
      type(b.getIntegerType(llvm::alignTo(getWidth(), 32))),
      hasFastF64(k.getTarget().hasFastF64) {}

Items Items::inWords(KernelBuilder &k, const Lists &lists) {
  Items items(k, lists, maxOrderedElements);
  if (!items.type.isInteger(32))
    items.positionWidth = 32;
  return items;
}

Expr Items::make(Expr key, Expr position) const {
  // LLVM would turn a shift and an `or` into wide additions.
  if (positionWidth == 32 && type.isInteger(64))
    return key.make<LLVM::BitcastOp>(type, pack(b, {position, key}));
  return (key.toUnsigned(type) << positionWidth) | position.toUnsigned(type);
}

Expr Items::getKey(Expr item) const {
  return shiftRightUnsigned(item, positionWidth)
      .to(b.getIntegerType(keyWidth > 32 ? 64 : 32));
}

Expr Items::getPosition(Expr item) const {
  return item.to(b.getI32Type()) & int32_t(llvm::maxUIntN(positionWidth));
}

Expr Items::getLast() const {
  APInt ones = APInt::getLowBitsSet(getBitWidth(type), getWidth());
  return {b, arith::ConstantOp::create(b, b.getIntegerAttr(type, ones))};
}

/// Two words are in the order of the finite f64 that has their bits, which
/// takes one instruction to compare, on a unit that is otherwise idle.
Expr Items::precedes(Expr x, Expr y) const {
  constexpr unsigned finiteWidth = 62;
  if (type.isInteger(64) && getWidth() <= finiteWidth && hasFastF64)
    return x.as(b.getF64Type()) < y.as(b.getF64Type());
  return isBelow(x, y);
}

Expr Items::take(Expr x, Expr y, Expr takesLater) const {
  if (type.isInteger(32))
    return select(takesLater, x.make<arith::MaxUIOp>(x, y),
                  x.make<arith::MinUIOp>(x, y));
  return select(precedes(y, x) ^ takesLater, y, x);
}

/// Short items add exactly as denormal f64, which spares the busier integer
/// unit.
Expr Items::getLater(Expr x, Expr y, Expr earlier) const {
  constexpr unsigned denormalWidth = 52;
  if (!type.isInteger(64) || getWidth() > denormalWidth || !hasFastF64)
    return take(x, y, Expr::boolean(b, true));
  Type f64 = b.getF64Type();
  return (x.as(f64) + y.as(f64) - earlier.as(f64)).as(type);
}

Expr Items::load(ArrayRef<Expr> list, Expr position, Expr exists) const {
  return select(exists, make(lists.load(list, position, exists), position),
                getLast());
}

void Items::store(ArrayRef<Expr> list, Expr rank, Expr item,
                  Expr isWanted) const {
  lists.store(list, rank, getKey(item), getPosition(item), isWanted);
}

ItemArray::ItemArray(const Items &items, function_ref<Array()> allocate)
    : type(items.getType()) {
  std::generate_n(std::back_inserter(words), countWords(type), allocate);
}

Expr ItemArray::operator()(Expr i, Expr condition) const {
  auto load = [&](const Array &array) { return array(i, condition).get(); };
  return {i.getBuilder(),
          fromWords(i.getBuilder(), llvm::map_to_vector(words, load), type)
              .front()};
}

void ItemArray::set(Expr i, Expr item, Expr condition) const {
  for (auto [array, word] :
       llvm::zip_equal(words, toWords(i.getBuilder(), item.get())))
    array.set(i, {i.getBuilder(), word}, condition);
}

ItemArray ItemArray::from(Expr first) const {
  ItemArray rest = *this;
  for (Array &array : rest.words)
    array = array.from(first);
  return rest;
}

//===----------------------------------------------------------------------===//
// Choosing a way
//===----------------------------------------------------------------------===//

/// The power of two that holds `number`, within two bounds. The upper one holds
/// any number that only the launch knows.
static int64_t getCapacity(Expr number, int64_t least, int64_t most) {
  return std::clamp(powerOfTwoCeil(number).getConstant().value_or(most), least,
                    most);
}

void mlir::opk::orderLists(KernelBuilder &k, const Lists &lists) {
  using namespace tuning;
  Expr n = lists.length, wanted = lists.wanted,
       total = k.product(lists.batch) * n;
  Expr selects = k.boolean(!wanted.isSameAs(n));
  int64_t kept = getCapacity(wanted, minKeptItems, maxKeptItems),
          many = getCapacity(wanted, maxBlockThreads, maxSelectedItems);

  // Few items in a thread spread a small job over more threads, and keep the
  // accesses of a short list adjacent.
  Expr isShort = (n <= shortList) | (total <= smallSort);
  auto fits = [&](int64_t bytes) {
    return bytes + reservedSharedBytes <= k.getTarget().getSureSharedBytes()
               ? k.boolean(true)
               : kernel::fitsSharedMemory(k.constant(bytes));
  };
  auto select = [&](Expr applies, int64_t capacity, int64_t most) {
    return selects & applies & (wanted <= most) &
           fits(getSelectionBytes(k, lists, capacity));
  };
  int64_t fullTile = lists.keyWidth > 32 ? radixItems * 2 / 3 : radixItems;
  Expr isSparse = (n >= minSegmentedList) & (n >= wanted * minSegmentedRatio);
  k.choose({
      {eq(total, 0) | eq(wanted, 0), [] {}},
      {selects & (wanted <= kept) & (n > 2 * kept) & (n <= maxKeptList),
       [&] { selectByNetwork(k, lists, kept); }},
      {select(isSparse, countedItems, countedItems / 2),
       [&] { selectByRadix(k, lists, countedItems, /*bySegments=*/true); }},
      {select(n > 2 * countedItems, countedItems, countedItems / 2),
       [&] { selectByRadix(k, lists, countedItems, /*bySegments=*/false); }},
      {(n <= maxNetworkList) & isShort,
       [&] { sortByNetwork(k, lists, getCapacity(n, 1, fewItems)); }},
      {n <= maxNetworkList, [&] { sortByNetwork(k, lists, manyItems); }},
      {select(isSparse & (wanted > countedItems / 2), many, many),
       [&] { selectByRadix(k, lists, many, /*bySegments=*/true); }},
      {select(wanted > countedItems / 2, many, many),
       [&] { selectByRadix(k, lists, many, /*bySegments=*/false); }},
      {(total > smallRadixSort) & fits(getRadixSortBytes(lists, fullTile)),
       [&] { sortByRadix(k, lists, fullTile); }},
      {k.boolean(true),
       [&] {
         sortByRadix(k, lists,
                     (total <= smallSort).isTrue() ? fewItems : 2 * fewItems);
       }},
  });
}
