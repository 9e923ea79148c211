#pragma once

#include <deque>
#include <functional>
#include <optional>
#include <string_view>
#include <thread>
#include <vector>

#include "tests/fake_cuda/driver/api.h"

namespace fake_cuda {

/// What the device does for one call. It throws if the device faults.
using Work = std::function<void()>;
using Graph = std::vector<Work>;

struct Capture {
  CaptureMode mode;
  std::thread::id thread = std::this_thread::get_id();
  Graph graph;
  bool is_invalidated = false;

  /// Fails the call that broke a rule, and with it the capture.
  [[noreturn]] void invalidate(Status status, std::string_view reason) {
    is_invalidated = true;
    fail(status, "{}", reason);
  }
};

/// Its work runs as late as it may, so that a missing wait gives a wrong answer every time.
struct Stream {
  /// A blocking stream takes turns with the legacy stream.
  bool is_blocking;
  std::deque<Work> pending;
  std::optional<Capture> capture;
};

}  // namespace fake_cuda
