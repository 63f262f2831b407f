//===- Tensor.h - A dense tensor in host memory ---------------------------===//

#ifndef OPK_HOST_TENSOR_H
#define OPK_HOST_TENSOR_H

#include "opk/Host/ElementType.h"

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/SmallVector.h"
#include "llvm/Support/Error.h"

#include <string>
#include <vector>

namespace opk::host {

inline constexpr unsigned maxRank = 8;
using Shape = llvm::SmallVector<int64_t, maxRank>;

/// The product of the extents, which the caller knows not to overflow.
int64_t countElements(llvm::ArrayRef<int64_t> shape);

/// The position of a row-major index, as `[2, 0, 5]`.
std::string formatPosition(llvm::ArrayRef<int64_t> shape, int64_t index);

/// An element type and a shape, written as `4x1024xf16`.
struct TensorSpec {
  ElementType type = ElementType::F32;
  Shape shape;

  /// Nothing unless all of `text` is a specification.
  static std::optional<TensorSpec> parse(llvm::StringRef text);

  /// Writes a negative extent as `?`.
  std::string str() const;

  int64_t getByteSize() const {
    return countElements(shape) * getByteWidth(type);
  }

  /// Fails if the rank is too high, or if the elements, at `bytesPerElement`
  /// each, are more than this machine's memory holds.
  llvm::Error checkFits(unsigned bytesPerElement) const;
  llvm::Error checkFits() const { return checkFits(getByteWidth(type)); }

  bool operator==(const TensorSpec &) const = default;
};

/// Row-major elements, laid out as on the device. A host scalar is a tensor of
/// rank 0.
class Tensor {
public:
  /// Zeros. A `spec` that came from outside must have passed `checkFits`.
  explicit Tensor(TensorSpec spec)
      : spec(std::move(spec)), count(countElements(this->spec.shape)),
        bytes(this->spec.getByteSize()) {}

  /// `values` converted to the element type, and repeated to fill the shape.
  static Tensor fromFloats(TensorSpec spec, llvm::ArrayRef<double> values);
  static Tensor fromIntegers(TensorSpec spec, llvm::ArrayRef<int64_t> values);

  /// Standard normal floats, integers in [-20, 20), unsigned ones below 40, or
  /// fair booleans.
  static Tensor random(TensorSpec spec, uint64_t seed);

  const TensorSpec &getSpec() const { return spec; }
  ElementType getType() const { return spec.type; }
  llvm::ArrayRef<int64_t> getShape() const { return spec.shape; }
  int64_t size() const { return count; }
  llvm::ArrayRef<uint8_t> getBytes() const { return bytes; }
  llvm::MutableArrayRef<uint8_t> getBytes() { return bytes; }

  uint64_t getBits(int64_t index) const;
  /// Keeps the low bits that the element type has room for.
  void setBits(int64_t index, uint64_t bits);

  /// An integer element's value. That of an i1 is 0 or 1.
  int64_t getInteger(int64_t index) const;

  /// An element of any type, as the nearest f64.
  double getNumber(int64_t index) const {
    return isFloat(spec.type) ? decodeFloat(spec.type, getBits(index))
                              : double(getInteger(index));
  }
  void setFloat(int64_t index, double value) {
    setBits(index, encodeFloat(spec.type, value));
  }

  /// An element, with the digits that tell it from its neighbours.
  std::string formatElement(int64_t index) const;

  /// Equal to the bit.
  bool operator==(const Tensor &) const = default;

private:
  TensorSpec spec;
  int64_t count;
  std::vector<uint8_t> bytes;
};

} // namespace opk::host

#endif // OPK_HOST_TENSOR_H
