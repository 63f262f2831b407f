//===- Function.cpp - An entry point that Python calls --------------------===//

#include "Function.h"

#include "Emulation.h"
#include "Gpu.h"

#include <optional>
#include <string>

namespace opk::python {

static nb::str nameOf(DLDataType type) {
  if (type.code == OPK_DL_BOOL)
    return nb::str("bool");
  const char *family = type.code == kDLInt     ? "int"
                       : type.code == kDLFloat ? "float"
                                               : "bfloat";
  return nb::str((family + std::to_string(type.bits)).c_str());
}

Function::Function(Program &program, size_t index)
    : program(&program), index(index) {
  const opk_function *handle = opk_module_function(program.getModule(), index);
  opk_function_info info = {};
  info.struct_size = sizeof info;
  require(opk_describe_function(handle, &info));
  name = info.name;

  opk_value_info value = {};
  value.struct_size = sizeof value;
  for (size_t i = 0; i < info.argument_count; ++i) {
    require(opk_describe_argument(handle, i, &value));
    kinds.push_back(value.kind);
  }
  for (size_t i = 0; i < info.result_count; ++i) {
    require(opk_describe_result(handle, i, &value));
    resultTypes.push_back(nameOf(value.dtype));
  }
}

/// One call. Its leader is the tensor that picks the framework and the device.
class Function::Call {
public:
  Call(const Function &function, const nb::args &values,
       const CallOptions &options)
      : function(function), values(values), options(options) {}

  nb::object run() {
    if (values.size() != function.kinds.size())
      nb::raise_type_error("%s takes %zu arguments, not %zu", function.name,
                           function.kinds.size(), values.size());
    // Arguments point into it, so it must never grow.
    tensors.reserve(values.size() + function.resultTypes.size() + 2);
    readOut();
    chooseDevice();
    if (hasDataError() && !(gpu && gpu->isCapturing(call.stream)))
      checkDevices();
    addArguments();
    findNeeds();
    addResults();
    launch();
    if (outputs.size() == 1)
      return outputs.front();
    return makeTuple(outputs);
  }

private:
  /// Names a value for an error.
  struct Role {
    const char *noun;
    size_t index;
  };

  [[noreturn]] void refuseType(Role role, nb::handle value,
                               const char *expected) const {
    nb::raise_type_error("%s: %s %zu must be %s, not %s", function.name,
                         role.noun, role.index, expected,
                         nb::inst_name(value).c_str());
  }

  [[noreturn]] void refuse(Role role, const char *fault) const {
    std::string message = std::string(function.name) + ": " + role.noun + " " +
                          std::to_string(role.index) + " " + fault;
    raise(OPK_INVALID_ARGUMENT, message.c_str());
  }

  void readOut() {
    size_t count = function.resultTypes.size();
    if (options.out.is_none())
      outputs.assign(count, nb::none());
    else if (nb::isinstance<nb::tuple>(options.out))
      for (nb::handle output : options.out)
        outputs.push_back(nb::borrow(output));
    else
      outputs.push_back(nb::borrow(options.out));
    if (outputs.size() != count)
      nb::raise_type_error("%s has %zu results, but out has %zu", function.name,
                           count, outputs.size());
  }

  nb::object findLeader() const {
    if (!options.like.is_none())
      return nb::borrow(options.like);
    for (size_t i = 0; i < values.size(); ++i)
      if (function.kinds[i] == OPK_TENSOR && Framework::find(values[i]))
        return nb::borrow(values[i]);
    for (const nb::object &output : outputs)
      if (Framework::find(output))
        return output;
    return nb::module_::import_("numpy").attr("empty")(0);
  }

  void chooseDevice() {
    leader = findLeader();
    framework = Framework::find(leader);
    if (!framework)
      nb::raise_type_error("%s: like must be a DLPack tensor, not %s",
                           function.name, nb::inst_name(leader).c_str());
    const Tensor &first =
        tensors.emplace_back(Tensor::borrow(leader, *framework));
    device = first.isOnHost() ? kEmulator : first.view.device.device_id;
    if (device != kEmulator) {
      gpu.emplace(device);
      if (!framework->stream.is_none())
        call.stream = reinterpret_cast<void *>(
            nb::cast<uintptr_t>(framework->stream(device)));
    }
    const Program::Instance &instance = function.program->getInstance(device);
    handle = opk_module_function(instance.module, function.index);
    call.error_buffer = instance.errorBuffer;
  }

