//===- Signature.h - What a traced program depends on ---------------------===//

#ifndef OPK_PYTHON_SIGNATURE_H
#define OPK_PYTHON_SIGNATURE_H

#include "Arrangement.h"
#include "Tensor.h"

#include <memory_resource>
#include <vector>

namespace opk::python {

/// An argument of a jit function, or an item of a list, tuple or dict in one.
struct Leaf {
  enum class Kind : uint8_t { Static, Integer, Float, Tensor };

  nb::object object;
  Kind kind;

  // The rest is for tensors.
  const Framework *framework = nullptr;
  /// As its framework describes it.
  DLTensor given = {};
  std::optional<Arrangement> arrangement = {};
  Tensor arranged = {};
  /// The first leaf that is this very view of the same memory.
  size_t original = 0;
};

/// The arguments of one call. Two calls can share a program if their `numbers`
/// and `objects` are equal, and the program allows the `extents` of both.
class Signature {
  /// Keeps the lists of most calls off the heap.
  std::array<std::byte, 8192> room;
  std::pmr::monotonic_buffer_resource arena{room.data(), room.size()};

public:
  template <typename T>
  using List = std::pmr::vector<T>;

  /// Numbers are static under any keyword that `positional` does not hold.
  Signature(nb::handle name, const nb::tuple &arguments,
            const nb::dict &keywords, const nb::frozenset &positional);

  /// Gives each leaf as `_native.pyi` has it.
  nb::list describe() const;

  /// In the order of `opk.frontends.jit.trees.flatten`.
  List<Leaf> leaves{&arena};
  List<int64_t> numbers{&arena};
  List<nb::object> objects{&arena};
  List<int64_t> extents{&arena};
  /// Of `numbers` and `objects`.
  size_t hash = 0;
  bool hasTorch = false;
  /// Whether every tensor starts at a multiple of 16 bytes.
  bool isAligned = true;

private:
  void add(int64_t number);
  void add(nb::handle object);
  void visit(nb::handle value, bool isStatic, int depth);
  void visitLeaf(nb::handle value, bool isStatic);
  void admitTorch();
  void addTensor(size_t index);

  nb::handle name;
};

} // namespace opk::python

#endif // OPK_PYTHON_SIGNATURE_H
