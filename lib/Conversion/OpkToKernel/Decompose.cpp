//===- Decompose.cpp - Ops to kernels, and tensors to buffers -------------===//

#include "Decompositions.h"
#include "Liveness.h"

#include "opk/Analysis/BufferUses.h"
#include "opk/Conversion/OpkToKernel/Passes.h"

namespace mlir::opk {
#define GEN_PASS_DEF_DECOMPOSEPASS
#include "opk/Conversion/OpkToKernel/Passes.h.inc"

/// An error buffer has 16 bits for the error's number, not all of them ones.
constexpr size_t maxDataErrors = 65535;

static bool isTensor(Value value) {
  return isa<RankedTensorType>(value.getType());
}

static Type toBufferType(Type type) {
  auto tensor = dyn_cast<RankedTensorType>(type);
  return tensor ? MemRefType::get(tensor.getShape(),
                                  getBitsType(tensor.getElementType()))
                : type;
}

static void noteStorageTypes(func::FuncOp function) {
  auto getElement = [](Type type) {
    return TypeAttr::get(getElementTypeOrSelf(type));
  };
  for (auto [i, type] : llvm::enumerate(function.getArgumentTypes()))
    if (hasStorageType(type))
      function.setArgAttr(i, kernel::storageTypeName, getElement(type));
  for (auto [i, type] : llvm::enumerate(function.getResultTypes()))
    if (hasStorageType(type))
      function.setResultAttr(i, kernel::storageTypeName, getElement(type));
}

/// The tensor that `tensor` is another name for, through ops of these kinds.
template <typename... OpTys>
static Value lookThrough(Value tensor) {
  while (isa_and_present<plan::ViewOp, tensor::CastOp, OpTys...>(
      tensor.getDefiningOp()))
    tensor = tensor.getDefiningOp()->getOperand(0);
  return tensor;
}

/// Whether `op` gives its first operand with some elements replaced.
static bool isUpdate(Operation *op) {
  return isa_and_present<SetValueOp, ScatterOp, ScatterAlongOp, ScatterNdOp>(
      op);
}

/// If `op` is an update of another one's result that nothing else uses, returns
/// that result, whose buffer `op` may then update in place.
static Value getChained(Operation *op) {
  Value x = isUpdate(op) ? op->getOperand(0) : Value();
  while (x && x.hasOneUse() && x.getDefiningOp<plan::ViewOp>())
    x = x.getDefiningOp()->getOperand(0);
  bool isChained = x && x.hasOneUse() && isUpdate(x.getDefiningOp());
  return isChained && x.getParentBlock() == op->getBlock() ? x : Value();
}

namespace {
class FunctionDecomposer {
public:
  FunctionDecomposer(func::FuncOp function,
                     const Decompositions &decompositions,
                     DecompositionState &state)
      : function(function), decompositions(decompositions), state(state),
        b(function.getLoc(), function.getContext()) {}

  LogicalResult run();

private:
  FailureOr<Shape> getShape(Value tensor);
  LogicalResult createBuffers(Operation *op);
  Value copy(Value source, bool isStrided = false);
  void allowOverwriting(Value tensor, Value buffer);

  LogicalResult convertArguments();
  LogicalResult convert(Operation *op);
  FailureOr<SmallVector<Value>> convert(Region &region,
                                        ValueRange arguments = {});
  LogicalResult convert(ConditionalBlockOp op);
  LogicalResult convert(WhileOp op);
  kernel::DecideOp decide(Value handle, Value predicate, Value counter = {});
  void convertReturn(Operation *op);

