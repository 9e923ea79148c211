#include "compiler/passes/bundle_waiting_values.h"

#include <algorithm>
#include <unordered_map>

#include "compiler/analysis/effects.h"
#include "compiler/ir/builder.h"

namespace relight {
namespace {

/// A value must wait through this many effects to be bundled.
constexpr int64_t shortest_wait = 64;

/// The stretch from a value's definition or one of its uses to its next use, as nodes of its own
/// block.
struct Wait {
  Var* value;
  Node* from;
  Node* until;
};

class Bundler {
 public:
  explicit Bundler(Block* block) : block_(block) {
    int64_t effects = 0;
    for (const Node* node = block->head(); node != nullptr; node = node->next()) {
      effects_before_[node] = effects;
      for_each_within(node, [&](const Node* each) {
        effects += has_own_effect(each) || each->is(NodeKind::loop) ? 1 : 0;
      });
    }
  }

  void run() {
    if (!is_long(block_->head(), block_->tail())) return;
    std::vector<Wait> pool;
    for (const Wait& wait : long_waits()) {
      std::erase_if(pool, [&](const Wait& each) { return !is_long(wait.from, each.until); });
      pool.push_back(wait);
      if (pool.size() < 2 * bundle_size) continue;
      // A tuple is unpacked for the first item that is needed, so it takes those that wait longest.
      std::ranges::stable_sort(pool, ProgramOrder(), &Wait::until);
      bundle(std::span(pool).last(bundle_size), wait.from);
      pool.resize(bundle_size);
    }
  }

 private:
  bool is_long(const Node* from, const Node* until) const {
    return effects_before_.at(until) - effects_before_.at(from) >= shortest_wait;
  }

  /// The waits come in the order of their beginnings.
  std::vector<Wait> long_waits() const {
    std::vector<Wait> waits;
    for (Node* node = block_->head(); node != nullptr; node = node->next()) {
      // No resume point lists a constant or an uninitialized value. An attribute may be a weight,
      // which would seem state if it were bundled with a written tensor.
      if (node->is(NodeKind::constant) || node->is(NodeKind::uninitialized) ||
          node->is(NodeKind::get_attribute))
        continue;
      for (Var* value : node->outputs()) {
        std::vector<Node*> stops = {node};
        for (const Use& use : value->uses()) stops.push_back(use.node->ancestor_in(block_));
        std::ranges::sort(stops, ProgramOrder());
        for (size_t index = 1; index < stops.size(); ++index) {
          if (is_long(stops[index - 1], stops[index]))
            waits.push_back({value, stops[index - 1], stops[index]});
        }
      }
    }
    std::ranges::stable_sort(waits, ProgramOrder(), &Wait::from);
    return waits;
  }

  void bundle(std::span<const Wait> waits, const Node* after) {
    std::vector<Var*> items;
    for (const Wait& wait : waits)
      items.push_back(latest_.try_emplace(wait.value, wait.value).first->second);
    Var* tuple = Builder(after->next()).tuple(items);
    Node* unpack = Builder(waits.front().until).node(NodeKind::unpack_tuple, {tuple});
    for (const Wait& wait : waits) {
      const Var* packed = std::exchange(latest_[wait.value], unpack->add_output(wait.value->type));
      unpack->outputs().back()->name = packed->name;
      for (const auto& [user, index] : std::vector(packed->uses())) {
        if (unpack->is_before(user)) user->set_input(index, unpack->outputs().back());
      }
    }
  }

  Block* block_;
  std::unordered_map<const Node*, int64_t> effects_before_;
  /// What stands for a value since it was last unpacked.
  std::unordered_map<const Var*, Var*> latest_;
};

}  // namespace

void bundle_waiting_values(Graph& graph) {
  for (const Node* node : graph.body()->nodes_recursively()) {
    for (Block* block : node->blocks()) Bundler(block).run();
  }
  Bundler(graph.body()).run();
}

}  // namespace relight
