#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <string_view>
#include <thread>
#include <vector>

#include "tests/fake_cuda/driver/api.h"

namespace fake_cuda {

class Context;

/// CU_STREAM_LEGACY, another name for the null stream.
inline constexpr Handle legacy_handle{1};

/// What the device does for one call. It throws if the device faults.
using Work = std::function<void()>;

/// A chain of work. A copy shares the nodes.
struct Graph {
  struct Node {
    Handle handle;
    std::shared_ptr<const Work> work;
    /// Whether it is a kernel or a product, and not a copy or a fill.
    bool is_command;
  };

  std::vector<Node> nodes;
  /// The host's objects, each of which is destroyed with the last graph that has it.
  std::vector<std::shared_ptr<void>> user_objects;
};

struct Capture {
  CaptureMode mode;
  Handle graph;
  std::thread::id thread = std::this_thread::get_id();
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

/// The point in a stream at which an event was recorded.
struct Mark {
  Context* context;
  Handle stream;
  bool is_captured;
  bool is_reached = false;
};

}  // namespace fake_cuda
