#include "compiler/passes/insert_guards.h"

#include <algorithm>

#include "compiler/analysis/argument_probes.h"
#include "compiler/analysis/facts.h"
#include "compiler/passes/constants.h"
#include "runtime/containers.h"

namespace relight {
namespace {

/// The loop whose body has this parameter, if any.
Node* loop_of(const Var* var) {
  return var->node()->is(NodeKind::parameters) ? var->node()->owner() : nullptr;
}

/// Whether anything could gain from a fact about the value.
bool is_computed_with(const Var* var) {
  return std::ranges::any_of(var->uses(), [](const Use& use) {
    const Node* user = use.node;
    if (user->is(NodeKind::make_tuple)) return is_computed_with(user->output());
    const bool is_returned = user->is(NodeKind::results) && user->owner() == nullptr;
    return !is_returned && !user->is(NodeKind::resume_point) && !user->is(NodeKind::set_attribute);
  });
}

/// Whether a kernel could gain from a fact about the tensor. Views and queries need none.
bool feeds_a_kernel(const Var* tensor) {
  return std::ranges::any_of(tensor->uses(), [](const Use& use) {
    return use.node->is(NodeKind::make_list) ||
           (use.node->is(NodeKind::call) && use.node->op()->computes_tensor());
  });
}

/// A new symbol for one part of the profiled value.
const Symbol& add_symbol(const Node* profile, const Spread& seen, Interval bounds,
                         ArgumentProbe::Part part, int64_t dim = 0) {
  const Graph& graph = profile->graph();
  const Symbol& symbol = graph.symbols()->add(seen.typical, bounds);
  std::optional<ArgumentProbe> probe = probe_for(profile->input());
  if (probe) std::tie(probe->part, probe->dim) = std::pair(part, dim);
  graph.speculation().origins.emplace(&symbol, SymbolOrigin{profile->site, seen, std::move(probe)});
  return symbol;
}

void note_guessed(const Node* profile, const Fact& fact) {
  profile->graph().speculation().facts.push_back({profile->site, fact});
}

bool describes(const Spread& spread, const SymInt& size, const Speculation& speculation) {
  if (spread.varies() == size.is_constant()) return false;
  if (spread.typical == size.hint()) return true;
  // The latest call may have skipped the loop in which the spread was seen.
  const auto origin = speculation.origins.find(size.as_symbol());
  return origin != speculation.origins.end() && origin->second.seen.min <= spread.min &&
         spread.max <= origin->second.seen.max;
}

bool describes(const TensorGuess& guess, const SymLayout& layout, const Speculation& speculation) {
  const auto each = [&](const Spread& spread, const SymInt& size) {
    return describes(spread, size, speculation);
  };
  if (guess.dtype != layout.dtype || guess.is_on_host != layout.is_on_host ||
      !std::ranges::equal(guess.sizes, layout.sizes, each)) {
    return false;
  }
  return guess.order ? guess.order == dense_order(layout)
                     : std::ranges::equal(guess.strides, layout.strides, each);
}

Var* guard_fact(Builder& builder, Var* value, Fact fact, Matches check = {}) {
  const TypePtr& type = std::holds_alternative<SymLayout>(fact) ? Type::tensor() : Type::integer();
  Var* guarded = builder.value(NodeKind::guard, {value}, type, Check(std::move(check)));
  guarded->set_fact(std::move(fact));
  return guarded;
}

class GuardInserter {
 public:
  void operator()(Editor& editor, Node* node) {
    if (!node->is(NodeKind::profile)) return;
    const Var* value = node->input();
    const Guess guess = value->node()->is(NodeKind::uninitialized) ? Guess() : node->get<Guess>();
    Var* refined = nullptr;
    if (is_tensor_or_none(*value->type) && !std::holds_alternative<Value>(guess)) {
      refined = refine_tensor(editor, node, guess);
    } else if (value->constant() == nullptr) {
      if (const auto* spread = std::get_if<Spread>(&guess))
        refined = refine_integer(editor, node, *spread);
      if (const auto* only = std::get_if<Value>(&guess))
        refined = refine_value(editor, node, *only);
    }
    editor.replace(node, {refined != nullptr ? refined : node->input()});
  }

 private:
  // Each `refine` gives the value with its fact, or null.

