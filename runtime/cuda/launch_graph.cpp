#include "runtime/cuda/launch_graph.h"

#include <tuple>

namespace relight::cuda {

std::unique_ptr<LaunchGraph> LaunchGraph::of(const Gpu& gpu, std::span<Command> commands) {
  const Driver& driver = gpu.driver();
  auto made = std::make_unique<LaunchGraph>(gpu);
  try {
    driver.create_graph(&made->graph_, 0);
    for (Command& command : commands) {
      const LaunchParameters parameters(std::get<KernelLaunch>(command));
      const NodeHandle* previous = made->nodes_.empty() ? nullptr : &made->nodes_.back();
      NodeHandle node = nullptr;
      driver.add_kernel_node(&node, made->graph_, previous, previous != nullptr ? 1 : 0,
                             &parameters.node);
      made->nodes_.push_back(node);
    }
    driver.instantiate(&made->executable_, made->graph_, 0);
  } catch (const Error&) {
    // Nothing has run. If the fault is not the graph's, launching the kernels reports it.
    return nullptr;
  }
  return made;
}

LaunchGraph::~LaunchGraph() {
  const Gpu::Current current(gpu_);
  if (executable_ != nullptr) std::ignore = gpu_.driver().destroy_executable.attempt(executable_);
  if (graph_ != nullptr) std::ignore = gpu_.driver().destroy_graph.attempt(graph_);
}

void LaunchGraph::update(size_t node, KernelLaunch& launch) {
  const LaunchParameters parameters(launch);
  gpu_.driver().update_kernel_node(executable_, nodes_[node], &parameters.node);
}

}  // namespace relight::cuda
