#include "compiler/analysis/points_to.h"

#include <algorithm>
#include <bitset>

#include "compiler/analysis/effects.h"
#include "compiler/analysis/facts.h"

namespace relight {
namespace {

using Kinds = std::bitset<memory_kind_count>;

/// The items of a larger container escape instead, which keeps sets small.
constexpr size_t most_tracked_items = 64;

Kinds only(MemoryKind kind) { return Kinds().set(static_cast<size_t>(kind)); }

std::optional<MemoryKind> memory_kind(const Type& type) {
  switch (type.kind()) {
    case Type::Kind::tensor:
      return MemoryKind::tensor;
    case Type::Kind::list:
      return MemoryKind::list;
    case Type::Kind::dict:
      return MemoryKind::dict;
    case Type::Kind::object:
      return MemoryKind::object;
    default:
      return std::nullopt;
  }
}

Kinds reachable_kinds(const Type& type);

/// An object holds nothing here, since attributes are read from wildcards.
Kinds held_kinds(const Type& type) {
  Kinds kinds;
  if (type.is(Type::Kind::any) || type.is(Type::Kind::variable)) kinds.set();
  if (type.is(Type::Kind::object)) return kinds;
  for (const TypePtr& element : type.elements()) kinds |= reachable_kinds(*element);
  return kinds;
}

Kinds reachable_kinds(const Type& type) {
  const std::optional<MemoryKind> kind = memory_kind(type);
  return kind ? held_kinds(type) | only(*kind) : held_kinds(type);
}

/// Gathers locations of the wanted kinds.
struct Collector {
  void add(const Var* var) {
    for (const MemoryLocation& location : points_to[var->id()]) {
      if ((only(location.kind()) & wanted).any()) locations.insert(location);
    }
  }
  void add(std::span<Var* const> vars) {
    for (const Var* var : vars) add(var);
  }
  void add_wildcards() {
    for (uint32_t kind = 0; kind < memory_kind_count; ++kind) {
      if (wanted[kind]) locations.insert(MemoryLocation::wildcard(static_cast<MemoryKind>(kind)));
    }
  }
  /// From here on, only what the new container or tensor holds is wanted.
  void allocate(const Var* var) {
    if (const std::optional<MemoryKind> kind = memory_kind(*var->type)) {
      locations.insert(MemoryLocation::allocated_by(var, *kind));
      wanted = held_kinds(*var->type);
    }
  }

