#include "interpreter/tiering/guard_stress.h"

#include "compiler/passes/assertions.h"

namespace relight {

bool GuardStress::fails(const Node* guard) {
  if (is_assertion(guard)) return false;
  if (interference_ != nullptr && interference_->fails(guard)) return true;
  return period_ > 0 && ++checks_ % period_ == 0;
}

}  // namespace relight
