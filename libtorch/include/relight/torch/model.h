#pragma once

#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

#include <relight/torch/conversions.h>

namespace relight::libtorch {

/// A loaded file, which a `torch::jit::Module` shares with its copies and its submodules.
class Model {
 public:
  struct Member {
    std::string name;
    /// As `relight_members` has it.
    std::string kind;
  };

  static relight_options options_for(c10::Device device) {
    relight_options options{};
    options.size = sizeof(options);
    options.threads = ask<int32_t>(relight_get_eager_threads);
    options.device = device.is_cuda() ? RELIGHT_CUDA : RELIGHT_CPU;
    options.cuda_device = std::max<int32_t>(device.index(), 0);
    return options;
  }

  /// Takes the module over.
  Model(relight_module* module, c10::Device device)
      : module_(module, relight_unload), device_(device) {
    const Value all = ask_value(relight_members, module);
    for (size_t index = 0; index < all.size(); ++index) {
      members_.push_back({all.key(index).as_string(), all[index].as_string()});
      kinds_.emplace(members_.back().name, members_.back().kind);
    }
  }

  relight_module* handle() const { return module_.get(); }
  c10::Device device() const { return device_; }
  const std::vector<Member>& members() const { return members_; }
  /// Is empty for a name that the model lacks.
  std::string_view kind_of(const std::string& name) const {
    const auto found = kinds_.find(name);
    return found != kinds_.end() ? found->second : std::string_view();
  }

  Model copy(c10::Device device, std::optional<c10::ScalarType> dtype = {}) const {
    const relight_options options = options_for(device);
    return {ask<relight_module*>(
                relight_copy, handle(), &options,
                dtype ? static_cast<relight_dtype>(*dtype) : relight_dtype{RELIGHT_SAME_DTYPE}),
            device};
  }

  c10::IValue call(const std::string& method, const std::vector<c10::IValue>& arguments) const {
    const std::vector<Value> values = values_of(arguments);
    const Value result = ask_value(relight_call_recorded, handle(), method.c_str(),
                                   detail::handles(values), values.size());
    for (size_t index = 0; index < values.size(); ++index) {
      const c10::IValue& argument = arguments[index];
      if (argument.isTuple() || argument.isList() || argument.isGenericDict())
        take_over_writes(argument, ivalue_of(values[index]));
    }
    return ivalue_of(result);
  }

 private:
  std::unique_ptr<relight_module, void (*)(relight_module*)> module_;
  c10::Device device_;
  std::vector<Member> members_;
  std::unordered_map<std::string, std::string> kinds_;
};

}  // namespace relight::libtorch
