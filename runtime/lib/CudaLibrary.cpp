//===- CudaLibrary.cpp - Opens the CUDA driver at run time ----------------===//

#include "CudaLibrary.h"

#include <algorithm>
#include <array>
#include <dlfcn.h>
#include <pthread.h>

using namespace opk;
using namespace opk::runtime;
using driver::Result;

/// The first with `cuLibraryLoadData`.
static constexpr int kOldestVersion = 12000;
static constexpr int kMaxDevices = 256;

Result runtime::failInDriver(opk_status status, const char *format, ...) {
  static thread_local Text message;
  va_list values;
  va_start(values, format);
  message = Text().appendList(format, values);
  va_end(values);
  return {status, message.get()};
}

Result CudaLibrary::explain(CUresult error, const char *action,
                            const char *subject) const {
  const char *name = nullptr;
  const char *meaning = nullptr;
  cuGetErrorName(error, &name);
  cuGetErrorString(error, &meaning);
  Text message;
  message.append("CUDA failed to %s%s%s: %s (%s, %d)", action,
                 *subject ? " " : "", subject,
                 meaning ? meaning : "unknown error", name ? name : "unnamed",
                 static_cast<int>(error));

  switch (error) {
  case CUDA_ERROR_INVALID_IMAGE:
  case CUDA_ERROR_INVALID_SOURCE:
  case CUDA_ERROR_NO_BINARY_FOR_GPU:
  case CUDA_ERROR_UNSUPPORTED_PTX_VERSION:
    return failInDriver(
        OPK_UNSUPPORTED,
        "%s; the driver supports CUDA %d.%d, and may be older than the "
        "toolkit that compiled the module",
        message.get(), version / 1000, version % 1000 / 10);
  case CUDA_ERROR_INVALID_CLUSTER_SIZE:
    return failInDriver(
        OPK_UNSUPPORTED,
        "%s; this partition of the GPU may be too small for the kernel's "
        "cluster, and a module for sm_89 has none",
        message.get());
  default:
    return failInDriver(OPK_DRIVER_ERROR, "%s", message.get());
  }
}

template <typename Function>
static Result bind(void *handle, const char *symbol, Function &function) {
  function = reinterpret_cast<Function>(dlsym(handle, symbol));
  return function
             ? Result{}
             : failInDriver(OPK_NO_DEVICE,
                            "the CUDA driver is unusable: it lacks %s", symbol);
}

static Result bindFunctions(CudaLibrary &cuda) {
  void *handle = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
  if (!handle)
    return failInDriver(OPK_NO_DEVICE, "no CUDA driver: %s", dlerror());

  decltype(&cuDriverGetVersion) getVersion = nullptr;
  OPK_DRIVER_TRY(bind(handle, "cuDriverGetVersion", getVersion));
  if (getVersion(&cuda.version) != CUDA_SUCCESS)
    return failInDriver(
        OPK_NO_DEVICE,
        "no CUDA driver: libcuda.so.1 gives no version, and may be a stub");
  if (cuda.version < kOldestVersion)
    return failInDriver(OPK_NO_DEVICE,
                        "the CUDA driver is too old: it supports CUDA %d.%d, "
                        "and opk needs 12.0",
                        cuda.version / 1000, cuda.version % 1000 / 10);

#define OPK_BIND(name, suffix, ...)                                            \
  OPK_DRIVER_TRY(bind(handle, #name suffix, cuda.name));
  OPK_CUDA_FUNCTIONS(OPK_BIND)
  if (cuda.version >= 12030) {
    OPK_CUDA_12_3_FUNCTIONS(OPK_BIND)
  }
#undef OPK_BIND
  return {};
}

static Result findDevices(CudaLibrary &cuda) {
  int count = 0;
  if (CUresult error = cuda.cuInit(0); error != CUDA_ERROR_NO_DEVICE) {
    OPK_DRIVER_TRY(cuda.check(error, "start"));
    OPK_DRIVER_TRY(
        cuda.check(cuda.cuDeviceGetCount(&count), "count the devices"));
  }
  if (count == 0)
    return failInDriver(
        OPK_NO_DEVICE,
        "no CUDA device: the driver is installed, but finds none");

  static std::array<driver::Device, kMaxDevices> devices;
  count = std::min(count, kMaxDevices);
  for (int ordinal = 0; ordinal < count; ++ordinal) {
    auto query = [&](CUdevice_attribute attribute, int &value) {
      return cuda.check(cuda.cuDeviceGetAttribute(&value, attribute, ordinal),
                        "describe a device");
    };
    int major = 0;
    int minor = 0;
    int smCount = 0;
    int sharedBytes = 0;
    OPK_DRIVER_TRY(query(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, major));
    OPK_DRIVER_TRY(query(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, minor));
    OPK_DRIVER_TRY(query(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, smCount));
    OPK_DRIVER_TRY(query(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN,
                         sharedBytes));
    devices[ordinal] = {ordinal, static_cast<uint32_t>(major * 10 + minor),
                        static_cast<uint32_t>(smCount),
                        static_cast<uint32_t>(sharedBytes)};
    int kilohertz = 0;
    int busBits = 0;
    // Memory moves a word at each edge of its clock.
    if (!query(CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE, kilohertz).failed() &&
        !query(CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH, busBits).failed())
      devices[ordinal].bandwidth = uint64_t{2} * 1000 * kilohertz * busBits / 8;
  }
  cuda.devices = {devices.data(), static_cast<size_t>(count)};
  return {};
}

const CudaLibrary &CudaLibrary::get() {
  static constinit CudaLibrary cuda = {};
  static constinit Text reason;
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, [] {
    Result result = bindFunctions(cuda);
    if (!result.failed())
      result = findDevices(cuda);
    if (result.failed())
      cuda.opened = {OPK_NO_DEVICE, reason.append("%s", result.message).get()};
  });
  return cuda;
}
