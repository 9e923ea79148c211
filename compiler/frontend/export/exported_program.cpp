#include "compiler/frontend/export/exported_program.h"

#include <fmt/format.h>

#include "compiler/frontend/export/module_source.h"
#include "compiler/frontend/export/weights.h"
#include "compiler/frontend/library.h"
#include "runtime/containers.h"
#include "runtime/error.h"

namespace relight {
namespace {

constexpr int64_t schema_version = 8;
constexpr std::string_view class_prefix = "__torch__";

/// `torch.export.save` calls its program `model`, but a package may call it anything.
std::string program_name(const ZipReader& zip) {
  constexpr std::string_view folder = "models/";
  constexpr std::string_view suffix = ".json";
  std::vector<std::string> names;
  for (const std::string& member : zip.names()) {
    if (member.starts_with(folder) && member.ends_with(suffix))
      names.push_back(member.substr(folder.size(), member.size() - folder.size() - suffix.size()));
  }
  check(
      !names.empty(),
      "this torch.export archive holds no program; a package of AOTInductor has only machine code");
  if (zip.has("models/model.json")) return "model";
  check(names.size() == 1, "it holds the programs {}; save one of them with torch.export.save",
        fmt::join(names, ", "));
  return names.front();
}

exported::ModuleSource read_module(const ZipReader& zip, std::string_view name) {
  const std::string member = fmt::format("models/{}.json", name);
  const exported::Json program = exported::Json::parse(zip.read(member), member);
  try {
    const int64_t version = program["schema_version"]["major"].as_int();
    check(version == schema_version, "its schema has version {}, but relight reads version {}",
          version, schema_version);
    return exported::write_module_source(program);
  } catch (const Error& error) {
    error.rethrow_as(fmt::format("{}: {}", member, error.what()));
  }
}

SavedCode only_source(std::string text) {
  return {{{std::string(class_prefix), {"<exported>", std::move(text)}}}};
}

class ExportedProgram final : public Program {
 public:
  ExportedProgram(const exported::ModuleSource& module, const exported::Weights& weights)
      : library_(only_source(module.text), {}),
        self_(make_ref<Object>(library_.find_type(class_name()))) {
    check(self_.as_object().type()->fields().size() == module.weight_names.size(),
          "a tensor has a name that TorchScript reserves");
    for (size_t slot = 0; const std::string& name : module.weight_names) {
      const auto found = weights.find(name);
      check(found != weights.end(), "the archive has no tensor '{}'", name);
      self_.as_object().set(slot++, found->second);
    }
    begin_constancy(self_);
  }

  const Value& self() const override { return self_; }

  std::vector<std::string> method_names() const override { return {"forward"}; }

  Method compile(std::string_view name) override {
    check(name == "forward", "the model has no method '{}'; it has [forward]", name);
    return library_.method(class_name(), name);
  }

  Accessories accessories() const override { return {"torch.export archive"}; }
  std::vector<Gap> hidden_gaps() override { return library_.all_gaps(); }

 private:
  static std::string class_name() {
    return fmt::format("{}.{}", class_prefix, exported::module_class);
  }

  Library library_;
  Value self_;
};

}  // namespace

std::unique_ptr<Program> load_exported(const ZipReader& zip) {
  check(!zip.has("serialized_exported_program.json") && !zip.has("data/weights/model.pt"),
        "this torch.export archive has its weights in an older, pickled form; load it and save it "
        "again with a recent PyTorch");
  const std::string name = program_name(zip);
  return std::make_unique<ExportedProgram>(read_module(zip, name),
                                           exported::read_weights(zip, name));
}

}  // namespace relight
