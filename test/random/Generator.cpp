//===- Generator.cpp - Finds or makes the operands that an op needs -------===//

#include "Generator.h"

#include "llvm/ADT/StringExtras.h"

namespace opk::tester {

ElementType getComputeType(ElementType type) {
  return type == F16 || type == BF16 ? F32 : type;
}

int64_t getBulk(ArrayRef<int64_t> shape) {
  int64_t bulk = 1;
  for (int64_t extent : shape)
    bulk *= std::max<int64_t>(extent, 1);
  return bulk;
}

std::optional<Shape> broadcast(Shape x, const Shape &y) {
  while (x.size() < y.size())
    x.insert(x.begin(), 1);
  for (auto [common, extent] : llvm::zip(llvm::reverse(x), llvm::reverse(y))) {
    if (extent != common && extent != 1 && common != 1)
      return std::nullopt;
    common = extent == 1 ? common : extent;
  }
  return x;
}

Generator::Generator(Choices &choices)
    : choices(choices), theme(choices.oneIn(2) ? choices.below(1 << 16) : 0),
      style(Style(choices.weighted({5, 3, 2}))),
      maxElements(int64_t(16)
                  << 2 * choices.weighted({1, 2, 4, 8, 8, 6, 2, 1})),
      usualElement(anyElements[choices.weighted({8, 4, 2, 2, 3, 1, 1})]) {}

//===----------------------------------------------------------------------===//
// Shapes and types
//===----------------------------------------------------------------------===//

int64_t Generator::drawExtent(int64_t limit) {
  // Vectors, warps, blocks and tiles end at powers of two and their multiples.
  int64_t power = int64_t(1) << choices.below(llvm::Log2_64(limit) + 1);
  const int64_t extents[] = {power,
                             power + 1,
                             std::max<int64_t>(power - 1, 1),
                             power + power / 2,
                             power + 8,
                             power + choices.below(power),
                             0};
  return std::min(limit, extents[choices.weighted({24, 10, 10, 12, 8, 16, 1})]);
}

int64_t Generator::getRoom(int64_t size) const {
  return std::max<int64_t>(maxElements / std::max<int64_t>(size, 1), 1);
}

Shape Generator::drawShape(int64_t rank, int64_t size) {
  Shape shape;
  for (int64_t left = rank; left > 0; --left) {
    int64_t room = getRoom(size);
    // The last to be drawn takes much of the room that is left.
    int64_t extent =
        left > 1 ? drawExtent(int64_t(std::pow(room, 1.3 / double(left))))
                 : drawExtent(std::min<int64_t>(room, 64));
    if (left == 1 && !choices.oneIn(4))
      extent = std::max<int64_t>(room / (2 + choices.below(3)), 1) / 8 * 8 +
               extent % 16;
    size *= std::max<int64_t>(extent, 1);
    shape.insert(shape.end() - choices.below(std::ssize(shape) + 1), extent);
  }
  return shape;
}

ElementType Generator::drawElement(const Elements &elements) {
  return llvm::is_contained(elements, usualElement) && !choices.oneIn(5)
             ? usualElement
             : choices.pick(elements);
}

int64_t Generator::spellAxis(int64_t axis, int64_t rank) {
  return choices.oneIn(3) ? axis - rank : axis;
}

bool Generator::drawIsDynamic() {
  return style == Style::Dynamic || (style == Style::Mixed && choices.oneIn(3));
}

Shape Generator::drawPart(const Shape &shape) {
  if (!choices.oneIn(2))
    return shape;
  Shape part(ArrayRef(shape).drop_front(choices.below(std::ssize(shape) + 1)));
  for (int64_t &extent : part)
    extent = choices.oneIn(3) ? 1 : extent;
  return part;
}

//===----------------------------------------------------------------------===//
// New values
//===----------------------------------------------------------------------===//

static std::string formatFirstElement(const host::Tensor &tensor) {
  if (isFloat(tensor.getType()))
    return formatv("{0:x}", tensor.getBits(0));
  return std::to_string(tensor.getInteger(0));
}

Value Generator::addConstant(const host::Tensor &contents) {
  constexpr int64_t maxListed = 64;
  Value value = makeTensor(contents.getSpec(), contents.getSpec().shape);
  bool isSplat = contents.size() > maxListed || contents.getType() == I1 ||
                 !choices.oneIn(2);
  std::string elements = isSplat
                             ? formatFirstElement(contents)
                             : "\"0x" + llvm::toHex(contents.getBytes()) + "\"";
  return emit("arith.constant dense<" + elements + "> : " + value.type, {},
              {value})[0];
}

Value Generator::create(const host::Tensor &contents) {
  if (contents.size() != 0 && choices.oneIn(12))
    return addConstant(contents);
  Shape declared(contents.getShape());
  for (int64_t &extent : declared)
    extent = drawIsDynamic() ? -1 : extent;
  return addArgument(makeTensor(contents.getSpec(), declared), contents);
}

Value Generator::create(const TensorSpec &spec, Fill fill) {
  return create(drawData(choices, spec, fill));
}

Value Generator::cast(const Value &x, const Value &like) {
  if (x.type == like.type)
    return x;
  return emit(
      formatv("tensor.cast {0} : {1} to {2}", x.name, x.type, like.type), x,
      {like})[0];
}

Value Generator::convert(const Value &x, ElementType to) {
  ElementType from = x.spec.type;
  if (from == to)
    return x;
  if (isStorageType(from))
    return Op(*this, "cast", {x}).emit({to, x.spec.shape});
  if (isFloat(from) && to == I1)
    return convert(convert(x, I32), to);
  if (isFloat(from) && isFloat(to) && getBitWidth(from) == getBitWidth(to))
    return convert(convert(x, F32), to);
  bool widens = getBitWidth(from) < getBitWidth(to);
  StringRef name;
  if (isFloat(from))
    name = !isFloat(to) ? "fptosi" : widens ? "extf" : "truncf";
  else if (bool isSigned = (from == I1) == choices.oneIn(8); isFloat(to))
    name = isSigned ? "sitofp" : "uitofp";
  else
    name = !widens ? "trunci" : isSigned ? "extsi" : "extui";
  Value result = x.withElements(to);
  return emit(
      formatv("arith.{0} {1} : {2} to {3}", name, x.name, x.type, result.type),
      x, {result})[0];
}

//===----------------------------------------------------------------------===//
// Operands
//===----------------------------------------------------------------------===//

/// Null, now and then, to call for a new value.
const Value *Generator::pickRecent(ArrayRef<const Value *> candidates) {
  if (candidates.empty())
    return nullptr;
  enum : uint8_t { Newest, Largest, Any, None };
  switch (choices.weighted({9, 5, 5, 1})) {
  case Newest:
    return candidates.back();
  case Largest:
    return *llvm::max_element(llvm::reverse(candidates), [](auto *x, auto *y) {
      return x->size() < y->size();
    });
  case Any:
    return candidates.end()[-1 - choices.below(std::ssize(candidates))];
  default:
    return nullptr;
  }
}

std::optional<Value> Generator::find(const Elements &elements, Filter accepts) {
  bool mayConvert = choices.oneIn(3);
  std::vector<const Value *> candidates;
  for (const Value &value : getVisible())
    if (accepts(value.spec.shape) &&
        (mayConvert || llvm::is_contained(elements, value.spec.type)))
      candidates.push_back(&value);
  const Value *found = pickRecent(candidates);
  if (!found)
    return std::nullopt;
  if (llvm::is_contained(elements, found->spec.type))
    return *found;
  return convert(Value(*found), drawElement(elements));
}

Value Generator::choose(const Elements &elements, int64_t minRank, Fill fill) {
  if (std::optional<Value> found = find(elements, [&](const Shape &shape) {
        return std::ssize(shape) >= minRank;
      }))
    return *found;
  auto rank = int64_t(choices.weighted({1, 10, 30, 16, 6, 1, 1, 1, 1}));
  return create({drawElement(elements), drawShape(std::max(rank, minRank))},
                fill);
}

Value Generator::chooseNonEmpty(const Elements &elements) {
  Value x = choose(elements, 1);
  if (x.size() != 0)
    return x;
  llvm::replace(x.spec.shape, 0, 1);
  return create(x.spec);
}

Value Generator::obtain(const TensorSpec &spec, Fill fill) {
  std::optional<Value> found;
  if (fill == Fill::Any && choices.oneIn(2))
    found = find({spec.type},
                 [&](const Shape &shape) { return shape == spec.shape; });
  return found ? *found : create(spec, fill);
}

Value Generator::obtainLike(const Value &like, Fill fill) {
  return cast(obtain(like.spec, fill), like);
}

Value Generator::obtainPart(const TensorSpec &spec) {
  std::optional<Value> found;
  if (choices.oneIn(2))
    found = find({spec.type}, [&](const Shape &shape) {
      return broadcast(shape, spec.shape) == spec.shape;
    });
  return found ? *found : create({spec.type, drawPart(spec.shape)});
}

Value Generator::obtainPartner(const TensorSpec &spec) {
  auto fits = [&](const Shape &shape) {
    std::optional<Shape> both = broadcast(shape, spec.shape);
    return both && (both == spec.shape || getBulk(*both) <= 2 * maxElements);
  };
  if (std::optional<Value> found =
          choices.oneIn(2) ? find({spec.type}, fits) : std::nullopt)
    return *found;
  Shape shape = spec.shape;
  if (shape.size() < host::maxRank && choices.oneIn(6))
    shape.insert(shape.begin(), 1);
  for (int64_t &extent : shape)
    if (extent == 1 && choices.oneIn(2))
      extent = drawExtent(getRoom(getBulk(shape)));
  return create({spec.type, drawPart(shape)});
}

//===----------------------------------------------------------------------===//
// Ops
//===----------------------------------------------------------------------===//

Op::Op(Generator &g, StringRef name, Values operands)
    : g(g), name(name), operands(std::move(operands)) {}

Op &Op::setList(StringRef key, ArrayRef<int64_t> list) {
  return set(key, formatv("[{0}]", llvm::iterator_range(list)).str());
}

Op &Op::drawFlag(StringRef key) {
  return g.choices.oneIn(2) ? set(key, true) : *this;
}

Op &Op::pass(StringRef key, ArrayRef<Value> values) {
  clauses += formatv(" {0}({1})", key, joinNames(values));
  llvm::append_range(named, values);
  return *this;
}

Op &Op::giveInteger(StringRef key, int64_t number) {
  if (g.drawIsDynamic() && g.choices.oneIn(2))
    return pass(key, g.getHostInteger(number));
  return set(key, number);
}

Op &Op::giveList(StringRef key, ArrayRef<int64_t> list) {
  if (list.empty() || !g.drawIsDynamic() || !g.choices.oneIn(2))
    return setList(key, list);
  Values scalars;
  for (int64_t number : list)
    scalars.push_back(g.getHostInteger(number));
  return pass(key, scalars);
}

Op &Op::giveReal(StringRef key, double number) {
  if (g.drawIsDynamic() && g.choices.oneIn(2))
    return pass(key, g.getHostReal(number));
  if (std::isinf(number))
    return set(key,
               formatv("{0:x} : f64", std::bit_cast<uint64_t>(number)).str());
  return set(key, formatv("{0:e6}", number).str());
}

Op Op::on(StringRef otherName, Values otherOperands) const {
  Op other = *this;
  other.name = otherName;
  other.operands = std::move(otherOperands);
  return other;
}

Values Op::emitAll(ArrayRef<TensorSpec> specs) {
  Values all = operands, results;
  llvm::append_range(all, named);
  bool isStatic = llvm::all_of(all, std::mem_fn(&Value::isStatic));
  for (const TensorSpec &spec : specs)
    results.push_back(
        makeTensor(spec, isStatic ? spec.shape : Shape(spec.shape.size(), -1)));
  return g.emit(formatv("opk.{0} {1}{2}{3} : ({4}) -> ({5})", name,
                        joinNames(operands), clauses,
                        formatAttributes(attributes), joinTypes(all),
                        joinTypes(results)),
                all, results);
}

} // namespace opk::tester
