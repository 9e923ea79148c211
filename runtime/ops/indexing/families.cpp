#include "runtime/ops/indexing/families.h"

#include "runtime/ops/families.h"

namespace relight {

void define_indexing(Registry& registry) {
  define_subscripts(registry);
  define_takes(registry);
  define_scatters(registry);
  define_replacements(registry);
  define_embeddings(registry);
}

}  // namespace relight
