#pragma once

// The rewrites that the optimizer knows. Each keeps dtypes, layouts, NaNs, signed zeros and
// aliasing. Those of products may round differently, as they reassociate.

#include "compiler/passes/worklist.h"

namespace relight {

/// Drops operators that change no element, and divides by a power of two through its reciprocal.
Rule simplify_algebra();

/// Spells out the attention that the interpreter runs in strips, so that it becomes a chain.
/// Spares a few queries the copies that a program makes of their cache.
Rule expand_attention();

/// Makes plain convolutions of a transposed one, and one of images of one that filters each frame
/// of a video by itself.
Rule simplify_convolutions();

/// Applies a linear layer to the rows of a table before they are gathered, if the gather repeats
/// them often, as a graph's edges do its nodes. A concatenation of such gathers is taken apart.
void multiply_before_gathering(Editor& editor, Node* node);

/// Computes a 3x3 convolution with constant weights by Winograd's method, where that is faster. It
/// rounds more. Results that a NaN, an infinity or a far larger pixel of their block would spoil
/// are computed the direct way.
Rule winograd();

/// Makes contractions of the matrix products and convolutions for which `choose_method` picks
/// tiles. Biases become their epilogues.
Rule contract_products();

/// Guards the constant weights of a contraction, so that its kernel may read a packed copy.
void freeze_weights(Editor& editor, Node* node);

/// Folds a batch norm with constant statistics into the convolution or linear layer before it.
Rule fold_batch_norms();

/// Makes one product of linear layers with constant weights that share their input.
Rule merge_linears();

/// Makes one batched product of independent ones that have the same shapes and small constant
/// weights.
Rule batch_products();

/// Spells out a product for which `choose_method` picks a reduction. Fusion
/// makes that one kernel with what follows it, and the scheduler tiles it and packs constant
/// weights.
Rule expand_small_products();

/// Makes a batch norm a product and a sum for each element, which fuse.
Rule expand_batch_norms();

/// Expresses lookups by the one gather that fuses, which cannot fail, behind a check of the
/// indices. Writes to a vector of indices, and bags of embeddings, become scatters.
Rule expand_gathers();

/// Expresses ranges, flips, rolls and paddings with a tensor's own elements by gathers and by a
/// point's own index.
Rule expand_rearrangements();

/// Expresses resizing and `grid_sample` by gathers, but for the filters with many taps.
Rule expand_sampling();

/// Expresses average pooling by a reduction.
Rule expand_average_pools();

/// Expresses the position of an extremum by two reductions, and maxima whose positions are unused
/// by one.
Rule expand_extrema();

/// Expresses by gathers the pooling for which the CPU has kernels of its own and a GPU has none.
Rule gather_pooling_windows();

/// Expresses by products and kernels what is left of convolutions, and other operators that would
/// have to run on the host. Has paddings read in place, and frees a linear layer's bias to fuse
/// with what follows.
Rule lower_for_gpu();

/// Removes tensors whose size a GPU's host would have to wait for, where nothing needs that size.
/// It is for a baseline graph, in which no guard has asked for the size yet.
Rule avoid_waits();

}  // namespace relight
