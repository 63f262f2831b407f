//===- Inputs.cpp - Turns each --input into an argument -------------------===//

#include "Inputs.h"

#include "opk/Host/Error.h"
#include "opk/Host/Npy.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"

namespace opk::run {
namespace {

using host::makeError;
using host::Tensor;
using host::TensorSpec;

llvm::Error checkMatches(llvm::StringRef input, const TensorSpec &spec,
                         const TensorSpec &declared) {
  if (spec.type != declared.type)
    return makeError("{0} has elements of type {1}", input, getName(spec.type));
  if (spec.shape.size() != declared.shape.size())
    return makeError("{0} has rank {1}", input, spec.shape.size());
  for (auto [axis, extent, wanted] :
       llvm::enumerate(spec.shape, declared.shape))
    if (wanted >= 0 && extent != wanted)
      return makeError("{0} has extent {1} in dimension {2}", input, extent,
                       axis);
  return llvm::Error::success();
}

std::optional<Tensor> parseScalar(llvm::StringRef input,
                                  const TensorSpec &spec) {
  if (double real = 0;
      isFloat(spec.type) && !input.empty() && llvm::to_float(input, real))
    return Tensor::fromFloats(spec, {real});
  if (int64_t integer = 0;
      !isFloat(spec.type) && !input.getAsInteger(10, integer))
    return Tensor::fromIntegers(spec, {integer});
  return std::nullopt;
}

llvm::Expected<Tensor> readInput(llvm::StringRef input,
                                 const host::Parameter &parameter,
                                 uint64_t seed) {
  if (parameter.isScalar) {
    if (std::optional<Tensor> scalar = parseScalar(input, parameter.spec))
      return std::move(*scalar);
  } else if (std::optional<TensorSpec> spec = TensorSpec::parse(input)) {
    if (llvm::Error error = checkMatches(input, *spec, parameter.spec))
      return error;
    if (llvm::Error error = spec->checkFits())
      return error;
    return Tensor::random(std::move(*spec), seed);
  }

  if (!input.ends_with(".npy") && !llvm::sys::fs::exists(input))
    return makeError("'{0}' is neither a file nor {1}", input,
                     !parameter.isScalar ? "a random tensor such as 4x1024xf16"
                     : isFloat(parameter.spec.type) ? "a number"
                                                    : "a 64-bit integer");
  llvm::Expected<Tensor> tensor = host::readNpy(input, parameter.spec.type);
  if (tensor)
    if (llvm::Error error =
            checkMatches(input, tensor->getSpec(), parameter.spec))
      return error;
  return tensor;
}

llvm::Expected<host::Operand> readShape(llvm::StringRef input,
                                        const host::Parameter &parameter,
                                        uint64_t seed) {
  if (std::optional<TensorSpec> spec = TensorSpec::parse(input);
      spec && !parameter.isScalar) {
    if (llvm::Error error = checkMatches(input, *spec, parameter.spec))
      return error;
    return host::Operand{*spec};
  }
  llvm::Expected<Tensor> tensor = readInput(input, parameter, seed);
  if (!tensor)
    return tensor.takeError();
  host::Operand operand{tensor->getSpec()};
  if (parameter.isScalar)
    operand.scalarBits = tensor->getBits(0);
  return operand;
}

template <typename Value>
llvm::Expected<std::vector<Value>>
readEach(llvm::ArrayRef<std::string> inputs,
         llvm::ArrayRef<host::Parameter> parameters,
         llvm::Expected<Value> read(llvm::StringRef, const host::Parameter &,
                                    uint64_t)) {
  if (inputs.size() != parameters.size())
    return makeError(
        "the function needs an --input for each of ({0}), but got {1}",
        llvm::join(
            llvm::map_range(parameters, std::mem_fn(&host::Parameter::str)),
            ", "),
        inputs.size());
  std::vector<Value> values;
  for (auto [i, input, parameter] : llvm::enumerate(inputs, parameters)) {
    llvm::Expected<Value> value = read(input, parameter, i);
    if (!value)
      return host::withContext(
          llvm::formatv("argument {0} is {1}", i, parameter.str()),
          value.takeError());
    values.push_back(std::move(*value));
  }
  return values;
}

} // namespace

llvm::Expected<std::vector<Tensor>>
readInputs(llvm::ArrayRef<std::string> inputs,
           llvm::ArrayRef<host::Parameter> parameters) {
  return readEach(inputs, parameters, readInput);
}

llvm::Expected<std::vector<host::Operand>>
readShapes(llvm::ArrayRef<std::string> inputs,
           llvm::ArrayRef<host::Parameter> parameters) {
  return readEach(inputs, parameters, readShape);
}

} // namespace opk::run
