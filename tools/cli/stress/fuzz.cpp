#include "tools/cli/stress/fuzz.h"

#include "runtime/support/error.h"
#include "tools/cli/stress/random_module.h"
#include "tools/cli/stress/shrink.h"

namespace relight::stress {
namespace {

/// A network costs as much as a dozen scripts.
constexpr int programs_per_network = 32;
/// Many short searches find more than a few thorough ones.
constexpr int64_t most_trials = 24;
/// Only many calls make a niche, and they compile little.
constexpr int64_t most_trials_of_a_history = 120;

}  // namespace

FuzzCase::FuzzCase(uint64_t seed, Options engine) : options(std::move(engine)) {
  Dice dice(seed);
  is_network = dice.one_in(programs_per_network);
  program = is_network ? random_network(dice) : random_script(dice);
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
