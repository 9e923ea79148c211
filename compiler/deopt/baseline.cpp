#include "compiler/deopt/baseline.h"

#include <algorithm>

#include "compiler/analysis/effects.h"
#include "compiler/analysis/facts.h"
#include "compiler/analysis/liveness.h"
#include "compiler/passes/bundle_waiting_values.h"
#include "compiler/passes/containers.h"
#include "compiler/passes/dead_code.h"
#include "compiler/passes/fold_constants.h"
#include "compiler/passes/infer_shapes.h"
#include "compiler/passes/join_in_place.h"
#include "compiler/passes/rewrites/rewrite_rules.h"
#include "compiler/passes/tape_operators.h"
#include "compiler/passes/unbox_numbers.h"
#include "compiler/passes/unroll_loops.h"
#include "compiler/passes/worklist.h"
#include "runtime/device.h"
#include "runtime/support/error.h"

namespace relight {
namespace {

Var* add_profile(Builder& builder, Var* value, const Var* original) {
  Var* profiled = builder.value(NodeKind::profile, {value}, value->type, Guess());
  const Node* definition = original->node();
  profiled->node()->site = definition->is(NodeKind::profile) ? definition->site : original->id();
  profiled->name = value->name;
  return profiled;
}

/// Whether the optimizer can work the integer out from others that have a profile.
bool is_arithmetic(const Var* var) {
  const Node* node = var->node();
  return var->type->is(Type::Kind::integer) &&
         (node->is(NodeKind::constant) ||
          (node->has_form(Form::query) && std::ranges::all_of(node->inputs(), [](const Var* input) {
             return input->type->is(Type::Kind::integer);
           })));
}

void profile_outputs(const Node* node, Builder& builder) {
  if (node->is(NodeKind::uninitialized)) return;
  for (Var* output : node->outputs()) {
    const bool is_inner_object =
        output->type->is(Type::Kind::object) && !node->is(NodeKind::parameters);
    if (output->uses().empty() || is_arithmetic(output) || is_inner_object) continue;
    Var* profiled = profile_value(builder, output, output);
    if (profiled == output) continue;
    output->replace_uses_with(profiled);
    profiled->node()->set_input(0, output);
  }
}

/// Profiles a branch's condition or a loop's trip limit.
void profile_control(Node* node) {
  Var* control = node->input(0);
  if (control->constant() != nullptr || control->node()->is(NodeKind::profile)) return;
  Builder builder(node);
  node->set_input(0, add_profile(builder, control, control));
}

/// Returns whether the block has a resume point.
bool instrument(Block* block, bool starts_with_resume_point) {
  const std::vector<Node*> nodes = block->nodes();
  bool has_resume_point = false;
  const auto follow = [&](const Node* node, bool with_resume_point) {
    Builder builder(node->next());
    builder.location = node->location;
    if (with_resume_point) builder.node(NodeKind::resume_point, {}, Resume());
    has_resume_point = has_resume_point || with_resume_point;
    profile_outputs(node, builder);
  };

  follow(block->head(), starts_with_resume_point);
  for (Node* node : nodes) {
    bool ends_a_stretch = has_own_effect(node);
    if (!node->blocks().empty()) profile_control(node);
    for (Block* nested : node->blocks()) {
      ends_a_stretch = instrument(nested, node->is(NodeKind::loop)) || ends_a_stretch;
    }
    follow(node, ends_a_stretch);
  }
  return has_resume_point;
}

}  // namespace

void tidy_baseline(Graph& graph) {
  for_each_within(graph.body(), [](const Node* node) {
    check(node->kind() < NodeKind::resume_point, "only the optimizer may make {}", node->name());
    for (Var* output : node->outputs()) output->set_fact(Unknown());
  });
  std::vector<Rule> rules = {remove_unused_code, fold_constants, eliminate_containers, fold_queries,
                             unwrap_integers};
  rules.emplace_back(unroll_single_iterations);
  if (DeviceScope::is_gpu()) rules.push_back(avoid_waits());
  remove_needless_tape_operators(graph);
  // Settling a branch may remove the last operator that computes a gradient.
  do {
    Editor editor(graph);
    run_to_fixed_point(editor, rules);
  } while (remove_needless_tape_operators(graph));
}

void instrument_baseline(Graph& graph) {
  mark_appended_parts(graph);
  bundle_waiting_values(graph);
  instrument(graph.body(), true);
  const AliasDb aliases(graph);
  auto live = live_at_resume_points(graph);
  uint32_t resume_count = 0;
  for (Node* node : graph.body()->nodes_recursively()) {
    if (!node->is(NodeKind::profile)) node->site = graph.var_count() + node->id();
    if (!node->is(NodeKind::resume_point)) continue;
    Resume resume{resume_count++};
    for (Var* value : live[node]) {
      if (aliases.is_exposed(value)) resume.exposed.push_back(node->inputs().size());
      node->add_input(value);
    }
    node->attribute = std::move(resume);
  }
}

Var* profile_value(Builder& builder, Var* value, const Var* original) {
  const Type& type = *value->type;
  const bool is_wanted =
      is_tensor_or_none(type) || type.is(Type::Kind::integer) || type.is(Type::Kind::object);
  return is_wanted ? add_profile(builder, value, original) : value;
}

}  // namespace relight
