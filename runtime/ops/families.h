#pragma once

// The families of operators that `Registry::builtin` gathers, one to a file. Those that are defined
// by formulas are in formula_families.h.

#include "runtime/operator/registry.h"

namespace relight {

// On tensors.
void define_metadata(Registry& registry);
void define_views(Registry& registry);
void define_reshaping(Registry& registry);
void define_splitting(Registry& registry);
void define_joining(Registry& registry);
void define_conversions(Registry& registry);
void define_factories(Registry& registry);
void define_random(Registry& registry);
void define_assignment(Registry& registry);
void define_indexing(Registry& registry);
void define_rearranging(Registry& registry);
void define_ordering(Registry& registry);
void define_products(Registry& registry);
void define_convolutions(Registry& registry);
void define_pooling(Registry& registry);
void define_batch_norm(Registry& registry);
void define_recurrent(Registry& registry);
void define_attention(Registry& registry);

// On the other values of the language.
void define_arithmetic(Registry& registry);
void define_math(Registry& registry);
void define_strings(Registry& registry);
void define_lists(Registry& registry);
void define_dicts(Registry& registry);
void define_language(Registry& registry);

/// Comes after the complex families, whose copies it shares.
void extend_to_wide_unsigned(Registry& registry);

}  // namespace relight
