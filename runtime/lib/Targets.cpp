//===- Targets.cpp - Chooses the code for a card, and loads it ------------===//

#include "Memo.h"
#include "Steps.h"

using namespace opk;
using namespace opk::runtime;

opk_status runtime::prepareTargets(opk_module &module) {
  const auto &targets = *module.format->targets();
  OPK_TRY(module.targets.allocate(targets.size()));
  for (uint32_t i = 0; i < targets.size(); ++i) {
    Target &target = module.targets[i];
    target.format = targets[i];
    target.hasPtx = true;
    for (const format::Image *image : *target.format->images())
      target.hasPtx &= flatbuffers::VectorLength(image->ptx()) != 0;
    for (Code *code : {&target.fromCubin, &target.fromPtx}) {
      OPK_TRY(code->images.allocate(target.format->images()->size()));
      OPK_TRY(code->kernels.allocate(target.format->kernels()->size()));
      OPK_TRY(code->raised.allocate(code->kernels.size()));
      OPK_TRY(code->ready.allocate(module.functions.size()));
    }
  }
  return OPK_OK;
}

void runtime::unloadTargets(opk_module &module) {
  for (const Target &target : module.targets)
    for (const Code *code : {&target.fromCubin, &target.fromPtx})
      for (void *image : code->images)
        if (image)
          module.driver->unloadImage(module.driver->self, image);
}

/// A cubin runs on its own architecture, and later ones of that major version.
static bool runsCubin(uint32_t card, uint32_t cubin) {
  return card == driver::kAnyArchitecture ||
         (card / 10 == cubin / 10 && card >= cubin);
}

template <typename Predicate>
static Target *findNewest(const opk_module &module, Predicate accepts) {
  Target *newest = nullptr;
  for (Target &target : module.targets)
    if (accepts(target) && (!newest || target.format->architecture() >
                                           newest->format->architecture()))
      newest = &target;
  return newest;
}

[[gnu::cold, gnu::noinline]] static opk_status
failNoTarget(const opk_module &module, uint32_t card) {
  Text targets;
  for (const Target &target : module.targets)
    targets.append("%ssm_%u%s", &target == module.targets.begin() ? "" : ", ",
                   target.format->architecture(),
                   target.hasPtx ? "" : " (without PTX)");
  return fail(OPK_UNSUPPORTED,
              "no cubin for this card, which is sm_%u: the module has %s; "
              "compile it with --arch=sm_%u",
              card, module.targets.size() == 0 ? "none" : targets.get(), card);
}

namespace {

/// Loads the kernels that a plan can launch, and the images that hold them.
struct Loader {
  const opk_driver &table;
  const format::Target &target;
  Code &code;
  bool useCubin;

  opk_status loadImage(uint32_t index) const {
    if (code.images[index])
      return OPK_OK;
    const format::Image &stored = *target.images()->Get(index);
    driver::Image image = {};
    if (useCubin && stored.cubin()->size() != 0) {
      image.cubin = stored.cubin()->data();
      image.cubinSize = stored.cubin()->size();
    }
    if (flatbuffers::VectorLength(stored.ptx()) != 0)
      image.ptx = stored.ptx()->c_str();
    if (flatbuffers::VectorLength(stored.bitcode()) != 0) {
      image.bitcode = stored.bitcode()->data();
      image.bitcodeSize = stored.bitcode()->size();
    }
    void *handle = nullptr;
    OPK_TRY(adopt(table.loadImage(table.self, &image, &handle)));
    code.images[index] = handle;
    return OPK_OK;
  }

  opk_status loadKernel(uint32_t index) const {
    if (code.kernels[index])
      return OPK_OK;
    const format::Kernel &kernel = *target.kernels()->Get(index);
    OPK_TRY(loadImage(kernel.image()));
    void *handle = nullptr;
    OPK_TRY(adopt(table.getKernel(table.self, code.images[kernel.image()],
                                  kernel.name()->c_str(), &handle)));
    code.kernels[index] = handle;
    return OPK_OK;
  }

  opk_status load(const format::Plan &plan) const {
    // A driver without conditionals would fail to load their kernels, and not
    // say why.
    OPK_TRY(forEachStep(*plan.body(), [&](const format::Step &step) {
      return asControl(step) ? adopt(table.checkConditionals(table.self))
                             : OPK_OK;
    }));
    return forEachStep(*plan.body(), [&](const format::Step &step) {
      const format::Launch *launch = step.action_as_Launch();
      return launch ? loadKernel(launch->kernel()) : OPK_OK;
    });
  }
};

} // namespace

opk_status runtime::findExecutable(const opk_function &function,
                                   Executable &executable) {
  opk_module &module = *function.module;
  const opk_driver &table = *module.driver;
  driver::Device device = {};
  OPK_TRY(adopt(table.currentDevice(table.self, &device)));

  uint32_t card = device.architecture;
  Target *target = findNewest(module, [&](const Target &candidate) {
    return runsCubin(card, candidate.format->architecture());
  });
  bool useCubin = target != nullptr;
  if (!useCubin)
    target = findNewest(module, [&](const Target &candidate) {
      return candidate.hasPtx && candidate.format->architecture() < card;
    });
  if (!target)
    return failNoTarget(module, card);

  Code &code = useCubin ? target->fromCubin : target->fromPtx;
  const format::Plan *plan = target->format->plans()->Get(function.index);
  std::atomic<bool> &ready = code.ready[function.index];
  if (!ready.load(std::memory_order_acquire)) [[unlikely]] {
    pthread_mutex_lock(&module.lock);
    opk_status status =
        Loader{table, *target->format, code, useCubin}.load(*plan);
    if (status == OPK_OK)
      status = function.memos->reserve(*plan);
    pthread_mutex_unlock(&module.lock);
    OPK_TRY(status);
    ready.store(true, std::memory_order_release);
  }
  executable = {&table, device, target->format, plan, &code};
  return OPK_OK;
}
