#include "interpreter/eager/recorded_call.h"

#include <algorithm>

#include "interpreter/eager/eager_scope.h"
#include "interpreter/module/pullback.h"
#include "runtime/containers.h"
#include "runtime/cuda/queue.h"
#include "runtime/deep_copy.h"
#include "runtime/nested_values.h"
#include "runtime/operator/registry.h"
#include "runtime/support/error.h"

namespace relight {
namespace {

using Gradients = std::span<const std::optional<Tensor>>;

/// Rebuilds the containers around what `map` makes of all else, in the order of a
/// `GradientRequest`.
template <class Map>
Value map_leaves(const Value& value, const Map& map) {
  const Descent descent;
  if (value.is(Value::Tag::dict)) {
    const Ref<Dict> dict = make_ref<Dict>();
    for (const auto& [key, item] : value.as_dict().entries()) dict->set(key, map_leaves(item, map));
    return dict;
  }
  const bool is_list = value.is(Value::Tag::list);
  if (!is_list && !value.is(Value::Tag::tuple)) return map(value);
  std::vector<Value> items = is_list ? value.as_list().items : value.as_tuple();
  for (Value& item : items) item = map_leaves(item, map);
  return is_list ? Value::list(std::move(items)) : Value::tuple(std::move(items));
}

bool is_among(const Tensor& tensor, std::span<const Tensor> others) {
  return std::ranges::any_of(others, [&](const Tensor& other) { return other.is(tensor); });
}

bool has_variable(std::span<const Value> arguments) {
  bool found = false;
  for (const Value& argument : arguments) {
    for_each_tensor(argument, [&](const Tensor& tensor) {
      found = found || (tensor.history() != nullptr &&
                        EagerScope().tape().role(tensor) != GradientRole::none);
    });
  }
  return found;
}

/// The arguments that require a gradient. While this lives, the method sees each of them as a leaf.
class Variables {
 public:
  explicit Variables(std::span<const Value> arguments) {
    const EagerScope scope;
    Tape& tape = scope.tape();
    are_recorded = tape.is_enabled;
    size_t position = 0;
    map_leaves(Value::tuple({arguments.begin(), arguments.end()}), [&](const Value& leaf) {
      if (!leaf.is_tensor() || tape.role(leaf.as_tensor()) == GradientRole::none) return Value();
      if (!is_among(leaf.as_tensor(), tensors)) {
        tensors.push_back(leaf.as_tensor());
        positions.push_back(position);
      }
      ++position;
      return Value();
    });
    for (const Tensor& tensor : tensors) {
      if (role_of(tensor) == GradientRole::leaf) continue;
      hidden_.emplace_back(tensor, std::exchange(tensor.history(), nullptr));
      set_requires_grad(tensor, true);
    }
  }
  Variables(const Variables&) = delete;
  Variables& operator=(const Variables&) = delete;
  ~Variables() { restore(); }

  void restore() {
    for (auto& [tensor, history] : std::exchange(hidden_, {}))
      tensor.history() = std::move(history);
  }

  std::vector<Tensor> tensors;
  /// Where each is in the method's list of gradients, which has a tensor as often as it was given.
  std::vector<size_t> positions;
  bool are_recorded;

 private:
  std::vector<std::pair<Tensor, Ref<RefCounted>>> hidden_;
};

/// A call's result, with tensors of its own to take the history.
struct Outputs {
  Outputs(const Value& given, std::span<const Tensor> variables) {
    result = map_leaves(given, [&](const Value& leaf) -> Value {
      if (!leaf.is_tensor() || !is_differentiable(leaf.as_tensor().dtype())) return leaf;
      const Tensor& tensor = leaf.as_tensor();
      return is_among(tensor, variables) ? tensor
                                         : tensors.emplace_back(tensor.view(tensor.layout()));
    });
    int64_t next = 0;
    form = map_leaves(result, [&](const Value& leaf) {
      return next < std::ssize(tensors) && leaf.is_same(tensors[next]) ? Value(next++) : Value();
    });
  }

