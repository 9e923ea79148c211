#pragma once

// What every function of the C interface needs: handles for values, and statuses for exceptions.

#include <cfenv>

#include <relight/relight.h>

#include "runtime/containers.h"
#include "runtime/support/error.h"
#include "runtime/support/local_vector.h"
#include "runtime/system/system.h"
#include "runtime/value.h"

/// A handle's memory comes from the thread's cache, so a warm call makes its handles without
/// allocating.
// NOLINTNEXTLINE(readability-identifier-naming): C's name for it.
struct relight_value final : relight::RefCounted {
  explicit relight_value(relight::Value held) : value(std::move(held)) {}

  const relight::Value value;
};

namespace relight::api {

/// Turns the exception that is being handled into a status, and keeps its message.
relight_status status_of_exception() noexcept;

/// How many failures this thread has been told of.
uint64_t failure_count();

/// Simulation codes have floating-point exceptions raise a signal. But infinities and NaNs are
/// ordinary values to a script, and turn up in the unused lanes of a kernel.
class UntrappedFloats {
 public:
  UntrappedFloats() {
    if (has_traps_) feholdexcept(&hosts_);
  }
  UntrappedFloats(const UntrappedFloats&) = delete;
  UntrappedFloats& operator=(const UntrappedFloats&) = delete;
  ~UntrappedFloats() {
    if (has_traps_) fesetenv(&hosts_);
  }

 private:
  const bool has_traps_ = os::traps_float_exceptions();
  fenv_t hosts_;
};

template <class Body>
relight_status guarded(const Body& body) noexcept {
  const UntrappedFloats untrapped;
  try {
    body();
    return RELIGHT_OK;
  } catch (...) {
    return status_of_exception();
  }
}

template <class T>
T* required(T* pointer, const char* name) {
  check(pointer != nullptr, "'{}' is NULL", name);
  return pointer;
}

/// Stores what `make` returns.
template <class Result, class Make>
relight_status give(Result* result, const Make& make) noexcept {
  return guarded([&] {
    check(result != nullptr, "the pointer for the result is NULL");
    *result = make();
  });
}

const Value& value_of(const relight_value* handle);
relight_value* handle_of(Value value);

template <class Make>
relight_status give_value(relight_value** result, const Make& make) noexcept {
  return give(result, [&] { return handle_of(make()); });
}

using Values = LocalVector<Value, 8>;
Values values_of(relight_value* const* handles, size_t count);

template <class Entries>
Value dict_of(const Entries& entries) {
  const Ref<Dict> dict = make_ref<Dict>();
  for (const auto& [name, value] : entries) dict->set(name, value);
  return dict;
}

}  // namespace relight::api
