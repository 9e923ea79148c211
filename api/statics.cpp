// A process may exit while the compiler's thread, or one of the host's, still runs in the library.
// So its statics, and LLVM's, are never destroyed: the linker sends their registration here.

// NOLINTNEXTLINE(readability-identifier-naming): the linker's name.
extern "C" int __wrap___cxa_atexit(void (*)(void*), void*, void*) { return 0; }