  Value result;
  std::vector<Tensor> tensors;
  /// The result with an index in place of each of `tensors`, and `None` for all else.
  Value form;
};

Value weights_in(const Value& form, Gradients gradients, cuda::Stream* stream) {
  const Value weights = map_leaves(form, [&](const Value& index) {
    const bool has_one = !index.is_none() && index.as_int() < std::ssize(gradients) &&
                         gradients[index.as_int()].has_value();
    return has_one ? Value(*gradients[index.as_int()]) : Value();
  });
  return DeepCopier(stream, [&](const Storage& storage) { return storage.stream() == stream; })
      .copy(weights);
}

std::vector<Tensor> picked(const Value& gradients, std::span<const size_t> positions) {
  std::vector<Tensor> tensors;
  tensors.reserve(positions.size());
  for (const size_t position : positions)
    tensors.push_back(gradients.as_list().items[position].as_tensor());
  return tensors;
}

bool is_one_number(const Outputs& outputs) {
  return outputs.result.is_tensor() && outputs.tensors.size() == 1 &&
         outputs.tensors.front().numel() == 1 && is_floating(outputs.tensors.front().dtype());
}

/// Scales the gradients that a call has given along with its one number.
std::vector<Tensor> scaled(std::vector<Tensor> gradients, const Tensor& weight) {
  const Tape& tape = *Tape::current();
  const Tensor factor = tape.apply("aten::reshape", {weight, Value::list({})});
  for (Tensor& gradient : gradients) gradient = tape.apply("aten::mul.Tensor", {gradient, factor});
  return gradients;
}

/// A backward pass may have work waiting that the module is about to read.
void flush(cuda::Stream* stream) {
  if (cuda::Queue* queue = stream != nullptr ? cuda::Queue::current_on(*stream) : nullptr)
    queue->flush();
}

}  // namespace

void check_variables_are_on(const Module& module, std::span<const Value> arguments) {
  for (const Value& argument : arguments) {
    for_each_tensor(argument, [&](const Tensor& tensor) {
      check(role_of(tensor) == GradientRole::none || tensor.stream() == module.stream(),
            "a tensor that requires a gradient must be on the module's device");
    });
  }
}

Value call_recorded(Module& module, std::string_view method, std::span<Value> arguments,
                    const std::shared_ptr<GradientHabit>& habit, CallStats& stats) {
  const ThreadPool::Override threads(&eager_pool());
  if (!has_variable(arguments)) return module.call_detached(method, arguments, stats);
  Variables variables(arguments);
  if (!variables.are_recorded) return module.call_detached(method, arguments, stats);

  const size_t method_hash = std::hash<std::string_view>()(method);
  const auto pullback = std::make_shared<const Pullback>(module, method, arguments);
  const bool expects_backward = habit->method.exchange(0) == method_hash;
  const Value given = expects_backward ? module.call_with_gradients(method, arguments, 1.0, stats)
                                       : module.call_detached(method, arguments, stats);
  variables.restore();
  for (const Tensor& variable : variables.tensors) {
    check(!pullback->has_changed(*variable.storage()),
          "relight cannot differentiate {}(), which writes an argument that requires a gradient",
          method);
  }

  const Outputs outputs(expects_backward ? given.as_tuple()[0] : given, variables.tensors);
  const bool is_scalar = is_one_number(outputs);
  const Value ready = expects_backward && is_scalar ? given.as_tuple()[1] : Value();
  const auto pull_back = [=, form = outputs.form,
                          positions = variables.positions](Gradients gradients) {
    cuda::Stream* stream = pullback->module().stream();
    flush(stream);
    std::vector<Tensor> found =
        ready.is_none()
            ? picked(pullback->gradients(weights_in(form, gradients, stream)), positions)
            : scaled(picked(ready, positions), *gradients.front());
    if (is_scalar) habit->method = method_hash;
    return found;
  };
  EagerScope().tape().add_method(variables.tensors, outputs.tensors, pull_back);
  return outputs.result;
}

}  // namespace relight
