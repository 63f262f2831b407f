//===- Assemble.cpp - NVVM modules as cubins, PTX and bitcode -------------===//

#include "opk/Target/Cubin/Passes.h"
#include "opk/Target/Cubin/Toolkit.h"

#include "mlir/IR/Threading.h"
#include "mlir/Target/LLVMIR/Export.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/Bitcode/BitcodeWriter.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InlineAsm.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/PatternMatch.h"
#include "llvm/Support/FormatVariadic.h"

namespace mlir::opk {
#define GEN_PASS_DEF_ASSEMBLEPASS
#include "opk/Target/Cubin/Passes.h.inc"

/// Instruction selection turns `x < 0 ? x : 0` into a minimum, which gives -0
/// where the select gives +0. It leaves a select of the same bits alone. This
/// follows optimisation, which may be what makes an operand constant.
static llvm::Value *keepSignOfZero(llvm::Instruction &op) {
  using namespace llvm::PatternMatch;
  llvm::Value *x = nullptr, *y = nullptr;
  llvm::SelectPatternFlavor flavor = llvm::matchSelectPattern(&op, x, y).Flavor;
  if ((flavor != llvm::SPF_FMINNUM && flavor != llvm::SPF_FMAXNUM) ||
      match(x, m_NonZeroFP()) || match(y, m_NonZeroFP()))
    return nullptr;
  llvm::IRBuilder<> b(&op);
  llvm::Type *type = op.getType();
  llvm::Type *bits =
      type->getWithNewType(b.getIntNTy(type->getScalarSizeInBits()));
  llvm::Value *whenTrue = b.CreateBitCast(op.getOperand(1), bits);
  llvm::Value *whenFalse = b.CreateBitCast(op.getOperand(2), bits);
  return b.CreateBitCast(b.CreateSelect(op.getOperand(0), whenTrue, whenFalse),
                         type);
}

/// Instruction selection converts wrongly between one bit and some floats, and
/// optimisation makes such conversions of wider ones.
static llvm::Value *expandBitConversion(llvm::Instruction &op) {
  using namespace llvm;
  IRBuilder<> b(&op);
  llvm::Type *type = op.getType();
  if (isa<SIToFPInst>(op) && op.getOperand(0)->getType()->isIntOrIntVectorTy(1))
    return b.CreateSelect(op.getOperand(0), ConstantFP::get(type, -1),
                          ConstantFP::getZero(type));
  if (isa<FPToSIInst, FPToUIInst>(op) && type->isIntOrIntVectorTy(1))
    return b.CreateIsNotNull(
        b.CreateFPToSI(op.getOperand(0), type->getWithNewBitWidth(32)));
  return nullptr;
}

/// ptxas 13.0 drops a 16-bit `neg` or `abs` whose result is packed with another
/// value, if one instruction reads that pair twice: `{-a, b} * {-a, b}` gives
/// `-a * a`. So such a result gets its sign from an instruction on bits, which
/// is inline assembly since instruction selection would see through any other.
static llvm::Value *setSignBit(llvm::Instruction &op) {
  using namespace llvm;
  using namespace llvm::PatternMatch;
  llvm::Type *type = op.getType();
  llvm::Value *x = nullptr;
  bool negates = match(&op, m_FNeg(m_Value(x)));
  if (!type->getScalarType()->is16bitFPTy() ||
      !(negates || match(&op, m_FAbs(m_Value(x)))))
    return nullptr;

  IRBuilder<> b(&op);
  auto *vector = dyn_cast<llvm::FixedVectorType>(type);
  unsigned count = vector ? vector->getNumElements() : 1;
  bool pairs = count % 2 == 0;
  llvm::Type *word = b.getIntNTy(pairs ? 32 : 16);
  uint32_t signs = pairs ? 0x80008000 : 0x8000;
  auto *instruction = InlineAsm::get(
      llvm::FunctionType::get(word, {word}, /*isVarArg=*/false),
      formatv("{0}.b{1} $0, $1, {2:x};", negates ? "xor" : "and",
              pairs ? 32 : 16, negates ? signs : signs - (signs >> 15))
          .str(),
      pairs ? "=r,r" : "=h,h", /*hasSideEffects=*/false);
  unsigned wordCount = pairs ? count / 2 : count;
  llvm::Value *words =
      b.CreateBitCast(x, llvm::FixedVectorType::get(word, wordCount));
  for (unsigned i = 0; i < wordCount; ++i) {
    CallInst *call =
        b.CreateCall(instruction, b.CreateExtractElement(words, i));
    call->setDoesNotAccessMemory();
    words = b.CreateInsertElement(words, call, i);
  }
  return b.CreateBitCast(words, type);
}

static void avoidWrongSelections(llvm::Module &module) {
  for (auto getReplacement : {keepSignOfZero, expandBitConversion, setSignBit})
    for (llvm::Function &function : module)
      for (llvm::Instruction &op : make_early_inc_range(instructions(function)))
        if (llvm::Value *replacement = getReplacement(op)) {
          op.replaceAllUsesWith(replacement);
          op.eraseFromParent();
        }
}

static Attribute makeObject(NVVM::NVVMTargetAttr target,
                            gpu::CompilationTarget format, StringRef bytes) {
  return gpu::ObjectAttr::get(target, format,
                              StringAttr::get(target.getContext(), bytes));
}

static Attribute makeBitcode(NVVM::NVVMTargetAttr target,
                             const llvm::Module &translated) {
  std::string bitcode;
  llvm::raw_string_ostream stream(bitcode);
  llvm::WriteBitcodeToFile(translated, stream);
  return makeObject(target, gpu::CompilationTarget::Offload, bitcode);
}

/// The module's bitcode alone, or nothing after a diagnostic.
static SmallVector<Attribute> translate(gpu::GPUModuleOp module,
                                        NVVM::NVVMTargetAttr target) {
  llvm::LLVMContext context;
  std::unique_ptr<llvm::Module> translated =
      translateModuleToLLVMIR(module, context);
  if (!translated)
    return {};
  return {makeBitcode(target, *translated)};
}

/// The module's three objects, or nothing after a diagnostic.
static SmallVector<Attribute> compile(gpu::GPUModuleOp module,
                                      NVVM::NVVMTargetAttr target,
                                      StringRef toolkit) {
  Attribute bitcode;
  std::string ptx;
  auto keepBitcode = [&](llvm::Module &translated) {
    bitcode = makeBitcode(target, translated);
  };
  auto keepPtx = [&](StringRef text) { ptx = text.rtrim('\0'); };
  gpu::TargetOptions options(toolkit, /*librariesToLink=*/{}, /*cmdOptions=*/{},
                             /*elfSection=*/{}, gpu::CompilationTarget::Binary,
                             /*getSymbolTableCallback=*/{}, keepBitcode,
                             /*linkedLlvmIRCallback=*/{}, avoidWrongSelections,
                             keepPtx);
  auto cubin = cast<gpu::TargetAttrInterface>(Attribute(target))
                   .serializeToObject(module, options);
  if (!cubin) {
    module.emitOpError("could not be compiled to a cubin");
    return {};
  }

  return {makeObject(target, gpu::CompilationTarget::Binary,
                     {cubin->data(), cubin->size()}),
          makeObject(target, gpu::CompilationTarget::Assembly, ptx), bitcode};
}

namespace {
struct Assemble : TargetPass<impl::AssemblePassBase<Assemble>> {
  using TargetPass::TargetPass;

