//===- Load.cpp - Reads a module from a file or from memory ---------------===//

#include "DataErrors.h"
#include "Memo.h"
#include "Structs.h"

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstring>

using namespace opk;
using namespace opk::runtime;

static_assert(alignof(std::max_align_t) >= format::kPayloadAlignment,
              "the C heap must align a payload");

/// `size` is how much of the header the input held.
static opk_status checkHeader(const format::Header &header, size_t size) {
  if (size == 0)
    return fail(OPK_INVALID_MODULE, "not an opk module: it is empty");
  if (std::memcmp(header.magic.data(), format::kMagic.data(),
                  std::min(size, format::kMagic.size())) != 0)
    return fail(OPK_INVALID_MODULE,
                "not an opk module: the magic number is wrong");
  if (size < sizeof(header))
    return fail(OPK_INVALID_MODULE,
                "the module is cut short: it ends within its header");
  if (header.version > format::kVersion)
    return fail(OPK_UNSUPPORTED,
                "the module has format version %u, and this runtime reads up "
                "to version %u",
                header.version, format::kVersion);
  if (header.version == 0 || header.payloadSize >= FLATBUFFERS_MAX_BUFFER_SIZE)
    return fail(OPK_INVALID_MODULE,
                "the module is damaged: its header is impossible");
  return OPK_OK;
}

/// `read(to, size)` gives the input's next bytes, and how many there were.
template <typename Read>
static opk_status readPayload(Read read, Array<uint8_t> &payload) {
  format::Header header = {};
  size_t size = read(&header, sizeof(header));
  OPK_TRY(checkHeader(header, size));

  OPK_TRY(payload.allocate(header.payloadSize));
  size = read(payload.begin(), payload.size());
  if (size < payload.size())
    return fail(OPK_INVALID_MODULE,
                "the module is cut short: it has %zu of its %zu bytes",
                sizeof(header) + size, sizeof(header) + payload.size());
  if (char extra = 0; read(&extra, 1) != 0)
    return fail(OPK_INVALID_MODULE,
                "the module is damaged: it goes on past the %zu bytes that its "
                "header declares",
                sizeof(header) + size);
  if (format::checksum(payload.begin(), size, header.version) !=
      header.payloadChecksum)
    return fail(OPK_INVALID_MODULE,
                "the module is damaged: its checksum does not match");
  return OPK_OK;
}

template <typename Read>
static opk_status initialize(opk_module &module, Read read) {
  OPK_TRY(readPayload(read, module.payload));
  OPK_TRY(verifyPayload({module.payload.begin(), module.payload.size()}));
  module.format = format::GetModule(module.payload.begin());

  const auto &functions = *module.format->functions();
  OPK_TRY(module.functions.allocate(functions.size()));
  OPK_TRY(module.memos.allocate(functions.size()));
  for (uint32_t i = 0; i < functions.size(); ++i) {
    opk_function &function = module.functions[i];
    function.module = &module;
    function.format = functions[i];
    function.index = i;
    function.memos = &module.memos[i];
  }
  return prepareTargets(module);
}

template <typename Read>
static opk_status load(Read read, const opk_load_options *options,
                       opk_module **result) {
  opk_module *module = nullptr;
  OPK_TRY(create(module));
  module->driver =
      options && options->driver ? options->driver : &driver::cuda();

  opk_status status = initialize(*module, read);
  if (status == OPK_OK)
    *result = module;
  else
    opk_module_free(module);
  return status;
}

static opk_status beginLoad(const opk_load_options *options,
                            opk_module **module) {
  OPK_TRY(checkNotNull(module, "the place for the module"));
  *module = nullptr;
  return options ? checkInput(options, "opk_load_options") : OPK_OK;
}

opk_status opk_module_load_memory(const void *data, size_t size,
                                  const opk_load_options *options,
                                  opk_module **module) {
  OPK_TRY(beginLoad(options, module));
  if (size != 0)
    OPK_TRY(checkNotNull(data, "the module's data"));

  std::span rest(static_cast<const uint8_t *>(data), size);
  auto read = [&](void *to, size_t wanted) {
    size_t count = std::min(wanted, rest.size());
    std::copy_n(rest.data(), count, static_cast<uint8_t *>(to));
    rest = rest.subspan(count);
    return count;
  };
  return load(read, options, module);
}

opk_status opk_module_load_file(const char *path,
                                const opk_load_options *options,
                                opk_module **module) {
  OPK_TRY(beginLoad(options, module));
  OPK_TRY(checkNotNull(path, "the path"));
  std::FILE *file = std::fopen(path, "rbe");
  if (!file)
    return fail(OPK_IO_ERROR, "cannot open %s: %s", path, std::strerror(errno));

  int readError = 0;
  auto read = [&](void *to, size_t wanted) {
    size_t count = wanted == 0 ? 0 : std::fread(to, 1, wanted, file);
    if (std::ferror(file))
      readError = errno;
    return count;
  };
  opk_status status = load(read, options, module);
  std::fclose(file);

  if (status == OPK_OK)
    return OPK_OK;
  if (readError != 0)
    return fail(OPK_IO_ERROR, "cannot read %s: %s", path,
                std::strerror(readError));
  return fail(status, "%s: %s", path, opk_last_message());
}

opk_module::opk_module() = default;

opk_module::~opk_module() {
  releaseErrorBuffers(*this);
  destroyInstances(*this);
  unloadTargets(*this);
  pthread_mutex_destroy(&lock);
}

void opk_module_free(opk_module *module) {
  if (module)
    destroy(module);
}
