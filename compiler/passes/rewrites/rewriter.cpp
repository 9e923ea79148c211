#include "compiler/passes/rewrites/rewriter.h"

#include <algorithm>
#include <deque>
#include <mutex>
#include <set>
#include <stdexcept>

#include "compiler/analysis/devices.h"
#include "compiler/analysis/effects.h"
#include "compiler/analysis/facts.h"
#include "compiler/frontend/program.h"
#include "compiler/ir/text.h"
#include "runtime/operator/binding.h"

namespace relight {
namespace {

/// How many nodes a match may span, which keeps the search from growing with the graph.
constexpr int reach = 128;
/// A value with more uses is not searched through them, but through the nodes within reach.
constexpr size_t most_searched_uses = 16;

struct ParsedRewrite {
  explicit ParsedRewrite(const Rewrite& rewrite)
      : pattern(parse_graph(std::make_shared<Source>(Source{"pattern", rewrite.pattern}))),
        replacement_source(rewrite.replacement),
        condition(rewrite.condition),
        admits(rewrite.admits),
        keeps_failures(rewrite.keeps_failures),
        takes_any_call(rewrite.takes_any_call),
        write_replacement(rewrite.write_replacement) {
    for (Node* node : pattern->body()->nodes()) {
      if (!node->is(NodeKind::constant)) nodes.push_back(node);
    }
  }

  /// Most rewrites never apply to a given model, so compiling this waits until one does.
  std::shared_ptr<const Graph> replacement(const Match& match) const {
    if (write_replacement) return compile(write_replacement(match));
    std::call_once(compiled_, [&] { replacement_ = compile(replacement_source); });
    return replacement_;
  }

  std::unique_ptr<Graph> pattern;
  std::vector<const Node*> nodes;
  std::string replacement_source;
  decltype(Rewrite::condition) condition;
  decltype(Rewrite::admits) admits;
  bool keeps_failures;
  bool takes_any_call;
  decltype(Rewrite::write_replacement) write_replacement;

 private:
  static std::shared_ptr<const Graph> compile(const std::string& source) {
    const DeviceScope for_any_device(Device::cpu);
    return parse_program({"replacement", source})->compile("forward").graph;
  }

  mutable std::once_flag compiled_;
  mutable std::shared_ptr<const Graph> replacement_;
};

/// The nodes after `first` in its block that a match may include.
std::vector<Node*> within_reach(const Node* first) {
  std::vector<Node*> nodes;
  for (Node* node = first->next(); node != nullptr && nodes.size() < reach; node = node->next()) {
    nodes.push_back(node);
  }
  return nodes;
}

}  // namespace

/// Finds matches by backtracking, starting from the pattern's first node, and applies the first
/// that is allowed.
class Matcher {
 public:
  Matcher(Editor& editor, const ParsedRewrite& rewrite, Node* anchor)
      : editor_(editor),
        rewrite_(rewrite),
        anchor_(anchor),
        match_(*rewrite.pattern, editor, anchor),
        matched_(rewrite.nodes.size()) {}

  bool run() { return try_node(0, anchor_); }

 private:
  using Nodes = std::set<Node*, ProgramOrder>;

  Var*& bound(const Var* pattern_var) { return match_.vars_[pattern_var->id()]; }

  bool is_replaceable(const Node* node) const {
    // A replacement is meant for kernels, and a GPU's program has none for the CPU.
    if (node->is(NodeKind::call) && runs_on_host(node) == true) return false;
    if (rewrite_.takes_any_call) return true;
    if (has_effect(node)) return false;
    return rewrite_.keeps_failures ? std::ranges::all_of(node->outputs(), &Var::has_fact)
                                   : !may_fail(node);
  }

