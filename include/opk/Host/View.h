//===- View.h - Where the elements of a strided tensor lie ----------------===//

#ifndef OPK_HOST_VIEW_H
#define OPK_HOST_VIEW_H

#include "opk/Host/Tensor.h"

#include "llvm/ADT/STLFunctionalExtras.h"

namespace opk::host {

/// A view's span runs from its lowest byte to its highest, gaps included.
class View {
public:
  /// `strides` count elements. None mean dense and row-major.
  explicit View(const TensorSpec &spec, llvm::ArrayRef<int64_t> strides = {});

  /// In bytes.
  size_t getSpan() const { return span; }
  /// The bytes of the span before the element whose indices are all zero.
  size_t getOrigin() const { return origin; }

  /// Each copies between a span and the same elements in row-major order.
  void scatter(llvm::ArrayRef<uint8_t> dense,
               llvm::MutableArrayRef<uint8_t> to) const;
  void gather(llvm::ArrayRef<uint8_t> from,
              llvm::MutableArrayRef<uint8_t> dense) const;

  /// Calls `visit` with where each run of `size` adjacent bytes starts in the
  /// span, in row-major order.
  void
  forEachRun(llvm::function_ref<void(size_t start, size_t size)> visit) const;

private:
  /// The dimensions outside a run, with strides in bytes.
  Shape extents, steps;
  size_t runSize = 0;
  size_t span = 0;
  size_t origin = 0;
};

} // namespace opk::host

#endif // OPK_HOST_VIEW_H
