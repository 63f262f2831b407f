//===- Options.h - The command line of opk-run ----------------------------===//

#ifndef OPK_TOOLS_OPK_RUN_OPTIONS_H
#define OPK_TOOLS_OPK_RUN_OPTIONS_H

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace opk::run {

/// A few seconds' worth of short iterations.
constexpr int64_t maxTurnsOnGpu = 1'000'000;
constexpr int64_t maxTurnsOnEmulator = 10'000;

enum class DeviceKind : uint8_t { Auto, Cuda, Emulator };

struct Options {
  std::string program;
  std::optional<std::string> entry;
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  DeviceKind device = DeviceKind::Auto;
  bool check = false;
  bool bench = false;
  bool explain = false;
  bool dryRun = false;
  bool inPlace = false;
  /// Absent for the device's default.
  std::optional<int64_t> maxTurns;
  std::string schedule;
  /// The path of a tuning file, or empty.
  std::string tuning;
};

/// Gives nothing, having said why, if the usage is wrong.
std::optional<Options> parseOptions(int argc, char **argv);

} // namespace opk::run

#endif // OPK_TOOLS_OPK_RUN_OPTIONS_H
