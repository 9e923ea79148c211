#include "interpreter/module/mutable_attributes.h"

#include <algorithm>

#include "compiler/deopt/baseline.h"
#include "compiler/ir/builder.h"
#include "interpreter/module/access.h"
#include "interpreter/module/slots.h"
#include "runtime/deep_copy.h"
#include "runtime/device.h"
#include "runtime/support/error.h"

namespace relight {
namespace {

/// The flags that are unset in every module of their class.
std::set<Field> unset_training_flags(const Value& self) {
  std::set<Field> unset;
  std::set<Field> set;
  for (const AttributeSlot& slot : all_slots(self, nullptr)) {
    if (slot.name() != training_flag) continue;
    (slot.value(nullptr).is_same(false) ? unset : set).insert(slot.field());
  }
  for (const Field& field : set) unset.erase(field);
  return unset;
}

void assume_false(Graph& graph, const std::set<Field>& flags) {
  for (Node* node : graph.body()->nodes_recursively()) {
    if (node->is(NodeKind::get_attribute) && flags.contains(field_of(node))) {
      node->output()->replace_uses_with(Builder(node).constant(false));
    }
  }
}

std::set<Field> state_fields(const Value& self, const AttributeWrites& writes) {
  std::set<Field> fields = writes.assigned;
  fields.insert(writes.modified.begin(), writes.modified.end());
  const std::vector<AttributeSlot> slots = all_slots(self, nullptr);
  const StateTest test(slots, nullptr, writes);
  for (const AttributeSlot& slot : slots) {
    if (test.is_state(slot)) fields.insert(slot.field());
  }
  return fields;
}

using Signatures = std::vector<std::pair<std::string, Schema>>;

/// Simplifies the graphs, on the assumption that these flags are unset.
State state_without(const std::set<Field>& flags, const Program& program,
                    std::span<const std::unique_ptr<Graph>> graphs, const Signatures& signatures,
                    bool is_shared_by_clones) {
  for (const std::unique_ptr<Graph>& graph : graphs) {
    assume_false(*graph, flags);
    tidy_baseline(*graph);
  }

  State state;
  state.is_shared_by_clones = is_shared_by_clones;
  if (!program.self().is_none()) state.writes = find_attribute_writes(graphs);
  state.writes.origins.clear();
  const std::set<Field> fields = state_fields(program.self(), state.writes);
  bool has_writer = false;
  for (size_t index = 0; const auto& [name, signature] : signatures) {
    const Graph& graph = *graphs[index++];
    const LastingWrites own = find_lasting_writes(graph, signature, program.self());
    has_writer = has_writer || own.any();
    state.is_shared_by_clones = state.is_shared_by_clones || own.code;
    state.accesses[name] = own.any()                  ? StateAccess::writes
                           : reads_any(graph, fields) ? StateAccess::reads
                                                      : StateAccess::none;
  }
  for (auto& [name, access] : state.accesses) {
    if (!has_writer) access = StateAccess::none;
    if (state.is_shared_by_clones) access = std::max(access, StateAccess::reads);
  }
  return state;
}

}  // namespace

bool writes_nothing(const Method& method, const Value& self) {
  return !find_lasting_writes(*method.graph, method.signature, self, unset_training_flags(self))
              .any();
}

State find_state(Program& program) {
  std::vector<std::unique_ptr<Graph>> graphs;
  Signatures signatures;
  for (const std::string& name : program.method_names()) {
    try {
      Method method = program.compile(name);
      graphs.push_back(std::move(method.graph));
      signatures.emplace_back(name, std::move(method.signature));
    } catch (const Error&) {
      continue;  // It can never run.
    }
  }
  const std::set<Field> assigned = find_attribute_writes(graphs).assigned;
  const auto is_assigned = [&](const Field& field) { return assigned.contains(field); };
  std::set<Field> flags = unset_training_flags(program.self());
  std::erase_if(flags, is_assigned);
  State state = state_without(flags, program, graphs, signatures, false);
  state.code_constants = Value::tuple(program.accessories().constants);

  for_each_named(program.self(), nullptr, [&](const std::string& name, AttributeSlot slot) {
    if (slot.name() != training_flag || !program.is_module(*slot.object)) return;
    if (!is_assigned(slot.field())) flags.insert(slot.field());
    if (is_assigned(slot.field()) || !slot.value(nullptr).is_same(false))
      state.training_flags.push_back(name);
  });
  if (!state.training_flags.empty()) {
    // A clone that is still in training may write the constants.
    state.in_eval_mode = std::make_unique<State>(
        state_without(flags, program, graphs, signatures, state.is_shared_by_clones));
  }
  return state;
}

StateAccess access_of_submodules(std::string_view name, const Method& method, const State& state,
                                 const Value& self) {
  if (writes_nothing(method, self)) return StateAccess::reads;
  const AttributeWrites writes = find_attribute_writes(*method.graph, unset_training_flags(self));
  check(std::ranges::includes(state.writes.assigned, writes.assigned) &&
            std::ranges::includes(state.writes.modified, writes.modified),
        "'{}' writes an attribute that no method of the whole model writes; export a method there "
        "that calls it",
        name);
  return StateAccess::writes;
}

std::unique_ptr<const OwnSlots> copy_state(const Value& self, const OwnSlots* own,
                                           const AttributeWrites& writes, cuda::Stream* stream) {
  const std::vector<AttributeSlot> slots = all_slots(self, own);
  const StateTest test(slots, own, writes);
  DeepCopier copier(stream, [&](const Storage& storage) {
    return storage.constancy().holds() && !test.is_modified(&storage);
  });
  auto copy = std::make_unique<OwnSlots>();
  if (own != nullptr) {
    copy->settings = own->settings;
    copy->is_in_eval_mode = own->is_in_eval_mode;
  }
  for (const AttributeSlot& slot : slots) {
    if (test.is_state(slot)) {
      // The clone has another value there than the settings say.
      if (copy->settings && copy->settings->find(*slot.object, slot.index))
        copy->settings = nullptr;
      copy->put(*slot.object, slot.index, copier.copy(slot.value(own)));
    } else if (own != nullptr && own->find(*slot.object, slot.index) != nullptr) {
      copy->put(*slot.object, slot.index, slot.value(own));
    }
  }
  if (copy->size() == 0) return nullptr;
  return copy;
}

KeptConstants::KeptConstants(const AttributeWrites& writes) {
  DeepCopier copier(nullptr);
  for (const Tensor& constant : writes.constants)
    storages_.emplace_back(constant.storage(), copier.copy(constant).as_tensor().storage());
}

KeptConstants::~KeptConstants() {
  for (const auto& [storage, copy] : storages_) {
    if (storage->constancy().holds()) continue;
    try {
      copy_bytes(storage->data(), storage->stream(), {copy->data(), copy->size()}, nullptr);
    } catch (const Error&) {
      return;  // The stream is broken, and tells its next user.
    }
  }
}

bool holds_object(const Value& value) { return !Contents(value).objects.empty(); }

}  // namespace relight
