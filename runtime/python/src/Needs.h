//===- Needs.h - What a call must allocate --------------------------------===//

#ifndef OPK_PYTHON_NEEDS_H
#define OPK_PYTHON_NEEDS_H

#include "Tensor.h"

#include <span>
#include <vector>

namespace opk::python {

/// The sizes of a call's results and workspace, ready to hand to a framework.
/// They are worth keeping, since a function's next call is often like its last.
class Needs {
public:
  /// Raises the runtime's error if the arguments are refused.
  Needs(const opk_function *function, int32_t device,
        std::span<const opk_argument> arguments);

  /// Whether another call of the function has the same needs.
  bool holdFor(int32_t device, std::span<const opk_argument> arguments) const;

  const Layout &getResult(size_t index) const { return results[index]; }
  size_t getWorkspaceSize() const { return workspaceSize; }
  /// As a vector of bytes.
  const Layout &getWorkspace() const { return workspace; }

private:
  std::vector<int64_t> key;
  std::vector<Layout> results;
  size_t workspaceSize = 0;
  Layout workspace;
};

} // namespace opk::python

#endif // OPK_PYTHON_NEEDS_H
