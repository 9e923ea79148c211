#include "tools/cli/inventory.h"

#include <algorithm>
#include <map>
#include <set>

#include "runtime/containers.h"
#include "runtime/support/error.h"
#include "runtime/value_text.h"

namespace relight {
namespace {

/// `__setstate__` can build what no file could hold, such as a list within itself.
constexpr int deepest = 200;
constexpr int deepest_plain = 4;

bool is_plain(const Value& value, int depth = 0) {
  const auto is_plain_item = [&](const Value& item) {
    return depth < deepest_plain && is_plain(item, depth + 1);
  };
  switch (value.tag()) {
    case Value::Tag::tuple:
      return std::ranges::all_of(value.as_tuple(), is_plain_item);
    case Value::Tag::list:
      return std::ranges::all_of(value.as_list().items, is_plain_item);
    case Value::Tag::dict:
      return std::ranges::all_of(value.as_dict().entries(), [&](const Dict::Entry& entry) {
        return is_plain_item(entry.first) && is_plain_item(entry.second);
      });
    default:
      return !value.is_tensor() && !value.is(Value::Tag::object);
  }
}

/// Takes values apart into weights and plain attributes. What is shared is listed once.
class StateWalk {
 public:
  explicit StateWalk(Inventory& inventory) : inventory_(inventory) {}

  /// Without a declared type, the value tells its own.
  void visit(const std::string& name, const Value& value, const TypePtr& declared, int depth) {
    check(depth < deepest, "values are nested more than {} deep", deepest);
    if (is_plain(value)) {
      inventory_.attributes.push_back({name, declared ? declared : value.type(), value});
    } else if (value.is_tensor()) {
      add_weight(name, value.as_tensor());
    } else if (value.is(Value::Tag::object)) {
      visit_fields(name.empty() ? name : name + ".", value.as_object(), depth);
    } else if (value.is(Value::Tag::dict)) {
      visit_entries(name, value.as_dict(), depth);
    } else {
      visit_items(name, value.is(Value::Tag::list) ? value.as_list().items : value.as_tuple(),
                  depth);
    }
  }

 private:
  bool is_new(const void* address) { return seen_.insert(address).second; }

  void add_weight(const std::string& name, const Tensor& tensor) {
    inventory_.weights.push_back({name, tensor});
    if (is_new(tensor.storage().get()))
      inventory_.weight_bytes += static_cast<int64_t>(tensor.storage()->size());
  }

  void visit_fields(const std::string& prefix, const Object& object, int depth) {
    if (!is_new(&object)) return;
    const Type& type = *object.type();
    for (size_t slot = 0; slot < type.fields().size(); ++slot) {
      const std::string& field = type.fields()[slot];
      const Value& value = object.get(slot);
      // Every module has these two, and they would drown the rest.
      if (field == "_is_full_backward_hook") continue;
      if (field == "training" && depth == 0) is_training_ = value;
      if (field == "training" && depth > 0 && value.is_same(is_training_)) continue;
      visit(prefix + field, value, type.elements()[slot], depth + 1);
    }
  }

  void visit_entries(const std::string& name, const Dict& dict, int depth) {
    if (!is_new(&dict)) return;
    for (const auto& [key, item] : dict.entries()) {
      const std::string label = is_plain(key) ? to_literal(key) : "...";
      visit(fmt::format("{}[{}]", name, label), item, nullptr, depth + 1);
    }
  }

  void visit_items(const std::string& name, const std::vector<Value>& items, int depth) {
    if (!is_new(&items)) return;
    for (size_t index = 0; index < items.size(); ++index)
      visit(fmt::format("{}[{}]", name, index), items[index], nullptr, depth + 1);
  }

  Inventory& inventory_;
  std::set<const void*> seen_;
  Value is_training_;
};

std::vector<Inventory::Missing> grouped(const std::vector<Gap>& gaps) {
  std::map<std::pair<std::string, std::string>, std::vector<std::string>> groups;
  std::set<std::pair<std::string, std::string>> seen;
  for (const Gap& gap : gaps) {
    if (seen.emplace(gap.name + gap.arguments, gap.position).second)
      groups[{gap.name, gap.arguments}].push_back(gap.position);
  }
  std::vector<Inventory::Missing> missing;
  missing.reserve(groups.size());
  for (auto& [key, positions] : groups)
    missing.push_back({key.first, key.second, std::move(positions)});
  return missing;
}

}  // namespace

Inventory take_inventory(Program& program) {
  Inventory inventory;
  std::vector<Gap> gaps = program.hidden_gaps();
  for (const std::string& name : program.method_names()) {
    Inventory::Entry& entry = inventory.methods.emplace_back(name);
    try {
      Method method = program.compile(name);
      std::ranges::move(gaps_in(*method.graph), std::back_inserter(gaps));
      entry.signature = std::move(method.signature);
    } catch (const Error& error) {
      entry.error = error.what();
    }
  }
  inventory.missing = grouped(gaps);

  StateWalk walk(inventory);
  if (!program.self().is_none()) walk.visit("", program.self(), nullptr, 0);
  const std::vector<Value> constants = program.accessories().constants;
  for (size_t index = 0; index < constants.size(); ++index)
    walk.visit(fmt::format("CONSTANTS.c{}", index), constants[index], nullptr, 1);
  return inventory;
}

}  // namespace relight
