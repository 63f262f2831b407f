//===- limit.cu - The plain streaming kernel that sets a row's limit ------===//

/// What a launch moves, in 16-byte vectors. Each block takes one share of each
/// stream, so that reads and writes advance together. A share fits the block.
struct Traffic {
  const uint4 *input;
  uint4 *output;
  unsigned long long reads;
  unsigned long long writes;
  unsigned readShare;
  unsigned writeShare;
  /// The blocks that prefetch while the launch before this one ends.
  unsigned early;
};

/// How many vectors of a stream fall to the block that begins at `first`.
__device__ unsigned portion(unsigned long long first, unsigned long long total,
                            unsigned share) {
  return first >= total
             ? 0
             : min(total - first, static_cast<unsigned long long>(share));
}

template <int Unroll, bool EvictFirst>
__device__ void stream(Traffic traffic) {
  unsigned long long block = blockIdx.x;
  const uint4 *input = traffic.input + block * traffic.readShare;
  uint4 *output = traffic.output + block * traffic.writeShare;
  unsigned reads =
      portion(block * traffic.readShare, traffic.reads, traffic.readShare);
  unsigned writes =
      portion(block * traffic.writeShare, traffic.writes, traffic.writeShare);

#if __CUDA_ARCH__ >= 900
  if (blockIdx.x < traffic.early)
#pragma unroll
    for (int i = 0; i < Unroll; ++i)
      if (unsigned at = i * blockDim.x + threadIdx.x; at < reads)
        asm volatile("prefetch.global.L2 [%0];" ::"l"(input + at));
  cudaGridDependencySynchronize();
  cudaTriggerProgrammaticLaunchCompletion();
#endif

  uint4 values[Unroll] = {};
#pragma unroll
  for (int i = 0; i < Unroll; ++i)
    if (unsigned at = i * blockDim.x + threadIdx.x; at < reads)
      values[i] = EvictFirst ? __ldcs(input + at) : input[at];

  uint4 digest = {};
#pragma unroll
  for (int i = 0; i < Unroll; ++i) {
    if (unsigned at = i * blockDim.x + threadIdx.x; at < writes) {
      if (EvictFirst)
        __stcs(output + at, values[i]);
      else
        output[at] = values[i];
    }
    digest = {digest.x ^ values[i].x, digest.y ^ values[i].y,
              digest.z ^ values[i].z, digest.w ^ values[i].w};
  }
  // All but impossible, yet it keeps the loads whose values are not stored.
  if (digest.x == 0x243f6a88 && digest.y == 0x85a308d3 &&
      digest.z == 0x13198a2e && digest.w == 0x03707344)
    *traffic.output = digest;
}

#define DEFINE_KERNELS(UNROLL)                                                 \
  extern "C" __global__ void plain##UNROLL(Traffic traffic) {                  \
    stream<UNROLL, false>(traffic);                                            \
  }                                                                            \
  extern "C" __global__ void evict##UNROLL(Traffic traffic) {                  \
    stream<UNROLL, true>(traffic);                                             \
  }

DEFINE_KERNELS(1)
DEFINE_KERNELS(2)
DEFINE_KERNELS(4)
DEFINE_KERNELS(8)
