#include "compiler/autograd/differentiate.h"

#include <algorithm>
#include <map>
#include <unordered_set>

#include "compiler/analysis/effects.h"
#include "compiler/analysis/facts.h"
#include "compiler/autograd/deferred_dicts.h"
#include "compiler/autograd/outsiders.h"
#include "compiler/deopt/bind_guards.h"
#include "compiler/frontend/composites.h"
#include "compiler/passes/tape_operators.h"
#include "runtime/autograd/derivatives.h"
#include "runtime/containers.h"
#include "runtime/operator/registry.h"

namespace relight {
namespace {

/// A Hessian that is taken row by row repeats its backward pass for each row.
constexpr size_t most_added_nodes = 400'000;

bool is_tensor(const Var* var) { return var->type->is(Type::Kind::tensor); }

bool is_container(const Node* node) {
  return node->is(NodeKind::make_tuple) || node->is(NodeKind::make_list);
}

class Differentiator final : Tape::Machine {
 public:
  Differentiator(Editor& editor, const GradientSurvey& survey, std::span<const Rule> rules)
      : editor_(editor),
        survey_(survey),
        rules_(rules),
        node_limit_(editor.graph().node_count() + most_added_nodes) {}

  void run() {
    Block* body = editor_.graph().body();
    editor_.note_touches();
    walk(body->head(), body->tail());
    needs_history_ = false;
    // The mode ends with the call.
    is_enabled_at_run_time_ = tape_.is_enabled;
    leave(body);
  }

  /// What is being visited, for people to read.
  std::string place() const {
    if (at_ == nullptr || at_->location == nullptr) return "";
    return fmt::format(" ({} at {})", at_->name(), at_->location->position());
  }

 private:
  /// A node that keeps a place, since rules may erase any other.
  Node* add_marker(Node* anchor, Vars held = {}) {
    return editor_.insert(anchor, [&](Builder& builder) { return builder.tuple(held)->node(); });
  }

  /// Visits what lies between the two, but not what a visit puts in front of its node.
  void walk(const Node* start, const Node* end) {
    Node* const outer_node = at_;
    Node* const outer_cursor = std::exchange(cursor_, add_marker(start->next()));
    while (cursor_->next() != end) {
      at_ = cursor_->next();
      editor_.move_before(cursor_, at_->next());
      visit(at_);
    }
    editor_.erase(cursor_);
    at_ = outer_node;
    cursor_ = outer_cursor;
  }

  /// Runs the rules on what has changed from `start` on. Tokens stand for what lies before it.
  void settle(const Node* start) {
    while (Node* node = editor_.next_touched()) {
      for (const Rule& rule : rules_) {
        if (node->parent() != nullptr && start->is_before(node)) rule(editor_, node);
      }
    }
    editor_.note_touches();
  }

  void visit(Node* node) {
    if (is_container(node) || node->is(NodeKind::constant)) return;
    if (node->is(NodeKind::resume_point)) return visit_resume_point(node);
    if (!node->blocks().empty()) return visit_blocks(node);
    if (uses_tape(node)) return answer(node);
    if (needs_history_ && branch_depth_ == 0 && dicts_.follow(node)) return settle(cursor_);
    if (node->is(NodeKind::get_attribute) && forward_attribute(node)) return settle(cursor_);
    if (node->is(NodeKind::guard) || node->is(NodeKind::profile) || node->is(NodeKind::cast))
      return visit_renaming(node);
    const Operator* op = node->op();
    if (op != nullptr && (gives_tensors(*op) || writes_tensors(*op))) return record(node);
    visit_other(node);
  }

  void visit_renaming(Node* node) {
    if (node->outputs().empty() || !is_tensor_or_none(*node->output()->type)) return;
    Var* input = node->input();
    const Tensor* known = tokens_.find(input);
    if (known == nullptr && !is_tensor(input)) {
      // An optional tensor comes in once it is known to be one.
      return;
    }
    tokens_.add_name(node->output(), known != nullptr ? *known : token_of(input));
  }

  void visit_other(Node* node) {
    // What an operator only measures or reads out can get no other name.
    const bool keeps_operands =
        node->op() == nullptr || node->op()->writes() ||
        std::ranges::any_of(node->outputs(), [&](const Var* output) {
          return !node->has_form(Form::query) && editor_.aliases().refers_to_memory(output);
        });
    if (has_own_effect(node) && !can_be_ignored(node, point_)) return take_effect(node);
    show_dicts_to(node);
    if (node->is(NodeKind::set_attribute))
      attributes_[{node->input(0), node->get<std::string>()}] = {node->input(1), node->parent()};
    if (keeps_operands && release(node->inputs(), node))
      require(resumes_after(node), "it puts a tensor that it has marked into a container");
  }

