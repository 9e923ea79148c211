#include "runtime/cuda/replays.h"

#include <algorithm>

#include <boost/container_hash/hash.hpp>

#include "runtime/support/error.h"

namespace relight::cuda {
namespace {

/// Launching a graph costs about as much as launching two kernels.
constexpr size_t fewest_commands = 3;
constexpr int sightings_to_capture = 3;
constexpr size_t most_sightings = 4096;
constexpr size_t most_replays = 256;

size_t hash_of(std::span<const Command> commands) {
  size_t hash = 0;
  for (const Command& command : commands) {
    if (const auto* launch = std::get_if<KernelLaunch>(&command)) {
      boost::hash_combine(hash, launch->function);
      boost::hash_range(hash, launch->arguments.begin(), launch->arguments.end());
    } else {
      const Gemm& gemm = std::get<Gemm>(command);
      boost::hash_combine(hash, std::tie(gemm.left.data, gemm.right.data, gemm.result, gemm.batches,
                                         gemm.rows, gemm.columns, gemm.depth));
    }
  }
  return hash;
}

}  // namespace

ExecutableHandle Replays::find(std::span<const Command> commands, const Issue& issue) {
  if (commands.size() < fewest_commands) return nullptr;
  const size_t hash = hash_of(commands);
  if (const auto found = replays_.find(hash); found != replays_.end()) {
    Replay& replay = found->second;
    if (!std::ranges::equal(commands, replay.commands)) return nullptr;
    replay.last_use = ++clock_;
    return replay.graph;
  }
  if (sightings_.size() == most_sightings) sightings_.clear();
  if (++sightings_[hash] < sightings_to_capture) return nullptr;

  sightings_.erase(hash);
  if (replays_.size() == most_replays) evict_least_recent();
  Replay& replay = replays_[hash] = {{commands.begin(), commands.end()}, nullptr, ++clock_};
  return replay.graph = capture(issue);
}

ExecutableHandle Replays::capture(const Issue& issue) {
  if (capturing_stream_ == nullptr) driver_.create_stream(&capturing_stream_, non_blocking_stream);
  driver_.begin_capture(capturing_stream_, CaptureMode::thread_only);
  bool is_whole = true;
  try {
    issue(capturing_stream_);
  } catch (const Error&) {
    // Nothing has run. If the fault is not the capture's, issuing the commands reports it.
    is_whole = false;
  }
  GraphHandle graph = nullptr;
  if (driver_.end_capture.attempt(capturing_stream_, &graph) != 0) return nullptr;
  ExecutableHandle executable = nullptr;
  is_whole = is_whole && driver_.instantiate.attempt(&executable, graph, 0) == 0;
  driver_.destroy_graph(graph);
  return is_whole ? executable : nullptr;
}

void Replays::evict_least_recent() {
  const auto oldest =
      std::ranges::min_element(replays_, {}, [](const auto& each) { return each.second.last_use; });
  const ExecutableHandle graph = oldest->second.graph;
  replays_.erase(oldest);
  if (graph != nullptr) driver_.destroy_executable(graph);
}

}  // namespace relight::cuda
