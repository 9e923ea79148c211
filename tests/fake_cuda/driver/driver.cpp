#include "tests/fake_cuda/driver/driver.h"

#include <atomic>
#include <cstdio>
#include <new>

namespace fake_cuda {

Handle fresh_handle() {
  static std::atomic<uintptr_t> next = 0x10000;
  return Handle{next += 16};
}

ThreadState& this_thread() {
  thread_local ThreadState state;
  return state;
}

Driver& driver() {
  static auto* const instance = new Driver;
  return *instance;
}

void Driver::check_initialized() const {
  require(settings.has_value(), Status::not_initialized, "cuInit has not succeeded");
}

void Driver::check_device(int ordinal) const {
  check_initialized();
  require(ordinal >= 0 && ordinal < settings->device_count, Status::invalid_device,
          "there is no device {}", ordinal);
}

std::optional<int> Driver::find_device(const std::function<bool(Context&)>& test) const {
  for (int ordinal = 0; ordinal < Settings::most_devices; ++ordinal) {
    if (devices[ordinal].context && test(*devices[ordinal].context)) return ordinal;
  }
  return std::nullopt;
}

Context& Driver::current_context() const {
  check_initialized();
  require(this_thread().pushes > 0, Status::invalid_context, "the thread has no current context");
  Context* context = devices[this_thread().stack[this_thread().pushes - 1]].context.get();
  require(context != nullptr, Status::context_is_destroyed, "the current context was released");
  context->check_health();
  return *context;
}

std::optional<int> Driver::injected_status(std::string_view function) {
  const auto found = injected_failures.find(function);
  if (found == injected_failures.end() || --found->second.calls_left > 0) return std::nullopt;
  return injected_failures.extract(found).mapped().status;
}

int run_entry_point(std::string_view function, const std::function<void()>& body,
                    int (*translate)(Status)) {
  const std::lock_guard lock(driver().mutex);
  if (const std::optional<int> status = driver().injected_status(function)) return *status;
  try {
    body();
    return translate(Status::success);
  } catch (const Error& error) {
    if (*error.what() != '\0') {
      std::fputs(message("fake CUDA: {}: {}\n", function, error.what()).c_str(), stderr);
    }
    return translate(error.status);
  } catch (const std::bad_alloc&) {
    return translate(Status::out_of_memory);
  }
}

Status enter(std::string_view function, const std::function<void()>& body) {
  return Status{
      run_entry_point(function, body, [](Status status) { return static_cast<int>(status); })};
}

Status enter(std::string_view function, const std::function<void(Context&)>& body) {
  return enter(function, [&] { body(driver().current_context()); });
}

}  // namespace fake_cuda
