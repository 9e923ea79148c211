#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <unordered_map>
#include <vector>

#include "runtime/cuda/command.h"
#include "runtime/cuda/gpu.h"

namespace relight::cuda {

/// CUDA graphs for the sequences of commands that a stream gets again and again.
///
/// A graph is found by the commands themselves, addresses and sizes included. So it never does
/// anything but what was asked for, and needs neither guards nor invalidation.
class Replays {
 public:
  /// Gives the driver the commands, on a stream.
  using Issue = std::function<void(StreamHandle)>;

  explicit Replays(const Driver& driver) : driver_(driver) {}

  /// The graph for the commands, or null while they are better issued one by one. The context is
  /// current.
  ExecutableHandle find(std::span<const Command> commands, const Issue& issue);

 private:
  struct Replay {
    std::vector<Command> commands;
    /// The captured graph, or null if capturing failed.
    ExecutableHandle graph;
    uint64_t last_use;
  };

  ExecutableHandle capture(const Issue& issue);
  void evict_least_recent();

  const Driver& driver_;
  /// Capturing on a stream of its own works for the legacy stream too, and never shows to the host.
  StreamHandle capturing_stream_ = nullptr;
  /// Both tables are keyed by the hash of the commands.
  std::unordered_map<size_t, int> sightings_;
  std::unordered_map<size_t, Replay> replays_;
  uint64_t clock_ = 0;
};

}  // namespace relight::cuda
