#include "runtime/ops/ordering/families.h"

#include "runtime/ops/families.h"

namespace relight {

void define_ordering(Registry& registry) {
  define_sorting(registry);
  define_quantiles(registry);
  define_uniques(registry);
  define_searching(registry);
  define_histograms(registry);
}

}  // namespace relight
