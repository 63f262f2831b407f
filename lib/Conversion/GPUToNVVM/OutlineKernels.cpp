//===- OutlineKernels.cpp - Launches as calls of gpu.funcs ----------------===//

#include "opk/Analysis/Dependences.h"
#include "opk/Conversion/GPUToNVVM/Passes.h"

#include "mlir/Dialect/GPU/Utils/GPUUtils.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/Transforms/RegionUtils.h"

namespace mlir::opk {
#define GEN_PASS_DEF_OUTLINEKERNELSPASS
#include "opk/Conversion/GPUToNVVM/Passes.h.inc"

using namespace kernel;

static plan::ConstantOp getPointee(Operation *op) {
  auto pointer = dyn_cast<plan::PointerOp>(op);
  return pointer ? pointer.getBuffer().getDefiningOp<plan::ConstantOp>()
                 : plan::ConstantOp();
}

/// The ops of the host section that the runtime cannot evaluate. Those that a
/// kernel uses are a user's scalar arithmetic, which the kernel can do itself.
static DenseSet<Operation *> getDeviceOnlyOps(func::FuncOp function) {
  DenseSet<Operation *> ops;
  for (Operation &op : function.getOps())
    if (!plan::canEvaluate(&op) ||
        llvm::any_of(op.getOperands(), [&](Value operand) {
          return !isa<MemRefType>(operand.getType()) &&
                 ops.contains(operand.getDefiningOp());
        }))
      ops.insert(&op);
  return ops;
}

/// Copies into `launch` what should not or cannot be a parameter.
static void sinkInto(gpu::LaunchOp launch,
                     const DenseSet<Operation *> &deviceOnly) {
  auto staysOutside = [&](Operation *op) {
    return !deviceOnly.contains(op) && !op->hasTrait<OpTrait::ConstantLike>();
  };
  auto b = OpBuilder::atBlockBegin(&launch.getBody().front());
  IRMapping copies;
  SetVector<Value> captured;
  getUsedValuesDefinedAbove(launch.getBody(), captured);
  SmallVector<Operation *> roots;
  for (Value value : captured) {
    Operation *op = value.getDefiningOp();
    // In the order of their uses, which equal kernels agree on.
    if (op && op->hasTrait<OpTrait::ConstantLike>())
      b.clone(*op, copies);
    else if (op && (!staysOutside(op) || getPointee(op)))
      roots.push_back(op);
  }

  for (Operation *op : getSlice(launch->getParentOfType<func::FuncOp>().front(),
                                roots, staysOutside)) {
    // A constant's contents stand in for it, until they are a global.
    if (plan::ConstantOp constant = getPointee(op))
      b.clone(*constant, copies);
    if (isa<plan::OpaqueOp, plan::AssumeOp>(op))
      copies.map(op->getResult(0), copies.lookup(op->getOperand(0)));
    else if (!copies.contains(op))
      b.clone(*op, copies);
  }
  // By the launch's own operands, since other launches use these values too.
  launch.getBody().walk([&](Operation *op) {
    for (OpOperand &operand : op->getOpOperands())
      if (Value copy = copies.lookupOrNull(operand.get()))
        operand.set(copy);
  });
}

/// Passes in 32 bits the host values of which `launch` wants only those. They
/// take fewer loads, and LLVM then multiplies them in one instruction.
static void narrowParameters(gpu::LaunchOp launch) {
  DenseMap<Value, Value> narrowed;
  launch.getBody().walk([&](arith::IndexCastOp cast) {
    if (!cast.getType().isInteger(32) ||
        launch.getBody().isAncestor(cast.getIn().getParentRegion()))
      return;
    auto [known, isNew] = narrowed.try_emplace(cast.getIn(), cast);
    if (isNew)
      return cast->moveBefore(launch);
    cast.replaceAllUsesWith(known->second);
    cast.erase();
  });
}

namespace {
class Outliner {
public:
  Outliner(ModuleOp program, bool oneModule)
      : program(program), oneModule(oneModule) {}
  LogicalResult outline(gpu::LaunchOp launch);
  void defineGlobals();

private:
  gpu::GPUFuncOp intern(gpu::GPUFuncOp kernel, StringRef label);
  gpu::GPUModuleOp createModule(StringRef name);
  SmallVector<gpu::GPUFuncOp> &getSimilar(gpu::GPUFuncOp kernel);
  bool sharesModule(gpu::GPUFuncOp kernel) const {
    return oneModule || !kernel.getOps<plan::ConstantOp>().empty();
  }
  StringAttr getFreeName(const Twine &stem);

