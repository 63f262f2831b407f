//===- DeviceTest.cpp - Runs plans written by hand, in every way ----------===//

#include "DeviceTest.h"

#include "opk/Host/Error.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/ScopeExit.h"

#include <numeric>

using namespace opk;
using namespace opk::format;
using namespace opk::test;

LaunchT test::makeLaunch(test::Kernel kernel,
                         std::vector<uint16_t> parameters) {
  LaunchT launch;
  launch.kernel = static_cast<uint32_t>(kernel);
  launch.grid_x = launch.grid_y = launch.block_x = launch.block_y =
      launch.cluster_x = 1;
  launch.parameters = std::move(parameters);
  launch.parameters.insert(launch.parameters.begin(), R::Out);
  return launch;
}

std::vector<Way> test::listWays() {
  return {
      {.name = "Emulator", .isGpu = false},
      {.name = "EmulatorPrepared", .isGpu = false, .isPrepared = true},
      {.name = "Gpu"},
      {.name = "GpuLegacyStream", .isLegacyStream = true},
      {.name = "GpuGlobalCapture", .capture = CU_STREAM_CAPTURE_MODE_GLOBAL},
      {.name = "GpuLocalCapture",
       .capture = CU_STREAM_CAPTURE_MODE_THREAD_LOCAL},
      {.name = "GpuRelaxedCapture", .capture = CU_STREAM_CAPTURE_MODE_RELAXED},
      {.name = "GpuPrepared", .isPrepared = true},
      {.name = "GpuPreparedLegacyStream",
       .isPrepared = true,
       .isLegacyStream = true},
      {.name = "GpuPreparedCapture",
       .isPrepared = true,
       .capture = CU_STREAM_CAPTURE_MODE_GLOBAL}};
}

std::vector<Way> test::listDevices() {
  return {{.name = "Emulator", .isGpu = false}, {.name = "Gpu"}};
}

testing::AssertionResult test::succeeds(llvm::Error error) {
  if (error)
    return testing::AssertionFailure() << toString(std::move(error));
  return testing::AssertionSuccess();
}

void DeviceTest::SetUp() {
  const Way &way = GetParam();
  if (llvm::Error error =
          host::Device::open(way.isGpu ? driver::cuda() : emulator.getDriver())
              .moveInto(device))
    GTEST_SKIP() << "this test needs a GPU: " << toString(std::move(error));
  if (!way.isLegacyStream)
    ASSERT_TRUE(succeeds(device->createStream().moveInto(stream)));
}

static FunctionT makeFunction() {
  FunctionT function;
  function.name = "f";
  addValue(function.arguments, ElementType::I64, {-1, -1}).strided = true;
  ValueT &result = addValue(function.results, ElementType::I64, {-1, -1});
  result.strided = true;
  result.extents = {0, 1};
  function.register_count = 2;
  function.instructions = {{Opcode::Extent, 0, 0, 0, 0},
                           {Opcode::Extent, 1, 0, 1, 0}};
  return function;
}

static PlanT makePlan(BlockT body) {
  PlanT plan;
  plan.register_count = R::Count;
  plan.constants.resize(R::In);
  std::iota(plan.constants.begin(), plan.constants.end(), 0);

  LaunchT copy =
      makeLaunch(test::Kernel::Copy, {R::In, R::OutStride, R::InStride});
  copy.grid_x = R::Rows;
  copy.block_x = R::Columns;
  plan.body = box(makeBlock(copy));
  plan.body->instructions = {{Opcode::ArgumentAddress, R::In, 0, 0, 0},
                             {Opcode::ResultAddress, R::Out, 0, 0, 0},
                             {Opcode::ArgumentStride, R::InStride, 0, 0, 0},
                             {Opcode::ResultStride, R::OutStride, 0, 0, 0},
                             {Opcode::Extent, R::Rows, 0, 0, 0},
                             {Opcode::Extent, R::Columns, 0, 1, 0}};
  llvm::append_range(plan.body->instructions, body.instructions);
  llvm::move(body.steps, std::back_inserter(plan.body->steps));
  return plan;
}

Bytes DeviceTest::makeModule(BlockT body) const {
  ModuleT source;
  append(source.functions) = makeFunction();
  TargetT &target = append(source.targets) = makeTarget(isHopper() ? 90 : 75);
  append(target.plans) = makePlan(std::move(body));
  return serialize(source);
}

void DeviceTest::load(BlockT body) {
  module =
      llvm::cantFail(host::Module::load(*device, makeModule(std::move(body))));
}

host::ResidentCall DeviceTest::stage(const Numbers &in) {
  host::TensorSpec spec = {host::ElementType::I64, {1, int64_t(in.size())}};
  return llvm::cantFail(host::ResidentCall::create(
      getFunction(), host::Tensor::fromIntegers(spec, in)));
}

Numbers DeviceTest::readResult(const host::Call &call) {
  host::Tensor result =
      llvm::cantFail(getFunction().readOutcome(call)).results[0];
  Numbers numbers(result.size());
  for (auto [i, number] : llvm::enumerate(numbers))
    number = result.getInteger(i);
  return numbers;
}

llvm::Error DeviceTest::enqueue(llvm::ArrayRef<host::Call> calls,
                                llvm::ArrayRef<host::PreparedCall> prepared) {
  for (auto [i, call] : llvm::enumerate(calls))
    if (llvm::Error error = prepared.empty()
                                ? getFunction().launch(call, stream.get())
                                : prepared[i].launch(stream.get()))
      return error;
  return llvm::Error::success();
}

/// The driver table captures in one mode only, and callers use all three.
static llvm::Error beginCapture(void *stream, CUstreamCaptureMode mode) {
  auto *begin =
      findInCuda<decltype(cuStreamBeginCapture)>("cuStreamBeginCapture_v2");
  if (CUresult error = begin(static_cast<CUstream>(stream), mode))
    return host::makeError("cannot begin a capture: error {0}", int(error));
  return llvm::Error::success();
}

llvm::Error DeviceTest::capture(llvm::ArrayRef<host::Call> calls,
                                std::vector<host::PreparedCall> prepared) {
  const opk_driver &table = device->getDriver();
  if (llvm::Error error = beginCapture(stream.get(), *GetParam().capture))
    return error;
  llvm::Error failure = enqueue(calls, prepared);
  // The graph must not need them, and freeing them must not spoil the capture.
  prepared.clear();

  driver::Graph graph;
  llvm::scope_exit release([&] { table.destroyGraph(table.self, &graph); });
  if (llvm::Error error = joinErrors(
          std::move(failure),
          host::toError(table.endCapture(table.self, stream.get(), &graph))))
    return error;
  return host::toError(table.launchGraph(table.self, &graph, stream.get()));
}

llvm::Error DeviceTest::run(llvm::ArrayRef<host::Call> calls) {
  std::vector<host::PreparedCall> prepared;
  for (const host::Call &call :
       calls.take_front(GetParam().isPrepared ? calls.size() : 0)) {
    llvm::Expected<host::PreparedCall> next = getFunction().prepare(call);
    if (!next)
      return next.takeError();
    prepared.push_back(std::move(*next));
  }
  llvm::Error error = GetParam().capture ? capture(calls, std::move(prepared))
                                         : enqueue(calls, prepared);
  return joinErrors(std::move(error), device->synchronize());
}

Numbers DeviceTest::apply(const Numbers &in) {
  host::ResidentCall call = stage(in);
  EXPECT_TRUE(succeeds(run(call.getCall())));
  return readResult(call.getCall());
}
