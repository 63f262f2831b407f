//===- ReductionRecipes.cpp - Ops whose elements meet ---------------------===//

#include "Recipes.h"

namespace opk::tester {
namespace {

/// The type of `x`, or at times the f32 that a half is computed in.
ElementType drawResultElement(Generator &g, const Value &x) {
  return g.choices.oneIn(3) ? getComputeType(x.spec.type) : x.spec.type;
}

/// Most often the last.
int64_t drawAxis(Generator &g, const Value &x) {
  return x.getRank() - 1 -
         (g.choices.oneIn(2) ? g.choices.below(x.getRank()) : 0);
}

/// Draws `keepdim`, and gives `shape` without `axes`.
Shape reduce(Generator &g, Op &op, Shape shape, ArrayRef<int64_t> axes) {
  bool keepdim = g.choices.oneIn(2);
  if (keepdim)
    op.set("keepdim", true);
  for (int64_t axis : axes)
    shape[axis] = keepdim ? 1 : -1;
  llvm::erase(shape, -1);
  return shape;
}

Shape reduceAxes(Generator &g, Op &op, const Value &x) {
  enum : uint8_t { One, Some, All };
  size_t kind = g.choices.weighted({6, 3, 1});
  Shape axes, spelled;
  if (kind == One)
    axes = {drawAxis(g, x)};
  for (int64_t axis = x.getRank(); kind != One && axis--;)
    if (kind == All || g.choices.oneIn(2))
      axes.push_back(axis);
  for (int64_t axis : axes)
    spelled.push_back(g.spellAxis(axis, x.getRank()));
  if (kind != All)
    op.setList("axes", spelled);
  return reduce(g, op, x.spec.shape, axes);
}

/// An operand whose long products are most often in range.
Value chooseFactors(Generator &g, const Elements &elements) {
  Value x = g.choose(elements, 1, Fill::Factors);
  return g.choices.oneIn(2) ? g.create(x.spec, Fill::Factors) : x;
}

//===----------------------------------------------------------------------===//
// Reductions
//===----------------------------------------------------------------------===//

void addReduction(Generator &g) {
  auto name = g.choices.pick<StringRef>(
      {"sum", "sum", "max", "min", "mean", "prod", "any", "all"});
  Value x = name == "prod" ? chooseFactors(g, numbers)
                           : g.choose(name == "sum"    ? numbers
                                      : name == "mean" ? floats
                                                       : anyElements,
                                      1);
  Op op(g, ("reduce_" + name).str(), {x});
  Shape shape = reduceAxes(g, op, x);
  op.emit(
      {name == "any" || name == "all" ? I1 : drawResultElement(g, x), shape});
}

void addReductionWithGradient(Generator &g) {
  bool isNorm = g.choices.oneIn(2);
  Value x = g.choose(floats, 1);
  Op op(g, isNorm ? "p_norm" : "logsumexp", {x});
  if (isNorm)
    op.giveReal("p", g.choices.pick<double>(
                         {2, 1, 3, 0, 0.5, 1.5, -1, INFINITY, -INFINITY}));
  Shape shape = reduceAxes(g, op, x);
  Value out = op.emit({drawResultElement(g, x), shape});
  if (g.choices.oneIn(2))
    op.on(isNorm ? "p_norm_grad" : "logsumexp_grad",
          {x, out, g.obtain(out.spec)})
        .emit(x.spec);
}

void addSoftmax(Generator &g) {
  Value x = g.choose(floats, 1);
  Op(g, "softmax", {x})
      .set("axis", g.spellAxis(drawAxis(g, x), x.getRank()))
      .drawFlag("log")
      .emit({drawResultElement(g, x), x.spec.shape});
}

void addSelection(Generator &g) {
  auto name =
      g.choices.pick<StringRef>({"argmax", "argmin", "kthvalue", "kthvalue"});
  Value x = g.chooseNonEmpty(numbers);
  int64_t axis = drawAxis(g, x), extent = x.spec.shape[axis];
  Op op(g, name, {x});
  op.set("axis", g.spellAxis(axis, x.getRank()));
  Shape shape = reduce(g, op, x.spec.shape, axis);
  if (name != "kthvalue") {
    op.emit({I64, shape});
    return;
  }
  int64_t k =
      1 + g.choices.below(g.choices.oneIn(2) ? extent
                                             : std::min<int64_t>(extent, 4));
  op.giveInteger("k", g.choices.oneIn(2) ? extent + 1 - k : k)
      .emitAll({{x.spec.type, shape}, {I64, shape}});
}

void addOrdering(Generator &g) {
  Value x = g.choose(anyElements, 1);
  int64_t axis = drawAxis(g, x);
  Shape shape = x.spec.shape;
  bool sorts = g.choices.oneIn(2);
  Op op(g, sorts ? "sort" : "top_k", {x});
  if (!sorts)
    op.giveInteger("k", shape[axis] =
                            shape[axis] == 0 ? 0 : g.drawExtent(shape[axis]));
  op.set("axis", g.spellAxis(axis, x.getRank()))
      .set(sorts ? "descending" : "largest", g.choices.oneIn(2))
      .emitAll({{x.spec.type, shape}, {I64, shape}});
}

void addSample(Generator &g) {
  // Each row has a block of threads, which the emulator runs one at a time.
  constexpr int64_t maxRows = 256;
  std::optional<Value> logits = g.find(floats, [](const Shape &shape) {
    return !shape.empty() && getBulk(ArrayRef(shape).drop_back()) <= maxRows;
  });
  if (!logits)
    logits = g.create(
        {g.drawElement(floats), {g.drawExtent(9), g.drawShape(1, 4).front()}});
  Shape rows(ArrayRef(logits->spec.shape).drop_back());
  auto createShares = [&](const Shape &shape) {
    host::Tensor shares = drawIndices(g.choices, {I32, shape}, 0, 999),
                 result({F32, shape});
    for (int64_t i = 0; i < result.size(); ++i)
      result.setFloat(i, std::clamp(shares.getNumber(i), 0.0, 999.0) / 1000);
    return g.create(result);
  };
  Op op(g, "sample", {*logits, createShares(rows)});
  if (g.choices.oneIn(2))
    op.pass("top_k",
            g.obtainPart({g.choices.pick<ElementType>({I32, I64}), rows}));
  if (g.choices.oneIn(2))
    op.pass("top_p", createShares(g.choices.oneIn(2) ? rows : Shape()));
  op.emit({I64, rows});
}

//===----------------------------------------------------------------------===//
// Norms
//===----------------------------------------------------------------------===//

/// What the ops on rows have in common.
class Norm {
public:
  explicit Norm(Generator &g)
      : g(g), x(g.choose(floats, 1)), axis(drawAxis(g, x)),
        epsilon(g.choices.pick<double>({1e-5, 0.25})) {}

