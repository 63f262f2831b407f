//===- TuningFile.h - The schedules that opk-tune has found ---------------===//

#ifndef OPK_SCHEDULING_TUNINGFILE_H
#define OPK_SCHEDULING_TUNINGFILE_H

#include "llvm/Support/Error.h"

#include "llvm/Support/MemoryBufferRef.h"
#include <map>
#include <string>
#include <vector>

namespace opk {

/// The schedule of one kernel, where it has these extents.
struct TunedKernel {
  /// Its place among its function's kernels.
  int64_t number = 0;
  /// The ops that it computes, for people.
  std::string label;
  int64_t rows = 0, columns = 0;
  /// The fields of a `#kernel.schedule`.
  std::string schedule;
};

struct TunedFunction {
  /// Of the kernels that the function had.
  std::string digest;
  std::vector<TunedKernel> kernels;
};

struct TuningFile {
  /// The errors name the buffer, and say what to do about a file of another
  /// kind or of another release.
  static llvm::Expected<TuningFile> parse(llvm::MemoryBufferRef text);
  void print(llvm::raw_ostream &stream) const;

  /// Where it is kept, for messages.
  std::string path;
  /// The GPU that timed it, and 90 for sm_90.
  std::string gpu;
  unsigned architecture = 0;
  std::map<std::string, TunedFunction> functions = {};
};

} // namespace opk

#endif // OPK_SCHEDULING_TUNINGFILE_H