  void runOnOperation() override {
    if (failed(assemble()))
      signalPassFailure();
  }

  LogicalResult assemble() {
    llvm::Expected<std::string> toolkit = findToolkit();
    if (!toolkit)
      return emitError(UnknownLoc::get(&getContext()),
                       llvm::toString(toolkit.takeError()));

    auto nvvm = NVVM::NVVMTargetAttr::get(&getContext(), /*optLevel=*/3,
                                          "nvptx64-nvidia-cuda", chip,
                                          target->ptxFeature);
    SmallVector<gpu::GPUModuleOp> modules(
        getOperation().getOps<gpu::GPUModuleOp>());
    SmallVector<SmallVector<Attribute>> objects(modules.size());
    if (failed(failableParallelForEachN(
            &getContext(), 0, modules.size(), [&](size_t i) {
              objects[i] = bitcodeOnly ? translate(modules[i], nvvm)
                                       : compile(modules[i], nvvm, *toolkit);
              return failure(objects[i].empty());
            })))
      return failure();

    for (auto [module, forms] : llvm::zip_equal(modules, objects)) {
      OpBuilder b(module);
      gpu::BinaryOp::create(b, module.getLoc(), module.getName(),
                            /*offloadingHandler=*/nullptr, forms);
      module.erase();
    }
    return success();
  }
};
} // namespace
} // namespace mlir::opk
