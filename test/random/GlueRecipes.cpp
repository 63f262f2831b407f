//===- GlueRecipes.cpp - The upstream ops that a program may have ---------===//

#include "Recipes.h"

namespace opk::tester {
namespace {

using Names = std::vector<StringRef>;

/// An op that is written `name operands : type`.
Values emitGlue(Generator &g, const llvm::Twine &name, const Values &operands,
                const Values &results) {
  return g.emit(name + " " + joinNames(operands) + " : " + operands[0].type,
                operands, results);
}

Value apply(Generator &g, StringRef name, const Values &operands) {
  return emitGlue(g, name, operands, {operands[0]})[0];
}

void addFloatFunction(Generator &g) {
  Value x = g.choose(floats);
  apply(g, g.choices.pick(Names{"arith.negf", "math.absf",  "math.ceil",
                                "math.floor", "math.round", "math.roundeven",
                                "math.trunc", "math.asinh", "math.atan",
                                "math.cbrt",  "math.cos",   "math.cosh",
                                "math.erf",   "math.erfc",  "math.exp",
                                "math.exp2",  "math.expm1", "math.sin",
                                "math.sinh",  "math.tan",   "math.tanh"}),
        {x});
}

/// A function that is not defined everywhere, most often after one that leads
/// into its domain.
void addPartialFunction(Generator &g) {
  Value x = g.choose(floats);
  auto [first, second] = g.choices.pick<std::pair<StringRef, StringRef>>(
      {{"math.absf", "math.sqrt"},
       {"math.absf", "math.rsqrt"},
       {"math.absf", "math.log"},
       {"math.absf", "math.log2"},
       {"math.absf", "math.log10"},
       {"math.absf", "math.log1p"},
       {"math.sin", "math.asin"},
       {"math.sin", "math.acos"},
       {"math.sin", "math.atanh"},
       {"math.cosh", "math.acosh"}});
  apply(g, second, {g.choices.oneIn(8) ? x : apply(g, first, {x})});
}

void addFloatArithmetic(Generator &g) {
  Value x = g.choose(floats);
  StringRef name = g.choices.pick(
      Names{"arith.addf", "arith.subf", "arith.mulf", "arith.divf",
            "arith.remf", "arith.minimumf", "arith.maximumf", "arith.minnumf",
            "arith.maxnumf", "math.copysign", "math.atan2", "math.powf"});
  Value y = g.obtainLike(x, name == "math.powf" ? Fill::Positive : Fill::Any);
  apply(g, name, {y, x});
}

void addRareFloatOp(Generator &g) {
  Value x = g.choose(floats);
  enum : uint8_t { Fma, Clamp, SineAndCosine, Power, Class };
  switch (g.choices.below(Class + 1)) {
  case Fma:
    apply(g, "math.fma", {x, g.obtainLike(x), g.obtainLike(x)});
    return;
  case Clamp: {
    Value high = g.obtainLike(x, Fill::Positive);
    Value low = apply(g, "arith.negf", {high});
    g.emit(formatv("math.clampf {0} to [{1}, {2}] : {3}", x.name, low.name,
                   high.name, x.type),
           {x, low, high}, {x});
    return;
  }
  case SineAndCosine:
    emitGlue(g, "math.sincos", {x}, {x, x});
    return;
  case Power: {
    Value like = x.withElements(I32);
    Values operands = {
        x, g.cast(g.create(drawIndices(g.choices, like.spec, -2, 3)), like)};
    g.emit("math.fpowi " + joinNames(operands) + " : " + joinTypes(operands),
           operands, {x});
    return;
  }
  default:
    emitGlue(g,
             g.choices.pick(Names{"math.isnan", "math.isinf", "math.isfinite",
                                  "math.isnormal"}),
             {x}, {x.withElements(I1)});
  }
}

void addIntegerArithmetic(Generator &g) {
  Value x = g.choose(g.choices.oneIn(6) ? Elements{I1} : integers);
  StringRef name = g.choices.pick(Names{
      "arith.addi", "arith.subi", "arith.muli", "arith.andi", "arith.ori",
      "arith.xori", "arith.minsi", "arith.minui", "arith.maxsi", "arith.maxui",
      "arith.divsi", "arith.divui", "arith.remsi", "arith.remui",
      "arith.ceildivsi", "arith.ceildivui", "arith.floordivsi"});
  apply(g, name, {x, g.obtainLike(x)});
}

void addRareIntegerOp(Generator &g) {
  Value x = g.choose(integers);
  enum : uint8_t { Unary, WithCount, Product, Carry };
  switch (g.choices.weighted({2, 2, 1, 1})) {
  case Unary:
    apply(g,
          g.choices.pick(
              Names{"math.absi", "math.ctlz", "math.cttz", "math.ctpop"}),
          {x});
    return;
  case WithCount: {
    Value count = g.cast(g.create(drawIndices(g.choices, x.spec, 0, 7)), x);
    apply(g,
          g.choices.pick(
              Names{"arith.shli", "arith.shrsi", "arith.shrui", "math.ipowi"}),
          {x, count});
    return;
  }
  case Product: {
    Value y = g.obtainLike(x);
    emitGlue(
        g,
        g.choices.pick(Names{"arith.mulsi_extended", "arith.mului_extended"}),
        {x, y}, {x, x});
    return;
  }
  default: {
    Values operands = {x, g.obtainLike(x)}, results = {x, x.withElements(I1)};
    g.emit("arith.addui_extended " + joinNames(operands) + " : " +
               joinTypes(results),
           operands, results);
  }
  }
}

void addComparison(Generator &g) {
  Value x = g.choose(anyElements), y = g.obtainLike(x);
  bool isReal = isFloat(x.spec.type);
  StringRef predicate = g.choices.pick(
      isReal ? Names{"olt", "ole", "ogt", "oge", "oeq", "one", "ord", "ult",
                     "ule", "ugt", "uge", "ueq", "une", "uno"}
             : Names{"slt", "sle", "sgt", "sge", "eq", "ne", "ult", "ule",
                     "ugt", "uge"});
  emitGlue(g, (isReal ? "arith.cmpf " : "arith.cmpi ") + predicate + ",",
           {x, y}, {x.withElements(I1)});
}

void addSelect(Generator &g) {
  Value x = g.choose(anyElements);
  Value mask = g.obtainLike(x.withElements(I1));
  Values operands = {mask, x, g.obtainLike(x)};
  g.emit("arith.select " + joinNames(operands) + " : " + joinTypes({mask, x}),
         operands, {x});
}

void addConversion(Generator &g) {
  Value x = g.choose(anyElements);
  Elements others = anyElements;
  llvm::erase(others, x.spec.type);
  ElementType to = g.choices.pick(others);
  StringRef name = getBitWidth(to) == getBitWidth(x.spec.type) ? "bitcast"
                   : isFloat(x.spec.type) && !isFloat(to)      ? "fptoui"
                                                               : "";
  if (name.empty() || !g.choices.oneIn(2)) {
    g.convert(x, to);
    return;
  }
  if (name == "fptoui")
    x = apply(g, "math.absf", {x});
  Value y = x.withElements(to);
  g.emit(formatv("arith.{0} {1} : {2} to {3}", name, x.name, x.type, y.type), x,
         {y});
}

/// Other recipes convert a storage type first, so this one also moves it.
void addElementCast(Generator &g) {
  auto castTo = [&](const Value &x, ElementType to) {
    return Op(g, "cast", {x}).drawFlag("saturate").emit({to, x.spec.shape});
  };
  Value x = g.choose(anyElements);
  if (g.choices.oneIn(2)) {
    x = castTo(x, g.choices.pick(Elements{UI8, F8E4M3FN, F8E5M2}));
    if (g.choices.oneIn(3))
      x = Op(g, "transpose", {x})
              .emit({x.spec.type, Shape(llvm::reverse(x.spec.shape))});
  }
  castTo(x, g.choices.pick(anyElements));
}

void addCast(Generator &g) {
  Value x = g.choose(anyElements, 1);
  Shape declared = x.spec.shape;
  for (int64_t &extent : declared)
    extent = g.choices.oneIn(2) ? -1 : extent;
  g.cast(x, makeTensor(x.spec, declared));
}

/// Scales a tensor by a number that the host gives.
void addSplat(Generator &g) {
  Value x = g.choose(floats), number = g.getHostReal(0.75);
  if (x.spec.type != F64) {
    Value narrow = makeScalar(x.spec.type);
    number = g.emit("arith.truncf " + number.name + " : f64 to " + narrow.type,
                    number, {narrow})[0];
  }
  Values operands;
  Shape declared = x.spec.shape;
  for (int64_t &extent : declared) {
    if (!g.drawIsDynamic())
      continue;
    Value size = g.getHostInteger(std::exchange(extent, -1));
    if (size.type != "index")
      size = g.emit("arith.index_cast " + size.name + " : i64 to index", size,
                    {makeScalar(I64, "index")})[0];
    operands.push_back(size);
  }
  std::string sizes = operands.empty() ? "" : "[" + joinNames(operands) + "]";
  operands.push_back(number);
  Value splat = makeTensor(x.spec, declared);
  splat = g.emit("tensor.splat " + number.name + sizes + " : " + splat.type,
                 operands, {splat})[0];
  Op(g, "mul", {x, splat}).emit(x.spec);
}

} // namespace

Recipes getGlueRecipes() {
  return {{5, addFloatFunction},
          {2, addPartialFunction},
          {4, addFloatArithmetic},
          {2, addRareFloatOp},
          {3, addIntegerArithmetic},
          {2, addRareIntegerOp},
          {2, addComparison},
          {1, addSelect},
          {3, addConversion},
          {3, addElementCast},
          {1, addCast},
          {1, addSplat}};
}

} // namespace opk::tester
