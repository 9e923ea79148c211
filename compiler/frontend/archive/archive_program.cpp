#include "compiler/frontend/archive/archive_program.h"

#include <algorithm>
#include <set>

#include <fmt/format.h>

#include "compiler/frontend/archive/unpickler.h"
#include "compiler/frontend/library.h"
#include "compiler/ir/builder.h"
#include "runtime/nested_values.h"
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

/// Makes a submodule's method take the root module, and find its own along these attributes.
Method reached_from(const TypePtr& root, std::span<const std::pair<std::string, TypePtr>> way,
                    const Method& method) {
  Method reached = {method.signature, std::make_unique<Graph>()};
  Block* body = reached.graph->body();
  const Block* original = method.graph->body();
  for (const Var* parameter : original->parameters())
    body->add_parameter(body->parameters().empty() ? root : parameter->type)->name =
        parameter->name;
  std::vector<Var*> arguments(body->parameters().begin(), body->parameters().end());

  Builder builder(body);
  builder.location = original->tail()->location;
  for (const auto& [field, type] : way)
    arguments.front() = builder.value(NodeKind::get_attribute, {arguments.front()}, type, field);
  body->add_result(Cloner().inline_block(original, arguments, builder).front());
  return reached;
}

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

  ArchiveProgram(const ArchiveProgram& original, const Copier& copy)
      : self_(copy(original.self_)), accessories_(original.accessories_) {
    for (Value& constant : accessories_.constants) {
      constant = copy(constant);
      begin_constancy(constant);
    }
    library_.emplace(original.library_->code(), accessories_.constants);
    note_all_submodules(self_.as_object());
    begin_constancy(self_);
  }

  const Value& self() const override { return self_; }

  std::vector<std::string> method_names() const override {
    return callable_methods(self_.as_object());
  }

  std::vector<std::string> methods_of(const Object& module) const override {
    std::vector<std::string> names = callable_methods(module);
    std::erase_if(names, [&](const std::string& name) {
      return library_->is_hook(module.type()->name(), name);
    });
    return names;
  }

  Method compile(std::string_view name) override {
    const Object* owner = &self_.as_object();
    std::vector<std::pair<std::string, TypePtr>> way;
    std::string_view rest = name;
    for (size_t dot = 0; (dot = rest.find('.')) != std::string_view::npos;
         rest.remove_prefix(dot + 1)) {
      const std::optional<size_t> slot = owner->type()->find_field(rest.substr(0, dot));
      check(slot && is_submodule(owner->constant(*slot)), "the model has no submodule for '{}'",
            name);
      owner = &owner->constant(*slot).as_object();
      way.emplace_back(rest.substr(0, dot), owner->type());
    }
    const std::vector<std::string> names = callable_methods(*owner);
    check(std::ranges::find(names, rest) != names.end(),
          "the model has no method '{}'; it has [{}]", name, fmt::join(names, ", "));
    Method method = library_->method(owner->type()->name(), rest);
    return way.empty() ? std::move(method) : reached_from(self_.as_object().type(), way, method);
  }

  std::unique_ptr<Program> with_copies(const Copier& copy) const override {
    return std::make_unique<ArchiveProgram>(*this, copy);
  }

  AttributeRole role_of(const Object& module, size_t slot) const override {
    return library_->role_of(module.type()->name(), module.type()->fields()[slot]);
  }

  bool is_module(const Object& object) const override {
    return library_->is_module(object.type()->name());
  }

  Accessories accessories() const override { return accessories_; }
  std::vector<Gap> hidden_gaps() override { return library_->all_gaps(); }

 private:
  std::vector<std::string> callable_methods(const Object& module) const {
    std::vector<std::string> names = library_->method_names(module.type()->name());
    std::erase(names, set_state);
    std::erase(names, get_state);
    return names;
  }

  bool is_submodule(const Value& value) const {
    return value.is(Value::Tag::object) && is_module(value.as_object());
  }

  void note_all_submodules(const Object& module) {
    const Descent descent;
    library_->note_submodules(module);
    for (size_t slot = 0; slot < module.type()->fields().size(); ++slot) {
      if (is_submodule(module.get(slot))) note_all_submodules(module.get(slot).as_object());
    }
  }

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
