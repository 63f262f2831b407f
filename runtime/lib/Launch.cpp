//===- Launch.cpp - Answers queries about a call, and launches it ---------===//

#include "Call.h"
#include "Memo.h"

#include <utility>

using namespace opk;
using namespace opk::runtime;

opk_status opk_result_shape(const opk_function *function,
                            const opk_argument *arguments, size_t argumentCount,
                            size_t index, int64_t *shape, size_t capacity) {
  return withShapes(
      function, arguments, argumentCount, [&](const Machine &shapes) {
        const auto &results = *function->format->results();
        if (index >= results.size())
          return fail(OPK_NOT_FOUND, "%s: there is no result %zu",
                      function->name(), index);
        size_t rank = results[index]->shape()->size();
        size_t room = shape ? capacity : 0;
        if (room < rank)
          return Operand{*function, Operand::Result, index}.refuse(
              "has rank %zu, but there is room for %zu extents", rank, room);
        readShape(*results[index], shapes, shape);
        return OPK_OK;
      });
}

opk_status opk_workspace_size(const opk_function *function,
                              const opk_argument *arguments,
                              size_t argumentCount, size_t *size) {
  OPK_TRY(checkNotNull(size, "the place for the size"));
  OPK_TRY(withShapes(function, arguments, argumentCount,
                     [](const Machine &) { return OPK_OK; }));
  auto answer = [&](const Executable &, const Machine &, uint64_t needed) {
    *size = needed;
    return OPK_OK;
  };
  return withPlan(*function, arguments, /*call=*/nullptr, answer);
}

/// Checks and launches a call, and leaves it in `memo` unless that is null.
static opk_status launchAfresh(const opk_function *function,
                               const opk_call *call, Memo *memo = nullptr) {
  auto send = [&](const Executable &executable, const Machine &machine,
                  uint64_t workspaceSize) {
    driver::Queue queue = {.stream = call->stream};
    if (!memo)
      return dispatch(executable, machine, queue);
    memo->workspaceSize = workspaceSize;
    return dispatchAndRecord(executable, machine, queue, memo->trace,
                             memo->isSet);
  };
  return withCall(function, call, send);
}

static opk_status launchWithMemo(const opk_function &function,
                                 const opk_call &call, int32_t device,
                                 const CallKey &key, Memo &memo) {
  bool isRepeated =
      std::exchange(memo.lastHash, key.getHash()) == key.getHash();
  if (memo.isSet && memo.key == key && memo.trace.adapt(call)) {
    OPK_TRY(checkMemory(function, call, device, memo.workspaceSize));
    driver::Queue queue = {.stream = call.stream};
    return memo.trace.send(*function.module->driver, queue);
  }
  // Recording takes time, which is lost on a call that comes only once.
  if (!isRepeated)
    return launchAfresh(&function, &call);
  memo.isSet = false;
  memo.key = key;
  return launchAfresh(&function, &call, &memo);
}

opk_status opk_launch(const opk_function *function, const opk_call *call) {
  OPK_TRY(checkInput(call, "opk_call"));
  // Whatever is amiss here, the checks will name.
  if (!function || !function->memos->isReserved())
    return launchAfresh(function, call);
  const opk_driver &table = *function->module->driver;
  driver::Device device = {};
  CallKey key;
  if (table.currentDevice(table.self, &device).failed() ||
      !key.assign(*function, *call, device))
    return launchAfresh(function, call);

  Memo *memo = function->memos->take(key);
  if (!memo)
    return launchAfresh(function, call);
  opk_status status =
      launchWithMemo(*function, *call, device.ordinal, key, *memo);
  Memos::release(*memo);
  return status;
}
