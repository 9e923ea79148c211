#include "runtime/operator/define.h"

#include <algorithm>
#include <cstring>

#include "runtime/tensor_copy.h"

namespace relight {
namespace {

/// Drops blank lines, and takes the first line's indentation off every line.
std::string dedented(std::string_view text) {
  std::string result;
  size_t margin = std::string_view::npos;
  while (!text.empty()) {
    const std::string_view line = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(line.size() + 1, text.size()));
    const size_t indentation = line.find_first_not_of(' ');
    if (indentation == std::string_view::npos) continue;
    margin = std::min(margin, indentation);
    result.append(line.substr(margin)).push_back('\n');
  }
  return result;
}

}  // namespace

Operator declare(std::string_view schema, Form form, Traits traits) {
  return {.schema = Schema::parse(schema), .form = form, .traits = traits};
}

Operator composite(std::string_view schema, std::string_view body) {
  Operator result = declare(schema, Form::composite);
  result.body = dedented(body);
  return result;
}

Tensor binding::concatenate(PlacementOf<int64_t> placement, const List& tensors) {
  // Threads share a larger copy.
  constexpr int64_t largest_plain_copy = 64 << 10;
  Tensor whole =
      Tensor::empty(std::move(placement.whole), tensors.items.front().as_tensor().stream());
  for (size_t index = 0; index < placement.parts.size(); ++index) {
    Layout& place = placement.parts[index];
    const Tensor& part = tensors.items[index].as_tensor();
    // The results of a loop are many and small, and making a view of each would be most of the
    // cost.
    if (whole.stream() == nullptr && part.stream() == nullptr && part.dtype() == place.dtype &&
        is_contiguous(place) && is_contiguous(part.layout())) {
      const int64_t item = item_size(place.dtype);
      if (const int64_t count = part.numel(); count > 0 && count * item <= largest_plain_copy) {
        std::memcpy(whole.bytes() + place.offset * item, part.bytes(), count * item);
        continue;
      }
    }
    copy_elements(whole.view(std::move(place)), part);
  }
  return whole;
}

}  // namespace relight