  PointsTo points_to;
  Kinds wanted;
  MemoryLocations locations;
};

void collect_call_result(const Var* output, Collector& collector) {
  const Node* call = output->node();
  const std::vector<Parameter>& parameters = call->op()->schema.arguments;
  const Parameter& result = call->op()->schema.results[output->index()];
  if (result.alias_set == 0) {
    if (memory_kind(*result.type)) collector.allocate(output);
  } else {
    bool is_an_argument = false;
    for (size_t index = 0; const Parameter& parameter : parameters) {
      if (parameter.alias_set == result.alias_set) {
        collector.add(call->input(index));
        is_an_argument = is_an_argument || *parameter.type == *result.type;
      }
      ++index;
    }
    if (is_an_argument) return;
  }
  collector.add(call->inputs());
  collector.add_wildcards();
}

void collect_carried(const Node* loop, size_t index, Collector& collector) {
  collector.add(loop->input(index + 2));
  collector.add(loop->block()->results()[index + 1]);
}

void add_all(MemoryLocations& to, const MemoryLocations& from) {
  for (const MemoryLocation& location : from) to.insert(location);
}

void add_call_effects(const Node* call, PointsTo points_to, MemoryEffects& effects) {
  const std::vector<Parameter>& parameters = call->op()->schema.arguments;
  for (size_t index = 0; index < parameters.size(); ++index) {
    if (!parameters[index].is_written) continue;
    add_all(effects.writes, own_locations(call->input(index), points_to));
    if (parameters[index].type->is(Type::Kind::tensor)) continue;
    if (parameters[index].writes_items())
      add_all(effects.writes, read_locations(call->input(index), points_to));
    for (size_t kept = 0; kept < call->inputs().size(); ++kept) {
      if (kept != index) add_all(effects.escapes, points_to[call->input(kept)->id()]);
    }
  }
  if (call->op()->traits.reshapes) effects.reshapes = effects.writes;
}

}  // namespace

MemoryLocations locations_of_output(const Var* output, PointsTo points_to) {
  Collector collector{points_to, reachable_kinds(*output->type)};
  if (collector.wanted.none()) return {};
  const Node* node = output->node();
  switch (node->kind()) {
    case NodeKind::parameters:
      if (node->owner() == nullptr) {
        collector.add_wildcards();
      } else if (output->index() > 0) {
        collect_carried(node->owner(), output->index() - 1, collector);
      }
      break;
    case NodeKind::loop:
      collect_carried(node, output->index(), collector);
      break;
    case NodeKind::branch:
    case NodeKind::fusion_group:
      for (const Block* block : node->blocks()) collector.add(block->results()[output->index()]);
      break;
    case NodeKind::constant:
      if (!is_literal(node->get<Value>())) collector.add_wildcards();
      break;
    case NodeKind::get_attribute:
      collector.add_wildcards();
      break;
    case NodeKind::call:
      collect_call_result(output, collector);
      break;
    case NodeKind::make_tuple:
    case NodeKind::make_list:
    case NodeKind::make_dict:
    case NodeKind::make_object:
      collector.allocate(output);
      if (is_holder(node)) {
        collector.add_wildcards();
      } else {
        collector.add(node->inputs());
      }
      break;
    case NodeKind::unpack_list:
      collector.add(node->inputs());
      collector.add_wildcards();
      break;
    default:
      collector.add(node->inputs());
  }
  return std::move(collector.locations);
}

MemoryLocations own_locations(const Var* var, PointsTo points_to) {
  const std::optional<MemoryKind> kind = memory_kind(*var->type);
  Collector collector{points_to, kind ? only(*kind) : Kinds().set()};
  collector.add(var);
  return std::move(collector.locations);
}

MemoryLocations read_locations(const Var* var, PointsTo points_to) {
  Collector collector{points_to, held_kinds(*var->type), points_to[var->id()]};
  // A list or a dict may have been given items that escaped.
  const bool may_have_grown = std::ranges::any_of(collector.locations, [](const auto& location) {
    return location.kind() == MemoryKind::list || location.kind() == MemoryKind::dict;
  });
  if (may_have_grown) collector.add_wildcards();
  return std::move(collector.locations);
}

bool is_holder(const Node* node) {
  switch (node->kind()) {
    case NodeKind::resume_point:
      return true;
    case NodeKind::results:
      return node->owner() == nullptr || node->owner()->is(NodeKind::bail_out);
    case NodeKind::make_tuple:
    case NodeKind::make_list:
    case NodeKind::make_dict:
      return node->inputs().size() > most_tracked_items;
    default:
      return false;
  }
}

Fate fate_of(const Node* holder, size_t index) {
  const bool is_exit = holder->is(NodeKind::results) && holder->owner() != nullptr;
  if (!is_exit && !holder->is(NodeKind::resume_point)) return Fate::escapes;
  const Resume& resume = is_exit ? holder->owner()->get<Exit>().resume : holder->get<Resume>();
  return std::ranges::binary_search(resume.exposed, index) ? Fate::exposed : Fate::kept;
}

MemoryEffects memory_effects(const Node* node, PointsTo points_to) {
  MemoryEffects effects;
  if (is_holder(node)) return effects;
  for (size_t index = 0; const Var* input : node->inputs()) {
    if (is_inspected(node, index++)) add_all(effects.escapes, points_to[input->id()]);
  }
  if (node->is(NodeKind::call)) {
    add_call_effects(node, points_to, effects);
  } else if (node->is(NodeKind::set_attribute)) {
    effects.writes = own_locations(node->input(0), points_to);
    effects.escapes = points_to[node->input(1)->id()];
  }
  return effects;
}

}  // namespace relight
