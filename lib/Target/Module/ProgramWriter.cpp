//===- ProgramWriter.cpp - Host values as register programs ---------------===//

#include "ProgramWriter.h"

#include "opk/Dialect/Plan/IR/HostValues.h"
#include "opk/Dialect/Plan/IR/PlanOps.h"
#include "opk/internal/container.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "llvm/ADT/TypeSwitch.h"

#include <limits>

using namespace mlir;
namespace plan = mlir::opk::plan;

namespace opk {

using format::Opcode;
using plan::canEvaluate;
using Register = ProgramWriter::Register;

constexpr int64_t signBit = std::numeric_limits<int64_t>::min();

/// The widths of integers that are kept, zero-extended, in part of a register.
constexpr std::array<int64_t, 3> narrowWidths = {1, 8, 32};

/// The bits of a register that a value of `type` leaves unused.
static int64_t getSpareBits(Type type) {
  return isa<IntegerType>(type) ? 64 - type.getIntOrFloatBitWidth() : 0;
}

static int64_t getBits(arith::ConstantOp constant) {
  if (auto number = dyn_cast<FloatAttr>(constant.getValue()))
    return number.getValue().bitcastToAPInt().getSExtValue();
  // Zero extension keeps true as 1, and is no extension at all for the rest.
  return static_cast<int64_t>(
      cast<IntegerAttr>(constant.getValue()).getValue().getZExtValue());
}

ProgramWriter::ProgramWriter(func::FuncOp function)
    : function(function), constants{0, 1, signBit} {
  for (auto constant : function.getOps<arith::ConstantOp>())
    if (canEvaluate(constant))
      constants.push_back(getBits(constant));
  auto finishPool = [&] {
    for (int64_t width : narrowWidths)
      constants.push_back(64 - width);
    llvm::sort(constants);
    constants.erase(llvm::unique(constants), constants.end());
  };
  finishPool();
  // Each pooled constant occupies a register for the whole program. If there
  // are too many, the pool holds only the bytes, and `getConstant` builds the
  // rest.
  if (constants.size() > format::kMaxRegisters / 4) {
    constants = {signBit};
    llvm::append_range(constants, llvm::seq<int64_t>(256));
    finishPool();
  }
  next = highWater = constants.size();
  function.walk([&](plan::PlaceOp place) {
    places[place.getBuffer()] = place.getOffset();
  });
}

ProgramWriter::Scope::~Scope() {
  writer.next = next;
  writer.forgetAllBut(known);
}

void ProgramWriter::forgetAllBut(size_t count) {
  while (known.size() > count)
    known.pop_back();
}

Register ProgramWriter::getConstant(int64_t bits) {
  if (auto found = llvm::lower_bound(constants, bits);
      found != constants.end() && *found == bits)
    return found - constants.begin();
  Register high =
      getConstant(static_cast<int64_t>(static_cast<uint64_t>(bits) >> 8));
  Register shifted = emit(Opcode::ShiftLeft, high, getConstant(8));
  return (bits & 0xff) == 0
             ? shifted
             : emit(Opcode::Or, shifted, getConstant(bits & 0xff));
}

Register ProgramWriter::reserve(Value value) {
  highWater = std::max(highWater, ++next);
  return known[{value, 0}] = next - 1;
}

Register ProgramWriter::emit(Opcode opcode, Register a, Register b,
                             Register c) {
  uint64_t fields = static_cast<uint64_t>(opcode);
  for (Register field : {a, b, c})
    fields = fields << std::numeric_limits<Register>::digits | field;
  auto [entry, isNew] = known.try_emplace({Value(), fields}, next);
  if (isNew) {
    code->emplace_back(opcode, next, a, b, c);
    highWater = std::max(highWater, ++next);
  }
  return entry->second;
}

LogicalResult ProgramWriter::checkLimits() {
  if (highWater > format::kMaxRegisters)
    return function.emitError("a call would need more than ")
           << format::kMaxRegisters << " host values at once";
  return failure(hasFailed);
}

/// The values that must be in registers before `value` can be.
SmallVector<Value> ProgramWriter::getInputs(Value value) {
  Operation *op = value.getDefiningOp();
  if (!op || isa<memref::DimOp, plan::StrideOp>(op) || !canEvaluate(op))
    return {};
  if (!isa<plan::AddressOp, plan::PointerOp>(op))
    return op->getOperands();
  Value offset = places.lookup(plan::getRoot(op->getOperand(0)));
  return offset ? SmallVector<Value>{offset} : SmallVector<Value>();
}

Register ProgramWriter::compute(Value value, Instructions &instructions) {
  code = &instructions;
  // With a stack of its own, since a program's chain of sizes can be long.
  SmallVector<Value> pending{value};
  while (!pending.empty()) {
    Value top = pending.back();
    if (known.contains({top, 0})) {
      pending.pop_back();
      continue;
    }
    SmallVector<Register> inputs;
    for (Value input : getInputs(top))
      if (known.contains({input, 0}))
        inputs.push_back(known.lookup({input, 0}));
      else
        pending.push_back(input);
    if (pending.back() == top)
      known.insert({{top, 0}, translate(top, inputs)});
  }
  return known.lookup({value, 0});
}

Register ProgramWriter::translateAddress(Value buffer,
                                         ArrayRef<Register> inputs) {
  Value root = plan::getRoot(buffer);
  if (auto argument = dyn_cast<BlockArgument>(root))
    return emit(Opcode::ArgumentAddress, argument.getArgNumber());
  if (root.getDefiningOp<plan::ErrorsOp>())
    return emit(Opcode::ErrorAddress);
  if (!inputs.empty())
    return emit(Opcode::Add, emit(Opcode::WorkspaceAddress), inputs.front());
  if (std::optional<unsigned> result = plan::findResult(root))
    return emit(Opcode::ResultAddress, *result);
  hasFailed = true;
  emitError(root.getLoc(), "a buffer has no place in memory");
  return 0;
}

Register ProgramWriter::translateComparison(Operation *op, Register x,
                                            Register y) {
  if (auto integers = dyn_cast<arith::CmpIOp>(op)) {
    using enum arith::CmpIPredicate;
    arith::CmpIPredicate predicate = integers.getPredicate();
    if (predicate == eq || predicate == ne)
      return emit(predicate == eq ? Opcode::Equal : Opcode::NotEqual, x, y);
    if (llvm::is_contained({ult, ule, ugt, uge}, predicate)) {
      x = emit(Opcode::Xor, x, getConstant(signBit));
      y = emit(Opcode::Xor, y, getConstant(signBit));
    }
    if (llvm::is_contained({sgt, sge, ugt, uge}, predicate))
      std::swap(x, y);
    return emit(llvm::is_contained({slt, sgt, ult, ugt}, predicate)
                    ? Opcode::Less
                    : Opcode::LessEqual,
                x, y);
  }

  // A predicate is a set of the outcomes less, equal and greater, or, if NaN
  // satisfies it, the complement of one.
  auto holds = [&](double a, double b) {
    return arith::applyCmpPredicate(cast<arith::CmpFOp>(op).getPredicate(),
                                    APFloat(a), APFloat(b));
  };
  bool complement = holds(0, std::numeric_limits<double>::quiet_NaN());
  Register result = getConstant(0);
  bool ifLess = holds(0, 1) != complement, ifEqual = holds(0, 0) != complement;
  if (ifLess || ifEqual)
    result = emit(!ifEqual ? Opcode::FloatLess
                  : ifLess ? Opcode::FloatLessEqual
                           : Opcode::FloatEqual,
                  x, y);
  if (holds(1, 0) != complement)
    result = emit(Opcode::Or, result, emit(Opcode::FloatLess, y, x));
  return complement ? emit(Opcode::Xor, result, getConstant(1)) : result;
}

/// The opcode of an op that is one instruction on its operands.
static std::optional<Opcode> getOpcode(Operation *op) {
  using namespace arith;
  static const llvm::StringMap<Opcode> opcodes = {
      {AddIOp::getOperationName(), Opcode::Add},
      {SubIOp::getOperationName(), Opcode::Sub},
      {MulIOp::getOperationName(), Opcode::Mul},
      {DivSIOp::getOperationName(), Opcode::Div},
      {RemSIOp::getOperationName(), Opcode::Rem},
      {CeilDivSIOp::getOperationName(), Opcode::CeilDiv},
      {FloorDivSIOp::getOperationName(), Opcode::FloorDiv},
      {MinSIOp::getOperationName(), Opcode::Min},
      {MaxSIOp::getOperationName(), Opcode::Max},
      {AndIOp::getOperationName(), Opcode::And},
      {OrIOp::getOperationName(), Opcode::Or},
      {XOrIOp::getOperationName(), Opcode::Xor},
      {ShLIOp::getOperationName(), Opcode::ShiftLeft},
      {ShRSIOp::getOperationName(), Opcode::ShiftRight},
      {ShRUIOp::getOperationName(), Opcode::ShiftRightUnsigned},
      {math::CountLeadingZerosOp::getOperationName(),
       Opcode::CountLeadingZeros},
      {SelectOp::getOperationName(), Opcode::Select},
      {AddFOp::getOperationName(), Opcode::FloatAdd},
      {SubFOp::getOperationName(), Opcode::FloatSub},
      {MulFOp::getOperationName(), Opcode::FloatMul},
      {DivFOp::getOperationName(), Opcode::FloatDiv},
      {MinimumFOp::getOperationName(), Opcode::FloatMin},
      {MaximumFOp::getOperationName(), Opcode::FloatMax},
      {SIToFPOp::getOperationName(), Opcode::IntToFloat},
      {FPToSIOp::getOperationName(), Opcode::FloatToInt},
      {plan::SharedLimitOp::getOperationName(), Opcode::SharedMemoryLimit},
      {plan::MaxTurnsOp::getOperationName(), Opcode::MaxTurns},
      {plan::SMCountOp::getOperationName(), Opcode::MultiprocessorCount},
  };
  auto entry = opcodes.find(op->getName().getStringRef());
  return entry == opcodes.end() ? std::nullopt : std::optional(entry->second);
}

Register ProgramWriter::translate(Value value, ArrayRef<Register> inputs) {
  if (auto argument = dyn_cast<BlockArgument>(value))
    return emit(Opcode::Scalar, argument.getArgNumber());
  Operation *op = value.getDefiningOp();
  if (plan::isHostOp(op))
    return translateOp(op, inputs);
  if (plan::isNarrowHostOp(op))
    return translateNarrow(op, inputs);
  if (!std::exchange(hasFailed, true))
    op->emitOpError(
        "decides a shape or a check, but only a kernel can compute it; pass "
        "its result as an argument");
  return 0;
}

Register ProgramWriter::translateNarrow(Operation *op,
                                        ArrayRef<Register> inputs) {
  auto extend = [&](Register bits, Type type, Opcode shift) {
    if (getSpareBits(type) == 0)
      return bits;
    Register spare = getConstant(getSpareBits(type));
    return emit(shift, emit(Opcode::ShiftLeft, bits, spare), spare);
  };
  // Extending the sign keeps the unsigned order too.
  SmallVector<Register> operands(inputs);
  if (!isa<arith::ShRUIOp, arith::ExtUIOp, arith::IndexCastUIOp>(op))
    for (auto [operand, type] :
         llvm::zip_equal(operands, op->getOperandTypes()))
      operand = extend(operand, type, Opcode::ShiftRight);
  return extend(translateOp(op, operands), op->getResult(0).getType(),
                Opcode::ShiftRightUnsigned);
}

Register ProgramWriter::translateOp(Operation *op, ArrayRef<Register> inputs) {
  auto input = [&](size_t i) {
    return i < inputs.size() ? inputs[i] : Register(0);
  };
  if (std::optional<Opcode> opcode = getOpcode(op))
    return emit(*opcode, input(0), input(1), input(2));

  return TypeSwitch<Operation *, Register>(op)
      .Case([&](arith::ConstantOp constant) {
        return getConstant(getBits(constant));
      })
      .Case([&](memref::DimOp dim) {
        return emit(Opcode::Extent,
                    cast<BlockArgument>(dim.getSource()).getArgNumber(),
                    plan::getCallersDimension(
                        plan::getCallersAttributes(dim.getSource()),
                        dim.getConstantIndex().value_or(0)));
      })
      .Case<plan::AddressOp, plan::PointerOp>([&](auto address) {
        return translateAddress(address.getBuffer(), inputs);
      })
      .Case([&](plan::StrideOp stride) {
        Value root = plan::getRoot(stride.getBuffer());
        int64_t dimension = plan::getCallersDimension(
            plan::getCallersAttributes(root), int64_t(stride.getDimension()));
        if (auto argument = dyn_cast<BlockArgument>(root))
          return emit(Opcode::ArgumentStride, argument.getArgNumber(),
                      dimension);
        return emit(Opcode::ResultStride, plan::findResult(root).value_or(0),
                    dimension);
      })
      .Case<arith::CmpIOp, arith::CmpFOp>(
          [&](auto) { return translateComparison(op, inputs[0], inputs[1]); })
      .Case([&](arith::NegFOp) {
        return emit(Opcode::Xor, inputs[0], getConstant(signBit));
      })
      .Case<arith::IndexCastOp, arith::IndexCastUIOp, arith::ExtUIOp,
            arith::ExtSIOp, arith::TruncIOp, arith::BitcastOp, plan::OpaqueOp,
            plan::AssumeOp>([&](auto) { return inputs[0]; })
      .DefaultUnreachable("a host op with no instruction");
}

} // namespace opk
