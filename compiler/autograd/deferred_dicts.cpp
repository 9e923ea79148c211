#include "compiler/autograd/deferred_dicts.h"

#include <algorithm>

#include "compiler/analysis/facts.h"
#include "compiler/autograd/tokens.h"
#include "runtime/operator/registry.h"

namespace relight {
namespace {

/// Other keys, such as 1 and 1.0, may be equal although their constants differ.
bool is_known_key(const Var* key) {
  return key->constant() != nullptr &&
         (key->type->is(Type::Kind::string) || key->type->is(Type::Kind::integer));
}

/// A list that was held back would look private to the rules, which then replace it when it grows.
bool is_dict_of_tensors(const Var* var) {
  return var->type->is(Type::Kind::dict) && is_tensor_or_none(*var->type->elements().back());
}

bool holds(const Var* container, const Var* dict) {
  const Node* maker = container->node();
  return container == dict ||
         ((maker->is(NodeKind::make_tuple) || maker->is(NodeKind::make_list)) &&
          std::ranges::any_of(maker->inputs(), [&](const Var* item) { return holds(item, dict); }));
}

}  // namespace

DeferredDicts::Entry* DeferredDicts::Contents::find(const Var* key) {
  const auto found = std::ranges::find_if(
      entries, [&](const Entry& entry) { return same_operand(entry.key, key); });
  return found != entries.end() ? &*found : nullptr;
}

void DeferredDicts::Contents::set(Var* key, Var* value, bool is_pending) {
  Entry* entry = find(key);
  (entry != nullptr ? *entry : entries.emplace_back()) = {key, value, is_pending};
}

bool DeferredDicts::Contents::has_pending_writes() const {
  return !deleted.empty() || std::ranges::any_of(entries, &Entry::is_pending);
}

bool DeferredDicts::Contents::would_know(const Var* key) const {
  return is_complete ||
         std::ranges::any_of(deleted, [&](const Var* each) { return same_operand(each, key); });
}

DeferredDicts::Contents& DeferredDicts::contents_of(Var* dict) {
  const auto found = std::ranges::find(dicts_, dict, &Contents::dict);
  return found != dicts_.end() ? *found : dicts_.emplace_back(dict, false, false);
}

bool DeferredDicts::follow(Node* node) {
  if (node->is(NodeKind::make_dict) && is_dict_of_tensors(node->output())) {
    Contents contents = {node->output(), true, true};
    for (size_t index = 0; index < node->inputs().size(); index += 2) {
      if (!is_known_key(node->input(index))) return false;
      contents.set(node->input(index), node->input(index + 1), true);
    }
    contents.dict = editor_.insert(node, [&](Builder& builder) {
      return builder.value(NodeKind::make_dict, {}, node->output()->type);
    });
    editor_.replace(node, {contents.dict});
    dicts_.push_back(std::move(contents));
    return true;
  }
  if (!node->is(NodeKind::call) || node->inputs().empty() || !is_dict_of_tensors(node->input()))
    return false;
  Contents& contents = contents_of(node->input());
  // A write under one name would not show under another.
  const auto may_be_the_same = [&](const Contents& other) {
    return &other != &contents && !other.is_local && !contents.is_local &&
           *other.dict->type == *contents.dict->type &&
           (other.has_pending_writes() || (node->op()->writes() && !other.entries.empty()));
  };
  if (std::ranges::any_of(dicts_, may_be_the_same)) return false;
  const bool has_key = node->inputs().size() > 1 && is_known_key(node->input(1));
  return has_key ? follow_key(node, contents) : follow_whole(node, contents);
}

bool DeferredDicts::follow_key(Node* call, Contents& contents) {
  const std::string_view name = call->name();
  Var* key = call->input(1);
  const Entry* entry = contents.find(key);
  if (name == "aten::_set_item") {
    contents.set(key, call->input(2), true);
    editor_.erase(call);
    return true;
  }
  if (name == "aten::pop" && entry != nullptr) {
    editor_.replace(call->output(), entry->value);
    follow_deletion(call, contents);
    return true;
  }
  if (name == "aten::Delete" && (entry != nullptr || !contents.would_know(key))) {
    follow_deletion(call, contents);
    return true;
  }
  if (name != "aten::__contains__" && name != "aten::__getitem__" && name != "aten::get")
    return false;
  if (entry == nullptr && !contents.would_know(key)) {
    // The dict itself still has the answer.
    if (name == "aten::__getitem__") contents.set(key, call->output(), false);
    return true;
  }
  if (entry == nullptr && name == "aten::__getitem__") return false;
  editor_.rebuild(call, [&](Builder& builder) {
    if (name == "aten::__contains__") return builder.constant(entry != nullptr);
    if (entry != nullptr) return entry->value;
    return call->inputs().size() > 2 ? call->input(2) : builder.constant({});
  });
  return true;
}

void DeferredDicts::follow_deletion(Node* call, Contents& contents) {
  Var* key = call->input(1);
  const auto has_the_key = [&](const Entry& entry) { return same_operand(entry.key, key); };
  if (std::erase_if(contents.entries, has_the_key) == 0) {
    // Reading it fails now, if deleting it would.
    editor_.insert(call, [&](Builder& builder) {
      builder.call("aten::__getitem__.Dict", {contents.dict, key})->type =
          contents.dict->type->elements().back();
    });
  }
  contents.deleted.push_back(key);
  editor_.erase(call);
}

bool DeferredDicts::follow_whole(Node* call, Contents contents) {
  const std::string_view name = call->name();
  if (name == "aten::copy" || name == "aten::dict") {
    contents.dict = call->output();
    contents.is_local = true;
    dicts_.push_back(std::move(contents));
    return true;
  }
  if (name == "aten::update") {
    const Contents added = contents_of(call->input(1));
    if (!added.is_complete) return false;
    for (const Entry& entry : added.entries)
      contents_of(contents.dict).set(entry.key, entry.value, true);
    editor_.erase(call);
    return true;
  }
  const bool lists = name == "aten::keys" || name == "aten::values" || name == "aten::items";
  if (!contents.is_complete || (!lists && name != "aten::len")) return false;
  editor_.rebuild(call, [&](Builder& builder) {
    if (!lists) return builder.constant(std::ssize(contents.entries));
    std::vector<Var*> items;
    for (const auto& [key, value, is_pending] : contents.entries) {
      items.push_back(name == "aten::keys"     ? key
                      : name == "aten::values" ? value
                                               : builder.tuple({key, value}));
    }
    return builder.value(NodeKind::make_list, items, call->output()->type);
  });
  return true;
}

bool DeferredDicts::has_pending_writes() const {
  return std::ranges::any_of(dicts_, &Contents::has_pending_writes);
}

void DeferredDicts::commit(Node* anchor, const OnStore& on_store) {
  for (const Contents& contents : std::exchange(dicts_, {})) {
    if (!contents.is_local || is_used_from(contents.dict, anchor))
      write_out(contents, anchor, on_store);
  }
}

void DeferredDicts::commit_for(Node* node, const OnStore& on_store) {
  std::erase_if(dicts_, [&](const Contents& contents) {
    const bool is_seen = std::ranges::any_of(node->inputs(), [&](const Var* input) {
      return holds(input, contents.dict) ||
             (!contents.is_local && *input->type == *contents.dict->type);
    });
    if (is_seen) write_out(contents, node, on_store);
    return is_seen;
  });
}

void DeferredDicts::write_out(const Contents& contents, Node* anchor, const OnStore& on_store) {
  const auto write = [&](std::string_view name, Vars operands) {
    on_store(operands.back(), editor_.insert(anchor, [&](Builder& builder) {
      return builder.call(Registry::builtin().get(name), operands);
    }));
  };
  for (Var* key : contents.deleted) write("relight::discard", {contents.dict, key});
  for (const Entry& entry : contents.entries) {
    if (entry.is_pending) write("aten::_set_item.Dict", {contents.dict, entry.key, entry.value});
  }
}

}  // namespace relight
