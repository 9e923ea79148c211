#pragma once

#include <atomic>
#include <memory>

#include "interpreter/bytecode/bytecode.h"

namespace relight {

/// Baseline code that a run can start in: a whole method, or the continuation from one of its
/// resume points.
struct Unit {
  Unit(std::unique_ptr<Graph> unit_graph, const Node* start, bool profiling)
      : graph(std::move(unit_graph)),
        code(compile_baseline(*graph, profiling)),
        resume_point(start) {
    for (size_t index = 0; const Var* parameter : graph->body()->parameters()) {
      if (index < 64 && parameter->type->is(Type::Kind::one_of))
        optional_parameters |= uint64_t{1} << index;
      ++index;
    }
  }

  const std::unique_ptr<Graph> graph;
  const Bytecode code;
  /// The point where a continuation starts, or null for the whole method.
  const Node* const resume_point;
  /// A bit for each parameter of a union type, such as `Optional[Tensor]`. The program tests what
  /// those hold, so one family's code can serve all their combinations.
  uint64_t optional_parameters = 0;
  /// Until this is set, an interpreted loop need not look for a version to move to.
  std::atomic<bool> has_been_compiled = false;
};

}  // namespace relight
