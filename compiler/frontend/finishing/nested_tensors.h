#pragma once

#include "compiler/ir/graph.h"

namespace relight::frontend {

/// `nn.TransformerEncoder` hands its layers a nested tensor in place of a padding mask. Here that
/// is the padded tensor, and its mask travels beside it as a value of its own.
///
/// Removes each `relight::with_padding`, and answers each `relight::padding_of` with the mask that
/// reaches it through casts and branches. Along any other way the answer is `None`, which
/// `to_padded_tensor` refuses.
void connect_padding_masks(Graph& graph);

}  // namespace relight::frontend
