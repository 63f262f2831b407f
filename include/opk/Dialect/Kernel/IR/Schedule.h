//===- Schedule.h - A schedule, and what it assumes -----------------------===//

#ifndef OPK_DIALECT_KERNEL_IR_SCHEDULE_H
#define OPK_DIALECT_KERNEL_IR_SCHEDULE_H

#include "opk/Dialect/Kernel/IR/KernelOps.h"
#include "opk/Target/Info/TargetInfo.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"

namespace mlir::opk::kernel {

/// The largest extent or stride under `index = 32`. The rest of the range is
/// for the positions past the end in a last tile.
constexpr int64_t maxNarrowIndex = (int64_t(1) << 31) - (1 << 24);

/// The most tiles that one thread adds up in turn. Its rounding error grows
/// with their number, and this many keep the worst case within the bound on f32
/// sums.
constexpr int64_t maxIterations = 128;

/// A `#kernel.accesses`, in a form that can be edited.
struct AccessPolicy {
  Aligned aligned = Aligned::All;
  Lanes lanes = Lanes::Whole;
  Route route = Route::Direct;
  int64_t bytes = 0;
  int64_t stages = 0;

  bool operator==(const AccessPolicy &) const = default;
};

/// A `#kernel.schedule`, likewise. The attribute documents it.
struct Schedule {
  Scope scope = Scope::Block;
  Orientation orientation = Orientation::Row;
  bool looped = false;
  int64_t vector = 1;
  Peel peel = Peel::None;
  int64_t unroll = 1;
  int64_t threads = 0;
  int64_t rows = 0;
  int64_t blocks = 0;
  int64_t maxThreads = 0;
  int64_t occupancy = 0;
  int64_t persistent = 0;
  int64_t index = 32;
  AccessPolicy accesses = {};

  static Schedule of(ScheduleAttr attribute);
  ScheduleAttr toAttr(MLIRContext *context) const;
  /// The first rule of `#kernel.schedule` that it breaks, or an empty string.
  StringRef findFault() const;

  bool isRowOriented() const { return orientation == Orientation::Row; }
  /// Elements of a vector in one row, and rows in a vector.
  int64_t getColumnVector() const { return isRowOriented() ? vector : 1; }
  int64_t getRowVector() const { return isRowOriented() ? 1 : vector; }
  /// Whether some of a row's elements are handled apart from its vectors.
  bool peels() const { return peel != Peel::None && getColumnVector() > 1; }
  /// Whether the first vector of a row may start at any of its first columns.
  bool peelsHead() const { return peels() && peel == Peel::Ends; }
  /// Whether a row's threads are all in one warp, which may have other rows.
  bool sharesWarps() const {
    return isRowOriented() &&
           (scope <= Scope::Warp || (scope == Scope::Grid && rows > 1));
  }
  /// The most threads that a block can have.
  int64_t getBlockBound() const;
};

/// The schedule of an access. One that has none is direct, and gathers.
AccessAttr getAccessSchedule(Operation *access);

/// Leaves an access or an offset with no schedule.
void dropAccessSchedule(Operation *op);

/// The accesses of `run` that take `route`.
SmallVector<MemoryAccess> getAccessesBy(Route route, RunOp run);

/// A schedule's three sizes, as host values.
struct Geometry {
  Expr threads;
  Expr rows;
  Expr blocks;
};

/// Gives `run` a schedule, whose sizes go into the attribute where they are
/// constant.
void setSchedule(RunOp run, Schedule schedule, Geometry geometry);

/// The text between the attribute's angle brackets, as `--schedule` takes it.
std::string printFields(ScheduleAttr schedule);

/// These fail, with a diagnostic, unless `run` is collapsed, and unless it is
/// fully scheduled too.
LogicalResult checkCollapsed(RunOp run);
LogicalResult checkScheduled(RunOp run);
Geometry getGeometry(ImplicitLocOpBuilder &b, RunOp run);

/// Whether a block has room for buffers of `bytes` in shared memory, beside
/// what its collectives need.
Expr fitsSharedMemory(Expr bytes);

/// Creates a launch with the given grid and block, and moves `b` into it.
gpu::LaunchOp openLaunch(ImplicitLocOpBuilder &b, StringRef label,
                         ScheduleAttr schedule, std::array<Expr, 2> grid,
                         std::array<Expr, 2> block, Expr cluster = {});

} // namespace mlir::opk::kernel

#endif // OPK_DIALECT_KERNEL_IR_SCHEDULE_H
