// Runs on a real GPU where there is one, and otherwise starts again with the stand-in driver.

#include <cstdlib>
#include <filesystem>

#include <gtest/gtest.h>
#include <unistd.h>

#include "runtime/cuda/gpu.h"
#include "runtime/support/error.h"
#include "tests/support/device.h"

namespace {

void start_again_on_stand_in(char** words) {
  const std::filesystem::path program = std::filesystem::read_symlink("/proc/self/exe");
  const std::string stand_in = program.parent_path() / "fake-cuda";
  const char* libraries = std::getenv("LD_LIBRARY_PATH");
  if (libraries != nullptr && libraries == stand_in) return;
  setenv("LD_LIBRARY_PATH", stand_in.c_str(), 1);
  execv(program.c_str(), words);
}

}  // namespace

int main(int count, char** words) {
  try {
    relight::cuda::Gpu::get();
  } catch (const relight::Error& error) {
    start_again_on_stand_in(words);
    fmt::print(stderr, "{}\n", error.what());
    return EXIT_FAILURE;
  }
  relight::tested_device = relight::Device::cuda;
  testing::InitGoogleTest(&count, words);
  return RUN_ALL_TESTS();
}
