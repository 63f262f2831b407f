//===- Module.cpp - The runtime's C interface, for C++ --------------------===//

#include "opk/Host/Module.h"
#include "opk/Host/View.h"

#include "llvm/ADT/STLExtras.h"

#include <bit>

namespace opk::host {
namespace {

llvm::Error check(opk_status status) {
  return toError({status, opk_last_message()});
}

template <typename Struct>
Struct makeSized() {
  Struct value = {};
  value.struct_size = sizeof value;
  return value;
}

DLDataType toDLDataType(ElementType type) {
  return {getInfo(type).dlpackCode, uint8_t(8 * getByteWidth(type)), 1};
}

Parameter toParameter(const opk_value_info &info) {
  Parameter parameter;
  parameter.isScalar = info.kind != OPK_TENSOR;
  parameter.spec.shape.assign(info.shape, info.shape + info.rank);
  // The runtime loads no module with a type that the table lacks.
  parameter.spec.type = *findDLPackType(info.dtype.code, info.dtype.bits);
  if (info.may_alias >= 0)
    parameter.mayAlias = info.may_alias;
  parameter.isStrided = info.strided;
  if (info.layout)
    parameter.layout.assign(info.layout, info.layout + info.rank);
  parameter.alignment = info.alignment;
  return parameter;
}

void layOut(Operand &operand, const Parameter &declared) {
  const Shape &shape = operand.spec.shape;
  if (!operand.strides.empty() || declared.layout.size() != shape.size())
    return;
  operand.strides.resize(shape.size());
  int64_t step = 1;
  for (int64_t axis : llvm::reverse(declared.layout))
    operand.strides[axis] =
        std::exchange(step, step * std::max<int64_t>(shape[axis], 1));
}

std::vector<DLTensor> toDLTensors(llvm::ArrayRef<Operand> operands,
                                  const Device &device) {
  std::vector<DLTensor> tensors(operands.size());
  for (auto [tensor, operand] : llvm::zip_equal(tensors, operands)) {
    tensor.data = operand.data;
    tensor.device = {kDLCUDA, device.getProperties().ordinal};
    tensor.ndim = int(operand.spec.shape.size());
    tensor.dtype = toDLDataType(operand.spec.type);
    // DLPack has no const shapes; the runtime only reads them.
    tensor.shape = const_cast<int64_t *>(operand.spec.shape.data());
    if (!operand.strides.empty())
      tensor.strides = const_cast<int64_t *>(operand.strides.data());
  }
  return tensors;
}

/// Operands as the C interface takes them.
struct ArgumentList {
  ArgumentList(llvm::ArrayRef<Operand> operands, const Device &device)
      : tensors(toDLTensors(operands, device)) {
    for (auto [operand, tensor] : llvm::zip_equal(operands, tensors)) {
      if (!operand.scalarBits)
        items.push_back({OPK_TENSOR, {.tensor = &tensor}});
      else if (isFloat(operand.spec.type))
        items.push_back(
            {OPK_F64, {.f64 = std::bit_cast<double>(*operand.scalarBits)}});
      else
        items.push_back({OPK_I64, {.i64 = int64_t(*operand.scalarBits)}});
    }
  }
  ArgumentList(const ArgumentList &) = delete;

  std::vector<DLTensor> tensors;
  std::vector<opk_argument> items;
};

/// A call as the C interface takes it.
struct Request {
  Request(const Call &source, const Device &device, void *stream)
      : arguments(source.arguments, device),
        results(toDLTensors(source.results, device)) {
    call.arguments = arguments.items.data();
    call.argument_count = arguments.items.size();
    call.results = results.data();
    call.result_count = results.size();
    call.workspace = source.workspace;
    call.workspace_size = source.workspaceSize;
    call.stream = stream;
    call.error_buffer = source.errorBuffer;
    call.max_turns = source.maxTurns;
  }

