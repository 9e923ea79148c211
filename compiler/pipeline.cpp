#include "compiler/pipeline.h"

#include <algorithm>
#include <array>

#include <fmt/format.h>

#include "compiler/autograd/differentiate.h"
#include "compiler/deopt/bind_guards.h"
#include "compiler/deopt/sink_into_exits.h"
#include "compiler/ir/speculation.h"
#include "compiler/ir/verify.h"
#include "compiler/passes/assertions.h"
#include "compiler/passes/collapse_views.h"
#include "compiler/passes/common_subexpressions.h"
#include "compiler/passes/containers.h"
#include "compiler/passes/dead_code.h"
#include "compiler/passes/eliminate_guards.h"
#include "compiler/passes/fold_constants.h"
#include "compiler/passes/fusion/chain_groups.h"
#include "compiler/passes/fusion/choose_layouts.h"
#include "compiler/passes/fusion/fuse.h"
#include "compiler/passes/fusion/recompute.h"
#include "compiler/passes/fusion/sink_merges.h"
#include "compiler/passes/hoist_guards.h"
#include "compiler/passes/infer_shapes.h"
#include "compiler/passes/insert_guards.h"
#include "compiler/passes/join_in_place.h"
#include "compiler/passes/place_operands.h"
#include "compiler/passes/remove_mutation.h"
#include "compiler/passes/rewrites/rewrite_rules.h"
#include "compiler/passes/tape_operators.h"
#include "compiler/passes/unbox_numbers.h"
#include "compiler/passes/unroll_loops.h"
#include "runtime/support/error.h"

