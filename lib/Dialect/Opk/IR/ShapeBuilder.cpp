//===- ShapeBuilder.cpp - What shape rules are written with ---------------===//

#include "opk/Dialect/Opk/IR/ShapeBuilder.h"

#include "opk/Dialect/Opk/IR/OpkOps.h"

#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::opk;

SmallVector<Shape> ShapeBuilder::fail(const Twine &message) {
  if (!std::exchange(hasFailed, true))
    current->emitOpError(message);
  return {};
}

void ShapeBuilder::require(Expr condition, const Twine &message,
                           ArrayRef<Expr> values) {
  if (condition.isTrue())
    return;
  if (!condition.isFalse())
    return defer(condition, message, values);

  std::string text = message.str();
  for (auto [i, value] : llvm::enumerate(values)) {
    std::string placeholder = "{" + std::to_string(i) + "}";
    std::optional<int64_t> number = value.getConstant();
    if (size_t at = text.find(placeholder); at != std::string::npos)
      text.replace(at, placeholder.size(),
                   number ? std::to_string(*number) : "?");
  }
  fail(text);
}

Expr ShapeBuilder::number(StringRef name, Attribute attribute, Value operand,
                          Expr fallback) {
  if (attribute && operand)
    fail("has " + name + " both as an attribute and as an operand");
  if (operand) {
    Expr value = scalar(operand);
    return value.isFloat() ? value : value.to(b.getIndexType());
  }
  if (auto integer = dyn_cast_if_present<IntegerAttr>(attribute))
    return constant(integer.getInt());
  if (attribute)
    return Expr::floatConstant(b, b.getF64Type(),
                               cast<FloatAttr>(attribute).getValueAsDouble());
  if (!fallback.isNull())
    return fallback;
  fail("needs " + name + ", as an attribute or as an operand");
  return constant(1);
}

Expr ShapeBuilder::real(StringRef name, Attribute attribute, Value operand,
                        double fallback) {
  Type f64 = b.getF64Type();
  return number(name, attribute, operand, Expr::floatConstant(b, f64, fallback))
      .to(f64);
}

Shape ShapeBuilder::integers(StringRef name, ArrayAttr attribute,
                             ValueRange operands,
                             std::optional<Shape> fallback) {
  if (!attribute && operands.empty() && fallback)
    return *fallback;
  if (bool(attribute) != operands.empty())
    fail("needs " + name + " either as an attribute or as operands");
  Shape list;
  for (Attribute entry :
       attribute ? attribute.getValue() : ArrayRef<Attribute>())
    list.push_back(number(name, entry, {}));
  for (Value operand : operands)
    list.push_back(number(name, {}, operand));
  return list;
}

Expr ShapeBuilder::requireEqual(Expr x, Expr y, const Twine &message) {
  if (x.isSameAs(y))
    return x;
  require(eq(x, y), message, {x, y});
  unify(x, y);
  return y.getConstant() ? y : x;
}

Shape ShapeBuilder::requireSame(ArrayRef<Expr> x, ArrayRef<Expr> y,
                                const Twine &xName, const Twine &yName) {
  Shape shape(x);
  if (x.size() != y.size()) {
    fail(xName + " has rank " + Twine(x.size()) + ", but " + yName +
         " has rank " + Twine(y.size()));
    return shape;
  }
  for (auto [i, extent] : llvm::enumerate(shape))
    extent = requireEqual(extent, y[i],
                          xName + " has extent {0} in dimension " + Twine(i) +
                              ", but " + yName + " has {1}");
  return shape;
}

Shape ShapeBuilder::requireFits(ArrayRef<Expr> shape, Type type,
                                const Twine &name) {
  Shape declared;
  for (auto [i, extent] : llvm::enumerate(cast<ShapedType>(type).getShape()))
    declared.push_back(ShapedType::isDynamic(extent) && i < shape.size()
                           ? shape[i]
                           : constant(extent));
  return requireSame(shape, declared, name, "its declared type");
}

Expr ShapeBuilder::broadcast(Expr x, Expr y, int64_t dimension) {
  if (x.isSameAs(y) || y.is(1))
    return x;
  if (x.is(1))
    return y;
  std::string message = ("operands do not broadcast: they have extents {0} and "
                         "{1} in dimension " +
                         Twine(dimension) + " of the result")
                            .str();
  if (!mayBeOne(x) && !mayBeOne(y))
    return requireEqual(x, y, message);
  require(eq(x, y) | eq(x, 1) | eq(y, 1), message, {x, y});
  if (!mayBeOne(x))
    return x;
  return mayBeOne(y) ? broadcastDynamic(x, y) : y;
}

void ShapeBuilder::requireAddressable(ArrayRef<Expr> shape) {
  // In f64, which cannot wrap.
  Expr count = Expr::constant(b, b.getF64Type(), 1);
  for (Expr extent : shape)
    count = count * max(extent, 1).to(b.getF64Type());
  require(count <= maxElements, "result would have more than 2^48 elements",
          {});
}

void ShapeBuilder::requireSizes(ArrayRef<Expr> sizes, StringRef name) {
  for (Expr size : sizes)
    require(size >= 0, name + " has the negative size {0}", size);
}

