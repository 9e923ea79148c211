#include "runtime/cuda/gpu.h"

#include <map>
#include <tuple>

namespace relight::cuda {
namespace {

constexpr int least_compute_capability = 75;

}  // namespace

const Driver& Driver::get() {
  static const Driver* const driver = [] {
    auto opened = std::make_unique<Driver>();
    opened->init(0);
    return opened.release();
  }();
  return *driver;
}

const Gpu& Gpu::get(int ordinal) {
  static std::mutex mutex;
  static auto& gpus = *new std::map<int, const Gpu*>();
  const std::lock_guard lock(mutex);
  if (const auto found = gpus.find(ordinal); found != gpus.end()) return *found->second;
  try {
    const Gpu* gpu = new Gpu(ordinal);
    return *(gpus[ordinal] = gpu);
  } catch (const Error& error) {
    if (ordinal == 0) fail("there is no GPU to use: {}", error.what());
    fail("there is no GPU {} to use: {}", ordinal, error.what());
  }
}

int Gpu::count() {
  int found = 0;
  try {
    for (int device = 0; Driver::get().get_device.attempt(&device, found) == 0;) ++found;
  } catch (const Error&) {
    return 0;
  }
  return found;
}

const Gpu& Gpu::holding(const void* address) {
  int ordinal = 0;
  const int status = Driver::get().get_pointer_attribute.attempt(
      &ordinal, PointerAttribute::device_ordinal, address);
  check(status == 0, "the tensor's data is not in the memory of a GPU");
  return get(ordinal);
}

Gpu::Gpu(int ordinal) : ordinal_(ordinal) {
  int device = 0;
  driver_.get_device(&device, ordinal);
  int major = 0;
  int minor = 0;
  driver_.get_attribute(&major, Attribute::major_capability, device);
  driver_.get_attribute(&minor, Attribute::minor_capability, device);
  compute_capability_ = 10 * major + minor;
  check(compute_capability_ >= least_compute_capability,
        "the device has compute capability {}.{}, and relight needs 7.5 or higher", major, minor);
  driver_.retain_primary_context(&context_, device);
  const Current current(*this);
  driver_.create_stream(&side_stream_, non_blocking_stream);
  driver_.create_event(&event_, event_without_timing);
  last_opened = this;
}

// These calls fail only once the driver is shutting down or has reported a fault. The next call
// that matters then fails too.
Gpu::Current::Current(const Gpu& gpu) noexcept
    : driver_(gpu.driver_), is_pushed_(driver_.push_context.attempt(gpu.context_) == 0) {
  std::ignore = driver_.exchange_capture_mode.attempt(&outer_mode_);
}

Gpu::Current::~Current() {
  std::ignore = driver_.exchange_capture_mode.attempt(&outer_mode_);
  ContextHandle popped = nullptr;
  if (is_pushed_) std::ignore = driver_.pop_context.attempt(&popped);
}

bool Gpu::owns(StreamHandle stream) const {
  ContextHandle context = nullptr;
  driver_.get_stream_context(stream, &context);
  return context == context_;
}

GraphHandle Gpu::capture_on(StreamHandle stream) const {
  CaptureStatus status = CaptureStatus::none;
  GraphHandle graph = nullptr;
  driver_.get_capture(stream, &status, nullptr, &graph, nullptr, nullptr);
  return status == CaptureStatus::active ? graph : nullptr;
}

void Gpu::order(StreamHandle leader, StreamHandle follower) const {
  if (leader == follower) return;
  // A wait takes the event as it is at that moment, so one event serves all.
  const std::lock_guard lock(event_mutex_);
  driver_.record_event(event_, leader);
  driver_.wait_for_event(follower, event_, 0);
}

}  // namespace relight::cuda
