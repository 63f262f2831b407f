//===- Function.h - An entry point that Python calls ----------------------===//

#ifndef OPK_PYTHON_FUNCTION_H
#define OPK_PYTHON_FUNCTION_H

#include "Needs.h"
#include "Program.h"

#include <memory>
#include <vector>

namespace opk::python {

/// The keywords of a call. `_native.pyi` describes them.
struct CallOptions {
  nb::handle out;
  nb::handle like;
  int64_t maxTurns;
};

class Function {
public:
  Function(Program &program, size_t index);

  nb::str getName() const { return decode(name); }
  nb::object call(const nb::args &values, const CallOptions &options) const;

private:
  class Call;

  Program *program;
  size_t index;
  const char *name;
  std::vector<opk_kind> kinds;
  /// As NumPy and PyTorch name them.
  std::vector<nb::str> resultTypes;
  /// A call shares it, as another thread may replace it whenever Python runs.
  mutable std::shared_ptr<const Needs> latestNeeds;
};

} // namespace opk::python

#endif // OPK_PYTHON_FUNCTION_H
