//===- Translator.h - Rewrites a device kernel as a host function ---------===//

#ifndef OPK_LIB_EMULATOR_TRANSLATOR_H
#define OPK_LIB_EMULATOR_TRANSLATOR_H

#include "Hooks.h"
#include "HostFunction.h"
#include "Kernel.h"

#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InstVisitor.h"

namespace opk::emulator {

/// Builds a host function from a kernel, one instruction at a time. Whatever
/// has no rule here is refused, so no kernel can reach host memory or trap.
///
/// A device value becomes a list of scalars, with pointers as i64 and with f16
/// and bf16 as i16. LLVM's fast instruction selector then handles nearly all of
/// the result, which is what keeps compilation quick.
class Translator : private llvm::InstVisitor<Translator> {
public:
  /// Adds the host function to `host`, and describes it in `kernel`.
  static llvm::Expected<llvm::Function *>
  translate(llvm::Function &source, llvm::Module &host, Kernel &kernel);

private:
  friend class llvm::InstVisitor<Translator>;
  using Scalars = llvm::SmallVector<llvm::Value *, 4>;
  /// Computes one lane of a result from that lane of each operand.
  using LaneRule =
      llvm::function_ref<llvm::Value *(llvm::ArrayRef<llvm::Value *>)>;

  /// One scalar of a device type, and its offset in memory.
  struct Leaf {
    llvm::Type *type;
    uint64_t offset;
  };

  Translator(llvm::Function &source, llvm::Module &host, Kernel &kernel);

  // Translator.cpp: values and control flow.
  void translateBody();
  void translateParameters();
  /// Records the first thing that cannot run, and gives a stand-in of `type`.
  llvm::Value *refuse(const llvm::Twine &what, llvm::Type *type = nullptr);
  llvm::SmallVector<Leaf> flatten(llvm::Type *type);
  llvm::Type *getHostType(llvm::Type *type);
  Scalars get(llvm::Value *value);
  llvm::Value *getScalar(llvm::Value *value) { return get(value).front(); }
  llvm::Value *getArgument(llvm::CallInst &inst, unsigned index) {
    return getScalar(inst.getArgOperand(index));
  }
  Scalars translateConstant(llvm::Constant *constant);
  /// Applies `rule` to each lane. A scalar operand serves every lane.
  void mapLanes(llvm::Instruction &inst, LaneRule rule);
  /// Calls `function`, with integer arguments zero-extended to fit.
  llvm::Value *call(HostFunction function,
                    llvm::ArrayRef<llvm::Value *> values);
  template <typename Enum>
  llvm::Value *getEnum(Enum value) {
    return builder.getInt32(static_cast<uint32_t>(value));
  }
  llvm::Value *getHostPointer(auto address) {
    return builder.CreateIntToPtr(builder.getInt64(uintptr_t(address)),
                                  builder.getPtrTy());
  }
  /// `cause` must outlive the kernel.
  void trapIf(llvm::Value *condition, const char *cause);
  size_t countLeavesBefore(llvm::Type *type, llvm::ArrayRef<unsigned> path);

  void visitInstruction(llvm::Instruction &inst);
  void visitReturnInst(llvm::ReturnInst &inst);
  void visitBranchInst(llvm::BranchInst &inst);
  void visitSwitchInst(llvm::SwitchInst &inst);
  void visitUnreachableInst(llvm::UnreachableInst &inst);
  void visitPHINode(llvm::PHINode &inst);
  void visitSelectInst(llvm::SelectInst &inst);
  void visitFreezeInst(llvm::FreezeInst &inst);
  void visitExtractElementInst(llvm::ExtractElementInst &inst);
  void visitInsertElementInst(llvm::InsertElementInst &inst);
  void visitShuffleVectorInst(llvm::ShuffleVectorInst &inst);
  void visitExtractValueInst(llvm::ExtractValueInst &inst);
  void visitInsertValueInst(llvm::InsertValueInst &inst);

