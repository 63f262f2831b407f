//===- Deduplicate.cpp - Finds equal kernels before they are scheduled ----===//
//
// Two kernels are equal if every later pass would treat them alike. Those
// passes look past a kernel's body: at how its sizes are computed, at whose
// buffers it has and which of them may alias, and at the steps beside it. So
// all of that is compared, and only which argument or buffer stands in each
// role may differ.
//
//===----------------------------------------------------------------------===//

#include "opk/Analysis/BufferUses.h"
#include "opk/Analysis/Dependences.h"
#include "opk/Dialect/Kernel/Transforms/Passes.h"
#include "opk/Dialect/Opk/IR/OpkOps.h"

#include "mlir/IR/Matchers.h"

#include <map>

namespace mlir::opk {
#define GEN_PASS_DEF_DEDUPLICATEPASS
#include "opk/Dialect/Kernel/Transforms/Passes.h.inc"

using namespace kernel;

/// Keeps the pass linear, however long the chains of arithmetic on sizes.
constexpr size_t maxInputs = 512;

namespace {
/// A kernel and its host values as a list of numbers, in which each value is
/// numbered as it is first met.
class Fingerprint {
public:
  Fingerprint(RunOp run, func::FuncOp function) : function(function) {
    auto [before, after] = plan::getNeighbours(run);
    numbers = {llvm::to_underlying(before), llvm::to_underlying(after)};
    addOp(run);
  }

  std::vector<uintptr_t> numbers;
  SmallVector<Value> inputs;
  /// Whether the inputs are few enough, and all stand in the function's own
  /// block.
  bool isComplete = true;

private:
  void add(auto uniqued) {
    numbers.push_back(
        reinterpret_cast<uintptr_t>(uniqued.getAsOpaquePointer()));
  }
  void define(Value value) {
    add(value.getType());
    names.try_emplace(value, names.size());
  }
  void addOp(Operation *op);
  void addOperand(Value value);
  void addInput(Value value);

  func::FuncOp function;
  DenseMap<Value, size_t> names;
};
} // namespace

void Fingerprint::addOp(Operation *op) {
  add(op->getName());
  add(op->getPropertiesAsAttribute());
  add(op->getRawDictionaryAttrs());
  numbers.push_back(op->getNumOperands());
  for (Value operand : op->getOperands())
    addOperand(operand);
  for (Region &region : op->getRegions()) {
    numbers.push_back(region.getBlocks().size());
    for (Block &block : region) {
      numbers.insert(numbers.end(),
                     {block.getNumArguments(), block.getOperations().size()});
      for (Value argument : block.getArguments())
        define(argument);
      for (Operation &inner : block)
        addOp(&inner);
    }
  }
  numbers.push_back(op->getNumResults());
  for (Value result : op->getResults())
    define(result);
}

void Fingerprint::addOperand(Value value) {
  if (Attribute constant; matchPattern(value, m_Constant(&constant)))
    return add(constant);
  if (!names.contains(value))
    addInput(value);
  numbers.push_back(names.lookup(value));
}

void Fingerprint::addInput(Value value) {
  isComplete &=
      inputs.size() < maxInputs && value.getParentBlock() == &function.front();
  if (!isComplete)
    return;
  if (auto argument = dyn_cast<BlockArgument>(value)) {
    inputs.push_back(value);
    add(function.getArgAttrDict(argument.getArgNumber()));
    return define(value);
  }
  llvm::append_range(inputs, value.getDefiningOp()->getResults());
  addOp(value.getDefiningOp());
  if (!value.getDefiningOp<plan::BufferOp>() || !plan::isReturned(value))
    return;
  unsigned result = *plan::findResult(value);
  std::optional<unsigned> aliased = getAliasedArgument(function, result);
  add(function.getResultAttr(result, plan::PlanDialect::alignmentName));
  numbers.insert(numbers.end(),
                 {hasFreeStrides(function, result), aliased.has_value()});
  if (aliased)
    addOperand(function.getArgument(*aliased));
}

namespace {
struct Deduplicate : impl::DeduplicatePassBase<Deduplicate> {
  void runOnOperation() override {
    func::FuncOp function = getOperation();
    if (function.isExternal())
      return;
    plan::gatherHostOps(function);
    // A fingerprint includes the steps beside its kernel, so those must stay.
    function.walk([](RunOp run) {
      if (run.isCollapsed() && hasNothingToDo(run))
        run.erase();
    });

    /// The first kernel of a kind, and its template once there is a second.
    struct Original {
      RunOp run;
      SmallVector<Value> inputs;
      plan::TemplateOp made = {};
    };
    std::map<std::vector<uintptr_t>, Original> originals;
    uint64_t templates = 0;
    for (RunOp run : collect<RunOp>(function)) {
      Fingerprint print(run, function);
      if (!print.isComplete)
        continue;
      auto [entry, isNew] = originals.try_emplace(std::move(print.numbers),
                                                  Original{run, print.inputs});
      if (isNew)
        continue;
      auto &[first, inputs, made] = entry->second;
      if (!made) {
        OpBuilder b(first);
        made = plan::TemplateOp::create(b, first.getLoc(), templates++, inputs);
        Block &steps = made.getSteps().emplaceBlock();
        first->moveBefore(&steps, steps.end());
      }
      OpBuilder b(run);
      plan::InstanceOp::create(b, run.getLoc(), made.getId(), print.inputs);
      run.erase();
    }
  }
};
} // namespace
} // namespace mlir::opk
