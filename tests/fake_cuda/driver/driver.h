#pragma once

#include <array>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tests/fake_cuda/controls.h"
#include "tests/fake_cuda/driver/context.h"
#include "tests/fake_cuda/driver/settings.h"

namespace fake_cuda {

/// It has no destructor to run, so that the destructors of static objects can still make calls.
struct ThreadState {
  /// The devices whose contexts have been pushed. The last is current.
  std::array<int, 256> stack;
  size_t pushes = 0;
  CaptureMode capture_mode = CaptureMode::global;
};

ThreadState& this_thread();

struct Device {
  /// Null unless it is retained.
  std::unique_ptr<Context> context;
  int retain_count = 0;
};

/// A primary context keeps its handle when it is reset.
inline Handle context_handle(int ordinal) { return Handle{0x1000U + 16 * ordinal}; }

/// All of the process's state. One lock covers it, for the whole of a call.
struct Driver {
  struct InjectedFailure {
    int64_t calls_left;
    int status;
  };

  std::mutex mutex;
  /// Empty until cuInit succeeds.
  std::optional<Settings> settings;
  std::array<Device, Settings::most_devices> devices;
  /// The handles of destroyed streams, which the next streams get.
  std::vector<Handle> spare_stream_handles;
  /// The host's memory that is pinned, by its start.
  std::map<const std::byte*, std::vector<std::byte>, std::greater<>> pinned;
  FakeCudaCounters counters = {};
  FakeCudaTraffic* traffic = nullptr;
  std::map<std::string, InjectedFailure, std::less<>> injected_failures;

  void check_initialized() const;
  void check_device(int ordinal) const;
  /// The first device whose context is alive and passes the test.
  std::optional<int> find_device(const std::function<bool(Context&)>& test) const;
  /// The calling thread's, which must be alive and free of faults.
  Context& current_context() const;
  /// Counts a call, and gives the status that a test wants it to fail with.
  std::optional<int> injected_status(std::string_view function);
};

/// Never destroyed.
Driver& driver();

/// Runs the body of an entry point under the lock. Prints the message of an Error, if it has one,
/// and returns `translate` of its status.
int run_entry_point(std::string_view function, const std::function<void()>& body,
                    int (*translate)(Status));

Status enter(std::string_view function, const std::function<void()>& body);
/// For a call that needs a current context.
Status enter(std::string_view function, const std::function<void(Context&)>& body);

/// Where a call's result goes.
template <class T>
T& output(T* pointer) {
  require(pointer != nullptr, Status::invalid_value, "the pointer for a result is null");
  return *pointer;
}

}  // namespace fake_cuda