  /// No resume point follows these writes, so only a dict that no exit needs may get them.
  void show_dicts_to(Node* node) {
    dicts_.commit_for(node, [&](Var* value, Node* store) {
      require(branch_depth_ == 0 && can_be_ignored(store, point_) && !release({value}, store),
              "it uses a dict in a way that cannot be followed");
    });
  }

  /// Reading a new object's attribute gives the very variable, so that writes to it can be ignored.
  bool forward_attribute(Node* read) {
    const auto known = attributes_.find({read->input(), read->get<std::string>()});
    if (known == attributes_.end() || known->second.second != read->parent() ||
        is_tensor(read->output()) || *known->second.first->type != *read->output()->type)
      return false;
    editor_.replace(read, {known->second.first});
    return true;
  }

  bool resumes_after(const Node* node) const {
    return node == at_ && cursor_->next()->is(NodeKind::resume_point);
  }

  /// An effect that can be seen comes behind all that were put off.
  void take_effect(Node* node) {
    require(resumes_after(node), "a derivative writes to a tensor of unknown origin");
    commit(node);
    has_effect_ = true;
    if (node->op() != nullptr && (writes_tensors(*node->op()) || !node->op()->writes())) return;
    release(node->inputs(), node);
    if (!node->is(NodeKind::set_attribute)) return;
    const Tensor* stored = tokens_.find(node->input(1));
    if (stored == nullptr || tape_.role(*stored) != GradientRole::inner) return;
    editor_.insert(node, [&](Builder& builder) {
      builder.call(Registry::builtin().get("relight::end_history"), {node->input(1)});
    });
  }

  void visit_resume_point(Node* point) {
    const bool is_first = point_ == nullptr;
    if (needs_history_ && survey_.points_behind_gradients.contains(point->get<Resume>().index)) {
      needs_history_ = false;
      commit(point);
    }
    if (!has_effect_) return editor_.erase(point);
    commit(point);
    release(point->inputs(), point);
    point_ = point;
    has_effect_ = false;
    if (!is_first) return;
    // A continuation may start inside `torch.no_grad()`.
    outsiders_.guard(cursor_,
                     [](Builder& builder) { return builder.call("aten::is_grad_enabled", {}); });
  }

  void visit_blocks(Node* node) {
    const bool is_loop = node->is(NodeKind::loop);
    std::vector<Var*> from_outside;
    for_each_within(node, [&](const Node* inner) {
      for (Var* input : inner->inputs()) {
        if (!input->node()->is_before(node) || input->node() == node) continue;
        if (is_tensor(input) && !inner->is(NodeKind::resume_point)) token_of(input);
        if (is_loop) from_outside.push_back(input);
      }
    });
    if (is_loop) {
      require(resumes_after(node), "a derivative has a loop whose length varies");
      commit(node);
      release(from_outside, node);
    }

    const bool was_enabled = tape_.is_enabled;
    const bool was_enabled_at_run_time = is_enabled_at_run_time_;
    Node* const outer_point = point_;
    bool has_effect = is_loop;
    branch_depth_ += is_loop ? 0 : 1;
    for (Block* block : node->blocks()) {
      has_effect_ = is_loop;
      walk(block->head(), block->tail());
      require(tape_.is_enabled == was_enabled, "a branch or a loop turns gradients on or off");
      leave(block);
      require(is_loop || is_enabled_at_run_time_ == was_enabled_at_run_time,
              "a branch has an effect while gradients are off");
      has_effect = has_effect || has_effect_ || std::exchange(point_, outer_point) != outer_point;
    }
    branch_depth_ -= is_loop ? 0 : 1;
    has_effect_ = has_effect;
    require(!has_effect || resumes_after(node), "a derivative has a branch with an effect");
  }

  void leave(Block* block) {
    Node* tail = block->tail();
    if (block->owner() != nullptr && block->owner()->is(NodeKind::branch)) {
      show_dicts_to(tail);
      has_effect_ = outsiders_.publish_all(tail) || has_effect_;
    } else {
      commit(tail);
    }
    release(block->results(), tail);
  }

