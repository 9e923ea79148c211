// A graph that the host captures keeps the addresses of all that a call has used, and so must keep
// that memory and that code too.
#pragma once

#include <memory>
#include <vector>

#include "runtime/cuda/code.h"
#include "runtime/tensor.h"

namespace relight::cuda {

/// What some commands need until they have run.
struct Resources {
  std::vector<Ref<Storage>> storages;
  std::vector<std::shared_ptr<const Code>> codes;
};

/// Makes empty resources that live as long as the graph or anything made from it. The context must
/// be current.
Resources& resources_kept_by(const Gpu& gpu, GraphHandle graph);

/// Frees the resources of the graphs that are gone. The driver tells of those on a thread that may
/// not call it.
void release_finished_captures();

}  // namespace relight::cuda
