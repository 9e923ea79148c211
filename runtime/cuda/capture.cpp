#include "runtime/cuda/capture.h"

#include <atomic>

namespace relight::cuda {
namespace {

struct Kept : Resources {
  Kept* next_finished = nullptr;
};

std::atomic<Kept*> finished = nullptr;

void note_finished(void* object) {
  auto* kept = static_cast<Kept*>(object);
  kept->next_finished = finished.load();
  while (!finished.compare_exchange_weak(kept->next_finished, kept)) {
  }
}

}  // namespace

Resources& resources_kept_by(const Gpu& gpu, GraphHandle graph) {
  auto owned = std::make_unique<Kept>();
  UserObjectHandle object = nullptr;
  gpu.driver().create_user_object(&object, owned.get(), note_finished, 1,
                                  destructor_without_waiting);
  Kept& kept = *owned.release();
  gpu.driver().retain_user_object(graph, object, 1, move_references);
  return kept;
}

void release_finished_captures() {
  if (finished.load(std::memory_order_relaxed) == nullptr) return;
  for (Kept* kept = finished.exchange(nullptr); kept != nullptr;)
    delete std::exchange(kept, kept->next_finished);
}

}  // namespace relight::cuda
