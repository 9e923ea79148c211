#include "runtime/ops/layers/families.h"

#include "runtime/ops/lowered/families.h"

namespace relight {

void define_layer_families(Registry& registry) {
  define_image_format(registry);
  define_transposed_convolutions(registry);
  define_patches(registry);
  define_resampling(registry);
  define_grid_sampling(registry);
  define_group_norms(registry);
  define_packed_sequences(registry);
  define_long_attention(registry);
  define_transformers(registry);
  define_nested_tensors(registry);
  define_internal_forms(registry);
  define_detection(registry);
  define_contraction(registry);
  define_convolution_operands(registry);
  define_spoiled_results(registry);
  define_winograd(registry);
}

}  // namespace relight
