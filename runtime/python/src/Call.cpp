//===- Call.cpp - One call, from Python's objects to a launch -------------===//

#include "Function.h"

#include "Emulation.h"
#include "Gpu.h"
#include "Module.h"
#include "Reports.h"
#include "Torch.h"

#include <algorithm>
#include <array>
#include <memory_resource>
#include <optional>
#include <string>

namespace opk::python {

/// One call. Its leader is the tensor that picks the framework and the device.
class Function::Call {
public:
  Call(const Function &function, const nb::args &values,
       const CallOptions &options)
      : function(function), values(values), options(options) {}

  nb::object run() {
    if (values.size() != function.parameters.size())
      nb::raise_type_error("%s takes %zu arguments, not %zu", function.name,
                           function.parameters.size(), values.size());
    // Arguments point into it, so it must never grow.
    tensors.reserve(values.size() + function.results.size() + 2);
    if (!nb::try_cast(options.maxTurns, call.max_turns))
      refuseType({"max_turns"}, options.maxTurns,
                 "an integer of 64 bits, or 0 for no bound");
    readOut();
    admitTorch();
    chooseDevice();
    if (hasDataError() && !(gpu && gpu->isCapturing(call.stream)))
      raiseDataError();
    addArguments();
    findNeeds();
    addResults();
    launch();
    if (gpu)
      orderStreams();
    if (outputs.size() == 1)
      return outputs.front();
    return makeTuple(outputs);
  }

private:
  /// Names a value for an error.
  struct Role {
    const char *noun;
    std::optional<size_t> index = std::nullopt;
    const Tensor *borrowed = nullptr;

    std::string str() const {
      return noun + (index ? " " + std::to_string(*index) : "");
    }
  };

  template <typename T>
  using List = std::pmr::vector<T>;

  const Tensor *getBorrowed(size_t i) const {
    return options.borrowed.empty() ? nullptr : options.borrowed[i];
  }
  Role getArgumentRole(size_t i) const {
    return {"argument", i, getBorrowed(i)};
  }
  Role getResultRole(size_t i) const {
    return {"result", i, getBorrowed(values.size() + i)};
  }

  [[noreturn]] void refuseType(Role role, nb::handle value,
                               const char *expected) const {
    nb::raise_type_error("%s: %s must be %s, not %s", function.name,
                         role.str().c_str(), expected,
                         nb::inst_name(value).c_str());
  }

  [[noreturn]] void refuse(Role role, const std::string &fault) const {
    std::string message =
        std::string(function.name) + ": " + role.str() + " " + fault;
    raise(OPK_INVALID_ARGUMENT, message.c_str());
  }

  void readOut() {
    size_t count = function.results.size();
    if (options.out.is_none())
      outputs.assign(count, nb::none());
    else if (nb::isinstance<nb::tuple>(options.out) ||
             nb::isinstance<nb::list>(options.out))
      for (nb::handle output : options.out)
        outputs.push_back(nb::borrow(output));
    else
      outputs.push_back(nb::borrow(options.out));
    if (outputs.size() != count)
      nb::raise_type_error("%s has %zu results, but out has %zu", function.name,
                           count, outputs.size());
  }

  /// Leaves `torch` null, unless PyTorch needs more than the tensors' memory.
  void admitTorch() {
    List<nb::handle> operands(&arena);
    operands.reserve(values.size() + outputs.size() + 1);
    bool haveOwnMemory = true;
    auto add = [&](nb::handle value) {
      if (value.is_none() || PyLong_CheckExact(value.ptr()) ||
          PyFloat_CheckExact(value.ptr()))
        return;
      if (const Framework *home = Framework::find(value);
          home && home->isTorch) {
        operands.push_back(value);
        haveOwnMemory &= home->hasOwnMemory;
      }
    };
    // A tensor may stand for a scalar too.
    for (nb::handle value : values)
      add(value);
    std::ranges::for_each(outputs, add);
    add(options.like);
    if (operands.empty() || (haveOwnMemory && Torch::get().arePlain(operands)))
      return;
    torch = &Torch::get();
    torch->consult("admit", function.getName(), values, makeTuple(outputs));
  }

