//===- Generator.h - Finds or makes the operands that an op needs ---------===//

#ifndef OPK_TEST_RANDOM_GENERATOR_H
#define OPK_TEST_RANDOM_GENERATOR_H

#include "Data.h"
#include "Writer.h"

#include "llvm/Support/FormatVariadic.h"

namespace opk::tester {

using llvm::formatv;
using Elements = std::vector<ElementType>;

inline const Elements floats = {F32, F16, BF16, F64};
inline const Elements numbers = {F32, F16, BF16, F64, I32, I64};
inline const Elements integers = {I32, I64, I8};
inline const Elements anyElements = {F32, F16, BF16, F64, I32, I64, I8, I1};

/// The type in which a float is computed. Any other stays as it is.
ElementType getComputeType(ElementType type);

/// The elements of `shape`, were each 0 a 1. A reduction of an empty tensor can
/// have that many.
int64_t getBulk(ArrayRef<int64_t> shape);

/// NumPy's rule. Nothing if the two do not fit.
std::optional<Shape> broadcast(Shape x, const Shape &y);

/// Operands are most often recent results, so that ops fuse. Where no value
/// fits, the program gets another argument. Nothing here can fail.
class Generator : public Writer {
public:
  using Filter = llvm::function_ref<bool(const Shape &)>;

  /// Draws how large and how dynamic the program is to be.
  explicit Generator(Choices &choices);

  /// An awkward extent, of at most `limit`.
  int64_t drawExtent(int64_t limit);
  /// How many times `size` elements fit into the largest tensor allowed.
  int64_t getRoom(int64_t size) const;
  /// A shape whose product with `size` is allowed.
  Shape drawShape(int64_t rank, int64_t size = 1);
  ElementType drawElement(const Elements &elements);
  /// `axis`, or the same counted from the end.
  int64_t spellAxis(int64_t axis, int64_t rank);
  /// Whether to make a thing dynamic that could be static.
  bool drawIsDynamic();

  /// A new argument or constant.
  Value create(const host::Tensor &contents);
  Value create(const TensorSpec &spec, Fill fill = Fill::Any);

  /// A visible tensor of a shape that `accepts`, in one of `elements`.
  std::optional<Value> find(const Elements &elements, Filter accepts);
  /// The same, or else a new one.
  Value choose(const Elements &elements, int64_t minRank = 0,
               Fill fill = Fill::Any);
  /// The same, with at least one axis and one element.
  Value chooseNonEmpty(const Elements &elements);
  /// A tensor of exactly this element type and shape.
  Value obtain(const TensorSpec &spec, Fill fill = Fill::Any);
  /// A tensor that is also declared as `like` is.
  Value obtainLike(const Value &like, Fill fill = Fill::Any);
  /// A tensor that broadcasts to `spec`.
  Value obtainPart(const TensorSpec &spec);
  /// A tensor that broadcasts against `spec`, which may make that larger.
  Value obtainPartner(const TensorSpec &spec);

  /// A tensor with the element type of `to`, by way of `arith` ops.
  Value convert(const Value &x, ElementType to);
  /// `x`, declared as `like` is.
  Value cast(const Value &x, const Value &like);
  /// A host scalar, as an argument, an extent or the result of arithmetic.
  Value getHostInteger(int64_t number);
  Value getHostReal(double number);

  Choices &choices;
  /// Decides which recipes the program favours. Zero for none.
  const uint32_t theme;

private:
  Value addConstant(const host::Tensor &contents);
  Shape drawPart(const Shape &shape);
  const Value *pickRecent(ArrayRef<const Value *> candidates);

  enum class Style : uint8_t { Static, Mixed, Dynamic };
  Style style;
  int64_t maxElements;
  ElementType usualElement;
};

/// Collects one op in the opk syntax. Operands come in the order of its types.
class Op {
public:
  Op(Generator &g, StringRef name, Values operands = {});

  template <typename T>
  Op &set(StringRef key, const T &value) {
    attributes.push_back(formatv("{0} = {1}", key, value));
    return *this;
  }
  Op &setList(StringRef key, ArrayRef<int64_t> list);
  /// A flag that is drawn here, and left out where it is false.
  Op &drawFlag(StringRef key);
  /// A named operand.
  Op &pass(StringRef key, ArrayRef<Value> values);

  /// Each is given as an attribute, or else as host scalars.
  Op &giveInteger(StringRef key, int64_t number);
  Op &giveList(StringRef key, ArrayRef<int64_t> list);
  Op &giveReal(StringRef key, double number);

  /// The same attributes and named operands, on another op.
  Op on(StringRef otherName, Values otherOperands) const;

  Values emitAll(ArrayRef<TensorSpec> results);
  Value emit(const TensorSpec &result) { return emitAll(result).front(); }

private:
  Generator &g;
  std::string name, clauses;
  Values operands, named;
  std::vector<std::string> attributes;
};

} // namespace opk::tester

#endif // OPK_TEST_RANDOM_GENERATOR_H
