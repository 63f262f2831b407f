//===- PlanOps.cpp - The plan dialect -------------------------------------===//

#include "opk/Dialect/Plan/IR/PlanOps.h"

#include "opk/Target/Info/TargetInfo.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/PatternMatch.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::opk;
using namespace mlir::opk::plan;

#include "opk/Dialect/Plan/IR/PlanDialect.cpp.inc"

#define GET_OP_CLASSES
#include "opk/Dialect/Plan/IR/PlanOps.cpp.inc"

void PlanDialect::initialize() {
  addOperations<
#define GET_OP_LIST
#include "opk/Dialect/Plan/IR/PlanOps.cpp.inc"
      >();
}

LogicalResult RequireOp::canonicalize(RequireOp op, PatternRewriter &rewriter) {
  if (!matchPattern(op.getCondition(), m_One()))
    return failure();
  rewriter.eraseOp(op);
  return success();
}

ExplainOp ExplainOp::after(Operation *launch) {
  Operation *next = launch->getNextNode();
  while (next && next->getNumResults() != 0)
    next = next->getNextNode();
  return dyn_cast_if_present<ExplainOp>(next);
}

OpFoldResult OpaqueOp::fold(FoldAdaptor adaptor) {
  return adaptor.getInput() ? getInput() : Value();
}

static LogicalResult verifyExtents(Operation *op, ValueRange extents) {
  size_t expected =
      cast<ShapedType>(op->getResult(0).getType()).getNumDynamicDims();
  if (extents.size() != expected)
    return op->emitOpError("needs an extent for each of ")
           << expected << " dynamic dimensions";
  return success();
}

LogicalResult ViewOp::verify() {
  if (!getStrides().empty() &&
      std::ssize(getStrides()) != cast<ShapedType>(getType()).getRank())
    return emitOpError("needs a stride for each dimension, or none");
  auto from = cast<ShapedType>(getSource().getType()),
       to = cast<ShapedType>(getType());
  if (from.hasStaticShape() && to.hasStaticShape() &&
      from.getNumElements() != to.getNumElements())
    return emitOpError("changes the number of elements");
  return verifyExtents(*this, getExtents());
}

LogicalResult RepeatOp::verify() {
  if (getBody()->getNumArguments() != 1 ||
      !getBody()->getArgument(0).getType().isIndex())
    return emitOpError("needs one index argument");
  return success();
}
LogicalResult BufferOp::verify() { return verifyExtents(*this, getExtents()); }

LogicalResult ChooseOp::verify() {
  if (getBody()->empty() || !llvm::all_of(*getBody(), [](Operation &op) {
        return isa<VariantOp>(op);
      }))
    return emitOpError("must hold one or more variants, and nothing else");
  if (getBody()->back().getNumOperands() != 0)
    return emitOpError("must end with a variant that has no guard");
  return success();
}

Value plan::getRoot(Value buffer) {
  while (auto view = buffer.getDefiningOp<ViewOp>())
    buffer = view.getSource();
  return buffer;
}

void plan::forEachUser(Value buffer, function_ref<void(Operation *)> visit) {
  for (Operation *user : llvm::make_early_inc_range(buffer.getUsers())) {
    if (auto view = dyn_cast<ViewOp>(user))
      forEachUser(view, visit);
    else
      visit(user);
  }
}

bool plan::isReturned(Value buffer) {
  bool returned = false;
  forEachUser(getRoot(buffer), [&](Operation *user) {
    returned |= user->hasTrait<OpTrait::ReturnLike>();
  });
  return returned;
}

std::optional<unsigned> plan::findResult(Value root) {
  for (OpOperand &result :
       root.getParentBlock()->getTerminator()->getOpOperands())
    if (getRoot(result.get()) == root)
      return result.getOperandNumber();
  return std::nullopt;
}

bool plan::isCallersBuffer(Value buffer) {
  return isa<BlockArgument>(getRoot(buffer)) || isReturned(buffer);
}

static ValueRange getDynamicExtentsOf(Value shaped) {
  if (auto view = shaped.getDefiningOp<ViewOp>())
    return view.getExtents();
  if (auto buffer = shaped.getDefiningOp<BufferOp>())
    return buffer.getExtents();
  return {};
}

SmallVector<Expr, 4> plan::getExtents(ImplicitLocOpBuilder &b, Value shaped) {
  auto next = getDynamicExtentsOf(shaped).begin();
  return llvm::map_to_vector<4>(
      cast<ShapedType>(shaped.getType()).getShape(), [&](int64_t extent) {
        return ShapedType::isDynamic(extent) ? Expr(b, *next++)
                                             : Expr::index(b, extent);
      });
}

SmallVector<Monomial> plan::getExtents(Value shaped) {
  auto next = getDynamicExtentsOf(shaped).begin();
  SmallVector<Monomial> extents;
  for (int64_t extent : cast<ShapedType>(shaped.getType()).getShape())
    extents.push_back(ShapedType::isDynamic(extent) ? Monomial::of(*next++)
                                                    : Monomial(extent));
  return extents;
}

