//===- KernelBuilder.cpp - What decompositions are written with -----------===//

#include "opk/Conversion/OpkToKernel/KernelBuilder.h"
#include "opk/Dialect/Opk/IR/ElementTypes.h"

#include "opk/Dialect/Plan/IR/PlanOps.h"

using namespace mlir;
using namespace mlir::opk;

Expr mlir::opk::flatten(ImplicitLocOpBuilder &b, ArrayRef<Expr> point,
                        ArrayRef<Expr> shape) {
  Expr number = Expr::index(b, 0);
  for (auto [coordinate, extent] : llvm::zip_equal(point, shape))
    number = number * extent + coordinate;
  return number;
}

Point mlir::opk::unflatten(Expr number, ArrayRef<Expr> shape) {
  Point point(shape.size());
  for (size_t i = shape.size(); i-- > 0;) {
    point[i] = i == 0 ? number : number % max(shape[i], 1);
    number = number / max(shape[i], 1);
  }
  return point;
}

Point mlir::opk::replace(ArrayRef<Expr> point, size_t first, size_t count,
                         ArrayRef<Expr> others) {
  Point result(point.take_front(first));
  llvm::append_range(result, others);
  llvm::append_range(result, point.drop_front(first + count));
  return result;
}

KernelBuilder::KernelBuilder(ImplicitLocOpBuilder &b, Operation *op,
                             DecompositionState &state)
    : ShapeBuilder(b), state(state), start(constant(0).get().getDefiningOp()) {
  setOp(op);
}

//===----------------------------------------------------------------------===//
// Tensors
//===----------------------------------------------------------------------===//

Value KernelBuilder::bufferOf(Value tensor) {
  return tensor && isa<MemRefType>(tensor.getType())
             ? tensor
             : state.buffers.lookup(tensor);
}

Shape KernelBuilder::shapeOf(Value tensor) {
  return plan::getExtents(b, bufferOf(tensor));
}

Value KernelBuilder::reshape(Value tensor, ArrayRef<Expr> shape) {
  Value buffer = bufferOf(tensor);
  if (!buffer)
    return {};
  if (!plan::getStrides(buffer).empty()) {
    // A strided tensor goes by way of a dense one, which fusion then removes.
    ImplicitLocOpBuilder outside(b.getLoc(), start->getNextNode());
    Value strided = std::exchange(
        buffer, plan::createBuffer(outside, getElementTypeOrSelf(buffer),
                                   plan::getExtents(outside, buffer)));
    if (tensor.getDefiningOp() == current) {
      // The copy would overwrite what the op's earlier kernels stored.
      strided.replaceAllUsesWith(buffer);
      outside.setInsertionPointAfter(current);
      buildCopy(outside, buffer, strided);
      state.buffers[tensor] = buffer;
    } else {
      buildCopy(outside, strided, buffer);
    }
  }
  return plan::createView(b, buffer, shape);
}

Value KernelBuilder::temporary(Type element, ArrayRef<Expr> shape) {
  return plan::createBuffer(b, element, shape);
}

//===----------------------------------------------------------------------===//
// Kernels
//===----------------------------------------------------------------------===//

std::pair<kernel::RunOp, Point>
mlir::opk::openKernel(ImplicitLocOpBuilder &b, StringRef label,
                      ArrayRef<Expr> shape, const llvm::SmallBitVector &reduced,
                      bool keepsRow) {
  auto isDropped = [&](size_t i) {
    return shape[i].is(1) &&
           !(keepsRow && static_cast<int>(i) == reduced.find_last());
  };
  SmallVector<Value> extents;
  SmallVector<int64_t> reducedDimensions;
  for (auto [i, extent] : llvm::enumerate(shape)) {
    if (isDropped(i))
      continue;
    if (i < reduced.size() && reduced.test(i))
      reducedDimensions.push_back(std::ssize(extents));
    extents.push_back(extent);
  }
  auto run = kernel::RunOp::create(b, label, extents, reducedDimensions);
  b.setInsertionPointToStart(run.getBody());

  Point point;
  auto *next = run.getCoordinates().begin();
  for (size_t i : llvm::seq(shape.size()))
    point.push_back(isDropped(i) ? Expr::index(b, 0) : Expr(b, *next++));
  return {run, point};
}

