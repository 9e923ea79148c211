#include "compiler/frontend/archive/archive_program.h"

#include <algorithm>
#include <set>

#include <fmt/format.h>

#include "compiler/frontend/archive/unpickler.h"
#include "compiler/frontend/library.h"
#include "runtime/support/error.h"

namespace relight {
namespace {

constexpr std::string_view set_state = "__setstate__";
constexpr std::string_view get_state = "__getstate__";

class LibraryClasses final : public ArchiveClasses {
 public:
  LibraryClasses(Library& library, const Evaluator& evaluate)
      : library_(library), evaluate_(evaluate) {}

  Ref<Object> create(const std::string& name) override {
    check(!name.starts_with("__torch__.torch.classes."), "relight lacks the built-in class {}",
          name);
    TypePtr type = library_.find_type(name);
    check(type && type->is(Type::Kind::object), "the archive's code has no class {}", name);
    return make_ref<Object>(std::move(type));
  }

  Value enum_member(const std::string& name, const Value& value) override {
    return library_.enum_member(name, value);
  }

  void restore(const Ref<Object>& object, const Value& state) override {
    const std::vector<std::string> methods = library_.method_names(object->type()->name());
    if (std::ranges::find(methods, set_state) != methods.end()) {
      call_set_state(object, state);
    } else {
      assign_attributes(*object, state.as_dict());
    }
    check_attributes(*object);
    library_.note_submodules(*object);
  }

 private:
  void call_set_state(const Ref<Object>& object, const Value& state) {
    const std::string& name = object->type()->name();
    const auto [signature, graph] = library_.method(name, set_state);
    check(signature.arguments.size() == 1 && state.has_type(*signature.arguments.front().type),
          "{}.{} does not take the state that was saved", name, set_state);
    evaluate_(*graph, {object, state});
  }

  static void assign_attributes(Object& object, const Dict& attributes) {
    for (const auto& [name, value] : attributes.entries()) {
      const std::optional<size_t> slot = object.type()->find_field(name.as_string());
      check(slot.has_value(), "{} has no attribute '{}'", object.type()->name(), name.as_string());
      object.set(*slot, value);
    }
  }

  /// Compiled code trusts the declared types.
  static void check_attributes(const Object& object) {
    const Type& type = *object.type();
    for (size_t slot = 0; slot < type.fields().size(); ++slot) {
      const Type& declared = *type.elements()[slot];
      if (object.get(slot).has_type(declared)) continue;
      fail("the attribute '{}' of {} is declared as {}, but holds {}", type.fields()[slot],
           type.name(), declared.str(), object.get(slot).type()->str());
    }
  }

  Library& library_;
  const Evaluator& evaluate_;
};

class ArchiveProgram final : public Program {
 public:
  ArchiveProgram(const Archive& archive, const Evaluator& evaluate) {
    // The constants may be objects, whose classes must be found before the constants exist.
    Library without_constants(archive.code, {});
    LibraryClasses constant_classes(without_constants, evaluate);
    const Value constants = archive.load_constants(constant_classes);

    library_.emplace(archive.code, constants.as_tuple());
    LibraryClasses classes(*library_, evaluate);
    self_ = archive.load_module(classes);
    check(self_.is(Value::Tag::object), "the archive holds no module");
    accessories_ = {archive.format, constants.as_tuple(), archive.extra_files};

    begin_constancy(constants);
    begin_constancy(self_);
  }

  const Value& self() const override { return self_; }

  std::vector<std::string> method_names() const override {
    std::vector<std::string> names = library_->method_names(class_name());
    std::erase(names, set_state);
    std::erase(names, get_state);
    return names;
  }

  Method compile(std::string_view name) override {
    const std::vector<std::string> names = method_names();
    check(std::ranges::find(names, name) != names.end(),
          "the model has no method '{}'; it has [{}]", name, fmt::join(names, ", "));
    return library_->method(class_name(), name);
  }

  bool is_module(const Object& object) const override {
    return library_->is_module(object.type()->name());
  }

  Accessories accessories() const override { return accessories_; }
  std::vector<Gap> hidden_gaps() override { return library_->all_gaps(); }

 private:
  const std::string& class_name() const { return self_.as_object().type()->name(); }

  /// The library is mutable because it parses on demand, even to answer a question.
  mutable std::optional<Library> library_;
  Value self_;
  Accessories accessories_;
};

/// An archive that does not load cannot be inspected, so its refusal tells what else is in the way.
std::string further_obstacles(const SavedCode& code) {
  std::set<std::string> names;
  try {
    for (const Gap& gap : Library(code, {}).unknown_operators()) names.insert(gap.name);
  } catch (const Error&) {
    return {};
  }
  if (names.empty()) return {};
  return fmt::format("\nIts code calls these operators, which relight lacks: {}",
                     fmt::join(names, ", "));
}

}  // namespace

std::unique_ptr<Program> load_archive(const Archive& archive, const Evaluator& evaluate) {
  try {
    return std::make_unique<ArchiveProgram>(archive, evaluate);
  } catch (const Error& error) {
    error.rethrow_as(fmt::format("{}{}", error.what(), further_obstacles(archive.code)));
  }
}

}  // namespace relight
