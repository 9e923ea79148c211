#pragma once

// NVIDIA's libraries are opened at run time, so that one binary runs with or without them.

#include <functional>
#include <initializer_list>
#include <string>

#include "runtime/support/error.h"

namespace relight::cuda {

/// The toolkit's folder, which need not exist.
std::string cuda_home();

/// A kernel calls a function of the CUDA toolkit's library, which is not there.
struct MissingLibdevice : Error {
  using Error::Error;
};

/// A shared library whose functions return a status, which is 0 for success. It is never closed.
class Library {
 public:
  /// Opens the first of the names that exists. Fails if none does.
  Library(std::initializer_list<std::string> names, int out_of_memory_status,
          std::function<std::string(int)> describe);

  void* symbol(const char* name) const;
  [[noreturn]] void fail_with(int status, const char* function) const;

 private:
  void* handle_ = nullptr;
  int out_of_memory_status_;
  std::function<std::string(int)> describe_;
};

/// One function of a `Library`. A call fails with an `Error`, which may be `OutOfMemory`, unless it
/// succeeds.
template <class... Parameters>
class Entry {
 public:
  Entry(const Library& library, const char* name)
      : library_(library),
        name_(name),
        function_(reinterpret_cast<int (*)(Parameters...)>(library.symbol(name))) {}

  void operator()(Parameters... arguments) const { check(attempt(arguments...)); }
  [[nodiscard]] int attempt(Parameters... arguments) const { return function_(arguments...); }
  void check(int status) const {
    if (status != 0) library_.fail_with(status, name_);
  }

 private:
  const Library& library_;
  const char* name_;
  int (*function_)(Parameters...);
};

}  // namespace relight::cuda