  void blockGradients() const {
    nb::list inputs, floats;
    for (size_t i = 0; i < values.size(); ++i)
      if (function.parameters[i].isRead)
        inputs.append(values[i]);
    for (size_t i = 0; i < outputs.size(); ++i)
      if (function.results[i].isFloat)
        floats.append(outputs[i]);
    torch->consult("block_gradients", function.getName(), inputs, floats);
  }

  struct Leader {
    nb::object tensor;
    Role role;
  };

  Leader findLeader() const {
    if (!options.like.is_none())
      return {nb::borrow(options.like), {"like"}};
    for (size_t i = 0; i < values.size(); ++i)
      if (function.parameters[i].kind == OPK_TENSOR &&
          Framework::find(values[i]))
        return {nb::borrow(values[i]), getArgumentRole(i)};
    for (size_t i = 0; i < outputs.size(); ++i)
      if (Framework::find(outputs[i]))
        return {outputs[i], getResultRole(i)};
    return {nb::module_::import_("numpy").attr("empty")(0), {"like"}};
  }

  /// Describes a tensor of the leader's framework, or of another.
  Tensor view(nb::handle value, const Framework &home, Role role) const {
    try {
      if (&home == framework)
        return role.borrowed ? *role.borrowed : Tensor::borrow(value, home);
      Tensor shared = Tensor::share(value, call.stream);
      if (role.borrowed)
        shared.view = role.borrowed->view;
      return shared;
    } catch (const nb::python_error &error) {
      refuse(role, explainUnshareable(error));
    }
  }

  void chooseDevice() {
    auto [tensor, role] = findLeader();
    leader = std::move(tensor);
    framework = Framework::find(leader);
    if (!framework)
      refuseType(role, leader, "a DLPack tensor");
    const Tensor &first = tensors.emplace_back(view(leader, *framework, role));
    if (!first.isOnHost()) {
      // DLPack gives managed memory the number 0, whichever GPU it came from.
      DLDevice home = first.view.device;
      device = home.device_type == kDLCUDAManaged ? OnGpu::getCurrent()
                                                  : home.device_id;
      gpu.emplace(device);
      noteGpu(device);
      call.stream = framework->getStream(device);
    }
    handle = opk_module_function(function.program->getModule(device),
                                 function.index);
    if (function.program->canReportDataErrors())
      watchExits();
  }

  const Tensor &addTensor(nb::handle value, Role role) {
    if (value.is(leader))
      return tensors.front();
    const Framework *home = Framework::find(value);
    if (!home)
      refuseType(role, value, "a DLPack tensor");
    const Tensor &tensor = tensors.emplace_back(view(value, *home, role));
    if (tensor.isOnHost() == gpu.has_value())
      refuse(role, gpu ? "is on the host, but the call runs on a GPU"
                       : "is on a device, but the call runs on the host");
    if (home != framework && std::ranges::count(guests, home) == 0)
      guests.push_back(home);
    return tensor;
  }

