//===- Program.cpp - What an opk program may contain ----------------------===//

#include "opk/Dialect/Opk/IR/Program.h"

#include "opk/Dialect/Opk/IR/ElementTypes.h"
#include "opk/Dialect/Opk/IR/OpkOps.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/MathExtras.h"

using namespace mlir;
using namespace mlir::opk;

bool mlir::opk::isUpstreamOp(Operation *op) {
  return isa_and_present<arith::ArithDialect, math::MathDialect>(
             op->getDialect()) &&
         op->hasTrait<OpTrait::Elementwise>() &&
         !isa<arith::ScalingExtFOp, arith::ScalingTruncFOp>(op);
}

bool mlir::opk::isIntegerDivision(Operation *op) {
  using namespace arith;
  return isa<DivSIOp, DivUIOp, RemSIOp, RemUIOp, CeilDivSIOp, CeilDivUIOp,
             FloorDivSIOp>(op);
}

/// Names some of the element types, as in "i8, i32, i64".
static std::string
listElementTypes(function_ref<bool(types::ElementType)> isWanted) {
  SmallVector<StringRef> names;
  for (types::ElementType type : types::allElementTypes)
    if (isWanted(type))
      names.push_back(getInfo(type).name);
  return llvm::join(names, ", ");
}

/// Returns why `type` is not supported, or an empty string.
static std::string getTypeFault(Type type) {
  if (!isa<ShapedType>(type) && hasStorageType(type))
    return "only a tensor may hold a storage type";
  if (type.isIndex() || findElementType(type))
    return "";
  Type element = getElementTypeOrSelf(type);
  bool isKnown = findElementType(element).has_value();
  if (!isKnown && element.isInteger() && !element.isSignlessInteger())
    return "integer types are written " +
           listElementTypes([](types::ElementType each) {
             return getInfo(each).kind == types::ElementKind::Integer;
           }) +
           ", and are signed; arith's extui, uitofp, divui and the like read "
           "their bits as unsigned, and a tensor may hold ui8";
  auto tensor = dyn_cast<RankedTensorType>(type);
  if (!isa<ShapedType>(type))
    return "scalars must be " +
           listElementTypes(std::not_fn(types::isStorageType)) + " or index";
  if (!tensor || tensor.getEncoding())
    return "values must be scalars or ranked tensors with no encoding";
  if (!isKnown)
    return "elements must be one of " +
           listElementTypes([](types::ElementType) { return true; });
  if (tensor.getRank() > maxRank)
    return "the highest rank is 8";
  uint64_t count = 1;
  for (int64_t extent : tensor.getShape())
    count =
        llvm::SaturatingMultiply<uint64_t>(count, std::max<int64_t>(extent, 1));
  return count > maxElements ? "a tensor has at most 2^48 elements" : "";
}

static LogicalResult verifyTypes(ValueRange values) {
  for (Value value : values)
    if (std::string fault = getTypeFault(value.getType()); !fault.empty())
      return emitError(value.getLoc(), "unsupported type ")
             << value.getType() << ": " << fault;
  return success();
}

static bool isSupported(Operation *op) {
  return isa<ShapeRule, YieldOp, arith::ConstantOp, tensor::CastOp,
             tensor::DimOp, tensor::SplatOp, func::CallOp, func::ReturnOp>(
             op) ||
         isUpstreamOp(op);
}

LogicalResult mlir::opk::verifyValueTypes(ModuleOp module) {
  auto verify = [](Operation *op) -> WalkResult {
    if (auto function = dyn_cast<func::FuncOp>(op);
        function && !function.empty())
      return verifyTypes(function.getArguments());
    return isSupported(op) ? verifyTypes(op->getResults()) : success();
  };
  return failure(module.walk<WalkOrder::PreOrder>(verify).wasInterrupted());
}

static LogicalResult verifyOp(Operation *op) {
  if (!isSupported(op))
    return op->emitOpError("is not supported in an opk program");
  if (auto constant = dyn_cast<arith::ConstantOp>(op);
      constant && !isa<IntegerAttr, FloatAttr, DenseIntOrFPElementsAttr>(
                      constant.getValue()))
    return op->emitOpError("must hold a number or dense<...> elements");
  if (isUpstreamOp(op) && !isa<arith::BitcastOp, arith::SelectOp>(op))
    for (Type type : {op->getOperand(0).getType(), op->getResult(0).getType()})
      if (hasStorageType(type))
        return op->emitOpError("does not take the storage type ")
               << getElementTypeOrSelf(type) << "; convert with opk.cast";
  constexpr auto nearest = arith::RoundingMode::to_nearest_even;
  if (auto truncate = dyn_cast<arith::TruncFOp>(op);
      truncate && truncate.getRoundingmode().value_or(nearest) != nearest)
    return op->emitOpError("must round to nearest even");
  return success();
}

