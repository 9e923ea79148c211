#include "runtime/ops/families.h"

#include "runtime/ops/arrays/families.h"
#include "runtime/ops/compat/exported.h"
#include "runtime/ops/complex/families.h"
#include "runtime/ops/formula_families.h"
#include "runtime/ops/fourier/families.h"
#include "runtime/ops/layers/families.h"
#include "runtime/ops/linalg/families.h"
#include "runtime/ops/products/prepacked.h"
#include "runtime/ops/products/quantized.h"
#include "runtime/ops/script/type_tests.h"

namespace relight {

const Registry& Registry::builtin() {
  static const Registry registry = [] {
    Registry all;
    for (const auto define : {
             define_pointwise_families,
             define_reduction_families,
             define_metadata,
             define_views,
             define_reshaping,
             define_splitting,
             define_joining,
             define_conversions,
             define_factories,
             define_random,
             define_assignment,
             define_indexing,
             define_rearranging,
             define_ordering,
             define_products,
             define_array_families,
             define_convolutions,
             define_pooling,
             define_batch_norm,
             define_recurrent,
             define_attention,
             define_layer_families,
             define_fourier_transforms,
             define_short_time_transforms,
             define_factorization_kernels,
             define_linear_systems,
             define_matrix_spectra,
             define_quantized,
             define_prepacked,
             define_arithmetic,
             define_math,
             define_strings,
             define_lists,
             define_dicts,
             define_language,
             define_exported,
             define_complex_families,
             extend_to_wide_unsigned,
             define_type_tests,
         }) {
      define(all);
    }
    all.derive_writing_forms();
    return all;
  }();
  return registry;
}

}  // namespace relight
