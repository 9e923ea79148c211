#include "interpreter/module/pullback.h"

#include <algorithm>

namespace relight {

Pullback::Pullback(const Module& module, std::string_view method, std::span<const Value> arguments)
    : module_(module.clone_apart()), method_(method) {
  DeepCopier copier(module.stream());
  arguments_ = copier.copy(Value::tuple({arguments.begin(), arguments.end()}));
  copies_ = copier.storages();
}

bool Pullback::has_changed(const Storage& storage) const {
  const Storage& copy = *copies_.at(&storage);
  return copy.stream() == nullptr && !std::ranges::equal(std::span(storage.data(), storage.size()),
                                                         std::span(copy.data(), copy.size()));
}

Value Pullback::gradients(const Value& weights) const {
  // The call may write to the state and to its arguments, and the next one needs them as they were.
  const std::unique_ptr<Module> spare = module_->has_state() ? module_->clone_apart() : nullptr;
  std::vector<Value> arguments = DeepCopier(module_->stream()).copy(arguments_).as_tuple();
  const KeptGenerator hosts_generator;
  random_generator() = generator_;
  CallStats unwanted;
  return (spare ? spare : module_)
      ->call_with_gradients(method_, arguments, weights, unwanted)
      .as_tuple()[1];
}

}  // namespace relight
