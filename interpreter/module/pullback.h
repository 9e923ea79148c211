#pragma once

#include <memory>
#include <span>
#include <string>

#include "interpreter/module/module.h"
#include "runtime/deep_copy.h"
#include "runtime/random.h"

namespace relight {

/// All that is needed to repeat a call with its gradients. That is faster than keeping a tape of
/// it, which would leave both the call and its backward pass to the interpreter.
class Pullback {
 public:
  /// Comes before the call, and copies the arguments, the state and the random generator.
  Pullback(const Module& module, std::string_view method, std::span<const Value> arguments);

  const Module& module() const { return *module_; }
  /// Whether an argument's storage differs from its copy by now. That is not known on a GPU.
  bool has_changed(const Storage& storage) const;
  /// A list as `Module::call_with_gradients` gives it. The weights are on the module's device.
  Value gradients(const Value& weights) const;

 private:
  std::unique_ptr<Module> module_;
  std::string method_;
  Generator generator_ = random_generator();
  Value arguments_;
  DeepCopier::Storages copies_;
};

}  // namespace relight
