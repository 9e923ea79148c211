#pragma once

// Telling a module's state from its weights, so that a clone can copy the one and share the other.

#include <memory>
#include <string_view>

#include "compiler/analysis/attribute_writes.h"
#include "compiler/frontend/program.h"
#include "interpreter/own_slots.h"

namespace relight {

/// Only a script may change this attribute, since batch norms write their weights where it is set.
inline constexpr std::string_view training_flag = "training";

/// What any of the program's methods may write. Compiles them all.
AttributeWrites find_state(Program& program);

/// The slots for a clone: a copy of each that is state, and whatever else the original has in
/// `own`, which may be null. Null if there are none. No call is writing the original's state.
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
  /// Each with a copy on the host.
  std::vector<std::pair<Ref<Storage>, Ref<Storage>>> storages_;
};

bool holds_object(const Value& value);

}  // namespace relight
