//===- Support.h - Failures, messages and memory --------------------------===//

// The runtime must link without libstdc++, so it uses only those parts of the
// C++ library that live wholly in headers, and neither `new` nor exceptions.

#ifndef OPK_RUNTIME_SUPPORT_H
#define OPK_RUNTIME_SUPPORT_H

// The library exports what this header declares, and nothing else.
#pragma GCC visibility push(default)
#include "opk/runtime.h"
#pragma GCC visibility pop

#include "opk/internal/driver.h"

#include <cinttypes>
#include <cstdarg>
#include <cstdlib>
#include <memory>
#include <span>

/// Returns from the enclosing function unless `expression` gives OPK_OK.
#define OPK_TRY(expression)                                                    \
  do {                                                                         \
    if (opk_status opkTried = (expression); opkTried != OPK_OK) [[unlikely]]   \
      return opkTried;                                                         \
  } while (false)

namespace opk::runtime {

/// A message under construction. What does not fit is dropped.
class Text {
public:
  [[gnu::format(printf, 2, 3)]] Text &append(const char *format, ...);
  [[gnu::format(printf, 2, 0)]] Text &appendList(const char *format,
                                                 va_list values);
  /// Appends `[2, ?, 4]`, with `?` for -1 if `declared`.
  Text &appendShape(std::span<const int64_t> shape, bool declared = false);

  const char *get() const { return characters; }

private:
  char characters[2048] = {};
  size_t length = 0;
};

/// Sets this thread's message, and returns `status`.
[[nodiscard, gnu::cold, gnu::format(printf, 2, 3)]] opk_status
fail(opk_status status, const char *format, ...);

/// Makes a driver's failure this thread's.
[[nodiscard]] inline opk_status adopt(driver::Result result) {
  return result.failed() ? fail(result.status, "%s", result.message) : OPK_OK;
}

[[nodiscard]] inline opk_status checkNotNull(const void *pointer,
                                             const char *name) {
  return pointer ? OPK_OK : fail(OPK_INVALID_ARGUMENT, "%s is null", name);
}

/// Checks a size-tagged struct that the runtime fills. Fields that a newer
/// header has added are left as they are.
template <typename Struct>
[[nodiscard]] opk_status checkOutput(const Struct *value, const char *name) {
  OPK_TRY(checkNotNull(value, name));
  if (value->struct_size < sizeof(Struct))
    return fail(OPK_INVALID_ARGUMENT, "%s has struct_size %zu, not %zu", name,
                value->struct_size, sizeof(Struct));
  return OPK_OK;
}

/// Checks a size-tagged struct that the runtime reads. Fields that a newer
/// header has added must be zero, since they cannot be obeyed.
template <typename Struct>
[[nodiscard]] opk_status checkInput(const Struct *value, const char *name) {
  constexpr size_t kLargestPlausible = 4096;
  OPK_TRY(checkOutput(value, name));
  if (value->struct_size > kLargestPlausible)
    return fail(OPK_INVALID_ARGUMENT, "%s has struct_size %zu, not %zu", name,
                value->struct_size, sizeof(Struct));
  const auto *bytes = reinterpret_cast<const char *>(value);
  for (size_t i = sizeof(Struct); i < value->struct_size; ++i)
    if (bytes[i] != 0)
      return fail(
          OPK_UNSUPPORTED,
          "%s sets a field that this runtime, of ABI version %d, does not know",
          name, OPK_ABI_VERSION);
  return OPK_OK;
}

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

#endif // OPK_RUNTIME_SUPPORT_H