  bool try_node(size_t index, Node* node) {
    const Node* wanted = rewrite_.nodes[index];
    if (node->op() != wanted->op() || node->kind() != wanted->kind() ||
        node->parent() != anchor_->parent() || std::ranges::count(matched_, node) > 0 ||
        !is_replaceable(node) || (rewrite_.admits && !rewrite_.admits(anchor_, node)) ||
        --attempts_left_ < 0) {
      return false;
    }
    const std::vector<Var*> before = match_.vars_;
    const auto unify = [&](const Var* pattern_var, Var* var) {
      if (pattern_var->constant() != nullptr) return same_operand(pattern_var, var);
      if (bound(pattern_var) == nullptr) bound(pattern_var) = var;
      return same_operand(bound(pattern_var), var);
    };
    matched_[index] = node;
    if (std::ranges::equal(wanted->inputs(), node->inputs(), unify) &&
        std::ranges::equal(wanted->outputs(), node->outputs(), unify) && extend()) {
      return true;
    }
    matched_[index] = nullptr;
    match_.vars_ = before;
    return false;
  }

  /// Goes on with a node that produces or uses what is bound, or failing that with any.
  bool extend() {
    const auto first_open = std::ranges::find(matched_, nullptr);
    if (first_open == matched_.end()) return apply();
    for (size_t index = 0; index < matched_.size(); ++index) {
      if (matched_[index] != nullptr) continue;
      if (const auto candidates = connected_candidates(rewrite_.nodes[index])) {
        return try_each(index, *candidates);
      }
    }
    return try_each(first_open - matched_.begin(), within_reach(anchor_));
  }

  bool try_each(size_t index, const std::vector<Node*>& candidates) {
    return std::ranges::any_of(candidates, [&](Node* node) { return try_node(index, node); });
  }

  std::optional<std::vector<Node*>> connected_candidates(const Node* wanted) {
    for (const Var* output : wanted->outputs()) {
      if (bound(output) != nullptr) return std::vector{bound(output)->node()};
    }
    for (const Var* input : wanted->inputs()) {
      const Var* var = bound(input);
      if (var == nullptr || var->constant() != nullptr || var->uses().size() > most_searched_uses)
        continue;
      Nodes users;
      for (const Use& use : var->uses()) users.insert(use.node);
      return std::vector(users.begin(), users.end());
    }
    return std::nullopt;
  }

  std::vector<Var*> bound_all(std::span<Var* const> pattern_vars) {
    std::vector<Var*> vars;
    for (const Var* var : pattern_vars) vars.push_back(bound(var));
    return vars;
  }

  bool apply() {
    const Nodes nodes(matched_.begin(), matched_.end());
    const std::vector<Var*> operands = bound_all(rewrite_.pattern->body()->parameters());
    const std::vector<Var*> results = bound_all(rewrite_.pattern->body()->results());
    const auto is_made_inside = [&](const Var* var) { return nodes.contains(var->node()); };
    if (std::ranges::any_of(operands, is_made_inside) || drops_a_used_value(nodes, results))
      return false;
    if (rewrite_.condition && !rewrite_.condition(match_)) return false;

    Node* place = *nodes.rbegin();
    if (const std::optional<std::vector<Node*>> dependents = dependents_to_sink(nodes)) {
      Node* behind = place->next();
      for (Node* dependent : *dependents) editor_.move_before(dependent, behind);
    } else if (can_hoist(nodes)) {
      place = *nodes.begin();
    } else {
      return false;
    }
    replace(place, operands, results);
    for (Node* node : std::vector(nodes.rbegin(), nodes.rend())) editor_.erase(node);
    return true;
  }

  static bool drops_a_used_value(const Nodes& nodes, const std::vector<Var*>& results) {
    return std::ranges::any_of(nodes, [&](const Node* node) {
      return std::ranges::any_of(node->outputs(), [&](const Var* output) {
        return std::ranges::count(results, output) == 0 &&
               std::ranges::any_of(output->uses(),
                                   [&](Use use) { return !nodes.contains(use.node); });
      });
    });
  }