  /// Has all that was put off done in front of `anchor`.
  void commit(Node* anchor) {
    require(branch_depth_ == 0 || !dicts_.has_pending_writes(),
            "a branch has an effect between the writes to a dict");
    attributes_.clear();
    dicts_.commit(anchor, [&](Var* value, Node* store) {
      release({value}, store);
      has_effect_ = true;
    });
    const bool has_marked = outsiders_.publish_all(anchor);
    require(outsiders_.are_all_published(), "a branch has an effect behind a mark");
    const bool changes_mode =
        std::exchange(is_enabled_at_run_time_, tape_.is_enabled) != tape_.is_enabled;
    if (changes_mode) {
      editor_.insert(anchor, [&](Builder& builder) {
        builder.call(Registry::builtin().get("relight::enable_tape"),
                     {builder.constant(tape_.is_enabled)});
      });
    }
    has_effect_ = has_effect_ || has_marked || changes_mode;
  }

  /// The values go where tokens cannot follow them. Returns whether that took an effect.
  bool release(Vars values, Node* anchor) {
    bool has_effect = false;
    for (const Var* value : values) {
      if (is_container(value->node()))
        has_effect = release(value->node()->inputs(), anchor) || has_effect;
      const Tensor* token = tokens_.find(value);
      if (token == nullptr || !is_differentiable(token->dtype())) continue;
      const History* history = History::find(*token);
      const bool follows_writes =
          history != nullptr && history->tie != nullptr && editor_.aliases().has_writers(value);
      require(!needs_history_ || (tape_.role(*token) != GradientRole::inner && !follows_writes),
              "a history is live across an effect, a loop, a branch or a container");
      escaped_.insert(token->storage().get());
      has_effect = outsiders_.publish(*token, anchor) || has_effect;
    }
    has_effect_ = has_effect_ || has_effect;
    return has_effect;
  }

  const Tensor& token_of(Var* tensor) {
    if (const Tensor* known = tokens_.find(tensor)) return *known;
    const Tensor& token = outsiders_.admit(tensor, at_, needs_history_);
    escaped_.insert(token.storage().get());
    return token;
  }

  /// What the tape gets in place of an operand.
  Value stand_in_for(Var* operand) {
    if (is_tensor(operand)) return token_of(operand);
    if (const Value* constant = operand->constant(); constant != nullptr && is_literal(*constant))
      return *constant;
    if (const auto items = known_items(operand, at_, editor_.aliases())) {
      std::vector<Value> values;
      for (Var* item : *items) values.push_back(stand_in_for(item));
      return Value::list(std::move(values));
    }
    if (const Tensor* known = tokens_.find(operand)) return *known;
    require(!needs_history_ || !tape_.is_enabled || !operand->type->mentions(Type::Kind::tensor),
            "an operator takes a list whose items are not known");
    return tokens_.add(operand, DType::boolean);
  }

  std::vector<Value> stand_ins_for(const Node* call) {
    std::vector<Value> arguments;
    for (Var* input : call->inputs()) arguments.push_back(stand_in_for(input));
    return arguments;
  }

  void record(Node* call) {
    const std::vector<Value> arguments = stand_ins_for(call);
    const bool is_seen = has_own_effect(call) && !can_be_ignored(call, point_);
    if (is_seen) commit(call);
    tape_.call(*call->op(), ArgumentRow(arguments), [&] { return results_of(call, arguments); });
    if (is_seen) take_effect(call);

    for (const Var* output : call->outputs()) {
      const Tensor* token = tokens_.find(output);
      if (!is_tensor(output)) release(call->inputs(), call);
      if (token == nullptr || tape_.role(*token) != GradientRole::inner) continue;
      if (call->op()->writes()) {
        require(!escaped_.contains(token->storage().get()) &&
                    made_in_[token->storage().get()] == call->parent(),
                "a history is written into a tensor that has other names");
      } else {
        require(known_dtype(output) || !needs_history_ || output->uses().empty(),
                "the dtype of a result is not known");
      }
    }
  }

  Value results_of(const Node* call, std::span<const Value> arguments) {
    const Schema& schema = call->op()->schema;
    std::vector<Value> results;
    for (Var* output : call->outputs()) {
      const Parameter& result = schema.results[output->index()];
      const bool is_alias = result.alias_set != 0 && !arguments.empty() && arguments[0].is_tensor();
      if (!is_tensor(output)) {
        results.emplace_back();
      } else if (is_alias && result.is_written) {
        tokens_.add_name(output, arguments[0].as_tensor());
        results.push_back(arguments[0]);
      } else {
        const Tensor* base = is_alias ? &arguments[0].as_tensor() : nullptr;
        const DType likely = base != nullptr ? base->dtype() : DType::float32;
        const Tensor& token = tokens_.add(output, known_dtype(output).value_or(likely), base);
        made_in_.try_emplace(token.storage().get(), call->parent());
        results.emplace_back(token);
      }
    }
    return results.size() == 1 ? results.front() : Value::tuple(results);
  }

