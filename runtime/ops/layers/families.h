#pragma once

// The layers of neural networks, and their losses.

#include "runtime/operator/registry.h"

namespace relight {

void define_convolutions(Registry& registry);
void define_pooling(Registry& registry);
void define_batch_norm(Registry& registry);
void define_recurrent(Registry& registry);
void define_attention(Registry& registry);
void define_image_format(Registry& registry);
void define_transposed_convolutions(Registry& registry);
void define_patches(Registry& registry);
void define_resampling(Registry& registry);
void define_grid_sampling(Registry& registry);
void define_group_norms(Registry& registry);
void define_packed_sequences(Registry& registry);
void define_long_attention(Registry& registry);
void define_transformers(Registry& registry);
void define_nested_tensors(Registry& registry);
void define_detection(Registry& registry);
void define_regions(Registry& registry);
void define_losses(Registry& registry);

void differentiate_layers(Derivatives& all);

}  // namespace relight
