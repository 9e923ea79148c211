#include "interpreter/gpu/situation.h"

#include <algorithm>
#include <bit>

#include "interpreter/bytecode/compiled_group.h"
#include "runtime/containers.h"

namespace relight {
namespace {

/// Telling which are the same takes time with the square of their number. This also ends a list
/// that holds itself.
constexpr size_t most_references = 128;
constexpr size_t longest_key = 4096;

}  // namespace

Situation::Situation(const StretchSurvey& survey, const FrameState& frame) {
  for (const uint32_t symbol : survey.input_symbols) key_.push_back(frame.symbols[symbol]);
  for (const Operand operand : survey.inputs) add(frame.read(operand));
  constant_bases_ = constant_bases();
}

void Situation::add(const Value& value) {
  has_key_ = has_key_ && references_.size() < most_references && key_.size() < longest_key;
  if (!has_key_) return;
  key_.push_back(static_cast<int64_t>(value.tag()));
  if (value.is_none()) return;
  if (value.is_number()) return key_.push_back(bits_of(value));

  const auto same =
      std::ranges::find_if(references_, [&](const Value& other) { return other.is_same(value); });
  key_.push_back(same - references_.begin());
  if (same != references_.end()) return;
  references_.push_back(value);
  if (value.is_tensor()) return add(value.as_tensor());
  if (value.is(Value::Tag::object) && value.as_object().was_ever_constant())
    return key_.push_back(reinterpret_cast<intptr_t>(&value.as_object()));
  has_key_ = value.is(Value::Tag::tuple) || value.is(Value::Tag::list);
  if (!has_key_) return;
  const std::vector<Value>& items =
      value.is(Value::Tag::list) ? value.as_list().items : value.as_tuple();
  key_.push_back(std::ssize(items));
  for (const Value& item : items) add(item);
}

void Situation::add(const Tensor& tensor) {
  // The elements of a tensor on the host could decide what is launched.
  has_key_ = tensor.stream() != nullptr;
  const Layout& layout = tensor.layout();
  key_.insert(key_.end(), {static_cast<int64_t>(layout.dtype), layout.rank()});
  key_.insert(key_.end(), layout.sizes.begin(), layout.sizes.end());
  key_.insert(key_.end(), layout.strides.begin(), layout.strides.end());

  size_t number = 0;
  while (number < bases_.size() && base(number).storage() != tensor.storage()) ++number;
  if (number == bases_.size()) bases_.push_back(references_.size() - 1);
  const Constancy& constancy = tensor.storage()->constancy();
  key_.insert(key_.end(), {static_cast<int64_t>(number), tensor.bytes() - base(number).bytes(),
                           constancy.holds()          ? 1
                           : constancy.is_read_only() ? 2
                                                      : 0});
}

int64_t Situation::constant_bases() const {
  return std::ranges::count_if(bases_, [&](uint32_t reference) {
    return references_[reference].as_tensor().storage()->constancy().holds();
  });
}

bool Situation::have_bases_in_common() const {
  for (size_t later = 1; later < bases_.size(); ++later) {
    for (size_t earlier = 0; earlier < later; ++earlier) {
      if (base(later).storage()->overlaps(*base(earlier).storage())) return true;
    }
  }
  return false;
}

}  // namespace relight
