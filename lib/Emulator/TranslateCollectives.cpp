//===- TranslateCollectives.cpp - Translates what threads do together -----===//

#include "Translator.h"

#include "llvm/ADT/StringSwitch.h"
#include "llvm/IR/InlineAsm.h"
#include "llvm/IR/IntrinsicsNVPTX.h"

using namespace llvm;
using namespace opk::emulator;

bool Translator::tryBarrier(CallInst &inst) {
  auto count = [&](Value *vote) {
    return call(hooks::synchronizeBlock, {thread, takeSite(), vote});
  };
  switch (inst.getIntrinsicID()) {
  case Intrinsic::nvvm_barrier_cta_sync_aligned_all:
  case Intrinsic::nvvm_barrier_cta_sync_all:
    count(builder.getFalse());
    return true;
  case Intrinsic::nvvm_barrier_cta_red_popc_aligned_all:
  case Intrinsic::nvvm_barrier_cta_red_popc_all:
    values[&inst] = {count(getArgument(inst, 1))};
    return true;
  case Intrinsic::nvvm_barrier_cta_red_or_aligned_all:
  case Intrinsic::nvvm_barrier_cta_red_or_all:
    values[&inst] = {builder.CreateIsNotNull(count(getArgument(inst, 1)))};
    return true;
  case Intrinsic::nvvm_barrier_cta_red_and_aligned_all:
  case Intrinsic::nvvm_barrier_cta_red_and_all:
    values[&inst] = {
        builder.CreateIsNull(count(builder.CreateNot(getArgument(inst, 1))))};
    return true;
  case Intrinsic::nvvm_barrier_cluster_arrive:
  case Intrinsic::nvvm_barrier_cluster_arrive_aligned:
  case Intrinsic::nvvm_barrier_cluster_arrive_relaxed:
  case Intrinsic::nvvm_barrier_cluster_arrive_relaxed_aligned:
    call(hooks::arriveAtCluster, thread);
    return true;
  case Intrinsic::nvvm_barrier_cluster_wait:
  case Intrinsic::nvvm_barrier_cluster_wait_aligned:
    call(hooks::waitForCluster, thread);
    return true;
  default:
    return false;
  }
}

bool Translator::tryShuffle(CallInst &inst, StringRef name) {
  if (!name.consume_front("llvm.nvvm.shfl.sync."))
    return false;
  ShuffleMode mode = StringSwitch<ShuffleMode>(name)
                         .StartsWith("bfly", ShuffleMode::Butterfly)
                         .StartsWith("idx", ShuffleMode::Index)
                         .StartsWith("down", ShuffleMode::Down)
                         .Default(ShuffleMode::Up);
  Value *packed =
      call(hooks::shuffle, {thread, takeSite(), getEnum(mode),
                            getArgument(inst, 0), toBits(getArgument(inst, 1)),
                            getArgument(inst, 2), getArgument(inst, 3)});
  Scalars results = {
      builder.CreateBitCast(builder.CreateTrunc(packed, builder.getInt32Ty()),
                            getArgument(inst, 1)->getType())};
  if (inst.getType()->isStructTy())
    results.push_back(builder.CreateIsNotNull(builder.CreateLShr(packed, 32)));
  values[&inst] = std::move(results);
  return true;
}

bool Translator::tryVote(CallInst &inst) {
  auto ballot = [&](Value *vote) {
    return call(hooks::ballot,
                {thread, takeSite(), getArgument(inst, 0), vote});
  };
  Value *result = nullptr;
  switch (inst.getIntrinsicID()) {
  case Intrinsic::nvvm_bar_warp_sync:
    ballot(builder.getFalse());
    return true;
  case Intrinsic::nvvm_vote_ballot_sync:
    result = ballot(getArgument(inst, 1));
    break;
  case Intrinsic::nvvm_vote_any_sync:
    result = builder.CreateIsNotNull(ballot(getArgument(inst, 1)));
    break;
  case Intrinsic::nvvm_vote_all_sync:
    result =
        builder.CreateIsNull(ballot(builder.CreateNot(getArgument(inst, 1))));
    break;
  case Intrinsic::nvvm_match_any_sync_i32:
  case Intrinsic::nvvm_match_any_sync_i64:
    result = call(hooks::matchLanes, {thread, takeSite(), getArgument(inst, 0),
                                      getArgument(inst, 1)});
    break;
  default:
    return false;
  }
  values[&inst] = {result};
  return true;
}

bool Translator::tryAgreement(CallInst &inst) {
  auto *assembly = dyn_cast<InlineAsm>(inst.getCalledOperand());
  if (!assembly || assembly->getAsmString() !=
                       "{ .reg .pred p; setp.ne.b32 p, $1, 0; "
                       "vote.sync.ballot.b32 $0, p, -1; @!p not.b32 $0, $0; }")
    return false;
  values[&inst] = {
      call(hooks::matchLanes, {thread, takeSite(), builder.getInt32(-1),
                               builder.CreateIsNotNull(getArgument(inst, 0))})};
  return true;
}

bool Translator::tryWarpReduction(CallInst &inst, StringRef name) {
  if (!name.consume_front("llvm.nvvm.redux.sync."))
    return false;
  WarpReduction combine =
      StringSwitch<WarpReduction>(name)
          .Case("add", [](auto a, auto b) { return a + b; })
          .Case("and", [](auto a, auto b) { return a & b; })
          .Case("or", [](auto a, auto b) { return a | b; })
          .Case("xor", [](auto a, auto b) { return a ^ b; })
          .Case("min", [](auto a, auto b) { return int(a) < int(b) ? a : b; })
          .Case("max", [](auto a, auto b) { return int(a) > int(b) ? a : b; })
          .Case("umin", [](auto a, auto b) { return std::min(a, b); })
          .Case("umax", [](auto a, auto b) { return std::max(a, b); })
          .Default(nullptr);
  if (!combine)
    return false;
  // Unlike the other collectives, this one takes its mask last.
  values[&inst] = {
      call(hooks::reduceLanes, {thread, takeSite(), getHostPointer(combine),
                                getArgument(inst, 1), getArgument(inst, 0)})};
  return true;
}
