#include "runtime/cuda/code.h"

#include <array>
#include <tuple>

#include "runtime/cuda/stream.h"

namespace relight::cuda {

Code::Code(const Gpu& gpu, const std::string& ptx, std::vector<Function> functions) : Code(gpu) {
  const Driver& driver = gpu.driver();
  const Gpu::Current current(gpu);
  std::array<char, 2048> log{};
  std::array options = {JitOption::error_log, JitOption::error_log_size};
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the driver takes a size in a pointer's place.
  std::array<void*, 2> values = {log.data(), reinterpret_cast<void*>(log.size() - 1)};
  if (const int status = driver.load_module.attempt(&module_, ptx.c_str(), options.size(),
                                                    options.data(), values.data())) {
    module_ = nullptr;
    if (status == out_of_memory_status) driver.load_module.check(status);
    fail("the CUDA driver cannot load a kernel: {} {}", driver.describe(status), log.data());
  }
  functions_ = std::move(functions);
  for (Function& function : functions_) {
    driver.get_function(&function.handle, module_, function.name.c_str());
    function.code = this;
  }
}

Code::~Code() {
  if (module_ == nullptr) return;
  const Gpu::Current current(gpu_);
  // The driver does not promise to wait for the launches that are under way.
  Stream::wait_for_all(gpu_);
  std::ignore = gpu_.driver().unload_module.attempt(module_);
}

}  // namespace relight::cuda
