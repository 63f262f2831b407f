//===- Verify.cpp - Checks a module's contents before anything trusts them ===//

#include "Steps.h"

#include <bitset>

using namespace opk;
using namespace opk::format;
using namespace opk::runtime;

using Values = flatbuffers::Vector<flatbuffers::Offset<Value>>;
using Registers = flatbuffers::Vector<uint16_t>;

/// Refuses the module, naming the fault, unless `condition` holds.
static opk_status require(bool condition, const char *fault) {
  return condition
             ? OPK_OK
             : fail(OPK_INVALID_MODULE, "the module is malformed: %s", fault);
}

static opk_status failUnknown(const char *what, unsigned number) {
  return fail(OPK_UNSUPPORTED,
              "the module uses %s %u, which this runtime does not know", what,
              number);
}

static opk_status verifyValue(const Value &value) {
  if (value.element() > ElementType::MAX)
    return failUnknown("element type", static_cast<unsigned>(value.element()));

  std::span<const int64_t> shape = shapeOf(value);
  OPK_TRY(require(shape.size() <= kMaxRank, "a rank is above 8"));
  // FlatBuffers checks the alignment of a vector's length, not of its elements.
  OPK_TRY(require(shape.empty() || reinterpret_cast<uintptr_t>(shape.data()) %
                                           alignof(int64_t) ==
                                       0,
                  "a shape is misaligned"));
  for (int64_t extent : shape)
    OPK_TRY(require(extent >= -1, "a declared extent is negative"));

  if (const auto *layout = value.layout()) {
    unsigned seen = 0;
    for (uint8_t axis : *layout)
      seen |= axis < shape.size() ? 1U << axis : 0;
    OPK_TRY(require(layout->size() == shape.size() &&
                        std::cmp_equal(std::popcount(seen), shape.size()),
                    "a layout does not list each dimension once"));
  }
  OPK_TRY(require(std::popcount(value.alignment()) <= 1,
                  "an alignment is not a power of two"));

  bool isWide = value.element() == ElementType::I64 ||
                value.element() == ElementType::F64;
  return require(!value.is_scalar() || (isWide && shape.empty()),
                 "a host scalar is not an i64 or an f64");
}

namespace {

/// Follows one program, knowing at each point which registers have been set on
/// every path to it. So the runtime need not clear registers before a call.
class ProgramVerifier {
public:
  /// `target` is null for the shape program.
  ProgramVerifier(const Function &function, const format::Target *target)
      : function(function), target(target) {}

  /// Checks what a shape program and a plan have in common.
  template <typename Program>
  opk_status begin(const Program &program) {
    registerCount = program.register_count();
    OPK_TRY(require(registerCount <= kMaxRegisters,
                    "a program has more than 8192 registers"));
    OPK_TRY(require(program.constants()->size() <= registerCount,
                    "a program has more constants than registers"));
    for (uint32_t i = 0; i < program.constants()->size(); ++i)
      isSet[i] = isOwn[i] = true;
    return OPK_OK;
  }

  opk_status read(int64_t index) const {
    if (index >= 0 && index < registerCount && isSet[index])
      return OPK_OK;
    return fail(
        OPK_INVALID_MODULE,
        "the module is malformed: the %s of '%s' reads register %" PRId64
        ", which is not set there",
        target ? "plan" : "shape program", function.name()->c_str(), index);
  }

  opk_status read(const Registers *indices) const {
    if (indices)
      for (uint16_t index : *indices)
        OPK_TRY(read(index));
    return OPK_OK;
  }

  opk_status verify(const Instructions &instructions) {
    for (const Instruction *instruction : instructions) {
      OPK_TRY(verifyOperands(*instruction));
      OPK_TRY(write(instruction->result()));
    }
    return OPK_OK;
  }

  opk_status verify(const Block &block, uint32_t depth);

private:
  /// A scope that reads this one's registers, and may not change them.
  ProgramVerifier nested() const {
    ProgramVerifier inner = *this;
    inner.isOuter |= isOwn;
    return inner;
  }

  opk_status write(uint16_t index) {
    OPK_TRY(require(index < registerCount,
                    "a program writes a register that does not exist"));
    OPK_TRY(require(!isOuter[index],
                    "a step changes a register that is set outside it"));
    isSet[index] = isOwn[index] = true;
    return OPK_OK;
  }

  opk_status readOptional(int32_t index) const {
    return index == -1 ? OPK_OK : read(index);
  }

