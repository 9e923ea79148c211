#pragma once

// What a program uses and relight lacks. Running it would tell of only the first that is reached.

#include <string>
#include <vector>

#include "compiler/ir/graph.h"

namespace relight {

struct Gap {
  /// The name of an operator, or of a built-in class or its method.
  std::string name;
  /// The arguments' types, such as `(Tensor, dim=int)`, where only that overload is missing.
  std::string arguments;
  /// The place of the use, as `file:line:column`.
  std::string position;
};

/// Finds the gaps that a graph shows. Compiling gives a block up at its first gap, so others may
/// hide behind these.
std::vector<Gap> gaps_in(const Graph& graph);

namespace frontend {

class Definitions;

/// Every call, anywhere in the sources, of an operator that relight has no overload of.
std::vector<Gap> unknown_operators(Definitions& definitions);

/// The `unknown_operators`, and the gaps of each function that compiles. A gap may be there more
/// than once.
std::vector<Gap> all_gaps(Definitions& definitions);

}  // namespace frontend
}  // namespace relight
