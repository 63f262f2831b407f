//===- TranslateCalls.cpp - Translates intrinsics and libdevice calls -----===//

#include "Math.h"
#include "Translator.h"

#include "llvm/IR/InlineAsm.h"
#include "llvm/IR/IntrinsicsNVPTX.h"
#include "llvm/Transforms/Utils/LoopUtils.h"

using namespace llvm;
using namespace opk::emulator;

/// Memory is always consistent and has no caches, and launches never overlap.
static bool doesNothing(StringRef name) {
  constexpr StringLiteral kPrefixes[] = {"llvm.experimental.noalias.scope.decl",
                                         "llvm.lifetime.",
                                         "llvm.nvvm.fence.",
                                         "llvm.nvvm.griddepcontrol.",
                                         "llvm.nvvm.membar.",
                                         "llvm.nvvm.nanosleep",
                                         "llvm.nvvm.prefetch",
                                         "llvm.prefetch"};
  return any_of(kPrefixes,
                [&](StringRef prefix) { return name.starts_with(prefix); });
}

void Translator::assume(Value *condition) {
  trapIf(builder.CreateNot(condition), "an assumption is false");
}

bool Translator::tryControl(CallInst &inst) {
  switch (inst.getIntrinsicID()) {
  case Intrinsic::nvvm_mapa:
  case Intrinsic::nvvm_mapa_shared_cluster:
    mapLanes(inst, [&](ArrayRef<Value *> operands) {
      return call(hooks::mapToPeer, {thread, operands[0], operands[1]});
    });
    return true;
  case Intrinsic::trap:
  case Intrinsic::debugtrap:
    trapIf(builder.getTrue(), "it trapped");
    return true;
  case Intrinsic::assume:
    assume(getArgument(inst, 0));
    return true;
  default:
    return false;
  }
}

bool Translator::tryRegister(CallInst &inst, StringRef name) {
  if (!name.consume_front("llvm.nvvm.read.ptx.sreg."))
    return false;
  hooks::Register read = hooks::findRegister(name);
  if (!read)
    return false;
  Value *value = call(read, thread);
  // The device's compiler believes a stated range, so the launch must keep it.
  if (std::optional<ConstantRange> range = inst.getRange()) {
    Value *distance =
        builder.CreateSub(value, builder.getInt(range->getLower()));
    assume(builder.CreateICmpULT(
        distance, builder.getInt(range->getUpper() - range->getLower())));
  }
  values[&inst] = {value};
  return true;
}

bool Translator::tryReduction(CallInst &inst) {
  Intrinsic::ID id = inst.getIntrinsicID();
  if (!Intrinsic::getBaseName(id).starts_with("llvm.vector.reduce."))
    return false;
  Type *type = inst.getType();
  unsigned opcode = getArithmeticReductionInstruction(id);
  auto combine = [&](Value *lhs, Value *rhs) {
    if (Instruction::isBinaryOp(opcode))
      return emitBinary(Instruction::BinaryOps(opcode), type, lhs, rhs);
    Intrinsic::ID choose = getMinMaxReductionIntrinsicOp(id);
    return emitFunction(choose, Intrinsic::getBaseName(choose), type,
                        {type, type}, {lhs, rhs});
  };
  // A start value, where there is one, is the first argument.
  Value *result = nullptr;
  for (Value *argument : inst.args())
    for (Value *scalar : get(argument))
      result = result ? combine(result, scalar) : scalar;
  values[&inst] = {result};
  return true;
}

bool Translator::tryFp8(CallInst &inst) {
  auto extendPair = [&](APFloat::Semantics format) {
    Scalars halves;
    for (uint64_t shift : {0, 8}) {
      Value *byte = builder.CreateTrunc(
          builder.CreateLShr(getArgument(inst, 0), shift), builder.getInt8Ty());
      halves.push_back(narrow(call(math::extendFp8, {byte, getEnum(format)}),
                              builder.getHalfTy()));
    }
    values[&inst] = std::move(halves);
    return true;
  };
  auto roundPair = [&](APFloat::Semantics format) {
    Value *high =
        call(math::roundToFp8, {getArgument(inst, 0), getEnum(format)});
    Value *low =
        call(math::roundToFp8, {getArgument(inst, 1), getEnum(format)});
    values[&inst] = {builder.CreateTrunc(
        builder.CreateOr(builder.CreateShl(high, 8), low), inst.getType())};
    return true;
  };
  switch (inst.getIntrinsicID()) {
  case Intrinsic::nvvm_e4m3x2_to_f16x2_rn:
    return extendPair(APFloat::S_Float8E4M3FN);
  case Intrinsic::nvvm_e5m2x2_to_f16x2_rn:
    return extendPair(APFloat::S_Float8E5M2);
  case Intrinsic::nvvm_ff_to_e4m3x2_rn:
    return roundPair(APFloat::S_Float8E4M3FN);
  case Intrinsic::nvvm_ff_to_e5m2x2_rn:
    return roundPair(APFloat::S_Float8E5M2);
  default:
    return false;
  }
}

