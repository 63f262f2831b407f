//===- EnduranceTest.cpp - Many threads, launches and loads ---------------===//
//
// The emulator takes each test in small, which keeps the test itself honest
// where there is no GPU.
//
//===----------------------------------------------------------------------===//

#include "DeviceTest.h"

#include <malloc.h>
#include <thread>

using namespace opk;
using namespace opk::test;

namespace {

using Handle = std::unique_ptr<opk_module, decltype(&opk_module_free)>;

DLTensor describe(void *data, llvm::MutableArrayRef<int64_t> shape) {
  return {data,
          {kDLCUDA, 0},
          int(shape.size()),
          {kDLInt, 64, 1},
          shape.data(),
          nullptr,
          0};
}

class Endurance : public DeviceTest {
protected:
  opk_load_options getOptions() const {
    return {sizeof(opk_load_options), &device->getDriver()};
  }

  void iterate(const opk_function *function, int64_t id, int launches);
  void loadUseAndFree(int64_t *memory);
  int64_t getFreeDeviceBytes() const;
};

/// Applies x -> 3x + 1 to its own numbers, each launch reading what the one
/// before wrote. So a launch that is lost, doubled or misdirected shows.
void Endurance::iterate(const opk_function *function, int64_t id,
                        int launches) {
  auto own = llvm::cantFail(host::Device::open(device->getDriver()));
  host::Stream ownStream = llvm::cantFail(own->createStream());
  int64_t shape[] = {1, 2 + id % 4};
  host::Tensor numbers =
      host::Tensor::fromIntegers({host::ElementType::I64, {2, shape[1]}}, {id});
  host::DeviceBuffer memory =
      llvm::cantFail(own->allocate(numbers.getBytes().size()));
  ASSERT_TRUE(succeeds(own->write(memory.get(), numbers.getBytes())));

  DLTensor in = describe(memory.get(), shape), out = in;
  out.byte_offset = shape[1] * sizeof(int64_t);
  opk_argument argument = {OPK_TENSOR, {&in}};
  opk_call call = {sizeof(call),    &argument, 1, &out, 1, nullptr, 0,
                   ownStream.get(), nullptr,   0};
  auto expected = uint64_t(id);
  for (int i = 0; i < launches; ++i) {
    ASSERT_EQ(opk_launch(function, &call), OPK_OK) << opk_last_message();
    std::swap(in, out);
    expected = 3 * expected + 1;
  }

  ASSERT_TRUE(succeeds(own->synchronize()));
  ASSERT_TRUE(succeeds(own->read(numbers.getBytes(), memory.get())));
  int64_t first = launches % 2 * shape[1];
  EXPECT_EQ(numbers.getBits(first), expected) << "thread " << id;
  EXPECT_EQ(numbers.getInteger(first + shape[1] - 1), id);
}

TEST_P(Endurance, SixteenThreadsShareAFunction) {
  constexpr int threadCount = 16;
  int launches = GetParam().isGpu ? 1'000'000 : 1'600;
  Bytes file = makeModule(makeBlock(makeLaunch(Kernel::Mix, {0, 3, 1})));
  opk_load_options options = getOptions();
  opk_module *loaded = nullptr;
  ASSERT_EQ(opk_module_load_memory(file.data(), file.size(), &options, &loaded),
            OPK_OK);
  Handle owner(loaded, opk_module_free);

  std::vector<std::jthread> threads;
  threads.reserve(threadCount);
  for (int id = 0; id < threadCount; ++id)
    threads.emplace_back([=, this] {
      iterate(opk_module_function(loaded, 0), id, launches / threadCount);
    });
}

/// Runs the frozen module's loop, with and without preparing it. `memory` holds
/// its two arguments, and then has room for the result and the workspace.
void Endurance::loadUseAndFree(int64_t *memory) {
  opk_load_options options = getOptions();
  opk_module *loaded = nullptr;
  ASSERT_EQ(opk_module_load_file(frozenModule, &options, &loaded), OPK_OK)
      << opk_last_message();
  Handle owner(loaded, opk_module_free);
  const opk_function *function = nullptr;
  ASSERT_EQ(opk_module_find(loaded, "double_past", &function), OPK_OK);

  DLTensor start = describe(memory, {}), limit = describe(memory + 1, {}),
           result = describe(memory + 2, {});
  opk_argument arguments[] = {{OPK_TENSOR, {&start}}, {OPK_TENSOR, {&limit}}};
  opk_call call = {sizeof(call), arguments,    2,       &result, 1, memory + 32,
                   2048,         stream.get(), nullptr, 0};
  opk_prepared *prepared = nullptr;
  ASSERT_EQ(opk_prepare(function, &call, &prepared), OPK_OK)
      << opk_last_message();
  EXPECT_EQ(opk_launch_prepared(prepared, stream.get()), OPK_OK);
  opk_prepared_free(prepared);
  EXPECT_EQ(opk_launch(function, &call), OPK_OK);
  ASSERT_TRUE(succeeds(device->synchronize()));
}

int64_t Endurance::getFreeDeviceBytes() const {
  size_t free = 0, total = 0;
  if (GetParam().isGpu)
    EXPECT_EQ(
        findInCuda<decltype(cuMemGetInfo)>("cuMemGetInfo_v2")(&free, &total),
        CUDA_SUCCESS);
  return int64_t(free);
}

int64_t getUsedHostBytes() {
  struct mallinfo2 heap = mallinfo2();
  return int64_t(heap.uordblks + heap.hblkhd);
}

TEST_P(Endurance, LoadingAndFreeingLeaksNothing) {
  if (!isHopper())
    GTEST_SKIP() << "the frozen module needs sm_90";
  int64_t loads = GetParam().isGpu ? 10'000 : 40;
  int rounds = GetParam().isGpu ? 3 : 20;
  host::Tensor numbers =
      host::Tensor::fromIntegers({host::ElementType::I64, {512}}, {3, 100});
  host::DeviceBuffer memory =
      llvm::cantFail(device->allocate(numbers.getBytes().size()));
  ASSERT_TRUE(succeeds(device->write(memory.get(), numbers.getBytes())));

  // Pools and caches fill in the first rounds, but a leak shows in every one.
  // The heap's smallest block has 32 bytes. The emulator's linker keeps the
  // name of each kernel.
  int64_t allowed = (GetParam().isGpu ? 16 : 512) * loads;
  int64_t hostLoss = 0, deviceLoss = 0;
  auto hasLeaked = [&] { return hostLoss >= allowed || deviceLoss > 0; };
  int round = 0;
  do {
    int64_t used = getUsedHostBytes(), free = getFreeDeviceBytes();
    for (int64_t i = 0; i < loads; ++i)
      ASSERT_NO_FATAL_FAILURE(
          loadUseAndFree(static_cast<int64_t *>(memory.get())));
    hostLoss = getUsedHostBytes() - used;
    deviceLoss = free - getFreeDeviceBytes();
  } while (hasLeaked() && ++round < rounds);
  EXPECT_FALSE(hasLeaked())
      << loads << " loads lost " << hostLoss << " bytes on the host and "
      << deviceLoss << " on the device";
  ASSERT_TRUE(succeeds(device->read(numbers.getBytes(), memory.get())));
  EXPECT_EQ(numbers.getInteger(2), 192);
}

INSTANTIATE_TEST_SUITE_P(, Endurance, testing::ValuesIn(listDevices()),
                         testing::PrintToStringParamName());

} // namespace
