// `relight._native`, which only the package itself uses.

#include <cstring>
#include <optional>

#include <nanobind/nanobind.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <relight/relight.hpp>

#include "python/callbacks.h"
#include "python/values.h"

namespace relight::python {
namespace {

/// A method's name, or nothing for a call of the module itself.
using Method = std::optional<const char*>;

/// Gives gradients as the kind of array that the call was given.
class NativePullback {
 public:
  NativePullback(Pullback pullback, Converter converter)
      : pullback_(std::move(pullback)), converter_(converter) {}
  NativePullback(NativePullback&&) = default;
  // It may hold the last use of a module, which waits for the compiler's thread.
  ~NativePullback() {
    without_gil([&] { pullback_.reset(); });
  }

  nb::object gradients(nb::handle weights) const {
    Converter converter = converter_;
    const Value given = converter.from_python(weights);
    return converter.to_python(without_gil(
        [&] { return pullback_->gradients(given, converter.callers_stream()); }, &converter));
  }

 private:
  std::optional<Pullback> pullback_;
  Converter converter_;
};

class NativeModule {
 public:
  NativeModule(Module module, std::optional<GpuPlace> gpu)
      : module_(std::move(module)), gpu_(gpu) {}
  NativeModule(NativeModule&&) = default;
  // It waits for the compiler's thread.
  ~NativeModule() {
    without_gil([&] { module_.reset(); });
  }

  NativeModule clone() const {
    return {without_gil([&] { return module_->clone(); }), gpu_};
  }

  nb::object call(Method method, const nb::tuple& arguments, bool gives_torch) {
    Converter converter(gpu_, gives_torch);
    const std::vector<Value> values = converter.from_each(arguments);
    return converter.to_python(without_gil(
        [&] {
          return module_->call_on_stream(method.value_or(nullptr), values,
                                         converter.callers_stream());
        },
        &converter));
  }

  nb::tuple call_with_gradients(Method method, const nb::tuple& arguments, nb::handle weights) {
    Converter converter(gpu_);
    const std::vector<Value> values = converter.from_each(arguments);
    const Value given = converter.from_python(weights);
    const Differentiated found = without_gil(
        [&] {
          return module_->call_with_gradients(method.value_or(nullptr), values, given,
                                              converter.callers_stream());
        },
        &converter);
    return nb::make_tuple(converter.to_python(found.result), converter.to_python(found.gradients));
  }

  nb::tuple call_with_pullback(Method method, const nb::tuple& arguments) {
    Converter converter(gpu_);
    const std::vector<Value> values = converter.from_each(arguments);
    Pullback pullback = without_gil(
        [&] {
          return module_->call_with_pullback(method.value_or(nullptr), values,
                                             converter.callers_stream());
        },
        &converter);
    const nb::object result = converter.to_python(pullback.result());
    return nb::make_tuple(result, NativePullback(std::move(pullback), converter));
  }

  void warm_up(Method method, const nb::tuple& arguments) {
    Converter converter(gpu_);
    const std::vector<Value> values = converter.from_each(arguments);
    without_gil([&] { module_->warm_up(method.value_or(nullptr), values); }, &converter);
  }

  void allow_compilation(bool allowed) {
    without_gil([&] { module_->allow_compilation(allowed); });
  }

  void eval() {
    without_gil([&] { module_->eval(); });
  }

  void synchronize() {
    without_gil([&] { module_->synchronize(); });
  }
  void cancel() { module_->cancel(); }
  void set_time_limit(double seconds) { module_->set_time_limit(seconds); }

  nb::object get(const char* name, bool gives_torch) const {
    return Converter(gpu_, gives_torch).to_python(without_gil([&] { return module_->get(name); }));
  }

  void set(const nb::dict& attributes) {
    const Value values = Converter(gpu_).from_python(attributes);
    without_gil([&] { module_->set_all(values); });
  }

  nb::bytes save_state() const {
    const std::string bytes = without_gil([&] { return module_->save_state(); });
    return nb::bytes(bytes.data(), bytes.size());
  }

  void load_state(const nb::bytes& bytes) {
    const std::string_view contents(bytes.c_str(), bytes.size());
    without_gil([&] { module_->load_state(contents); });
  }

  nb::list methods() const {
    nb::list names;
    for (const std::string& name : module_->methods()) names.append(name.c_str());
    return names;
  }

  nb::object parameters(Method method) const {
    return to_python(without_gil([&] { return module_->parameters(method.value_or(nullptr)); }));
  }

  nb::object named_tuples(Method method) const {
    return to_python(without_gil([&] { return module_->named_tuples(method.value_or(nullptr)); }));
  }

  template <Value (Module::*dict)() const>
  nb::object ask() const {
    return to_python(without_gil([&] { return (*module_.*dict)(); }));
  }

 private:
  nb::object to_python(const Value& value) const { return Converter(gpu_).to_python(value); }

