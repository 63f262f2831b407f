//===- Tensor.cpp - A dense tensor in host memory -------------------------===//

#include "opk/Host/Tensor.h"
#include "opk/Host/Error.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/Endian.h"
#include "llvm/Support/Format.h"
#include "llvm/Support/MathExtras.h"

#include <cmath>
#include <numbers>
#include <random>
#include <unistd.h>

namespace opk::host {

namespace endian = llvm::support::endian;

int64_t countElements(llvm::ArrayRef<int64_t> shape) {
  uint64_t count = 1;
  for (int64_t extent : shape)
    count *= extent;
  return int64_t(count);
}

std::string formatPosition(llvm::ArrayRef<int64_t> shape, int64_t index) {
  Shape position(shape.size());
  for (size_t axis = shape.size(); axis-- > 0;) {
    position[axis] = index % shape[axis];
    index /= shape[axis];
  }
  return llvm::formatv("[{0}]", llvm::iterator_range(position));
}

std::optional<TensorSpec> TensorSpec::parse(llvm::StringRef text) {
  llvm::SmallVector<llvm::StringRef> parts;
  text.split(parts, 'x');
  std::optional<ElementType> type = parseElementType(parts.pop_back_val());
  if (!type)
    return std::nullopt;
  TensorSpec spec{*type, Shape(parts.size())};
  for (auto [part, extent] : llvm::zip_equal(parts, spec.shape))
    if (part.getAsInteger(10, extent) || extent < 0)
      return std::nullopt;
  return spec;
}

std::string TensorSpec::str() const {
  std::string text;
  for (int64_t extent : shape)
    text += (extent < 0 ? "?" : std::to_string(extent)) + "x";
  return text + getName(type).str();
}

llvm::Error TensorSpec::checkFits(unsigned bytesPerElement) const {
  if (shape.size() > maxRank)
    return makeError("the rank is {0}, and the most is {1}", shape.size(),
                     maxRank);
  static const uint64_t memory =
      uint64_t(sysconf(_SC_PHYS_PAGES)) * sysconf(_SC_PAGESIZE);
  uint64_t bytes = bytesPerElement;
  for (int64_t extent : shape)
    bytes = llvm::SaturatingMultiply(bytes, uint64_t(extent));
  if (bytes > memory)
    return makeError("{0} is too large for this machine's {1} MiB of memory",
                     str(), memory >> 20);
  return llvm::Error::success();
}

Tensor Tensor::fromFloats(TensorSpec spec, llvm::ArrayRef<double> values) {
  Tensor tensor(std::move(spec));
  for (int64_t i = 0; i < tensor.size(); ++i)
    tensor.setFloat(i, values[i % values.size()]);
  return tensor;
}

Tensor Tensor::fromIntegers(TensorSpec spec, llvm::ArrayRef<int64_t> values) {
  assert(!isFloat(spec.type));
  Tensor tensor(std::move(spec));
  for (int64_t i = 0; i < tensor.size(); ++i)
    tensor.setBits(i, values[i % values.size()]);
  return tensor;
}

Tensor Tensor::random(TensorSpec spec, uint64_t seed) {
  // The standard fixes this engine's output, but not that of its distributions.
  std::mt19937_64 engine(seed);
  auto uniform = [&] { return double((engine() >> 11) + 1) * 0x1p-53; };
  Tensor tensor(std::move(spec));
  if (!isFloat(tensor.getType())) {
    for (int64_t i = 0; i < tensor.size(); ++i)
      tensor.setBits(i,
                     engine() % 40 - (isUnsigned(tensor.getType()) ? 0 : 20));
    return tensor;
  }
  for (int64_t i = 0; i < tensor.size(); i += 2) {
    double radius = std::sqrt(-2 * std::log(uniform()));
    double angle = 2 * std::numbers::pi * uniform();
    tensor.setFloat(i, radius * std::cos(angle));
    if (i + 1 < tensor.size())
      tensor.setFloat(i + 1, radius * std::sin(angle));
  }
  return tensor;
}

uint64_t Tensor::getBits(int64_t index) const {
  assert(index >= 0 && index < count);
  switch (getByteWidth(spec.type)) {
  case 1:
    return bytes[index];
  case 2:
    return endian::read16le(&bytes[index * 2]);
  case 4:
    return endian::read32le(&bytes[index * 4]);
  default:
    return endian::read64le(&bytes[index * 8]);
  }
}

void Tensor::setBits(int64_t index, uint64_t bits) {
  assert(index >= 0 && index < count);
  switch (getByteWidth(spec.type)) {
  case 1:
    bytes[index] = spec.type == ElementType::I1 ? bits & 1 : bits;
    return;
  case 2:
    return endian::write16le(&bytes[index * 2], bits);
  case 4:
    return endian::write32le(&bytes[index * 4], bits);
  default:
    return endian::write64le(&bytes[index * 8], bits);
  }
}

int64_t Tensor::getInteger(int64_t index) const {
  assert(!isFloat(spec.type));
  if (spec.type == ElementType::I1)
    return getBits(index) != 0;
  if (isUnsigned(spec.type))
    return int64_t(getBits(index));
  return llvm::SignExtend64(getBits(index), getBitWidth(spec.type));
}

std::string Tensor::formatElement(int64_t index) const {
  if (!isFloat(spec.type))
    return std::to_string(getInteger(index));
  double value = getNumber(index);
  if (std::isnan(value))
    return "nan";
  // Enough to tell any two values apart, like `max_digits10`, and at least 5.
  int precision = getInfo(spec.type).fractionBits + 1;
  int digits = std::max(1 + int(std::ceil(precision * std::log10(2))), 5);
  std::string text;
  llvm::raw_string_ostream(text) << llvm::format("%.*g", digits, value);
  return text;
}

} // namespace opk::host
