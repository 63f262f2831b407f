//===- driver.h - The table through which a device is reached -------------===//
//
// CUDA and the emulator each implement this table. It is C++, and internal to
// the project.
//
//===----------------------------------------------------------------------===//

#ifndef OPK_INTERNAL_DRIVER_H
#define OPK_INTERNAL_DRIVER_H

#include "opk/runtime.h"

namespace opk::driver {

/// How a driver call ended: `{}` is success. The driver owns the message, and
/// keeps it until the same thread's next call.
struct [[nodiscard]] Result {
  opk_status status = OPK_OK;
  const char *message = "";

  bool failed() const { return status != OPK_OK; }
};

/// The architecture of a device that runs bitcode made for any GPU. It is
/// given the module's newest target.
inline constexpr uint32_t kAnyArchitecture = 0;

/// The compiler has no target for a GPU before Turing.
inline constexpr uint32_t kOldestArchitecture = 75;

/// The first architecture with clusters and dependent launches.
inline constexpr uint32_t kHopper = 90;

/// The most blocks in a cluster, on any GPU.
inline constexpr uint32_t kMaxClusterSize = 16;

struct Device {
  /// Tensors must say that they are on this kDLCUDA device.
  int32_t ordinal;
  /// 90 for sm_90.
  uint32_t architecture;
  uint32_t multiprocessorCount;
  /// The most bytes of shared memory that a block may have.
  uint32_t sharedMemoryLimit;
  /// No other context of the process, past or present, has this number.
  uint64_t context = 0;
  /// The peak of its memory in bytes a second, or 0 if that is unknown.
  uint64_t bandwidth = 0;
};

/// The forms of one group of kernels, each null where it is absent. They stay
/// valid until the image is unloaded.
struct Image {
  /// Also null where the device cannot run it, and must compile the PTX.
  const void *cubin;
  size_t cubinSize;
  const char *ptx;
  const void *bitcode;
  size_t bitcodeSize;
};

/// A graph, which its driver owns. Both parts start out null.
struct Graph {
  void *nodes = nullptr;
  void *executable = nullptr;
};

/// Where work goes, to run in the order in which it is added.
struct Queue {
  void *stream = nullptr;
  /// The nodes of a graph or of a conditional's body, which take the work in
  /// place of the stream. Null for the stream.
  void *nodes = nullptr;
  /// The driver's notes on the last of those nodes.
  void *last = nullptr;
  bool lastIsKernel = false;
};

/// A node that runs its bodies as a condition on the device says.
struct Conditional {
  enum Kind : uint8_t { If, IfElse, While };

  Kind kind;
  uint64_t handle;
  /// Filled in by the driver, and still empty. Only `IfElse` has the second.
  Queue bodies[2] = {};

  uint32_t getBodyCount() const { return kind == IfElse ? 2 : 1; }
};

/// One kernel launch. No extent is zero.
struct Launch {
  void *kernel;
  /// The kernel's name, and its ops and schedule, for people.
  const char *name;
  const char *description;
  uint32_t gridX, gridY;
  uint32_t blockX, blockY;
  /// Blocks in a cluster, along x. One means no cluster.
  uint32_t clusterX;
  /// Dynamic shared memory, for each block.
  uint32_t sharedBytes;
  /// It may start before the kernel before it has ended.
  bool isDependent;
  /// All its blocks are resident at once.
  bool isCooperative;
  Queue *queue;
  /// Each points to 8 bytes, of which a narrower parameter takes the first.
  void **parameters;
  uint32_t parameterCount;
  /// For people, if the module tells: about how many bytes it moves, and a line
  /// on each temporary that it writes.
  int64_t bytes = -1;
  const char *temporaries = nullptr;
};

} // namespace opk::driver

/// Every entry takes `self` first, and may be called from any thread. The table
/// must outlive the modules that were loaded with it.
struct opk_driver {
  using Result = opk::driver::Result;
  using Graph = opk::driver::Graph;
  using Queue = opk::driver::Queue;

  void *self;

