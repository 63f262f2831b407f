//===- Heap.h - Objects and arrays on the C heap --------------------------===//

#ifndef OPK_RUNTIME_HEAP_H
#define OPK_RUNTIME_HEAP_H

#include "Support.h"

#include <cstdlib>
#include <memory>

namespace opk::runtime {

/// Makes an object on the C heap, for `destroy` to free.
template <typename T, typename... Arguments>
[[nodiscard]] opk_status create(T *&object, const Arguments &...arguments) {
  void *memory = std::malloc(sizeof(T));
  if (!memory)
    return fail(OPK_OUT_OF_MEMORY, "out of host memory");
  object = std::construct_at(static_cast<T *>(memory), arguments...);
  return OPK_OK;
}

template <typename T>
void destroy(T *object) {
  std::destroy_at(object);
  std::free(object);
}

/// An array on the C heap, which may be empty.
template <typename T>
class Array {
public:
  Array() = default;
  Array(const Array &) = delete;
  Array &operator=(const Array &) = delete;
  ~Array() { clear(); }

  /// Replaces the elements by `size` value-initialised ones.
  [[nodiscard]] opk_status allocate(size_t size) {
    clear();
    elements = static_cast<T *>(std::calloc(size, sizeof(T)));
    if (!elements && size != 0)
      return fail(OPK_OUT_OF_MEMORY, "out of host memory");
    count = size;
    // Plain data is zero already, and its pages stay untouched.
    if constexpr (!std::is_trivially_default_constructible_v<T>)
      std::uninitialized_value_construct(begin(), end());
    return OPK_OK;
  }

  size_t size() const { return count; }
  T *begin() const { return elements; }
  T *end() const { return elements + count; }
  T &operator[](size_t index) const { return elements[index]; }

private:
  void clear() {
    std::destroy(begin(), end());
    std::free(elements);
    count = 0;
  }

  T *elements = nullptr;
  size_t count = 0;
};

/// A list that never outgrows the room that it was given.
template <typename T>
class List {
public:
  [[nodiscard]] opk_status reserve(size_t size) { return room.allocate(size); }

  /// False if the list is full.
  [[nodiscard]] bool append(const T &element) {
    if (count == room.size())
      return false;
    room[count++] = element;
    return true;
  }
  void clear() { count = 0; }

  size_t size() const { return count; }
  T *begin() const { return room.begin(); }
  T *end() const { return room.begin() + count; }
  T &operator[](size_t index) const { return room[index]; }

private:
  Array<T> room;
  size_t count = 0;
};

} // namespace opk::runtime

#endif // OPK_RUNTIME_HEAP_H
