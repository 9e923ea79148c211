#pragma once

#include <optional>
#include <variant>
#include <vector>

#include "interpreter/gpu/situation.h"

namespace relight {

/// What a stretch has left in its frame, as a recipe for making the like in another situation.
class StretchOutcome {
 public:
  /// Gives nothing where an output could not be made again, as a tensor on the host could not.
  static std::optional<StretchOutcome> of(const StretchSurvey& survey, const Situation& before,
                                          const FrameState& after, const cuda::Recorder& recorder);

  /// The storages that the stretch has made for its outputs, as they were when it was recorded.
  std::span<const cuda::Extent> fresh_storages() const { return fresh_; }

  /// `fresh` has a storage for each of those.
  void reproduce(const StretchSurvey& survey, const Situation& situation,
                 std::span<const Ref<Storage>> fresh, FrameState& frame) const;

 private:
  struct Given {
    size_t reference;
  };
  /// The layout's offset counts from the first element of that base.
  struct ViewOfBase {
    size_t base;
    Layout layout;
  };
  struct ViewOfConstant {
    Ref<Storage> storage;
    Layout layout;
  };
  struct FreshTensor {
    size_t storage;
    Layout layout;
  };
  /// The items are earlier recipes.
  struct Container {
    bool is_list;
    std::vector<size_t> items;
  };
  using Recipe = std::variant<Value, Given, ViewOfBase, ViewOfConstant, FreshTensor, Container>;
  class Describer;

  std::vector<Recipe> recipes_;
  /// The recipe for each of the survey's outputs, and the value for each of its symbols.
  std::vector<size_t> outputs_;
  std::vector<int64_t> symbols_;
  std::vector<cuda::Extent> fresh_;
};

}  // namespace relight
