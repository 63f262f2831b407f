//===- HistogramTest.cpp - opk.histogram ----------------------------------===//

#include "Sweep.h"

namespace opk::test {
namespace {

/// A histogram of a vector, whose three numbers are all host scalars.
class Counter {
public:
  Counter(ElementType type, ElementType boundType)
      : boundType(boundType),
        program(oneOp("opk.histogram %a bins(%b) min(%c) max(%d)",
                      {"?x$T", hostI64, spell(boundType), spell(boundType)},
                      {"?xi64"}),
                type) {}

  /// Without bounds, the range is that of the data.
  Report operator()(const Tensor &x, int64_t bins, double min = 0,
                    double max = 0) const {
    return checkBothWays(program, {x, filled({}, I64, {double(bins)}),
                                   filled({}, boundType, {min}),
                                   filled({}, boundType, {max})});
  }

private:
  static const char *spell(ElementType type) {
    return type == F64 ? hostF64 : hostI64;
  }

  ElementType boundType;
  Program program;
};

/// The element nearest to each edge of a bin, and its two neighbours.
Tensor getEdges(ElementType type, int64_t bins, double min, double max) {
  Numbers values;
  for (int64_t i = 0; i <= bins; ++i) {
    double share = double(i) / double(bins);
    double edge = min * (1 - share) + max * share;
    edge = isFloat(type) ? roundTo(type, edge) : std::round(edge);
    double step = isFloat(type) ? getUlp(type, edge) : 1;
    values.insert(values.end(), {edge - step, edge, edge + step});
  }
  return filled({std::ssize(values)}, type, values);
}

/// `total` in one bin, and nothing in the others.
Numbers onlyIn(int64_t bin, int64_t bins, double total) {
  Numbers counts(bins);
  counts[bin] = total;
  return counts;
}

OPK_TYPED_SUITE(Histogram, F16, BF16, F32, F64, I32, I64);

TEST_P(Histogram, AnyLength) {
  Counter count(type, F64);
  for (int64_t length = 0; length <= 2 * vector + 1; ++length) {
    count(random({length}, type), 7, -1, 2);
    count(random({length}, type), 7);
  }
  count(random({200001}, type), 100);
  count(random({999}, type), 1, -1, 1);
}

TEST_P(Histogram, ValuesOnTheEdges) {
  Counter count(type, F64);
  for (auto [min, max] : {std::pair(0.0, 1.0),
                          {-4.0, 4.0},
                          {0.1, 0.7},
                          {-1000.5, 333.3},
                          {0.0, 100.0},
                          {-7.0, 60000.0}})
    for (int64_t bins : {3, 10, 100, 4099}) {
      Tensor x = getEdges(type, bins, min, max);
      count(x, bins, min, max);
      count(x, bins);
    }
}

TEST_P(Histogram, SpecialValues) {
  Counter count(type, F64);
  count(getSpecialValues(type), 8, -2, 2);
  count(getSpecialValues(type), 5, 0, 100);
  count(randomBits({3000}, type), 1000, -1e30, 3e38);
}

TEST_P(Histogram, EqualElements) {
  Counter count(type, F64);
  for (int64_t length : {1, 1000, 300001}) {
    Tensor x = filled({length}, type, {3});
    EXPECT_EQ(count(x, 7)[0], onlyIn(3, 7, double(length)));
    EXPECT_EQ(count(x, 8, 5, 5)[0], onlyIn(4, 8, double(length)));
    EXPECT_EQ(count(x, 8, -1, 3)[0], onlyIn(7, 8, double(length)));
  }
}

TEST_P(Histogram, StaticShapes) {
  checkStatic({{"opk.histogram %a", {"16x64x$T"}, {"100xi64"}},
               {"opk.histogram %a {bins = 4}", {"$T"}, {"4xi64"}},
               {"opk.histogram %a {bins = 4}", {"3x0x$T"}, {"4xi64"}},
               {"opk.histogram %a {bins = 4096, min = -4, max = 4.0}",
                {"3x7x5001x$T"},
                {"4096xi64"}}},
              type);
}

OPK_TYPED_SUITE(FloatHistogram, F16, BF16, F32, F64);

TEST_P(FloatHistogram, RangesAtBothEndsOfTheType) {
  Counter count(type, F64);
  double largest = getLargest(type), denormal = getUlp(type, 0);
  for (auto [min, max] : {std::pair(-largest, largest),
                          {0.0, largest / 2},
                          {-3 * denormal, 40 * denormal}})
    for (int64_t bins : {2, 100}) {
      count(getEdges(type, bins, min, max), bins, min, max);
      count(filled({5}, type, {max, 0, min, max / 3, NAN}), bins);
    }
}

TEST_P(FloatHistogram, EqualElementsOfAnySize) {
  Counter count(type, F64);
  for (double value : {getLargest(type), -getLargest(type), getUlp(type, 0)})
    EXPECT_EQ(count(filled({9}, type, {value}), 7)[0], onlyIn(3, 7, 9));
}

TEST_P(FloatHistogram, AnInfiniteRangeIsADataError) {
  Counter count(type, F64);
  for (int64_t length : {100, 200001}) {
    Tensor x = random({length}, type);
    x.setFloat(0, NAN);
    EXPECT_EQ(getErrorIndex(count(x, 10)), -1);
    x.setFloat(length - 1, inf);
    EXPECT_EQ(getErrorIndex(count(x, 10)), length - 1);
    x.setFloat(length / 2, -inf);
    EXPECT_EQ(getErrorIndex(count(x, 10)), length / 2);
    EXPECT_EQ(getErrorIndex(count(x, 10, -1, 1)), -1);
    EXPECT_EQ(getErrorIndex(count(filled({length}, type, {inf}), 10)), 0);
    EXPECT_EQ(count(filled({length}, type, {NAN}), 10)[0], Numbers(10));
  }
}

OPK_TYPED_SUITE(IntegerHistogram, I32, I64);

TEST_P(IntegerHistogram, IsExactOverTheWholeType) {
  double limit = std::ldexp(1, int(getBitWidth(type)) - 2);
  for (ElementType boundType : {I64, F64}) {
    Counter count(type, boundType);
    for (int64_t bins : {3, 1000}) {
      count(getSpecialValues(type), bins);
      count(randomBits({5000}, type), bins);
      count(randomBits({5000}, type), bins, -limit, limit);
      count(getEdges(type, bins, -1e9, 2e9 + 1), bins, -1e9, 2e9 + 1);
      // The bounds need not fit the type.
      count(getSpecialValues(type), bins, -0x1p62, 0x1p40);
    }
  }
}

TEST(WideHistograms, KeepBoundsThatF64WouldRound) {
  constexpr int64_t base = (int64_t(1) << 60) + 1;
  Program program(oneOp("opk.histogram %a min(%b) max(%c) {bins = 3}",
                        {"8xi64", hostI64, hostI64}, {"3xi64"}));
  Tensor x({I64, {8}});
  for (int64_t i = 0; i < x.size(); ++i)
    x.setBits(i, base - 1 + i);
  EXPECT_EQ(check(program, withScalars({x}, {base, base + 5}))[0],
            (Numbers{2, 2, 2}));
}

TEST(WideHistograms, HaveMillionsOfBins) {
  Counter count(F32, F64);
  count(random({100001}, F32), 3000001);
  count(filled({100001}, F32, {0.25}), 3000001, 0, 1);
}

TEST(SmallHistograms, TakeOneLaunch) {
  for (const char *x : {"16x64xf32", "?x?xf32"})
    EXPECT_EQ(check(Program(oneOp("opk.histogram %a", {x}, {"100xi64"})),
                    {random({16, 64}, F32)})
                  .launches.size(),
              1U);
}

void sweep(const std::string &bounds, ElementType type,
           const BuildOptions &options = {}) {
  checkEverySchedule(
      Program(oneOp("opk.histogram %a bins(%b) " + bounds, {"?x$T", hostI64},
                    {"?xi64"}),
              type, options),
      {[](int64_t m, int64_t n) { return Shapes{{n}, {m}}; },
       [](int64_t m, int64_t n) { return Shapes{{m * n}, {n}}; }});
}

OPK_TYPED_SUITE(HistogramSchedules, F16, F32, I64);

TEST_P(HistogramSchedules, GivenRange) { sweep("{min = -2, max = 3}", type); }
TEST_P(HistogramSchedules, RangeOfTheData) { sweep("", type); }
TEST(FallbackSchedules, Histogram) {
  sweep("", BF16, {.schedule = "fallback"});
}

} // namespace
} // namespace opk::test
