#include "interpreter/module/warm_up.h"

#include <algorithm>

#include "interpreter/module/mutable_attributes.h"
#include "interpreter/module/outputs.h"
#include "runtime/deep_copy.h"
#include "runtime/nested_values.h"
#include "runtime/support/error.h"

namespace relight {
namespace {

/// A model with state often takes another path in its first call than in the later ones.
constexpr int stateful_calls = 4;
/// A model whose calls keep taking new paths, as on random numbers, may never settle.
constexpr int most_rehearsals = 100;
/// A guard that keeps failing brings a compilation well within so many rounds, if it ever does.
constexpr int rounds_to_give_up = 8;
constexpr size_t most_examples = 16;

std::vector<Value> copies_of(std::span<const Value> arguments, cuda::Stream* stream) {
  DeepCopier copier(stream);
  copier.include_objects();
  std::vector<Value> copies;
  copies.reserve(arguments.size());
  for (const Value& argument : arguments) copies.push_back(copier.copy(argument));
  return copies;
}

/// A script may write a default too.
std::vector<Value> with_defaults(std::span<const Value> arguments, const Schema& signature) {
  std::vector<Value> all(arguments.begin(), arguments.end());
  while (all.size() < signature.arguments.size() && signature.arguments[all.size()].default_value)
    all.push_back(*signature.arguments[all.size()].default_value);
  return all;
}

/// Whether no guard on the arguments could tell the two apart.
bool are_alike(const Value& a, const Value& b) {
  const Descent descent;
  if (a.tag() != b.tag()) return false;
  if (a.is_tensor()) {
    const Layout& x = a.as_tensor().layout();
    const Layout& y = b.as_tensor().layout();
    return x.dtype == y.dtype && x.sizes == y.sizes && x.strides == y.strides;
  }
  if (a.is(Value::Tag::tuple)) return std::ranges::equal(a.as_tuple(), b.as_tuple(), are_alike);
  if (a.is(Value::Tag::list))
    return std::ranges::equal(a.as_list().items, b.as_list().items, are_alike);
  return a.is_same(b);
}

/// Returns whether the call stayed in optimized code from start to end.
bool rehearse(Module& module, std::string_view method, std::span<const Value> arguments) {
  const KeptConstants constants(module.writes());
  const std::unique_ptr<Module> stand_in = module.clone_for_rehearsal();
  bool is_settled = true;
  for (int call = stand_in->has_state() ? stateful_calls : 1; call > 0; --call) {
    CallStats stats;
    const Watch watch(module.interrupter());
    const Value result = stand_in->call(method, copies_of(arguments, module.stream()), &stats);
    const auto outputs = outputs_for(result);
    module.write_result(result, {outputs.data(), outputs.size()});
    module.wait_for_compiler();
    is_settled = is_settled && stats.interpreted_runs == 0;
  }
  return is_settled;
}

/// Makes all the calls on one stand-in, so that each meets the state that those before it leave.
std::vector<RehearsedCall> rehearse_once(Module& module, std::string_view method,
                                         std::span<const std::vector<Value>> calls) {
  const KeptConstants constants(module.writes());
  const std::unique_ptr<Module> stand_in = module.clone_for_rehearsal();
  std::vector<RehearsedCall> outcomes(calls.size());
  for (int pass = stand_in->has_state() ? stateful_calls : 1; pass > 0; --pass) {
    // Calls that share a tensor share its copy, and so see what the earlier ones did to it.
    DeepCopier copier(module.stream());
    copier.include_objects();
    for (auto outcome = outcomes.begin(); const std::vector<Value>& arguments : calls) {
      CallStats stats;
      try {
        stand_in->call(method, copier.copy(Value::tuple(arguments)).as_tuple(), &stats);
      } catch (const Error& error) {
        outcome->error = error.what();
      }
      if (stats.interpreted_runs > 0) outcome->is_settled = false;
      ++outcome;
    }
  }
  module.wait_for_compiler();
  return outcomes;
}

}  // namespace

std::vector<RehearsedCall> rehearse_in_order(Module& module, std::string_view method,
                                             std::span<const std::vector<Value>> calls) {
  module.method(method);
  const auto is_done = [](const RehearsedCall& call) { return call.is_settled || call.error; };
  for (int64_t round = 1, quiet_rounds = 0;; ++round) {
    const int64_t before = module.compiler_stats().compilations;
    std::vector<RehearsedCall> outcomes = rehearse_once(module, method, calls);
    const CompilerStats after = module.compiler_stats();
    quiet_rounds = after.compilations == before ? quiet_rounds + 1 : 0;
    // Until the method itself is hot, a call may owe its optimized code to a long loop alone.
    const int64_t hot_after = module.options().hot_after;
    const bool is_settled =
        round > hot_after && quiet_rounds > 0 && std::ranges::all_of(outcomes, is_done);
    const bool is_stuck = quiet_rounds > hot_after + rounds_to_give_up || round == most_rehearsals;
    if (is_settled || is_stuck || !after.failure.empty()) return outcomes;
  }
}

void WarmUp::add(Module& module, std::string_view method, std::span<const Value> arguments) {
  const std::lock_guard lock(mutex_);
  const Schema& signature = module.signature(method);
  Example example = {std::string(method)};
  {
    const Turn turn = module.turn_to_read();
    example.arguments = copies_of(with_defaults(arguments, signature), module.stream());
  }
  rehearse(module, method, example.arguments);

  std::erase_if(examples_, [&](const Example& earlier) {
    return earlier.method == method &&
           std::ranges::equal(earlier.arguments, example.arguments, are_alike);
  });
  if (examples_.size() == most_examples) examples_.pop_back();
  examples_.push_front(std::move(example));
  if (module.may_compile()) settle(module, method);
}

void WarmUp::settle(Module& module, std::string_view method) {
  for (int round = 1; round < most_rehearsals; ++round) {
    const int64_t before = module.compiler_stats().compilations;
    const bool is_settled = rehearse_each(module, method);
    // Until the method itself is hot, a call may owe its optimized code to a long loop alone.
    if (round <= module.options().hot_after) continue;
    const CompilerStats after = module.compiler_stats();
    if (is_settled && after.compilations == before) return;
    check(is_settled || after.failure.empty(), "{}() could not be compiled: {}", method,
          after.failure);
  }
}

bool WarmUp::rehearse_each(Module& module, std::string_view method) {
  bool is_settled = true;
  for (auto example = examples_.begin(); example != examples_.end();) {
    try {
      if (example->method == method && !rehearse(module, method, example->arguments))
        is_settled = false;
      ++example;
    } catch (const Error&) {
      // An earlier one may no longer suit the module's state.
      const bool is_newest = example == examples_.begin();
      example = examples_.erase(example);
      if (is_newest) throw;
    }
  }
  return is_settled;
}

void WarmUp::repeat(Module& module, std::string_view method) {
  const std::lock_guard lock(mutex_);
  rehearse_each(module, method);
}

}  // namespace relight