  std::optional<Value> drawParameter() {
    if (!g.choices.oneIn(2))
      return std::nullopt;
    ElementType element = g.choices.oneIn(4) ? F32 : x.spec.type;
    return g.obtain({element, g.choices.oneIn(2) ? getFlatRow() : getRow()});
  }

  Op start(StringRef name, Values operands, const std::optional<Value> &scale,
           const std::optional<Value> &bias = std::nullopt) {
    Op op(g, name, std::move(operands));
    if (scale)
      op.pass("scale", *scale);
    if (bias)
      op.pass("bias", *bias);
    return op.giveReal("epsilon", epsilon)
        .set("begin_norm_axis", g.spellAxis(axis, x.getRank()));
  }

  Shape getRow() const {
    return Shape(ArrayRef(x.spec.shape).drop_front(axis));
  }
  Shape getFlatRow() const { return {host::countElements(getRow())}; }
  TensorSpec getStatistics() const {
    return {getComputeType(x.spec.type),
            Shape(ArrayRef(x.spec.shape).take_front(axis))};
  }

  Generator &g;
  Value x;
  int64_t axis;
  double epsilon;
};

void addMoments(Generator &g) {
  Value x = g.choose(floats, 1);
  Op op(g, "moments", {x});
  TensorSpec result = {getComputeType(x.spec.type), reduceAxes(g, op, x)};
  op.emitAll({result, result});
}

void addRmsNorm(Generator &g) {
  Norm norm(g);
  norm.start("rms_norm", {norm.x}, norm.drawParameter()).emit(norm.x.spec);
}

Values emitLayerNorm(Norm &norm, const std::optional<Value> &scale) {
  return norm.start("layer_norm", {norm.x}, scale, norm.drawParameter())
      .emitAll({norm.x.spec, norm.getStatistics(), norm.getStatistics()});
}

void addLayerNorm(Generator &g) {
  Norm norm(g);
  emitLayerNorm(norm, norm.drawParameter());
}

void addLayerNormGrad(Generator &g) {
  Norm norm(g);
  std::optional<Value> scale = norm.drawParameter();
  Values operands =
      g.choices.oneIn(3)
          ? emitLayerNorm(norm, scale)
          : Values{norm.x, g.obtain(norm.getStatistics()),
                   g.obtain(norm.getStatistics(), Fill::Positive)};
  operands.front() = norm.x;
  operands.push_back(g.obtain(norm.x.spec));
  TensorSpec parameter =
      scale ? scale->spec : TensorSpec{norm.x.spec.type, norm.getFlatRow()};
  norm.start("layer_norm_grad", operands, scale)
      .emitAll({norm.x.spec, parameter, parameter});
}

//===----------------------------------------------------------------------===//
// Scans, counts and matrices
//===----------------------------------------------------------------------===//

void addCumSum(Generator &g) {
  Value x = g.choose(numbers, 1);
  Op op(g, "cumsum", {x});
  op.set("axis", g.spellAxis(drawAxis(g, x), x.getRank()));
  op.drawFlag("exclusive").drawFlag("reverse").emit(x.spec);
}

void addCumProd(Generator &g) {
  Value x = chooseFactors(g, numbers);
  Op op(g, "cumprod", {x});
  op.set("axis", g.spellAxis(drawAxis(g, x), x.getRank()));
  Value out = op.drawFlag("exclusive").drawFlag("reverse").emit(x.spec);
  if (isFloat(x.spec.type) && g.choices.oneIn(2))
    op.on("cumprod_grad", {x, out, g.obtain(x.spec)}).emit(x.spec);
}

void addHistogram(Generator &g) {
  Op op(g, "histogram", {g.choose(numbers)});
  auto bins = g.choices.pick<int64_t>({7, 1, 100, 256, 5000, 70000});
  op.giveInteger("bins", bins);
  enum : uint8_t { Whole, Fractional, OfTheData };
  if (int64_t bounds = g.choices.below(OfTheData + 1); bounds == Whole)
    op.giveInteger("min", -3).giveInteger("max", 11);
  else if (bounds == Fractional)
    op.giveReal("min", -1.25).giveReal("max", 2.5);
  op.emit({I64, {bins}});
}

Value chooseMatrices(Generator &g, bool areSquare) {
  constexpr int64_t maxExtent = 72, maxWork = 1 << 21;
  auto fits = [&](const Shape &shape) {
    if (shape.size() < 2 || (areSquare && shape.back() != shape.end()[-2]))
      return false;
    int64_t extent = std::max(shape.back(), shape.end()[-2]);
    return extent <= maxExtent && extent * getBulk(shape) <= maxWork;
  };
  if (std::optional<Value> found = g.find(floats, fits))
    return *found;
  int64_t limit = std::min(maxExtent, int64_t(std::sqrt(g.getRoom(1))));
  int64_t rows = g.drawExtent(limit);
  int64_t columns = areSquare ? rows : g.drawExtent(limit);
  Shape shape = g.drawShape(g.choices.below(3), 8 * getBulk({rows, columns}));
  shape.append({rows, columns});
  Value x = g.create({g.drawElement(floats), shape}, Fill::Invertible);
  if (g.choices.oneIn(2))
    return Op(g, "add", {x, x}).emit(x.spec);
  return x;
}

void addInverse(Generator &g) {
  Value x = chooseMatrices(g, /*areSquare=*/true);
  Op(g, "inverse", {x}).emit(x.spec);
}

void addMatrixRank(Generator &g) {
  bool isHermitian = g.choices.oneIn(3);
  Value x = chooseMatrices(g, isHermitian);
  Shape batch(ArrayRef(x.spec.shape).drop_back(2));
  Op op(g, "matrix_rank", {x});
  enum : uint8_t { None, EachMatrix, Absolute, Relative };
  if (int64_t bound = g.choices.below(Relative + 1); bound == EachMatrix)
    op.pass("tol", g.obtainPart({g.drawElement(floats), batch}));
  else if (bound != None)
    op.giveReal(bound == Absolute ? "atol" : "rtol", 0.015625);
  op.set("hermitian", isHermitian).emit({I64, batch});
}

} // namespace

Recipes getReductionRecipes() {
  return {{18, addReduction},    {8, addReductionWithGradient},
          {5, addSoftmax},       {7, addSelection},
          {3, addRmsNorm},       {4, addLayerNorm},
          {3, addLayerNormGrad}, {5, addCumProd},
          {3, addHistogram},     {2, addInverse},
          {2, addMatrixRank},    {4, addCumSum},
          {6, addOrdering},      {3, addSample},
          {4, addMoments}};
}

} // namespace opk::tester
