#include "tools/cli/run_command.h"

#include <cstdio>

#include "compiler/frontend/archive/saved_value.h"
#include "runtime/containers.h"
#include "runtime/support/error.h"
#include "tools/cli/display.h"
#include "tools/cli/json.h"
#include "tools/cli/output_file.h"
#include "tools/cli/snapshot.h"
#include "tools/cli/timeline.h"

namespace relight {
namespace {

namespace fs = std::filesystem;

struct Outcome {
  Value result;
  std::optional<std::string> error;
  CallStats stats;
};

Outcome make_call(Module& module, std::string_view method, const Call& arguments) {
  Outcome outcome;
  try {
    outcome.result = snapshot(module.call(method, arguments, &outcome.stats));
  } catch (const Error& error) {
    outcome.error = valid_utf8(error.what());
  } catch (const Interrupted& interruption) {
    outcome.error = valid_utf8(interruption.what());
  }
  if (outcome.error) outcome.result = record({{"error", *outcome.error}});
  return outcome;
}

Value stats_record(const Outcome& outcome) {
  const Ref<Dict> round_trips = make_ref<Dict>();
  for (const auto& [name, count] : outcome.stats.round_trips)
    round_trips->set(std::string(name), count);
  return record({{"optimized", outcome.stats.optimized},
                 {"bailouts", outcome.stats.bailouts},
                 {"kernels", outcome.stats.kernels},
                 {"interpreted_ops", outcome.stats.interpreted_ops},
                 {"round_trips", round_trips},
                 {"launches", outcome.stats.launches},
                 {"waits", outcome.stats.waits},
                 {"error", outcome.error ? Value(*outcome.error) : Value()}});
}

void print_stats(int64_t number, const CallStats& stats, int64_t compilations) {
  fmt::print("call {}: {}, kernels {}, interpreted operators {}, bailouts {}, compilations {}\n",
             number, stats.optimized ? "optimized" : "interpreted", stats.kernels,
             stats.interpreted_ops, stats.bailouts, compilations);
  if (stats.launches + stats.waits > 0)
    fmt::print("  on the GPU: launches {}, waits {}\n", stats.launches, stats.waits);
  for (const auto& [name, count] : stats.round_trips)
    fmt::print("  on the host: {} x {}\n", count, name);
}

void print_failure(int64_t number, std::string_view message) {
  // The two streams often share a terminal or a log.
  std::fflush(stdout);
  fmt::print(stderr, "relight: call {} failed: {}\n", number, message);
}

void check_outputs(const CommonOptions& common, const RunOptions& options) {
  check(!is_same_file(options.out_file, options.stats_file), "--out and --stats name one file");
  for (const fs::path& output : {options.out_file, options.stats_file}) {
    check(!is_same_file(output, common.trace_file), "--trace names the file of another output");
    check_output(common, output);
  }
}

}  // namespace

ExitStatus run_command(const CommonOptions& common, const RunOptions& options) {
  check_outputs(common, options);
  Timeline timeline(common);
  Module module(common.model, timeline.engine_options());
  // A method that is missing or does not compile is the file's fault, not a call's.
  module.method(common.method);

  ExitStatus status = ExitStatus::success;
  std::vector<Value> results;
  std::vector<Value> stats;
  int64_t number = 0;
  for (const Call& arguments : prepare_calls(common)) {
    for (const Value& argument : arguments) module.move_to_device(argument);
    for (int64_t repetition = 0; repetition < options.repeat; ++repetition) {
      const Outcome outcome = make_call(module, common.method, arguments);
      ++number;
      if (options.verbose) print_stats(number, outcome.stats, module.compiler_stats().compilations);
      if (outcome.error) {
        print_failure(number, *outcome.error);
        status = ExitStatus::call_failed;
      } else if (options.out_file.empty()) {
        fmt::print("{}\n", display(outcome.result));
      }
      if (!options.out_file.empty()) results.push_back(outcome.result);
      if (!options.stats_file.empty()) stats.push_back(stats_record(outcome));
    }
  }

  if (const std::string failure = module.compiler_stats().failure; !failure.empty()) {
    fmt::print(stderr, "relight: some code was left to the interpreter: {}\n", failure);
  }
  if (!options.out_file.empty()) write_file(options.out_file, save_value(Value::list(results)));
  if (!options.stats_file.empty()) {
    const Value report = record(
        {{"compilations", module.compiler_stats().compilations}, {"calls", Value::list(stats)}});
    write_file(options.stats_file, to_json(report) + "\n");
  }
  timeline.save();
  return status;
}

}  // namespace relight
