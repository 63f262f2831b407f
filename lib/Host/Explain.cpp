//===- Explain.cpp - A call's launches, for people ------------------------===//

#include "opk/Host/Explain.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/MathExtras.h"

#include <bit>

namespace opk::host {

using llvm::formatv;

static std::string describeGeometry(const LaunchRecord &launch) {
  std::string text =
      formatv("grid {0} x {1}, block {2} x {3}, cluster {4}", launch.gridX,
              launch.gridY, launch.blockX, launch.blockY, launch.clusterX);
  if (launch.sharedBytes != 0)
    text += formatv(", {0} bytes of dynamic shared memory", launch.sharedBytes);
  if (launch.isDependent)
    text += ", dependent";
  if (launch.isCooperative)
    text += ", cooperative";
  return text;
}

static std::string describe(Body body) {
  return formatv(body.kind == Body::Loop   ? "while condition {0}"
                 : body.kind == Body::Then ? "if condition {0}"
                                           : "unless condition {0}",
                 body.node);
}

static std::string describeTraffic(int64_t bytes, uint64_t bandwidth) {
  constexpr double ofH100 = 3.35e12;
  double rate = bandwidth != 0 ? double(bandwidth) : ofH100;
  return formatv("moves {0} bytes, which take {1:f2} us at {2} {3:f0} GB/s",
                 bytes, double(bytes) / rate * 1e6,
                 bandwidth != 0 ? "this GPU's" : "an H100's", rate / 1e9);
}

void printLaunches(llvm::raw_ostream &stream,
                   llvm::ArrayRef<LaunchRecord> launches, uint64_t bandwidth) {
  llvm::ArrayRef<Body> open;
  for (auto [i, launch] : llvm::enumerate(launches)) {
    size_t depth = llvm::mismatch(open, launch.within).first - open.begin();
    open = launch.within;
    for (; depth < open.size(); ++depth)
      stream.indent(2 * depth) << describe(open[depth]) << ":\n";
    stream.indent(2 * depth) << formatv("launch {0}: {1}\n", i, launch.name);
    stream.indent(2 * depth + 2) << launch.description << "\n";
    stream.indent(2 * depth + 2) << describeGeometry(launch) << "\n";
    if (launch.bytes >= 0)
      stream.indent(2 * depth + 2)
          << describeTraffic(launch.bytes, bandwidth) << "\n";
    for (llvm::StringRef note : llvm::split(launch.temporaries, '\n'))
      if (!note.empty())
        stream.indent(2 * depth + 2) << "temporary " << note << "\n";
  }
}

opk_driver withoutLaunches(opk_driver driver) {
  auto ignore = [](auto...) { return driver::Result(); };
  driver.launch = ignore;
  driver.createGraph = ignore;
  driver.instantiate = ignore;
  driver.launchGraph = ignore;
  driver.destroyGraph = [](auto...) {};
  driver.createCondition = ignore;
  driver.addConditional = ignore;
  return driver;
}

void placeNowhere(Call &call) {
  constexpr uintptr_t page = 4096;
  uintptr_t end = page;
  auto place = [&](size_t size) {
    return std::bit_cast<void *>(
        std::exchange(end, end + llvm::alignTo(size, page)));
  };
  for (Operand &operand : llvm::concat<Operand>(call.arguments, call.results))
    operand.data = place(operand.spec.getByteSize());
  call.workspace = place(call.workspaceSize);
}

} // namespace opk::host
