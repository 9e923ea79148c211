#pragma once

// Python's lock, and the Python code that runs during a call: operators and the handlers of
// signals.

#include <exception>

#include <nanobind/nanobind.h>
#include <relight/relight.hpp>

#include "python/values.h"

namespace relight::python {

/// While it lives, this thread has let go of the GIL.
class WithoutGil {
 public:
  /// The converter is that of the call which is about to be made, if there is one.
  explicit WithoutGil(const Converter* call);
  WithoutGil(const WithoutGil&) = delete;
  WithoutGil& operator=(const WithoutGil&) = delete;
  ~WithoutGil();

  const Converter* const converter;
  /// What Python code has raised meanwhile.
  std::exception_ptr raised;

 private:
  WithoutGil* const outer_;
  const bool handles_signals_;
  PyThreadState* const state_;
};

/// Where Python code ends the work by an exception, this throws that very one.
template <class Work>
auto without_gil(const Work& work, const Converter* converter = nullptr) {
  WithoutGil released(converter);
  try {
    return work();
  } catch (const Error&) {
    if (released.raised) std::rethrow_exception(released.raised);
    throw;
  }
}

/// It only borrows the function, so that the garbage collector sees all that keeps that alive.
Operator python_operator(std::string schema, nb::handle function, std::optional<GpuPlace> gpu);

}  // namespace relight::python
