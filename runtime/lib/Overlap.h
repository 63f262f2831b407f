//===- Overlap.h - Tells whether strided views share a byte ---------------===//

#ifndef OPK_RUNTIME_OVERLAP_H
#define OPK_RUNTIME_OVERLAP_H

#include "Tensors.h"

#include <array>

namespace opk::runtime {

/// The addresses from `begin` up to `end`.
struct Range {
  uint64_t begin = 0;
  uint64_t end = 0;

  bool operator==(const Range &) const = default;
  bool empty() const { return begin == end; }
  bool overlaps(Range other) const {
    return begin < other.end && other.begin < end && !empty() && !other.empty();
  }
};

/// The question is as hard as subset sum, so the search for an answer may give
/// up. It never does for views that have the same strides and are each a slice
/// of a dense tensor.
enum class Overlap : uint8_t { None, Certain, Undecided };

/// The bytes of a buffer or a tensor that is not empty: `width` of them at
/// `begin` plus every sum of one multiple of each stride.
class Footprint {
public:
  struct Axis {
    /// In bytes.
    uint64_t stride;
    /// The highest multiple.
    uint64_t last;
  };

  explicit Footprint(Range range)
      : begin(range.begin), width(range.end - range.begin) {}
  /// Its elements lie less than 2^48 apart.
  explicit Footprint(const DLTensor &tensor);

  /// From its lowest byte to its highest.
  Range getRange() const;
  Overlap findOverlap(const Footprint &other) const;
  /// Whether two of its own elements meet.
  Overlap findSelfOverlap() const;

private:
  std::span<const Axis> getAxes() const { return {axes.data(), axisCount}; }

  uint64_t begin;
  uint64_t width;
  /// By rising stride.
  std::array<Axis, format::kMaxRank> axes = {};
  size_t axisCount = 0;
};

} // namespace opk::runtime

#endif // OPK_RUNTIME_OVERLAP_H
