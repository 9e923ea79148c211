#include "interpreter/warm_up.h"

#include "runtime/deep_copy.h"
#include "runtime/error.h"

namespace relight {
namespace {

/// A model with state often takes another path in its first call than in the later ones.
constexpr int stateful_calls = 4;
/// More than it takes to use up a method's versions, of which the last never fails.
constexpr int most_rehearsals = 100;

}  // namespace

bool rehearse(Module& module, std::string_view method, std::span<const Value> examples) {
  const std::unique_ptr<Module> stand_in = module.clone();
  bool is_settled = true;
  for (int call = stand_in->has_state() ? stateful_calls : 1; call > 0; --call) {
    DeepCopier copier(module.stream());
    std::vector<Value> arguments;
    arguments.reserve(examples.size());
    for (const Value& example : examples) arguments.push_back(copier.copy(example));
    CallStats stats;
    const Watch watch(module.interrupter());
    stand_in->call(method, std::move(arguments), &stats);
    module.wait_for_compiler();
    is_settled = is_settled && stats.optimized && stats.bailouts == 0;
  }
  return is_settled;
}

void warm_up(Module& module, std::string_view method, std::span<const Value> examples) {
  if (module.options().jit == JitMode::off || module.is_compilation_forbidden()) return;
  for (int rehearsal = 0; rehearsal < most_rehearsals; ++rehearsal) {
    const int64_t before = module.compiler_stats().compilations;
    const bool is_settled = rehearse(module, method, examples);
    // Until the method itself is hot, a call may owe its optimized code to a long loop alone.
    if (rehearsal <= module.options().hot_after) continue;
    const CompilerStats after = module.compiler_stats();
    if (is_settled && after.compilations == before) return;
    check(is_settled || after.failure.empty(), "{}() could not be compiled: {}", method,
          after.failure);
  }
}

}  // namespace relight
