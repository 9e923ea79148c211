#include "tools/cli/bench_command.h"

#include <algorithm>
#include <chrono>
#include <limits>
#include <optional>

#include "runtime/support/error.h"
#include "tools/cli/bench_report.h"
#include "tools/cli/repetition.h"
#include "tools/cli/timeline.h"
#include "tools/cli/wording.h"

namespace relight {
namespace {

using Clock = std::chrono::steady_clock;

/// Passes shorter than this are timed in batches, so that reading the clock does not show.
constexpr double shortest_sample_seconds = 50e-6;
constexpr size_t fewest_samples = 3;
/// What the table adds takes at most this part of `--seconds` for each tier, and these samples.
constexpr double share_for_spread = 0.5;
constexpr size_t most_spread_samples = 100'000;

double seconds_since(Clock::time_point start) { return seconds_between(start, Clock::now()); }

/// One module from its cold start on. Its methods fail where a call does.
class Benchmark {
 public:
  Benchmark(const CommonOptions& common, const Options& engine, std::span<const Call> calls)
      : common_(common), calls_(calls), module_(common.model, engine) {
    prepare(module_, common.method, calls_);
  }

  BenchReport measure(const BenchOptions& options) {
    settle();
    const auto batch = 1 + static_cast<int64_t>(shortest_sample_seconds / time_batch(1));
    const Samples samples = time_passes("timing", batch, options.seconds);
    report_.pass_seconds = samples.median();
    report_.fastest_pass_seconds = samples.percentile(0);
    report_.passes = static_cast<int64_t>(samples.size()) * batch;

    report_.compiler = module_.compiler_stats();
    if (report_.compiler.compilations > 0) {
      report_.settle_seconds = seconds_between(loaded_, report_.compiler.last_finished);
    }
    report_.load_seconds = seconds_between(opened_, loaded_);
    // A batch would average its slowest pass away.
    if (!options.json)
      report_.settled = batch == 1 ? samples : spread("timing single passes", options);
    return report_;
  }

  Samples spread(std::string_view activity, const BenchOptions& options) {
    time_batch(1);
    return time_passes(activity, 1, options.seconds * share_for_spread, most_spread_samples);
  }

  bool has_optimized_code() const { return !module_.versions().empty(); }

 private:
  void settle() {
    Settling settling(common_.engine);
    do {
      time_each_call();
      if (report_.cold_pass_seconds == 0) report_.cold_pass_seconds = seconds_since(loaded_);
      progress_.show([&] { return settling.text(); });
    } while (!settling.is_over(module_.compiler_stats()));
  }

  void time_each_call() {
    for (const Call& arguments : calls_) {
      Call fresh = renewed(arguments);
      const bool is_first = report_.first_call_seconds == 0;
      // The first call pays for whatever loading has left undone.
      const Clock::time_point start = is_first ? loaded_ : Clock::now();
      module_.call(common_.method, std::move(fresh));
      module_.synchronize();
      const double seconds = seconds_since(start);
      if (is_first) report_.first_call_seconds = seconds;
      report_.worst_call_seconds = std::max(report_.worst_call_seconds, seconds);
    }
  }

  Samples time_passes(std::string_view activity, int64_t batch, double seconds,
                      size_t most_samples = std::numeric_limits<size_t>::max()) {
    std::vector<double> samples;
    const Clock::time_point start = Clock::now();
    while (samples.size() < fewest_samples ||
           (seconds_since(start) < seconds && samples.size() < most_samples)) {
      samples.push_back(time_batch(batch) / static_cast<double>(batch));
      progress_.show([&] {
        return fmt::format("{}: {:.1f} of {:.1f} s, {} a pass", activity, seconds_since(start),
                           seconds, duration_text(samples.back()));
      });
    }
    return Samples(std::move(samples));
  }

  double time_batch(int64_t passes) {
    std::vector<Call> batch;
    for (int64_t pass = 0; pass < passes; ++pass) {
      std::ranges::transform(calls_, std::back_inserter(batch), renewed);
    }
    const Clock::time_point start = Clock::now();
    for (Call& arguments : batch) {
      module_.call(common_.method, std::move(arguments));
      module_.synchronize();
    }
    return std::max(seconds_since(start), 1e-9);
  }

  const CommonOptions& common_;
  const std::span<const Call> calls_;
  Progress progress_;
  Clock::time_point opened_ = Clock::now();
  Module module_;
  Clock::time_point loaded_ = Clock::now();
  BenchReport report_;
};

}  // namespace

ExitStatus bench_command(const CommonOptions& common, const BenchOptions& options) {
  const std::vector<Call> calls = prepare_calls(common);
  check(!calls.empty(), "{}: there are no calls to time", common.calls_file.string());
  Timeline timeline(common);
  std::optional<Benchmark> benchmark(std::in_place, common, timeline.engine_options(), calls);

  BenchReport report;
  std::optional<std::string> failure;
  const auto attempt = [&](const auto& work) {
    const Silence silence;
    try {
      work();
    } catch (const Error& error) {
      failure = error.what();
    }
  };
  attempt([&] { report = benchmark->measure(options); });
  timeline.save();
  if (!options.json && !failure && benchmark->has_optimized_code()) {
    attempt([&] {
      benchmark.emplace(common, for_interpreter(common.engine), calls);
      report.interpreted = benchmark->spread("timing the interpreter", options);
    });
  }
  benchmark.reset();

  if (failure) {
    fmt::print(stderr, "relight: a call failed: {}\n", *failure);
    return ExitStatus::call_failed;
  }
  options.json ? print_json(report) : print_table(report);
  return ExitStatus::success;
}

}  // namespace relight
