//===- Lines.cpp - Data for the ops that work along one axis --------------===//

#include "Lines.h"

#include <random>

namespace opk::test {
namespace {

/// An element's place, and some bits to choose its value by.
struct Place {
  int64_t index, line, position, length;
  uint64_t noise;
};

/// Visits the elements line by line, in rising order along `axis`.
void forEachPlace(const Shape &shape, unsigned axis,
                  llvm::function_ref<void(const Place &)> visit) {
  std::mt19937_64 engine(random({}, F64).getBits(0));
  int64_t length = shape[axis], count = host::countElements(shape);
  int64_t stride =
      host::countElements(llvm::ArrayRef(shape).drop_front(axis + 1));
  for (int64_t i = 0; i < count; ++i) {
    int64_t line = i / length, position = i % length;
    visit({(line / stride * length + position) * stride + line % stride, line,
           position, length, engine()});
  }
}

uint64_t encode(ElementType type, double value) {
  return isFloat(type) ? encodeFloat(type, value) : uint64_t(int64_t(value));
}

uint64_t getTie(ElementType type, uint64_t noise) {
  uint64_t sign = uint64_t(noise >> 63) << (getBitWidth(type) - 1);
  if (!isFloat(type))
    return sign + noise % 3 - 1;
  const uint64_t sizes[] = {0, 0, encode(type, 1), encode(type, inf),
                            encode(type, inf) + 1 + noise % 63};
  return sign | sizes[noise % std::size(sizes)];
}

uint64_t getElement(Order order, ElementType type, const Place &place) {
  double ramp = double(place.position) - double(place.length) / 2;
  switch (order) {
  case Order::Random:
    return encode(type, double(int32_t(place.noise)) / 0x1p20);
  case Order::Ties:
    return getTie(type, place.noise);
  case Order::Close:
    return encode(type, -1024) + place.noise % 300;
  case Order::Rising:
    return encode(type, ramp);
  case Order::Falling:
    return encode(type, -ramp);
  case Order::Constant:
    return encode(type, 3);
  case Order::AnyBits:
    return place.noise;
  }
  llvm_unreachable("every order is handled");
}

} // namespace

Tensor makeFactors(const Shape &shape, ElementType type, unsigned axis) {
  Tensor x({type, shape});
  double product = 1;
  forEachPlace(shape, axis, [&](const Place &place) {
    double next = std::ldexp(place.noise >> 63 ? -1 : 1, int(place.noise % 3));
    bool isZero = place.line % 3 == 1 && (place.noise >> 8) % place.length < 2;
    if (!isZero)
      x.setBits(place.index,
                isFloat(type) ? encode(type, next / product) : place.noise | 1);
    product = next;
  });
  return x;
}

Tensor makeSparseTerms(const Shape &shape, ElementType type, unsigned axis) {
  constexpr uint64_t termsInALine = 40;
  Tensor terms = random(shape, type);
  forEachPlace(shape, axis, [&](const Place &place) {
    bool isAtEnd = place.position == 0 || place.position == place.length - 1;
    if (!isAtEnd && place.noise % place.length >= termsInALine)
      terms.setBits(place.index, 0);
  });
  return terms;
}

Tensor getIndices(const Shape &shape, ElementType type, int64_t begin,
                  int64_t end) {
  Tensor indices({type, shape});
  for (int64_t i = 0; i < indices.size(); ++i)
    indices.setBits(i, begin + i * 101 % std::max<int64_t>(end - begin, 1));
  return indices;
}

Tensor makeOrders(const Shape &shape, ElementType type, unsigned axis,
                  Order first) {
  Tensor x({type, shape});
  forEachPlace(shape, axis, [&](const Place &place) {
    auto order = Order((int(first) + place.line) % orderCount);
    x.setBits(place.index, getElement(order, type, place));
  });
  return x;
}

} // namespace opk::test
