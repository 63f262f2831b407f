//===- Device.h - A GPU or the emulator, behind its driver table ----------===//

#ifndef OPK_HOST_DEVICE_H
#define OPK_HOST_DEVICE_H

#include "opk/internal/driver.h"

#include "llvm/ADT/ArrayRef.h"
#include "llvm/Support/Error.h"

#include <map>
#include <memory>
#include <string>
#include <vector>

namespace opk::host {

/// A failure that the runtime or a driver reported.
class StatusError : public llvm::ErrorInfo<StatusError> {
public:
  static char ID; // NOLINT(readability-identifier-naming)

  StatusError(opk_status status, std::string text)
      : status(status), text(std::move(text)) {}

  opk_status getStatus() const { return status; }
  void log(llvm::raw_ostream &stream) const override { stream << text; }
  std::error_code convertToErrorCode() const override {
    return llvm::inconvertibleErrorCode();
  }

private:
  opk_status status;
  std::string text;
};

llvm::Error toError(driver::Result result);

/// A body of a conditional or a loop on the device.
struct Body {
  enum Kind : uint8_t { Then, Otherwise, Loop };

  Kind kind;
  /// Counts the conditionals and loops since launches were last taken.
  unsigned node;

  bool operator==(const Body &) const = default;
};

struct LaunchRecord {
  std::string name;
  std::string description;
  uint32_t gridX, gridY;
  uint32_t blockX, blockY;
  uint32_t clusterX;
  uint32_t sharedBytes;
  bool isDependent, isCooperative;
  /// The bodies around it, outermost first. The device decides how often such a
  /// launch runs.
  std::vector<Body> within;
  /// As `driver::Launch` has them.
  int64_t bytes = -1;
  std::string temporaries = {};
};

/// Device memory, which must not outlive its driver.
struct Deallocator {
  const opk_driver *driver = nullptr;
  void operator()(void *pointer) const {
    driver->deallocate(driver->self, pointer);
  }
};
using DeviceBuffer = std::unique_ptr<void, Deallocator>;

/// A stream, which must not outlive its driver.
struct StreamDestroyer {
  const opk_driver *driver = nullptr;
  void operator()(void *stream) const {
    driver->destroyStream(driver->self, stream);
  }
};
using Stream = std::unique_ptr<void, StreamDestroyer>;

/// One thread's view of a device. It must outlive the modules loaded on it.
class Device {
public:
  /// Makes the driver's first device current.
  static llvm::Expected<std::unique_ptr<Device>> open(const opk_driver &driver);

  Device(const Device &) = delete;
  Device &operator=(const Device &) = delete;

  const opk_driver &getDriver() const { return driver; }
  llvm::StringRef getName() const { return name; }
  const driver::Device &getProperties() const { return properties; }

  /// The table to load modules with: the driver's, with launches recorded.
  const opk_driver &getRecordingDriver() const { return recorder; }

  /// The launches that were enqueued, or added to a graph, since this was last
  /// called.
  std::vector<LaunchRecord> takeLaunches();

  llvm::Expected<DeviceBuffer> allocate(size_t size);
  llvm::Error write(void *to, llvm::ArrayRef<uint8_t> bytes);
  llvm::Error read(llvm::MutableArrayRef<uint8_t> bytes, const void *from);
  llvm::Error fill(void *to, uint8_t byte, size_t size);
  llvm::Error synchronize();
  llvm::Expected<Stream> createStream();

private:
  explicit Device(const opk_driver &driver);

  void record(const driver::Launch &launch);
  void record(const driver::Queue &queue,
              const driver::Conditional &conditional);

  const opk_driver &driver;
  opk_driver recorder = {};
  std::string name;
  driver::Device properties = {};
  std::vector<LaunchRecord> launches;
  /// The conditionals and loops around each set of a graph's nodes.
  std::map<void *, std::vector<Body>> nestings;
  unsigned nodeCount = 0;
};

} // namespace opk::host

#endif // OPK_HOST_DEVICE_H
