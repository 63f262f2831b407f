//===- Memo.h - Remembers calls, so that their like is cheap --------------===//

#ifndef OPK_RUNTIME_MEMO_H
#define OPK_RUNTIME_MEMO_H

#include "Trace.h"

#include <array>

namespace opk::runtime {

/// All that a shape program and a plan can learn about a call, but for its
/// addresses.
class CallKey {
public:
  /// False if the call has too many operands, or is too faulty to be read.
  bool assign(const opk_function &function, const opk_call &call,
              const driver::Device &device);

  uint64_t getHash() const { return hash; }
  bool operator==(const CallKey &other) const;

private:
  static constexpr size_t kCapacity = 256;

  uint64_t hash = 0;
  size_t count = 0;
  /// Only the first `count` are set.
  std::array<uint64_t, kCapacity> words;
};

/// A place for one call that has passed its checks.
struct Memo {
  /// Some thread has the other fields to itself.
  std::atomic<bool> isTaken;
  /// Of the latest call that came here.
  uint64_t lastHash = 0;
  /// The fields below describe a call.
  bool isSet = false;
  uint64_t workspaceSize = 0;
  Trace trace;
  CallKey key;
};

/// The memos of one function. No thread ever waits for one: where another has
/// it, the call does without.
class Memos {
public:
  /// Does nothing the second time. Only one thread calls it at once.
  [[nodiscard]] opk_status reserve(const format::Plan &plan);
  bool isReserved() const { return reserved.load(std::memory_order_acquire); }

  /// The memo for `key` on this thread, which may hold another call, or null.
  Memo *take(const CallKey &key);
  static void release(Memo &memo) {
    memo.isTaken.store(false, std::memory_order_release);
  }

private:
  static constexpr unsigned kIndexBits = 4;

  Array<Memo> memos;
  std::atomic<bool> reserved;
};

} // namespace opk::runtime

#endif // OPK_RUNTIME_MEMO_H
