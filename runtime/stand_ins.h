#pragma once

// A call may give one of the model's tensors another layout, as with `resize_` or `t_`,
// while the compiler's thread looks at it. So that thread sees only stand-ins: views that were
// taken at one moment, and that no call can reach. Such a change ends the constancy of the storage
// that a stand-in has, so code that relies on the stand-in's layout fails its guard.

#include <functional>
#include <unordered_map>

#include "runtime/value.h"

namespace relight {

/// While it lives, `of` on this thread gives stand-ins.
class StandIns {
 public:
  StandIns();
  StandIns(const StandIns&) = delete;
  StandIns& operator=(const StandIns&) = delete;
  ~StandIns();

  /// Gives the stand-in for one of the model's tensors, the same one each time. Any other value
  /// stands for itself.
  static Value of(const Value& value);

  /// What code must hold in the value's place when it runs.
  Value original_of(const Value& value) const;

  /// Runs `change`, which rewrites one of the model's tensors, while no stand-in is being taken.
  static void exclude(const std::function<void()>& change);

 private:
  StandIns* const outer_;
  /// Both tables are keyed by the address of the layout, which tells tensors apart.
  std::unordered_map<const Layout*, Value> stand_ins_;
  std::unordered_map<const Layout*, Value> originals_;
};

}  // namespace relight