namespace relight {
namespace {

using Names = std::vector<std::string_view>;

/// A rule that makes guards needs the resume points, which `bind_guards` removes.
enum class Guards : uint8_t { none, made };

struct NamedRule {
  std::string_view name;
  Rule (*make)();
  Guards guards = Guards::none;
};

template <auto function>
Rule stateless() {
  return function;
}

/// The rules, in the order in which they look at a node.
constexpr std::array<NamedRule, 31> rules = {{
    {"remove_dead_code", stateless<remove_dead_code>},
    {"insert_guards", insert_guards, Guards::made},
    {"eliminate_guards", eliminate_guards},
    {"fold_attributes", stateless<fold_attributes>, Guards::made},
    {"fold_constants", stateless<fold_constants>},
    {"eliminate_containers", stateless<eliminate_containers>},
    {"unroll_loops", stateless<unroll_loops>},
    {"infer_shapes", stateless<infer_shapes>, Guards::made},
    {"fold_tensors", stateless<fold_tensors>, Guards::made},
    {"place_operands", stateless<place_operands>, Guards::made},
    {"eliminate_common_subexpressions", eliminate_common_subexpressions},
    {"simplify_algebra", simplify_algebra, Guards::made},
    {"expand_attention", expand_attention, Guards::made},
    {"simplify_convolutions", simplify_convolutions, Guards::made},
    {"multiply_before_gathering", stateless<multiply_before_gathering>, Guards::made},
    {"winograd", winograd, Guards::made},
    {"contract_products", contract_products, Guards::made},
    {"freeze_weights", stateless<freeze_weights>, Guards::made},
    {"fold_batch_norms", fold_batch_norms, Guards::made},
    {"merge_linears", merge_linears, Guards::made},
    {"batch_products", batch_products, Guards::made},
    {"expand_small_products", expand_small_products, Guards::made},
    {"expand_batch_norms", expand_batch_norms, Guards::made},
    {"expand_rearrangements", expand_rearrangements, Guards::made},
    {"expand_sampling", expand_sampling, Guards::made},
    {"expand_average_pools", expand_average_pools, Guards::made},
    {"expand_extrema", expand_extrema, Guards::made},
    {"expand_gathers", expand_gathers, Guards::made},
    {"gather_pooling_windows", gather_pooling_windows, Guards::made},
    {"lower_for_gpu", lower_for_gpu, Guards::made},
    {"collapse_views", stateless<collapse_views>},
}};

/// The rules from the first to the one with this name.
Names rules_through(std::string_view last) {
  Names names;
  for (const NamedRule& rule : rules) {
    names.push_back(rule.name);
    if (rule.name == last) break;
  }
  return names;
}

/// Rules to run to a fixed point, or a function of the whole graph.
struct Pass {
  std::string_view name;
  Names rules;
  void (*run)(Editor&) = nullptr;
};

void prepare_native_loops(Editor& editor) {
  if (unbox_numbers(editor)) sink_into_exits(editor);
}

/// Where this pass is left out, or gives up, the code records on a tape and fuses nothing.
constexpr std::string_view differentiate_pass = "differentiate";
constexpr std::string_view required_pass = "bind_guards";

std::vector<Pass> pipeline(Device device) {
  std::vector<Pass> passes = {
      {differentiate_pass},
      {"specialize", rules_through("eliminate_common_subexpressions")},
      {"remove_mutation", {}, remove_mutation},
      {"hoist_guards", {}, hoist_guards},
      {"prune_resume_points", {}, prune_resume_points},
      // Patterns need the facts of all their nodes, and no stale resume point on what they replace.
      {"rewrite", rules_through("batch_products")},
      {"expand", rules_through("expand_gathers")},
  };
  if (device == Device::cuda) passes.push_back({"expand_for_gpu", rules_through("lower_for_gpu")});
  passes.insert(passes.end(), {
                                  {"join_in_place", {}, join_in_place},
                                  {required_pass, {}, bind_guards},
                                  {"lower_views", {"remove_dead_code", "collapse_views"}},
                                  {"sink_merges", {}, sink_merges},
                                  {"remove_unused_symbols", {}, remove_unused_symbols},
                                  {"sink_into_exits", {}, sink_into_exits},
                                  {"recompute", {}, recompute_cheap_values},
                                  {"fuse", {}, fuse},
                                  {"clean_up", {"remove_dead_code"}},
                              });
  if (device == Device::cpu) {
    passes.push_back({"choose_layouts", {}, choose_layouts});
    passes.push_back({"chain_groups", {}, chain_groups});
  }
  passes.push_back({native_loops_pass, {}, prepare_native_loops});
  return passes;
}

/// The passes that any device has.
std::vector<Pass> all_passes() {
  std::vector<Pass> passes = pipeline(Device::cpu);
  for (Pass& pass : pipeline(Device::cuda)) {
    if (std::ranges::count(passes, pass.name, &Pass::name) == 0) passes.push_back(std::move(pass));
  }
  return passes;
}

const NamedRule* find_rule(std::string_view name) {
  const auto* found = std::ranges::find(rules, name, &NamedRule::name);
  return found == rules.end() ? nullptr : found;
}

void check_is_known(std::string_view name) {
  std::vector<std::string> known;
  for (const Pass& pass : all_passes()) known.emplace_back(pass.name);
  std::ranges::move(rule_names(), std::back_inserter(known));
  if (std::ranges::count(known, name) == 0) {
    fail("there is no pass '{}'; there are {}", name, fmt::join(known, ", "));
  }
}

void check_order(std::span<const Pass> passes) {
  const auto makes_guards = [](std::string_view rule) {
    return find_rule(rule)->guards == Guards::made;
  };
  for (auto pass = std::ranges::find(passes, required_pass, &Pass::name); pass != passes.end();
       ++pass) {
    check(std::ranges::none_of(pass->rules, makes_guards),
          "'{}' makes guards, so it must come before '{}'", pass->name, required_pass);
  }
}

void verify(const Editor& editor, std::string_view pass) {
  try {
    verify_structure(editor.graph());
    verify_resume_points(editor.graph());
    editor.aliases().lint();
  } catch (const std::exception& problem) {
    throw std::logic_error(fmt::format("after {}: {}", pass, problem.what()));
  }
}

bool is_enabled(std::string_view name, const PipelineOptions& options) {
  return std::ranges::count(options.disabled, name) == 0;
}

std::vector<Rule> make_rules(const Names& names, const PipelineOptions& options) {
  std::vector<Rule> enabled;
  for (const std::string_view name : names) {
    if (!is_enabled(name, options)) continue;
    const NamedRule& rule = *find_rule(name);
    const bool asserts = options.check_facts && rule.make == eliminate_guards;
    enabled.push_back(asserts ? assert_implied_guards() : rule.make());
  }
  return enabled;
}

void finish_pass(const Editor& editor, std::string_view name, const PipelineOptions& options) {
  if (options.verify) verify(editor, name);
  if (options.after_pass) options.after_pass(name, editor.graph());
}

void run_each(Graph& graph, std::span<const Pass> passes, const PipelineOptions& options) {
  Editor editor(graph, options.target, options.poll);
  for (const Pass& pass : passes) {
    if (!is_enabled(pass.name, options)) continue;
    if (pass.run != nullptr) {
      pass.run(editor);
    } else {
      run_to_fixed_point(editor, make_rules(pass.rules, options));
    }
    finish_pass(editor, pass.name, options);
  }
}

/// These rules neither merge nor fold a tensor, which would change its history.
Names rules_that_keep_history() { return rules_through("infer_shapes"); }

/// Returns false if the graph needs a tape at run time, and leaves it as it was.
bool remove_tape(Graph& graph, const PipelineOptions& options) {
  const std::unique_ptr<Graph> untouched = options.make_again ? nullptr : clone_graph(graph);
  try {
    require(is_enabled(differentiate_pass, options), "the pass is turned off");
    const GradientSurvey survey(graph);
    Editor editor(graph, options.target, options.poll);
    std::vector<Rule> settling = make_rules(rules_that_keep_history(), options);
    settling.push_back(eliminate_repeated_fetches());
    run_to_fixed_point(editor, settling);
    // A value that is unused so far may be needed by a derivative.
    if (is_enabled(rules.front().name, options)) settling.erase(settling.begin());
    differentiate(editor, survey, settling);
    finish_pass(editor, differentiate_pass, options);
    return true;
  } catch (NeedsTape& need) {
    graph.clear();
    copy_graph(untouched != nullptr ? *untouched : *options.make_again(), graph);
    graph.speculation().reason_for_tape = std::move(need.reason);
    return false;
  }
}

void run(Graph& graph, std::vector<Pass> passes, const PipelineOptions& options) {
  const bool differentiates =
      std::erase_if(passes, [](const Pass& pass) { return pass.name == differentiate_pass; }) > 0;
  if (!differentiates || !uses_tape(graph)) {
    // Elsewhere few values wait long, and the fuser's own choices are the better ones.
    std::erase_if(passes, [](const Pass& pass) { return pass.run == recompute_cheap_values; });
  } else if (remove_tape(graph, options)) {
    compact_graph(graph);
  } else {
    const Names harmless = {"specialize", "prune_resume_points", required_pass,
                            "remove_unused_symbols", "assert_facts"};
    std::erase_if(passes,
                  [&](const Pass& pass) { return std::ranges::count(harmless, pass.name) == 0; });
    for (Pass& pass : passes) {
      if (!pass.rules.empty()) pass.rules = rules_that_keep_history();
    }
  }
  run_each(graph, passes, options);
}

}  // namespace

void optimize(Graph& graph, const PipelineOptions& options) {
  std::vector<Pass> passes = pipeline(options.target.device);
  if (options.check_facts) {
    passes.erase(std::ranges::find(passes, required_pass, &Pass::name) + 1, passes.end());
    passes.push_back({"assert_facts", {}, assert_facts});
  }
  run(graph, std::move(passes), options);
}

void run_passes(Graph& graph, std::span<const std::string> names, const PipelineOptions& options) {
  const std::vector<Pass> all = all_passes();
  std::vector<Pass> passes;
  bool follows_rule = false;
  for (const std::string& name : names) {
    check_is_known(name);
    const bool is_rule = find_rule(name) != nullptr;
    if (!is_rule) {
      passes.push_back(*std::ranges::find(all, name, &Pass::name));
    } else if (follows_rule) {
      passes.back().rules.emplace_back(name);
    } else {
      passes.push_back({name, {name}});
    }
    follows_rule = is_rule;
  }
  check_order(passes);
  run(graph, std::move(passes), options);
}

std::vector<std::string> pipeline_passes(Device device) {
  std::vector<std::string> names;
  for (const Pass& pass : pipeline(device)) names.emplace_back(pass.name);
  return names;
}

std::vector<std::string> rule_names() {
  std::vector<std::string> names;
  names.reserve(rules.size());
  for (const NamedRule& rule : rules) names.emplace_back(rule.name);
  return names;
}

void check_disabled_passes(std::span<const std::string> names) {
  for (const std::string& name : names) {
    check_is_known(name);
    check(name != required_pass, "the pass '{}' cannot be left out", name);
  }
}

}  // namespace relight
