#include "runtime/autograd/history.h"

#include <algorithm>

#include "runtime/nested_values.h"
#include "runtime/stand_ins.h"
#include "runtime/support/error.h"

namespace relight {
namespace {

constinit thread_local std::vector<Ref<RefCounted>>* waiting_releases = nullptr;

/// A loop can make a chain of a million steps, whose destructors must not call each other.
void release_in_turn(Ref<RefCounted> object) noexcept {
  if (object == nullptr || !object->is_unique()) return;
  if (waiting_releases != nullptr) return waiting_releases->push_back(std::move(object));
  std::vector<Ref<RefCounted>> waiting;
  waiting_releases = &waiting;
  object = nullptr;
  while (!waiting.empty()) {
    const Ref<RefCounted> next = std::move(waiting.back());
    waiting.pop_back();
  }
  waiting_releases = nullptr;
}

}  // namespace

TapeStep::~TapeStep() {
  for (Link& link : links) release_in_turn(std::move(link.source.step));
}

History::~History() {
  release_in_turn(std::move(edge.step));
  release_in_turn(std::move(tie));
}

History& History::of(const Tensor& tensor) {
  if (tensor.history() == nullptr) tensor.history() = make_ref<History>();
  return *find(tensor);
}

GradientRole role_of(const Tensor& tensor, uint32_t tape) {
  const History* history = History::find(tensor);
  if (history == nullptr || history->edge.step == nullptr) return GradientRole::none;
  const TapeStep& step = *history->edge.step;
  if (step.kind == TapeStep::Kind::leaf) return GradientRole::leaf;
  return step.kind != TapeStep::Kind::ended && step.tape == tape ? GradientRole::inner
                                                                 : GradientRole::ended;
}

void set_requires_grad(const Tensor& tensor, bool requires_grad, uint32_t tape) {
  if (role_of(tensor) == (requires_grad ? GradientRole::leaf : GradientRole::none)) return;
  check(!requires_grad || is_differentiable(tensor.dtype()),
        "only Tensors of floating point and complex dtype can require gradients");
  Ref<TapeStep> leaf = requires_grad ? make_ref<TapeStep>(TapeStep::Kind::leaf) : nullptr;
  const auto change = [&] {
    History& history = History::of(tensor);
    if (leaf != nullptr) {
      if (history.sum == nullptr) history.sum = make_ref<GradientSum>();
      history.sum->stays_on_host = tape == hosts_tape && tensor.stream() == nullptr;
      leaf->tape = tape;
      leaf->sums.emplace_back(0, history.sum);
      history.tie = nullptr;
    }
    history.edge = {std::move(leaf)};
  };
  // Compiled code relies on the marks of the weights that it has folded.
  Constancy& constancy = tensor.storage()->constancy();
  if (constancy.holds()) constancy.end();
  constancy.has_begun() ? StandIns::exclude(change) : change();
}

void end_history(const Tensor& tensor) {
  History::of(tensor).edge = {make_ref<TapeStep>(TapeStep::Kind::ended)};
}

void forget_history(const Value& value) {
  for_each_tensor(value, [](const Tensor& tensor) {
    if (tensor.history() == nullptr || role_of(tensor) == GradientRole::leaf) return;
    History& history = History::of(tensor);
    // Other threads may be using a host's view.
    if (history.tie != nullptr && history.tie->tape == hosts_tape && history.edge.step == nullptr)
      return;
    history.edge = {};
    history.tie = nullptr;
  });
}

void copy_leaf_mark(const Tensor& original, const Tensor& copy) {
  if (role_of(original) != GradientRole::leaf || !is_differentiable(copy.dtype())) return;
  History& history = History::of(copy);
  history.sum = make_ref<GradientSum>();
  history.edge = {make_ref<TapeStep>(TapeStep::Kind::leaf)};
  history.edge.step->sums.emplace_back(0, history.sum);
}

Tensor outline_of(const Tensor& tensor) {
  // Its one element is never read.
  static const Tensor element = Tensor::empty(DType::complex128, {});
  return element.view({tensor.dtype(), tensor.sizes(), Sizes(tensor.sizes().size(), 0)});
}

}  // namespace relight
