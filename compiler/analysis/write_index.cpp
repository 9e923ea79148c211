#include "compiler/analysis/write_index.h"

#include <algorithm>

namespace relight {

void WriteIndex::Writers::change(const Node* node, int by) {
  if (by > 0) {
    nodes.insert(node);
  } else {
    nodes.erase(nodes.find(node));
  }
}

void WriteIndex::record(const Node* node, MemoryEffects effects) {
  if (effects == this->effects(node)) return;
  apply(node, this->effects(node), -1);
  apply(node, effects, +1);
  has_effects_.resize(node->graph().node_count());
  has_effects_[node->id()] = effects != MemoryEffects();
  if (has_effects_[node->id()]) {
    effects_[node] = std::move(effects);
  } else {
    effects_.erase(node);
  }
}

const MemoryEffects& WriteIndex::effects(const Node* node) const {
  static const MemoryEffects none;
  return node->id() < has_effects_.size() && has_effects_[node->id()] ? effects_.at(node) : none;
}

void WriteIndex::apply(const Node* node, const MemoryEffects& effects, int sign) {
  for (const MemoryLocation& location : effects.writes) {
    Entry& written = entries_[location.id()];
    const int reshapes = effects.reshapes.contains(location) ? sign : 0;
    written.writers.change(node, sign);
    written.writers.reshapes += reshapes;
    if (written.escapes > 0) {
      escaped_writers(location).change(node, sign);
      escaped_writers(location).reshapes += reshapes;
    }
  }
  count(Fate::escapes, effects.escapes, sign);
}

void WriteIndex::count(Fate fate, const MemoryLocations& locations, int sign) {
  for (const MemoryLocation& location : locations) {
    if (fate == Fate::exposed) entries_[location.id()].exposures += sign;
    if (fate != Fate::escapes || location.origin() == nullptr) continue;
    Entry& escaping = entries_[location.id()];
    const bool escaped_before = std::exchange(escaping.escapes, escaping.escapes + sign) > 0;
    if (escaped_before == (escaping.escapes > 0)) continue;
    for (const Node* writer : escaping.writers.nodes)
      escaped_writers(location).change(writer, sign);
    escaped_writers(location).reshapes += sign * escaping.writers.reshapes;
  }
}

WriteIndex::Writers& WriteIndex::escaped_writers(MemoryLocation location) {
  return escaped_writers_[static_cast<size_t>(location.kind())];
}

const WriteIndex::Entry& WriteIndex::entry(MemoryLocation location) const {
  static const Entry untouched;
  const auto found = entries_.find(location.id());
  return found == entries_.end() ? untouched : found->second;
}

std::array<const WriteIndex::Writers*, 2> WriteIndex::writers(MemoryLocation location) const {
  const Entry& own = entry(location);
  if (location.origin() == nullptr) {
    return {&own.writers, &escaped_writers_[static_cast<size_t>(location.kind())]};
  }
  const Entry& other = own.escapes > 0 ? entry(MemoryLocation::wildcard(location.kind())) : own;
  return {&own.writers, &other.writers};
}

bool WriteIndex::has_writers(MemoryLocation location) const {
  return std::ranges::any_of(writers(location), [](auto* each) { return !each->nodes.empty(); });
}

bool WriteIndex::has_writer_between(MemoryLocation location, const Node* first,
                                    const Node* last) const {
  return std::ranges::any_of(writers(location), [&](const Writers* each) {
    const auto next = each->nodes.upper_bound(first);
    return next != each->nodes.end() && (*next)->is_before(last);
  });
}

bool WriteIndex::is_reshaped(MemoryLocation location) const {
  return std::ranges::any_of(writers(location), [](auto* each) { return each->reshapes > 0; });
}

bool WriteIndex::escapes(MemoryLocation location) const {
  return location.origin() == nullptr || entry(location).escapes > 0;
}

bool WriteIndex::is_exposed(MemoryLocation location) const { return entry(location).exposures > 0; }

}  // namespace relight
