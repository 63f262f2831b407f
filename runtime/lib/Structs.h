//===- Structs.h - Checks the structs that begin with their size ----------===//

#ifndef OPK_RUNTIME_STRUCTS_H
#define OPK_RUNTIME_STRUCTS_H

#include "Support.h"

namespace opk::runtime {

// Programs pass these sizes for good. Before a struct gains a field, the checks
// below and its users must learn to take the shorter one.
static_assert(sizeof(opk_load_options) == 16 && sizeof(opk_call) == 80 &&
              sizeof(opk_function_info) == 32 &&
              offsetof(opk_value_info, layout) == 40 &&
              sizeof(opk_value_info) == 56 && sizeof(opk_data_error) == 40);

/// Checks a size-tagged struct that the runtime fills. Fields that a newer
/// header has added are left as they are. `least` is the size of its first
/// form.
template <typename Struct>
[[nodiscard]] opk_status checkOutput(const Struct *value, const char *name,
                                     size_t least = sizeof(Struct)) {
  OPK_TRY(checkNotNull(value, name));
  if (value->struct_size < least)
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

} // namespace opk::runtime

#endif // OPK_RUNTIME_STRUCTS_H
