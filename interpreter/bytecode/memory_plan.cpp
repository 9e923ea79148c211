#include "interpreter/bytecode/memory_plan.h"

#include <algorithm>

#include "compiler/analysis/fusion_group.h"
#include "compiler/kernel/index_check.h"
#include "interpreter/bytecode/constant_pool.h"
#include "interpreter/bytecode/size_formula.h"

namespace relight {
namespace {

/// Making a larger tensor costs nothing beside filling it, and a spare one would only hold memory.
constexpr size_t largest_swapped = size_t{64} << 10;

/// This counts in floating point, as a hint may be beyond any memory.
double typical_bytes(const SymLayout& layout) {
  auto bytes = static_cast<double>(item_size(layout.dtype));
  for (const SymInt& size : layout.sizes) bytes *= static_cast<double>(size.hint());
  return bytes;
}

bool is_in_loop(const Node* node) {
  return node != nullptr && (node->is(NodeKind::loop) || is_in_loop(node->owner()));
}

/// Empties the folded tensors of which the group, their only user, reads only packed copies. Their
/// memory then serves the next group's copies.
void release_packed_constants(const Node* group, const GroupPlan& plan) {
  if (!plan.is_always_launched()) return;
  std::vector<bool> is_read(plan.inputs.size());
  for (const Launch& launch : plan.launches) {
    for (const SlotSource& slot : launch.slots) {
      if (slot.kind == SlotSource::Kind::input_address) is_read[slot.index] = true;
    }
  }
  const auto is_in_group = [&](const Use& use) {
    return use.node->ancestor_in(group->parent()) == group;
  };
  for (size_t index = 0; Var * input : plan.inputs) {
    const Tensor* folded = folded_tensor(input->node());
    if (!is_read[index++] && folded != nullptr && std::ranges::all_of(input->uses(), is_in_group))
      input->node()->attribute = Value(Tensor::empty(folded->dtype(), {0}));
  }
}

void share_folded_constants(const Graph& graph, ConstantPool& pool) {
  for_each_within(graph.body(), [&](Node* node) {
    if (const Tensor* folded = folded_tensor(node)) node->attribute = Value(pool.share(*folded));
  });
}

/// Hands out the arena's buffers. At run time, each grows to the largest size asked of it.
class Buffers {
 public:
  /// The smallest free one that is large enough, or else the largest.
  uint32_t take(const SymLayout& layout) {
    if (free_.empty()) {
      free_.push_back(sizes_.size());
      sizes_.push_back(0);
    }
    const double wanted = typical_bytes(layout);
    const auto best = std::ranges::min_element(free_, {}, [&](uint32_t buffer) {
      return std::pair(sizes_[buffer] < wanted, std::abs(sizes_[buffer] - wanted));
    });
    const uint32_t buffer = *best;
    free_.erase(best);
    sizes_[buffer] = std::max(sizes_[buffer], wanted);
    return buffer;
  }

  void give_back(uint32_t buffer) { free_.push_back(buffer); }
  uint32_t count() const { return sizes_.size(); }

 private:
  std::vector<double> sizes_;
  std::vector<uint32_t> free_;
};

class Planner {
 public:
  Planner(const Lifetimes& lifetimes, const Target& target)
      : lifetimes_(lifetimes), target_(target) {}

  MemoryPlan plan(const Graph& graph, const Backend& backend) {
    for_each_within(graph.body(), [&](const Node* node) {
      const Node* owner = node->owner();
      if (is_plannable_check(node, backend.target) &&
          (owner == nullptr || !owner->is(NodeKind::fusion_group)))
        memory_.groups[node].plan = plan_index_check(node, backend.target);
      if (!is_outermost_group(node)) return;
      GroupPlan& group = memory_.groups[node].plan = plan_group(node, backend.target);
      release_packed_constants(node, group);
      if (backend.constants == nullptr) return;
      for (Tensor& packed : group.constants) packed = backend.constants->share(packed);
    });
    if (backend.constants != nullptr) share_folded_constants(graph, *backend.constants);
    visit(graph.body());
    memory_.buffer_count = buffers_.count();
    return std::move(memory_);
  }

 private:
  void visit(const Block* block) {
    for (const Node* node : block->nodes()) {
      if (memory_.groups.contains(node)) {
        place(node, memory_.groups.at(node));
      } else {
        for (const Block* nested : node->blocks()) visit(nested);
      }
      for (const Var* var : lifetimes_.dying_at[node->id()]) {
        if (const std::optional<uint32_t> buffer = buffer_of(var)) buffers_.give_back(*buffer);
      }
    }
  }

  void place(const Node* node, PlannedGroup& group) {
    for (const Var* input : group.plan.inputs) group.input_buffers.push_back(buffer_of(input));
    for (size_t index = 0; const Var* output : node->outputs()) {
      const SymLayout& layout = group.plan.outputs[index++];
      const bool is_bare = needs_no_tensor(output);
      if (is_bare) memory_.buffer_of[output] = buffers_.take(layout);
      group.output_buffers.push_back(buffer_of(output));
      group.donors.push_back(is_bare ? nullptr : find_donor(node, group, layout));
    }
    for (const SymLayout& layout : group.plan.scratch) {
      group.scratch_buffers.push_back(buffers_.take(layout));
    }
    for (const uint32_t buffer : group.scratch_buffers) buffers_.give_back(buffer);
  }

  std::optional<uint32_t> buffer_of(const Var* var) const {
    const auto found = memory_.buffer_of.find(var);
    return found != memory_.buffer_of.end() ? std::optional(found->second) : std::nullopt;
  }

  /// Whether the node is a group whose nodes are never run one by one.
  bool is_always_launched(const Node* node) const {
    if (node != nullptr && node->is(NodeKind::fusion_group) && !is_outermost_group(node))
      node = node->owner();
    const auto found = memory_.groups.find(node);
    return found != memory_.groups.end() && found->second.plan.is_always_launched();
  }

  bool needs_no_tensor(const Var* output) const {
    return target_.is_cpu() && is_always_launched(output->node()) &&
           std::ranges::all_of(output->uses(), [&](const Use& use) {
             return is_always_launched(use.node->owner());
           });
  }

  const Var* find_donor(const Node* node, const PlannedGroup& group,
                        const SymLayout& layout) const {
    if (!target_.is_cpu() || !is_in_loop(node)) return nullptr;
    const LayoutFormula formula(layout);
    if (formula.fixed() == nullptr || formula.fixed_size() > largest_swapped) return nullptr;
    const auto found = std::ranges::find_if(group.plan.inputs, [&](const Var* input) {
      return input->layout() != nullptr && same_shape_and_strides(*input->layout(), layout) &&
             std::ranges::count(lifetimes_.dying_at[node->id()], holder(input)) > 0 &&
             !buffer_of(input) && std::ranges::count(group.donors, input) == 0;
    });
    return found != group.plan.inputs.end() ? *found : nullptr;
  }

  const Lifetimes& lifetimes_;
  const Target& target_;
  MemoryPlan memory_;
  Buffers buffers_;
};

}  // namespace

const Tensor* folded_tensor(const Node* node) {
  if (!node->is(NodeKind::constant) || !node->get<Value>().is_tensor()) return nullptr;
  const Tensor& tensor = node->get<Value>().as_tensor();
  return tensor.storage()->constancy().has_begun() ? nullptr : &tensor;
}

MemoryPlan plan_memory(const Graph& graph, const Lifetimes& lifetimes, const Backend& backend) {
  return Planner(lifetimes, backend.target).plan(graph, backend);
}

}  // namespace relight
