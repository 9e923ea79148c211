#include "runtime/cuda/gpu.h"

#include <array>
#include <tuple>

#include "runtime/support/error.h"

namespace relight::cuda {
namespace {

constexpr int least_compute_capability = 75;

/// Lets this thread load code although the host is capturing a graph on another.
class RelaxedCapture {
 public:
  explicit RelaxedCapture(const Driver& driver) : driver_(driver) {
    driver.exchange_capture_mode(&mode_);
  }
  RelaxedCapture(const RelaxedCapture&) = delete;
  RelaxedCapture& operator=(const RelaxedCapture&) = delete;
  ~RelaxedCapture() { std::ignore = driver_.exchange_capture_mode.attempt(&mode_); }

 private:
  const Driver& driver_;
  CaptureMode mode_ = CaptureMode::relaxed;
};

}  // namespace

const Gpu& Gpu::get() {
  try {
    static const Gpu* const gpu = new Gpu();
    return *gpu;
  } catch (const Error& error) {
    fail("there is no GPU to use: {}", error.what());
  }
}

Gpu::Gpu() {
  driver_.init(0);
  int device = 0;
  driver_.get_device(&device, 0);
  int major = 0;
  int minor = 0;
  driver_.get_attribute(&major, Attribute::major_capability, device);
  driver_.get_attribute(&minor, Attribute::minor_capability, device);
  compute_capability_ = 10 * major + minor;
  check(compute_capability_ >= least_compute_capability,
        "the device has compute capability {}.{}, and relight needs 7.5 or higher", major, minor);
  driver_.retain_primary_context(&context_, device);
  was_opened = true;
}

Gpu::Current::Current(const Gpu& gpu) : driver_(gpu.driver_) { driver_.push_context(gpu.context_); }

Gpu::Current::~Current() {
  // This fails only once the driver is shutting down, or has reported a fault already.
  ContextHandle popped = nullptr;
  std::ignore = driver_.pop_context.attempt(&popped);
}

FunctionHandle Gpu::load(const std::string& ptx, const char* entry) const {
  const Current current(*this);
  const RelaxedCapture relaxed(driver_);
  std::array<char, 2048> log{};
  std::array options = {JitOption::error_log, JitOption::error_log_size};
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the driver takes a size in a pointer's place.
  std::array<void*, 2> values = {log.data(), reinterpret_cast<void*>(log.size() - 1)};
  ModuleHandle module = nullptr;
  if (const int status = driver_.load_module.attempt(&module, ptx.c_str(), options.size(),
                                                     options.data(), values.data())) {
    if (status == out_of_memory_status) driver_.load_module.check(status);
    fail("the CUDA driver cannot load a kernel: {} {}", driver_.describe(status), log.data());
  }
  FunctionHandle function = nullptr;
  driver_.get_function(&function, module, entry);
  return function;
}

}  // namespace relight::cuda
