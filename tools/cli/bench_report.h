#pragma once

#include <cstdint>
#include <vector>

#include "interpreter/options.h"

namespace relight {

/// The seconds that a pass took, each time in a row of measurements.
class Samples {
 public:
  Samples() = default;
  explicit Samples(std::vector<double> seconds);

  size_t size() const { return sorted_.size(); }
  /// `share` is from 0 to 1. There must be a sample.
  double percentile(double share) const;
  double median() const { return percentile(0.5); }

 private:
  std::vector<double> sorted_;
};

struct BenchReport {
  double load_seconds = 0;
  double first_call_seconds = 0;
  double worst_call_seconds = 0;
  double settle_seconds = 0;
  double pass_seconds = 0;
  double fastest_pass_seconds = 0;
  int64_t passes = 0;
  CompilerStats compiler;

  // Only the table shows these. Each sample is of a single pass.
  double cold_pass_seconds = 0;
  Samples settled;
  /// The interpreted passes. There are no samples if the settled passes were interpreted too.
  Samples interpreted;
};

void print_table(const BenchReport& report);
void print_json(const BenchReport& report);

}  // namespace relight
