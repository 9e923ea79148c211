#pragma once

#include <mutex>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "interpreter/own_slots.h"
#include "interpreter/published.h"

namespace relight {

struct AttributeWrites;

/// The attributes of one module and its submodules, by names such as `encoder.0.weight`.
class Attributes {
 public:
  using Named = std::vector<std::pair<std::string, Value>>;
  using Snapshot = Published<OwnSlots>::Reader;

  /// `self` is `None` for a program of functions, and `own` may be null.
  Attributes(Value self, std::unique_ptr<const OwnSlots> own)
      : self_(std::move(self)), own_(std::move(own)) {}

  /// What a call sees from its start to its end, whatever is set meanwhile.
  Snapshot snapshot() const { return Snapshot(own_); }

  Value get(std::string_view name) const;
  /// Sets all or none. Takes copies, on the stream's GPU or else on the host. Safe during any call.
  /// A weight keeps its sizes and its dtype.
  void set(const Named& values, const AttributeWrites& writes, cuda::Stream* stream);

  /// Objects are not among them, but their attributes are.
  Named all() const;
  /// Those that have a slot of the module's own.
  Named own() const;

 private:
  const Value self_;
  std::mutex setting_;
  Published<OwnSlots> own_;
};

}  // namespace relight
