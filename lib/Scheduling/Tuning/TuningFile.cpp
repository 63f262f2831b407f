//===- TuningFile.cpp - The schedules that opk-tune has found -------------===//

#include "opk/Scheduling/TuningFile.h"

#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/JSON.h"

namespace opk {

namespace json = llvm::json;

constexpr llvm::StringLiteral formatName = "opk-tuning";

// NOLINTBEGIN(misc-use-internal-linkage): `llvm::json` looks these up.
bool fromJSON(const json::Value &value, TunedKernel &kernel, json::Path path) {
  json::ObjectMapper fields(value, path);
  return fields && fields.map("number", kernel.number) &&
         fields.map("label", kernel.label) && fields.map("rows", kernel.rows) &&
         fields.map("columns", kernel.columns) &&
         fields.map("schedule", kernel.schedule);
}

bool fromJSON(const json::Value &value, TunedFunction &function,
              json::Path path) {
  json::ObjectMapper fields(value, path);
  return fields && fields.map("digest", function.digest) &&
         fields.map("kernels", function.kernels);
}

json::Value toJSON(const TunedKernel &kernel) {
  return json::Object{{"number", kernel.number},
                      {"label", kernel.label},
                      {"rows", kernel.rows},
                      {"columns", kernel.columns},
                      {"schedule", kernel.schedule}};
}

json::Value toJSON(const TunedFunction &function) {
  return json::Object{{"digest", function.digest},
                      {"kernels", function.kernels}};
}
// NOLINTEND(misc-use-internal-linkage)

llvm::Expected<TuningFile> TuningFile::parse(llvm::MemoryBufferRef text) {
  llvm::StringRef path = text.getBufferIdentifier();
  auto refuse = [&](const llvm::Twine &why) {
    return llvm::createStringError(path + " " + why);
  };
  llvm::Expected<json::Value> value = json::parse(text.getBuffer());
  if (!value)
    return refuse("is not a tuning file: " + toString(value.takeError()));
  const json::Object *object = value->getAsObject();
  if (!object || object->getString("format") != formatName)
    return refuse("is not a tuning file: opk-tune did not write it");
  if (llvm::StringRef release = object->getString("opk").value_or("unknown");
      release != OPK_VERSION)
    return refuse("is stale: it is from opk " + release +
                  ", and this is opk " OPK_VERSION "; run opk-tune again");

  TuningFile file;
  file.path = path;
  json::Path::Root root;
  json::ObjectMapper fields(*value, root);
  int architecture = 0;
  if (!fields.map("gpu", file.gpu) ||
      !fields.map("architecture", architecture) ||
      !fields.map("functions", file.functions))
    return refuse("is damaged: " + toString(root.getError()));
  file.architecture = architecture;
  return file;
}

void TuningFile::print(llvm::raw_ostream &stream) const {
  json::Object byName;
  for (const auto &[name, function] : functions)
    byName[name] = function;
  stream << llvm::formatv(
      "{0:2}\n", json::Value(json::Object{{"format", formatName},
                                          {"opk", OPK_VERSION},
                                          {"gpu", gpu},
                                          {"architecture", architecture},
                                          {"functions", std::move(byName)}}));
}

} // namespace opk
