#pragma once

#include <optional>
#include <span>
#include <vector>

#include "runtime/formula/evaluator.h"
#include "runtime/tensor.h"

namespace relight {

/// A reduction's steps, traced for one dtype. A count is an int64, and a parameter a float64.
struct ReductionFormulas {
  enum StartInput : uint32_t { element, position, start_parameter };
  enum FinishInput : uint32_t { count, finish_parameter, first_accumulated };

  Formula start;
  /// Merges two states. Its inputs are the values of one, and then those of the other.
  Formula combine;
  /// Gives the results. It combines the total with the initial state first, so that `combine` need
  /// not.
  Formula finish;
  /// Stands in for `finish` where there are no elements, and so nothing was combined.
  Formula finish_empty;
};

/// Runs a reduction in the interpreter. It combines pairwise, so the error of a sum grows with the
/// logarithm of its length, and in an order that does not depend on the number of threads.
class Reducer {
 public:
  explicit Reducer(const ReductionFormulas& formulas);

  const std::vector<DType>& result_dtypes() const { return result_dtypes_; }

  /// Fills the results, which are contiguous and have the sizes that are not reduced.
  void run(const Tensor& input, std::span<const bool> is_reduced, double parameter,
           std::span<const Tensor> results) const;

 private:
  class Call;
  class Worker;

  BlockProgram start_;
  BlockProgram combine_;
  BlockProgram finish_;
  BlockProgram finish_empty_;
  /// Whether `start_` changes nothing, and may be skipped.
  bool starts_with_element_;
  /// Combines a whole block in one loop, where `combine_` is one primitive that has such a loop.
  std::optional<BlockLoop> fold_;
  std::vector<DType> state_dtypes_;
  std::vector<DType> result_dtypes_;
  int64_t block_length_;
};

}  // namespace relight
