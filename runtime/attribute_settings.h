#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <utility>

#include "runtime/value.h"

namespace relight {

/// The values that a host has given to attributes which no method writes. They never change: each
/// further `set` makes new settings. So code that is reserved for the calls with these settings may
/// treat the values as constants.
struct AttributeSettings : std::enable_shared_from_this<AttributeSettings> {
  using Values = std::map<std::pair<const Object*, size_t>, Value>;

  /// `previous` is null, or the settings that these replace.
  AttributeSettings(Values given, const AttributeSettings* previous);

  /// Whether these have all the values of the settings with that id.
  bool includes(int64_t other) const { return other == id || (lasting && other == lasting->id); }
  const Value* find(const Object& object, size_t slot) const {
    const auto found = values.find({&object, slot});
    return found != values.end() ? &found->second : nullptr;
  }

  /// An id that no other settings of the process have. It is never 0, which stands for none.
  int64_t id;
  Values values;
  /// The part that the latest changes have left alone, or null. So weights can be folded while a
  /// host keeps changing a gain.
  std::shared_ptr<const AttributeSettings> lasting;
};

}  // namespace relight
