#include "compiler/analysis/alias_db.h"

#include <algorithm>
#include <set>
#include <stdexcept>

#include <fmt/core.h>

#include "compiler/analysis/effects.h"

namespace relight {
namespace {

constexpr size_t most_joined_locations = 16;

bool includes(const MemoryLocations& all, const MemoryLocations& some) {
  return std::includes(all.begin(), all.end(), some.begin(), some.end());
}

template <class Predicate>
bool any_of(const MemoryLocations& locations, Predicate predicate) {
  return std::any_of(locations.begin(), locations.end(), predicate);
}

MemoryLocations wildcards_for(const MemoryLocations& locations) {
  MemoryLocations wildcards;
  for (const MemoryLocation& each : locations)
    wildcards.insert(MemoryLocation::wildcard(each.kind()));
  return wildcards;
}

}  // namespace

AliasDb::AliasDb(const Graph& graph, Nodes widened)
    : graph_(graph),
      points_to_(graph.var_count()),
      has_entry_(graph.var_count()),
      holds_(graph.var_count()),
      widened_(std::move(widened)) {
  analyze_block(graph.body(), true);
  for_each_within(graph.body(), [&](const Node* node) { count_holds(node, +1); });
}

void AliasDb::set_locations(const Var* var, MemoryLocations locations) {
  const MemoryLocations before = std::exchange(points_to_[var->id()], std::move(locations));
  const auto recount = [&](Fate fate) {
    writes_.count(fate, points_to_[var->id()], +1);
    writes_.count(fate, before, -1);
  };
  if (holds_[var->id()].escapes > 0) recount(Fate::escapes);
  if (holds_[var->id()].exposures > 0) recount(Fate::exposed);
}

/// The index counts a variable once, however many hold it.
void AliasDb::count_hold(const Var* var, Fate fate, int sign) {
  if (fate == Fate::kept) return;
  Holds& holds = holds_[var->id()];
  int& count = fate == Fate::escapes ? holds.escapes : holds.exposures;
  const bool was_held = std::exchange(count, count + sign) > 0;
  if (was_held != (count > 0)) writes_.count(fate, points_to_[var->id()], sign);
}

void AliasDb::count_holds(const Node* node, int sign) {
  if (!is_holder(node)) return;
  for (size_t index = 0; const Var* input : node->inputs())
    count_hold(input, fate_of(node, index++), sign);
}

MemoryEffects AliasDb::effects_of(const Node* node) const {
  MemoryEffects effects = memory_effects(node, points_to_);
  if (node->is(NodeKind::branch) && widened_.contains(node)) {
    for (const Var* output : node->outputs()) {
      effects.escapes.merge(locations_of_output(output, points_to_));
    }
  }
  return effects;
}

bool AliasDb::analyze_outputs(const Node* node) {
  const auto has_too_many = [&](const Var* output) {
    return locations_of_output(output, points_to_).size() > most_joined_locations;
  };
  const bool is_widened =
      node->is(NodeKind::branch) &&
      (widened_.contains(node) || std::ranges::any_of(node->outputs(), has_too_many));
  if (is_widened) widened_.insert(node);

  bool changed = false;
  for (const Var* output : node->outputs()) {
    MemoryLocations locations = locations_of_output(output, points_to_);
    if (is_widened) locations = wildcards_for(locations);
    changed = changed || locations != points_to_[output->id()];
    set_locations(output, std::move(locations));
    has_entry_[output->id()] = true;
  }
  writes_.record(node, effects_of(node));
  return changed;
}

void AliasDb::analyze_block(const Block* block, bool from_scratch) {
  for (const Node* node = block->head(); node != nullptr; node = node->next()) {
    analyze(node, from_scratch);
  }
}

bool AliasDb::analyze(const Node* node, bool from_scratch) {
  if (!node->is(NodeKind::loop)) {
    for (const Block* block : node->blocks()) analyze_block(block, from_scratch);
    return analyze_outputs(node);
  }
  const Block* body = node->block();
  if (from_scratch) {
    // Otherwise a location that is gone would go round the back edge for ever.
    for (const Var* result : body->results()) {
      if (node->is_before(result->node())) set_locations(result, {});
    }
  }
  // Later rounds only add, which keeps nested loops from taking exponential time.
  analyze_block(body, from_scratch);
  // While fusion runs, a view may stand before its root, and so has seen that root without
  // locations.
  if (from_scratch) analyze_block(body, false);
  while (analyze_outputs(body->head())) analyze_block(body, false);
  for (const Var* carried : body->parameters()) {
    for (const MemoryLocation& location : points_to_[carried->id()]) {
      if (location.origin() != nullptr) carriers_[location.origin()].insert(node);
    }
  }
  return analyze_outputs(node);
}

void AliasDb::add_node(const Node* node) {
  points_to_.resize(graph_.var_count());
  has_entry_.resize(graph_.var_count());
  holds_.resize(graph_.var_count());
  analyze(node, true);
  for_each_within(node, [&](const Node* each) { count_holds(each, +1); });
}

void AliasDb::update_input(const Node* node, size_t index, const Var* before) {
  if (!is_holder(node)) return update_node(node);
  const Fate fate = fate_of(node, index);
  count_hold(node->input(index), fate, +1);
  count_hold(before, fate, -1);
}

void AliasDb::update_node(const Node* node) {
  const auto is_current = [&](const Var* output) {
    return locations_of_output(output, points_to_) == points_to_[output->id()];
  };
  std::set<const Node*, ProgramOrder> stale = {node};
  while (!stale.empty()) {
    const Node* next = stale.extract(stale.begin()).value();
    if (next->is(NodeKind::results) && next->owner() != nullptr) {
      analyze_outputs(next);
      next = next->owner();
    }
    const bool changed =
        next->is(NodeKind::loop)
            ? !std::ranges::all_of(next->outputs(), is_current) && analyze(next, true)
            : analyze_outputs(next);
    if (!changed) continue;
    for (const Var* output : next->outputs()) {
      for (const Use& use : output->uses()) {
        if (!is_holder(use.node)) stale.insert(use.node);
      }
    }
  }
}

void AliasDb::remove_value(const Var* var) {
  set_locations(var, {});
  has_entry_[var->id()] = false;
}

/// A location can outlast its last use by circling in the parameters of a loop.
void AliasDb::forget_loop_carried(const Var* var) {
  const auto carriers = carriers_.extract(var);
  if (carriers.empty()) return;
  std::set<const Node*, ProgramOrder> loops;
  for (const Node* loop : carriers.mapped()) {
    if (loop->parent() != nullptr) loops.insert(loop);
  }
  for (const Node* loop : loops) {
    if (!analyze(loop, true)) continue;
    for (const Var* output : loop->outputs()) {
      for (const Use& use : output->uses()) update_node(use.node);
    }
  }
}

void AliasDb::remove_node(const Node* node) {
  for_each_within(node, [&](const Node* each) {
    for (const Var* output : each->outputs()) forget_loop_carried(output);
  });
  for_each_within(node, [&](const Node* each) {
    count_holds(each, -1);
    for (const Var* output : each->outputs()) remove_value(output);
    writes_.record(each, {});
  });
}

bool AliasDb::overlap(const MemoryLocations& a, const MemoryLocations& b) const {
  return any_of(a, [&](MemoryLocation x) {
    if (b.contains(x) || (writes_.escapes(x) && b.contains(MemoryLocation::wildcard(x.kind())))) {
      return true;
    }
    return x.origin() == nullptr &&
           any_of(b, [&](MemoryLocation y) { return y.kind() == x.kind() && writes_.escapes(y); });
  });
}

bool AliasDb::may_alias(const Var* a, const Var* b) const {
  return overlap(own_locations(a, points_to_), read_locations(b, points_to_));
}

bool AliasDb::is_fresh(const Var* var) const {
  const MemoryLocations own = own_locations(var, points_to_);
  return own.size() == 1 && own.begin()->origin() == var;
}

bool AliasDb::is_allocated(const Var* var) const {
  return any_of(points_to_[var->id()], [&](MemoryLocation each) { return each.origin() == var; });
}

bool AliasDb::is_local(const Var* var) const {
  return !any_of(own_locations(var, points_to_),
                 [](auto each) { return each.origin() == nullptr; });
}

bool AliasDb::has_writers(const Var* var) const {
  return any_of(own_locations(var, points_to_), [&](MemoryLocation location) {
    return writes_.has_writers(location) ||
           (location.origin() != nullptr && writes_.is_exposed(location));
  });
}

bool AliasDb::escapes(const Var* var) const {
  return any_of(own_locations(var, points_to_), [&](auto each) { return writes_.escapes(each); });
}

bool AliasDb::is_exposed(const Var* var) const {
  return any_of(points_to_[var->id()], [&](MemoryLocation each) {
    return writes_.escapes(each) || writes_.has_writers(each) || writes_.is_exposed(each);
  });
}

bool AliasDb::may_be_reshaped(const Var* var) const {
  return any_of(points_to_[var->id()], [&](auto each) { return writes_.is_reshaped(each); });
}

bool AliasDb::only_reads(Use use) const {
  if (!use.node->is(NodeKind::call) || use.node->op()->writes() ||
      is_inspected(use.node, use.index))
    return false;
  return std::ranges::all_of(use.node->outputs(), [&](const Var* output) {
    if (use.node->has_form(Form::view)) return is_only_read(output);
    const MemoryLocations& locations = points_to_[output->id()];
    return locations.empty() || (locations.size() == 1 && is_allocated(output));
  });
}

bool AliasDb::is_only_read(const Var* var) const {
  return std::ranges::all_of(var->uses(), [&](Use use) { return only_reads(use); });
}

bool AliasDb::may_stand_for(const Var* other, const Var* fresh) const {
  if (points_to_[fresh->id()].size() != 1 || has_writers(other) || has_writers(fresh)) return false;
  // After an exit, code that was pruned may write what has escaped, under any name.
  return (!escapes(other) || is_only_read(fresh)) && (!escapes(fresh) || is_only_read(other));
}

bool AliasDb::is_written_between(const MemoryLocations& locations, const Node* first,
                                 const Node* last) const {
  // In a loop, what stands after `last` also runs before its next arrival.
  for (const Node* around = last; around->parent() != first->parent();) {
    around = around->owner();
    if (around->is(NodeKind::loop)) last = around->block()->tail();
  }
  return any_of(locations,
                [&](auto each) { return writes_.has_writer_between(each, first, last); });
}

bool AliasDb::is_written_between(const Var* var, const Node* first, const Node* last,
                                 Depth depth) const {
  const auto locations = depth == Depth::itself ? own_locations : read_locations;
  return is_written_between(locations(var, points_to_), first, last);
}

bool AliasDb::is_outside_written_between(const Node* first, const Node* last) const {
  MemoryLocations wildcards;
  for (uint32_t kind = 0; kind < memory_kind_count; ++kind) {
    wildcards.insert(MemoryLocation::wildcard(static_cast<MemoryKind>(kind)));
  }
  return is_written_between(wildcards, first, last);
}

bool AliasDb::can_move_before(const Node* node, const Node* anchor) const {
  if (!writes_.effects(node).writes.empty()) return false;
  const bool is_sinking = node->is_before(anchor);
  const Node* first = is_sinking ? node : anchor->previous();
  const Node* last = is_sinking ? anchor : node;
  return std::ranges::none_of(
      node->inputs(), [&](const Var* input) { return is_written_between(input, first, last); });
}

void AliasDb::lint() const {
  const AliasDb fresh(graph_, widened_);
  const auto require = [](bool condition, const Node* node, std::string_view problem) {
    if (!condition) throw std::logic_error(fmt::format("alias lint: {} {}", node->name(), problem));
  };
  const auto has_value = [&](MemoryLocation location) {
    return location.origin() == nullptr || fresh.has_entry_[location.origin()->id()];
  };

  size_t nodes_with_effects = 0;
  for_each_within(graph_.body(), [&](const Node* node) {
    for (const Var* output : node->outputs()) {
      require(output->id() < has_entry_.size() && has_entry_[output->id()], node, "has no entry");
      const MemoryLocations& known = points_to_[output->id()];
      require(includes(known, fresh.points_to_[output->id()]), node, "misses a location");
      require(std::all_of(known.begin(), known.end(), has_value), node, "has a dangling location");
      require(holds_[output->id()] == fresh.holds_[output->id()], node, "has stale holders");
    }
    require(writes_.effects(node) == effects_of(node), node, "has stale effects");
    nodes_with_effects += writes_.effects(node) == MemoryEffects() ? 0 : 1;
  });
  const bool has_no_orphans =
      nodes_with_effects == writes_.recorded_count() &&
      std::ranges::count(has_entry_, true) == std::ranges::count(fresh.has_entry_, true);
  if (!has_no_orphans) throw std::logic_error("alias lint: an entry has outlived its value");
}

}  // namespace relight
