#include "runtime/autograd/backward.h"

#include <algorithm>
#include <array>
#include <ranges>
#include <unordered_map>

#include "runtime/autograd/derivatives.h"
#include "runtime/operator/registry.h"
#include "runtime/support/error.h"

namespace relight {
namespace {

/// One pass from some outputs back to the steps that are wanted.
class BackwardPass {
 public:
  BackwardPass(Tape& tape, const BackwardRequest& request)
      : tape_(tape), request_(request), recording_(tape, request.creates_graph) {
    const size_t count = request.outputs.size();
    check(!request.weights || request.weights->size() == count, "got {} tensors and {} gradients",
          count, request.weights ? request.weights->size() : 0);
    for (size_t index = 0; index < count; ++index) {
      const Edge edge = tape.edge_of(request.outputs[index]);
      check(edge.step != nullptr,
            "element {} of tensors does not require grad and does not have a grad_fn", index);
      roots_.push_back(edge);
    }
    find_steps();
  }

  /// Has the pass stop at this edge, unless another that is wanted lies behind it.
  void want(const Edge& edge) {
    if (const auto found = visits_.find(edge.step.get()); found != visits_.end())
      found->second.is_wanted = true;
    // The host or the model's file has marked such a leaf, or an earlier call has.
    const bool is_old = edge.step->kind != TapeStep::Kind::call &&
                        edge.step->kind != TapeStep::Kind::write_through_view &&
                        edge.step->tape != tape_.number();
    if (is_old) check_no_ended_history();
  }

  void want_all_sums() {
    check_no_ended_history();
    fills_sums_ = true;
    for (auto& [step, visit] : visits_) visit.is_wanted = !step->sums.empty();
  }

  void run() {
    for (const Ref<TapeStep>& step : steps_) {
      visits_[step.get()].passes_on = std::ranges::any_of(
          step->links, [&](const TapeStep::Link& link) { return is_needed(link.source); });
    }
    for (size_t index = 0; index < roots_.size(); ++index) {
      const std::optional<Tensor> weight =
          request_.weights ? (*request_.weights)[index] : std::nullopt;
      send(roots_[index],
           tape_.apply("relight::first_gradient",
                       {outline_of(request_.outputs[index]), weight ? Value(*weight) : Value()}));
    }
    for (const Ref<TapeStep>& step : steps_ | std::views::reverse) go_back_over(step);
  }

  std::optional<Tensor> gradient_at(const Edge& edge) const {
    const auto found = visits_.find(edge.step.get());
    if (found == visits_.end() || edge.result >= found->second.gradients.size())
      return std::nullopt;
    return found->second.gradients[edge.result];
  }

 private:
  struct Visit {
    bool is_wanted = false;
    /// Whether a step that is wanted lies behind it.
    bool passes_on = false;
    /// What has arrived so far for each result.
    SmallVector<std::optional<Tensor>, 1> gradients;
  };

  /// Lists the steps behind the outputs, in the order of their recording.
  void find_steps() {
    const auto reach = [&](const Edge& edge) {
      if (visits_.try_emplace(edge.step.get()).second) steps_.push_back(edge.step);
    };
    std::ranges::for_each(roots_, reach);
    // NOLINTNEXTLINE(modernize-loop-convert): the list grows meanwhile.
    for (size_t index = 0; index < steps_.size(); ++index) {
      for (const TapeStep::Link& link : steps_[index]->links) reach(link.source);
    }
    std::ranges::stable_sort(steps_, {}, [](const Ref<TapeStep>& step) { return step->number; });
  }

  void check_no_ended_history() const {
    check(
        std::ranges::none_of(
            steps_, [](const Ref<TapeStep>& step) { return step->kind == TapeStep::Kind::ended; }),
        "a gradient cannot go back into an earlier call; detach() what the module keeps between "
        "calls");
  }

  bool is_needed(const Edge& edge) const {
    const Visit& visit = visits_.at(edge.step.get());
    return visit.is_wanted || visit.passes_on;
  }

  void send(const Edge& edge, const Tensor& gradient) {
    auto& gradients = visits_.at(edge.step.get()).gradients;
    if (gradients.size() <= edge.result) gradients.resize(edge.result + 1);
    std::optional<Tensor>& total = gradients[edge.result];
    total =
        total ? tape_.machine().apply(add_, std::array<Value, 3>{*total, gradient, 1}) : gradient;
  }

  void go_back_over(const Ref<TapeStep>& step) {
    Visit& visit = visits_.at(step.get());
    for (const auto& [result, sum] : step->sums) {
      const std::optional<Tensor> gradient = gradient_at({step, result});
      if (fills_sums_ && gradient) tape_.add_to(sum, *gradient);
    }
    if (!visit.passes_on) return;
    check_is_intact(*step);
    if (step->kind == TapeStep::Kind::method) return go_back_over_method(*step, visit);
    for (uint32_t result = 0; result < visit.gradients.size(); ++result) {
      const std::optional<Tensor>& gradient = visit.gradients[result];
      for (const TapeStep::Link& link : step->links) {
        if (!gradient || !is_needed(link.source)) continue;
        send(link.source, step->kind == TapeStep::Kind::call
                              ? derive(step, link, result, *gradient)
                              : split_at_view(*step, link.argument, *gradient));
      }
    }
    if (!visit.is_wanted) visit.gradients.clear();
    if (request_.retains_graph || step->versions.empty()) return;
    step->is_spent = true;
    step->arguments.clear();
    step->results.clear();
    step->versions.clear();
  }

