// Where the linker sends three functions in the shared library, as cmake/linux.cmake asks it to.
// A program that is linked otherwise never refers to this file.

#include <algorithm>
#include <cstddef>
#include <new>

#include "runtime/memory/recycling.h"

using relight::Recycling;

// NOLINTBEGIN(readability-identifier-naming): the linker's names.
extern "C" {

// A process may exit while the compiler's thread, or one of the host's, still runs in the library.
// So its statics, and LLVM's, are never destroyed.
int __wrap___cxa_atexit(void (*)(void*), void*, void*) { return 0; }

// These are `operator new(size_t)` and `operator delete(void*, size_t)`.
void* __real__Znwm(size_t size);

void* __wrap__Znwm(size_t size) {
  size = std::max(size, Recycling::smallest_block);
  void* block = Recycling::take(size);
  return block != nullptr ? block : __real__Znwm(size);
}

void __wrap__ZdlPvm(void* block, size_t size) noexcept {
  if (!Recycling::keep(block, std::max(size, Recycling::smallest_block))) operator delete(block);
}
}
// NOLINTEND(readability-identifier-naming)
