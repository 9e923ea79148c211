#pragma once

// `torch::jit::Module` and its methods.

#include <algorithm>
#include <functional>
#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

#include <relight/torch/model.h>

namespace torch::jit {
inline namespace on_relight {

using IValue = c10::IValue;
using Stack = std::vector<IValue>;
using Kwargs = std::unordered_map<std::string, IValue>;
using ExtraFilesMap = std::unordered_map<std::string, std::string>;

/// relight shows a host no graph. This is only for those that hand one back to be optimized.
struct Graph {};

template <class T>
struct Named {
  std::string name;
  T value;
};
using NameValue = Named<IValue>;
using NameTensor = Named<Tensor>;
using NameModule = Named<Module>;

struct Method {
  Method(std::shared_ptr<relight::libtorch::Model> model, const std::string& prefix,
         std::string name)
      : model_(std::move(model)), path_(prefix + name), name_(std::move(name)) {}

  const std::string& name() const { return name_; }
  std::shared_ptr<Graph> graph() const { return std::make_shared<Graph>(); }
  /// It counts the module too.
  size_t num_inputs() const { return parameters().size() + 1; }

  IValue operator()(Stack arguments, const Kwargs& keywords = {}) const {
    if (!keywords.empty()) bind(keywords, arguments);
    return model_->call(path_, arguments);
  }

 private:
  relight::Value parameters() const {
    return relight::libtorch::ask_value(relight_parameters, model_->handle(), path_.c_str());
  }

  void bind(Kwargs keywords, Stack& arguments) const {
    const relight::Value all = parameters();
    while (arguments.size() < all.size()) {
      const relight::Value parameter = all[arguments.size()];
      const auto given = keywords.extract(parameter[0].as_string());
      TORCH_CHECK(given || parameter.size() == 3, name_, "() is missing value for argument '",
                  parameter[0].as_string(), "'");
      arguments.push_back(given ? given.mapped() : relight::libtorch::ivalue_of(parameter[2]));
    }
    TORCH_CHECK(keywords.empty(), name_, "() has no argument '", keywords.begin()->first,
                "' left to fill");
  }

  std::shared_ptr<relight::libtorch::Model> model_;
  std::string path_;
  std::string name_;
};

/// Copies of it are the same module.
struct Module {
  using Model = relight::libtorch::Model;

  Module() = default;
  explicit Module(Model model) : model_(std::make_shared<Model>(std::move(model))) {}

  /// The module in relight's own interface, as for `relight_warm_up`.
  relight_module* handle() const { return model().handle(); }

  // Calls

  IValue forward(Stack arguments, const Kwargs& keywords = {}) {
    return get_method("forward")(std::move(arguments), keywords);
  }
  /// Runs the module's hooks too.
  IValue operator()(Stack arguments) {
    return get_method(kind_of(with_hooks) == "method" ? with_hooks
                                                      : "forward")(std::move(arguments));
  }
  template <class... Arguments>
  IValue run_method(const std::string& name, const Arguments&... arguments) {
    return get_method(name)(Stack{IValue(arguments)...});
  }

  std::optional<Method> find_method(const std::string& name) const {
    return kind_of(name) == "method" ? std::optional(Method(model_, prefix_, name)) : nullopt;
  }
  Method get_method(const std::string& name) const {
    TORCH_CHECK(kind_of(name) == "method", "Method '", name, "' is not defined.");
    return {model_, prefix_, name};
  }
  std::vector<Method> get_methods() const {
    std::vector<Method> methods;
    for (const std::string& name : names_of("method", false)) {
      if (name != with_hooks) methods.push_back(get_method(name));
    }
    return methods;
  }

  // Attributes

  bool hasattr(const std::string& name) const {
    return !kind_of(name).empty() && kind_of(name) != "method";
  }
  IValue attr(const std::string& name) const {
    TORCH_CHECK(hasattr(name), "the module does not have a field with name '", name, "'");
    if (kind_of(name) == "module") return Module(model_, prefix_ + name + ".");
    return relight::libtorch::ivalue_of(
        relight::libtorch::ask_value(relight_get_attribute, handle(), (prefix_ + name).c_str()),
        true);
  }
  IValue attr(const std::string& name, IValue otherwise) const {
    return hasattr(name) ? attr(name) : std::move(otherwise);
  }
  void setattr(const std::string& name, const IValue& value) {
    relight::libtorch::check(relight_set_attribute(handle(), (prefix_ + name).c_str(),
                                                   relight::libtorch::value_of(value).handle()));
  }

  std::vector<NameValue> named_attributes(bool recurse = true) const {
    return named<IValue>("", recurse);
  }
  std::vector<NameTensor> named_parameters(bool recurse = true) const {
    return named<Tensor>("parameter", recurse);
  }
  std::vector<NameTensor> named_buffers(bool recurse = true) const {
    return named<Tensor>("buffer", recurse);
  }
  std::vector<NameModule> named_children() const { return named<Module>("module", false); }
  std::vector<NameModule> named_modules() const {
    std::vector<NameModule> all = named<Module>("module", true);
    all.insert(all.begin(), {"", *this});
    return all;
  }
  std::vector<IValue> attributes(bool recurse = true) const {
    return unnamed(named_attributes(recurse));
  }
  std::vector<Tensor> parameters(bool recurse = true) const {
    return unnamed(named_parameters(recurse));
  }
  std::vector<Tensor> buffers(bool recurse = true) const { return unnamed(named_buffers(recurse)); }
  std::vector<Module> children() const { return unnamed(named_children()); }
  std::vector<Module> modules() const { return unnamed(named_modules()); }

  // Modes and copies

  bool is_training() const { return attr("training", true).toBool(); }
  void eval() { train(false); }
  /// Throws rather than go back to training.
  void train(bool on = true) {
    if (!on && prefix_.empty()) return relight::libtorch::check(relight_eval(handle()));
    for (Module& module : modules()) {
      if (module.is_training() != on) module.setattr("training", on);
    }
  }

  void to(Device device, bool /*non_blocking*/ = false) { convert(device, {}); }
  void to(ScalarType dtype, bool /*non_blocking*/ = false) { convert(model().device(), dtype); }
  void to(Device device, ScalarType dtype, bool /*non_blocking*/ = false) {
    convert(device, dtype);
  }

  Module clone() const { return with(model().copy(model().device())); }
  Module deepcopy() const { return clone(); }
  /// Shares the weights, and copies the state.
  Module frozen() const {
    return with(
        {relight::libtorch::ask<relight_module*>(relight_clone, handle()), model().device()});
  }

  template <class Destination>
  void save(Destination&&, const ExtraFilesMap& = {}) const {
    AT_ERROR("relight does not support Module::save");
  }

 private:
  static constexpr const char* with_hooks = "__call__";

  Module(std::shared_ptr<Model> model, std::string prefix)
      : model_(std::move(model)), prefix_(std::move(prefix)) {}

  Module with(Model model) const { return {std::make_shared<Model>(std::move(model)), prefix_}; }
  Model& model() const {
    TORCH_CHECK(model_ != nullptr, "the module has not been loaded");
    return *model_;
  }
  std::string_view kind_of(const std::string& name) const {
    return model().kind_of(prefix_ + name);
  }

  /// An empty `kind` stands for all but methods.
  std::vector<std::string> names_of(std::string_view kind, bool recurse) const {
    std::vector<std::string> names;
    for (const auto& [name, its_kind] : model().members()) {
      const bool is_wanted = kind.empty() ? its_kind != "method" : its_kind == kind;
      if (is_wanted && name.compare(0, prefix_.size(), prefix_) == 0 &&
          (recurse || name.find('.', prefix_.size()) == std::string::npos))
        names.push_back(name.substr(prefix_.size()));
    }
    return names;
  }

  template <class T>
  std::vector<Named<T>> named(std::string_view kind, bool recurse) const {
    std::vector<Named<T>> all;
    for (const std::string& name : names_of(kind, recurse)) {
      if constexpr (std::is_same_v<T, Module>) {
        all.push_back({name, attr(name).toModule()});
      } else {
        all.push_back({name, attr(name).to<T>()});
      }
    }
    return all;
  }

  template <class T>
  static std::vector<T> unnamed(const std::vector<Named<T>>& all) {
    std::vector<T> values;
    values.reserve(all.size());
    for (const Named<T>& each : all) values.push_back(each.value);
    return values;
  }

  bool has_other_floats_than(ScalarType dtype) const {
    const auto has_any = [&](const std::vector<Tensor>& weights) {
      return std::any_of(weights.begin(), weights.end(), [&](const Tensor& weight) {
        return weight.is_floating_point() && weight.scalar_type() != dtype;
      });
    };
    return has_any(parameters()) || has_any(buffers());
  }

  void convert(Device device, std::optional<ScalarType> dtype) {
    device = OptionalDeviceGuard::resolved(device);
    if (device == model().device() && !(dtype && has_other_floats_than(*dtype))) return;
    TORCH_CHECK(prefix_.empty(),
                "relight supports to() only on a whole model, and not on a submodule");
    model() = model().copy(device, dtype);
  }

  std::shared_ptr<Model> model_;
  /// The way to a submodule, such as `encoder.0.`.
  std::string prefix_;
};

namespace script {
using Module = jit::Module;
using ExtraFilesMap = jit::ExtraFilesMap;
}  // namespace script

// relight treats weights as constants anyway, so freezing only copies the state.

inline Module freeze_module(const Module& module,
                            const std::vector<std::string>& /*preserved*/ = {},
                            bool /*freezes_interfaces*/ = true,
                            bool /*preserves_parameters*/ = false) {
  return module.frozen();
}
inline Module freeze(const Module& module,
                     const std::optional<std::vector<std::string>>& /*preserved*/ = {},
                     bool /*optimize_numerics*/ = true) {
  TORCH_CHECK(!module.hasattr("training") || !module.is_training(),
              "Freezing is currently only implemented for modules in eval mode. Please call "
              ".eval() before freezing");
  return module.frozen();
}
inline Module optimize_for_inference(const Module& module,
                                     const std::vector<std::string>& /*other_methods*/ = {}) {
  return freeze(module);
}
inline void OptimizeFrozenGraph(const std::shared_ptr<Graph>&, bool /*optimize_numerics*/ = true) {}

}  // namespace on_relight
}  // namespace torch::jit

namespace c10 {
inline namespace on_relight {

inline IValue::IValue(const torch::jit::Module& module)
    : held(std::make_shared<const torch::jit::Module>(module)) {}
inline torch::jit::Module IValue::toModule() const { return *get<Module>("Module"); }

}  // namespace on_relight
}  // namespace c10
