//===- Support.h - Failures and messages ----------------------------------===//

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

} // namespace opk::runtime

#endif // OPK_RUNTIME_SUPPORT_H