  /// Whether argument `index` exists, and is of that kind.
  bool isArgument(uint32_t index, bool isScalar) const {
    const auto &arguments = *function.arguments();
    return index < arguments.size() &&
           arguments[index]->is_scalar() == isScalar;
  }

  /// Whether one of `values` has that index, and that dimension.
  static bool hasAxis(const Values &values, uint32_t index, uint32_t axis) {
    return index < values.size() && axis < values[index]->shape()->size();
  }

  opk_status verifyOperands(const Instruction &instruction) const;
  opk_status verify(const Launch &launch) const;
  opk_status verify(const Choice &choice, uint32_t depth);
  opk_status verify(const Step &step, uint32_t depth);
  opk_status verifyBodies(uint16_t given, std::span<const Block *const> bodies,
                          uint32_t depth) const;

  const Function &function;
  const format::Target *target;
  uint32_t registerCount = 0;
  std::bitset<kMaxRegisters> isSet;
  /// Those that this scope has set, and those that the scopes around it have.
  std::bitset<kMaxRegisters> isOwn, isOuter;
};

} // namespace

opk_status
ProgramVerifier::verifyOperands(const Instruction &instruction) const {
  Opcode opcode = instruction.opcode();
  if (opcode > Opcode::MAX)
    return failUnknown("opcode", static_cast<unsigned>(opcode));

  uint16_t a = instruction.a();
  uint16_t b = instruction.b();
  switch (opcode) {
  case Opcode::Extent:
    return require(hasAxis(*function.arguments(), a, b),
                   "an instruction reads an extent that does not exist");
  case Opcode::Scalar:
    return require(isArgument(a, /*isScalar=*/true),
                   "an instruction reads a host scalar that does not exist");
  case Opcode::ArgumentAddress:
    return require(
        target && isArgument(a, /*isScalar=*/false),
        "an instruction reads an argument's address that is not known");
  case Opcode::ResultAddress:
    return require(target && a < function.results()->size(),
                   "an instruction reads a result's address that is not known");
  case Opcode::ArgumentStride:
    return require(
        target && hasAxis(*function.arguments(), a, b),
        "an instruction reads an argument's stride that is not known");
  case Opcode::ResultStride:
    return require(target && hasAxis(*function.results(), a, b),
                   "an instruction reads a result's stride that is not known");
  case Opcode::MaxTurns:
  case Opcode::SharedMemoryLimit:
  case Opcode::WorkspaceAddress:
  case Opcode::ErrorAddress:
  case Opcode::MultiprocessorCount:
    return require(target != nullptr, "a shape program depends on the device");
  default:
    break;
  }
  std::array fields = {a, b, instruction.c()};
  for (uint16_t index : std::span(fields.data(), countOperands(opcode)))
    OPK_TRY(read(index));
  return OPK_OK;
}

opk_status ProgramVerifier::verify(const Launch &launch) const {
  OPK_TRY(require(launch.kernel() < target->kernels()->size(),
                  "a launch names a kernel that does not exist"));
  OPK_TRY(require(launch.parameters()->size() <= kMaxParameters,
                  "a launch has more than 512 parameters"));
  for (uint16_t index : {launch.grid_x(), launch.grid_y(), launch.block_x(),
                         launch.block_y(), launch.cluster_x()})
    OPK_TRY(read(index));
  OPK_TRY(readOptional(launch.shared_bytes()));
  OPK_TRY(readOptional(launch.bytes()));
  return read(launch.parameters());
}

opk_status ProgramVerifier::verify(const Choice &choice, uint32_t depth) {
  const auto &variants = *choice.variants();
  OPK_TRY(require(variants.size() != 0, "a choice has no variant"));
  const Variant &last = *variants[variants.size() - 1];
  OPK_TRY(require(last.guard() == -1 && last.address_guard() == -1,
                  "the last variant of a choice has a guard"));

  // Only the first variant's instructions are sure to run, and what a body sets
  // is its own.
  ProgramVerifier inChoice = nested();
  for (uint32_t i = 0; i < variants.size(); ++i) {
    const Variant &variant = *variants[i];
    OPK_TRY(inChoice.verify(*variant.instructions()));
    OPK_TRY(inChoice.readOptional(variant.guard()));
    OPK_TRY(inChoice.readOptional(variant.address_guard()));
    if (i == 0)
      isSet = inChoice.isSet;
    OPK_TRY(inChoice.nested().verify(*variant.body(), depth));
  }
  return OPK_OK;
}