  // What the runtime calls.

  /// The device of the calling thread's context. Called for every launch.
  Result (*currentDevice)(void *self, opk::driver::Device *device);
  /// An image and its kernels then serve every device of that architecture.
  Result (*loadImage)(void *self, const opk::driver::Image *image,
                      void **handle);
  Result (*getKernel)(void *self, void *image, const char *name, void **kernel);
  /// Loads a kernel into the current context now. A driver that loads lazily
  /// may not refuse its image before.
  Result (*loadKernel)(void *self, void *kernel);
  void (*unloadImage)(void *self, void *image);
  /// Lets a kernel have all the shared memory and the largest clusters that the
  /// current device offers. It lasts, and may be repeated.
  Result (*raiseLimits)(void *self, void *kernel);
  /// The largest cluster that the current context can place, even if each block
  /// fills an SM. It may raise the limits of `kernel`, which is any that is
  /// launched in clusters.
  Result (*findMaxClusterSize)(void *self, void *kernel, uint32_t *size);
  Result (*launch)(void *self, const opk::driver::Launch *launch);
  /// Waits for all the context's work, and reports a kernel's fault.
  Result (*synchronize)(void *self);
  /// Gives host memory an address on the device. CUDA takes whole pages, for as
  /// long as the context lives. The emulator takes any bytes, until their
  /// address is deallocated.
  Result (*borrow)(void *self, void *bytes, size_t size, void **pointer);

  Result (*isCapturing)(void *self, void *stream, bool *answer);
  Result (*createGraph)(void *self, Graph *graph);
  /// Makes a graph that has all its nodes ready to launch.
  Result (*instantiate)(void *self, Graph *graph);
  Result (*launchGraph)(void *self, const Graph *graph, void *stream);
  /// Accepts null parts. A launch that is under way runs to its end.
  void (*destroyGraph)(void *self, const Graph *graph);

  /// Fails, saying why, unless the next two entries can be used. Their queue is
  /// a graph's, or a stream that is being captured.
  Result (*checkConditionals)(void *self);
  /// Makes the condition for one conditional that will be added to `queue`.
  Result (*createCondition)(void *self, const Queue *queue, uint64_t *handle);
  Result (*addConditional)(void *self, Queue *queue,
                           opk::driver::Conditional *conditional);

  // What tools and tests call, so that one program runs on either device.

  /// Makes the primary context of a device current on this thread.
  Result (*makeCurrent)(void *self, int32_t ordinal);
  /// Writes the current device's name, cut to fit and null-terminated.
  Result (*deviceName)(void *self, char *name, size_t capacity);
  /// Gives memory aligned to 256 bytes. For no bytes it may give null.
  Result (*allocate)(void *self, size_t size, void **pointer);
  /// Accepts null.
  void (*deallocate)(void *self, void *pointer);
  /// These three accept a size of zero, follow the work of the default stream,
  /// and have finished when they return.
  Result (*copyToDevice)(void *self, void *to, const void *from, size_t size);
  Result (*copyToHost)(void *self, void *to, const void *from, size_t size);
  Result (*fill)(void *self, void *to, uint8_t byte, size_t size);
  /// Gives a stream that does not wait for the default one.
  Result (*createStream)(void *self, void **stream);
  void (*destroyStream)(void *self, void *stream);

  // What timing needs. All null on a device that cannot show speed.

  Result (*beginCapture)(void *self, void *stream);
  /// Gives a graph that is ready to launch.
  Result (*endCapture)(void *self, void *stream, Graph *graph);
  /// Launches a graph once between two events, and waits for the second.
  Result (*timeGraph)(void *self, const Graph *graph, void *stream,
                      double *microseconds);
};

namespace opk::driver {

/// The CUDA driver, which is opened at the first call through the table. Where
/// that fails, every entry returns OPK_NO_DEVICE and the reason. Only the
/// static library offers this function.
const opk_driver &cuda();

} // namespace opk::driver

#endif // OPK_INTERNAL_DRIVER_H
