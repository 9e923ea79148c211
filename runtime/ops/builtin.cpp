#include <array>

#include "runtime/autograd/derivatives.h"
#include "runtime/ops/compat/families.h"
#include "runtime/ops/complex/families.h"
#include "runtime/ops/creation/families.h"
#include "runtime/ops/fourier/families.h"
#include "runtime/ops/gradients/families.h"
#include "runtime/ops/indexing/families.h"
#include "runtime/ops/layers/families.h"
#include "runtime/ops/linalg/families.h"
#include "runtime/ops/ordering/families.h"
#include "runtime/ops/pointwise/families.h"
#include "runtime/ops/products/families.h"
#include "runtime/ops/quantized/families.h"
#include "runtime/ops/random/families.h"
#include "runtime/ops/reductions/families.h"
#include "runtime/ops/script/families.h"
#include "runtime/ops/shapes/families.h"

namespace relight {
namespace {

/// Each file of operators, in the order in which overloads of one name are tried.
constexpr std::array families = {
    // pointwise/
    define_pointwise_arithmetic,
    define_division,
    define_powers,
    define_tensor_comparisons,
    define_selections,
    define_bitwise,
    define_transcendentals,
    define_activations,
    define_pointwise_conversions,
    define_special_functions,
    // reductions/
    define_totals,
    define_reduced_extrema,
    define_norms,
    define_standardizations,
    define_distances,
    define_scans,
    // shapes/
    define_metadata,
    define_views,
    define_reshaping,
    define_splitting,
    define_joining,
    define_padding_and_flips,
    define_arrangements,
    define_restriding,
    define_diagonals,
    // creation/
    define_conversions,
    define_device_moves,
    define_factories,
    define_assignment,
    define_progressions,
    // random/
    define_draws,
    define_sampling,
    define_dropouts,
    // indexing/
    define_subscripts,
    define_picks,
    define_takes,
    define_scatters,
    define_replacements,
    define_embeddings,
    // ordering/
    define_sorting,
    define_quantiles,
    define_uniques,
    define_searching,
    define_histograms,
    // products/
    define_products,
    define_einsum_products,
    define_contraction,
    define_integer_layers,
    define_convolution_operands,
    define_spoiled_results,
    define_winograd,
    define_prepacked,
    // quantized/
    define_grids,
    define_quantized_elements,
    define_quantized_layers,
    define_quantized_embeddings,
    define_decomposed_quantization,
    define_affine_quantization,
    define_narrow_weights,
    define_fake_quantization,
    // layers/
    define_convolutions,
    define_pooling,
    define_batch_norm,
    define_recurrent,
    define_attention,
    define_image_format,
    define_transposed_convolutions,
    define_patches,
    define_resampling,
    define_grid_sampling,
    define_group_norms,
    define_packed_sequences,
    define_long_attention,
    define_transformers,
    define_nested_tensors,
    define_detection,
    define_regions,
    define_losses,
    // fourier/
    define_fourier_transforms,
    define_short_time_transforms,
    // linalg/
    define_factorization_kernels,
    define_linear_systems,
    define_matrix_spectra,
    // script/
    define_numbers,
    define_math,
    define_strings,
    define_lists,
    define_dicts,
    define_builtins,
    define_autocast,
    define_type_tests,
    // gradients/
    define_autograd,
    define_derivative_helpers,
    define_backward_forms,
    // compat/
    define_internal_forms,
    define_exported,
    // complex/
    define_complex_parts,
    define_complex_numbers,
    // These give further dtypes to the operators above.
    extend_elementwise_to_complex,
    extend_linear_maps_to_complex,
    extend_to_wide_unsigned,
};

constexpr std::array families_of_derivatives = {
    differentiate_pointwise, differentiate_reductions,     differentiate_shapes,
    differentiate_creation,  differentiate_indexing,       differentiate_products,
    differentiate_layers,    differentiate_linear_algebra, differentiate_fourier,
    differentiate_complex,
};

}  // namespace

const Derivatives& Derivatives::builtin() {
  static const Derivatives derivatives = [] {
    Derivatives all;
    for (const auto differentiate : families_of_derivatives) differentiate(all);
    return all;
  }();
  return derivatives;
}

const Registry& Registry::builtin() {
  // Never destroyed, since that would only delay the end of the process.
  static const Registry* const registry = [] {
    auto* all = new Registry();
    for (const auto define : families) define(*all);
    all->derive_writing_forms();
    return all;
  }();
  return *registry;
}

}  // namespace relight
