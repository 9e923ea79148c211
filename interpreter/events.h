#pragma once

// What the engine tells `Options::observer`, on the thread where it happens. The nodes of baseline
// code last as long as their module, and those of a version while somebody holds its graph.

#include <chrono>
#include <cstdint>
#include <memory>
#include <span>
#include <string_view>
#include <variant>

#include "compiler/ir/graph.h"
#include "interpreter/options.h"

namespace relight {

struct Kernel;

/// One of the bytecodes of a method.
struct CodeId {
  /// The point where a continuation starts, or null for the whole method.
  const Node* resume_point = nullptr;
  /// A method's optimized versions count from 1, and 0 is the baseline.
  int version = 0;

  auto operator<=>(const CodeId&) const = default;
};

struct Event {
  using Clock = std::chrono::steady_clock;

  /// Code ran until it returned, failed or handed its values to a continuation.
  struct Ran {
    CodeId code;
  };
  /// A fusion group, a tensor operator or a native loop ran. On a GPU, the time is that of queueing
  /// its work.
  struct Stepped {
    const Node* node;
    /// The number of generated kernels that it launched.
    int64_t launches = 0;
    /// The values of the code's symbols, which last only for the event.
    const int64_t* symbols = nullptr;
  };
  /// A guard failed. The event takes no time, and the operand and the symbols last only as long as
  /// it does.
  struct BailedOut {
    const Node* guard;
    const Value* operand;
    const int64_t* symbols;
    bool is_forced;
  };
  /// A compilation began, which is an event that takes no time. The graph has the profile's
  /// guesses, and is about to change.
  struct BeganCompiling {
    CodeId code;
    const Graph* graph;
  };
  /// A pass ran. Its name lasts only for the event.
  struct RanPass {
    std::string_view name;
  };
  /// A kernel was loaded that had not been before. The pointer lasts only for the event.
  struct LoadedKernel {
    const Kernel* kernel;
    bool was_cached;
  };
  /// A version was compiled. The report lasts only for the event.
  struct Compiled {
    CodeId code;
    std::shared_ptr<const Graph> graph;
    const VersionReport* report;
  };
  /// A version was freed. The event takes no time.
  struct Freed {
    CodeId code;
    std::string_view reason;
    int64_t calls;
  };
  using What =
      std::variant<Ran, Stepped, BailedOut, BeganCompiling, RanPass, LoadedKernel, Compiled, Freed>;

  What what;
  Clock::time_point begin;
  Clock::time_point end;
};

/// Tells of something that ends now. The observer may be null.
void report(const Observer* observer, const Event::What& what, Event::Clock::time_point begin = {});

/// Tells of something that lasts as long as this object. Without an observer it costs two branches.
template <class What>
class TimedEvent {
 public:
  TimedEvent(const Observer* observer, What what) : observer_(observer), what_(what) {
    if (observer_ != nullptr) [[unlikely]] {
      begin_ = Event::Clock::now();
    }
  }
  TimedEvent(const TimedEvent&) = delete;
  TimedEvent& operator=(const TimedEvent&) = delete;
  ~TimedEvent() {
    if (observer_ != nullptr) [[unlikely]] {
      report(observer_, what_, begin_);
    }
  }

 private:
  const Observer* observer_;
  What what_;
  Event::Clock::time_point begin_;
};

}  // namespace relight
