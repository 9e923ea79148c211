#include "runtime/ops/arrays/families.h"

namespace relight {

void define_array_families(Registry& registry) {
  define_arrangements(registry);
  define_restriding(registry);
  define_diagonals(registry);
  define_contractions(registry);
  define_distances(registry);
  define_scans(registry);
  define_progressions(registry);
  define_special_functions(registry);
  define_sampling(registry);
  define_dropouts(registry);
  define_losses(registry);
}

}  // namespace relight
