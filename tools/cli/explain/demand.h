#pragma once

// What a fusion group asks of the machine, at the least.

#include <vector>

#include "compiler/ir/graph.h"

namespace relight {

struct Demand {
  /// Simple operations, where a multiply-add of float32 is one, and one of float64 is two.
  double operations = 0;
  /// The bytes of its operands and results, each counted once.
  double bytes = 0;
};

/// Prepares the counting, since a group runs with many sizes.
class DemandFormula {
 public:
  explicit DemandFormula(const Node* group);

  Demand evaluate(const int64_t* symbols) const;

 private:
  /// A number of elements, and what each asks.
  std::vector<std::pair<SymInt, Demand>> terms_;
};

}  // namespace relight