void mlir::opk::buildCopy(ImplicitLocOpBuilder &b, Value source, Value target) {
  OpBuilder::InsertionGuard guard(b);
  SmallVector<Value> at =
      toValues(openKernel(b, "copy", plan::getExtents(b, target), {}).second);
  kernel::StoreOp::create(b, kernel::LoadOp::create(b, source, at), target, at);
}

Point KernelBuilder::over(ArrayRef<Expr> shape,
                          const llvm::SmallBitVector &reduced, bool keepsRow) {
  Point point;
  std::tie(run, point) = openKernel(b, getName(), shape, reduced, keepsRow);
  run.setScheduleAttr(
      current->getAttrOfType<kernel::ScheduleAttr>(OpkDialect::scheduleName));
  reducedDimensions = reduced;
  return point;
}

Point KernelBuilder::overAxes(Value tensor, std::optional<ArrayAttr> axes) {
  Shape shape = shapeOf(tensor);
  return over(shape, getAxisSet(axes, std::ssize(shape)));
}

Point KernelBuilder::overAxes(Value tensor, IntegerAttr axis) {
  return overAxes(tensor, b.getArrayAttr({axis}));
}

Point KernelBuilder::overRows(Value tensor, IntegerAttr axis) {
  Shape shape = shapeOf(tensor);
  size_t rank = shape.size();
  shape.resize(std::max<size_t>(rank, 1), constant(1));
  auto axes = axis ? std::optional(b.getArrayAttr({axis})) : std::nullopt;
  Point at =
      over(shape, getAxisSet(axes, std::ssize(shape)), /*keepsRow=*/true);
  at.resize(rank);
  return at;
}

static void buildIn(plan::VariantOp variant, ImplicitLocOpBuilder &b,
                    function_ref<void()> build) {
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToEnd(variant.getBody());
  build();
}

void KernelBuilder::when(Expr condition, function_ref<void()> build) {
  choose({{condition, build}, {boolean(true), [] {}}});
}

void KernelBuilder::choose(ArrayRef<Option> options) {
  OpBuilder::InsertionGuard guard(b);
  auto choice = plan::ChooseOp::create(b);
  for (auto [condition, build] : options) {
    if (condition.isFalse())
      continue;
    plan::VariantOp variant = plan::addVariant(choice, condition);
    buildIn(variant, b, build);
    bool hasClusters =
        llvm::any_of(variant.getOps<gpu::LaunchOp>(),
                     std::mem_fn(&gpu::LaunchOp::hasClusterSize));
    if (condition.isTrue() && !hasClusters)
      break;
  }
  if (!llvm::hasSingleElement(choice.getOps()))
    return;
  choice->getBlock()->getOperations().splice(
      choice->getIterator(), cast<plan::VariantOp>(choice.getBody()->front())
                                 .getBody()
                                 ->getOperations());
  choice.erase();
}

void KernelBuilder::whenInPlace(Value operand, Value result,
                                function_ref<void()> inPlace,
                                function_ref<void()> otherwise) {
  // A choice of one variant keeps the writers of the shared buffer in order.
  if (bufferOf(operand) == bufferOf(result))
    return buildIn(plan::addVariant(plan::ChooseOp::create(b)), b, inPlace);
  if (state.mayOverwrite.lookup(result) != plan::getRoot(bufferOf(operand)))
    return when(boolean(true), otherwise);
  auto addressOf = [&](Value tensor) {
    return host(plan::AddressOp::create(b, plan::getRoot(bufferOf(tensor))));
  };
  Expr coincide = eq(addressOf(operand), addressOf(result));
  auto choice = plan::ChooseOp::create(b);
  buildIn(plan::addVariant(choice, {}, coincide), b, inPlace);
  buildIn(plan::addVariant(choice), b, otherwise);
}

void KernelBuilder::repeat(Expr count, function_ref<void(Expr)> build) {
  auto loop = plan::RepeatOp::create(b, count);
  OpBuilder::InsertionGuard guard(b);
  build({b, b.createBlock(&loop.getSteps(), {}, count.getType(), b.getLoc())
                ->getArgument(0)});
}

Expr KernelBuilder::flatten(ArrayRef<Expr> point) {
  Expr number = constant(0);
  for (Expr coordinate : point) {
    // A dimension of extent 1 has the constant 0 for its coordinate.
    if (auto argument = dyn_cast<BlockArgument>(coordinate.get()))
      number = number * host(run.getExtents()[argument.getArgNumber()]);
    number = number + coordinate;
  }
  return number;
}

