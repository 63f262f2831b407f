//===- Dispatch.cpp - Sends the steps of a plan to the driver -------------===//

#include "Graph.h"
#include "Steps.h"

#include <array>
#include <limits>

using namespace opk;
using namespace opk::runtime;

/// A kernel must opt in to clusters larger than this.
static constexpr int64_t kLargestPortableCluster = 8;

namespace {

class Dispatcher {
public:
  Dispatcher(const Executable &executable, const Machine &machine,
             driver::Queue &queue, Recorder *recorder = nullptr)
      : executable(executable), table(*executable.driver), machine(machine),
        queue(queue), recorder(recorder) {}

  opk_status run(const format::Block &block) const {
    run(*block.instructions());
    return runSteps(block);
  }

  /// The block's own instructions have run.
  opk_status runSteps(const format::Block &block) const {
    for (const format::Step *step : *block.steps())
      OPK_TRY(run(*step));
    return OPK_OK;
  }

private:
  Dispatcher into(driver::Queue &other) const {
    return {executable, machine, other};
  }

  void run(const Instructions &instructions) const {
    if (recorder)
      recorder->run(instructions);
    else
      machine.run(instructions);
  }

  /// Reads a register that decides what is launched, or how. -1 gives `absent`.
  int64_t decide(int32_t index, int64_t absent = 0) const {
    if (index < 0)
      return absent;
    if (recorder)
      recorder->assume(index);
    return machine.registers[index];
  }

  opk_status run(const format::Step &step) const;
  opk_status run(const format::Launch &step) const;
  opk_status run(const format::Choice &choice) const;
  opk_status run(const format::Repeat &repeat) const;
  opk_status run(const Control &control) const;
  opk_status addConditional(const Control &control) const;
  opk_status raiseLimits(uint32_t kernel) const;

  const Executable &executable;
  const opk_driver &table;
  const Machine &machine;
  driver::Queue &queue;
  Recorder *recorder;
};

} // namespace

/// Asks the driver once for each kernel and device. Threads that race here all
/// ask for the same. A device past the 64th has no bit, and asks every time.
opk_status Dispatcher::raiseLimits(uint32_t kernel) const {
  auto ordinal = static_cast<uint32_t>(executable.device.ordinal);
  uint64_t bit = ordinal < 64 ? uint64_t{1} << ordinal : 0;
  std::atomic<uint64_t> &raised = executable.code->raised[kernel];
  if (raised.load(std::memory_order_acquire) & bit)
    return OPK_OK;
  OPK_TRY(
      adopt(table.raiseLimits(table.self, executable.code->kernels[kernel])));
  raised.fetch_or(bit, std::memory_order_release);
  return OPK_OK;
}

// Not inlined, to keep the parameters out of the frames of nested steps.
[[gnu::noinline]] opk_status Dispatcher::run(const format::Launch &step) const {
  std::array extents = {decide(step.grid_x()), decide(step.grid_y()),
                        decide(step.block_x()), decide(step.block_y()),
                        decide(step.cluster_x())};
  auto [gridX, gridY, blockX, blockY, clusterX] = extents;
  if (gridX == 0 || gridY == 0)
    return OPK_OK;

  // The driver judges the extents, provided that they reach it unchanged.
  const format::Kernel &kernel =
      *executable.target->kernels()->Get(step.kernel());
  for (int64_t extent : extents)
    if (extent < 1 || extent > std::numeric_limits<int32_t>::max())
      return fail(OPK_UNSUPPORTED,
                  "cannot launch %s with an extent of %" PRId64,
                  kernel.name()->c_str(), extent);
  int64_t sharedBytes = decide(step.shared_bytes());
  if (sharedBytes < 0 || sharedBytes > executable.device.sharedMemoryLimit)
    return fail(OPK_UNSUPPORTED,
                "cannot launch %s with %" PRId64
                " bytes of shared memory: this GPU has %u for a block",
                kernel.name()->c_str(), sharedBytes,
                executable.device.sharedMemoryLimit);
  if (sharedBytes != 0 || clusterX > kLargestPortableCluster)
    OPK_TRY(raiseLimits(step.kernel()));

  std::array<void *, format::kMaxParameters> parameters;
  uint32_t count = 0;
  for (uint16_t index : *step.parameters())
    parameters[count++] = &machine.registers[index];

  // Code for an older target cannot wait for the kernel before it, even where a
  // newer GPU runs it.
  bool isDependent = step.dependent() && !step.cooperative() &&
                     executable.target->architecture() >= driver::kHopper;
  driver::Launch launch = {.kernel = executable.code->kernels[step.kernel()],
                           .name = kernel.name()->c_str(),
                           .description = kernel.description()->c_str(),
                           .gridX = static_cast<uint32_t>(gridX),
                           .gridY = static_cast<uint32_t>(gridY),
                           .blockX = static_cast<uint32_t>(blockX),
                           .blockY = static_cast<uint32_t>(blockY),
                           .clusterX = static_cast<uint32_t>(clusterX),
                           .sharedBytes = static_cast<uint32_t>(sharedBytes),
                           .isDependent = isDependent,
                           .isCooperative = step.cooperative(),
                           .queue = &queue,
                           .parameters = parameters.data(),
                           .parameterCount = count};
  if (step.bytes() >= 0) {
    launch.bytes = machine.registers[step.bytes()];
    launch.temporaries = flatbuffers::GetCstring(step.temporaries());
  }
  if (recorder)
    recorder->add(step, launch);
  return adopt(table.launch(table.self, &launch));
}

