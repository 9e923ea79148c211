#include "compiler/frontend/export/arguments.h"

#include <algorithm>

#include "compiler/frontend/export/scope.h"
#include "runtime/support/error.h"

namespace relight::exported {
namespace {

using Leaves = std::span<const Json* const>;

/// Each of the tree's children with its own leaves.
std::vector<std::pair<const Tree*, Leaves>> share_out(const Tree& tree, Leaves leaves) {
  std::vector<std::pair<const Tree*, Leaves>> shares;
  for (const Tree& child : tree.children) {
    shares.emplace_back(&child, leaves.first(child.leaf_count()));
    leaves = leaves.subspan(child.leaf_count());
  }
  return shares;
}

/// A list or a dict whose items differ in type holds `Any`.
Code type_of(const Tree& tree, Leaves leaves) {
  if (tree.kind == Tree::Kind::leaf) return exported::type_of(*leaves.front());
  std::vector<Code> types;
  for (const auto& [child, own] : share_out(tree, leaves)) types.push_back(type_of(*child, own));
  if (tree.kind == Tree::Kind::tuple)
    return fmt::format("Tuple[{}]", types.empty() ? "()" : joined(types));
  const bool is_uniform =
      !types.empty() && std::ranges::count(types, types[0]) == std::ssize(types);
  const Code item = is_uniform ? types[0] : "Any";
  if (tree.kind == Tree::Kind::list) return fmt::format("List[{}]", item);
  return fmt::format("Dict[{}, {}]", tree.children.empty() ? "str" : tree.children[0].key_type,
                     item);
}

void require_layout(Script& script, const Tree& tree, const UserInput& container) {
  Code condition = fmt::format("len({}) == {}", container.variable, tree.children.size());
  std::string wanted = fmt::format("the length {}", tree.children.size());
  if (tree.kind == Tree::Kind::dict) {
    std::vector<Code> keys;
    for (const Tree& child : tree.children) {
      keys.push_back(child.subscript);
      condition += fmt::format(" and {} in {}", child.subscript, container.variable);
    }
    wanted = fmt::format("the keys [{}]", joined(keys));
  }
  script.require(condition, string_code(fmt::format("{} must have {}", container.path, wanted)));
}

void unpack_tree(Script& script, const Tree& tree, Leaves leaves, const UserInput& whole,
                 std::vector<UserInput>& inputs) {
  if (tree.kind == Tree::Kind::leaf) {
    inputs.push_back({leaves.front(), whole.variable, whole.path});
    return;
  }
  const bool is_tuple = tree.kind == Tree::Kind::tuple;
  if (!is_tuple) require_layout(script, tree, whole);
  const bool holds_any = !is_tuple && type_of(tree, leaves).ends_with("Any]");
  for (const auto& [child, own] : share_out(tree, leaves)) {
    const std::string step =
        child->field.empty() ? "[" + child->subscript + "]" : "." + child->field;
    const UserInput part = {.variable = script.fresh_name(whole.variable),
                            .path = whole.path + step};
    script.line("{} = {}[{}]", part.variable, whole.variable, child->subscript);
    if (holds_any) {
      const Code type = type_of(*child, own);
      script.require(fmt::format("isinstance({}, {})", part.variable, type),
                     string_code(fmt::format("{} must be of type {}", part.path, type)));
    }
    unpack_tree(script, *child, own, part, inputs);
  }
}

}  // namespace

Parameters::Parameters(Script& script, const Json& module, Leaves declared) : script_(script) {
  const Json& signature = module["module_call_graph"].at(0)["signature"];
  const Tree call =
      Tree::parse(signature["in_spec"].as_string(), module.find("treespec_namedtuple_fields"));
  check(call.children.size() == 2 && call.children[0].kind == Tree::Kind::tuple &&
            call.children[1].kind == Tree::Kind::dict && call.leaf_count() == declared.size(),
        "'in_spec' does not fit the graph's inputs");
  const Json* names = signature.find("forward_arg_names");
  for (const auto& [group, leaves] : share_out(call, declared)) {
    for (const auto& [tree, own] : share_out(*group, leaves)) {
      const Code& key = tree->subscript;
      const std::string name = group->kind == Tree::Kind::dict ? key.substr(1, key.size() - 2)
                               : names != nullptr ? names->at(parameters_.size()).as_string()
                                                  : "args_" + key;
      parameters_.push_back({name, script.fresh_name(name), *tree, own});
    }
  }
}

Code Parameters::declaration() const {
  std::vector<Code> parts;
  parts.reserve(parameters_.size());
  for (const auto& [name, variable, tree, leaves] : parameters_)
    parts.push_back(fmt::format("{}: {}", variable, type_of(tree, leaves)));
  return joined(parts);
}

std::vector<std::string> Parameters::names() const {
  std::vector<std::string> names;
  names.reserve(parameters_.size());
  for (const Parameter& parameter : parameters_) names.push_back(parameter.name);
  return names;
}

std::vector<UserInput> Parameters::unpack() const {
  std::vector<UserInput> inputs;
  for (const auto& [name, variable, tree, leaves] : parameters_)
    unpack_tree(script_, tree, leaves, {.variable = variable, .path = name}, inputs);
  return inputs;
}

}  // namespace relight::exported
