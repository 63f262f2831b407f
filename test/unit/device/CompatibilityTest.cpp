//===- CompatibilityTest.cpp - Runs a frozen C program and module ---------===//

#include "DeviceTest.h"

#include "llvm/Support/MemoryBuffer.h"

using namespace opk;
using namespace opk::test;

// Two builds of test/Compatibility/Inputs/client.c.
extern "C" void runWithFrozenHeader(const char *path);
extern "C" void runWithCurrentHeader(const char *path);

namespace {

class Compatibility : public DeviceTest {
public:
  /// The test that the C program is a part of.
  static inline Compatibility *current = nullptr;

  void *upload(const void *bytes, size_t size) {
    void *pointer =
        buffers.emplace_back(llvm::cantFail(device->allocate(size))).get();
    if (bytes)
      llvm::cantFail(
          device->write(pointer, {static_cast<const uint8_t *>(bytes), size}));
    return pointer;
  }

  using DeviceTest::device;

protected:
  void SetUp() override {
    DeviceTest::SetUp();
    if (!IsSkipped() && !isHopper())
      GTEST_SKIP() << "the frozen module needs sm_90";
    current = this;
  }

private:
  std::vector<host::DeviceBuffer> buffers;
};

TEST_P(Compatibility, AnOldBinaryRuns) { runWithFrozenHeader(frozenModule); }

TEST_P(Compatibility, AnOldSourceRuns) { runWithCurrentHeader(frozenModule); }

INSTANTIATE_TEST_SUITE_P(, Compatibility, testing::ValuesIn(listDevices()),
                         testing::PrintToStringParamName());

// The unit tests of the runtime try every byte of a smaller module.
TEST(FrozenModule, IsRefusedWhenCutOrChanged) {
  auto file = llvm::MemoryBuffer::getFile(frozenModule);
  ASSERT_TRUE(file);
  std::string bytes = (*file)->getBuffer().str();
  opk_module *module = nullptr;
  for (size_t i = 0; i < bytes.size(); i += 1 + i / 64) {
    ASSERT_EQ(opk_module_load_memory(bytes.data(), i, nullptr, &module),
              OPK_INVALID_MODULE);
    ++bytes[i];
    ASSERT_NE(
        opk_module_load_memory(bytes.data(), bytes.size(), nullptr, &module),
        OPK_OK);
    --bytes[i];
  }
}

} // namespace

extern "C" const opk_driver *testDriver() {
  return &Compatibility::current->device->getDriver();
}

extern "C" void *testUpload(const void *bytes, size_t size) {
  return Compatibility::current->upload(bytes, size);
}

extern "C" void testDownload(void *bytes, const void *from, size_t size) {
  EXPECT_TRUE(succeeds(Compatibility::current->device->read(
      {static_cast<uint8_t *>(bytes), size}, from)));
}

extern "C" void testExpect(int holds, const char *condition, int line) {
  if (!holds)
    ADD_FAILURE_AT("client.c", line)
        << condition << "\nthe last message: " << opk_last_message();
}
