//===- Seeds.cpp - Writes the first corpus of each fuzzer -----------------===//
//
// Takes a module, and writes a folder for each fuzzer in the working directory.
//
//===----------------------------------------------------------------------===//

#include "../unit/runtime/Builders.h"

#include <filesystem>
#include <fstream>
#include <iterator>

using namespace opk::format;
using namespace opk::test;

static void write(const std::string &fuzzer, std::string_view bytes) {
  static int count = 0;
  std::filesystem::create_directory(fuzzer);
  std::ofstream(fuzzer + "/seed" + std::to_string(count++), std::ios::binary)
      << bytes;
}

static void writePayload(const ModuleT &module) {
  Bytes file = serialize(module);
  write("Module", std::string(file.begin() + sizeof(Header), file.end()));
}

/// One function of `module`, without the text and code that nothing reads.
static ModuleT isolate(ModuleT module, size_t index) {
  auto keepOnly = [&](auto &list) {
    std::swap(list[0], list[index]);
    list.resize(1);
  };
  TargetT &target = *module.targets[0];
  keepOnly(module.functions);
  keepOnly(target.plans);
  target.images.clear();
  ImageT &image = append(target.images);
  image.cubin = {0};
  image.ptx = "p";
  for (std::unique_ptr<KernelT> &kernel : target.kernels) {
    kernel->image = 0;
    kernel->name = kernel->description = "k";
  }
  return module;
}

/// Puts the plan of the first function in a loop on the host.
static ModuleT repeat(ModuleT module) {
  PlanT &plan = *module.targets[0]->plans[0];
  auto count = static_cast<uint16_t>(plan.constants.size() - 1);
  auto counter = static_cast<uint16_t>(plan.register_count++);
  plan.body = box(makeBlock(makeRepeat(count, counter, *plan.body)));
  return module;
}

static void writeNpy(char version, const std::string &fields, size_t size) {
  std::string dictionary = "{" + fields + "}\n";
  std::string length(version == 1 ? 2 : 4, '\0');
  length[0] = static_cast<char>(dictionary.size());
  write("Npy", std::string("\x93NUMPY") + version + '\0' + length + dictionary +
                   std::string(size, '\0'));
}

int main(int argc, char **argv) {
  std::ifstream file(argc == 2 ? argv[1] : "", std::ios::binary);
  if (!file.ignore(sizeof(Header)))
    return EXIT_FAILURE;
  Bytes payload(std::istreambuf_iterator<char>(file), {});
  std::unique_ptr<ModuleT> module = UnPackModule(payload.data());
  for (size_t i = 0; i < module->functions.size(); ++i) {
    writePayload(isolate(*module, i));
    writePayload(repeat(isolate(*module, i)));
  }

  writeNpy(1, "'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), ", 24);
  writeNpy(2, "'descr': '>f2', 'fortran_order': True, 'shape': (2L,1,2)", 8);
  writeNpy(3, R"("shape": (), "descr": "|b1", "fortran_order": False)", 1);

  for (const char *text : {"4x16xbf16", "i1", "0x9223372036854775807xf64"})
    write("TensorSpec", text);
}
