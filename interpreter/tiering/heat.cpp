#include "interpreter/tiering/heat.h"

#include <algorithm>

namespace relight {
namespace {

constexpr int64_t additions_between_halvings = 512;
constexpr std::memory_order relaxed = std::memory_order_relaxed;

}  // namespace

HeatTable::Counter* HeatTable::find(ClassKey key) const {
  Set& set = sets_[key % sets_.size()];
  const auto found =
      std::ranges::find_if(set, [&](const Counter& each) { return each.key.load(relaxed) == key; });
  return found != set.end() ? &*found : nullptr;
}

int64_t HeatTable::add(ClassKey key, int64_t runs) {
  if ((additions_.fetch_add(1, relaxed) + 1) % additions_between_halvings == 0) {
    for (Set& set : sets_) {
      for (Counter& counter : set) counter.heat.store(counter.heat.load(relaxed) / 2, relaxed);
    }
  }
  if (Counter* counter = find(key)) return counter->heat.fetch_add(runs, relaxed) + runs;
  Counter& coldest = *std::ranges::min_element(
      sets_[key % sets_.size()], {}, [](const Counter& each) { return each.heat.load(relaxed); });
  coldest.key.store(key, relaxed);
  coldest.heat.store(runs, relaxed);
  return runs;
}

int64_t HeatTable::heat(ClassKey key) const {
  const Counter* counter = find(key);
  return counter != nullptr ? counter->heat.load(relaxed) : 0;
}

void HeatTable::clear(ClassKey key) {
  if (Counter* counter = find(key)) counter->heat.store(0, relaxed);
}

}  // namespace relight
