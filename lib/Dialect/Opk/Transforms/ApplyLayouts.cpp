//===- ApplyLayouts.cpp - A signature in the order of memory --------------===//

#include "opk/Dialect/Opk/IR/OpkOps.h"
#include "opk/Dialect/Opk/Transforms/Passes.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"

namespace mlir::opk {
#define GEN_PASS_DEF_APPLYLAYOUTSPASS
#include "opk/Dialect/Opk/Transforms/Passes.h.inc"

using Order = SmallVector<int64_t>;

/// Rewrites the attributes of an argument or a result. Returns its layout, or
/// nothing if that is row-major.
static Order lowerAttributes(Builder &b, NamedAttrList &attributes) {
  if (Attribute bytes = attributes.erase(OpkDialect::alignmentName))
    attributes.set(plan::PlanDialect::alignmentName, bytes);
  Attribute layout = attributes.erase(OpkDialect::layoutName);
  if (!layout)
    return {};
  Order order = getI64SubArray(cast<ArrayAttr>(layout));
  if (isIdentityPermutation(order))
    return {};
  attributes.set(plan::PlanDialect::layoutName, b.getDenseI64ArrayAttr(order));
  if (auto dims =
          cast_if_present<ArrayAttr>(attributes.get(OpkDialect::dimsName)))
    attributes.set(OpkDialect::dimsName,
                   b.getArrayAttr(applyPermutation(dims.getValue(), order)));
  return order;
}

static Type permute(Type type, ArrayRef<int64_t> order) {
  auto tensor = cast<RankedTensorType>(type);
  return tensor.clone(applyPermutation(tensor.getShape(), order));
}

static TransposeOp transpose(OpBuilder &b, Value x, ArrayRef<int64_t> order) {
  return TransposeOp::create(b, x.getLoc(), permute(x.getType(), order), x,
                             b.getI64ArrayAttr(order));
}

namespace {
struct ApplyLayouts : impl::ApplyLayoutsPassBase<ApplyLayouts> {
  void runOnOperation() override {
    func::FuncOp function = getOperation();
    if (function.isExternal())
      return;
    Block &body = function.front();
    SmallVector<DictionaryAttr> arguments, results;
    function.getAllArgAttrs(arguments);
    function.getAllResultAttrs(results);

    auto b = OpBuilder::atBlockBegin(&body);
    for (auto [argument, dictionary] :
         llvm::zip_equal(body.getArguments(), arguments)) {
      NamedAttrList attributes(dictionary);
      if (Order order = lowerAttributes(b, attributes); !order.empty()) {
        argument.setType(permute(argument.getType(), order));
        TransposeOp logical =
            transpose(b, argument, invertPermutationVector(order));
        argument.replaceAllUsesExcept(logical, logical);
      }
      dictionary = attributes.getDictionary(&getContext());
    }
    Operation *end = body.getTerminator();
    b.setInsertionPoint(end);
    for (auto [result, dictionary] :
         llvm::zip_equal(end->getOpOperands(), results)) {
      NamedAttrList attributes(dictionary);
      if (Order order = lowerAttributes(b, attributes); !order.empty())
        result.set(transpose(b, result.get(), order));
      dictionary = attributes.getDictionary(&getContext());
    }
    function.setType(
        b.getFunctionType(body.getArgumentTypes(), end->getOperandTypes()));
    function.setAllArgAttrs(arguments);
    function.setAllResultAttrs(results);
  }
};
} // namespace
} // namespace mlir::opk
