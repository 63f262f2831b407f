//===- Child.h - Work in a process of its own -----------------------------===//

#ifndef OPK_TEST_RANDOM_CHILD_H
#define OPK_TEST_RANDOM_CHILD_H

#include "llvm/ADT/STLFunctionalExtras.h"
#include "llvm/Support/raw_ostream.h"

#include <sys/types.h>

namespace opk::tester {

/// A crash, a hang or a faulted GPU context ends the child alone. The parent
/// must have one thread, and must not have opened a device.
class Child {
public:
  /// Starts `work`, which may write a reply.
  explicit Child(llvm::function_ref<void(llvm::raw_ostream &reply)> work);

  struct Ending {
    std::string reply;
    /// What killed it, or zero.
    int signal;
  };
  Ending wait() const;

private:
  pid_t process;
  int replies;
};

} // namespace opk::tester

#endif // OPK_TEST_RANDOM_CHILD_H
