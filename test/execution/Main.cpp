//===- Main.cpp - Runs the execution suite on the emulator or a GPU -------===//

#include "Harness.h"

#include <cstdlib>
#include <iostream>

namespace opk::test {
namespace {

constexpr const char *usage = R"(
Besides GoogleTest's own flags:
  --device=emulator|cuda  Where to run: by default $OPK_TEST_DEVICE, or else the
                          emulator.
  --exact                 Put no guard bytes after a buffer, so that the emulator
                          or a memory checker sees a read past its end.
  --quick                 Run each kernel on the smallest shape that chooses it,
                          and not on both sides of each threshold too. On the
                          emulator, make cubins of only one program in four.
  --sanitizer             Run only the schedule tests. Implies --exact and --quick.
)";

class Listener : public testing::EmptyTestEventListener {
  void OnTestStart(const testing::TestInfo &) override { startTest(); }
  void OnTestSuiteEnd(const testing::TestSuite &) override {
    Program::forgetAll();
  }
};

std::optional<Flags> parseFlags(llvm::ArrayRef<char *> arguments) {
  const char *inherited = std::getenv("OPK_TEST_DEVICE");
  llvm::StringRef device = inherited ? inherited : "emulator";
  Flags flags;
  bool onlySchedules = false;
  for (llvm::StringRef argument : arguments) {
    if (argument.consume_front("--device="))
      device = argument;
    else if (argument == "--exact")
      flags.exactAllocations = true;
    else if (argument == "--quick")
      flags.smallestShapes = true;
    else if (argument == "--sanitizer")
      flags.exactAllocations = flags.smallestShapes = onlySchedules = true;
    else
      return std::nullopt;
  }
  if (device != "emulator" && device != "cuda")
    return std::nullopt;
  if (onlySchedules && GTEST_FLAG_GET(filter) == "*")
    GTEST_FLAG_SET(filter, "*Schedules.*");
  flags.useCuda = device == "cuda";
  return flags;
}

} // namespace
} // namespace opk::test

int main(int argc, char **argv) {
  using namespace opk::test;
  testing::InitGoogleTest(&argc, argv);
  std::optional<Flags> flags = parseFlags({argv + 1, argv + argc});
  if (!flags) {
    std::cerr << usage;
    return 2;
  }

  if (llvm::Error error = openDevice(*flags)) {
    std::cerr << "error: " << toString(std::move(error)) << "\n";
    return 1;
  }
  std::cout << "Running on " << getDevice().getName().str() << "\n";
  testing::UnitTest::GetInstance()->listeners().Append(new Listener);
  return RUN_ALL_TESTS();
}
