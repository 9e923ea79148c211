#pragma once

#include <memory>
#include <span>
#include <vector>

#include "runtime/cuda/command.h"

namespace relight::cuda {

/// A CUDA graph of kernels that run one after another. It is built node by node, since a capture
/// would make the host's other threads fail to wait for the device.
class LaunchGraph {
 public:
  /// All the commands are launches. Gives null where the driver cannot make the graph. The context
  /// must be current, as it must for `update`.
  static std::unique_ptr<LaunchGraph> of(const Gpu& gpu, std::span<Command> commands);
  explicit LaunchGraph(const Gpu& gpu) : gpu_(gpu) {}
  LaunchGraph(const LaunchGraph&) = delete;
  LaunchGraph& operator=(const LaunchGraph&) = delete;
  ~LaunchGraph();

  ExecutableHandle handle() const { return executable_; }
  /// Gives a node new arguments, which only later launches of the graph see.
  void update(size_t node, KernelLaunch& launch);

 private:
  const Gpu& gpu_;
  /// The executable's nodes are named by those of the graph, so that must stay.
  GraphHandle graph_ = nullptr;
  std::vector<NodeHandle> nodes_;
  ExecutableHandle executable_ = nullptr;
};

}  // namespace relight::cuda