void ShapeBuilder::requireStretches(ArrayRef<Expr> shape, ArrayRef<Expr> target,
                                    const Twine &name,
                                    const Twine &targetName) {
  if (shape.size() > target.size()) {
    fail(name + " has rank " + Twine(shape.size()) +
         ", so it does not broadcast to " + targetName + ", which has rank " +
         Twine(target.size()));
    return;
  }
  for (size_t i = target.size() - shape.size(); i < target.size(); ++i) {
    Expr extent = shape[i + shape.size() - target.size()];
    std::string message =
        (name +
         " has extent {0}, which does not broadcast to the {1} in dimension " +
         Twine(i) + " of " + targetName)
            .str();
    if (mayBeOne(extent))
      require(eq(extent, target[i]) | eq(extent, 1), message,
              {extent, target[i]});
    else
      requireEqual(extent, target[i], message);
  }
}

Shape ShapeBuilder::broadcast(ValueRange tensors) {
  return broadcast(llvm::map_to_vector(
      tensors, [&](Value tensor) { return shapeOf(tensor); }));
}

Shape ShapeBuilder::broadcast(ArrayRef<Shape> shapes) {
  size_t rank = 0;
  for (const Shape &shape : shapes)
    rank = std::max(rank, shape.size());

  Shape result(rank, constant(1));
  for (const Shape &shape : shapes)
    for (size_t i = rank - shape.size(); i < rank; ++i)
      result[i] = broadcast(result[i], shape[i + shape.size() - rank], i);

  // A tensor's own shape is known to be addressable.
  auto isResult = [&](const Shape &shape) {
    return llvm::equal(shape, result,
                       [](Expr x, Expr y) { return x.isSameAs(y); });
  };
  if (llvm::none_of(shapes, isResult))
    requireAddressable(result);
  return result;
}

LogicalResult ShapeBuilder::checkAxis(int64_t axis, int64_t rank,
                                      StringRef name) {
  if (axis >= -rank && axis < rank)
    return success();
  fail(llvm::formatv("{0} {1} is out of range for a tensor of rank {2}", name,
                     axis, rank));
  return failure();
}

LogicalResult ShapeBuilder::checkAxes(ArrayAttr axes, int64_t rank,
                                      StringRef name) {
  llvm::SmallBitVector seen(rank);
  for (IntegerAttr axis : axes.getAsRange<IntegerAttr>()) {
    if (mlir::failed(checkAxis(axis.getInt(), rank, "axis")))
      return failure();
    unsigned dimension = normalizeAxis(axis.getInt(), rank);
    if (seen.test(dimension)) {
      fail(name + " has dimension " + Twine(dimension) + " twice");
      return failure();
    }
    seen.set(dimension);
  }
  return success();
}

Shape ShapeBuilder::shapeAlong(Value tensor, IntegerAttr axis) {
  Shape shape = shapeOf(tensor);
  (void)checkAxis(axis.getInt(), std::ssize(shape), "axis");
  return shape;
}

Shape ShapeBuilder::reduceNonEmpty(Value tensor, IntegerAttr axis,
                                   bool keepdim) {
  Shape input = shapeOf(tensor),
        result = reduce(tensor, b.getArrayAttr({axis}), keepdim);
  if (!failed())
    require(input[normalizeAxis(axis.getInt(), std::ssize(input))] > 0,
            "has no element along axis " + Twine(axis.getInt()), {});
  return result;
}

Shape ShapeBuilder::reduce(Value tensor, std::optional<ArrayAttr> axes,
                           bool keepdim) {
  Shape input = shapeOf(tensor);
  int64_t rank = std::ssize(input);
  if (axes && mlir::failed(checkAxes(*axes, rank, "axes")))
    return {};

  llvm::SmallBitVector reduced = getAxisSet(axes, rank);
  Shape result;
  for (auto [i, extent] : llvm::enumerate(input))
    if (!reduced.test(i) || keepdim)
      result.push_back(reduced.test(i) ? constant(1) : extent);
  return result;
}

llvm::SmallBitVector mlir::opk::getAxisSet(std::optional<ArrayAttr> axes,
                                           int64_t rank) {
  llvm::SmallBitVector set(rank, !axes);
  if (axes)
    for (IntegerAttr axis : axes->getAsRange<IntegerAttr>())
      set.set(normalizeAxis(axis.getInt(), rank));
  return set;
}

namespace {
/// Knows shapes from types alone. Each dynamic extent is an argument of a
/// scratch block, in which the rule builds its expressions.
class TypeShapes : public ShapeBuilder {
public:
  using ShapeBuilder::ShapeBuilder;

  Shape shapeOf(Value tensor) override {
    Shape shape;
    for (int64_t extent : cast<ShapedType>(tensor.getType()).getShape())
      shape.push_back(
          ShapedType::isDynamic(extent)
              ? Expr(b, b.getBlock()->addArgument(b.getIndexType(), b.getLoc()))
              : constant(extent));
    return shape;
  }

  Expr scalar(Value operand) override {
    return {b, b.getBlock()->addArgument(operand.getType(), b.getLoc())};
  }
};
} // namespace

LogicalResult mlir::opk::detail::verifyShapeRule(Operation *op) {
  // A misspelt attribute would otherwise be kept, and silently ignored.
  for (NamedAttribute attribute : op->getDiscardableAttrs())
    if (!attribute.getName().strref().contains('.'))
      return op->emitOpError("has no attribute named ") << attribute.getName();

  Block scratch;
  ImplicitLocOpBuilder b(op->getLoc(), op->getContext());
  b.setInsertionPointToEnd(&scratch);
  TypeShapes shapes(b);
  shapes.setOp(op);
  for (auto [i, shape] :
       llvm::enumerate(cast<ShapeRule>(op).inferShapes(shapes)))
    if (!shapes.failed())
      shapes.requireFits(shape, op->getResult(i).getType(),
                         "result " + Twine(i));
  return failure(shapes.failed());
}
