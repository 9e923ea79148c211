#pragma once

// What setting some attributes does to all of them. A weight may have several names: it may be tied
// to another, be listed in a container, or have views. PyTorch writes it in place, so that all
// follow. Here calls and clones may still be using it, so all its names move to a written copy.

#include <map>
#include <span>
#include <string_view>
#include <unordered_set>
#include <vector>

#include "interpreter/module/slots.h"

namespace relight {

/// A value that the host gives, which fits its slot.
struct Assignment {
  std::string_view name;
  AttributeSlot slot;
  Value value;
};

struct NewValue {
  Value value;
  /// Whether calls may change it, or the slot.
  bool is_state;
};

class Update {
 public:
  /// Whether the constructor will look at the module's state, for other names of a tensor.
  static bool reads_state(std::span<const Assignment> assignments, const AttributeWrites& writes);

  Update(std::span<const Assignment> assignments, const Value& self, const OwnSlots* own,
         const AttributeWrites& writes);

  /// Whether `new_values` copies state, which no call may then write until they are published.
  bool copies_state() const;
  /// Shares no memory with what the host gave. New tensors are on the stream's GPU, or else on the
  /// host, and are constant. Among differing values for one weight, the last wins.
  std::map<AttributeSlot, NewValue> new_values(cuda::Stream* stream) const;

 private:
  enum class Way : uint8_t {
    /// The slot gets a copy, which shares with other such copies what the given values share.
    replace,
    /// The slot gets a copy as with `replace`, unless it comes to hold the same anyway. It then
    /// keeps its ties.
    replace_if_different,
    /// The slot is a weight's only name, and gets a copy that shares nothing.
    copy_alone,
    /// The elements go to every name.
    write_through,
  };
  struct Step {
    Assignment assignment;
    Way way;
    bool is_state;
  };

  void find_followers(const std::vector<AttributeSlot>& slots, const StateTest& test);

  const OwnSlots* own_;
  std::vector<Step> steps_;
  /// The storages that are written through, and the containers that are copied with them.
  std::unordered_set<const void*> moving_;
  /// The slots that hold anything in `moving_`, and whether each is state.
  std::map<AttributeSlot, bool> followers_;
};

}  // namespace relight
