#include "runtime/cuda/library.h"

#include <dlfcn.h>

#include "runtime/error.h"

namespace relight::cuda {

Library::Library(std::initializer_list<const char*> names, std::function<std::string(int)> describe)
    : describe_(std::move(describe)) {
  for (const char* name : names) {
    handle_ = dlopen(name, RTLD_NOW | RTLD_LOCAL);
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
  fail("{} failed: {}", function, describe_(status));
}

}  // namespace relight::cuda
