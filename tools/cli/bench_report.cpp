#include "tools/cli/bench_report.h"

#include <algorithm>

#include <fmt/core.h>

#include "tools/cli/json.h"
#include "tools/cli/wording.h"

namespace relight {
namespace {

void print_figure(std::string_view name, double seconds, std::string_view remark = "") {
  fmt::print("{:<12}{:>10}{}{}\n", name, duration_text(seconds), remark.empty() ? "" : "  ",
             remark);
}

void print_spread(std::string_view name, const Samples& samples) {
  fmt::print("{:<12}", name);
  for (const double share : {0.5, 0.9, 0.99, 1.0}) {
    fmt::print("{:>10} ", duration_text(samples.percentile(share)));
  }
  fmt::print("{:>8}\n", samples.size());
}

}  // namespace

Samples::Samples(std::vector<double> seconds) : sorted_(std::move(seconds)) {
  std::ranges::sort(sorted_);
}

double Samples::percentile(double share) const {
  const auto rank = static_cast<size_t>(share * static_cast<double>(size()));
  return sorted_[std::min(rank, size() - 1)];
}

void print_table(const BenchReport& report) {
  print_figure("load", report.load_seconds);
  print_figure("first call", report.first_call_seconds);
  print_figure("worst call", report.worst_call_seconds);
  print_figure("settled in", report.settle_seconds,
               fmt::format("({}: {})", counted(report.compiler.compilations, "compilation"),
                           kernel_counts_text(report.compiler)));
  print_figure("one pass", report.pass_seconds, fmt::format("(median of {})", report.passes));

  const bool has_both_tiers = report.interpreted.size() > 0;
  fmt::print("\n{:<12}{:>10} {:>10} {:>10} {:>10} {:>8}\n", "", "median", "90%", "99%", "slowest",
             "passes");
  print_spread(has_both_tiers ? "optimized" : "interpreter", report.settled);
  if (has_both_tiers) print_spread("interpreter", report.interpreted);

  const double settled = report.settled.median();
  fmt::print("\nThe cold first pass took {}, {:.1f} times as long as a settled one.\n",
             duration_text(report.cold_pass_seconds), report.cold_pass_seconds / settled);
  if (has_both_tiers) {
    fmt::print("Optimized code is {:.1f} times as fast as the interpreter.\n",
               report.interpreted.median() / settled);
  }
}

void print_json(const BenchReport& report) {
  fmt::print("{}\n", to_json(record({{"load_seconds", report.load_seconds},
                                     {"first_call_seconds", report.first_call_seconds},
                                     {"worst_call_seconds", report.worst_call_seconds},
                                     {"settle_seconds", report.settle_seconds},
                                     {"pass_seconds", report.pass_seconds},
                                     {"fastest_pass_seconds", report.fastest_pass_seconds},
                                     {"passes", report.passes},
                                     {"compilations", report.compiler.compilations}})));
}

}  // namespace relight