Point KernelBuilder::rowOf(ArrayRef<Expr> point,
                           const llvm::SmallBitVector &reduced, bool keepdim) {
  Point row;
  for (auto [i, coordinate] : llvm::enumerate(point))
    if (!reduced.test(i) || keepdim)
      row.push_back(reduced.test(i) ? constant(0) : coordinate);
  return row;
}

Point KernelBuilder::rowOf(ArrayRef<Expr> point, bool keepdim) {
  return rowOf(point, reducedDimensions, keepdim);
}

Expr KernelBuilder::getRowLength() {
  return product(llvm::map_to_vector(run.getReduced(), [&](int64_t d) {
    return Expr(b, run.getExtents()[d]);
  }));
}

//===----------------------------------------------------------------------===//
// Memory
//===----------------------------------------------------------------------===//

Expr KernelBuilder::loadBits(Value tensor, ArrayRef<Expr> at, Value condition) {
  auto load = kernel::LoadOp::create(b, bufferOf(tensor), toValues(at));
  if (condition)
    kernel::addCondition(load, {b, condition});
  return {b, load};
}

Expr KernelBuilder::load(Value tensor, ArrayRef<Expr> at, Value condition) {
  Expr element = loadBits(tensor, at, condition);
  Type type = getElementTypeOrSelf(tensor), wide = getComputeType(type);
  if (!hasStorageType(type))
    return element.to(wide);
  return type.isInteger()
             ? element.make<arith::ExtUIOp>(wide, element)
             : element.make<kernel::ExtendFp8Op>(wide, element, type);
}

Point KernelBuilder::broadcastIndex(Value tensor, ArrayRef<Expr> point) {
  Shape shape = shapeOf(tensor);
  Point index;
  for (auto [coordinate, extent] :
       llvm::zip_equal(point.take_back(shape.size()), shape))
    index.push_back(
        coordinate.make<kernel::BroadcastIndexOp>(coordinate, extent));
  return index;
}

void KernelBuilder::store(Value result, ArrayRef<Expr> at, Expr value,
                          Expr condition) {
  Value buffer = bufferOf(result);
  if (!buffer || (!condition.isNull() && condition.isFalse()))
    return;
  // The result is rounded even when it is fused, so the next op must not
  // contract this product into a sum.
  if (auto product = value.get().getDefiningOp<arith::MulFOp>())
    product.setFastmath(arith::FastMathFlags::none);
  // Upstream would fold a cast from index to i32 with a later one back.
  if (value.getType().isIndex())
    value = value.to(b.getI64Type());
  kernel::StoreOp::create(b, value.to(getElementTypeOrSelf(buffer)), buffer,
                          toValues(at), unlessTrue(condition));
}

void KernelBuilder::storeColumnSum(Value result, ArrayRef<Expr> at,
                                   Expr value) {
  if (run.getReduced().size() == run.getExtents().size())
    store(result, at, value);
  else if (isUsed(result))
    kernel::ColumnSumOp::create(b, value, bufferOf(result), toValues(at));
}

bool DecompositionState::computes(Operation *op) const {
  return llvm::any_of(op->getResults(),
                      [&](Value result) { return computed.contains(result); });
}

size_t DecompositionState::addDataError(Operation *op, StringRef message) {
  Builder b(op->getContext());
  dataErrors.push_back(b.getDictionaryAttr({
      b.getNamedAttr("op", op->getName().getIdentifier()),
      b.getNamedAttr("location", LocationAttr(op->getLoc())),
      b.getNamedAttr("message", b.getStringAttr(message)),
  }));
  return dataErrors.size() - 1;
}

void KernelBuilder::reportAt(Expr fault, Expr index, StringRef message,
                             Value condition) {
  if (!state.computes(current))
    return;
  // An op's kernels share an entry, so that the lowest index wins among them.
  if (message != std::exchange(lastMessage, message))
    state.addDataError(current, message);
  kernel::ReportOp::create(b, state.dataErrors.size() - 1, fault, index,
                           condition);
}

//===----------------------------------------------------------------------===//
// Reductions along a row
//===----------------------------------------------------------------------===//

ArrayAttr mlir::opk::getConstants(Builder &b, ArrayRef<Expr> constants) {
  return b.getArrayAttr(llvm::map_to_vector(constants, [](Expr x) -> Attribute {
    return x.get().getDefiningOp<arith::ConstantOp>().getValue();
  }));
}

