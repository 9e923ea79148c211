#pragma once

// Quantized models, in terms of ordinary tensors and operators. See docs/quantized.md.
//
// A quantized activation is the float32 tensor of the numbers that it stands for, so whatever only
// moves or compares elements needs no second form. Its *grid* is its scale, its zero point and its
// quantized dtype, which the frontend's `connect_grids` takes to the operators that ask for it.

#include "runtime/operator/registry.h"

namespace relight {

void define_grids(Registry& registry);
/// Sums, joins, activations and norms.
void define_quantized_elements(Registry& registry);
/// Linear layers and convolutions, static and dynamic.
void define_quantized_layers(Registry& registry);
void define_quantized_embeddings(Registry& registry);
/// What `convert_pt2e` leaves in an exported program.
void define_decomposed_quantization(Registry& registry);
/// torchao's operators, whose blocks of elements each have a scale.
void define_affine_quantization(Registry& registry);
/// Products whose weights are plain tensors of integers, as torchao has them.
void define_narrow_weights(Registry& registry);
void define_fake_quantization(Registry& registry);

}  // namespace relight
