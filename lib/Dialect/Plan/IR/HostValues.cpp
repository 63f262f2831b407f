//===- HostValues.cpp - What the host can compute -------------------------===//

#include "opk/Dialect/Plan/IR/HostValues.h"

#include "opk/Dialect/Plan/IR/PlanOps.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;
using namespace mlir::opk;

bool plan::isHostOp(Operation *op) {
  using namespace arith;
  if (isa<ViewOp, BufferOp, plan::ConstantOp, ErrorsOp, AddressOp, PointerOp,
          StrideOp, SMCountOp, SharedLimitOp, MaxTurnsOp, ConditionOp, OpaqueOp,
          AssumeOp, memref::DimOp>(op))
    return true;

  // Registers hold predicates as 0 and 1, which only some ops may assume.
  bool takesPredicates = isa<arith::ConstantOp, AndIOp, OrIOp, XOrIOp, SelectOp,
                             ExtUIOp, IndexCastUIOp>(op);
  bool givesPredicates =
      isa<CmpIOp, CmpFOp>(op) || (takesPredicates && !isa<IndexCastUIOp>(op));
  auto fitRegisters = [](TypeRange types, bool predicates) {
    return llvm::all_of(types, [&](Type type) {
      return type.isIndex() || type.isInteger(64) || type.isF64() ||
             (predicates && type.isInteger(1));
    });
  };
  if (!fitRegisters(op->getOperandTypes(), takesPredicates) ||
      !fitRegisters(op->getResultTypes(), givesPredicates))
    return false;
  return takesPredicates ||
         isa<AddIOp, SubIOp, MulIOp, DivSIOp, RemSIOp, CeilDivSIOp,
             FloorDivSIOp, MinSIOp, MaxSIOp, ShLIOp, ShRSIOp, ShRUIOp, CmpIOp,
             IndexCastOp, math::CountLeadingZerosOp, AddFOp, SubFOp, MulFOp,
             DivFOp, NegFOp, MinimumFOp, MaximumFOp, CmpFOp, SIToFPOp, FPToSIOp,
             BitcastOp>(op);
}

bool plan::isNarrowHostOp(Operation *op) {
  using namespace arith;
  auto isWide = [](Type type) {
    return isa<IntegerType>(type) && type.getIntOrFloatBitWidth() > 64;
  };
  return !isHostOp(op) && op->getNumResults() == 1 &&
         op->getResult(0).getType().isIntOrIndex() &&
         !isWide(op->getResult(0).getType()) &&
         llvm::none_of(op->getOperandTypes(), isWide) &&
         isa<arith::ConstantOp, AddIOp, SubIOp, MulIOp, DivSIOp, RemSIOp,
             CeilDivSIOp, FloorDivSIOp, MinSIOp, MaxSIOp, AndIOp, OrIOp, XOrIOp,
             ShLIOp, ShRSIOp, ShRUIOp, CmpIOp, SelectOp, TruncIOp, ExtSIOp,
             ExtUIOp, IndexCastOp, IndexCastUIOp>(op);
}

static bool isStep(Operation *op) {
  return op->getNumRegions() != 0 ||
         isa<gpu::LaunchFuncOp, plan::CarryOp, plan::InstanceOp>(op);
}

Operation *plan::getFirstStep(Operation *function) {
  Block &body = function->getRegion(0).front();
  return &*llvm::find_if(body, [](Operation &op) {
    return isStep(&op) || op.hasTrait<OpTrait::IsTerminator>();
  });
}

static plan::Neighbour getNeighbour(Operation *step,
                                    Operation *(Operation::*next)()) {
  using namespace plan;
  Operation *op = (step->*next)();
  while (op && !isStep(op))
    op = (op->*next)();
  if (!op) {
    op = step->getParentOp();
    if (isa<VariantOp, TemplateOp>(op))
      return getNeighbour(isa<VariantOp>(op) ? op->getParentOp() : op, next);
    if (op->hasTrait<OpTrait::IsIsolatedFromAbove>())
      return Neighbour::Caller;
  }
  return isa<IfOp, plan::WhileOp>(op) ? Neighbour::Decision : Neighbour::Kernel;
}

std::pair<plan::Neighbour, plan::Neighbour>
plan::getNeighbours(Operation *step) {
  return {getNeighbour(step, &Operation::getPrevNode),
          getNeighbour(step, &Operation::getNextNode)};
}

void plan::gatherHostOps(Operation *function) {
  Operation *firstStep = getFirstStep(function);
  Block *body = firstStep->getBlock();
  SmallVector<Operation *> candidates;
  for (Operation &step :
       llvm::make_range(firstStep->getIterator(), body->end()))
    step.walk([&](Operation *op) {
      bool standsAmongSteps =
          op->getBlock() == body && op->getNumResults() != 0;
      if (standsAmongSteps || isHostOp(op) ||
          op->hasTrait<OpTrait::ConstantLike>())
        candidates.push_back(op);
    });

  for (Operation *op : candidates)
    if (llvm::all_of(op->getOperands(), [&](Value value) {
          return value.getParentBlock() == body;
        }))
      op->moveBefore(firstStep);
}

void plan::ConstantPool::absorb(Operation *step) {
  step->walk([&](arith::ConstantOp constant) {
    auto [entry, isNew] = constants.try_emplace(constant.getValue(), constant);
    if (isNew)
      return constant->moveBefore(firstStep);
    constant.replaceAllUsesWith(entry->second);
    constant.erase();
  });
}
