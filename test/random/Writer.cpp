//===- Writer.cpp - Writes a program's text, op by op ---------------------===//

#include "Writer.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/SaveAndRestore.h"

#include "llvm/ADT/SmallVectorExtras.h"

#include <map>
#include <numeric>

namespace opk::tester {

using llvm::formatv;

Value Value::withElements(ElementType element) const {
  StringRef extents = StringRef(type).drop_back(getName(spec.type).size() + 1);
  return {{element, spec.shape}, (extents + getName(element) + ">").str()};
}

Value makeTensor(const TensorSpec &spec, const Shape &declared) {
  return {spec, "tensor<" + TensorSpec{spec.type, declared}.str() + ">"};
}

Value makeScalar(ElementType element, StringRef type) {
  return {{element, {}}, (type.empty() ? getName(element) : type).str()};
}

std::string joinNames(ArrayRef<Value> values) {
  return llvm::join(llvm::map_range(values, std::mem_fn(&Value::name)), ", ");
}

std::string joinTypes(ArrayRef<Value> values) {
  return llvm::join(llvm::map_range(values, std::mem_fn(&Value::type)), ", ");
}

static bool isArgument(const Value &value) {
  return StringRef(value.name).starts_with("%a");
}

static bool holds(ArrayRef<Value> values, const Value &value) {
  return llvm::any_of(
      values, [&](const Value &other) { return other.name == value.name; });
}

static std::string declare(const Value &value) {
  return value.name + ": " + value.type;
}

Value Writer::addArgument(Value value, host::Tensor contents) {
  value.name = formatv("%a{0}", arguments.size());
  largestSize = std::max(largestSize, value.size());
  arguments.push_back(value);
  data.push_back(std::move(contents));
  if (value.isTensor())
    visible.push_back(value);
  return value;
}

Values Writer::name(Values values) {
  for (Value &value : values) {
    value.name = formatv("%{0}", valueCount++);
    largestSize = std::max(largestSize, value.size());
  }
  return values;
}

Values Writer::emit(const llvm::Twine &op, ArrayRef<Value> operands,
                    Values results) {
  results = name(std::move(results));
  text += (getIndent() + joinNames(results) + " = " + op + "\n").str();
  llvm::append_range(used, operands);
  // The first result is the one that most users want, so it is the newest.
  for (const Value &result : llvm::reverse(results)) {
    defined.insert(result.name);
    if (result.isTensor())
      visible.push_back(result);
  }
  return results;
}

Body Writer::writeBody(ArrayRef<Value> parameters,
                       llvm::function_ref<Values()> write) {
  llvm::SaveAndRestore outerText(text, std::string());
  llvm::SaveAndRestore outerDepth(depth, depth + 1);
  llvm::SaveAndRestore outerUsed(used, Values());
  llvm::SaveAndRestore outerDefined(defined, llvm::StringSet<>());
  for (const Value &parameter : llvm::reverse(parameters)) {
    defined.insert(parameter.name);
    visible.push_back(parameter);
  }

  Body body;
  body.yielded = write();
  body.text = text;
  for (const Value &value : llvm::concat<Value>(used, body.yielded))
    if (!defined.contains(value.name) && !holds(body.captured, value))
      body.captured.push_back(value);
  llvm::erase_if(visible, [&](const Value &value) {
    return defined.contains(value.name);
  });
  return body;
}

std::string Writer::addFunction(const Body &body) {
  std::string symbol = formatv("@g{0}", functionCount++);
  functions += formatv(
      "func.func private {0}({1}) -> ({2}) {{\n{3}    return {4} : {2}\n}\n",
      symbol, llvm::join(llvm::map_range(body.captured, declare), ", "),
      joinTypes(body.yielded), body.text, joinNames(body.yielded));
  return symbol;
}

Values Writer::chooseResults(Choices &choices) const {
  Values results;
  for (const Value &value : llvm::reverse(visible)) {
    bool isExpected = !isArgument(value) && !holds(used, value);
    bool isException = choices.oneIn(isExpected          ? 6
                                     : isArgument(value) ? 30
                                                         : 8);
    if (isExpected != isException || (isExpected && results.empty()))
      results.push_back(value);
  }
  if (results.empty() || choices.oneIn(30))
    results.push_back(visible.back());
  return results;
}

std::string formatAttributes(ArrayRef<std::string> attributes) {
  return attributes.empty() ? "" : " {" + llvm::join(attributes, ", ") + "}";
}

namespace {
/// Draws true promises about the tensors of one signature.
class Promises {
public:
  explicit Promises(Choices &choices)
      : choices(choices), hasViews(choices.oneIn(4)),
        hasLayouts(choices.oneIn(4)), hasFacts(choices.oneIn(3)) {}