  std::optional<Module> module_;
  std::optional<GpuPlace> gpu_;
};

NativeModule load(const nb::bytes& source, bool is_path, int jit, int threads, bool copy_weights,
                  int device, uintptr_t cuda_stream, nb::handle cache_folder, size_t memory_limit,
                  double time_limit, int cuda_device, bool tensor_cores, bool defer_index_errors,
                  const nb::dict& operators, const nb::bytes& precompiled) {
  Options options = {.jit = static_cast<Jit>(jit),
                     .threads = threads,
                     .copy_weights = copy_weights,
                     .device = static_cast<Device>(device),
                     // NOLINTNEXTLINE(performance-no-int-to-ptr): Python has no pointers.
                     .cuda_stream = reinterpret_cast<void*>(cuda_stream),
                     .memory_limit = memory_limit,
                     .time_limit = time_limit,
                     .cuda_device = cuda_device,
                     .tensor_cores = tensor_cores,
                     .defer_index_errors = defer_index_errors,
                     .precompiled = precompiled.c_str()};
  if (!cache_folder.is_none()) options.cache_folder = nb::cast<nb::bytes>(cache_folder).c_str();
  const std::optional<GpuPlace> gpu =
      options.device == Device::cuda ? std::optional(GpuPlace{cuda_device, options.cuda_stream})
                                     : std::nullopt;
  for (const auto [schema, function] : operators)
    options.operators.push_back(python_operator(nb::cast<std::string>(schema), function, gpu));
  const char* bytes = source.c_str();
  const size_t size = source.size();
  return {without_gil([&] {
            return is_path ? Module::load(bytes, options)
                           : Module::load_memory(bytes, size, options);
          }),
          gpu};
}

const char* class_for(relight_status status) {
  if (status == RELIGHT_INTERRUPTED) return "Interrupted";
  return status == RELIGHT_OUT_OF_MEMORY ? "OutOfMemory" : "Error";
}

void raise_error(const std::exception_ptr& thrown, void* native) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Error& error) {
    const nb::object message = nb::steal(PyUnicode_DecodeUTF8(
        error.what(), static_cast<Py_ssize_t>(std::strlen(error.what())), "replace"));
    const nb::object type =
        nb::handle(static_cast<PyObject*>(native)).attr(class_for(error.status()));
    PyErr_SetObject(type.ptr(), message.ptr());
  }
}

void define(nb::module_& native) {
  // A daemon thread may still hold a module when Python exits.
  nb::set_leak_warnings(false);
  PyObject* error = PyErr_NewExceptionWithDoc(
      "relight.Error", "A script raised, or a file or an argument was refused.", PyExc_RuntimeError,
      nullptr);
  native.attr("Error") = nb::handle(error);
  native.attr("Interrupted") = nb::handle(PyErr_NewExceptionWithDoc(
      "relight.Interrupted", "A call was cancelled, or passed its time limit.", error, nullptr));
  native.attr("OutOfMemory") = nb::handle(PyErr_NewExceptionWithDoc(
      "relight.OutOfMemory", "The system or `memory_limit` granted no more.", error, nullptr));
  nb::register_exception_translator(raise_error, native.inc_ref().ptr());
  native.attr("version") = relight_version();

  // NOLINTNEXTLINE(bugprone-unused-raii): making it defines the class.
  nb::class_<Object>(native, "Object");
  nb::class_<Variable>(native, "Variable", "Marks an array as one whose gradient may be taken.")
      .def(nb::init<nb::object>(), nb::arg("array"));
  const auto weights = nb::arg("weights").none() = nb::none();
  nb::class_<NativePullback>(native, "Pullback")
      .def("__call__", &NativePullback::gradients, weights);
  const auto method = nb::arg("method").none();
  nb::class_<NativeModule>(native, "Module")
      .def("clone", &NativeModule::clone)
      .def("call", &NativeModule::call, method, nb::arg("arguments"),
           nb::arg("gives_torch") = false)
      .def("call_with_gradients", &NativeModule::call_with_gradients, method, nb::arg("arguments"),
           weights)
      .def("call_with_pullback", &NativeModule::call_with_pullback, method, nb::arg("arguments"))
      .def("warm_up", &NativeModule::warm_up, method, nb::arg("arguments"))
      .def("allow_compilation", &NativeModule::allow_compilation)
      .def("eval", &NativeModule::eval)
      .def("synchronize", &NativeModule::synchronize)
      .def("cancel", &NativeModule::cancel)
      .def("set_time_limit", &NativeModule::set_time_limit)
      .def("get", &NativeModule::get)
      .def("set", &NativeModule::set)
      .def("methods", &NativeModule::methods)
      .def("parameters", &NativeModule::parameters, method)
      .def("named_tuples", &NativeModule::named_tuples, method)
      .def("members", &NativeModule::ask<&Module::members>)
      .def("attributes", &NativeModule::ask<&Module::attributes>)
      .def("save_state", &NativeModule::save_state)
      .def("load_state", &NativeModule::load_state)
      .def("extra_files", &NativeModule::ask<&Module::extra_files>)
      .def("statistics", &NativeModule::ask<&Module::statistics>);
  native.def("operators", [] { return Converter({}).to_python(operators()); });
  native.def("manual_seed", manual_seed);
  native.def("trim_gpu_memory", [] { without_gil(trim_gpu_memory); });
  // A pickle holds the options of its release, so later ones have defaults.
  native.def("load", load, nb::arg("source"), nb::arg("is_path"), nb::arg("jit"),
             nb::arg("threads"), nb::arg("copy_weights"), nb::arg("device"), nb::arg("cuda_stream"),
             nb::arg("cache_folder").none(), nb::arg("memory_limit"), nb::arg("time_limit"),
             nb::arg("cuda_device") = 0, nb::arg("tensor_cores") = false,
             nb::arg("defer_index_errors") = false, nb::arg("operators") = nb::dict(),
             nb::arg("precompiled") = nb::bytes(""));
}

}  // namespace
}  // namespace relight::python

NB_MODULE(_native, native) { relight::python::define(native); }
