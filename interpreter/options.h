#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/target/target.h"
#include "runtime/tensor.h"

namespace relight {

class Interference;
class Registry;

enum class JitMode : uint8_t {
  off,         ///< Only the interpreter runs, and it does not profile.
  background,  ///< Another thread compiles, and no call waits for it.
  blocking,    ///< The calling thread compiles, which makes runs repeatable.
};

struct Event;
using Observer = std::function<void(const Event&)>;

struct Options {
  JitMode jit = JitMode::background;
  /// Calls that are profiled before a method, or a continuation, is optimized.
  int64_t hot_after = 2;
  /// Loop iterations within one call after which that call moves to optimized code.
  int64_t hot_loop_after = 1000;
  /// The share of the time that a method's compilations may take in the long run. At 1, none is
  /// ever held back.
  double compile_share = 0.05;
  /// The versions that a method keeps at once, besides those that were rehearsed.
  size_t most_versions = 64;
  /// Every Nth guard check fails although it holds. At 0, none does.
  int64_t fail_guard_every = 0;
  /// The threads that a kernel may use, the caller's included. 0 means one for each usable core.
  int threads = 0;
  /// Where the model's tensors are, and those of its calls.
  Device device = Device::cpu;
  /// The processor to schedule for, in place of the host's. The host must be able to run its code.
  std::optional<Target> target;
  /// The GPU's number among those that the driver shows.
  int cuda_device = 0;
  /// The host's `CUstream`, in that device's primary context, for all work on the GPU. It must
  /// outlive the module. Without one, relight uses a stream of its own.
  std::optional<void*> cuda_stream;
  /// Whether relight's own kernels use tensor cores, which no card has confirmed yet.
  bool tensor_cores = false;
  /// Whether a call on a GPU returns without learning of a bad index. A later wait then reports it.
  bool defers_index_errors = false;

  /// Whether compiled kernels are kept on disk for later processes.
  bool use_cache = true;
  /// The folder for compiled kernels. If empty, RELIGHT_CACHE_DIR says, or else it is `relight` in
  /// the user's cache folder.
  std::filesystem::path cache_dir;
  /// Beyond this size, the kernels that have gone unused longest are removed.
  int64_t cache_bytes = int64_t{64} << 20;
  /// A pack that `relight compile` has made for the model. Its code runs even where `jit` is off.
  std::filesystem::path precompiled;
  /// Whether large weights stay in the file's pages where that cannot change, or are always copied.
  bool map_weights = true;
  /// Whether loading ends with `Module::eval`.
  bool eval = false;
  /// Is told of runs, steps, bailouts and compilations; see interpreter/events.h.
  Observer observer;
  /// The most bytes that the tensors of the module and its clones may hold at once. 0 means no
  /// limit.
  size_t memory_limit = 0;
  /// The most seconds for each call, and for the scripts that loading runs. 0 means no limit.
  double time_limit = 0;
  /// The host's own operators, or null.
  std::shared_ptr<const Registry> operators;
  /// Optional passes to leave out, by name.
  std::vector<std::string> disabled_passes;
  /// Whether optimized code asserts what the optimizer has proved, and so fuses nothing.
  bool check_facts = false;
  /// What decides where calls change tiers, or null. It must outlive the module; see
  /// interpreter/tiering/guard_stress.h.
  Interference* interference = nullptr;
  /// Whether the graph and the alias database are checked after each pass.
#ifdef NDEBUG
  bool verify = false;
#else
  bool verify = true;
#endif
};

/// What happened during one call.
struct CallStats {
  bool optimized = false;
  int64_t bailouts = 0;
  /// How often it entered the interpreter: at its start, or after an exit.
  int64_t interpreted_runs = 0;
  /// Launches by optimized code: generated kernels, matrix products and convolutions.
  int64_t kernels = 0;
  /// Tensor operators run one at a time in either tier, without views and queries.
  int64_t interpreted_ops = 0;
  /// On a GPU, the kernels and library calls that ran, those within graphs included, and how often
  /// the host waited for the device.
  int64_t launches = 0;
  int64_t waits = 0;
  /// How often each operator without a GPU kernel ran on the host instead.
  std::map<std::string_view, int64_t> round_trips;
};

/// What there is to say about one optimized version of a method, or of a continuation.
struct VersionReport {
  std::string method;
  /// A method numbers its versions from 1, those of its continuations included.
  int number = 0;
  std::optional<uint32_t> resume_index;
  /// Says in words which calls it is for.
  std::string call_class;
  std::string_view why_built;
  /// The reason why it was freed, which is empty while new calls may enter it.
  std::string_view why_freed;
  int64_t calls = 0;
  double compile_seconds = 0;
};

struct CompilerStats {
  /// Optimized versions built, those of continuations included.
  int64_t compilations = 0;
  double seconds = 0;
  /// Grows with each run that may bring another compilation nearer.
  int64_t heating_runs = 0;
  /// The compilations that failed. Their code is interpreted from then on.
  int64_t failures = 0;
  /// The reason for the latest failure.
  std::string failure;
  /// Whether a compilation is queued or under way.
  bool is_busy = false;
  std::chrono::steady_clock::time_point last_finished;
  /// The distinct kernels that LLVM compiled, and those that the cache had.
  int64_t kernels_compiled = 0;
  int64_t kernels_cached = 0;
};

}  // namespace relight
