//===- launch_cost.c - The host's time for a launch -----------------------===//
//
// Takes modules whose function `norm` is a layer_norm of 8 rows of 1024 f32,
// with scale and bias. Prints what a launch of each costs, beside a bare
// cuLaunchKernel of an empty kernel. Each launch has another result address
// than the one before. Where the rows are dynamic, it also times calls whose
// sizes change with every launch.
//
//===----------------------------------------------------------------------===//

#include <cuda.h>
#include <cuda_runtime_api.h>
#include <opk/runtime.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

// A burst fits in the driver's queue, so the host never waits for the device.
enum { BURST = 250, BURSTS = 101, MOST_ROWS = 128 };

static const char emptyKernel[] =
    ".version 8.0\n.target sm_75\n.address_size 64\n"
    ".entry empty(.param .u64 a, .param .u64 b, .param .u64 c, .param .u64 d)"
    "{ ret; }";

static void require(int ok, const char *why) {
  if (!ok) {
    fprintf(stderr, "launch_cost: %s\n", why);
    exit(1);
  }
}
static void opk(opk_status status) { require(!status, opk_last_message()); }
static void cuda(cudaError_t e) { require(!e, cudaGetErrorString(e)); }

static double getMicroseconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec * 1e6 + (double)now.tv_nsec / 1e3;
}

static int compare(const void *x, const void *y) {
  double a = *(const double *)x, b = *(const double *)y;
  return (a > b) - (a < b);
}

static double getMedianTime(int (*launch)(void *), void *context) {
  double times[BURSTS];
  for (int burst = 0; burst < BURSTS; ++burst) {
    int failed = 0;
    double start = getMicroseconds();
    for (int i = 0; i < BURST; ++i)
      failed |= launch(context);
    times[burst] = (getMicroseconds() - start) / BURST;
    require(!failed, "a launch failed");
    cuda(cudaDeviceSynchronize());
  }
  qsort(times, BURSTS, sizeof *times, compare);
  return times[BURSTS / 2];
}

typedef struct {
  __typeof__(cuLaunchKernel) *launch;
  cudaKernel_t kernel;
  cudaStream_t stream;
} Bare;

static int launchBare(void *context) {
  const Bare *bare = context;
  uint64_t value = 0;
  void *parameters[] = {&value, &value, &value, &value};
  return (int)bare->launch((CUfunction)bare->kernel, 1, 1, 1, 32, 1, 1, 0,
                           bare->stream, parameters, NULL);
}

static double timeBare(cudaStream_t stream) {
  Bare bare = {.stream = stream};
  cudaLibrary_t library;
  cuda(cudaGetDriverEntryPointByVersion("cuLaunchKernel", (void **)&bare.launch,
                                        12000, cudaEnableLegacyStream, NULL));
  cuda(
      cudaLibraryLoadData(&library, emptyKernel, NULL, NULL, 0, NULL, NULL, 0));
  cuda(cudaLibraryGetKernel(&bare.kernel, library, "empty"));
  return getMedianTime(launchBare, &bare);
}

typedef struct {
  const opk_function *function;
  opk_call call;
  DLTensor result;
  int changesSize;
} Checked;

static int launchChecked(void *context) {
  Checked *checked = context;
  checked->result.byte_offset ^= 256;
  if (checked->changesSize)
    checked->result.shape[0] = checked->result.shape[0] % MOST_ROWS + 1;
  return (int)opk_launch(checked->function, &checked->call);
}

static DLTensor allocate(int rank, int64_t *shape) {
  DLTensor t = {NULL, {kDLCUDA, 0}, rank, {kDLFloat, 32, 1}, shape, NULL, 0};
  cuda(cudaMalloc(&t.data, sizeof(float) * (MOST_ROWS + 1) * shape[rank - 1]));
  return t;
}

static void timeModule(const char *path, cudaStream_t stream) {
  int64_t shape[] = {8, 1024};
  DLTensor x = allocate(2, shape);
  DLTensor w = allocate(1, shape + 1), b = allocate(1, shape + 1);
  opk_argument in[] = {
      {OPK_TENSOR, {&x}}, {OPK_TENSOR, {&w}}, {OPK_TENSOR, {&b}}};
  Checked checked = {
      .call = {sizeof(opk_call), in, 3, &checked.result, 1, .stream = stream},
      .result = allocate(2, shape)};
  opk_module *module;
  opk(opk_module_load_file(path, NULL, &module));
  opk(opk_module_find(module, "norm", &checked.function));
  opk(opk_workspace_size(checked.function, in, 3,
                         &checked.call.workspace_size));
  cuda(cudaMalloc(&checked.call.workspace, checked.call.workspace_size));
  printf("%.2f us: %s\n", getMedianTime(launchChecked, &checked), path);

  opk_value_info declared = {.struct_size = sizeof declared};
  opk(opk_describe_argument(checked.function, 0, &declared));
  checked.changesSize = declared.shape[0] < 0;
  if (checked.changesSize)
    printf("%.2f us: %s, with new sizes\n",
           getMedianTime(launchChecked, &checked), path);
  opk_module_free(module);
}

int main(int argc, char **argv) {
  cudaStream_t stream;
  cuda(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  printf("%.2f us: cuLaunchKernel\n", timeBare(stream));
  for (int i = 1; i < argc; ++i)
    timeModule(argv[i], stream);
  cuda(cudaDeviceReset());
}