bool Translator::tryOverflow(CallInst &inst) {
  if (!isa<WithOverflowInst>(inst))
    return false;
  Scalars results;
  Scalars flags;
  for (auto [lhs, rhs] :
       zip(get(inst.getArgOperand(0)), get(inst.getArgOperand(1)))) {
    Value *pair =
        builder.CreateBinaryIntrinsic(inst.getIntrinsicID(), lhs, rhs);
    results.push_back(builder.CreateExtractValue(pair, 0));
    flags.push_back(builder.CreateExtractValue(pair, 1));
  }
  append_range(results, flags);
  values[&inst] = std::move(results);
  return true;
}

bool Translator::trySineAndCosine(CallInst &inst, StringRef name) {
  if (!is_contained({"__nv_sincos", "__nv_sincosf", "__nv_fast_sincosf"},
                    name) ||
      inst.arg_size() != 3 || !inst.getType()->isVoidTy())
    return false;
  Value *angle = inst.getArgOperand(0);
  Type *type = angle->getType();
  if (!type->isFloatingPointTy() ||
      !all_of(drop_begin(inst.args()),
              [](Value *result) { return result->getType()->isPointerTy(); }))
    return false;
  for (auto [index, function] : {std::pair(1, "llvm.sin"), {2, "llvm.cos"}}) {
    Value *result = emitMath(function, type, type, getScalar(angle));
    storeScalars(emitAccess(inst, inst.getArgOperand(index), type,
                            layout.getABITypeAlign(type)),
                 type, result);
  }
  return true;
}

bool Translator::trySetCondition(CallInst &inst, StringRef name) {
  if (name != "cudaGraphSetConditional" ||
      inst.getFunctionType() !=
          FunctionType::get(builder.getVoidTy(),
                            {builder.getInt64Ty(), builder.getInt32Ty()},
                            false))
    return false;
  call(hooks::setCondition,
       {thread, getArgument(inst, 0), getArgument(inst, 1)});
  return true;
}

static bool isPrefetch(CallInst &inst) {
  auto *assembly = dyn_cast<InlineAsm>(inst.getCalledOperand());
  return assembly && inst.getType()->isVoidTy() &&
         assembly->getAsmString() == "prefetch.global.L2 [$0];";
}

void Translator::visitCallInst(CallInst &inst) {
  Function *callee = inst.getCalledFunction();
  if (!callee) {
    if (!isPrefetch(inst) && !tryAsyncStore(inst) && !tryAgreement(inst))
      refuse(inst.isInlineAsm() ? "inline assembly" : "an indirect call");
    return;
  }
  Intrinsic::ID id = inst.getIntrinsicID();
  StringRef name = id ? Intrinsic::getBaseName(id) : callee->getName();
  if (id ? doesNothing(name) || tryControl(inst) || tryRegister(inst, name) ||
               tryBarrier(inst) || tryShuffle(inst, name) || tryVote(inst) ||
               tryWarpReduction(inst, name) || tryAsyncCopy(inst, name) ||
               tryTransactionBarrier(inst, name) || tryReduction(inst) ||
               tryOverflow(inst) || tryFp8(inst)
         : trySineAndCosine(inst, name) || trySetCondition(inst, name))
    return;

  // All that is left works on numbers, lane by lane.
  auto isNumeric = [](Type *type) {
    return type->isIntegerTy() || type->isFloatingPointTy();
  };
  Type *result = inst.getType()->getScalarType();
  SmallVector<Type *, 4> types;
  for (Value *argument : inst.args())
    types.push_back(argument->getType()->getScalarType());
  if (!isNumeric(result) || !all_of(types, isNumeric)) {
    refuse("a call to '" + name + "'");
    return;
  }
  mapLanes(inst, [&](ArrayRef<Value *> operands) {
    return emitFunction(id, name, result, types, operands);
  });
}
