#include "compiler/passes/unroll_loops.h"

#include <algorithm>

namespace relight {
namespace {

constexpr int64_t most_iterations = 32;
constexpr int64_t most_nodes = 2048;
/// What an inner loop counts for, as it may be unrolled in turn.
constexpr int64_t inner_loop_factor = 8;

bool is_true(const Var* var) {
  return var->constant() != nullptr && var->constant()->is_same(true);
}

std::optional<int64_t> trip_count(const Node* loop) {
  const Value* limit = loop->input(0)->constant();
  if (limit == nullptr || !limit->is(Value::Tag::integer)) return std::nullopt;
  if (limit->as_int() <= 0) return 0;
  if (!is_true(loop->input(1)) || !is_true(loop->block()->results().front())) return std::nullopt;
  return limit->as_int();
}

int64_t weight(const Block* block) {
  int64_t total = 0;
  for (const Node* node : block->nodes()) {
    ++total;
    for (const Block* nested : node->blocks()) {
      total += weight(nested) * (node->is(NodeKind::loop) ? inner_loop_factor : 1);
    }
  }
  return std::min(total, most_nodes + 1);
}

/// A symbol has one binder, which copies would break.
bool binds_symbols(const Block* block) {
  return std::ranges::any_of(block->nodes_recursively(), [](const Node* node) {
    const auto* matches = node->check<Matches>();
    return matches != nullptr && !matches->binds.empty();
  });
}

}  // namespace

void unroll_loops(Editor& editor, Node* node) {
  if (!node->is(NodeKind::loop)) return;
  const Block* body = node->block();
  const std::optional<int64_t> count = trip_count(node);
  if (!count || *count > most_iterations) return;
  if (*count > 0 && (*count * weight(body) > most_nodes || binds_symbols(body))) return;

  editor.rebuild(node, [&](Builder& builder) {
    // The first entry is the counter going into the body, and the condition coming out.
    std::vector<Var*> state(node->inputs().begin() + 1, node->inputs().end());
    for (int64_t iteration = 0; iteration < *count; ++iteration) {
      state.front() = builder.constant(iteration);
      state = Cloner().inline_block(body, state, builder);
    }
    state.erase(state.begin());
    return state;
  });
}

}  // namespace relight