/// Checks the blocks of a step that gives them one register. A null block is
/// absent.
opk_status ProgramVerifier::verifyBodies(uint16_t given,
                                         std::span<const Block *const> bodies,
                                         uint32_t depth) const {
  ProgramVerifier inStep = nested();
  OPK_TRY(inStep.write(given));
  for (const Block *body : bodies)
    if (body)
      OPK_TRY(inStep.nested().verify(*body, depth));
  return OPK_OK;
}

opk_status ProgramVerifier::verify(const Step &step, uint32_t depth) {
  if (const Launch *launch = step.action_as_Launch())
    return verify(*launch);
  if (const Choice *choice = step.action_as_Choice())
    return verify(*choice, depth + 1);
  if (const Repeat *repeat = step.action_as_Repeat()) {
    OPK_TRY(read(repeat->count()));
    return verifyBodies(repeat->counter(), std::array{repeat->body()},
                        depth + 1);
  }
  if (std::optional<Control> control = asControl(step))
    return verifyBodies(control->handle, control->blocks, depth + 1);
  return failUnknown("step kind", static_cast<unsigned>(step.action_type()));
}

opk_status ProgramVerifier::verify(const Block &block, uint32_t depth) {
  OPK_TRY(require(depth <= kMaxNesting, "steps nest more than 32 deep"));
  OPK_TRY(verify(*block.instructions()));
  OPK_TRY(readOptional(block.workspace_size()));
  for (const Step *step : *block.steps())
    OPK_TRY(verify(*step, depth));
  return OPK_OK;
}

static opk_status verifyFunction(const Function &function) {
  const auto &arguments = *function.arguments();
  OPK_TRY(require(arguments.size() + function.results()->size() <= kMaxOperands,
                  "a function has more than 4096 arguments and results"));
  for (const Value *argument : arguments)
    OPK_TRY(verifyValue(*argument));

  ProgramVerifier program(function, /*target=*/nullptr);
  OPK_TRY(program.begin(function));
  OPK_TRY(program.verify(*function.instructions()));
  for (const Check *check : *function.checks()) {
    OPK_TRY(program.read(check->condition()));
    OPK_TRY(program.read(check->values()));
  }

  for (const Value *result : *function.results()) {
    OPK_TRY(verifyValue(*result));
    OPK_TRY(require(!result->is_scalar() && !result->shape_only(),
                    "a result is not a tensor with data"));
    OPK_TRY(require(flatbuffers::VectorLength(result->extents()) ==
                        result->shape()->size(),
                    "a result does not have one extent for each dimension"));
    OPK_TRY(program.read(result->extents()));
    auto alias = static_cast<uint32_t>(result->may_alias());
    OPK_TRY(require(
        result->may_alias() == -1 ||
            (alias < arguments.size() && !arguments[alias]->is_scalar()),
        "a result may alias a tensor that does not exist"));
  }
  return OPK_OK;
}

static opk_status verifyTarget(const format::Target &target,
                               const Module &module) {
  for (const Kernel *kernel : *target.kernels())
    OPK_TRY(require(kernel->image() < target.images()->size(),
                    "a kernel names an image that does not exist"));

  const auto &functions = *module.functions();
  OPK_TRY(require(target.plans()->size() == functions.size(),
                  "a target does not have one plan for each function"));
  for (uint32_t i = 0; i < functions.size(); ++i) {
    const Plan &plan = *target.plans()->Get(i);
    ProgramVerifier program(*functions[i], &target);
    OPK_TRY(program.begin(plan));
    OPK_TRY(program.verify(*plan.body(), /*depth=*/0));
  }
  return OPK_OK;
}

opk_status runtime::verifyPayload(std::span<const uint8_t> payload) {
  // A step is at most four tables deep. There is room for one too many, so that
  // it is refused by name.
  constexpr uint32_t kMaxTableDepth = 4 * (kMaxNesting + 1) + 8;
  // Every mention of a table takes an offset, unless whole trees are shared.
  auto maxTables =
      static_cast<uint32_t>(payload.size() / sizeof(flatbuffers::uoffset_t));
  flatbuffers::Verifier verifier(payload.data(), payload.size(), kMaxTableDepth,
                                 maxTables);
  OPK_TRY(
      require(VerifyModuleBuffer(verifier), "its FlatBuffer does not verify"));

  const Module &module = *GetModule(payload.data());
  for (const Function *function : *module.functions())
    OPK_TRY(verifyFunction(*function));
  for (const format::Target *target : *module.targets())
    OPK_TRY(verifyTarget(*target, module));
  return OPK_OK;
}
