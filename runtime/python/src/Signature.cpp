//===- Signature.cpp - What a traced program depends on -------------------===//

#include "Signature.h"

#include "Tensors.h"
#include "Torch.h"

#include <algorithm>
#include <bit>

namespace opk::python {

/// Stops a list that holds itself.
constexpr int kMaxDepth = 64;
/// What the widest access of a kernel needs.
constexpr uint64_t kVectorBytes = 16;

Signature::Signature(nb::handle name, const nb::tuple &arguments,
                     const nb::dict &keywords, const nb::frozenset &positional)
    : name(name) {
  leaves.reserve(12);
  numbers.reserve(96);
  extents.reserve(32);
  objects.reserve(16);
  add(static_cast<int64_t>(arguments.size()));
  for (nb::handle value : arguments)
    visit(value, false, 0);
  for (auto [keyword, value] : keywords) {
    add(keyword);
    visit(value, !positional.contains(keyword), 0);
  }
  if (hasTorch)
    admitTorch();
  for (size_t i = 0; i < leaves.size(); ++i)
    if (leaves[i].kind == Leaf::Kind::Tensor)
      addTensor(i);
  // One number for all, or each mix of aligned tensors would need a program.
  add(isAligned);
}

void Signature::add(int64_t number) {
  numbers.push_back(number);
  hash = hash * 1000003 + static_cast<size_t>(number);
}

void Signature::add(nb::handle object) {
  Py_hash_t objectHash = PyObject_Hash(object.ptr());
  if (objectHash == -1) {
    PyErr_Clear();
    nb::raise_type_error(
        "%s cannot take a %s: an argument is a tensor, a number, a hashable "
        "value, or a list, tuple or dict of these",
        nb::str(name).c_str(), nb::inst_name(object).c_str());
  }
  objects.push_back(nb::borrow(object));
  add(objectHash);
}

void Signature::visit(nb::handle value, bool isStatic, int depth) {
  bool isDict = PyDict_Check(value.ptr());
  if (!isDict && !PyTuple_Check(value.ptr()) && !PyList_Check(value.ptr()))
    return visitLeaf(value, isStatic);
  if (depth == kMaxDepth)
    nb::raise_type_error("%s: its arguments nest more than %d deep",
                         nb::str(name).c_str(), kMaxDepth);
  add(-1 - static_cast<int64_t>(nb::len(value)));
  add(value.type());
  for (nb::handle item : value) {
    if (isDict) {
      add(item);
      visit(nb::object(value[item]), isStatic, depth + 1);
    } else {
      visit(item, isStatic, depth + 1);
    }
  }
}

/// NumPy's scalars are numbers too. A bool is a flag, and so is static.
static Leaf::Kind classifyNumber(nb::handle value) {
  if (PyBool_Check(value.ptr()))
    return Leaf::Kind::Static;
  if (PyLong_Check(value.ptr()))
    return Leaf::Kind::Integer;
  if (PyFloat_Check(value.ptr()))
    return Leaf::Kind::Float;
  if (!PyNumber_Check(value.ptr()))
    return Leaf::Kind::Static;
  nb::module_ abstract = nb::module_::import_("numbers");
  if (nb::isinstance(value, abstract.attr("Integral")))
    return Leaf::Kind::Integer;
  return nb::isinstance(value, abstract.attr("Real")) ? Leaf::Kind::Float
                                                      : Leaf::Kind::Static;
}

void Signature::visitLeaf(nb::handle value, bool isStatic) {
  PyObject *object = value.ptr();
  bool isPlain = value.is_none() || PyLong_Check(object) ||
                 PyFloat_Check(object) || PyUnicode_Check(object) ||
                 PyType_Check(object);
  const Framework *framework = isPlain ? nullptr : Framework::find(value);
  Leaf::Kind kind = framework  ? Leaf::Kind::Tensor
                    : isStatic ? Leaf::Kind::Static
                               : classifyNumber(value);
  leaves.push_back({nb::borrow(value), kind, framework});
  hasTorch |= framework && framework->isTorch;
  add(static_cast<int64_t>(kind));
  if (kind != Leaf::Kind::Static)
    return;
  // Python holds 1, 1.0 and True equal, and the two zeros, but no two NaNs.
  add(value.type());
  if (PyFloat_Check(object))
    add(std::bit_cast<int64_t>(PyFloat_AS_DOUBLE(object)));
  else
    add(value);
}

void Signature::admitTorch() {
  List<nb::handle> tensors(&arena);
  tensors.reserve(leaves.size());
  bool haveOwnMemory = true;
  for (const Leaf &leaf : leaves) {
    if (leaf.framework && leaf.framework->isTorch) {
      tensors.push_back(leaf.object);
      haveOwnMemory &= leaf.framework->hasOwnMemory;
    }
  }
  if (!haveOwnMemory || !Torch::get().arePlain(tensors))
    Torch::get().consult("admit_to_jit", name, makeTuple(tensors), nb::tuple());
}

static bool isSameView(const Leaf &a, const Leaf &b) {
  const DLTensor &x = a.given, &y = b.given;
  auto areEqual = [&](const int64_t *p, const int64_t *q) {
    return p == q || (p && q && std::equal(p, p + x.ndim, q));
  };
  return x.data == y.data && x.byte_offset == y.byte_offset &&
         a.framework == b.framework && x.ndim == y.ndim &&
         std::bit_cast<int32_t>(x.dtype) == std::bit_cast<int32_t>(y.dtype) &&
         std::bit_cast<int64_t>(x.device) == std::bit_cast<int64_t>(y.device) &&
         areEqual(x.shape, y.shape) && areEqual(x.strides, y.strides);
}

void Signature::addTensor(size_t index) {
  Leaf &leaf = leaves[index];
  try {
    leaf.arranged = Tensor::borrow(leaf.object, *leaf.framework);
  } catch (const nb::python_error &error) {
    std::string message = std::string(nb::str(name).c_str()) + ": argument " +
                          std::to_string(index) + " " +
                          explainUnshareable(error);
    raise(OPK_INVALID_ARGUMENT, message.c_str());
  }
  const DLTensor &given = leaf.given = leaf.arranged.view;
  Arrangement &arrangement = leaf.arrangement.emplace(given);
  arrangement.apply(leaf.arranged.view);
  while (!isSameView(leaves[leaf.original], leaf))
    ++leaf.original;

  add(static_cast<int64_t>(leaf.original));
  add(std::bit_cast<int32_t>(given.dtype));
  add(given.ndim);
  add(arrangement.isStrided());
  isAligned &= runtime::addressOf(given) % kVectorBytes == 0;
  add(static_cast<int64_t>(arrangement.getOrder().size()));
  for (int64_t axis : arrangement.getOrder())
    add(axis);
  extents.insert(extents.end(), given.shape, given.shape + given.ndim);
}

static nb::object describeLeaf(const Leaf &leaf, uint64_t alignment) {
  switch (leaf.kind) {
  case Leaf::Kind::Static:
    return nb::none();
  case Leaf::Kind::Integer:
    return nb::str("int64");
  case Leaf::Kind::Float:
    return nb::str("float64");
  case Leaf::Kind::Tensor:
    break;
  }
  const Arrangement &arrangement = leaf.arrangement.value();
  return nb::make_tuple(getTypeName(leaf.given.dtype),
                        makeTuple(std::span(leaf.given.shape, leaf.given.ndim)),
                        makeTuple(arrangement.getOrder()),
                        arrangement.isStrided(), leaf.original, alignment);
}
nb::list Signature::describe() const {
  nb::list descriptions;
  for (const Leaf &leaf : leaves)
    descriptions.append(describeLeaf(leaf, isAligned ? kVectorBytes : 0));
  return descriptions;
}

} // namespace opk::python
