#pragma once

#include <optional>
#include <vector>

#include "runtime/autograd/tape.h"

namespace relight {

/// What `torch.autograd.grad` and `backward` have in common.
struct BackwardRequest {
  std::vector<Tensor> outputs;
  /// The gradient of each output. An output with one element needs none.
  std::optional<std::vector<std::optional<Tensor>>> weights;
  /// Whether the steps keep what another pass over them would need.
  bool retains_graph = false;
  /// Whether the pass is recorded, so that its results can be differentiated in turn.
  bool creates_graph = false;
};

/// Gives the gradient of each input, or nothing for one on which no output depends.
std::vector<std::optional<Tensor>> find_gradients(Tape& tape, const BackwardRequest& request,
                                                  const std::vector<Tensor>& inputs);

/// Adds to the `.grad` of each leaf on which an output depends.
void accumulate_gradients(Tape& tape, const BackwardRequest& request);

}  // namespace relight
