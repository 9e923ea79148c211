#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "compiler/ir/speculation.h"
#include "interpreter/tiering/call_class.h"

namespace relight {

struct SavedSplit;

/// A test on the arguments that sends some of a track's runs to another track.
///
/// A *split* takes the runs that break a condition which the track's version assumes. A *niche*
/// takes those that lie within some bounds, and so deserve code that is made for those.
class Fork {
 public:
  struct Bound {
    ArgumentProbe probe;
    Interval values;
  };

  /// `condition` is one of the optimized graph's, and is about its arguments.
  static Fork split(ClassKey parent, const Graph& optimized, const Condition& condition);
  /// With a `settings_id` other than 0, it takes only the calls that have those settings.
  static Fork niche(ClassKey parent, std::vector<Bound> bounds, int64_t settings_id);

  static Fork restore(ClassKey key, const SavedSplit& saved);
  /// Only a split can be saved.
  SavedSplit save() const;

  /// The key of the track that it leads to.
  ClassKey key() const { return key_; }
  bool is_split() const { return broken_.has_value(); }
  int64_t settings_id() const { return settings_id_; }

  bool takes(std::span<const Value> arguments, const AttributeSettings* settings) const;
  /// The test in the words of the unit's graph, such as `x.size(0) == 600`.
  std::string describe(const Graph& unit) const;

 private:
  Fork() = default;

  ClassKey key_ = 0;
  std::vector<Bound> bounds_;
  int64_t settings_id_ = 0;
  /// A split has one bound for each symbol of its condition, in this order. It keeps the symbols
  /// alive, as it may outlast their graph.
  std::optional<Condition> broken_;
  std::vector<const Symbol*> symbols_;
  std::shared_ptr<const SymbolTable> table_;
};

/// A split apart from the graph whose symbols it uses.
struct SavedSplit {
  struct Operand {
    Fork::Bound bound;
    uint32_t symbol = 0;
    int64_t hint = 0;
  };

  /// The broken condition, as the IR's text has it.
  std::string condition;
  std::vector<Operand> operands;
};

}  // namespace relight
