#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <variant>
#include <vector>

#include "interpreter/bytecode/bytecode.h"
#include "interpreter/options.h"
#include "interpreter/tiering/guard_stress.h"
#include "interpreter/tiering/profile.h"

namespace relight {

class GpuCall;
class OwnSlots;
class Retreat;
class Tape;

/// The value of each symbol of optimized code, by its index.
using SymbolValues = LocalVector<int64_t, 8>;
/// The value of a symbol until its guard has run.
inline constexpr int64_t unbound_symbol = INT64_MIN;

/// Gives the values that are live at a resume point.
using LiveValues = std::function<std::vector<Value>()>;

/// What one run of bytecode needs from outside. Baseline code needs only the statistics.
struct Context {
  CallStats& stats;
  /// The call on a GPU that runs the operators, or null on the CPU.
  GpuCall* gpu = nullptr;
  GuardStress* stress = nullptr;
  const Observer* observer = nullptr;
  /// The profiles that record the run.
  std::span<Profile* const> profiles;
  /// Asked at the start of each iteration whether to leave for this resume point.
  std::function<bool(uint32_t, const LiveValues&)> leaves_loop;
  /// The attributes that this module has apart from its clones, or null if it has none.
  const OwnSlots* own_slots = nullptr;
  /// The run leaves its symbols' values here.
  SymbolValues symbols;
  /// The way back to the start of the call, if there is one. The run closes it before its first
  /// effect.
  Retreat* retreat = nullptr;
  /// Only a method that computes gradients has one.
  Tape* tape = nullptr;
};

/// The state with which a run ends early, to be continued by other code.
struct Transfer {
  enum class Cause : uint8_t { hot_loop, failed_guard, forced_failure };

  Cause cause;
  uint32_t resume_index;
  std::vector<Value> live;
  /// The guard, and the number of its exit.
  const Node* node;
  uint32_t exit;
  /// What the guard was given, if anything.
  Value refused;
};

/// Runs bytecode, consuming the arguments. An `Error` gets the traceback of where it arose.
std::variant<Value, Transfer> interpret(const Bytecode& bytecode, std::span<Value> arguments,
                                        Context& context);

/// Runs an unoptimized graph once.
Value evaluate_graph(const Graph& graph, std::vector<Value> arguments);

}  // namespace relight