static LogicalResult
verifyNoOwnAttributes(Operation *op, ArrayRef<NamedAttribute> attributes) {
  for (NamedAttribute attribute : attributes)
    if (StringRef name = attribute.getName();
        name.starts_with("kernel.") || name.starts_with("plan."))
      return op->emitError("the attribute ")
             << attribute.getName() << " is the compiler's own";
  return success();
}

static LogicalResult verifyEntryPoint(func::FuncOp function) {
  SmallVector<DictionaryAttr> signature;
  function.getAllArgAttrs(signature);
  function.getAllResultAttrs(signature);
  for (DictionaryAttr attributes : signature)
    if (attributes &&
        failed(verifyNoOwnAttributes(function, attributes.getValue())))
      return failure();
  for (BlockArgument argument : function.getArguments())
    if (Type type = argument.getType();
        !isa<TensorType>(type) && !type.isInteger(64) && !type.isF64())
      return emitError(
                 argument.getLoc(),
                 "an entry point's argument must be a tensor, i64 or f64, not ")
             << type;
  for (Type type : function.getResultTypes())
    if (!isa<TensorType>(type))
      return function.emitError(
                 "an entry point's result must be a tensor, not ")
             << type;
  if (function.getName().contains('\0'))
    return function.emitError(
        "an entry point's name must not contain a NUL byte");
  return success();
}

namespace {
/// What some code amounts to once its calls are inlined.
struct Size {
  int64_t ops = 0;
  unsigned regionDepth = 0;
  unsigned callDepth = 0;
};

/// Follows calls to find the size of each function.
class CallChecker {
public:
  explicit CallChecker(ModuleOp module) : symbols(module) {}

  FailureOr<Size> getInlinedSize(func::FuncOp function) {
    if (auto known = sizes.find(function); known != sizes.end())
      return known->second;

    stack.push_back(function);
    Size size;
    if (failed(add(function.getBody(), 0, size)))
      return failure();
    stack.pop_back();
    if (size.ops > maxFunctionOps)
      return function.emitError("function has more than ")
             << maxFunctionOps << " ops once its calls are inlined";
    return sizes[function] = size;
  }

private:
  /// Adds a region that lies in `depth` others of its function.
  LogicalResult add(Region &region, unsigned depth, Size &size) {
    for (Operation &op : region.getOps()) {
      FailureOr<Size> own = Size{1, op.getNumRegions() != 0};
      if (auto call = dyn_cast<func::CallOp>(op))
        own = follow(call);
      if (failed(own))
        return failure();
      size.ops += own->ops;
      size.callDepth = std::max(size.callDepth, own->callDepth);
      size.regionDepth = std::max(size.regionDepth, depth + own->regionDepth);
      if (size.regionDepth > maxRegionDepth)
        return op.emitOpError("nests conditionals and loops more than ")
               << maxRegionDepth << " deep";
      for (Region &inner : op.getRegions())
        if (failed(add(inner, depth + 1, size)))
          return failure();
    }
    return success();
  }

  FailureOr<Size> follow(func::CallOp call) {
    auto callee = symbols.lookup<func::FuncOp>(call.getCallee());
    if (llvm::is_contained(stack, callee))
      return call.emitOpError("is recursive");
    // The callee's own calls count too, even if it was measured before.
    if (stack.size() + sizes.lookup(callee).callDepth > maxCallDepth)
      return call.emitOpError("nests more than ")
             << maxCallDepth << " calls deep";
    FailureOr<Size> size = getInlinedSize(callee);
    if (succeeded(size))
      ++size->callDepth;
    return size;
  }

  SymbolTable symbols;
  SmallVector<func::FuncOp> stack;
  DenseMap<Operation *, Size> sizes;
};
} // namespace

LogicalResult mlir::opk::verifyProgram(ModuleOp module) {
  if (failed(verifyValueTypes(module)))
    return failure();
  if (failed(verifyNoOwnAttributes(module, module->getAttrs())))
    return failure();
  for (Operation &op : module.getOps()) {
    auto function = dyn_cast<func::FuncOp>(op);
    if (!function)
      return op.emitOpError("cannot stand at the top of an opk program, which "
                            "holds only functions");
    if (!function.getBody().hasOneBlock())
      return function.emitError("a function must have a body of one block");
    if (function.isPublic() && failed(verifyEntryPoint(function)))
      return failure();
    auto verify = [](Operation *inner) { return WalkResult(verifyOp(inner)); };
    if (function.getBody().walk<WalkOrder::PreOrder>(verify).wasInterrupted())
      return failure();
  }

  auto functions = module.getOps<func::FuncOp>();
  if (llvm::none_of(functions,
                    [](func::FuncOp function) { return function.isPublic(); }))
    return emitError(module.getLoc(), "the program has no public function");
  CallChecker calls(module);
  return success(llvm::all_of(functions, [&](func::FuncOp function) {
    return succeeded(calls.getInlinedSize(function));
  }));
}
