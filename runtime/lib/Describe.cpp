//===- Describe.cpp - Finds functions, and describes their signatures -----===//

#include "Module.h"
#include "Structs.h"

#include <cstring>

using namespace opk;
using namespace opk::runtime;

const opk_function *opk_module_function(const opk_module *module,
                                        size_t index) {
  return module && index < module->functions.size() ? &module->functions[index]
                                                    : nullptr;
}

opk_status opk_module_find(const opk_module *module, const char *name,
                           const opk_function **function) {
  OPK_TRY(checkNotNull(function, "the place for the function"));
  *function = nullptr;
  OPK_TRY(checkNotNull(module, "the module"));
  OPK_TRY(checkNotNull(name, "the name"));
  for (const opk_function &candidate : module->functions) {
    if (std::strcmp(candidate.name(), name) == 0) {
      *function = &candidate;
      return OPK_OK;
    }
  }

  Text names;
  for (const opk_function &candidate : module->functions)
    names.append("%s'%s'", candidate.index == 0 ? "" : ", ", candidate.name());
  return fail(OPK_NOT_FOUND, "the module has no function '%s'; it has %s", name,
              module->functions.size() == 0 ? "none" : names.get());
}

opk_status opk_describe_function(const opk_function *function,
                                 opk_function_info *info) {
  OPK_TRY(checkNotNull(function, "the function"));
  OPK_TRY(checkOutput(info, "opk_function_info"));
  info->name = function->name();
  info->argument_count = function->format->arguments()->size();
  info->result_count = function->format->results()->size();
  return OPK_OK;
}

static opk_status describeValue(const opk_function *function, bool isResult,
                                size_t index, opk_value_info *info) {
  OPK_TRY(checkNotNull(function, "the function"));
  OPK_TRY(
      checkOutput(info, "opk_value_info", offsetof(opk_value_info, layout)));
  const auto &values =
      isResult ? *function->format->results() : *function->format->arguments();
  if (index >= values.size())
    return fail(OPK_NOT_FOUND, "%s: there is no %s %zu", function->name(),
                isResult ? "result" : "argument", index);

  const format::Value &value = *values[index];
  info->kind = kindOf(value);
  info->dtype = dataTypeOf(value.element());
  info->shape = value.shape()->data();
  info->rank = static_cast<int32_t>(value.shape()->size());
  info->may_alias = isResult ? value.may_alias() : -1;
  info->shape_only = value.shape_only();
  info->strided = value.strided();
  if (info->struct_size >= sizeof(opk_value_info)) {
    info->layout = value.layout() ? value.layout()->data() : nullptr;
    info->alignment = alignmentOf(value);
  }
  return OPK_OK;
}

opk_status opk_describe_argument(const opk_function *function, size_t index,
                                 opk_value_info *info) {
  return describeValue(function, /*isResult=*/false, index, info);
}

opk_status opk_describe_result(const opk_function *function, size_t index,
                               opk_value_info *info) {
  return describeValue(function, /*isResult=*/true, index, info);
}