  Var* refine_tensor(Editor& editor, Node* profile, const Guess& seen) {
    Var* tensor = profile->input();
    if (tensor->has_fact() || editor.aliases().may_be_reshaped(tensor)) return nullptr;
    const Value* constant = tensor->constant();
    if (constant != nullptr && constant->is_tensor() && !profile->is_blamed &&
        constant->as_tensor().storage()->constancy().holds()) {
      return editor.insert(profile, [&](Builder& builder) {
        guard_unchanged(builder, tensor);
        return constant_tensor(builder, constant->as_tensor(),
                               stays_on_host(constant->as_tensor()));
      });
    }
    if (!is_computed_with(profile->output())) return nullptr;
    if (std::holds_alternative<Unreached>(seen)) {
      editor.insert(
          profile, [](Builder& builder) { builder.node(NodeKind::guard, {}, Check(Unreached())); });
      return nullptr;
    }
    const auto* guess = std::get_if<TensorGuess>(&seen);
    if (guess == nullptr || !is_computable(guess->dtype)) return nullptr;
    // The rivals leave through the guard, and that exit is worth its cost only to a kernel.
    if (guess->has_rivals && !feeds_a_kernel(profile->output())) return nullptr;
    if (!profile->is_blamed && assume_invariant(editor, profile, *guess)) return nullptr;

    Matches check;
    SymLayout layout = layout_for(editor, profile, *guess, check);
    layout.is_on_host = guess->is_on_host;
    note_guessed(profile, layout);
    return editor.insert(profile, [&](Builder& builder) {
      return guard_fact(builder, tensor, std::move(layout), std::move(check));
    });
  }

  static bool assume_invariant(Editor& editor, const Node* profile, const TensorGuess& guess) {
    Var* carried = profile->input();
    Node* loop = loop_of(carried);
    if (loop == nullptr || !carried->type->is(Type::Kind::tensor)) return false;
    const size_t index = carried->index();
    const Var* initial = loop->input(index + 1);
    if (initial->layout() == nullptr ||
        !describes(guess, *initial->layout(), profile->graph().speculation()))
      return false;

    const Fact fact = local_fact(initial);
    note_guessed(profile, fact);
    editor.set_fact(carried, fact);
    editor.set_fact(loop->output(index - 1), fact);
    Node* back_edge = loop->block()->tail();
    editor.set_input(back_edge, index, editor.insert(back_edge, [&](Builder& builder) {
      Var* result = guard_fact(builder, back_edge->input(index), fact);
      result->node()->site = profile->site;
      return result;
    }));
    return true;
  }

  SymLayout layout_for(Editor& editor, const Node* profile, const TensorGuess& guess,
                       Matches& check) {
    using Part = ArgumentProbe::Part;
    const auto new_symbol = [&](const Spread& spread, Part part, int64_t dim) {
      // Leaving out 0 and 1, where they were never seen, lets most comparisons be proved.
      check.binds.push_back(
          &add_symbol(profile, spread, {.min = std::min<int64_t>(spread.min, 2)}, part, dim));
      return SymInt(*check.binds.back());
    };
    const auto size_for = [&](const Spread& spread, int64_t dim) -> SymInt {
      if (!spread.varies()) return spread.min;
      for (const auto& [seen, size] : sizes_) {
        if (seen != spread || profile->is_blamed) continue;
        const bool is_bound_here = std::ranges::count(check.binds, size.as_symbol()) > 0;
        if (is_bound_here || editor.is_in_scope(size, profile)) return size;
      }
      return sizes_.emplace_back(spread, new_symbol(spread, Part::size, dim)).second;
    };

    SymLayout layout{guess.dtype};
    for (const Spread& size : guess.sizes) layout.sizes.push_back(size_for(size, layout.rank()));
    if (guess.order) return dense_layout(guess.dtype, layout.sizes, *guess.order);
    for (const Spread& stride : guess.strides) {
      layout.strides.push_back(stride.varies()
                                   ? new_symbol(stride, Part::stride, std::ssize(layout.strides))
                                   : stride.min);
    }
    return layout;
  }

  static Var* refine_integer(Editor& editor, Node* profile, const Spread& spread) {
    Var* integer = profile->input();
    const bool is_counter = loop_of(integer) != nullptr && integer->index() == 0;
    if (!spread.varies() && !is_counter) return guard_equal(editor, profile, spread.min);
    if (integer->has_fact()) return nullptr;
    // No bound that could fail, so that the guard can go if its symbol stays unused.
    const Symbol& symbol = add_symbol(profile, spread, is_counter ? Interval{.min = 0} : Interval(),
                                      ArgumentProbe::Part::integer);
    note_guessed(profile, SymInt(symbol));
    return editor.insert(profile, [&](Builder& builder) {
      return guard_fact(builder, integer, SymInt(symbol), {{&symbol}});
    });
  }

  static Var* refine_value(Editor& editor, Node* profile, const Value& only) {
    const bool is_model = only.is(Value::Tag::object) && only.as_object().was_ever_constant();
    const bool is_absent = only.is_none() && only.has_type(*profile->input()->type);
    return is_model || is_absent || only.is(Value::Tag::boolean)
               ? guard_equal(editor, profile, only)
               : nullptr;
  }

  static Var* guard_equal(Editor& editor, Node* profile, const Value& value) {
    return editor.insert(profile, [&](Builder& builder) {
      builder.node(NodeKind::guard, {profile->input()}, Check(Equals{value}));
      return builder.constant(value);
    });
  }

  /// The symbols made for sizes so far, with what was seen of each.
  std::vector<std::pair<Spread, SymInt>> sizes_;
};

}  // namespace

Rule insert_guards() { return GuardInserter(); }

}  // namespace relight
