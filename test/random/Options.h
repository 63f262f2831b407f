//===- Options.h - How cases are compiled and run -------------------------===//

#ifndef OPK_TEST_RANDOM_OPTIONS_H
#define OPK_TEST_RANDOM_OPTIONS_H

#include <cstdint>

namespace opk::tester {

enum class Fault : uint8_t { None, Barrier, Tail, Identity };

struct Options {
  bool useCuda = false;
  /// Makes cubins for the emulator too, which needs only bitcode.
  bool assemble = false;
  /// Also compiles the variants that a case does not launch.
  bool allVariants = false;
  Fault fault = Fault::None;
};

} // namespace opk::tester

#endif // OPK_TEST_RANDOM_OPTIONS_H
