#include "runtime/cuda/library.h"

#include <cstdlib>

#include <dlfcn.h>

namespace relight::cuda {

std::string cuda_home() {
  const char* home = std::getenv("CUDA_HOME");
  return home != nullptr ? home : "/usr/local/cuda";
}

Library::Library(std::initializer_list<std::string> names, int out_of_memory_status,
                 std::function<std::string(int)> describe)
    : out_of_memory_status_(out_of_memory_status), describe_(std::move(describe)) {
  for (const std::string& name : names) {
    handle_ = dlopen(name.c_str(), RTLD_NOW | RTLD_LOCAL);
    if (handle_ != nullptr) return;
  }
  fail("{}", dlerror());
}

void* Library::symbol(const char* name) const {
  void* address = dlsym(handle_, name);
  if (address == nullptr) fail("{}", dlerror());
  return address;
}

void Library::fail_with(int status, const char* function) const {
  const std::string message = fmt::format("{} failed: {}", function, describe_(status));
  if (status == out_of_memory_status_) throw OutOfMemory(message);
  throw Error(message);
}

}  // namespace relight::cuda
