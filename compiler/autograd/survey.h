#pragma once

#include <set>
#include <string>
#include <unordered_map>

#include "compiler/ir/graph.h"

namespace relight {

/// Thrown where a graph cannot be differentiated ahead of its runs.
struct NeedsTape {
  /// Completes the sentence "The code records on a tape, because ...".
  std::string reason;
};

/// Throws `NeedsTape` unless the condition holds.
inline void require(bool condition, const char* reason) {
  if (!condition) throw NeedsTape{reason};
}

/// What differentiation must know of a graph as it was before any branch was pruned.
struct GradientSurvey {
  explicit GradientSurvey(const Graph& graph);

  /// The role that the profile has seen, or else none.
  GradientRole role_of(const Var* tensor) const;

  /// The resume points from which no operator can be reached that uses the tape.
  std::set<uint32_t> points_behind_gradients;
  /// The site that is blamed if a guard on roles fails, which is that of the first such operator.
  uint32_t site = Node::no_site;
  bool is_blamed = false;

 private:
  /// A copy in an unrolled loop is found by the site of its guard.
  std::unordered_map<const Var*, uint32_t> sites_;
  std::unordered_map<uint32_t, GradientRole> roles_;
};

}  // namespace relight
