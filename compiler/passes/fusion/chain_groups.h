#pragma once

#include "compiler/passes/editor.h"

namespace relight {

/// Makes one group, a chain, of those that hand on large values to no one but each other. It then
/// runs a strip of rows at a time, and those values never exist whole. That suits
///
/// - two products without weights and what stands between them: attention, however it is spelled,
/// - a product between two block maps, if its weights stay in the cache: Winograd's convolution.
///
/// Requires: fusion, with layouts chosen.
/// Keeps: the order of effects, as a stage moves only down, and past none.
void chain_groups(Editor& editor);

}  // namespace relight
