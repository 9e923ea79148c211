#include "runtime/autograd/tape.h"

#include <algorithm>
#include <atomic>
#include <mutex>
#include <ranges>

#include "runtime/autograd/derivatives.h"
#include "runtime/containers.h"
#include "runtime/nested_values.h"
#include "runtime/operator/binding.h"
#include "runtime/operator/registry.h"
#include "runtime/support/error.h"
#include "runtime/support/fork_safety.h"

namespace relight {
namespace {

constinit thread_local Tape* current_tape = nullptr;
/// Clones of a module share the weights that no method writes, and so each one's `.grad`.
constinit std::mutex sums_mutex;

uint32_t next_tape_number() {
  static std::atomic<uint32_t> count = 0;
  return count.fetch_add(2, std::memory_order_relaxed) + 1;
}

ViewTie* tie_of(const Tensor& tensor) {
  const History* history = History::find(tensor);
  return history != nullptr ? history->tie.get() : nullptr;
}

uint32_t reshapes_of(const Tensor& tensor) {
  const History* history = History::find(tensor);
  return history != nullptr ? history->reshapes : 0;
}

bool is_stale(const ViewTie* tie) {
  return tie != nullptr && tie->version != tie->parent.storage()->version();
}

void check_parent_is_unshaped(const ViewTie& tie) {
  check(tie.parent_reshapes == reshapes_of(tie.parent),
        "relight cannot differentiate a write that a view shares with a tensor which was reshaped "
        "in place; use unsqueeze() and the like without the underscore");
}

const Tensor& root_of(const Tensor& tensor) {
  const Tensor* root = &tensor;
  while (const ViewTie* tie = tie_of(*root)) root = &tie->parent;
  return *root;
}

/// Another tensor with the same elements, and with no history.
Tensor alias_of(const Tensor& tensor) { return tensor.view(tensor.layout()); }

/// A copy that the program cannot change, with `replace` applied to each tensor.
template <class Replace>
Value map_tensors(const Value& argument, const Replace& replace) {
  if (argument.is_tensor()) return replace(argument.as_tensor());
  if (!argument.is(Value::Tag::list)) return argument;
  std::vector<Value> items = argument.as_list().items;
  for (Value& item : items) {
    if (item.is_tensor()) item = replace(item.as_tensor());
  }
  return Value::list(std::move(items));
}

void note_version(TapeStep& step, const Tensor& tensor) {
  step.versions.emplace_back(tensor.storage(), tensor.storage()->version());
}

/// A tensor that retains its gradient takes that along to its new step.
void set_edge(const Tensor& tensor, Edge edge) {
  History& history = History::of(tensor);
  if (history.sum != nullptr && role_of(tensor) == GradientRole::ended) {
    const auto is_its_sum = [&](const auto& entry) { return entry.second == history.sum; };
    if (std::erase_if(history.edge.step->sums, is_its_sum) > 0 && edge.step != nullptr)
      edge.step->sums.emplace_back(edge.result, history.sum);
  }
  history.edge = std::move(edge);
}

template <class Visit>
void for_each_input(const TapeStep& step, const Visit& visit) {
  for (const Derivative& derivative : Derivatives::builtin().of(*step.op)) {
    if (std::ranges::count(step.links, derivative.argument, &TapeStep::Link::argument) == 0)
      continue;
    std::ranges::for_each(derivative.inputs, visit);
  }
}

bool views_its_argument(const Operator& op, Arguments arguments, const Value& result) {
  return result.is_tensor() && arguments.size() > 0 && arguments[0].is_tensor() &&
         is_differentiable(result.as_tensor().dtype()) &&
         result.as_tensor().storage() == arguments[0].as_tensor().storage() &&
         !result.is_same(arguments[0]) && !has_no_gradient(op, 0);
}

constexpr const char* too_many_views =
    "relight cannot differentiate a write that is shared through a very long chain of views";

}  // namespace

Tape::Tape(Machine& machine) : Tape(machine, next_tape_number()) {}

Tape::Tape(Machine& machine, uint32_t number)
    : machine_(machine), outer_(std::exchange(current_tape, this)), number_(number) {}

Tape::~Tape() {
  current_tape = outer_;
  if (sums_with_history_.empty()) return;
  const ForkDelay delay;
  const std::lock_guard lock(sums_mutex);
  for (const Ref<GradientSum>& sum : sums_with_history_) forget_history(*sum->total);
}

Tape* Tape::current() { return current_tape; }

Tensor Tape::apply(std::string_view qualified_name, std::initializer_list<Value> arguments) const {
  return machine_.apply(Registry::builtin().get(qualified_name),
                        {arguments.begin(), arguments.size()});
}

Value Tape::call(const Operator& op, Arguments arguments, const std::function<Value()>& run) {
  if (op.traits.uses_tape) return op.run(arguments);
  if (writes_tensors(op)) return write(op, arguments, run);
  if (!is_enabled || !gives_tensors(op)) return run();
  const Ref<TapeStep> step = begin_step(op, arguments);
  Value result = run();
  if (step != nullptr) finish_step(step, arguments, result);
  if (views_its_argument(op, arguments, result)) tie_to_parent(op, arguments, result.as_tensor());
  return result;
}

void Tape::tie_to_parent(const Operator& op, Arguments arguments, const Tensor& view) const {
  // A host may take a view of its last view for ever, and must not keep them all.
  constexpr uint32_t hosts_longest_chain = 256;
  const Tensor* parent = &arguments[0].as_tensor();
  const uint32_t depth = tie_of(*parent) != nullptr ? tie_of(*parent)->depth + 1 : 1;
  const bool is_cut =
      number_ == hosts_tape && depth > hosts_longest_chain && role_of(view) == GradientRole::none;
  if (is_cut) parent = &root_of(*parent);

  ViewCall call = {is_cut ? nullptr : &op, {Value()}};
  for (size_t index = 1; index < arguments.size(); ++index)
    call.arguments.push_back(map_tensors(arguments[index], outline_of));
  const Ref<ViewTie> tie = History::of(view).tie = make_ref<ViewTie>(*parent, std::move(call));
  tie->parent_reshapes = reshapes_of(*parent);
  tie->depth = is_cut ? 1 : depth;
  tie->tape = number_;
}

void Tape::add_method(std::span<const Tensor> operands, std::span<const Tensor> results,
                      StepPullback pullback) {
  const Ref<TapeStep> step = make_step(TapeStep::Kind::method);
  for (uint32_t index = 0; const Tensor& operand : operands)
    step->links.push_back({edge_of(operand), index++, 0, outline_of(operand)});
  // Finding an operand's edge may have recorded its view again.
  step->number = next_step_number();
  step->pullback = std::make_unique<StepPullback>(std::move(pullback));
  for (uint32_t index = 0; const Tensor& result : results)
    History::of(result).edge = {step, index++};
}

uint64_t Tape::next_step_number() {
  static std::atomic<uint64_t> hosts_steps = 0;
  return number_ == hosts_tape ? ++hosts_steps : ++step_count_;
}

Ref<TapeStep> Tape::make_step(TapeStep::Kind kind) {
  Ref<TapeStep> step = make_ref<TapeStep>(kind);
  step->tape = number_;
  step->number = next_step_number();
  return step;
}

Ref<TapeStep> Tape::begin_step(const Operator& op, Arguments arguments) {
  Ref<TapeStep> step;
  for (uint32_t index = 0; index < arguments.size(); ++index) {
    const Value& argument = arguments[index];
    if (!argument.is(Value::Tag::list)) {
      link(step, op, argument, index, 0);
      continue;
    }
    for (uint32_t item = 0; const Value& each : argument.as_list().items)
      link(step, op, each, index, item++);
  }
  if (step == nullptr) return nullptr;
  // Finding an operand's edge may have recorded its view again.
  step->number = next_step_number();
  keep_arguments(*step, arguments);
  return step;
}

void Tape::link(Ref<TapeStep>& step, const Operator& op, const Value& operand, uint32_t argument,
                uint32_t item) {
  if (!operand.is_tensor() || operand.as_tensor().history() == nullptr) return;
  Edge source = edge_of(operand.as_tensor());
  if (source.step == nullptr || has_no_gradient(op, argument)) return;
  if (step == nullptr) {
    step = make_step(TapeStep::Kind::call);
    step->op = &op;
  }
  step->links.push_back({std::move(source), argument, item, outline_of(operand.as_tensor())});
}

void Tape::keep_arguments(TapeStep& step, Arguments arguments) {
  for_each_input(step, [&](Derivative::Input input) {
    const bool is_outlined = input.source == Derivative::Source::operands;
    if (!is_outlined && input.source != Derivative::Source::argument) return;
    step.arguments.resize(arguments.size());
    Value& place = step.arguments[input.index];
    if (!place.is_none()) return;
    const Value& argument = arguments[input.index];
    place = is_outlined ? map_tensors(argument, outline_of) : kept(step, argument);
  });
}

/// The tensor itself could later get a history that leads to this step, which would be a cycle.
Value Tape::kept(TapeStep& step, const Value& argument) {
  return map_tensors(argument, [&](const Tensor& tensor) {
    note_version(step, tensor);
    Tensor alias = alias_of(tensor);
    if (Edge edge = edge_of(tensor); edge.step != nullptr)
      History::of(alias).edge = std::move(edge);
    return alias;
  });
}

void Tape::finish_step(const Ref<TapeStep>& step, Arguments arguments, const Value& result) {
  const auto adopt = [&](const Tensor& tensor, uint32_t index) {
    bool is_new = tensor.history() == nullptr;
    for (size_t position = 0; position < arguments.size(); ++position)
      is_new = is_new && !arguments[position].is_same(tensor);
    if (is_new && is_differentiable(tensor.dtype())) History::of(tensor).edge = {step, index};
  };
  const std::span<const Value> results =
      result.is(Value::Tag::tuple) ? result.as_tuple() : std::span(&result, 1);
  for (uint32_t index = 0; const Value& each : results) {
    if (each.is_tensor()) {
      adopt(each.as_tensor(), index++);
    } else {
      for_each_tensor(each, [&](const Tensor& tensor) { adopt(tensor, index++); });
    }
  }
  for_each_input(*step, [&](Derivative::Input input) {
    if (input.source != Derivative::Source::result) return;
    step->results.resize(step->op->schema.results.size());
    const Tensor& tensor = results[input.index].as_tensor();
    if (!step->results[input.index].is_none()) return;
    note_version(*step, tensor);
    step->results[input.index] = alias_of(tensor);
  });
}

Value Tape::write(const Operator& op, Arguments arguments, const std::function<Value()>& run) {
  std::vector<Tensor> targets;
  for (size_t index = 0; const Parameter& parameter : op.schema.arguments) {
    const Value& argument = arguments[index++];
    if (parameter.is_written)
      for_each_tensor(argument, [&](const Tensor& tensor) { targets.push_back(tensor); });
  }

  Ref<TapeStep> step;
  if (is_enabled) {
    step = begin_step(op, arguments);
    for (const Tensor& target : targets) {
      const Tensor& root = root_of(target);
      check(role(root) != GradientRole::leaf,
            "{}a leaf Variable that requires grad is being used in an in-place operation.",
            root.is(target) ? "" : "a view of ");
      if (step == nullptr && role(target) != GradientRole::none) {
        step = make_step(TapeStep::Kind::call);
        step->op = &op;
      }
      if (step == nullptr) continue;
      rescue(*step, *target.storage());
      // An in-place form such as `mul_` has computed its result from what it now overwrites.
      if (op.schema.name == "relight::assign" &&
          role(arguments[1].as_tensor()) == GradientRole::inner)
        rescue(*edge_of(arguments[1].as_tensor()).step, *target.storage());
    }
  }

  Value result = run();
  for (const Tensor& target : targets) {
    ++target.storage()->version();
    if (op.traits.reshapes && (is_enabled || target.history() != nullptr)) {
      History::of(target).reshapes += 1;
      History::of(target).tie = nullptr;
    }
  }
  if (step == nullptr) return result;
  finish_step(step, arguments, result);
  for (const Tensor& target : targets) note_write(target, step);
  return result;
}

/// Gives the step copies of the arguments that are about to be overwritten.
void Tape::rescue(TapeStep& step, const Storage& overwritten) {
  for (Value& argument : step.arguments) {
    if (!argument.is_tensor() || argument.as_tensor().storage() != &overwritten) continue;
    const auto entry = std::ranges::find(
        step.versions, std::pair(argument.as_tensor().storage(), overwritten.version().load()));
    if (entry == step.versions.end()) continue;
    const Tensor copy = apply("relight::compact", {argument});
    *entry = {copy.storage(), copy.storage()->version()};
    argument = copy;
  }
}

void Tape::note_write(const Tensor& target, const Ref<TapeStep>& step) {
  if (!is_differentiable(target.dtype())) return;
  const Tensor& root = root_of(target);
  if (root.is(target)) return set_edge(target, {step});

  const Ref<TapeStep> whole = make_step(TapeStep::Kind::write_through_view);
  for (const ViewTie* tie = tie_of(target); tie != nullptr; tie = tie_of(tie->parent)) {
    check_parent_is_unshaped(*tie);
    check(tie->call.op != nullptr, too_many_views);
    whole->views.push_back(tie->call);
  }
  std::ranges::reverse(whole->views);
  // The views can be repeated only on a tensor with the root's order of strides.
  whole->arguments = {alias_of(root)};
  if (Edge before = edge_of(root); before.step != nullptr)
    whole->links.push_back({std::move(before), 0, 0, outline_of(root)});
  whole->links.push_back({{step}, 1, 0, outline_of(target)});
  set_edge(root, {whole});
}

/// Records each view between the root and this one again, if the storage was written since.
void Tape::refresh(const Tensor& view) {
  std::vector<const Tensor*> stale;
  for (const Tensor* each = &view; is_stale(tie_of(*each)); each = &tie_of(*each)->parent)
    stale.push_back(each);
  for (const Tensor* each : stale | std::views::reverse) {
    ViewTie& tie = *tie_of(*each);
    std::vector<Value> arguments = tie.call.arguments;
    arguments.front() = tie.parent;
    check(tie.call.op != nullptr || role(tie.parent) == GradientRole::none, too_many_views);
    Ref<TapeStep> step =
        tie.call.op != nullptr ? begin_step(*tie.call.op, ArgumentRow(arguments)) : nullptr;
    if (step != nullptr) check_parent_is_unshaped(tie);
    tie.version = each->storage()->version();
    set_edge(*each, {std::move(step)});
  }
}

Edge Tape::edge_of(const Tensor& tensor) {
  const History* history = History::find(tensor);
  if (history == nullptr) return {};
  if (is_stale(history->tie.get())) refresh(tensor);
  // Linking to an earlier call's steps would keep all calls' steps alive.
  if (role_of(tensor, number_) == GradientRole::ended)
    return {make_ref<TapeStep>(TapeStep::Kind::ended)};
  return history->edge;
}

GradientRole Tape::role(const Tensor& tensor) {
  if (is_stale(tie_of(tensor))) refresh(tensor);
  return role_of(tensor, number_);
}

void Tape::set_requires_grad(const Tensor& tensor, bool requires_grad) {
  const GradientRole before = role(tensor);
  if (before == GradientRole::none || before == GradientRole::leaf)
    return relight::set_requires_grad(tensor, requires_grad, number_);
  check(requires_grad,
        "you can only change requires_grad flags of leaf variables. If you want to use a computed "
        "variable in a subgraph that doesn't require differentiation use var_no_grad = "
        "var.detach().");
}

void Tape::detach(const Tensor& tensor) {
  check(tie_of(tensor) == nullptr, "Can't detach views in-place. Use detach() instead.");
  if (role(tensor) == GradientRole::leaf) return set_requires_grad(tensor, false);
  forget_history(tensor);
}

void Tape::retain_grad(const Tensor& tensor) {
  const GradientRole its_role = role(tensor);
  check(its_role != GradientRole::none, "can't retain_grad on Tensor that has requires_grad=False");
  History& history = History::of(tensor);
  if (its_role != GradientRole::inner || history.sum != nullptr) return;
  history.sum = make_ref<GradientSum>();
  history.sum->stays_on_host = number_ == hosts_tape && tensor.stream() == nullptr;
  history.edge.step->sums.emplace_back(history.edge.result, history.sum);
}

void Tape::add_to(const Ref<GradientSum>& sum, Tensor gradient) {
  if (sum->stays_on_host && gradient.stream() != nullptr)
    gradient = apply("relight::to_host", {gradient});
  const ForkDelay delay(ForkDelay::Length::lengthy);
  const std::lock_guard lock(sums_mutex);
  if (!sum->total) {
    sum->total = apply("relight::compact", {gradient});
  } else if (is_enabled) {
    sum->total = apply("aten::add.Tensor", {*sum->total, gradient, 1});
  } else {
    apply("aten::add_.Tensor", {*sum->total, gradient, 1});
  }
  if (is_enabled && number_ != hosts_tape) sums_with_history_.push_back(sum);
}

}  // namespace relight
