//===- Writer.h - Writes a program's text, op by op -----------------------===//

#ifndef OPK_TEST_RANDOM_WRITER_H
#define OPK_TEST_RANDOM_WRITER_H

#include "Choices.h"

#include "opk/Host/Tensor.h"

#include "llvm/ADT/StringSet.h"

namespace opk::tester {

using host::ElementType;
using host::Shape;
using host::TensorSpec;
using llvm::ArrayRef;
using llvm::StringRef;
using enum host::ElementType;

/// A tensor or a host scalar.
struct Value {
  bool isTensor() const { return StringRef(type).starts_with("tensor"); }
  bool isStatic() const { return isTensor() && !StringRef(type).contains('?'); }
  int64_t getRank() const { return std::ssize(spec.shape); }
  int64_t size() const { return host::countElements(spec.shape); }
  /// A tensor of the same extents, declared in the same way.
  Value withElements(ElementType element) const;

  /// At run time.
  TensorSpec spec;
  std::string type;
  std::string name = {};
};
using Values = std::vector<Value>;

/// A nameless tensor, whose type has `?` where `declared` has -1.
Value makeTensor(const TensorSpec &spec, const Shape &declared);
Value makeScalar(ElementType element, StringRef type = "");

std::string joinNames(ArrayRef<Value> values);
std::string joinTypes(ArrayRef<Value> values);
/// A space and a dictionary, or nothing.
std::string formatAttributes(ArrayRef<std::string> attributes);

/// The ops of a region or of a callee.
struct Body {
  std::string text;
  Values yielded;
  /// What it uses and does not define.
  Values captured;
};

class Writer {
public:
  Value addArgument(Value value, host::Tensor data);

  /// Names values that an op or a region is about to define.
  Values name(Values values);

  /// Writes `RESULTS = text`, and gives the results.
  Values emit(const llvm::Twine &text, ArrayRef<Value> operands,
              Values results);

  /// Writes apart what `write` emits, in sight of `parameters`.
  Body writeBody(ArrayRef<Value> parameters,
                 llvm::function_ref<Values()> write);

  /// Adds a private function, and gives its symbol.
  std::string addFunction(const Body &body);

  /// The tensors that an op may use here, oldest first.
  const Values &getVisible() const { return visible; }

  /// The elements of the largest tensor so far.
  int64_t getLargestSize() const { return largestSize; }

  /// How many bodies are being written around this place.
  unsigned getDepth() const { return depth; }
  std::string getIndent() const { return std::string(2 * depth + 2, ' '); }

  /// Returns what is unused, and some of the rest. Gives the program's text.
  std::string finish(Choices &choices);
  std::vector<host::Tensor> takeArguments() { return std::move(data); }

private:
  Values chooseResults(Choices &choices) const;

  Values arguments, visible, used;
  std::vector<host::Tensor> data;
  llvm::StringSet<> defined;
  std::string text, functions;
  int64_t largestSize = 0;
  unsigned depth = 0, valueCount = 0, functionCount = 0;
};

} // namespace opk::tester

#endif // OPK_TEST_RANDOM_WRITER_H
