#pragma once

#include <atomic>
#include <mutex>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "interpreter/module/own_slots.h"
#include "interpreter/module/published.h"

namespace relight {

class Turns;
struct State;

/// The attributes of one module and its submodules, by names such as `encoder.0.weight`.
class Attributes {
 public:
  using Named = std::vector<std::pair<std::string, Value>>;
  using Snapshot = Published<OwnSlots>::Reader;

  /// `self` is `None` for a program of functions, and `own` may be null.
  Attributes(Value self, std::unique_ptr<const OwnSlots> own)
      : self_(std::move(self)),
        is_in_eval_mode_(own != nullptr && own->is_in_eval_mode),
        own_(std::move(own)) {}

  /// What a call sees from its start to its end, whatever is set meanwhile.
  Snapshot snapshot() const { return Snapshot(own_); }

  /// Once this is true, it is so of every later snapshot.
  bool is_in_eval_mode() const { return is_in_eval_mode_; }

  Value get(std::string_view name) const;
  /// Sets all or none. Takes copies, on the stream's GPU or else on the host. Safe during any call.
  /// A weight keeps its sizes and its dtype, and its other names follow. Takes a turn only for as
  /// long as it must look at the state.
  void set(const Named& values, const State& state, Turns& turns, cuda::Stream* stream);

  /// Every attribute but the objects, whose own attributes are listed instead.
  Named all() const;
  /// The attributes that have a slot of the module's own.
  Named own() const;

 private:
  const Value self_;
  std::mutex setting_;
  std::atomic<bool> is_in_eval_mode_;
  Published<OwnSlots> own_;
  const ForkRepair repair_{[this] { reclaim(setting_); }};
};

}  // namespace relight
