//===- GlueTest.cpp - Every elementwise op of arith and math --------------===//

#include "Harness.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

namespace opk::test {
namespace {

/// An op on `%x`, `%y` and `%z`, whose type is `!t`. `!i1`, `!f32` and so on
/// are tensors of the same shape.
struct Glue {
  std::string text;
  std::vector<std::string> results = {"!t"};
};

/// Each of `names`, applied to `operands`.
std::vector<Glue> each(const std::string &names, const std::string &operands,
                       const std::string &result = "!t") {
  std::vector<Glue> ops;
  for (llvm::StringRef name : llvm::split(names, ' '))
    ops.push_back({name.str() + " " + operands + " : !t", {result}});
  return ops;
}

Glue convert(const std::string &name, ElementType to) {
  std::string result = "!" + getName(to).str();
  return {name + " %x : !t to " + result, {result}};
}

auto getArithTypes() {
  return llvm::make_filter_range(host::allElementTypes,
                                 std::not_fn(host::isStorageType));
}

/// Runs all of `ops` in one program, on every pair of special values and on
/// random ones.
void checkGlue(ElementType type, const std::vector<Glue> &ops) {
  Tensors special = combine({getSpecialValues(type), getSpecialValues(type)});
  int64_t length = special[0].size();
  std::string extents = formatExtents({length}), text, body;
  for (ElementType alias : host::allElementTypes)
    text +=
        ("!" + getName(alias) + " = tensor<" + extents + getName(alias) + ">\n")
            .str();

  std::vector<std::string> values, types;
  for (auto [i, op] : llvm::enumerate(ops)) {
    std::string name = "%r" + std::to_string(i);
    body += "  " + name + ":" + std::to_string(op.results.size()) + " = " +
            op.text + " // Result " + std::to_string(values.size()) + ".\n";
    for (auto [j, result] : llvm::enumerate(op.results)) {
      values.push_back(name + "#" + std::to_string(j));
      types.push_back(result);
    }
  }
  text += "!t = tensor<" + extents +
          "$T>\nfunc.func @f(%x: !t, %y: !t, %z: !t) -> (" +
          llvm::join(types, ", ") + ") {\n" + body + "  return " +
          llvm::join(values, ", ") + " : " + llvm::join(types, ", ") + "\n}";

  Program program(text, type);
  check(program, {special[0], special[1], random({length}, type)});
  check(
      program,
      {random({length}, type), random({length}, type), random({length}, type)},
      misaligned);
}

OPK_TYPED_SUITE(FloatGlue, F16, BF16, F32, F64);

TEST_P(FloatGlue, Arithmetic) {
  checkGlue(type,
            each("arith.addf arith.subf arith.mulf arith.divf arith.remf "
                 "arith.maximumf arith.minimumf arith.maxnumf arith.minnumf "
                 "math.copysign",
                 "%x, %y"));
  std::vector<Glue> ops =
      each("arith.negf math.absf math.ceil math.floor math.round "
           "math.roundeven math.trunc math.sqrt math.rsqrt",
           "%x");
  ops.push_back({"math.fma %x, %y, %z : !t"});
  ops.push_back({"math.clampf %z to [%x, %y] : !t"});
  checkGlue(type, ops);
}

TEST_P(FloatGlue, ExponentialsAndLogarithms) {
  checkGlue(type, each("math.exp math.exp2 math.expm1 math.log math.log2 "
                       "math.log10 math.log1p math.cbrt math.erf math.erfc",
                       "%x"));
  checkGlue(type, each("math.powf math.atan2", "%x, %y"));
}

TEST_P(FloatGlue, Trigonometry) {
  std::vector<Glue> ops =
      each("math.sin math.cos math.tan math.asin math.acos math.atan", "%x");
  ops.push_back({"math.sincos %y : !t", {"!t", "!t"}});
  checkGlue(type, ops);
  checkGlue(type, each("math.sinh math.cosh math.tanh math.asinh math.acosh "
                       "math.atanh",
                       "%x"));
}

TEST_P(FloatGlue, ComparisonsAndConversions) {
  std::vector<Glue> ops =
      each("math.isnan math.isinf math.isfinite math.isnormal", "%x", "!i1");
  for (std::string predicate :
       {"false", "oeq", "ogt", "oge", "olt", "ole", "one", "ord", "ueq", "ugt",
        "uge", "ult", "ule", "une", "uno", "true"})
    ops.push_back({"arith.cmpf " + predicate + ", %x, %y : !t", {"!i1"}});
  checkGlue(type, ops);

  ops.clear();
  for (ElementType to : getArithTypes()) {
    if (!isFloat(to))
      ops.insert(ops.end(),
                 {convert("arith.fptosi", to), convert("arith.fptoui", to)});
    if (to != type && getBitWidth(to) == getBitWidth(type))
      ops.push_back(convert("arith.bitcast", to));
    else if (to != type && isFloat(to))
      ops.push_back(convert(
          getBitWidth(to) > getBitWidth(type) ? "arith.extf" : "arith.truncf",
          to));
  }
  checkGlue(type, ops);
}

TEST_P(FloatGlue, IntegerPowersAndSignedZeros) {
  Program program(R"(
    !t = tensor<?x$T>
    func.func @f(%x: !t, %n: tensor<?xi32>) -> (!t, !t, !t) {
      %power = math.fpowi %x, %n : !t, tensor<?xi32>
      %negated = arith.negf %x : !t
      %least = arith.minimumf %x, %negated : !t
      %most = arith.maximumf %x, %negated : !t
      return %power, %least, %most : !t, !t, !t
    })",
                  type);
  check(program, combine({getSpecialValues(type),
                          filled({6}, I32, {0, 1, 2, 7, -1, -4})}));
  Report report =
      check(program, {filled({2}, type, {0.0, -0.0}), random({2}, I32)});
  ASSERT_TRUE(report);
  EXPECT_EQ(report.outcome.results[1], filled({2}, type, {-0.0}));
  EXPECT_EQ(report.outcome.results[2], filled({2}, type, {0.0}));
}

TEST_P(FloatGlue, PowersTakeAnyInteger) {
  for (ElementType exponent : {I1, I8, I32, I64}) {
    Program program(llvm::formatv(R"(
      func.func @f(%x: tensor<?x$T>, %n: tensor<?x{0}>) -> tensor<?x$T> {{
        %y = math.fpowi %x, %n : tensor<?x$T>, tensor<?x{0}>
        return %y : tensor<?x$T>
      })",
                                  getName(exponent)),
                    type);
    check(program,
          combine({getSpecialValues(type), getSpecialValues(exponent)}));
    if (exponent == I64)
      EXPECT_EQ(check(program, {filled({2}, type, {-1}),
                                Tensor::fromIntegers(
                                    {I64, {2}}, {INT64_MAX, INT64_MIN})})[0],
                (Numbers{-1, 1}));
    // Products would lose more than the bound allows.
    if (exponent == I32)
      check(program, combine({filled({2}, type, {1.0001, 0.9999}),
                              filled({2}, I32, {100001, -77777})}));
  }
}

TEST_P(FloatGlue, SmallConstantPowers) {
  for (int exponent : {0, 1, 2, 7, 32, 33, -1, -2, -32})
    check(Program(llvm::formatv(R"(
      func.func @f(%x: tensor<?x$T>) -> tensor<?x$T> {{
        %i0 = arith.constant 0 : index
        %size = tensor.dim %x, %i0 : tensor<?x$T>
        %n = arith.constant {0} : i32
        %all = tensor.splat %n[%size] : tensor<?xi32>
        %y = math.fpowi %x, %all : tensor<?x$T>, tensor<?xi32>
        return %y : tensor<?x$T>
      })",
                                exponent),
                  type),
          {getSpecialValues(type)});
}

/// Constants, so that LLVM can see the results to be undefined.
TEST(Glue, AnUnspecifiedIntegerIsStillAnInteger) {
  for (std::string op :
       {"arith.fptosi %huge : tensor<5xf32> to !t",
        "arith.fptoui %huge : tensor<5xf32> to !t",
        "arith.shli %width, %width : !t", "arith.shrui %width, %width : !t"}) {
    Program program(R"(
      !t = tensor<5xi32>
      func.func @f() -> (tensor<5xi1>, tensor<5xf32>) {
        %huge = arith.constant dense<1.0e30> : tensor<5xf32>
        %width = arith.constant dense<32> : !t
        %any = )" + op +
                    R"(
        %low = arith.trunci %any : !t to tensor<5xi1>
        %hot = opk.one_hot %any {depth = 1, allow_out_of_range = true}
            : (!t) -> tensor<5x1xf32>
        %flat = opk.reshape %hot {shape = [5]} : (tensor<5x1xf32>) -> tensor<5xf32>
        return %low, %flat : tensor<5xi1>, tensor<5xf32>
      })");
    for (double hot : check(program, {})[1])
      EXPECT_TRUE(hot == 0 || hot == 1) << op;
  }
}