SmallVector<Value> plan::getDynamicExtents(ShapedType type,
                                           ArrayRef<Expr> extents) {
  SmallVector<Value> dynamic;
  for (auto [declared, extent] : llvm::zip_equal(type.getShape(), extents))
    if (ShapedType::isDynamic(declared))
      dynamic.push_back(extent);
  return dynamic;
}

static MemRefType getBufferType(Type element, ArrayRef<Expr> extents) {
  auto getSize = [](Expr extent) {
    return extent.getConstant().value_or(ShapedType::kDynamic);
  };
  return MemRefType::get(llvm::map_to_vector(extents, getSize), element);
}

Value plan::createBuffer(ImplicitLocOpBuilder &b, Type element,
                         ArrayRef<Expr> extents) {
  MemRefType type = getBufferType(element, extents);
  return BufferOp::create(b, type, getDynamicExtents(type, extents));
}

Value plan::createView(ImplicitLocOpBuilder &b, Value buffer,
                       ArrayRef<Expr> extents, ArrayRef<Expr> strides) {
  MemRefType type = getBufferType(getElementTypeOrSelf(buffer), extents);
  Value root = getRoot(buffer);
  if (type == root.getType() && type.hasStaticShape() && strides.empty())
    return root;
  return ViewOp::create(b, type, root, getDynamicExtents(type, extents),
                        toValues(strides));
}

Value plan::createStridedView(ImplicitLocOpBuilder &b, Value buffer,
                              ArrayRef<Expr> extents) {
  SmallVector<Expr> strides;
  for (size_t dimension = 0; dimension + 1 < extents.size(); ++dimension)
    strides.emplace_back(b, StrideOp::create(b, getRoot(buffer), dimension));
  if (!strides.empty())
    strides.push_back(Expr::index(b, 1));
  return createView(b, buffer, extents, strides);
}

ValueRange plan::getStrides(Value buffer) {
  auto view = buffer.getDefiningOp<ViewOp>();
  return view ? ValueRange(view.getStrides()) : ValueRange();
}

bool plan::dependsOnStrides(Value value) {
  SetVector<Value> sources;
  sources.insert(value);
  for (size_t i = 0; i < sources.size(); ++i) {
    Operation *op = sources[i].getDefiningOp();
    if (isa_and_present<StrideOp>(op))
      return true;
    if (op && !isa<BufferOp, ViewOp>(op))
      sources.insert_range(op->getOperands());
  }
  return false;
}

bool plan::areAlternatives(Operation *x, Operation *y) {
  while (!x->getParentOp()->isAncestor(y))
    x = x->getParentOp();
  return isa<VariantOp>(x) && !x->isAncestor(y);
}

VariantOp plan::addVariant(ChooseOp choice, Expr guard, Expr addressGuard) {
  auto b = OpBuilder::atBlockEnd(choice.getBody());
  auto variant = VariantOp::create(b, choice.getLoc(), unlessTrue(guard),
                                   unlessTrue(addressGuard));
  variant.getSteps().emplaceBlock();
  return variant;
}

int64_t plan::getElementBytes(Type type) {
  Type element = getElementTypeOrSelf(type);
  return element.isIntOrFloat()
             ? llvm::divideCeil(element.getIntOrFloatBitWidth(), 8)
             : sizeof(int64_t);
}

DictionaryAttr plan::getCallersAttributes(Value buffer) {
  Value root = getRoot(buffer);
  auto function =
      root.getParentRegion()->getParentOfType<FunctionOpInterface>();
  if (auto argument = dyn_cast<BlockArgument>(root))
    return function.getArgAttrDict(argument.getArgNumber());
  std::optional<unsigned> result = findResult(root);
  return result ? function.getResultAttrDict(*result) : nullptr;
}

int64_t plan::getCallersDimension(DictionaryAttr attributes,
                                  int64_t dimension) {
  auto layout =
      attributes ? attributes.getAs<DenseI64ArrayAttr>(PlanDialect::layoutName)
                 : nullptr;
  return layout ? layout[dimension] : dimension;
}

static bool isPromisedAligned(Value buffer) {
  DictionaryAttr attributes = getCallersAttributes(buffer);
  auto bytes = attributes
                   ? attributes.getAs<IntegerAttr>(PlanDialect::alignmentName)
                   : nullptr;
  return bytes && bytes.getInt() >= maxAccessBytes;
}

Expr plan::getElementAddress(ImplicitLocOpBuilder &b, Value buffer) {
  if (!isCallersBuffer(buffer) || isPromisedAligned(buffer))
    return Expr::index(b, 0);
  return Expr(b, AddressOp::create(b, getRoot(buffer))) >>
         llvm::Log2_64(getElementBytes(buffer.getType()));
}
