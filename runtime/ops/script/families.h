#pragma once

// Operators on the language's other values: numbers, strings, lists and dicts.

#include "runtime/operator/registry.h"

namespace relight {

void define_numbers(Registry& registry);
void define_math(Registry& registry);
void define_strings(Registry& registry);
void define_lists(Registry& registry);
void define_dicts(Registry& registry);
void define_builtins(Registry& registry);
void define_autocast(Registry& registry);
/// Defines what `isinstance` needs to tell containers apart.
void define_type_tests(Registry& registry);

}  // namespace relight