TEST(Glue, AScalarQuotientThatOverflowsWraps) {
  for (std::string op : {"divsi", "ceildivsi", "floordivsi", "remsi"}) {
    Program program(R"(
      func.func @f(%a: i64, %b: i64) -> tensor<1xi32> {
        %x = arith.trunci %a : i64 to i32
        %y = arith.trunci %b : i64 to i32
        %z = arith.)" +
                    op + R"( %x, %y : i32
        %all = tensor.splat %z : tensor<1xi32>
        return %all : tensor<1xi32>
      })");
    auto get = [&](int64_t x, int64_t y) {
      return check(program, withScalars({}, {x, y}))[0][0];
    };
    bool isRemainder = op == "remsi";
    EXPECT_EQ(get(INT32_MIN, -1), isRemainder ? 0 : INT32_MIN) << op;
    EXPECT_EQ(get(6, -1), isRemainder ? 0 : -6) << op;
    EXPECT_EQ(get(6, -3), isRemainder ? 0 : -2) << op;
  }
}

OPK_TYPED_SUITE(IntegerGlue, I1, I8, I32, I64);

TEST_P(IntegerGlue, Arithmetic) {
  checkGlue(type,
            each("arith.addi arith.subi arith.muli arith.andi arith.ori "
                 "arith.xori arith.minsi arith.minui arith.maxsi arith.maxui "
                 "arith.shli arith.shrsi arith.shrui",
                 "%x, %y"));
  std::vector<Glue> ops =
      each("math.absi math.ctlz math.cttz math.ctpop", "%x");
  ops.insert(ops.end(),
             {{"math.ipowi %x, %y : !t"},
              {"arith.addui_extended %x, %y : !t, !i1", {"!t", "!i1"}},
              {"arith.mulsi_extended %x, %y : !t", {"!t", "!t"}},
              {"arith.mului_extended %x, %y : !t", {"!t", "!t"}}});
  checkGlue(type, ops);
}

