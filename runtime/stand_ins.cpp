#include "runtime/stand_ins.h"

#include <mutex>
#include <utility>

#include "runtime/autograd/history.h"
#include "runtime/support/fork_safety.h"

namespace relight {
namespace {

constinit thread_local StandIns* in_scope = nullptr;
/// This mutex is held only for as long as it takes to copy one layout.
constinit std::mutex copying;

}  // namespace

StandIns::StandIns() : outer_(std::exchange(in_scope, this)) {}

StandIns::~StandIns() { in_scope = outer_; }

Value StandIns::of(const Value& value) {
  if (in_scope == nullptr || !value.is_tensor()) return value;
  const Tensor& tensor = value.as_tensor();
  if (in_scope->originals_.contains(&tensor.layout())) return value;
  if (const auto known = in_scope->stand_ins_.find(&tensor.layout());
      known != in_scope->stand_ins_.end()) {
    return known->second;
  }

  Value stand_in;
  exclude([&] {
    if (!tensor.storage()->constancy().has_begun()) return;
    stand_in = tensor.view(tensor.layout());
    if (tensor.storage()->constancy().holds()) copy_leaf_mark(tensor, stand_in.as_tensor());
  });
  if (stand_in.is_none()) return value;
  in_scope->originals_.emplace(&stand_in.as_tensor().layout(), value);
  in_scope->stand_ins_.emplace(&tensor.layout(), stand_in);
  return stand_in;
}

Value StandIns::original_of(const Value& value) const {
  if (!value.is_tensor()) return value;
  const auto found = originals_.find(&value.as_tensor().layout());
  return found != originals_.end() ? found->second : value;
}

void StandIns::exclude(const std::function<void()>& change) {
  const ForkDelay delay;
  const std::lock_guard lock(copying);
  change();
}

}  // namespace relight
