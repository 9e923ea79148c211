#include "compiler/frontend/export/exported_program.h"

#include <algorithm>

#include <fmt/format.h>

#include "compiler/frontend/export/module_source.h"
#include "compiler/frontend/export/weights.h"
#include "compiler/frontend/library.h"
#include "runtime/containers.h"
#include "runtime/support/error.h"

namespace relight {
namespace {

constexpr int64_t schema_version = 8;
constexpr std::string_view class_prefix = "__torch__";
constexpr std::string_view module_class = "ExportedProgram";
/// What `torch.export.save` calls its program. A package may have several, of any names.
constexpr std::string_view main_program = "model";
/// Where the only program stands in a file from before PyTorch 2.8.
constexpr std::string_view lone_program = "serialized_exported_program.json";

/// The members in a folder whose names have this ending, by what stands between the two.
std::map<std::string, std::string> members_in(const ZipReader& zip, std::string_view folder,
                                              std::string_view ending = "") {
  std::map<std::string, std::string> members;
  for (const std::string& member : zip.names()) {
    if (member.starts_with(folder) && member.ends_with(ending) && !member.ends_with('/'))
      members[member.substr(folder.size(), member.size() - folder.size() - ending.size())] = member;
  }
  return members;
}

std::map<std::string, std::string> program_members(const ZipReader& zip) {
  if (zip.has(lone_program)) return {{std::string(main_program), std::string(lone_program)}};
  std::map<std::string, std::string> members = members_in(zip, "models/", ".json");
  check(
      !members.empty(),
      "this torch.export archive holds no program; a package of AOTInductor has only machine code");
  return members;
}

exported::MethodSource write_program(exported::Script& script, const ZipReader& zip,
                                     const std::string& name, const std::string& member,
                                     const std::string& prefix) {
  const exported::Json program = exported::Json::parse(zip.read(member), member);
  const auto in_member = [&](const auto& work) {
    try {
      return work();
    } catch (const Error& error) {
      error.rethrow_as(fmt::format("{}: {}", member, error.what()));
    }
  };
  in_member([&] {
    const int64_t version = program["schema_version"]["major"].as_int();
    check(version == schema_version, "its schema has version {}, but relight reads version {}{}",
          version, schema_version,
          version < schema_version ? "; export the model again with PyTorch 2.6 or later" : "");
  });
  const exported::Weights weights = exported::read_weights(zip, name);
  return in_member([&] { return exported::write_method(script, program, weights, prefix); });
}

/// An archive's programs as the source of one module.
struct ModuleSource {
  explicit ModuleSource(const ZipReader& zip) {
    exported::Script script;
    script.block(fmt::format("class {}(Module)", module_class), [&] {
      const std::map<std::string, std::string> programs = program_members(zip);
      for (const auto& [name, member] : programs) {
        const bool is_main = name == main_program || programs.size() == 1;
        // A dot could make the name that a submodule of the main program has.
        exported::MethodSource method =
            write_program(script, zip, name, member, is_main ? "" : name + ":");
        std::ranges::move(std::exchange(method.attributes, {}), std::back_inserter(attributes));
        // In alphabetical order, `model` comes after a program that is itself called `forward`.
        methods[is_main && !methods.contains("forward") ? "forward" : name] = std::move(method);
      }
    });
    code.files[std::string(class_prefix)] = {"<exported>", script.text()};
  }

  SavedCode code;
  std::map<std::string, exported::MethodSource, std::less<>> methods;
  std::vector<exported::DeclaredAttribute> attributes;
};

class ExportedProgram final : public Program {
 public:
  ExportedProgram(ModuleSource module, std::map<std::string, std::string> extra_files)
      : library_(std::move(module.code), {}),
        methods_(std::move(module.methods)),
        extra_files_(std::move(extra_files)),
        self_(make_ref<Object>(library_.find_type(class_name()))) {
    check(self_.as_object().type()->fields().size() == module.attributes.size(),
          "a tensor has a name that TorchScript reserves");
    for (const auto& [weight, role] : module.attributes) {
      self_.as_object().set(roles_.size(), weight);
      roles_.push_back(role);
    }
    begin_constancy(self_);
  }

  ExportedProgram(const ExportedProgram& original, const Copier& copy)
      : library_(original.library_.code(), {}),
        methods_(original.methods_),
        extra_files_(original.extra_files_),
        self_(copy(original.self_)),
        roles_(original.roles_) {
    begin_constancy(self_);
  }

  const Value& self() const override { return self_; }

  std::vector<std::string> method_names() const override {
    std::vector<std::string> names;
    names.reserve(methods_.size());
    for (const auto& [name, method] : methods_) names.push_back(name);
    return names;
  }

  Method compile(std::string_view name) override {
    const auto found = methods_.find(name);
    if (found == methods_.end())
      fail("the model has no method '{}'; it has [{}]", name, fmt::join(method_names(), ", "));
    Method method = library_.method(class_name(), found->second.name);
    method.signature.name = name;
    for (size_t index = 0; Parameter & parameter : method.signature.arguments)
      parameter.name = found->second.parameter_names.at(index++);
    for (Parameter& result : method.signature.results)
      result.type = found->second.results.with_names(result.type);
    return method;
  }

  std::unique_ptr<Program> with_copies(const Copier& copy) const override {
    return std::make_unique<ExportedProgram>(*this, copy);
  }

  AttributeRole role_of(const Object&, size_t slot) const override { return roles_[slot]; }

  Accessories accessories() const override {
    return {.format = "torch.export archive", .extra_files = extra_files_};
  }
  std::vector<Gap> hidden_gaps() override { return library_.all_gaps(); }

 private:
  static std::string class_name() { return fmt::format("{}.{}", class_prefix, module_class); }

  Library library_;
  std::map<std::string, exported::MethodSource, std::less<>> methods_;
  std::map<std::string, std::string> extra_files_;
  Value self_;
  std::vector<AttributeRole> roles_;
};

}  // namespace

std::unique_ptr<Program> load_exported(const ZipReader& zip) {
  std::map<std::string, std::string> extra_files;
  for (const auto& [name, member] :
       members_in(zip, zip.has(lone_program) ? "extra_files/" : "extra/"))
    extra_files[name] = zip.read(member);
  return std::make_unique<ExportedProgram>(ModuleSource(zip), std::move(extra_files));
}

}  // namespace relight
