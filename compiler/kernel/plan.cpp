#include "compiler/kernel/plan.h"

#include <stdexcept>

namespace relight {

GroupPlan plan_group(const Node* /*group*/) {
  throw std::logic_error("no pass makes fusion groups");
}

}  // namespace relight
