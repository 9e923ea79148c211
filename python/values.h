#pragma once

#include <vector>

#include <nanobind/nanobind.h>
#include <relight/relight.hpp>

namespace relight::python {

namespace nb = nanobind;

/// An instance of a script's class, which Python can only pass back.
struct Object {
  Value value;
};

/// Converts the values of one call. It gives torch tensors if it was given any, and else NumPy's.
class Converter {
 public:
  explicit Converter(void* cuda_stream) : cuda_stream_(cuda_stream) {}

  Value from_python(nb::handle object);
  std::vector<Value> from_each(nb::handle iterable);
  nb::object to_python(const Value& value) const;

 private:
  Value from_container(nb::handle container);
  nb::object to_container(const Value& value) const;

  void* cuda_stream_;
  bool gives_torch_ = false;
};

}  // namespace relight::python
