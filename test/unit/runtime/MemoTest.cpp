//===- MemoTest.cpp - Calls that are like earlier ones --------------------===//

#include "Fixture.h"

#include <functional>
#include <thread>

using namespace opk::format;
using namespace opk::test;

namespace {

using Names = std::vector<std::string>;

class MemoTest : public RuntimeTest {
protected:
  /// Launches until the call is served from its trace, if it can have one.
  void repeat() {
    for (int i = 0; i < 4; ++i)
      kernelsLaunched();
  }

  int64_t &k = arguments[2].value.i64;
};

TEST_F(MemoTest, PassesNewAddressesAndStreams) {
  repeat();
  for (void **address : {&x.data, &results[0].data, &call.workspace,
                         &call.error_buffer, &call.stream})
    *address = offset(*address, 4096);
  ASSERT_EQ(kernelsLaunched(), Names{"vector"});
  std::vector<int64_t> expected;
  for (void *address :
       {x.data, results[0].data, call.workspace, call.error_buffer})
    expected.push_back(reinterpret_cast<intptr_t>(address));
  expected.insert(expected.end(), {8, 132});
  EXPECT_EQ(mock.launches[0].parameters, expected);
  EXPECT_EQ(mock.launches[0].stream, call.stream);
}

TEST_F(MemoTest, DecidesAgainWhereAnAddressMatters) {
  LaunchT wide = makeLaunch(1);
  wide.grid_x = R::C;
  BlockT body = makeBlock(
      makeChoice(R::B, makeBlock(makeLaunch(0)), makeBlock(std::move(wide))));
  body.instructions = {{Opcode::ArgumentAddress, R::A, 0, 0, 0},
                       {Opcode::And, R::B, R::A, R::Sixteen, 0},
                       {Opcode::And, R::C, R::A, R::K, 0}};
  VariantT &first = *body.steps[0]->action.AsChoice()->variants[0];
  std::swap(first.guard, first.address_guard);
  ASSERT_TRUE(succeeds(load(withPlan(body))));
  k = 0xff;

  for (uint32_t shift : {32, 16, 64, 32}) {
    x.byte_offset = shift;
    for (int i = 0; i < 4; ++i) {
      ASSERT_EQ(kernelsLaunched(), Names{shift == 16 ? "partial" : "final"});
      EXPECT_EQ(mock.launches[0].geometry.gridX, shift == 16 ? 1 : shift);
    }
  }
}

TEST_F(MemoTest, NoticesEveryOtherChange) {
  BlockT body = makeBlock(makeLaunch(0, {R::K, R::A, R::B, R::C, R::D}));
  body.instructions = {{Opcode::MaxTurns, R::A, 0, 0, 0},
                       {Opcode::MultiprocessorCount, R::B, 0, 0, 0},
                       {Opcode::Extent, R::C, 0, 0, 0},
                       {Opcode::ArgumentStride, R::D, 0, 0, 0}};
  ModuleT source = withPlan(body);
  source.functions[0]->arguments[0]->strided = true;
  ASSERT_TRUE(succeeds(load(source)));
  int64_t strides[] = {8, 1};
  x.strides = strides;

  std::function<void()> changes[] = {
      [&] { k = 50; }, [&] { call.max_turns = 50; },
      [&] { mock.device.multiprocessorCount = 50; }, [&] { resize(50, 8); },
      [&] { strides[0] = 50; }};
  for (size_t i = 0; i < std::size(changes); ++i) {
    repeat();
    changes[i]();
    kernelsLaunched();
    EXPECT_EQ(mock.launches.at(0).parameters[i], 50) << i;
  }
}

TEST_F(MemoTest, StillRefusesEveryFault) {
  using Spoil = void (*)(SampleCall &);
  std::pair<const char *, Spoil> faults[] = {
      {"has type", [](SampleCall &c) { c.w.dtype.bits = 16; }},
      {"has rank", [](SampleCall &c) { c.w.ndim = -1; }},
      {"null shape", [](SampleCall &c) { c.w.shape = nullptr; }},
      {"has shape", [](SampleCall &c) { c.sumShape[0] = 5; }},
      {"must be", [](SampleCall &c) { c.arguments[2].kind = OPK_F64; }},
      {"null tensor", [](SampleCall &c) { c.arguments[0].value = {}; }},
      {"got 9", [](SampleCall &c) { c.call.argument_count = 9; }},
      {"is null", [](SampleCall &c) { c.call.results = nullptr; }},
      {"negative", [](SampleCall &c) { c.call.max_turns = -1; }},
      {"null data", [](SampleCall &c) { c.w.data = nullptr; }},
      {"on device 1", [](SampleCall &c) { c.w.device.device_id = 1; }},
      {"overlaps", [](SampleCall &c) { c.results[1].data = c.w.data; }},
      {"needs 32", [](SampleCall &c) { c.call.workspace_size = 31; }}};
  for (auto [text, spoil] : faults) {
    repeat();
    SampleCall bad;
    spoil(bad);
    for (int i = 0; i < 3; ++i)
      EXPECT_TRUE(
          fails(opk_launch(function, &bad.call), OPK_INVALID_ARGUMENT, text));
  }
}

TEST_F(MemoTest, RepeatsLoopsOfAnyLength) {
  BlockT turn = makeBlock(makeLaunch(0, {R::C}));
  turn.instructions = {{Opcode::WorkspaceAddress, R::B, 0, 0, 0},
                       {Opcode::Add, R::C, R::A, R::B, 0}};
  ASSERT_TRUE(
      succeeds(load(withPlan(makeBlock(makeRepeat(R::K, R::A, turn))))));
  for (int64_t turns : {3, 1000}) {
    k = turns;
    repeat();
    call.workspace = offset(call.workspace, 4096);
    ASSERT_EQ(std::ssize(kernelsLaunched()), turns);
    for (int64_t i = 0; i < turns; ++i)
      ASSERT_EQ(mock.launches[i].parameters[0],
                reinterpret_cast<intptr_t>(call.workspace) + i);
  }
}

TEST_F(MemoTest, BuildsAConditionalEveryTime) {
  BlockT block = makeBlock(makeLaunch(0));
  ASSERT_TRUE(succeeds(load(withPlan(makeBlock(makeIf(R::A, block, block))))));
  repeat();
  EXPECT_EQ(std::ranges::count(mock.graphUses, "launch"), 4);
}

TEST_F(MemoTest, KeepsThreadsWithEqualCallsApart) {
  std::vector<std::jthread> threads;
  threads.reserve(32);
  for (int64_t id = 0; id < 32; ++id)
    threads.emplace_back([this, id] {
      SampleCall own;
      own.call.stream = own.x.data = offset(own.x.data, 4096 * id);
      for (int i = 0; i < 200; ++i)
        EXPECT_TRUE(succeeds(opk_launch(function, &own.call)));
    });
  threads.clear();
  EXPECT_EQ(mock.launches.size(), 32U * 200);
  for (const MockDriver::Launch &record : mock.launches)
    ASSERT_EQ(record.parameters[X], reinterpret_cast<intptr_t>(record.stream));
}

} // namespace