  /// The nodes amid the match that depend on it, if it and they can all move behind its last node.
  std::optional<std::vector<Node*>> dependents_to_sink(const Nodes& nodes) const {
    if (nodes.size() == 1) return std::vector<Node*>();
    const Node* last = *nodes.rbegin();
    Nodes dependents;
    int distance = 0;
    for (Node* node = *nodes.begin(); node != last->next(); node = node->next()) {
      bool uses_match = false;
      bool uses_dependent = false;
      for_each_within(node, [&](const Node* user) {
        for (const Var* input : user->inputs()) {
          uses_match = uses_match || nodes.contains(input->node());
          uses_dependent = uses_dependent || dependents.contains(input->node());
        }
      });
      const bool is_matched = nodes.contains(node);
      if (++distance > reach || (is_matched && uses_dependent)) return std::nullopt;
      if (!is_matched && !uses_match && !uses_dependent) continue;
      if (node != last && !editor_.aliases().can_move_before(node, last)) return std::nullopt;
      if (is_matched) continue;
      const bool is_pinned = !node->blocks().empty() || node->is(NodeKind::resume_point) ||
                             has_effect(node) || may_fail(node);
      if (is_pinned) return std::nullopt;
      dependents.insert(node);
    }
    return std::vector(dependents.begin(), dependents.end());
  }

  bool can_hoist(const Nodes& nodes) const {
    const Node* first = *nodes.begin();
    int distance = 0;
    for (Node* node = first->next(); node != (*nodes.rbegin())->next(); node = node->next()) {
      if (++distance > reach || node->is(NodeKind::guard) || node->is(NodeKind::bail_out))
        return false;
      if (!nodes.contains(node)) continue;
      const auto is_available = [&](const Var* input) {
        return nodes.contains(input->node()) || input->node()->dominates(first);
      };
      if (!std::ranges::all_of(node->inputs(), is_available) ||
          !editor_.aliases().can_move_before(node, first)) {
        return false;
      }
    }
    return true;
  }

  void replace(Node* place, const std::vector<Var*>& operands, const std::vector<Var*>& results) {
    const std::vector<Var*> replacements = editor_.insert(place, [&](Builder& builder) {
      std::vector<Var*> vars =
          Cloner(Cloner::Locations::replace)
              .inline_block(rewrite_.replacement(match_)->body(), operands, builder);
      if (results.size() > 1) {
        Node* unpack = builder.node(NodeKind::unpack_tuple, vars);
        vars.clear();
        for (const Var* result : results) vars.push_back(unpack->add_output(result->type));
      }
      for (size_t index = 0; index < results.size(); ++index) {
        if (results[index]->layout() == nullptr) continue;
        vars[index] =
            builder.value(NodeKind::guard, {vars[index]}, Type::tensor(), Check(Matches()));
        vars[index]->set_fact(local_fact(results[index]));
      }
      return vars;
    });
    for (size_t index = 0; index < results.size(); ++index) {
      editor_.replace(results[index], replacements[index]);
    }
  }

  Editor& editor_;
  const ParsedRewrite& rewrite_;
  Node* anchor_;
  Match match_;
  /// The counterpart so far of each of the pattern's nodes.
  std::vector<Node*> matched_;
  int attempts_left_ = reach;
};

Var* Match::operator[](std::string_view name) const {
  Var* found = nullptr;
  for_each_within(pattern_.body(), [&](const Node* node) {
    for (const Var* output : node->outputs()) {
      if (output->name == name) found = vars_[output->id()];
    }
  });
  if (found == nullptr) throw std::logic_error("the pattern has no %" + std::string(name));
  return found;
}

std::optional<Sizes> Match::integers(std::string_view name) const {
  const Var* list = (*this)[name];
  const auto items = known_items(list, anchor_, aliases());
  const Fact fact = items ? list_fact(list, *items) : local_fact(list);
  const auto* value = std::get_if<Value>(&fact);
  return value != nullptr ? std::optional(binding::read(*value, binding::As<Sizes>()))
                          : std::nullopt;
}

Rule rewriter(const std::vector<Rewrite>& rewrites) {
  const auto parsed = std::make_shared<std::deque<ParsedRewrite>>(rewrites.begin(), rewrites.end());
  return [parsed](Editor& editor, Node* node) {
    for (const ParsedRewrite& rewrite : *parsed) {
      if (rewrite.nodes.front()->op() == node->op() && Matcher(editor, rewrite, node).run()) return;
    }
  };
}

}  // namespace relight
