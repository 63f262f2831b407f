//===- Index.h - An index that a device may have computed -----------------===//

#ifndef OPK_LIB_REFERENCE_INDEX_H
#define OPK_LIB_REFERENCE_INDEX_H

#include "Indexing.h"

namespace opk::reference {

/// What an element of `indices` may be, where [begin, end) is valid.
struct Index {
  Index(const Real &set, int64_t begin, int64_t end)
      : first(int64_t(std::clamp(set.low, double(begin), double(end)))),
        last(int64_t(std::clamp(set.high, double(begin - 1), double(end - 1)))),
        mayBeInvalid(set.low < double(begin) || set.high >= double(end)) {
    if (set.value >= double(begin) && set.value < double(end))
      value = int64_t(set.value);
  }

  bool mustBeInvalid() const { return first > last; }
  bool isOpen() const {
    return !mustBeInvalid() && (first < last || mayBeInvalid);
  }

  /// The reference's own, if it is valid.
  std::optional<int64_t> value;
  /// The valid ones that a device may have instead.
  int64_t first, last;
  bool mayBeInvalid;
};

} // namespace opk::reference

#endif // OPK_LIB_REFERENCE_INDEX_H
