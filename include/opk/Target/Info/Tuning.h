//===- Tuning.h - The constants that trade one cost for another -----------===//
//
// A change here alters speed, and never results beyond their error bounds. The
// values come from timing the op benchmark on an H200.
//
//===----------------------------------------------------------------------===//

#ifndef OPK_TARGET_INFO_TUNING_H
#define OPK_TARGET_INFO_TUNING_H

#include <cstdint>

namespace mlir::opk {

/// What the scheduling rules know of an architecture.
struct Tuning {
  // Threads in a block.

  /// For a block that is free to have any size. Small ones fill an SM evenly.
  int64_t smallBlock = 128;
  /// For one that loops: enough loads in flight, with a cheap all-reduce.
  int64_t streamingBlock = 256;
  /// The most that still leaves each thread 128 registers.
  int64_t largeBlock = 512;
  /// For those of a cluster, which wait for each other, so that an SM needs
  /// several.
  int64_t clusterBlock = 256;

  // Registers.

  /// The bytes of a register-resident row that a thread keeps: 32 registers.
  int64_t residentBytes = 128;
  /// The bytes of a vector of computed values, or of reduction states, beyond
  /// which too few threads fit.
  int64_t vectorValueBytes = 32;

  // Filling the GPU.

  /// The blocks on each SM that hide each other's latency.
  int64_t blocksPerSM = 4;
  /// What a block must move, since only about one starts in a nanosecond.
  int64_t minBlockBytes = 6144;
  /// More blocks than a large GPU runs at once.
  int64_t manyBlocks = 2048;
  /// About one block for each SM of a large GPU, so that all start at once.
  int64_t fewBlocks = 128;
  /// The vectors of as many small blocks as start at once. A kernel with no
  /// more than these is all latency.
  int64_t oneWaveVectors = 1 << 16;

  // Caches and shared memory.

  /// What each SM has in flight when memory is busy, and so how far ahead to
  /// prefetch.
  int64_t inFlightBytes = 20480;
  /// What the rings of an SM have in flight. Deeper ones are slower.
  int64_t ringBytes = 48 << 10;
  /// A tensor this small stays in the L2 cache, where short reads cost little.
  int64_t cachedTensorBytes = 32 << 20;
  /// Data that is this far apart has left the cache when it is read again.
  int64_t reuseDistanceBytes = 1 << 20;
  /// Above this, few of the threads that start together read the same line of a
  /// buffer. Prefetches of one line would queue at the L2 cache.
  int64_t unsharedBufferBytes = 256 << 10;
  /// Of each tensor, what a block buffers: enough to keep memory busy, and
  /// little enough for an SM to hold many blocks.
  int64_t bufferBytes = 8192;
  /// A block with no more shared memory fits beside any other kernel's.
  int64_t smallSharedBytes = 1024;
  /// More prefetches in a prologue are of single elements, and cost more than
  /// they gain.
  int64_t maxPrefetches = 12;
};

/// What shapes a kernel's code in the same way on every architecture.
namespace tuning {

/// A constant exponent up to this takes fewer instructions as products than as
/// a call of `pow`.
constexpr double maxSmallPower = 8;
/// The fewest threads that a peeled row has, where only the launch knows their
/// number. They cover both ends of a row of 16-bit elements in one step.
constexpr int64_t minPeeledThreads = 16;

/// The rows of column sums that a thread loads before it adds them, so that the
/// loads overlap.
constexpr int64_t columnSumUnroll = 8;
/// The tiles that a thread of a column scan goes over twice. So few are still
/// in the cache the second time.
constexpr int64_t scanRoundTiles = 2;
/// The bins that a histogram caches. With their tags they take 32 KB, which any
/// block may have.
constexpr int64_t cachedBins = 4096;
/// Shuffling a state of this many registers in vain is cheaper than a branch.
constexpr int64_t maxUnguardedShuffleWords = 2;
/// A branch pays if it skips at least this many integer instructions.
constexpr int64_t minSkippedInstructions = 8;
/// Tile buffers of this total are static, so that LLVM can tell them apart.
/// The rest of the static limit is for collectives.
constexpr int64_t maxStaticTileBytes = 12 << 10;
/// What a guard leaves free of a block's shared memory, for collectives and for
/// padding.
constexpr int64_t reservedSharedBytes = 4096;

} // namespace tuning
} // namespace mlir::opk

#endif // OPK_TARGET_INFO_TUNING_H
