//===- CheckMemory.cpp - Checks where the buffers of a call lie -----------===//

#include "Checks.h"
#include "Overlap.h"

#include <algorithm>
#include <alloca.h>

using namespace opk;
using namespace opk::runtime;

namespace {

/// The memory of one operand.
struct Region {
  Operand operand;
  Range range;
  /// Null for a buffer, which fills its range.
  const DLTensor *tensor = nullptr;
  const format::Value *declared = nullptr;

  /// The dimension that is number `i` in memory, from the outermost.
  int getAxis(int i) const {
    return declared->layout() ? declared->layout()->Get(i) : i;
  }

  Footprint getFootprint() const {
    return tensor ? Footprint(*tensor) : Footprint(range);
  }
};

} // namespace

static Region regionOf(Operand operand, const void *pointer, uint64_t size) {
  auto begin = reinterpret_cast<uintptr_t>(pointer);
  return {operand, {begin, begin + size}};
}

[[gnu::cold, gnu::noinline]] static opk_status
refuseStrides(Operand operand, const DLTensor &tensor, const char *fault) {
  auto rank = static_cast<size_t>(tensor.ndim);
  std::array<int64_t, format::kMaxRank> strides = {};
  for (int i = 0; i < tensor.ndim; ++i)
    strides[i] = tensor.strides ? tensor.strides[i] : strideOf(tensor, i);
  return operand.refuse("%s: shape %s has strides %s", fault,
                        Text().appendShape({tensor.shape, rank}).get(),
                        Text().appendShape({strides.data(), rank}).get());
}

[[gnu::cold, gnu::noinline]] static opk_status
refuseOverlap(Operand operand, Operand other, Overlap overlap, bool mayAlias) {
  if (overlap == Overlap::Undecided)
    return operand.refuse(
        "may overlap %s: they interleave, with strides too different to tell",
        other.name().get());
  return operand.refuse("overlaps %s%s", other.name().get(),
                        mayAlias ? " in part: in place, they must coincide, "
                                   "in address, shape and strides"
                                 : "");
}

/// `alignment` is a power of two.
static opk_status checkRange(const Operand &operand, Range range,
                             uint64_t alignment) {
  if ((range.begin & (alignment - 1)) != 0)
    return operand.refuse("is at %#" PRIx64 ", which is not aligned to %" PRIu64
                          " bytes",
                          range.begin, alignment);
  if (range.end < range.begin)
    return operand.refuse("runs past the end of the address space");
  return OPK_OK;
}

static bool isDense(const Region &region) {
  const DLTensor &tensor = *region.tensor;
  if (!tensor.strides && !region.declared->layout())
    return true;
  int64_t dense = 1;
  for (int i = tensor.ndim - 1; i >= 0; --i) {
    int axis = region.getAxis(i);
    if (tensor.shape[axis] != 1 &&
        dense !=
            (tensor.strides ? tensor.strides[axis] : strideOf(tensor, axis)))
      return false;
    dense *= tensor.shape[axis];
  }
  return true;
}

/// Checks the strides of a tensor that is neither empty nor dense.
[[gnu::noinline]] static opk_status checkView(const Region &region) {
  Operand operand = region.operand;
  const DLTensor &tensor = *region.tensor;
  bool isResult = operand.role == Operand::Result;
  bool hasLayout = region.declared->layout();
  if (!region.declared->strided())
    return refuseStrides(operand, tensor,
                         hasLayout
                             ? "is not dense in the order of its opk.layout"
                             : "is not contiguous");
  if (int inner = region.getAxis(tensor.ndim - 1);
      tensor.shape[inner] != 1 && strideOf(tensor, inner) != 1)
    return refuseStrides(operand, tensor,
                         hasLayout ? "has a stride other than 1 in the last "
                                     "dimension of its opk.layout"
                                   : "has an inner stride other than 1");

  __int128_t span = 0;
  for (int i = 0; i < tensor.ndim; ++i) {
    __int128_t reach = __int128_t{strideOf(tensor, i)} * (tensor.shape[i] - 1);
    span += std::max(reach, -reach);
  }
  if (span >= format::kMaxElements)
    return refuseStrides(operand, tensor, "spans more than 2^48 elements");

  Overlap overlap =
      isResult ? Footprint(tensor).findSelfOverlap() : Overlap::None;
  if (overlap == Overlap::None)
    return OPK_OK;
  return refuseStrides(
      operand, tensor,
      overlap == Overlap::Certain
          ? "overlaps itself"
          : "may overlap itself, with strides too irregular to tell");
}

