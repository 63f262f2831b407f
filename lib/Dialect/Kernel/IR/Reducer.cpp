//===- Reducer.cpp - Builds the merging of a reduction's states -----------===//

#include "opk/Dialect/Kernel/IR/Reducer.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/IRMapping.h"

namespace mlir::opk::kernel {

Value widen(ImplicitLocOpBuilder &b, Value value, int64_t width) {
  if (isa<VectorType>(value.getType()))
    return value;
  return b.createOrFold<vector::BroadcastOp>(
      VectorType::get(width, value.getType()), value);
}

SmallVector<Value> cloneElementwise(ImplicitLocOpBuilder &b, Operation *op,
                                    ValueRange operands) {
  SmallVector<Value> inputs(operands);
  SmallVector<Type> types(op->getResultTypes());
  if (auto *wide = llvm::find_if(
          inputs, [](Value v) { return isa<VectorType>(v.getType()); });
      wide != inputs.end()) {
    auto shape = cast<VectorType>(wide->getType());
    for (Value &input : inputs)
      input = widen(b, input, shape.getNumElements());
    for (Type &type : types)
      type = withElement(shape, getElementTypeOrSelf(type));
  }
  Operation *copy = b.clone(*op);
  copy->setOperands(inputs);
  for (auto [result, type] : llvm::zip_equal(copy->getResults(), types))
    result.setType(type);
  return SmallVector<Value>(copy->getResults());
}

void copyRegions(Reduction source, Reduction target, IRMapping &mapping) {
  // Cloning leaves out block arguments that are already mapped.
  IRMapping local = mapping;
  source.getCombiner().cloneInto(&target.getCombiner(), local);
  source.getRescale().cloneInto(&target.getRescale(), local);
}

Reducer::State Reducer::apply(Region &region, ValueRange arguments) {
  IRMapping mapping;
  mapping.map(region.getArguments(), arguments);
  auto getOperands = [&](Operation *inner) {
    return llvm::map_to_vector<2>(inner->getOperands(), [&](Value operand) {
      return mapping.contains(operand) || !outer
                 ? mapping.lookupOrDefault(operand)
                 : outer->lookupOrDefault(operand);
    });
  };
  for (Operation &inner : region.front().without_terminator())
    mapping.map(inner.getResults(),
                cloneElementwise(b, &inner, getOperands(&inner)));
  return getOperands(region.front().getTerminator());
}

Reducer::State Reducer::getIdentity(TypeRange types) {
  State state;
  for (auto [identity, type] :
       llvm::zip_equal(op.getIdentities().getAsRange<TypedAttr>(), types)) {
    state.push_back(arith::ConstantOp::create(b, identity));
    if (auto wide = dyn_cast<VectorType>(type))
      state.back() = widen(b, state.back(), wide.getNumElements());
  }
  return state;
}

Reducer::State Reducer::mask(const State &state, Value valid) {
  State masked = getIdentity(ValueRange(state).getTypes());
  for (auto [result, value] : llvm::zip_equal(masked, state))
    result = b.createOrFold<arith::SelectOp>(valid, value, result);
  return masked;
}

Reducer::State Reducer::combine(const State &x, const State &y) {
  return apply(op.getCombiner(),
               llvm::to_vector(llvm::concat<const Value>(x, y)));
}

Reducer::State Reducer::combine(ArrayRef<State> states) {
  if (states.size() == 1)
    return states.front();
  size_t half = states.size() / 2;
  State left = combine(states.take_front(half));
  return combine(left, combine(states.drop_front(half)));
}

Reducer::State Reducer::merge(ArrayRef<State> states, Gather gather) {
  if (op.getRescale().empty())
    return gather(states, std::nullopt);
  Value reference = gather(states, 0)[0];
  SmallVector<State> rescaled(states);
  for (State &state : rescaled)
    state[1] = apply(op.getRescale(), {state[1], state[0], reference}).front();
  return {reference, gather(rescaled, 1)[1]};
}

} // namespace mlir::opk::kernel
