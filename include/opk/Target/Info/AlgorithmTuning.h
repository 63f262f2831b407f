//===- AlgorithmTuning.h - The constants of the ops' own algorithms -------===//

#ifndef OPK_TARGET_INFO_ALGORITHMTUNING_H
#define OPK_TARGET_INFO_ALGORITHMTUNING_H

#include <array>
#include <cstddef>
#include <cstdint>

namespace mlir::opk::tuning {

/// The parts that one kernel of a `concat` joins. Each costs every element a
/// test.
constexpr size_t joinedParts = 4;

/// The mean size from which a part is worth a launch.
constexpr int64_t separatePartBytes = 4 << 20;

// Selection.

/// `kthvalue` compares all pairs in a row this short, since they are fewer than
/// the counters of a radix select.
constexpr int64_t maxPairwiseRow = 16;
/// The items that a thread keeps as it selects by a network, and the longest
/// list for which that beats a radix select.
constexpr int64_t minKeptItems = 2, maxKeptItems = 16;
constexpr int64_t maxKeptList = 2048;
/// The most items that it loads at a time.
constexpr int64_t keptBatch = 32;
/// The threads that keep a GPU busy so, and the fewest whose loads fill half a
/// sector.
constexpr int64_t keepingThreads = 1 << 17, minKeepingLanes = 4;
/// A radix select leaves this many items to be ranked by counting, or up to so
/// many to a network.
constexpr int64_t countedItems = 256, maxSelectedItems = 4096;
/// It first collects several times as many, to spare a second pass over the
/// list.
constexpr int64_t selectionSlack = 4, maxSelectionRoom = 8192;
/// The loads that each of its threads has in flight.
constexpr int64_t selectionBatch = 16;
/// A list up to this long gets a small block, so that an SM has several.
constexpr int64_t maxSmallSelection = 16384;
/// Reading only the best segments pays for its launch in a list this long, of
/// which no more than one item in so many is wanted.
constexpr int64_t minSegmentedList = 8192, minSegmentedRatio = 256;
/// The shortest segment, which a thread loads at once, and the blocks that an
/// SM needs for enough such loads.
constexpr int64_t minSegment = 16, segmentOccupancy = 12;

// Sorting.

/// The longest list that a network sorts faster than a radix sort does.
constexpr int64_t maxNetworkList = 4096;
/// A block that has several short lists.
constexpr int64_t networkBlock = 128;
/// The threads that an SM is to have registers for.
constexpr int64_t networkThreads = 768;
/// A thread's items. It has few in a short list, or in a sort so small that its
/// time is all latency.
constexpr int64_t fewItems = 4;
constexpr int64_t manyItems = 16;
constexpr int64_t shortList = 64, smallSort = 1 << 17;
/// A radix sort's block, each thread's keys, and the blocks on an SM.
constexpr int64_t radixBlock = 256, radixItems = 32, radixOccupancy = 2;
/// Up to this many keys, smaller tiles reach more SMs.
constexpr int64_t smallRadixSort = 1 << 19;
/// The blocks on an SM of the launch that counts its digits.
constexpr int64_t countingBlocks = 4;
/// The earlier tiles that it asks for their counts at a time.
constexpr int64_t lookBackBatch = 2;

// Scatters.

/// The most updates that set places by comparing all pairs, and the most
/// elements for which the launch that this saves matters.
constexpr int64_t fewSettings = 256, maxFewElements = 1 << 21;
/// Clearing a table beats sorting if it has this many places for each update,
/// or in all.
constexpr int64_t placesPerClaim = 32, freePlaces = 1 << 20;
/// A group of a sorted list has 2 to the power of this entries. A thread
/// combines no more in turn, so that its sum does not drift.
constexpr int64_t runGroupBits = 5;
/// The columns that a thread takes, if that leaves so many lanes to a row.
constexpr int64_t runColumns = 8, runLanes = 16;
/// The loads that it has in flight, and the most entries that those are of.
constexpr int64_t runLoads = 32, maxRunBatch = 4;
/// With more threads than these, each takes several entries, since few entries
/// end a run.
constexpr int64_t manyRunThreads = 1 << 20, runSpan = 8;
constexpr int64_t runBlock = 128, runOccupancy = 8;

// Sampling.

/// A block, and the threads of an SM. It has two blocks, so that one works
/// while the other waits.
constexpr int64_t samplingBlock = 512, samplingThreads = 1024;
/// The fewest tokens that are worth a block of a cluster.
constexpr int64_t minSamplingShare = 4096;
/// The words that a thread loads at a time.
constexpr int64_t samplingBatch = 16;
/// The tokens near the threshold that shared memory holds.
constexpr int64_t samplingCandidates = 4096;

// Matrices.

/// The iterations that a matrix algorithm's loop takes at a time, so that their
/// loads overlap. The smaller batches take what is left.
constexpr std::array<int64_t, 3> loopBatches = {8, 2, 1};
/// The largest matrix that fits one thread's registers, with its inverse.
constexpr int64_t maxOrderPerThread = 4;
/// The block of a stage whose threads work apart. Small ones fill SMs evenly.
constexpr int64_t independentBlock = 64;
/// The columns that blocked LU eliminates at a time: one for each lane.
constexpr int64_t panelWidth = 32;
/// Every warp pays for each pivot's search, so a thread has several rows.
constexpr int64_t panelRowsPerThread = 3;
/// A block's square of a matrix product, and each thread's: 256 threads, which
/// use each loaded value four times.
constexpr int64_t productTile = 64, productPatch = 4;
/// The warps of a block that gives each warp a row or a few: enough to hide the
/// loads' latency.
constexpr int64_t rowWarps = 8;
/// The same for Householder reflections, whose few vectors must reach many SMs.
constexpr int64_t reflectionWarps = 4;
/// The block that bidiagonalises a matrix in shared memory. A larger one would
/// spill its f64 values.
constexpr int64_t maxBidiagonalBlock = 512;

} // namespace mlir::opk::tuning

#endif // OPK_TARGET_INFO_ALGORITHMTUNING_H
