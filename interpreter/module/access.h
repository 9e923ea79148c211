#pragma once

// Which methods must take turns. What outlasts a call is the attributes of the model's objects, the
// constants in its code, and the defaults of its arguments.

#include <set>

#include "compiler/analysis/attribute_writes.h"
#include "compiler/frontend/program.h"

namespace relight {

/// What one method may write, of all that outlasts its call.
struct LastingWrites {
  bool any() const { return attributes || code; }

  bool attributes = false;
  /// Whether it may write constants or defaults, which clones share.
  bool code = false;
};

/// `self` is the program's module. The answer holds for as long as the `unset_flags` stay unset.
LastingWrites find_lasting_writes(const Graph& graph, const Schema& signature, const Value& self,
                                  const std::set<Field>& unset_flags = {});

bool reads_any(const Graph& graph, const std::set<Field>& fields);

}  // namespace relight
