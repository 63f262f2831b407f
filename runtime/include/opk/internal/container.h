//===- container.h - The header and the limits of a module file -----------===//
//
// A `.opk` file is a `Header` and then its payload, the FlatBuffer that
// `module.fbs` describes. The compiler and the runtime share this code.
//
//===----------------------------------------------------------------------===//

#ifndef OPK_INTERNAL_CONTAINER_H
#define OPK_INTERNAL_CONTAINER_H

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>

namespace opk::format {

/// The first byte is not text, so no source program begins like a module.
inline constexpr std::array<char, 4> kMagic = {'\x89', 'O', 'P', 'K'};

/// A module has the oldest format that can hold it.
inline constexpr uint32_t kFirstVersion = 1;
/// Adds the layouts and alignments of tensors, which a reader must not ignore.
inline constexpr uint32_t kPlacementVersion = 2;
/// The newest format that the runtime reads.
inline constexpr uint32_t kVersion = kPlacementVersion;

/// The payload does not have this alignment within a file. Copy it to memory
/// that does before reading it.
inline constexpr size_t kPayloadAlignment = 16;

/// The most registers in a shape program or a plan.
inline constexpr uint32_t kMaxRegisters = 8192;

/// The most parameters of a kernel: CUDA's 4 KB, at 8 bytes each.
inline constexpr uint32_t kMaxParameters = 512;

/// The most arguments plus results of a function.
inline constexpr uint32_t kMaxOperands = 4096;

/// The most steps that a plan nests one inside another.
inline constexpr uint32_t kMaxNesting = 32;

inline constexpr uint32_t kMaxRank = 8;

/// A data error keeps its index in this many bits, which bounds the product of
/// a tensor's non-zero extents.
inline constexpr unsigned kIndexBits = 48;
inline constexpr int64_t kMaxElements = int64_t{1} << kIndexBits;

/// Written to a file as it lies in memory.
struct Header {
  std::array<char, 4> magic;
  uint32_t version;
  uint64_t payloadSize;
  uint64_t payloadChecksum;
};
static_assert(sizeof(Header) == 24);
static_assert(std::endian::native == std::endian::little);

/// 64-bit FNV-1a. Each step permutes the state, so a change to any one byte
/// always changes the sum. The format's version is added to the first state, so
/// a change to that does too.
inline uint64_t checksum(const void *data, size_t size,
                         uint32_t version = kFirstVersion) {
  const auto *bytes = static_cast<const uint8_t *>(data);
  uint64_t sum = 0xcbf29ce484222325 + (version - kFirstVersion);
  for (size_t i = 0; i < size; ++i)
    sum = (sum ^ bytes[i]) * 0x100000001b3;
  return sum;
}

/// The header to write before `payload`.
inline Header makeHeader(const void *payload, size_t size,
                         uint32_t version = kFirstVersion) {
  return {kMagic, version, size, checksum(payload, size, version)};
}

} // namespace opk::format

#endif // OPK_INTERNAL_CONTAINER_H
