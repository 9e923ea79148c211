#pragma once

// Operators that read and write the elements that indices or masks select.

#include "runtime/operator/registry.h"

namespace relight {

void define_subscripts(Registry& registry);
void define_picks(Registry& registry);
void define_takes(Registry& registry);
void define_scatters(Registry& registry);
void define_replacements(Registry& registry);
void define_embeddings(Registry& registry);

void differentiate_indexing(Derivatives& all);

}  // namespace relight