  std::vector<std::string> draw(const Value &value, bool isArgument) {
    std::vector<std::string> attributes;
    if (!value.isTensor())
      return attributes;
    if (hasViews && choices.oneIn(2))
      attributes.emplace_back("opk.strided");
    if (hasLayouts && choices.oneIn(2))
      attributes.push_back(
          "opk.layout = [" +
          llvm::join(drawOrder(value.spec.shape.size()), ", ") + "]");
    if (hasFacts && !choices.oneIn(3))
      attributes.push_back(
          formatv("opk.alignment = {0}", choices.oneIn(4) ? 8 : 16));
    if (hasFacts && isArgument)
      attributes.push_back("opk.dims = [" +
                           llvm::join(llvm::map_to_vector(value.spec.shape,
                                                          [&](int64_t n) {
                                                            return drawName(n);
                                                          }),
                                      ", ") +
                           "]");
    return attributes;
  }

  std::string formatAssumptions() const {
    return assumed.empty()
               ? ""
               : " attributes {opk.assume = {" +
                     llvm::join(llvm::make_second_range(assumed), ", ") + "}}";
  }

private:
  std::vector<std::string> drawOrder(size_t rank) {
    std::vector<std::string> order;
    for (size_t axis = 0; axis < rank; ++axis)
      order.insert(order.end() - ptrdiff_t(choices.below(axis + 1)),
                   std::to_string(axis));
    return order;
  }

  std::string drawName(int64_t extent) {
    if (choices.oneIn(4))
      return R"("")";
    if (!assumed.contains(extent)) {
      std::vector<std::string> facts;
      if (choices.oneIn(2))
        facts.push_back(
            formatv("min = {0}",
                    choices.oneIn(2) ? extent : std::min<int64_t>(extent, 2)));
      if (choices.oneIn(2))
        facts.push_back(formatv("max = {0}", extent << choices.below(4)));
      if (choices.oneIn(2))
        facts.push_back(
            formatv("multiple_of = {0}", std::gcd(extent, int64_t(96))));
      assumed[extent] = formatv("n{0} = ", extent).str() + "{" +
                        llvm::join(facts, ", ") + "}";
    }
    return formatv(R"("n{0}")", extent);
  }

  Choices &choices;
  bool hasViews, hasLayouts, hasFacts;
  std::map<int64_t, std::string> assumed;
};
} // namespace

std::string Writer::finish(Choices &choices) {
  Promises promises(choices);
  Values results = chooseResults(choices);
  std::vector<std::string> inputs, outputs;
  std::vector<bool> isTaken(arguments.size());
  for (const Value &result : results) {
    std::vector<std::string> attributes =
        promises.draw(result, /*isArgument=*/false);
    for (auto [i, argument] : llvm::enumerate(arguments)) {
      if (isTaken[i] || !argument.isTensor() ||
          argument.spec.type != result.spec.type ||
          argument.size() != result.size() || !choices.oneIn(3))
        continue;
      isTaken[i] = true;
      attributes.push_back(formatv("opk.may_alias = {0}", i));
      break;
    }
    outputs.push_back(result.type + formatAttributes(attributes));
  }
  for (const Value &argument : arguments)
    inputs.push_back(declare(argument) + formatAttributes(promises.draw(
                                             argument, /*isArgument=*/true)));
  return formatv("{0}func.func @f({1})\n    -> ({2}){6} {{\n{3}  return {4} : "
                 "{5}\n}\n",
                 functions, llvm::join(inputs, ", "), llvm::join(outputs, ", "),
                 text, joinNames(results), joinTypes(results),
                 promises.formatAssumptions());
}

} // namespace opk::tester