  const Tensor &addTensor(nb::handle value, Role role) {
    if (value.is(leader))
      return tensors.front();
    const Framework *home = Framework::find(value);
    if (!home)
      refuseType(role, value, "a DLPack tensor");
    const Tensor &tensor = tensors.emplace_back(
        home == framework ? Tensor::borrow(value, *home)
                          : Tensor::share(value, call.stream));
    if (tensor.isOnHost() == gpu.has_value())
      refuse(role, gpu ? "is on the host, but the call runs on a GPU"
                       : "is on a device, but the call runs on the host");
    return tensor;
  }

  void addArguments() {
    arguments.resize(values.size());
    for (size_t i = 0; i < values.size(); ++i) {
      nb::handle value = values[i];
      Role role = {"argument", i};
      opk_argument &argument = arguments[i];
      argument.kind = function.kinds[i];
      if (argument.kind == OPK_TENSOR) {
        argument.value.tensor = &addTensor(value, role).view;
        continue;
      }
      if (argument.kind == OPK_I64)
        argument.value.i64 = PyLong_AsLongLong(value.ptr());
      else
        argument.value.f64 = PyFloat_AsDouble(value.ptr());
      if (!PyErr_Occurred())
        continue;
      if (nb::python_error().matches(PyExc_OverflowError))
        refuse(role, "does not fit in 64 bits");
      refuseType(role, value,
                 argument.kind == OPK_I64 ? "an integer" : "a number");
    }
    call.arguments = arguments.data();
    call.argument_count = arguments.size();
  }

  void findNeeds() {
    needs = function.latestNeeds;
    if (!needs || !needs->holdFor(device, arguments))
      function.latestNeeds = needs =
          std::make_shared<Needs>(handle, device, arguments);
  }

  nb::object allocate(const Layout &layout, nb::handle dtype) const {
    if (gpu && framework->shortcut && framework->shortcut->serves(device))
      return framework->shortcut->allocate(layout, dtype);
    return framework->empty(leader, layout.shape, dtype);
  }

  void addResults() {
    for (size_t i = 0; i < outputs.size(); ++i) {
      if (outputs[i].is_none())
        outputs[i] = allocate(needs->getResult(i), function.resultTypes[i]);
      const Tensor &tensor = addTensor(outputs[i], {"result", i});
      if (tensor.isReadOnly)
        refuse({"result", i}, "is read-only");
      results.push_back(&tensor.view);
    }
  }

  /// The framework may take it back at once, as it does so in stream order.
  const DLTensor *addWorkspace() {
    call.workspace_size = needs->getWorkspaceSize();
    if (call.workspace_size == 0)
      return nullptr;
    nb::object bytes = allocate(needs->getWorkspace(), nb::str("int8"));
    return &addTensor(bytes, {"workspace", 0}).view;
  }

  void launch() {
    const DLTensor *workspace = addWorkspace();
    std::optional<Loan> loan;
    if (!gpu)
      loan.emplace(tensors);
    if (workspace)
      call.workspace =
          static_cast<char *>(workspace->data) + workspace->byte_offset;
    std::vector<DLTensor> views;
    views.reserve(results.size());
    for (const DLTensor *result : results)
      views.push_back(*result);
    call.struct_size = sizeof call;
    call.results = views.data();
    call.result_count = views.size();
    call.max_turns = options.maxTurns;
    require([&] {
      nb::gil_scoped_release released;
      return opk_launch(handle, &call);
    }());
    if (gpu && framework->stream.is_none())
      gpu->wait();
  }

  const Function &function;
  const nb::args &values;
  const CallOptions &options;

  nb::object leader;
  const Framework *framework = nullptr;
  int32_t device = kEmulator;
  /// Empty on the emulator.
  std::optional<OnGpu> gpu;
  const opk_function *handle = nullptr;
  std::shared_ptr<const Needs> needs;

  /// The leader's comes first.
  std::vector<Tensor> tensors;
  std::vector<opk_argument> arguments;
  std::vector<const DLTensor *> results;
  std::vector<nb::object> outputs;
  opk_call call = {};
};

nb::object Function::call(const nb::args &values,
                          const CallOptions &options) const {
  return Call(*this, values, options).run();
}

} // namespace opk::python