  func::FuncOp function;
  const Decompositions &decompositions;
  DecompositionState &state;
  ImplicitLocOpBuilder b;
  /// The arguments, and the tensors that are returned, that a caller lays out.
  DenseSet<Value> strided;
};
} // namespace

//===----------------------------------------------------------------------===//
// Buffers
//===----------------------------------------------------------------------===//

FailureOr<Shape> FunctionDecomposer::getShape(Value tensor) {
  if (cast<ShapedType>(tensor.getType()).hasStaticShape())
    return plan::getExtents(b, tensor);
  for (Operation *user : tensor.getUsers())
    if (auto view = dyn_cast<plan::ViewOp>(user))
      return plan::getExtents(b, view);
  return emitError(
      tensor.getLoc(),
      "a dynamic shape is not resolved; run opk-resolve-shapes first");
}

/// Notes that `tensor` may be written over `buffer`. So may the earlier results
/// in a chain of updates, and what the branches of a conditional yield.
void FunctionDecomposer::allowOverwriting(Value tensor, Value buffer) {
  tensor = lookThrough<ReshapeOp>(tensor);
  state.mayOverwrite[tensor] = buffer;
  if (Value earlier = getChained(tensor.getDefiningOp())) {
    if (strided.contains(tensor))
      strided.insert(earlier);
    allowOverwriting(earlier, buffer);
  } else if (auto branch = tensor.getDefiningOp<ConditionalBlockOp>()) {
    for (Region *region : branch.getRegions())
      allowOverwriting(
          getYielded(*region)[cast<OpResult>(tensor).getResultNumber()],
          buffer);
  }
}

LogicalResult FunctionDecomposer::createBuffers(Operation *op) {
  if (Value earlier = getChained(op);
      earlier && state.mayOverwrite.contains(earlier)) {
    state.buffers[op->getResult(0)] = state.buffers.lookup(earlier);
    return success();
  }
  for (Value result : op->getResults()) {
    if (result.use_empty())
      continue;
    FailureOr<Shape> shape = getShape(result);
    if (failed(shape))
      return failure();
    Value buffer = plan::createBuffer(
        b, getBitsType(getElementTypeOrSelf(result)), *shape);
    state.buffers[result] = strided.contains(result) && op->getNumRegions() == 0
                                ? plan::createStridedView(b, buffer, *shape)
                                : buffer;
  }
  return success();
}

/// `buffer` as `type`, which is as dynamic or more so.
static Value viewAs(ImplicitLocOpBuilder &b, Value buffer, Type type,
                    ArrayRef<Expr> shape) {
  return plan::ViewOp::create(
      b, type, plan::getRoot(buffer),
      plan::getDynamicExtents(cast<ShapedType>(type), shape));
}

Value FunctionDecomposer::copy(Value source, bool isStrided) {
  Shape shape = plan::getExtents(b, source);
  Value target = plan::createBuffer(b, getElementTypeOrSelf(source), shape);
  buildCopy(b, source,
            isStrided ? plan::createStridedView(b, target, shape) : target);
  return target;
}

/// Adds a buffer argument for each tensor argument, which `run` erases later.
LogicalResult FunctionDecomposer::convertArguments() {
  for (BlockArgument argument :
       llvm::filter_to_vector(function.getArguments(), isTensor)) {
    Value buffer = function.front().insertArgument(
        argument.getArgNumber(), toBufferType(argument.getType()),
        argument.getLoc());
    bool isStatic = cast<ShapedType>(buffer.getType()).hasStaticShape();
    b.setInsertionPointToStart(&function.front());
    state.buffers[argument] =
        isStatic && strided.contains(argument)
            ? plan::createStridedView(b, buffer, plan::getExtents(b, buffer))
            : buffer;
    for (Operation *user : llvm::make_early_inc_range(argument.getUsers())) {
      b.setInsertionPoint(user);
      if (isa<tensor::DimOp>(user)) {
        user->replaceAllUsesWith(memref::DimOp::create(
            b, user->getLoc(), buffer, user->getOperand(1)));
        user->erase();
      } else if (!isStatic && !isa<plan::ViewOp>(user)) {
        return user->emitError(
            "a dynamic shape is not resolved; run opk-resolve-shapes first");
      }
    }
  }
  return success();
}

/// Each result needs a buffer of its own, which a kernel writes.
void FunctionDecomposer::convertReturn(Operation *op) {
  b.setInsertionPoint(op);
  b.setLoc(op->getLoc());
  DenseSet<Value> taken;
  for (auto [operand, declared] :
       llvm::zip_equal(op->getOpOperands(), function.getResultTypes())) {
    if (!isa<RankedTensorType>(declared))
      continue;
    Value buffer = state.buffers.lookup(operand.get()),
          root = plan::getRoot(buffer);
    Shape shape = plan::getExtents(b, buffer);
    bool isStrided = hasFreeStrides(function, operand.getOperandNumber());
    if (!root.getDefiningOp<plan::BufferOp>() ||
        plan::getStrides(buffer).empty() == isStrided ||
        !taken.insert(root).second)
      root = copy(buffer, isStrided);
    Type type = toBufferType(declared);
    operand.set(root.getType() == type &&
                        plan::getExtents(root) == plan::getExtents(buffer)
                    ? root
                    : viewAs(b, root, type, shape));
  }
}

//===----------------------------------------------------------------------===//
// Ops
//===----------------------------------------------------------------------===//

/// Builds the steps of `op` at the insertion point.
LogicalResult FunctionDecomposer::convert(Operation *op) {
  b.setLoc(op->getLoc());
  Value first = op->getResult(0);
  if (auto branch = dyn_cast<ConditionalBlockOp>(op))
    return convert(branch);
  if (auto loop = dyn_cast<WhileOp>(op))
    return convert(loop);
  if (isa<plan::ViewOp, tensor::CastOp>(op)) {
    Value buffer = state.buffers.lookup(op->getOperand(0));
    // Only an argument does not know its own extents.
    if (isa<BlockArgument>(buffer) && isa<plan::ViewOp>(op)) {
      Shape shape = plan::getExtents(b, first);
      buffer = strided.contains(op->getOperand(0))
                   ? plan::createStridedView(b, buffer, shape)
                   : viewAs(b, buffer, toBufferType(first.getType()), shape);
    }
    state.buffers[first] = buffer;
    return success();
  }
  if (isa<ReshapeOp>(op)) {
    Value buffer = state.buffers.lookup(op->getOperand(0));
    FailureOr<Shape> shape = getShape(first);
    if (succeeded(shape))
      state.buffers[first] = plan::createView(
          b, plan::getStrides(buffer).empty() ? buffer : copy(buffer), *shape);
    return shape;
  }
  if (auto constant = dyn_cast<arith::ConstantOp>(op);
      constant && !isa<SplatElementsAttr>(constant.getValue())) {
    auto contents = dyn_cast<DenseIntOrFPElementsAttr>(constant.getValue());
    if (!contents)
      return op->emitOpError("must hold a number or dense<...> elements");
    state.buffers[first] = plan::ConstantOp::create(
        b, toBufferType(first.getType()),
        cast<DenseIntOrFPElementsAttr>(getBits(contents)));
    return success();
  }

  if (Attribute schedule = op->getAttr(OpkDialect::scheduleName);
      schedule && !isa<kernel::ScheduleAttr>(schedule))
    return op->emitOpError(
        "has an opk.schedule that is not a #kernel.schedule");
  if (failed(createBuffers(op)))
    return failure();
  OpBuilder::InsertionGuard guard(b);
  KernelBuilder k(b, op, state);
  return decompositions.apply(op, k);
}

//===----------------------------------------------------------------------===//
// Conditionals and loops
//===----------------------------------------------------------------------===//

/// Builds the steps of `region`, on these buffers, and returns those it yields.
FailureOr<SmallVector<Value>>
FunctionDecomposer::convert(Region &region, ValueRange arguments) {
  for (auto [argument, buffer] :
       llvm::zip_equal(region.getArguments(), arguments))
    state.buffers[argument] = buffer;
  for (Operation &op : region.front().without_terminator()) {
    if (llvm::none_of(op.getResults(), isTensor))
      return op.emitOpError("is not resolved; run opk-resolve-shapes first");
    if (failed(convert(&op)))
      return failure();
  }
  b.setLoc(region.getParentOp()->getLoc());
  return llvm::map_to_vector<6>(getYielded(region), [&](Value tensor) {
    return state.buffers.lookup(tensor);
  });
}

/// A kernel of its own, which fusion can merge with the one that makes
/// `predicate`.
kernel::DecideOp FunctionDecomposer::decide(Value handle, Value predicate,
                                            Value counter) {
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToStart(
      kernel::RunOp::create(b, "decide", ValueRange(), ArrayRef<int64_t>())
          .getBody());
  SmallVector<Value> origin(cast<ShapedType>(predicate.getType()).getRank(),
                            Expr::index(b, 0));
  return kernel::DecideOp::create(b, handle,
                                  kernel::LoadOp::create(b, predicate, origin),
                                  counter, Value());
}

LogicalResult FunctionDecomposer::convert(ConditionalBlockOp op) {
  if (failed(createBuffers(op)))
    return failure();
  auto step = plan::IfOp::create(b, plan::ConditionOp::create(b));
  OpBuilder::InsertionGuard guard(b);
  b.createBlock(&step.getTest());
  decide(step.getHandle(), state.buffers.lookup(op.getPredicate()));
  for (auto [source, target] :
       llvm::zip_equal(op.getRegions(), step.getRegions().drop_front())) {
    b.createBlock(target);
    FailureOr<SmallVector<Value>> yielded = convert(*source);
    if (failed(yielded))
      return failure();
    for (auto [buffer, result] : llvm::zip_equal(*yielded, op.getResults()))
      if (!result.use_empty())
        plan::CarryOp::create(b, buffer, state.buffers.lookup(result));
  }
  return success();
}

/// The test is built twice: before the loop, and at the end of an iteration,
/// where it can fuse with the kernels that make its operands.
LogicalResult FunctionDecomposer::convert(WhileOp op) {
  // No iteration changes a shape, so a loop that gives nothing else need not
  // run.
  if (!state.computes(op)) {
    for (auto [result, init] : llvm::zip_equal(op.getResults(), op.getInits()))
      state.buffers[result] = state.buffers.lookup(init);
    return success();
  }
  SmallVector<Value> carried;
  for (auto [init, next, argument, result] :
       llvm::zip_equal(op.getInits(), getYielded(op.getBodyRegion()),
                       op.getBodyRegion().getArguments(), op.getResults())) {
    Value buffer = state.buffers.lookup(init);
    if (lookThrough(next) != argument) {
      Value first = std::exchange(
          buffer, plan::createBuffer(b, getElementTypeOrSelf(buffer),
                                     plan::getExtents(b, buffer)));
      plan::CarryOp::create(b, first, buffer);
      allowOverwriting(next, buffer);
    }
    carried.push_back(state.buffers[result] = buffer);
  }
  Value counter = plan::createBuffer(b, b.getI64Type(), Expr::index(b, 1));
  size_t error =
      state.addDataError(op, "the loop reached the bound on its iterations");
  auto step = plan::WhileOp::create(b, plan::ConditionOp::create(b));
  auto test = [&](ValueRange values, bool isFirst) {
    FailureOr<SmallVector<Value>> predicate =
        convert(op.getCondRegion(), values);
    if (failed(predicate))
      return failure();
    kernel::DecideOp decision =
        decide(step.getHandle(), predicate->front(), counter);
    decision.setFirst(isFirst);
    decision.setError(error);
    return success();
  };

  OpBuilder::InsertionGuard guard(b);
  b.createBlock(&step.getTest());
  if (failed(test(carried, /*isFirst=*/true)))
    return failure();
  b.createBlock(&step.getIteration());
  FailureOr<SmallVector<Value>> next = convert(op.getBodyRegion(), carried);
  if (failed(next) || failed(test(*next, /*isFirst=*/false)))
    return failure();
  // A value that moves to another slot is saved before any slot is
  // overwritten.
  for (auto [buffer, slot] : llvm::zip_equal(*next, carried))
    if (buffer != slot && llvm::is_contained(carried, plan::getRoot(buffer)))
      buffer = copy(buffer);
  for (auto [buffer, slot] : llvm::zip_equal(*next, carried))
    if (buffer != slot)
      plan::CarryOp::create(b, buffer, slot);
  return success();
}

//===----------------------------------------------------------------------===//
// Functions
//===----------------------------------------------------------------------===//

LogicalResult FunctionDecomposer::run() {
  Block &body = function.front();
  noteStorageTypes(function);
  eraseUnusedValues(function);
  state.computed = findComputedValues(function);
  state.buffers.clear();
  state.mayOverwrite.clear();
  auto tensorOps =
      llvm::filter_to_vector(llvm::make_pointer_range(body), [](Operation *op) {
        return llvm::any_of(op->getResults(), isTensor);
      });

  SmallVector<std::pair<Value, Value>> aliases;
  for (auto [i, argument] : llvm::enumerate(function.getArguments()))
    if (isStridedArgument(function, i))
      strided.insert(argument);
  for (auto [i, result] :
       llvm::enumerate(body.getTerminator()->getOperands())) {
    if (isStridedResult(function, i) &&
        !isa<BlockArgument>(lookThrough(result)))
      strided.insert(lookThrough(result));
    if (std::optional<unsigned> argument = getAliasedArgument(function, i))
      aliases.emplace_back(result, function.getArgument(*argument));
  }
  if (failed(convertArguments()))
    return failure();
  for (auto [tensor, argument] : aliases)
    allowOverwriting(tensor, plan::getRoot(state.buffers.lookup(argument)));

  for (Operation *op : tensorOps) {
    b.setInsertionPoint(op);
    if (failed(convert(op)))
      return failure();
  }
  convertReturn(body.getTerminator());

  for (Operation *op : llvm::reverse(tensorOps)) {
    if (!op->use_empty())
      return op->emitOpError(
          "has a user that is not resolved; run opk-resolve-shapes first");
    op->erase();
  }
  body.eraseArguments([](BlockArgument argument) {
    return isTensor(argument) && argument.use_empty();
  });
  function.setFunctionType(b.getFunctionType(
      body.getArgumentTypes(), body.getTerminator()->getOperandTypes()));
  plan::gatherHostOps(function);
  function.walk([](kernel::RunOp run) { eraseDeadOps(*run.getBody()); });
  return success();
}

/// What `opk-verify-program` would have refused, and this pass relies on.
static LogicalResult checkDecomposable(func::FuncOp function) {
  auto isUnranked = llvm::IsaPred<UnrankedTensorType>;
  WalkResult ranked = function.walk([&](Operation *op) {
    return WalkResult(failure(llvm::any_of(op->getOperandTypes(), isUnranked) ||
                              llvm::any_of(op->getResultTypes(), isUnranked)));
  });
  if (!function.getBody().hasOneBlock() || ranked.wasInterrupted())
    return function.emitError(
        "a function must have one block, and ranked tensors");
  return success();
}

namespace {
struct Decompose : TargetPass<impl::DecomposePassBase<Decompose>> {
  using TargetPass::TargetPass;

  void runOnOperation() override {
    ModuleOp module = getOperation();
    Decompositions decompositions;
    DecompositionState state;
    state.target = target;
    for (auto function : module.getOps<func::FuncOp>())
      if (!function.isExternal() &&
          (failed(checkDecomposable(function)) ||
           failed(FunctionDecomposer(function, decompositions, state).run())))
        return signalPassFailure();

    if (state.dataErrors.size() > maxDataErrors) {
      module.emitError("more than ")
          << maxDataErrors << " ops can raise a data error";
      return signalPassFailure();
    }
    if (!state.dataErrors.empty())
      module->setAttr(kernel::dataErrorsName,
                      ArrayAttr::get(&getContext(), state.dataErrors));
  }
};
} // namespace
} // namespace mlir::opk