SmallVector<Expr> mlir::opk::buildCombiner(ImplicitLocOpBuilder &b,
                                           kernel::Reduction op,
                                           kernel::Formula combine) {
  SmallVector<Type> twoStates(op->getResultTypes());
  llvm::append_range(twoStates, op->getResultTypes());
  kernel::buildRegion(b, op.getCombiner(), twoStates, combine);
  return toExprs(b, op->getResults());
}

SmallVector<Expr> mlir::opk::buildReduce(ImplicitLocOpBuilder &b,
                                         ArrayRef<Expr> state,
                                         ArrayRef<Expr> identity,
                                         kernel::Formula combine,
                                         kernel::Formula rescale) {
  if (cast<kernel::RunOp>(b.getBlock()->getParentOp()).getReduced().empty())
    return SmallVector<Expr>(state);
  SmallVector<Value> values = toValues(state);
  TypeRange types = ValueRange(values);
  auto reduce =
      kernel::ReduceOp::create(b, types, values, getConstants(b, identity));
  if (rescale)
    kernel::buildRegion(b, reduce.getRescale(), {types[1], types[0], types[0]},
                        rescale);
  return buildCombiner(b, reduce, combine);
}

SmallVector<Expr> KernelBuilder::foldJointly(ArrayRef<Expr> state,
                                             ArrayRef<Expr> identity,
                                             kernel::Formula combine,
                                             kernel::Formula rescale) {
  return buildReduce(b, state, identity, combine, rescale);
}

SmallVector<Expr> KernelBuilder::foldEach(ArrayRef<Part> parts,
                                          kernel::Formula rescale) {
  auto combine = [&](ArrayRef<Expr> v) {
    SmallVector<Expr> state;
    for (auto [i, part] : llvm::enumerate(parts))
      state.push_back(part.combine(v[i], v[parts.size() + i]));
    return state;
  };
  return foldJointly(llvm::map_to_vector(parts, std::mem_fn(&Part::value)),
                     llvm::map_to_vector(parts, std::mem_fn(&Part::identity)),
                     combine, rescale);
}

Expr KernelBuilder::fold(Expr x, Expr identity, Combiner combine) {
  return foldEach(Part{x, identity, combine}).front();
}

std::pair<Expr, Expr> KernelBuilder::sums(Expr x, Expr y) {
  std::plus<> add;
  SmallVector<Expr> state =
      foldEach({{x, x.like(0), add}, {y, y.like(0), add}});
  return {state[0], state[1]};
}

Expr KernelBuilder::perElement(Type type) {
  return (1 / getRowLength().to(b.getF64Type())).to(type);
}

std::pair<Expr, Expr>
KernelBuilder::foldRelative(Part reference, Part term,
                            function_ref<Expr(Expr, Expr, Expr)> rescale) {
  SmallVector<Expr> state = foldEach({reference, term}, [&](ArrayRef<Expr> v) {
    return SmallVector{rescale(v[0], v[1], v[2])};
  });
  return {state[0], state[1]};
}

//===----------------------------------------------------------------------===//
// Other collectives
//===----------------------------------------------------------------------===//

Expr KernelBuilder::getIndexInRow() {
  return flatten(llvm::map_to_vector(run.getReduced(), [&](int64_t d) {
    return Expr(b, run.getCoordinates()[d]);
  }));
}

SmallVector<Expr> KernelBuilder::scan(ArrayRef<Expr> state,
                                      ArrayRef<Expr> identity, bool reverse,
                                      kernel::Formula combine) {
  SmallVector<Value> values = toValues(state);
  auto op =
      kernel::ScanOp::create(b, TypeRange(values), values, getIndexInRow(),
                             Value(), getConstants(b, identity), reverse);
  return buildCombiner(b, op, combine);
}

void KernelBuilder::binCount(Value counts, Expr bin, Expr isCounted) {
  kernel::BinCountOp::create(b, bin, getIndexInRow(), shapeOf(counts).front(),
                             bufferOf(counts), constant(0).get(), isCounted,
                             IntegerAttr());
}

std::pair<Expr, Expr> KernelBuilder::radixSelect(Expr digit, Expr isCandidate,
                                                 Expr rank) {
  auto op = kernel::RadixSelectOp::create(b, digit, getIndexInRow(),
                                          isCandidate, rank);
  return {Expr(b, op.getFound()), Expr(b, op.getRest())};
}
