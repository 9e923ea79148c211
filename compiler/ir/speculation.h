#pragma once

// What the tiering policy and the optimizer tell each other about one compilation, beyond the
// guesses on the graph's profile nodes.

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "compiler/ir/guess.h"
#include "runtime/attribute_settings.h"
#include "runtime/shape/fact.h"

namespace relight {

/// An integer that can be read from a graph's arguments before it runs.
struct ArgumentProbe {
  enum class Part : uint8_t { integer, size, stride };

  uint32_t parameter = 0;
  /// The indices and keys that lead into the argument's tuples, lists and dicts.
  std::vector<Value> path;
  Part part = Part::integer;
  int64_t dim = 0;

  /// Gives nothing where the arguments have no such part.
  std::optional<int64_t> read(std::span<const Value> arguments) const;
  /// The probe as source text, such as `past[0].size(2)` where the parameter's name is `past`.
  std::string str(std::string_view parameter_name) const;
};

/// Where a symbol gets its value, and so what is to blame when a condition on it fails.
struct SymbolOrigin {
  uint32_t site;
  Spread seen;
  /// The way to read the value, if it is part of an argument.
  std::optional<ArgumentProbe> probe;
};

/// What earlier versions have shown about assuming conditions on symbols.
struct Caution {
  /// How much of the profile a condition is held against before it is assumed.
  enum class Scrutiny : uint8_t {
    none,
    /// A condition on one symbol must hold at both ends of its range, and at 1 if that is within
    /// it.
    single_symbols,
    /// Any condition must hold where all its symbols are least, and where all are greatest.
    all_conditions,
  };

  Scrutiny scrutiny = Scrutiny::none;
  /// Whether calls whose arguments break a condition can be given a version of their own. Such a
  /// condition then needs no scrutiny.
  bool splits_calls = true;
  /// Nothing is assumed about the symbols that these sites bind.
  std::set<uint32_t> erratic_sites;
};

struct Speculation {
  /// The fact that a guard, or a loop's invariant, made of one site's guess.
  struct GuessedFact {
    uint32_t site;
    Fact fact;
  };

  // The policy sets these three before the optimizer runs.
  Caution caution;
  /// The attributes of the only calls that the code will get, or null if it is for any call.
  std::shared_ptr<const AttributeSettings> settings;
  /// Whether the model is so large that its matrices are read where they lie, and never packed or
  /// widened for good.
  bool keeps_one_copy = false;

  // The optimizer fills in these three.
  std::map<const Symbol*, SymbolOrigin> origins;
  std::vector<GuessedFact> facts;
  /// Why the code must still record on a tape, one operator at a time. It is empty for any other.
  std::string reason_for_tape;

  /// Whether the condition mentions only symbols that are parts of arguments.
  bool is_about_arguments(const Condition& condition) const;
  /// Whether a guard on the condition is likely to hold.
  bool may_assume(const Condition& condition) const;
};

/// The condition's symbols, each once, in the order of their indices.
std::vector<const Symbol*> symbols_in(const Condition& condition);

}  // namespace relight
