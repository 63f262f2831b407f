//===- TargetInfo.h - What each architecture allows -----------------------===//
//
// The limits are those of the CUDA C++ Programming Guide, in its table
// "Technical Specifications per Compute Capability".
//
//===----------------------------------------------------------------------===//

#ifndef OPK_TARGET_INFO_TARGETINFO_H
#define OPK_TARGET_INFO_TARGETINFO_H

#include "opk/Target/Info/Tuning.h"

#include "llvm/ADT/StringRef.h"
#include "llvm/Support/Error.h"

namespace mlir::opk {

// These hold on every architecture.
constexpr int64_t warpSize = 32;
constexpr int64_t maxBlockThreads = 1024;
constexpr int64_t maxGridX = (int64_t(1) << 31) - 1;
constexpr int64_t maxGridY = 65535;
/// The portable size, which needs no permission from the driver.
constexpr int64_t maxClusterBlocks = 8;
/// A register, and the widest load or store.
constexpr int64_t wordBytes = 4, maxAccessBytes = 16;
/// The units in which the caches and the memory move data.
constexpr int64_t sectorBytes = 32, lineBytes = 128;
/// What a kernel may declare. A launch can ask for more.
constexpr int64_t maxStaticSharedBytes = 48 << 10;

// No architecture has more than these.
constexpr int64_t maxWarpsPerSM = 64, maxBlocksPerSM = 32;
constexpr int64_t maxSharedBytes = 227 << 10;
/// Several times as many as any GPU has. Only preferences may rely on it.
constexpr int64_t maxSMs = 1024;

struct TargetInfo {
  /// The target of a name such as "sm_90". The error lists the names.
  static llvm::Expected<const TargetInfo &> get(llvm::StringRef chip);

  /// `redux.sync`, which reduces a warp's integers in one instruction.
  bool hasRedux() const { return architecture >= 80; }
  /// `cp.async`, which copies to shared memory without passing through
  /// registers.
  bool hasAsyncCopy() const { return architecture >= 80; }
  /// Whether a block of its own GPUs can have `maxSharedBytes`, which leaves
  /// room for a ring beside other buffers.
  bool hasLargeSharedMemory() const {
    return architecture >= 90 && architecture < 120;
  }
  /// What a block can have on every GPU that runs this target's code.
  int64_t getSureSharedBytes() const {
    return (architecture >= 80 ? 99 : 64) << 10;
  }

  /// 90 for sm_90.
  unsigned architecture;
  const Tuning &tuning;
  /// Thread block clusters, with distributed shared memory.
  bool hasClusters = false;
  /// Programmatic dependent launch (PDL).
  bool hasDependentLaunch = false;
  /// Conversions to and from f8E4M3FN and f8E5M2.
  bool hasFp8 = false;
  /// f64 arithmetic at half the rate of f32, where others have a small
  /// fraction.
  bool hasFastF64 = false;
  /// A PTX version to ask LLVM for, if the architecture implies too old a one.
  llvm::StringRef ptxFeature = "";
};

} // namespace mlir::opk

#endif // OPK_TARGET_INFO_TARGETINFO_H
