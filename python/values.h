#pragma once

#include <optional>
#include <vector>

#include <nanobind/nanobind.h>
#include <relight/relight.hpp>

namespace relight::python {

namespace nb = nanobind;

/// An instance of a script's class, which Python can only pass back.
struct Object {
  Value value;
};

/// An array whose gradient may be taken.
struct Variable {
  nb::object array;
};

/// Where a module on a GPU works.
struct GpuPlace {
  int device;
  void* stream;
};

/// Converts the values of one call. It gives torch tensors if it was given any, and else NumPy's.
class Converter {
 public:
  explicit Converter(std::optional<GpuPlace> gpu, bool gives_torch = false)
      : gpu_(gpu), gives_torch_(gives_torch) {}

  /// The stream that orders the tensors which it has taken from torch, and those that it gives.
  void* callers_stream() const { return torch_stream_.value_or(modules_stream()); }

  Value from_python(nb::handle object);
  std::vector<Value> from_each(nb::handle iterable);
  nb::object to_python(const Value& value) const;

 private:
  Value from_container(nb::handle container);
  nb::object to_container(const Value& value) const;

  void* modules_stream() const { return gpu_ ? gpu_->stream : nullptr; }

  std::optional<GpuPlace> gpu_;
  std::optional<void*> torch_stream_;
  bool gives_torch_;
};

}  // namespace relight::python
