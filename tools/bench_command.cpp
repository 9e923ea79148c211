#include "tools/bench_command.h"

#include <algorithm>
#include <chrono>
#include <cstdio>

#include <fcntl.h>
#include <unistd.h>

#include "runtime/error.h"
#include "tools/json.h"

namespace relight {
namespace {

using Clock = std::chrono::steady_clock;

/// Beyond those that profile. Enough for a failing guard to bring about a new compilation.
constexpr int64_t quiet_passes_to_settle = 10;
/// Passes shorter than this are timed in batches, so that reading the clock does not show.
constexpr double shortest_sample_seconds = 50e-6;
constexpr size_t fewest_samples = 3;

double seconds_between(Clock::time_point start, Clock::time_point end) {
  return std::chrono::duration<double>(end - start).count();
}

double seconds_since(Clock::time_point start) { return seconds_between(start, Clock::now()); }

/// While it lives, what the model prints goes nowhere, and so stays out of the report.
class Silence {
 public:
  Silence() : output_(dup(STDOUT_FILENO)) { redirect_to(open("/dev/null", O_WRONLY)); }
  Silence(const Silence&) = delete;
  Silence& operator=(const Silence&) = delete;
  ~Silence() { redirect_to(output_); }

 private:
  static void redirect_to(int descriptor) {
    std::fflush(stdout);
    dup2(descriptor, STDOUT_FILENO);
    close(descriptor);
  }

  int output_;
};

struct Report {
  double load_seconds = 0;
  double first_call_seconds = 0;
  double worst_call_seconds = 0;
  double settle_seconds = 0;
  double pass_seconds = 0;
  int64_t passes = 0;
  int64_t compilations = 0;
};

class Benchmark {
 public:
  Benchmark(const CommonOptions& common, std::vector<Call> calls)
      : common_(common), calls_(std::move(calls)), module_(common.model, common.engine) {
    module_.method(common.method);
    for (const Call& arguments : calls_) {
      for (const Value& argument : arguments) module_.move_to_device(argument);
    }
  }

  /// Fails where a call does.
  Report measure(double seconds) {
    const Silence silence;
    settle();
    time_passes(seconds);
    const CompilerStats compiler = module_.compiler_stats();
    report_.compilations = compiler.compilations;
    if (compiler.compilations > 0) {
      report_.settle_seconds = seconds_between(loaded_, compiler.last_finished);
    }
    report_.load_seconds = seconds_between(opened_, loaded_);
    return report_;
  }

 private:
  void settle() {
    int64_t compilations = 0;
    for (int64_t quiet = 0; quiet - quiet_passes_to_settle < common_.engine.hot_after;) {
      time_each_call();
      const CompilerStats compiler = module_.compiler_stats();
      quiet = compiler.is_busy || compiler.compilations != compilations ? 0 : quiet + 1;
      compilations = compiler.compilations;
    }
  }

  void time_each_call() {
    for (const Call& arguments : calls_) {
      const bool is_first = report_.first_call_seconds == 0;
      // The first call pays for compiling the method's source.
      const Clock::time_point start = is_first ? loaded_ : Clock::now();
      module_.call(common_.method, arguments);
      module_.synchronize();
      const double seconds = seconds_since(start);
      if (is_first) report_.first_call_seconds = seconds;
      report_.worst_call_seconds = std::max(report_.worst_call_seconds, seconds);
    }
  }

  void time_passes(double seconds) {
    const auto batch = 1 + static_cast<int64_t>(shortest_sample_seconds / time_batch(1));
    std::vector<double> samples;
    const Clock::time_point start = Clock::now();
    while (samples.size() < fewest_samples || seconds_since(start) < seconds) {
      samples.push_back(time_batch(batch) / static_cast<double>(batch));
    }
    const auto median = samples.begin() + std::ssize(samples) / 2;
    std::ranges::nth_element(samples, median);
    report_.pass_seconds = *median;
    report_.passes = std::ssize(samples) * batch;
  }

  double time_batch(int64_t passes) {
    std::vector<Call> batch;
    for (int64_t pass = 0; pass < passes; ++pass) {
      batch.insert(batch.end(), calls_.begin(), calls_.end());
    }
    const Clock::time_point start = Clock::now();
    for (Call& arguments : batch) module_.call(common_.method, std::move(arguments));
    module_.synchronize();
    return std::max(seconds_since(start), 1e-9);
  }

  const CommonOptions& common_;
  std::vector<Call> calls_;
  Clock::time_point opened_ = Clock::now();
  Module module_;
  Clock::time_point loaded_ = Clock::now();
  Report report_;
};

std::string duration_text(double seconds) {
  if (seconds < 1e-3) return fmt::format("{:.2f} us", seconds * 1e6);
  return seconds < 1 ? fmt::format("{:.2f} ms", seconds * 1e3) : fmt::format("{:.2f} s", seconds);
}

void print_table(const Report& report) {
  fmt::print("load        {:>10}\n", duration_text(report.load_seconds));
  fmt::print("first call  {:>10}\n", duration_text(report.first_call_seconds));
  fmt::print("worst call  {:>10}\n", duration_text(report.worst_call_seconds));
  fmt::print("settled in  {:>10}  (compilations: {})\n", duration_text(report.settle_seconds),
             report.compilations);
  fmt::print("one pass    {:>10}  (median of {})\n", duration_text(report.pass_seconds),
             report.passes);
}

void print_json(const Report& report) {
  fmt::print("{}\n", to_json(record({{"load_seconds", report.load_seconds},
                                     {"first_call_seconds", report.first_call_seconds},
                                     {"worst_call_seconds", report.worst_call_seconds},
                                     {"settle_seconds", report.settle_seconds},
                                     {"pass_seconds", report.pass_seconds},
                                     {"passes", report.passes},
                                     {"compilations", report.compilations}})));
}

}  // namespace

ExitStatus bench_command(const CommonOptions& common, const BenchOptions& options) {
  std::vector<Call> calls = prepare_calls(common);
  check(!calls.empty(), "{}: there are no calls to time", common.calls_file.string());
  Benchmark benchmark(common, std::move(calls));
  try {
    const Report report = benchmark.measure(options.seconds);
    options.json ? print_json(report) : print_table(report);
    return ExitStatus::success;
  } catch (const Error& error) {
    fmt::print(stderr, "relight: a call failed: {}\n", error.what());
    return ExitStatus::call_failed;
  }
}

}  // namespace relight
