#include "compiler/frontend/export/tree.h"

#include "runtime/error.h"

namespace relight::exported {
namespace {

Code key_code(const Json& key) {
  if (!key.is_string()) return std::to_string(key.as_int());
  Code code = string_code(key.as_string());
  if (code.find('\'') == Code::npos) code.front() = code.back() = '\'';
  return code;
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
  const Json* fields = field_names(context, named_tuples);
  const Json& keys = fields != nullptr ? *fields : context;
  const bool is_dict = context.is_array() && keys.items().size() == children.size();
  const bool is_list = type->as_string().ends_with("list");
  Tree tree{is_dict ? Tree::Kind::dict : is_list ? Tree::Kind::list : Tree::Kind::tuple};
  for (size_t index = 0; index < children.size(); ++index) {
    Tree& child = tree.children.emplace_back(read_tree(children[index], named_tuples));
    child.subscript = is_dict ? key_code(keys.at(index)) : std::to_string(index);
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
