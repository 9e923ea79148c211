#include "compiler/frontend/typing.h"

#include <algorithm>

namespace relight::frontend {
namespace {

using Kind = Type::Kind;

bool has_variables(const TypePtr& type) {
  return type->is(Kind::variable) ||
         (!type->is(Kind::object) && std::ranges::any_of(type->elements(), has_variables));
}

bool may_overlap(const TypePtr& a, const TypePtr& b) {
  for (const TypePtr& x : alternatives(a)) {
    for (const TypePtr& y : alternatives(b)) {
      if (x->is_subtype_of(*y) || y->is_subtype_of(*x)) return true;
      if (x->is(Kind::tuple) && y->is(Kind::tuple) &&
          std::ranges::equal(x->elements(), y->elements(), may_overlap)) {
        return true;
      }
    }
  }
  return false;
}

bool fits(const Type& type, int depth, int& budget) {
  if (depth == 0 || --budget < 0) return false;
  return type.is(Kind::object) || std::ranges::all_of(type.elements(), [&](const TypePtr& element) {
           return fits(*element, depth - 1, budget);
         });
}

}  // namespace

TypePtr unify(const TypePtr& a, const TypePtr& b) {
  if (a == b || b->is_subtype_of(*a)) return a;
  if (a->is_subtype_of(*b)) return b;
  if (a->is(Kind::tuple) && b->is(Kind::tuple) && a->elements().size() == b->elements().size()) {
    std::vector<TypePtr> elements = a->elements();
    for (size_t i = 0; i < elements.size(); ++i) elements[i] = unify(elements[i], b->elements()[i]);
    return Type::tuple(std::move(elements));
  }
  return Type::one_of({a, b});
}

TypePtr unify(std::span<const TypePtr> types) {
  if (types.empty()) return Type::tensor();
  TypePtr common = types.front();
  for (const TypePtr& type : types) common = unify(common, type);
  return common;
}

Partition partition(const TypePtr& type, const TypePtr& tested) {
  std::vector<TypePtr> accepted;
  std::vector<TypePtr> rejected;
  for (const TypePtr& held : alternatives(type)) {
    if (held->is_subtype_of(*tested)) {
      accepted.push_back(held);
      continue;
    }
    rejected.push_back(held);
    for (const TypePtr& wanted : alternatives(tested)) {
      if (may_overlap(held, wanted)) accepted.push_back(wanted);
    }
  }
  return {accepted.empty() ? nullptr : Type::one_of(accepted),
          rejected.empty() ? nullptr : Type::one_of(rejected)};
}

bool is_modest(const Type& type) {
  constexpr int deepest = 64;
  int budget = 100'000;
  return fits(type, deepest, budget);
}

const TypePtr* Substitution::find(std::string_view name) const {
  for (const auto& [variable, type] : bindings_) {
    if (variable == name) return &type;
  }
  return nullptr;
}

void Substitution::bind(const TypePtr& pattern, const TypePtr& actual) {
  if (!has_variables(pattern)) return;
  const std::vector<TypePtr>& parts = pattern->elements();
  if (pattern->is(Kind::variable)) {
    if (find(pattern->name()) == nullptr) bindings_.emplace_back(pattern->name(), actual);
  } else if (pattern->is(Kind::one_of)) {
    if (const TypePtr present = partition(actual, Type::none()).rejected) bind(parts[0], present);
  } else if (pattern->is(Kind::list) && actual->is(Kind::tuple)) {
    bind(parts[0], unify(actual->elements()));
  } else if (pattern->kind() == actual->kind() && parts.size() == actual->elements().size()) {
    for (size_t i = 0; i < parts.size(); ++i) bind(parts[i], actual->elements()[i]);
  }
}

TypePtr Substitution::apply(const TypePtr& pattern) const {
  if (!has_variables(pattern)) return pattern;
  std::vector<TypePtr> parts = pattern->elements();
  for (TypePtr& part : parts) part = apply(part);
  if (pattern->is(Kind::list)) return Type::list(parts[0]);
  if (pattern->is(Kind::dict)) return Type::dict(parts[0], parts[1]);
  if (pattern->is(Kind::one_of)) return Type::one_of(parts);
  if (pattern->is(Kind::tuple)) return Type::tuple(std::move(parts));
  const TypePtr* bound = find(pattern->name());
  return bound != nullptr ? *bound : Type::any();
}

}  // namespace relight::frontend
