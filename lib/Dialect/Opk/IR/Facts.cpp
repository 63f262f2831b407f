//===- Facts.cpp - What a function promises of its tensors ----------------===//

#include "opk/Dialect/Opk/IR/Facts.h"

#include "opk/Dialect/Opk/IR/OpkOps.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "llvm/ADT/StringSwitch.h"

namespace mlir::opk {

/// What every CUDA allocation has, and so all that a front end can arrange.
constexpr int64_t maxAlignment = 256;

static std::optional<int64_t> getInteger(Attribute attribute) {
  auto number = dyn_cast<IntegerAttr>(attribute);
  if (!number || !number.getType().isSignlessInteger(64))
    return std::nullopt;
  return number.getInt();
}

static int64_t *findField(ExtentFacts &facts, StringRef key) {
  return llvm::StringSwitch<int64_t *>(key)
      .Case("min", &facts.min)
      .Case("max", &facts.max)
      .Case("multiple_of", &facts.multipleOf)
      .Default(nullptr);
}

ExtentFacts getExtentFacts(FunctionOpInterface function, StringAttr name) {
  ExtentFacts facts;
  if (auto all =
          function->getAttrOfType<DictionaryAttr>(OpkDialect::assumeName))
    if (auto own = all.getAs<DictionaryAttr>(name))
      for (NamedAttribute fact : own)
        *findField(facts, fact.getName()) =
            cast<IntegerAttr>(fact.getValue()).getInt();
  return facts;
}

static DenseSet<Attribute> getExtentNames(FunctionOpInterface function) {
  SmallVector<DictionaryAttr> signature;
  function.getAllArgAttrs(signature);
  function.getAllResultAttrs(signature);
  DenseSet<Attribute> names;
  for (DictionaryAttr attributes : signature)
    if (auto dims = attributes.getAs<ArrayAttr>(OpkDialect::dimsName))
      names.insert_range(dims);
  return names;
}

static LogicalResult verifyExtent(Attribute promises,
                                  function_ref<InFlightDiagnostic()> error) {
  if (!isa<DictionaryAttr>(promises))
    return error() << "is not a dictionary such as {min = 1, max = 256}";
  ExtentFacts facts;
  for (NamedAttribute fact : cast<DictionaryAttr>(promises)) {
    int64_t *field = findField(facts, fact.getName());
    if (!field)
      return error() << "has " << fact.getName()
                     << ", which is not min, max or multiple_of";
    int64_t least = field == &facts.multipleOf ? 1 : 0;
    *field = getInteger(fact.getValue()).value_or(-1);
    if (*field < least || *field > maxElements)
      return error() << "has a " << fact.getName().strref()
                     << " that is not an i64 from " << least << " to 2^48";
  }
  if (facts.getLeast() > facts.getGreatest())
    return error() << "allows no extent";
  return success();
}

LogicalResult verifyAssumptions(Operation *op, Attribute assumptions) {
  auto function = dyn_cast<FunctionOpInterface>(op);
  if (!function || !isa<DictionaryAttr>(assumptions))
    return op->emitOpError("has an opk.assume, which must be a dictionary "
                           "among a function's attributes");
  DenseSet<Attribute> names = getExtentNames(function);
  for (NamedAttribute extent : cast<DictionaryAttr>(assumptions)) {
    auto error = [&] {
      return op->emitError("opk.assume of ") << extent.getName() << " ";
    };
    if (!names.contains(extent.getName()))
      return error() << "is for a name that no opk.dims has";
    if (failed(verifyExtent(extent.getValue(), error)))
      return failure();
  }
  return success();
}

static bool isLayout(ArrayAttr order, int64_t rank) {
  return order && std::ssize(order) == rank &&
         isPermutationVector(llvm::map_to_vector(order, [](Attribute axis) {
           return getInteger(axis).value_or(-1);
         }));
}

LogicalResult verifyTensorFact(NamedAttribute fact, Type type,
                               function_ref<InFlightDiagnostic()> error) {
  StringRef name = fact.getName();
  if (!llvm::is_contained({OpkDialect::stridedName, OpkDialect::dimsName,
                           OpkDialect::layoutName, OpkDialect::alignmentName},
                          name))
    return error() << "has the unknown attribute " << fact.getName();
  auto tensor = dyn_cast<ShapedType>(type);
  if (!tensor || !tensor.hasRank())
    return error() << "of type " << type << " cannot have " << name;

  auto list = dyn_cast<ArrayAttr>(fact.getValue());
  if (name == OpkDialect::stridedName && !isa<UnitAttr>(fact.getValue()))
    return error() << "has an opk.strided with a value; it takes none";
  if (name == OpkDialect::dimsName &&
      (!list || std::ssize(list) != tensor.getRank() ||
       !llvm::all_of(list, llvm::IsaPred<StringAttr>)))
    return error() << "has an opk.dims that is not a string for each of its "
                   << tensor.getRank() << " dimensions";
  if (name == OpkDialect::layoutName && !isLayout(list, tensor.getRank()))
    return error() << "has an opk.layout that does not list each of its "
                   << tensor.getRank() << " dimensions once, counted from 0";
  if (int64_t bytes = getInteger(fact.getValue()).value_or(0);
      name == OpkDialect::alignmentName &&
      (!llvm::isPowerOf2_64(bytes) || uint64_t(bytes) > maxAlignment))
    return error() << "has an opk.alignment that is not a power of two up to "
                   << maxAlignment;
  return success();
}

} // namespace mlir::opk