TEST_P(IntegerGlue, Division) {
  checkGlue(type, each("arith.divsi arith.divui arith.remsi arith.remui "
                       "arith.ceildivsi arith.ceildivui arith.floordivsi",
                       "%x, %y"));
}

TEST_P(IntegerGlue, ComparisonsAndConversions) {
  std::vector<Glue> ops;
  for (std::string predicate :
       {"eq", "ne", "slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge"})
    ops.push_back({"arith.cmpi " + predicate + ", %x, %y : !t", {"!i1"}});
  ops.push_back({"arith.select %r2#0, %y, %z : !i1, !t"});
  checkGlue(type, ops);

  ops.clear();
  for (ElementType to : getArithTypes()) {
    if (isFloat(to))
      ops.insert(ops.end(),
                 {convert("arith.sitofp", to), convert("arith.uitofp", to)});
    else if (getBitWidth(to) > getBitWidth(type))
      ops.insert(ops.end(),
                 {convert("arith.extsi", to), convert("arith.extui", to)});
    else if (to != type)
      ops.push_back(convert("arith.trunci", to));
    if (isFloat(to) && getBitWidth(to) == getBitWidth(type))
      ops.push_back(convert("arith.bitcast", to));
  }
  checkGlue(type, ops);
}

} // namespace
} // namespace opk::test
