#include "python/callbacks.h"

#include <unistd.h>

namespace relight::python {
namespace {

thread_local WithoutGil* innermost = nullptr;

/// Python runs the handlers of signals on this thread alone.
bool is_main_thread() {
  thread_local const bool is_main = [] {
    const nb::object main = nb::module_::import_("threading").attr("main_thread")();
    return nb::cast<unsigned long>(main.attr("ident")) == PyThread_get_thread_ident();
  }();
  return is_main;
}

/// Python ends its daemon threads when it exits, by an unwinding that would abort the process here.
template <class Take>
auto take_gil(const Take& take) {
  try {
    return take();
  } catch (...) {
    while (true) pause();
  }
}

/// Gives false if the work raises, and keeps the exception for the caller of relight.
template <class Work>
bool run_python(const Work& work) {
  const PyGILState_STATE before = take_gil(PyGILState_Ensure);
  bool has_succeeded = true;
  try {
    work();
  } catch (const std::exception&) {
    innermost->raised = std::current_exception();
    has_succeeded = false;
  } catch (...) {
    // Python has ended this thread in the middle of the work.
    while (true) pause();
  }
  PyGILState_Release(before);
  return has_succeeded;
}

bool handle_signals(void*) {
  return run_python([] {
    if (PyErr_CheckSignals() != 0) throw nb::python_error();
  });
}

}  // namespace

WithoutGil::WithoutGil(const Converter* call)
    : converter(call),
      outer_(innermost),
      handles_signals_(call != nullptr && is_main_thread()),
      state_(PyEval_SaveThread()) {
  innermost = this;
  if (handles_signals_) relight_set_thread_check(handle_signals, nullptr);
}

WithoutGil::~WithoutGil() {
  if (handles_signals_) relight_set_thread_check(nullptr, nullptr);
  innermost = outer_;
  take_gil([&] { PyEval_RestoreThread(state_); });
}

Operator python_operator(std::string schema, nb::handle function, std::optional<GpuPlace> gpu) {
  const auto run = [function, gpu](Span<Value> arguments) {
    Value result;
    const bool has_succeeded = run_python([&] {
      Converter converter =
          innermost->converter != nullptr ? *innermost->converter : Converter(gpu);
      const nb::object given = converter.to_python(Value::tuple(arguments));
      result = converter.from_python(function(*given));
    });
    if (!has_succeeded) throw Error(RELIGHT_FAILED, "its Python function has raised");
    return result;
  };
  return {std::move(schema), run};
}

}  // namespace relight::python
