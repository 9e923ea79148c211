#include "compiler/passes/unroll_loops.h"

#include <algorithm>

#include "compiler/analysis/facts.h"

namespace relight {
namespace {

constexpr int64_t most_iterations = 32;
constexpr int64_t most_nodes = 2048;
/// A few copies do little harm, and often make the weights of a model's layers constants.
constexpr int64_t few_iterations = 4;
/// What an inner loop counts for in more copies than that, as it may be unrolled in turn.
constexpr int64_t inner_loop_factor = 8;

std::optional<int64_t> constant_trip_count(const Node* loop) {
  const Value* limit = loop->input(0)->constant();
  if (limit == nullptr || !limit->is(Value::Tag::integer)) return std::nullopt;
  if (limit->as_int() <= 0) return 0;
  return runs_to_its_limit(loop) ? std::optional(limit->as_int()) : std::nullopt;
}

/// The nodes that the block may have once its own loops are unrolled. A loop whose count is not
/// known yet counts `loop_factor` times.
int64_t weight(const Block* block, int64_t loop_factor) {
  const auto copies_of = [&](const Node* node) -> int64_t {
    if (!node->is(NodeKind::loop)) return 1;
    const std::optional<int64_t> count = constant_trip_count(node);
    return count && *count <= most_iterations ? *count : loop_factor;
  };
  int64_t total = 0;
  for (const Node* node : block->nodes()) {
    ++total;
    for (const Block* nested : node->blocks()) {
      total += weight(nested, loop_factor) * copies_of(node);
    }
  }
  return std::min(total, most_nodes + 1);
}

bool is_worth_copying(const Block* body, int64_t count) {
  if (count == 1) return true;
  if (count <= few_iterations) return count * weight(body, few_iterations) <= most_nodes;
  // Nothing fuses across the reading of an element, and such a loop is better compiled whole.
  const auto reads_element = [](const Node* node) {
    return node->op() != nullptr && node->op()->traits.reads_element;
  };
  return count * weight(body, inner_loop_factor) <= most_nodes &&
         std::ranges::none_of(body->nodes_recursively(), reads_element);
}

/// A symbol has one binder, which copies would break.
bool binds_symbols(const Block* block) {
  return std::ranges::any_of(block->nodes_recursively(), [](const Node* node) {
    const auto* matches = node->check<Matches>();
    return matches != nullptr && !matches->binds.empty();
  });
}

/// Where a site has seen several kinds of tensor, each iteration may well have had its own, as in a
/// loop over a dict. A guard for the latest kind would then fail in every call.
void forget_rival_guesses(const Block* body) {
  for_each_within(body, [](Node* node) {
    const Guess* guess = std::get_if<Guess>(&node->attribute);
    const auto* tensor = std::get_if<TensorGuess>(guess);
    if (tensor != nullptr && tensor->has_rivals) node->attribute = Guess();
  });
}

}  // namespace

void unroll_loops(Editor& editor, Node* node) {
  if (!node->is(NodeKind::loop)) return;
  const Block* body = node->block();
  const std::optional<int64_t> count = constant_trip_count(node);
  if (!count || *count > most_iterations) return;
  if (*count > 0 && (!is_worth_copying(body, *count) || binds_symbols(body))) return;

  if (*count > 1) forget_rival_guesses(body);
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

void unroll_single_iterations(Editor& editor, Node* node) {
  if (node->is(NodeKind::loop) && constant_trip_count(node) == 1) unroll_loops(editor, node);
}

}  // namespace relight
