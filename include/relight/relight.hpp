#pragma once

// relight's C++ interface. It is inline over the C interface, where each function's contract
// stands, so it suits any compiler and standard library of C++17 or later. Failures throw `Error`.

#include <cstddef>
#include <cstdint>
#include <exception>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <relight/relight.h>
#include <relight/value.hpp>

namespace relight {
inline namespace v1 {

enum class Jit : relight_jit {
  background = RELIGHT_JIT_BACKGROUND,
  blocking = RELIGHT_JIT_BLOCKING,
  off = RELIGHT_JIT_OFF,
};

struct Operator {
  /// The signature in PyTorch's notation: `audio::gate(Tensor x, float floor=0.1) -> Tensor`.
  std::string schema;
  /// Gets every argument, and gives several results as a tuple. It may throw.
  std::function<Value(Span<Value>)> run;
};

/// Later releases add fields only at the end.
struct Options {
  Jit jit = Jit::background;
  /// The threads that one kernel may use, the caller included. 0 means one for each core.
  int threads = 0;
  /// Whether no weight stays in the file's pages.
  bool copy_weights = false;
  Device device = Device::cpu;
  /// A `CUstream` of the GPU. Null is its default stream.
  void* cuda_stream = nullptr;
  /// The folder for compiled kernels. Leave it unset for the usual one, or make it empty for none.
  std::optional<std::filesystem::path> cache_folder = {};
  /// The most bytes that the tensors of the module and its clones may hold. 0 means no limit.
  size_t memory_limit = 0;
  std::vector<Operator> operators = {};
  /// The most seconds for each call, and for the scripts that loading runs. 0 means no limit.
  double time_limit = 0;
  /// The GPU's number.
  int cuda_device = 0;
  /// Whether relight's own kernels use tensor cores for 16-bit floats.
  bool tensor_cores = false;
  /// Whether a call on a GPU returns without learning of a bad index. A later wait then reports it.
  bool defer_index_errors = false;
  /// A pack that `relight compile` has made for this model. Leave it empty for none.
  std::filesystem::path precompiled = {};
};

/// Seeds this thread's generator, so that its calls draw what PyTorch's CPU kernels draw after
/// `torch.manual_seed`.
inline void manual_seed(uint64_t seed) { relight_manual_seed(seed); }

/// Gives back the memory on GPUs that modules keep for their later calls.
inline void trim_gpu_memory() { relight_trim_gpu_memory(); }

/// A method's or an attribute's name, for the length of a call. It never allocates.
class Name {
 public:
  Name(const char* text) : text_(text) {}
  Name(const std::string& text) : text_(text.c_str()) {}

  const char* c_str() const { return text_; }

 private:
  const char* text_;
};

/// A list with the schema of each operator.
inline Value operators() {
  return Value::adopt(detail::result_of<relight_value*>(relight_operators));
}

/// Runs one operator, as in `call_operator("aten::add", {x, 1})`.
inline Value call_operator(Name name, Span<Value> arguments) {
  return Value::adopt(detail::result_of<relight_value*>(
      relight_call_operator, name.c_str(), detail::handles(arguments), arguments.size()));
}

/// A call's result, and a list with the gradient for each marked tensor among its arguments.
struct Differentiated {
  Value result;
  Value gradients;
};

/// A call's result, and a way to its gradients. It holds copies of all that the call has read.
class Pullback {
 public:
  const Value& result() const { return result_; }
  /// Takes what `Module::call_with_gradients` does, any number of times.
  Value gradients(const Value& weights = {}, std::optional<void*> cuda_stream = {}) const {
    return Value::adopt(detail::result_of<relight_value*>(
        relight_pull_back, handle_.get(), weights.handle(), cuda_stream ? &*cuda_stream : nullptr));
  }

 private:
  friend class Module;

  Pullback(Value result, relight_pullback* made, std::shared_ptr<const void> operators)
      : result_(std::move(result)),
        operators_(std::move(operators)),
        handle_(made, relight_free_pullback) {}

  Value result_;
  std::shared_ptr<const void> operators_;
  std::unique_ptr<relight_pullback, void (*)(relight_pullback*)> handle_;
};

/// A loaded model. Many threads may use one at once. Calls of methods that write state take turns.
class Module {
 public:
  static Module load(const std::filesystem::path& path, const Options& options = {}) {
    return load_with(options, relight_load, path.c_str());
  }
  static Module load_memory(const void* bytes, size_t size, const Options& options = {}) {
    return load_with(options, relight_load_memory, bytes, size);
  }

  /// Shares the weights, the compiled code and the options, and copies the state.
  Module clone() const {
    return {detail::result_of<relight_module*>(relight_clone, handle()), operators_};
  }

  /// Calls `forward`, between the module's hooks if it has any.
  template <class... Arguments>
  Value operator()(const Arguments&... arguments) {
    return call(nullptr, {Value(arguments)...});
  }
  Value call(Name method, Span<Value> arguments = {}) {
    return ask(relight_call, method.c_str(), detail::handles(arguments), arguments.size());
  }
  /// Gives results that the caller's `CUstream` orders, and joins a graph that it is capturing.
  Value call_on_stream(Name method, Span<Value> arguments, void* cuda_stream) {
    return ask(relight_call_on_stream, method.c_str(), detail::handles(arguments), arguments.size(),
               cuda_stream);
  }
  /// Also differentiates the weighted sum of the result. `weights` has the form of the result, with
  /// a tensor or a number for each tensor that counts. A result that is one number needs none.
  Differentiated call_with_gradients(Name method, Span<Value> arguments, const Value& weights = {},
                                     std::optional<void*> cuda_stream = {}) {
    relight_value* result = nullptr;
    Value gradients =
        ask(relight_call_with_gradients, method.c_str(), detail::handles(arguments),
            arguments.size(), weights.handle(), cuda_stream ? &*cuda_stream : nullptr, &result);
    return {Value::adopt(result), std::move(gradients)};
  }
  /// For a host that knows the weights only once it has the result.
  Pullback call_with_pullback(Name method, Span<Value> arguments,
                              std::optional<void*> cuda_stream = {}) {
    relight_value* result = nullptr;
    auto* pullback = detail::result_of<relight_pullback*>(
        relight_call_with_pullback, handle(), method.c_str(), detail::handles(arguments),
        arguments.size(), cuda_stream ? &*cuda_stream : nullptr, &result);
    return {Value::adopt(result), pullback, operators_};
  }

  /// Waits for the module's work on a GPU, and throws for a bad index whose error was deferred.
  void synchronize() { detail::check(relight_synchronize(handle())); }
  /// Writes each tensor and number of the result, in order, to one of the tensors in `outputs`.
  void call_into(Name method, Span<Value> arguments, Span<Value> outputs) {
    detail::check(relight_call_into(handle(), method.c_str(), detail::handles(arguments),
                                    arguments.size(), detail::handles(outputs), outputs.size()));
  }

  /// Returns once calls like this one run compiled code, and this thread has the memory for them.
  void warm_up(Name method, Span<Value> arguments = {}) {
    detail::check(
        relight_warm_up(handle(), method.c_str(), detail::handles(arguments), arguments.size()));
  }
  void allow_compilation(bool allowed) {
    detail::check(relight_allow_compilation(handle(), allowed));
  }
  /// Makes the calls that are under way throw an `Error` with `RELIGHT_INTERRUPTED`. Any thread may
  /// call it.
  void cancel() { detail::check(relight_cancel(handle())); }
  void set_time_limit(double seconds) { detail::check(relight_set_time_limit(handle(), seconds)); }

  /// Ends training mode for good, in all submodules and later clones.
  void eval() { detail::check(relight_eval(handle())); }

  /// An attribute goes by a name such as `encoder.0.weight`.
  Value get(Name attribute) const { return ask(relight_get_attribute, attribute.c_str()); }
  void set(Name attribute, const Value& value) {
    detail::check(relight_set_attribute(handle(), attribute.c_str(), value.handle()));
  }
  /// Sets each entry of a dict by name. A call sees all of the change or none.
  void set_all(const Value& dict) {
    detail::check(relight_set_attributes(handle(), dict.handle()));
  }
  /// The attributes that were set or that a method may write, in the format of `torch.save`.
  std::string save_state() const { return ask(relight_save_state).as_string(); }
  /// Takes what `save_state` gave, or a saved `state_dict`. A call sees all of the change or none.
  void load_state(std::string_view bytes) {
    detail::check(relight_load_state(handle(), bytes.data(), bytes.size()));
  }

  std::vector<std::string> methods() const {
    const Value list = ask(relight_methods);
    std::vector<std::string> names(list.size());
    for (size_t index = 0; index < names.size(); ++index) names[index] = list[index].as_string();
    return names;
  }
  /// A list of the tuples `(name, type)` and `(name, type, default)`.
  Value parameters(Name method) const { return ask(relight_parameters, method.c_str()); }
  Value named_tuples(Name method) const { return ask(relight_named_tuples, method.c_str()); }

  // Each of these is a dict by name.
  Value members() const { return ask(relight_members); }
  Value attributes() const { return ask(relight_attributes); }
  Value extra_files() const { return ask(relight_extra_files); }
  Value statistics() const { return ask(relight_statistics); }

  /// The module's handle in the C interface.
  relight_module* handle() const { return handle_.get(); }

 private:
  using Operators = std::shared_ptr<std::vector<Operator>>;

  Module(relight_module* loaded, Operators operators)
      : operators_(std::move(operators)), handle_(loaded, relight_unload) {}

  template <class Function, class... Arguments>
  Value ask(Function function, Arguments... arguments) const {
    return Value::adopt(detail::result_of<relight_value*>(function, handle(), arguments...));
  }

  template <class Function, class... Arguments>
  static Module load_with(const Options& options, Function function, Arguments... arguments) {
    auto operators = std::make_shared<std::vector<Operator>>(options.operators);
    std::vector<relight_operator> table;
    for (Operator& op : *operators) table.push_back({op.schema.c_str(), run_operator, &op});

    relight_options plain{};
    plain.size = sizeof(plain);
    plain.jit = static_cast<relight_jit>(options.jit);
    plain.threads = options.threads;
    plain.copy_weights = options.copy_weights ? 1 : 0;
    plain.device = static_cast<relight_device>(options.device);
    plain.cuda_stream = options.cuda_stream;
    plain.cache_folder = options.cache_folder ? options.cache_folder->c_str() : nullptr;
    plain.memory_limit = options.memory_limit;
    plain.operators = table.data();
    plain.operator_count = table.size();
    plain.time_limit = options.time_limit;
    plain.cuda_device = options.cuda_device;
    if (options.tensor_cores) plain.cuda_flags |= RELIGHT_TENSOR_CORES;
    if (options.defer_index_errors) plain.cuda_flags |= RELIGHT_DEFER_INDEX_ERRORS;
    if (!options.precompiled.empty()) plain.precompiled = options.precompiled.c_str();
    return {detail::result_of<relight_module*>(function, arguments..., &plain), operators};
  }

  static relight_status run_operator(void* op, relight_value* const* arguments, size_t count,
                                     relight_value** result) {
    try {
      const Span<Value> values(reinterpret_cast<const Value*>(arguments), count);
      *result = relight_retain(static_cast<Operator*>(op)->run(values).handle());
      return RELIGHT_OK;
    } catch (const Error& error) {
      relight_fail(error.what());
      return error.status();
    } catch (const std::exception& error) {
      return relight_fail(error.what());
    } catch (...) {
      return relight_fail("the operator threw something that is no std::exception");
    }
  }

  Operators operators_;
  std::unique_ptr<relight_module, void (*)(relight_module*)> handle_;
};

}  // namespace v1
}  // namespace relight
