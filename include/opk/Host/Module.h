//===- Module.h - The runtime's C interface, for C++ ----------------------===//

#ifndef OPK_HOST_MODULE_H
#define OPK_HOST_MODULE_H

#include "opk/Host/Device.h"
#include "opk/Host/Outcome.h"

namespace opk::host {

/// An argument or a result, as the program declares it.
struct Parameter {
  /// With -1 for a dynamic extent.
  TensorSpec spec;
  bool isScalar = false;
  /// The argument whose buffer this result may be given.
  std::optional<unsigned> mayAlias;
  bool isStrided = false;
  /// The dimensions as they lie in memory, outermost first. Empty if row-major.
  Shape layout = {};
  /// In bytes.
  size_t alignment = 1;

  /// The type as a program writes it.
  std::string str() const;
};

/// A borrowed tensor on the device, or a host scalar.
struct Operand {
  TensorSpec spec;
  void *data = nullptr;
  std::optional<uint64_t> scalarBits = std::nullopt;
  /// In elements. Empty for a dense, row-major tensor.
  Shape strides = {};
};

/// Everything that a launch borrows.
struct Call {
  std::vector<Operand> arguments;
  std::vector<Operand> results;
  void *workspace = nullptr;
  size_t workspaceSize = 0;
  void *errorBuffer = nullptr;
  /// The most iterations of a loop on the device, or zero for no bound.
  int64_t maxTurns = 0;
};

/// A call that is ready to launch many times. It borrows the call's device
/// memory, and must not outlive its module.
class PreparedCall {
public:
  llvm::Error launch(void *stream = nullptr) const;

private:
  friend class Function;
  explicit PreparedCall(opk_prepared *handle)
      : handle(handle, opk_prepared_free) {}

  std::unique_ptr<opk_prepared, void (*)(opk_prepared *)> handle;
};

/// An entry point. It lives as long as its module.
class Function {
public:
  llvm::StringRef getName() const { return name; }
  llvm::ArrayRef<Parameter> getArguments() const { return arguments; }
  llvm::ArrayRef<Parameter> getResults() const { return results; }

  /// A call on such values, with its results' shapes and its workspace's size,
  /// and with every pointer null. A tensor with no strides gets those of its
  /// layout.
  llvm::Expected<Call> planCall(llvm::ArrayRef<Tensor> values) const;
  llvm::Expected<Call> planCall(std::vector<Operand> operands) const;

  llvm::Error launch(const Call &call, void *stream = nullptr) const;
  llvm::Expected<PreparedCall> prepare(const Call &call) const;

  /// Copies a finished call's results and data error from the device.
  llvm::Expected<Outcome> readOutcome(const Call &call) const;

  /// Waits, and fails with a data error of the module's calls that had no error
  /// buffer.
  llvm::Error checkDataError() const;

  Device &getDevice() const { return *device; }

private:
  friend class Module;
  Function(Device &device, const opk_module *module, const opk_function *handle)
      : device(&device), module(module), handle(handle) {}

  llvm::Error describe();
  llvm::Expected<std::optional<DataError>>
  readDataError(const void *errorBuffer) const;

  Device *device;
  const opk_module *module;
  const opk_function *handle;
  std::string name;
  std::vector<Parameter> arguments;
  std::vector<Parameter> results;
};

class Module {
public:
  /// Loads the contents of a `.opk` file.
  static llvm::Expected<Module> load(Device &device,
                                     llvm::ArrayRef<uint8_t> bytes);

  llvm::ArrayRef<Function> getFunctions() const { return functions; }

private:
  explicit Module(opk_module *handle) : handle(handle, opk_module_free) {}

  std::unique_ptr<opk_module, void (*)(opk_module *)> handle;
  std::vector<Function> functions;
};

} // namespace opk::host

#endif // OPK_HOST_MODULE_H
