//===- Device.cpp - A GPU or the emulator, behind its driver table --------===//

#include "opk/Host/Device.h"

namespace opk::host {

char StatusError::ID;

llvm::Error toError(driver::Result result) {
  if (!result.failed())
    return llvm::Error::success();
  return llvm::make_error<StatusError>(result.status, result.message);
}

/// An entry of the recording table that only calls the driver's own.
template <auto entry>
static constexpr auto passOn = [](void *self, auto... arguments) {
  const opk_driver &driver = static_cast<Device *>(self)->getDriver();
  return (driver.*entry)(driver.self, arguments...);
};

Device::Device(const opk_driver &driver) : driver(driver) {
  recorder.self = this;
  recorder.currentDevice = passOn<&opk_driver::currentDevice>;
  recorder.loadImage = passOn<&opk_driver::loadImage>;
  recorder.getKernel = passOn<&opk_driver::getKernel>;
  recorder.loadKernel = passOn<&opk_driver::loadKernel>;
  recorder.unloadImage = passOn<&opk_driver::unloadImage>;
  recorder.raiseLimits = passOn<&opk_driver::raiseLimits>;
  recorder.findMaxClusterSize = passOn<&opk_driver::findMaxClusterSize>;
  recorder.synchronize = passOn<&opk_driver::synchronize>;
  recorder.borrow = passOn<&opk_driver::borrow>;
  recorder.launch = [](void *self, const driver::Launch *launch) {
    driver::Result result = passOn<&opk_driver::launch>(self, launch);
    if (!result.failed())
      static_cast<Device *>(self)->record(*launch);
    return result;
  };
  recorder.isCapturing = passOn<&opk_driver::isCapturing>;
  recorder.createGraph = [](void *self, driver::Graph *graph) {
    driver::Result result = passOn<&opk_driver::createGraph>(self, graph);
    // It may have the address of a body that has been destroyed.
    static_cast<Device *>(self)->nestings.erase(graph->nodes);
    return result;
  };
  recorder.instantiate = passOn<&opk_driver::instantiate>;
  recorder.launchGraph = passOn<&opk_driver::launchGraph>;
  recorder.destroyGraph = passOn<&opk_driver::destroyGraph>;
  recorder.checkConditionals = passOn<&opk_driver::checkConditionals>;
  recorder.createCondition = passOn<&opk_driver::createCondition>;
  recorder.addConditional = [](void *self, driver::Queue *queue,
                               driver::Conditional *conditional) {
    driver::Result result =
        passOn<&opk_driver::addConditional>(self, queue, conditional);
    if (!result.failed())
      static_cast<Device *>(self)->record(*queue, *conditional);
    return result;
  };
}

void Device::record(const driver::Launch &launch) {
  launches.push_back({launch.name, launch.description, launch.gridX,
                      launch.gridY, launch.blockX, launch.blockY,
                      launch.clusterX, launch.sharedBytes, launch.isDependent,
                      launch.isCooperative, nestings[launch.queue->nodes],
                      launch.bytes, llvm::StringRef(launch.temporaries).str()});
}

void Device::record(const driver::Queue &queue,
                    const driver::Conditional &conditional) {
  for (uint32_t i = 0; i < conditional.getBodyCount(); ++i) {
    std::vector<Body> nesting = nestings[queue.nodes];
    nesting.push_back({conditional.kind == driver::Conditional::While
                           ? Body::Loop
                       : i == 0 ? Body::Then
                                : Body::Otherwise,
                       nodeCount});
    nestings[conditional.bodies[i].nodes] = std::move(nesting);
  }
  ++nodeCount;
}

std::vector<LaunchRecord> Device::takeLaunches() {
  nestings.clear();
  nodeCount = 0;
  return std::exchange(launches, {});
}

llvm::Expected<std::unique_ptr<Device>> Device::open(const opk_driver &driver) {
  std::unique_ptr<Device> device(new Device(driver));
  if (llvm::Error error = toError(driver.makeCurrent(driver.self, 0)))
    return error;
  if (llvm::Error error =
          toError(driver.currentDevice(driver.self, &device->properties)))
    return error;
  char name[256];
  if (llvm::Error error =
          toError(driver.deviceName(driver.self, name, sizeof name)))
    return error;
  device->name = name;
  return device;
}

llvm::Expected<DeviceBuffer> Device::allocate(size_t size) {
  void *pointer = nullptr;
  if (llvm::Error error = toError(driver.allocate(driver.self, size, &pointer)))
    return error;
  return DeviceBuffer(pointer, {&driver});
}

llvm::Error Device::write(void *to, llvm::ArrayRef<uint8_t> bytes) {
  return toError(
      driver.copyToDevice(driver.self, to, bytes.data(), bytes.size()));
}

llvm::Error Device::read(llvm::MutableArrayRef<uint8_t> bytes,
                         const void *from) {
  return toError(
      driver.copyToHost(driver.self, bytes.data(), from, bytes.size()));
}

llvm::Error Device::fill(void *to, uint8_t byte, size_t size) {
  return toError(driver.fill(driver.self, to, byte, size));
}

llvm::Error Device::synchronize() {
  return toError(driver.synchronize(driver.self));
}

llvm::Expected<Stream> Device::createStream() {
  void *stream = nullptr;
  if (llvm::Error error = toError(driver.createStream(driver.self, &stream)))
    return error;
  return Stream(stream, {&driver});
}

} // namespace opk::host