/// Checks a region's tensor, and finds its range.
static opk_status checkTensor(Region &region, int32_t device) {
  const Operand &operand = region.operand;
  const DLTensor &tensor = *region.tensor;
  DLDevice home = tensor.device;
  if (home.device_type != kDLCUDA && home.device_type != kDLCUDAManaged)
    return operand.refuse(
        "is not on a CUDA device: its DLPack device type is %d",
        static_cast<int>(home.device_type));
  if (home.device_type == kDLCUDA && home.device_id != device)
    return operand.refuse("is on device %d, but the current device is %d",
                          home.device_id, device);

  uint64_t width = tensor.dtype.bits / 8;
  uint64_t size = width;
  for (int i = 0; i < tensor.ndim; ++i)
    size *= tensor.shape[i];
  if (size == 0)
    return OPK_OK;
  if (!tensor.data)
    return operand.refuse("has null data");
  region.range = {addressOf(tensor), addressOf(tensor) + size};
  if (!isDense(region)) {
    OPK_TRY(checkView(region));
    region.range = Footprint(tensor).getRange();
  }
  OPK_TRY(checkRange(operand, region.range, width));
  if (unsigned promised = region.declared->alignment();
      promised != 0 && (addressOf(tensor) & (promised - 1)) != 0)
    return operand.refuse("is at %#" PRIx64 ", but its opk.alignment is %u",
                          addressOf(tensor), promised);
  return OPK_OK;
}

/// The argument's tensor, or null where no kernel reads memory through it.
static const DLTensor *readTensor(const opk_function &function,
                                  const opk_call &call, size_t index) {
  const opk_argument &argument = call.arguments[index];
  if (argument.kind != OPK_TENSOR ||
      function.format->arguments()->Get(index)->shape_only())
    return nullptr;
  return argument.value.tensor;
}

/// Whether two tensors have the same bytes, in the same order.
static bool coincide(const Region &first, const Region &second) {
  const DLTensor &a = *first.tensor;
  const DLTensor &b = *second.tensor;
  if (first.range != second.range)
    return false;
  if (isDense(first) && isDense(second))
    return true;
  if (a.ndim != b.ndim || a.dtype.bits != b.dtype.bits)
    return false;
  for (int i = 0; i < a.ndim; ++i) {
    int x = first.getAxis(i), y = second.getAxis(i);
    if (a.shape[x] != b.shape[y] ||
        (a.shape[x] != 1 && strideOf(a, x) != strideOf(b, y)))
      return false;
  }
  return true;
}

/// Checks two regions whose ranges meet.
[[gnu::noinline]] static opk_status checkInterleaved(const Region &written,
                                                     const Region &other) {
  const auto &results = *written.operand.function.format->results();
  bool mayAlias = written.operand.role == Operand::Result &&
                  other.operand.role == Operand::Argument &&
                  results[written.operand.index]->may_alias() ==
                      static_cast<int64_t>(other.operand.index);
  if (mayAlias && coincide(written, other))
    return OPK_OK;
  Overlap overlap = written.getFootprint().findOverlap(other.getFootprint());
  return overlap == Overlap::None
             ? OPK_OK
             : refuseOverlap(written.operand, other.operand, overlap, mayAlias);
}

static opk_status checkApart(const Region &written, const Region &other) {
  return written.range.overlaps(other.range) ? checkInterleaved(written, other)
                                             : OPK_OK;
}

static opk_status checkWorkspace(const Region &needed, const opk_call &call,
                                 uint64_t size) {
  if (size == 0)
    return OPK_OK;
  if (call.workspace_size < size)
    return needed.operand.refuse("has %zu bytes, and this call needs %" PRIu64,
                                 call.workspace_size, size);
  if (!call.workspace)
    return needed.operand.refuse(
        "is null, and this call needs %" PRIu64 " bytes", size);
  return checkRange(needed.operand, needed.range, OPK_WORKSPACE_ALIGNMENT);
}

opk_status runtime::checkMemory(const opk_function &function,
                                const opk_call &call, int32_t device,
                                uint64_t workspaceSize) {
  Region workspace =
      regionOf({function, Operand::Workspace}, call.workspace, workspaceSize);
  OPK_TRY(checkWorkspace(workspace, call, workspaceSize));
  Region errors = regionOf({function, Operand::ErrorBuffer}, call.error_buffer,
                           call.error_buffer ? OPK_ERROR_BUFFER_SIZE : 0);
  OPK_TRY(checkRange(errors.operand, errors.range, alignof(uint64_t)));
  OPK_TRY(checkApart(errors, workspace));

  // The arguments that kernels read, and then the results.
  auto *regions = static_cast<Region *>(
      alloca((call.argument_count + call.result_count) * sizeof(Region)));
  Region *end = regions;
  auto add = [&](Operand::Role role, size_t index, const DLTensor &tensor) {
    const auto &values = role == Operand::Result
                             ? *function.format->results()
                             : *function.format->arguments();
    std::construct_at(
        end, Region{{function, role, index}, {}, &tensor, values[index]});
    return checkTensor(*end++, device);
  };
  for (size_t i = 0; i < call.argument_count; ++i)
    if (const DLTensor *tensor = readTensor(function, call, i))
      OPK_TRY(add(Operand::Argument, i, *tensor));
  Region *results = end;
  for (size_t i = 0; i < call.result_count; ++i)
    OPK_TRY(add(Operand::Result, i, call.results[i]));

  for (Region *region = regions; region != end; ++region) {
    OPK_TRY(checkApart(workspace, *region));
    OPK_TRY(checkApart(errors, *region));
    for (const Region &result : std::span(std::max(results, region + 1), end))
      OPK_TRY(checkApart(result, *region));
  }
  return OPK_OK;
}
