#include "runtime/memory/spare_items.h"

#include <boost/container/static_vector.hpp>

#include "runtime/nested_values.h"

namespace relight {
namespace {

constexpr size_t most_spares = 16;
constexpr size_t largest_capacity = 4096;

/// A host's static variables may release lists after the thread's own variables are gone.
constinit thread_local bool thread_is_ending = false;

struct Spares {
  ~Spares() { thread_is_ending = true; }

  boost::container::static_vector<std::vector<Value>, most_spares> vectors;
};

thread_local Spares spares;

}  // namespace

std::vector<Value> take_spare_items() {
  if (thread_is_ending || spares.vectors.empty()) return {};
  std::vector<Value> items = std::move(spares.vectors.back());
  spares.vectors.pop_back();
  return items;
}

void keep_spare_items(std::vector<Value>& items) noexcept {
  for (Value& item : items) release_nested(item);
  items.clear();
  if (thread_is_ending || items.capacity() == 0 || items.capacity() > largest_capacity) return;
  if (spares.vectors.size() < most_spares) spares.vectors.push_back(std::move(items));
}

}  // namespace relight
