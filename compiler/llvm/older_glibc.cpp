// Debian's LLVM calls this one function of glibc 2.36, for the names of temporary files. With a
// definition of its own, a program also starts on Ubuntu 22.04.

#include <cstdint>
#include <random>

extern "C" uint32_t arc4random() noexcept { return std::random_device()(); }
