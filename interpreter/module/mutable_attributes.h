#pragma once

// Telling a module's state from its weights, so that a clone can copy the one and share the other.

#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/analysis/attribute_writes.h"
#include "compiler/frontend/program.h"
#include "interpreter/module/own_slots.h"
#include "interpreter/module/turns.h"

namespace relight {

/// A host may unset this attribute but never set it, since batch norms write their statistics where
/// it is set, and clones share those where it is not.
inline constexpr std::string_view training_flag = "training";

struct State {
  const State& for_mode(bool is_in_eval_mode) const {
    return is_in_eval_mode ? *in_eval_mode : *this;
  }

  /// What any of the program's methods may write.
  AttributeWrites writes;
  /// The access of each method that compiles.
  std::map<std::string, StateAccess, std::less<>> accesses;
  /// Whether a method may write a constant or a default, which clones have in common.
  bool is_shared_by_clones = false;
  /// A tuple of what the code calls `CONSTANTS.cN`.
  Value code_constants;
  /// The full names of the modules' flags that may be set.
  std::vector<std::string> training_flags;
  /// The state that is left once the host has unset all `training_flags`, or null if there are no
  /// such flags.
  std::unique_ptr<const State> in_eval_mode;
};

/// Whether the method writes no state unless another has set a training flag. That is much quicker
/// to tell than what the state is. No call is writing an attribute.
bool writes_nothing(const Method& method, const Value& self);

/// Compiles all of the program's methods. No call is writing an attribute.
State find_state(Program& program);

/// The access of a submodule's method, which `find_state` has not seen. Fails if it writes more
/// than the state, since clones would share that.
StateAccess access_of_submodules(std::string_view name, const Method& method, const State& state,
                                 const Value& self);

/// The slots for a clone: a copy of each that is state, and whatever else the original has in
/// `own`, which may be null. Gives null if there are none. No call is writing the original's state.
std::unique_ptr<const OwnSlots> copy_state(const Value& self, const OwnSlots* own,
                                           const AttributeWrites& writes, cuda::Stream* stream);

/// Puts back, when it dies, what calls have written meanwhile to the constants in a model's code.
/// Clones share those, as PyTorch's copies do.
class KeptConstants {
 public:
  explicit KeptConstants(const AttributeWrites& writes);
  KeptConstants(const KeptConstants&) = delete;
  KeptConstants& operator=(const KeptConstants&) = delete;
  ~KeptConstants();

 private:
  /// Each storage that may be written, with a copy of it on the host.
  std::vector<std::pair<Ref<Storage>, Ref<Storage>>> storages_;
};

bool holds_object(const Value& value);

}  // namespace relight