  // TranslateArithmetic.cpp. Each `type` is a scalar device type.
  /// Takes f16 and bf16 to f64, and leaves all else.
  llvm::Value *widen(llvm::Value *value, llvm::Type *type);
  /// Rounds an f32 or f64 to a floating-point `type`, and leaves all else.
  llvm::Value *narrow(llvm::Value *value, llvm::Type *type);
  llvm::Value *toBits(llvm::Value *value);
  llvm::Value *emitBinary(llvm::Instruction::BinaryOps opcode, llvm::Type *type,
                          llvm::Value *lhs, llvm::Value *rhs);
  llvm::Value *emitCast(llvm::Instruction::CastOps opcode, llvm::Type *from,
                        llvm::Type *to, llvm::Value *value);
  /// Calls a function of Math.h. `types` holds the operands' types.
  llvm::Value *emitMath(llvm::StringRef name, llvm::Type *result,
                        llvm::ArrayRef<llvm::Type *> types,
                        llvm::ArrayRef<llvm::Value *> operands);
  /// One lane of a lane-wise intrinsic or libdevice function.
  llvm::Value *emitFunction(llvm::Intrinsic::ID id, llvm::StringRef name,
                            llvm::Type *result,
                            llvm::ArrayRef<llvm::Type *> types,
                            llvm::ArrayRef<llvm::Value *> operands);

  void visitUnaryOperator(llvm::UnaryOperator &inst);
  void visitBinaryOperator(llvm::BinaryOperator &inst);
  void visitCmpInst(llvm::CmpInst &inst);
  void visitCastInst(llvm::CastInst &inst);
  void visitBitCastInst(llvm::BitCastInst &inst);

  // TranslateMemory.cpp.
  llvm::Value *addVariable(llvm::StringRef name, Space space, uint64_t size,
                           llvm::Align alignment);
  llvm::Value *translateGlobal(llvm::GlobalVariable &global);
  /// Emits the check of an access, and gives its host address.
  llvm::Value *emitAccess(llvm::Instruction &inst, llvm::Value *pointer,
                          llvm::Type *type, llvm::Align alignment);
  Scalars loadScalars(llvm::Value *address, llvm::Type *type);
  void storeScalars(llvm::Value *address, llvm::Type *type,
                    llvm::ArrayRef<llvm::Value *> scalars);
  bool tryAsyncCopy(llvm::CallInst &inst, llvm::StringRef name);
  llvm::Value *reachBarrier(llvm::CallInst &inst, unsigned argument);
  bool tryTransactionBarrier(llvm::CallInst &inst, llvm::StringRef name);
  bool tryAsyncStore(llvm::CallInst &inst);

  void visitAllocaInst(llvm::AllocaInst &inst);
  void visitGetElementPtrInst(llvm::GetElementPtrInst &inst);
  void visitLoadInst(llvm::LoadInst &inst);
  void visitStoreInst(llvm::StoreInst &inst);
  void visitAtomicRMWInst(llvm::AtomicRMWInst &inst);
  void visitAtomicCmpXchgInst(llvm::AtomicCmpXchgInst &inst);
  /// Threads take turns on one processor, so memory is always consistent.
  void visitFenceInst(llvm::FenceInst &inst) {}

  // TranslateCollectives.cpp.
  llvm::Value *takeSite() { return builder.getInt32(siteCount++); }
  bool tryBarrier(llvm::CallInst &inst);
  bool tryShuffle(llvm::CallInst &inst, llvm::StringRef name);
  bool tryAgreement(llvm::CallInst &inst);
  bool tryVote(llvm::CallInst &inst);
  bool tryWarpReduction(llvm::CallInst &inst, llvm::StringRef name);

  // TranslateCalls.cpp. Each `try` returns false for a call of another kind.
  void assume(llvm::Value *condition);
  bool tryControl(llvm::CallInst &inst);
  bool tryRegister(llvm::CallInst &inst, llvm::StringRef name);
  bool tryReduction(llvm::CallInst &inst);
  bool tryFp8(llvm::CallInst &inst);
  bool tryOverflow(llvm::CallInst &inst);
  bool trySineAndCosine(llvm::CallInst &inst, llvm::StringRef name);
  bool trySetCondition(llvm::CallInst &inst, llvm::StringRef name);
  void visitCallInst(llvm::CallInst &inst);

  llvm::Function &source;
  const llvm::DataLayout &layout;
  Kernel &kernel;
  llvm::IRBuilder<> builder;
  llvm::Function *target;
  llvm::Value *thread;
  llvm::DenseMap<llvm::Value *, Scalars> values;
  llvm::DenseMap<llvm::BasicBlock *, llvm::BasicBlock *> blocks;
  uint32_t siteCount = 0;
  std::string diagnostic;
};

} // namespace opk::emulator

#endif // OPK_LIB_EMULATOR_TRANSLATOR_H
