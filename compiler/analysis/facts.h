#pragma once

#include <optional>
#include <span>
#include <vector>

#include "compiler/ir/graph.h"

namespace relight {

class AliasDb;

/// Whether the value is a constant that nothing can change: not a tensor, and not a list or an
/// object of the model. Any other list becomes a constant only where nothing writes it.
bool is_literal(const Value& value);

/// Whether the type is `Tensor` or `Tensor?`.
bool is_tensor_or_none(const Type& type);

/// The items that a list has when `user` runs, if it was made here and has not been written since.
std::optional<std::span<Var* const>> known_items(const Var* list, const Node* user,
                                                 const AliasDb& aliases);

/// What is known of a value anywhere. A layout comes with an offset of 0.
Fact local_fact(const Var* var);
std::vector<Fact> local_facts(const Node* call);

/// What is known of a list with these items.
Fact list_fact(const Var* list, std::span<Var* const> items);

/// What is known of a call's arguments when it runs, lists included.
std::vector<Fact> argument_facts(const Node* call, const AliasDb& aliases);

/// Whether the loop's condition is the constant true, before it and after each iteration.
bool runs_to_its_limit(const Node* loop);

/// Whether both say the same of an integer or of a tensor's dtype, sizes and strides.
bool same_fact(const Fact& a, const Fact& b);

/// Whether the two are one variable, or equal constants.
bool same_operand(const Var* a, const Var* b);
bool same_constant(const Value& a, const Value& b);

void collect_symbols(const Fact& fact, std::vector<const Symbol*>& symbols);

}  // namespace relight
