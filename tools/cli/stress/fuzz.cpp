#include "tools/cli/stress/fuzz.h"

#include "runtime/deep_copy.h"
#include "runtime/support/error.h"
#include "tools/cli/stress/random_module.h"
#include "tools/cli/stress/shrink.h"

namespace relight::stress {
namespace {

/// A network costs as much as a dozen scripts.
constexpr int programs_per_network = 32;
constexpr uint64_t programs_per_gradient = 8;
/// Many short searches find more than a few thorough ones.
constexpr int64_t most_trials = 24;
/// Only many calls make a niche, and they compile little.
constexpr int64_t most_trials_of_a_history = 120;

}  // namespace

FuzzCase::FuzzCase(uint64_t seed, Options engine) : options(std::move(engine)) {
  Dice dice(seed);
  differentiates = seed % programs_per_gradient == programs_per_gradient - 1;
  is_network = !differentiates && dice.one_in(programs_per_network);
  program = (differentiates ? random_gradient : is_network ? random_network : random_script)(dice);
  stage = &find_stage(dice.pick({"calls", "calls", "guards", "guards", "guards", "swaps", "sizes",
                                 "strides", "overlap", "numbers", "histories", "facts"}));
  if (is_module() && dice.one_in(8)) stage = &find_stage("weights");
}

Subject FuzzCase::subject() const {
  Subject subject = {
      .model = Source{"fuzz.py", program.source},
      .calls = program.calls,
      .engine = options,
      .tolerance = program.tolerance,
      .most_trials = stage->name == "histories" ? most_trials_of_a_history : most_trials};
  if (is_module()) {
    const std::string archive = model_file();
    const std::span bytes = std::as_bytes(std::span(archive));
    subject.model = std::vector(bytes.begin(), bytes.end());
  }
  return subject;
}

Verdict FuzzCase::run() const {
  // Both tiers could be wrong alike, as they share their derivatives.
  if (differentiates) {
    Module module(Source{"fuzz.py", program.source},
                  {.jit = JitMode::off, .time_limit = options.time_limit});
    try {
      for (const Call& call : program.calls)
        module.call("forward", DeepCopier(nullptr).copy(Value::tuple(call)).as_tuple());
    } catch (const Error& error) {
      if (std::string_view(error.what()).find(failed_self_check) == std::string_view::npos) throw;
      return {.difference = error.what()};
    }
  }
  return run_stage(*stage, subject());
}

std::string FuzzCase::model_file() const {
  return is_module() ? module_archive(program.source, program.weights) : program.source;
}

FuzzCase FuzzCase::shrunk() const {
  FuzzCase candidate = *this;
  // A `while` loop may lose its counter.
  candidate.options.time_limit = 1;
  const RandomProgram smallest = shrink(program, [&](const RandomProgram& smaller) {
    candidate.program = smaller;
    try {
      return candidate.run().difference.has_value();
    } catch (const Error&) {
      return false;
    } catch (const Interrupted&) {
      return false;
    }
  });
  candidate = *this;
  candidate.program = smallest;
  return candidate;
}

}  // namespace relight::stress
