#include "compiler/frontend/export/tree.h"

#include <algorithm>
#include <array>
#include <optional>

#include "runtime/support/error.h"

namespace relight::exported {
namespace {

/// Sets what selects the child in a dict.
void set_key(Tree& child, const Json& key) {
  if (key.is_string()) {
    child.subscript = key_code(key.as_string());
    child.key_type = "str";
  } else if (key.is_bool()) {
    child.subscript = key.as_bool() ? "True" : "False";
    child.key_type = "bool";
  } else if (key.is_float()) {
    child.subscript = float_code(key.as_float());
    child.key_type = "float";
  } else {
    check(key.is_int(), "a dict has a key that is neither a string nor a number");
    child.subscript = std::to_string(key.as_int());
  }
}

/// The kind of one of Python's own containers, or nothing for a class that a program has
/// registered.
std::optional<Tree::Kind> standard_kind(std::string_view type) {
  using enum Tree::Kind;
  static constexpr auto kinds = std::to_array<std::pair<std::string_view, Tree::Kind>>({
      {"builtins.dict", dict},
      {"builtins.list", list},
      {"builtins.tuple", tuple},
      {"collections.OrderedDict", dict},
      {"collections.defaultdict", dict},
      {"collections.deque", tuple},
      {"collections.namedtuple", tuple},
      {"torch.fx.immutable_collections.immutable_dict", dict},
      {"torch.fx.immutable_collections.immutable_list", list},
  });
  for (const auto& [name, kind] : kinds) {
    if (name == type) return kind;
  }
  return std::nullopt;
}

/// A node's context, which is mostly JSON within a string.
Json decoded_context(const Json& spec) {
  const Json* context = spec.find("context");
  if (context == nullptr) return {};
  if (context->is_object()) return (*context)["dict_context"];
  const bool is_encoded = context->is_string() && context->as_string().starts_with('[');
  return is_encoded ? Json::parse(context->as_string(), "context") : *context;
}

/// The names of the children, where they are the fields of a named tuple or a dataclass.
const Json* field_names(const Json& context, const Json* named_tuples) {
  if (context.is_string() && named_tuples != nullptr) {
    const Json* named_tuple = named_tuples->find(context.as_string());
    return named_tuple != nullptr ? &(*named_tuple)["field_names"] : nullptr;
  }
  // A dataclass lists its fields that hold values, and then those that are `None`.
  const bool is_dataclass =
      context.is_array() && !context.items().empty() && context.at(0).is_array();
  return is_dataclass ? &context.at(0) : nullptr;
}

Tree read_tree(const Json& spec, const Json* named_tuples) {
  const Json* type = spec.find("type");
  if (type == nullptr) return {};
  const std::span<const Json> children = spec["children_spec"].items();
  const Json context = decoded_context(spec);
  const std::optional<Tree::Kind> standard = standard_kind(type->as_string());
  const Json* fields = standard == Tree::Kind::dict ? nullptr : field_names(context, named_tuples);
  const Json& keys = fields != nullptr ? *fields : context;
  const bool names_its_children = context.is_array() && keys.items().size() == children.size() &&
                                  std::ranges::all_of(keys.items(), &Json::is_string);
  Tree tree{standard.value_or(names_its_children ? Tree::Kind::dict : Tree::Kind::tuple)};
  if (fields != nullptr && context.is_string()) tree.class_name = context.as_string();
  for (size_t index = 0; index < children.size(); ++index) {
    Tree& child = tree.children.emplace_back(read_tree(children[index], named_tuples));
    child.subscript = std::to_string(index);
    if (tree.kind == Tree::Kind::dict) set_key(child, keys.at(index));
    if (fields != nullptr) child.field = fields->at(index).as_string();
  }
  return tree;
}

}  // namespace

Tree Tree::parse(std::string_view spec, const Json* named_tuples) {
  const Json versioned = Json::parse(spec, "a tree spec");
  check(versioned.at(0).as_int() == 1, "relight knows only version 1 of tree specs");
  return read_tree(versioned.at(1), named_tuples);
}

size_t Tree::leaf_count() const {
  size_t count = kind == Kind::leaf ? 1 : 0;
  for (const Tree& child : children) count += child.leaf_count();
  return count;
}

TypePtr Tree::with_names(const TypePtr& plain) const {
  if (children.empty()) return plain;
  std::vector<TypePtr> elements = plain->elements();
  // The items of a list or a dict have one type, so the first speaks for all.
  if (plain->is(Type::Kind::list)) return Type::list(children.front().with_names(elements.back()));
  if (plain->is(Type::Kind::dict))
    return Type::dict(elements.front(), children.front().with_names(elements.back()));
  if (!plain->is(Type::Kind::tuple) || elements.size() != children.size()) return plain;
  std::vector<std::string> fields;
  for (size_t index = 0; index < children.size(); ++index) {
    elements[index] = children[index].with_names(elements[index]);
    fields.push_back(children[index].field);
  }
  return class_name.empty() ? Type::tuple(std::move(elements))
                            : Type::named_tuple(class_name, std::move(fields), std::move(elements));
}

Code Tree::display(std::span<const Code> leaves) const {
  if (kind == Kind::leaf) return leaves.front();
  std::vector<Code> items;
  for (const Tree& child : children) {
    const Code item = child.display(leaves);
    leaves = leaves.subspan(child.leaf_count());
    items.push_back(kind == Kind::dict ? fmt::format("{}: {}", child.subscript, item) : item);
  }
  if (kind == Kind::dict) return fmt::format("{{{}}}", joined(items));
  if (kind == Kind::list) return fmt::format("[{}]", joined(items));
  return fmt::format("({}{})", joined(items), items.size() == 1 ? "," : "");
}

}  // namespace relight::exported
