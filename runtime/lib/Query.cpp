//===- Query.cpp - Answers questions about a call -------------------------===//

#include "Call.h"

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
