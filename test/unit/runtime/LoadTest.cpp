//===- LoadTest.cpp - Loading, verifying and describing modules -----------===//

#include "Fixture.h"

#include <cstring>
#include <fstream>
#include <thread>

using namespace opk::format;
using namespace opk::test;

namespace {

class LoadTest : public RuntimeTest {
protected:
  /// Whether the sample, after `change`, is refused with `text`.
  testing::AssertionResult rejects(std::string_view text,
                                   void (*change)(ModuleT &),
                                   opk_status expected = OPK_INVALID_MODULE) {
    ModuleT source = sampleModule();
    change(source);
    return fails(load(source), expected, text);
  }

  testing::AssertionResult
  rejectsInPlan(std::string_view text, Instruction instruction,
                opk_status expected = OPK_INVALID_MODULE) {
    ModuleT source = sampleModule();
    planOf(source).body->instructions.push_back(instruction);
    return fails(load(source), expected, text);
  }
};

FunctionT &functionOf(ModuleT &module) { return *module.functions[0]; }

TEST_F(LoadTest, DescribesAFunctionWithoutTheDriver) {
  EXPECT_EQ(opk_module_function(module, 1), nullptr);
  opk_function_info info = {};
  info.struct_size = sizeof(info);
  ASSERT_TRUE(succeeds(opk_describe_function(function, &info)));
  EXPECT_STREQ(info.name, "scale");
  EXPECT_EQ(info.argument_count, 4U);
  EXPECT_EQ(info.result_count, 2U);

  opk_value_info value = {};
  value.struct_size = sizeof(value);
  ASSERT_TRUE(succeeds(opk_describe_argument(function, 2, &value)));
  EXPECT_EQ(value.kind, OPK_I64);
  ASSERT_TRUE(succeeds(opk_describe_argument(function, 3, &value)));
  EXPECT_EQ(value.kind, OPK_TENSOR);
  EXPECT_EQ(value.dtype.code, OPK_DL_BOOL);
  EXPECT_EQ(value.shape[0], 2);
  EXPECT_TRUE(value.shape_only);
  ASSERT_TRUE(succeeds(opk_describe_result(function, 0, &value)));
  EXPECT_EQ(value.rank, 2);
  EXPECT_EQ(value.shape[1], -1);
  EXPECT_EQ(value.may_alias, 0);
  EXPECT_TRUE(fails(opk_describe_result(function, 2, &value), OPK_NOT_FOUND,
                    "no result 2"));
  value.struct_size = 0;
  EXPECT_TRUE(fails(opk_describe_result(function, 0, &value),
                    OPK_INVALID_ARGUMENT, "struct_size 0"));
  EXPECT_TRUE(mock.loads.empty());
}

TEST_F(LoadTest, FindsAFunctionByName) {
  const opk_function *found = nullptr;
  EXPECT_TRUE(succeeds(opk_module_find(module, "scale", &found)));
  EXPECT_EQ(found, function);
  EXPECT_TRUE(fails(opk_module_find(module, "%s", &found), OPK_NOT_FOUND,
                    "no function '%s'; it has 'scale'"));
  EXPECT_EQ(found, nullptr);
  EXPECT_TRUE(
      fails(opk_module_find(module, std::string(10000, 'x').c_str(), &found),
            OPK_NOT_FOUND, "xxx"));
}

TEST_F(LoadTest, KeepsAMessageForEachThread) {
  opk_status status = opk_launch(nullptr, &call);
  std::thread([] {
    EXPECT_STREQ(opk_last_message(), "");
    EXPECT_TRUE(fails(opk_launch(nullptr, nullptr), OPK_INVALID_ARGUMENT,
                      "opk_call is null"));
  }).join();
  EXPECT_TRUE(fails(status, OPK_INVALID_ARGUMENT, "the function is null"));
}

TEST_F(LoadTest, ReadsAFileAndNamesItInMessages) {
  std::string path =
      testing::TempDir() + "opk-" + std::to_string(getpid()) + ".opk";
  Bytes file = serialize(sampleModule());
  opk_module *loaded = nullptr;
  auto loadPrefix = [&](size_t size) {
    std::ofstream(path, std::ios::binary)
        .write(reinterpret_cast<const char *>(file.data()),
               static_cast<std::streamsize>(size));
    return opk_module_load_file(path.c_str(), nullptr, &loaded);
  };
  EXPECT_TRUE(succeeds(loadPrefix(file.size())));
  opk_module_free(loaded);
  EXPECT_TRUE(fails(loadPrefix(100), OPK_INVALID_MODULE,
                    path + ": the module is cut short: it has 100 of"));
  EXPECT_EQ(loaded, nullptr);
  std::remove(path.c_str());
  EXPECT_TRUE(fails(opk_module_load_file(path.c_str(), nullptr, &loaded),
                    OPK_IO_ERROR, "cannot open " + path));
  EXPECT_TRUE(
      fails(opk_module_load_file(testing::TempDir().c_str(), nullptr, &loaded),
            OPK_IO_ERROR, "cannot read"));
}

TEST_F(LoadTest, RefusesEveryCutAndEveryChangedByte) {
  Bytes file = serialize(sampleModule());
  for (size_t i = 0; i < file.size(); ++i) {
    ASSERT_TRUE(fails(load(Bytes(file.data(), file.data() + i)),
                      OPK_INVALID_MODULE, i == 0 ? "empty" : "cut short"));
    Bytes changed = file;
    changed[i] ^= 1 << i % 8;
    ASSERT_NE(load(changed), OPK_OK) << i;
    if (i >= sizeof(Header)) {
      ASSERT_TRUE(fails(load(changed), OPK_INVALID_MODULE, "checksum"));
    }
  }
  file.push_back(0);
  EXPECT_TRUE(fails(load(file), OPK_INVALID_MODULE, "goes on past"));
  EXPECT_TRUE(
      fails(load(Bytes(100, 'x')), OPK_INVALID_MODULE, "not an opk module"));
}

TEST_F(LoadTest, RefusesANewerFormatByName) {
  Bytes file = serialize(sampleModule());
  file[offsetof(Header, version)] = 3;
  EXPECT_TRUE(fails(load(file), OPK_UNSUPPORTED, "format version 3"));
  EXPECT_TRUE(
      rejectsInPlan("opcode 999", {Opcode{999}, 0, 0, 0, 0}, OPK_UNSUPPORTED));
  EXPECT_TRUE(rejects(
      "element type 99",
      [](ModuleT &m) { functionOf(m).results[0]->element = ElementType{99}; },
      OPK_UNSUPPORTED));
}

// With the checksum put right, the verifier alone stands between a changed
// byte and a crash. Whatever it lets through must be safe to call.
TEST_F(LoadTest, SurvivesAnyByteBehindAGoodChecksum) {
  const Bytes file = serialize(sampleModule());
  size_t refused = 0;
  size_t launched = 0;
  for (size_t i = sizeof(Header); i < file.size(); ++i) {
    for (uint8_t mask :
         {0x01, 0x02, 0x04, 0x08, 0x10, 0x20, 0x40, 0x80, 0xff}) {
      Bytes changed = file;
      changed[i] ^= mask;
      reseal(changed);
      if (load(changed) != OPK_OK) {
        ++refused;
        continue;
      }
      for (int64_t columns : {8, 2000}) {
        for (uint64_t shift : {0, 4}) {
          resize(4, columns);
          x.byte_offset = shift;
          launched += launch() == OPK_OK;
        }
      }
      mock.launches.clear();
    }
  }
  EXPECT_GT(refused, file.size());
  EXPECT_GT(launched, file.size());
}

TEST_F(LoadTest, RefusesMalformedSignatures) {
  EXPECT_TRUE(rejects(
      "rank", [](ModuleT &m) { functionOf(m).arguments[0]->shape.resize(9); }));
  EXPECT_TRUE(rejects("more than 4096 arguments", [](ModuleT &m) {
    for (uint32_t i = 0; i < kMaxOperands; ++i)
      addValue(functionOf(m).arguments, ElementType::F32, {});
  }));
  EXPECT_TRUE(rejects("negative", [](ModuleT &m) {
    functionOf(m).arguments[0]->shape[0] = -2;
  }));
  EXPECT_TRUE(rejects("host scalar", [](ModuleT &m) {
    functionOf(m).arguments[2]->element = ElementType::F32;
  }));
  EXPECT_TRUE(rejects("a layout does not list", [](ModuleT &m) {
    functionOf(m).arguments[0]->layout = {9};
  }));
  EXPECT_TRUE(rejects("not a power of two", [](ModuleT &m) {
    functionOf(m).results[0]->alignment = 24;
  }));
  EXPECT_TRUE(rejects("one extent for each", [](ModuleT &m) {
    functionOf(m).results[0]->extents.clear();
  }));
  EXPECT_TRUE(rejects("register 4", [](ModuleT &m) {
    functionOf(m).results[0]->extents[0] = 4;
  }));
  EXPECT_TRUE(rejects("register 9", [](ModuleT &m) {
    functionOf(m).checks[0]->values[0] = 9;
  }));
  EXPECT_TRUE(rejects("may alias", [](ModuleT &m) {
    functionOf(m).results[0]->may_alias = 2;
  }));
  EXPECT_TRUE(rejects("depends on the device", [](ModuleT &m) {
    functionOf(m).instructions.emplace_back(Opcode::MultiprocessorCount, 0, 0,
                                            0, 0);
  }));
}

TEST_F(LoadTest, RefusesMalformedPlans) {
  EXPECT_TRUE(rejectsInPlan("extent that does not exist",
                            {Opcode::Extent, 0, 0, 2, 0}));
  EXPECT_TRUE(rejectsInPlan("host scalar that does not exist",
                            {Opcode::Scalar, 0, 0, 0, 0}));
  EXPECT_TRUE(rejectsInPlan("argument's address",
                            {Opcode::ArgumentAddress, 0, 2, 0, 0}));
  EXPECT_TRUE(
      rejectsInPlan("result's address", {Opcode::ResultAddress, 0, 2, 0, 0}));
  EXPECT_TRUE(
      rejectsInPlan("argument's stride", {Opcode::ArgumentStride, 0, 1, 1, 0}));
  EXPECT_TRUE(
      rejectsInPlan("result's stride", {Opcode::ResultStride, 0, 2, 0, 0}));
  EXPECT_TRUE(rejectsInPlan("writes a register", {Opcode::Add, 500, 0, 0, 0}));
  EXPECT_TRUE(
      rejectsInPlan("reads register 500", {Opcode::Select, 0, 0, 0, 500}));
  EXPECT_TRUE(rejects("8192", [](ModuleT &m) {
    planOf(m).register_count = kMaxRegisters + 1;
  }));
  EXPECT_TRUE(rejects("more constants",
                      [](ModuleT &m) { planOf(m).constants.resize(100); }));
  EXPECT_TRUE(rejects("one plan for each",
                      [](ModuleT &m) { m.targets[0]->plans.clear(); }));
  EXPECT_TRUE(rejects("names an image",
                      [](ModuleT &m) { m.targets[0]->kernels[0]->image = 1; }));
  EXPECT_TRUE(rejects("names a kernel",
                      [](ModuleT &m) { scalarLaunchOf(m).kernel = 4; }));
  EXPECT_TRUE(rejects("512", [](ModuleT &m) {
    scalarLaunchOf(m).parameters.resize(kMaxParameters + 1);
  }));
  EXPECT_TRUE(
      rejects("no variant", [](ModuleT &m) { choiceOf(m).variants.clear(); }));
  EXPECT_TRUE(rejects("has a guard",
                      [](ModuleT &m) { choiceOf(m).variants.pop_back(); }));
  EXPECT_TRUE(rejects("set outside it", [](ModuleT &m) {
    choiceOf(m).variants[1]->instructions.emplace_back(Opcode::Add, 0, 1, 1, 0);
  }));
  EXPECT_TRUE(rejects("set outside it", [](ModuleT &m) {
    VariantT &variant = *choiceOf(m).variants[0];
    variant.body->instructions.emplace_back(Opcode::Add, variant.guard, 1, 1,
                                            0);
  }));
  EXPECT_TRUE(rejects("which is not set there", [](ModuleT &m) {
    scalarLaunchOf(m).grid_x = choiceOf(m).variants[0]->body->workspace_size;
  }));
}

TEST_F(LoadTest, LimitsHowDeepChoicesNest) {
  ModuleT source = sampleModule();
  for (uint32_t depth = 1; depth <= kMaxNesting; ++depth) {
    ASSERT_TRUE(succeeds(load(source)));
    ASSERT_EQ(kernelsLaunched().size(), 1U);
    ChoiceT outer;
    outer.variants.push_back(std::make_unique<VariantT>());
    std::unique_ptr<BlockT> &body = planOf(source).body;
    outer.variants[0]->body = std::exchange(body, std::make_unique<BlockT>());
    body->steps.emplace_back(std::make_unique<StepT>())
        ->action.Set(std::move(outer));
  }
  EXPECT_TRUE(fails(load(source), OPK_INVALID_MODULE, "nest more than 32"));
}

TEST_F(LoadTest, DecodesDataErrors) {
  uint64_t buffer[2] = {};
  opk_data_error error = {};
  error.struct_size = sizeof(error);
  EXPECT_TRUE(succeeds(opk_read_data_error(module, buffer, &error)));
  buffer[0] = ~(uint64_t{1} << 48 | 5'000'000'000);
  EXPECT_TRUE(
      fails(opk_read_data_error(module, buffer, &error), OPK_DATA_ERROR,
            "scale.mlir:3:8: opk.div: division by zero, at index 5000000000"));
  EXPECT_STREQ(error.op, "opk.div");
  EXPECT_STREQ(error.location, "scale.mlir:3:8");
  EXPECT_STREQ(error.message, "division by zero");
  EXPECT_EQ(error.index, 5'000'000'000);
  buffer[0] = ~uint64_t{0};
  EXPECT_TRUE(fails(opk_read_data_error(module, buffer, nullptr),
                    OPK_DATA_ERROR, "out of range, at index 0"));
  buffer[0] = 1;
  EXPECT_TRUE(fails(opk_read_data_error(module, buffer, &error),
                    OPK_INVALID_ARGUMENT, "not zeroed"));
}

} // namespace