  ModuleOp program;
  bool oneModule;
  /// Kernels that use constants share a module, so that each is stored once.
  gpu::GPUModuleOp sharedModule;
  /// The kernels so far, by all their attributes but the name.
  DenseMap<Attribute, SmallVector<gpu::GPUFuncOp>> kernels;
  SymbolTable symbols{program};
  unsigned nextNumber = 0;
};
} // namespace

SmallVector<gpu::GPUFuncOp> &Outliner::getSimilar(gpu::GPUFuncOp kernel) {
  NamedAttrList attributes(kernel->getAttrDictionary());
  attributes.erase(SymbolTable::getSymbolAttrName());
  return kernels[attributes.getDictionary(kernel.getContext())];
}

StringAttr Outliner::getFreeName(const Twine &stem) {
  StringAttr name;
  do
    name =
        StringAttr::get(program.getContext(), stem + "_" + Twine(nextNumber++));
  while (symbols.lookup(name));
  return name;
}

gpu::GPUModuleOp Outliner::createModule(StringRef name) {
  auto b = OpBuilder::atBlockEnd(program.getBody());
  program->setAttr(gpu::GPUDialect::getContainerModuleAttrName(),
                   b.getUnitAttr());
  return gpu::GPUModuleOp::create(b, program.getLoc(), name);
}

/// Returns an equal kernel if there is one, and otherwise gives this one a
/// home.
gpu::GPUFuncOp Outliner::intern(gpu::GPUFuncOp kernel, StringRef label) {
  SmallVector<gpu::GPUFuncOp> &similar = getSimilar(kernel);
  for (gpu::GPUFuncOp other : similar) {
    if (OperationEquivalence::isRegionEquivalentTo(
            &kernel.getBody(), &other.getBody(),
            OperationEquivalence::IgnoreLocations)) {
      kernel.erase();
      return other;
    }
  }
  similar.push_back(kernel);

  std::string stem = "opk_";
  for (char c : label.take_front(48))
    if (llvm::isAlnum(c) || stem.back() != '_')
      stem += llvm::isAlnum(c) ? c : '_';
  SymbolTable::setSymbolName(kernel, getFreeName(StringRef(stem).rtrim('_')));

  bool shares = sharesModule(kernel);
  gpu::GPUModuleOp module =
      shares && sharedModule ? sharedModule : createModule(kernel.getName());
  if (shares)
    sharedModule = module;
  module.push_back(kernel);
  return kernel;
}

LogicalResult Outliner::outline(gpu::LaunchOp launch) {
  auto attribute = launch->getAttrOfType<ScheduleAttr>(scheduleName);
  auto label = launch->getAttrOfType<StringAttr>(labelName);
  if (!attribute || !label)
    return launch.emitOpError("was not made by opk-tile");

  SmallVector<Value> operands;
  gpu::GPUFuncOp kernel = outlineKernelFunc(launch, "kernel", operands);
  eraseDeadOps(kernel.front());
  ImplicitLocOpBuilder b(launch.getLoc(), launch);
  // Kernels that differ only in their grid are then one.
  kernel.removeKnownGridSizeAttr();
  Schedule schedule = Schedule::of(attribute);
  kernel->setAttr(
      NVVM::NVVMDialect::getMaxntidAttrName(),
      b.getDenseI32ArrayAttr({static_cast<int32_t>(schedule.getBlockBound())}));
  if (schedule.occupancy)
    kernel->setAttr(
        NVVM::NVVMDialect::getMinctasmAttrName(),
        b.getI32IntegerAttr(static_cast<int32_t>(schedule.occupancy)));
  // These two together make loads non-coherent. `noalias` on a buffer that is
  // written would let LLVM carry its values across a barrier.
  for (auto [i, operand] : llvm::enumerate(operands)) {
    if (auto pointer = operand.getDefiningOp<plan::PointerOp>();
        pointer && pointer.getInvariant()) {
      kernel.setArgAttr(i, LLVM::LLVMDialect::getNoAliasAttrName(),
                        b.getUnitAttr());
      kernel.setArgAttr(i, LLVM::LLVMDialect::getReadonlyAttrName(),
                        b.getUnitAttr());
    }
  }
  kernel->setAttr(labelName, label);
  kernel->setAttr(scheduleName, attribute);

  auto call = gpu::LaunchFuncOp::create(
      b, intern(kernel, label), launch.getGridSizeOperandValues(),
      launch.getBlockSizeOperandValues(), launch.getDynamicSharedMemorySize(),
      operands, /*asyncTokenType=*/nullptr, /*asyncDependencies=*/{},
      launch.getClusterSizeOperandValues());
  call->setDiscardableAttrs(launch->getDiscardableAttrDictionary());
  launch.erase();
  return success();
}

/// The bytes of `contents`, as a kernel reads them.
static StringAttr getBytes(DenseElementsAttr contents) {
  int64_t size = plan::getElementBytes(contents.getType());
  std::string bytes;
  auto append = [&](const APInt &bits) {
    for (int64_t i : llvm::seq(size))
      bytes += static_cast<char>(bits.getZExtValue() >> (8 * i));
  };
  if (isa<FloatType>(contents.getElementType()))
    for (const APFloat &number : contents.getValues<APFloat>())
      append(number.bitcastToAPInt());
  else
    llvm::for_each(contents.getValues<APInt>(), append);
  // A global cannot be empty.
  bytes.resize(std::max<size_t>(bytes.size(), 1));
  return StringAttr::get(contents.getContext(), bytes);
}

/// The driver supplies the function when it loads the module.
static void lowerSetCondition(SetConditionOp op, gpu::GPUModuleOp module) {
  constexpr llvm::StringLiteral name = "cudaGraphSetConditional";
  auto b = ImplicitLocOpBuilder::atBlockBegin(op.getLoc(), module.getBody());
  auto callee = module.lookupSymbol<LLVM::LLVMFuncOp>(name);
  if (!callee)
    callee = LLVM::LLVMFuncOp::create(
        b, name,
        LLVM::LLVMFunctionType::get(b.getType<LLVM::LLVMVoidType>(),
                                    {b.getI64Type(), b.getI32Type()}));
  b.setInsertionPoint(op);
  LLVM::CallOp::create(b, callee, op->getOperands());
  op.erase();
}

void Outliner::defineGlobals() {
  for (auto module : program.getOps<gpu::GPUModuleOp>()) {
    auto define = [&](int64_t bytes, StringAttr contents,
                      NVVM::NVVMMemorySpace space) {
      auto b = OpBuilder::atBlockBegin(module.getBody());
      return LLVM::GlobalOp::create(
          b, module.getLoc(), LLVM::LLVMArrayType::get(b.getI8Type(), bytes),
          /*isConstant=*/bool(contents),
          bytes ? LLVM::Linkage::Internal : LLVM::Linkage::External,
          getFreeName(contents ? "constant" : "shared"), contents,
          maxAccessBytes, static_cast<unsigned>(space));
    };
    auto replace = [](Operation *op, LLVM::GlobalOp global) {
      OpBuilder b(op);
      op->replaceAllUsesWith(
          LLVM::AddressOfOp::create(b, op->getLoc(), global));
      op->erase();
    };

    DenseMap<Attribute, LLVM::GlobalOp> constants;
    for (auto kernel : llvm::to_vector(module.getOps<gpu::GPUFuncOp>())) {
      kernel->removeAttr(labelName);
      kernel->removeAttr(scheduleName);
      kernel.walk([&](SharedMemoryOp op) {
        replace(op, define(static_cast<int64_t>(op.getBytes()), {},
                           NVVM::NVVMMemorySpace::Shared));
      });
      kernel.walk([&](SetConditionOp op) { lowerSetCondition(op, module); });
      for (auto pointer : llvm::to_vector(kernel.getOps<plan::PointerOp>())) {
        plan::ConstantOp constant = getPointee(pointer);
        if (!constant)
          continue;
        LLVM::GlobalOp &global = constants[constant.getValue()];
        if (!global) {
          StringAttr bytes = getBytes(constant.getValue());
          global =
              define(std::ssize(bytes), bytes, NVVM::NVVMMemorySpace::Global);
        }
        replace(pointer, global);
        constant.erase();
      }
    }
  }
}

namespace {
struct OutlineKernels : impl::OutlineKernelsPassBase<OutlineKernels> {
  using Base::Base;
  void runOnOperation() override {
    Outliner outliner(getOperation(), oneModule);
    for (auto function :
         llvm::to_vector(getOperation().getOps<func::FuncOp>())) {
      // What became constant only after it was built need be no parameter.
      llvm::for_each(function.getBody(), foldArithmetic);
      DenseSet<Operation *> deviceOnly = getDeviceOnlyOps(function);
      for (gpu::LaunchOp launch : collect<gpu::LaunchOp>(function)) {
        sinkInto(launch, deviceOnly);
        eraseDeadOps(launch.getBody().front());
        narrowParameters(launch);
        if (failed(outliner.outline(launch)))
          return signalPassFailure();
      }
      llvm::for_each(function.getBody(), eraseDeadOps);
    }
    outliner.defineGlobals();
  }
};
} // namespace
} // namespace mlir::opk
