//===- Tensor.h - The tensors of Python's frameworks ----------------------===//

#ifndef OPK_PYTHON_TENSOR_H
#define OPK_PYTHON_TENSOR_H

#include "Errors.h"

#include <optional>
#include <string>

namespace opk::python {

template <typename Range>
nb::object makeTuple(const Range &items) {
  nb::object tuple = nb::steal(PyTuple_New(items.size()));
  if (!tuple.is_valid())
    nb::raise_python_error();
  for (size_t i = 0; i < items.size(); ++i)
    PyTuple_SET_ITEM(tuple.ptr(), i, nb::cast(items[i]).release().ptr());
  return tuple;
}

/// Tuples of integers.
struct Layout {
  nb::object shape;
  nb::object strides;
  /// The axes as they lie in memory, outermost first. Null if row-major.
  nb::object order = {};
};

/// What an `opk._frameworks.Shortcut` holds.
struct Shortcut {
  nb::object empty;
  nb::object types;
  nb::object currentGpu;

  bool serves(int32_t gpu) const {
    return currentGpu.is_none() || nb::cast<int32_t>(currentGpu()) == gpu;
  }
  nb::object allocate(const Layout &layout, nb::handle dtype) const {
    return empty(layout.shape, layout.strides, types[dtype]);
  }
};

/// What an `opk._frameworks.Framework` holds.
struct Framework {
  /// Describes a tensor without a capsule. It may be null.
  int (*describe)(void *object, DLTensor *view);
  nb::object view;
  nb::object stream;
  nb::object empty;
  nb::object written;
  bool mayCopy;
  bool isTorch;
  bool hasOwnMemory;
  std::optional<Shortcut> shortcut = {};

  /// Null, the default stream, for a framework that does not tell.
  void *getStream(int32_t gpu) const {
    return stream.is_none()
               ? nullptr
               : reinterpret_cast<void *>(nb::cast<uintptr_t>(stream(gpu)));
  }

  /// Null for an object that is not a DLPack tensor.
  static const Framework *find(nb::handle object);
};

/// A framework's tensor, as DLPack describes it.
struct Tensor {
  /// For use on its framework's current stream.
  static Tensor borrow(nb::handle object, const Framework &framework);
  /// For use on a stream of another framework.
  static Tensor share(nb::handle object, void *stream);

  bool isOnHost() const {
    return view.device.device_type == kDLCPU ||
           view.device.device_type == kDLCUDAHost;
  }

  /// Keeps the view valid.
  nb::object owner;
  DLTensor view = {};
  bool isReadOnly = false;
  /// As far as its producer admits.
  bool isCopy = false;
};

/// As NumPy and PyTorch name it.
nb::str getTypeName(DLDataType type);

/// Words the error of a producer that refuses a tensor, and rethrows any other.
std::string explainUnshareable(const nb::python_error &error);

} // namespace opk::python

#endif // OPK_PYTHON_TENSOR_H
