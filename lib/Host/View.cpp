//===- View.cpp - Where the elements of a strided tensor lie --------------===//

#include "opk/Host/View.h"

#include "llvm/ADT/STLExtras.h"

namespace opk::host {

View::View(const TensorSpec &spec, llvm::ArrayRef<int64_t> strides) {
  span = runSize = spec.getByteSize();
  if (strides.empty() || span == 0)
    return;
  int64_t width = getByteWidth(spec.type);
  bool hasRuns = strides.back() == 1;
  span = runSize = (hasRuns ? spec.shape.back() : 1) * width;
  for (auto [extent, stride] :
       llvm::zip(spec.shape, strides.drop_back(hasRuns))) {
    extents.push_back(extent);
    steps.push_back(stride * width);
    size_t reach = std::abs(steps.back()) * (extent - 1);
    span += reach;
    origin += stride < 0 ? reach : 0;
  }
}

void View::forEachRun(
    llvm::function_ref<void(size_t start, size_t size)> visit) const {
  for (int64_t run = 0, count = countElements(extents); run < count; ++run) {
    size_t start = origin;
    int64_t rest = run;
    for (size_t axis = extents.size(); axis-- > 0; rest /= extents[axis])
      start += rest % extents[axis] * steps[axis];
    visit(start, runSize);
  }
}

void View::scatter(llvm::ArrayRef<uint8_t> dense,
                   llvm::MutableArrayRef<uint8_t> to) const {
  forEachRun([&](size_t start, size_t size) {
    llvm::copy(dense.take_front(size), to.slice(start, size).begin());
    dense = dense.drop_front(size);
  });
}

void View::gather(llvm::ArrayRef<uint8_t> from,
                  llvm::MutableArrayRef<uint8_t> dense) const {
  forEachRun([&](size_t start, size_t size) {
    llvm::copy(from.slice(start, size), dense.begin());
    dense = dense.drop_front(size);
  });
}

} // namespace opk::host
