//===- Needs.cpp - What a call must allocate ------------------------------===//

#include "Needs.h"

#include "opk/internal/container.h"

#include <algorithm>
#include <bit>

namespace opk::python {

/// Visits each number that a size can depend on.
template <typename Visit>
static void visitKey(int32_t device, std::span<const opk_argument> arguments,
                     Visit visit) {
  visit(device);
  for (const opk_argument &argument : arguments) {
    if (argument.kind == OPK_I64) {
      visit(argument.value.i64);
    } else if (argument.kind == OPK_F64) {
      visit(std::bit_cast<int64_t>(argument.value.f64));
    } else {
      const DLTensor &tensor = *argument.value.tensor;
      visit(tensor.ndim);
      std::for_each_n(tensor.shape, tensor.ndim, visit);
    }
  }
}

static Layout makeDense(std::span<const int64_t> shape,
                        const uint8_t *order = nullptr) {
  std::vector<int64_t> strides(shape.size());
  int64_t step = 1;
  for (size_t i = shape.size(); i-- > 0;) {
    size_t axis = order ? order[i] : i;
    strides[axis] =
        std::exchange(step, step * std::max<int64_t>(shape[axis], 1));
  }
  return {makeTuple(shape), makeTuple(strides),
          order ? makeTuple(std::span(order, shape.size())) : nb::object()};
}

Needs::Needs(const opk_function *function, int32_t device,
             std::span<const opk_argument> arguments) {
  opk_function_info info = {};
  info.struct_size = sizeof info;
  require(opk_describe_function(function, &info));
  for (size_t i = 0; i < info.result_count; ++i) {
    opk_value_info result = {};
    result.struct_size = sizeof result;
    require(opk_describe_result(function, i, &result));
    int64_t shape[format::kMaxRank];
    require(opk_result_shape(function, arguments.data(), arguments.size(), i,
                             shape, std::size(shape)));
    results.push_back(makeDense({shape, shape + result.rank}, result.layout));
  }

  require(opk_workspace_size(function, arguments.data(), arguments.size(),
                             &workspaceSize));
  if (auto length = static_cast<int64_t>(workspaceSize))
    workspace = makeDense({&length, 1});
  visitKey(device, arguments, [&](int64_t number) { key.push_back(number); });
}

bool Needs::holdFor(int32_t device,
                    std::span<const opk_argument> arguments) const {
  auto next = key.begin();
  bool isSame = true;
  // Ranks come before extents, so a key of another length differs in time.
  visitKey(device, arguments,
           [&](int64_t number) { isSame = isSame && *next++ == number; });
  return isSame;
}

} // namespace opk::python