opk_status Dispatcher::run(const format::Choice &choice) const {
  for (const format::Variant *variant : *choice.variants()) {
    run(*variant->instructions());
    if (decide(variant->guard(), /*absent=*/1) == 0 ||
        decide(variant->address_guard(), /*absent=*/1) == 0)
      continue;
    run(*variant->body()->instructions());
    if (canPlace(choice, *variant, executable,
                 [&](uint16_t index) { return decide(index); }))
      return runSteps(*variant->body());
  }
  // The last variant has no guard.
  __builtin_unreachable();
}

opk_status Dispatcher::run(const format::Repeat &repeat) const {
  int64_t count = countIterations(decide(repeat.count()));
  for (int64_t iteration = 0; iteration < count; ++iteration) {
    machine.registers[repeat.counter()] = iteration;
    if (recorder)
      recorder->forget(repeat.counter());
    OPK_TRY(run(*repeat.body()));
  }
  return OPK_OK;
}

/// The queue is a graph's, or is being captured.
opk_status Dispatcher::addConditional(const Control &control) const {
  driver::Conditional node = {.kind = control.kind, .handle = 0};
  OPK_TRY(adopt(table.createCondition(table.self, &queue, &node.handle)));
  machine.registers[control.handle] = static_cast<int64_t>(node.handle);
  OPK_TRY(run(*control.blocks[0]));
  OPK_TRY(adopt(table.addConditional(table.self, &queue, &node)));
  for (uint32_t i = 0; i < node.getBodyCount(); ++i)
    OPK_TRY(into(node.bodies[i]).run(*control.blocks[i + 1]));
  return OPK_OK;
}

opk_status Dispatcher::run(const Control &control) const {
  if (recorder)
    recorder->abandon();
  bool isInGraph = queue.nodes != nullptr;
  if (!isInGraph)
    OPK_TRY(adopt(table.isCapturing(table.self, queue.stream, &isInGraph)));
  if (isInGraph)
    return addConditional(control);

  // A stream cannot branch, so the step gets a graph for this one launch.
  Graph graph(table);
  OPK_TRY(graph.build([&](driver::Queue &nodes) {
    return into(nodes).addConditional(control);
  }));
  return graph.launch(queue.stream);
}

opk_status Dispatcher::run(const format::Step &step) const {
  if (const format::Launch *launch = step.action_as_Launch())
    return run(*launch);
  if (const format::Choice *choice = step.action_as_Choice())
    return run(*choice);
  if (const format::Repeat *repeat = step.action_as_Repeat())
    return run(*repeat);
  return run(*asControl(step));
}

opk_status runtime::dispatch(const Executable &executable,
                             const Machine &machine, driver::Queue &queue) {
  return Dispatcher(executable, machine, queue)
      .runSteps(*executable.plan->body());
}

opk_status runtime::dispatchAndRecord(const Executable &executable,
                                      const Machine &machine,
                                      driver::Queue &queue, Trace &trace,
                                      bool &isWhole) {
  const format::Plan &plan = *executable.plan;
  auto *copies = static_cast<uint16_t *>(
      alloca((plan.register_count() + 1) * sizeof(uint16_t)));
  Recorder recorder(trace, machine, {copies, plan.register_count()});
  machine.start(plan);
  OPK_TRY(Dispatcher(executable, machine, queue, &recorder).run(*plan.body()));
  isWhole = recorder.succeeded();
  return OPK_OK;
}
