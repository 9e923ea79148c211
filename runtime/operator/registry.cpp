#include "runtime/operator/registry.h"

#include <algorithm>
#include <stdexcept>
#include <utility>

#include <fmt/core.h>

#include "runtime/containers.h"
#include "runtime/nested_values.h"
#include "runtime/operator/dtype_gate.h"
#include "runtime/support/fork_safety.h"

namespace relight {
namespace {

constexpr std::string_view aten = "aten::";

thread_local const Registry* extension = nullptr;

bool is_functional(const Operator& op) {
  const Schema& schema = op.schema;
  return schema.name.starts_with(aten) && !schema.is_variadic && !op.writes() &&
         !schema.arguments.empty() && schema.results.size() == 1 &&
         schema.results[0].type->is(Type::Kind::tensor) && schema.results[0].alias_set == 0;
}

bool same_argument_types(const Schema& a, const Schema& b) {
  return std::ranges::equal(a.arguments, b.arguments, [](const Parameter& x, const Parameter& y) {
    return *x.type == *y.type;
  });
}

/// `__and__` has `__iand__`, and `add` has `add_`.
std::string in_place_name(std::string name) {
  return name.ends_with("__") ? name.insert(aten.size() + 2, "i") : name + "_";
}

/// The composite with this schema that assigns what `functional` computes to the argument `target`.
Operator writing_form(const Schema& functional, Schema schema, size_t target,
                      std::string_view assign) {
  for (Parameter* marked : {&schema.arguments[target], &schema.results.front()}) {
    marked->alias_set = 'a';
    marked->is_written = true;
  }
  // A factory computes in the dtype of the tensor that it fills.
  const bool takes_dtype_of_out = target > 0 && functional.find_argument("layout").has_value();
  std::string arguments;
  for (const Parameter& argument : functional.arguments) {
    if (argument.is_keyword_only) arguments += argument.name + "=";
    arguments += takes_dtype_of_out && argument.name == "dtype" ? "out.dtype" : argument.name;
    arguments += ", ";
  }
  std::string body =
      fmt::format("return ops.relight.{}({}, torch.{}({}))", assign, schema.arguments[target].name,
                  functional.name.substr(aten.size()), arguments);
  return {.schema = std::move(schema), .form = Form::composite, .body = std::move(body)};
}

Operator in_place_form(const Schema& functional) {
  Schema schema = functional;
  schema.name = in_place_name(schema.name);
  return writing_form(functional, std::move(schema), 0, "assign");
}

Operator out_form(const Schema& functional) {
  Schema schema = functional;
  schema.overload += schema.overload.empty() ? "out" : "_out";
  schema.arguments.push_back({.name = "out", .type = Type::tensor(), .is_keyword_only = true});
  return writing_form(functional, std::move(schema), functional.arguments.size(), "assign_resized");
}

}  // namespace

Registry::Extension::Extension(const Registry* custom) : outer_(std::exchange(extension, custom)) {}

Registry::Extension::~Extension() { extension = outer_; }

void Registry::add(Operator definition) {
  Operator& added = kernels_.emplace_back(std::move(definition));
  gate_uncomputable_calls(added);
  const std::vector<Parameter>& parameters = added.schema.arguments;
  for (size_t index = 0; index < parameters.size() && added.run; ++index) {
    // A mark for the tape changes no element, so read-only memory may get one.
    if (!parameters[index].is_written || added.traits.uses_tape) continue;
    added.run = [index, writes_items = parameters[index].writes_items(),
                 run = std::move(added.run)](Arguments arguments) {
      end_constancy(arguments[index]);
      if (writes_items)
        for_each_tensor(arguments[index], [](const Tensor& item) { end_constancy(item); });
      return run(arguments);
    };
  }
  define(added.schema.name, &added);
}

void Registry::add(Composite definition) {
  const std::string name(definition.name());
  define(name, std::move(definition));
}

void Registry::define(std::string_view name, std::variant<const Operator*, Composite> definition) {
  Overloads& overloads = by_name_[std::string(name)];
  places_.emplace_back(&overloads, overloads.definitions.size());
  overloads.definitions.push_back(std::move(definition));
  overloads.is_complete = false;
}

void Registry::extend_to_complex(std::string_view qualified_name,
                                 std::function<Value(Arguments)> kernel) {
  // The index hands out its operators as constant, but they are this registry's own.
  const_cast<Operator&>(get(qualified_name)).run_complex = std::move(kernel);
}

void Registry::extend_to_unsigned(const Operator& op, std::function<Value(Arguments)> kernel) {
  const_cast<Operator&>(get(op.schema.qualified_name())).run_unsigned = std::move(kernel);
}

void Registry::derive_writing_forms() {
  derives_writing_forms_ = true;
  for (auto& [name, overloads] : by_name_) {
    overloads.is_complete = false;
    const bool is_in_place = name.ends_with('_') && !name.ends_with("__");
    if (name.starts_with(aten) && !overloads.definitions.empty() && !is_in_place)
      by_name_[in_place_name(name)].functional = &overloads;
  }
}

void Registry::complete(Overloads& overloads) const {
  if (overloads.is_complete) return;
  auto& [definitions, functional, is_complete, operators, composites] = overloads;
  for (const auto& definition : std::span(definitions).subspan(operators.size())) {
    const auto* text = std::get_if<Composite>(&definition);
    operators.push_back(text != nullptr ? &composites.emplace_back(text->parse())
                                        : std::get<const Operator*>(definition));
  }

  const auto add_unless_defined = [&](Operator derived) {
    const bool is_defined = std::ranges::any_of(operators, [&](const Operator* existing) {
      return existing->writes() && same_argument_types(existing->schema, derived.schema);
    });
    if (!is_defined) operators.push_back(&composites.emplace_back(std::move(derived)));
  };
  if (functional != nullptr) {
    complete(*functional);
    for (const Operator* op : functional->operators) {
      if (is_functional(*op) && op->schema.arguments[0].type->is(Type::Kind::tensor))
        add_unless_defined(in_place_form(op->schema));
    }
  }
  for (size_t index = 0; derives_writing_forms_ && index < definitions.size(); ++index) {
    if (is_functional(*operators[index])) add_unless_defined(out_form(operators[index]->schema));
  }
  is_complete = true;
}

std::span<const Operator* const> Registry::overloads(std::string_view name) const {
  for (const Registry* registry : {this, extension}) {
    if (registry == nullptr) continue;
    const auto found = registry->by_name_.find(name);
    if (found == registry->by_name_.end()) continue;
    Overloads& overloads = found->second;
    if (!overloads.is_complete) {
      const ForkDelay delay;
      const std::lock_guard lock(registry->mutex_);
      registry->complete(overloads);
    }
    if (!overloads.operators.empty()) return overloads.operators;
  }
  return {};
}

std::span<const std::reference_wrapper<const Operator>> Registry::operators() const {
  const ForkDelay delay;
  const std::lock_guard lock(mutex_);
  if (!all_.empty()) return all_;
  for (auto& [name, overloads] : by_name_) complete(overloads);
  for (const auto& [overloads, index] : places_) all_.emplace_back(*overloads->operators[index]);
  for (const auto& [name, overloads] : by_name_) {
    for (const Operator* derived :
         std::span(overloads.operators).subspan(overloads.definitions.size()))
      all_.emplace_back(*derived);
  }
  return all_;
}

const Operator& Registry::get(std::string_view qualified_name) const {
  const std::string_view name = qualified_name.substr(0, qualified_name.find('.'));
  for (const Operator* op : overloads(name)) {
    if (op->schema.qualified_name() == qualified_name) return *op;
  }
  throw std::logic_error(fmt::format("there is no operator {}", qualified_name));
}

}  // namespace relight
