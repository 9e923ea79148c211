#include "runtime/attribute_settings.h"

#include <atomic>

namespace relight {
namespace {

/// A measure of what folding the value is worth.
size_t weight_of(const Value& value) {
  return value.is_tensor() ? value.as_tensor().numel() + 1 : 1;
}

/// The values of `earlier` that `later` has too, and their weight.
std::pair<AttributeSettings::Values, size_t> kept_part(const AttributeSettings* earlier,
                                                       const AttributeSettings::Values& later) {
  std::pair<AttributeSettings::Values, size_t> kept;
  if (earlier == nullptr) return kept;
  for (const auto& [slot, value] : earlier->values) {
    if (const auto found = later.find(slot); found == later.end() || !found->second.is_same(value))
      continue;
    kept.first.emplace(slot, value);
    kept.second += weight_of(value);
  }
  return kept;
}

}  // namespace

AttributeSettings::AttributeSettings(Values given, const AttributeSettings* previous)
    : values(std::move(given)) {
  static std::atomic<int64_t> latest_id = 0;
  id = ++latest_id;
  if (previous == nullptr) return;

  // The lasting part keeps its id, and so its code, unless much more has stayed as it was.
  auto [kept, weight] = kept_part(previous->lasting.get(), values);
  auto [all_kept, all_weight] = kept_part(previous, values);
  if (all_weight > 2 * weight) {
    lasting = std::make_shared<const AttributeSettings>(std::move(all_kept), nullptr);
  } else if (!kept.empty() && kept.size() == previous->lasting->values.size()) {
    lasting = previous->lasting;
  } else if (!kept.empty()) {
    lasting = std::make_shared<const AttributeSettings>(std::move(kept), nullptr);
  }
}

}  // namespace relight
