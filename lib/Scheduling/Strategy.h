//===- Strategy.h - A way to run one kind of kernel -----------------------===//
//
// A strategy says which kernels it is for, lists the schedules that it may give
// them, and has named rules that choose among those. Each is a file under
// Strategies/, and a line of Strategies/Strategies.def.
//
// A rule's condition is a host value. Static shapes fold it, and dynamic ones
// make it a part of a variant's guard. The first rule whose guard holds runs.
//
//===----------------------------------------------------------------------===//

#ifndef OPK_LIB_SCHEDULING_STRATEGY_H
#define OPK_LIB_SCHEDULING_STRATEGY_H

#include "Candidate.h"

#include <map>

namespace mlir::opk::kernel {

/// A vector's width, with what it assumes of memory. `#kernel.accesses` and
/// `#kernel.schedule` have the pictures.
struct Vectors {
  int64_t width = 1;
  Peel peel = Peel::None;
  Aligned aligned = Aligned::All;
  Lanes lanes = Lanes::Whole;

  Vectors of(int64_t elements) const {
    return {elements, peel, aligned, lanes};
  }
  auto operator<=>(const Vectors &) const = default;
};

/// The combinations that the rules use.
namespace vectors {
/// Every vector is whole and aligned.
constexpr Vectors aligned;
/// Loads may start anywhere, and are put together from aligned pieces.
constexpr Vectors shifted{.aligned = Aligned::Stores};
/// A vector may hold several short segments.
constexpr Vectors periodic{.lanes = Lanes::Periodic};
/// A row may have any length, and a broadcast may change within a vector.
constexpr Vectors straddled{.peel = Peel::Tail, .lanes = Lanes::Straddled};
/// A row may also start anywhere.
constexpr Vectors peeled{.peel = Peel::Ends, .aligned = Aligned::Main};
/// The same, for tensors that are all equally far from aligned.
constexpr Vectors matched{.peel = Peel::Ends, .aligned = Aligned::Matching};
/// Anything goes.
constexpr Vectors gathered{
    .peel = Peel::Ends, .aligned = Aligned::Main, .lanes = Lanes::Gathered};
} // namespace vectors

/// The schedules of a strategy are every combination of these, with any width,
/// unroll and block size, that the guard admits.
struct SearchSpace {
  Orientation orientation = Orientation::Row;
  std::vector<Scope> scopes;
  std::vector<Vectors> vectors;
  std::vector<Route> routes = {Route::Direct};
  /// Values for `persistent`.
  std::vector<int64_t> warpsPerSM = {0};

  bool contains(const Schedule &schedule) const;
};

class Rules;

/// A copy of a kernel in another form, and where that form is valid.
struct Reshaped {
  RunOp run = {};
  Expr when = {};
};

struct Strategy {
  StringRef name;
  /// It has one of these two. `reshape` inserts the form that its rules are
  /// for.
  bool (*applies)(const KernelInfo &) = nullptr;
  Reshaped (*reshape)(ImplicitLocOpBuilder &, RunOp) = nullptr;
  SearchSpace space;
  void (*choose)(const KernelInfo &, const Rules &);
  /// Changes the fallback for the kernels that it applies to.
  void (*adjustFallback)(const KernelInfo &, Schedule &) = nullptr;
};

/// All of them, in the order that their rules are tried.
ArrayRef<Strategy> getStrategies();

/// The schedule that is right for any extents and addresses.
Candidate getFallback(const KernelInfo &k);

/// What the rules have offered for one kernel.
struct Offers {
  SmallVector<Candidate> candidates;
  /// For each kind of vector, the longest rows that a candidate is sure to
  /// take. Scalars take them whatever their layout.
  std::map<Vectors, int64_t> covered;
};

/// Takes a strategy's rules. A copy is cheap, and adds what a group of rules
/// has in common.
class Rules {
public:
  Rules(const KernelInfo &k, const Strategy &strategy, Offers &offers)
      : k(&k), strategy(&strategy), offers(&offers), condition(k.always()) {}

  Rules where(Expr holds) const;
  Rules with(Vectors vectors) const;
  Rules via(Route way, int64_t size = 0, int64_t depth = 0) const;

  /// Offers `schedule` for all the rows that fit it. Later rules then skip
  /// those.
  void add(StringRef name, const Schedule &schedule) const;
  /// Offers it only `when` this holds.
  void add(StringRef name, Expr when, const Schedule &schedule) const;
  /// The same, with sizes that the rule has derived itself.
  void add(StringRef name, const Schedule &schedule, Geometry geometry) const;

  /// `schedule`, with what the group adds.
  Schedule extend(Schedule schedule) const;
  const Vectors &getVectors() const { return kind; }
  /// The longest rows that are taken whatever their layout.
  int64_t getCoveredLength() const { return offers->covered[{}]; }
  /// Says that the rows which this kind of vector has taken are such rows.
  void coverAnyLayout() const;

private:
  void offer(StringRef name, Expr when, Schedule schedule, bool covers) const;

  const KernelInfo *k;
  const Strategy *strategy;
  Offers *offers;
  Expr condition;
  Vectors kind;
  Route route = Route::Direct;
  int64_t bytes = 0, stages = 0;
};

/// The vectors that a row must exceed for a warp's threads to take three each.
/// A few threads keep a row's accesses to whole sectors, but it takes more to
/// cover its ends, or to prefetch whole lines.
int64_t getFewestForThree(const Schedule &schedule);

/// For more rows than a grid has blocks.
Schedule getEndlessRows(const Tuning &tuning);

#define STRATEGY(function) Strategy function();
#include "Strategies/Strategies.def"
#undef STRATEGY

} // namespace mlir::opk::kernel

#endif // OPK_LIB_SCHEDULING_STRATEGY_H
