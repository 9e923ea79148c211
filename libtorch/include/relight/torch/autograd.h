#pragma once

// Gradients through a host's arithmetic and its calls of modules.

#include <vector>

#include <relight/torch/tensor.h>

namespace c10 {
inline namespace on_relight {

/// Whether this thread records what it computes.
struct GradMode {
  static bool is_enabled() {
    return relight::libtorch::call_for<bool>("aten::is_grad_enabled.", {});
  }
  static void set_enabled(bool enabled) {
    relight::libtorch::call("aten::set_grad_enabled.", {enabled});
  }
};

struct AutoGradMode {
  AutoGradMode(bool enabled) { GradMode::set_enabled(enabled); }
  AutoGradMode(const AutoGradMode&) = delete;
  AutoGradMode& operator=(const AutoGradMode&) = delete;
  ~AutoGradMode() { GradMode::set_enabled(prev_mode); }

  const bool prev_mode = GradMode::is_enabled();
};

struct NoGradGuard : AutoGradMode {
  NoGradGuard() : AutoGradMode(false) {}
};

/// Its tensors are ordinary ones, so it allows all that `NoGradGuard` does.
struct InferenceMode : AutoGradMode {
  InferenceMode(bool enabled = true) : AutoGradMode(!enabled) {}
};

}  // namespace on_relight
}  // namespace c10

namespace torch::autograd {
inline namespace on_relight {

using Variable = Tensor;
using variable_list = std::vector<Tensor>;
using AutoGradMode = c10::AutoGradMode;
using GradMode = c10::GradMode;

inline variable_list grad(const variable_list& outputs, const variable_list& inputs,
                          const variable_list& grad_outputs = {},
                          std::optional<bool> retain_graph = {}, bool create_graph = false,
                          bool allow_unused = false) {
  auto gradients = relight::libtorch::call_for<variable_list>(
      "aten::grad.", {TensorList(outputs), TensorList(inputs),
                      grad_outputs.empty() ? nullopt : std::optional<TensorList>(grad_outputs),
                      retain_graph, create_graph, allow_unused});
  for (size_t index = 0; index < inputs.size(); ++index) {
    if (gradients[index].defined()) gradients[index] = gradients[index].to(inputs[index].device());
  }
  return gradients;
}

inline void backward(const variable_list& tensors, const variable_list& grad_tensors = {},
                     std::optional<bool> retain_graph = {}, bool create_graph = false) {
  relight::libtorch::call("aten::backward.TensorList",
                          {TensorList(tensors),
                           grad_tensors.empty() ? nullopt : std::optional<TensorList>(grad_tensors),
                           retain_graph, create_graph});
}

}  // namespace on_relight
}  // namespace torch::autograd