  void go_back_over_method(TapeStep& step, const Visit& visit) {
    check(
        !request_.creates_graph,
        "relight cannot create_graph through a host's call of a module; take that gradient in the "
        "script");
    if (visit.gradients.empty()) return;
    const std::vector<Tensor> found =
        (*step.pullback)({visit.gradients.data(), visit.gradients.size()});
    for (const TapeStep::Link& link : step.links) {
      if (is_needed(link.source)) send(link.source, found[link.argument]);
    }
    step.is_spent = !request_.retains_graph;
    if (step.is_spent) step.pullback = nullptr;
  }

  static void check_is_intact(const TapeStep& step) {
    check(!step.is_spent,
          "Trying to backward through the graph a second time (or directly access saved tensors "
          "after they have already been freed). Specify retain_graph=True if you need to.");
    for (const auto& [storage, version] : step.versions) {
      if (storage->version() == version) continue;
      fail(
          "one of the variables needed for gradient computation has been modified by an inplace "
          "operation: the derivative of {} needs it",
          step.op->schema.name);
    }
  }

  Tensor derive(const Ref<TapeStep>& step, const TapeStep::Link& link, uint32_t result,
                const Tensor& gradient) const {
    const std::deque<Derivative>& derivatives = Derivatives::builtin().of(*step->op);
    const auto derivative = std::ranges::find_if(derivatives, [&](const Derivative& each) {
      return each.argument == link.argument && each.result == result;
    });
    if (derivative == derivatives.end()) {
      const std::vector<Parameter>& parameters = step->op->schema.arguments;
      fail("relight has no derivative of {} by its argument '{}'", step->op->schema.name,
           link.argument < parameters.size() ? parameters[link.argument].name : "...");
    }
    const auto value_of = [&](Derivative::Input input) -> Value {
      switch (input.source) {
        case Derivative::Source::grad:
          return conjugated(gradient);
        case Derivative::Source::operand:
          return link.outline;
        case Derivative::Source::item:
          return int64_t{link.item};
        case Derivative::Source::result:
          return kept_result({step, input.index});
        default:
          return step->arguments[input.index];
      }
    };
    std::vector<Value> inputs;
    std::ranges::transform(derivative->inputs, std::back_inserter(inputs), value_of);
    Tensor found = conjugated(tape_.machine().apply(derivative->script, inputs));
    if (tape_.machine().are_alike(found, link.outline)) return found;
    return tape_.apply("relight::fit_gradient", {found, link.outline});
  }

  /// A rule is written for real numbers, or for a holomorphic function. Conjugates on both sides of
  /// it give PyTorch's convention for complex gradients.
  Tensor conjugated(const Tensor& tensor) const {
    return is_complex(tensor.dtype()) ? tape_.apply("aten::conj", {tensor}) : tensor;
  }

  /// A step keeps its results without their history, which is the step itself.
  Tensor kept_result(const Edge& edge) const {
    const Tensor& kept = edge.step->results[edge.result].as_tensor();
    if (!tape_.is_enabled || !is_differentiable(kept.dtype())) return kept;
    Tensor result = kept.view(kept.layout());
    History::of(result).edge = edge;
    return result;
  }

  /// The part of the gradient that lies in the view goes to what was written, and the rest goes to
  /// the tensor as it was before.
  Tensor split_at_view(const TapeStep& step, uint32_t argument, const Tensor& gradient) const {
    Tensor whole = tape_.apply("relight::laid_out_like", {gradient, step.arguments.front()});
    Tensor part = whole;
    for (ViewCall call : step.views) {
      call.arguments.front() = part;
      part = tape_.machine().apply(*call.op, call.arguments);
    }
    if (argument == 1) return part;
    tape_.apply("aten::zero_", {part});
    return whole;
  }

  Tape& tape_;
  const BackwardRequest& request_;
  const Recording recording_;
  const Operator& add_ = Registry::builtin().get("aten::add.Tensor");
  std::vector<Edge> roots_;
  std::vector<Ref<TapeStep>> steps_;
  std::unordered_map<const TapeStep*, Visit> visits_;
  bool fills_sums_ = false;
};

}  // namespace

std::vector<std::optional<Tensor>> find_gradients(Tape& tape, const BackwardRequest& request,
                                                  const std::vector<Tensor>& inputs) {
  BackwardPass pass(tape, request);
  std::vector<Edge> edges;
  for (const Tensor& input : inputs) {
    edges.push_back(tape.edge_of(input));
    check(edges.back().step != nullptr, "One of the differentiated Tensors does not require grad");
    pass.want(edges.back());
  }
  pass.run();
  std::vector<std::optional<Tensor>> gradients;
  gradients.reserve(edges.size());
  for (const Edge& edge : edges) gradients.push_back(pass.gradient_at(edge));
  return gradients;
}

void accumulate_gradients(Tape& tape, const BackwardRequest& request) {
  BackwardPass pass(tape, request);
  pass.want_all_sums();
  pass.run();
}

}  // namespace relight