  ArgumentList arguments;
  std::vector<DLTensor> results;
  opk_call call = makeSized<opk_call>();
};

llvm::Expected<Tensor> readTensor(Device &device, const Operand &operand) {
  Tensor tensor(operand.spec);
  if (operand.strides.empty()) {
    if (llvm::Error error = device.read(tensor.getBytes(), operand.data))
      return error;
    return tensor;
  }
  View view(operand.spec, operand.strides);
  std::vector<uint8_t> span(view.getSpan());
  if (llvm::Error error = device.read(
          span, static_cast<uint8_t *>(operand.data) - view.getOrigin()))
    return error;
  view.gather(span, tensor.getBytes());
  return tensor;
}

} // namespace

llvm::Error PreparedCall::launch(void *stream) const {
  return check(opk_launch_prepared(handle.get(), stream));
}

std::string Parameter::str() const {
  return isScalar ? spec.str() : "tensor<" + spec.str() + ">";
}

llvm::Error Function::describe() {
  auto info = makeSized<opk_function_info>();
  if (llvm::Error error = check(opk_describe_function(handle, &info)))
    return error;
  name = info.name;
  auto value = makeSized<opk_value_info>();
  for (size_t i = 0; i < info.argument_count; ++i) {
    if (llvm::Error error = check(opk_describe_argument(handle, i, &value)))
      return error;
    arguments.push_back(toParameter(value));
  }
  for (size_t i = 0; i < info.result_count; ++i) {
    if (llvm::Error error = check(opk_describe_result(handle, i, &value)))
      return error;
    results.push_back(toParameter(value));
  }
  return llvm::Error::success();
}

llvm::Expected<Call> Function::planCall(llvm::ArrayRef<Tensor> values) const {
  std::vector<Operand> operands;
  for (auto [i, value] : llvm::enumerate(values)) {
    operands.push_back({value.getSpec()});
    if (i < arguments.size() && arguments[i].isScalar &&
        arguments[i].spec == value.getSpec())
      operands.back().scalarBits = value.getBits(0);
  }
  return planCall(std::move(operands));
}

llvm::Expected<Call> Function::planCall(std::vector<Operand> operands) const {
  Call call;
  call.arguments = std::move(operands);
  ArgumentList list(call.arguments, *device);
  for (auto [i, result] : llvm::enumerate(results)) {
    call.results.push_back({result.spec});
    Shape &shape = call.results.back().spec.shape;
    if (llvm::Error error =
            check(opk_result_shape(handle, list.items.data(), list.items.size(),
                                   i, shape.data(), shape.size())))
      return error;
  }
  if (llvm::Error error = check(opk_workspace_size(
          handle, list.items.data(), list.items.size(), &call.workspaceSize)))
    return error;
  for (auto [operand, declared] : llvm::zip_equal(call.arguments, arguments))
    layOut(operand, declared);
  for (auto [operand, declared] : llvm::zip_equal(call.results, results))
    layOut(operand, declared);
  return call;
}

llvm::Error Function::launch(const Call &call, void *stream) const {
  Request request(call, *device, stream);
  return check(opk_launch(handle, &request.call));
}

llvm::Expected<PreparedCall> Function::prepare(const Call &call) const {
  Request request(call, *device, /*stream=*/nullptr);
  opk_prepared *prepared = nullptr;
  if (llvm::Error error = check(opk_prepare(handle, &request.call, &prepared)))
    return error;
  return PreparedCall(prepared);
}

llvm::Expected<std::optional<DataError>>
Function::readDataError(const void *errorBuffer) const {
  alignas(8) uint8_t copy[OPK_ERROR_BUFFER_SIZE];
  if (llvm::Error error = device->read(copy, errorBuffer))
    return error;
  auto found = makeSized<opk_data_error>();
  opk_status status = opk_read_data_error(module, copy, &found);
  if (status == OPK_DATA_ERROR)
    return DataError{found.op, found.location, found.message, found.index};
  if (llvm::Error error = check(status))
    return error;
  return std::nullopt;
}

llvm::Error Function::checkDataError() const {
  return check(opk_module_check(module, /*error=*/nullptr));
}

llvm::Expected<Outcome> Function::readOutcome(const Call &call) const {
  Outcome outcome;
  for (const Operand &result : call.results) {
    llvm::Expected<Tensor> tensor = readTensor(*device, result);
    if (!tensor)
      return tensor.takeError();
    outcome.results.push_back(std::move(*tensor));
  }
  if (call.errorBuffer)
    if (llvm::Error error =
            readDataError(call.errorBuffer).moveInto(outcome.dataError))
      return error;
  return outcome;
}

llvm::Expected<Module> Module::load(Device &device,
                                    llvm::ArrayRef<uint8_t> bytes) {
  auto options = makeSized<opk_load_options>();
  options.driver = &device.getRecordingDriver();
  opk_module *handle = nullptr;
  if (llvm::Error error = check(opk_module_load_memory(
          bytes.data(), bytes.size(), &options, &handle)))
    return error;
  Module module(handle);
  while (const opk_function *function =
             opk_module_function(handle, module.functions.size())) {
    module.functions.push_back(Function(device, handle, function));
    if (llvm::Error error = module.functions.back().describe())
      return error;
  }
  return module;
}

} // namespace opk::host
