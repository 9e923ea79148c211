#pragma once

#include <vector>

#include "interpreter/bytecode/frame_state.h"
#include "interpreter/gpu/stretch_survey.h"
#include "runtime/cuda/recording.h"

namespace relight {

/// What a stretch finds in its frame. In two situations with one key, it passes the same guards and
/// launches the same kernels, though on other memory.
class Situation {
 public:
  /// Has all numbers and layouts, the shape of each container, and which values and storages are
  /// one.
  using Key = SmallVector<int64_t, 48>;

  Situation(const StretchSurvey& survey, const FrameState& frame);

  /// There is none where an input is something else than tensors on the GPU and numbers, in a few
  /// containers.
  bool has_key() const { return has_key_; }
  const Key& key() const { return key_; }

  /// The inputs that are references, with all that they hold.
  std::span<const Value> references() const { return {references_.data(), references_.size()}; }
  /// For each storage among those, the position of the first tensor that has it.
  std::span<const uint32_t> bases() const { return {bases_.data(), bases_.size()}; }
  const Tensor& base(size_t number) const { return references_[bases_[number]].as_tensor(); }
  /// Two storages may have borrowed the same memory.
  bool have_bases_in_common() const;
  /// Whether no write has ended the constancy of a base meanwhile. Only then may a write be
  /// repeated without the host.
  bool has_its_constancies() const { return constant_bases() == constant_bases_; }

 private:
  void add(const Value& value);
  void add(const Tensor& tensor);
  int64_t constant_bases() const;

  Key key_;
  SmallVector<Value, 8> references_;
  SmallVector<uint32_t, 8> bases_;
  int64_t constant_bases_ = 0;
  bool has_key_ = true;
};

}  // namespace relight