  void addArguments() {
    arguments.resize(values.size());
    for (size_t i = 0; i < values.size(); ++i) {
      nb::handle value = values[i];
      Role role = getArgumentRole(i);
      opk_argument &argument = arguments[i];
      argument.kind = function.parameters[i].kind;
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
    if (layout.order)
      return nb::module_::import_("opk._frameworks")
          .attr("empty_in_order")(framework->empty, leader, layout.shape, dtype,
                                  layout.order);
    return framework->empty(leader, layout.shape, dtype);
  }

  /// Not every producer admits to a copy. Two that are alive at once differ in
  /// their addresses.
  bool isCopy(nb::handle value, const Tensor &tensor, Role role) const {
    const Framework &home = *Framework::find(value);
    if (tensor.isCopy || !home.mayCopy)
      return tensor.isCopy;
    role.borrowed = nullptr;
    std::span shape(tensor.view.shape, tensor.view.ndim);
    return std::ranges::count(shape, 0) == 0 &&
           runtime::addressOf(view(value, home, role).view) !=
               runtime::addressOf(tensor.view);
  }

  void addResults() {
    for (size_t i = 0; i < outputs.size(); ++i) {
      if (outputs[i].is_none())
        outputs[i] = allocate(needs->getResult(i), function.results[i].type);
      else
        overwritten.push_back(outputs[i]);
    }
    // A transform may have wrapped what was allocated.
    if (torch)
      torch->consult("admit", function.getName(), nb::tuple(),
                     makeTuple(outputs));
    results.reserve(outputs.size());
    for (size_t i = 0; i < outputs.size(); ++i) {
      Role role = getResultRole(i);
      const Tensor &tensor = addTensor(outputs[i], role);
      if (tensor.isReadOnly)
        refuse(role, "is read-only");
      if (isCopy(outputs[i], tensor, role))
        refuse(role, "answers __dlpack__ with a copy, so it would be left "
                     "unwritten");
      results.push_back(&tensor.view);
    }
    if (torch)
      blockGradients();
  }

  /// The framework may take it back at once, as it does so in stream order.
  const DLTensor *addWorkspace() {
    call.workspace_size = needs->getWorkspaceSize();
    if (call.workspace_size == 0)
      return nullptr;
    nb::object bytes = allocate(needs->getWorkspace(), nb::str("int8"));
    return &addTensor(bytes, {"the workspace"}).view;
  }

  void launch() {
    const DLTensor *workspace = addWorkspace();
    std::optional<Loan> loan;
    if (!gpu)
      loan.emplace(tensors);
    if (workspace)
      call.workspace =
          static_cast<char *>(workspace->data) + workspace->byte_offset;
    List<DLTensor> views(&arena);
    views.reserve(results.size());
    for (const DLTensor *result : results)
      views.push_back(*result);
    call.struct_size = sizeof call;
    call.results = views.data();
    call.result_count = views.size();
    opk_status status = [&] {
      nb::gil_scoped_release released;
      return runtime::launch(handle, &call);
    }();
    // A launch that fails halfway has written too.
    if (status != OPK_INVALID_ARGUMENT)
      markOverwritten();
    // A signal's handler has stopped the emulator.
    if (status != OPK_OK && PyErr_Occurred())
      nb::raise_python_error();
    require(status);
  }

  void markOverwritten() const {
    if (overwritten.empty())
      return;
    nb::error_scope interruption;
    for (nb::handle output : overwritten)
      if (nb::handle mark = Framework::find(output)->written; !mark.is_none())
        mark(nb::make_tuple(output));
  }

  /// The call's stream has waited for each tensor's framework. Now these wait
  /// for it, or they could read a result, or reuse an argument's memory, too
  /// soon. A graph's launches are for its owner to order.
  void orderStreams() const {
    if (framework->stream.is_none())
      return gpu->wait();
    if (guests.empty() || gpu->isCapturing(call.stream))
      return;
    for (const Framework *guest : guests) {
      if (guest->stream.is_none())
        gpu->wait(call.stream);
      else
        gpu->order(call.stream, guest->getStream(device));
    }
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
  const Torch *torch = nullptr;

  /// Keeps the lists of most calls off the heap.
  std::array<std::byte, 2048> room;
  std::pmr::monotonic_buffer_resource arena{room.data(), room.size()};
  /// The leader's comes first.
  List<Tensor> tensors{&arena};
  List<opk_argument> arguments{&arena};
  List<const DLTensor *> results{&arena};
  List<nb::object> outputs{&arena};
  /// The outputs that the caller gave.
  List<nb::handle> overwritten{&arena};
  /// The tensors' frameworks, but for the leader's.
  List<const Framework *> guests{&arena};
  opk_call call = {};
};

nb::object Function::call(const nb::args &values,
                          const CallOptions &options) const {
  return Call(*this, values, options).run();
}

} // namespace opk::python