  /// Runs an operator of the tape on tokens, and puts its results in its place.
  void answer(Node* call) {
    const Operator& op = *call->op();
    const std::vector<Value> arguments = stand_ins_for(call);
    if (op.writes()) {
      const Tensor& token = arguments.front().as_tensor();
      require(tokens_.variable(token)->node()->parent() == call->parent(),
              "a branch or a loop marks a tensor from outside it");
      require(!op.traits.needs_tape || !outsiders_.contains(token),
              "it reads a .grad that outlives the call");
      outsiders_.before_marking(token, call);
    }
    require(op.schema.name != "relight::backward" || call->owner() == nullptr,
            "it calls backward() in a branch or a loop");
    const Value result = op.call(arguments);
    editor_.rebuild(call, [&](Builder& builder) {
      std::vector<Var*> outputs;
      for (const Var* output : call->outputs())
        outputs.push_back(tokens_.materialize(builder, result, output->type));
      return outputs;
    });
    settle(cursor_);
  }

  bool are_alike(const Tensor& a, const Tensor& b) const override {
    const SymLayout* first = tokens_.variable(a)->layout();
    const SymLayout* second = tokens_.variable(b)->layout();
    return first != nullptr && second != nullptr && first->dtype == second->dtype &&
           identical(first->sizes, second->sizes);
  }

  /// The tape keeps its own aliases and lists, while inlined code gets their variables as they are
  /// now.
  void require_unchanged(const Value& kept) {
    if (kept.is_tensor()) {
      const Var* var = tokens_.variable(kept.as_tensor());
      require(is_tensor(var) || !editor_.aliases().has_writers(var),
              "a derivative needs a list that may have changed");
    }
    if (!tape_.is_enabled || !kept.is_tensor() || kept.as_tensor().history() == nullptr) return;
    const Tensor& present = *tokens_.find(tokens_.variable(kept.as_tensor()));
    require(tape_.role(kept.as_tensor()) == tape_.role(present),
            "it detaches in place what a derivative needs");
  }

  /// Inlines an operator in front of the node that is being visited, and visits what it takes.
  Tensor apply(const Operator& op, std::span<const Value> arguments) override {
    require(editor_.graph().node_count() < node_limit_, "its derivatives are too long to inline");
    std::ranges::for_each(arguments, [&](const Value& each) { require_unchanged(each); });
    Node* start = add_marker(at_);
    std::vector<Var*> inputs;
    Var* result = editor_.insert(at_, [&](Builder& builder) {
      for (const Value& argument : arguments)
        inputs.push_back(
            tokens_.materialize(builder, argument, op.schema.arguments[inputs.size()].type));
      if (op.form != Form::composite) return builder.call(op, inputs)->output();
      return Cloner(Cloner::Locations::replace)
          .inline_block(frontend::compiled_composite(op).graph->body(), inputs, builder)
          .front();
    });
    Node* end = add_marker(at_, {result});
    settle(start);
    walk(start, end);
    Tensor token = token_of(end->input());
    editor_.erase(end);
    editor_.erase(start);
    return token;
  }

  Editor& editor_;
  const GradientSurvey& survey_;
  const std::span<const Rule> rules_;
  const size_t node_limit_;

  Tokens tokens_;
  Tape tape_{*this};
  Outsiders outsiders_{editor_, survey_, tokens_, tape_};
  DeferredDicts dicts_{editor_};
  /// What each attribute of a new object was last set to, and in which block.
  std::map<std::pair<const Var*, std::string>, std::pair<Var*, const Block*>> attributes_;
  /// The storages of tokens that a variable without a token may refer to.
  std::unordered_set<const Storage*> escaped_;
  std::unordered_map<const Storage*, const Block*> made_in_;

  /// The node that is being visited, and a marker right behind it.
  Node* at_ = nullptr;
  Node* cursor_ = nullptr;
  int branch_depth_ = 0;
  /// The resume point that is in force, and whether an effect has come since.
  Node* point_ = nullptr;
  bool has_effect_ = true;
  /// Whether the baseline could still ask the tape about what is computed here.
  bool needs_history_ = true;
  bool is_enabled_at_run_time_ = true;
};

}  // namespace

void differentiate(Editor& editor, const GradientSurvey& survey, std::span<const Rule> rules) {
  require(!survey.is_blamed, "its tensors have not kept their roles");
  Differentiator differentiator(editor, survey, rules);
  try {
    differentiator.run();
  } catch (const NeedsTape& need) {
    throw NeedsTape{need.reason + differentiator.place()};
  } catch (const Error& error) {
    // The interpreter's tape gives the same error, in its right place.
    throw NeedsTape{fmt::format("it may fail with \"{}\"", error.what())};
  }
}

}  // namespace relight
